"""A log: events in order of sequence, time and class, with exact times."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import floor
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.files.times import Times, from_numbers
from fourfold.inputs.logs.details import Details
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.result_cache import RowData


def _no_events() -> Counts:
    return np.zeros(0, np.int64)


class LogNote(NamedTuple):
    """A remark on how a log was read, with the number of rows that it concerns."""

    words: str
    rows: int | None = None

    def text(self, rounded: Callable[[int], int] = int) -> str:
        return self.words + ("." if self.rows is None else f": {rounded(self.rows):,}.")


@dataclass(frozen=True, eq=False)
class Log(RowData):
    """An event log, each event once. Nothing is counted across sequences, and ties have no order.

    A time is a whole number of ticks, so a delay at the edge of a window is never misjudged.
    """

    ticks: Counts = field(default_factory=_no_events)
    codes: Counts = field(default_factory=_no_events)
    """Each event's position in ``classes``."""
    starts: Counts = field(default_factory=lambda: np.zeros(1, np.int64))
    """Sequence k is the events from ``starts[k]`` up to ``starts[k + 1]``."""
    classes: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """The variable of each class. A class that was given none is its own."""
    sequences: tuple[str, ...] = ()
    """Their names are identifiers, which stay out of reports."""
    per_unit: int = 1
    """Ticks in a second, or in the log's own unit."""
    in_seconds: bool = False
    dated: bool = False
    """Whether time counts from 1970."""
    notes: tuple[LogNote, ...] = ()
    """What was left out in reading, or why there are no events."""
    details: Details = field(default_factory=Details)

    @classmethod
    def build(
        cls,
        times: Times,
        events: LabelColumn,
        sequences: LabelColumn | None = None,
        variables: Mapping[str, str] | None = None,
        details: Details | None = None,
    ) -> Self:
        """The log of some events, in any order and with any repetition.

        Of the rows that repeat an event, the one that lasts longest gives its details.
        """
        events = _sorted_labels(events)
        sequences = _sorted_labels(
            sequences or LabelColumn([""], np.zeros(len(times.ticks), np.int32))
        )
        details = details or Details()
        rows = _distinct_in_order(sequences.codes, times.ticks, events.codes, details)
        return cls(
            times.ticks[rows].astype(np.int64, copy=False),
            events.codes[rows].astype(np.int64),
            np.searchsorted(sequences.codes[rows], np.arange(len(sequences.labels) + 1)),
            tuple(events.labels),
            tuple((variables or {}).get(x, x) for x in events.labels),
            tuple(sequences.labels),
            times.per_unit,
            times.in_seconds,
            times.dated,
            details=details.take(rows),
        )

    @classmethod
    def of(
        cls,
        times: Sequence[float] | Floats,
        events: Sequence[object],
        sequences: Sequence[object] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Self:
        """The log of plain lists, with times in their own unit."""

        def labels(values: Sequence[object]) -> LabelColumn:
            names, codes = np.unique(np.asarray(values), return_inverse=True)
            return LabelColumn(list(map(str, names)), codes)

        own = None if sequences is None else labels(sequences)
        return cls.build(from_numbers(np.asarray(times, float)), labels(events), own, variables)

    def __len__(self) -> int:
        return len(self.ticks)

    @property
    def times(self) -> Floats:
        return self.ticks / self.per_unit

    @cached_property
    def sequence(self) -> Counts:
        """Each event's position in ``sequences``."""
        return np.repeat(np.arange(len(self.sequences)), np.diff(self.starts))

    @cached_property
    def counts(self) -> Counts:
        """How many events each class has."""
        return np.bincount(self.codes, minlength=len(self.classes))

    @property
    def duration(self) -> float:
        return float(np.ptp(self.ticks)) / self.per_unit if len(self) else 0.0

    def to_ticks(self, delay: float | Fraction) -> int:
        """The most ticks that fit into a delay."""
        return min(floor(Fraction(str(delay)) * self.per_unit), 2**60)

    def code(self, name: str) -> int | None:
        """The code of the class with this name, in any letter case, or None."""
        return self._codes.get(name, self._codes.get(folded(name)))

    def named(self, name: str) -> list[int]:
        """The classes that a user means: the class of this name, or else those of the variable."""
        if (code := self.code(name)) is not None:
            return [code]
        if codes := [i for i, x in enumerate(self.variables) if folded(x) == folded(name)]:
            return codes
        raise unknown("class of events", name, dict.fromkeys([*self.classes, *self.variables]))

    def targets(self, name: str) -> list[str]:
        """What ``named`` gives, or else a group: ``COLUMN=VALUES``, or just a category."""
        details = self.details
        try:
            return [self.classes[x] for x in self.named(name)]
        except FourfoldError:
            for group in (name, f"{details.category}={name}"):
                if (members := details.group(group)) is not None and members.any():
                    return [group]
            if "=" not in name:
                raise
        column, _, value = name.partition("=")
        if found := details.column(column.strip()):
            raise unknown(f"value of {column}", value, found.labels)
        raise unknown("column of few values", column, details.columns)

    def subset(self, kept: Flags) -> Self:
        """Some of the events. Classes keep their codes, and a sequence left empty is dropped."""
        used, sizes = np.unique(self.sequence[kept], return_counts=True)
        return replace(
            self,
            ticks=self.ticks[kept],
            codes=self.codes[kept],
            starts=np.concatenate([[0], np.cumsum(sizes)]),
            sequences=tuple(self.sequences[i] for i in used.tolist()),
            details=self.details.take(kept),
        )

    def with_group(self, name: str) -> Self:
        """The log in which a group's events are one class of its name. For no group, itself."""
        if self.code(name) is not None or (members := self.details.group(name)) is None:
            return self
        moves = np.diff(self.ticks, prepend=0) != 0
        moment = np.cumsum(moves | (np.diff(self.sequence, prepend=0) != 0))
        kept, rows = ~members, np.flatnonzero(members)
        kept[rows[np.diff(moment[rows], prepend=-1) != 0]] = True
        return replace(
            self,
            codes=np.where(members, len(self.classes), self.codes),
            classes=(*self.classes, name),
            variables=(*self.variables, name),
        ).subset(kept)

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {name: i for i, name in enumerate(self.classes)}
        return {folded(name): i for name, i in exact.items()} | exact


NO_LOG = Log(notes=(LogNote("This site has no log"),))


def natural_sort_key(name: str) -> tuple[list[str], str]:
    """A key that sorts alarm 9 before alarm 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [x.zfill(20) if i % 2 else x for i, x in enumerate(parts)], name


def _distinct_in_order(sequence: Codes, ticks: Counts, codes: Codes, details: Details) -> Codes:
    """One row for each event, by sequence, time and class. Only ties need the last two sorts."""
    order = np.argsort(ticks, kind="stable")
    small = sequence.astype(np.min_scalar_type(int(sequence.max(initial=0))))
    order = order[np.argsort(small[order], kind="stable")]
    same = np.append(False, (np.diff(ticks[order]) == 0) & (np.diff(sequence[order]) == 0))
    if not len(tied := np.flatnonzero(same | np.roll(same, -1))):
        return order
    rows = order[tied]
    keys: list[Codes | Floats] = [np.cumsum(~same[tied]), codes[rows]]
    keys += [] if details.durations is None else [-details.durations[rows]]
    keys += [x.codes[rows] for x in details.columns.values()]
    frame = pl.DataFrame({str(i): x for i, x in enumerate(keys)})
    order[tied] = rows[frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()]
    repeats = same[tied] & (np.diff(codes[order[tied]], prepend=-1) == 0)
    return np.delete(order, tied[repeats])


def _sorted_labels(found: LabelColumn) -> LabelColumn:
    """The labels that occur, naturally sorted, so that the order of the rows does not matter."""
    used = np.flatnonzero(np.bincount(found.codes, minlength=len(found.labels))).tolist()
    labels = sorted({found.labels[i] for i in used}, key=natural_sort_key)
    position = {label: i for i, label in enumerate(labels)}
    recode: Codes = np.array([position.get(x, -1) for x in found.labels], np.int32)
    return LabelColumn(labels, recode[found.codes])
