"""Numbering, recoding and counting the categories of columns of any length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fourfold.runtime.arrays import Bits, Codes, Counts, Floats
from fourfold.runtime.jit import kernel
from fourfold.runtime.sizes import MANY_ROWS

LONG = 100_000
"""From about so many rows, sorting a column costs more than the shortcuts that avoid it."""

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def tally(cells: Codes, size: int, weights: Codes | None = None) -> Counts:
    """The weighted ``bincount`` of numbers below ``size``, in which -1 counts nowhere."""
    if weights is not None or len(cells) < MANY_ROWS:
        return np.bincount(cells + np.int64(1), weights, size + 1)[1:].astype(np.int64)
    found = np.zeros((4 if size < 2**12 else 1, size + 1), np.int64)
    _count(_read_only(cells), found)
    return np.asarray(found.sum(axis=0)[1:])


def recoded(codes: Codes, table: Codes) -> Codes:
    """``table[codes]`` for codes from -1 up, which NumPy would first widen to eight bytes."""
    if len(codes) < MANY_ROWS:
        return table[codes]
    shifted, found = np.concatenate([table[-1:], table]), np.empty(len(codes), table.dtype)
    _look_up(_read_only(codes), shifted, found)
    return found


def numbered(keys: Bits, most: int) -> tuple[Codes, Counts] | None:
    """Dictionary-encode some keys: each one's code, and each code's first row. None past
    ``most``."""
    slots, seen = np.zeros(4 << most.bit_length(), np.int32), np.empty(most, np.uint64)
    codes, firsts = np.empty(len(keys), np.int32), np.empty(most, np.int64)
    shift = 62 - most.bit_length()
    count = _number(_read_only(keys), shift, slots, seen, firsts, codes)
    return None if count < 0 else (codes, firsts[:count])


def recurring(numbers: Floats) -> tuple[Codes, Floats] | None:
    """Dictionary-encode a long column of few distinct numbers without sorting it, or give None.

    The distinct numbers are in no order, and may have NaN and zero more than once.
    """
    if len(numbers) < LONG:
        return None
    found = numbered(numbers.astype(np.float64, copy=False).view(np.uint64), len(numbers) // 10)
    return found and (found[0], numbers[found[1]])


def ranked(numbers: Floats) -> tuple[Floats, Codes]:
    """The distinct numbers in order, and the position of each number among them, or -1 for NaN."""
    rows, some = recurring(numbers) or (None, numbers)
    known = ~np.isnan(some)  # With NaN among them, NumPy sorts several times as slowly.
    values, places = np.unique(some[known], return_inverse=True)
    codes: Codes = np.full(len(some), -1, np.int16 if len(values) < 2**15 - 1 else np.int32)
    codes[known] = places
    return values, codes if rows is None else recoded(rows, codes)


def binned(numbers: Floats, cuts: Floats) -> Codes:
    """How many of some rising cuts lie below each number, or -1 for NaN."""
    depth, found = len(cuts).bit_length(), np.empty(len(numbers), np.int16)
    padded = np.pad(cuts, (1, 2**depth - len(cuts) - 1), constant_values=np.inf)
    levels = (padded[2**i :: 2 ** (i + 1)] for i in reversed(range(depth)))
    _search(_read_only(numbers), np.concatenate([padded[:1], *levels]), found)
    return found


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view of the one kind for which a kernel is then compiled."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _look_up(codes: Codes, table: Codes, out: Codes) -> None:
    for i in range(len(codes)):
        out[i] = table[np.uint64(codes[i] + 1)]


@kernel
def _search(numbers: Floats, tree: Floats, out: Codes) -> None:
    """A binary search in Eytzinger's layout, which has no branch to guess wrong."""
    for i in range(len(numbers)):
        node = np.uint64(1)
        while node < len(tree):
            node += node + np.uint64(tree[node] < numbers[i])
        out[i] = np.int64(node) - len(tree) - (numbers[i] != numbers[i])


@kernel
def _number(keys: Bits, shift: int, slots: Codes, seen: Bits, firsts: Counts, out: Codes) -> int:
    """A hash table with linear probing. A slot holds a key's number plus one."""
    count, last = 0, np.uint64(len(slots) - 1)
    for i in range(len(keys)):
        key = keys[i]
        slot = (key ^ key >> np.uint64(32)) * _MIXER >> np.uint64(shift)
        number = slots[slot]
        while number and seen[np.uint32(number - 1)] != key:
            slot = (slot + np.uint64(1)) & last
            number = slots[slot]
        if not number:
            if count == len(seen):
                return -1
            seen[count], firsts[count] = key, i
            slots[slot] = number = count = count + 1
        out[i] = number - 1
    return count


@kernel
def _count(cells: Codes, out: Counts) -> None:
    """A histogram in four interleaved parts, so that successive increments do not stall."""
    a, b, c, d = out[0], out[1 % len(out)], out[2 % len(out)], out[-1]
    for i in range(len(cells) // 4):
        a[np.uint64(cells[4 * i] + 1)] += 1
        b[np.uint64(cells[4 * i + 1] + 1)] += 1
        c[np.uint64(cells[4 * i + 2] + 1)] += 1
        d[np.uint64(cells[4 * i + 3] + 1)] += 1
    for cell in cells[len(cells) // 4 * 4 :]:
        a[cell + 1] += 1
