"""Counting the rows of each category, in columns of any length."""

import numpy as np

from fourfold.runtime.arrays import Codes, Counts
from fourfold.runtime.jit import kernel

_LONG = 20_000


def tally(cells: Codes, size: int, weights: Codes | None = None) -> Counts:
    """The weighted ``bincount`` of numbers below ``size``, in which -1 counts nowhere."""
    if weights is not None or len(cells) < _LONG:
        return np.bincount(cells + np.int64(1), weights, size + 1)[1:].astype(np.int64)
    found = np.zeros((size + 1, 4 if size < 2**12 else 1), np.int64)
    _count(np.array(cells, copy=None if cells.flags.writeable else True, order="C"), found)
    return np.asarray(found[1:].sum(axis=1))


@kernel
def _count(cells: Codes, out: Counts) -> None:
    """Neighbours go to different columns, so that one need not wait for the other."""
    for i in range(len(cells)):
        out[np.uint64(cells[i] + 1), np.uint64(i & (out.shape[1] - 1))] += 1
