"""Refinement of a cell's bounds, by coordinate ascent on its adjusted residual."""

from dataclasses import replace
from itertools import cycle
from math import comb, prod

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.binning import BINS, Distribution, quantile_cuts
from fourfold.inputs.tables.discretize import binned_attribute
from fourfold.inputs.tables.rebinning import rebinned
from fourfold.miners.hypercells.grid import MAX_CUBE, Axes, Cube, Grid
from fourfold.miners.hypercells.residuals import LEAST_EXPECTED, residual, weakest_split
from fourfold.miners.statistics.exact import TIE
from fourfold.runtime.arrays import Codes, Floats

FINE_BINS = 20
"""Bounds move in steps of 5% of the rows. A cube grows with this number to the power of its
order."""


class Refiner:
    """Moves the bounds of cells on a finer grid, which keeps a coarse one's cuts and levels."""

    def __init__(self, coarse: Grid, fixed: str | None, order: int) -> None:
        """Cuts that have words, or that are the ``fixed`` attribute's, mean something and stay."""
        table = coarse.table
        attributes = {x.name: x for x in table.schema}
        self._edges, self._reach = [], []
        free = [
            x.graded and x.size > 2 and not x.words and x.name != fixed for x in coarse.attributes
        ]
        sizes = sorted(
            x.size + 1 + FINE_BINS * (x.scale is Scale.BINNED) for x in coarse.attributes
        )
        # At high orders the fine grid is coarser, so that its cubes stay small.
        bins = int(FINE_BINS * min(1, (MAX_CUBE / prod(sizes[-order:])) ** (2 / order)))
        for attribute, movable in zip(coarse.attributes, free, strict=True):
            name, edges = attribute.name, np.arange(attribute.size + 1)
            if movable and attribute.scale is Scale.BINNED:
                distribution = Distribution.of(table.numbers[name], table.weights)
                attributes[name], edges = _with_finer_bins(attribute, distribution, bins)
            self._edges.append(edges)
            self._reach.append(max(1, int(edges[-1]) // BINS) if movable else 0)
        fine = rebinned(table, Schema(attributes.values()))
        self.grid = Grid(fine, [x.name for x in coarse.attributes])

    def place(self, axes: Axes, boxes: Codes) -> Codes:
        """Boxes of the coarse grid in the coordinates of the fine one."""
        return np.stack([self._edges[axis][boxes[:, i]] for i, axis in enumerate(axes)], axis=1)

    def cells(self, axes: Axes) -> int:
        """How many boxes the fine grid has on some columns."""
        sizes = ((self.grid.attributes[i].size, self.grid.attributes[i].graded) for i in axes)
        return prod(comb(size + 1, 2) if graded else size for size, graded in sizes)

    def refine(self, axes: Axes, tested: Codes, signs: Floats) -> tuple[Codes, Floats]:
        """The refined boxes and their margins.

        A bound moves by about one coarse bin at most, and never so that the weakest split gets
        weaker. Otherwise a triple would turn into a stronger pair with an irrelevant third
        condition.
        """
        cube, boxes = self.grid.cube(axes), tested.copy()
        margins = cube.margins(boxes)
        best, least = signs * residual(margins)[1], weakest_split(margins, signs) - TIE
        movable = [i for i, axis in enumerate(axes) if self._reach[axis]]
        unmoved = np.zeros(len(boxes), np.int64)
        for i in cycle(movable):
            active = np.flatnonzero(unmoved < len(movable))
            if not len(active):
                break
            reach, size = self._reach[axes[i]], self._edges[axes[i]][-1]
            ends = (tested[active, i, :, None] + np.arange(-reach, reach + 1)).clip(0, size)
            counts, towards = _trial_margins(cube, boxes[active], i, ends), signs[active, None]
            expected, found = residual(counts)
            fit = (expected >= LEAST_EXPECTED) & (towards * found > best[active, None] + TIE)
            which = active[np.nonzero(fit)[0]]
            fit[fit.copy()] = weakest_split(counts[fit], signs[which]) >= least[which]
            better = np.flatnonzero(fit.any(axis=1))
            scores = np.where(fit, towards * found, -np.inf)[better]
            choice, moved = scores.argmax(axis=1), active[better]
            for side, step in enumerate(np.divmod(choice, 2 * reach + 1)):
                boxes[moved, i, side] = ends[better, side, step]
            best[moved], margins[moved] = scores.max(axis=1), counts[better, choice]
            unmoved[moved] = 0
            unmoved += 1
        return boxes, margins


def _trial_margins(cube: Cube, boxes: Codes, axis: int, ends: Codes) -> Floats:
    """The margins of each box with each of some starts, and each of some stops, on one axis."""
    below = np.tile(boxes[:, None, None], (1, *ends.shape[1:], 1, 1))
    below[..., axis, 0], below[..., axis, 1] = 0, ends
    starts, stops = cube.margins(below).swapaxes(0, 1)
    on_axis = np.arange(starts.shape[-1]) >> axis & 1
    counts: Floats = stops[:, None] - starts[:, :, None] * on_axis
    return counts.reshape(len(boxes), -1, len(on_axis))


def _with_finer_bins(
    attribute: Attribute, distribution: Distribution, bins: int
) -> tuple[Attribute, Codes]:
    """An attribute with more cuts, and where the edges of its own bins lie among them."""
    bins = max(2, min(bins, int(distribution.cumulative[-1]) // FEWEST))
    taken = np.searchsorted(distribution.values, attribute.cuts, "right")
    extra = [
        cut
        for cut in quantile_cuts(distribution, bins)
        if np.searchsorted(distribution.values, cut, "right") not in taken
    ]
    cuts = tuple(sorted({*attribute.cuts, *extra}))
    edges = np.array([0, *(cuts.index(cut) + 1 for cut in attribute.cuts), len(cuts) + 1])
    low, high = (attribute.level(name).bit_count() for name in ("low", "high"))
    low, high = int(edges[low]), int(edges[-1] - edges[-1 - high])
    labels = binned_attribute(attribute.name, cuts).categories
    return replace(attribute, categories=labels, cuts=cuts, low=low, high=high), edges
