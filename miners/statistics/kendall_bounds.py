"""Bounds on Kendall's z in many groups, from a grid of ranks, at a tenth of the cost of z itself.

Only two rows in the same band of the grid can be ordered otherwise than the grid says, and ties
only lower the variance. So a group whose bound is harmless needs no exact test.
"""

from collections.abc import Sequence
from math import isqrt, prod

import numpy as np

from fourfold.inputs.tables.ranks import Ranks
from fourfold.miners.statistics.kendall import Concordance, add_ties, score_variance
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import kernel

LONG = 50_000
"""Below so many rows, exact tests are quick enough."""

_ROWS_PER_CELL = 20
_CELLS_PER_ROW = 30
"""With more cells in all groups together, the grid is slower than the exact test."""
_FEW_BANDS = 24

_Layout = tuple[Codes, Codes, Codes, Flags, Flags]
"""Each row's band of y and weight, where each band of x starts, and which bands are mixed."""


def _bands(sizes: Counts, count: int) -> tuple[Codes, Flags]:
    """From each rank's rows, its band, and whether each band holds several ranks.

    A common rank is alone.
    """
    rows = max(1, sizes.sum())
    share = (np.cumsum(sizes) - sizes) * count // rows
    fresh = (np.diff(share, prepend=-1) > 0) | (sizes * count >= rows) | (len(sizes) <= count)
    band = np.cumsum(fresh) - 1
    return band.astype(np.int16), np.bincount(band) > 1


class RankGrid:
    """Two columns' ranks in coarse bands, which bound Kendall's z in any group of rows."""

    def __init__(self, concordance: Concordance) -> None:
        self._concordance, self._cells = concordance, 0
        if len(concordance.rows) >= LONG:
            x, y, weights = concordance.points.T
            count = isqrt(len(x) // _ROWS_PER_CELL)
            (x_band, x_mixed), (y_band, y_mixed) = (_bands(np.bincount(z), count) for z in (x, y))
            starts = np.searchsorted(x_band[x], np.arange(len(x_mixed) + 1, dtype=np.int16))
            own = np.zeros(0, np.int32) if (weights == 1).all() else weights.copy()
            self._layout = y_band[y], own, starts, x_mixed, y_mixed
            self._cells = len(x_mixed) * len(y_mixed)

    def bounds(
        self, columns: Sequence[Codes], sizes: Sequence[int], sign: int
    ) -> tuple[Counts, Floats]:
        """For the groups of ``by_categories``: their rows, and an upper bound on sign · z."""
        count = prod(sizes)
        if not 0 < count * self._cells <= _CELLS_PER_ROW * len(self._concordance.rows):
            taus = self._concordance.by_categories(columns, sizes)
            return taus.rows, sign * taus.z
        return _bounds(columns, sizes, self._layout, sign)


class CoarseGrid:
    """A few bands, for which no row is moved. They suffice where a trend is strong."""

    def __init__(self, x: Ranks, y: Ranks, weights: Codes | None) -> None:
        """Both columns must be missing in the same rows."""
        (x_band, x_mixed), (y_band, y_mixed) = (_bands(z.counts(), _FEW_BANDS) for z in (x, y))
        self._mixed = x_mixed, y_mixed
        self._cells = np.append(x_band * len(y_mixed), np.int16(-1))[x.codes]
        self._cells += np.append(y_band, np.int16(0))[y.codes]
        self._weights = np.zeros(0, np.int32) if weights is None else weights.astype(np.int32)

    def bounds(
        self, columns: Sequence[Codes], sizes: Sequence[int], sign: int
    ) -> tuple[Counts, Floats]:
        """As those of ``RankGrid``, but with the columns in the order of the table."""
        shape = prod(sizes), prod(map(len, self._mixed))
        first, last = (np.require(columns[i], np.int16, ["C", "W"]) for i in (0, -1))
        step, flat = sizes[-1] * (len(sizes) - 1), np.zeros(prod(shape) + 1, np.int32)
        _fill(
            first, last, step, self._cells, shape[1], self._weights, np.empty(2048, np.int32), flat
        )
        counts = flat[1:].reshape(shape)
        cells, groups = np.nonzero(counts.T)
        x, y = np.divmod(cells, len(self._mixed[1]))
        starts = np.searchsorted(x, np.arange(len(self._mixed[0]) + 1))
        layout = y.astype(np.int16), counts[groups, cells], starts, *self._mixed
        return _bounds([groups.astype(np.int16)], [len(counts)], layout, sign)


def _bounds(
    columns: Sequence[Codes], sizes: Sequence[int], layout: _Layout, sign: int
) -> tuple[Counts, Floats]:
    count = prod(sizes)
    sums, work = np.zeros((count, 9)), np.zeros((2, count + 1, len(layout[-1])), np.int32)
    _sweep(columns[0], columns[-1], sizes[-1] * (len(sizes) - 1), *layout, work, sums)
    most, least_variance = sign * sums[:, 1] + sums[:, 8], score_variance(sums[:, :8])
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(least_variance > 0, most / np.sqrt(least_variance), np.inf)
    return sums[:, 0].astype(np.int64), np.where(most > 0, z, 0)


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


@kernel
def _sweep(
    first: Codes,
    last: Codes,
    step: int,
    y: Codes,
    weights: Codes,
    starts: Codes,
    x_mixed: Flags,
    y_mixed: Flags,
    work: Codes,
    sums: Floats,
) -> None:
    """Write the exact test's sums on the grid, and last the pairs that the grid leaves open."""
    fresh, earlier = work[0], work[1]
    for band in range(len(x_mixed)):
        for i in range(np.uint64(starts[band]), np.uint64(starts[band + 1])):
            group = first[i] * step + last[i] if first[i] | last[i] >= 0 else len(sums)
            fresh[np.uint64(group), np.uint64(y[i])] += weights[i] if len(weights) else 1
        for group in range(len(sums)):
            new, old = fresh[group], earlier[group]
            lead, score, tied = -np.int64(sums[group, 0]), 0, 0
            for j in range(len(y_mixed)):
                score += new[j] * (lead + old[j])  # Earlier rows below, less those above.
                lead += 2 * np.int64(old[j])
                tied += new[j]
                old[j] += new[j]
                new[j] = 0
            sums[group, 0] += tied
            sums[group, 1] += score
            sums[group, 8] += x_mixed[band] * tied * (tied - 1) / 2
            add_ties(sums[group], 2, float(tied))
    for group in range(len(sums)):
        for j in range(len(y_mixed)):
            t = float(earlier[group, j])
            sums[group, 8] += y_mixed[j] * t * (t - 1) / 2
            add_ties(sums[group], 5, t)
