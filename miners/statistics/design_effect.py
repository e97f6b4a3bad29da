"""Design effects: by how many times a variance exceeds that which independent rows would give.

That of a link is the greater of two estimates. Bartlett's, from how two series correlate when one
is shifted, sees slow drift and cycles. The variance between neighbouring blocks of rows sees what
the two share at the same rows, such as batches and copies.
"""

from collections.abc import Callable, Collection
from math import erfc, log1p, sqrt
from typing import Any

import numpy as np

from fourfold.inputs.tables.drift import Arrangement
from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import (
    Groups,
    centred,
    evenly,
    long_run_variance,
    periodogram,
    residuals,
    short_memory,
    white_noise_p,
)
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Codes, Flags, Floats

SHARED_EDGES = 1.5
"""Two series that change at the same rows vary together by so much more than shifts suggest."""
FEWEST_BLOCKS = 24

ValuesAt = Callable[[Codes], Floats]
"""Gives the numbers of some rows. Of a long table, only a few are asked for."""


def of_mean(values: Floats, table: Table) -> float:
    """The design effect, at least 1, of the mean of a number for each row. NaN is missing."""
    effects = [1.0]
    for order in table.orders:
        places = evenly(len(order.rows))
        groups = order.keys.groups if order.by is Arrangement.FILE else None
        power = periodogram(residuals(values[order.rows[places]], groups))
        if white_noise_p(power) <= 0.05:
            effects.append(long_run_variance(power) * order.step * len(order.rows) / len(places))
    return max(effects)


def of_link(
    u: ValuesAt,
    v: ValuesAt,
    inside: Flags,
    table: Table,
    about: tuple[Collection[str], Collection[str]],
    sample: Flags | None = None,
) -> float:
    """The design effect of the covariance of two series within some rows.

    The series are ``about`` some attributes each. If the covariance is that of a ``sample`` of the
    table's rows, so is the design effect.
    """
    effects = [1.0]
    for order in table.orders:
        if (bound := order.bound(*about)) > 1:
            counted = order.rows if sample is None else order.rows[sample[order.rows]]
            rows = counted[evenly(len(counted))]
            step, x, y = order.step * len(counted) / max(1, len(rows)), u(rows), v(rows)
            own = inside[rows] & ~np.isnan(x + y)
            x = centred(np.where(own, x, np.nan))
            y = residuals(y, Groups(own.astype(np.int64)))
            cyclic = not order.cycles.isdisjoint([*about[0], *about[1]])
            shifted = 1.0 if cyclic else float((periodogram(x) * periodogram(y)).mean())
            effects.append(min(bound, float(combined(shifted, by_blocks(x, y), step))))
    return max(effects)


def combined(shifted: Any, blocks: Any, step: float) -> Any:
    """The design effect from its two estimates, on a sample of one row in so many.

    A thin sample may have none of the few rows that a link rests on. Those may well be neighbours.
    """
    shifted = np.maximum(shifted, 1) if step >= 2 else shifted
    return np.maximum(1 + SHARED_EDGES * (step * shifted - 1), step * blocks).clip(1)


def by_blocks(x: Floats, y: Floats) -> float:
    """The design effect of two centred series' products, by the differences between blocks.

    Differences of neighbours, as in von Neumann's ratio, leave out a link's own slow change.
    """
    products = x * y
    products -= (x != 0) * products.sum() / max(1, np.count_nonzero(x))
    once, greatest, size = np.cumsum(products), 0.0, 2
    sums = np.concatenate([[0], once, once[-1:] + once[: len(x) // 8]])
    while size * FEWEST_BLOCKS <= len(x):
        stride = max(1, size // 4)
        first, middle, last = (sums[i * size : i * size + len(x) : stride] for i in range(3))
        gaps = 2 * middle - first - last
        greatest = max(greatest, float(gaps @ gaps) * stride / (2 * size))
        size *= 4 if 4 * size * FEWEST_BLOCKS <= len(x) else 2
    return greatest / max(1e-9, float(products @ products))


def across_periods(v: Floats, periods: Groups, order: RowOrder) -> float:
    """A bound on the design effect of a series' difference between periods, or trend in time.

    The step or the trend is then the finding, and only what is left is drift.
    """
    rows = order.rows[evenly(len(order.rows))]
    power = periodogram(residuals(v[rows], periods.take(rows)))
    return short_memory(power, 2) * order.step * len(order.rows) / len(rows)


def two_sided_p(z: float, rows: float, design_effect: float) -> float:
    """The p-value of a z that assumed independent rows, by Student's t as Wallace gives it."""
    if design_effect > 1:
        freedom = max(1.0, rows / design_effect - 1)
        z = sqrt((freedom - 0.5) * log1p(z * z / design_effect / freedom))
    return erfc(abs(z) / sqrt(2))
