"""Instances, predictions, and the rates of anticipation, cover and chance."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fourfold.miners.chance.copies import Chance, Luck, Trials
from fourfold.miners.chance.tracks import NEVER, Track, Tracks
from fourfold.miners.signatures.model import Score, TimedLink, steps_of
from fourfold.runtime.arrays import Counts, Floats


def luck_of(chance: Chance, moments: Track, link: TimedLink) -> Luck:
    """How often a link's target follows copies of some events of its source."""
    tracks, log = chance.tracks, chance.tracks.log
    trials, target = Trials.of(moments, *link.window(log)), tracks.named(link.target)
    codes = map(log.code, (*link.sources, link.target))
    return chance.luck(trials, target, [x for x in codes if x is not None])


def triggers(tracks: Tracks, link: TimedLink) -> Track:
    """The moments at which a link's sources have all come within its span, under its condition."""
    parts = [tracks.named(x) for x in link.sources]
    if link.condition:
        fits = tracks.meets(link.condition)
        parts = [x[fits[tracks.rows(name)]] for name, x in zip(link.sources, parts, strict=True)]
    if len(parts) == 1:
        return parts[0]
    either, span = Track.merged(parts), tracks.log.to_ticks(link.span)
    return either[np.all([x.within(either, -span, 0) > 0 for x in parts], axis=0)]


class PathScorer:
    """Scores paths on one log. A path's target may be a group."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks, self.chance = tracks, tracks.log.derived(Chance)
        self._ends = lru_cache(64)(self._instances)
        self._groups: dict[str, PathScorer] = {}

    def of(self, target: str) -> "PathScorer":
        """The scorer of the log in which a target is one class."""
        log = self.tracks.log
        if target not in self._groups and (grouped := log.with_group(target)) is not log:
            self._groups[target] = PathScorer(grouped.derived(Tracks))
        return self._groups.get(target, self)

    def lacks(self, path: Sequence[TimedLink]) -> list[str]:
        """The classes of a path, and the column of its condition, that the log does not have."""
        log, condition = self.of(path[-1].target).tracks.log, path[0].condition
        absent = [x for step in steps_of(path) for x in step if log.code(x) is None]
        if condition and log.details.column(condition.attribute) is None:
            absent.append(condition.attribute)
        return absent

    def predictions(self, path: Sequence[TimedLink]) -> Track:
        """The distinct last events of the instances of a path without its last link."""
        return self.of(path[-1].target)._predictions(path)[0]

    def score(self, path: Sequence[TimedLink], settled: bool = False) -> Score:
        """A path's score. ``settled`` omits predictions that the log ends too soon to judge."""
        tracks, last = self.tracks, path[-1]
        if (own := self.of(last.target)) is not self:
            return own.score(path, settled)
        made, ways = self._predictions(path)
        target, (low, high) = tracks.named(last.target), last.window(tracks.log)
        delays = target.delay_after(made, low)
        if settled:
            judged = (delays <= high) | (made.ticks + high <= tracks.last)
            made, ways, delays = made[judged], ways[judged], delays[judged]
        leads = delays[delays <= high]
        reached = _count_instances(target, made, ways, low, high)
        luck = luck_of(self.chance, made, last)
        return Score(
            predictions=len(made),
            hits=len(leads),
            targets=len(target),
            covered=int(np.count_nonzero(reached)),
            chance=luck.rate,
            log_p=self._log_p(made, last, luck),
            lead_time=float(np.median(leads)) / tracks.log.per_unit if len(leads) else None,
            instances=float(reached.sum()),
            partial_instances=float(ways.sum()),
        )

    def leads(self, path: Sequence[TimedLink]) -> Floats:
        """The delay from each true prediction to the target."""
        delays = self.delays(path)
        return delays[delays < NEVER] / self.tracks.log.per_unit

    def delays(self, path: Sequence[TimedLink]) -> Counts:
        """By prediction, the ticks until the target comes in the window, or else NEVER."""
        tracks = self.of(path[-1].target).tracks
        low, high = path[-1].window(tracks.log)
        delays = tracks.named(path[-1].target).delay_after(self.predictions(path), low)
        return np.where(delays <= high, delays, NEVER)

    def _predictions(self, path: Sequence[TimedLink]) -> tuple[Track, Floats]:
        if len(path) > 1:
            return self._ends(tuple(path[:-1]), path[-1].source)
        made = triggers(self.tracks, path[0])
        return made, np.ones(len(made))

    def _log_p(self, made: Track, link: TimedLink, luck: Luck) -> float:
        low, high = link.window(self.tracks.log)
        firsts, _ = made.bursts(high - low)
        hits = int(np.count_nonzero(self.tracks.named(link.target).within(firsts, low, high)))
        if len(firsts) < len(made):
            luck = luck_of(self.chance, firsts, link)
        return luck.log_p(hits, len(firsts))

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
