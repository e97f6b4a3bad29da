"""Some rows of a table as a series: in one of the orders in which they depend on each other."""

from copy import copy
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.inputs.tables.row_orders import FEWEST_ROWS, RowOrder
from fourfold.inputs.tables.signals import centred, evenly
from fourfold.miners.statistics.samples import SEARCHED_ROWS
from fourfold.miners.statistics.whitening import transformed
from fourfold.runtime.arrays import Codes, Flags, Floats

BRIEF = 2**11
"""The points of a long series' first, quick test: enough to show a correlation of 0.15."""
_TAPERED = 0.05
"""The share of a series that fades at each end. The two make the customary taper of 10%."""


class Series:
    """Rows in order. Neighbours are averaged down to a length that has a fast transform."""

    def __init__(
        self,
        order: RowOrder,
        places: Codes,
        longest: int = SEARCHED_ROWS,
        of: Codes | None = None,
        within: Codes | None = None,
    ) -> None:
        """``places`` are positions in the order.

        The series may be that ``of`` the means of some units, and of the deviations ``within``
        some. Both have a code for each row of the table.
        """
        self.order, self.rows, self._places = order, order.rows[places], places
        self._units = None if of is None else _starts(of[self.rows])
        firsts = self.rows if self._units is None else self.rows[self._units]
        self._groups = None if within is None else _starts(within[firsts])
        self._starts = _blocks(len(firsts), longest)
        self._firsts, self._count = firsts[self._starts], len(firsts)
        self._edges = np.append(self._starts, self._count)
        self._sizes = np.diff(self._edges)
        self._window: Floats | None = None

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def freedom(self) -> float:
        """The share of the degrees of freedom that is left when the units' means are taken out."""
        return 1.0 if self._groups is None else 1 - len(self._groups) / self._count

    @property
    def rows_per_point(self) -> float:
        return self.order.step * len(self.rows) / len(self)

    def at_points(self, values: Codes) -> Codes:
        """Of a code for each row of the table, that of each point."""
        return np.asarray(values[self._firsts])

    def at_rows(self, points: Floats, length: int) -> Floats:
        """Of a value for each point, that of each row of a table. Others are missing."""
        found = np.full(length, np.nan)
        found[self.rows] = np.repeat(points, np.diff(self._starts, append=len(self.rows)))
        return found

    def spectra(self, values: Floats) -> Floats:
        """The cosine transforms of some standardised columns. A missing value gets the mean."""
        found = np.array([self._points(centred(x)) for x in np.atleast_2d(values)])
        found[np.abs(found) <= 1e-9] = 0
        return transformed(found if self._window is None else found * self._window)

    def _points(self, values: Floats) -> Floats:
        """The series of a centred column, in its standard deviations."""
        spread = max(1e-300, sqrt(values @ values / len(values)))
        if self._units is not None:
            values = np.add.reduceat(values, self._units) / np.diff(self._units, append=len(values))
        sums = np.add.reduceat(values, self._starts) if len(self) < self._count else values
        if self._groups is not None:  # The running sum of the groups' means is piecewise linear.
            running = np.append(0, np.add.reduceat(values, self._groups).cumsum())
            sums = sums - np.diff(
                np.interp(self._edges, np.append(self._groups, self._count), running)
            )
        return np.asarray(sums / (self._sizes * spread))

    @cached_property
    def trend(self) -> Floats:
        """The transforms of a constant and, unless the points are few, a line and a parabola.

        As covariates they detrend both sides. That keeps a shared trend from counting as a link,
        and prevents spectral leakage from the two ends of a smooth series.
        """
        line = (self._places - self._places.mean()) / max(1, np.ptp(self._places))
        curves = self.spectra(np.array([line, line * line]))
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
    places = np.arange(len(order.rows)) if inside is None else np.flatnonzero(inside[order.rows])
    if len(places) < FEWEST_ROWS:
        return Resolutions([], [])
    every = [(places, SEARCHED_ROWS)]
    if len(places) > SEARCHED_ROWS:
        every = [(places, BRIEF), (places[(len(places) - BRIEF) // 2 :][:BRIEF], BRIEF), *every]
    *coarser, finest = None, *order.units
    tested = [Series(order, *x, within=finest) for x in every]
    if finest is None:
        return Resolutions(tested, tested[:2])
    tested += [
        Series(order, places, of=x, within=y) for x, y in zip(order.units, coarser, strict=True)
    ]
    brief = [Series(order, *x) for x in every[:2]]
    return Resolutions([x for x in tested if len(x) * x.freedom > 2], brief)
