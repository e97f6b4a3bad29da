"""Attributes that move as one, and the spells in which one of them does not."""
