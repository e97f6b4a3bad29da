"""No one is singled out: what a report may say about small groups of rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from fourfold.grammar.quantifiers import FourFold

SMALLEST_GROUP = 5


def is_tiny(rows: Any) -> Any:
    """Whether a count, or each of an array of counts, is 1 to 4."""
    return (rows > 0) & (rows < SMALLEST_GROUP)


def singles_out(counts: Iterable[Any]) -> Any:
    """Whether the antecedent, or its negation, is true of only a few rows."""
    a, b, c, d = counts
    return is_tiny(a + b) | is_tiny(c + d)


def publishable(counts: FourFold | None) -> dict[str, Any]:
    """The fields of a record that show a four-fold table, or none if that must be withheld."""
    if counts is None or singles_out(counts) or not any(counts):
        return {}
    a, b, c, _ = counts
    confidence = a / (a + b) if a + b else None
    lift = a * sum(counts) / ((a + b) * (a + c)) if a + b and a + c else None
    return {**counts._asdict(), "confidence": confidence, "lift": lift}


def merge_small(counts: Sequence[int], ordered: bool) -> list[list[int]]:
    """Categories in groups of at least five rows. Ordered ones join their neighbours."""
    present = [i for i, count in enumerate(counts) if count]
    groups: list[list[int]] = []
    pending: list[int] = []
    for i in present if ordered else sorted(present, key=counts.__getitem__):
        if not ordered and len(groups) == 1 and counts[i] < SMALLEST_GROUP:
            groups[0].append(i)
            continue
        pending.append(i)
        if sum(counts[j] for j in pending) >= SMALLEST_GROUP:
            groups.append(pending)
            pending = []
    if groups:
        groups[-1] += pending
    return groups if ordered else sorted(groups, key=lambda x: (len(x) > 1, -counts[x[0]], x))
