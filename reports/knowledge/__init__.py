"""The pages' parts on verdicts on the knowledge."""
