"""The events of one class, and what comes a given time after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from fourfold.grammar.formulas import Literal
from fourfold.inputs.logs.log import Log
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import kernel

NEVER = 2**62
"""The delay to an event that its sequence does not have."""


@kernel
def _positions(
    own: Counts, ticks: Counts, asking: Counts, moments: Counts, shift: int, out: Counts
) -> None:
    found = 0
    for i in range(len(out)):
        sequence, moment, step = asking[i], moments[i] + shift, 1
        while step:  # Gallop, since one class may be far rarer than the other.
            k = found + step - 1
            if k < len(own) and (own[k] < sequence or (own[k] == sequence and ticks[k] <= moment)):
                found, step = k + 1, 2 * step
            else:
                step //= 2
        out[i] = found


@dataclass(frozen=True, eq=False)
class Track:
    """Events in order of sequence and time."""

    sequence: Counts
    ticks: Counts

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, kept: Flags | Codes) -> Self:
        return type(self)(self.sequence[kept], self.ticks[kept])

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

    def delay_before(self, others: "Track") -> Counts:
        """The delay to each of the others from the last event before it. There must be events."""
        found = self.until(others, -1) - 1
        exists = (found >= 0) & (self.sequence[found] == others.sequence)
        return np.where(exists, others.ticks - self.ticks[found], NEVER)

    def gaps(self) -> Counts:
        """The delay before each event, and after the last."""
        between = np.where(np.diff(self.sequence) == 0, np.diff(self.ticks), NEVER)
        return np.concatenate([[NEVER], between, [NEVER]])[: len(self) + 1]

    def bursts(self, gap: int) -> tuple[Self, Self]:
        """The first and last event of each run in which no two are more than a gap apart."""
        apart = self.gaps() > gap
        return self[apart[:-1]], self[apart[1:]]


class Tracks:
    """A log as one track for each class of events."""

    def __init__(self, log: Log) -> None:
        self.log, self.meets = log, lru_cache(8)(self._meeting)
        self.order = np.argsort(
            log.codes.astype(np.min_scalar_type(len(log.classes))), kind="stable"
        )
        self._all = Track(log.sequence, log.ticks)[self.order]
        self._starts = [0, *np.cumsum(log.counts).tolist()]
        self.first, self.last = (int(log.ticks.min()), int(log.ticks.max())) if len(log) else (0, 0)

    def __getitem__(self, code: int) -> Track:
        own = slice(self._starts[code], self._starts[code + 1])
        return Track(self._all.sequence[own], self._all.ticks[own])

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
            firsts = np.flatnonzero(own.gaps() == NEVER)
            sizes = np.repeat(np.diff(firsts), np.diff(firsts))
            usual = (self.ends[own.sequence] - self.begins[own.sequence]) // sizes
            own = own[own.gaps()[:-1] > usual // 8]
        return own

    def rows(self, name: str) -> Codes:
        """The positions in the log of the events that ``named`` gives."""
        code = self.log.code(name)
        return self.order[slice(0) if code is None else slice(*self._starts[code : code + 2])]

    def _meeting(self, condition: Literal) -> Flags:
        fits = self.log.details.meets(condition)
        return np.zeros(len(self.log), np.bool_) if fits is None else fits

    def named(self, name: str) -> Track:
        """The track of the class with this name, which is empty if the log lacks it."""
        code = self.log.code(name)
        return self._all[np.zeros(0, np.int64)] if code is None else self[code]
