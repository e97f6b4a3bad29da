"""Deviations: spells in which an attribute is not what is expected of it."""
