"""The design effects of many four-fold tables, from bit strings in the order of the rows.

This is ``statistics.design_effect.of_link`` for indicators. A word is the smallest block, and
Bartlett's sum is estimated from some shifts by whole words.
"""

from collections.abc import Sequence
from threading import Event

import numpy as np

from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import LONGEST_SAMPLE
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.statistics.design_effect import FEWEST_BLOCKS, combined
from fourfold.runtime.arrays import Bits, Codes, Flags, Floats
from fourfold.runtime.jit import inner, kernel, popcount
from fourfold.runtime.threads import in_threads

_FEWEST_WORDS = 96
"""A shorter table is stretched, so that a word holds only a few of its rows."""
_SHIFTS = 40
_TESTS_AT_ONCE = 2000


class OrderedBits:
    """Some formulas' bit strings in one order of a table's rows."""

    def __init__(self, table: Table, order: RowOrder, formulas: Sequence[Boolean]) -> None:
        count = len(order.rows)
        words = int(np.clip(count // 64, _FEWEST_WORDS, LONGEST_SAMPLE // 64))
        sample = table.sample(
            order.rows[np.arange(64 * words) * count // (64 * words)], attributes_of(*formulas)
        )
        self._bits = np.array(list(map(RuleCounter(sample).rows, formulas)))
        self._step = order.step * count / (64 * words)
        golden = (np.arange(_SHIFTS) * 0.6180339887498949 + 0.5) % 1
        self._shifts = (1 + golden * (words - 1)).astype(np.int64)

    def design_effects(self, x: Codes, y: Codes, within: Codes, cyclic: Flags) -> Floats:
        """That of each x against y. All three are rows of formulas' positions, joined by ∧."""
        x, y, within = (np.ascontiguousarray(z, np.int32) for z in (x, y, within))
        words, out = self._bits.shape[2], np.zeros((len(x), 2))

        def estimate(start: int, stop: Event) -> None:
            some = slice(start, start + _TESTS_AT_ONCE)
            work, sums = np.empty((7, 2 * words), np.uint64), np.empty(2 * words + 1)
            _estimate(
                self._bits, x[some], y[some], within[some], self._shifts, work, sums, out[some]
            )

        list(in_threads("Allowing for drift", estimate, range(0, len(x), _TESTS_AT_ONCE), None))
        return np.asarray(combined(np.where(cyclic, 1, out[:, 0]), out[:, 1], self._step))


@inner
def _conjunction(bits: Bits, formulas: Codes, true: Bits, false: Bits) -> None:
    for i in range(bits.shape[2]):
        true[i], false[i] = ~np.uint64(0), 0
    for formula in formulas:
        if formula >= 0:
            for i in range(bits.shape[2]):
                true[i] &= bits[formula, 0, i]
                false[i] |= bits[formula, 1, i]


@kernel
def _estimate(
    bits: Bits,
    xs: Codes,
    ys: Codes,
    zs: Codes,
    shifts: Codes,
    work: Bits,
    sums: Floats,
    out: Floats,
) -> None:
    """Write each test's two estimates into ``out``: by shifts, and by blocks."""
    words, u, v, w, outside = bits.shape[2], work[0], work[1], work[2], work[3]
    for test in range(len(xs)):
        _conjunction(bits, xs[test], u, work[4])
        _conjunction(bits, ys[test], v, work[5])
        _conjunction(bits, zs[test], w, work[6])
        n = r = k = a = others = other_hits = 0
        for i in range(words):
            known = v[i] | work[5, i]
            w[i] &= known & (u[i] | work[4, i])
            u[i] &= w[i]
            outside[i] = known & ~w[i]
            v[words + i], w[words + i], outside[words + i] = v[i], w[i], outside[i]
            n, r = n + popcount(w[i]), r + popcount(u[i])
            k, a = k + popcount(v[i] & w[i]), a + popcount(u[i] & v[i])
            others, other_hits = (
                others + popcount(outside[i]),
                other_hits + popcount(outside[i] & v[i]),
            )
        if 0 < r < n and 0 < k < n:
            p, q, elsewhere = r / n, k / n, other_hits / max(1, others)
            spread = r * (1 - p) * (k * (1 - q) + other_hits * (1 - elsewhere)) / (64 * words)
            out[test, 0] = _shifted_variance(work, words, shifts, p, q, elsewhere) / spread
            mean = a / n - p * q
            by_rows = (
                a * ((1 - p) * (1 - q) - mean) ** 2
                + (r - a) * ((p - 1) * q - mean) ** 2
                + (k - a) * (p * (q - 1) - mean) ** 2
                + (n - r - k + a) * (p * q - mean) ** 2
            )
            out[test, 1] = _block_variance(work, words, sums, p, q, mean) / max(1e-9, by_rows)


@inner
def _shifted_variance(
    work: Bits, words: int, shifts: Codes, p: float, q: float, elsewhere: float
) -> float:
    """The mean square of the covariance of u with what the stratum leaves of a shifted v."""
    total, u, w = 0.0, work[0], work[2]
    for shift in shifts:
        found = 0.0
        for row, weight in ((1, 1.0), (2, -q), (3, -elsewhere)):
            if weight:
                moved, with_u, with_w = work[row, shift : shift + words], 0, 0
                for i in range(words):
                    with_u += popcount(u[i] & moved[i])
                    with_w += popcount(w[i] & moved[i])
                found += weight * (with_u - p * with_w)
        total += found * found
    return total / len(shifts)


@inner
def _block_variance(work: Bits, words: int, sums: Floats, p: float, q: float, mean: float) -> float:
    """The variance of the covariance, from the differences of neighbouring blocks of any size."""
    sums[0] = 0
    for i in range(words):
        u, v, w = work[0, i], work[1, i], work[2, i]
        own = popcount(u & v) - p * popcount(v & w) - q * popcount(u) + (p * q - mean) * popcount(w)
        sums[i + 1] = sums[i] + own
    again = sums[words:]
    for i in range(1, words + 1):
        again[i] = again[0] + sums[i]
    greatest, size = 0.0, 1
    while size * FEWEST_BLOCKS <= words:
        total, middle, last = 0.0, sums[size:], sums[2 * size :]
        for i in range(words):
            total += (2 * middle[i] - sums[i] - last[i]) ** 2
        greatest, size = max(greatest, total / (2 * size)), 2 * size
    return greatest
