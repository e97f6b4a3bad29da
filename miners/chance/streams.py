"""The events of each class as a stream of times, and the search for what follows a moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from fourfold.grammar.formulas import Literal
from fourfold.inputs.logs.log import Log
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import inlined, inner, kernel

INFINITE = 2**62
"""The delay to an event that never comes, or no time limit. Adding a time does not overflow."""

_SHUTDOWN = 6
"""A silence is a shutdown if it would usually hold so many onsets. Of the gaps of a Poisson
process, one in 400 is that long."""


@inlined
def first_above(values: Counts, start: int, stop: int, limit: int) -> int:
    """The first position in a sorted range whose value is above a limit, or the range's end."""
    below = 0
    if start + 4 <= stop:  # It is usually near, and counting has no branch to mispredict.
        for i in range(4):
            below += values[np.uint64(start + i)] <= limit
        if below < 4:
            return start + below
    return _gallop(values, start + below, stop, limit)


@inner
def _gallop(values: Counts, start: int, stop: int, limit: int) -> int:
    """The same by exponential search, in time logarithmic in the distance from the start."""
    step = 1
    while start + step <= stop and values[start + step - 1] <= limit:
        start, step = start + step, 2 * step
    while step > 1:
        step //= 2
        if start + step <= stop and values[start + step - 1] <= limit:
            start += step
    return start


@kernel
def _positions(
    own: Counts, ticks: Counts, asking: Counts, moments: Counts, shift: int, out: Counts
) -> None:
    start = found = stop = 0
    for i in range(len(out)):
        if not i or asking[i] != asking[i - 1]:
            passed = stop if i and asking[i] > asking[i - 1] else 0
            found = start = first_above(own, passed, len(own), asking[i] - 1)
            stop = first_above(own, start, len(own), asking[i])
        elif moments[i] < moments[i - 1]:
            found = start
        out[i] = found = first_above(ticks, found, stop, moments[i] + shift)


@kernel
def _gaps(sequence: Counts, ticks: Counts, out: Counts) -> None:
    out[0] = out[len(ticks)] = INFINITE
    for i in range(1, len(ticks)):
        out[i] = ticks[i] - ticks[i - 1] if sequence[i] == sequence[i - 1] else INFINITE


@dataclass(frozen=True, eq=False)
class EventStream:
    """Events or other moments. To be searched, they must be in order of sequence and time."""

    sequence: Counts
    ticks: Counts

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, kept: Flags | Codes) -> Self:
        rows = kept.nonzero()[0] if kept.dtype == np.bool_ else kept  # Quicker than a mask.
        return type(self)(self.sequence[rows], self.ticks[rows])

    @classmethod
    def merged(cls, parts: Sequence["EventStream"]) -> Self:
        """The distinct moments of several streams."""
        sequence = np.concatenate([x.sequence for x in parts])
        ticks = np.concatenate([x.ticks for x in parts])
        both = cls(sequence, ticks)[np.lexsort((ticks, sequence))]
        return both[both.gaps()[:-1] > 0]

    def until(self, others: "EventStream", shift: int = 0) -> Counts:
        """For each of the others, the position of the first event later than it plus a shift.

        The others may come in any order, but sorted ones are found fastest.
        """
        out = np.empty(len(others), np.int64)
        _positions(self.sequence, self.ticks, others.sequence, others.ticks, shift, out)
        return out

    def within(self, others: "EventStream", low: int, high: int) -> Counts:
        """How many events come ``low`` to ``high`` ticks after each of the others."""
        return self.until(others, max(high, low - 1)) - self.until(others, low - 1)

    def delay_after(self, others: "EventStream", low: int = 1) -> Counts:
        """The delay from each of the others to the first event at least ``low`` ticks later."""
        if not len(self):
            return np.full(len(others), INFINITE)
        found = self.until(others, low - 1)
        nearest = np.minimum(found, len(self) - 1)
        exists = (found == nearest) & (self.sequence[nearest] == others.sequence)
        return np.where(exists, self.ticks[nearest] - others.ticks, INFINITE)

    def gaps(self) -> Counts:
        """The time before each event, and after the last. At the edge of a sequence, INFINITE."""
        out = np.empty(len(self) + 1, np.int64)
        _gaps(self.sequence, self.ticks, out)
        return out

    def bursts(self, gap: int | Counts) -> tuple[Self, Self]:
        """The first and last event of each run in which no two are more than a gap apart."""
        opens = np.append(self.gaps()[:-1] > gap, True)
        return self[opens[:-1]], self[opens[1:]]


def occurrences(parts: Sequence[EventStream], span: int) -> tuple[EventStream, EventStream]:
    """Each moment at which all of some streams have come within a span, after the first of them."""
    begins, *others = sorted(parts, key=len)
    ends = begins
    for other in others:
        out = np.empty((3, len(ends) + len(other)), np.int64)
        size = _join(
            ends.sequence, begins.ticks, ends.ticks, other.sequence, other.ticks, span, out
        )
        sequence, first, last = out[:, :size].copy()
        begins, ends = EventStream(sequence, first), EventStream(sequence, last)
    return begins, ends


@kernel
def _join(
    own: Counts, begins: Counts, ends: Counts, theirs: Counts, ticks: Counts, span: int, out: Counts
) -> int:
    """Merge some occurrences with one more stream. Write each one's sequence, begin and end."""
    i = j = size = 0
    while i < len(ends) or j < len(ticks):
        is_own = j == len(ticks) or (i < len(ends) and (own[i], ends[i]) < (theirs[j], ticks[j]))
        sequence, now = (own[i], ends[i]) if is_own else (theirs[j], ticks[j])
        while i < len(ends) and ends[i] == now and own[i] == sequence:
            i += 1
        while j < len(ticks) and ticks[j] == now and theirs[j] == sequence:
            j += 1
        if i and j and own[i - 1] == sequence == theirs[j - 1]:
            begin = min(begins[i - 1], ticks[j - 1])
            out[0, size], out[1, size], out[2, size] = sequence, begin, now
            size += now - begin <= span
    return size


class ClassStreams:
    """A log as one stream for each class of events."""

    def __init__(self, log: Log) -> None:
        self.log, self.meets = log, lru_cache(8)(self._meeting)
        self.starts: Counts = np.append(0, np.cumsum(log.counts))
        """Class k is the events of ``by_class`` from ``starts[k]`` up to ``starts[k + 1]``."""
        self.events = EventStream(log.sequence, log.ticks)
        self.order: Counts = np.argsort(log.codes.astype(np.int16), kind="stable")  # A radix sort.
        self.by_class = self.events[self.order]
        self.first, self.last = (int(log.ticks.min()), int(log.ticks.max())) if len(log) else (0, 0)

    def __getitem__(self, code: int) -> EventStream:
        own = slice(self.starts[code], self.starts[code + 1])
        return EventStream(self.by_class.sequence[own], self.by_class.ticks[own])

    @cached_property
    def begins(self) -> Counts:
        """By sequence, the time of its first event."""
        return self.log.ticks[self.log.starts[:-1]]

    @cached_property
    def ends(self) -> Counts:
        """By sequence, the time of its last event."""
        return self.log.ticks[self.log.starts[1:] - 1]

    @cached_property
    def grid(self) -> int:
        """The ticks of which every delay is a multiple."""
        return int(np.gcd.reduce(self.log.ticks - self.begins[self.log.sequence])) or 1

    @cached_property
    def delays(self) -> tuple[int, int]:
        """The range of delays to look at: from the log's shortest gaps to an eighth of a sequence.

        A longer window would leave no room for surrogates.
        """
        gaps = self.events.gaps()
        if not len(gaps := gaps[(gaps > 0) & (gaps < INFINITE)]):
            return 1, 1
        shortest = max(self.grid, int(np.quantile(gaps, 0.02) / 3))
        lengths = (self.ends - self.begins)[self.log.sequence]
        return shortest, max(shortest, int(np.median(lengths) / 8))

    def onsets(self, code: int) -> EventStream:
        """A class's events without its chatter: repeats within an eighth of its mean gap.

        Chatter shortens that mean, so a second pass takes it from the events that are left.
        """
        own, lengths = self[code], self.ends - self.begins
        for _ in range(2):
            soon = lengths[own.sequence] // np.bincount(own.sequence)[own.sequence] // 8
            own = own[own.gaps()[:-1] > soon]
        return own

    @cached_property
    def pauses(self) -> Counts:
        """By event of the log, the time since the last of its class in its sequence."""
        gaps, found = self.by_class.gaps(), np.empty(len(self.log), np.int64)
        gaps[self.starts] = INFINITE
        found[self.order] = gaps[:-1]
        return found

    def mean_gap(self, events: EventStream) -> float:
        """The mean ticks between some events, over the sequences that have any."""
        own = events.sequence[events.gaps()[:-1] == INFINITE]
        return float((self.ends - self.begins)[own].sum(dtype=np.float64)) / max(1, len(events))

    def without_chatter(self, events: EventStream, window: int) -> EventStream:
        """Some events without their repeats within both a window and an eighth of their gap.

        If those are not half as many again as a Poisson process has, they are no chatter.
        """
        gap = self.mean_gap(events)
        repeats = events.gaps()[:-1] <= (soon := min(window, gap / 8))
        return events[~repeats] if repeats.sum() * gap > 1.5 * soon * len(events) else events

    @cached_property
    def runs(self) -> tuple[EventStream, EventStream]:
        """The first and last event of each stretch of a sequence that has no shutdown."""
        log, onsets = self.log, np.zeros(len(self.begins), np.int64)
        for code in range(len(log.classes)):
            np.add.at(onsets, self.onsets(code).sequence, 1)
        usual = (self.ends - self.begins) // onsets.clip(1) + 1
        return self.events.bursts((_SHUTDOWN * (usual + 1) - 1)[log.sequence])

    def rows(self, name: str) -> Codes:
        """The positions in the log of the events that ``named`` gives."""
        code = self.log.code(name)
        return self.order[:0] if code is None else self.rows_of(code)

    def rows_of(self, code: int) -> Counts:
        return self.order[self.starts[code] : self.starts[code + 1]]

    def _meeting(self, condition: Literal) -> Flags:
        fits = self.log.details.meets(condition)
        return np.zeros(len(self.log), np.bool_) if fits is None else fits

    def named(self, name: str) -> EventStream:
        """The stream of the class with this name, which is empty if the log lacks it."""
        code = self.log.code(name)
        return self.by_class[np.zeros(0, np.int64)] if code is None else self[code]
