"""The vocabulary of reports, and findings to triples and back."""
