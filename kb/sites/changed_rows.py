"""In which groups a few rows have changed since an earlier edition.

The earlier rows are gone, but their counts are published. Each group of then is counted again, and
the difference is a lower bound on the rows that have joined it, left it or been corrected.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from fourfold.grammar.formulas import Boolean
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.sites.row_sets import GridKey, RowSets, names_in, subsets

_Names = frozenset[str]

_MOST_PER_GROUP = 8
"""Groups that cross can be taken from one another in exponentially many ways. The search ends when
it has found so many differences for each."""


class Growth(NamedTuple):
    """By how much the counts of a group of rows have grown."""

    rows: int
    hits: Mapping[int, int]
    """By the rows in which a succedent holds, or fails if those come first."""

    @property
    def changed(self) -> int:
        """The fewest rows that can have made this difference."""
        by_outcome = (max(abs(x), abs(self.rows - x)) for x in self.hits.values())
        return max([abs(self.rows), *by_outcome])

    def less(self, part: "Growth") -> "Growth":
        hits = {key: x - part.hits[key] for key, x in self.hits.items() if key in part.hits}
        return Growth(self.rows - part.rows, hits)


class _Side(NamedTuple):
    group: Boolean | None
    """None stands for all rows."""
    succedent: Boolean
    hits: int
    misses: int


class EarlierCounts:
    """The tables that one earlier edition has published, set against the present rows."""

    def __init__(self, told: Iterable[Split], rows: RowSets) -> None:
        self._rows, self._sides = rows, defaultdict[tuple[_Names, _Names], list[_Side]](list)
        self._wider = defaultdict[tuple[_Names, _Names], set[_Names]](set)
        for side in (x for split in told for x in _sides(split)):
            names = names_in(side.group) if side.group else frozenset()
            self._sides[names_in(side.succedent), names].append(side)
        for succedent, names in self._sides:
            for part in subsets(names):
                self._wider[succedent, part].add(names)

    def wider(self, succedent: _Names, attributes: _Names) -> set[_Names]:
        """The sets of attributes, around some, whose tables may add up to a table on those."""
        return self._wider.get((succedent, attributes), set())

    def growths(self, key: GridKey) -> dict[int, Growth]:
        """By its present rows, the growth of each group that lies on a grid."""
        parts = (frozenset[str](), *subsets(key.attributes))
        rows, whole, found = self._rows, self._rows.whole(key), dict[int, Growth]()
        for side in (x for names in parts for x in self._sides.get((key.succedent, names), ())):
            group = whole & rows.of(side.group)[0] if side.group else whole
            outcomes = zip(rows.of(side.succedent), (side.hits, side.misses), strict=True)
            outcome, before = min(outcomes)
            own = found.get(group) or Growth(rows.size(group) - side.hits - side.misses, {})
            hits = {**own.hits, outcome: rows.size(group & outcome) - before}
            found[group] = Growth(own.rows, hits)
        return found


def _sides(split: Split) -> Iterator[_Side]:
    if isinstance(split.succedent, str):
        return
    groups = [None] if split.group == split.succedent else split.sides
    for group, hits, misses in zip(groups, split.counts[::2], split.counts[1::2], strict=False):
        yield _Side(group, split.succedent, hits, misses)


def finest(groups: Mapping[int, Growth]) -> dict[int, Growth]:
    """The smallest groups whose growth follows from that of some, by taking one from another.

    A group is an integer with a bit for each of its cells.
    """
    found, seen = {x: y for x, y in groups.items() if x}, {0, *groups}
    while len(least := _minimal(found)) < len(found) <= _MOST_PER_GROUP * len(groups):
        parts = {x: found.pop(x) for x in least}
        rests = (
            _rest(*x, first, parts)
            for x in found.items()
            for first in least
            if first & x[0] == first
        )
        found = parts | {x: growth for x, growth in rests if x not in seen}
        seen.update(found)
    return found


def _rest(
    group: int, growth: Growth, first: int, parts: Mapping[int, Growth]
) -> tuple[int, Growth]:
    """What is left of a group without one part, and then without each other that still fits."""
    for part in (first, *parts):
        if part & group == part:
            group, growth = group ^ part, growth.less(parts[part])
    return group, growth


def _minimal(groups: Iterable[int]) -> list[int]:
    """The groups that contain no other."""
    found: list[int] = []
    for x in sorted(groups, key=int.bit_count):
        if all(part & x != part for part in found):
            found.append(x)
    return found
