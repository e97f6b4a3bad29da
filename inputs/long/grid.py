"""One grid of times for tags that were read at different times.

A reading goes to the nearest time of the grid and to no other. Nothing is held or interpolated, so
a cell without a reading is missing, and a slow tag gains no evidence from a fast one.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.runtime.arrays import Codes

_ROUND_SECONDS = [1, 2, 5, 10, 15, 20, 30, *(60 * x for x in (1, 2, 5, 10, 15, 20, 30))]
_ROUND_SECONDS += [3600 * x for x in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
_NEAR = 0.1
"""The jitter of a logger, as a share of its interval. Times that agree so far share a grid."""


class TimeGrid(NamedTuple):
    """The times ``phase + k * step``, in ticks."""

    step: int
    phase: int

    def nearest(self, ticks: Codes) -> Codes:
        return (ticks - self.phase + self.step // 2) // self.step * self.step + self.phase


def find_grid(
    ticks: Codes, series: Codes, units: Codes, step: int | None, per_second: int | None
) -> TimeGrid | None:
    """The grid for some readings, or None if they share their times as it is.

    A series is one tag of one unit, such as a device. Without a ``step``, it is the usual interval
    of the median series, so that at least half of the tags have a reading in most rows.
    """
    rows = pl.DataFrame({"series": series, "unit": units, "tick": ticks})
    times = pl.col("tick").n_unique()
    fullest = int(rows.group_by("unit", "series").agg(times).group_by("unit").max()["tick"].sum())
    if not step and rows.group_by("unit").agg(times)["tick"].sum() <= (1 + _NEAR) * fullest:
        return None
    gaps = pl.col("tick").unique().sort().diff().median()
    intervals = rows.group_by("series").agg(interval=gaps).drop_nulls()
    if not step and intervals.is_empty():
        return TimeGrid(2 * int(np.ptp(ticks)) + 2, int(ticks.min()))
    step = step or _rounded(intervals["interval"].sort()[len(intervals) // 2], per_second)
    slow = intervals.filter(pl.col("interval") >= (1 - 2 * _NEAR) * step)["series"]
    return TimeGrid(step, _phase(ticks[np.isin(series, slow.to_numpy())], step))


def _rounded(interval: float, per_second: int | None) -> int:
    """A round step near an interval that jitters, or else the interval."""
    steps = [x * 10**power for power in range(18) for x in (1, 2, 5)]
    if per_second:
        steps = [x for x in steps if x < per_second] + [x * per_second for x in _ROUND_SECONDS]
    nearest = min(steps, key=lambda x: abs(x - interval))
    return nearest if abs(nearest - interval) <= _NEAR * interval / 2 else max(1, round(interval))


def _phase(ticks: Codes, step: int) -> int:
    """The offset of the grid: the middle of the readings within a step, so that no scan is
    split."""
    phases = np.unique(ticks % step)
    if not len(phases):
        return 0
    gaps = np.diff(phases, append=phases[0] + step)
    widest = int(np.argmax(gaps))
    middle = int(phases[widest] + gaps[widest] // 2 + step // 2) % step
    # Round times are kept where they would cut no round either.
    cut = (step // 2 - phases[widest]) % step
    keeps_round = gaps[widest] < _NEAR * step or (len(phases) > 1 and 0 < cut < gaps[widest])
    return 0 if keeps_round else int(phases[0]) if len(phases) == 1 else middle
