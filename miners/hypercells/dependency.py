"""Dependency-driven discovery: cells whose count departs from that under independence.

The corrected test has two parts. A cell must depart from mutual independence, with Bonferroni's
correction for all candidates of its order. Each group of its conditions must then depend on the
rest, corrected only for the cells that pass the screen. That rejects a real pattern with an
irrelevant condition added.

A small cluster that straddles the cuts is diluted in every cell. So a part of the level is kept for
cells of the fine grid, and is shared among all of them, although only the likeliest are tested.
"""

from dataclasses import replace
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.attributes import span
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells import residuals
from fourfold.miners.hypercells.cells import Hypercells, best_first
from fourfold.miners.hypercells.drift import beyond_drift
from fourfold.miners.hypercells.grid import MAX_CELLS, Axes, CellSpace, Cube, Grid
from fourfold.miners.hypercells.refine import Refiner
from fourfold.miners.hypercells.residuals import LEAST_EXPECTED
from fourfold.miners.hypercells.settings import HypercellSettings
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats, distinct_rows, row_keys

MAX_PATTERNS = 500_000
"""A bound on memory. So many mean that nearly everything depends on everything else."""

SCREEN = 0.7
"""A residual below this share of the critical value is not given an exact test. Even an empty
cell, whose exact p-value is the furthest below the normal one, needs a share of √½."""

_PAIR_SCREEN = 0.5
"""The same for pairs. They are few, so there is time to follow fainter ones to the fine grid."""

FINE_SHARE = 0.2
"""The part of the level for cells of the fine grid. It raises the others' critical z by under
0.1."""

_STEPS = 50
"""Residuals are counted in so many bins per unit, since they are too many to keep."""
_FINE_STARTS = 4
"""So many cells of each sign are refined: a cluster on two cuts is spread over four cells."""
_BEYOND_DOUBT = log(1e-3)
"""A cell whose splits pass by this margin is spared the slow exact test of mutual independence."""


class _SignificantBoxes(NamedTuple):
    axes: Axes
    boxes: Codes
    tested: Codes
    margins: Floats
    log_p: Floats
    tests: Floats


class _Families(NamedTuple):
    """The family of each part of the corrected test."""

    independence: Family
    split: Family

    def with_share(self, share: float) -> "_Families":
        """Those that have only a share of the level."""
        return _Families(*(x.times(1 / share) for x in self))


def discover(table: Table, question: HypercellSettings) -> Hypercells:
    """The cells that depart significantly from independence, largest residual first."""
    space = CellSpace(table, question)
    refiner = None
    if question.corrected and question.refine and space.orders:
        target = table.schema[question.target].name if question.target else None
        refiner = Refiner(space.grid, target, space.orders[-1])
    found, candidates, count, by_order = [], 0, 0, {}
    for order in space.orders:
        sets, tried, families = _screen_column_sets(space, order)
        work = partial(_corrected_test, space, families, refiner)
        if not question.corrected:
            sets, work = space.sets(order), partial(_uncorrected_test, space, question.alpha)
        for part in space.search(f"Testing cells of order {order}", work, sets):
            found.append(part)
            if (count := count + len(part.boxes)) > MAX_PATTERNS:
                raise FourfoldError(
                    f"there are more than {MAX_PATTERNS:,} patterns. "
                    "Lower the order, or name a target or fewer columns."
                )
        candidates, by_order[order] = candidates + tried, families
    cells = _to_cells(refiner.grid if refiner else space.grid, found, candidates)
    cells = replace(cells, coverage=space.coverage)
    return beyond_drift(cells, table, by_order) if question.corrected else cells


def _residuals(space: CellSpace, axes: Axes, cube: Cube) -> tuple[Flags, Floats]:
    """Which cells on some columns are candidates, and their residuals. The others get 0."""
    margin = space.cells(axes, cube)
    rows, marginals = margin(0), [margin(1 << i) for i in range(len(axes))]
    expected, found = residuals.under_independence(margin(-1), rows, marginals)
    tried = expected >= LEAST_EXPECTED
    for marginal in marginals:
        tried &= marginal < rows
    return tried, found * tried


def _screen_column_sets(space: CellSpace, order: int) -> tuple[list[Axes], int, _Families]:
    """The sets of columns that may have a pattern, the number of candidates, and the families."""
    ceiling = space.family.times(space.candidates(order, MAX_CELLS)).critical_z

    def histogram(axes: Axes) -> Counts:
        tried, found = _residuals(space, axes, space.grid.cube(axes))
        return np.bincount((np.abs(found[tried]).clip(max=ceiling) * _STEPS).astype(np.int64))

    sets, total, tops = space.sets(order), np.zeros(int(ceiling * _STEPS) + 1, np.int64), []
    for counts in space.search(f"Counting cells of order {order}", histogram, sets):
        total[: len(counts)] += counts
        tops.append(len(counts) / _STEPS)
    candidates = space.candidates(order, int(total.sum()))
    family = space.family.times(candidates)
    least = _screening_threshold(order, family)
    standing_out = space.family.times(int(total[int(least * _STEPS) :].sum()))
    families = _Families(family, family if order == 2 else standing_out)
    promising = [axes for axes, top in zip(sets, tops, strict=True) if top >= least]
    return promising, candidates, families


def _screening_threshold(order: int, family: Family) -> float:
    """The residual that makes a cell worth a closer look."""
    return (_PAIR_SCREEN if order == 2 else SCREEN) * family.critical_z


def _cells_beyond(space: CellSpace, axes: Axes, least: float) -> tuple[Codes, Floats, Floats, int]:
    """The boxes, margins and residuals of the cells beyond some size, and how many were tried."""
    cube = space.grid.cube(axes)
    tried, found = _residuals(space, axes, cube)
    places = np.nonzero(np.abs(found) > least)
    boxes = space.boxes(axes, places)
    return boxes, cube.margins(boxes), found[places], int(np.count_nonzero(tried))


def _uncorrected_test(space: CellSpace, alpha: float, axes: Axes) -> _SignificantBoxes:
    """The cells that pass the paper's test: a residual beyond the normal critical value."""
    boxes, margins, found, _ = _cells_beyond(space, axes, Family(alpha=alpha).critical_z)
    log_p = log(2) + scipy.special.log_ndtr(-np.abs(found))
    return _SignificantBoxes(axes, boxes, boxes, margins, log_p, np.ones(len(boxes)))


def _corrected_test(
    space: CellSpace, families: _Families, refiner: Refiner | None, axes: Axes
) -> _SignificantBoxes:
    boxes, margins, found, tried = _cells_beyond(
        space, axes, _screening_threshold(len(axes), families.independence)
    )
    signs = np.sign(found)
    weakest = residuals.weakest_split(margins, signs)
    near = weakest > _screening_threshold(len(axes), families.split)
    boxes, margins, signs, weakest = boxes[near], margins[near], signs[near], weakest[near]
    log_p = residuals.log_split_p(margins, signs)
    if not refiner or not len(boxes):
        kept = _select_cells(boxes, margins, signs, log_p, families)
        tests = np.full(len(kept), families.split.size)
        return _SignificantBoxes(axes, boxes[kept], boxes[kept], margins[kept], log_p[kept], tests)
    coarse = families.with_share(1 - FINE_SHARE)
    kept = _select_cells(boxes, margins, signs, log_p, coarse)
    # A sign that has no pattern on the coarse grid gets its chance on the fine one.
    likeliest = np.argsort(-weakest, kind="stable")
    lacking = [
        likeliest[signs[likeliest] == x][:_FINE_STARTS] for x in (1, -1) if x not in signs[kept]
    ]
    starts = np.concatenate([kept, *lacking])
    tested, signs, log_p = refiner.place(axes, boxes[starts]), signs[starts], log_p[starts]
    boxes, margins = refiner.refine(axes, tested, signs)
    fine = slice(len(kept), None)
    tested[fine], log_p[fine] = boxes[fine], residuals.log_split_p(margins[fine], signs[fine])
    families = families.with_share(FINE_SHARE * min(1, tried / refiner.cells(axes)))
    passed = _select_cells(boxes[fine], margins[fine], signs[fine], log_p[fine], families)
    _, distinct = np.unique(row_keys(boxes.reshape(len(boxes), -1)[: len(kept)]), return_index=True)
    kept = np.concatenate([np.sort(distinct), len(kept) + passed])
    tests = np.repeat([coarse.split.size, families.split.size], [len(distinct), len(passed)])
    return _SignificantBoxes(axes, boxes[kept], tested[kept], margins[kept], log_p[kept], tests)


def _select_cells(
    boxes: Codes, margins: Floats, signs: Floats, log_p: Floats, families: _Families
) -> Codes:
    """The cells that pass, by rising p-value, less those overlapping a better one of their sign."""
    waiting = np.argsort(log_p.round(7), kind="stable")
    waiting, kept = waiting[log_p[waiting] <= families.split.log_level], []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        if (
            boxes.shape[1] == 2  # For a pair, the two parts of the test are one.
            or log_p[best] < families.independence.log_level + _BEYOND_DOUBT
            or families.independence.passes(residuals.independence_p(margins[best], signs[best]))
        ):
            kept.append(best)
            others, (starts, stops) = boxes[waiting], boxes[best].T
            meets = ((others[..., 0] < stops) & (others[..., 1] > starts)).all(axis=1)
            waiting = waiting[~meets | (signs[waiting] != signs[best])]
    return np.array(kept, np.int64)


def _to_cells(grid: Grid, found: list[_SignificantBoxes], candidates: int) -> Hypercells:
    found = [x for x in found if len(x.boxes)]
    ends = np.cumsum([0, *(len(x.boxes) for x in found)])
    width = max((len(x.axes) for x in found), default=2)
    runs = np.full((2, ends[-1], width, 3), -1, np.int16)
    figures = np.empty((6, ends[-1]))
    for part, start, stop in zip(found, ends, ends[1:], strict=False):
        own = runs[:, start:stop, : len(part.axes)]
        own[..., 0], own[..., 1:] = part.axes, (part.boxes, part.tested)
        rows, observed = part.margins[:, 0], part.margins[:, -1]
        expected, residual = residuals.residual(part.margins)
        figures[:, start:stop] = rows, observed, expected, residual, part.log_p, part.tests
    used, numbers = runs[..., 0] >= 0, np.full(runs.shape[:3], -1, np.int32)
    distinct, numbers[used] = distinct_rows(runs[used])
    entries = [LiteralEntry(grid.attributes[i], span(*run)) for i, *run in distinct.tolist()]
    order = best_first(figures[3])
    rows, observed, expected, residual, log_p, tests = figures[:, order]
    return Hypercells(
        conditions=[entry.formula for entry in entries],
        cells=numbers[0, order],
        tested=numbers[1, order],
        rows=rows.astype(np.int64),
        observed=observed.astype(np.int64),
        expected=expected,
        residual=residual,
        log_p=log_p,
        tests=tests,
        candidates=candidates,
        literals=Literals(grid.table.schema, entries),
    )
