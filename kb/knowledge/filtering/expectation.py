"""Labels the rules that the model of the knowledge predicts, by their residuals."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import Item, Side, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import FITTED_ROWS, Term, model_of, terms_of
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
    """The rows that the group is compared with, which include it."""
    is_forward: Flags

    def take(self, rows: Any) -> Self:
        return type(self)(*(x[rows] for x in self))


class ExpectationTest:
    """Compares the conjunctive rules on one table with the model of the knowledge."""

    def __init__(self, rules: RuleSet) -> None:
        table = _sample(rules.table)
        self._model = model_of(table)
        self._sums = RowSums(table, [x.formula for x in rules.literals.entries])
        self._weights = table.row_weights
        self._about = cache(rules.literals.about)
        is_graded = np.append([x.attribute.graded for x in rules.literals.entries], False)
        self._is_inner = is_graded.astype(np.bool_) & (rules.literals.direction == 0)
        self._is_exact = bool(rules.quantifier)
        found = [*map(_outcome, rules.literals.entries), (None, 0)]
        numbers: dict[Side | None, int] = {}
        self._outcome = np.array([numbers.setdefault(x, len(numbers)) for x, _ in found])
        self._outcomes = list(numbers)
        self._sign = np.array([sign for _, sign in found]) * (-1 if rules.claim.negative else 1)

    def apply(self, rules: RuleSet, labels: RuleLabels, items: Sequence[Item]) -> None:
        """Label the rules, not known so far, that the model accounts for.

        A rule is also read in reverse, if its antecedent has a known effect that is no cause of its
        succedent. An interaction of two known causes stays new under any reading. Each literal of a
        succedent must be expected, given the others.
        """
        table, items = self._model.table, ItemIndex.of(items)
        named = {y for x in items for side in sides(x.formula) for y in attributes_of(side)}
        columns = {y for x in named for y in (x, *table.schema.columns_behind(x))}
        is_unnamed = np.append(~self._about(frozenset(columns))[:-1], False)
        terms_by_outcome = cache(lambda outcome: terms_of(outcome, items, table))
        synergies = np.zeros(len(rules), np.bool_)
        effects_left = np.count_nonzero(rules.cedents[1] >= 0, axis=1)
        is_single = effects_left == 1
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
                    whole = some.is_forward & is_single[some.rules]
                    labels.expect(some.rules[whole], expected[whole])
                effects = rules.evidence.design_effect[some.rules]
                synergies[some.rules] = self._has_synergy(some, residuals, terms, effects)
                fits = self._fits(some, residuals, inside, is_unnamed, effects)
                effects_left[some.rules[fits & ~synergies[some.rules]]] -= 1
                if (fits := effects_left[some.rules] == 0).any():
                    some = some.take(fits)
                    reasons, which = residuals.reasons(some.groups, some.baselines, signs[fits])
                    labels.offer(some.rules, [Explanation(Step.MODEL, x) for x in reasons], which)

    def _may_explain(self, terms: Sequence[Term], readings: _Readings, rules: RuleSet) -> Flags:
        """Whether the model may explain each reading.

        An inner interval of a known trend is a dip or a peak, which stays new. The exception is a
        longer rule with a quantifier, where the interval may be mere padding.
        """
        effects = self._about(attributes_of(*(x.side for x in terms if x.is_effect)))
        trends = self._about(tuple(x.side for x in terms if isinstance(x.side, str) and x.sign))
        may_turn = any(x.is_cause for x in terms) & ~effects[rules.cedents[1][readings.rules, 0]]
        is_bent = (self._is_inner & trends)[readings.groups].any(axis=1)
        is_bent &= (rules.lengths[readings.rules] == 2) | (not self._is_exact)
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
        """Whether the model predicts each group's shift, and no unmentioned attribute adds to it.

        A rule with a quantifier can be true without any shift. So if the knowledge mentions all its
        attributes, a small residual is enough.
        """
        signs, unnamed = self._sign[readings.literals], is_unnamed[readings.groups]
        observed, residual = shifts(inside, residuals.within(readings.baselines), signs)
        beyond = np.maximum(residual, np.abs(inside.residual) * ~readings.is_forward)
        is_strict = np.asarray(unnamed.any(axis=1))
        needs_no_shift = self._is_exact & ~is_strict & readings.is_forward
        found = is_foreseen(observed, residual) | needs_no_shift
        found &= residuals.is_slight(beyond, inside, is_strict, design_effects)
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
    """Each rule as it stands, and then reversed, with each antecedent literal as the outcome.

    With φ ∧ λ ⇒ ψ, λ is more frequent in φ ∧ ψ than in φ. With a quantifier, λ may be mere padding
    and φ the real finding, so there only rules without φ are reversed.
    """
    ids, (x, y, _) = np.hstack(rules.cedents), (own.shape[1] for own in rules.cedents)
    plain = ~rules.literals.disjunctive[ids].any(axis=1)
    may_turn = (rules.lengths == 2) | (not rules.quantifier)
    for place in (*range(x, x + y), *range(x)):
        is_forward = place >= x
        rows = np.flatnonzero(plain & (may_turn | is_forward) & (ids[:, place] >= 0))
        groups = ids[rows]
        groups[:, place] = -1
        baselines = groups.copy()
        baselines[:, slice(x + y) if is_forward else x] = -1
        yield _Readings(rows, ids[rows, place], groups, baselines, np.full(len(rows), is_forward))
