"""The events of one class, and what comes a given time after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from fourfold.grammar.formulas import Literal
from fourfold.inputs.logs.log import Log
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import inlined, inner, kernel

NEVER = 2**62
"""The delay to an event that its sequence does not have."""

_SHUTDOWN = 6
"""A silence is a shutdown if it would usually hold so many onsets."""


@inlined
def first_above(values: Counts, start: int, stop: int, limit: int) -> int:
    """The first place in a range of rising values that is above a limit, or the range's end."""
    below = 0
    if start + 4 <= stop:  # It is mostly near, and counting has no branch to guess wrong.
        for i in range(4):
            below += values[np.uint64(start + i)] <= limit
        if below < 4:
            return start + below
    return _gallop(values, start + below, stop, limit)


@inner
def _gallop(values: Counts, start: int, stop: int, limit: int) -> int:
    step = 1
    while step:
        if start + step <= stop and values[start + step - 1] <= limit:
            start, step = start + step, 2 * step
        else:
            step //= 2
    return start


@inner
def run_of(sequences: Counts, start: int, stop: int, sequence: int) -> tuple[int, int]:
    """Where a sequence begins and ends within a range."""
    start = first_above(sequences, start, stop, sequence - 1)
    return start, first_above(sequences, start, stop, sequence)


@kernel
def _positions(
    own: Counts, ticks: Counts, asking: Counts, moments: Counts, shift: int, out: Counts
) -> None:
    found = stop = 0
    for i in range(len(out)):
        if not i or asking[i] != asking[i - 1]:
            found, stop = run_of(own, stop, len(own), asking[i])
        out[i] = found = first_above(ticks, found, stop, moments[i] + shift)


@kernel
def _gaps(sequence: Counts, ticks: Counts, out: Counts) -> None:
    out[0] = out[len(ticks)] = NEVER
    for i in range(1, len(ticks)):
        out[i] = ticks[i] - ticks[i - 1] if sequence[i] == sequence[i - 1] else NEVER


@dataclass(frozen=True, eq=False)
class Track:
    """Events in order of sequence and time."""

    sequence: Counts
    ticks: Counts

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, kept: Flags | Codes) -> Self:
        rows = np.flatnonzero(kept) if kept.dtype == np.bool_ else kept  # Quicker than a mask.
        return type(self)(self.sequence[rows], self.ticks[rows])

    @classmethod
    def merged(cls, parts: Sequence["Track"]) -> Self:
        """The distinct moments of several tracks."""
        sequence = np.concatenate([x.sequence for x in parts])
        ticks = np.concatenate([x.ticks for x in parts])
        both = cls(sequence, ticks)[np.lexsort((ticks, sequence))]
        return both[both.gaps()[:-1] > 0]

    def until(self, others: "Track", shift: int = 0) -> Counts:
        """For each of the others, the position of the first event later than it plus a shift."""
        out = np.empty(len(others), np.int64)
        _positions(self.sequence, self.ticks, others.sequence, others.ticks, shift, out)
        return out

    def within(self, others: "Track", low: int, high: int) -> Counts:
        """How many events come ``low`` to ``high`` ticks after each of the others."""
        return self.until(others, max(high, low - 1)) - self.until(others, low - 1)

    def delay_after(self, others: "Track", low: int = 1) -> Counts:
        """The delay from each of the others to the first event at least ``low`` ticks later."""
        if not len(self):
            return np.full(len(others), NEVER)
        found = self.until(others, low - 1)
        nearest = np.minimum(found, len(self) - 1)
        exists = (found == nearest) & (self.sequence[nearest] == others.sequence)
        return np.where(exists, self.ticks[nearest] - others.ticks, NEVER)

    def gaps(self) -> Counts:
        """The delay before each event, and after the last."""
        out = np.empty(len(self) + 1, np.int64)
        _gaps(self.sequence, self.ticks, out)
        return out

    def bursts(self, gap: int) -> tuple[Self, Self]:
        """The first and last event of each run in which no two are more than a gap apart."""
        apart = self.gaps() > gap
        return self[apart[:-1]], self[apart[1:]]


@kernel
def _sort_by_class(
    starts: Counts,
    ticks: Counts,
    codes: Counts,
    places: Counts,
    order: Counts,
    sequences: Counts,
    moments: Counts,
) -> None:
    for sequence in range(len(starts) - 1):
        for i in range(starts[sequence], starts[sequence + 1]):
            k = places[codes[i]]
            order[k], sequences[k], moments[k], places[codes[i]] = i, sequence, ticks[i], k + 1


@kernel
def _mark_onsets(sequence: Counts, ticks: Counts, begins: Counts, ends: Counts, out: Flags) -> None:
    stop = 0
    while stop < len(out):
        own = sequence[stop]
        start, stop = run_of(sequence, stop, len(out), own)
        soon, out[start] = (ends[own] - begins[own]) // (stop - start) // 8, True
        for i in range(start + 1, stop):
            out[i] = ticks[i] - ticks[i - 1] > soon


@kernel
def _mark_starts(starts: Counts, ticks: Counts, silences: Counts, out: Flags) -> None:
    for k in range(len(silences)):
        for i in range(starts[k], starts[k + 1]):
            out[i] = i == starts[k] or ticks[i] - ticks[i - 1] >= silences[k]


class Tracks:
    """A log as one track for each class of events."""

    def __init__(self, log: Log) -> None:
        self.log, self.meets = log, lru_cache(8)(self._meeting)
        self.starts: Counts = np.append(0, np.cumsum(log.counts))
        """Class k is the events of ``by_class`` from ``starts[k]`` up to ``starts[k + 1]``."""
        self.order, sequence, ticks = (np.empty(len(log), np.int64) for _ in range(3))
        _sort_by_class(
            log.starts, log.ticks, log.codes, self.starts.copy(), self.order, sequence, ticks
        )
        self.by_class = Track(sequence, ticks)
        self.first, self.last = (int(log.ticks.min()), int(log.ticks.max())) if len(log) else (0, 0)

    def __getitem__(self, code: int) -> Track:
        own = slice(self.starts[code], self.starts[code + 1])
        return Track(self.by_class.sequence[own], self.by_class.ticks[own])

    @cached_property
    def begins(self) -> Counts:
        """By sequence, the time of its first event."""
        return self.log.ticks[self.log.starts[:-1]]

    @cached_property
    def ends(self) -> Counts:
        """By sequence, the time of its last event."""
        return self.log.ticks[self.log.starts[1:] - 1]

    def onsets(self, code: int) -> Track:
        """A class's events without those that repeat it far sooner than is usual: its chatter."""
        own = self[code]
        for _ in range(2):
            kept = np.empty(len(own), np.bool_)
            _mark_onsets(own.sequence, own.ticks, self.begins, self.ends, kept)
            own = own[kept]
        return own

    @cached_property
    def runs(self) -> tuple[Track, Track]:
        """The first and last event of each stretch of a sequence that has no shutdown."""
        log, onsets = self.log, np.zeros(len(self.begins), np.int64)
        for code in range(len(log.classes)):
            np.add.at(onsets, self.onsets(code).sequence, 1)
        usual, first = (self.ends - self.begins) // onsets.clip(1) + 1, np.empty(len(log), np.bool_)
        _mark_starts(log.starts, log.ticks, _SHUTDOWN * (usual + 1), first)
        firsts, events = np.flatnonzero(first), Track(log.sequence, log.ticks)
        return events[firsts], events[np.append(firsts[1:], len(log)) - 1]

    def rows(self, name: str) -> Codes:
        """The positions in the log of the events that ``named`` gives."""
        code = self.log.code(name)
        return self.order[:0] if code is None else self.rows_of(code)

    def rows_of(self, code: int) -> Counts:
        return self.order[self.starts[code] : self.starts[code + 1]]

    def _meeting(self, condition: Literal) -> Flags:
        fits = self.log.details.meets(condition)
        return np.zeros(len(self.log), np.bool_) if fits is None else fits

    def named(self, name: str) -> Track:
        """The track of the class with this name, which is empty if the log lacks it."""
        code = self.log.code(name)
        return self.by_class[np.zeros(0, np.int64)] if code is None else self[code]
