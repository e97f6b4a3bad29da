"""A test of effect modification: whether a link differs between two groups of rows.

In each group the link is a rank correlation, or a slope, within strata. Its standard error is
White's heteroscedasticity-consistent one, but at least that under the null hypothesis.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from math import erfc, exp, hypot, inf, sqrt

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Claim, Side, join, negate
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.grades import Significance
from fourfold.kb.knowledge.model import model_of
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import Link, LinkTest, directions
from fourfold.runtime.arrays import Codes, Floats


def groups_of(claim: Claim) -> tuple[Boolean | None, Boolean | None]:
    """The rows that a claim is about, and those that they are compared with, if any."""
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
        x, y = (table.values(z) if as_slope else model_of(table).ranks(z) for z in sides)
        known = ~np.isnan(x + y)
        rows = (np.flatnonzero(known & (table.truth(z) == TRUE)) for z in self._groups)
        (self.first, self.second), errors = zip(
            *(_link(x, y, own, strata, table, as_slope) for own in rows), strict=True
        )
        self.z = (self.first - self.second) / hypot(*errors)

    def test(self) -> Significance:
        """Where the link's sides are autocorrelated, it must also differ after prewhitening."""
        test = self._table.derived(LinkTest)
        effect = max(test.design_effect(Link(*self._sides, x)) for x in self._groups)
        return Significance(max(self._plain, self._beyond_drift), self._plain, effect)

    def passes(self, level: float) -> bool:
        return self._plain <= level and self._beyond_drift <= level

    @property
    def _plain(self) -> float:
        return erfc(abs(self.z) / sqrt(2))

    @cached_property
    def _beyond_drift(self) -> float:
        table, test = self._table, self._table.derived(LinkTest)
        if not test.dependence(Link(*self._sides)):
            return 0.0
        held, sign = tuple(x for x in self._held if table.schema[x].graded), 1 if self.z > 0 else -1
        ones, others = (directions(x, table) or [(x, 1)] for x in self._sides)
        found = [
            test.difference_log_p(Link(u, v, held=held), self._groups, sign * i * j)
            for (u, i), (v, j) in product(ones, others)
        ]
        return exp(Family(2 * len(found)).adjusted_log(min(found)))


def _link(
    x: Floats, y: Floats, rows: Codes, strata: Codes, table: Table, as_slope: bool
) -> tuple[float, float]:
    """The link's correlation or slope in some rows, and its standard error."""
    own, weights = strata[rows], table.row_weights[rows]
    sizes = np.bincount(own, weights)
    u, v = (z - (np.bincount(own, weights * z) / sizes.clip(1))[own] for z in (x[rows], y[rows]))
    total, u_squares, v_squares = weights.sum(), weights @ u**2, weights @ v**2
    scale = u_squares if as_slope else sqrt(u_squares * v_squares)
    if scale < 1e-9 or (freedom := total - np.count_nonzero(sizes) - 1) < 1:
        return 0.0, inf
    terms = u * v * total / scale
    value = float(weights @ terms / total)
    left = u * (v - value * u) * total / scale if as_slope else terms - value
    by_chance = (v_squares + 1) / u_squares if as_slope else 1
    return value, sqrt(max(weights @ left**2 / total, by_chance) / freedom)
