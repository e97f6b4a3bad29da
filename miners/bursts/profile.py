"""How many of a log's events are chatter, how many come in floods, and which are periodic."""

from typing import NamedTuple

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.periods import timers
from fourfold.miners.chance.tracks import Tracks
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

CHATTER = (3, 60)
"""So many events of one class within so many seconds are chatter."""
FLOOD = (11, 600)
"""So many events of one sequence within so many seconds are a flood."""


class LogProfile(NamedTuple):
    """All but the periods is None for a log whose unit of time is not known."""

    periods: dict[str, float]
    """Of the periodic classes."""
    chattering: Counts | None = None
    """By class, how many of its events are chatter."""
    floods: int | None = None
    flooded: int | None = None
    """How many events are in floods."""


def profile(log: Log, threads: int | None = None) -> LogProfile:
    if not log.in_seconds:
        return LogProfile(timers(log))
    tracks = log.derived(Tracks)
    chatter = [
        bursts(x.ticks, x.sequence, CHATTER[0], log.to_ticks(CHATTER[1]))[0].sum()
        for x in map(tracks.__getitem__, range(len(log.classes)))
    ]
    flooded, floods = bursts(log.ticks, log.sequence, FLOOD[0], log.to_ticks(FLOOD[1]))
    return LogProfile(timers(log), np.array(chatter, np.int64), floods, int(flooded.sum()))


def bursts(ticks: Counts, groups: Counts, least: int, span: int) -> tuple[Flags, int]:
    """Which events are among ``least`` of one group within a span, and in how many bursts."""
    out = np.zeros(len(ticks), np.bool_)
    return out, _mark_bursts(ticks, groups, least - 1, span, out)


@kernel
def _mark_bursts(ticks: Counts, groups: Counts, others: int, span: int, out: Flags) -> int:
    count = marked = 0
    for i in range(len(out) - others):
        if ticks[i + others] - ticks[i] <= span and groups[i + others] == groups[i]:
            count += i >= marked
            for k in range(max(i, marked), i + others + 1):
                out[k] = True
            marked = i + others + 1
    return count
