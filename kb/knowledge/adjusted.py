"""An influence's trend when the other known causes of its effect are held fixed.

Both sides' ranks are fitted on those causes, and what is left of them is correlated and tested, as
in Shah and Peters' generalised covariance measure.
"""

from collections.abc import Sequence
from math import asin, exp, pi, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean, Influence, Item, attributes_of
from fourfold.inputs.tables.signals import evenly, midranks
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.grades import Significance
from fourfold.kb.knowledge.items import ItemIndex, columns_of
from fourfold.kb.knowledge.model import FITTED_ROWS, Term, model_of, terms_of
from fourfold.miners.statistics.additive import left_over
from fourfold.miners.statistics.evidence import term_evidence

_NEAR_COPY = 0.9
"""A cause that correlates so closely with the item's own cannot be told apart from it."""
_ROWS_PER_COLUMN = 5
_MOST_CAUSES = 10
"""Of more, those that go most closely with the effect are held fixed."""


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
    if not (terms := _other_causes(item, known, table)):
        return None
    x, y = (table.values(side) for side in (item.cause, item.effect))
    inside = ~(np.isnan(x) | np.isnan(y)) & (table.truth(where) == TRUE if where else True)
    rows = np.flatnonzero(inside)
    rows = rows[evenly(len(rows), FITTED_ROWS)]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows].astype(float)
    if weights.sum() < 4 * _ROWS_PER_COLUMN:
        return None
    blocks = [term.basis(table, rows if len(rows) < table.length else None) for term in terms]
    if len(rows) == table.length:
        ranks = np.column_stack([model_of(table).ranks(side) for side in (item.cause, item.effect)])
    else:
        ranks = np.column_stack([midranks(x[rows]), midranks(y[rows])])
    if _ROWS_PER_COLUMN * 3 * sum(x.shape[1] for x in blocks) > weights.sum():
        blocks = [x.sum(axis=1, keepdims=True) for x in blocks]  # Too few rows to fit curves.
    freedom = weights.sum() - 2 - sum(x.shape[1] for x in blocks)
    if freedom < (_ROWS_PER_COLUMN - 1) * len(blocks):
        return None
    u, v = left_over(blocks, ranks, weights).T
    squares = float(weights @ u**2), float(weights @ v**2)
    if min(squares) < 1e-9:
        return None
    correlation = float(weights @ (u * v)) / sqrt(squares[0] * squares[1])
    # Whitening weighs the rows anew, so each cause's trend is held fixed once more.
    held = np.column_stack([x.sum(axis=1) for x in blocks])
    about = attributes_of(item.cause), attributes_of(item.effect)
    found = term_evidence(table, v, u, held, about=about, rows=rows)
    plain = exp(found.plain_log_p)
    beyond = min(1.0, 2 * exp(found.dependence.log_p(1 if correlation > 0 else -1, may_lag=True)))
    has_ties_only = all(((own == own.min()) | (own == own.max())).all() for own in ranks.T)
    return Adjusted(
        correlation if has_ties_only else 2 / pi * asin(np.clip(correlation, -1, 1)),
        Significance(max(plain, beyond), plain, found.design_effect),
        attributes_of(*(term.side for term in terms)),
    )


def rival_causes(item: Influence, known: Sequence[Item], table: Table) -> list[Term]:
    """The effect's causes that the item's own neither is a part of, nor brings about."""
    known = ItemIndex.of(known)
    causes = [x for x in terms_of(item.effect, known, table) if x.is_cause]
    if not causes:
        return []
    downstream = known.downstream(columns_of(item.cause, table.schema), table.schema)
    return [x for x in causes if not columns_of(x.side, table.schema) & downstream]


def _other_causes(item: Influence, known: Sequence[Item], table: Table) -> list[Term]:
    """Those of the rivals that can be held fixed."""
    causes, model = rival_causes(item, known, table), model_of(table)
    causes = [x for x in causes if abs(model.correlation(item.cause, x.side)) < _NEAR_COPY]
    if len(causes) > _MOST_CAUSES:
        causes.sort(key=lambda x: -abs(model.correlation(item.effect, x.side)))
    return causes[:_MOST_CAUSES]
