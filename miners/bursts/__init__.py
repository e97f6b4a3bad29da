"""Bursts of events in a log: chattering and floods."""
