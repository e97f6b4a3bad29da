"""A folder for each algorithm. Arrays in and out, with no RDF and no HTML."""
