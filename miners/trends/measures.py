"""The measures of K×L tables. Each takes many tables, along the first axis."""

import numpy as np
import scipy

from fourfold.miners.conditions.subjects import ratio
from fourfold.miners.statistics.kendall import table_taus
from fourfold.runtime.arrays import Counts, Floats


def kendall(tables: Counts) -> Floats:
    """Kendall's tau-b, or NaN where an attribute does not vary."""
    taus = table_taus(tables)
    return np.where(np.isfinite(taus.error), taus.tau, np.nan)


def chi_square(tables: Counts) -> Floats:
    """Pearson's statistic, without a correction for continuity."""
    expected = _expected(tables)
    return np.asarray(np.nansum(ratio((tables - expected) ** 2, expected), axis=(1, 2)))


def chi_square_p(tables: Counts) -> Floats:
    """Its p-value. Only the categories that occur count towards the degrees of freedom."""
    across, upwards = _freedom(tables)
    return np.where(
        across * upwards > 0, scipy.special.chdtrc(across * upwards, chi_square(tables)), np.nan
    )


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
