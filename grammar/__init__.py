"""The language of rules and knowledge, and its logic."""
