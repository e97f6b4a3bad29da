"""One pattern's evidence from several sites. Tables are never added up: see Simpson's paradox."""

from collections.abc import Sequence
from math import exp, log, sqrt
from typing import NamedTuple

from scipy.special import chdtrc

from fourfold.grammar.quantifiers import FourFold

Z = 1.959963984540054
"""Half the width of a 95% interval, in standard errors."""


class Pooled(NamedTuple):
    """An odds ratio with its 95% interval, and a test of whether all sites share it."""

    odds_ratio: float
    lower: float
    upper: float
    heterogeneity: float | None
    p_value: float | None
    method: str


def _pooled(effect: float, error: float, statistic: float, sites: int, method: str) -> Pooled:
    lower, upper = exp(effect - Z * error), exp(effect + Z * error)
    if sites < 2:
        return Pooled(exp(effect), lower, upper, None, None, method)
    return Pooled(exp(effect), lower, upper, statistic, float(chdtrc(sites - 1, statistic)), method)


def mantel_haenszel(tables: Sequence[FourFold]) -> Pooled | None:
    """With Robins, Breslow and Greenland's interval, and Breslow and Day's test.

    None if the odds ratio is 0 or infinite. A table with an empty margin says nothing.
    """
    tables = [x for x in tables if (x.a + x.b) * (x.c + x.d) * (x.a + x.c) * (x.b + x.d)]
    terms = [(a * d / n, b * c / n, (a + d) / n) for a, b, c, d in tables if (n := a + b + c + d)]
    up, down = sum(x[0] for x in terms), sum(x[1] for x in terms)
    if not up or not down:
        return None
    variance = sum(
        p * r / (2 * up**2) + (p * s + (1 - p) * r) / (2 * up * down) + (1 - p) * s / (2 * down**2)
        for r, s, p in terms
    )
    statistic = sum(_breslow_day(table, up / down) for table in tables)
    return _pooled(log(up / down), sqrt(variance), statistic, len(tables), "Mantel-Haenszel")


def _breslow_day(table: FourFold, odds_ratio: float) -> float:
    """The squared distance of a from the value that these margins have at the odds ratio."""
    r, k, n = table.a + table.b, table.a + table.c, sum(table)
    linear, constant = n - r - k + odds_ratio * (r + k), odds_ratio * r * k
    fitted = 2 * constant / (linear + sqrt(linear**2 + 4 * (1 - odds_ratio) * constant))
    cells = (fitted, r - fitted, k - fitted, n - r - k + fitted)
    return (table.a - fitted) ** 2 * sum(1 / max(cell, 1e-12) for cell in cells)


def inverse_variance(effects: Sequence[tuple[float, float]]) -> Pooled:
    """For log odds ratios with their standard errors, with Cochran's test."""
    weight = sum(error**-2 for _, error in effects)
    mean = sum(effect / error**2 for effect, error in effects) / weight
    statistic = sum(((effect - mean) / error) ** 2 for effect, error in effects)
    return _pooled(mean, weight**-0.5, statistic, len(effects), "inverse variance")
