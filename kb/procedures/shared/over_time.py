"""The columns of a finding's design effect, and of its stability over time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Rule
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.drift import DriftTest, Links
from fourfold.miners.rules.stability import history
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.memo import remember

_DRAWN_FROM = 20
"""A period's share is published to 5%, without counts. With fewer rows, one row would move it."""


def design_effect_column(effects: Floats | Sequence[float]) -> pl.Series:
    """It is null where rows count as independent."""
    values = np.asarray(effects, np.float64)
    return pl.Series("design_effect", np.where(values == 1, np.nan, values), nan_to_null=True)


def history_columns(
    test: DriftTest, links: Links, counts: Counts, effects: Floats
) -> list[pl.Series]:
    """The columns ``design_effect``, ``stability`` and ``spells``, which a picture shows."""
    a, b, c, d = counts.T.astype(np.float64)
    found = history(test, links, effects, np.where(a * d < b * c, -1.0, 1.0))
    words = [x and x.value for x in found.stability] if found else [None] * len(effects)
    shares = pl.Series([None] * len(effects), dtype=pl.String)
    if found:
        hits, rows = found.counts[..., ::2], found.counts[..., ::2] + found.counts[..., 1::2]
        percent = np.where(rows >= _DRAWN_FROM, 5 * np.rint(20 * hits / rows.clip(1)), np.nan)
        cells = pl.DataFrame(
            percent.transpose(0, 2, 1).reshape(len(effects), -1), nan_to_null=True, orient="row"
        )
        texts = pl.all().cast(pl.Int64).cast(pl.String).fill_null("-")
        shares = cells.select(pl.concat_str(texts, separator=" ")).to_series()
    return [
        design_effect_column(effects),
        pl.Series("stability", words, pl.String),
        shares.alias("spells"),
    ]


def rule_history(
    rules: Sequence[Rule | None], counts: Counts, effects: Sequence[float], table: Table
) -> list[pl.Series]:
    """The same columns for rules that are given as formulas, or are absent.

    Each rule's cells are remembered, and the rules that have none yet are tested together.
    """
    keys = zip(rules, map(tuple, counts.tolist()), effects, strict=True)
    cells = [
        remember(table, ("history", *x), list[str | None]) if x[0] else [None] * 2 for x in keys
    ]
    if due := {i: x for i, x in enumerate(rules) if x and not cells[i]}:
        sides, rows = ((x.antecedent, x.succedent, x.condition) for x in due.values()), list(due)
        test, links = DriftTest.of_sides(table, sides)
        _, *columns = history_columns(test, links, counts[rows], np.array(effects)[rows])
        for i, *own in zip(rows, *columns, strict=True):
            cells[i][:] = own
    return [
        design_effect_column(effects),
        pl.Series("stability", [x for x, _ in cells], pl.String),
        pl.Series("spells", [x for _, x in cells], pl.String),
    ]
