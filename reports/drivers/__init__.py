"""The pages' parts on the drivers of an outcome."""
