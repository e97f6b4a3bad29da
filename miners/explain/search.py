"""The rule with the greatest worth: its gain in log-likelihood, less its description length.

A beam search on a binned sample proposes rules. Their thresholds are then fitted on all the rows.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import inf, log, log1p

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.conventions import FEWEST
from fourfold.inputs.tables.binning import roundest
from fourfold.inputs.tables.signals import evenly
from fourfold.miners.explain.baseline import Baseline, Cases, Condition, Conjunction
from fourfold.miners.explain.features import Features
from fourfold.miners.statistics.samples import FINALISTS, SEARCHED_ROWS
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.jit import kernel

_MOST_LITERALS = 3
"""A longer rule is hard to read and to act on."""

_BEAM = 8
"""The width of the beam. With 5, the lists of the long real series explain 2 or 3 points less."""
_BINS = 64
"""A power of two, for the binary search. It has room for 39 quantiles, and 23 of a label's rows."""
_TAILS = np.array([0.002, 0.005, 0.01, 0.02])
_SHARES = np.sort(np.concatenate([_TAILS, 1 - _TAILS, np.linspace(0.04, 0.96, 31)]))
_HITS_SHARES = np.linspace(0, 1, _BINS - len(_SHARES) - 2)
_DERIVED_FACTOR = 0.85
"""On many rows, some product always beats a plain column by a little. It must do so by more."""
_SYNERGY = 1.5
"""A combination must gain so many times what its parts do by themselves. The sum of two causes
gains about as much as they, and a sharp limit on that sum twice as much."""
_AS_GOOD = 1.0
"""Thresholds within this log-likelihood of the best are as good: Akaike's price of a parameter."""


class RuleSearch:
    """Finds and improves rules for what a baseline leaves of the cases."""

    def __init__(self, features: Features, cases: Cases) -> None:
        self._features, self._cases = features, cases
        self.values = lru_cache(64)(lambda feature: features.values(feature, cases.rows))
        self._order = lru_cache(64)(lambda feature: np.argsort(self.values(feature)))
        is_hit = (cases.observed > 0) & cases.is_label
        strata = np.flatnonzero(is_hit), np.flatnonzero(~is_hit)
        some = [x[evenly(len(x), SEARCHED_ROWS // (1 + cases.is_label))] for x in strata]
        factors = [len(y) / max(1, len(x)) for x, y in zip(some, strata, strict=True)]
        self._sample = np.concatenate(some)
        self._factors = np.repeat(factors, list(map(len, some)))[:, None]
        self._shares = np.where(np.arange(len(features.all)) < features.plain, 1, _DERIVED_FACTOR)
        self._edges = np.full((len(features.all), _BINS - 1), inf)
        self._codes = np.empty((len(features.all), len(self._sample)), np.uint8)
        for i, (edges, codes) in enumerate(zip(self._edges, self._codes, strict=True)):
            _bin(features.values(i, cases.rows[self._sample]), len(some[0]), edges, codes)

    def start_from(self, baseline: Baseline) -> None:
        weights, observed, expected = baseline.weights, self._cases.observed, baseline.expected
        self._sums = np.column_stack([weights, weights * observed, weights * expected])
        self._left, self._total = weights > 0, self._sums.sum(axis=0)
        self._sampled = self._sums[self._sample] * self._factors
        squares = weights @ (observed - expected) ** 2 + 1e-12 * np.var(observed)
        self._variance = 0.0 if self._cases.is_label else float(squares / max(1, weights.sum()))
        self._named = [y.feature for x in baseline.parts for y in x]
        self._gains = lru_cache(2 * _BEAM)(self._gains_of)

    def covers(self, rule: Conjunction) -> Flags:
        found = np.ones(len(self._cases.rows), np.bool_)
        for feature, above, threshold in rule:
            found &= (np.greater if above else np.less_equal)(self.values(feature), threshold)
        return found

    def gain(self, rule: Conjunction) -> float:
        rows, observed, expected = self.covers(rule) @ self._sums
        return _gain(rows, observed, expected, self._total, self._variance)[1]

    def worth(self, rule: Conjunction) -> float:
        own = [x.feature for x in rule]
        return float(self.gain(rule) * self._shares[own].prod() - self._features.costs[own].sum())

    def rate(self, rule: Conjunction) -> float:
        """The outcome's mean in all the cases that a rule covers, whatever else covers them."""
        inside = self._cases.weights * self.covers(rule)
        return float(inside @ self._cases.observed / (inside.sum() or 1))

    def candidates(self) -> Iterator[Conjunction]:
        """The best rule, and then the best single literals, for the case that it fails its test."""
        yield self.best()
        yield from (self.refitted((x,), rounded=True) for _, x in self._extensions(())[:FINALISTS])

    def best(self) -> Conjunction:
        beam: list[Conjunction] = [()]
        found: list[tuple[float, Conjunction]] = []
        for _ in range(_MOST_LITERALS):
            grown = {
                frozenset(x[:2] for x in (*rule, last)): (worth, (*rule, last))
                for rule in beam
                for worth, last in self._extensions(rule)
            }
            level = sorted(grown.values(), reverse=True)[:_BEAM]
            found, beam = [*found, *level[:FINALISTS]], [rule for _, rule in level]
        return self.improved(max((self.refitted(x) for _, x in found), key=self.worth, default=()))

    def improved(self, rule: Conjunction) -> Conjunction:
        """The rule after one pass of local search, which drops, exchanges or adds literals."""
        for place in reversed(range(min(len(rule) + 1, _MOST_LITERALS))):
            rest = rule[:place] + rule[place + 1 :]
            rivals = [
                *rule[place : place + 1],
                *(x for _, x in self._extensions(rest)[:FINALISTS]),
            ]
            choices = [(*rest[:place], self._fitted(x, rest), *rest[place:]) for x in rivals]
            rule = max([rest, *choices, rule], key=self.worth)
        return self.refitted(rule, rounded=True)

    def refitted(self, rule: Conjunction, rounded: bool = False) -> Conjunction:
        """The rule with each threshold fitted in turn, given the others."""
        for i in range(len(rule)):
            before, after = rule[:i], rule[i + 1 :]
            rule = (*before, self._fitted(rule[i], before + after, rounded), *after)
        sides = [rule, (rule[0]._replace(above=not rule[0].above),)] if len(rule) == 1 else [rule]
        return max(sides, key=self.worth)

    def _fitted(self, condition: Condition, rest: Conjunction, rounded: bool = False) -> Condition:
        values, order = self.values(condition.feature), self._order(condition.feature)
        order = order[(self._left & self.covers(rest) & ~np.isnan(values))[order]]
        values = values[order]
        if not len(ends := np.flatnonzero(values[1:] > values[:-1])):
            return condition
        below, both = self._sums.take(order, axis=0).cumsum(axis=0), np.empty((2, 1, 2, len(ends)))
        _cut(below.take(np.append(ends, -1), axis=0)[None], self._total, self._variance, both)
        gains = both[1, 0, int(condition.above)]
        if gains[best := int(gains.argmax())] == -inf:
            return condition
        threshold = float(values[ends[best]])
        if rounded:
            worse = np.flatnonzero(np.r_[True, gains < gains[best] - _AS_GOOD, True]) - 1
            first, last = worse[worse < best].max() + 1, worse[worse > best].min() - 1
            middle = (threshold + values[ends[best] + 1]) / 2
            threshold = roundest(values[ends[first]], middle, values[ends[last] + 1])
        return condition._replace(threshold=threshold)

    def _literals(self, rule: Conjunction) -> tuple[Floats, Floats]:
        """By feature and side: the worth of the rule with one more literal, and its threshold."""
        own, used, (gains, added) = self._features, [x.feature for x in rule], self._gains(rule)
        shares, costs = self._shares * self._shares[used].prod(), own.costs + own.costs[used].sum()
        worth = gains.max(axis=2) * shares[:, None] - costs[:, None]
        for feature, above, _ in rule:
            worth[feature, int(above)] = -inf
        if not self._cases.is_label:  # Causes that merely add up get a rule each.
            alone = np.append(self._gains(())[1], 0)
            if rule:
                worth[added <= _SYNERGY * alone[:-1]] = -inf
            is_sum = alone[own.plain : -1] <= _SYNERGY * alone[own.parts].sum(axis=1)
            worth[own.plain :][is_sum | np.isin(own.parts, self._named).any(axis=1)] = -inf
        return worth, np.take_along_axis(self._edges, gains.argmax(axis=2), axis=1)

    def _gains_of(self, rule: Conjunction) -> tuple[Floats, Floats]:
        """By the sample: each further literal's gain, and the most that each feature adds."""
        rows = np.flatnonzero((self._left & self.covers(rule))[self._sample])
        bins, total = np.zeros((len(self._codes), _BINS + 1, 3)), self._sampled.sum(axis=0)
        _add_up(self._codes, rows, self._sampled[rows], bins)
        gains = np.empty((2, len(bins), 2, _BINS - 1))
        _cut(bins[:, :_BINS].cumsum(axis=1), total, self._variance, gains)
        count, observed, expected = bins[0].sum(axis=0)
        before = max(0, _gain(count, observed, expected, total, self._variance)[0])
        return gains[1], (gains[0].max(axis=(1, 2)) - before).clip(0)

    def _extensions(self, rule: Conjunction) -> list[tuple[float, Condition]]:
        """The best further literals by the sample, with the worth of the longer rule."""
        worth, thresholds = self._literals(rule)
        order = np.argsort(-worth.ravel(), kind="stable")[:_BEAM].tolist()
        return [
            (float(worth[i, j]), Condition(i, bool(j), float(thresholds[i, j])))
            for i, j in (divmod(x, 2) for x in order)
            if worth[i, j] > -inf
        ]


def _bin(values: Floats, hits: int, edges: Floats, codes: NDArray[np.uint8]) -> None:
    """Fill in a feature's bin edges and codes. Bins are finer in the tails and among the hits."""
    found = []
    for own, shares in ((values[hits:], _SHARES), (values[:hits], _HITS_SHARES)):
        if len(own := np.sort(own[~np.isnan(own)])):
            found.append(own[(shares * (len(own) - 1)).astype(np.int64)])
    distinct = np.unique(np.concatenate([np.empty(0), *found]))
    edges[: len(distinct)] = distinct
    _find_bins(values, edges, codes)


@kernel
def _gain(
    rows: float, observed: float, expected: float, total: Floats, variance: float
) -> tuple[float, float]:
    """The gain of giving some rows a rate or a mean of their own, from their sums and the totals.

    The first result adds up over independent causes. The second is in log-likelihood, and is scaled
    down if the crude difference is smaller than the adjusted one, since a reader sees the crude
    one. The variance is that of the residuals of numbers, or 0 for a label.
    """
    others, rest, usual = total[0] - rows, total[1] - observed, total[2] - expected
    if min(rows, others) < FEWEST:
        return -inf, -inf
    crude = observed / rows - rest / others
    shift = crude - (expected / rows - usual / others)
    if variance:
        share = min(shift**2 * rows * others / total[0] ** 2 / variance, 1 - 1e-9)
        # Of two sides that say the same, the smaller is the finding, or else the higher.
        is_other_side = rows > others or (rows == others and shift < 0)
        gain = -total[0] / 2 * log1p(-share) - 1e-3 * is_other_side
    elif shift > 0:
        share = gain = _deviance(rows, observed, expected) + _deviance(others, rest, usual)
    else:
        return -inf, -inf
    return share, gain * min(1, crude / shift) ** 2 if crude * shift > 0 else -inf


@kernel
def _deviance(rows: float, hits: float, expected: float) -> float:
    """The log-likelihood ratio of some rows' own rate against the expected one."""
    hits, misses = max(hits, 1e-9), max(rows - hits, 1e-9)
    expected, spared = max(expected, 1e-9), max(rows - expected, 1e-9)
    return hits * log(hits / expected) + misses * log(misses / spared)


@kernel
def _cut(below: Floats, total: Floats, variance: float, gains: Floats) -> None:
    """Both gains by feature, side and cut, from the running sums up to each cut and to the end."""
    for feature in range(len(below)):
        sums = below[feature]
        for i in range(len(sums) - 1):
            rows, observed, expected = sums[i, 0], sums[i, 1], sums[i, 2]
            for side in range(2):
                found = _gain(rows * (rows < sums[-1, 0]), observed, expected, total, variance)
                gains[0, feature, side, i], gains[1, feature, side, i] = found
                rows, observed = sums[-1, 0] - rows, sums[-1, 1] - observed
                expected = sums[-1, 2] - expected


@kernel
def _find_bins(values: Floats, edges: Floats, codes: NDArray[np.uint8]) -> None:
    """How many edges lie below each value. A missing one gets the code ``_BINS``."""
    for i in range(len(values)):
        code, step = 0, _BINS // 2
        while step:
            code += step * (edges[code + step - 1] < values[i])
            step //= 2
        codes[i] = code if values[i] == values[i] else _BINS


@kernel
def _add_up(codes: NDArray[np.uint8], rows: Codes, sums: Floats, bins: Floats) -> None:
    for feature in range(len(codes)):
        own, found = codes[feature], bins[feature]
        for i in range(len(rows)):
            code = own[rows[i]]
            found[code, 0] += sums[i, 0]
            found[code, 1] += sums[i, 1]
            found[code, 2] += sums[i, 2]
