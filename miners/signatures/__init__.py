"""Timed relations between classes of events, and the chains of them that announce a target."""
