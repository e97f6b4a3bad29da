"""The tests that all miners share."""
