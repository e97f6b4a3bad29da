"""Reports in, a website out."""
