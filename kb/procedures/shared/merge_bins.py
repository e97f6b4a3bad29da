"""Small bins merged with others."""

from collections.abc import Sequence


def merge_small(counts: Sequence[int], least: int, ordered: bool) -> list[list[int]]:
    """The positions of bins, in groups of at least so many rows. Ordered bins join neighbours."""
    present = [i for i, count in enumerate(counts) if count]
    groups: list[list[int]] = []
    pending: list[int] = []
    for i in present if ordered else sorted(present, key=counts.__getitem__):
        if not ordered and len(groups) == 1 and counts[i] < least:
            groups[0].append(i)
            continue
        pending.append(i)
        if sum(counts[j] for j in pending) >= least:
            groups.append(pending)
            pending = []
    if groups:
        groups[-1] += pending
    return groups if ordered else sorted(groups, key=lambda x: (len(x) > 1, -counts[x[0]], x))
