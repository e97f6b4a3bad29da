"""Sums of numbers over the rows of many conjunctions."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.runtime.arrays import Bits, Codes, Floats, distinct_rows
from fourfold.runtime.jit import kernel, popcount

_KEPT_BITS = 2**29


class RowSums:
    """Sums over conjunctions of some formulas in one table."""

    def __init__(self, table: Table, formulas: Sequence[Boolean]) -> None:
        rows = table.derived(_bit_strings)
        self._bits = np.array([*map(rows, formulas), rows(None)])

    def __call__(self, conjunctions: Codes, numbers: Floats) -> Floats:
        """For each row of formulas' positions, with -1 for none, the sum of each column."""
        distinct, which = distinct_rows(np.sort(conjunctions).astype(np.int32))
        sums = np.zeros((len(distinct), numbers.shape[1]))
        _add_up(self._bits, distinct, np.ascontiguousarray(numbers, np.float64), sums)
        return np.asarray(sums[which])


def _bit_strings(table: Table) -> Callable[[Boolean | None], Bits]:
    @lru_cache(1 + _KEPT_BITS // (1 + table.length))
    def rows(formula: Boolean | None) -> Bits:
        true = np.zeros(-(-table.length // 64) * 64, np.bool_)
        true[: table.length] = table.truth(formula) == TRUE if formula else True
        return np.packbits(true, bitorder="little").view("<u8")

    return rows


@kernel
def _add_up(bits: Bits, conjunctions: Codes, numbers: Floats, sums: Floats) -> None:
    one = np.uint64(1)
    for i in range(len(conjunctions)):
        for place in range(bits.shape[1]):
            word = bits[conjunctions[i, 0], place]
            for j in range(1, conjunctions.shape[1]):
                word &= bits[conjunctions[i, j], place]
            while word:
                row = 64 * place + popcount(~word & (word - one))
                word &= word - one
                for j in range(numbers.shape[1]):
                    sums[i, j] += numbers[row, j]
