"""Labels the rules that the model of the knowledge predicts, by their residuals."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import Item, Side, attributes_of
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.labels import Reasons, RuleLabels
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import FITTED_ROWS, KnowledgeFit, Term, model_of, terms_of
from fourfold.kb.knowledge.residuals import Moments, Residuals, is_foreseen, shifts
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.sums import RowSums
from fourfold.runtime.arrays import Codes, Flags, Floats, grouped
from fourfold.runtime.memo import remember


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


class _Results(NamedTuple):
    """What one model makes of the readings on its outcome. Each is tested when it is first open."""

    is_due: Flags
    """Whether the model may explain it, and it is still to be tested."""
    expected: Floats
    """The confidence that the model predicts of a rule for one label, or else 0."""
    has_synergy: Flags
    which: Codes
    """The position of its explanation, or -1 if the model does not account for it."""
    explanations: list[Explanation]


class ExpectationTest:
    """Compares the conjunctive rules on one table with the model of the knowledge."""

    def __init__(self, rules: RuleSet, owner: RuleSet | None = None) -> None:
        """The results are remembered with an ``owner``, of which the rules are the compact form."""
        self._rules, self._table = rules, _sample(rules.table)
        self._owner = rules if owner is None else owner
        self._about = cache(rules.literals.about)
        is_graded = np.append([x.attribute.graded for x in rules.literals.entries], False)
        self._is_inner = is_graded.astype(np.bool_) & (rules.literals.direction == 0)
        self._is_exact = bool(rules.quantifier)
        found = [*map(_outcome, rules.literals.entries), (None, 0)]
        numbers: dict[Side | None, int] = {}
        self._outcome = np.array([numbers.setdefault(x, len(numbers)) for x, _ in found])
        self._outcomes = list(numbers)
        self._sign = np.array([sign for _, sign in found]) * (-1 if rules.claim.negative else 1)

    @cached_property
    def _sums(self) -> RowSums:
        return RowSums(self._table, [x.formula for x in self._rules.literals.entries])

    def apply(self, labels: RuleLabels, items: Sequence[Item]) -> None:
        """Label the rules, not known so far, that the model accounts for.

        A rule is also read in reverse, if its antecedent has a known effect that is no cause of its
        succedent. An interaction of two known causes stays new under any reading. Each literal of a
        succedent must be expected, given the others.
        """
        table, items = self._table, ItemIndex.of(items)
        columns = {y for x in items.names for y in (x, *table.schema.columns_behind(x))}
        is_unnamed = np.append(~self._about(frozenset(columns))[:-1], False)
        synergies = np.zeros(len(self._rules), np.bool_)
        effects_left = np.count_nonzero(self._rules.cedents[1] >= 0, axis=1)
        lists = remember(self._owner, "readings", lambda: list(self._by_outcome()))
        for number, (outcome, readings) in enumerate(lists):
            if not (terms := terms_of(outcome, items, table)):
                continue
            rules, key = readings.rules, ("model", number, terms, is_unnamed.tobytes())
            results = remember(self._owner, key, partial(self._untested, readings, terms))
            rows = np.flatnonzero(labels.are_open(rules) & ~synergies[rules])
            if len(due := rows[results.is_due[rows]]):
                fit = model_of(table).fit(outcome, terms)
                self._test(readings.take(due), fit, is_unnamed, results, due)
            labels.expect(rules[rows], results.expected[rows])
            synergies[rules[rows]] = results.has_synergy[rows]
            rows = rows[results.which[rows] >= 0]
            effects_left[rules[rows]] -= 1
            rows = rows[effects_left[rules[rows]] == 0]
            labels.offer(
                Reasons.by(Step.MODEL, rules[rows], results.explanations, results.which[rows])
            )

    def _by_outcome(self) -> Iterator[tuple[Side, _Readings]]:
        for readings in _readings(self._rules):
            numbers = self._outcome[readings.literals]
            for rows in grouped(numbers):
                if outcome := self._outcomes[numbers[rows[0]]]:
                    yield outcome, readings.take(rows)

    def _untested(self, readings: _Readings, terms: Sequence[Term]) -> _Results:
        count, is_due = len(readings.rules), self._may_explain(terms, readings)
        return _Results(is_due, np.zeros(count), np.zeros(count, np.bool_), np.full(count, -1), [])

    def _test(
        self, some: _Readings, fit: KnowledgeFit, is_unnamed: Flags, results: _Results, rows: Codes
    ) -> None:
        """Put the results of some readings into their rows."""
        residuals = Residuals(fit, self._sums, self._table.row_weights)
        inside, signs = residuals.within(some.groups), self._sign[some.literals]
        if fit.is_label:
            is_single = np.count_nonzero(self._rules.cedents[1][some.rules] >= 0, axis=1) == 1
            expected = (signs < 0) + signs * (inside.observed - inside.residual)
            results.expected[rows] = np.where(some.is_forward & is_single, expected, 0)
        effects = self._rules.evidence.design_effect[some.rules]
        synergies = self._has_synergy(some, residuals, fit.terms, effects)
        if (fits := self._fits(some, residuals, inside, is_unnamed, effects) & ~synergies).any():
            items, which = residuals.reasons(some.groups[fits], some.baselines[fits], signs[fits])
            results.which[rows[fits]] = len(results.explanations) + which
            results.explanations.extend(Explanation(Step.MODEL, x) for x in items)
        results.has_synergy[rows], results.is_due[rows] = synergies, False

    def _may_explain(self, terms: Sequence[Term], readings: _Readings) -> Flags:
        """Whether the model may explain each reading.

        An inner interval of a known trend is a dip or a peak, which stays new. The exception is a
        longer rule with a quantifier, where the interval may be mere padding.
        """
        rules = self._rules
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
