"""Additive fits by least squares, with coefficients that are free or cannot be negative."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fourfold.inputs.tables.binning import Distribution
from fourfold.runtime.arrays import Floats

RAMPS = 8

_RIDGE = 1e-3
_AGAINST_COPIES = 1e-11
"""A ridge that only serves to make a fit on redundant columns unique."""
_LONGEST_STEP, _SETTLED, _MOST_STEPS = 4.0, 0.02, 30
"""For a logistic fit: the first two are changes in any row's log odds."""


class Ramps(NamedTuple):
    """Columns that each rise by 1 between two quantiles, and together span a curve."""

    knots: Floats
    means: Floats

    @classmethod
    def of(cls, spread: Distribution) -> Self:
        values, below = spread.values, np.append(0, spread.cumulative)
        places = np.rint(np.linspace(0, 1, RAMPS + 1) * (below[-1] - 1))
        is_few = len(values) <= RAMPS + 1
        ends = np.unique(np.searchsorted(below, below[:-1] if is_few else places, "right") - 1)
        knots, rows = values[ends], np.diff(below)
        rising = [(values[i:j] - values[i]) @ rows[i:j] for i, j in pairwise(ends)]
        return cls(knots, (rising / np.diff(knots) + below[-1] - below[ends[1:]]) / below[-1])

    def at(self, values: Floats) -> Floats:
        """The columns at some values, centred on their means."""
        rising = (values - self.knots[:-1, None]) / np.diff(self.knots)[:, None]
        return np.asarray(rising.clip(0, 1) - self.means[:, None]).T


def fit_monotone(design: Floats, outcome: Floats, weights: Floats) -> tuple[float, Floats]:
    """The intercept and the coefficients, none negative, with the least weighted squares."""
    total = max(1e-12, float(weights.sum()))
    means, mean = weights @ design / total, float(weights @ outcome / total)
    if not design.size:
        return mean, np.zeros(design.shape[1])
    from scipy.optimize import nnls  # Slow to import.

    scaled = design - means
    scaled *= (roots := np.sqrt(weights))[:, None]
    root = np.linalg.cholesky(scaled.T @ scaled + _RIDGE * np.eye(len(means)))
    coefficients, _ = nnls(
        root.T, np.linalg.solve(root, roots * outcome @ scaled), maxiter=50 * len(means)
    )
    return mean - float(means @ coefficients), coefficients


def fit_logistic(design: Floats, outcome: Floats, weights: Floats) -> tuple[float, Floats]:
    """The same for the log odds of zeros and ones, by reweighted least squares."""
    share = (weights @ outcome + 0.5) / (weights.sum() + 1)
    intercept, coefficients = float(np.log(share / (1 - share))), np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS if design.size else 0):
        odds = intercept + design @ coefficients
        chances = (1 / (1 + np.exp(-odds.clip(-30, 30)))).clip(1e-6, 1 - 1e-6)
        variances = chances * (1 - chances)
        aim = fit_monotone(design, odds + (outcome - chances) / variances, weights * variances)
        change = float(np.abs(aim[0] + design @ aim[1] - odds).max())
        step = min(1.0, _LONGEST_STEP / max(change, 1e-9))
        intercept += step * (aim[0] - intercept)
        coefficients += step * (aim[1] - coefficients)
        if change < _SETTLED:
            break
    return intercept, coefficients


def left_over(blocks: Sequence[Floats], outcomes: Floats, weights: Floats) -> Floats:
    """What a free fit on some blocks of columns and an intercept leaves of each outcome."""
    design = np.vstack([np.ones(len(outcomes)), *(x.T for x in blocks)])
    weighted = design if (weights == 1).all() else design * weights
    gram = weighted @ design.T
    ridge = _AGAINST_COPIES * gram.diagonal().max() * np.eye(len(gram))
    fitted = np.linalg.solve(gram + ridge, weighted @ outcomes)
    return np.asarray(outcomes - (fitted.T @ design).T)
