"""The conditions that are tried, and cubes that count their cells.

Every condition is a run of adjacent categories, so running sums count any cell in a few steps.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations
from math import prod
from threading import Event
from typing import Any, TypeVar

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.tables.binning import BINS, Distribution, quantile_cuts
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells.residuals import LEAST_EXPECTED
from fourfold.miners.hypercells.settings import DEFAULT_ORDER, HypercellSettings
from fourfold.miners.rules.cubes import cell_buffer, fill_cube, stacked_codes, weights_of
from fourfold.miners.rules.default import MAX_CATEGORIES, usable_attributes
from fourfold.miners.screen.sets import is_wide, screen
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.threads import in_threads

MAX_SETS = 250_000
MAX_CELLS = 2 * 10**9
"""These two bound the time of a search, which has a cost for each set of columns and each cell."""
MAX_CUBE = 5 * 10**6
"""A bound on memory: 40 MB for each array on one set of columns."""

Axes = tuple[int, ...]
"""A set of columns, by their positions in a grid."""

Result = TypeVar("Result")

_SETS_PER_JOB = 32
"""Enough to hide the cost of handing a job to a thread, and few enough to keep all threads busy."""


def candidate_runs(table: Table, attribute: Attribute, classes: bool = False) -> Codes:
    """The start and stop of each run to try: every category, and runs of about five bins."""
    size, counts = attribute.size, table.frequencies(attribute.name)
    edges = list(range(size + 1)) if attribute.graded and not classes else []
    if edges and size > BINS and attribute.scale is not Scale.BINNED and counts.any():
        ranks = Distribution(np.arange(1.0, size + 1), np.cumsum(counts, dtype=np.float64))
        edges = [0, *map(int, quantile_cuts(ranks)), size]
    runs = sorted({*combinations(edges, 2), *((i, i + 1) for i in range(size))})
    below = np.cumsum([0, *counts])
    # Of the runs that hold the same rows, one is enough.
    distinct = {(below[i], below[j]): (i, j) for i, j in runs}
    kept = [run for (x, y), run in distinct.items() if LEAST_EXPECTED <= y - x < below[-1]]
    return np.array(kept, np.int64).reshape(-1, 2)


class Grid:
    """Some attributes of a table, ready to be counted."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self.table, self.attributes = table, [table.schema[name] for name in names]
        self.codes, self._weights = stacked_codes(table, names), weights_of(table)

    def cube(self, axes: Axes) -> "Cube":
        """The cube of the rows that are complete in some columns."""
        sizes = np.array([self.attributes[i].size + 1 for i in axes], np.int32)
        flat = np.zeros(prod(sizes.tolist()))
        fill_cube(self.codes, np.array(axes, np.int32), sizes, self._weights, cell_buffer(), flat)
        sums = np.zeros(sizes)
        sums[(slice(1, None),) * len(axes)] = flat.reshape(sizes)[(slice(-1),) * len(axes)]
        for axis in range(len(axes)):
            np.cumsum(sums, axis, out=sums)
        return Cube(sums)


class Cube:
    """A summed-area table of counts. A *box* is a start and a stop on each axis."""

    def __init__(self, sums: Floats) -> None:
        self._sums = sums

    def all_cells(self, runs: Sequence[Codes]) -> Callable[[int], Floats]:
        """Each margin of every combination of runs, in arrays that broadcast together."""
        sums: Any = self._sums
        for axis, own in enumerate(runs):
            starts, stops = np.vstack([own, [0, -1]]).T
            sums = sums.take(stops, axis) - sums.take(starts, axis)
        parts = (slice(-1, None), slice(-1))
        return lambda margin: sums[tuple(parts[margin >> i & 1] for i in range(sums.ndim))]

    def margins(self, boxes: Codes) -> Floats:
        """The margins of some boxes. Each axis goes in front, so the first is the lowest bit."""
        order = self._sums.ndim
        flat, corners = boxes.reshape(-1, order, 2), np.zeros((), np.int64)
        for axis, size in enumerate(self._sums.shape):
            ends = np.vstack([flat[:, axis].T, np.full(len(flat), size - 1)])
            corners = corners * size + ends.reshape(3, *[1] * axis, len(flat))
        sums = self._sums.ravel()[corners]
        for axis in range(order):
            start, stop, end = np.moveaxis(sums, axis, 0)
            sums = np.stack([end, stop - start], axis)
        return sums.reshape(2**order, len(flat)).T.reshape(*boxes.shape[:-2], 2**order)


class CellSpace:
    """The candidate cells of a question. A target is the last attribute, and is in every cell."""

    def __init__(self, table: Table, question: HypercellSettings, classes: bool = False) -> None:
        target = table.schema[question.target] if question.target else None
        if target and target.size > MAX_CATEGORIES:
            raise FourfoldError(f"the target has more than {MAX_CATEGORIES} categories.")
        offered = [x for x in usable_attributes(table, question.columns) if x != target]
        if len(offered) + bool(target) < 2:
            raise FourfoldError("patterns need at least two columns with categories or numbers.")
        runs = {x.name: own for x in offered if len(own := candidate_runs(table, x))}
        self._free = len(runs)
        if target:
            runs[target.name] = candidate_runs(table, target, classes)
        self.grid, self.runs = Grid(table, list(runs)), list(runs.values())
        self._fixed = (self._free,) if target else ()
        highest = min(question.order or DEFAULT_ORDER, len(runs)) if all(map(len, self.runs)) else 0
        self.orders = range(2, highest + 1)
        self.family = Family(len(self.orders), question.alpha)
        """The orders share the level of significance equally."""
        self._screened, self.coverage = None, None
        if question.corrected and not question.order and is_wide(len(runs), bool(target)):
            self._screened = screen(
                table, list(runs), self.grid.codes, self._free if target else None
            )
            self.coverage = self._screened.coverage
        else:
            self._refuse_if_huge(highest - len(self._fixed))

    def search(
        self,
        description: str,
        work: Callable[[Axes], Result],
        sets: list[Axes],
    ) -> Iterator[Result]:
        """The result of ``work`` for each set of columns, in order, computed in threads."""

        def several(job: list[Axes], stop: Event) -> list[Result]:
            return [work(axes) for axes in job if not stop.is_set()]

        jobs = [sets[i : i + _SETS_PER_JOB] for i in range(0, len(sets), _SETS_PER_JOB)]
        return chain.from_iterable(in_threads(description, several, jobs))

    def candidates(self, order: int, counted: int) -> int:
        """The number to correct for: those counted or, after a screen, the most there could be."""
        if not self._screened:
            return counted
        sizes, free = list(map(len, self.runs)), order - len(self._fixed)
        return _sums_of_products(sizes[: self._free], free)[free] * prod(sizes[self._free :])

    def sets(self, order: int) -> list[Axes]:
        if found := self._screened:
            return list(map(tuple, (found.pairs if order == 2 else found.triples).tolist()))
        free = combinations(range(self._free), order - len(self._fixed))
        return [(*axes, *self._fixed) for axes in free]

    def cells(self, axes: Axes, cube: Cube) -> Callable[[int], Floats]:
        return cube.all_cells([self.runs[i] for i in axes])

    def boxes(self, axes: Axes, places: Sequence[Codes]) -> Codes:
        """The boxes at some places in the arrays of ``cells``."""
        return np.stack([self.runs[i][x] for i, x in zip(axes, places, strict=True)], axis=1)

    def _refuse_if_huge(self, most: int) -> None:
        pairs = zip(self.runs, self.grid.attributes, strict=True)
        sizes = [1 + max(len(runs), attribute.size) for runs, attribute in pairs]
        free, fixed = sorted(sizes[: self._free], reverse=True), prod(sizes[self._free :])
        sets, cells = (_sums_of_products(x, max(0, most)) for x in ([1] * len(free), free))
        for count, limit, what in (
            (sum(sets), MAX_SETS, "sets of columns"),
            (sum(cells) * fixed, MAX_CELLS, "cells"),
            (prod(free[: max(0, most)]) * fixed, MAX_CUBE, "cells on one set of columns"),
        ):
            if count > limit:
                raise FourfoldError(
                    f"this question has {count:,} {what}, and the limit is {limit:,}. "
                    "Lower the order, or name a target or fewer columns."
                )


def _sums_of_products(sizes: Sequence[int], most: int) -> list[int]:
    """For each number up to ``most``, the sum over all sets of so many sizes of their product."""
    sums = [1] + [0] * most
    for size in sizes:
        for k in range(most, 0, -1):
            sums[k] += sums[k - 1] * size
    return sums
