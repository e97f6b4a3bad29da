"""Findings arranged for templates. Each module here is a global of that name in them."""
