"""The pages' parts on GUHA rules."""
