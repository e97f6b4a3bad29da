"""The measures of K×L tables. Each takes many tables, along the first axis."""

import numpy as np

from fourfold.miners.conditions.subjects import ratio
from fourfold.runtime.arrays import Counts, Floats


def kendall(tables: Counts) -> Floats:
    """Kendall's tau-b, or NaN where an attribute does not vary."""
    return kendall_with_variance(tables)[0]


def kendall_with_variance(tables: Counts) -> tuple[Floats, Floats]:
    """Also its variance in a large table with no trend."""
    cells, count = tables.astype(np.float64), len(tables)
    (_, k, size), flat = cells.shape, cells.reshape(-1, cells.shape[2])
    # For each cell, the rows to its right less those to its left, and then the same downwards.
    sideways = (flat @ _signs(size)).reshape(count, k, size)
    score = np.einsum("ijk,ijk->i", cells, _signs(k).T @ sideways) / 2
    margins = np.einsum("ijk->ij", cells), np.einsum("ijk->ik", cells)
    rows = margins[0].sum(axis=1)
    untied = [rows**2 - np.einsum("ij,ij->i", x, x) for x in margins]
    spreads = [rows**3 - np.einsum("ij,ij,ij->i", x, x, x) for x in margins]
    scale = untied[0] * untied[1] / 4
    return ratio(score, np.sqrt(scale)), ratio(spreads[0] * spreads[1], 9 * rows**3 * scale)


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


def _signs(size: int) -> Floats:
    return np.sign(np.subtract.outer(*[np.arange(size, dtype=np.float64)] * 2))


def _expected(tables: Counts) -> Floats:
    across, upwards = (tables.sum(axis=i, keepdims=True).astype(np.float64) for i in (2, 1))
    return ratio(across * upwards, across.sum(axis=1, keepdims=True))


def _freedom(tables: Counts) -> tuple[Counts, Counts]:
    across, upwards = (np.count_nonzero(tables.sum(axis=i), axis=1) - 1 for i in (2, 1))
    return across, upwards
