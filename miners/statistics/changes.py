"""Whether two attributes change together: from row to row, or from block to block of rows.

Two signals that wander can never show a link by their levels, since a year of them is only a few
pieces of evidence. Their changes can.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.formulas import Boolean, Bounds, Literal, Not, attributes_of
from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import (
    LONGEST_SAMPLE,
    centred,
    evenly,
    midranks,
    periodogram,
)
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.statistics.design_effect import by_blocks, combined
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.jit import kernel

Series = str | Literal
"""An ordered attribute, or some categories of another against the rest."""

_SCALES = (1, 6, 24, 144)
"""The rows of a block. For hourly readings, two of them average the daily cycle away."""
_FEWEST_STEPS = 40
_STRETCHES = 16
_NO_EVIDENCE = 1e9
_KEPT_NUMBERS = 2**25


class Correlations(NamedTuple):
    """Those of the signed ranks of two series' changes, and their errors if there is no link."""

    values: Floats
    errors: Floats

    @property
    def z(self) -> Floats:
        return self.values / self.errors


def directions(side: str | Boolean, table: Table) -> list[tuple[Series, int]]:
    """The series that a side of a rule follows, each with its sign. An inner interval has none."""
    if isinstance(side, str):
        return [(side, 1)] if not table.schema[side].is_time else []
    if isinstance(side, Not):
        return [(x, -sign) for x, sign in directions(side.operand, table)]
    if not isinstance(side, Literal):
        return [x for operand in side.operands for x in directions(operand, table)]
    attribute, coefficient = table.schema[side.attribute], side.coefficient
    if side.is_missing or (not attribute.graded and attribute.size > 2):
        return [(side, 1)]
    if isinstance(coefficient, Bounds):
        sign = int(np.isinf(coefficient.upper)) - int(np.isinf(coefficient.lower))
    else:
        sign = attribute.direction(attribute.mask(coefficient) or 0)
    return [(attribute.name, sign)] if sign and not attribute.is_time else []


def name_of(series: Series) -> str:
    return series if isinstance(series, str) else attributes_of(series)[0]


class Changes:
    """The correlations of changes in one table, which has at least one order."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._steps = cache(lambda order, where: _Steps(table, table.orders[order], where))
        self._roughness = cache(self._roughness_of)
        self._correlations = cache(self._correlations_of)

    def correlations(
        self, x: Series, y: Series, given: tuple[Series, ...] = (), where: Boolean | None = None
    ) -> Correlations:
        """At each scale, the correlation given other series' changes, within a condition."""
        return self._correlations(frozenset([x, y]), given, where)

    def by_spell(
        self, x: Series, y: Series, where: Boolean | None, scale: int, spells: Codes, count: int
    ) -> Correlations:
        """At one scale, the correlation in each spell. ``spells`` has each row's, or -1."""
        x, y = sorted((x, y), key=str)
        return self._steps_for(x, y, where).by_spell(x, y, scale, spells, count)

    def signed_ranks(self, series: Sequence[Series]) -> Iterator[NDArray[np.float32]]:
        """For each order and scale, a matrix with the ranks of each series' changes in a row."""
        for order in range(len(self._table.orders)):
            steps = self._steps(order, None)
            parts = [[y.astype(np.float32) for y in steps.parts(x)] for x in series]
            yield from map(np.array, zip(*parts, strict=True))

    def _correlations_of(
        self, pair: frozenset[Series], given: tuple[Series, ...], where: Boolean | None
    ) -> Correlations:
        x, y = sorted(pair, key=str)
        return self._steps_for(x, y, where).correlations(x, y, given)

    def _steps_for(self, x: Series, y: Series, where: Boolean | None) -> "_Steps":
        """The steps of the order in which two series are smoothest."""
        orders = range(len(self._table.orders))
        best = min(
            orders, key=lambda i: len(orders) > 1 and self._roughness(x, i) + self._roughness(y, i)
        )
        return self._steps(best, where)

    def _roughness_of(self, series: Series, order: int) -> float:
        ranks = centred(
            midranks(_values(series, self._table)[self._table.orders[order].rows[:LONGEST_SAMPLE]])
        )
        return float((np.diff(ranks) ** 2).sum() / (1e-12 + ranks @ ranks))


class _Steps:
    """Changes in one order, within one condition. An array has all scales, one after the other."""

    def __init__(self, table: Table, order: RowOrder, where: Boolean | None) -> None:
        self._table, self._order, self._rows = table, order, order.rows
        if len(order.rows) > LONGEST_SAMPLE:
            starts = evenly(len(order.rows), _STRETCHES)[:, None]
            self._rows = order.rows[(starts + np.arange(LONGEST_SAMPLE // _STRETCHES)).ravel()]
        self._outside = table.truth(where)[self._rows] != TRUE if where else None
        self._scales = [x for x in _SCALES if x == 1 or len(self._rows) // x > _FEWEST_STEPS]
        self._sizes = np.array([len(self._rows) // x - 1 for x in self._scales])
        self._starts = np.cumsum(self._sizes) - self._sizes
        kept = 128 if where else max(128, _KEPT_NUMBERS // (1 + int(self._sizes.sum())))
        self._ranks, self._partial = lru_cache(kept)(self._signed_ranks), lru_cache(32)(self._left)
        self._scale = np.repeat(np.arange(len(self._sizes), dtype=np.int16), self._sizes)
        self._powers = lru_cache(kept)(lambda x: list(map(periodogram, self.parts(x))))
        self._design_effects = cache(self._design_effects_of)

    def correlations(self, x: Series, y: Series, given: tuple[Series, ...]) -> Correlations:
        sums = _products(self._partial(x, given), self._partial(y, given), self._scale)
        return _correlations(sums, self._design_effects(x, y))

    def by_spell(self, x: Series, y: Series, scale: int, spells: Codes, count: int) -> Correlations:
        step, size = self._scales[scale], self._sizes[scale]
        own = 1 + spells[self._rows[step : step * (size + 1) : step]].astype(np.int16)
        u, v = (_centred_within(self.parts(z)[scale], own, count + 1) for z in (x, y))
        return _correlations(_products(u, v, own, count + 1)[1:], self._design_effects(x, y)[scale])

    def parts(self, series: Series) -> list[Floats]:
        return np.split(self._ranks(series), self._starts[1:])

    def _left(self, series: Series, given: tuple[Series, ...]) -> Floats:
        """A series' signed ranks, less what those of others account for."""
        if not given:
            return self._ranks(series)
        own, last = self._partial(series, given[:-1]), self._partial(given[-1], given[:-1])
        _, squares, products, _ = _products(own, last, self._scale).T
        left = own - np.repeat(products / squares.clip(1e-9), self._sizes) * last
        left *= (own != 0) & (np.abs(left) > 1e-9)
        return np.asarray(left)

    def _signed_ranks(self, series: Series) -> Floats:
        """A series' changes as centred ranks with their signs."""
        values, found = _values(series, self._table)[self._rows], []
        if self._outside is not None:
            values[self._outside] = np.nan
        for scale, size in zip(self._scales, self._sizes + 1, strict=True):
            blocks = values[: scale * size].reshape(size, scale)
            with np.errstate(invalid="ignore"):
                steps = np.diff(np.nansum(blocks, axis=1) / (~np.isnan(blocks)).sum(axis=1))
            steps[np.abs(steps) < 1e-12 * np.abs(blocks[1:, 0])] = 0  # Means of equal values.
            found.append(centred(np.sign(steps) * midranks(np.abs(steps))))
        return np.concatenate(found)

    def _design_effects_of(self, x: Series, y: Series) -> Floats:
        cyclic = not self._order.cycles.isdisjoint(map(name_of, (x, y)))
        powers = zip(self._powers(x), self._powers(y), strict=True)
        shifted = np.array([1.0 if cyclic else u @ v / len(u) for u, v in powers])
        blocks = np.array(list(map(by_blocks, self.parts(x), self.parts(y))))
        return np.asarray(combined(shifted, blocks, self._order.step))


def _values(series: Series, table: Table) -> Floats:
    if isinstance(series, str):
        return table.values(series)
    truth = table.truth(series)
    return np.where(truth == UNKNOWN, np.nan, truth == TRUE)


def _correlations(sums: Floats, design_effects: Any) -> Correlations:
    """The errors are White's, since both may jump at the same rows and be calm in between."""
    uu, vv, products, squares = sums.T
    scale = np.sqrt(uu * vv).clip(1e-9)
    errors = np.where(squares > 1e-12, np.sqrt(design_effects * squares) / scale, _NO_EVIDENCE)
    return Correlations(products / scale, errors)


def _products(u: Floats, v: Floats, groups: Codes, count: int | None = None) -> Floats:
    """For each group, the sums of u², v², uv and (uv)²."""
    _add_products(u, v, groups, sums := np.zeros((count or groups[-1] + 1, 4)))
    return sums


def _centred_within(ranks: Floats, groups: Codes, count: int) -> Floats:
    """The ranks less the mean of their group. A zero stands for none, and stays."""
    _, sizes, sums, _ = _products(ranks, (ranks != 0).astype(np.float64), groups, count).T
    _subtract(ranks, groups, sums / sizes.clip(1), left := np.empty(len(ranks)))
    return left


@kernel
def _add_products(u: Floats, v: Floats, groups: Codes, sums: Floats) -> None:
    """Groups come in long runs, within which the sums stay in registers."""
    i = 0
    while i < len(u):
        group, uu, vv, uv, squares = groups[i], 0.0, 0.0, 0.0, 0.0
        while i < len(u) and groups[i] == group:
            x, y = u[i], v[i]
            uu, vv, uv, squares = uu + x * x, vv + y * y, uv + x * y, squares + (x * y) ** 2
            i += 1
        own = sums[group]
        own[0], own[1], own[2], own[3] = own[0] + uu, own[1] + vv, own[2] + uv, own[3] + squares


@kernel
def _subtract(ranks: Floats, groups: Codes, means: Floats, out: Floats) -> None:
    for i in range(len(ranks)):
        left = ranks[i] - means[np.uint16(groups[i])]
        out[i] = left * ((ranks[i] != 0) & (abs(left) > 1e-9))
