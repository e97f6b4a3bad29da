"""The pages' parts on lists of causes."""
