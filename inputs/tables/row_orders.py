"""The orders in which rows resemble their neighbours. See ``docs/reference/time.md``."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Self

import numpy as np

from fourfold.grammar.arithmetic import columns_in
from fourfold.inputs.tables.drift import UNSORTED, Arrangement, Drift, find_drift, rare_runs
from fourfold.inputs.tables.signals import (
    LONGEST_SAMPLE,
    Signal,
    evenly,
)
from fourfold.inputs.tables.sort_keys import SortKeys, sort_keys
from fourfold.inputs.tables.units import copies
from fourfold.runtime.arrays import Codes, Flags, Floats

_FEWEST_ROWS = 16
_LONGEST_EXPANSION = 2**20


@dataclass(frozen=True)
class RowClues:
    """What tells which rows belong together. Each has a number for each row, or NaN."""

    time_columns: tuple[str, ...] = ()
    """One of times, or one of dates and one of times of day. The first names a serial."""
    is_dated: bool = False
    """Whether those are seconds since 1970."""
    serials: Mapping[str, Floats] = field(default_factory=dict)
    units: Mapping[str, Floats] = field(default_factory=dict)
    in_file_order: bool = True
    """Whether the order of the file may mean something too."""
    independent: bool = False

    def take(self, rows: Flags | Codes | slice) -> Self:
        serials, units = ({x: y[rows] for x, y in z.items()} for z in (self.serials, self.units))
        return replace(self, serials=serials, units=units)

    @property
    def time(self) -> str | None:
        return next(iter(self.time_columns), None)

    @property
    def times(self) -> Floats | None:
        return self.serials[self.time] if self.time else None


@dataclass(frozen=True, eq=False)
class RowOrder:
    """An order in which some attributes drift."""

    by: Arrangement
    column: str | None
    rows: Codes
    """The table's rows in this order. One with a weight is there so many times."""
    step: float
    """How many of the table's rows each of those stands for."""
    memory: Mapping[str, float]
    """For each attribute that drifts, a bound on the design effect of any of its links."""
    keys: SortKeys
    cycles: frozenset[str]
    """Labels that come round in a fixed order. A cycle that they share with a column is a link."""

    def bound(self, one: Iterable[str], other: Iterable[str]) -> float:
        """The most that the design effect of a link between two sets of attributes can be."""
        keys = self.keys.names if self.by is Arrangement.FILE else ()
        pairs = [(x, y) for y in other for x in one if not (x in keys and y in keys)]
        return max((min(map(self._memory_of, pair)) for pair in pairs), default=1)

    def _memory_of(self, name: str) -> float:
        return self.memory.get(name) or max(self.memory.get(x, 1) for x in columns_in(name))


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
    for by, column, rows in _candidates(signals, clues, weights is not None):
        rows = rows if usable is None else rows[usable[rows]]
        if len(rows) >= _FEWEST_ROWS and not any(
            np.array_equal(rows, x) or np.array_equal(rows[::-1], x) for x in seen
        ):
            seen.append(rows)
            if order := _examined(by, column, *_expanded(rows, weights), signals, clues):
                found.append(order)
    if (
        weights is None
        and (
            originals := copies(
                signals if usable is None else {x: y.take(usable) for x, y in signals.items()}
            )
        )
        is not None
    ):
        rows = np.argsort(originals, kind="stable")
        most = dict.fromkeys(signals, float(np.bincount(originals)[originals].mean()))
        rows = rows if usable is None else np.flatnonzero(usable)[rows]
        found.append(RowOrder(Arrangement.COPIES, None, rows, 1.0, most, UNSORTED, frozenset()))
    return found


def _candidates(
    signals: Mapping[str, Signal], clues: RowClues, weighted: bool
) -> Iterator[tuple[Arrangement, str | None, Codes]]:
    """Weighted rows are cells of a cross-table, so their order in the file means nothing."""
    timeline = in_file = np.arange(len(next(iter(signals.values())).cells))
    if (times := clues.times) is not None:
        timeline = np.argsort(times, kind="stable")
        yield Arrangement.TIME, clues.time, timeline
    for name, units in clues.units.items():
        yield Arrangement.UNIT, name, _together(units, timeline)
    if times is not None and not clues.units and (polled := polled_label(signals, times)):
        yield Arrangement.TIME, polled, _together(signals[polled].values, timeline)
    if clues.in_file_order and not weighted:
        yield Arrangement.FILE, None, in_file
        for name in (x for x in clues.serials if x != clues.time):
            yield Arrangement.SERIAL, name, np.argsort(clues.serials[name], kind="stable")


def _together(units: Floats | Codes, rows: Codes) -> Codes:
    """Some rows with each unit's behind its first. A row of no unit stays alone."""
    _, first, codes = np.unique(
        units[rows], return_index=True, return_inverse=True, equal_nan=False
    )
    return np.asarray(rows[np.argsort(first[codes], kind="stable")])


def polled_label(signals: Mapping[str, Signal], times: Floats) -> str | None:
    """The label of the machines, if each time has a row for each of a few."""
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


def _examined(
    by: Arrangement,
    column: str | None,
    rows: Codes,
    step: float,
    signals: Mapping[str, Signal],
    clues: RowClues,
) -> RowOrder | None:
    own = {name: x for name, x in signals.items() if name != clues.time}
    if by is Arrangement.UNIT and column in own and not own[column].graded:
        del own[column]  # Whoever asks about a batch by name wants to know of that batch.
    stretch = rows[max(0, len(rows) - LONGEST_SAMPLE) // 2 :][:LONGEST_SAMPLE]
    if own and len(rows) > len(stretch) and by in (Arrangement.FILE, Arrangement.SERIAL):
        keys = sort_keys({name: x.take(stretch) for name, x in own.items()}, timed=False)
        own |= {name: own[name]._replace(may_be_clock=False) for name in keys.names}

    def drift_in(some: Codes) -> Drift | None:
        return find_drift({name: x.take(some) for name, x in own.items()}, by, bool(clues.time))

    found, spacing = drift_in(rows[evenly(len(rows))]), step * len(rows) / len(stretch)
    memory = {x: spacing * y for x, y in found.memory.items()} if found else {}
    if len(rows) > 2 * len(stretch):
        # A sample misses what fades within its steps. An unbroken stretch shows that.
        if close := drift_in(stretch):
            memory = {x: step * y for x, y in close.within_sample.items()} | memory
            found = found or close._replace(keys=UNSORTED, cycles=frozenset())
        for name in own if found else ():
            if memory.get(name, 1) < inf and (longest := rare_runs(own[name].take(rows))) > 1:
                memory[name] = max(memory.get(name, 1), 2 * step * longest)
    if not found:
        return None
    memory |= dict.fromkeys((x for x in signals if x == clues.time), inf)
    return RowOrder(by, column, rows, step, memory, found.keys, found.cycles)
