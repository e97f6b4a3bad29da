"""Histograms, associations and actions held against a table, and against the knowledge."""
