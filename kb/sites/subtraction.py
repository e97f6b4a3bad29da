"""Protection against differencing: no sum or difference of published counts isolates a few rows.

Tables on the same attributes, and with the same succedent attribute, are sums over one grid of
cells. Each side of a table is a vector of zeros and ones on that grid. A reader can work out how a
group splits if and only if its vector lies in the span of the published ones, and so is orthogonal
to a random vector that is orthogonal to them.

Each grid is tested by itself. For that to be enough, the reader is taken to know the parts of each
antecedent too: with x ∧ y, also x and y.

A group that an earlier edition has counted is one more vector. The few rows in which it has
changed since then are one more cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import Boolean, Literal, Not, join, negate
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.sites.changed_rows import EarlierCounts, Growth, finest
from fourfold.kb.sites.row_sets import GridKey, RowSets, name_of, names_in, subsets
from fourfold.runtime.arrays import Codes, Flags, Floats

_MOST_SMALL_CELLS = 40
"""The search for small unions takes the square of this in time, so a finer grid is refused."""

_RESOLUTION = 1e-11
"""Products that are closer than this differ only by rounding error."""


class Ledger:
    """The splits that a site has published, and the audit of further ones against them."""

    def __init__(
        self,
        table: Table,
        least: int,
        told: Iterable[Split] = (),
        earlier: Sequence[Sequence[Split]] = (),
    ) -> None:
        """``earlier`` has what each earlier edition has told of mostly the same rows."""
        self.told = list(told)
        self._rows, self._least = RowSets(table), least
        self._views = (False, True) if least > 1 and table.standstill else (False,)
        self._told_entries: dict[GridKey, set[int]] | None = None
        self._numbers: dict[Boolean, int] = {}
        self._parts, self._names = cache(self._parts_of), cache(names_in)
        self._is_rare = cache(self._has_a_small_side)
        self._succedents = {self._names(x.succedent) for own in earlier for x in own}
        self._earlier = [
            EarlierCounts((y for x in own for y in self._readings(x)), self._rows)
            for own in earlier
        ]

    def admit(self, candidates: Sequence[Sequence[Split]]) -> Flags:
        """Whether each candidate, taken in turn, may tell all its splits. If so, they are told."""
        admitted = np.ones(len(candidates), np.bool_)
        if self._least <= 1 or not any(candidates):
            return admitted
        succedents = {self._names(x.succedent) for own in candidates for x in own}
        if self._told_entries is None or not succedents <= self._succedents:
            self._succedents |= succedents | {self._names(x.succedent) for x in self.told}
            self._told_entries = self._entries(self.told)
        told, wanted = self._told_entries, list(map(self._entries, candidates))
        grids = self._grids(told, wanted)
        for i, (splits, entries) in enumerate(zip(candidates, wanted, strict=True)):
            tried = {x: grids[x].with_groups(y) for x, y in entries.items() if x in grids}
            admitted[i] = not any(self._is_rare(x.succedent) for x in splits) and not any(
                x is not grids[key] and x.singles_out() for key, x in tried.items()
            )
            if admitted[i]:
                grids |= tried
                self.told += splits
                for key, numbers in entries.items():
                    told[key] |= numbers
        return admitted

    def _has_a_small_side(self, succedent: Boolean | str) -> bool:
        sides = () if isinstance(succedent, str) else self._rows.of(succedent)
        return any(0 < self._rows.size(x) < self._least for x in sides)

    def _readings(self, split: Split) -> list[Split]:
        """A table can be read down its columns too, where its antecedent is another's succedent."""
        group, succedent, condition, both_sides, counts = split
        if isinstance(succedent, str) or not (
            both_sides and self._names(group) in self._succedents
        ):
            return [split]
        return [split, Split(succedent, group, condition, counts=counts[::2] + counts[1::2])]

    def _entries(self, splits: Iterable[Split]) -> dict[GridKey, set[int]]:
        """By grid, the numbers of the groups that some splits speak of."""
        found = defaultdict(set)
        for split in (y for x in splits for y in self._readings(x)):
            names, parts = self._names(split.succedent), self._parts(split.sides)
            own, all_groups = parts[-1]
            wider = [(y, all_groups) for x in self._earlier for y in x.wider(names, own)]
            for (attributes, numbers), view in product(parts + wider, self._views):
                found[GridKey(names, view, attributes)].update(numbers)
        return found

    def _parts_of(self, sides: Sequence[Boolean]) -> list[tuple[frozenset[str], list[int]]]:
        """For each set of a table's attributes, its sides and their parts within that set."""
        own = {
            x: [self._number(y) for side in sides if (y := _part(side, x))]
            for x in subsets(names_in(sides[0]))
        }
        return [(x, [i for y in own if y <= x for i in own[y]]) for x in own]

    def _number(self, group: Boolean) -> int:
        return self._numbers.setdefault(group, len(self._numbers))

    def _grids(
        self, told: dict[GridKey, set[int]], wanted: Sequence[dict[GridKey, set[int]]]
    ) -> dict[GridKey, "_Grid"]:
        """The grids in which the wanted groups would cut out a small cell. Others need no test."""
        groups, formulas, grids = defaultdict[GridKey, set[int]](set), list(self._numbers), {}
        for key, own in (x for entries in wanted for x in entries.items()):
            groups[key] |= own
        for key, own in groups.items():
            if not own <= (known := told.get(key, set())):
                sets = {i: self._rows.of(formulas[i])[0] for i in sorted(own | known)}
                if grid := self._grid(key, sets):
                    grids[key] = grid.with_groups(known)
        return grids

    def _grid(self, key: GridKey, sets: dict[int, int]) -> "_Grid | None":
        """The grid of some numbered sets of rows, with the whole and the earlier editions told."""
        cells, editions = [self._rows.whole(key)], [x.growths(key) for x in self._earlier]
        for rows in set(sets.values()).union(*editions):
            cells = _divided(cells, rows)
        before = self._nearly_unchanged(editions, cells := sorted(cells))
        sizes = [*map(self._rows.size, cells), *(x.changed for _, x in before)]
        if not any(0 < x < self._least for x in sizes):
            return None
        vectors = np.zeros((1 + len(before) + len(sets), len(sizes)))
        vectors[:, : len(cells)] = np.array(
            [
                [True] * len(cells),
                *([x >> i & 1 for i in range(len(cells))] for x, _ in before),
                *([x & y != 0 for x in cells] for y in sets.values()),
            ]
        )
        for i, (_, growth) in enumerate(before):
            vectors[1 + i, len(cells) + i] = -1 if growth.rows > 0 else 1
        filled = np.flatnonzero(sizes)
        told, wanted = np.split(vectors[:, filled], [1 + len(before)])
        basis = _extended(np.empty((0, len(filled))), told)
        groups = dict(zip(sets, wanted, strict=True))
        return _Grid(np.array(sizes)[filled], groups, self._least, frozenset(), basis)

    def _nearly_unchanged(
        self, editions: Iterable[dict[int, Growth]], cells: Sequence[int]
    ) -> list[tuple[int, Growth]]:
        """The groups, with a bit for each cell, in which a few rows or none are new since then."""
        found: dict[tuple[int, ...], tuple[int, Growth]] = {}
        for growths in editions:
            by_cells = {
                sum(1 << i for i, x in enumerate(cells) if x & rows): growth
                for rows, growth in growths.items()
            }
            found |= {
                (group, x.rows, x.changed): (group, x)
                for group, x in finest(by_cells).items()
                if x.changed < self._least
            }
        return list(found.values())


def _part(formula: Boolean, attributes: frozenset[str]) -> Boolean | None:
    """A formula without its literals on other attributes."""
    if isinstance(formula, Literal):
        return formula if name_of(formula) in attributes else None
    if isinstance(formula, Not):
        return (operand := _part(formula.operand, attributes)) and negate(operand)
    operands = [y for x in formula.operands if (y := _part(x, attributes))]
    return join(type(formula), operands) if operands else None


def _divided(cells: Iterable[int], rows: int) -> list[int]:
    """The parts of some cells inside and outside some rows, unless they are empty."""
    found = []
    for cell in cells:
        if inside := cell & rows:
            found.append(inside)
        if inside != cell:
            found.append(cell ^ inside if inside else cell)
    return found


def _extended(basis: Floats, vectors: Iterable[Floats]) -> Floats:
    """Orthonormal rows that span some vectors too, by the process of Gram and Schmidt."""
    for vector in vectors:
        rest = vector - basis @ vector @ basis
        if rest @ rest > 1e-12:
            rest -= basis @ rest @ basis  # A second pass removes the rounding error.
            basis = np.concatenate([basis, rest[None] / np.sqrt(rest @ rest)])
    return basis


class _Grid(NamedTuple):
    """What is told on some cells: the sets of rows that no group tells apart."""

    sizes: Codes
    groups: dict[int, Floats]
    least: int
    told: frozenset[int]
    basis: Floats
    """Orthonormal rows that span the told vectors."""

    def with_groups(self, groups: set[int]) -> "_Grid":
        if not (new := sorted(groups - self.told)):
            return self
        basis = _extended(self.basis, (self.groups[x] for x in new))
        return self._replace(told=self.told.union(new), basis=basis)

    def singles_out(self) -> bool:
        """Whether the span holds a small group."""
        noise = _noise(len(self.sizes))
        inside = self.basis @ noise @ self.basis
        # Cells that no told group tells apart have the same place in the span, and count as one.
        merged: dict[int, _Piece] = {}
        for i, (place, size, rest) in enumerate(
            zip(*(x.tolist() for x in (inside, self.sizes, noise - inside)), strict=True)
        ):
            piece, key = _Piece(1 << i, size, rest), round(place * 1e10)
            merged[key] = merged[key].plus(piece) if key in merged else piece
        small = [x for x in merged.values() if x.size < self.least]
        if len(small) > _MOST_SMALL_CELLS:
            return True
        return any(x.size < self.least for x in _orthogonal_unions(small))


@cache
def _noise(length: int) -> Floats:
    return np.random.default_rng(0).standard_normal(length)


class _Piece(NamedTuple):
    """Some cells, with the product of their vector and one that is orthogonal to all told ones."""

    cells: int
    size: int
    product: float

    def plus(self, other: Self) -> "_Piece":
        return _Piece(
            self.cells | other.cells, self.size + other.size, self.product + other.product
        )


def _orthogonal_unions(pieces: Sequence[_Piece]) -> Iterator[_Piece]:
    """The unions of up to four pieces whose product is zero, found by meeting in the middle."""
    halves = defaultdict(list, {0: [_Piece(0, 0, 0.0)]})
    for half in (*pieces, *(x.plus(y) for x, y in combinations(pieces, 2))):
        key = round(half.product / _RESOLUTION)
        for other in (x for near in (-1, 0, 1) for x in halves.get(near - key, ())):
            if not other.cells & half.cells:
                yield half.plus(other)
        halves[key].append(half)
