"""Sums of numbers over the rows of many conjunctions."""

from collections.abc import Sequence

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.runtime.arrays import Bits, Codes, Floats, distinct_rows
from fourfold.runtime.jit import kernel, popcount


class RowSums:
    """Sums over conjunctions of some formulas in one table."""

    def __init__(self, table: Table, formulas: Sequence[Boolean]) -> None:
        self._table, self._formulas = table, formulas
        self._bytes = np.zeros((len(formulas) + 1, -(-table.length // 64) * 8), np.uint8)
        self._is_filled = np.zeros(len(formulas) + 1, np.bool_)

    def __call__(self, conjunctions: Codes, numbers: Floats) -> Floats:
        """For each row of formulas' positions, with -1 for none, the sum of each column."""
        used = conjunctions.ravel()
        for i in set(used[~self._is_filled[used]].tolist()):
            table = self._table
            true = table.truth(self._formulas[i]) == TRUE if i >= 0 else np.ones(table.length, bool)
            self._bytes[i, : -(-table.length // 8)] = np.packbits(true, bitorder="little")
        self._is_filled[used] = True
        distinct, which = distinct_rows(np.sort(conjunctions).astype(np.int32))
        sums = np.zeros((len(distinct), numbers.shape[1]))
        _add_up(self._bytes.view("<u8"), distinct, np.ascontiguousarray(numbers, np.float64), sums)
        return np.asarray(sums[which])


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
