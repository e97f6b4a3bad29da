"""Kendall's tau-b with row weights, for a whole table or for each of many groups at once."""

from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np

from fourfold.miners.arrays import Codes, Counts, Floats
from fourfold.miners.jit import inner, kernel

_SMALL = 50
"""Below so many rows the normal approximation needs a correction for continuity."""


@dataclass(frozen=True)
class Taus:
    """One entry for each group. ``error`` is the standard error of tau if there is no trend."""

    rows: Counts
    tau: Floats
    z: Floats
    error: Floats

    @property
    def p_values(self) -> Floats:
        """Two-sided."""
        return np.array([erfc(abs(z) / sqrt(2)) for z in self.z.tolist()])


class Concordance:
    """Two columns ranked once, on the rows where both are known."""

    def __init__(self, x: Floats, y: Floats, weights: Codes | None) -> None:
        known = np.flatnonzero(~np.isnan(x) & ~np.isnan(y))
        self._rows = known[np.argsort(x[known])]
        self._x = x[self._rows].astype(np.float64)
        distinct, self._y = np.unique(y[self._rows], return_inverse=True)
        self._distinct = len(distinct)
        self._weights = np.ones(len(known))
        if weights is not None:
            self._weights[:] = weights[self._rows]

    def overall(self) -> Taus:
        return self._taus(np.arange(len(self._rows)), np.array([0, len(self._rows)]))

    def within(self, groups: Codes, count: int) -> Taus:
        """``groups`` gives each row of the table a number below ``count``, or -1 for none."""
        groups = groups[self._rows].astype(np.int16 if count < 2**15 else np.int32)
        order = np.argsort(groups, kind="stable")
        return self._taus(order, np.cumsum(np.bincount(groups + 1, minlength=count + 1)))

    def _taus(self, order: Codes, edges: Codes) -> Taus:
        sums = np.zeros((len(edges) - 1, 8))
        tree = np.zeros((2, self._distinct + 1))
        _concordance(self._x[order], self._y[order], self._weights[order], edges, tree, sums)
        n, score, x2, x3, x5, y2, y3, y5 = sums.T
        pairs = n * (n - 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = (pairs * (2 * n + 5) - x5 - y5) / 18 + x2 * y2 / (2 * pairs)
            variance += np.where(n > 2, x3 * y3 / (9 * pairs * (n - 2)), 0)
            scale = np.sqrt((pairs - x2) * (pairs - y2)) / 2
            defined = (scale > 0) & (variance > 0)
            z = (score - np.sign(score) * (n < _SMALL)) / np.sqrt(variance)
            return Taus(
                n.astype(np.int64),
                np.where(defined, score / scale, 0),
                np.where(defined, z, 0),
                np.where(defined, np.sqrt(variance) / scale, np.inf),
            )


@inner
def _add_ties(sums: Floats, column: int, t: float) -> None:
    sums[column] += t * (t - 1)
    sums[column + 1] += t * (t - 1) * (t - 2)
    sums[column + 2] += t * (t - 1) * (2 * t + 5)


@inner
def _add(tree: Floats, rank: int, weight: float) -> None:
    position = rank + 1
    while position < len(tree):
        tree[position] += weight
        position += position & -position


@kernel
def _concordance(x: Floats, y: Codes, w: Floats, edges: Codes, work: Floats, sums: Floats) -> None:
    """Rows come sorted by x. A Fenwick tree holds the ranks of y among those with a smaller x."""
    tree, equal = work[0], work[1]
    for group in range(len(edges) - 1):
        start, stop = edges[group], edges[group + 1]
        while start < stop:
            end, tied = start, 0.0
            while end < stop and x[end] == x[start]:
                below, position = 0.0, y[end]
                while position:
                    below += tree[position]
                    position &= position - 1
                above = sums[group, 0] - below - equal[y[end]]
                sums[group, 1] += w[end] * (below - above)
                tied += w[end]
                end += 1
            for i in range(start, end):
                _add(tree, y[i], w[i])
                equal[y[i]] += w[i]
            sums[group, 0] += tied
            _add_ties(sums[group], 2, tied)
            start = end
        for i in range(edges[group], stop):
            if equal[y[i]]:
                _add_ties(sums[group], 5, equal[y[i]])
                _add(tree, y[i], -equal[y[i]])
                equal[y[i]] = 0
