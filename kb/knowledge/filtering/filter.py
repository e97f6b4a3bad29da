"""4ft-Filter: gives each rule a status and the reason for it. It never deletes one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from fourfold.grammar.formulas import (
    And,
    Boolean,
    Frequency,
    Influence,
    Item,
    Literal,
    Or,
    Rule,
    join,
    literals,
    negate,
    sides,
)
from fourfold.grammar.judgements import Check, Explanation, Step, Verdict
from fourfold.kb.knowledge import cons
from fourfold.kb.knowledge.filtering.cores import CoreJudge, CoreJudgement
from fourfold.kb.knowledge.filtering.declarations import apply_declarations
from fourfold.kb.knowledge.filtering.expectation import ExpectationTest
from fourfold.kb.knowledge.filtering.labels import RuleLabels, below_bounds
from fourfold.kb.knowledge.filtering.padding import PaddingTest
from fourfold.kb.knowledge.stand_ins import restated_checks
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import true_of
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, distinct_rows


def label_rules(
    rules: RuleSet,
    checks: Sequence[Check],
    counter: RuleCounter | None = None,
    fresh: Sequence[Check] | None = None,
) -> RuleLabels:
    """Each rule's explanation by 4ft-Filter, given the items with their verdicts on this table.

    With ``fresh``, only those items are tried one by one. The caller must know that no other item
    explains a rule by itself.
    """
    if rules.stand_ins:
        return _label_by_stand_ins(rules, checks, counter, fresh)
    tested = [check for check in checks if check.verdict is not Verdict.NOT_TESTED]
    counter = counter or rules.table.derived(RuleCounter)
    work = _Filter(rules, [check.item for check in tested], counter)
    if len(rules) and tested:
        with progress.task("Comparing rules with the knowledge", len(tested) + 1) as advance:
            for check in tested if fresh is None else fresh:
                if check.verdict is not Verdict.NOT_TESTED:
                    work.apply_check(check)
                advance(1)
            work.apply_together([x.item for x in tested if not x.verdict.is_against])
    if len(rules):
        apply_declarations(rules, work.labels, (check.item for check in checks))
    return work.labels


def consequences_of(check: Check, rules: RuleSet) -> Flags:
    """Whether one item accounts for each rule by itself, without the model."""
    work = _Filter(rules, [check.item], rules.table.derived(RuleCounter))
    work.apply_check(check)
    return work.labels.known


def _label_by_stand_ins(
    rules: RuleSet,
    checks: Sequence[Check],
    counter: RuleCounter | None,
    fresh: Sequence[Check] | None,
) -> RuleLabels:
    """Label by the items as restated for near-copies' representatives, but cite the originals."""
    own, fresh = restated_checks(checks, rules), fresh and restated_checks(fresh, rules)
    labels = label_rules(replace(rules, stand_ins={}), own, counter, fresh)
    written = {x.item: y.item for x, y in zip(own[::-1], checks[::-1], strict=True)}
    reasons = (
        replace(x, items=tuple(map(written.__getitem__, x.items))) for x in labels.explanations
    )
    return replace(labels, explanations=list(reasons))


class _Filter:
    def __init__(self, rules: RuleSet, items: list[Item], counter: RuleCounter) -> None:
        rules = rules.compact()
        self._rules, self._items, self._counter = rules, items, counter
        self._literals, self._negative = rules.literals, rules.claim.negative
        a, b, c, d = oriented(rules.counts, self._negative).T
        self._positive = a * d > b * c
        self.labels = RuleLabels.unexplained((a + c) / np.maximum(1, a + b + c + d))
        self._is_gap = np.array(
            [*(bool(x.attribute.gap_of) for x in rules.literals.entries), False]
        )
        self._cedent = cache(self._literals.cedent)

    @cached_property
    def _padding(self) -> PaddingTest:
        extra: list[Boolean] = []
        for item in self._items:
            condition = getattr(item.formula, "condition", None)
            for side in sides(item.formula)[:2]:
                for x in () if isinstance(side, str) else (side, negate(side)):
                    extra += [x, join(And, filter(None, [x, condition]))]
        return PaddingTest(self._rules, list(dict.fromkeys(extra)))

    def _literals_about(self, *parts: str | Boolean) -> Flags:
        """By literal, whether its attribute occurs in some formulas."""
        used = {(x, False) for x in parts if isinstance(x, str)}
        formulas = (x for x in parts if not isinstance(x, str))
        used |= {(y.attribute, y.is_missing) for x in formulas for y in literals(x)}
        gaps, values = ({x for x, is_gap in used if is_gap == own} for own in (True, False))
        return np.where(self._is_gap, self._literals.about(gaps), self._literals.about(values))

    def apply_check(self, check: Check) -> None:
        """Label by one item alone."""
        item = check.item
        if isinstance(item.formula, Frequency):
            self.apply_frequency(item, item.formula)
        elif isinstance(item.formula, Influence | Rule):
            self.apply_item(item, check.verdict.is_for)
        if isinstance(item.formula, Influence) and item.formula.condition:
            self._apply_within_antecedents(item)

    def apply_together(self, items: list[Item]) -> None:
        """Label by what the model of all the items leads one to expect."""
        if not self.labels.known.all():
            ExpectationTest(self._rules).apply(self._rules, self.labels, items)

    def _apply_within_antecedents(self, item: Item) -> None:
        """Judge χ ∧ φ ⇒ ψ as φ ⇒ ψ / χ, where χ bears on the condition of an influence."""
        parts, (x, y, z) = sides(item.formula), self._rules.cedents
        main, further = self._literals_about(*parts[:2]), self._literals_about(*parts[2:])
        ids, moved = np.hstack([x, y, z]), further[x] & ~main[x]
        is_plain = ((main | further)[ids] & ~self._literals.disjunctive[ids] | (ids < 0)).all(
            axis=1
        )
        rows = np.flatnonzero(is_plain & moved.any(axis=1) & main[x].any(axis=1) & self._positive)
        if not len(rows):
            return
        cores = np.hstack([np.where(moved, -1, x), y, z, np.where(moved, x, -1)])[rows]
        known = map(self._literals.formula, np.unique(cores[cores >= 0]).tolist())
        judge = CoreJudge(item, self._counter, self._rules.claim, known, False)
        distinct, which = distinct_rows(cores)
        found = (judge.judge(self._rule(row)) for row in distinct.tolist())
        reasons = [
            own.opposition or (own.support and replace(own.support, step=Step.CUTS))
            for own in found
        ]
        self.labels.offer(rows, reasons, which)

    def apply_frequency(self, item: Item, frequency: Frequency) -> None:
        """Label by ConsM: rules for what nearly all rows have, with about its usual confidence."""
        limits = cons.confidence_band(frequency, self._counter)
        subject = cons.frequent_subject(frequency)
        succedents = self._rules.cedents[1]
        rows = np.flatnonzero(self._literals_about(subject)[succedents].any(axis=1))
        if not limits or not len(rows):
            return
        distinct, which = distinct_rows(succedents[rows])
        schema, claim = self._rules.table.schema, self._rules.claim
        weaker = [
            cons.is_weaker_consequence(subject, self._formula(x), claim, schema)
            for x in distinct.tolist()
        ]
        steps = [x if x is None else Step.DEDUCTION if x else Step.MEMBERSHIP for x in weaker]
        a, b = self._padding.confidence_for(rows, subject).T.astype(object)
        low, high = (a * x.denominator - (a + b) * x.numerator for x in limits)
        within = ((low >= 0) & (high <= 0) & (a + b > 0)).astype(np.bool_)
        self.labels.offer(
            rows[within], [x and Explanation(x, (item,)) for x in steps], which[within]
        )

    def apply_item(self, item: Item, confirmed: bool) -> None:
        """Judge each distinct core once, then see whether the rest of each rule matters."""
        parts = sides(item.formula)
        main, (x, y, _) = self._literals_about(*parts[:2]), self._rules.cedents
        rows = np.flatnonzero(main[y].any(axis=1))
        if not len(rows := rows[main[x[rows]].any(axis=1)]):
            return
        whole = [cedents[rows] for cedents in self._rules.cedents]
        mine = [main[whole[0]], main[whole[1]], self._literals_about(*parts[2:])[whole[2]]]
        cores = [np.sort(np.where(x, y, -1)) for x, y in zip(mine, whole, strict=True)]
        used = np.unique(np.hstack(cores))
        partials = np.unique(self._literals.partial[self._literals.disjunctive]).tolist()
        known = [
            *map(self._literals.formula, used[used >= 0].tolist()),
            *map(_placeholder_literal, partials),
        ]
        intervals = confirmed and self._rules.quantifier is not None
        judge = CoreJudge(item, self._counter, self._rules.claim, known, intervals)
        distinct, which = distinct_rows(np.hstack(cores))
        judgements = [judge.judge(self._rule(row)) for row in distinct.tolist()]

        against = (
            np.array([x.opposition is not None for x in judgements])[which] & self._positive[rows]
        )
        self.labels.offer(rows[against], [x.opposition for x in judgements], which[against])
        supported = np.array([x.support is not None for x in judgements])[which] & ~against
        padded = np.count_nonzero(np.hstack(cores) >= 0, axis=1) < self._rules.lengths[rows]
        padded |= np.array([x.wider is not None for x in judgements])[which]
        plain = supported & ~padded
        self._offer_deduced(item, rows[plain], [x.support for x in judgements], which[plain])
        if (padded := padded & supported).any():
            antecedents, succedents = np.hstack([cores[0], cores[2]])[padded], cores[1][padded]
            self._widen_cores(antecedents, succedents, judgements, which[padded])
            supports = [x.support for x in judgements]
            self._offer_padded(rows[padded], antecedents, succedents, supports, which[padded])
        if partials:
            self._deduce_disjunctions(item, judge, rows, whole, mine)

    def _widen_cores(
        self, antecedents: Codes, succedents: Codes, judgements: list[CoreJudgement], which: Codes
    ) -> None:
        """Replace each core that narrows the item's own formulas by those: they are known."""
        for side, cores in enumerate((antecedents, succedents)):
            numbers = np.array(
                [
                    self._padding.numbers.get(x.wider[side], -1) if x.wider else -1
                    for x in judgements
                ]
            )[which]
            cores[numbers >= 0] = -1
            cores[numbers >= 0, 0] = numbers[numbers >= 0]

    def _deduce_disjunctions(
        self, item: Item, judge: CoreJudge, rows: Codes, whole: list[Codes], mine: list[Flags]
    ) -> None:
        """Label rules that follow from the item because their other attributes are disjuncts."""
        ids, own = np.hstack(whole), np.hstack(mine)
        foreign = (ids >= 0) & ~own
        loose = foreign.any(axis=1) & ~(foreign & ~self._literals.disjunctive[ids]).any(axis=1)
        # All that matters of a foreign literal is the disjunction in which it stands.
        distinct, which = distinct_rows(
            np.where(foreign, -2 - self._literals.partial[ids], ids)[loose]
        )
        results = [judge.deduce(self._rule(row)) for row in distinct.tolist()]
        rows = rows[loose]
        against = np.array([bool(x[1]) for x in results], np.bool_)[which] & self._positive[rows]
        self.labels.offer(rows[against], [x[1] for x in results], which[against])
        self._offer_deduced(item, rows[~against], [x[0] or x[2] for x in results], which[~against])

    def _offer_deduced(
        self, item: Item, rows: Codes, explanations: list[Explanation | None], which: Codes
    ) -> None:
        """Offer the explanations. Rules that miss the item's thresholds are only ``agreed``."""
        if isinstance(item.formula, Influence) and item.formula.bounds:
            weak = ~true_of(item.formula.bounds, self._rules.counts[rows])
            self.labels.offer(rows[weak], list(map(below_bounds, explanations)), which[weak])
            rows, which = rows[~weak], which[~weak]
        self.labels.offer(rows, explanations, which)

    def _offer_padded(
        self,
        rows: Codes,
        antecedents: Codes,
        succedents: Codes,
        explanations: list[Explanation | None],
        which: Codes,
    ) -> None:
        unknown = ~self.labels.known[rows]
        rows, which = rows[unknown], which[unknown]
        if not len(rows):
            return
        idle, expected = self._padding.adds_nothing(rows, antecedents[unknown], succedents[unknown])
        self.labels.expect(rows, expected)
        padded = [x and replace(x, step=Step.PADDING) for x in explanations]
        self.labels.offer(rows[idle], padded, which[idle])

    def _formula(self, row: Iterable[int]) -> Boolean:
        formula = self._cedent(tuple(i for i in row if i >= 0))
        assert formula
        return formula

    def _rule(self, row: list[int]) -> Rule:
        """The rule of a row of literals. A number below -1 stands for anything in a disjunction."""
        x, y = (cedents.shape[1] for cedents in self._rules.cedents[:2])
        antecedent, succedent, condition = map(self._side, (row[:x], row[x : x + y], row[x + y :]))
        assert antecedent
        assert succedent
        return Rule(antecedent, succedent, condition)

    def _side(self, row: list[int]) -> Boolean | None:
        if min(row, default=0) >= -1:
            return self._cedent(tuple(i for i in row if i >= 0))
        partial, loose = self._literals.partial, sorted({-2 - i for i in row if i < -1})
        parts = [self._cedent(tuple(i for i in row if i >= 0 and partial[i] not in loose))]
        for number in loose:
            own = self._cedent(tuple(i for i in row if i >= 0 and partial[i] == number))
            parts.append(join(Or, filter(None, [own, _placeholder_literal(number)])))
        return join(And, filter(None, parts))


def _placeholder_literal(partial: int) -> Literal:
    """A literal about which nothing is known. No column's name starts with a space."""
    return Literal(f" {partial}", ("",))
