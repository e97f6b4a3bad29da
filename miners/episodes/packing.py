"""The most disjoint occurrences of an episode within a span, or of a rule within span and gap.

The log is cut into stretches that no occurrence crosses. In most, a greedy count equals an upper
bound. The others are searched exhaustively, and where that takes too long both bounds are kept.
"""

from typing import NamedTuple, Self, cast

import numpy as np

from fourfold.miners.chance.streams import INFINITE
from fourfold.miners.episodes.search import States, Stretch, most_occurrences
from fourfold.miners.episodes.timeline import EpisodePoints, PointLists, Timeline, gather, size_of
from fourfold.runtime.arrays import Counts
from fourfold.runtime.jit import inner, kernel

_EFFORT, _EFFORT_IN_ALL = 1_000, 20_000_000
"""The comparisons of states that a search may make for each point, or in a short log in all.
More would take longer, and fewer would leave more supports with two bounds."""

_NO, _YES = cast(tuple[bool, bool], (np.False_, np.True_))
"""With Python's literal True and False, numba would compile a function once for each."""


class _PackingBuffers(NamedTuple):
    span_end: Counts
    gap_end: Counts
    free: Counts
    """By point, the events that the greedy count has not used."""
    ends: Counts
    stretches: Counts
    heads: Counts
    """By bit, the earliest free point that has it."""
    members: Counts

    @classmethod
    def of(cls, points: int) -> Self:
        return cls(*(np.zeros(n, np.int64) for n in (*[points] * 4, 2 * points, 64, 64)))


class PackingCounter:
    """Counts disjoint occurrences on one timeline, with a span and a gap in ticks."""

    def __init__(self, timeline: Timeline, span: int, gap: int = 0, min_support: int = 0) -> None:
        self._timeline, self._reaches = timeline, (timeline.reach(span), timeline.reach(gap))
        self._min_support = min_support

    def work(self, episodes: Counts) -> int:
        return int(self._timeline.events(episodes).sum())

    def count(self, episodes: Counts, ceiling: Counts | None) -> Counts:
        if ceiling is None:
            return self.bounds(episodes, INFINITE)
        return self.bounds(episodes, self._min_support).clip(max=ceiling[:, None])

    def bounds(self, episodes: Counts, needed: int, then: Counts | None = None) -> Counts:
        """Two bounds on the support of each episode, or of each rule ``episodes ⇒ then``.

        No effort is made to close them where the upper one is below what is needed.
        """
        then = np.full((len(episodes), 1), -1) if then is None else then
        out, points = np.zeros((len(episodes), 2), np.int64), len(self._timeline)
        effort = max(_EFFORT, _EFFORT_IN_ALL // max(points, 1))
        index, (span, gap) = self._timeline.index, self._reaches
        buffers = EpisodePoints.allocate(points), _PackingBuffers.of(points), States.allocate()
        _bounds(index, span, gap, episodes, then, needed, effort, *buffers, out)
        return out

    def ends(self, episodes: Counts, split: bool) -> PointLists:
        """The points where disjoint occurrences end, each as early as a greedy count finds it.

        With ``split``, the events of one point may go to different occurrences. Then no choice of
        disjoint occurrences has more that end by any given point.
        """
        timeline, rarest = self._timeline, self._timeline.rarest(episodes)
        out = PointLists(np.zeros(len(episodes) + 1, np.int64), np.empty(rarest.sum(), np.int64))
        buffers = EpisodePoints.allocate(len(timeline)), _PackingBuffers.of(len(timeline))
        _ends(timeline.index, self._reaches[0], episodes, split, *buffers, out)
        return PointLists(out.first, out.points[: out.first[-1]])


@kernel
def _bounds(
    index: PointLists,
    span_reach: Counts,
    gap_reach: Counts,
    episodes: Counts,
    then: Counts,
    needed: int,
    effort: int,
    found: EpisodePoints,
    work: _PackingBuffers,
    states: States,
    out: Counts,
) -> None:
    for row in range(len(episodes)):
        k, m = size_of(episodes[row]), size_of(then[row])
        for bit in range(k + 1 + m):
            member = episodes[row, bit] if bit < k else then[row, bit - k - 1] if bit > k else -1
            work.members[bit] = member
        gathered, count = gather(index, work.members[: k + 1 + m], found), 0
        for i in range(gathered):  # A point that holds a whole episode is best used alone.
            if m or found.masks[i] != (1 << k) - 1:
                found.at[count], found.masks[count] = found.at[i], found.masks[i]
                count += 1
        _reach_among_gathered(span_reach, found.at, count, work.span_end)
        _reach_among_gathered(gap_reach, found.at, count, work.gap_end)
        whole = Stretch(found.masks, work.span_end, work.gap_end, count - count, count, k, m)
        stretches = _cut_into_stretches(whole, work)
        lower = upper = gathered - count
        for searching in range(2):
            for i in range(stretches):
                start, stop = work.stretches[2 * i], work.stretches[2 * i + 1]
                if start < 0:
                    continue
                s = Stretch(found.masks, work.span_end, work.gap_end, start, stop, k, m)
                least, most = _greedy_count(s, work, _NO), _upper_bound(s, work)
                if not searching:
                    lower, upper = lower + least, upper + most
                    work.stretches[2 * i] = start if least < most else -1
                    continue
                best = most_occurrences(s, states, least, most, effort)
                if best < 0:
                    break
                lower, upper = lower + best - least, upper + best - most
                if upper < needed:
                    break
            if upper < needed:
                break
        out[row, 0], out[row, 1] = lower, upper


@kernel
def _ends(
    index: PointLists,
    reach: Counts,
    episodes: Counts,
    split: bool,
    found: EpisodePoints,
    work: _PackingBuffers,
    out: PointLists,
) -> None:
    for row in range(len(episodes)):
        count, none = gather(index, episodes[row], found), row - row
        _reach_among_gathered(reach, found.at, count, work.span_end)
        k = size_of(episodes[row])
        s = Stretch(found.masks, work.span_end, work.gap_end, none, count, k, none)
        out.first[row + 1] = out.first[row] + _greedy_count(s, work, split)
        for i in range(out.first[row + 1] - out.first[row]):
            out.points[out.first[row] + i] = found.at[work.ends[i]]


@inner
def _reach_among_gathered(reach: Counts, at: Counts, count: int, out: Counts) -> None:
    """Translate a reach among all points into one among the gathered points."""
    j = 0
    for i in range(count):
        while j + 1 < count and at[j + 1] <= reach[at[i]]:
            j += 1
        out[i] = j


@inner
def _earliest_occurrence(
    s: Stretch, free: Counts, heads: Counts, of_y: bool, start: int
) -> tuple[int, int]:
    """The first and last point of the earliest occurrence of X or Y from a point on, if any."""
    low, high = (s.k + 1, s.k + 1 + s.m) if of_y else (0, s.k)
    while True:
        first, last = s.stop, start
        for bit in range(low, high):
            j = max(heads[bit], start)
            while j < s.stop and not free[j] >> bit & 1:
                j += 1
            heads[bit], first, last = j, min(first, j), max(last, j)
        if last >= s.stop:
            return s.stop, s.stop
        if last <= s.span_end[first]:
            return first, last
        start = first + 1


@inner
def _cut_into_stretches(s: Stretch, work: _PackingBuffers) -> int:
    """Cut the points into stretches and count them. Mark where X can end and Y can begin."""
    can_end, can_begin = 1 << s.k, 1 << s.k + 1 + s.m
    for bit in range(s.k + 1 + s.m):
        work.heads[bit] = 0
    start = s.start
    while s.m:
        first, last = _earliest_occurrence(s, s.masks, work.heads, _YES, start)
        if first == s.stop:
            break
        s.masks[first] |= can_begin
        start = first + 1
    start, count, marked, looked, end, begin, extent = s.start, 0, 0, 0, -1, -1, -1
    while True:
        first, last = _earliest_occurrence(s, s.masks, work.heads, _NO, start)
        start = first + 1
        if first == s.stop:
            return count
        if not s.m:
            end = extent = s.span_end[first]
        for j in range(max(last, marked), s.span_end[first] + 1 if s.m else 0):
            while looked <= s.gap_end[j]:
                begin = looked if s.masks[looked] & can_begin else begin
                looked += 1
            if s.masks[j] & can_end - 1 and begin > j:
                s.masks[j] |= can_end
                end, extent = j, s.span_end[begin]
        marked = s.span_end[first] + 1
        if end >= last:
            if not count or first >= work.stretches[2 * count - 1]:
                work.stretches[2 * count] = first
                count += 1
            work.stretches[2 * count - 1] = extent + 1


@inner
def _greedy_count(s: Stretch, work: _PackingBuffers, split: bool) -> int:
    """The number of occurrences found by taking the earliest again and again.

    With ``split``, X is counted alone, and the events of one point may go to different occurrences.
    Greedy is then optimal, so that is an upper bound.
    """
    free, heads, count, start = work.free, work.heads, 0, s.start
    for i in range(s.start, s.stop):
        free[i] = s.masks[i]
    for bit in range(s.k + 1 + s.m):
        heads[bit] = 0
    while True:
        start, end = _earliest_occurrence(s, free, heads, _NO, start)
        if start == s.stop:
            return count
        if s.m and not split:
            begin, last = _earliest_occurrence(s, free, heads, _YES, end + 1)
            if begin == s.stop:
                return count
            if begin > s.gap_end[end]:
                start += 1
                continue
            _use_points(work, s.k + 1, s.k + 1 + s.m, last if last <= s.gap_end[end] else begin)
        if split:
            for bit in range(s.k):
                heads[bit] += 1
        else:
            _use_points(work, s.k - s.k, s.k, end)
        work.ends[count] = end
        count += 1


@inner
def _use_points(work: _PackingBuffers, low: int, high: int, point: int) -> None:
    """Use up a point, and then the latest of the heads for as long as an event is missing."""
    side = missing = (1 << high) - (1 << low)
    while missing:
        missing &= ~work.free[point]
        work.free[point] &= ~side
        point = 0
        for bit in range(low, high):
            if missing >> bit & 1:
                point = max(point, work.heads[bit])


@inner
def _upper_bound(s: Stretch, work: _PackingBuffers) -> int:
    """An upper bound on the occurrences in a stretch.

    For a rule, each event of X, and its end, must be matched with each of Y, and its start.
    """
    most, begins = _greedy_count(s, work, _YES), s.k + 1 + s.m
    for before in range(s.k + 1 if s.m else 0):
        for after in range(s.k + 1, begins + 1):
            count, j = 0, s.start
            for i in range(s.start, s.stop):
                if s.masks[i] >> before & 1:
                    j = max(j, i + 1)
                    while j < s.stop and not s.masks[j] >> after & 1:
                        j += 1
                    limit = s.gap_end[i if before == s.k else s.span_end[i]]
                    if j < s.stop and j <= (limit if after == begins else s.span_end[limit]):
                        count, j = count + 1, j + 1
            most = min(most, count)
    return most
