"""Kendall's tau in many groups of rows, estimated from cross-tables of the ranks in bands.

That takes one pass over the rows and no sorting, so it serves as a screen for the exact test.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from fourfold.inputs.tables.ranks import Ranks
from fourfold.miners.statistics.kendall import Taus, table_taus
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import kernel

_BANDS = 24
"""A twelfth of all pairs then share a band, and the tables of 25 groups fit a core's cache."""


def _bands(sizes: Counts) -> tuple[Codes, Flags]:
    """Given the rows of each rank, its band, and whether each band holds several ranks.

    A common rank has a band to itself.
    """
    rows = max(1, sizes.sum())
    share = (np.cumsum(sizes) - sizes) * _BANDS // rows
    fresh = (np.diff(share, prepend=-1) > 0) | (sizes * _BANDS >= rows) | (len(sizes) <= _BANDS)
    band = np.cumsum(fresh) - 1
    return band.astype(np.int16), np.bincount(band, minlength=1) > 1


class RankGrid:
    """Two columns' ranks in bands of equal frequency. Both must be missing in the same rows."""

    def __init__(self, x: Ranks, y: Ranks, weights: Codes | None) -> None:
        (x_band, x_mixed), (y_band, y_mixed) = (_bands(z.counts()) for z in (x, y))
        self._mixed = x_mixed, y_mixed
        self._cells = np.append(x_band * len(y_mixed), np.int16(-1))[x.codes]
        self._cells += np.append(y_band, np.int16(0))[y.codes]
        self._weights = np.zeros(0, np.int32) if weights is None else weights.astype(np.int32)

    def taus(self, columns: Sequence[Codes], sizes: Sequence[int]) -> tuple[Taus, Flags]:
        """Tau in each category of one column, or each pair of categories of two.

        Then comes whether the estimate is unreliable, as most of the group's rows share a band.
        """
        (x_mixed, y_mixed), step = self._mixed, sizes[-1] * (len(sizes) - 1)
        width = len(x_mixed) * len(y_mixed)
        first, last = (np.require(columns[i], np.int16, ["C", "W"]) for i in (0, -1))
        flat, places = np.zeros(prod(sizes) * width + 1, np.int32), np.empty(2048, np.int32)
        _fill(first, last, step, self._cells, width, self._weights, places, flat)
        tables = flat[1:].reshape(-1, len(x_mixed), len(y_mixed))
        margins = np.hstack([np.einsum("gxy->gx", tables), np.einsum("gxy->gy", tables)])
        taus = table_taus(tables)
        return taus, (margins * np.concatenate(self._mixed)).max(axis=1) > taus.rows / 2


@kernel
def _fill(
    first: Codes,
    last: Codes,
    step: int,
    cells: Codes,
    width: int,
    weights: Codes,
    places: Codes,
    out: Codes,
) -> None:
    """Count the rows by group and cell, a block at a time. Those with a gap go to place 0."""
    for start in range(0, len(cells), len(places)):
        x, y, z = first[start:], last[start:], cells[start : start + len(places)]
        for i in range(len(z)):
            places[i] = ((x[i] * step + y[i]) * width + z[i] + 1) * (x[i] | y[i] | z[i] >= 0)
        for i in range(len(z)):
            out[np.uint32(places[i])] += weights[start + i] if len(weights) else 1
