"""Dates and times in formulas. They are kept as seconds since 1970, and have no zone."""

import re
from datetime import datetime, timedelta

from fourfold.grammar.errors import FourfoldError

HOUR, DAY = 3600, 86_400
"""In seconds."""

MICROSECONDS = 10**6
"""In a second."""

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1)


def is_moment(text: str) -> bool:
    return bool(_MOMENT.fullmatch(text))


def parse_moment(text: str) -> float:
    """The seconds of a text such as ``2024-03-01 12:00``. A date alone is its midnight."""
    try:
        if is_moment(text):
            return (datetime.fromisoformat(text) - _EPOCH).total_seconds()
    except ValueError:
        pass
    raise FourfoldError(f"{text!r} is no date. Write it like 2024-03-01 or 2024-03-01 12:00.")


def moment_text(seconds: float) -> str:
    """The shortest text that reads back as this moment."""
    text = (_EPOCH + timedelta(seconds=seconds)).isoformat(" ")
    return (
        text.removesuffix(" 00:00:00")
        if len(text) != 19 or text.endswith("00:00:00")
        else text.removesuffix(":00")
    )


def moment_digits(seconds: float) -> int:
    """A moment as a number that sorts as it does, such as 20240301120000."""
    return int(f"{_EPOCH + timedelta(seconds=seconds):%Y%m%d%H%M%S}")
