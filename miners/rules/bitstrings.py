"""Counting with bit strings: one bit for each row, ∧ and ∨ on words, and a hardware popcount.

Each literal has two strings: the rows where it is true, and those where it is not false. They
are the same string if no cell is missing. A row of weight w stands once for each binary digit of
w, among rows of that digit's value, so a weighted count is a popcount and a shift.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import members
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.runtime.arrays import Bits, Codes, Counts, Flags, aligned_bits, popcount
from fourfold.runtime.jit import inner, tiered_kernel
from fourfold.runtime.sizes import STEPS_PER_CALL

MAX_BYTES = 4 * 2**30
"""Half of a small laptop's memory. The table and the rules need the rest."""

_ONES = ~np.uint64(0)
_LINE = 64
"""The bytes of a cache line. Long strings are padded to whole lines, so each starts at one."""


class BitStrings(NamedTuple):
    """The bit strings of a search's literals, and what is needed to combine and count them."""

    bits: Bits
    """By literal, then true or not false, then word."""
    partial: Codes
    disjunctive: Flags
    gaps: Flags
    rows: Bits
    shifts: Counts
    """The binary logarithm of the weight of each word's rows. Empty if there are no weights."""


class BitPacker:
    """Turns a flag for each row of a table into a bit string."""

    def __init__(self, table: Table) -> None:
        self._order: Codes | None = None
        self.shifts = np.empty(0, np.int64)
        if table.weights is not None:
            digits = range(int(table.weights.max(initial=0)).bit_length())
            blocks = [np.flatnonzero(table.weights >> digit & 1) for digit in digits]
            blocks = [np.pad(x, (0, -len(x) % 64), constant_values=-1) for x in blocks]
            self._order = np.concatenate([np.empty(0, np.int64), *blocks])
            self.shifts = np.repeat(np.array(digits, np.int64), [len(x) // 64 for x in blocks])
        self.rows = self(np.ones(table.length, np.bool_))

    def __call__(self, flags: Flags) -> Bits:
        if self._order is not None:
            flags = np.append(flags, False)[self._order]
        size = _LINE if self._order is None and len(flags) > 8 * _LINE * 32 else 8
        packed = np.packbits(flags)
        packed.resize(-(-len(packed) // size) * size, refcheck=False)  # It is filled with zeros.
        return packed.view(np.uint64)


def bit_strings(
    table: Table, entries: Sequence[LiteralEntry], extra: Sequence[Boolean] = ()
) -> BitStrings:
    """The strings of some literals, followed by those of ``extra`` formulas."""
    pack = BitPacker(table)

    @cache
    def category(name: str, code: int) -> Bits:
        return pack(table.codes[name] == code)

    truths = [table.truth(formula) for formula in extra]
    wholes = [(pack(truth == TRUE), pack(truth != FALSE)) for truth in truths]
    names = {x.attribute.name for x in entries}
    gapped = {name: bool(table.codes[name].min(initial=0) < 0) for name in names}
    gaps = [gapped[x.attribute.name] for x in entries] + [(x != y).any() for x, y in wholes]
    shape = (len(gaps), 1 + (has_gaps := any(gaps)), len(pack.rows))
    refuse_if_too_large(len(gaps), table.length, shape[1] * shape[2])
    bits = aligned_bits(*shape)
    for strings, entry in zip(bits, entries, strict=False):
        for code in members(entry.mask):
            strings[0] |= category(entry.attribute.name, code)
        if has_gaps:
            strings[1] = strings[0] | category(entry.attribute.name, -1)
    for strings, whole in zip(bits[len(entries) :], wholes, strict=True):
        strings[:] = whole[: shape[1]]
    return BitStrings(
        bits,
        np.array([x.partial for x in entries] + [-1] * len(extra), np.int32),
        np.array([x.disjunctive for x in entries] + [False] * len(extra), np.bool_),
        np.array(gaps, np.bool_),
        pack.rows,
        pack.shifts,
    )


def refuse_if_too_large(literals: int, rows: int, words: int) -> None:
    """Raise an error if some literals of so many words each need too much memory."""
    if 8 * literals * words > MAX_BYTES:
        raise FourfoldError(
            f"{literals:,} literals on {rows:,} rows need more than the limit of "
            f"{MAX_BYTES >> 30} GB. Offer fewer attributes or smaller coefficients."
        )


@inner
def count_both(x: Bits, y: Bits, shifts: Counts) -> int:
    """The weighted popcount of x ∧ y."""
    total = 0
    if len(shifts):
        for i in range(len(x)):
            total += popcount(x[i] & y[i]) << shifts[i]
    else:
        for i in range(len(x)):
            total += popcount(x[i] & y[i])
    return total


@tiered_kernel
def count_all(x: Bits, y: Bits, z: Bits, shifts: Counts) -> int:
    """The weighted popcount of x ∧ y ∧ z."""
    total = 0
    if len(shifts):
        for i in range(len(x)):
            total += popcount(x[i] & y[i] & z[i]) << shifts[i]
    else:
        for i in range(len(x)):
            total += popcount(x[i] & y[i] & z[i])
    return total


@inner
def intersect(out: Bits, x: Bits, y: Bits) -> None:
    for i in range(len(out)):
        out[i] = x[i] & y[i]


@inner
def and_into(out: Bits, x: Bits) -> None:
    for i in range(len(out)):
        out[i] &= x[i]


@inner
def or_into(out: Bits, x: Bits) -> None:
    for i in range(len(out)):
        out[i] |= x[i]


@inner
def evaluate_cedent(strings: BitStrings, cedent: Codes, out: Bits, spare: Bits) -> bool:
    """Write a cedent's strings into ``out``: all rows, not false, true.

    The result says whether the cedent is unknown in any row.
    """
    gaps = False
    for literal in cedent:
        gaps |= literal >= 0 and strings.gaps[literal]
    for plane in range(1 + gaps):
        result = out[2 - plane]
        intersect(result, strings.rows, strings.rows)
        pending = -1
        for literal in cedent:
            if literal < 0:
                continue
            string = strings.bits[literal, plane]
            if pending >= 0 and strings.partial[literal] == pending:
                or_into(spare, string)
                continue
            if pending >= 0:
                and_into(result, spare)
            if strings.disjunctive[literal]:
                pending = strings.partial[literal]
                intersect(spare, string, string)
            else:
                pending = -1
                and_into(result, string)
        if pending >= 0:
            and_into(result, spare)
    return gaps


@tiered_kernel
def _tally(
    strings: BitStrings,
    antecedents: Codes,
    succedents: Codes,
    conditions: Codes,
    work: Bits,
    out: Counts,
) -> None:
    x, y, z, spare = work[0], work[1], work[2], work[3, 0]
    for rule in range(len(out)):
        x_gaps = evaluate_cedent(strings, antecedents[rule], x, spare)
        y_gaps = evaluate_cedent(strings, succedents[rule], y, spare)
        z_gaps = evaluate_cedent(strings, conditions[rule], z, spare)
        f = out[rule]
        for c in range(1 + z_gaps):
            # First count the rows with at least each truth value, then take differences.
            for i in range(2, -1, -1):
                for j in range(2, -1, -1):
                    if i == 1 and not x_gaps:
                        f[c, i, j] = f[c, 2, j]
                    elif j == 1 and not y_gaps:
                        f[c, i, j] = f[c, i, 2]
                    else:
                        f[c, i, j] = count_all(x[i], y[j], z[2 - c], strings.shifts)
            for i in range(3):
                for j in range(2):
                    f[c, i, j] -= f[c, i, j + 1]
            for i in range(3):
                for j in range(3):
                    f[c, i, j] -= (f[c, i + 1, j] if i < 2 else 0) + (f[0, i, j] if c else 0)


def tally(strings: BitStrings, antecedents: Codes, succedents: Codes, conditions: Codes) -> Counts:
    """The 18 counts of each rule, as ``verifying`` describes them."""
    work = np.full((4, 3, len(strings.rows)), _ONES)
    out = np.zeros((len(antecedents), 2, 3, 3), np.int64)
    step = 1 + STEPS_PER_CALL // (9 * (1 + len(strings.rows)))  # A rule takes up to nine passes.
    for start in range(0, len(out), step):
        x, y, z = (
            np.array(cedents[start : start + step], np.int32, order="C")
            for cedents in (antecedents, succedents, conditions)
        )
        _tally(strings, x, y, z, work, out[start : start + step])
    return out
