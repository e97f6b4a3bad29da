"""Rules whose rows are about as the model of the knowledge expects them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import Item, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import FITTED_ROWS, Fit, Side, model_of, terms_of
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.sums import RowSums
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows, grouped

_FORESEEN = 0.5
"""The model must predict so much of the shift that a rule shows."""
_SLIGHT, _SLIGHT_FOR_STRANGERS = 0.25, 0.2
"""The rest must be under so much of the outcome's deviation, or of what the model leaves of it."""
_Z, _Z_FOR_STRANGERS = 2.33, 3.0
_WORTH_NAMING = 0.1

_Means = Callable[[Codes], Floats]
"""Gives the rows of each of some groups, followed by the means of some series there."""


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
        table, self._literals = _sample(rules.table), rules.literals
        self._model = model_of(table)
        self._sums = RowSums(table, [x.formula for x in rules.literals.entries])
        self._weights = table.row_weights
        found = [*map(_outcome, rules.literals.entries), (None, 0)]
        numbers: dict[Side | None, int] = {}
        self._outcome = np.array([numbers.setdefault(x, len(numbers)) for x, _ in found])
        self._outcomes = list(numbers)
        self._sign = np.array([sign for _, sign in found]) * (-1 if rules.claim.negative else 1)

    def apply(
        self, rules: RuleSet, labels: RuleLabels, items: Sequence[Item], tried: Flags | bool = True
    ) -> None:
        """Label those of the ``tried`` rules, not known so far, that the model accounts for.

        A rule is turned only about a known effect, and not if its succedent is an effect of that.
        An inner interval of an attribute with a known trend is a dip or a peak, and stays.
        """
        table, items = self._model.table, ItemIndex.of(items)
        named = {y for x in items for side in sides(x.formula) for y in attributes_of(side)}
        columns = {y for x in named for y in (x, *table.schema.columns_behind(x))}
        is_stranger = np.append(~self._literals.about(columns)[:-1], False)
        ids, entries, about = (
            np.hstack(rules.cedents),
            self._literals.entries,
            cache(self._literals.about),
        )
        is_inner = np.append([x.attribute.graded for x in entries], False) & (
            self._literals.direction == 0
        )
        terms_by_outcome = cache(lambda outcome: terms_of(outcome, items, table))
        for readings in _readings(rules):
            numbers = self._outcome[readings.literals]
            for rows in grouped(numbers):
                outcome = self._outcomes[numbers[rows[0]]]
                if not outcome or not (terms := terms_by_outcome(outcome)):
                    continue
                some = readings.take(rows[(~labels.known & tried)[readings.rules[rows]]])
                effects = attributes_of(*(x.side for x in terms if x.is_effect))
                is_effect = about(effects)[rules.cedents[1][some.rules, 0]]
                own = some.is_forward | (any(x.is_cause for x in terms) & ~is_effect)
                trends = tuple(x.side for x in terms if isinstance(x.side, str) and x.sign)
                own &= ~(is_inner & about(trends))[ids[some.rules]].any(axis=1)
                if not own.any():
                    continue
                some, fit = some.take(own), self._model.fit(outcome, terms)
                left = fit.observed - fit.expected
                means = self._means([fit.observed, left, left**2], left)
                inside = means(some.groups)
                if (own := ~self._gains_by_a_stranger(some, inside, means, is_stranger)).any():
                    some, inside = some.take(own), inside[own]
                    shifts = inside - means(some.baselines)
                    effects_by_rule = rules.evidence.design_effect[some.rules]
                    has_stranger = is_stranger[ids[some.rules]].any(axis=1)
                    self._judge(some, fit, inside, shifts, has_stranger, effects_by_rule, labels)

    def _gains_by_a_stranger(
        self, readings: _Readings, inside: Floats, means: _Means, is_stranger: Flags
    ) -> Flags:
        """Whether a literal that no item names adds what the model does not foresee."""
        found = np.zeros(len(readings.rules), np.bool_)
        errors = np.sqrt((inside[:, 3] - inside[:, 2] ** 2).clip(0) / inside[:, 0])
        for place in range(readings.groups.shape[1]):
            if (own := is_stranger[readings.groups[:, place]] & readings.is_forward).any():
                without = readings.groups[own]
                without[:, place] = -1
                shifts = inside[own] - means(without)
                observed, beyond = self._sign[readings.literals[own]] * shifts[:, 1:3].T
                found[own] |= beyond > np.maximum(
                    _Z_FOR_STRANGERS * errors[own], _FORESEEN * observed
                )
        return found

    def _judge(
        self,
        readings: _Readings,
        fit: Fit,
        inside: Floats,
        shifts: Floats,
        has_stranger: Flags,
        design_effects: Floats,
        labels: RuleLabels,
    ) -> None:
        """An attribute that no item names is a stranger, and gets no benefit of the doubt.

        ``inside`` has each group's rows, and its means of the outcome, of what the model leaves of
        that, and of the square of this. ``shifts`` has the same less the baseline's.
        """
        signs, left = self._sign[readings.literals], fit.observed - fit.expected
        rows, level, astray, squares = inside.T
        observed, beyond = signs * shifts[:, 1:3].T
        foreseen, known = observed - beyond, ~np.isnan(left)
        beyond = np.maximum(beyond, np.abs(astray) * ~readings.is_forward)
        if fit.is_label:
            expected = np.where(signs > 0, level - astray, 1 - level + astray).clip(0, 1)
            variances = expected * (1 - expected)
            slight = least_gain(np.minimum(expected, 1 - expected))
            slighter = slight / 2
            labels.expect(readings.rules[readings.is_forward], expected[readings.is_forward])
        else:
            variances = (squares - astray**2).clip(0)
            spreads = (self._deviation(x[known], known) for x in (fit.observed, left))
            slight, slighter = map(np.multiply, spreads, (_SLIGHT, _SLIGHT_FOR_STRANGERS))
        errors = np.sqrt(variances / rows)
        allowed = np.where(
            has_stranger,
            np.maximum(slighter, _Z_FOR_STRANGERS * errors),
            np.maximum(slight, _Z * errors * np.sqrt(design_effects)),
        )
        fits = (observed > 0) & (foreseen >= _FORESEEN * observed) & (beyond <= allowed + 1e-9)
        if fits.any():
            readings = readings.take(fits)
            means = self._means(list(fit.parts), left)
            parts = signs[fits, None] * (means(readings.groups) - means(readings.baselines))[:, 1:]
            main = parts >= _WORTH_NAMING * parts.max(axis=1, keepdims=True)
            distinct, which = distinct_rows(main.astype(np.int32))
            named = (
                dict.fromkeys(fit.terms[i].item for i in np.flatnonzero(x).tolist())
                for x in distinct
            )
            labels.offer(readings.rules, [Explanation(Step.MODEL, tuple(x)) for x in named], which)

    def _means(self, series: list[Floats], left: Floats) -> _Means:
        numbers = np.array([np.ones(len(left)), *series]) * self._weights
        numbers[:, np.isnan(left)] = 0

        def means(groups: Codes) -> Floats:
            sums = self._sums(groups, numbers)
            rows = sums[:, :1].clip(1)
            return np.hstack([rows, sums[:, 1:] / rows])

        return means

    def _deviation(self, numbers: Floats, known: Flags) -> float:
        weights = self._weights[known] / max(1.0, self._weights[known].sum())
        return float(np.sqrt(weights @ (numbers - weights @ numbers) ** 2))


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
