"""Several sites: alignment of their terms, comparison, and the second round."""
