"""The pages' parts on signatures."""
