"""The places of a graph's nodes: on a grid like a brick wall, so that no two labels overlap."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from fourfold.runtime.arrays import Codes, Floats

_SPARE = 1.7
"""Places for each node. With fewer, a node has nowhere to move to."""

_THROUGH, _CROSSING = 3.0, 0.7
"""What a line through a label costs, and one across another, in lines between neighbouring
places."""

_WORK, _SWEEPS = 60, 5
"""A graph gets a few starts if it has far fewer nodes than the first number, unless it is too small
to go wrong. Each start has so many rounds of moves."""

_BENDS = (0.0, 0.5, -0.5, 0.9, -0.9, 1.4, -1.4)
"""How far a line may bow out to miss the labels, in rows."""


class Grid(NamedTuple):
    """In pixels."""

    width: int
    label: int
    """The width of the widest label, with the room beside it."""
    row: int


class Layout(NamedTuple):
    nodes: Floats
    middles: Floats
    """For each edge, the point that it passes halfway."""
    height: int


@lru_cache(256)  # The sites of one study have mostly the same links.
def laid_out(count: int, edges: tuple[tuple[int, int], ...], grid: Grid) -> Layout:
    """Short lines, with few crossings. Each node in turn moves to its best free place."""
    columns = max(2, min(grid.width // grid.label, ceil((3.5 * count) ** 0.5)))
    rows = max(3 if count > 3 else 1, ceil(_SPARE * count / (columns - 0.5)))
    step = grid.width / columns
    places = np.array(
        [
            (step * (j + 0.5 + i % 2 / 2), grid.row * i)
            for i in range(rows)
            for j in range(columns - i % 2 * (rows > 1))
        ]
    )
    search, random = (
        _Placement(places, edges, count, (grid.label * 0.45, grid.row * 0.3)),
        np.random.default_rng(0),
    )
    _, spots = min(
        (search.settled(random) for _ in range(max(1, min(count - 2, _WORK // count)))),
        key=lambda x: x[0],
    )
    nodes = places[spots]
    nodes += [(grid.width - nodes[:, 0].min() - nodes[:, 0].max()) / 2, -nodes[:, 1].min()]
    middles = np.array([_middle(nodes, x, grid) for x in edges]).reshape(-1, 2)
    heights = np.concatenate([nodes, middles])[:, 1]
    shift = [0, grid.row / 3 - heights.min()]
    return Layout(
        (nodes + shift).round(),
        (middles + shift).round(),
        round(np.ptp(heights) + grid.row * 2 / 3),
    )


class _Placement:
    def __init__(
        self,
        places: Floats,
        edges: Sequence[tuple[int, int]],
        count: int,
        radii: tuple[float, float],
    ) -> None:
        self._places, self._edges = places, np.array(edges).reshape(-1, 2)
        self._near = [
            self._edges[(self._edges == i).any(axis=1)].sum(axis=1) - i for i in range(count)
        ]
        scaled = places / radii
        spans = scaled - scaled[:, None]
        squares = (spans**2).sum(axis=2)
        self._lengths = np.sqrt(squares / squares[squares > 0].min())
        along = spans @ spans.mT / squares[..., None].clip(1e-9)
        apart = squares[:, None] - along**2 * squares[..., None]
        self._through = (along > 1e-6) & (along < 1 - 1e-6) & (apart < 1)
        """Whether the line between two places runs through a third."""
        gaps = places - places[:, None]
        self._turns = np.sign(
            (
                gaps[:, :, None, 0] * gaps[:, None, :, 1]
                - gaps[:, :, None, 1] * gaps[:, None, :, 0]
            ).round(3)
        ).astype(np.int8)
        self._off_centre = np.linalg.norm((places - places.mean(axis=0)) / places.max(), axis=1)

    def settled(self, random: np.random.Generator) -> tuple[float, Codes]:
        """The cost and the places of one start. Nodes enter beside those that they are linked
        to."""
        spots, order = np.full(len(self._near), -1), list[int]()
        ties = np.array([len(x) for x in self._near]) * (1 + random.random(len(spots))) / 100
        while len(order) < len(spots):
            ties[order] = -np.inf
            order.append(node := int(ties.argmax()))
            ties[self._near[node]] += 1
            spots[node] = (self._costs(node, spots) + random.random(len(self._places)) / 4).argmin()
        for _ in range(_SWEEPS):
            before, total = spots.copy(), 0.0
            for node in order:
                spots[node] = (costs := self._costs(node, spots)).argmin()
                total += costs.min()
            if (before == spots).all():
                break
        return round(total, 3), spots

    def _costs(self, node: int, spots: Codes) -> Floats:
        """Those of a node in each place, given the others that have one."""
        others = np.where(np.arange(len(spots)) == node, -1, spots)
        taken, near = others[others >= 0], others[self._near[node]]
        near, lines = near[near >= 0], others[self._edges]
        a, b = lines[(lines >= 0).all(axis=1)].T
        hits = self._through[:, near][:, :, taken].sum(axis=(1, 2)) + self._through[a, b].sum(
            axis=0
        )
        from_near, sides = self._turns[:, near], self._turns[a, b].T
        crossings = (from_near[..., a] * from_near[..., b] < 0) & (sides[:, None] * sides[near] < 0)
        costs = (
            self._lengths[:, near].sum(axis=1)
            + _THROUGH * hits
            + _CROSSING * crossings.sum(axis=(1, 2))
        )
        costs += self._off_centre / 4
        costs[taken] = np.inf
        return np.asarray(costs.round(6))


def _middle(nodes: Floats, edge: tuple[int, int], grid: Grid) -> Floats:
    """The middle of the straightest bow that runs through the fewest labels."""
    start, end = nodes[list(edge)]
    across = (end - start)[::-1] * [1, -1] / np.linalg.norm(end - start)
    middles = (start + end) / 2 + np.outer(_BENDS, across) * grid.row
    t = np.linspace(0, 1, 21)[:, None]
    bows = start + t * (end - start) + 4 * t * (1 - t) * (middles - (start + end) / 2)[:, None]
    gaps = np.abs(bows[:, :, None] - np.delete(nodes, edge, axis=0))
    hits = (gaps < [grid.label * 0.42, 16]).all(axis=3).any(axis=1).sum(axis=1)
    is_outside = (middles[:, 0] < 10) | (middles[:, 0] > grid.width - 10)
    return np.asarray(middles[(hits + len(nodes) * is_outside).argmin()])
