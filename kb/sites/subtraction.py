"""Protection against differencing: no sum or difference of published counts isolates a few rows.

Tables on the same attributes, and with the same succedent attribute, are sums over one grid of
cells. Each side of a table is a vector of zeros and ones on that grid. A reader can work out how a
group splits if and only if its vector lies in the span of the published ones, and so is orthogonal
to a random vector that is orthogonal to them.

Each grid is tested by itself. For that to be enough, the reader is taken to know the parts of each
antecedent too: with x ∧ y, also x and y.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations, product, repeat
from operator import and_, or_
from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Literal, Not, join, literals, negate
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.kb.procedures.exposure import Split
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.sizes import KEPT_BYTES

_MOST_SMALL_CELLS = 40
"""The search for small unions takes the square of this in time, so a finer grid is refused."""

_ALL_PARTS_UP_TO = 5
"""Of an antecedent on more attributes, the parts are those on one of them and on all but one."""
_GAP = "\0"
_NONE, _ALL = -1, -2
"""Stand-ins among the numbers of groups, for no rows and for all rows."""

_SIGNS = (1, -1, -1), (1, 1, -1), (-1, 1, -1), (-1, 1, 1)
"""The ways to add and subtract three groups."""

_RESOLUTION = 1e-11
"""Products that are closer than this differ only by rounding error."""


class _GridKey(NamedTuple):
    succedent: frozenset[str]
    is_running: bool
    """Whether the rows of standstills are left out, as default questions leave them."""
    attributes: frozenset[str]


class Ledger:
    """The splits that a site has published, and the audit of further ones against them."""

    def __init__(self, table: Table, least: int, told: Iterable[Split] = ()) -> None:
        self.told = list(told)
        self._rows, self._least = _RowSets(table), least
        self._views = (False, True) if least > 1 and table.standstill else (False,)
        self._succedents: set[frozenset[str]] = set()
        self._told_entries: dict[_GridKey, set[int]] = {}
        self._numbers: dict[Boolean, int] = {}
        self._opposites: set[tuple[int, ...]] = set()
        self._sole_attribute: dict[int, str] = {}
        self._parts, self._names = cache(self._parts_of), cache(_attributes)
        self._is_rare = cache(self._has_a_small_side)

    def admit(self, candidates: Sequence[Sequence[Split]]) -> Flags:
        """Whether each candidate, taken in turn, may tell all its splits. If so, they are told."""
        admitted = np.ones(len(candidates), np.bool_)
        if self._least <= 1 or not any(candidates):
            return admitted
        succedents = {self._names(x.succedent) for own in candidates for x in own}
        if not succedents <= self._succedents:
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

    def _entries(self, splits: Iterable[Split]) -> dict[_GridKey, set[int]]:
        """By grid, the numbers of the groups that some splits speak of.

        A table can be read down its columns too, where its antecedent is another's succedent.
        """
        found = defaultdict(set)
        for group, succedent, condition, both_sides in splits:
            readings = [(group, succedent)]
            if (
                both_sides
                and not isinstance(succedent, str)
                and self._names(group) in self._succedents
            ):
                readings.append((succedent, group))
            for x, y in readings:
                names, parts = self._names(y), self._parts(x, condition, both_sides)
                for (attributes, numbers), view in product(parts, self._views):
                    found[_GridKey(names, view, attributes)].update(numbers)
        return found

    def _parts_of(
        self, group: Boolean, condition: Boolean | None, both_sides: bool
    ) -> list[tuple[frozenset[str], list[int]]]:
        """For each set of a table's attributes, its sides and their parts within that set."""
        sides = [group, negate(group)] if both_sides else [group]
        sides = [join(And, [x, condition]) if condition else x for x in sides]
        names = sorted(_attributes(sides[0]))
        every = len(names) <= _ALL_PARTS_UP_TO
        sizes = range(1, len(names) + 1) if every else (1, len(names) - 1, len(names))
        subsets = [frozenset(x) for size in sizes for x in combinations(names, size)]
        own = {x: [self._number(y) for side in sides if (y := _part(side, x))] for x in subsets}
        self._opposites.update(tuple(sorted(x)) for x in own.values())
        self._sole_attribute |= {i: name for name in names for i in own[frozenset([name])]}
        return [(x, [i for y in subsets if y <= x for i in own[y]]) for x in subsets]

    def _are_opposite(self, one: int, other: int) -> bool:
        """Whether two groups are the sides of one table, or divide one attribute between them."""
        names = self._sole_attribute
        is_one_attribute = one in names and names[one] == names.get(other)
        return is_one_attribute or (min(one, other), max(one, other)) in self._opposites

    def _number(self, group: Boolean) -> int:
        return self._numbers.setdefault(group, len(self._numbers))

    def _grids(
        self, told: dict[_GridKey, set[int]], wanted: Sequence[dict[_GridKey, set[int]]]
    ) -> dict[_GridKey, "_Grid"]:
        """The grids in which the wanted groups would cut out a small cell. Others need no test."""
        groups, formulas, grids = defaultdict[_GridKey, set[int]](set), list(self._numbers), {}
        for key, own in (x for entries in wanted for x in entries.items()):
            groups[key] |= own
        for key, own in groups.items():
            known = told.get(key, set())
            if own <= known:
                continue
            cells = [self._rows.known(key.succedent) & self._rows.counted(key.is_running)]
            complete, nearby = self._rows.known(key.attributes), set[int]()
            for name in key.attributes if cells[0] & ~complete and len(key.attributes) > 1 else ():
                alone = key._replace(attributes=frozenset([name]))
                nearby.update(groups.get(alone, ()), told.get(alone, ()))
            sets = {i: self._rows.of(formulas[i])[0] for i in sorted(own | known | nearby)}
            for rows in set(sets.values()):
                cells = [x for cell in cells for x in _divided(cell, rows) if x]
            sizes = list(map(self._rows.size, cells := sorted(cells)))
            if cells and min(sizes) < self._least:
                vectors = np.array(
                    [[x & y != 0 for x in cells] for y in (complete, *sets.values())]
                )
                by_number = dict(zip(sets, vectors[1:], strict=True))
                whole = _Cells(
                    np.array(sizes),
                    vectors[0],
                    by_number,
                    frozenset(nearby),
                    self._least,
                    self._are_opposite,
                )
                grids[key] = _Grid.blank(whole).with_groups(known)
        return grids


def _attributes(side: Boolean | str) -> frozenset[str]:
    return frozenset([side] if isinstance(side, str) else map(_subject, literals(side)))


def _subject(literal: Literal) -> str:
    """Whether a cell is missing counts as an attribute of its own, which every row has."""
    return literal.attribute + _GAP * literal.is_missing


def _has_value(name: str, table: Table) -> Flags:
    if name.endswith(_GAP):
        return np.ones(table.length, np.bool_)
    return table.codes[name] >= 0 if name in table.schema else ~table.is_missing(name)


def _part(formula: Boolean, attributes: frozenset[str]) -> Boolean | None:
    """A formula without its literals on other attributes."""
    if isinstance(formula, Literal):
        return formula if _subject(formula) in attributes else None
    if isinstance(formula, Not):
        return (operand := _part(formula.operand, attributes)) and negate(operand)
    operands = [y for x in formula.operands if (y := _part(x, attributes))]
    return join(type(formula), operands) if operands else None


class _RowSets:
    """Sets of a table's rows, as integers with a bit for each."""

    def __init__(self, table: Table) -> None:
        self._table, weights = table, table.weights
        self._digits = None
        if weights is not None:
            digits = range(int(weights.max(initial=0)).bit_length())
            self._digits = [_packed(weights >> i & 1 == 1) for i in digits]
        self._all = (1 << table.length) - 1 if weights is None else _packed(weights > 0)
        self.of = lru_cache(KEPT_BYTES // (200 + table.length // 4))(self._of)
        self._known = cache(lambda name: _packed(_has_value(name, table)))

    def size(self, rows: int) -> int:
        if self._digits is None:
            return rows.bit_count()
        return sum((rows & x).bit_count() << i for i, x in enumerate(self._digits))

    def known(self, attributes: Iterable[str]) -> int:
        return reduce(and_, map(self._known, attributes), self._all)

    def counted(self, is_running: bool) -> int:
        still = self._table.standstill
        return _packed(~still.rows) if is_running and still else self._all

    def _of(self, formula: Boolean) -> tuple[int, int]:
        """The rows in which a formula is true, and those in which it is false."""
        if isinstance(formula, Literal):
            truth = self._table.truth(formula)
            return _packed(truth == TRUE), _packed(truth == FALSE)
        if isinstance(formula, Not):
            return self.of(formula.operand)[::-1]
        true, false = zip(*map(self.of, formula.operands), strict=True)
        if isinstance(formula, And):
            return reduce(and_, true), reduce(or_, false)
        return reduce(or_, true), reduce(and_, false)


def _divided(cell: int, rows: int) -> tuple[int, int]:
    inside = cell & rows
    return inside, cell ^ inside if inside else cell


def _packed(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class _Cells(NamedTuple):
    """The sets of rows that no group of a grid tells apart."""

    sizes: Codes
    complete: Flags
    """Whether a cell has a row that lacks none of the grid's attributes."""
    groups: dict[int, Flags]
    nearby: frozenset[int]
    """The groups on one of the grid's attributes that may be told in other tables."""
    least: int
    are_opposite: Callable[[int, int], bool]


class _Grid(NamedTuple):
    """What is told on a grid. It starts with the whole, which the profile tells."""

    cells: _Cells
    told: frozenset[int]
    basis: Floats
    """Orthonormal rows that span the told vectors."""
    leaves_a_few: bool = False

    @classmethod
    def blank(cls, cells: _Cells) -> Self:
        return cls(cells, frozenset(), np.full((1, len(cells.sizes)), len(cells.sizes) ** -0.5))

    def with_groups(self, groups: set[int]) -> "_Grid":
        if not (new := sorted(groups - self.told)):
            return self
        basis = self.basis
        for vector in (self.cells.groups[x] for x in new):
            rest = vector - basis @ vector @ basis
            if rest @ rest > 1e-12:
                rest -= basis @ rest @ basis  # A second pass removes the rounding error.
                basis = np.concatenate([basis, rest[None] / np.sqrt(rest @ rest)])
        return _Grid(self.cells, self.told.union(new), basis, self._leaves_a_few(new))

    def _leaves_a_few(self, new: list[int]) -> bool:
        """Whether two or three groups add up to a few rows, even if all of those lack a value.

        The two sides of one table always leave the rows that it could not count, so they may.
        """
        sizes, complete, groups, nearby, least, are_opposite = self.cells
        if not np.any(~complete & (sizes < least)):
            return False
        numbers = [_NONE, _ALL, *self.told.union(nearby).difference(new), *new]
        vectors = np.array([complete & False, complete | True, *(groups[x] for x in numbers[2:])])
        shared = (vectors * sizes.astype(np.float64)) @ vectors.T
        totals = shared.diagonal()
        for i, (x, y, z) in product(range(len(numbers) - len(new), len(numbers)), _SIGNS):
            left = x * totals[i] + y * totals[:, None] + z * totals
            j, k = np.nonzero((left > 0) & (left < least))
            products = x * y * shared[i, j] + x * z * shared[i, k] + y * z * shared[j, k]
            # Only a vector of zeros and ones has a sum that equals its sum of squares.
            is_set = totals[i] + totals[j] + totals[k] + 2 * products == left[j, k]
            for terms in zip(repeat(i), j[is_set].tolist(), k[is_set].tolist()):
                if not any(are_opposite(numbers[p], numbers[q]) for p, q in combinations(terms, 2)):
                    return True
        return False

    def singles_out(self) -> bool:
        """Whether the span holds a small group, other than one of rows that all lack a value."""
        sizes, complete, least = self.cells.sizes, self.cells.complete, self.cells.least
        noise = _noise(len(sizes))
        inside = self.basis @ noise @ self.basis
        # Cells that no told group tells apart have the same place in the span, and count as one.
        merged: dict[int, _Piece] = {}
        for i, (place, size, whole, rest) in enumerate(
            zip(*(x.tolist() for x in (inside, sizes, complete, noise - inside)), strict=True)
        ):
            piece, key = _Piece(1 << i, size, whole, rest), round(place * 1e10)
            merged[key] = merged[key].plus(piece) if key in merged else piece
        small = [x for x in merged.values() if x.size < least]
        if self.leaves_a_few or len(small) > _MOST_SMALL_CELLS:
            return True
        return any(x.complete and x.size < least for x in _orthogonal_unions(small))


@cache
def _noise(length: int) -> Floats:
    return np.random.default_rng(0).standard_normal(length)


class _Piece(NamedTuple):
    """Some cells, with the product of their vector and one that is orthogonal to all told ones."""

    cells: int
    size: int
    complete: bool
    product: float

    def plus(self, other: Self) -> "_Piece":
        return _Piece(
            self.cells | other.cells,
            self.size + other.size,
            self.complete or other.complete,
            self.product + other.product,
        )


def _orthogonal_unions(pieces: Sequence[_Piece]) -> Iterator[_Piece]:
    """The unions of up to four pieces whose product is zero, found by meeting in the middle."""
    halves = defaultdict(list, {0: [_Piece(0, 0, False, 0.0)]})
    for half in (*pieces, *(x.plus(y) for x, y in combinations(pieces, 2))):
        key = round(half.product / _RESOLUTION)
        for other in (x for near in (-1, 0, 1) for x in halves.get(near - key, ())):
            if not other.cells & half.cells:
                yield half.plus(other)
        halves[key].append(half)
