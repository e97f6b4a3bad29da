"""The bases and the fitting of generalised additive models, for the knowledge and for drivers."""

from collections.abc import Callable, Sequence
from enum import Enum
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import scipy

from fourfold.inputs.tables.binning import Distribution
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.runtime.arrays import Codes, Floats

Coefficients: TypeAlias = tuple[float, Floats]
"""An intercept, and a slope for each column."""

PLOTTED_POINTS = 12
"""The points along a plotted curve. Fewer show no shape, and more would crowd a small picture."""
RAMPS = 8
"""The pieces of a curve whose shape is not selected: enough for a bend or a plateau anywhere."""
MOST_DUMMIES = 30
"""The commonest labels of a column that get a level each. It bounds a fit's time."""
PRIOR_ROWS = 0.02
"""The ridge penalty of a free fit, in rows. It matters only under collinearity or separation."""

_RIDGE = 1e-3
"""That of a monotone fit. It is weaker, lest it shrink what the knowledge says of a small group."""
_LONGEST_STEP, _SETTLED, _MOST_STEPS = 4.0, 0.02, 30
"""Newton's method on the linear predictor: a longer step overshoots under separation, a typical
step of 0.02 leaves an error of about its square, and a fit that converges at all needs far fewer
steps."""
_LEAST_VARIANCE = 1e-6
"""As a share of the mean variance. It keeps the working response finite under separation."""


class Ramps(NamedTuple):
    """The basis of a linear spline: columns that each rise by 1 between two knots."""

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
        rising = values - self.knots[:-1, None]
        rising /= np.diff(self.knots)[:, None]
        rising.clip(0, 1, out=rising)
        rising -= self.means[:, None]
        return rising.T


class Dummies(NamedTuple):
    """Columns that are each 1 for one category."""

    codes: Codes
    means: Floats

    @classmethod
    def of(cls, values: Floats, codes: Codes) -> Self:
        known = max(1, np.count_nonzero(values >= 0))
        return cls(codes, np.count_nonzero(values == codes[:, None], axis=1) / known)

    def at(self, values: Floats) -> Floats:
        """The columns at some categories' codes, centred on their means."""
        return np.asarray((values == self.codes[:, None]) - self.means[:, None]).T


class LinkFunction(Enum):
    """The scale on which terms add up, as in a generalised linear model."""

    IDENTITY = "identity"
    LOG = "log"
    """Terms multiply, and the variance grows with the mean, as in quasi-Poisson regression."""
    LOGIT = "logit"

    def mean(self, total: Floats) -> Floats:
        """The outcome that is expected where the terms add up to these."""
        if self is LinkFunction.IDENTITY:
            return total
        if self is LinkFunction.LOG:
            return np.asarray(np.exp(total.clip(-300, 300)))
        return np.asarray(1 / (1 + np.exp(-total.clip(-30, 30))))

    def total(self, mean: Any) -> Any:
        """The inverse of ``mean``."""
        if self is LinkFunction.IDENTITY:
            return mean
        return np.log(mean if self is LinkFunction.LOG else mean / (1 - mean))

    def variance(self, mean: Floats) -> Floats:
        """That of the outcome, up to a factor. It is also the slope of ``mean``."""
        if self is LinkFunction.IDENTITY:
            return np.ones(len(mean))
        own = mean if self is LinkFunction.LOG else mean * (1 - mean)
        return own.clip(_LEAST_VARIANCE * own.mean())


def fit_monotone(
    design: Floats, outcome: Floats, weights: Floats, entries: tuple[Codes, Floats] | None = None
) -> Coefficients:
    """The intercept and the slopes by non-negative least squares.

    With ``entries``, some columns enter, each times a factor. One that has both signs is free.
    """
    columns, factors = entries or (np.arange(design.shape[1]), np.ones(design.shape[1]))

    def solve(gram: Floats, products: Floats) -> Floats:
        gram = gram[np.ix_(columns, columns)] * np.outer(factors, factors)
        root = np.linalg.cholesky(gram + _RIDGE * np.eye(len(gram)))
        aim = np.linalg.solve(root, products[columns] * factors)
        found = scipy.optimize.nnls(root.T, aim, maxiter=50 * len(gram))[0]
        return np.asarray(np.bincount(columns, found * factors, len(products)), np.float64)

    return _least_squares(design, outcome, weights, solve)


def fit_free(design: Floats, outcome: Floats, weights: Floats) -> Coefficients:
    """The intercept and the slopes by ridge regression, with a very weak penalty."""

    def solve(gram: Floats, products: Floats) -> Floats:
        ridge = PRIOR_ROWS * weights.mean() * np.eye(len(gram))
        return np.asarray(np.linalg.solve(gram + ridge, products))

    return _least_squares(design, outcome, weights, solve)


def _least_squares(
    design: Floats, outcome: Floats, weights: Floats, solve: Callable[[Floats, Floats], Floats]
) -> Coefficients:
    total = max(1e-12, float(weights.sum()))
    means, mean = weights @ design / total, float(weights @ outcome / total)
    if not design.size:
        return mean, np.zeros(design.shape[1])
    scaled = design - means
    scaled *= (roots := np.sqrt(weights))[:, None]
    coefficients = solve(scaled.T @ scaled, roots * (outcome - mean) @ scaled)
    return mean - float(means @ coefficients), coefficients


def fit_linked(
    design: Floats,
    outcome: Floats,
    weights: Floats,
    link: LinkFunction,
    solve: Callable[[Floats, Floats, Floats], Coefficients] = fit_monotone,
    start: Floats | None = None,
) -> Coefficients:
    """A generalised linear model, by iteratively reweighted least squares.

    ``start`` has each row's linear predictor in a similar fit.
    """
    if link is LinkFunction.IDENTITY:
        return solve(design, outcome, weights)
    half = 0.5 * (link is LinkFunction.LOGIT)
    usual = float(link.total((weights @ outcome + half) / (weights.sum() + 2 * half)))
    intercept, slopes = usual, np.zeros(design.shape[1])
    totals = np.full(len(outcome), usual) if start is None else start
    for _ in range(_MOST_STEPS if design.size else 0):
        variances = link.variance(means := link.mean(totals))
        aim = solve(design, totals + (outcome - means) / variances, weights * variances)
        change = aim[0] + design @ aim[1] - totals
        if np.average(change**2, weights=weights * variances) < _SETTLED**2:
            return aim
        step = min(1.0, _LONGEST_STEP / float(np.abs(change).max()))
        intercept, slopes = (
            intercept + step * (aim[0] - intercept),
            slopes + step * (aim[1] - slopes),
        )
        totals = totals + step * change
    # Near a separation, Newton's method need not settle from another fit's start.
    return (
        (intercept, slopes) if start is None else fit_linked(design, outcome, weights, link, solve)
    )


def left_over(blocks: Sequence[Floats], outcomes: Floats, weights: Floats) -> Floats:
    """The residuals of each outcome, by least squares on some blocks of columns and a constant."""
    design = np.vstack([np.ones(len(outcomes)), *(x.T for x in blocks)])
    weighted = design if (weights == 1).all() else design * weights
    gram = weighted @ design.T
    ridge = ROUNDING * gram.diagonal().max() * np.eye(len(gram))
    fitted = np.linalg.solve(gram + ridge, weighted @ outcomes)
    return np.asarray(outcomes - (fitted.T @ design).T)
