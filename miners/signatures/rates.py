"""Instances, predictions, and the rates of anticipation, cover and chance."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import sqrt

import numpy as np

from fourfold.miners.signatures.model import Score, TimedLink
from fourfold.miners.signatures.tracks import Track, Tracks
from fourfold.miners.statistics.exact import log_fisher
from fourfold.runtime.arrays import Counts, Floats

SHIFTS = (-20, -12, -6, 6, 12, 20)
"""In windows."""
DAYS = (-7, -2, -1, 1, 2, 7)


def chance_hits(
    tracks: Tracks, moments: Track, target: Track, low: int, high: int
) -> tuple[int, int]:
    """How many shifted copies of some moments the target follows within a window, of how many.

    Where the target clearly keeps the same hours, the copies are those on other days.
    """

    def copies(shifts: Iterable[int]) -> tuple[int, int]:
        hits = tried = 0
        for shift in shifts:
            first, last = tracks.first - shift, tracks.last - shift - high
            inside = (moments.ticks >= first) & (moments.ticks <= last)
            followed = target.within(moments, shift + low, shift + high) > 0
            hits += int(np.count_nonzero(followed & inside))
            tried += int(np.count_nonzero(inside))
        return hits, tried

    hits, tried = copies(x * high for x in SHIFTS)
    if not tried:  # The window is a good part of the log, so only nearer copies fit.
        hits, tried = copies(x * high for x in (-2, -1, 1, 2))
    if not tried:  # Every copy lies outside the log, where nothing happens.
        return 0, len(SHIFTS) * len(moments)
    if high - low < (day := 86400 * tracks.log.per_unit) < tracks.last - tracks.first:
        daily, days = copies(x * day for x in DAYS)
        expected = hits / tried * days
        if daily > expected + 3 * sqrt(2 * expected + 1):
            return daily, days
    return hits, tried


class PathScorer:
    """Scores paths on one log."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self._ends = lru_cache(64)(self._instances)

    def predictions(self, path: Sequence[TimedLink]) -> Track:
        """The distinct last events of the instances of a path without its last link."""
        return self._ends(tuple(path[:-1]), path[-1].source)[0]

    def score(self, path: Sequence[TimedLink], settled: bool = False) -> Score:
        """A path's score. ``settled`` omits predictions that the log ends too soon to judge."""
        tracks, last = self.tracks, path[-1]
        made, ways = self._ends(tuple(path[:-1]), last.source)
        target, (low, high) = tracks.named(last.target), last.window(tracks.log)
        delays = target.delay_after(made, low)
        if settled:
            judged = (delays <= high) | (made.ticks + high <= tracks.last)
            made, ways, delays = made[judged], ways[judged], delays[judged]
        leads = delays[delays <= high]
        reached = _count_instances(target, made, ways, low, high)
        lucky, tried = chance_hits(tracks, made, target, low, high)
        return Score(
            predictions=len(made),
            hits=len(leads),
            targets=len(target),
            covered=int(np.count_nonzero(reached)),
            chance=lucky / tried if tried else 0.0,
            log_p=self._log_p(made, target, low, high, (lucky, tried)),
            lead_time=float(np.median(leads)) / tracks.log.per_unit if len(leads) else None,
            instances=float(reached.sum()),
            partial_instances=float(ways.sum()),
        )

    def leads(self, path: Sequence[TimedLink]) -> Floats:
        """The delay from each true prediction to the target."""
        low, high = path[-1].window(self.tracks.log)
        delays = self.tracks.named(path[-1].target).delay_after(self.predictions(path), low)
        return delays[delays <= high] / self.tracks.log.per_unit

    def _log_p(
        self, made: Track, target: Track, low: int, high: int, chance: tuple[int, int]
    ) -> float:
        firsts, _ = made.bursts(high - low)
        hits = int(np.count_nonzero(target.within(firsts, low, high)))
        if len(firsts) < len(made):
            chance = chance_hits(self.tracks, firsts, target, low, high)
        return log_fisher(hits, len(firsts) - hits, chance[0], chance[1] - chance[0])

    def _instances(self, path: tuple[TimedLink, ...], end: str) -> tuple[Track, Floats]:
        """The events that end an instance, and how many instances each ends."""
        own = self.tracks.named(end)
        if not path:
            return own, np.ones(len(own))
        earlier, ways = self._ends(path[:-1], path[-1].source)
        reached = _count_instances(own, earlier, ways, *path[-1].window(self.tracks.log))
        return own[reached > 0], reached[reached > 0]


def _count_instances(later: Track, earlier: Track, ways: Floats, low: int, high: int) -> Floats:
    start: Counts = earlier.until(later, -max(high, low - 1) - 1)
    stop = earlier.until(later, -low)
    sums = np.concatenate([[0], np.cumsum(ways)])
    # Past 2**53 instances the sums lose digits, but no event may lose its only instance.
    reached: Floats = np.maximum(sums[stop] - sums[start], stop - start)
    return reached
