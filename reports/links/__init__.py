"""The map of direct links."""
