"""The state of an alarm system by the figures of ISA-18.2, and what would improve it."""
