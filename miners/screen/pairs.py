"""A rough z for the association of each two of many attributes, as a screen."""

from collections.abc import Sequence
from math import sqrt
from threading import Event

import numpy as np
from numpy.typing import NDArray

from fourfold.inputs.tables.row_orders import FEWEST_ROWS, RowOrder
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, centred, evenly, periodogram
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Codes, Counts, Flags
from fourfold.runtime.jit import inner, kernel
from fourfold.runtime.sizes import STEPS_PER_CALL
from fourfold.runtime.threads import in_threads

Scores = NDArray[np.float32]
"""A number for each two attributes."""

CLEAR = 4.5
"""The z of a clear link. One test reaches it by chance 7 times in a million, so even among very
many sets of attributes few false ones are searched."""
_LANES = 4
"""Neighbouring rows often fall into one cell. With so many copies of the counts, the processor need
not wait for one increment before the next."""


def strongest_z(table: Table, names: Sequence[str], codes: Codes) -> Scores:
    """The greatest z of any cut or category of one attribute against one of the other.

    ``codes`` has a row for each attribute, with missing cells as one more category.
    """
    attributes, count = [table.schema[x] for x in names], len(names)
    sizes = np.array([x.size for x in attributes], np.int64)
    graded = np.array([x.graded for x in attributes], np.bool_)
    weights = np.empty(0, np.int64) if table.weights is None else table.weights.astype(np.int64)
    side, step = int(sizes.max()) + 1, 1 + STEPS_PER_CALL // (table.length + 1000)
    found = np.zeros((count, count), np.float32)

    def score(job: tuple[int, int], stop: Event) -> None:
        x, start = job
        cells, sums = np.empty(_LANES * side * side, np.int64), np.zeros((side, side), np.int64)
        out, block = found[x, start : start + step], np.empty(2048, np.uint16)
        _score_pairs(codes, weights, sizes, graded, x, start, block, cells, sums, out)

    jobs = [(x, start) for x in range(count) for start in range(x + 1, count, step)]
    list(in_threads("Screening pairs of columns", score, jobs))
    return found + found.T


@kernel
def _score_pairs(
    codes: Codes,
    weights: Counts,
    sizes: Counts,
    graded: Flags,
    x: int,
    start: int,
    block: NDArray[np.uint16],
    cells: Counts,
    sums: Counts,
    out: Scores,
) -> None:
    for y in range(start, start + len(out)):
        width = sizes[y] + 1
        for i in range(_LANES * (sizes[x] + 1) * width):
            cells[i] = 0
        for first in range(0, codes.shape[1], len(block)):
            u, v, count = codes[x, first:], codes[y, first:], min(len(block), len(codes[x]) - first)
            for i in range(count):
                block[i] = (u[i] * width + v[i]) * _LANES + (i & _LANES - 1)
            if len(weights):
                for i in range(count):
                    cells[block[i]] += weights[first + i]
            else:
                for i in range(count):
                    cells[block[i]] += 1
        for i in range(sizes[x]):
            row = 0
            for j in range(sizes[y]):
                for lane in range(_LANES):
                    row += cells[(i * width + j) * _LANES + lane]
                sums[i + 1, j + 1] = sums[i, j + 1] + row
        out[y - start] = _strongest(sums, sizes[x], sizes[y], graded[x], graded[y])


@inner
def _strongest(sums: Counts, height: int, width: int, x_graded: bool, y_graded: bool) -> float:
    """The greatest z in a summed-area table, of single categories and of cuts."""
    best, n = 0.0, float(sums[height, width])
    for i in range(height * (1 + x_graded)):
        top, bottom = (i, i + 1) if i < height else (0, i - height + 1)
        r = float(sums[bottom, width] - sums[top, width])
        for j in range(width * (1 + y_graded)):
            left, right = (j, j + 1) if j < width else (0, j - width + 1)
            k = float(sums[height, right] - sums[height, left])
            a = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            gap, spread = n * (a * n - r * k) ** 2, r * (n - r) * k * (n - k)
            if spread > 0 and gap > best * spread:
                best = gap / spread
    return sqrt(best)


def design_effects(table: Table, names: Sequence[str]) -> Scores:
    """Bartlett's design effect of each link, in whichever order of the rows it is greatest."""
    found = np.ones((len(names), len(names)), np.float32)
    for order in table.orders:
        own = np.flatnonzero([order.is_drifting([x]) and x not in order.clocks for x in names])
        if len(own) > 1:
            both = np.ix_(own, own)
            found[both] = np.maximum(
                found[both], _in_order(table, [names[i] for i in own.tolist()], order)
            )
    return found


def _in_order(table: Table, names: Sequence[str], order: RowOrder) -> Scores:
    rows = order.rows[evenly(len(order.rows))]
    series = (np.where((x := table.codes[name][rows]) < 0, np.nan, x) for name in names)
    powers = np.array([periodogram(centred(x)).astype(np.float32) for x in series])
    spacing = order.step * len(order.rows) / len(rows)
    return np.asarray(powers @ powers.T * (spacing / powers.shape[1]))


def changes_z(table: Table, names: Sequence[str]) -> Scores:
    """The greatest z of each two attributes' first differences, or those of their block means.

    It approximates the test on prewhitened series, whose filter differs from pair to pair. Each
    scale has blocks four times as long as the last.
    """
    found = np.zeros((len(names), len(names)), np.float32)
    for order in table.orders:
        rows = order.rows[max(0, len(order.rows) - LONGEST_SAMPLE) // 2 :][:LONGEST_SAMPLE]
        ranks = np.array([centred(table.rough_ranks(x).shares(rows)) for x in names], np.float32)
        while ranks.shape[1] >= FEWEST_ROWS:
            steps = np.diff(ranks)
            products = np.abs(steps @ steps.T)
            steps *= steps
            np.maximum(found, products / np.sqrt(steps @ steps.T).clip(1e-6), out=found)
            ranks = np.add.reduceat(ranks, np.arange(0, ranks.shape[1], 4), axis=1)[:, :-1]
    return found
