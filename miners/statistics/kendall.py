"""Kendall's tau-b with row weights: of pairs of ranks in many groups, or of cross-tables."""

from dataclasses import dataclass
from math import inf, sqrt
from typing import Self

import numpy as np

from fourfold.inputs.tables.ranks import Ranks
from fourfold.runtime.arrays import Codes, Counts, Floats
from fourfold.runtime.jit import inner, tiered_kernel
from fourfold.runtime.tallies import tally

_SMALL = 50
"""Below so many rows, z has a continuity correction, since the score takes few values there."""


@dataclass(frozen=True)
class Taus:
    """Kendall's tau-b by group. ``error`` is its standard error if there is no trend."""

    rows: Counts
    tau: Floats
    z: Floats
    error: Floats

    @classmethod
    def _of(cls, sums: Floats) -> Self:
        rows, tau, z, error = sums.T[:4]
        return cls(rows.astype(np.int64), tau, z, error)


def table_taus(tables: Codes) -> Taus:
    """Tau of each of some cross-tables, which lie along the first axis."""
    sums = np.zeros((len(tables), 6))
    _sum_tables(np.ascontiguousarray(tables), np.empty(tables.shape[2]), sums)
    return Taus._of(sums)


def overall_tau(x: Ranks, y: Ranks, weights: Codes | None) -> Taus:
    """Tau in all rows. It is taken from a cross-table if that is much smaller than the columns."""
    if (cells := (x.size + 1) * (y.size + 1)) <= len(x.codes) // 4:
        counts = tally((x.codes + np.int32(1)) * (y.size + 1) + y.codes + 1, cells, weights)
        return table_taus(counts.reshape(1, x.size + 1, y.size + 1)[:, 1:, 1:])
    return Concordance(x, y, weights).overall()


class Concordance:
    """Kendall's tau-b of two columns, sorted once on the rows where both are known."""

    def __init__(self, x: Ranks, y: Ranks, weights: Codes | None) -> None:
        known = (x.codes >= 0) & (y.codes >= 0)
        # Tau is symmetric, and the tree is quicker over the column with fewer values.
        fewer, more = sorted((x.within(known), y.within(known)), key=lambda x: x.size)
        counts, self._distinct = more.counts(), fewer.size
        self._rows = np.empty(counts.sum(), np.int32)
        self._points = np.empty((len(self._rows), 3), np.int32)
        """For each of those rows, the two ranks and the weight."""
        first, second = (z.codes.astype(np.int32) for z in (more, fewer))
        _sort_by_rank(first, second, np.cumsum(counts) - counts, self._rows, self._points)
        if weights is not None:
            self._points[:, 2] = weights[self._rows]

    def overall(self) -> Taus:
        return self._taus(self._points, np.array([0, len(self._rows)]))

    def within(self, groups: Codes, count: int) -> Taus:
        """Tau by group. ``groups`` gives each row a number below ``count``, or -1 for none."""
        own = groups.astype(np.min_scalar_type(-count - 1)).take(self._rows)
        order = np.flatnonzero(own >= 0)
        order = order[np.argsort(own[order], kind="stable")]
        edges = np.searchsorted(own[order], np.arange(count + 1, dtype=own.dtype))
        return self._taus(self._points.take(order, axis=0), edges)

    def _taus(self, points: Codes, edges: Codes) -> Taus:
        sums = np.zeros((len(edges) - 1, 6))
        _concordance(points, edges, np.zeros((2, self._distinct + 1), np.int32), sums)
        return Taus._of(sums)


@inner
def _add_tie(sums: Floats, column: int, t: float) -> None:
    """Add the ordered pairs, and triples, of t rows that have the same value."""
    sums[column] += t * (t - 1)
    sums[column + 1] += t * (t - 1) * (t - 2)


@inner
def _standardise(sums: Floats) -> None:
    """Turn a group's rows, Kendall score and ties in x and y into the fields of ``Taus``.

    The variance is that of the score over all permutations, given the ties.
    """
    n, score = sums[0], sums[1]
    pairs, triples = n * (n - 1), n * (n - 1) * (n - 2)
    untied = (pairs - sums[2]) * (pairs - sums[4])
    if untied <= 0:
        sums[1], sums[2], sums[3] = 0, 0, inf
        return
    variance = untied / (2 * pairs)
    if n > 2:
        variance += (triples - sums[3]) * (triples - sums[5]) / (9 * triples)
    scale, corrected = sqrt(untied) / 2, score - np.sign(score) * (n < _SMALL)
    sums[1], sums[2], sums[3] = score / scale, corrected / sqrt(variance), sqrt(variance) / scale


@tiered_kernel
def _sum_tables(tables: Codes, above: Floats, sums: Floats) -> None:
    """``above`` has the sum of each column over the rows of the table that are done."""
    for i in range(len(tables)):
        score = rows = 0.0
        for column in range(len(above)):
            above[column] = 0
        for cells in tables[i]:
            lead, tied = -rows, 0.0  # Those above and to the left, less those to the right.
            for column in range(len(above)):
                score += cells[column] * (lead + above[column])
                lead += 2 * above[column]
                above[column] += cells[column]
                tied += cells[column]
            rows += tied
            _add_tie(sums[i], 2, tied)
        for tied in above:
            _add_tie(sums[i], 4, tied)
        sums[i, 0], sums[i, 1] = rows, score
        _standardise(sums[i])


@tiered_kernel
def _sort_by_rank(x: Codes, y: Codes, places: Counts, rows: Codes, points: Codes) -> None:
    for i in range(len(x)):
        if x[i] >= 0:
            to = np.uint64(places[np.uint32(x[i])])
            places[np.uint32(x[i])] += 1
            rows[to], points[to, 0], points[to, 1], points[to, 2] = i, x[i], y[i], 1


@inner
def _fenwick_add(tree: Codes, rank: int, weight: int) -> None:
    position = np.int64(rank) + 1
    while position < len(tree):
        tree[np.uint64(position)] += weight
        position += position & -position


@tiered_kernel
def _concordance(points: Codes, edges: Codes, work: Codes, sums: Floats) -> None:
    """Knight's method in O(n log n), with a Fenwick tree in place of the merge sort.

    Points come sorted by x. The tree holds the ranks of y among those with a smaller x.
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
            _add_tie(sums[group], 2, float(tied))
            start = end
        sums[group, 0], sums[group, 1] = seen, score
        for i in range(edges[group], stop):
            if equal[y[i]]:
                _add_tie(sums[group], 4, float(equal[y[i]]))
                _fenwick_add(tree, y[i], -int(equal[y[i]]))
                equal[y[i]] = 0
        _standardise(sums[group])
