"""The pages' parts on deviations."""
