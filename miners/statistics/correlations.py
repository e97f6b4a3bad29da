"""Pearson's correlation of two columns within each of many groups of rows."""

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np

from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.jit import kernel

_MOMENTS = 6


class GroupCorrelations:
    """Two columns of numbers, with NaN where they are missing."""

    def __init__(self, x: Floats, y: Floats, weights: Codes | None) -> None:
        w = ~np.isnan(x + y) * (1.0 if weights is None else weights)
        x, y = np.where(w > 0, x, 0), np.where(w > 0, y, 0)
        self._moments = np.column_stack([w, w * x, w * y, w * x * x, w * y * y, w * x * y])

    def greatest_z(self, columns: Sequence[Codes], sizes: Sequence[int]) -> tuple[float, float]:
        """In the categories of one column or two: the greatest z, and that against their mean."""
        sums, step = np.zeros((prod(sizes), _MOMENTS)), sizes[-1] * (len(sizes) - 1)
        return _greatest_z(columns[0], columns[-1], step, self._moments, sums)


@kernel
def _greatest_z(
    first: Codes, last: Codes, step: int, moments: Floats, sums: Floats
) -> tuple[float, float]:
    for row in range(len(first)):
        if first[row] | last[row] >= 0:
            own = np.uint64(first[row] * step + last[row])
            for i in range(_MOMENTS):
                sums[own, i] += moments[row, i]
    rows = total = 0.0
    for group in range(len(sums)):
        n, x, y = sums[group, 0], sums[group, 1], sums[group, 2]
        spread = (n * sums[group, 3] - x * x) * (n * sums[group, 4] - y * y)
        sums[group, 1] = (n * sums[group, 5] - x * y) / sqrt(spread) if spread > 1e-12 else 0.0
        rows, total = rows + n, total + n * sums[group, 1]
    plain = against_mean = 0.0
    for group in range(len(sums)):
        root, correlation = sqrt(sums[group, 0]), sums[group, 1]
        plain = max(plain, root * correlation)
        against_mean = max(against_mean, root * (correlation - total / max(1.0, rows)))
    return plain, against_mean
