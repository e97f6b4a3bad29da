"""How often a target would occur in a window by chance, estimated from surrogate data.

A *trial* is an event with a window in which the target makes it a *hit*. A *surrogate* is a trial
moved to another moment. Unrelated classes can share a confounder: their device's life span,
shutdowns, a timetable, a period, or the course of a case. Each set of surrogates preserves one of
these. The chance rate is that of local time shifts, unless another set's is clearly higher.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.moments import DAY
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.periods import find_cycle, find_timer
from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream
from fourfold.miners.statistics.exact import log_fisher
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

SHIFTS = np.array([6, -6, 12, -12, 20, -20])
"""In windows. Nearer ones would catch a true link's late targets, farther ones other seasons."""
SAMPLE_SIZE = 1000
"""The most trials in a sample. They give any rate with a standard error of about 0.02 or less."""

_STEPS = np.array([1, -1, 2, -2, 3, -3])
"""The shifts in whole periods: the nearest, and as many as ``SHIFTS``."""
_FEWEST_CASES = 8
"""With fewer sequences, a trial's six surrogates in other cases would come from too few of them."""
_USUAL = 3 / 4
"""A class in a greater share of the cases is part of their course, so it may follow from their
opening or be their end. A lower share would turn chance endings into findings."""
_LONG = 200
"""A window is long enough for a fleet's drift to matter if fewer than so many fit into the log."""

_Columns = tuple[Counts, ...]


class Trials(NamedTuple):
    """Moments, each with the first and the last time at which the target makes it a hit."""

    sequence: Counts
    ticks: Counts
    starts: Counts
    stops: Counts

    @classmethod
    def of(cls, moments: EventStream, low: int | Counts, high: int | Counts) -> "Trials":
        return cls(moments.sequence, moments.ticks, moments.ticks + low, moments.ticks + high)

    def sample(self) -> "Trials":
        step = ceil(len(self.ticks) / SAMPLE_SIZE)
        return Trials(*(x[::step].copy() for x in self)) if step > 1 else self

    def hits(self, target: EventStream, shift: int = 0) -> Flags:
        starts, stops = (EventStream(self.sequence, x) for x in (self.starts, self.stops))
        return target.until(stops, shift) > target.until(starts, shift - 1)


class ChanceRate(NamedTuple):
    """How many surrogates were hits, of how many. Both may be effective numbers."""

    hits: float
    size: float
    local: bool = False
    """Whether the surrogates are the local time shifts."""

    @property
    def rate(self) -> float:
        """Without any surrogate it is 1, so that no trials can beat it."""
        return self.hits / self.size if self.size else 1.0

    @property
    def smoothed(self) -> float:
        """The rate under Jeffreys' prior, which is never 0 or 1."""
        return (self.hits + 0.5) / (self.size + 1)

    def log_p(self, hits: Flags, margin: float = 1.0) -> float:
        """Fisher's test that some trials' odds of a hit exceed ``margin`` times the surrogates'."""
        observed, size, rate = int(np.count_nonzero(hits)), round(self.size), self.rate
        expected = round(size * margin * rate / (1 + (margin - 1) * rate))
        return log_fisher(observed, len(hits) - observed, expected, size - expected)

    def clearly_above(self, other: "ChanceRate") -> bool:
        """Whether the rate exceeds another by two standard errors (the z-test of proportions)."""
        if not self.size or not other.size:
            return self.size > 0
        both = (self.hits + other.hits) / (self.size + other.size)
        error = sqrt(both * (1 - both) * (1 / self.size + 1 / other.size))
        return self.rate > other.rate + 2 * error


class _Cases(NamedTuple):
    """Where the sequences begin and end, if one class is left out of them."""

    begins: Counts
    ends: Counts
    by_length: Counts
    lengths: Counts
    """In rising order. A sequence with no other class has -1."""
    share: float
    """The share of the sequences that have the class."""


class Surrogates:
    """Makes surrogates of trials in one log, and counts their hits."""

    def __init__(self, log: Log) -> None:
        self.streams = log.derived(ClassStreams)
        self._has_cases = len(log.sequences) >= _FEWEST_CASES
        self._periods, self._cases = cache(self._periods_of), lru_cache(256)(self._cases_without)

    def chance(
        self, trials: Trials, target: EventStream, classes: Sequence[int], reach: int = 1
    ) -> ChanceRate:
        """The chance rate of some trials. The last of the classes is the target's.

        Shifts are in windows of at least ``reach`` ticks. All but the local ones use a sample.
        """
        if not len(trials.ticks) or not len(target):
            return ChanceRate(0, max(1, len(trials.ticks)) * len(SHIFTS), local=True)
        reach = max(reach, int((trials.stops - trials.ticks).max()))
        local, few = self._local_rate(trials, target, reach), trials.sample()
        others = (self._running_rate(few, target, *x) for x in self._sets(few, reach, classes))
        higher = [x for x in others if x.clearly_above(local)]
        return max(higher, key=lambda x: x.rate, default=local)

    def _local_rate(self, trials: Trials, target: EventStream, reach: int) -> ChanceRate:
        """The rate of surrogates a few windows away, anywhere in the time that the log spans."""
        first, last = self.streams.first, self.streams.last
        for shifts in (SHIFTS, _STEPS[:4]):  # In a log of few windows, only shorter shifts fit.
            hits = size = 0
            for shift in (x * reach for x in shifts.tolist()):
                inside = (trials.ticks >= first - shift) & (trials.stops <= last - shift)
                if inside.any():
                    hits += int(np.count_nonzero(trials.hits(target, shift) & inside))
                    size += int(np.count_nonzero(inside))
            if size >= len(trials.ticks):
                return ChanceRate(hits, size, local=True)
        # Cases may all be as short as the window. Surrogates in other cases then give the rate.
        return ChanceRate(0, len(SHIFTS) * len(trials.ticks) * self._has_cases, local=True)

    def _sets(
        self, trials: Trials, reach: int, classes: Sequence[int]
    ) -> Iterator[tuple[Counts, Counts]]:
        """Each further set of surrogates: their sequences and times, in a row for each trial."""
        streams, day = self.streams, DAY * self.streams.log.per_unit
        own, ticks = np.repeat(trials.sequence[:, None], len(SHIFTS), 1), trials.ticks[:, None]
        span = streams.last - streams.first
        if reach < span:
            yield own, ticks + SHIFTS * reach
        for period in {day, 7 * day, *(x for code in classes for x in self._periods(code))}:
            if (step := ceil(2 * reach / period) * period) < span:
                yield own, ticks + (_STEPS * float(step)).round().astype(np.int64)
        if not self._has_cases:
            return
        cases = self._cases(classes[-1])
        is_usual = cases.share > _USUAL
        if not (is_usual and self._openings[list(classes)].max() > _USUAL):
            if reach * _LONG > span:  # At the same time in other cases.
                others = _other_cases(cases, trials.sequence, np.zeros_like(trials.ticks))
                yield others, ticks + np.zeros_like(others)
            ages = trials.ticks - cases.begins[trials.sequence]
            others = _other_cases(cases, trials.sequence, ages)
            yield others, cases.begins[others] + ages[:, None]
        if not is_usual:
            left = cases.ends[trials.sequence] - trials.ticks
            others = _other_cases(cases, trials.sequence, left)
            yield others, cases.ends[others] - left[:, None]

    def _running_rate(
        self, trials: Trials, target: EventStream, cases: Counts, ticks: Counts
    ) -> ChanceRate:
        """The rate of those surrogates that fall where their sequence was running."""
        (starts, stops), counts = self.streams.runs, np.zeros((2, len(trials.ticks)), np.int64)
        runs = starts.sequence, starts.ticks, stops.ticks
        _count_hits(trials, cases, ticks, runs, (target.sequence, target.ticks), counts)
        return pooled(*counts)

    @cached_property
    def _openings(self) -> Floats:
        """By class, the share of sequences that it opens, or of its events that do if less."""
        log = self.streams.log
        first = log.codes[log.ticks == self.streams.begins[log.sequence]]
        opened = np.bincount(first, minlength=len(log.classes))
        shares: Floats = opened / log.counts.clip(len(log.sequences))
        return shares

    def _periods_of(self, code: int) -> list[float]:
        onsets = self.streams.onsets(code)
        timer = find_timer(onsets)
        return [x for x in (timer and timer.period, find_cycle(onsets)) if x]

    @cached_property
    def _edges(self) -> list[tuple[Counts, Counts]]:
        """From either end of each sequence, its first class and the time of the first other one."""
        log, found = self.streams.log, []
        turns = np.flatnonzero(log.codes[1:] != log.codes[:-1])
        turns, firsts, lasts = np.r_[-1, turns, len(log)], log.starts[:-1], log.starts[1:] - 1
        inwards = (
            turns[np.searchsorted(turns, firsts)] + 1,
            turns[np.searchsorted(turns, lasts) - 1],
        )
        for edge, other in zip((firsts, lasts), inwards, strict=True):
            within = (firsts <= other) & (other <= lasts)
            found.append((log.codes[edge], np.where(within, log.ticks[other * within], INFINITE)))
        return found

    def _cases_without(self, code: int) -> _Cases:
        """The cases without the target's events, which must not decide where surrogates fall."""
        streams, (openers, seconds), (closers, last_but_ones) = self.streams, *self._edges
        begins = np.where(openers == code, seconds, streams.begins)
        ends = np.where(closers == code, last_but_ones, streams.ends)
        alone = begins == INFINITE
        begins[alone], ends[alone] = streams.begins[alone], streams.begins[alone] - 1
        order = np.argsort(ends - begins, kind="stable")
        share = np.count_nonzero(streams[code].gaps()[:-1] == INFINITE) / len(ends)
        return _Cases(begins, ends, order, (ends - begins)[order], float(share))


def pooled(hits: Counts, surrogates: Counts) -> ChanceRate:
    """The mean of the trials' own chance rates, with Kish's effective number of surrogates.

    If fewer than a fifth of the trials have any surrogate, the set says nothing.
    """
    has = surrogates > 0
    if 5 * (trials := int(np.count_nonzero(has))) < len(surrogates) or not trials:
        return ChanceRate(0, 0)
    size = trials**2 / float((1 / surrogates[has]).sum())
    return ChanceRate(size * float((hits[has] / surrogates[has]).mean()), size)


def quasi_random(sizes: Counts) -> Counts:
    """For each size, a position below it for each surrogate, from the golden ratio sequence."""
    shares = np.arange(len(sizes) * len(SHIFTS)).reshape(len(sizes), -1) * 0.6180339887498949 % 1
    positions: Counts = (shares * sizes[:, None]).astype(np.int64)
    return positions


def _other_cases(cases: _Cases, own: Counts, lengths: Counts) -> Counts:
    """For each trial, a row of other sequences that last so long, with -1 for any lacking."""
    shorter = np.searchsorted(cases.lengths, lengths.clip(0))
    positions = shorter[:, None] + quasi_random(len(cases.lengths) - shorter)
    others = np.append(cases.by_length, -1)[positions]
    return np.where(others == own[:, None], -1, others)


@inner
def _bisect(sequences: Counts, ticks: Counts, sequence: int, moment: int) -> int:
    """The first position that is not before a moment of a sequence."""
    low, high = 0, len(ticks)
    while low < high:
        k = (low + high) // 2
        if sequences[k] < sequence or (sequences[k] == sequence and ticks[k] < moment):
            low = k + 1
        else:
            high = k
    return low


@kernel
def _count_hits(
    trials: Trials, cases: Counts, moments: Counts, runs: _Columns, target: _Columns, out: Counts
) -> None:
    """By trial, the hits among its surrogates that fall into a run, and how many those are."""
    own, ticks = target
    for i in range(len(moments)):
        for j in range(moments.shape[1]):
            case, moment, shift = cases[i, j], moments[i, j], moments[i, j] - trials.ticks[i]
            k = _bisect(runs[0], runs[1], case, moment + 1) - 1
            if k >= 0 and runs[0][k] == case and moment <= runs[2][k]:
                k = _bisect(own, ticks, case, trials.starts[i] + shift)
                out[0, i] += k < len(own) and own[k] == case and ticks[k] <= trials.stops[i] + shift
                out[1, i] += 1
