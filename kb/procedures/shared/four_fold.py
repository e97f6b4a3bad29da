"""The columns of a four-fold table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.quantifiers import FourFold
from fourfold.runtime.arrays import Counts

TABLE_COLUMNS = ("a", "b", "c", "d", "confidence", "lift")


def cells(counts: Counts | Iterable[FourFold | None], suffix: str = "") -> list[pl.Series]:
    """The columns ``a`` to ``d`` of some tables."""
    if isinstance(counts, np.ndarray):
        return [pl.Series(x + suffix, y) for x, y in zip("abcd", counts.T, strict=True)]
    tables = list(counts)
    return [
        pl.Series(x + suffix, [y and y[i] for y in tables], pl.Int64) for i, x in enumerate("abcd")
    ]


def measures() -> list[pl.Expr]:
    """The columns ``confidence`` and ``lift``, which are null where they have no value."""
    a, b, c, d = (pl.col(x).cast(pl.Float64) for x in "abcd")
    lift = a * (a + b + c + d) / ((a + b) * (a + c))
    return [(a / (a + b)).fill_nan(None).alias("confidence"), lift.fill_nan(None).alias("lift")]


def measured(table: FourFold) -> dict[str, Any]:
    """The counts of one table with its measures, as the fields of a record."""
    a, b, c, _ = table
    lift = a * sum(table) / ((a + b) * (a + c)) if a + b and a + c else None
    return {**table._asdict(), "confidence": a / (a + b) if a + b else None, "lift": lift}


def antecedent_sides(suffix: str = "") -> tuple[pl.Expr, pl.Expr]:
    """How many rows meet a rule's antecedent, and how many fail to."""
    a, b, c, d = (pl.col(x + suffix) for x in "abcd")
    return a + b, c + d
