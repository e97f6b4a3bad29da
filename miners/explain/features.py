"""What a rule may set a threshold on: columns, their gaps and lags, and arithmetic on two."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations
from math import inf, log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import Expression, Reading, name_of_expression, operation
from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.formulas import Boolean, Bounds, Literal
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.derived import evaluate
from fourfold.inputs.tables.signals import centred, evenly, midranks
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.rules.stability import spells_of
from fourfold.miners.statistics.evidence import term_evidence
from fourfold.runtime.arrays import Codes, Floats

MOST_COMBINED = 24
"""Of more columns of numbers, only so many are paired and lagged."""
LAGS = (1, 2, 3, 4, 6, 12, 24)

_THRESHOLDS = 100
_LIKE_SPREADS = 10
_UNIT = re.compile(r"[\[(]([^\[\]()]+)[\])]\s*$")
_SCREENED_ROWS = 20_000


class Feature(NamedTuple):
    """Numbers or an order, or a formula that is 1 where it is true."""

    source: Expression | Boolean
    columns: tuple[str, ...]
    cost: float
    """The nats that it takes to name it, a threshold and a side, and 3 for a level of 0.05."""


class Features:
    """The features on some attributes of a table, for an outcome that they are to explain."""

    def __init__(
        self,
        table: Table,
        offered: Sequence[Attribute],
        outcome: Floats,
        about: Sequence[str],
        copies: Collection[str],
    ) -> None:
        """Others stand for the ``copies``, which only enter arithmetic."""
        self._table, self._read = table, cache(table.calculate)
        plain = log(2 * max(1, len(offered)) / ALPHA)
        self.plain_cost = plain + log(_THRESHOLDS)
        self.all = [y for x in offered if x.name not in copies for y in self._plain(x, plain)]
        numbers = [x for x in offered if x.numeric and x.size > 2 and not x.is_time]
        chosen, partners = self._screened(numbers, outcome, copies)
        for found in (
            self._pairs(chosen, partners),
            self._lags([x for x in chosen if x.name not in copies]),
        ):
            own = list(found)
            cost = max(log(2 * max(1, len(own)) * _THRESHOLDS / ALPHA), self.plain_cost) + 1
            self.all += [Feature(x, names, cost + extra) for x, names, extra in own]
        self.costs = np.array([x.cost for x in self.all])
        effects = {
            x.gap_of or x.name: self._design_effect(x, outcome, about) for x in offered[::-1]
        }
        self.design_effects = np.array([max(effects[y] for y in x.columns) for x in self.all])
        """By how much the rows overstate each feature's link with the outcome."""

    def values(self, feature: int, rows: Codes) -> Floats:
        source = self.all[feature].source
        if not isinstance(source, Boolean):
            return evaluate(source, lambda reading: self._read(reading)[rows])
        truth = self._table.truth(source)[rows]
        return np.where(truth == UNKNOWN, np.nan, truth == TRUE)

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

    def _plain(self, attribute: Attribute, cost: float) -> Iterator[Feature]:
        names = (attribute.gap_of or attribute.name,)
        if attribute.size == 2 and not attribute.cuts:
            yield Feature(attribute.literal(0b10), names, cost)
        elif attribute.graded:
            thresholds = _THRESHOLDS if attribute.cuts else max(1, attribute.size - 1)
            yield Feature(Reading(attribute.name), names, cost + log(thresholds))
        elif attribute.size > 2:
            each = (attribute.literal(1 << i) for i in range(attribute.size))
            yield from (Feature(x, names, cost + log(attribute.size)) for x in each)

    def _screened(
        self, numbers: list[Attribute], outcome: Floats, copies: Collection[str]
    ) -> tuple[list[Attribute], list[tuple[Attribute, Attribute]]]:
        """The columns whose level or spread goes most with the outcome, and each column's twin.

        The difference of two columns that move together may matter though neither does.
        """
        if len(numbers) <= MOST_COMBINED:
            return numbers, []
        rows = evenly(self._table.length, _SCREENED_ROWS)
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
        """Differences, products and ratios. A ratio costs more, since it can mimic the others."""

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
            if units[0] == units[1] if all(units) else high <= _LIKE_SPREADS * low:
                yield operation("-", left, right), names, 0
            if i >= len(twins):
                yield operation("*", left, right), names, 0
                if summary(y.name)[2]:
                    yield operation("/", left, right), names, 1
                elif summary(x.name)[2]:
                    yield operation("/", right, left), names, 1

    def _lags(self, chosen: list[Attribute]) -> Iterator[tuple[Expression, tuple[str, ...], float]]:
        if spells_of(self._table) is not None:
            yield from ((Reading(x.name, rows), (x.name,), 0) for x in chosen for rows in LAGS)

    def _design_effect(self, attribute: Attribute, outcome: Floats, about: Sequence[str]) -> float:
        table, sides = self._table, ([attribute.gap_of or attribute.name], about)
        ranks = midranks(table.values(attribute.name))
        return (
            term_evidence(table, outcome, ranks, about=sides).design_effect if table.orders else 1
        )


def _unit(attribute: Attribute) -> str:
    """The unit in the study, or the one that a name ends in, as in ``heat [K]``."""
    found = _UNIT.search(attribute.name)
    return attribute.unit or (found[1] if found else "")
