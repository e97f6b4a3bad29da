"""The groups of rows that published tables speak of, and the grids on which they are sums."""

from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Literal, Not, literals
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.runtime.arrays import Flags
from fourfold.runtime.sizes import KEPT_BYTES

_ALL_PARTS_UP_TO = 5
"""Of an antecedent on more attributes, the parts are those on one of them and on all but one."""
_GAP = "\0"


class GridKey(NamedTuple):
    succedent: frozenset[str]
    is_running: bool
    """Whether the rows of standstills are left out, as default questions leave them."""
    attributes: frozenset[str]


def names_in(side: Boolean | str) -> frozenset[str]:
    return frozenset([side] if isinstance(side, str) else map(name_of, literals(side)))


def name_of(literal: Literal) -> str:
    """Whether a cell is missing counts as an attribute of its own, which every row has."""
    return literal.attribute + _GAP * literal.is_missing


def subsets(names: frozenset[str]) -> Iterator[frozenset[str]]:
    """The sets of attributes on which a table's parts lie, with its own."""
    count = len(names)
    sizes = range(1, count + 1) if count <= _ALL_PARTS_UP_TO else (1, count - 1, count)
    return (frozenset(x) for size in sizes for x in combinations(sorted(names), size))


class RowSets:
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

    def whole(self, key: GridKey) -> int:
        """The rows that a grid divides: those in which its succedent has a value."""
        still = self._table.standstill
        counted = _packed(~still.rows) if key.is_running and still else self._all
        return reduce(and_, map(self._known, key.succedent), counted)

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


def _has_value(name: str, table: Table) -> Flags:
    if name.endswith(_GAP):
        return np.ones(table.length, np.bool_)
    return table.codes[name] >= 0 if name in table.schema else ~table.is_missing(name)


def _packed(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
