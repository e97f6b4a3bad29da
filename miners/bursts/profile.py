"""How many of a log's events are chatter, how many come in floods, and which are periodic."""

from typing import NamedTuple

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.periods import timers
from fourfold.runtime.arrays import Counts, Flags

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
    order = np.argsort(log.codes.astype(np.int16), kind="stable")
    codes = log.codes[order]
    groups = codes * len(log.sequences) + log.sequence[order]
    chatter, _ = bursts(log.ticks[order], groups, CHATTER[0], log.to_ticks(CHATTER[1]))
    flooded, floods = bursts(log.ticks, log.sequence, FLOOD[0], log.to_ticks(FLOOD[1]))
    chattering = np.bincount(codes[chatter], minlength=len(log.classes))
    return LogProfile(timers(log), chattering, floods, int(flooded.sum()))


def bursts(ticks: Counts, groups: Counts, least: int, span: int) -> tuple[Flags, int]:
    """Which events are among ``least`` of one group within a span, and in how many bursts."""
    last = least - 1
    starts = np.flatnonzero(
        (ticks[last:] - ticks[:-last] <= span) & (groups[last:] == groups[:-last])
    )
    change = np.zeros(len(ticks) + 1, np.int64)
    change[starts] += 1
    change[starts + least] -= 1
    return np.cumsum(change)[:-1] > 0, int(np.count_nonzero(np.diff(starts, prepend=-least) > last))
