"""An influence's trend, adjusted for confounders: the other known causes of its effect.

Both sides' ranks are regressed on those causes, and the residuals are correlated and tested, as in
Shah and Peters' generalised covariance measure.
"""

from collections.abc import Hashable, Sequence
from math import asin, exp, pi, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST, ROWS_PER_PARAMETER
from fourfold.grammar.formulas import Boolean, Influence, Item, Side, attributes_of
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.signals import evenly, midranks
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.grades import Significance
from fourfold.kb.knowledge.items import ItemIndex, columns_of
from fourfold.kb.knowledge.model import FITTED_ROWS, Term, model_of, terms_of
from fourfold.miners.copies.groups import CLOSE_IF_WIDE
from fourfold.miners.statistics.additive import left_over
from fourfold.miners.statistics.evidence import Regression
from fourfold.runtime.memo import remember

_MOST_CAUSES = 10
"""Of more, those most correlated with the effect are held fixed. Each adds a curve's columns to the
fit, whose time grows with their square."""


class Adjusted(NamedTuple):
    tau: float
    """The partial correlation, on the scale of Kendall's tau."""
    test: Significance
    allowing_for: tuple[str, ...]

    @property
    def p_value(self) -> float:
        return self.test.p_value

    def keeps(self, plain: float) -> bool:
        """Whether at least half of a plain tau is left."""
        return self.tau * plain >= plain**2 / 2


def adjusted_trend(
    item: Influence, known: Sequence[Item], table: Table, where: Boolean | None = None
) -> Adjusted | None:
    """The trend within a condition, or None if no other cause is known or the rows are too few."""
    terms = _other_causes(item, known, table)
    key = "adjusted", item.cause, item.effect, where, *(x.regressor for x in terms)
    return remember(table, key, lambda: _adjusted(table, item, terms, where)) if terms else None


def adjusted_for(item: Influence, known: Sequence[Item], table: Table) -> Hashable:
    """All of the knowledge that an item's adjusted trend depends on."""
    return tuple(x.regressor for x in _other_causes(item, known, table))


def _adjusted(
    table: Table, item: Influence, terms: Sequence[Term], where: Boolean | None
) -> Adjusted | None:
    x, y = (table.values(side) for side in (item.cause, item.effect))
    inside = ~(np.isnan(x) | np.isnan(y)) & (table.truth(where) == TRUE if where else True)
    rows = np.flatnonzero(inside)
    rows = rows[evenly(len(rows), FITTED_ROWS)]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows].astype(float)
    if weights.sum() < 2 * ROWS_PER_PARAMETER:  # For the item and at least one other cause.
        return None
    blocks = [term.basis(table, rows if len(rows) < table.length else None) for term in terms]
    if len(rows) == table.length:
        ranks = np.column_stack([model_of(table).ranks(side) for side in (item.cause, item.effect)])
    else:
        ranks = np.column_stack([midranks(x[rows]), midranks(y[rows])])
    # With under 15 rows a column, each cause gets a straight line in place of a curve.
    if FEWEST * 3 * sum(x.shape[1] for x in blocks) > weights.sum():
        blocks = [x.sum(axis=1, keepdims=True) for x in blocks]
    freedom = weights.sum() - 2 - sum(x.shape[1] for x in blocks)
    if freedom < (FEWEST - 1) * len(blocks):
        return None
    u, v = left_over(blocks, ranks, weights).T
    squares = float(weights @ u**2), float(weights @ v**2)
    if min(squares) < 1e-9:
        return None
    correlation = float(weights @ (u * v)) / sqrt(squares[0] * squares[1])
    # Whitening weighs the rows anew, so each cause's trend is held fixed once more.
    held = np.column_stack([x.sum(axis=1) for x in blocks])
    about = attributes_of(item.cause), attributes_of(item.effect)
    found = Regression(table, v, held, about=about, rows=rows).evidence(u)
    plain = exp(found.plain_log_p)
    beyond = min(1.0, 2 * exp(found.dependence.log_p(1 if correlation > 0 else -1, may_lag=True)))
    has_ties_only = all(((own == own.min()) | (own == own.max())).all() for own in ranks.T)
    return Adjusted(
        correlation if has_ties_only else 2 / pi * asin(np.clip(correlation, -1, 1)),
        Significance(max(plain, beyond), plain, found.design_effect),
        attributes_of(*(term.side for term in terms)),
    )


def rival_causes(item: Influence, known: Sequence[Item], table: Table) -> list[Term]:
    """The possible confounders: the effect's causes, except the item's own and its mediators."""
    known = ItemIndex.of(known)
    if not (causes := known.derived(_causes, item.effect, table)):
        return []
    downstream = known.derived(_downstream, item.cause, table.schema)
    return [x for x, columns in causes if columns.isdisjoint(downstream)]


def _causes(known: ItemIndex, effect: Side, table: Table) -> list[tuple[Term, set[str]]]:
    """Each with its columns."""
    terms = terms_of(effect, known, table)
    return [(x, columns_of(x.side, table.schema)) for x in terms if x.is_cause]


def _downstream(known: ItemIndex, cause: Side, schema: Schema) -> set[str]:
    return known.downstream(columns_of(cause, schema), schema)


def _other_causes(item: Influence, known: Sequence[Item], table: Table) -> list[Term]:
    """The confounders that can be held fixed. A near-copy of the item's own cause cannot."""
    causes, model = rival_causes(item, known, table), model_of(table)
    causes = [x for x in causes if abs(model.correlation(item.cause, x.side)) < CLOSE_IF_WIDE]
    if len(causes) > _MOST_CAUSES:
        causes.sort(key=lambda x: -abs(model.correlation(item.effect, x.side)))
    return causes[:_MOST_CAUSES]
