"""The media types in which SPARQL answers by default."""

RESULTS, TRIPLES = "application/sparql-results+json", "application/n-triples"
