"""A report's findings counted on later data, and what has become of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import polars as pl

from fourfold.grammar.judgements import Change, Outcome, Verdict
from fourfold.kb.editions.comparison import Measured, change, measured
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.disclosure import question_context
from fourfold.kb.sites.publishing import count
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.records import Answer, Finding, Pattern, Report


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
        return change(self.then, self.now)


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
        then, context = (
            _claims(answer),
            question_context(report, answer.name, answer.rank, formulas),
        )
        if not (now := count(site, answer, then, context)):
            continue
        seen, later = (
            set[object](),
            dict(zip(now.row_type.subjects(now), measured(now), strict=True)),
        )
        for subject, own in zip(then.row_type.subjects(then), measured(then), strict=True):
            group = own.finding.group or own.finding.iri
            yield Rechecked(answer, own, later[subject], group not in seen)
            seen.add(group)


def _claims(answer: Answer) -> Findings:
    """An answer's own findings that say something: those that hold, or whose opposite does."""
    own: FindingTable[Finding] = answer.findings.ranked
    against = [x.value for x in Verdict if x.is_against]
    is_against = own.column("verdict").cast(pl.String).is_in(against).fill_null(False)
    return own.filter((own.row_type.outcomes(own) == Outcome.HOLDS.value) | is_against)
