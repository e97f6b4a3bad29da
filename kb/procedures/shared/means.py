"""Means as a report has them."""

from math import floor, log10, sqrt

import numpy as np

from fourfold.ontology.resources import rounded
from fourfold.runtime.arrays import Codes, Floats


def published_mean(mean: float, deviation: float, rows: float, least: int) -> float:
    """A mean to the precision of its standard error, unless groups of one row may be published.

    With more digits, rows × mean less that of another edition would give single rows' values.
    """
    if least <= 1 or (error := deviation / sqrt(rows)) <= 1e-6 * abs(mean):
        return rounded(float(mean))
    unit = 10.0 ** floor(log10(error))
    step = max(x * unit for x in (1, 2, 5) if x * unit <= error or x == 1)
    return rounded(step * round(mean / step)) + 0.0


def slice_means(values: Floats, slices: Codes, weights: Codes | None, least: int) -> list[float]:
    """The published mean of some values in each slice of the rows, which are numbered from 0."""
    each, rows = 1 if weights is None else weights, np.bincount(slices, weights).clip(1)
    means = np.bincount(slices, each * values) / rows
    deviations = np.sqrt(np.bincount(slices, each * (values - means[slices]) ** 2) / rows)
    return [published_mean(*x, least) for x in zip(means, deviations, rows, strict=True)]
