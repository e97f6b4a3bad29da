"""Subgroup lists by minimum description length (Proença and others, 2022)."""
