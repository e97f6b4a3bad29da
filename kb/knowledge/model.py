"""The model of the knowledge: a generalised additive model of an outcome on its known causes.

Each trend is a monotone curve in its item's direction, so the model cannot absorb a dip. An item
that the data contradicts gets no weight. A law is not fitted: where it applies, it is taken as it
stands.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise, starmap
from math import sqrt
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import derivation
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Influence,
    Item,
    Law,
    Relatedness,
    Rule,
    Side,
    attributes_of,
    join,
    negate,
)
from fourfold.inputs.tables.binning import Distribution
from fourfold.inputs.tables.signals import centred, evenly, midranks
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.items import ItemIndex, columns_of
from fourfold.miners.statistics.additive import (
    MOST_DUMMIES,
    Dummies,
    LinkFunction,
    Ramps,
    fit_linked,
    fit_monotone,
)
from fourfold.miners.statistics.links import directions
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.memo import remember
from fourfold.runtime.sizes import KEPT_BYTES

FITTED_ROWS = 200_000
"""A longer table is sampled. This fixes a correlation to 0.002, far below any reported effect."""


class Term(NamedTuple):
    """What one item says of an outcome."""

    item: Item
    side: Side
    sign: int
    """Whether the outcome rises or falls with the side, or 0 if any shape will do."""
    condition: Boolean | None = None
    is_cause: bool = True
    """Whether the item has the side for a cause of the outcome."""

    @property
    def is_effect(self) -> bool:
        return bool(self.sign) and not self.is_cause

    @property
    def regressor(self) -> tuple[Side, Boolean | None]:
        """All that its columns depend on."""
        return self.side, self.condition

    def basis(self, table: Table, rows: Codes | None = None) -> Floats:
        """Centred columns that rise with the side. They are 0 where it is unknown."""
        if rows is not None and table.length > FITTED_ROWS:
            return model_of(table).basis_in(self.side, self.condition, rows)
        whole = model_of(table).basis(self.side, self.condition)
        return whole if rows is None else whole[rows]


@dataclass(frozen=True)
class KnowledgeFit:
    """An outcome in each row, and what the knowledge leads one to expect of it."""

    observed: Floats
    expected: Floats
    is_label: bool
    terms: Sequence[Term]
    parts: Floats
    """By term and row, what it adds to the expected value, or to its log odds."""


class Model:
    """The fits of one table's outcomes: attributes by their raw values, formulas by their odds."""

    def __init__(self, table: Table) -> None:
        # Four caches share the memory. A fit or a basis has about eight columns of eight bytes.
        self.table, kept = table, 1 + KEPT_BYTES // 4 // (64 * table.length + 1)
        self.fit, self.basis = lru_cache(kept)(self._fit), lru_cache(kept)(self.basis_in)
        self._shape = cache(self._shape_of)
        self.ranks = lru_cache(8 * kept)(lambda side: midranks(table.values(side)))
        self._scores, self.correlation = lru_cache(256)(self._scores_of), cache(self._correlation)

    def _scores_of(self, side: Side) -> Floats:
        scores = centred(midranks(self.table.values(side)[evenly(self.table.length)]))
        return scores / max(1e-6, sqrt(scores @ scores))

    def _correlation(self, one: Side, other: Side) -> float:
        """Spearman's rank correlation, on a sample of the rows."""
        return float(self._scores(one) @ self._scores(other))

    def basis_in(
        self, side: Side, condition: Boolean | None, rows: Codes | EllipsisType = ...
    ) -> Floats:
        own = self._values(side, condition)[rows]
        found = self._shape(side, condition)(own)
        found[np.isnan(own)] = 0
        return found

    def _values(self, side: Side, condition: Boolean | None) -> Floats:
        own = self.table.values(side)
        return np.where(self.table.truth(condition) == TRUE, own, np.nan) if condition else own

    def _shape_of(self, side: Side, condition: Boolean | None) -> Callable[[Floats], Floats]:
        """The function from a side's values to its columns."""
        is_whole = not condition and self.table.weights is None
        if is_whole and isinstance(side, str) and self.table.schema[side].ordered:
            return Ramps.of(self.table.distribution(side)).at
        own = self._values(side, condition)
        if not isinstance(side, str) or self.table.schema[side].ordered:
            return Ramps.of(Distribution.of(own)).at
        commonest = np.argsort(-self.table.frequencies(side), kind="stable")[:MOST_DUMMIES]
        return Dummies.of(own, commonest).at

    def _solve(self, outcome: Side, terms: tuple[Term, ...]) -> tuple[float, list[Floats]]:
        """The intercept, and the slopes of each term's columns.

        Terms on the same side are fitted as one. The ridge penalty would give an equal share of a
        slope to all that allow its sign, so it falls with their number.
        """
        table, observed = self.table, self.table.values(outcome)
        known = np.flatnonzero(~np.isnan(observed))
        rows = known[evenly(len(known), FITTED_ROWS)]
        shares = Counter((x.regressor, y) for x in terms for y in (1, -1) if x.sign != -y)
        own = rows if len(rows) < table.length else ...
        bases = {x: self.basis(*x)[own] for x in dict.fromkeys(x for x, _ in shares)}
        blocks = list(bases.values())
        key = "distinct rows", *bases, None if len(known) == table.length else outcome
        examples, which = remember(table, key, partial(_distinct_rows, blocks, len(rows)))
        weights = np.bincount(which, each := table.row_weights[rows]).astype(np.float64)
        means = np.bincount(which, each * observed[rows]) / weights.clip(1e-12)
        design = np.hstack([np.empty((len(examples), 0)), *(x[examples] for x in blocks)])
        ends = pairwise(accumulate((x.shape[1] for x in blocks), initial=0))
        places = dict(zip(bases, starmap(range, ends), strict=True))
        columns = np.array([i for x, _ in shares for i in places[x]], np.int64)
        factors = np.array([y * sqrt(n) for (x, y), n in shares.items() for _ in places[x]])
        solve = partial(fit_monotone, entries=(columns, factors))
        intercept, slopes = fit_linked(design, means, weights, _link(outcome), solve)

        def share(term: Term) -> Floats:
            whole = slopes[places[term.regressor]]
            up, down = (max(1, shares[term.regressor, x]) for x in (1, -1))
            return np.asarray(whole / np.where(whole > 0, up, down) * (whole * term.sign >= 0))

        return intercept, list(map(share, terms))

    def _fit(self, outcome: Side, terms: tuple[Term, ...]) -> KnowledgeFit:
        table, observed = self.table, self.table.values(outcome)
        solve, parts = partial(self._solve, outcome, terms), np.zeros((len(terms), table.length))
        key = "slopes", outcome, *((x.regressor, x.sign) for x in terms)
        intercept, slopes = remember(table, key, solve)
        for part, term, own in zip(parts, terms, slopes, strict=True):
            part[:] = term.basis(table) @ own
        if isinstance(outcome, str):
            _put_laws(parts, terms, intercept, table)
        expected = _link(outcome).mean(intercept + parts.sum(axis=0))
        return KnowledgeFit(observed, expected, not isinstance(outcome, str), terms, parts)


def _put_laws(parts: Floats, terms: Sequence[Term], intercept: float, table: Table) -> None:
    """Where a law applies, let its value replace the parts of all terms on its columns."""
    for place, law in enumerate(terms):
        if isinstance(law.item.formula, Law):
            stated, own = table.values(law.side), columns_of(law.side, table.schema)
            rows = ~np.isnan(stated)
            rows &= table.truth(law.condition) == TRUE if law.condition else True
            for part, term in zip(parts, terms, strict=True):
                if isinstance(term.item.formula, Law) or own & columns_of(term.side, table.schema):
                    part[rows] = 0
            parts[place, rows] = stated[rows] - intercept


def _distinct_rows(blocks: list[Floats], length: int) -> tuple[Codes, Codes]:
    """One of each distinct row of some columns, and which of those each row equals.

    A fit on their mean outcomes is the same, and much faster on labels. Rows are hashed by a fixed
    projection.
    """
    keys, start = np.zeros(length), 1
    for block in blocks:
        keys += block @ np.sin(np.arange(start, start := start + block.shape[1]))
    distinct, which = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    examples[which] = np.arange(length)
    return examples, which


def _link(outcome: Side) -> LinkFunction:
    return LinkFunction.IDENTITY if isinstance(outcome, str) else LinkFunction.LOGIT


@lru_cache(3)
def model_of(table: Table) -> Model:
    """The model of a table, whose fits are used again. A site has a few views of its table."""
    return Model(table)


def terms_of(outcome: Side, items: Sequence[Item], table: Table) -> tuple[Term, ...]:
    """What the items say of an outcome, whether as their effect or as their cause."""
    return ItemIndex.of(items).derived(_terms_of, outcome, table)


def _terms_of(items: ItemIndex, outcome: Side, table: Table) -> tuple[Term, ...]:
    names = set(attributes_of(outcome))
    about = (x for x in items.about(names) if not names.isdisjoint(_ends(x)))
    return tuple(term for item in about for term in _terms(outcome, item, items, table))


def _ends(item: Item) -> Iterable[str]:
    match item.formula:
        case Influence(cause, effect):
            return attributes_of(cause, effect)
        case Rule(succedent=succedent):
            return attributes_of(succedent)
        case Law(left, str(right)):
            return left, right
        case Relatedness(names, True):
            return names
    return ()


def _terms(outcome: Side, item: Item, items: ItemIndex, table: Table) -> Iterator[Term]:
    match formula := item.formula:
        case Influence(cause, effect, sign, condition=condition):
            elsewhere = map(negate, items.overruling(formula))
            where = [x for x in (condition, *elsewhere) if x]
            for near, far in ((effect, cause), (cause, effect)):
                if same := _agreement(outcome, near, table):
                    yield Term(
                        item, far, sign * same, join(And, where) if where else None, far is cause
                    )
        case Rule(antecedent, succedent, condition, quantifier):
            if same := _agreement(outcome, succedent, table):
                sign = -same if quantifier and quantifier.negative else same
                yield Term(item, join(And, filter(None, [antecedent, condition])), sign)
        case Law(left, str(right), condition=condition):
            for near, far in ((left, right), (right, left)):
                if same := _agreement(outcome, near, table):
                    is_cause = far is right or derivation(far) is not None
                    yield Term(item, far, same, condition, is_cause)
        case Relatedness(names):
            others = (x for x in names if x not in attributes_of(outcome))
            yield from (Term(item, x, 0, is_cause=False) for x in others)


def _agreement(one: Side, other: Side, table: Table) -> int:
    """1 if two sides say the same of one attribute, -1 if the opposite, and otherwise 0."""
    if one == other:
        return 1
    if len(attributes_of(one, other)) > 1:
        return 0
    x, y = (set(directions(side, table)) for side in (one, other))
    if len(x) == len(y) == 1 and (u := min(x))[0] == (v := min(y))[0]:
        return u[1] * v[1]
    found = [None if isinstance(z, str) else table.schema.as_categories(z) for z in (one, other)]
    if found[0] and found[1] and found[0][0] == found[1][0] and not found[0][0].graded:
        shared = found[0][1] & found[1][1]
        return 1 if shared == found[0][1] else 0 if shared else -1
    return 0
