"""The pages' parts on trends."""
