"""The level-wise (Apriori) search for frequent episodes, its limits, and the closed episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Protocol, Self

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.runtime.arrays import Codes, Counts, Flags, distinct_rows, row_keys
from fourfold.runtime.threads import in_threads

MAX_EPISODES = 1_000_000
"""Each is a row of the table of findings, which is held in memory."""
MAX_CANDIDATES = 5_000_000
"""The candidates of one size, which are held in memory together."""
MAX_WORK = 4_000_000_000
"""Events read, summed over the candidates of one size: a few minutes."""
WORK_OF_A_JOB = 2_000_000
"""Events read by one job of a thread: enough to repay its buffers, few enough to heed Ctrl-C."""

_PROBES = 7
"""The random descents whose median estimates a search's size. A single one can be far off."""


@dataclass(frozen=True, eq=False)
class EpisodeSet:
    """Episodes as rows of classes, padded with -1. The support lies from ``lower`` to ``upper``."""

    members: Counts
    lower: Counts
    upper: Counts

    @classmethod
    def concatenate(cls, parts: Sequence["EpisodeSet"]) -> "EpisodeSet":
        """The episodes of all parts, sorted by size and then by their classes."""
        width = max((x.members.shape[1] for x in parts), default=1)
        parts = [cls(np.empty((0, 1), np.int64), *np.empty((2, 0), np.int64)), *parts]
        members = np.concatenate([pad_rows(x.members, width) for x in parts])
        bounds = np.concatenate([(x.lower, x.upper) for x in parts], axis=1)
        whole = cls(members, *bounds)
        return whole.take(np.lexsort((*members.T[::-1], whole.sizes)))

    def __len__(self) -> int:
        return len(self.members)

    @property
    def sizes(self) -> Counts:
        sizes: Counts = (self.members >= 0).sum(axis=1)
        return sizes

    def take(self, rows: Codes | Flags) -> Self:
        return type(self)(self.members[rows], self.lower[rows], self.upper[rows])

    def closed(self) -> Self:
        """The closed episodes: those in no larger one that surely has at least their support."""
        return self.take(self._superset_support() < self.upper)

    def maximal(self, min_support: int) -> Self:
        """The maximal episodes: those in no larger one that is surely frequent."""
        return self.take(self._superset_support() < min_support)

    def _superset_support(self) -> Counts:
        """The greatest support of a larger episode that contains each.

        MINEPI's support can rise as an episode grows, so it is also handed down through parts
        that are not in the list.
        """
        best, sizes = np.zeros(len(self), np.int64), self.sizes
        larger, supports = np.empty((0, self.members.shape[1] + 1), np.int32), best[:0]
        for size in range(self.members.shape[1], 0, -1):
            own = np.flatnonzero(sizes == size)
            rows = [self.members[own, :size].astype(np.int32)]
            rows += [np.delete(larger, i, axis=1) for i in range(size + 1)]
            if len(larger) * size > 20 * MAX_EPISODES:
                raise too_many_error("parts of episodes to compare")
            larger, which = distinct_rows(np.concatenate(rows))
            handed, supports = np.tile(supports, size + 1), np.zeros(len(larger), np.int64)
            np.maximum.at(supports, which[len(own) :], handed)
            best[own] = supports[which[: len(own)]]
            supports[which[: len(own)]] = np.maximum(best[own], self.lower[own])
        return best


class SupportCounter(Protocol):
    """One way to count parallel episodes, all of one size."""

    def work(self, episodes: Counts) -> int:
        """About how many events it reads for these."""

    def count(self, episodes: Counts, ceiling: Counts | None) -> Counts:
        """Two bounds on each episode's support. ``ceiling`` is the least support of its parts.

        Without that, a quick estimate will do.
        """


def pad_rows(rows: Counts, width: int) -> Counts:
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])), constant_values=-1)


def find_rows(rows: Counts, among: Counts) -> Counts:
    """The position of each row among others, or -1."""
    if not len(among):
        return np.full(len(rows), -1)
    width = max(rows.shape[1], among.shape[1])
    keys, wanted = (row_keys(pad_rows(x, width).astype(np.int32)) for x in (among, rows))
    order = np.argsort(keys)
    nearest = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[nearest] == wanted, nearest, -1)


def batches(rows: Codes, loads: Counts, size: int) -> list[Codes]:
    """The rows in consecutive batches, whose loads add up to about a size."""
    parts = np.split(rows, np.flatnonzero(np.diff(np.cumsum(loads) // size)) + 1)
    return [x for x in parts if len(x)]


def too_many_error(what: str) -> FourfoldError:
    return FourfoldError(
        f"this would give too many {what}. Raise the least support, lower the greatest size "
        "(--max-size), or narrow the time that an episode may take (--span, or --width)."
    )


def apriori_candidates(level: Counts, limit: int = MAX_CANDIDATES) -> tuple[Counts, Counts] | None:
    """Apriori's join: the sets of one more event with all parts in a sorted level, and their rows.

    None if there are too many to look at.
    """
    opens = np.append(
        np.flatnonzero((level[1:, :-1] != level[:-1, :-1]).any(axis=1)) + 1, len(level)
    )
    rows = np.arange(len(level))
    later = opens[np.searchsorted(opens, rows, "right")] - rows - 1
    if later.sum() > limit:
        return None
    left = np.repeat(rows, later)
    right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
    sets, parts = np.column_stack((level[left], level[right, -1])), np.column_stack((left, right))
    for column in range(level.shape[1] - 1):
        part = find_rows(np.delete(sets, column, axis=1), level)
        sets, parts = sets[part >= 0], np.column_stack((parts, part))[part >= 0]
    return sets, parts


def frequent_sets(
    counter: SupportCounter,
    classes: int,
    min_support: int,
    max_size: int,
    limit: int = MAX_EPISODES,
) -> EpisodeSet:
    """Every parallel episode that, like all its parts, may reach the support (Apriori)."""
    sets, ceiling = np.arange(classes)[:, None], np.full(classes, np.iinfo(np.int64).max)
    levels: list[EpisodeSet] = []
    while len(sets):
        bounds = _count(counter, sets, ceiling)
        level = EpisodeSet(sets, *bounds.T).take(bounds[:, 1] >= min_support)
        levels.append(level)
        if sum(map(len, levels)) > limit:
            raise too_many_error(f"episodes: more than {limit:,}")
        if len(levels) == max_size:
            break
        if len(levels) == 1 and 2 ** len(level) > limit:
            _refuse_too_many_sets(counter, level.members[:, 0], min_support, max_size, limit)
        if (candidates := apriori_candidates(level.members)) is None:
            raise too_many_error(f"candidates of {len(levels) + 1} events: over {MAX_CANDIDATES:,}")
        sets, ceiling = candidates[0], level.upper[candidates[1]].min(axis=1)
    return EpisodeSet.concatenate(levels)


def _count(counter: SupportCounter, sets: Counts, ceiling: Counts) -> Counts:
    work, what = counter.work(sets), f"{len(sets):,} candidates of {sets.shape[1]} events"
    if work > MAX_WORK:
        raise too_many_error(f"candidates for a log of this length: {what}")
    jobs = np.array_split(np.arange(len(sets)), min(len(sets), 1 + work // WORK_OF_A_JOB))
    counted = in_threads(
        f"Counting {what}", lambda rows, _: counter.count(sets[rows], ceiling[rows]), jobs
    )
    return np.concatenate(list(counted))


def _refuse_too_many_sets(
    counter: SupportCounter, events: Counts, min_support: int, max_size: int, limit: int
) -> None:
    def descend(random: np.random.Generator) -> float:
        chosen, others, sets, total = events[:0], events, 1.0, 0.0
        while len(others) and len(chosen) < max_size and total <= 2 * limit:
            sets *= len(others) / (len(chosen) + 1)  # Each set is reached in every order.
            total += sets
            chosen = np.append(chosen, random.choice(others))
            others = others[others != chosen[-1]]
            trials = np.column_stack((np.tile(chosen, (len(others), 1)), others))
            others = others[counter.count(trials, None)[:, 0] >= min_support]
        return total

    refuse_if_estimate_exceeds(descend, limit)


def refuse_if_estimate_exceeds(descend: Callable[[np.random.Generator], float], limit: int) -> None:
    """Refuse a search whose tree is over twice the limit by Knuth's (1975) estimate of its size."""
    random = np.random.default_rng(0)
    if median(descend(random) for _ in range(_PROBES)) > 2 * limit:
        raise too_many_error(f"episodes: more than {limit:,}")
