"""A question for the drivers of an outcome. ``docs/reference/drivers.md`` describes each key."""

from fourfold.miners.explain.settings import OutcomeSettings


class DriverSettings(OutcomeSettings):
    """The search has no keys of its own."""
