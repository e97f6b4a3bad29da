"""The alarms that another is a duplicate or a consequence of: those that come just before it."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.chance.surrogates import Surrogates, Trials
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts
from fourfold.runtime.jit import kernel

_TRIED = 10
"""How many of an alarm's likeliest causes are tested. In a flood, every class is a candidate."""


class CauseFinder:
    """Finds the alarms that come within a window before some share of another's raises."""

    def __init__(self, streams: ClassStreams) -> None:
        self._streams, self._surrogates = streams, streams.log.derived(Surrogates)
        self._limit = Family(len(streams.log.classes) ** 2).log_level

    def before(
        self, code: int, window: int, share: float, most: int | None = None
    ) -> Iterator[int]:
        """An alarm's causes, by falling overlap with it. ``most`` limits the raises looked at."""
        streams, log, events = self._streams, self._streams.log, self._streams.rows_of(code)
        if len(events) < FEWEST:
            return
        events = np.ascontiguousarray(events[:: ceil(len(events) / most) if most else 1])
        counts, needed = np.zeros((2, len(log.classes)), np.int64), ceil(share * len(events) - 1e-9)
        _count_before(log.sequence, log.ticks, log.codes, events, window, needed, counts)
        causes = np.flatnonzero((counts[0] >= needed) & (log.counts >= FEWEST))
        overlap = counts[0, causes] / np.maximum(log.counts[causes], log.counts[code])
        for cause in causes[np.argsort(-overlap, kind="stable")][:_TRIED].tolist():
            if self._beyond_chance(streams[code], code, cause, window):
                yield cause

    def _beyond_chance(self, raises: EventStream, code: int, cause: int, window: int) -> bool:
        """Whether the cause has significantly over twice the odds before bursts as by chance."""
        reach, other = max(window, self._streams.log.per_unit), self._streams[cause]
        trials = Trials.of(raises.bursts(reach)[0], -window, 0).sample()
        chance = self._surrogates.chance(trials, other, [code, cause], reach)
        return chance.log_p(trials.hits(other), margin=2) <= self._limit


@kernel
def _count_before(
    sequence: Counts,
    ticks: Counts,
    codes: Counts,
    events: Counts,
    window: int,
    needed: int,
    out: Counts,
) -> None:
    """By other class, how many of some events it comes before. It stops if none can have enough."""
    best = 0
    for k in range(len(events)):
        if best + len(events) - k < needed:
            return
        i = j = events[k]
        while j + 1 < len(ticks) and ticks[j + 1] == ticks[i] and sequence[j + 1] == sequence[i]:
            j += 1
        while j >= 0 and sequence[j] == sequence[i] and ticks[i] - ticks[j] <= window:
            if codes[j] != codes[i] and out[1, codes[j]] <= k:
                out[0, codes[j]] += 1
                out[1, codes[j]] = k + 1
                best = max(best, out[0, codes[j]])
            j -= 1
