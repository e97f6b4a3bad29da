"""Whether the link between two sides differs between two groups of rows.

In each group it is the correlation of their ranks, or the slope, within some strata. Its error is
White's, and no less than it would be without any link.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import exp, hypot, inf, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Claim, attributes_of, join, negate
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.model import Side, model_of
from fourfold.kb.knowledge.trends import Trend, values
from fourfold.miners.rules.drift import best_of, difference_z
from fourfold.miners.statistics import design_effect
from fourfold.miners.statistics.changes import Changes, directions
from fourfold.runtime.arrays import Codes, Floats


def groups_of(claim: Claim) -> tuple[Boolean | None, Boolean | None]:
    """The rows that a claim is about, and those that they are held against, if there are any."""
    if claim.first and claim.second:
        return both(claim.first, claim.condition), both(claim.second, claim.condition)
    return claim.condition, claim.condition and negate(claim.condition)


def both(one: Boolean, other: Boolean | None) -> Boolean:
    return join(And, [one, other]) if other else one


def cells_of(names: Sequence[str], table: Table) -> Codes:
    """A number for each row's combination of categories."""
    cells = np.zeros(table.length, np.int64)
    for name in (x for x in names if x in table.codes):
        cells = cells * (table.schema[name].size + 1) + table.codes[name] + 1
        if cells.max(initial=0) > table.length:
            cells = np.unique(cells, return_inverse=True)[1]
    return cells


class _Link(NamedTuple):
    rows: Codes
    x: Floats
    y: Floats
    """Both are centred within the strata."""
    terms: Floats
    """Their mean is the value."""
    value: float
    error: float


class Difference:
    """One link in two groups of rows. ``held`` are the attributes behind the ``strata``."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        claim: Claim,
        table: Table,
        strata: Codes,
        held: Sequence[str] = (),
        as_slope: bool = False,
    ) -> None:
        first, second = groups_of(claim)
        assert first
        assert second
        self._sides, self._groups, self._table, self._held = sides, (first, second), table, held
        self._told_apart_by = attributes_of(claim.first or first, claim.second or second)
        x, y = (values(z, table) if as_slope else model_of(table).ranks(z) for z in sides)
        known = ~np.isnan(x + y)
        rows = (np.flatnonzero(known & (table.truth(z) == TRUE)) for z in self._groups)
        self._links = [_link(x, y, own, strata, table, as_slope) for own in rows]
        self.first, self.second = (own.value for own in self._links)
        self.z = (self.first - self.second) / hypot(*(own.error for own in self._links))

    def test(self) -> Trend:
        """The two-sided p-value, by levels or by changes, as for a trend."""
        return Trend(max(self._by_levels(1), min(1.0, *self._p_values())), self._design_effect)

    def passes(self, level: float) -> bool:
        """Whether that is within a level. It stops as soon as this is clear."""
        return self._by_levels(1) <= level and any(x <= level for x in self._p_values())

    def _p_values(self) -> Iterator[float]:
        if self._design_effect == 1:
            yield self._by_levels(1)
        else:
            yield 2 * self._by_levels(self._design_effect)
            yield 4 * exp(best_of(self._by_changes()))

    def _by_levels(self, effect: float) -> float:
        rows = sum(self._table.row_weights[x.rows].sum() for x in self._links)
        return design_effect.two_sided_p(self.z, rows, effect)

    @cached_property
    def _design_effect(self) -> float:
        """That of the link itself, or less if the two groups take turns often enough."""
        table, (cause, effect) = self._table, map(attributes_of, self._sides)
        if not self.z or not table.orders:
            return 1.0
        series = np.full((4, table.length), np.nan)
        for i, link in enumerate(self._links):
            series[:3, link.rows], series[3, link.rows] = (link.x, link.y, link.terms), i
        x, y, terms, group = series
        about = self._told_apart_by, (*cause, *effect)
        of_groups = design_effect.of_link(group.take, terms.take, group >= 0, table, about)
        if of_groups == 1:
            return 1.0
        of_links = (
            design_effect.of_link(x.take, y.take, group == i, table, (cause, effect))
            for i in (0, 1)
        )
        return min(of_groups, max(of_links))

    def _by_changes(self) -> list[float]:
        # The changes within a group are kept, and only those of one literal are asked for again.
        table, is_plain = self._table, not any(isinstance(x, And) for x in self._groups)
        changes = table.derived(Changes) if is_plain else Changes(table)
        held = tuple(x for x in self._held if table.schema[x].graded)
        return [
            np.sign(self.z) * i * j * z
            for u, i in directions(self._sides[0], table)
            for v, j in directions(self._sides[1], table)
            for z in difference_z(*(changes.correlations(u, v, held, x) for x in self._groups))
        ]


def _link(x: Floats, y: Floats, rows: Codes, strata: Codes, table: Table, as_slope: bool) -> _Link:
    own, weights = strata[rows], table.row_weights[rows]
    sizes = np.bincount(own, weights)
    u, v = (z - (np.bincount(own, weights * z) / sizes.clip(1))[own] for z in (x[rows], y[rows]))
    total, u_squares, v_squares = weights.sum(), weights @ u**2, weights @ v**2
    scale = u_squares if as_slope else sqrt(u_squares * v_squares)
    if scale < 1e-9 or (freedom := total - np.count_nonzero(sizes) - 1) < 1:
        return _Link(rows, u, v, 0 * u, 0.0, inf)
    terms = u * v * total / scale
    value = float(weights @ terms / total)
    left = u * (v - value * u) * total / scale if as_slope else terms - value
    by_chance = (v_squares + 1) / u_squares if as_slope else 1
    return _Link(
        rows, u, v, terms, value, sqrt(max(weights @ left**2 / total, by_chance) / freedom)
    )
