"""Frequent itemsets by occurrence deliver, as in Uno's LCM. The work grows with what occurs.

All baskets lie in one array, each with its items from the rarest up and a -1 on either side. An
itemset is known by the places of its last item there, and the items after those extend it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.baskets.table import Presences
from fourfold.runtime.arrays import Codes, Counts
from fourfold.runtime.jit import kernel
from fourfold.runtime.sizes import BLOCK

MAX_ITEMSETS = 100_000_000
"""Frequent ones of one size. Their keys and supports then take 1.6 GB."""


class Itemsets(NamedTuple):
    """Itemsets of one size as rows of rising ranks, and how many baskets hold each."""

    ranks: Codes
    supports: Counts


class FrequentItemsets:
    """The itemsets that are in at least ``least`` baskets. An item is known by its rank."""

    def __init__(self, presences: Presences, offered: Codes, least: int) -> None:
        counts, self._least = presences.counts, least
        frequent = offered[counts[offered] >= least]
        self.items = frequent[np.argsort(counts[frequent], kind="stable")]
        """The position in the table of the item of each rank."""
        ranks = np.full(len(counts), -2)
        ranks[self.items] = np.arange(len(self.items))
        keys = np.repeat(ranks + 1, counts)
        keys = (keys + (presences.baskets.astype(np.int64) << 32))[keys >= 0]
        keys = np.concatenate([keys, np.arange(presences.length + 1) << 32])
        keys.sort()
        self._flat = keys.astype(np.int32) - 1
        self._ends = np.flatnonzero(self._flat < 0).astype(np.int32)
        self._after = np.repeat(self._ends[1:], np.diff(self._ends))
        self._after -= np.arange(1, len(self._after) + 1, dtype=np.int32)
        """By place, how many items follow it in its basket."""
        self._length = presences.length
        self._known = [(np.arange(len(self.items)), counts[self.items])]

    def of_size(self, size: int, remember: bool) -> Iterator[Itemsets]:
        """All of one size, in batches. Sizes are asked for in turn, from 2."""
        keys, supports, count = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0
        starts = np.array([0, self._length])
        for found in self._extended(np.zeros((1, 0), np.int32), starts, self._ends[:-1], size):
            if (count := count + len(found.supports)) > MAX_ITEMSETS:
                raise FourfoldError(
                    f"more than {MAX_ITEMSETS:,} sets of {size} items are frequent. Ask for a "
                    "higher base or support, or a smaller length."
                )
            if remember:
                keys.append(self._keys(found.ranks))
                supports.append(found.supports)
            yield found
        order = np.argsort(every := np.concatenate(keys))
        self._known.append((every[order], np.concatenate(supports)[order]))

    def supports(self, ranks: Codes) -> Counts:
        """The supports of frequent itemsets of a size that was remembered."""
        if not ranks.shape[1]:
            return np.full(len(ranks), self._length)
        supports: Counts = self._known[ranks.shape[1] - 1][1][self._positions(ranks)]
        return supports

    def _keys(self, ranks: Codes) -> Counts:
        return np.int64(len(self.items)) * self._positions(ranks[:, :-1]) + ranks[:, -1]

    def _positions(self, ranks: Codes) -> Codes:
        if ranks.shape[1] == 1:
            return ranks[:, 0]
        return np.searchsorted(self._known[ranks.shape[1] - 1][0], self._keys(ranks))

    def _extended(
        self, sets: Codes, starts: Counts, places: Codes, size: int
    ) -> Iterator[Itemsets]:
        """The frequent itemsets of a size that begin with some sets, whose places are given."""
        if not len(places):
            return
        deliver = sets.shape[1] + 1 < size
        work = np.append(
            0, np.cumsum(np.add.reduceat(self._after[places], starts[:-1], dtype=np.int64))
        )
        cuts = np.flatnonzero(np.diff(work[:-1] // BLOCK, prepend=-1))
        counts, seen = np.zeros((2, len(self.items)), np.int64)
        for first, stop in pairwise([*cuts.tolist(), len(sets)]):
            total = int(work[stop] - work[first])
            found = np.empty((min(total // self._least, (stop - first) * len(seen)), 3), np.int64)
            further = np.empty(total * deliver, np.int32)
            own = starts[first : stop + 1]
            count = _extend(self._flat, own, places, self._least, counts, seen, found, further)
            parents, items, supports = found[:count].T
            longer = np.column_stack([sets[first + parents], items.astype(np.int32)])
            if deliver:
                ends = np.append(0, np.cumsum(supports))
                yield from self._extended(longer, ends, further[: ends[-1]], size)
            elif count:
                yield Itemsets(longer, supports.copy())


@kernel
def _extend(
    flat: Codes,
    starts: Counts,
    places: Codes,
    least: int,
    counts: Counts,
    seen: Counts,
    found: Counts,
    further: Codes,
) -> int:
    """Write each frequent extension as its parent, item and support, and say how many there are.

    Their places go into ``further``, unless that is empty. ``counts`` is 0 before and after.
    """
    count = filled = 0
    for parent in range(len(starts) - 1):
        distinct = 0
        for i in range(starts[parent], starts[parent + 1]):
            place = places[i] + 1
            while flat[place] >= 0:
                if counts[flat[place]] == 0:
                    seen[distinct] = flat[place]
                    distinct += 1
                counts[flat[place]] += 1
                place += 1
        before = count
        for i in range(distinct):
            support, counts[seen[i]] = counts[seen[i]], 0
            if support >= least:
                found[count, 0], found[count, 1], found[count, 2] = parent, seen[i], support
                counts[seen[i]] = filled + 1  # From here on, where its next place goes.
                count, filled = count + 1, filled + support
        for i in range(
            starts[parent], starts[parent + 1] if len(further) and count > before else 0
        ):
            place = places[i] + 1
            while flat[place] >= 0:
                if counts[flat[place]]:
                    further[counts[flat[place]] - 1] = place
                    counts[flat[place]] += 1
                place += 1
        for i in range(before, count):
            counts[found[i, 1]] = 0
    return count
