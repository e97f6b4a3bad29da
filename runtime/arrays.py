"""The kinds of array that miners pass around, and a few ways to group their rows."""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.signedinteger[Any]]
Counts: TypeAlias = NDArray[np.int64]
Bits: TypeAlias = NDArray[np.uint64]


def row_keys(rows: Codes) -> NDArray[np.void]:
    """One comparable value for each row of a matrix."""
    rows = np.ascontiguousarray(rows)
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()


def _sort_keys(rows: Codes) -> NDArray[Any]:
    """The same as whole numbers if they have room, since those sort many times faster."""
    if not rows.size:
        return row_keys(rows)
    lows, highs = [int(x.min()) for x in rows.T], [int(x.max()) for x in rows.T]
    sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    if prod(sizes) >= 2**63:
        return row_keys(rows)
    keys = np.zeros(len(rows), np.int64)
    for column, low, size in zip(rows.T, lows, sizes, strict=True):
        keys = keys * size + (column.astype(np.int64) - low)
    return keys


def distinct_rows(rows: Codes) -> tuple[Codes, Codes]:
    """The distinct rows of a matrix, and the position of each row among them."""
    keys, position = np.unique(_sort_keys(rows), return_inverse=True)
    example = np.empty(len(keys), np.int64)
    example[position] = np.arange(len(rows))
    return rows[example], position


def ascending(numbers: Floats) -> Floats:
    """The numbers sorted, or the array itself if it is. Sorting takes as long either way."""
    return numbers if (numbers[1:] >= numbers[:-1]).all() else np.sort(numbers)


def grouped(keys: NDArray[Any]) -> list[Codes]:
    """The positions of each distinct key, by rising key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def group_numbers(rows: Codes) -> Codes:
    """A number that equal rows share, counted from 0 in the order of their first appearance."""
    _, first, position = np.unique(_sort_keys(rows), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[position]


def equal_to_earlier(hashes: Bits) -> tuple[Counts, Counts]:
    """The positions of the hashes that came before, rising, and the first position of each.

    Only their leading bits are compared. The others make room for the position, since numbers
    are sorted many times faster than they are put in order.
    """
    low = np.uint64(2 ** len(hashes).bit_length() - 1)
    keys = hashes & ~low
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    later = np.flatnonzero(keys[1:] ^ keys[:-1] <= low) + 1
    starts = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later - 1, 0))
    pairs = np.sort((keys[later] & low) << 32 | keys[starts] & low).view(np.int64)
    return pairs >> 32, pairs & 2**32 - 1


def distinct_hashes(hashes: Bits) -> int:
    """How many different ones there are. Sorting takes a fraction of a hash table's memory."""
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def distinct_share(hashes: Bits) -> float:
    """Their number over that of all. Of millions it is estimated, from the least hashes."""
    parts = 1 + len(hashes) // 10**6
    return parts * distinct_hashes(hashes[hashes <= (2**64 - 1) // parts]) / max(1, len(hashes))


def aligned_bits(*shape: int) -> Bits:
    """Zeros that start at a cache line, so that a wide load never reads two."""
    room = np.zeros(prod(shape) + 7, np.uint64)
    start = -room.ctypes.data // 8 % 8
    return room[start : start + prod(shape)].reshape(shape)


def popcount(word: Any) -> int:
    """The number of bits that are set. In a kernel, this is one instruction."""
    return int(word).bit_count()
