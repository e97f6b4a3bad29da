"""WINEPI and MINEPI (Mannila, Toivonen and Verkamo 1997), for serial and parallel episodes.

Both rest on minimal occurrences: intervals that hold the episode, and have no shorter interval
inside that does. MINEPI counts those that fit a width, and WINEPI the windows that hold one.
"""

from fractions import Fraction
from math import ceil, lcm
from typing import NamedTuple

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.miners.chance.streams import INFINITE
from fourfold.miners.episodes.levels import (
    MAX_EPISODES,
    MAX_WORK,
    EpisodeSet,
    batches,
    refuse_if_estimate_exceeds,
    too_many_error,
)
from fourfold.miners.episodes.timeline import EpisodePoints, PointLists, Timeline, gather
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import inner, kernel
from fourfold.runtime.sizes import BLOCK

MAX_LENGTH = 64
"""The events of an episode. With repeats, a serial one could grow as long as the log."""


class _WindowBounds(NamedTuple):
    """By point: the last point within the width, and for WINEPI its first and last window."""

    reach: Counts
    first_window: Counts
    last_window: Counts


class Occurrences(NamedTuple):
    """The minimal occurrences of some episodes. Those of the i-th start at ``first[i]``."""

    first: Counts
    begins: Counts
    ends: Counts


class WindowCounter:
    """Counts WINEPI's windows or, without a ``step``, MINEPI's minimal occurrences.

    The width is in ticks. A window is closed on the left only. One begins at the first time of each
    sequence.
    """

    def __init__(self, timeline: Timeline, width: Fraction, step: Fraction | None = None) -> None:
        reach = timeline.reach(min(ceil(width) - 1, INFINITE))
        numbers = _window_numbers(timeline, width, step) if step else np.empty((2, 0), np.int64)
        self._timeline, self._frame = timeline, _WindowBounds(reach, *numbers)
        order = np.argsort(timeline.index.points, kind="stable")
        classes = np.repeat(np.arange(len(timeline.counts)), timeline.counts)
        starts = np.searchsorted(timeline.index.points[order], np.arange(len(timeline) + 1))
        self._events = PointLists(starts, classes[order])

    def work(self, episodes: Counts) -> int:
        return int(self._timeline.events(episodes).sum())

    def count(self, episodes: Counts, ceiling: Counts | None = None) -> Counts:
        """The supports of parallel episodes, as both their bounds."""
        out, found = np.zeros(len(episodes), np.int64), EpisodePoints.allocate(len(self._timeline))
        _count_sets(self._timeline.index, self._frame, episodes, found, np.empty(64, np.int64), out)
        return np.column_stack((out, out))

    def serial(self, min_support: int, max_size: int) -> EpisodeSet:
        """Every frequent serial episode. Each of its events comes strictly after the one before."""
        timeline = self._timeline
        classes = np.arange(len(timeline.counts))[:, None]
        supports = self.count(classes)[:, 0]
        frequent = np.flatnonzero(supports >= min_support)
        singles = Occurrences(timeline.index.first, timeline.index.points, timeline.index.points)

        def descend(random: np.random.Generator) -> float:
            lists, rows, paths, total = singles, frequent, 1.0, 0.0
            for _ in range(min(max_size, MAX_LENGTH)):
                paths *= len(rows)
                total += paths
                if not len(rows) or total > 2 * MAX_EPISODES:
                    break
                parent = random.choice(rows, 1)
                supports, sizes = self._count_extensions(lists, parent)
                lists = self._list_extensions(lists, parent, sizes, supports >= min_support)
                rows = np.arange(len(lists.first) - 1)
            return total

        refuse_if_estimate_exceeds(descend, MAX_EPISODES)
        found, count, work = [EpisodeSet(classes, supports, supports).take(frequent)], 0, 0
        waiting = [(classes, singles, rows) for rows in self._batches(singles, frequent)]
        while waiting and max_size > 1:
            members, lists, rows = waiting.pop()
            counted, sizes = self._count_extensions(lists, rows)
            kept = counted >= min_support
            parents, added = np.nonzero(kept)
            members = np.column_stack((members[rows[parents]], added))
            if not len(members):
                continue
            found.append(EpisodeSet(members, counted[kept], counted[kept]))
            count, work = count + len(members), work + int(sizes.sum())
            if count + len(frequent) > MAX_EPISODES:
                raise too_many_error(f"episodes: more than {MAX_EPISODES:,}")
            if members.shape[1] > MAX_LENGTH:
                raise too_many_error(f"events in one episode: more than {MAX_LENGTH}")
            if work > MAX_WORK:
                raise too_many_error("occurrences for a log of this length")
            if members.shape[1] < max_size:
                lists = self._list_extensions(lists, rows, sizes, kept)
                parts = self._batches(lists, np.arange(len(members)))
                waiting += [(members, lists, rows) for rows in parts]
        return EpisodeSet.concatenate(found)

    def _batches(self, lists: Occurrences, rows: Codes) -> list[Codes]:
        """Each occurrence, and each class that may extend an episode, takes two numbers."""
        return batches(rows, 2 * (np.diff(lists.first)[rows] + len(self._timeline.counts)), BLOCK)

    def _count_extensions(self, lists: Occurrences, rows: Codes) -> tuple[Counts, Counts]:
        """By episode and class to append: the support, and the number of minimal occurrences."""
        supports, sizes = np.zeros((2, len(rows), len(self._timeline.counts)), np.int64)
        self._extend(lists, rows, supports, sizes, Occurrences(*np.empty((3, 0), np.int64)))
        return supports, sizes

    def _list_extensions(
        self, lists: Occurrences, rows: Codes, sizes: Counts, kept: Flags
    ) -> Occurrences:
        first = np.append(0, np.cumsum(sizes[kept]))
        out = Occurrences(first, *np.empty((2, first[-1]), np.int64))
        places = np.full_like(sizes, -1)
        places[kept] = first[:-1]
        self._extend(lists, rows, places, places, out)
        return out

    def _extend(
        self, lists: Occurrences, rows: Codes, supports: Counts, places: Counts, out: Occurrences
    ) -> None:
        memory = np.full((2, len(self._timeline.counts)), -1)
        _extend(self._events, self._frame, lists, rows, memory, supports, places, out)


def _window_numbers(timeline: Timeline, width: Fraction, step: Fraction) -> Counts:
    """By point, the first and the last window that holds it. No two sequences share a number."""
    parts = lcm(width.denominator, step.denominator)
    wide, apart = int(width * parts), int(step * parts)
    if sum(timeline.lengths.tolist()) * parts + (wide + apart) * len(timeline.starts) > INFINITE:
        raise FourfoldError("the windows cannot be numbered. Take a rounder width and step.")
    ticks, before = timeline.ticks * parts, (wide - 1) // apart
    windows = timeline.lengths * parts // apart + before + 1
    zero = (np.cumsum(windows) - windows + before)[timeline.sequence]
    return np.array((zero + (ticks - wide) // apart + 1, zero + ticks // apart))


@inner
def _added_support(frame: _WindowBounds, begin: int, end: int, counted: int) -> tuple[int, int]:
    """What a minimal occurrence adds to the support, and the last window that is then counted."""
    if not len(frame.first_window):
        return 1, counted
    added = frame.last_window[begin] - max(frame.first_window[end] - 1, counted)
    return (added, frame.last_window[begin]) if added > 0 else (0, counted)


@kernel
def _extend(
    events: PointLists,
    frame: _WindowBounds,
    lists: Occurrences,
    rows: Codes,
    memory: Counts,
    supports: Counts,
    places: Counts,
    out: Occurrences,
) -> None:
    """Append every class to each episode at once. Count, or if ``out`` is allocated, list."""
    extended, counted, listing = memory[0], memory[1], len(out.first) > 0
    for row in range(len(rows)):
        for added in range(len(counted)):
            counted[added] = -1
        stop = lists.first[rows[row] + 1]
        for i in range(lists.first[rows[row]], stop):
            begin = lists.begins[i]
            # Beyond the end of the next occurrence, that one gives the shorter interval.
            last = min(frame.reach[begin], lists.ends[i + 1] if i + 1 < stop else len(frame.reach))
            for end in range(lists.ends[i] + 1, last + 1):
                for j in range(events.first[end], events.first[end + 1]):
                    added = events.points[j]
                    if extended[added] == i or places[row, added] < 0:
                        continue
                    extended[added] = i
                    if listing:
                        out.begins[places[row, added]], out.ends[places[row, added]] = begin, end
                    else:
                        worth, counted[added] = _added_support(frame, begin, end, counted[added])
                        supports[row, added] += worth
                    places[row, added] += 1


@inner
def minimal_occurrences(
    index: PointLists, reach: Counts, episode: Counts, found: EpisodePoints, latest: Counts
) -> int:
    """The number of minimal occurrences of a parallel episode.

    Their ends are left in ``found.at``, and their beginnings in ``found.masks``.
    """
    for bit in range(len(episode)):
        latest[bit] = -1
    count, previous = 0, -1
    for i in range(gather(index, episode, found)):
        begin = end = found.at[i]
        for bit in range(len(episode)):
            latest[bit] = end if found.masks[i] >> bit & 1 else latest[bit]
            begin = min(begin, latest[bit])
        if begin > previous and end <= reach[begin]:
            found.masks[count], found.at[count] = begin, end
            count += 1
        previous = begin
    return count


@kernel
def _count_sets(
    index: PointLists,
    frame: _WindowBounds,
    episodes: Counts,
    found: EpisodePoints,
    latest: Counts,
    out: Counts,
) -> None:
    for row in range(len(episodes)):
        counted = row - row - 1
        for i in range(minimal_occurrences(index, frame.reach, episodes[row], found, latest)):
            worth, counted = _added_support(frame, found.masks[i], found.at[i], counted)
            out[row] += worth
