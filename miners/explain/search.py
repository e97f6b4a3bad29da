"""The rule that is worth most: by its gain in log-likelihood, less the cost of stating it.

A beam search on a binned sample proposes rules. Their thresholds are then fitted on all the rows.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fourfold.inputs.tables.binning import roundest
from fourfold.inputs.tables.signals import evenly
from fourfold.miners.explain.features import Features
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.jit import kernel

MOST_LITERALS = 3
FEWEST_ROWS = 5

_BEAM, _RIVALS = 8, 5
_SAMPLED_HITS, _SAMPLED_OTHERS = 4000, 12_000
_BINS = 64
_TAILS = np.array([0.002, 0.005, 0.01, 0.02])
_SHARES = np.sort(np.concatenate([_TAILS, 1 - _TAILS, np.linspace(0.04, 0.96, 31)]))
_HITS_SHARES = np.linspace(0, 1, _BINS - len(_SHARES) - 2)
_FOR_DERIVED = 0.85
"""On many rows, some product always beats a plain column by a little. It must do so by more."""
_AS_GOOD = 1.0
"""A threshold that loses fewer nats than this is as good as the best."""


class Condition(NamedTuple):
    feature: int
    above: bool
    threshold: float


Conjunction = tuple[Condition, ...]


class Cases(NamedTuple):
    """The rows that rules are fitted on."""

    rows: Codes
    weights: Floats
    observed: Floats
    expected: Floats
    is_label: bool


class RuleSearch:
    """Finds and improves rules on the cases that are still ``left``."""

    def __init__(self, features: Features, cases: Cases) -> None:
        self._features, self._is_label = features, cases.is_label
        observed = cases.observed if cases.is_label else cases.observed - cases.expected
        last = cases.expected if cases.is_label else observed**2
        self._sums = cases.weights[:, None] * np.column_stack([np.ones(len(last)), observed, last])
        self._values = lru_cache(64)(lambda feature: features.values(feature, cases.rows))
        self._order = lru_cache(64)(lambda feature: np.argsort(self._values(feature)))
        is_hit = (cases.observed > 0) & cases.is_label
        strata = np.flatnonzero(is_hit), np.flatnonzero(~is_hit)
        sizes = _SAMPLED_HITS, _SAMPLED_OTHERS + _SAMPLED_HITS * (not cases.is_label)
        some = [x[evenly(len(x), size)] for x, size in zip(strata, sizes, strict=True)]
        factors = [
            np.full(len(x), len(y) / max(1, len(x))) for x, y in zip(some, strata, strict=True)
        ]
        self._sample = np.concatenate(some)
        self._sampled_sums = self._sums[self._sample] * np.concatenate(factors)[:, None]
        self._edges = np.full((len(features.all), _BINS - 1), inf)
        self._codes = np.empty((len(features.all), len(self._sample)), np.uint8)
        for i, (edges, codes) in enumerate(zip(self._edges, self._codes, strict=True)):
            _bin(features.values(i, cases.rows[self._sample]), len(some[0]), edges, codes)
        self.banned = np.zeros(len(features.all), np.bool_)
        self.leave(np.ones(len(cases.rows), np.bool_))

    def leave(self, rows: Flags) -> None:
        """Work on these cases from now on."""
        self._left, self._sampled_left = rows, rows[self._sample]
        self._total = self._sums[rows].sum(axis=0)
        self._sampled_total = self._sampled_sums[self._sampled_left].sum(axis=0)

    def covers(self, rule: Conjunction) -> Flags:
        found = np.ones(len(self._sums), np.bool_)
        for feature, above, threshold in rule:
            found &= (
                self._values(feature) > threshold if above else self._values(feature) <= threshold
            )
        return found

    def worth(self, rule: Conjunction) -> float:
        if not rule:
            return -inf
        gain = self._gains(self._sums[self._left & self.covers(rule)].sum(axis=0), self._total)
        last = rule[-1].feature
        return float(gain * self._discounts(rule[:-1])[last] - self._costs(rule[:-1])[last])

    def best(self) -> Conjunction:
        beam: list[Conjunction] = [()]
        found: list[tuple[float, Conjunction]] = []
        for _ in range(MOST_LITERALS):
            grown = {
                frozenset(x[:2] for x in (*rule, last)): (worth, (*rule, last))
                for rule in beam
                for worth, last in self._extensions(rule, _BEAM)
            }
            level = self._varied(sorted(grown.values(), reverse=True))
            found, beam = [*found, *level[:3]], [rule for _, rule in level]
        return self.improved(max((self.refitted(x) for _, x in found), key=self.worth, default=()))

    def improved(self, rule: Conjunction) -> Conjunction:
        """The rule after dropping, exchanging or adding literals, as long as that is worth it."""
        for _ in range(3):
            before = self.worth(rule)
            for place in reversed(range(min(len(rule) + 1, MOST_LITERALS))):
                rest = rule[:place] + rule[place + 1 :]
                rivals = [
                    *rule[place : place + 1],
                    *(x for _, x in self._extensions(rest, _RIVALS)),
                ]
                fitted = (self._fitted(x, rest) for x in rivals)
                choices = [(*rest[:place], x, *rest[place:]) for x in fitted]
                rule = max([rest, *choices, rule], key=self.worth)
            if self.worth(rule) < before + _AS_GOOD:
                break
        return self.refitted(rule, roundly=True)

    def refitted(self, rule: Conjunction, roundly: bool = False) -> Conjunction:
        """The rule with each threshold fitted in turn, given the others."""
        for i in range(len(rule)):
            rule = (
                *rule[:i],
                self._fitted(rule[i], rule[:i] + rule[i + 1 :], roundly),
                *rule[i + 1 :],
            )
        return rule

    def _fitted(self, condition: Condition, rest: Conjunction, roundly: bool = False) -> Condition:
        values, order = self._values(condition.feature), self._order(condition.feature)
        order = order[(self._left & self.covers(rest) & ~np.isnan(values))[order]]
        values = values[order]
        if not len(ends := np.flatnonzero(values[1:] > values[:-1])):
            return condition
        below = self._sums[order].cumsum(axis=0)
        gains = self._gains(
            below[-1] - below[ends] if condition.above else below[ends], self._total
        )
        best = int(gains.argmax())
        threshold = float(values[ends[best]])
        if roundly:
            worse = (
                np.flatnonzero(np.concatenate([[True], gains < gains[best] - _AS_GOOD, [True]])) - 1
            )
            first, last = worse[worse < best].max() + 1, worse[worse > best].min() - 1
            middle = (threshold + values[ends[best] + 1]) / 2
            threshold = roundest(values[ends[first]], middle, values[ends[last] + 1])
        return condition._replace(threshold=threshold)

    def _extensions(self, rule: Conjunction, count: int) -> list[tuple[float, Condition]]:
        """The best further literals by the sample, with the worth of the longer rule."""
        rows = np.flatnonzero(self._sampled_left & self.covers(rule)[self._sample])
        bins = np.zeros((len(self._codes), _BINS + 1, 3))
        _add_up(self._codes, rows, self._sampled_sums[rows], bins)
        below = bins[:, :_BINS].cumsum(axis=1)
        sides = np.stack([below[:, :-1], below[:, -1:] - below[:, :-1]], axis=1)
        gains = self._gains(sides, self._sampled_total)
        gains[sides[..., 0] >= below[:, None, -1:, 0] - 1e-9] = -inf  # It leaves no row out.
        worth = gains.max(axis=2) * self._discounts(rule)[:, None] - self._costs(rule)[:, None]
        worth[self.banned] = -inf
        for feature, above, _ in rule:
            worth[feature, int(above)] = -inf
        places = (
            divmod(i, 2) for i in np.argsort(-worth.ravel(), kind="stable")[: 4 * count].tolist()
        )
        found = [
            (
                float(worth[i, j]),
                (Condition(i, bool(j), float(self._edges[i, gains[i, j].argmax()])),),
            )
            for i, j in places
            if worth[i, j] > -inf
        ]
        return [(worth, own[0]) for worth, own in self._varied(found, count)]

    def _varied(
        self, found: Sequence[tuple[float, Conjunction]], count: int = _BEAM
    ) -> list[tuple[float, Conjunction]]:
        """The best few, and the best two of plain columns, which derived ones would crowd out."""
        costs, plain = self._features.costs, self._features.plain_cost
        simple = [x for x in found if all(costs[y.feature] <= plain for y in x[1])]
        return list(dict.fromkeys([*found[: count - 2], *simple[:2], *found]))[:count]

    def _discounts(self, rule: Conjunction) -> Floats:
        """The share of its gain that counts for a rule with one more literal on each feature."""
        each = np.where(self._features.costs > self._features.plain_cost, _FOR_DERIVED, 1.0)
        return np.asarray(each * each[[x.feature for x in rule]].prod())

    def _costs(self, rule: Conjunction) -> Floats:
        """The cost of a rule with one more literal on each feature.

        Where rows hang together, a nat of gain is worth less. One literal is let off that, since
        its changes may show what its levels cannot.
        """
        own, used = self._features, [x.feature for x in rule]
        costs = own.costs * own.design_effects
        rebates = own.costs.clip(max=own.plain_cost) * (own.design_effects - 1)
        return np.asarray(costs + costs[used].sum() - rebates.clip(rebates[used].max(initial=0)))

    def _gains(self, inside: Floats, total: Floats) -> Floats:
        """The gain of giving some rows a rate or a mean of their own, from their three sums."""
        outside, count = total - inside, total[0]
        rows, others = inside[..., 0], outside[..., 0]
        usable = (rows >= FEWEST_ROWS) & (others >= FEWEST_ROWS)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self._is_label:
                usable &= inside[..., 1] * total[2] > total[1] * inside[..., 2]
                gains = np.zeros(usable.shape)
                gains[usable] = (
                    _deviance(inside[usable]) + _deviance(outside[usable]) - _deviance(total)
                )
            else:
                shift = inside[..., 1] / rows - outside[..., 1] / others
                share = shift**2 * rows * others / count / (total[2] - total[1] ** 2 / count)
                # Of two sides that say the same, the smaller is the finding.
                gains = -count / 2 * np.log1p(-share.clip(0, 1 - 1e-9)) - 1e-3 * (rows > others)
        return np.where(usable & np.isfinite(gains), gains, -inf)


def _deviance(sums: Floats) -> Floats:
    """The log-likelihood ratio of some rows' own rate against the expected one."""
    rows, hits, expected = sums[..., 0], sums[..., 1].clip(1e-9), sums[..., 2].clip(1e-9)
    misses = (rows - hits).clip(1e-9)
    return np.asarray(
        hits * np.log(hits / expected) + misses * np.log(misses / (rows - expected).clip(1e-9))
    )


def _bin(values: Floats, hits: int, edges: Floats, codes: NDArray[np.uint8]) -> None:
    """Fill in the edges, which are closer in the tails and among the first rows, and the codes."""
    found = []
    for own, shares in ((values[hits::4], _SHARES), (values[:hits], _HITS_SHARES)):
        if len(own := np.sort(own[~np.isnan(own)])):
            found.append(own[(shares * (len(own) - 1)).astype(np.int64)])
    distinct = np.unique(np.concatenate([np.empty(0), *found]))
    edges[: len(distinct)] = distinct
    _find_bins(values, edges, codes)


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
