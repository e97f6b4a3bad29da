"""Delays as people write and read them."""

import re

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.tokens import seconds_in

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400}


class Seconds(float):
    """A duration that was given with a unit."""


def require_seconds(duration: float | None, in_seconds: bool) -> None:
    """Refuse a duration such as ``15min`` for times that are numbers of no known unit."""
    if isinstance(duration, Seconds) and not in_seconds:
        raise FourfoldError(
            f"the times are numbers of no known unit, so {format_duration(duration)} has no "
            "meaning. Give a plain number, or name their unit with --time-unit."
        )


def format_duration(delay: float, in_seconds: bool = True) -> str:
    """A delay as text, to two or three digits, in the unit that suits it."""
    unit, amount = "s" if in_seconds else "unit" if delay == 1 else "units", delay
    if in_seconds and delay:
        fitting = [x for x, size in _SECONDS.items() if delay >= size * (2 if size > 1 else 1)]
        unit = fitting[-1] if fitting else "ms"
        amount = delay / _SECONDS[unit]
    return (f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}") + f" {unit}"


def read_duration(given: str | float) -> float:
    """A number in the log's unit, or text such as ``90s`` or ``1.5h`` as seconds."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e[-+]?\d\d?)?|\.\d+) *([a-z]*)", str(given).strip().lower())
    if not found:
        raise FourfoldError(f"{given!r} is not a duration, such as 90, 90s, 15min, 2h or 1d.")
    amount = round(float(found[1]) * seconds_in(found[2]), 12)
    return Seconds(amount) if found[2] else amount
