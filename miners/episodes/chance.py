"""Episodes and episode rules as trials, which are held against the log's model of chance."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.moments import DAY
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.meetings import meetings
from fourfold.miners.chance.streams import INFINITE, EventStream, occurrences
from fourfold.miners.chance.surrogates import Chance, Trials, concentration
from fourfold.miners.statistics.exact import log_binomial
from fourfold.runtime.arrays import Flags, Floats

_CLOCK = (1, 3, 10, 30, 120, 300, 900, 3600, 3 * 3600, 8 * 3600, DAY, 3 * DAY, 10 * DAY)
"""The windows for a log in seconds: round times, each about three times the last."""

Side: TypeAlias = tuple[int, ...]


class PatternTest(NamedTuple):
    """The counts of an episode or a rule in one window, and their test."""

    window: int
    trials: int
    hits: int
    cases: int
    weakest: int
    """The episode's class whose joining the others is counted."""
    expected: float
    log_p: float
    delay: float
    """The mean of those from a rule's antecedent to its consequent."""
    top_share: float
    tests: float = 0.0
    """The size of the family in which it passed, or 0 if it was tested by itself."""


Evidence: TypeAlias = NDArray[np.void]
EVIDENCE = np.dtype(list(PatternTest.__annotations__.items()))


def excess(evidence: Evidence) -> Floats:
    """The hits beyond those expected by chance."""
    hits: Floats = evidence["hits"] - evidence["expected"]
    return hits


class Claim(NamedTuple):
    """That ``y`` joins ``x`` within a window, or if it is ``ordered``, begins within it after."""

    x: Side
    y: Side
    window: int
    span: int
    """That of an occurrence of either side."""
    ordered: bool = False

    @property
    def delays(self) -> tuple[int, int]:
        return 1 if self.ordered else -self.window, self.window


class EpisodeTester:
    """Tests episodes and rules on one log. A burst is one trial, and windows are in ticks."""

    def __init__(self, log: Log) -> None:
        self.log, self._chance = log, log.derived(Chance)
        self._streams = self._chance.streams
        self.meetings = cache(lambda *arguments: meetings(self._streams, *arguments))
        self._listed = lru_cache(2**12)(
            lambda side, span: occurrences([self._streams[x] for x in side], span)
        )
        self.counts = lru_cache(2**16)(self._counts)
        self._shared = lru_cache(2**12)(self._first_of_bursts)

    def windows(self, limit: int = INFINITE) -> list[int]:
        """Round windows over the log's range of delays, or up to a limit."""
        log, streams = self.log, self._streams
        series = [x * 10**power for power in range(18) for x in (1, 3)]
        if log.in_seconds:
            series = [x for x in series if x < log.per_unit] + [x * log.per_unit for x in _CLOCK]
        (shortest, longest), has_ties = streams.delays, not streams.events.gaps().all()
        series = [0] * has_ties + ([x for x in series if shortest <= x <= longest] or [shortest])
        is_limited = limit < (streams.ends - streams.begins).max(initial=0)
        return [x for x in series if x < limit] + [limit] * bool(is_limited)

    def weakest(self, episode: Sequence[int], span: int) -> Claim:
        """That the least sure event of an episode joins the others. In a pair, the commoner."""
        own = sorted(episode, key=lambda x: -self.log.counts[x])
        claims = [Claim(tuple(x for x in episode if x != y), (y,), span, span) for y in own]
        return claims[0] if len(own) == 2 else max(claims, key=self._rough_log_p)

    def test(self, claim: Claim, limit: float) -> PatternTest:
        """The test against chance, of order for a rule, and for a pair against the controls too.

        Beyond a ``limit``, the log p-value is only known to be so.
        """
        trials, target = self._trials(claim), self._listed(claim.y, claim.span)[0]
        log_p, *rates = self._chance.test(trials, target, (*claim.x, *claim.y), limit)
        if len(claim.x) == len(claim.y) == 1:
            met = self.meetings(*claim.delays, limit).get(claim.x[0], {}).get(claim.y[0])
            log_p, rates = (max(log_p, met.log_p), [*rates, met.rate]) if met else (0.0, rates)
        if log_p <= limit and claim.ordered:
            log_p = max(log_p, self._chance.order(trials, self._mirrored(claim), target))
        elif log_p <= limit and len(claim.x) == 1:
            turned = self._trials(claim._replace(x=claim.y)), self._streams[claim.x[0]]
            log_p = max(log_p, self._chance.test(*turned, (*claim.y, *claim.x), limit).log_p)
        hits, size = EventStream(*trials[:2])[trials.outcomes(target) > 0], len(trials.ticks)
        delay = float(target.delay_after(hits).mean()) if claim.ordered and len(hits) else 0.0
        cases, top_share = concentration(hits.sequence)
        counts = claim.window, size, len(hits), cases, claim.y[0]
        return PatternTest(*counts, max(rates) * size, log_p, delay, top_share)

    def _counts(self, claim: Claim) -> tuple[int, int, float]:
        """The trials, the hits, and the chance rate at random moments."""
        trials, target = self._trials(claim), self._listed(claim.y, claim.span)[0]
        rate = self._chance.rate(EventStream(*trials[:2]), target, *claim.delays)
        return len(trials.ticks), int(np.count_nonzero(trials.outcomes(target))), rate

    def _rough_log_p(self, claim: Claim) -> float:
        trials, hits, rate = self.counts(claim)
        return log_binomial(hits, trials, (rate * trials + 0.5) / (trials + 1))

    def _trials(self, claim: Claim) -> Trials:
        """Those of a set are kept for its supersets. Those of all classes would fill the memory."""
        find = self._shared if len(claim.x) > 1 else self._first_of_bursts
        return find(claim._replace(y=()))

    def _first_of_bursts(self, claim: Claim) -> Trials:
        """The first occurrence of each burst of ``x``."""
        (begins, ends), (low, high) = self._listed(claim.x, claim.span), claim.delays
        first = self._breaks(claim)[:-1].nonzero()[0]
        taken = 0 if claim.ordered else ends.ticks[first] - begins.ticks[first]
        return Trials.of(ends[first], low, high - taken)

    def _mirrored(self, claim: Claim) -> Trials:
        """The mirror image in time of the last occurrence of each burst."""
        begins, (low, high) = self._listed(claim.x, claim.span)[0], claim.delays
        return Trials.of(begins[self._breaks(claim)[1:]], -high, -low)

    def _breaks(self, claim: Claim) -> Flags:
        """Before each occurrence of ``x`` and after the last, whether a pause parts two bursts."""
        (begins, ends), (low, high) = self._listed(claim.x, claim.span), claim.delays
        pauses = ends.gaps()
        pauses[:-1] -= ends.ticks - begins.ticks
        return pauses > high - min(low, 0)
