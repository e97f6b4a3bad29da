"""Which sets of a wide table's attributes are worth a search."""
