"""Alarms that another nearly always comes with or just before, beyond chance."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from fourfold.miners.chance.copies import Chance, Trials
from fourfold.miners.chance.tracks import Track, Tracks
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts
from fourfold.runtime.jit import kernel

_FEWEST = 5
_TRIED = 10
"""How many of an alarm's likeliest causes are tested."""


class CauseFinder:
    """Finds the alarms that come within a window before some share of another's raises."""

    def __init__(self, tracks: Tracks) -> None:
        self._tracks, self._chance = tracks, tracks.log.derived(Chance)
        self._limit = Family(len(tracks.log.classes) ** 2).log_level

    def before(
        self, code: int, window: int, share: float, most: int | None = None
    ) -> Iterator[int]:
        """An alarm's causes, the most like it first. With ``most``, by so many of its raises."""
        tracks, log, events = self._tracks, self._tracks.log, self._tracks.rows_of(code)
        if len(events) < _FEWEST:
            return
        events = np.ascontiguousarray(events[:: ceil(len(events) / most) if most else 1])
        counts, needed = np.zeros((2, len(log.classes)), np.int64), ceil(share * len(events) - 1e-9)
        _count_before(log.sequence, log.ticks, log.codes, events, window, needed, counts)
        causes = np.flatnonzero((counts[0] >= needed) & (log.counts >= _FEWEST))
        alike = counts[0, causes] / np.maximum(log.counts[causes], log.counts[code])
        for cause in causes[np.argsort(-alike, kind="stable")][:_TRIED].tolist():
            if self._beyond_chance(tracks[code], code, cause, window):
                yield cause

    def _beyond_chance(self, raises: Track, code: int, cause: int, window: int) -> bool:
        second = self._tracks.log.per_unit
        trials = Trials.of(raises.bursts(max(window, second))[0], -window, 0).sample()
        moments, other = Track(trials.sequence, trials.ticks), self._tracks[cause]
        hits = int(np.count_nonzero(other.within(moments, -window, 0)))
        luck = self._chance.luck(trials, other, [code, cause], max(window, second))
        return luck.log_p(hits, len(moments), margin=2) <= self._limit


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
