"""A report's findings counted on later data, and what has become of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import copysign, hypot, log, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple, cast

import polars as pl

from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.procedures.abilities import Comparable, comparable
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.disclosure import question_context
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.records import Answer, Finding, Pattern, Report

_CLEAR = -NormalDist().inv_cdf(0.01 / 2)
"""Stricter than usual, because findings were picked where they happened to be strong."""
_WORTH_TELLING = log(1.5)
_SURE = 4.0
"""A finding that should have reached this z on the new rows, and shows nothing, is gone."""


class Change(Enum):
    """The most alarming comes first."""

    REVERSED = "reversed"
    GONE = "gone"
    WEAKER = "weaker"
    STRONGER = "stronger"
    HOLDS = "holds"
    TOO_FEW_ROWS = "too few rows"
    NOT_TESTED = "not tested"


class Measured(NamedTuple):
    """A finding, with its log odds ratio and the error of that if it has them."""

    finding: Any
    outcome: Outcome
    effect: float | None
    error: float | None


@dataclass(frozen=True)
class Rechecked:
    answer: Answer
    then: Measured
    now: Measured
    leads: bool
    """Whether it is the best of its group."""

    @property
    def pattern(self) -> Pattern:
        return cast(Pattern, self.then.finding.pattern)

    @cached_property
    def change(self) -> Change:
        then, now = self.then, self.now
        if now.outcome is Outcome.NOT_TESTED:
            return Change.NOT_TESTED
        if now.outcome is Outcome.TOO_FEW_ROWS:
            return Change.TOO_FEW_ROWS
        if then.effect is None or not then.error:
            return Change.HOLDS if now.outcome is then.outcome else Change.GONE
        if now.effect is None or not now.error:
            return Change.TOO_FEW_ROWS
        before, after = abs(then.effect), now.effect if then.effect > 0 else -now.effect
        gap = after - before
        differs = abs(gap) >= max(_CLEAR * hypot(then.error, now.error), _WORTH_TELLING, before / 5)
        p_value, verdict = now.finding.p_value, getattr(now.finding, "verdict", Verdict.NOT_TESTED)
        is_shown = verdict.is_against or (p_value is not None and p_value <= ALPHA)
        if after > 0 and (now.outcome is Outcome.HOLDS or is_shown):
            gap = self._shift_of_shares or (gap if differs else 0)
            return Change.HOLDS if not gap else Change.STRONGER if gap > 0 else Change.WEAKER
        is_contradicted = verdict in (Verdict.CONFIRMED, Verdict.CONTRADICTED)
        if after < 0 and (is_contradicted or after <= -max(_CLEAR * now.error, _WORTH_TELLING)):
            return Change.REVERSED
        return (
            Change.GONE
            if (differs and gap < 0) or self._expected_z >= _SURE
            else Change.TOO_FEW_ROWS
        )

    @property
    def _shift_of_shares(self) -> float:
        """By how much a rule's lead over the other rows has clearly grown, or else 0.

        An odds ratio misses that where the others' share is near 0 both times.
        """
        found = self.then.finding, self.now.finding
        if not all(x.table and getattr(x, "tau", None) is None for x in found):
            return 0.0
        leads, variance = [0.0, 0.0], 0.0
        for sign, cells in ((1, slice(2)), (-1, slice(2, 4))):
            sides = [x.table[cells] for x in found]
            pooled = (sides[0][0] + sides[1][0] + 1) / (sum(sides[0]) + sum(sides[1]) + 2)
            for i, (hits, misses) in enumerate(sides):
                rows = max(1, hits + misses)
                leads[i] += sign * hits / rows
                variance += pooled * (1 - pooled) * (found[i].design_effect or 1) / rows
        before, after = (x * copysign(1, leads[0]) for x in leads)
        is_large = abs(after - before) >= max(before, after) / 3
        return after - before if is_large and abs(after - before) >= _CLEAR * sqrt(variance) else 0

    @property
    def _expected_z(self) -> float:
        """The z that the finding would have reached on the new rows if nothing had changed.

        It must pass by its own table, and where rows drift, by the link between its attributes.
        """
        then, now = self.then.finding, self.now.finding
        if not (then.table and now.table and then.p_value is not None):
            return 0.0
        margins = ((a + b, c + d, a + c, b + d) for a, b, c, d in (now.table, then.table))
        share = min(x / max(1, y) for x, y in zip(*margins, strict=True))
        z = -NormalDist().inv_cdf(min(0.5, max(1e-300, then.p_value)))
        if not (then.design_effect and self.then.effect and self.then.error):
            return z * sqrt(share)
        by_table = abs(self.then.effect) / self.then.error * sqrt(then.design_effect * share)
        return min(by_table, z * sqrt(sum(now.table) / sum(then.table)))


def can_recheck(answer: Answer, reads: str) -> bool:
    """Whether an answer has findings of its own on a "table", or on a "log"."""
    procedure = procedure_of(type(answer))
    return bool(
        procedure and procedure.reads == reads and answer.is_compared and len(_claims(answer))
    )


def recheck_findings(report: Report, site: Site) -> Iterator[Rechecked]:
    """Each of a report's own findings that a site's kind of data can bear on, in their order."""
    formulas = FormulaRecords(site.table.schema)
    for answer in (x for x in report.answers if can_recheck(x, "log" if site.has_log else "table")):
        procedure, then = comparable(type(answer)), _claims(answer)
        if not procedure:
            continue
        now = procedure.count(
            site, answer, then, question_context(report, answer.name, answer.rank, formulas)
        )
        seen = set[object]()
        later = dict(zip(now.row_type.subjects(now), _measured(procedure, now), strict=True))
        for subject, own in zip(
            then.row_type.subjects(then), _measured(procedure, then), strict=True
        ):
            group = own.finding.group or own.finding.iri
            yield Rechecked(answer, own, later[subject], group not in seen)
            seen.add(group)


def _claims(answer: Answer) -> Findings:
    """An answer's own findings that say something: those that hold, or whose opposite does."""
    own: FindingTable[Finding] = answer.findings.ranked
    against = [x.value for x in Verdict if x.is_against]
    is_against = own.column("verdict").cast(pl.String).is_in(against).fill_null(False)
    return own.filter((own.row_type.outcomes(own) == Outcome.HOLDS.value) | is_against)


def _measured(procedure: Comparable[Any, Any], findings: Findings) -> list[Measured]:
    effects = procedure.effect(findings)["effect", "error"].iter_rows()
    rows = zip(findings, findings.row_type.outcomes(findings), effects, strict=True)
    return [Measured(x, Outcome(outcome), *effect) for x, outcome, effect in rows]
