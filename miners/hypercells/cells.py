"""Hypercells in arrays, and the counts of any that is given as literals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from operator import and_
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.formulas import And, Boolean, attributes_of
from fourfold.grammar.printing import show
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.rules.bitstrings import BitPacker, count_all
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.ruleset import StandIns
from fourfold.miners.screen.sets import Coverage, not_tried
from fourfold.runtime.arrays import Bits, Codes, Counts, Flags, Floats


@dataclass(frozen=True, eq=False)
class Hypercells:
    """Patterns by falling size of the residual. A cell is a row of conditions, with -1 for none."""

    conditions: Sequence[Boolean]
    cells: Codes
    tested: Codes
    """Each cell as it was before its bounds were refined. The p-value is about this one."""
    rows: Counts
    """The rows that are complete in each cell's columns."""
    observed: Counts
    expected: Floats
    residual: Floats
    log_p: Floats
    tests: Floats
    """The size of the family in which each was tested."""
    candidates: int
    literals: Literals | None = None
    """For dependencies: the conditions as the rule miner's literals, on bins that fit them."""
    drifting: int = 0
    """How many more would pass if the rows were independent."""
    coverage: Coverage | None = None
    """None if every candidate was tried."""
    stand_ins: StandIns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def not_tried(self) -> str:
        return not_tried(len(self.stand_ins), self.coverage)

    def take(self, rows: Flags | Codes) -> Self:
        names = ("cells", "tested", "rows", "observed", "expected", "residual", "log_p", "tests")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def by_class(self, table: Table, target: str) -> Self:
        """For a target of two classes, one pattern for each split of the rows.

        An excess is preferred to the deficit that mirrors it. Those that favour the rarer class
        come first.
        """
        attribute, schema = table.schema[target], table.schema
        if attribute.size != 2 or self.literals is None:
            return self
        rarer = attribute.literal(
            1 << int(table.frequencies(target)[0] >= table.frequencies(target)[1])
        )
        best: dict[frozenset[Boolean], tuple[bool, bool, int]] = {}
        for i, residual in enumerate(self.residual.tolist()):
            parts = self.parts(i)
            rest = [x for x in parts if attributes_of(x) != (target,)]
            if len(rest) == 1 and schema[attributes_of(rest[0])[0]].size == 2:
                rest.append(schema.complement(rest[0]))
            merit, split = ((rarer in parts) != (residual > 0), residual < 0, i), frozenset(rest)
            best[split] = min(merit, best.get(split, merit))
        order = sorted(best.values(), key=lambda x: (x[0], x[2]))
        return self.take(np.array([i for *_, i in order], np.int64))

    def parts(self, i: int) -> list[Boolean]:
        return [self.conditions[j] for j in self.cells[i].tolist() if j >= 0]

    def formula(self, cell: Codes) -> Boolean:
        return canonical(And, (self.conditions[j] for j in cell.tolist() if j >= 0))

    def texts(self, cells: Codes) -> pl.Series:
        if self.literals is not None:
            return self.literals.texts(cells)
        return pl.Series([show(self.formula(cell)) for cell in cells], dtype=pl.String)


def best_first(residual: Floats) -> Codes:
    """The order by falling size of the residual. Of two equally large, the excess comes first."""
    return np.lexsort((residual < 0, -np.abs(residual).round(9)))


class CellCounter:
    """Counts cells on the rows that are complete in their own columns."""

    def __init__(self, table: Table) -> None:
        self._table, self._pack = table, BitPacker(table)
        self._strings = cache(self._true_and_known)

    def margins(self, conditions: Sequence[Boolean]) -> Floats:
        """The 2^k margins of a cell, as ``residuals`` defines them."""
        true, known = zip(*map(self._strings, conditions), strict=True)
        subsets = [reduce(and_, known)]
        for rows in true:
            subsets += [x & rows for x in subsets]
        return np.array(list(map(self._count, subsets)), np.float64)

    def observed(self, conditions: Sequence[Boolean]) -> tuple[int, int]:
        """The number of rows in a cell, and of those that are complete in its columns."""
        true, known = zip(*map(self._strings, conditions), strict=True)
        return self._count(reduce(and_, true)), self._count(reduce(and_, known))

    def _count(self, rows: Bits) -> int:
        return count_all(rows, rows, rows, self._pack.shifts)

    def _true_and_known(self, condition: Boolean) -> tuple[Bits, Bits]:
        truth = self._table.truth(condition)
        return self._pack(truth == TRUE), self._pack(truth != UNKNOWN)
