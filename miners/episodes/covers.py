"""EMDO's support without a span: the most disjoint covers of an episode by time points.

Time plays no part in it, so points with the same events are merged, and the work does not grow
with the length of the log.
"""

from functools import lru_cache
from math import floor
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.miners.episodes.timeline import EpisodePoints, PointLists, Timeline, gather
from fourfold.runtime.arrays import Counts, popcount
from fourfold.runtime.jit import inner, kernel

_MAX_ARCS, _MAX_BRANCHES = 50_000, 2_000
"""They bound the time of one integer programme. Beyond them, the support keeps both bounds."""


class _CoverBuffers(NamedTuple):
    """One sequence's points by mask, and by event."""

    by_mask: Counts
    masks: Counts
    by_event: Counts
    chosen: Counts
    unsettled: Counts
    """For each sequence whose bounds differ: its range of points, and those bounds."""


class CoverCounter:
    """Counts the disjoint occurrences of episodes where no span limits them."""

    def __init__(self, timeline: Timeline, min_support: int) -> None:
        (first, points), self._min_support = timeline.index, min_support
        kind, kinds = timeline.sequence.copy(), len(timeline.starts)
        for holding in np.split(points, first[1:-1]):
            kind[holding] = kinds + np.unique(kind[holding], return_inverse=True)[1]
            kinds += len(holding)
        _, example, weights = np.unique(kind, return_index=True, return_counts=True)
        order = np.argsort(example)
        place = np.full(len(timeline), -1)
        place[example[order]] = np.arange(len(order))
        kept = np.flatnonzero(place[points] >= 0)
        self._index = PointLists(np.searchsorted(kept, first), place[points[kept]])
        self._weights, self._sequence = weights[order], timeline.sequence[example[order]]
        self._sequences = len(timeline.starts)

    def work(self, episodes: Counts) -> int:
        return int(np.diff(self._index.first)[episodes].sum())

    def count(self, episodes: Counts, ceiling: Counts | None) -> Counts:
        bounds = self._run(episodes)[0]
        if ceiling is None:
            return bounds
        upper = np.minimum(bounds[:, 1], ceiling)
        for row in np.flatnonzero((bounds[:, 0] < upper) & (upper >= self._min_support)):
            bounds[row] = self._solve(episodes[row])
        return bounds.clip(max=upper[:, None])

    def _solve(self, episode: Counts) -> tuple[int, int]:
        """One episode's bounds, with an integer programme for each sequence where they differ."""
        bounds, found, unsettled = self._run(episode[None])
        lower, upper = bounds[0].tolist()
        for start, stop, least, most in unsettled.tolist():
            masks, which = np.unique(found.masks[start:stop], return_inverse=True)
            counts = np.bincount(which, self._weights[found.at[start:stop]]).clip(max=most)
            tally = tuple(zip(masks.tolist(), counts.astype(int).tolist(), strict=True))
            at_least, at_most = most_covers(tally, len(episode), most)
            lower, upper = lower + max(0, at_least - least), upper - most + at_most
        return lower, upper

    def _run(self, episodes: Counts) -> tuple[Counts, EpisodePoints, Counts]:
        size, found = episodes.shape[1], EpisodePoints.allocate(len(self._weights))
        shapes = (1 << size, len(self._weights), size, size, (self._sequences, 4))
        tally = _CoverBuffers(*(np.zeros(shape, np.int64) for shape in shapes))
        out = np.zeros((len(episodes), 2), np.int64)
        count = _bounds(self._index, self._weights, self._sequence, episodes, found, tally, out)
        return out, found, tally.unsettled[:count]


@kernel
def _bounds(
    index: PointLists,
    weights: Counts,
    sequence: Counts,
    episodes: Counts,
    found: EpisodePoints,
    tally: _CoverBuffers,
    out: Counts,
) -> int:
    size, unsettled = episodes.shape[1], 0
    for row in range(len(episodes)):
        count, stop, unsettled = gather(index, episodes[row], found), 0, 0
        while stop < count:
            start, distinct, shared, most = stop, 0, 0, 1 << 62
            for bit in range(size):
                tally.by_event[bit] = 0
            while stop < count and sequence[found.at[stop]] == sequence[found.at[start]]:
                mask, weight = found.masks[stop], weights[found.at[stop]]
                if not tally.by_mask[mask]:
                    tally.masks[distinct] = mask
                    distinct += 1
                tally.by_mask[mask] += weight
                shared += weight if mask & (mask - 1) else 0
                for bit in range(size):
                    tally.by_event[bit] += weight * (mask >> bit & 1)
                stop += 1
            for bit in range(size):
                most = min(most, tally.by_event[bit])
            # If each point with several events can have a cover to itself, nothing is wasted.
            easy = size <= 2 or most <= 1 or shared <= most
            least = most if easy else _greedy_covers(tally, distinct)
            if least < most:
                entry = tally.unsettled[unsettled]
                entry[0], entry[1], entry[2], entry[3] = start, stop, least, most
                unsettled += 1
            out[row, 0] += least
            out[row, 1] += most
            for i in range(distinct):
                tally.by_mask[tally.masks[i]] = 0
    return unsettled


@inner
def _greedy_covers(tally: _CoverBuffers, distinct: int) -> int:
    """How many covers a greedy search builds: rarest missing event first, wasting the least."""
    left, size, covers = tally.by_event, len(tally.by_event), 0
    while True:
        covered, used, times, scarcest = 0, 0, 1 << 62, -1
        while covered != (1 << size) - 1:
            rarest = -1
            for bit in range(size):
                if not covered >> bit & 1 and (rarest < 0 or left[bit] < left[rarest]):
                    rarest = bit
            if not left[rarest]:
                return covers
            scarcest = left[rarest] if scarcest < 0 else scarcest
            best, least_cost = 0, np.inf
            for i in range(distinct):
                mask = tally.masks[i]
                if mask >> rarest & 1 and tally.by_mask[mask]:
                    cost = -1e-12 * popcount(np.uint64(mask))
                    wasted = mask & covered
                    while wasted:
                        bit = popcount(np.uint64((wasted & -wasted) - 1))
                        cost += 1 / (1 + left[bit] - scarcest)
                        wasted &= wasted - 1
                    if cost < least_cost:
                        best, least_cost = mask, cost
            tally.chosen[used], covered, used = best, covered | best, used + 1
            times = min(times, tally.by_mask[best], 1 + scarcest // 8)
        for i in range(used):
            tally.by_mask[tally.chosen[i]] -= times
            for bit in range(size):
                left[bit] -= times * (tally.chosen[i] >> bit & 1)
        covers += times


@lru_cache(maxsize=4096)
def most_covers(tally: tuple[tuple[int, int], ...], size: int, most: int) -> tuple[int, int]:
    """Bounds on the most disjoint covers by masks with counts, as an integer flow.

    Nodes are covered subsets, and an arc adds a mask that holds the lowest missing event. The
    bounds meet unless the programme is too large.
    """
    full = (1 << size) - 1
    plentiful = sum(mask for mask, count in tally if not mask & (mask - 1) and count >= most)
    nodes, place, arcs = [plentiful], {full: 0, plentiful: 1}, []
    for covered in nodes:
        lowest = ~covered & (covered + 1)
        for which, (mask, _) in enumerate(tally):
            if mask & lowest:
                if covered | mask not in place:
                    place[covered | mask] = len(place)
                    nodes.append(covered | mask)
                arcs.append((place[covered], place[covered | mask], which))
        if len(arcs) > _MAX_ARCS:
            return 0, most
    tails, heads, masks = np.array(arcs).T

    def incidence(rows: Counts, height: int) -> scipy.sparse.coo_array:
        return scipy.sparse.coo_array(
            (np.ones(len(arcs)), (rows, np.arange(len(arcs)))), (height, len(arcs))
        )

    flow = (incidence(heads, len(place)) - incidence(tails, len(place))).tocsr()
    inside = [0] * (len(place) - 2)
    result = scipy.optimize.milp(
        -1.0 * (heads == 0),
        integrality=np.ones(len(arcs), np.int64),
        constraints=[
            scipy.optimize.LinearConstraint(flow, [0, -most, *inside], [most, 0, *inside]),
            scipy.optimize.LinearConstraint(
                incidence(masks, len(tally)), 0, [count for _, count in tally]
            ),
        ],
        options={"mip_rel_gap": 0, "node_limit": _MAX_BRANCHES},
    )
    if result.fun is None or result.mip_dual_bound is None:
        return 0, most
    least = round(-result.fun)
    return least, least if result.success else min(most, floor(1e-6 - result.mip_dual_bound))
