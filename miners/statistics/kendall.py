"""Kendall's tau-b with row weights, for a whole table or for each of many groups at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc, prod, sqrt

import numpy as np

from fourfold.inputs.tables.ranks import Ranks
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel
from fourfold.runtime.tallies import tally

_SMALL = 50
"""Below so many rows the normal approximation needs a correction for continuity."""


@dataclass(frozen=True)
class Taus:
    """Kendall's tau-b by group. ``error`` is its standard error if there is no trend."""

    rows: Counts
    tau: Floats
    z: Floats
    error: Floats

    @property
    def p_values(self) -> Floats:
        """Two-sided p-values, by the normal approximation."""
        return np.array([erfc(abs(z) / sqrt(2)) for z in self.z.tolist()])


def overall_tau(x: Ranks, y: Ranks, weights: Codes | None) -> Taus:
    """Tau in all rows. Where these have few pairs of values, it is taken from a cross-table."""
    if 0 < (cells := (x.size + 1) * (y.size + 1)) <= len(x.codes) // 4:
        counts = tally((x.codes + np.int32(1)) * (y.size + 1) + y.codes + 1, cells, weights)
        i, j = np.divmod(used := np.flatnonzero(counts), y.size + 1)
        x, y, weights = Ranks(i - 1, x.size), Ranks(j - 1, y.size), counts[used]
    return Concordance(x, y, weights).overall()


class Concordance:
    """Kendall's tau-b of two columns, sorted once on the rows where both are known."""

    def __init__(self, x: Ranks, y: Ranks, weights: Codes | None) -> None:
        known = (x.codes >= 0) & (y.codes >= 0)
        # Tau is symmetric, and the tree is quicker over the column with fewer values.
        fewer, more = sorted((x.within(known), y.within(known)), key=lambda x: x.size)
        counts, self._distinct = more.counts(), fewer.size
        self.rows = np.empty(counts.sum(), np.int32)
        """The rows of the table, in the order that ``by_categories`` takes."""
        self.points = np.empty((len(self.rows), 3), np.int32)
        """For each of those, the two ranks and the weight."""
        first, second = (z.codes.astype(np.int32) for z in (more, fewer))
        _sort_by_rank(first, second, np.cumsum(counts) - counts, self.rows, self.points)
        if weights is not None:
            self.points[:, 2] = weights[self.rows]

    def overall(self) -> Taus:
        return self._taus(self.points, np.array([0, len(self.rows)]))

    def within(self, groups: Codes, count: int) -> Taus:
        """Tau by group. ``groups`` gives each row a number below ``count``, or -1 for none."""
        return self.by_categories([groups[self.rows]], [count])

    def by_categories(
        self, columns: Sequence[Codes], sizes: Sequence[int], chosen: Flags | None = None
    ) -> Taus:
        """Tau in each category of one column, or each pair of two, given in the order of ``rows``.

        Groups that are not ``chosen`` count as empty.
        """
        first, last = (np.ascontiguousarray(columns[i], np.int16) for i in (0, -1))
        chosen = np.ones(prod(sizes), np.bool_) if chosen is None else chosen
        edges, points = np.zeros(len(chosen) + 2, np.int64), np.empty_like(self.points)
        _sort_by_group(
            first, last, sizes[-1] * (len(sizes) - 1), chosen, self.points, edges, points
        )
        return self._taus(points, edges[:-1])

    def _taus(self, points: Codes, edges: Codes) -> Taus:
        sums = np.zeros((len(edges) - 1, 8))
        _concordance(points, edges, np.zeros((2, self._distinct + 1), np.int32), sums)
        n, score, x2, _, _, y2, _, _ = sums.T
        pairs, spread = n * (n - 1), score_variance(sums)
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = np.sqrt((pairs - x2) * (pairs - y2)) / 2
            defined = (scale > 0) & (spread > 0)
            z = (score - np.sign(score) * (n < _SMALL)) / np.sqrt(spread)
            return Taus(
                n.astype(np.int64),
                np.where(defined, score / scale, 0),
                np.where(defined, z, 0),
                np.where(defined, np.sqrt(spread) / scale, np.inf),
            )


def score_variance(sums: Floats) -> Floats:
    """The variance of each group's Kendall score if there is no trend, corrected for ties."""
    n, _, x2, x3, x5, y2, y3, y5 = sums.T
    pairs = n * (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = (pairs * (2 * n + 5) - x5 - y5) / 18 + x2 * y2 / (2 * pairs)
        return np.asarray(found + np.where(n > 2, x3 * y3 / (9 * pairs * (n - 2)), 0))


@inner
def add_ties(sums: Floats, column: int, t: float) -> None:
    """Add a tie of t rows to the three sums that ``score_variance`` needs."""
    sums[column] += t * (t - 1)
    sums[column + 1] += t * (t - 1) * (t - 2)
    sums[column + 2] += t * (t - 1) * (2 * t + 5)


@kernel
def _sort_by_rank(x: Codes, y: Codes, places: Counts, rows: Codes, points: Codes) -> None:
    for i in range(len(x)):
        if x[i] >= 0:
            to = np.uint64(places[np.uint32(x[i])])
            places[np.uint32(x[i])] += 1
            rows[to], points[to, 0], points[to, 1], points[to, 2] = i, x[i], y[i], 1


@kernel
def _sort_by_group(
    first: Codes, last: Codes, step: int, chosen: Flags, points: Codes, edges: Codes, out: Codes
) -> None:
    """A counting sort by ``first * step + last``, which keeps the order within each group."""
    for i in range(len(points)):
        if first[i] | last[i] >= 0 and chosen[np.uint64(first[i] * step + last[i])]:
            edges[np.uint64(first[i] * step + last[i] + 2)] += 1
    for group in range(2, len(edges)):
        edges[group] += edges[group - 1]
    for i in range(len(points)):
        if first[i] | last[i] >= 0 and chosen[np.uint64(first[i] * step + last[i])]:
            slot = np.uint64(first[i] * step + last[i] + 1)
            to = np.uint64(edges[slot])
            edges[slot] += 1
            out[to, 0], out[to, 1], out[to, 2] = points[i, 0], points[i, 1], points[i, 2]


@inner
def _fenwick_add(tree: Codes, rank: int, weight: int) -> None:
    position = np.int64(rank) + 1
    while position < len(tree):
        tree[np.uint64(position)] += weight
        position += position & -position


@kernel
def _concordance(points: Codes, edges: Codes, work: Codes, sums: Floats) -> None:
    """Write each group's rows, Kendall score and ties into ``sums``.

    Points come sorted by x. A Fenwick tree holds the ranks of y among those with a smaller x.
    """
    tree, equal = work[0], work[1]
    x, y, w = points[:, 0], points[:, 1], points[:, 2]
    for group in range(len(edges) - 1):
        start, stop, seen, score = edges[group], edges[group + 1], 0, 0
        while start < stop:
            end, tied = start, 0
            while end < stop and x[end] == x[start]:
                below, position = 0, np.int64(y[end])
                while position:
                    below += tree[np.uint64(position)]
                    position &= position - 1
                score += w[end] * (2 * below + equal[y[end]] - seen)
                tied += w[end]
                end += 1
            for i in range(start, end):
                _fenwick_add(tree, y[i], w[i])
                equal[y[i]] += w[i]
            seen += tied
            add_ties(sums[group], 2, float(tied))
            start = end
        sums[group, 0], sums[group, 1] = seen, score
        for i in range(edges[group], stop):
            if equal[y[i]]:
                add_ties(sums[group], 5, float(equal[y[i]]))
                _fenwick_add(tree, y[i], -int(equal[y[i]]))
                equal[y[i]] = 0
