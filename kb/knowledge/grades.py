"""From a test to a verdict: significant, significant only if rows are independent, or neither."""

from dataclasses import replace
from typing import NamedTuple

from fourfold.grammar.judgements import Check, Verdict
from fourfold.miners.statistics.family import Family

Grades = tuple[Verdict, Verdict, Verdict]
"""The verdict if a test passes, if only the one for independent rows does, and if neither does."""

FOR: Grades = Verdict.CONFIRMED, Verdict.CONSISTENT, Verdict.NO_EVIDENCE
AGAINST: Grades = Verdict.CONTRADICTED, Verdict.INCONSISTENT, Verdict.NO_EVIDENCE
TRUTH: Grades = Verdict.TRUE, Verdict.CONSISTENT, Verdict.FALSE


class Significance(NamedTuple):
    """Raw p-values: allowing for autocorrelation and batches, and assuming independent rows."""

    p_value: float
    plain_p_value: float
    design_effect: float
    family: Family = Family()
    """The family of tests from which this one was selected, for Bonferroni's correction."""

    @property
    def grade(self) -> int:
        passes = [*map(self.family.passes, (self.p_value, self.plain_p_value)), True]
        return passes.index(True)


def graded(check: Check, test: Significance, grades: Grades = TRUTH) -> Check:
    """A check with the result of its test."""
    return replace(
        check,
        verdict=grades[test.grade],
        p_value=test.p_value,
        p_adjusted=float(test.family.adjusted(test.p_value)),
        design_effect=test.design_effect,
    )
