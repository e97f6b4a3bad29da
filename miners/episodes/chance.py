"""The time-shift test: whether events meet more often than surrogates shifted in time do."""

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from math import ceil
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.moments import DAY
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.flood_controls import FloodControls, has_common_floods
from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream
from fourfold.miners.chance.surrogates import SHIFTS, Surrogates, Trials
from fourfold.miners.episodes.levels import WORK_OF_A_JOB, batches
from fourfold.miners.episodes.timeline import EpisodePoints, PointLists, Timeline, size_of
from fourfold.miners.episodes.trials import (
    MARGIN,
    EventArrays,
    Shifts,
    TimedOccurrences,
    compare_with_shifts,
    count_hits_by_class,
)
from fourfold.miners.episodes.windows import Occurrences, minimal_occurrences
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Floats, distinct_rows, grouped
from fourfold.runtime.jit import kernel
from fourfold.runtime.threads import in_threads

LEVEL = 0.01
"""The family-wise error rate for the patterns of one size. The four sizes of a default search then
stay within ``ALPHA`` together."""

Evidence: TypeAlias = NDArray[np.void]
EVIDENCE = np.dtype(
    [(name, np.int64) for name in ("window", "trials", "hits", "cases", "weakest")]
    + [(name, np.float64) for name in ("expected", "log_p", "delay", "tests")]
)
"""``weakest`` is the episode's class with the greatest p-value, and ``delay`` is a mean.
``tests`` is the size of the family in which it passed, or 0 if it was tested by itself."""

_CLOCK = (1, 3, 10, 30, 120, 300, 900, 3600, 3 * 3600, 8 * 3600, DAY, 3 * DAY, 10 * DAY)
"""The windows for a log in seconds: round times, each about three times the last."""


def excess(evidence: Evidence) -> Floats:
    """The hits beyond those expected by chance."""
    hits: Floats = evidence["hits"] - evidence["expected"]
    return hits


class ShiftTest:
    """Tests episodes and rules on one log against time-shifted surrogates. Windows are in ticks."""

    def __init__(self, log: Log, timeline: Timeline, threads: int | None = None) -> None:
        self._log, self.timeline, self._threads = log, timeline, threads
        ticks = log.ticks - log.ticks[log.starts[log.sequence]]
        self._events = EventArrays(log.starts.astype(np.int64), ticks, log.codes)
        self._streams = log.derived(ClassStreams)
        self._surrogates = log.derived(Surrogates)
        self._controls = lru_cache(1)(partial(FloodControls, self._streams))
        self._reach = lru_cache(1)(timeline.reach)
        self._singles = self._in_ticks(Occurrences(*timeline.index, timeline.index.points))

    def windows(self, limit: int = INFINITE) -> list[int]:
        """Round windows from the log's shortest gaps to an eighth of a sequence, or to a limit."""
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

    def together(self, episodes: Counts, span: int, limit: float | None = None) -> Evidence:
        """The evidence that each event of an episode joins the others in the span beyond chance.

        This is an intersection-union test, so the weakest event counts. In a pair, the rarer class
        gives the trials. With a ``limit`` on the log p-value, a hopeless test is cut short.
        """
        rarest_first = np.argsort(self.timeline.counts[episodes], axis=1, kind="stable")
        episodes, size = np.take_along_axis(episodes, rarest_first, 1), episodes.shape[1]
        worst, rows = np.zeros(len(episodes), EVIDENCE), np.arange(len(episodes))
        worst["log_p"] = -np.inf
        for column in range(size - 1, 0 if size == 2 else -1, -1):
            found = self.joins(episodes[rows], episodes[rows, column], span, limit)
            weaker = found["log_p"] > worst["log_p"][rows]
            worst[rows[weaker]] = found[weaker]
            rows = rows if limit is None else rows[found["log_p"] <= limit]
        for row in rows.tolist():
            if limit is None or worst["log_p"][row] <= limit:
                self._confirm_episode(episodes[row], span, worst[row])
        return worst

    def joins(self, sets: Counts, events: Counts, span: int, limit: float | None) -> Evidence:
        """The evidence that one given event of each episode joins the others."""
        rest = sets[sets != events[:, None]].reshape(len(sets), sets.shape[1] - 1)
        found = self._run_tests(rest, events[:, None], span, span, False, limit)
        found["weakest"] = events
        return found

    def follows(
        self, xs: Counts, ys: Counts, span: int, gap: int, limit: float | None = None
    ) -> Evidence:
        """The evidence that Y begins within the gap after X beyond chance.

        It must also begin there more often than before X.
        """
        evidence = self._run_tests(xs, ys, span, gap, True, limit)
        for row in np.flatnonzero(evidence["log_p"] <= (limit or 0)).tolist():
            self._confirm(xs[row], ys[row], span, gap, evidence[row])
            if xs.shape[1] == ys.shape[1] == 1:
                self._confirm_in_floods(xs[row, 0], ys[row, 0], gap, evidence[row])
        return evidence

    def _confirm_episode(self, episode: Counts, span: int, evidence: np.void) -> None:
        """Test the weakest event, or both of a pair, against the other sets of surrogates."""
        weakest = episode == evidence["weakest"]
        self._confirm(episode[~weakest], episode[weakest], span, None, evidence)
        if len(episode) == 2:
            self._confirm(episode[weakest], episode[~weakest], span, None, evidence)
            self._confirm_in_floods(episode[0], episode[1], span, evidence)

    def _confirm_in_floods(self, x: int, y: int, window: int, evidence: np.void) -> None:
        if self._has_floods:
            _weaken(evidence, *self._controls(window).log_p(int(x), int(y), MARGIN))

    def _confirm(self, x: Counts, y: Counts, span: int, gap: int | None, evidence: np.void) -> None:
        """Weaken the evidence if surrogates that preserve a confounder have clearly more hits."""
        (begins, ends), (target, _) = self._listed(x, span), self._listed(y, span)
        pauses = np.where(
            ends.gaps()[:-1] == INFINITE, INFINITE, begins.ticks - np.roll(ends.ticks, 1)
        )
        first = pauses > (2 * span if gap is None else gap)
        moments, lengths = ends[first], (ends.ticks - begins.ticks)[first]
        trials = Trials.of(moments, *((-span, span - lengths) if gap is None else (1, gap)))
        classes = [z for z in (*x.tolist(), *y.tolist()) if z >= 0]
        chance = self._surrogates.chance(trials, target, classes)
        if not chance.local:
            log_p = chance.log_p(trials.hits(target), MARGIN)
            _weaken(evidence, log_p, chance.rate if len(moments) == evidence["trials"] else 0.0)

    @cached_property
    def _has_floods(self) -> bool:
        return has_common_floods(self._streams, self.windows())

    def _listed(self, episode: Counts, span: int) -> tuple[EventStream, EventStream]:
        """Where each minimal occurrence begins and ends, in the log's own times."""
        if size_of(episode) == 1:
            return self._streams[int(episode[0])], self._streams[int(episode[0])]
        found, _ = self._occurrences(episode[None], self._reach(span))
        start = self._streams.begins[found.sequence]
        begins, ends = start + found.begins, start + found.ends
        return EventStream(found.sequence, begins), EventStream(found.sequence, ends)

    def _run_tests(
        self, xs: Counts, ys: Counts, span: int, window: int, ordered: bool, limit: float | None
    ) -> Evidence:
        evidence = np.zeros(len(xs), EVIDENCE)
        evidence["window"] = window
        if not len(xs):
            return evidence
        reach, tests = self._reach(span), list(self._shifts(window, ordered))

        def run(rows: Codes, stop: Any) -> Evidence:
            found, which = evidence[rows], np.arange(len(rows))
            (anchors, x), (targets, y) = (self._occurrences(z[rows], reach) for z in (xs, ys))
            if limit is not None and ys.shape[1] == 1:
                which = self._screen_pairs(tests[0], anchors, x, y)
            found["log_p"][which] = -np.inf
            for test in tests:
                out, cursors = np.zeros((len(which), 6)), np.zeros(len(SHIFTS) + 1, np.int64)
                compare_with_shifts(test, anchors, x[which], targets, y[which], cursors, out)
                for name, values in zip(
                    ("trials", "hits", "expected", "log_p", "delay", "cases"), out.T, strict=True
                ):
                    found[name][which] = np.maximum(found[name][which], values)
            return found

        order, rarest = np.lexsort(xs.T), self.timeline.rarest
        jobs = batches(order, (rarest(xs) + rarest(ys) // 8)[order], WORK_OF_A_JOB)
        found = in_threads("Testing against chance", run, jobs, self._threads)
        evidence[order] = np.concatenate(list(found))
        return evidence

    def _screen_pairs(
        self, test: Shifts, anchors: TimedOccurrences, xs: Counts, classes: Counts
    ) -> Codes:
        """The pairs that are worth the full test: significant, uncorrected, on two surrogates."""
        trials, hits, shifted = counts = np.zeros((3, len(xs)))
        for rows in grouped(xs):
            out = np.zeros((3, len(self._log.classes)), np.int64)
            trials[rows] = count_hits_by_class(
                test, anchors, xs[rows[0]], self._events, out[2], out
            )
            counts[1:, rows] = out[:2, classes[rows]]
        mean, critical = (hits + shifted) / 3, Family(1, LEVEL).critical_z
        error = np.sqrt(1.5 * mean * (1 - mean / np.maximum(trials, 1)))
        return np.flatnonzero((hits >= FEWEST) & (hits - shifted / 2 > critical * error))

    def _shifts(self, window: int, ordered: bool) -> Iterator[Shifts]:
        """Shifts by a few windows, then by whole days or weeks, which preserve a timetable."""
        timeline, grid = self.timeline, self.timeline.resolution
        mean_gap = timeline.lengths // np.maximum(np.diff(timeline.starts) - 1, 1)
        lengths = timeline.lengths + _round_up(2 * mean_gap + 1, grid)
        shifts = np.outer(_round_up(max(window, 1), grid) % lengths, SHIFTS)
        yield Shifts(window, ordered, lengths, shifts % lengths[:, None])
        day = DAY * self._log.per_unit
        if (long := np.flatnonzero(timeline.lengths >= 4 * day)).size:
            period = np.where(timeline.lengths[long] >= 56 * day, 7 * day, day)
            lengths = lengths.copy()
            lengths[long] = _round_up(timeline.lengths[long] + 1, period)
            step = _round_up(int(SHIFTS[0]) * max(window, 1), period)
            shifts[long] = np.outer(step % lengths[long], (1, -1, 2, -2, 3, -3))
            yield Shifts(window, ordered, lengths, shifts % lengths[:, None])

    def _occurrences(self, episodes: Counts, reach: Counts) -> tuple[TimedOccurrences, Counts]:
        """The minimal occurrences of the distinct episodes, and which of those each row is."""
        if episodes.shape[1] == 1:
            return self._singles, episodes[:, 0]
        distinct, which = distinct_rows(episodes)
        most = int((self.timeline.rarest(distinct) * episodes.shape[1]).sum())
        out = Occurrences(np.zeros(len(distinct) + 1, np.int64), *np.empty((2, most), np.int64))
        found, latest = EpisodePoints.allocate(len(reach)), np.empty(64, np.int64)
        _list_occurrences(self.timeline.index, reach, distinct, found, latest, out)
        return self._in_ticks(out), which.astype(np.int64)

    def _in_ticks(self, occurrences: Occurrences) -> TimedOccurrences:
        first, ticks = occurrences.first, self.timeline.ticks
        begins, ends = occurrences.begins[: first[-1]], occurrences.ends[: first[-1]]
        return TimedOccurrences(first, ticks[begins], ticks[ends], self.timeline.sequence[begins])


def _weaken(evidence: np.void, log_p: float, rate: float) -> None:
    evidence["log_p"] = max(evidence["log_p"], log_p)
    evidence["expected"] = max(evidence["expected"], rate * evidence["trials"])


def _round_up(ticks: Any, step: Any) -> Any:
    return -(-ticks // step) * step


@kernel
def _list_occurrences(
    index: PointLists,
    reach: Counts,
    episodes: Counts,
    found: EpisodePoints,
    latest: Counts,
    out: Occurrences,
) -> None:
    for row in range(len(episodes)):
        episode, start = episodes[row, : size_of(episodes[row])], out.first[row]
        out.first[row + 1] = start + minimal_occurrences(index, reach, episode, found, latest)
        for i in range(out.first[row + 1] - start):
            out.begins[start + i], out.ends[start + i] = found.masks[i], found.at[i]
