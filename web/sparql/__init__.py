"""SPARQL over reports, in a store of our own or in another's."""
