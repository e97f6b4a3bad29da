"""The pages' parts on significant patterns."""
