"""The orders in which rows are autocorrelated or clustered. See ``docs/reference/time.md``."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Self

import numpy as np

from fourfold.grammar.arithmetic import columns_in
from fourfold.inputs.tables.drift import find_drift
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, Signal, evenly
from fourfold.inputs.tables.units import copies
from fourfold.runtime.arrays import Codes, Flags, Floats

FEWEST_ROWS = 16
"""In fewer rows, no autocorrelation can be told from chance."""
SPELLS = 8
"""The equal periods into which a history is cut, to see whether a finding held throughout.

Fewer would hide a change, and more would leave too few rows in each.
"""
_LONGEST_EXPANSION = 2**20
"""Weighted rows are repeated into a series of at most this length, to bound its memory."""

CALENDAR = "the hour or the weekday"
"""Stands for these among an order's ``clocks``, since they are no attributes."""


class Arrangement(Enum):
    TIME = "time"
    SERIAL = "serial"
    FILE = "file"
    UNIT = "unit"
    COPIES = "copies"


@dataclass(frozen=True)
class Machines:
    """The column that names like machines, and each row's position among the names, or -1."""

    column: str
    names: tuple[str, ...]
    codes: Codes
    is_declared: bool = False


@dataclass(frozen=True)
class RowClues:
    """The columns that may make rows dependent. Each has a number for each row, or NaN."""

    time_columns: tuple[str, ...] = ()
    """One of times, or one of dates and one of times of day. The first names a serial."""
    is_dated: bool = False
    """Whether those are seconds since 1970."""
    serials: Mapping[str, Floats] = field(default_factory=dict)
    units: Mapping[str, Floats] = field(default_factory=dict)
    in_file_order: bool = True
    """Whether the order of the file may mean something too."""
    independent: bool = False
    machines: Machines | None = None

    def take(self, rows: Flags | Codes | slice) -> Self:
        serials, units = ({x: y[rows] for x, y in z.items()} for z in (self.serials, self.units))
        machines = self.machines and replace(self.machines, codes=self.machines.codes[rows])
        return replace(self, serials=serials, units=units, machines=machines)

    @property
    def time(self) -> str | None:
        return next(iter(self.time_columns), None)

    @property
    def times(self) -> Floats | None:
        return self.serials[self.time] if self.time else None


@dataclass(frozen=True, eq=False)
class RowOrder:
    """An order in which some attributes drift: they are autocorrelated."""

    by: Arrangement
    column: str | None
    rows: Codes
    """The table's rows in this order. One with a weight is there so many times."""
    units: tuple[Codes, ...] = ()
    """For each row of the table its unit, from the coarsest to the finest: its lot, its batch."""
    spells: Codes | None = None
    """For each row its period, if the rows of several machines are interleaved.

    A machine's own drift then looks like a difference between machines, so a difference must hold
    in each period.
    """
    step: float = 1.0
    """How many of the table's rows each of the ``rows`` stands for."""
    white: frozenset[str] = frozenset()
    """The attributes that pass for white noise. Any other column may be autocorrelated."""
    clocks: frozenset[str] = frozenset()
    """The attributes that are periodic, as shifts are. A cycle shared with one is not drift."""
    is_sorted: bool = False

    def is_drifting(self, names: Iterable[str]) -> bool:
        """Whether any of some attributes drifts, or a column that it is derived from."""
        return not all(x in self.white or self.white.issuperset(columns_in(x)) for x in names)


def row_orders(
    signals: Mapping[str, Signal],
    clues: RowClues,
    weights: Codes | None,
    usable: Flags | None = None,
) -> list[RowOrder]:
    """Each order of the ``usable`` rows in which at least one attribute drifts."""
    if clues.independent or not signals:
        return []
    found, seen = [], list[Codes]()
    for order in _candidates(signals, clues, weights is not None):
        rows = order.rows if usable is None else order.rows[usable[order.rows]]
        if len(rows) < FEWEST_ROWS or any(
            np.array_equal(rows[::i], x) for x in seen for i in (1, -1)
        ):
            continue
        seen.append(rows)
        rows, step = _expanded(rows, weights)
        own = {name: x for name, x in signals.items() if name != clues.time}
        if order.column in own and not own[order.column].measured:
            del own[order.column]  # Whoever asks about a machine by name wants to know of that one.
        may_be_sorted = order.by in (Arrangement.FILE, Arrangement.SERIAL)
        if drift := find_drift(own, rows, may_be_sorted):
            white = frozenset(signals) - drift.drifting - {clues.time}
            order = replace(order, rows=rows, step=step, is_sorted=drift.is_sorted)
            found.append(replace(order, white=white, clocks=drift.clocks | {CALENDAR}))
    some = signals if usable is None else {x: y.take(usable) for x, y in signals.items()}
    if weights is None and (originals := copies(some)) is not None:
        rows = np.argsort(originals, kind="stable")
        units = np.zeros(len(originals) if usable is None else len(usable), np.int64)
        units[... if usable is None else usable] = originals
        rows = rows if usable is None else np.flatnonzero(usable)[rows]
        found.append(RowOrder(Arrangement.COPIES, None, rows, (units,)))
    return found


def _candidates(
    signals: Mapping[str, Signal], clues: RowClues, weighted: bool
) -> Iterator[RowOrder]:
    """Weighted rows are cells of a cross-table, so their order in the file means nothing."""
    timeline = in_file = np.arange(len(next(iter(signals.values())).cells))
    if (times := clues.times) is not None:
        timeline = np.argsort(times, kind="stable")
    machine = None if times is None else polled_label(signals, times)
    if times is not None and clues.machines and clues.machines.column in signals:
        machine = clues.machines.column
    units = {name: _numbered(x, timeline) for name, x in clues.units.items()}
    for name, own in units.items():
        if not any(_is_nested(x, own) for x in units.values()):
            nest = sorted((x for x in units.values() if x is own or _is_nested(own, x)), key=np.max)
            rows = timeline[np.lexsort([x[timeline] for x in nest[::-1]])]
            yield RowOrder(Arrangement.UNIT, name, rows, tuple(nest))
    if times is not None:
        spells = np.argsort(timeline) * SPELLS // len(timeline) if machine else None
        yield RowOrder(Arrangement.TIME, clues.time, timeline, spells=spells)
    if machine and not units:
        own = _numbered(signals[machine].values, timeline)
        yield RowOrder(
            Arrangement.TIME, machine, timeline[np.argsort(own[timeline], kind="stable")], (own,)
        )
    if clues.in_file_order and not weighted and not machine:
        yield RowOrder(Arrangement.FILE, None, in_file)
        for name in (x for x in clues.serials if x != clues.time):
            yield RowOrder(Arrangement.SERIAL, name, np.argsort(clues.serials[name], kind="stable"))


def _numbered(units: Floats, timeline: Codes) -> Codes:
    """Each row's unit, numbered as they first appear. A row of no unit has one of its own."""
    _, first, codes = np.unique(units[timeline], True, True, equal_nan=False)
    found = np.empty(len(units), np.int64)
    found[timeline] = np.argsort(np.argsort(first))[codes]
    return found


def _is_nested(fine: Codes, coarse: Codes) -> bool:
    """Whether there are more units of one kind than of another, and each lies within one."""
    parents = np.empty(fine.max() + 1, np.int64)
    parents[fine] = coarse
    return bool(fine.max() > coarse.max() and (parents[fine] == coarse).all())


def polled_label(signals: Mapping[str, Signal], times: Floats) -> str | None:
    """The column that names the machine in panel data, where each time has a row for each."""
    some = slice(LONGEST_SAMPLE)
    moments, codes = np.unique(times[some], return_inverse=True)
    if 1.5 * len(moments) > len(codes):
        return None
    labels = (
        (name, np.nan_to_num(x.take(some).values)) for name, x in signals.items() if not x.measured
    )
    return next(
        (name for name, x in labels if len(np.unique(codes + 1j * x)) > 0.99 * len(codes)), None
    )


def _expanded(rows: Codes, weights: Codes | None) -> tuple[Codes, float]:
    if weights is None:
        return rows, 1.0
    ends = np.cumsum(weights[rows])
    places = evenly(max(1, int(ends[-1])), _LONGEST_EXPANSION)
    return rows[np.searchsorted(ends, places, "right").clip(max=len(rows) - 1)], ends[-1] / len(
        places
    )
