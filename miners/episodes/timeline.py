"""A log as episodes see it: time points, each with a set of events."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.runtime.arrays import Codes, Counts, popcount
from fourfold.runtime.jit import inner


class PointLists(NamedTuple):
    """Lists of time points, end to end. List ``i`` is ``points[first[i] : first[i + 1]]``."""

    first: Counts
    points: Counts


class EpisodePoints(NamedTuple):
    """The time points that hold an event of one episode. A mask says which of its events."""

    at: Counts
    masks: Counts
    spread: Counts
    seen: Counts

    @classmethod
    def allocate(cls, points: int) -> Self:
        return cls(*(np.zeros(n, np.int64) for n in (points, points, points, points // 64 + 1)))


@dataclass(frozen=True, eq=False)
class Timeline:
    """Time points in order, one sequence after another."""

    ticks: Counts
    """Each point's time since the start of its sequence."""
    starts: Counts
    """The first point of each sequence, and last the number of points."""
    index: PointLists
    """By class of event, the points that hold it."""

    @classmethod
    def of(cls, log: Log) -> Self:
        """The timeline of a log. Equal times in a sequence are merged into one point."""
        streams = log.derived(ClassStreams)
        fresh = streams.events.gaps()[:-1] > 0
        ticks, points = (log.ticks - streams.begins[log.sequence])[fresh], np.cumsum(fresh) - 1
        starts = np.append(points[log.starts[:-1]], len(ticks))
        return cls(ticks, starts, PointLists(streams.starts, points[streams.order]))

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def counts(self) -> Counts:
        """By class, the number of points that hold it."""
        return np.diff(self.index.first)

    @cached_property
    def sequence(self) -> Counts:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def lengths(self) -> Counts:
        """By sequence, the ticks from its first point to its last."""
        return self.ticks[self.starts[1:] - 1]

    def limits(self, ticks: int) -> bool:
        """Whether some sequence is longer than this."""
        return bool(ticks < self.lengths.max(initial=0))

    def reach(self, ticks: int) -> Counts:
        """By point, the last point of its sequence that is at most so much later."""
        points = EventStream(self.sequence, self.ticks)
        return points.until(points, ticks) - 1

    def events(self, episodes: Codes) -> Counts:
        """By episode, how many events of its classes there are."""
        total: Counts = np.append(self.counts, 0)[episodes].sum(axis=1)
        return total

    def rarest(self, episodes: Codes) -> Counts:
        """By episode, the count of its rarest class."""
        counts: Counts = np.append(self.counts, len(self))[episodes].min(axis=1)
        return counts

    def mirrored(self) -> Self:
        """The timeline with time running backwards. Point ``p`` becomes ``len(self) - 1 - p``."""
        first, points = self.index
        own = np.repeat(first[:-1] + first[1:] - 1, self.counts) - np.arange(len(points))
        ticks = (self.lengths[self.sequence] - self.ticks)[::-1].copy()
        index = PointLists(first, len(self) - 1 - points[own])
        return type(self)(ticks, len(self) - self.starts[::-1], index)


@inner
def gather(index: PointLists, members: Counts, out: EpisodePoints) -> int:
    """List the points that hold a member, and count them. Bit ``b`` of a mask is ``members[b]``."""
    for bit in range(len(members)):
        if members[bit] >= 0:
            for i in range(index.first[members[bit]], index.first[members[bit] + 1]):
                point = index.points[i]
                out.spread[point] |= 1 << bit
                out.seen[point >> 6] |= 1 << (point & 63)
    count = 0
    for block in range(len(out.seen)):
        word = out.seen[block]
        out.seen[block] = 0
        while word:
            point = 64 * block + popcount(np.uint64((word & -word) - 1))
            word &= word - 1
            out.at[count], out.masks[count] = point, out.spread[point]
            out.spread[point] = 0
            count += 1
    return count


@inner
def size_of(episode: Counts) -> int:
    """The number of events in an episode, which is a row of classes padded with -1."""
    size = 0
    while size < len(episode) and episode[size] >= 0:
        size += 1
    return size
