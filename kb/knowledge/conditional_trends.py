"""The tests of a trend that holds under a condition, and not without it.

A trend that vanishes in some rows is one that holds in the others. One that turns round is an
exception, and has the same test as those: the one behind an item's verdict.
"""

from collections.abc import Sequence
from dataclasses import replace

from fourfold.grammar.claims import Association
from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.formulas import Influence, Item, attributes_of
from fourfold.grammar.judgements import Check, Verdict
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.claims.associations import difference, subject_of
from fourfold.kb.knowledge.claims.testing import Criteria, Tester

Trend = Influence | Association


def association(formula: Trend) -> Association:
    if isinstance(formula, Association):
        return formula
    across, upwards = attributes_of(formula.cause, formula.effect)[:2]
    return Association(across, upwards, condition=formula.condition)


class TrendTester(Tester):
    has_mirrors = True
    claim = staticmethod(association)

    def checks(self, formulas: Sequence[Trend], criteria: Criteria = ()) -> list[Check]:
        return [self._check(x, criteria) for x in formulas]

    def adds(self, trials: Sequence[tuple[Influence, Association, float]]) -> list[bool]:
        return [self._adds(*x) for x in trials]

    def _check(self, formula: Trend, criteria: Criteria) -> Check:
        """An influence is tested as an item is. A quantifier's terms apply to its K×L table."""
        if isinstance(formula, Association):
            return super().checks([formula], criteria)[0]
        found, table = (
            verdicts.check(Item(formula), self.counter, known=self.known),
            self.counter.table,
        )
        if not criteria:
            return found
        subject = subject_of(association(formula), table)
        tally = subject.tally(table, formula.condition)
        agrees = formula.sign * subject.magnitudes(tally.inside)[0, 0] > 0
        verdict = Verdict.TRUE if subject.holds(criteria, tally)[0, 0] and agrees else Verdict.FALSE
        return replace(found, verdict=verdict, rows=int(tally.inside.sum()))

    def _adds(self, trend: Influence, contrast: Association, level: float) -> bool:
        """Whether the trend is significantly weaker, by at least half, where a literal is false."""
        found = difference(contrast, (trend.cause, trend.effect), self.counter.running.table)
        these, others = trend.sign * found.first, trend.sign * found.second
        return these >= max(SMALL_EFFECT, 2 * others) and found.passes(level)
