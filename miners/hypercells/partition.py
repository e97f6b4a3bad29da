"""Recursive partitioning: a box is cut wherever its rows are not uniformly distributed."""

from dataclasses import dataclass, replace
from math import inf, prod
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, members
from fourfold.grammar.conventions import ROWS_PER_PARAMETER
from fourfold.grammar.formulas import Boolean, Bounds, Literal
from fourfold.inputs.tables.binning import Distribution, roundest
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells.residuals import under_uniformity
from fourfold.miners.rules.default import usable_attributes
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.progress import log

_OCTILES = np.arange(1, 8) / 8

Side = tuple[float, float] | int
"""A cell's extent along one column: two bounds, or a mask of categories."""


def length(side: Side) -> float:
    """The width of an interval, or the number of categories in a mask."""
    return side.bit_count() if isinstance(side, int) else side[1] - side[0]


@dataclass(frozen=True, eq=False)
class PartitionCell:
    """A box of the partition, and the rows in it."""

    sides: tuple[Side, ...]
    members: Codes
    """Its positions among the partition's points."""


class _Cut(NamedTuple):
    """A split of one column: below a number and above it, or one category and the rest."""

    size: float
    column: int
    at: float


class Partition:
    """The complete rows of the columns that vary, cut recursively into cells of even density."""

    def __init__(
        self, table: Table, columns: tuple[str, ...], alpha: float, order: int | None = None
    ) -> None:
        """No cell is cut along more than ``order`` columns."""
        whole = {x: _extent(table, x) for x in usable_attributes(table, columns)}
        self.attributes = [x for x, side in whole.items() if side is not None]
        self.whole = tuple(side for side in whole.values() if side is not None)
        self.constant = [x.name for x, side in whole.items() if side is None]
        values = np.array([table.values(x.name) for x in self.attributes], np.float64)
        points = values.reshape(-1, table.length).T if self.attributes else np.empty((0, 0))
        weights = np.ones(table.length) if table.weights is None else table.weights
        complete = np.flatnonzero(~np.isnan(points).any(axis=1))
        complete = complete[weights[complete] > 0]
        self.points: Floats = points[complete]
        self.weights: Floats = weights[complete].astype(np.float64)
        if self.attributes and (lost := table.rows - int(self.weights.sum())):
            log.warning(
                "Rows with gaps do not shape the cells: %s of %s. Fewer columns leave more rows.",
                f"{lost:,}",
                f"{table.rows:,}",
            )
        self.tried = 0
        """How many cuts were tried."""
        self.leaves: list[PartitionCell] = []
        self._cuts: list[_Cut | None] = []
        waiting = [PartitionCell(self.whole, np.arange(len(complete)))]
        while waiting:
            node = waiting.pop()
            self._cuts.append(cut := self._best_cut(node, alpha, order))
            if cut:
                waiting += _halves(node, cut, self.points)
            else:
                self.leaves.append(node)

    def locate(self, points: Floats) -> Codes:
        """The leaf in which each point lies, or -1 outside the box."""
        inside = np.ones(len(points), np.bool_)
        for values, side in zip(points.T, self.whole, strict=True):
            if isinstance(side, int):
                inside &= np.isin(values, list(members(side)))
            else:
                inside &= (side[0] <= values) & (values <= side[1])
        found, waiting, leaf = (
            np.full(len(points), -1),
            [PartitionCell(self.whole, np.flatnonzero(inside))],
            0,
        )
        for cut in self._cuts:
            if cut:
                waiting += _halves(waiting.pop(), cut, points)
            else:
                found[waiting.pop().members] = leaf
                leaf += 1
        return found

    def share(self, node: PartitionCell) -> float:
        """A cell's share of the volume."""
        return prod(length(x) / length(y) for x, y in zip(node.sides, self.whole, strict=True))

    def conditions(self, node: PartitionCell) -> list[Boolean]:
        """A cell's literals. They do not give away the least or the greatest value."""
        found: list[Boolean] = []
        for attribute, side, whole in zip(self.attributes, node.sides, self.whole, strict=True):
            if side == whole:
                continue
            if isinstance(side, int) or isinstance(whole, int):
                assert isinstance(side, int)
                found.append(attribute.literal(side))
            else:
                lower, upper = (
                    x if x != y else z for x, y, z in zip(side, whole, (-inf, inf), strict=True)
                )
                found.append(
                    Literal(attribute.name, Bounds(lower, upper, is_time=attribute.is_time))
                )
        return found

    def _best_cut(self, node: PartitionCell, alpha: float, order: int | None) -> _Cut | None:
        weights = self.weights[node.members]
        rows, best, tried = weights.sum(), None, 0
        if rows < 2 * ROWS_PER_PARAMETER:
            return None
        used = [i for i, side in enumerate(node.sides) if side != self.whole[i]]
        for column in used if len(used) == order else range(len(node.sides)):
            side, values = node.sides[column], self.points[node.members, column]
            below: Floats
            if isinstance(side, int):
                counts = np.bincount(values.astype(np.int64), weights).astype(np.float64)
                at: Floats = np.flatnonzero(counts).astype(np.float64)
                below, shares, gaps = counts[counts > 0], np.full(len(at), 1 / length(side)), 0 * at
            else:
                at, below, gaps = _octile_cuts(values, weights)
                shares = (at - side[0]) / length(side)
            fit = (below >= ROWS_PER_PARAMETER) & (rows - below >= ROWS_PER_PARAMETER)
            sizes = np.abs(under_uniformity(below, rows, shares)[1]).round(9) * fit
            tried += int(np.count_nonzero(fit))
            if fit.any() and (best is None or sizes.max() > best.size):
                i = sizes.argmax()
                cut, slack = float(at[i]), gaps[i] / 20  # Rounding keeps it near the gap's middle.
                cut = roundest(cut - slack, cut, cut + slack) if slack else cut
                best = _Cut(sizes[i], column, cut)
        self.tried += tried
        return best if best and best.size >= Family(tried, alpha).critical_z else None


def _extent(table: Table, attribute: Attribute) -> Side | None:
    """A column's side of the bounding box, or None if it does not vary.

    It is padded by the mean gap between rows, or by half the resolution of coarse values.
    """
    if not attribute.numeric:
        present = table.present(attribute.name)
        return present if present.bit_count() > 1 else None
    found = Distribution.of(table.numbers[attribute.name], table.weights)
    if len(found.values) < 2:
        return None
    low, high = found.values[[0, -1]].tolist()
    pad = float(max((high - low) / (found.cumulative[-1] - 1), np.diff(found.values).min() / 2))
    return low - pad, high + pad


def _octile_cuts(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The cuts midway after each octile, the rows below them, and the gaps that they lie in."""
    order = values.argsort()
    values, below = values[order], weights[order].cumsum()
    octiles = values[below.searchsorted(_OCTILES * below[-1])]
    # An octile at the greatest value moves just below it, so that rows are left above.
    ends = np.minimum(values.searchsorted(octiles, "right"), values.searchsorted(values[-1]))
    ends = np.array(sorted(set(ends.tolist()) - {0}), np.int64)
    gaps = values[ends] - values[ends - 1]
    at = values[ends - 1] + gaps / 2
    return np.where(at < values[ends], at, values[ends - 1]), below[ends - 1], gaps


def _halves(node: PartitionCell, cut: _Cut, points: Floats) -> list[PartitionCell]:
    side, values = node.sides[cut.column], points[node.members, cut.column]
    parts: tuple[Side, Side]
    if isinstance(side, int):
        first, parts = values == cut.at, (1 << int(cut.at), side ^ 1 << int(cut.at))
    else:
        first, parts = values <= cut.at, ((side[0], cut.at), (cut.at, side[1]))
    before, after = node.sides[: cut.column], node.sides[cut.column + 1 :]
    return [
        replace(node, sides=(*before, part, *after), members=node.members[rows])
        for part, rows in ((parts[1], ~first), (parts[0], first))
    ]
