"""The pages' parts on episodes."""
