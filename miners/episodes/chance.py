"""Whether events meet more often than chance has them, judged by copies shifted in time.

A *trial* is an occurrence of some events that does not closely follow another, so a burst counts
once. It is a *hit* if the other events are there too. Each trial is also moved to six other
times in its own sequence, which is closed to a circle for that. If the real time is nothing
special, it is any one of the seven: that holds for busy and quiet devices or months alike.
"""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fourfold.miners.arrays import Counts, Floats, distinct_rows
from fourfold.miners.data.log import Log
from fourfold.miners.episodes.timeline import FOR_EVER, Gathered, Index, Timeline, size_of
from fourfold.miners.episodes.windows import Occurrences, minimal_occurrences
from fourfold.miners.jit import in_threads, inner, kernel
from fourfold.miners.statistics import log_binomial

SHIFTS = (6, -6, 12, -12, 20, -20)
"""In windows."""
MARGIN = 1.25
"""The odds of a hit must be more than this many times those of the copies."""
LEAST_HITS = 5

Evidence: TypeAlias = NDArray[np.void]
EVIDENCE = np.dtype(
    [(name, np.int64) for name in ("window", "trials", "hits", "weakest")]
    + [(name, np.float64) for name in ("expected", "log_p", "delay")]
)
"""``weakest`` is the class of an episode that the trials look for. ``delay`` is a mean."""

_DAY = 86_400
_CLOCK = (1, 3, 10, 30, 120, 300, 900, 3600, 3 * 3600, 8 * 3600, _DAY, 3 * _DAY, 10 * _DAY)
_OCCURRENCES_OF_A_JOB = 2_000_000


class _Circles(NamedTuple):
    """By sequence: its length as a circle, and the shifts."""

    lengths: Counts
    shifts: Counts


class _Points(NamedTuple):
    ticks: Counts
    sequence: Counts


def excess(evidence: Evidence) -> Floats:
    hits: Floats = evidence["hits"] - evidence["expected"]
    return hits


class Chance:
    """The tests on one log. Windows are in ticks."""

    def __init__(self, log: Log, timeline: Timeline, threads: int | None = None) -> None:
        self._log, self.timeline, self._threads = log, timeline, threads

    def windows(self, limit: int = FOR_EVER) -> list[int]:
        """Round windows, each about thrice the last, that suit the log. A limit is the last."""
        usual = [x for x in self._series if x < limit]
        return [*usual, limit] if self.timeline.limits(limit) else usual

    @cached_property
    def _series(self) -> list[int]:
        timeline, log = self.timeline, self._log
        gaps = np.diff(timeline.ticks)
        if not (gaps > 0).any():
            return []
        shortest = max(timeline.resolution, np.quantile(gaps[gaps > 0], 0.02) / 3)
        longest = max(shortest, np.median(timeline.lengths[timeline.sequence]) / 8)
        series = [x * 10**power for power in range(18) for x in (1, 3)]
        if log.in_seconds:
            series = [x for x in series if x < log.per_unit] + [x * log.per_unit for x in _CLOCK]
        fitting = [x for x in series if shortest <= x <= longest] or [ceil(shortest)]
        return [0] * (len(log) > len(timeline)) + fitting

    def together(self, episodes: Counts, span: int, hopeful: bool = True) -> Evidence:
        """Whether each event of an episode joins the others within the span beyond chance.

        The evidence is that on the weakest event. Of two, the rarer gives the trials. With
        ``hopeful``, a test that is clearly failing is cut short, and has no counts.
        """
        rarest_first = np.argsort(self.timeline.counts[episodes], axis=1, kind="stable")
        episodes, size = np.take_along_axis(episodes, rarest_first, 1), episodes.shape[1]
        worst, rows = np.zeros(len(episodes), EVIDENCE), np.arange(len(episodes))
        worst["log_p"] = -np.inf
        for column in range(size - 1, 0 if size == 2 else -1, -1):
            rest, event = np.delete(episodes[rows], column, axis=1), episodes[rows, column]
            found = self._tested(rest, event[:, None], span, span, False, hopeful)
            found["weakest"] = event
            weaker = found["log_p"] > worst["log_p"][rows]
            worst[rows[weaker]] = found[weaker]
            rows = rows[found["log_p"] < 0] if hopeful else rows
        return worst

    def follows(
        self, xs: Counts, ys: Counts, span: int, gap: int, hopeful: bool = True
    ) -> Evidence:
        """Whether Y begins within the gap after X beyond chance, and more often than before X."""
        return self._tested(xs, ys, span, gap, True, hopeful)

    def _tested(
        self, xs: Counts, ys: Counts, span: int, window: int, ordered: bool, hopeful: bool
    ) -> Evidence:
        timeline, evidence = self.timeline, np.zeros(len(xs), EVIDENCE)
        evidence["window"] = window
        if not len(xs):
            return evidence
        reach, points = timeline.reach(span), _Points(timeline.ticks, timeline.sequence)
        near, *others = self._circles(window)

        def run(rows: Counts, stop: Any) -> Evidence:
            found = evidence[rows]
            (anchors, x), (targets, y) = (self._occurrences(z[rows], reach) for z in (xs, ys))

            def tried(circles: _Circles, which: Counts) -> Floats:
                out, cursors = np.zeros((len(which), 5)), np.zeros(len(SHIFTS) + 1, np.int64)
                lists = anchors, x[which], targets, y[which]
                _try(points, circles, *lists, window, ordered, cursors, out)
                return out.T

            which = np.arange(len(rows))
            if hopeful:
                _, hits, once, *_ = tried(_Circles(near.lengths, near.shifts[:, :1].copy()), which)
                which = which[(hits >= LEAST_HITS) & (hits - once > np.sqrt(hits + once))]
            found["log_p"][which] = -np.inf
            for circles in (near, *others):
                trials, hits, expected, log_p, delay = tried(circles, which)
                for name, values in (("trials", trials), ("hits", hits), ("delay", delay)):
                    found[name][which] = values
                for name, values in (("expected", expected), ("log_p", log_p)):
                    found[name][which] = np.maximum(found[name][which], values)
            return found

        load = np.cumsum(self._rarest(xs) + self._rarest(ys) // 8) // _OCCURRENCES_OF_A_JOB
        jobs = np.split(np.arange(len(xs)), np.flatnonzero(np.diff(load)) + 1)
        return np.concatenate(list(in_threads("Testing against chance", run, jobs, self._threads)))

    def _circles(self, window: int) -> Iterator[_Circles]:
        """Shifts by a few windows. Then by whole days or weeks, which keep a shared timetable."""
        timeline, grid = self.timeline, self.timeline.resolution
        mean_gap = timeline.lengths // np.maximum(np.diff(timeline.starts) - 1, 1)
        lengths = timeline.lengths + _rounded_up(2 * mean_gap + 1, grid)
        shifts = np.outer(_rounded_up(max(window, 1), grid) % lengths, SHIFTS)
        yield _Circles(lengths, shifts % lengths[:, None])
        day = _DAY * self._log.per_unit
        if (long := np.flatnonzero(timeline.lengths >= 4 * day)).size:
            period = np.where(timeline.lengths[long] >= 56 * day, 7 * day, day)
            lengths = lengths.copy()
            lengths[long] = _rounded_up(timeline.lengths[long] + 1, period)
            step = _rounded_up(SHIFTS[0] * max(window, 1), period)
            shifts[long] = np.outer(step % lengths[long], (1, -1, 2, -2, 3, -3))
            yield _Circles(lengths, shifts % lengths[:, None])

    def _rarest(self, episodes: Counts) -> Counts:
        rarest: Counts = np.append(self.timeline.counts, FOR_EVER)[episodes].min(axis=1)
        return rarest

    def _occurrences(self, episodes: Counts, reach: Counts) -> tuple[Occurrences, Counts]:
        """The minimal occurrences of the distinct episodes, and which of those each row is."""
        first, points = index = self.timeline.index
        if episodes.shape[1] == 1:
            return Occurrences(first, points, points), episodes[:, 0]
        distinct, which = distinct_rows(episodes)
        room = int((self._rarest(distinct) * episodes.shape[1]).sum())
        out = Occurrences(np.zeros(len(distinct) + 1, np.int64), *np.empty((2, room), np.int64))
        _list(index, reach, distinct, Gathered.room(len(reach)), np.empty(64, np.int64), out)
        return out, which.astype(np.int64)


def _rounded_up(ticks: Any, step: Any) -> Any:
    return -(-ticks // step) * step


@kernel
def _list(
    index: Index, reach: Counts, episodes: Counts, found: Gathered, latest: Counts, out: Occurrences
) -> None:
    for row in range(len(episodes)):
        episode, start = episodes[row, : size_of(episodes[row])], out.first[row]
        out.first[row + 1] = start + minimal_occurrences(index, reach, episode, found, latest)
        for i in range(out.first[row + 1] - start):
            out.begins[start + i], out.ends[start + i] = found.masks[i], found.at[i]


@inner
def _seek(keys: Counts, begins: Counts, start: int, stop: int, value: int) -> int:
    """The first of some occurrences whose key is at least a value. It is likely to be near."""
    stride = 1
    while start + stride <= stop and keys[begins[start + stride - 1]] < value:
        start, stride = start + stride, 2 * stride
    while stride > 1:
        stride //= 2
        if start + stride <= stop and keys[begins[start + stride - 1]] < value:
            start += stride
    return start


@kernel
def _try(
    points: _Points,
    circles: _Circles,
    anchors: Occurrences,
    xs: Counts,
    targets: Occurrences,
    ys: Counts,
    window: int,
    ordered: bool,
    cursors: Counts,
    out: Floats,
) -> None:
    """For each pair: trials, hits, the hits of a copy, the log p-value, and the mean delay."""
    ticks, begins, copies = points.ticks, targets.begins, circles.shifts.shape[1]
    for row in range(len(xs)):
        trials = hits = shifted = telling = told = after = before = 0
        odds, delays, sequence, previous = 0.0, 0.0, -1, 0
        start = stop = int(targets.first[ys[row]])
        for i in range(anchors.first[xs[row]], anchors.first[xs[row] + 1]):
            begin, end = ticks[anchors.begins[i]], ticks[anchors.ends[i]]
            alone, previous = begin - previous > (window if ordered else 2 * window), end
            if points.sequence[anchors.begins[i]] != sequence:
                alone, sequence = True, points.sequence[anchors.begins[i]]
                start = _seek(points.sequence, begins, stop, targets.first[ys[row] + 1], sequence)
                stop = _seek(
                    points.sequence, begins, start, targets.first[ys[row] + 1], sequence + 1
                )
                for copy in range(copies + 1):
                    cursors[copy] = start
            trials += alone
            if not alone or start == stop:
                continue
            low, high = (end + 1, end + window) if ordered else (end - window, begin + window)
            j = cursors[copies] = _seek(ticks, begins, cursors[copies], stop, low)
            hit, others = j < stop and ticks[begins[j]] <= high, 0
            for copy in range(copies):
                circle = circles.lengths[sequence]
                moved, k = (low + circles.shifts[sequence, copy]) % circle, cursors[copy]
                k = start if k > start and ticks[begins[k - 1]] >= moved else k
                k = cursors[copy] = _seek(ticks, begins, k, stop, moved)
                nearest = ticks[begins[k]] if k < stop else ticks[begins[start]] + circle
                others += nearest - moved <= high - low
            hits, shifted = hits + hit, shifted + others
            delays += ticks[begins[j]] - end if hit else 0
            if 0 < hit + others <= copies:
                telling, told, weight = telling + 1, told + hit, MARGIN * (hit + others)
                odds += weight / (weight + copies + 1 - hit - others)
            if ordered:  # Which burst began first? Later events of a burst would favour X.
                later = hit and (j == start or ticks[begins[j]] - ticks[begins[j - 1]] > window)
                while j > start and ticks[begins[j - 1]] >= begin - window:
                    j -= 1
                earlier = j < stop and ticks[begins[j]] < begin
                earlier &= j == start or (
                    earlier and ticks[begins[j]] - ticks[begins[j - 1]] > window
                )
                after, before = after + (later > earlier), before + (earlier > later)
        # With unequal chances the tail is no heavier than with their mean (Hoeffding 1956).
        log_p = log_binomial(told, telling, odds / telling) if told >= odds + 1 else 0.0
        if ordered:
            log_p = max(log_p, log_binomial(after, after + before, 0.5))
        out[row, 0], out[row, 1], out[row, 2] = trials, hits, shifted / copies
        out[row, 3], out[row, 4] = log_p, delays / max(hits, 1)
