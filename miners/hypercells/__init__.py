"""Wong and Wang's pattern discovery: significant hypercells, and what follows from them."""
