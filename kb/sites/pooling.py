"""Fixed-effect meta-analysis of each pattern. Tables are never added up: see Simpson's paradox.

The functions take a frame with a row for each site's finding, in which ``line`` says which pattern
that is on. They give a row for each pattern that can be pooled: its odds ratio with a 95% interval,
and a test of whether all sites share it.
"""

import numpy as np
import polars as pl
import scipy

from fourfold.kb.procedures.effects import A, B, C, D
from fourfold.miners.statistics.family import Family

Z = Family().critical_z
"""Half the width of a 95% interval, in standard errors."""


def pooled(cells: pl.DataFrame) -> pl.DataFrame:
    """Mantel-Haenszel's estimate where every site has a table, and otherwise inverse variance."""
    key = pl.col("pooled_as")
    cells = cells.filter(((pl.len() > 1) & (key.n_unique() == 1) & key.is_not_null()).over("line"))
    counted = cells.filter(A.is_not_null().all().over("line"))
    tables = mantel_haenszel(counted.with_columns(pl.col(*"abcd") / pl.col("design_effect")))
    return pl.concat(
        [tables, inverse_variance(cells.join(tables, "line", "anti", maintain_order="left"))]
    )


def mantel_haenszel(tables: pl.DataFrame) -> pl.DataFrame:
    """The pooled ``a`` to ``d``, with Robins, Breslow and Greenland's interval and Breslow-Day.

    A table with an empty margin says nothing, and an odds ratio of 0 or infinity is left out.
    """
    tables = tables.select("line", pl.col(*"abcd").cast(pl.Float64))
    tables = tables.filter(pl.min_horizontal(A + B, C + D, A + C, B + D) > 0)
    n, up, down = A + B + C + D, pl.col("up"), pl.col("down")
    r, s, p = A * D / n, B * C / n, (A + D) / n
    tables = tables.with_columns(up=r.sum().over("line"), down=s.sum().over("line"))
    variance = (
        p * r / (2 * up**2) + (p * s + (1 - p) * r) / (2 * up * down) + (1 - p) * s / (2 * down**2)
    )
    tables = tables.filter(up > 0, down > 0).with_columns(fitted=_fitted_a(up / down))
    shift = pl.col("fitted") - A  # Breslow and Day's statistic is its square over its variance.
    precision = pl.sum_horizontal(
        1 / cell.clip(1e-12) for cell in (A + shift, B - shift, C - shift, D + shift)
    )
    terms = tables.select(
        "line", effect=(up / down).log(), variance=variance, statistic=shift**2 * precision
    )
    return _summed(terms, "Mantel-Haenszel")


def _fitted_a(odds_ratio: pl.Expr) -> pl.Expr:
    """The value of a that a table's margins have at the odds ratio."""
    r, k = A + B, A + C
    linear, constant = D - A + odds_ratio * (r + k), odds_ratio * r * k
    return 2 * constant / (linear + (linear**2 + 4 * (1 - odds_ratio) * constant).sqrt())


def inverse_variance(effects: pl.DataFrame) -> pl.DataFrame:
    """The pooled ``effect`` and ``error`` of two or more sites, with Cochran's test."""
    effects = effects.drop_nulls("effect").filter(pl.len().over("line") > 1)
    effect, weight = pl.col("effect"), pl.col("error") ** -2
    total = weight.sum().over("line")

    def mean(x: pl.Expr) -> pl.Expr:
        return (x * weight).sum().over("line") / total

    # Sites' chances may differ where their rates do not, and the test then goes by the rates.
    own, of_rates = ((x - mean(x)) ** 2 * weight for x in (effect, pl.coalesce("rate", "effect")))
    statistic = (
        pl.when(own.sum().over("line") <= of_rates.sum().over("line")).then(own).otherwise(of_rates)
    )
    terms = effects.select(
        "line", effect=mean(effect), variance=weight / total**2, statistic=statistic
    )
    return _summed(terms, "inverse variance")


def _summed(terms: pl.DataFrame, method: str) -> pl.DataFrame:
    """The results, from the pooled effect and each site's share of its variance and of the test."""
    lines = terms.group_by("line", maintain_order=True).agg(
        pl.col("effect").first(), pl.col("variance", "statistic").sum(), freedom=pl.len() - 1
    )
    p_values = np.empty(0)
    if len(lines):
        p_values = scipy.special.chdtrc(lines["freedom"].to_numpy(), lines["statistic"].to_numpy())
    effect, error, several = pl.col("effect"), pl.col("variance").sqrt(), pl.col("freedom") > 0
    return lines.with_columns(p_value=p_values).select(
        "line",
        odds_ratio=effect.exp(),
        odds_ratio_from=(effect - Z * error).exp(),
        odds_ratio_to=(effect + Z * error).exp(),
        heterogeneity=pl.when(several).then("statistic"),
        heterogeneity_p=pl.when(several).then("p_value"),
        pooled_by=pl.lit(method),
    )
