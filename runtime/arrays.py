"""The kinds of array that miners pass around, and a few ways to group their rows."""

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


def distinct_rows(rows: Codes) -> tuple[Codes, Codes]:
    """The distinct rows of a matrix, and the position of each row among them."""
    _, first, position = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return rows[first], position


def grouped(keys: NDArray[Any]) -> list[Codes]:
    """The positions of each distinct key, by rising key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def group_numbers(rows: Codes) -> Codes:
    """A number that equal rows share, counted from 0 in the order of their first appearance."""
    _, first, position = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[position]
