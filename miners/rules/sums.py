"""Sums of numbers over the rows of many conjunctions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Event

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.runtime.arrays import Bits, Codes, Floats, distinct_rows, popcount
from fourfold.runtime.jit import tiered_kernel
from fourfold.runtime.sizes import KEPT_BYTES, STEPS_PER_CALL
from fourfold.runtime.threads import in_threads

_AT_ONCE = 4
"""The kernel adds up so many series in one pass, each in a register of its own."""


class Interleaved:
    """Some series, laid out row by row as the kernel reads them."""

    def __init__(self, series: Sequence[Floats]) -> None:
        self.size = len(series)
        self.blocks = np.zeros((-(-len(series) // _AT_ONCE), len(series[0]), _AT_ONCE))
        for i, own in enumerate(series):
            self.blocks[i // _AT_ONCE, :, i % _AT_ONCE] = own


class RowSums:
    """Sums over conjunctions of some formulas in one table."""

    def __init__(self, table: Table, formulas: Sequence[Boolean]) -> None:
        rows = table.derived(_bit_strings)
        self._bits = np.array([*map(rows, formulas), rows(None)])

    def __call__(self, conjunctions: Codes, series: Interleaved) -> Floats:
        """For each row of formulas' positions, with -1 for none, the sum of each of some series."""
        distinct, which = distinct_rows(np.sort(conjunctions).astype(np.int32))
        sums = np.zeros((len(series.blocks), len(distinct), _AT_ONCE))
        for numbers, own in zip(series.blocks, sums, strict=True):
            self._add_in_threads(distinct, numbers, own)
        return np.hstack(list(sums))[which, : series.size]

    def _add_in_threads(self, conjunctions: Codes, numbers: Floats, sums: Floats) -> None:
        def add(start: int, stop: Event) -> None:
            some = slice(start, start + step)
            _add_up(self._bits, conjunctions[some], numbers, sums[some])

        step = 1 + STEPS_PER_CALL // _AT_ONCE // (1 + len(numbers))
        list(in_threads("Comparing rules with the model", add, range(0, len(sums), step)))


def _bit_strings(table: Table) -> Callable[[Boolean | None], Bits]:
    @lru_cache(1 + KEPT_BYTES // (1 + table.length // 8))
    def rows(formula: Boolean | None) -> Bits:
        true = np.zeros(-(-table.length // 64) * 64, np.bool_)
        true[: table.length] = table.truth(formula) == TRUE if formula else True
        return np.packbits(true, bitorder="little").view("<u8")

    return rows


@tiered_kernel
def _add_up(bits: Bits, conjunctions: Codes, numbers: Floats, sums: Floats) -> None:
    one = np.uint64(1)
    for i in range(len(conjunctions)):
        a = b = c = d = 0.0
        for place in range(bits.shape[1]):
            word = bits[conjunctions[i, 0], place]
            for j in range(1, conjunctions.shape[1]):
                word &= bits[conjunctions[i, j], place]
            while word:
                row = np.uint64(64 * place + popcount(~word & (word - one)))
                word &= word - one
                a, b = a + numbers[row, 0], b + numbers[row, 1]
                c, d = c + numbers[row, 2], d + numbers[row, 3]
        sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = a, b, c, d
