"""The one model of chance in a log: how often would a target have come in this window anyway?

A *trial* is an event with a window, in which the target makes it a *hit*. A *surrogate* is a trial
moved to another moment. The *chance rate* is that of random moments in the trial's own sequence.
Unrelated classes can also share a confounder: a busy spell, shutdowns, a timetable, a period, or
the course of a case. Each further set of surrogates preserves one of these. Trials must beat the
random moments, and every set that is clearly more often a hit than those are.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.moments import DAY
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.periods import find_cycle, find_timer
from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream
from fourfold.miners.statistics.exact import TIE, log_binomial
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.jit import kernel

_SHIFTS = np.array([[6], [-6], [12], [-12], [20], [-20]])
"""In windows. Nearer ones would catch a true link's late targets, farther ones other seasons."""
_STEPS = np.array([[1], [-1], [2], [-2], [3], [-3]])
"""The shifts in whole periods: the nearest, and as many as ``_SHIFTS``."""
_ENOUGH_HITS = 2000
"""Trials with more hits are thinned evenly, which bounds the time. So many show a small effect."""
_TIME_BLOCKS = 10_000
"""The trials in one of so many blocks of time are one piece of evidence. Fewer blocks would merge
separate occurrences, and more would count one long upset many times."""
FEWEST_SEQUENCES = 8
"""With fewer sequences, a trial's six surrogates in other cases would come from too few of them."""
_USUAL = 3 / 4
"""A class in a greater share of the cases is part of their course, so it may follow from their
opening or be their end. A lower share would turn chance endings into findings."""
_LONG = 200
"""A window is long enough for a fleet's drift to matter if fewer than so many fit into the log."""

_Columns = tuple[Counts, Counts]


class Trials(NamedTuple):
    """Moments, each with the first and the last time at which the target makes it a hit."""

    sequence: Counts
    ticks: Counts
    starts: Counts
    stops: Counts

    @classmethod
    def of(cls, moments: EventStream, low: int | Counts, high: int | Counts) -> "Trials":
        return cls(moments.sequence, moments.ticks, moments.ticks + low, moments.ticks + high)

    def every(self, step: int) -> "Trials":
        return Trials(*(np.ascontiguousarray(x[::step]) for x in self))

    def moved(self, sequence: Counts, ticks: Counts) -> "Trials":
        """Surrogates at some moments, which are given with a column for each trial."""
        shifts = ticks - self.ticks
        columns = sequence + 0 * ticks, ticks, self.starts + shifts, self.stops + shifts
        return Trials(*(x.ravel() for x in columns))

    def outcomes(self, target: EventStream, counted: bool = False) -> Counts:
        """1 for each hit, or if they are ``counted``, the target's events in each window."""
        first = target.until(EventStream(self.sequence, self.starts), -1)
        events = target.until(EventStream(self.sequence, self.stops)) - first
        return np.maximum(events, 0) if counted else (events > 0).astype(np.int64)


class Evidence(NamedTuple):
    """The test of some trials against chance."""

    log_p: float
    """Against the set of surrogates that is hardest to beat."""
    plain: float = 0.0
    """The share of hits among the random moments."""
    matched: float = 0.0
    """The highest share in a set that preserves a confounder, or 0 if none is clearly higher."""


class _Blocks(NamedTuple):
    """The block of time that each trial is in."""

    numbers: Counts
    overlap: float
    """In how many other windows one lies, without those of its own burst. Each block's sum then
    varies with the target's own ups and downs, which cancel over the whole log."""


class _Cases(NamedTuple):
    """Where the sequences begin and end, if one class is left out of them."""

    begins: Counts
    ends: Counts
    by_length: Counts
    lengths: Counts
    """In rising order. A sequence with no other class has -1."""
    share: float
    """The share of the sequences that have the class."""


class Chance:
    """Holds trials in one log against their surrogates."""

    def __init__(self, log: Log) -> None:
        self.streams = log.derived(ClassStreams)
        self.periods: Callable[[int], list[float]] = cache(self._periods_of)
        """By class, those of its timer and its cycle. A part of a log may take the whole's."""
        self._cases = lru_cache(256)(self._cases_without)

    def rate(self, moments: EventStream, target: EventStream, low: int, high: int) -> float:
        """The exact share of hits if each moment is moved at random within its own sequence."""
        streams = self.streams
        spans, events = (streams.begins, streams.ends), (target.sequence, target.ticks)
        hits = _hits_at_random(moments.sequence, spans, events, low, high, streams.grid)
        return hits / max(1, len(moments))

    def test(
        self,
        trials: Trials,
        target: EventStream,
        classes: Sequence[int],
        limit: float = 0.0,
        counted: bool = False,
    ) -> Evidence:
        """The evidence that the target meets some trials beyond chance. Its class is the last.

        The test ends as soon as its log p-value is above a ``limit``.
        """
        if not len(real := trials.outcomes(target, counted)):
            return Evidence(0.0)
        step = 1 + int(np.count_nonzero(real)) // _ENOUGH_HITS
        trials, real = trials.every(step), real[::step]
        reach, blocks = self._blocks(trials)
        sets = (trials.moved(*x) for x in self._sets(trials, reach, classes))
        found = next(sets).outcomes(target, counted).reshape(-1, len(real))
        log_p, plain, matched = _log_p(real, found, found >= 0, blocks), found.mean(axis=0), 0.0
        while log_p <= limit and (moved := next(sets, None)):
            if not (found := moved.outcomes(target, counted).reshape(found.shape)).any():
                continue
            counts = (usable := self._running(moved).reshape(found.shape)).sum(axis=0)
            means = (found * usable).sum(axis=0) / np.maximum(counts, 1)
            if _clearly_above(means, plain, counts):
                log_p = max(log_p, _log_p(real, found, usable, blocks))
                matched = max(matched, float(means[counts > 0].mean()))
        return Evidence(log_p, float(plain.mean()), matched)

    def order(
        self, after: Trials, before: Trials, target: EventStream, counted: bool = False
    ) -> float:
        """The log p-value of the target coming more often after some bursts than before them.

        The surrogate of a trial is its mirror image in time, which floods leave as likely.
        """
        if not len(after.ticks):
            return 0.0
        real, mirrored = (x.outcomes(target, counted) for x in (after, before))
        numbers, overlap = self._blocks(after)[1]
        # The two windows hold the same events, except near the ends of a block.
        return _log_p(real, mirrored[None], mirrored[None] >= 0, _Blocks(numbers, overlap / 4))

    def _blocks(self, trials: Trials) -> tuple[int, _Blocks]:
        """How far the windows reach, and blocks of time that are several times as long."""
        streams, ticks = self.streams, trials.ticks
        reach = int(max(1, (trials.stops - ticks).max(), (ticks - trials.starts).max()))
        block = max(4 * reach, (streams.last - streams.first) // _TIME_BLOCKS)
        numbers = np.cumsum(EventStream(trials.sequence, ticks // block).gaps()[:-1] > 0)
        gap, sizes = max(1, streams.mean_gap(EventStream(*trials[:2]))), np.bincount(numbers)
        dispersion = max(1, float(sizes @ sizes) / len(ticks) - block / gap)
        overlap = float(trials.stops[0] - trials.starts[0]) / gap / dispersion
        return -(-reach // streams.grid) * streams.grid, _Blocks(numbers.astype(np.int64), overlap)

    def _running(self, trials: Trials) -> Flags:
        """Which trials fall where their sequence was running."""
        (starts, stops), moments = self.streams.runs, EventStream(trials.sequence, trials.ticks)
        return starts.until(moments) > stops.until(moments, -1)

    def _sets(
        self, trials: Trials, reach: int, classes: Sequence[int]
    ) -> Iterator[tuple[Counts, Counts]]:
        """Each set of surrogates, as their sequences and times. The first is spread evenly."""
        streams, own, ticks = self.streams, trials.sequence, trials.ticks
        begins, grid, day = streams.begins[own], streams.grid, DAY * streams.log.per_unit
        circle, span = (streams.ends[own] - begins) // grid + 1, streams.last - streams.first
        turns = (np.arange(1, 7)[:, None] / 7 * circle).astype(np.int64)
        yield own, begins + ((ticks - begins) // grid + turns) % circle * grid
        if reach < span:
            yield own, ticks + _SHIFTS * reach
        for period in {day, 7 * day, *(x for code in classes for x in self.periods(code))}:
            if (step := ceil(2 * reach / period) * period) < span:
                yield own, ticks + (_STEPS * float(step)).round().astype(np.int64)
        if len(streams.begins) < FEWEST_SEQUENCES:
            return
        cases = self._cases(classes[-1])
        is_usual = cases.share > _USUAL
        if not (is_usual and self._openings[list(classes)].max() > _USUAL):
            if reach * _LONG > span:  # At the same time in other cases.
                others = _other_cases(cases, own, np.zeros_like(ticks))
                yield others, ticks + np.zeros_like(others)
            others = _other_cases(cases, own, ages := ticks - cases.begins[own])
            yield others, cases.begins[others] + ages
        if not is_usual:
            others = _other_cases(cases, own, left := cases.ends[own] - ticks)
            yield others, cases.ends[others] - left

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


@kernel
def _hits_at_random(
    asking: Counts, spans: _Columns, target: _Columns, low: int, high: int, grid: int
) -> float:
    """The sum over some sequences of the share of their moments that would be hits."""
    (own, ticks), hits, share, j = target, 0.0, 0.0, 0
    for i in range(len(asking)):
        if not i or asking[i] != asking[i - 1]:
            j = 0 if i and asking[i] < asking[i - 1] else j
            begin, covered, passed = spans[0][asking[i]], 0, 0
            length = (spans[1][asking[i]] - begin) // grid + 1
            while j < len(own) and own[j] <= asking[i]:
                if own[j] == asking[i]:
                    time = (ticks[j] - begin) // grid
                    stop = max(0, min(time + -low // grid + 1, length))
                    covered, passed = (
                        covered + max(0, stop - max(time - high // grid, passed)),
                        stop,
                    )
                j += 1
            share = covered / length
        hits += share
    return hits


def _clearly_above(means: Floats, plain: Floats, counts: Counts) -> bool:
    """Whether a set's means exceed those of the random moments by two Poisson standard errors.

    If fewer than a fifth of the trials have any surrogate in it, it says nothing.
    """
    if 5 * np.count_nonzero(has := counts > 0) < len(counts):
        return False
    variance = (means[has] / counts[has] + plain[has] / len(_SHIFTS)).sum()
    return bool((means - plain)[has].sum() > 2 * sqrt(variance))


def _log_p(real: Counts, surrogates: Counts, usable: Flags, blocks: _Blocks) -> float:
    """A permutation test by blocks, in which each trial could have been any of its surrogates.

    The blocks are winsorised at their median, so that a few upsets do not decide. It gives the
    mid-p of the binomial with the same mean and variance, on Kish's effective number of blocks.
    That is exact for rare hits, and with one surrogate it is the sign test. No surrogates are
    perfect, so an excess of less than a small share of their hits counts for nothing.
    """
    sums, weights = np.zeros((len(surrogates) + 1, len(real))), np.zeros((2, len(real)))
    filled, excess, expected = _sum_blocks(real, surrogates, usable, blocks.numbers, sums, weights)
    if excess <= SMALL_EFFECT * expected + TIE:
        return 0.0
    sums, (trials, moments) = sums[:, :filled], weights[:, :filled]
    ranges = sums.max(axis=0) - sums.min(axis=0)
    sums /= np.maximum(ranges, np.sort(ranges)[-1 - np.count_nonzero(ranges > TIE) // 2])
    variances = (sums**2).sum(axis=0) * trials / moments
    size, p = round(variances.sum() ** 2 / (variances @ variances)), trials.sum() / moments.sum()
    z_score = sums[0].sum() / sqrt(variances.sum() / (1 + blocks.overlap))
    wins = min(size, round(size * p + z_score * sqrt(size * p * (1 - p))))
    beyond = log_binomial(wins + 1, size, p) if wins < size else -np.inf
    return float(np.logaddexp(log_binomial(wins, size, p), beyond) - np.log(2))


@kernel
def _sum_blocks(
    real: Counts, surrogates: Counts, usable: Flags, numbers: Counts, sums: Floats, weights: Floats
) -> tuple[int, float, float]:
    """By block, the deviations of trials and surrogates from each trial's mean, and their numbers.

    Only trials with a surrogate and any hit count. It returns how many blocks have one, the trials'
    excess over their surrogates, and the hits that those lead one to expect.
    """
    block, number, excess, expected = -1, -1, 0.0, 0.0
    for i in range(len(real)):
        count = hits = 0
        for k in range(len(surrogates)):
            count, hits = count + usable[k, i], hits + usable[k, i] * surrogates[k, i]
        if count and hits + real[i]:
            block, number = block + (numbers[i] != number), numbers[i]
            excess, expected = excess + real[i] - hits / count, expected + min(hits / count, 1.0)
            mean = (hits + real[i]) / (count + 1)
            sums[0, block] += real[i] - mean
            for k in range(len(surrogates)):
                sums[k + 1, block] += usable[k, i] * (surrogates[k, i] - mean)
            weights[0, block] += 1
            weights[1, block] += count + 1
    return block + 1, excess, expected


def golden(size: int) -> Floats:
    """Shares that are spread as if at random: the golden ratio sequence, which needs no seed."""
    return np.arange(size, dtype=np.float64) * 0.6180339887498949 % 1


def _other_cases(cases: _Cases, own: Counts, lengths: Counts) -> Counts:
    """For each trial, a column of other sequences that last so long, with -1 for any lacking."""
    shorter = np.searchsorted(cases.lengths, lengths.clip(0))
    shares = golden(len(own) * len(_SHIFTS)).reshape(len(own), -1).T
    positions = shorter + (shares * (len(cases.lengths) - shorter)).astype(np.int64)
    others = np.append(cases.by_length, -1)[positions]
    return np.where(others == own, -1, others)


def concentration(sequence: Counts) -> tuple[int, float]:
    """In how many sequences some hits lie, and the share of them in the one that has most."""
    counts = np.unique(sequence, return_counts=True)[1]
    return len(counts), float(counts.max(initial=0)) / max(1, len(sequence))
