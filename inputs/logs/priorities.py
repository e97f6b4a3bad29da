"""Any number of levels of priority, as the three of ISA-18.2: low, medium and high."""

import re
from collections.abc import Sequence

from fourfold.inputs.logs.log import natural_sort_key

_BANDS = (
    ("journ", "diag", "info", "advis", "noti", "low", "min"),
    ("warn", "med", "maj"),
    ("high", "urg", "sev", "crit", "emerg"),
)
"""How the usual names of levels begin, from the lowest up."""
_WORDS = [(word, band) for band, words in enumerate(_BANDS) for word in words]


def priority_order(label: str) -> tuple[int, object]:
    """A key that sorts names from the lowest level up, and after them numbers and codes."""
    words = re.findall(r"[^\W\d_]+", label.casefold())
    known = (i for i, (x, _) in enumerate(_WORDS) if any(y.startswith(x) for y in words))
    return next(known, len(_WORDS)), natural_sort_key(label)


def bands(labels: Sequence[str], raises: Sequence[int]) -> list[int]:
    """For some levels in that order, 0 for low, 1 for medium and 2 for high.

    Numbers and codes are dealt out in thirds. Which end is low they do not say, so it is taken to
    be the one with more raises, which is the kinder reading.
    """
    if max(places := [priority_order(x)[0] for x in labels]) < len(_WORDS):
        return [_WORDS[x][1] for x in places]
    thirds = [min(2, (6 * i + 3) // (2 * max(3, len(labels)))) for i in range(len(labels))]

    def low(own: list[int]) -> int:
        return sum(x for x, band in zip(raises, own, strict=True) if not band)

    return max(thirds, thirds[::-1], key=low)
