"""How often a target would be met by chance: at copies of some trials, put at other moments.

Unrelated classes can share their device's life, shutdowns, a timetable, a period, or the course of
a case. Each set of copies keeps one of these. Chance is that of copies a few windows away, unless
another set clearly meets the target more often.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.periods import beat, cycle
from fourfold.miners.chance.tracks import NEVER, Track, Tracks
from fourfold.miners.statistics.exact import log_fisher
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import inner, kernel

SHIFTS = np.array([6, -6, 12, -12, 20, -20])
"""In windows."""
DAY = 86_400

_STEPS = np.array([1, -1, 2, -2, 3, -3])
_MOST_TRIALS = 1000
"""Of more trials, so many evenly spread ones are copied for all sets but the first."""
_FEWEST_CASES = 8
_NEARLY_ALL = 3 / 4
_LONG = 200
"""A window is long if fewer than so many fit into the log."""


class Trials(NamedTuple):
    """Moments, each with the least and greatest delay at which the target makes it a hit."""

    sequence: Counts
    ticks: Counts
    low: Counts
    high: Counts

    @classmethod
    def of(cls, moments: Track, low: int | Counts, high: int | Counts) -> "Trials":
        zeros = np.zeros(len(moments), np.int64)
        return cls(moments.sequence, moments.ticks, zeros + low, zeros + high)

    def sample(self) -> "Trials":
        step = ceil(len(self.ticks) / _MOST_TRIALS)
        return Trials(*(x[::step].copy() for x in self)) if step > 1 else self


class Luck(NamedTuple):
    """How many copies met the target, of how many."""

    hits: float
    copies: float
    plain: bool = False
    """Whether these are the copies a few windows away."""

    @property
    def rate(self) -> float:
        """Without any copy, nothing speaks against chance."""
        return self.hits / self.copies if self.copies else 1.0

    def log_p(self, hits: int, trials: int, margin: float = 1.0) -> float:
        """Fisher's test that the odds of some trials are above ``margin`` times the copies'."""
        copies, rate = round(self.copies), self.rate
        lucky = round(copies * margin * rate / (1 + (margin - 1) * rate))
        return log_fisher(hits, trials - hits, lucky, copies - lucky)

    def clearly_above(self, other: "Luck") -> bool:
        if not self.copies or not other.copies:
            return self.copies > 0
        both = (self.hits + other.hits) / (self.copies + other.copies)
        error = sqrt(both * (1 - both) * (1 / self.copies + 1 / other.copies))
        return self.rate > other.rate + 2 * error


class _Cases(NamedTuple):
    """Where the sequences begin and end, if one class is left out of them."""

    begins: Counts
    ends: Counts
    by_length: Counts
    lengths: Counts
    """Sorted. A sequence with no other class has -1."""
    share: float
    """Of the sequences that have the class."""


class Chance:
    """Copies of trials in one log."""

    def __init__(self, log: Log) -> None:
        self.tracks = log.derived(Tracks)
        self._has_cases = len(log.sequences) >= _FEWEST_CASES
        self._periods, self._cases = cache(self._periods_of), lru_cache(256)(self._cases_without)

    def luck(self, trials: Trials, target: Track, classes: Sequence[int], reach: int = 1) -> Luck:
        """The copies that stand for chance. The last of the classes is the target's.

        Shifts are in windows of at least ``reach``.
        """
        if not len(trials.ticks) or not len(target):
            return Luck(0, max(1, len(trials.ticks)) * len(SHIFTS), plain=True)
        reach = max(reach, int(trials.high.max()))
        plain, few = self._nearby(trials, target, reach), trials.sample()
        others = (self._while_running(few, target, *x) for x in self._copies(few, reach, classes))
        higher = [x for x in others if x.clearly_above(plain)]
        return max(higher, key=lambda x: x.rate, default=plain)

    def _nearby(self, trials: Trials, target: Track, reach: int) -> Luck:
        """Copies a few windows away, anywhere in the time that the log spans."""
        tracks, moments = self.tracks, Track(trials.sequence, trials.ticks)
        starts, stops = (Track(trials.sequence, trials.ticks + x) for x in trials[2:])
        for shifts in (SHIFTS, _STEPS[:4]):  # In a log of few windows, only nearer copies fit.
            hits = copies = 0
            for shift in (x * reach for x in shifts.tolist()):
                inside = (moments.ticks >= tracks.first - shift) & (
                    stops.ticks <= tracks.last - shift
                )
                if inside.any():
                    met = target.until(stops, shift) > target.until(starts, shift - 1)
                    hits += int(np.count_nonzero(met & inside))
                    copies += int(np.count_nonzero(inside))
            if copies >= len(moments):
                return Luck(hits, copies, plain=True)
        # Cases may all be as short as the window. They are held against each other.
        return Luck(0, len(SHIFTS) * len(moments) * self._has_cases, plain=True)

    def _copies(
        self, trials: Trials, reach: int, classes: Sequence[int]
    ) -> Iterator[tuple[Counts, Counts]]:
        """Each further set of copies: their sequences and times, with a row for each trial."""
        tracks, day = self.tracks, DAY * self.tracks.log.per_unit
        own, ticks = np.repeat(trials.sequence[:, None], len(SHIFTS), 1), trials.ticks[:, None]
        span = tracks.last - tracks.first
        if reach < span:
            yield own, ticks + SHIFTS * reach
        for period in {day, 7 * day, *(x for code in classes for x in self._periods(code))}:
            if (step := ceil(2 * reach / period) * period) < span:
                yield own, ticks + (_STEPS * float(step)).round().astype(np.int64)
        if not self._has_cases:
            return
        cases = self._cases(classes[-1])
        # What nearly every case has may follow from its opening, and may be what ends it.
        is_usual = cases.share > _NEARLY_ALL
        if not (is_usual and self._openings[list(classes)].max() > _NEARLY_ALL):
            if reach * _LONG > span:
                others = _other_cases(cases, trials.sequence, np.zeros(len(own), np.int64))
                yield others, ticks + np.zeros_like(others)
            ages = trials.ticks - cases.begins[trials.sequence]
            others = _other_cases(cases, trials.sequence, ages)
            yield others, cases.begins[others] + ages[:, None]
        if not is_usual:
            left = cases.ends[trials.sequence] - trials.ticks
            others = _other_cases(cases, trials.sequence, left)
            yield others, cases.ends[others] - left[:, None]

    def _while_running(
        self, trials: Trials, target: Track, sequences: Counts, ticks: Counts
    ) -> Luck:
        """The luck of the copies that fall where a trial could have been."""
        (starts, stops), counts = self.tracks.runs, np.zeros((2, len(ticks)), np.int64)
        running = starts.sequence, starts.ticks, stops.ticks
        _count_hits(trials, sequences, ticks, running, target.sequence, target.ticks, counts)
        return pooled(*counts)

    @cached_property
    def _openings(self) -> Floats:
        """By class, the lesser share: of sequences that it opens, or of its events that do."""
        log = self.tracks.log
        first = log.codes[log.ticks == self.tracks.begins[log.sequence]]
        shares: Floats = np.bincount(first, minlength=len(log.classes)) / log.counts.clip(
            len(log.sequences)
        )
        return shares

    def _periods_of(self, code: int) -> list[float]:
        onsets = self.tracks.onsets(code)
        timer = beat(onsets)
        return [x for x in (timer and timer.period, cycle(onsets)) if x]

    @cached_property
    def _edges(self) -> list[tuple[Counts, Counts]]:
        """From either end of each sequence, its first class and the time of the first other one."""
        log, found = self.tracks.log, []
        turns = np.flatnonzero(log.codes[1:] != log.codes[:-1])
        turns, firsts, lasts = np.r_[-1, turns, len(log)], log.starts[:-1], log.starts[1:] - 1
        inwards = (
            turns[np.searchsorted(turns, firsts)] + 1,
            turns[np.searchsorted(turns, lasts) - 1],
        )
        for edge, other in zip((firsts, lasts), inwards, strict=True):
            within = (firsts <= other) & (other <= lasts)
            found.append((log.codes[edge], np.where(within, log.ticks[other * within], NEVER)))
        return found

    def _cases_without(self, code: int) -> _Cases:
        """The target must have no say in where its case begins and ends."""
        tracks, (openers, seconds), (closers, last_but_ones) = self.tracks, *self._edges
        begins = np.where(openers == code, seconds, tracks.begins)
        ends = np.where(closers == code, last_but_ones, tracks.ends)
        alone = begins == NEVER
        begins[alone], ends[alone] = tracks.begins[alone], tracks.begins[alone] - 1
        order = np.argsort(ends - begins, kind="stable")
        share = np.count_nonzero(tracks[code].gaps()[:-1] == NEVER) / len(ends)
        return _Cases(begins, ends, order, (ends - begins)[order], float(share))


def pooled(hits: Counts, copies: Counts) -> Luck:
    """The luck of trials with unequal numbers of copies, in which each trial weighs the same."""
    has = copies > 0
    if 5 * (trials := int(np.count_nonzero(has))) < len(copies) or not trials:
        return Luck(0, 0)
    worth = trials**2 / float((1 / copies[has]).sum())
    return Luck(worth * float((hits[has] / copies[has]).mean()), worth)


def scattered(rows: int, sizes: Counts) -> Counts:
    """For each row, a place below its size for each copy: well spread, and always the same."""
    shares = np.arange(rows * len(SHIFTS)).reshape(rows, -1) * 0.6180339887498949 % 1
    places: Counts = (shares * sizes[:, None]).astype(np.int64)
    return places


def _other_cases(cases: _Cases, own: Counts, lengths: Counts) -> Counts:
    """For each trial, some other sequences that last so long, with -1 for any that is lacking."""
    shorter = np.searchsorted(cases.lengths, lengths.clip(0))
    places = shorter[:, None] + scattered(len(own), len(cases.lengths) - shorter)
    others = np.append(cases.by_length, -1)[places]
    return np.where(others == own[:, None], -1, others)


def meets(target: Track, sequence: Counts, starts: Counts, stops: Counts) -> Flags:
    """Whether the target has an event in each of some intervals, which may come in any order."""
    out = np.empty(len(starts), np.bool_)
    _meets(target.sequence, target.ticks, sequence, starts, stops, out)
    return out


@inner
def _bisect(sequences: Counts, ticks: Counts, sequence: int, moment: int) -> int:
    """The first place that is not before a moment of a sequence."""
    low, high = 0, len(ticks)
    while low < high:
        k = (low + high) // 2
        if sequences[k] < sequence or (sequences[k] == sequence and ticks[k] < moment):
            low = k + 1
        else:
            high = k
    return low


@inner
def _has_event(sequences: Counts, ticks: Counts, sequence: int, start: int, stop: int) -> bool:
    k = _bisect(sequences, ticks, sequence, start)
    return bool(k < len(ticks) and sequences[k] == sequence and ticks[k] <= stop)


@kernel
def _meets(
    own: Counts, ticks: Counts, sequence: Counts, starts: Counts, stops: Counts, out: Flags
) -> None:
    for i in range(len(out)):
        out[i] = _has_event(own, ticks, sequence[i], starts[i], stops[i])


@kernel
def _count_hits(
    trials: Trials,
    sequences: Counts,
    moments: Counts,
    runs: tuple[Counts, Counts, Counts],
    own: Counts,
    ticks: Counts,
    out: Counts,
) -> None:
    for i in range(len(moments)):
        for copy in range(moments.shape[1]):
            sequence, moment = sequences[i, copy], moments[i, copy]
            k = _bisect(runs[0], runs[1], sequence, moment + 1) - 1
            if k >= 0 and runs[0][k] == sequence and moment <= runs[2][k]:
                start, stop = moment + trials.low[i], moment + trials.high[i]
                out[0, i] += _has_event(own, ticks, sequence, start, stop)
                out[1, i] += 1
