"""Densities from a partition: a histogram on its cells, or a Gaussian mixture."""

from collections.abc import Iterator
from math import log, pi, sqrt

import numpy as np

from fourfold.grammar.conventions import ROWS_PER_PARAMETER
from fourfold.miners.hypercells.partition import Partition, length
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.sizes import blocks

_STEPS = 5
"""The most steps of EM. With none the kernels stay too narrow, and each is a pass over all rows."""

_PAIRS = 5 * 10**7
"""A bound on time: the pairs of a row and a kernel that all steps together may visit."""


def log_discrete(partition: Partition, points: Floats) -> Floats:
    """The log density of the cell of each point: ln(oⱼ / (M·Vⱼ)), or -inf outside the box."""
    rows = partition.weights.sum()
    heights = [
        log(partition.weights[leaf.members].sum() / rows) - sum(log(length(x)) for x in leaf.sides)
        for leaf in partition.leaves
    ]
    return np.array([*heights, -np.inf])[partition.locate(points)]


class GaussianMixture:
    """A Gaussian mixture: a kernel for each cell, with its rows' share, mean and covariance.

    A cell's rows are truncated at its bounds, so a kernel fitted to them alone is too narrow. Each
    covariance is therefore shrunk towards three times that of Scott's rule, and refined by
    expectation-maximisation (EM). All is done in whitened coordinates.
    """

    def __init__(self, partition: Partition) -> None:
        points, weights = partition.points, partition.weights
        rows, width = weights.sum(), points.shape[1]
        self._centre = weights @ points / rows
        scale = np.array([length(side) for side in partition.whole])
        centred = (points - self._centre) / scale
        covariance = (centred.T * weights) @ centred / rows
        ridge = np.diag(ROUNDING * np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        self._whiten = np.linalg.inv(np.linalg.cholesky(covariance + ridge)).T / scale[:, None]
        self._prior_rows, self._prior = width + 2, 3 * rows ** (-2 / (width + 4))
        self._pairs = np.triu_indices(width)
        most = max(4 * ROWS_PER_PARAMETER, 2 * sqrt(rows))
        cells = [
            x
            for leaf in partition.leaves
            for x in _split_large_cell(leaf.members, centred, weights, most)
        ]
        self._fit(np.array([weights[x] @ self._powers(points[x]) for x in cells]))
        for _ in range(min(_STEPS, _PAIRS // (len(points) * len(cells)))):
            moments = np.zeros_like(self._terms)
            for block, powers, _, shares in self._blocks(points):
                moments += shares.T @ (powers * weights[block, None])
            self._fit(moments)

    def log_pdf(self, points: Floats) -> Floats:
        logs = np.concatenate([np.empty(0), *(x for _, _, x, _ in self._blocks(points))])
        return np.asarray(logs + np.log(self._whiten.diagonal()).sum())

    def _powers(self, points: Floats) -> Floats:
        """1, x and the products xᵢxⱼ, in which the logarithm of a Gaussian is linear."""
        x = (points - self._centre) @ self._whiten
        return np.column_stack([np.ones(len(x)), x, x[:, self._pairs[0]] * x[:, self._pairs[1]]])

    def _blocks(self, points: Floats) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """For each block of points: their powers, log density, and the responsibilities."""
        for block in blocks(len(points), max(self._terms.shape)):
            powers = self._powers(points[block])
            logs = powers @ self._terms.T
            top = logs.max(axis=1, keepdims=True)
            shares = np.exp(np.maximum(logs - top, -100))
            total = shares.sum(axis=1, keepdims=True)
            yield block, powers, (top + np.log(total))[:, 0], shares / total

    def _fit(self, moments: Floats) -> None:
        """The M step: set the kernels from their sufficient statistics."""
        width, (i, j) = len(self._centre), self._pairs
        rows, means = moments[:, 0], moments[:, 1 : 1 + width] / moments[:, :1]
        scatter = np.empty((len(rows), width, width))
        scatter[:, i, j] = scatter[:, j, i] = (
            moments[:, 1 + width :] - rows[:, None] * means[:, i] * means[:, j]
        )
        scatter += self._prior_rows * self._prior * np.eye(width)
        precision = np.linalg.inv(scatter / (rows + self._prior_rows)[:, None, None])
        linear = np.einsum("kij,kj->ki", precision, means)
        norm = np.linalg.slogdet(precision)[1] - width * log(2 * pi) - (linear * means).sum(axis=1)
        quadratic = -precision[:, i, j] * np.where(i == j, 0.5, 1)
        self._terms: Floats = np.column_stack(
            [np.log(rows / rows.sum()) + norm / 2, linear, quadratic]
        )


def _split_large_cell(members: Codes, points: Floats, weights: Floats, most: float) -> list[Codes]:
    """A large cell's rows, halved again and again: one Gaussian fits an even spread poorly."""
    own = points[members]
    values = own[:, np.ptp(own, axis=0).argmax()]
    below = values <= (values.min() + values.max()) / 2
    if weights[members].sum() <= most or below.all():
        return [members]
    halves = (members[below], members[~below])
    if min(weights[x].sum() for x in halves) < ROWS_PER_PARAMETER:
        return [members]
    return [piece for half in halves for piece in _split_large_cell(half, points, weights, most)]
