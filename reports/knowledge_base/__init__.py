"""The knowledge base's own page."""
