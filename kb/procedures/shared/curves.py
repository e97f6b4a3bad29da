"""An item's effect against its cause, as a few means that give no row away."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.grammar.formulas import Boolean, Formula, Influence, Law, Literal, negate
from fourfold.grammar.sentences import value_words
from fourfold.inputs.tables.binning import Distribution, quantile_cuts
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.shared.means import slice_means
from fourfold.kb.procedures.shared.merge_bins import merge_small
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.miners.statistics.additive import PLOTTED_POINTS
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.kinds.items import Point
from fourfold.ontology.records import Pattern

_MOST_POINTS = 8
"""Enough to show a bend or a peak in a picture of a card's size."""

_ROWS_PER_POINT = 25
"""The mean of so many rows has a standard error of a fifth of their standard deviation."""


def curve(iri: str, item: Formula, table: Table, least: int) -> tuple[Point, ...]:
    """The means of slices of at least so many rows, or no point for an item with no curve."""
    if isinstance(item, Law) and isinstance(item.right, str) and table.schema[item.left].size > 2:
        item = Influence(item.right, item.left, 1, condition=item.condition)
    slices = table.derived(_slices, item, least) if isinstance(item, Influence) else []
    return tuple(
        Point(iri=f"{iri}/{rank}", rank=rank, x=x, y=y, rows=rows, label=label)
        for rank, (x, y, rows, label) in enumerate(slices, 1)
    )


def _slices(
    table: Table, item: Influence, least: int
) -> list[tuple[float, float, int, str | None]]:
    """For each slice, the means of the cause and the effect, its rows, and any name."""
    x, y = table.values(item.cause), table.values(item.effect)
    known = ~(np.isnan(x) | np.isnan(y))
    known &= table.truth(item.condition) == TRUE if item.condition else True
    own = ... if known.all() else known
    x, y, weights = x[own], y[own], None if table.weights is None else table.weights[own]
    bins = min(
        _MOST_POINTS, max(2, (len(x) if weights is None else int(weights.sum())) // _ROWS_PER_POINT)
    )
    if groups := _counted_groups(item, table):
        places = (np.int16(i) * (table.truth(group) == TRUE) for i, group in enumerate(groups, 1))
        codes = reduce(np.maximum, places)[own].astype(np.intp)
    else:
        if known.all() and isinstance(item.cause, str):
            spread = table.distribution(item.cause)
        else:
            spread = Distribution.of(x, weights)
        few = len(spread.values) <= bins
        cuts = tuple(spread.values[:-1]) if few else quantile_cuts(spread, bins)
        codes = bin_codes(x, cuts).astype(np.intp)
    rows = np.bincount(codes, weights)
    rows[: bool(groups)] = 0  # Those in no group.
    cause = table.schema[item.cause] if isinstance(item.cause, str) else None
    is_worded = cause and not (cause.numeric and cause.size > 2)
    words = {i: _words(x, cause) for i, x in enumerate(groups, 1) if cause and is_worded}
    if len(slices := np.flatnonzero(rows >= least).tolist()) < 2:
        return []
    xs, ys = (slice_means(z, codes, weights, least) for z in (x, y))
    return [(xs[i], ys[i], int(rows[i]), words.get(i)) for i in slices]


def _words(group: Boolean, cause: Attribute) -> str | None:
    return value_words(cause, group.coefficient) if isinstance(group, Literal) else None


def _counted_groups(item: Influence, table: Table) -> list[Boolean]:
    """The slices of a curve along categories, or none for one between two numbers.

    Its means are then counts, or those of groups that rules name. So its slices follow the
    categories, as those of rules do. Of labels without an order, the commonest are drawn.
    """
    is_number = isinstance(item.effect, str) and table.schema[item.effect].size > 2
    if not isinstance(item.cause, str):
        return [] if is_number else [negate(item.cause), item.cause]
    cause, counts = table.schema[item.cause], table.frequencies(item.cause).tolist()
    if is_number and cause.numeric and cause.size > 2:
        return []
    if not cause.graded or cause.size == 2:
        commonest = sorted(range(cause.size), key=lambda i: -counts[i])[:PLOTTED_POINTS]
        least = max(SMALLEST_GROUP, min(_ROWS_PER_POINT, counts[commonest[:2][-1]]))
        return [cause.literal(1 << i) for i in sorted(commonest) if counts[i] >= least]
    least = max(min(_ROWS_PER_POINT, sum(counts) // 4), sum(counts) // (2 * _MOST_POINTS), 1)
    groups = merge_small(counts, least, ordered=True)
    return [cause.literal(sum(1 << i for i in own)) for own in groups]


def curve_splits(item: Influence, table: Table, condition: Boolean | None) -> list[Split]:
    """What a curve tells that was drawn on a table of just the rows of a condition."""
    if not (groups := _counted_groups(item, table)):
        return []
    effect = item.effect
    if isinstance(effect, str) and table.schema[effect].size <= 2:
        effect = table.schema[effect].literal(1)
    return [Split(x, effect, condition, False) for x in groups]


def curve_exposes(drawn: Callable[[Any], tuple[Pattern, Cedent | None]]) -> Exposure:
    """What the column ``points`` tells, given each finding's item and the group it is drawn in."""

    def splits(findings: Findings, site: Site) -> Iterator[list[Split]]:
        recounter = Recounter(site)
        for finding in findings:
            pattern, within = drawn(finding)
            item = recounter.item(pattern) if finding.points else None
            if not isinstance(item, Influence):
                yield []
                continue
            condition, table = (
                recounter.formula(within) if within else item.condition,
                site.table.running,
            )
            table = table.subset(table.truth(condition) == TRUE) if condition else table
            yield counted(curve_splits(item, table, condition), site.table.running)

    return Exposure((), ["points"], splits=splits)
