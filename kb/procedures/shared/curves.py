"""An item's effect against its cause, as a few means that give no row away."""

import numpy as np

from fourfold.grammar.formulas import Formula, Influence
from fourfold.inputs.tables.binning import Distribution, quantile_cuts
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.verdicts import values
from fourfold.ontology.kinds.items import Point
from fourfold.ontology.resources import rounded

_MOST_POINTS = 8
_ROWS_PER_POINT = 25


def curve(iri: str, item: Formula, table: Table, least: int) -> tuple[Point, ...]:
    """The means of slices of at least so many rows, or no point for an item with no curve."""
    if not isinstance(item, Influence):
        return ()
    x, y = values(item.cause, table), values(item.effect, table)
    known = ~np.isnan(x + y)
    x, y, weights = x[known], y[known], None if table.weights is None else table.weights[known]
    spread, each = Distribution.of(x, weights), np.ones(len(x)) if weights is None else weights
    bins = min(_MOST_POINTS, max(2, int(each.sum()) // _ROWS_PER_POINT))
    cuts = tuple(spread.values[:-1]) if len(spread.values) <= bins else quantile_cuts(spread, bins)
    codes = bin_codes(x, cuts).astype(np.intp)
    rows, xs, ys = (np.bincount(codes, each * z).tolist() for z in (1, x, y))
    slices = [
        (n, sum_x / n, sum_y / n)
        for n, sum_x, sum_y in zip(rows, xs, ys, strict=True)
        if n >= least
    ]
    if len(slices) < 2:
        return ()
    return tuple(
        Point(iri=f"{iri}/{i}", rank=i, x=rounded(mean_x), y=rounded(mean_y), rows=int(n))
        for i, (n, mean_x, mean_y) in enumerate(slices, 1)
    )
