"""4ft-Filter: gives each rule a status and the reason for it. It never deletes one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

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
from fourfold.kb.knowledge.filtering.labels import Reasons, RuleLabels, below_bounds
from fourfold.kb.knowledge.filtering.padding import PaddingTest
from fourfold.kb.knowledge.stand_ins import restated_checks
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.verifying import true_of
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows
from fourfold.runtime.memo import remember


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
    own, fresh = restated_checks(checks, rules), fresh and restated_checks(fresh, rules)
    tested = [check for check in own if check.verdict is not Verdict.NOT_TESTED]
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
        apply_declarations(rules, work.labels, (check.item for check in own))
    labels = work.labels.compact()
    return _as_written(labels, own, checks) if rules.stand_ins else labels


def consequences_of(check: Check, rules: RuleSet) -> Flags:
    """Whether one item accounts for each rule by itself, without the model."""
    work = _Filter(rules, [check.item], rules.table.derived(RuleCounter))
    work.apply_check(check)
    return work.labels.known


def _as_written(
    labels: RuleLabels, restated: Sequence[Check], checks: Sequence[Check]
) -> RuleLabels:
    """Labels by the items as restated for near-copies' representatives cite the originals."""
    written = {x.item: y.item for x, y in zip(restated[::-1], checks[::-1], strict=True)}
    reasons = (
        replace(x, items=tuple(map(written.__getitem__, x.items))) for x in labels.explanations
    )
    return replace(labels, explanations=list(reasons))


class _Padded(NamedTuple):
    """The rules that have more to them than a core which an item supports."""

    rows: Codes
    antecedents: Codes
    succedents: Codes
    judgements: list[CoreJudgement]
    which: Codes


class _Filter:
    """What an item says of a set of rules is remembered, and serves beside any other items."""

    def __init__(self, rules: RuleSet, items: list[Item], counter: RuleCounter) -> None:
        self._owner, rules = rules, rules.compact()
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
    def _own_formulas(self) -> dict[Boolean, None]:
        """The items' own formulas, which can stand in a core."""
        found: list[Boolean] = []
        for item in self._items:
            condition = getattr(item.formula, "condition", None)
            for side in sides(item.formula)[:2]:
                for x in () if isinstance(side, str) else (side, negate(side)):
                    found += [x, join(And, filter(None, [x, condition]))]
        return dict.fromkeys(found)

    @cached_property
    def _padding(self) -> PaddingTest:
        return PaddingTest(self._rules, list(self._own_formulas))

    def _literals_about(self, *parts: str | Boolean) -> Flags:
        """By literal, whether its attribute occurs in some formulas."""
        used = {(x, False) for x in parts if isinstance(x, str)}
        formulas = (x for x in parts if not isinstance(x, str))
        used |= {(y.attribute, y.is_missing) for x in formulas for y in literals(x)}
        gaps, values = ({x for x, is_gap in used if is_gap == own} for own in (True, False))
        return np.where(self._is_gap, self._literals.about(gaps), self._literals.about(values))

    def apply_check(self, check: Check) -> None:
        """Label by one item alone."""
        item, intervals = check.item, check.verdict.is_for and self._rules.quantifier is not None
        key = "consequences", item, intervals
        offers, padded = remember(self._owner, key, lambda: self._by_item(item, intervals))
        for reasons in offers:
            self.labels.offer(reasons)
        if not padded or not (is_open := self.labels.are_open(padded.rows)).any():
            return
        wider = (y in self._own_formulas for x in padded.judgements for y in x.wider or ())
        reasons, expected = remember(
            self._owner,
            (*key, is_open.tobytes(), bytes(wider)),
            lambda: self._by_padding(padded, is_open),
        )
        self.labels.expect(padded.rows[is_open], expected)
        self.labels.offer(reasons)

    def apply_together(self, items: list[Item]) -> None:
        """Label by what the model of all the items leads one to expect."""
        if not self.labels.known.all():
            ExpectationTest(self._rules, self._owner).apply(self.labels, items)

    def _by_item(self, item: Item, intervals: bool) -> tuple[list[Reasons], _Padded | None]:
        found, padded = list[Reasons](), None
        if isinstance(item.formula, Frequency):
            found += self._by_frequency(item, item.formula)
        elif isinstance(item.formula, Influence | Rule):
            found, padded = self._by_cores(item, intervals)
        if isinstance(item.formula, Influence) and item.formula.condition:
            found += self._within_antecedents(item)
        return [x for x in found if len(x.rules)], padded

    def _within_antecedents(self, item: Item) -> Iterator[Reasons]:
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
        yield Reasons.of(rows, reasons, which)

    def _by_frequency(self, item: Item, frequency: Frequency) -> Iterator[Reasons]:
        """ConsM: rules for what nearly all rows have, with about its usual confidence."""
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
        yield Reasons.of(
            rows[within], [x and Explanation(x, (item,)) for x in steps], which[within]
        )

    def _by_cores(self, item: Item, intervals: bool) -> tuple[list[Reasons], _Padded | None]:
        """Judge each distinct core once. Whether the rest of a rule matters is tested later."""
        parts = sides(item.formula)
        main, (x, y, _) = self._literals_about(*parts[:2]), self._rules.cedents
        rows = np.flatnonzero(main[y].any(axis=1))
        if not len(rows := rows[main[x[rows]].any(axis=1)]):
            return [], None
        whole = [cedents[rows] for cedents in self._rules.cedents]
        mine = [main[whole[0]], main[whole[1]], self._literals_about(*parts[2:])[whole[2]]]
        cores = [np.sort(np.where(x, y, -1)) for x, y in zip(mine, whole, strict=True)]
        used = np.unique(np.hstack(cores))
        partials = np.unique(self._literals.partial[self._literals.disjunctive]).tolist()
        known = [
            *map(self._literals.formula, used[used >= 0].tolist()),
            *map(_placeholder_literal, partials),
        ]
        judge = CoreJudge(item, self._counter, self._rules.claim, known, intervals)
        distinct, which = distinct_rows(np.hstack(cores))
        judgements = [judge.judge(self._rule(row)) for row in distinct.tolist()]

        against = (
            np.array([x.opposition is not None for x in judgements])[which] & self._positive[rows]
        )
        found = [Reasons.of(rows[against], [x.opposition for x in judgements], which[against])]
        supported = np.array([x.support is not None for x in judgements])[which] & ~against
        padded = np.count_nonzero(np.hstack(cores) >= 0, axis=1) < self._rules.lengths[rows]
        padded |= np.array([x.wider is not None for x in judgements])[which]
        plain = supported & ~padded
        found += self._deduced(item, rows[plain], [x.support for x in judgements], which[plain])
        if partials:
            found += self._by_disjunctions(item, judge, rows, whole, mine)
        padded &= supported
        antecedents, succedents = np.hstack([cores[0], cores[2]])[padded], cores[1][padded]
        return found, _Padded(rows[padded], antecedents, succedents, judgements, which[padded])

    def _by_padding(self, padded: _Padded, is_open: Flags) -> tuple[Reasons, Floats]:
        """Reasons for the open rules that are no stronger than their cores, and what those give."""
        rows, which, judgements = padded.rows[is_open], padded.which[is_open], padded.judgements
        antecedents, succedents = padded.antecedents[is_open], padded.succedents[is_open]
        self._widen_cores(antecedents, succedents, judgements, which)
        idle, expected = self._padding.adds_nothing(rows, antecedents, succedents)
        reasons = [x.support and replace(x.support, step=Step.PADDING) for x in judgements]
        return Reasons.of(rows[idle], reasons, which[idle]), expected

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

    def _by_disjunctions(
        self, item: Item, judge: CoreJudge, rows: Codes, whole: list[Codes], mine: list[Flags]
    ) -> Iterator[Reasons]:
        """The rules that follow from the item because their other attributes are disjuncts."""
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
        yield Reasons.of(rows[against], [x[1] for x in results], which[against])
        yield from self._deduced(
            item, rows[~against], [x[0] or x[2] for x in results], which[~against]
        )

    def _deduced(
        self, item: Item, rows: Codes, explanations: list[Explanation | None], which: Codes
    ) -> Iterator[Reasons]:
        """The explanations, but rules that miss the item's thresholds are only ``agreed``."""
        if isinstance(item.formula, Influence) and item.formula.bounds:
            weak = ~true_of(item.formula.bounds, self._rules.counts[rows])
            yield Reasons.of(rows[weak], list(map(below_bounds, explanations)), which[weak])
            rows, which = rows[~weak], which[~weak]
        yield Reasons.of(rows, explanations, which)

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
