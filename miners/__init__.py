"""Data in, findings out."""
