"""A finding's effect size, in the one form in which sites are compared.

That is a frame with a row for each finding, and these columns:

- ``effect`` and ``error``: a log odds ratio with its standard error, or null.
- ``design_effect``: the error allows for it already, and tables are divided by it when pooled.
- ``rate``: the log odds of a hit, where the effect is against a chance that each site estimates in
  its own way. Sites differ only as far as their rates do too.
- ``a`` to ``d``: the four-fold table, where there is one. Tables are pooled by Mantel-Haenszel.
- ``pooled_as``: sites are pooled only if they all have the same text here, and not null.
"""

from typing import Any

import polars as pl

from fourfold.ontology.finding_table import FindingTable

A, B, C, D = map(pl.col, "abcd")


def log_odds_ratio(*table: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The log odds ratio and Woolf's standard error, with half a row added to each cell."""
    a, b, c, d = (count.clip(0) + 0.5 for count in table)
    return (a * d / (b * c)).log(), (1 / a + 1 / b + 1 / c + 1 / d).sqrt()


def log_odds(hits: pl.Expr, trials: pl.Expr) -> pl.Expr:
    return ((hits + 0.5) / (trials - hits + 0.5)).log()


def tau_effect(tau: pl.Expr, rows: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Kendall's tau on the scale of log odds, and Fieller's standard error. Few rows give none."""
    usable = pl.when(tau.is_not_null() & (rows >= 10))
    effect, error = 2 * tau.clip(-0.999, 0.999).arctanh(), 2 * (0.437 / (rows - 4)).sqrt()
    return usable.then(effect), usable.then(error)


def effects(
    frame: pl.DataFrame,
    effect: pl.Expr,
    error: pl.Expr,
    where: pl.Expr,
    rate: pl.Expr | None = None,
) -> pl.DataFrame:
    """The frame of effects, which are null outside ``where``. It takes any table from ``frame``."""
    factor = pl.col("design_effect").fill_null(1.0) if "design_effect" in frame else pl.lit(1.0)
    return frame.with_columns(
        *(pl.lit(None, pl.Int64).alias(x) for x in "abcd" if x not in frame),
        effect=pl.when(where).then(effect),
        error=pl.when(where).then(error * factor.sqrt()),
        design_effect=factor,
        rate=pl.lit(None, pl.Float64) if rate is None else rate,
        pooled_as=pl.lit(""),
    ).select("effect", "error", "rate", *"abcd", "design_effect", "pooled_as")


def four_fold_effect(findings: FindingTable[Any]) -> pl.DataFrame:
    """The effects of four-fold tables. One with an empty margin has none."""
    frame = pl.DataFrame([findings.column(x).cast(pl.Int64) for x in "abcd"])
    frame = frame.with_columns(findings.column("design_effect").cast(pl.Float64))
    return effects(
        frame, *log_odds_ratio(A, B, C, D), pl.min_horizontal(A + B, C + D, A + C, B + D) > 0
    )


def plain_effect(findings: FindingTable[Any]) -> pl.DataFrame:
    """The effects of four-fold tables, and for findings without one those of Kendall's tau."""
    tau, rows = (pl.lit(findings.column(x).cast(pl.Float64)) for x in ("tau", "rows"))
    effect, error = tau_effect(tau, rows)
    return four_fold_effect(findings).with_columns(
        effect=pl.coalesce("effect", effect),
        error=pl.coalesce("error", error * pl.col("design_effect").sqrt()),
    )


def strengths(found: pl.DataFrame) -> pl.DataFrame:
    """Some effects and their errors, but for a four-fold table Cohen's h.

    It follows the shares that a reader sees, and has a small error even where one of them is 0.
    """
    these, others = ((x / (x + y)).sqrt().arcsin() for x, y in ((A, B), (C, D)))
    error = ((1 / (A + B) + 1 / (C + D)) * pl.col("design_effect")).sqrt()
    has_table = pl.when(pl.col("pooled_as").is_not_null() & (A + B > 0) & (C + D > 0))
    return found.select(
        strength=has_table.then(2 * (these - others)).otherwise("effect"),
        error=has_table.then(error).otherwise("error"),
    )
