"""A graph in, a site out."""
