"""Knowledge held against findings, and the store that answers SPARQL."""
