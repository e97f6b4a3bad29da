"""What a rule may set a threshold on: columns, their gaps and lags, and arithmetic on two."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import combinations
from math import inf
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import Expression, Reading, name_of_expression, operation
from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.binning import Distribution
from fourfold.inputs.tables.derived import evaluate
from fourfold.inputs.tables.signals import centred, evenly, midranks
from fourfold.inputs.tables.table import Table, indicator
from fourfold.miners.explain.baseline import Conjunction
from fourfold.miners.statistics.additive import MOST_DUMMIES, Dummies, Ramps
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.folds import sequence_of
from fourfold.miners.statistics.samples import SEARCHED_ROWS
from fourfold.runtime.arrays import Codes, Floats

MOST_COMBINED = 24
"""The most columns that are paired and lagged. So many give about a thousand features."""
LAGS = (1, 2, 3, 4, 6, 12, 24)
"""In rows: the last few readings, and the usual parts of a day of hourly ones."""

_THRESHOLDS = 100
"""A threshold on a number is corrected as a choice among the percentiles."""
_LIKE_SPREADS = 10
"""Columns without units may be subtracted if their spreads are within an order of magnitude."""
_UNIT = re.compile(r"[\[(]([^\[\]()]+)[\])]\s*$")


class Feature(NamedTuple):
    """An ordered quantity, or a formula that is 1 where it is true."""

    source: Expression | Boolean
    columns: tuple[str, ...]
    family: Family
    """The features that it is chosen from."""
    thresholds: int = _THRESHOLDS

    @property
    def cost(self) -> float:
        """The description length of a literal on it: minus the log of its corrected level."""
        return -self.family.times(self.thresholds).log_level


class Features:
    """The features on some attributes of a table, for an outcome that they are to explain."""

    def __init__(
        self, table: Table, offered: Sequence[Attribute], outcome: Floats, copies: Collection[str]
    ) -> None:
        """The ``copies`` are near-copies of other columns, and are used only in arithmetic."""
        self._table, self._read = table, cache(table.calculate)
        kinds = Family(2)  # Plain features and derived ones.
        self.all = [y for x in offered for y in self._plain(x, kinds.times(len(offered)))]
        self.plain = len(self.all)
        """So many of the first features are columns as they stand."""
        numbers = [x for x in offered if x.numeric and x.size > 2 and not x.is_time]
        chosen, partners = self._screened(numbers, outcome, copies)
        derived = [
            *self._pairs(chosen, partners),
            *self._lags([x for x in chosen if x.name not in copies]),
        ]
        family = kinds.times(len(offered) + len(derived))
        self.all += [Feature(x, names, family.times(extra)) for x, names, extra in derived]
        self.costs = np.array([x.cost for x in self.all])
        self.costs[[i for i in range(self.plain) if self.all[i].columns[0] in copies]] = inf
        places = {x.source: i for i, x in enumerate(self.all)}
        parts = [[*(places.get(Reading(x), -1) for x in names), -1][:2] for _, names, _ in derived]
        self.parts = np.array(parts, np.int64).reshape(-1, 2)
        """For each derived feature, the two plain ones that it is made of, or one and -1."""

    def values(self, feature: int, rows: Codes) -> Floats:
        source = self.all[feature].source
        if not isinstance(source, Boolean):
            return evaluate(source, lambda reading: self._read(reading)[rows])
        return indicator(self._table.truth(source)[rows])

    def curve(self, feature: int, rows: Codes) -> Floats:
        """The basis of a linear spline on a feature, whose columns all rise with it."""
        values = self.values(feature, rows)
        found = Ramps.of(Distribution.of(values)).at(values)
        found[np.isnan(values)] = 0
        return found

    def terms(self, feature: int) -> list[Callable[[Codes], Floats]]:
        """The ways to test a feature as a whole: as a trend and a curve, or by all its labels.

        Each gives its columns in some rows.
        """
        own = self.all[feature]
        if own.thresholds > 1:
            return [partial(self._trend, feature), partial(self.curve, feature)]
        if isinstance(own.source, Literal) and self._table.schema[own.source.attribute].size > 2:
            return [partial(self._labels, own.source.attribute)]
        return []

    def rule(self, rule: Conjunction) -> Boolean:
        """The formula of a rule. Two thresholds on one feature make an interval."""
        ends = {x.feature: [-inf, inf] for x in rule}
        for feature, above, threshold in rule:
            ends[feature][not above] = threshold
        return canonical(And, [self.formula(x, *own) for x, own in ends.items()])

    def formula(self, feature: int, lower: float, upper: float) -> Boolean:
        """The formula that is true where a feature is above one number, and at most another."""
        source, schema = self.all[feature].source, self._table.schema
        if isinstance(source, Boolean):
            return source if upper == inf else schema.complement(source)
        attribute = schema[name_of_expression(source)]
        if attribute.numeric:
            return Literal(attribute.name, Bounds(lower, upper))
        start, stop = (int(np.clip(np.floor(x) + 1, 0, attribute.size)) for x in (lower, upper))
        return attribute.literal(span(start, stop))

    def _trend(self, feature: int, rows: Codes) -> Floats:
        return centred(midranks(self.values(feature, rows)))[:, None]

    def _labels(self, name: str, rows: Codes) -> Floats:
        commonest = np.argsort(-self._table.frequencies(name), kind="stable")[:MOST_DUMMIES]
        values = self._table.values(name)[rows]
        return Dummies.of(values, commonest).at(values)

    def _plain(self, attribute: Attribute, family: Family) -> Iterator[Feature]:
        names = (attribute.gap_of or attribute.name,)
        if attribute.size == 2 and not attribute.cuts:
            yield Feature(attribute.literal(0b10), names, family, 1)
        elif attribute.graded:
            thresholds = _THRESHOLDS if attribute.cuts else attribute.size - 1
            yield Feature(Reading(attribute.name), names, family, thresholds)
        elif attribute.size > 2:
            each = (attribute.literal(1 << i) for i in range(attribute.size))
            yield from (Feature(x, names, family.times(attribute.size), 1) for x in each)

    def _screened(
        self, numbers: list[Attribute], outcome: Floats, copies: Collection[str]
    ) -> tuple[list[Attribute], list[tuple[Attribute, Attribute]]]:
        """The columns that correlate most with the outcome, and each column's closest partner.

        Both ranks and squared ranks count. The difference of two correlated columns may matter
        though neither does.
        """
        if len(numbers) <= MOST_COMBINED:
            return numbers, []
        rows = evenly(self._table.length, SEARCHED_ROWS)
        ranks = np.array([centred(midranks(self._table.values(x.name)[rows])) for x in numbers])
        ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-12)
        spreads = ranks**2 - (ranks**2).mean(axis=1, keepdims=True)
        spreads /= np.linalg.norm(spreads, axis=1, keepdims=True).clip(1e-12)
        merit = sum((x @ centred(outcome[rows])) ** 2 for x in (ranks, spreads))
        merit *= np.array([x.name not in copies for x in numbers])
        best = sorted(np.argsort(-merit, kind="stable")[:MOST_COMBINED].tolist())
        twins = (ranks @ ranks.T - 2 * np.eye(len(ranks))).argmax(axis=1).tolist()
        pairs = sorted({(min(x), max(x)) for x in enumerate(twins) if not set(x) <= set(best)})
        return [numbers[i] for i in best], [(numbers[i], numbers[j]) for i, j in pairs]

    def _pairs(
        self, chosen: list[Attribute], twins: list[tuple[Attribute, Attribute]]
    ) -> Iterator[tuple[Expression, tuple[str, ...], float]]:
        """Differences, products and ratios. A ratio counts as three tests, as it mimics all."""

        @cache
        def summary(name: str) -> tuple[float, float, bool]:
            own = self._table.values(name)
            own = own[~np.isnan(own)] if not np.isnan(own).all() else np.zeros(1)
            return float(own.mean()), float(own.std()), bool((own > 0).all())

        for i, pair in enumerate([*twins, *combinations(chosen, 2)]):
            x, y = sorted(pair, key=lambda own: (-summary(own.name)[0], own.name))
            names, left, right = (x.name, y.name), Reading(x.name), Reading(y.name)
            low, high = sorted(summary(own)[1] for own in names)
            units = _unit(x), _unit(y)
            if is_like := units[0] == units[1] if all(units) else high <= _LIKE_SPREADS * low:
                yield operation("-", left, right), names, 1
            if i >= len(twins):
                yield operation("*", left, right), names, 1
                larger, smaller = (summary(own)[0] for own in names)
                if is_like and _LIKE_SPREADS * max(high, larger - smaller) < smaller:
                    continue  # A ratio that stays near 1 only restates the difference.
                if summary(y.name)[2]:
                    yield operation("/", left, right), names, 3
                elif summary(x.name)[2]:
                    yield operation("/", right, left), names, 3

    def _lags(self, chosen: list[Attribute]) -> Iterator[tuple[Expression, tuple[str, ...], float]]:
        if sequence_of(self._table) is not None:
            yield from ((Reading(x.name, rows), (x.name,), 1) for x in chosen for rows in LAGS)


def _unit(attribute: Attribute) -> str:
    """The unit in the study, or the one that a name ends in, as in ``heat [K]``."""
    found = _UNIT.search(attribute.name)
    return attribute.unit or (found[1] if found else "")
