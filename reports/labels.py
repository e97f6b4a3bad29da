"""Long names, shortened for a picture so that they can still be told apart."""

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import takewhile
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def distinct_labels(names: Mapping[Key, str], room: int = 30) -> dict[Key, str]:
    """Labels of about so many letters. Those that would look alike keep where they differ."""
    half = room // 2
    short = {x: y if len(y) <= room else f"{y[:half]}…{y[1 - half :]}" for x, y in names.items()}
    for label, uses in Counter(short.values()).items():
        alike = [x for x in short if short[x] == label] if uses > 1 else []
        letters = zip(*(names[x] for x in alike), strict=False)
        start = max(0, len(list(takewhile(lambda x: len(set(x)) == 1, letters))) - half // 3)
        parts = [f"{names[x][: half // 2]}…{names[x][start : start + half]}…" for x in alike]
        is_enough = len({*parts, *short.values()}) == len(parts) + len(set(short.values()))
        short |= {
            x: y if is_enough else f"{y} {i}"
            for i, (x, y) in enumerate(zip(alike, parts, strict=True), 1)
        }
    return short
