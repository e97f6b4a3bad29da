"""Findings that leave a site: disclosure, publishing, alignment and comparison."""
