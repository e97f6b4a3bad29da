"""The pages' parts on the assessment of an alarm system."""
