"""Rules whose rows are about as the model of the knowledge expects them."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import Item, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import FITTED_ROWS, Side, Term, model_of, terms_of
from fourfold.kb.knowledge.residuals import Moments, Residuals, is_foreseen, shifts
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.sums import RowSums
from fourfold.runtime.arrays import Codes, Flags, Floats, grouped


class _Readings(NamedTuple):
    """Rules, each read as a claim about one of its literals: that this group has more of it."""

    rules: Codes
    literals: Codes
    groups: Codes
    baselines: Codes
    """The rows that the group is held against, which include it."""
    is_forward: Flags

    def take(self, rows: Any) -> Self:
        return type(self)(*(x[rows] for x in self))


class ExpectationTest:
    """Holds the conjunctive rules on one table against the model of whatever is known."""

    def __init__(self, rules: RuleSet) -> None:
        table = _sample(rules.table)
        self._model = model_of(table)
        self._sums = RowSums(table, [x.formula for x in rules.literals.entries])
        self._weights = table.row_weights
        self._about = cache(rules.literals.about)
        is_graded = np.append([x.attribute.graded for x in rules.literals.entries], False)
        self._is_inner = is_graded.astype(np.bool_) & (rules.literals.direction == 0)
        found = [*map(_outcome, rules.literals.entries), (None, 0)]
        numbers: dict[Side | None, int] = {}
        self._outcome = np.array([numbers.setdefault(x, len(numbers)) for x, _ in found])
        self._outcomes = list(numbers)
        self._sign = np.array([sign for _, sign in found]) * (-1 if rules.claim.negative else 1)

    def apply(self, rules: RuleSet, labels: RuleLabels, items: Sequence[Item]) -> None:
        """Label the rules, not known so far, that the model accounts for.

        A rule is turned only about a known effect, and not if its succedent is an effect of that.
        An inner interval of an attribute with a known trend is a dip or a peak, and stays. So does
        a synergy of two known causes, however else the rule is read.
        """
        table, items = self._model.table, ItemIndex.of(items)
        named = {y for x in items for side in sides(x.formula) for y in attributes_of(side)}
        columns = {y for x in named for y in (x, *table.schema.columns_behind(x))}
        is_unnamed = np.append(~self._about(frozenset(columns))[:-1], False)
        terms_by_outcome = cache(lambda outcome: terms_of(outcome, items, table))
        synergies = np.zeros(len(rules), np.bool_)
        for readings in _readings(rules):
            numbers = self._outcome[readings.literals]
            for rows in grouped(numbers):
                outcome = self._outcomes[numbers[rows[0]]]
                if not outcome or not (terms := terms_by_outcome(outcome)):
                    continue
                some = readings.take(rows[(~labels.known & ~synergies)[readings.rules[rows]]])
                if not len((some := some.take(self._may_explain(terms, some, rules))).rules):
                    continue
                fit = self._model.fit(outcome, terms)
                residuals = Residuals(fit, self._sums, self._weights)
                inside, signs = residuals.within(some.groups), self._sign[some.literals]
                if fit.is_label:
                    expected = (signs < 0) + signs * (inside.observed - inside.residual)
                    labels.expect(some.rules[some.is_forward], expected[some.is_forward])
                effects = rules.evidence.design_effect[some.rules]
                synergies[some.rules] = self._has_synergy(some, residuals, terms, effects)
                fits = self._fits(some, residuals, inside, is_unnamed, effects)
                if (fits := fits & ~synergies[some.rules]).any():
                    some = some.take(fits)
                    reasons, which = residuals.reasons(some.groups, some.baselines, signs[fits])
                    labels.offer(some.rules, [Explanation(Step.MODEL, x) for x in reasons], which)

    def _may_explain(self, terms: Sequence[Term], readings: _Readings, rules: RuleSet) -> Flags:
        effects = self._about(attributes_of(*(x.side for x in terms if x.is_effect)))
        trends = self._about(tuple(x.side for x in terms if isinstance(x.side, str) and x.sign))
        may_turn = any(x.is_cause for x in terms) & ~effects[rules.cedents[1][readings.rules, 0]]
        is_bent = (self._is_inner & trends)[readings.groups].any(axis=1)
        return np.asarray((readings.is_forward | may_turn) & ~is_bent)

    def _has_synergy(
        self, readings: _Readings, residuals: Residuals, terms: Sequence[Term], effects: Floats
    ) -> Flags:
        causes = self._about(attributes_of(*(x.side for x in terms if x.is_cause)))
        is_cause = causes[readings.groups] & readings.is_forward[:, None]
        found, signs = np.zeros(len(readings.rules), np.bool_), self._sign[readings.literals]
        for i, j in combinations(range(readings.groups.shape[1]), 2):
            if (own := is_cause[:, i] & is_cause[:, j]).any():
                groups = readings.groups[own]
                found[own] |= residuals.has_synergy(groups, (i, j), signs[own], effects[own])
        return found

    def _fits(
        self,
        readings: _Readings,
        residuals: Residuals,
        inside: Moments,
        is_unnamed: Flags,
        design_effects: Floats,
    ) -> Flags:
        """Whether each group's shift is foreseen, and no literal that no item names adds to it."""
        signs, unnamed = self._sign[readings.literals], is_unnamed[readings.groups]
        observed, residual = shifts(inside, residuals.within(readings.baselines), signs)
        beyond = np.maximum(residual, np.abs(inside.residual) * ~readings.is_forward)
        found = is_foreseen(observed, residual)
        found &= residuals.is_slight(
            beyond, inside, np.asarray(unnamed.any(axis=1)), design_effects
        )
        for place in range(readings.groups.shape[1]):
            if (own := found & unnamed[:, place] & readings.is_forward).any():
                without, these = readings.groups[own], Moments(*(x[own] for x in inside))
                without[:, place] = -1
                found[own] = ~residuals.adds_news(these, residuals.within(without), signs[own])
        return found


@lru_cache(1)
def _sample(table: Table) -> Table:
    if table.length <= FITTED_ROWS:
        return table
    kept = np.zeros(table.length, np.bool_)
    kept[evenly(table.length, FITTED_ROWS)] = True
    return table.subset(kept)


def _outcome(entry: LiteralEntry) -> tuple[Side | None, int]:
    """What a literal says more of, or with the sign -1 less. An inner interval says neither."""
    attribute = entry.attribute
    direction = attribute.direction(entry.mask)
    if attribute.graded and attribute.size > 2:
        return (attribute.name if direction else None), direction
    return (attribute.literal(0b10), direction) if attribute.size == 2 else (entry.formula, 1)


def _readings(rules: RuleSet) -> Iterator[_Readings]:
    """Each rule as it stands, and then turned about each literal of its antecedent.

    With φ ∧ λ ⇒ ψ, λ is more frequent in φ ∧ ψ than in φ. With a quantifier, λ may be mere padding
    and φ the news, so there only rules without φ are turned.
    """
    ids = np.hstack(rules.cedents)
    plain = ~rules.literals.disjunctive[ids].any(axis=1) & (rules.cedents[1][:, 1:] < 0).all(axis=1)
    last = rules.cedents[0].shape[1]
    for place in (last, *range(last)):
        may_turn = (rules.lengths == 2) | (place == last or not rules.quantifier)
        rows = np.flatnonzero(plain & may_turn & (ids[:, place] >= 0))
        groups = ids[rows]
        groups[:, place] = -1
        baselines = groups.copy()
        baselines[:, slice(last) if place == last else last] = -1
        yield _Readings(
            rows, ids[rows, place], groups, baselines, np.full(len(rows), place == last)
        )
