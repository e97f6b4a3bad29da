"""The direct links between the attributes of a table."""
