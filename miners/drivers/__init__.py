"""The drivers of an outcome: an additive model that is grown one term at a time."""
