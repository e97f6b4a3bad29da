"""Some rows of a table as a series: in one of the orders in which they depend on each other."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from fourfold.inputs.tables.row_orders import FEWEST_ROWS, RowOrder
from fourfold.inputs.tables.signals import centred, evenly
from fourfold.miners.statistics.whitening import transformed
from fourfold.runtime.arrays import Codes, Flags, Floats

LONGEST, BRIEF = 2**14, 2**11
"""Longer series are averaged down to so many points, which show a correlation of 0.05 and 0.15."""


class Series:
    """Rows in order. Neighbours are averaged as far as it takes to get a quick transform."""

    def __init__(self, order: RowOrder, places: Codes, longest: int = LONGEST) -> None:
        """``places`` are positions in the order."""
        self.order, self._places = order, places
        self._starts = evenly(len(places), fft.prev_fast_len(min(len(places), longest)))

    def __len__(self) -> int:
        return len(self._starts)

    @cached_property
    def rows(self) -> Codes:
        return np.asarray(self.order.rows[self._places])

    @property
    def rows_per_point(self) -> float:
        return self.order.step * len(self._places) / len(self)

    def at_points(self, values: Codes) -> Codes:
        """Of a code for each row of the table, that of each point."""
        return np.asarray(values[self.rows[self._starts]])

    def spectra(self, values: Floats) -> Floats:
        """Those of some standardised series on these rows. A missing value gets the mean."""
        found = np.array([centred(x) for x in np.atleast_2d(values)])
        return self._spectra(
            found / np.sqrt((found * found).mean(axis=1, keepdims=True)).clip(1e-300)
        )

    def _spectra(self, values: Floats) -> Floats:
        if len(self) < len(self._places):
            sizes = np.diff(self._starts, append=len(self._places))
            values = np.add.reduceat(values, self._starts, axis=1) / sizes
        return transformed(values)

    @cached_property
    def trend(self) -> Floats:
        """The spectra of a constant, a line and a parabola in time.

        Held fixed, they keep the mere passing of time from being a link, and the two ends of a
        smooth series from leaking into all its frequencies.
        """
        line = (self._places - self._places.mean()) / max(1, np.ptp(self._places))
        return self._spectra(np.array([np.ones(len(line)), line, line * line]))

    @cached_property
    def units(self) -> list[Codes]:
        return [np.unique(self.at_points(x), return_inverse=True)[1] for x in self.order.units]


class Resolutions(NamedTuple):
    """Some rows in one order, as series of a few lengths."""

    tested: list[Series]
    """All of them. Of very many, first an unbroken stretch, which shows what means would hide."""
    brief: list[Series]
    """Short ones, which are enough to estimate a variance. The last has all the rows."""


def series_in(order: RowOrder, inside: Flags | None = None) -> Resolutions:
    places = np.arange(len(order.rows)) if inside is None else np.flatnonzero(inside[order.rows])
    if len(places) < FEWEST_ROWS:
        return Resolutions([], [])
    whole = Series(order, places)
    if len(places) <= LONGEST:
        return Resolutions([whole], [whole])
    stretch = Series(order, places[(len(places) - BRIEF) // 2 :][:BRIEF])
    return Resolutions([stretch, whole], [stretch, Series(order, places, BRIEF)])
