"""Sheets to tables: attributes, their bins, and each row's categories."""
