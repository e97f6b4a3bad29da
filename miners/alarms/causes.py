"""The alarms that another is a duplicate or a consequence of: those that come just before it."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from fourfold.miners.chance.meetings import meetings
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.chance.surrogates import Chance, Trials
from fourfold.miners.statistics.exact import TIE
from fourfold.miners.statistics.family import Family

_TRIED = 10
"""How many of an alarm's likeliest causes are tested. In a flood, every class is a candidate."""


class CauseFinder:
    """Finds the alarms that come within a window before some share of another's raises."""

    def __init__(self, streams: ClassStreams) -> None:
        self._streams, self._chance = streams, streams.log.derived(Chance)
        self._limit = Family(len(streams.log.classes) ** 2).log_level
        self._meetings = cache(lambda window: meetings(streams, -window, 0, self._limit))

    def before(self, code: int, window: int, share: float) -> Iterator[int]:
        """An alarm's causes that beat chance, by falling overlap with it."""
        streams, counts, raises = self._streams, self._streams.log.counts, self._streams[code]
        preceded = {
            x: np.count_nonzero(streams[x].within(raises, -window, 0))
            for x, met in self._meetings(window).get(code, {}).items()
            if 2 * met.hits >= share * met.trials  # Those are only the first raises of bursts.
        }
        causes = [x for x, hits in preceded.items() if hits >= share * len(raises) - TIE]
        causes.sort(key=lambda x: -preceded[x] / max(counts[x], counts[code]))
        for cause in causes[:_TRIED]:
            trials = Trials.of(raises.bursts(window)[0], -window, 0)
            found = self._chance.test(trials, streams[cause], [code, cause], self._limit)
            if found.log_p <= self._limit:
                yield cause
