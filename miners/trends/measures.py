"""The measures of K×L tables. Each takes many tables, along the first axis."""

from math import nan, sqrt

import numpy as np

from fourfold.miners.conditions.subjects import ratio
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import kernel


def kendall(tables: Counts) -> Floats:
    """Kendall's tau-b, or NaN where an attribute does not vary."""
    return kendall_with_variance(tables)[0]


def kendall_with_variance(tables: Counts) -> tuple[Floats, Floats]:
    """Also its variance in a large table with no trend."""
    found = np.empty((2, len(tables)))
    _kendall(np.ascontiguousarray(tables), np.empty(tables.shape[2]), found)
    return found[0], found[1]


@kernel
def _kendall(tables: Counts, above: Floats, found: Floats) -> None:
    """``above`` has the sum of each column over the rows of the table that are done."""
    for i in range(len(tables)):
        score = rows = x_squares = x_cubes = y_squares = y_cubes = 0.0
        for column in range(len(above)):
            above[column] = 0
        for cells in tables[i]:
            lead, tied = -rows, 0.0  # Those above and to the left, less those to the right.
            for column in range(len(above)):
                score += cells[column] * (lead + above[column])
                lead += 2 * above[column]
                above[column] += cells[column]
                tied += cells[column]
            rows, x_squares, x_cubes = rows + tied, x_squares + tied**2, x_cubes + tied**3
        for tied in above:
            y_squares, y_cubes = y_squares + tied**2, y_cubes + tied**3
        scale = (rows**2 - x_squares) * (rows**2 - y_squares) / 4
        found[0, i] = score / sqrt(scale) if scale > 0 else nan
        found[1, i] = (rows**3 - x_cubes) * (rows**3 - y_cubes) / (9 * rows**3 * scale)


def chi_square(tables: Counts) -> Floats:
    """Pearson's statistic, without a correction for continuity."""
    expected = _expected(tables)
    return np.asarray(np.nansum(ratio((tables - expected) ** 2, expected), axis=(1, 2)))


def chi_square_p(tables: Counts) -> Floats:
    """Its p-value. Only the categories that occur count towards the degrees of freedom."""
    from scipy.special import chdtrc  # Slow to import.

    across, upwards = _freedom(tables)
    return np.where(across * upwards > 0, chdtrc(across * upwards, chi_square(tables)), np.nan)


def cramer(tables: Counts) -> Floats:
    """Cramér's V, or NaN where an attribute does not vary."""
    most = tables.sum(axis=(1, 2)) * np.minimum(*_freedom(tables))
    return np.sqrt(ratio(chi_square(tables), np.where(most > 0, most, np.nan)))


def mutual_information(tables: Counts) -> Floats:
    """In bits."""
    logs = np.log2(np.where(tables > 0, ratio(tables, _expected(tables)), 1))
    return ratio((tables * logs).sum(axis=(1, 2)), tables.sum(axis=(1, 2)))


def _expected(tables: Counts) -> Floats:
    across, upwards = (tables.sum(axis=i, keepdims=True).astype(np.float64) for i in (2, 1))
    return ratio(across * upwards, across.sum(axis=1, keepdims=True))


def _freedom(tables: Counts) -> tuple[Counts, Counts]:
    across, upwards = (np.count_nonzero(tables.sum(axis=i), axis=1) - 1 for i in (2, 1))
    return across, upwards
