"""The orders in which rows resemble their neighbours. See ``docs/reference/time.md``."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from math import inf
from typing import Self

import numpy as np

from fourfold.grammar.arithmetic import columns_in
from fourfold.inputs.tables.signals import (
    LONGEST_SAMPLE,
    Groups,
    Signal,
    evenly,
    features,
    long_run_variance,
    neighbour_correlation,
    periodogram,
    residuals,
    short_memory,
    white_noise_p,
)
from fourfold.inputs.tables.sort_keys import SortKeys, is_cycle, sort_keys, two_parts, with_cycle
from fourfold.inputs.tables.units import copies
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.threads import in_threads

_UNSORTED = SortKeys(frozenset(), None)
_MANY_CELLS = 10**6
_FEWEST_ROWS = 16
_LONGEST_EXPANSION = 2**20
_PLAIN = 0.25
_PROOF, _SUSPICION = 0.001, 0.05
"""The levels at which one column shows that rows hang together, and at which others then count."""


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


class Arrangement(Enum):
    TIME = "time"
    SERIAL = "serial"
    FILE = "file"
    UNIT = "unit"
    COPIES = "copies"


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
        found.append(RowOrder(Arrangement.COPIES, None, rows, 1.0, most, _UNSORTED, frozenset()))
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
    sampled = {name: x.take(rows[evenly(len(rows))]) for name, x in own.items()}
    keys = _UNSORTED
    if sampled and by is not Arrangement.UNIT:
        keys = sort_keys(sampled, timed=by is Arrangement.TIME)
        if keys.groups and (keys.groups.slope is not None or len(keys.names) > 2):
            # Such a sort leaves traces in other columns. Only plain drift in most of them counts.
            others = [features(x)[0] for name, x in sampled.items() if name not in keys.names]
            if 2 * sum(neighbour_correlation(x, keys.groups) > _PLAIN for x in others) <= len(
                others
            ):
                return None
            keys = sort_keys(sampled, timed=True)
    tests = _drifts({name: x for name, x in sampled.items() if name not in keys.names}, keys.groups)
    proof = _PROOF / max(1, len(own))
    cycles = frozenset(
        x
        for x in tests
        if tests[x][0] <= proof and not sampled[x].measured and is_cycle(sampled[x])
    )
    if cycles:
        for name in cycles:
            keys = keys._replace(groups=with_cycle(keys.groups, sampled[name]))
        tests = _drifts({x: sampled[x] for x in tests if x not in cycles}, keys.groups)
    if len(rows) > 2 * LONGEST_SAMPLE and keys.groups is None:
        # A sample misses what fades within its steps. An unbroken stretch shows that.
        for name in (x for x in tests if tests[x][0] > proof):
            power = periodogram(residuals(features(own[name].take(rows[:LONGEST_SAMPLE]))[0], None))
            tests[name] = min(tests[name], (white_noise_p(power), 2 * long_run_variance(power)))
    if all(p > proof for p, _ in tests.values()):
        return None
    if by is Arrangement.FILE and keys.groups is None and clues.time is None:
        halves = two_parts([sampled[x] for x in tests if tests[x][0] <= proof])
        if all(_drift(sampled[x], halves)[0] > proof for x in tests if tests[x][0] <= _SUSPICION):
            return None
    memory = {name: most for name, (p, most) in tests.items() if p <= _SUSPICION and most > 1}
    outages = (name for name, x in sampled.items() if _has_outages(x, keys.groups))
    always = [*keys.names, *cycles, *outages, *(x for x in signals if x == clues.time)]
    return RowOrder(by, column, rows, step, memory | dict.fromkeys(always, inf), keys, cycles)


def _has_outages(signal: Signal, groups: Groups | None) -> bool:
    """Whether a column's gaps come in runs, whatever its values do."""
    gaps = np.isnan(signal.values).astype(np.float64)
    return bool(gaps.any()) and white_noise_p(periodogram(residuals(gaps, groups))) <= _SUSPICION


def _drifts(signals: Mapping[str, Signal], groups: Groups | None) -> dict[str, tuple[float, float]]:
    own = list(signals.values())
    threads = None if sum(len(x.cells) for x in own) > _MANY_CELLS else 1
    found = in_threads("Looking for drift", lambda x, _: _drift(x, groups), own, threads)
    return dict(zip(signals, found, strict=True))


def _drift(signal: Signal, groups: Groups | None) -> tuple[float, float]:
    """The p-value of a column as white noise within its groups, and the bound on its links."""
    powers = [periodogram(residuals(x, groups)) for x in features(signal)]
    p_value = len(powers) * min(map(white_noise_p, powers))
    if groups is None:
        return p_value, inf
    count = min(20, int(groups.codes.max()) + 1)
    return p_value, max(short_memory(x, count) for x in powers)
