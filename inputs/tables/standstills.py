"""Rows in which the sensors sit at one value together: the plant is off, or its logger is stuck."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fourfold.inputs.files.columns import QUICK_LOOK
from fourfold.inputs.tables.signals import evenly
from fourfold.runtime.arrays import Codes, Flags, Floats

_SEVERAL = 3
"""The fewest sensors of a standstill. Two may merely measure the same thing."""
_SHORTEST = 10
"""The fewest rows of a standstill. Coarsely rounded readings repeat in shorter runs by chance."""
_TOGETHER = 0.9
"""The Jaccard overlap between the rows in which a sensor rests and those of the standstill.

With less, its resting value also occurs in normal operation.
"""


@dataclass(frozen=True)
class Standstill:
    rows: Flags
    sensors: tuple[str, ...]


def find_standstill(sensors: Mapping[str, Floats], timeline: Codes | None) -> Standstill | None:
    """The rows of all standstills among some measurements, which may have an order in time.

    At least half of the sensors must be constant together, for runs of rows. Scattered zeros that
    go together, such as those of a non-smoker, are data. Without times, only the order of the file
    shows runs, so every sensor must be constant.
    """
    least = max(_SEVERAL, len(sensors) if timeline is None else (len(sensors) + 1) // 2)
    if len(sensors) < least:
        return None
    found = [x for x in (_frozen(sensors, timeline, least), _at_rest(sensors, least)) if x]
    if not found:
        return None
    rows = np.logical_or.reduce([x.rows for x in found])
    names = tuple(name for name in sensors if any(name in x.sensors for x in found))
    if (~rows).sum() < 2 * _SHORTEST:
        return None
    in_order = rows if timeline is None else rows[timeline]
    comes_in_spells = 2 * len(_runs(in_order)) < rows.sum() * (1 - rows.mean())
    return Standstill(rows, names) if comes_in_spells else None


def _frozen(sensors: Mapping[str, Floats], timeline: Codes | None, least: int) -> Standstill | None:
    """Long runs without a change in sensors that otherwise change from each row to the next."""
    still: dict[str, Flags] = {}
    for name, values in sensors.items():
        steps = np.diff(values if timeline is None else values[timeline])
        same, moved = steps == 0, np.abs(steps) > 0
        if same.sum() >= _SHORTEST - 1 and 4 * (moved[:-1] & same[1:]).sum() < moved.sum():
            edges = _runs(same)
            still[name] = np.zeros(len(values), np.bool_)
            for start, stop in edges[np.diff(edges)[:, 0] >= _SHORTEST - 1]:
                still[name][start : stop + 1] = True
    rows = np.asarray(sum(x.astype(np.int16) for x in still.values())) >= least
    for start, stop in _runs(rows) if still else ():
        rows[start:stop] = stop - start >= _SHORTEST  # In a sorted table, runs overlap by chance.
    if not rows.any():
        return None
    names = tuple(name for name, x in still.items() if (x & rows).sum() >= _SHORTEST)
    if timeline is not None:
        rows[timeline] = rows.copy()
    return Standstill(rows, names)


def _runs(flags: Flags) -> Codes:
    """The start and the stop of each run of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _at_rest(sensors: Mapping[str, Floats], least: int) -> Standstill | None:
    """Rows anywhere in which so many sensors have a value that they have only then."""
    resting = {}
    for name, values in sensors.items():
        some = values[evenly(len(values), QUICK_LOOK)]
        distinct, counts = np.unique(some[~np.isnan(some)], return_counts=True)
        if len(counts) and counts.max() >= max(_SHORTEST, len(some) / 200):
            resting[name] = values == distinct[counts.argmax()]
    rows = np.asarray(sum(x.astype(np.int16) for x in resting.values())) >= least
    names = tuple(
        name for name, x in resting.items() if (x & rows).sum() >= _TOGETHER * (x | rows).sum()
    )
    if len(names) < least or rows.mean() > _TOGETHER:
        return None
    return Standstill(rows, names)
