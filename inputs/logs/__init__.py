"""Sheets and streams to logs of events."""
