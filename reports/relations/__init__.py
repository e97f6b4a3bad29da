"""The pages' parts on relations between events."""
