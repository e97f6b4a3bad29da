"""One item against the *core* of a rule: the rule without its literals on other attributes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from fourfold.grammar.attributes import Attribute, runs, span
from fourfold.grammar.formulas import And, Boolean, Influence, Item, Or, Rule, join, negate, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.grammar.quantifiers import DEPENDENCE, Quantifier
from fourfold.kb.knowledge.cons import CategoryRange, Reasoner
from fourfold.kb.knowledge.links import rule_tests
from fourfold.miners.rules.counting import RuleCounter


@dataclass(frozen=True, slots=True)
class CoreJudgement:
    """An item's explanations for and against the core of a rule."""

    support: Explanation | None = None
    opposition: Explanation | None = None
    """It takes precedence over ``support``, but only for a rule with positive dependence."""
    wider: tuple[Boolean, Boolean] | None = None
    """The known antecedent and succedent, if the core narrows them and so is itself padded."""


@dataclass(frozen=True, slots=True)
class _CedentPosition:
    """Where a cedent lies relative to one side of an item."""

    sign: int
    """1 if it lies at the high end or within ω, -1 at the low end or within ¬ω, otherwise 0."""
    known: Boolean
    """The cedent itself, or the ω or ¬ω that it narrows."""
    ranges: tuple[tuple[float, float], ...] = ()
    """Its runs of categories, as ranges of quantiles."""
    flanks: tuple[Boolean, ...] = ()


class CoreJudge:
    """Decides whether the cores of rules agree or conflict with one item."""

    def __init__(
        self,
        item: Item,
        counter: RuleCounter,
        quantifier: Quantifier,
        parts: Iterable[Boolean],
        intervals: bool,
    ) -> None:
        """``intervals`` lets inner intervals agree with the item."""
        assert isinstance(item.formula, Influence | Rule)
        self._item, self._formula, self._counter = item, item.formula, counter
        self._schema, self._intervals = counter.table.schema, intervals
        self._negative = quantifier.negative
        self._reasoner = Reasoner(item.formula, self._schema, quantifier, parts)
        self._sides = sides(item.formula)[:2]
        self._condition = item.formula.condition
        if isinstance(item.formula, Influence):
            sign = item.formula.sign
        else:
            sign = -1 if (item.formula.quantifier or DEPENDENCE).negative else 1
        self._sign = -sign if quantifier.negative else sign
        self._fit = cache(self._locate_cedent)
        self._holds = cache(self._is_significant)
        self._typical = cache(self._typical_consequence)

    def judge(self, core: Rule) -> CoreJudgement:
        own, opposite, overruled = self.deduce(core)
        if own:
            return CoreJudgement(own)
        for turned in (False, True):
            cause, effect = (core.antecedent, core.succedent)[:: -1 if turned else 1]
            x, y = self._fit(0, cause), self._fit(1, effect)
            if not x or not y or not self._within_condition(core):
                continue
            one_way = isinstance(self._formula, Rule) and x.sign < 0
            if x.sign * y.sign == self._sign and not one_way:
                return self._agreement(core, x, y, turned)
            if x.sign * y.sign == -self._sign and not one_way:
                if self._wider_rule_holds(Rule(cause, effect), Rule(x.known, y.known)):
                    opposite = opposite or self._explain(
                        Step.OPPOSITION, self._typical(x.sign, True)
                    )
            elif turned:
                converse, against, _ = self.deduce(Rule(cause, effect, core.condition))
                if converse:
                    return CoreJudgement(self._explain(Step.CONVERSE, converse.premise))
                opposite = opposite or against
            if self._intervals and self._follows_trend(x, y):
                return CoreJudgement(
                    self._explain(Step.INTERVALS, self._typical(_side_of_median(x), False))
                )
        return CoreJudgement(overruled, opposite)

    def deduce(self, rule: Rule) -> tuple[Explanation | None, ...]:
        """The explanations by which a rule follows from the item, and from its opposite.

        If it follows from both, the better supported premise wins. The third result is the
        item's explanation where that lost.
        """
        own, opposite = (self._reasoner.premises(rule, x) for x in (False, True))
        if own and self._reasoner.same(own[0], rule):
            return self._explain(Step.MEMBERSHIP, own[0]), None, None
        if own and opposite:
            own, opposite = ([max(x, key=self._support)] for x in (own, opposite))
        logical = self._explain(Step.DEDUCTION, own[0]) if own else None
        if not opposite or (own and self._support(own[0]) >= self._support(opposite[0])):
            return logical, None, None
        return None, self._explain(Step.OPPOSITION, opposite[0]), logical

    def _explain(self, step: Step, premise: Rule | None) -> Explanation:
        return Explanation(step, (self._item,), premise)

    def _support(self, premise: Rule) -> float:
        a, b, _, _ = self._counter.four_fold(premise).oriented(self._negative)
        return a / max(1, a + b)

    def _within_condition(self, core: Rule) -> bool:
        worlds = self._reasoner.worlds
        return not worlds.truth(core.condition) & ~worlds.truth(self._condition)

    def _wider_rule_holds(self, core: Rule, wider: Rule) -> bool:
        """Whether ``wider`` is the core itself, or is significant by Fisher's test.

        One category within ¬ω speaks against an item only where all of ¬ω does.
        """
        if self._reasoner.same(core, wider):
            return True
        return self._holds(wider, self._negative)

    def _is_significant(self, rule: Rule, negative: bool) -> bool:
        counts = self._counter.four_fold(rule)
        return not rule_tests([rule], [counts], self._counter.table, negative)[0].grade

    def _agreement(
        self, core: Rule, x: _CedentPosition, y: _CedentPosition, turned: bool
    ) -> CoreJudgement:
        premise = self._typical(x.sign, False)
        antecedent, succedent = (y.known, x.known) if turned else (x.known, y.known)
        if self._reasoner.same(core, Rule(antecedent, succedent, self._condition)):
            both_omegas = not isinstance(self._sides[0], str)
            return CoreJudgement(
                self._explain(Step.CONVERSE if both_omegas else Step.CUTS, premise)
            )
        antecedent = join(And, filter(None, [antecedent, self._condition]))
        return CoreJudgement(self._explain(Step.PADDING, premise), None, (antecedent, succedent))

    def _typical_consequence(self, sign: int, opposite: bool) -> Rule | None:
        """The widest atomic consequence whose antecedent lies at this end."""
        found = self._reasoner.families[opposite]
        x, y, condition = found[min(len(found) - 1, sign < 0)]
        if any(isinstance(side, CategoryRange) and not side.mask for side in (x, y)):
            return None
        antecedent, succedent = (
            self._schema[side.attribute].literal(side.mask)
            if isinstance(side, CategoryRange)
            else side
            for side in (x, y)
        )
        return Rule(antecedent, succedent, condition)

    def _locate_cedent(self, position: int, cedent: Boolean) -> _CedentPosition | None:
        side, worlds = self._sides[position], self._reasoner.worlds
        if not isinstance(side, str):
            for sign, known in ((1, side), (-1, negate(side))):
                if worlds.entails(cedent, known):
                    return _CedentPosition(sign, known)
            return None
        found = self._schema.as_categories(cedent)
        if not found or found[0].name != side:
            return None
        attribute, mask = found
        counts = self._counter.table.frequencies(side)
        shares = np.cumsum([0, *counts]) / max(1, counts.sum())
        ranges = tuple((shares[start], shares[stop]) for start, stop in runs(mask))
        return _CedentPosition(attribute.direction(mask), cedent, ranges, _flanks(attribute, mask))

    def _follows_trend(self, x: _CedentPosition, y: _CedentPosition) -> bool:
        """Whether intervals lie where the trend would put them, and are no peak or dip."""
        if not x.ranges or (x.sign and y.sign):
            return False
        ys = y.ranges or [(0.5, 1.0) if y.sign > 0 else (0.0, 0.5)]
        for low, high in x.ranges:
            for start, stop in ys if self._sign > 0 else [(1 - j, 1 - i) for i, j in ys]:
                overlap = bool(y.ranges) and min(high, stop) - max(low, start) > 1e-9
                if not overlap and (low + high - 1) * (start + stop - 1) <= 0:
                    return False
        peak = (y.sign and self._is_peak(x, y.known)) or (x.sign and self._is_peak(y, x.known))
        return not peak

    def _is_peak(self, inner: _CedentPosition, cut: Boolean) -> bool:
        """Whether an inner interval has a higher confidence than the categories on either side."""
        rules = (Rule(inner.known, cut, join(Or, [inner.known, x])) for x in inner.flanks)
        return bool(inner.flanks) and all(self._holds(x, self._negative) for x in rules)


def _side_of_median(fit: _CedentPosition) -> int:
    return 1 if sum(fit.ranges[0]) > 1 else -1


def _flanks(attribute: Attribute, mask: int) -> tuple[Boolean, ...]:
    (start, stop), *others = runs(mask) if mask else [(0, 0)]
    if others or start == 0 or stop == attribute.size:
        return ()
    return attribute.literal(span(0, start)), attribute.literal(span(stop, attribute.size))
