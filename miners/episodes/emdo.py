"""EMDO and EMDO-Rules (Ouarem, Nouioua and Fournier-Viger 2024), with exact supports.

An occurrence of an episode is a set of time points, each with an event of the episode, that
together hold all its events. The support is the greatest number of disjoint occurrences.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from threading import Event
from typing import Self

import numpy as np

from fourfold.miners.chance.streams import INFINITE
from fourfold.miners.episodes.covers import CoverCounter
from fourfold.miners.episodes.levels import MAX_WORK, EpisodeSet, SupportCounter, too_many_error
from fourfold.miners.episodes.packing import PackingCounter
from fourfold.miners.episodes.timeline import PointLists, Timeline
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import kernel
from fourfold.runtime.threads import in_threads

MAX_SIDES = 3_000
"""Any frequent episode may stand on either side of a rule, so this is nine million candidates."""

_SHORT = 100
"""Without a gap, a rule is searched exhaustively only if a sequence has on average at most so many
of its events. The search cannot cut such a sequence into stretches, so its cost grows steeply."""


def distinct_counter(timeline: Timeline, span: int, min_support: int = 0) -> SupportCounter:
    """The counter of EMDO's distinct occurrences, within a span of so many ticks."""
    if timeline.limits(span):
        return PackingCounter(timeline, span, min_support=min_support)
    return CoverCounter(timeline, min_support)


@dataclass(frozen=True, eq=False)
class EpisodeRuleSet:
    """Episode rules X ⇒ Y, as rows of ``sides``. The support lies from ``lower`` to ``upper``."""

    sides: EpisodeSet
    antecedents: Counts
    consequents: Counts
    lower: Counts
    upper: Counts

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def confidence(self) -> Floats:
        """A lower bound on each rule's confidence."""
        return self.lower / np.maximum(self.sides.upper[self.antecedents], 1)

    @property
    def exact(self) -> Flags:
        """Whether the supports of each rule and of its antecedent are known exactly."""
        xs = self.sides.lower[self.antecedents], self.sides.upper[self.antecedents]
        exact: Flags = (self.lower == self.upper) & (xs[0] == xs[1])
        return exact

    def take(self, rows: Codes | Flags) -> Self:
        columns = (self.antecedents, self.consequents, self.lower, self.upper)
        return type(self)(self.sides, *(column[rows] for column in columns))


def emdo_rules(
    timeline: Timeline,
    sides: EpisodeSet,
    min_confidence: Fraction,
    span: int,
    gap: int,
) -> EpisodeRuleSet:
    """Every rule between two of these episodes that occurs, and may reach the confidence.

    Its support is the greatest number of pairs of occurrences in which X's ends before Y's begins,
    by no more than the gap, the X's being disjoint and the Y's too.
    """
    members, events, gapped = sides.members, timeline.events(sides.members), timeline.limits(gap)
    searched = INFINITE if gapped else _SHORT * (len(timeline.starts) - 1)
    work = np.where(2 * events <= searched, 4 * events, sides.upper // 4)
    if len(sides) > MAX_SIDES or len(sides) * int(work.sum()) > MAX_WORK:
        raise too_many_error(f"candidate rules for a log of this length: {len(sides) ** 2:,}")
    packing = PackingCounter(timeline, span, gap)
    backwards = PackingCounter(timeline.mirrored(), span)
    # The earliest X's and the latest Y's settle most rules, and each list serves many rules.
    ends = [packing.ends(members, split) for split in (False, True)]
    begins = [backwards.ends(members, split) for split in (False, True)]
    reaches = timeline.reach(gap), timeline.reach(INFINITE)

    def starting_with(x: int, stop: Event) -> Counts:
        bounds = np.zeros((2, len(sides)), np.int64)
        for arguments in zip(ends, begins, reaches, bounds, strict=True):
            _match_ends(x, *arguments)
        lower, upper = bounds[0], np.minimum(bounds[1], sides.upper.clip(max=sides.upper[x]))
        needed = max(1, ceil(min_confidence * int(sides.lower[x])))
        rows = np.flatnonzero(
            (lower < upper) & (upper >= needed) & (events + events[x] <= searched)
        )
        if len(rows):
            closer = packing.bounds(members[np.full(len(rows), x)], needed, members[rows])
            lower[rows] = np.maximum(lower[rows], closer[:, 0])
            upper[rows] = np.minimum(upper[rows], closer[:, 1])
        kept = np.flatnonzero(upper >= needed)
        return np.array((np.full(len(kept), x), kept, lower[kept], upper[kept]))

    found = in_threads("Counting rules", starting_with, range(len(sides)))
    return EpisodeRuleSet(sides, *np.concatenate([np.empty((4, 0), np.int64), *found], axis=1))


@kernel
def _match_ends(x: int, ends: PointLists, begins: PointLists, reach: Counts, out: Counts) -> None:
    """Match the ends of X with the beginnings of each Y, which come from the mirrored timeline."""
    last = len(reach) - 1
    for y in range(len(out)):
        i, j, count = ends.first[x], begins.first[y + 1] - 1, 0
        while i < ends.first[x + 1] and j >= begins.first[y]:
            end, begin = ends.points[i], last - begins.points[j]
            after, near = begin > end, begin <= reach[end]
            i, j, count = i + after, j - near, count + (after & near)
        out[y] = count
