"""Baskets: the items of each purchase, ticket or work order, kept sparse."""
