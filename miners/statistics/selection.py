"""Some of the rows of an order, and a column's sums over runs of them."""

from typing import NamedTuple

import numpy as np

from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.jit import tiered_kernel


class RunSums(NamedTuple):
    """For each run: how many of its values are known, their sum, and that of their squares."""

    counts: Floats
    sums: Floats
    squares: Floats


class Selection:
    """A subset of an order's rows, kept as a bit mask.

    It must be small, since each pair of columns with gaps has its own.
    """

    def __init__(self, order: RowOrder, inside: Flags, first: int = 0) -> None:
        """``inside`` has a flag for each place in the order, from the ``first`` on."""
        start, stop = int(inside.argmax()), len(inside) - int(inside[::-1].argmax())
        self.order, self._span = order, slice(first + start, first + stop)
        self._bits, self._count = np.packbits(inside[start:stop]), int(np.count_nonzero(inside))

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> Codes:
        """Their positions in the table."""
        return self.order.rows[self._span][self._inside]

    def middle(self, count: int) -> "Selection":
        """So many of the rows, from halfway along. Only the bytes that hold them are unpacked."""
        running, skipped = np.bitwise_count(self._bits).cumsum(), (len(self) - count) // 2
        first, last = running.searchsorted([skipped + 1, skipped + count]).tolist()
        inside = np.unpackbits(self._bits[first : last + 1]).view(np.bool_)
        ranks = int(running[last]) - skipped - inside[::-1].cumsum()[::-1]
        inside &= (ranks >= 0) & (ranks < count)
        return Selection(self.order, inside, self._span.start + 8 * first)

    def sums(self, starts: Codes, codes: Codes, levels: Floats) -> RunSums:
        """Those of ``levels[codes]``, where NaN is missing. ``codes`` has one for each row of the
        table, and ``starts`` the position of each run among the selected rows."""
        found, ends = np.empty((3, len(starts))), np.append(starts[1:], len(self))
        _sum_runs(self.order.rows[self._span], self._inside, ends, codes, levels, found)
        return RunSums(*found)

    def sums_of_places(self, starts: Codes) -> RunSums:
        """The same of the rows' places in the order, which run from -1 to 1."""
        return self.sums(starts, np.empty(0, np.int8), np.empty(0))

    @property
    def _inside(self) -> Flags:
        return np.unpackbits(self._bits, count=self._span.stop - self._span.start).view(np.bool_)


@tiered_kernel
def _sum_runs(
    rows: Codes, inside: Flags, ends: Codes, codes: Codes, levels: Floats, found: Floats
) -> None:
    i, taken, step = 0, 0, 2 / max(1, len(rows) - 1)
    for run in range(len(ends)):
        count = total = squares = 0.0
        while taken < ends[run]:
            if inside[i]:
                value = levels[codes[rows[i]]] if len(codes) else i * step - 1
                if value == value:
                    count, total, squares = count + 1, total + value, squares + value * value
                taken += 1
            i += 1
        found[0, run], found[1, run], found[2, run] = count, total, squares
