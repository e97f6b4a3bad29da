"""Whether two findings say the same, or the opposite, when both are counted on the present data."""

from dataclasses import replace
from enum import Enum
from functools import cache
from itertools import product
from math import inf, sqrt
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.claims import Action
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Claim,
    Influence,
    Not,
    Rule,
    Side,
    Subject,
    attributes_of,
    join,
    literals,
    negate,
)
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA, FourFold
from fourfold.grammar.schema import name_key
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.binding import LenientBinder
from fourfold.kb.knowledge.verdicts import phi
from fourfold.miners.rules.counting import RuleCounter

Own = TypeVar("Own")


class _Overlap(Enum):
    """How the rows of two formulas lie to each other. Each value is a sign and a firmness."""

    SAME = 1, True
    COMPLEMENT = -1, True
    APART = -1, False
    OTHER = 0, False


def as_rule(subject: Subject) -> Subject:
    """A combination that is too common, or with ¬ too rare, as the rule that says so."""
    cell = subject.operand if isinstance(subject, Not) else subject
    if not isinstance(cell, And):
        return subject
    *rest, last = sorted(cell.operands, key=lambda x: sorted(map(name_key, attributes_of(x))))
    return Rule(join(And, rest), last if cell is subject else negate(last))


class Sameness:
    def __init__(self, table: Table) -> None:
        self._table, self._bound = table.running, LenientBinder(table).bound
        self._counts = cache(self._counts_of)

    def agreement(self, one: Subject, other: Subject) -> int:
        """1 if the other says the same as the one, -1 if it says the opposite, and otherwise 0.

        Both must be about the same attributes.
        """
        match as_rule(one), as_rule(other):
            case Rule() as x, Rule() as y if self._is_same(x.condition, y.condition):
                return self._of_rules(x, y)
            case Influence() as x, Influence() as y if self._is_same(x.condition, y.condition):
                signs = (
                    self._sign(x.cause, p) * self._sign(x.effect, q)
                    for p, q in _ways(y.cause, y.effect)
                )
                return x.sign * y.sign * next(filter(None, signs), 0)
            case Claim() as x, Claim() as y if type(x) is type(y):
                is_turned = isinstance(y, Action) and self._has_parts(
                    x, replace(y, before=y.after, after=y.before)
                )
                return 1 if self._has_parts(x, y) else -is_turned
            case Not(x), Not(y):
                return int(self._is_same(x, y))
            case x, y if isinstance(x, Boolean) and isinstance(y, Boolean):
                is_turned = self._is_same(x, negate(y)) and Not in (type(x), type(y))
                return 1 if self._is_same(x, y) else -is_turned
        return int(folded(show(one)) == folded(show(other)))

    def is_variant(self, one: Subject, other: Subject) -> bool:
        """Whether the other is the one's link in a wider, narrower or mirrored range."""
        match as_rule(one), as_rule(other):
            case Rule() as x, Rule() as y:
                both = join(And, [x.antecedent, x.succedent])
                sides = (self._keeps_labels(both, z) for z in (y.antecedent, y.succedent))
                return all(sides) and self.leans_the_same_way(x, y)
            case Influence() as x, Influence() as y:
                pairs = (x.cause, y.cause), (x.effect, y.effect), (x.condition, y.condition)
                return x.sign == y.sign and all(self._is_near(*z) for z in pairs)
            case Claim() as x, Claim() as y if type(x) is type(y):
                parts = (self._is_near(x.parts.get(z), y.parts.get(z)) for z in x.parts | y.parts)
                return all(parts)
        return False

    def leans_the_same_way(self, one: Rule, other: Rule) -> bool:
        """Whether the two rules' sides are correlated so that one would bring about the other."""
        is_alike = bool(one.condition) == bool(other.condition)
        if one.condition and other.condition:
            is_alike = phi(self._counts(one.condition, other.condition)) > 0
        products = (
            phi(self._counts(one.antecedent, x)) * phi(self._counts(one.succedent, y))
            for x, y in _ways(other.antecedent, other.succedent)
        )
        return is_alike and max(products, key=abs) > 0

    def synergy(self, rule: Rule) -> float:
        """Woolf's z of how much stronger the first literal is where the others hold, if any do."""
        if not isinstance(rule.antecedent, And):
            return inf
        first, *others = rule.antecedent.operands
        groups = join(And, others), negate(join(And, others))
        where = (join(And, [x, rule.condition]) if rule.condition else x for x in groups)
        cells = np.array([self._counts(first, rule.succedent, x) for x in where]) + 0.5
        return float([1, -1] @ np.log(cells) @ [1, -1, -1, 1] / np.sqrt((1 / cells).sum()))

    def _of_rules(self, one: Rule, other: Rule) -> int:
        for x, y in _ways(other.antecedent, other.succedent):
            overlaps = self._overlap(one.antecedent, x), self._overlap(one.succedent, y)
            (first, is_firm), (second, is_firm_too) = (z.value for z in overlaps)
            if first * second > 0 and is_firm and is_firm_too:
                return 1
            if first * second < 0 and self._is_reversed(one):
                return -1
        return 0

    def _is_reversed(self, rule: Rule) -> bool:
        counts = self._counts(rule.antecedent, rule.succedent, rule.condition)
        return phi(counts) * sqrt(sum(counts)) <= NormalDist().inv_cdf(ALPHA / 2)

    def _has_parts(self, one: Claim, other: Claim) -> bool:
        ours, theirs = one.parts, other.parts
        names = {name_key(x) for x in theirs.values() if isinstance(x, str)}
        return ours.keys() == theirs.keys() and all(
            name_key(x) in names if isinstance(x, str) else self._sign(x, theirs[key]) > 0
            for key, x in ours.items()
        )

    def _is_near(self, one: Side | None, other: Side | None) -> bool:
        """Whether two parts are the same, or positively correlated with no further label."""
        if isinstance(one, Boolean) and isinstance(other, Boolean):
            return self._keeps_labels(one, other) and phi(self._counts(one, other)) > 0
        return self._sign(one, other) > 0 if one and other else one is other

    def _is_same(self, one: Boolean | None, other: Boolean | None) -> bool:
        return self._sign(one, other) > 0 if one and other else one is other

    def _sign(self, one: Side, other: Side) -> int:
        """1 for the same attribute or mostly the same rows, -1 for the other rows, or else 0."""
        if isinstance(one, str) or isinstance(other, str):
            return int(
                isinstance(one, str) and isinstance(other, str) and name_key(one) == name_key(other)
            )
        sign, is_firm = self._overlap(one, other).value
        return int(sign * is_firm)

    def _overlap(self, one: Boolean, other: Boolean) -> _Overlap:
        """Rows are the same if Jaccard's index is over a half, and that of the rest too."""
        if one == other or one == negate(other):
            return _Overlap.SAME if one == other else _Overlap.COMPLEMENT
        if set(map(name_key, attributes_of(one))) != set(map(name_key, attributes_of(other))):
            return _Overlap.OTHER
        a, b, c, d = self._counts(one, other)
        if min(a, d) > b + c and self._keeps_labels(one, other):
            return _Overlap.SAME
        if min(b, c) * (1 - MOSTLY) > a + d:
            return _Overlap.COMPLEMENT
        return _Overlap.APART if a < (1 - MOSTLY) * min(b, c) else _Overlap.OTHER

    def _keeps_labels(self, one: Boolean, other: Boolean) -> bool:
        """Whether the other names no further label of an attribute that has several, unordered."""
        schema = self._table.schema
        for x, y in product(literals(one), literals(other)):
            if name_key(x.attribute) == name_key(y.attribute) and x.attribute in schema:
                labels = [z.coefficient for z in (x, y) if isinstance(z.coefficient, tuple)]
                is_nominal = not schema[x.attribute].graded and schema[x.attribute].size > 2
                if (
                    is_nominal
                    and labels[1:]
                    and {*map(folded, labels[1])} - {*map(folded, labels[0])}
                ):
                    return False
        return True

    def _counts_of(self, one: Boolean, other: Boolean, where: Boolean | None = None) -> FourFold:
        x, y, z = (own and self._bound(own) for own in (one, other, where))
        if not (self._table.length and x and y) or (where and not z):
            return FourFold(0, 0, 0, 0)
        return self._table.derived(RuleCounter).four_fold(Rule(x, y, z))


def _ways(first: Own, second: Own) -> tuple[tuple[Own, Own], ...]:
    """The data cannot tell a link from its converse."""
    return (first, second), (second, first)
