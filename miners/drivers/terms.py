"""The terms that a model may have, and their columns on a sample of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import TypeAlias

import numpy as np

from fourfold.grammar.arithmetic import derivation
from fourfold.grammar.conventions import FEWEST
from fourfold.inputs.tables.binning import CUT_SLACK, Distribution, roundest
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.drivers.model import Source
from fourfold.miners.statistics.additive import MOST_DUMMIES, Dummies, Ramps
from fourfold.miners.statistics.samples import TAIL
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.sizes import KEPT_BYTES

_REACH = 0.5
"""A curve is extrapolated for this share of its last piece, and is then constant. Without that, the
held-out R² of small tables falls by up to about 0.1."""
_PAIR_SCALE = 0.25
"""An interaction's columns are scaled down, so that the ridge shrinks its sparse corners more."""
_STRETCHES = 64
"""A sample of a long series has so many stretches. Fewer would miss seasons, and more long lags."""


@dataclass(frozen=True, eq=False)
class Axis:
    """The basis of one source: a linear spline, or a dummy for each common label."""

    source: Source
    shape: Ramps | Dummies
    points: Floats
    """The knots that lie within the data, or the codes of the labels."""
    has_gap: bool
    """Whether missing cells have a level of their own."""
    is_stepped: bool
    """Whether no row has a value between two points."""
    fewest_rows: int
    """The fewest rows of any level, between two knots, or beyond an end."""

    @property
    def is_curve(self) -> bool:
        return isinstance(self.shape, Ramps)

    @property
    def width(self) -> int:
        return len(self.points) - 1

    def at(self, values: Floats) -> Floats:
        """The centred columns, as rows. They are 0 for a missing cell, and for a rare label."""
        found = self.shape.at(values).T
        found[:, np.isnan(values) if self.is_curve else ~np.isin(values, self.points)] = 0
        return found


Term: TypeAlias = tuple[Axis, ...]
"""One axis, or two for their interaction."""


def sources_of(term: Term) -> frozenset[Source]:
    return frozenset(x.source for x in term)


def columns_at(term: Term, values: Sequence[Floats]) -> Floats:
    """A term's columns, as rows, for some values of each axis. A pair has a tensor product."""
    own = [x.at(y) for x, y in zip(term, values, strict=True)]
    if len(term) == 1 and term[0].has_gap:
        return np.vstack([*own, np.isnan(values[0])])
    return reduce(lambda x, y: (_PAIR_SCALE * x[:, None] * y).reshape(-1, x.shape[1]), own)


def stretches(length: int, size: int) -> Codes:
    """At most so many positions, in unbroken stretches that are spread evenly over a length."""
    if length <= size:
        return np.arange(length)
    return (evenly(length, _STRETCHES)[:, None] + np.arange(size // _STRETCHES)).ravel()


class Sample:
    """Some rows with their outcome. They stand in the order of time, if there is one."""

    def __init__(self, table: Table, rows: Codes, outcome: Floats, weights: Floats) -> None:
        self.table, self.rows, self.outcome, self.weights = table, rows, outcome, weights
        self.values = lru_cache(KEPT_BYTES // outcome.nbytes)(lambda x: x.values(table, rows))
        self.axis, self.columns = cache(self._axis), lru_cache(256)(self._columns)
        self._distribution = lru_cache(256)(self._distribution_of)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def size(self) -> float:
        """How many rows it stands for."""
        return float(self.weights.sum())

    def _columns(self, term: Term) -> Floats:
        return columns_at(term, [self.values(x.source) for x in term])

    def _distribution_of(self, source: Source) -> Distribution:
        weights = self.table.weights
        return Distribution.of(self.values(source), None if weights is None else weights[self.rows])

    def _axis(self, source: Source, pieces: int) -> Axis | None:
        """A source with at most so many pieces, or None if too few rows differ."""
        values, spread = self.values(source), self._distribution(source)
        distinct, counts = spread.values, np.diff(spread.cumulative, prepend=0)
        gaps = self.weights @ np.isnan(values)
        shape: Ramps | Dummies
        if source.labels(self.table):
            common = np.argsort(-counts, kind="stable")[:MOST_DUMMIES]
            common = np.sort(common[counts[common] >= FEWEST])
            points, rows = distinct[common], counts[common].tolist()
            shape = Dummies.of(
                np.where(np.isin(values, points), values, -1), points[1:].astype(int)
            )
        else:
            points, rows = _knots(distinct, counts, pieces)
            knots = points.copy()
            if len(knots) > 1:
                knots[[0, -1]] += _REACH * (points[[0, -1]] - points[[1, -2]])
            means = counts @ Ramps(knots, 0 * knots[1:]).at(distinct) / max(1, counts.sum())
            shape = Ramps(knots, means)
        # A rule or a delay lacks a value only because other cells, or earlier rows, do.
        is_plain = isinstance(source.side, str) and derivation(source.side) is None
        has_gap = is_plain and bool(gaps >= FEWEST)
        if not len(points) or len(points) + has_gap < 2:
            return None
        is_stepped = len(points) == len(distinct)
        return Axis(
            source, shape, points, has_gap, is_stepped, int(min([*rows, *[gaps] * has_gap]))
        )


def _knots(values: Floats, counts: Floats, pieces: int) -> tuple[Floats, list[float]]:
    """Rising knots, and the rows beyond either end and between each two."""
    if (total := counts.sum()) < FEWEST:
        return values[:0], []
    below = np.cumsum(counts)
    above = total - below + counts
    for spare in (max(FEWEST, TAIL * total), FEWEST):  # Nearly all may have one value.
        first, last = int(np.argmax(below >= spare)), int(np.flatnonzero(above >= spare)[-1])
        if first < last:
            break
    else:
        return values[last : last + 1] if counts[last] >= FEWEST else values[:0], [total]
    found = _round_quantiles(values[first : last + 1], counts[first : last + 1], pieces)
    up_to, kept = below[np.searchsorted(values, found, "right") - 1], [0]
    for i in range(1, len(found) - 1):
        if min(up_to[i] - up_to[kept[-1]], up_to[-1] - up_to[i]) >= FEWEST:
            kept.append(i)
    kept += [len(found) - 1] * (len(found) > 1)
    between = np.diff(up_to[kept]).tolist() * (len(kept) > 2)
    return found[kept], [up_to[0], above[np.searchsorted(values, found[-1])], *between]


def _round_quantiles(values: Floats, counts: Floats, pieces: int) -> Floats:
    """Knots near quantiles: values that many rows share, or else round numbers.

    A value is weighted by the square root of its count, so that a column of mostly zeros also has
    knots elsewhere.
    """
    if len(values) <= pieces + 1 and counts.min() >= FEWEST:
        return values
    roots = np.cumsum(np.sqrt(counts))
    wanted, span = np.linspace(roots[0], roots[-1], pieces + 1), roots[-1] - roots[0]
    slack = np.full(pieces + 1, CUT_SLACK * span / pieces)
    slack[[0, -1]] = min(slack[0], TAIL * span)
    places = (np.interp(wanted + x * slack, roots, np.arange(len(roots))) for x in (-1, 0, 1))

    def near(first: int, best: int, last: int) -> float:
        if first == last and counts[best] >= FEWEST:
            return float(values[best])
        low, high = values[first], np.nextafter(values[last], np.inf)
        if first == last and 2 * best < len(values) - 1:  # Look between it and the next inwards.
            high = values[best + 1]
        elif first == last:
            low = np.nextafter(values[best - 1], np.inf)
        return roundest(low, values[best], high)

    return np.unique(
        [near(*x) for x in zip(*(np.rint(x).astype(int) for x in places), strict=True)]
    )
