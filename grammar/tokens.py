"""Quoted names, numbers and durations, to text and back."""

import json
from fractions import Fraction
from typing import cast

from fourfold.grammar.errors import FourfoldError, unknown

_SECONDS = {
    **dict.fromkeys(["ms"], Fraction(1, 1000)),
    **dict.fromkeys(["", "s", "sec", "second", "seconds"], Fraction(1)),
    **dict.fromkeys(["m", "min", "minute", "minutes"], Fraction(60)),
    **dict.fromkeys(["h", "hour", "hours"], Fraction(3600)),
    **dict.fromkeys(["d", "day", "days"], Fraction(86400)),
}


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def unquoted(text: str) -> str:
    """What stands between a pair of quotes of any kind."""
    if not text.startswith('"'):
        return text[1:-1]
    try:
        return cast(str, json.loads(text, strict=False))
    except json.JSONDecodeError:
        raise FourfoldError("a backslash within quotes is written twice: \\\\") from None


def number_text(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def seconds_in(unit: str) -> Fraction:
    if unit.lower() not in _SECONDS:
        raise unknown("unit of time", unit, filter(None, _SECONDS))
    return _SECONDS[unit.lower()]


def duration_text(seconds: Fraction) -> str:
    """Seconds as text such as ``2h``, in the largest unit that divides them."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size}{unit}"
    return f"{float(seconds):.9f}".rstrip("0").rstrip(".") + "s"
