"""The verdict on a law: the share of rows within its tolerance, its bias, and the spells
outside."""

from fractions import Fraction
from typing import Any

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import Item, Law
from fourfold.grammar.judgements import Check, LawFit, Verdict
from fourfold.grammar.moments import moment_text
from fourfold.grammar.units import DIGITS
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.miners.deviations.timeline import rows_in_time
from fourfold.runtime.arrays import Flags, Floats, grouped


def stated_values(law: Law, table: Table) -> Floats:
    """What a law says that its left side is in each row, or NaN where it does not apply."""
    is_number = isinstance(law.right, float)
    values = np.full(table.length, law.right) if is_number else table.values(str(law.right))
    return np.where(table.truth(law.condition) == TRUE, values, np.nan) if law.condition else values


def check_law(item: Item, law: Law, table: Table) -> Check | None:
    """A law is true if enough of the rows that it applies to are within its tolerance."""
    stated = stated_values(law, table)
    gaps = table.values(law.left) - stated
    weights = np.where(np.isnan(gaps), 0, table.row_weights)
    if not (rows := int(weights.sum())):
        return None
    scale = np.abs(stated) if law.is_relative else np.ones(table.length)
    limits = law.tolerance * scale / (100 if law.is_relative else 1)
    # A gap of exactly the tolerance is within it, whatever the rounding of the subtraction.
    outside = np.abs(gaps) > limits + 10.0**-DIGITS * np.abs(stated)
    share = Fraction(rows - int(weights @ outside), rows)
    usable = (weights > 0) & (scale > 0)
    bias = _median(gaps[usable] / scale[usable], weights[usable])
    fit = LawFit(float(share), bias, *_spells(outside, weights > 0, table))
    return Check(item, Verdict.TRUE if share >= law.share else Verdict.FALSE, rows, fit=fit)


def _median(values: Floats, weights: Floats) -> float:
    if not len(values):
        return 0.0
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _spells(outside: Flags, tested: Flags, table: Table) -> tuple[Any, ...]:
    """How many spells there are, the rows of the longest, and its start.

    A spell is where a running median of each machine's rows is outside the tolerance. Its window
    is the shortest that needs ``FEWEST`` rows outside, so a stray reading starts and ends none.
    """
    if (rows := rows_in_time(table)) is None:
        return ()
    rows, spells = rows[tested[rows]], list[tuple[int, int]]()
    machines = table.machines.codes[rows] if table.machines else np.zeros(len(rows), np.int64)
    for own in (rows[x] for x in grouped(machines)):
        counts = np.convolve(outside[own], np.ones(2 * FEWEST - 1))[FEWEST - 1 : 1 - FEWEST]
        edges = np.flatnonzero(np.diff(counts >= FEWEST, prepend=False, append=False))
        starts, stops = edges.reshape(-1, 2).T
        spells += zip((stops - starts).tolist(), own[starts].tolist(), strict=True)
    if not spells:
        return (0,)
    length, first = max(spells, key=lambda x: x[0])
    times = table.times if table.is_dated else None
    return len(spells), length, None if times is None else moment_text(float(times[first]))
