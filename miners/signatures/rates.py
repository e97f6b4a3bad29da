"""A chain's instances and predictions, with its anticipation (precision) and cover (recall)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fourfold.miners.chance.sequences import Neighbours, with_neighbours
from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream, occurrences
from fourfold.miners.chance.surrogates import Chance, Evidence, Trials, concentration
from fourfold.miners.signatures.model import USEFUL, Score, TimedLink, steps_of
from fourfold.runtime.arrays import Counts, Flags, Floats


def chance_of(streams: ClassStreams, moments: EventStream, link: TimedLink) -> Evidence:
    """The test of whether a link's target follows some events of its source beyond chance."""
    log = streams.log
    codes = [x for x in map(log.code, (*link.sources, link.target)) if x is not None]
    trials, target = Trials.of(moments, *link.window(log)), targets_of(streams, link)
    return log.derived(Chance).test(trials, target, codes)


def targets_of(streams: ClassStreams, link: TimedLink) -> EventStream:
    """The events that a link announces: those of its target that come after its quiet time."""
    events = streams.named(link.target)
    return events.bursts(streams.log.to_ticks(link.quiet))[0] if link.quiet else events


def followed(streams: ClassStreams, moments: EventStream, link: TimedLink) -> Flags:
    """Which of some moments a link's target follows within its window."""
    return targets_of(streams, link).within(moments, *link.window(streams.log)) > 0


def triggers(streams: ClassStreams, link: TimedLink) -> EventStream:
    """The moments at which a link's sources have all come within its span, under its condition."""
    parts = [streams.named(x) for x in link.sources]
    if link.condition:
        fits = streams.meets(link.condition)
        parts = [x[fits[streams.rows(name)]] for name, x in zip(link.sources, parts, strict=True)]
    return occurrences(parts, streams.log.to_ticks(link.span))[1]


class PathScorer:
    """Scores paths on one log. A path's target may be a group.

    With ``neighbours``, a single link is a hit also if its target comes on one of those.
    """

    def __init__(self, streams: ClassStreams, neighbours: Neighbours = ()) -> None:
        log = streams.log
        spread = log.derived(with_neighbours, tuple(neighbours)) if neighbours and log else None
        self.near = streams if spread is None else spread.derived(ClassStreams)
        self.streams, self._ends = streams, lru_cache(64)(self._instances)
        self._groups: dict[str, PathScorer] = {}

    def of(self, target: str) -> "PathScorer":
        """The scorer of the log in which a target is one class."""
        log = self.streams.log
        if target not in self._groups and (grouped := log.with_group(target)) is not log:
            self._groups[target] = PathScorer(grouped.derived(ClassStreams))
        return self._groups.get(target, self)

    def lacks(self, path: Sequence[TimedLink]) -> list[str]:
        """The classes of a path, and the column of its condition, that the log does not have."""
        log, condition = self.of(path[-1].target).streams.log, path[0].condition
        absent = [x for step in steps_of(path) for x in step if log.code(x) is None]
        if condition and log.details.column(condition.attribute) is None:
            absent.append(condition.attribute)
        return absent

    def predictions(self, path: Sequence[TimedLink]) -> EventStream:
        """The distinct last events of the instances of a path without its last link."""
        return self.of(path[-1].target)._predictions(path)[0]

    def score(self, path: Sequence[TimedLink], settled: bool = False) -> Score:
        """A path's score. ``settled`` omits predictions that the log ends too soon to judge."""
        streams, last = self.streams, path[-1]
        if (own := self.of(last.target)) is not self:
            return own.score(path, settled)
        made, ways = self._predictions(path)
        near, (low, high) = targets_of(self.near, last), last.window(streams.log)
        target, delays = targets_of(streams, last), near.delay_after(made, low)
        if settled:
            judged = (delays <= high) | (made.ticks + high <= streams.last)
            made, ways, delays = made[judged], ways[judged], delays[judged]
        leads = delays[delays <= high]
        reaching = made if self.near is streams else triggers(self.near, last)
        reached = _count_instances(target, reaching, np.resize(ways, len(reaching)), low, high)
        chance = streams.log.derived(Chance).rate(made, near, low, high)
        evidence = chance_of(self.near, made, last)
        cases, top_share = concentration(made.sequence[delays <= high])
        return Score(
            predictions=len(made),
            hits=len(leads),
            targets=len(target),
            covered=int(np.count_nonzero(reached)),
            chance=chance,
            matched_chance=evidence.matched if evidence.matched > chance + USEFUL else None,
            log_p=evidence.log_p,
            lead_time=float(np.median(leads)) / streams.log.per_unit if len(leads) else None,
            instances=float(reached.sum()),
            partial_instances=float(ways.sum()),
            cases=cases,
            top_share=top_share,
        )

    def leads(self, path: Sequence[TimedLink]) -> Floats:
        """The delay from each true prediction to the target."""
        delays = self.delays(path)
        return delays[delays < INFINITE] / self.streams.log.per_unit

    def hits(self, path: Sequence[TimedLink]) -> Flags:
        """Which predictions come true."""
        return self.delays(path) < INFINITE

    def delays(self, path: Sequence[TimedLink]) -> Counts:
        """By prediction, the ticks until the target comes in the window, or else INFINITE."""
        streams = self.of(path[-1].target).near
        low, high = path[-1].window(streams.log)
        delays = targets_of(streams, path[-1]).delay_after(self.predictions(path), low)
        return np.where(delays <= high, delays, INFINITE)

    def _predictions(self, path: Sequence[TimedLink]) -> tuple[EventStream, Floats]:
        if len(path) > 1:
            return self._ends(tuple(path[:-1]), path[-1].source)
        made = triggers(self.streams, path[0])
        return made, np.ones(len(made))

    def _instances(self, path: tuple[TimedLink, ...], end: str) -> tuple[EventStream, Floats]:
        """The events that end an instance, and how many instances each ends."""
        own, (earlier, ways) = self.streams.named(end), self._predictions(path)
        reached = _count_instances(own, earlier, ways, *path[-1].window(self.streams.log))
        return own[reached > 0], reached[reached > 0]


def _count_instances(
    later: EventStream, earlier: EventStream, ways: Floats, low: int, high: int
) -> Floats:
    start: Counts = earlier.until(later, -max(high, low - 1) - 1)
    stop = earlier.until(later, -low)
    sums = np.concatenate([[0], np.cumsum(ways)])
    # Past 2**53 instances the sums lose digits, but no event may lose its only instance.
    reached: Floats = np.maximum(sums[stop] - sums[start], stop - start)
    return reached
