"""Some rows of a table as a series: in one of the orders in which they depend on each other."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial
from math import sqrt
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.inputs.tables.row_orders import FEWEST_ROWS, RowOrder
from fourfold.inputs.tables.signals import evenly
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.miners.statistics.samples import SEARCHED_ROWS
from fourfold.miners.statistics.selection import Selection
from fourfold.miners.statistics.whitening import transformed
from fourfold.runtime.arrays import Codes, Flags, Floats

SumsAt = Callable[[Codes], Floats]
"""Gives a column's sums over the runs of a series' rows that start at some positions."""

BRIEF = 2**11
"""The points of a long series' first, quick test: enough to show a correlation of 0.15."""
_TAPERED = 0.05
"""The share of a series that fades at each end. The two make the customary taper of 10%."""


class Series:
    """Rows in order. Neighbours are averaged down to a length that has a fast transform."""

    def __init__(
        self,
        selection: Selection,
        longest: int = SEARCHED_ROWS,
        of: Codes | None = None,
        within: Codes | None = None,
    ) -> None:
        """The series may be that ``of`` the means of some units, and of the deviations ``within``
        some. Both have a code for each row of the table."""
        self.order, self._selection = selection.order, selection
        self._units = None if of is None else _starts(of[self.rows])
        self._groups = None if within is None else _starts(within[self._firsts])
        self._count = len(selection if self._units is None else self._units)
        self._starts = _blocks(self._count, longest)
        self._window: Floats | None = None

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def rows(self) -> Codes:
        return self._selection.rows

    @property
    def freedom(self) -> float:
        """The share of the degrees of freedom that is left when the units' means are taken out."""
        return 1.0 if self._groups is None else 1 - len(self._groups) / self._count

    @property
    def rows_per_point(self) -> float:
        return self.order.step * len(self._selection) / len(self)

    def at_points(self, values: Codes) -> Codes:
        """Of a code for each row of the table, that of each point."""
        return np.asarray(values[self._point_rows])

    def at_rows(self, points: Floats, length: int) -> Floats:
        """Of a value for each point, that of each row of a table. Others are missing."""
        found = np.full(length, np.nan)
        found[self.rows] = np.repeat(points, np.diff(self._starts, append=len(self._selection)))
        return found

    def spectra(self, codes: Codes, *columns: Floats) -> Floats:
        """The cosine transforms of each ``column[codes]``, standardised.

        ``codes`` has one for each row of the table. A missing value gets the mean.
        """

        def sums_at(levels: Floats, starts: Codes) -> Floats:
            counts, sums, squares = self._selection.sums(starts, codes, levels)
            mean = sums.sum() / max(1, counts.sum())
            if (variation := squares.sum() - mean * sums.sum()) <= ROUNDING * squares.sum():
                return np.zeros(len(starts))
            return np.asarray((sums - mean * counts) / sqrt(variation / len(self._selection)))

        return self._transformed([partial(sums_at, x) for x in columns])

    def _transformed(self, columns: Sequence[SumsAt]) -> Floats:
        found = np.array(list(map(self._points, columns)))
        found[np.abs(found) <= 1e-9] = 0
        return transformed(found if self._window is None else found * self._window)

    def _points(self, sums_at: SumsAt) -> Floats:
        if self._units is not None:
            means = sums_at(self._units) / np.diff(self._units, append=len(self._selection))
            sums_at = partial(np.add.reduceat, means)
        sums, edges = sums_at(self._starts), np.append(self._starts, self._count)
        if self._groups is not None:  # The running sum of the groups' means is piecewise linear.
            running = np.append(0, sums_at(self._groups).cumsum())
            sums = sums - np.diff(np.interp(edges, np.append(self._groups, self._count), running))
        return np.asarray(sums / (edges[1:] - edges[:-1]))

    @property
    def _firsts(self) -> Codes:
        """The first row of each unit, or else all rows."""
        return self.rows if self._units is None else self.rows[self._units]

    @cached_property
    def _point_rows(self) -> Codes:
        return np.asarray(self._firsts[self._starts])

    @cached_property
    def trend(self) -> Floats:
        """The transforms of a constant and, unless the points are few, a line and a parabola.

        As covariates they detrend both sides. That keeps a shared trend from counting as a link,
        and prevents spectral leakage from the two ends of a smooth series.
        """
        places = self._selection.sums_of_places
        curves = self._transformed([lambda x: places(x).sums, lambda x: places(x).squares])
        constant = np.eye(1, len(self)) if self._window is None else transformed(self._window)
        return np.vstack([constant, curves[: 2 * (len(self) >= FEWEST_ROWS)]])

    @cached_property
    def tapered(self) -> "Series":
        """The same under Tukey's window. A cycle that is cut off leaks into all frequencies."""
        found, shares = copy(self), np.arange(0.5, len(self)) / len(self)
        rises = (np.minimum(shares, 1 - shares) / _TAPERED).clip(max=1)
        found._window = np.sin(np.pi / 2 * rises) ** 2
        vars(found).pop("trend", None)
        return found


def _blocks(length: int, longest: int) -> Codes:
    """The starts of at most ``longest`` blocks, whose lengths differ by at most one.

    In a long series the longer blocks all come last. Taking turns, they would alias one cycle to
    many frequencies, and two columns that share it would seem to agree at each of them.
    """
    count = scipy.fft.prev_fast_len(length // -(-length // longest))
    if length <= BRIEF:
        return evenly(length, count)
    size, left = divmod(length, count)
    places = np.arange(count)
    return np.asarray(places * size + (places - (count - left)).clip(0))


def _starts(codes: Codes) -> Codes:
    return np.flatnonzero(np.diff(codes, prepend=-1))


class Resolutions(NamedTuple):
    """Some rows in one order, as several series."""

    tested: list[Series]
    """Each of these may show a link."""
    brief: list[Series]
    """Short ones, which are enough to estimate a variance. The first has all the rows."""


def series_in(order: RowOrder, inside: Flags | None = None) -> Resolutions:
    """The series to test. A long one is first tried as block means, and as one short stretch.

    Units are taken stratum by stratum, as in the analysis of a split-plot design: the rows within
    batches, the batches' means within lots, and the lots' means.
    """
    flags = np.ones(len(order.rows), np.bool_) if inside is None else inside[order.rows]
    if np.count_nonzero(flags) < FEWEST_ROWS:
        return Resolutions([], [])
    every = [(selection := Selection(order, flags), SEARCHED_ROWS)]
    if len(selection) > SEARCHED_ROWS:
        every = [(selection, BRIEF), (selection.middle(BRIEF), BRIEF), *every]
    *coarser, finest = None, *order.units
    tested = [Series(*x, within=finest) for x in every]
    if finest is None:
        return Resolutions(tested, tested[:2])
    tested += [Series(selection, of=x, within=y) for x, y in zip(order.units, coarser, strict=True)]
    brief = [Series(*x) for x in every[:2]]
    return Resolutions([x for x in tested if len(x) * x.freedom > 2], brief)
