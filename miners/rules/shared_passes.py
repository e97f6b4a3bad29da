"""Which triples of attributes share one pass over the rows of a long table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.runtime.arrays import Codes, distinct_rows, grouped
from fourfold.runtime.sizes import BLOCK

_LONG = 200_000
"""In a shorter table a pass is so quick that there is little to save, and planning takes time."""
_ROWS_PER_CELL = 8
"""A shared cube is read once for each triple, so it pays only if it is far smaller than the
table."""

Triples = tuple[int, int, Codes]
"""Two attributes, and the third ones to try with them."""


class Pass(NamedTuple):
    triples: Sequence[Triples]
    axes: Codes | None = None
    """The attributes of a cube into which the rows are counted first, if that pays."""


def by_pair(sets: Codes) -> list[Triples]:
    """The rows of a matrix of three columns, with those that start alike together."""
    pairs, which = distinct_rows(sets[:, :2])
    thirds = (sets[rows, 2] for rows in grouped(which))
    return [(x, y, z) for (x, y), z in zip(pairs.tolist(), thirds, strict=True)]


def passes(triples: Sequence[Triples], sizes: Codes, rows: int) -> list[Pass]:
    """The attributes are put into small blocks. A pass serves all triples within three of those."""
    if rows < _LONG or not triples:
        return [Pass([x]) for x in triples]
    room, found = min(BLOCK, rows // _ROWS_PER_CELL), []
    sets = np.array([(x, y, z) for x, y, thirds in triples for z in thirds.tolist()])
    # The blocks leave slack, since an attribute that is larger than a block still needs one.
    blocks = _blocks(sizes, (room / 4) ** (1 / 3))[sets].tolist()
    # A triple within one or two blocks joins the pass that has those and the first others.
    keys = np.array([sorted([*dict.fromkeys([*own, 0, 1, 2])][:3]) for own in blocks])
    for own in (sets[x] for x in grouped(distinct_rows(keys)[1])):
        axes = np.unique(own).astype(np.int32)
        pays = len(own) > 1 and sizes[axes].prod(dtype=np.float64) <= room
        found.append(Pass(by_pair(own), axes if pays else None))
    return found


def _blocks(sizes: Codes, most: float) -> Codes:
    """Each attribute's block. One of several attributes has at most so many cells."""
    found, block, cells = np.zeros(len(sizes), np.int64), -1, np.inf
    for i in np.argsort(sizes, kind="stable"):
        if cells * sizes[i] > most:
            block, cells = block + 1, 1
        found[i], cells = block, cells * sizes[i]
    return found
