"""The records of follow-ups. ``terms/editions.ttl`` defines each term."""

from typing import Annotated, ClassVar

from fourfold.grammar.judgements import Change, Outcome, Verdict
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import RulePattern
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.kinds.items import TrendTest
from fourfold.ontology.records import Answer, AttributeRecord, Finding, Pattern, Report
from fourfold.ontology.resources import record


@record("ff:MarkedPattern")
class MarkedPattern(Pattern):
    """What a follow-up is about, if no table can count it."""


def marked_pattern(subject: str, label: str, about: tuple[AttributeRecord, ...]) -> MarkedPattern:
    text = f"follow up {subject}"
    return MarkedPattern(iri=pattern_iri(text), text=text, label=label, about=about)


@record("ff:FollowUp")
class FollowUp(TrendTest):
    """A finding as an expert has marked it, with its present counts."""

    outcome: Annotated[Outcome, "ff:outcome"]
    line: Annotated[str, "ff:decidedAs"]
    reason: Annotated[str, "rdfs:comment"]
    """Who has marked it, and why."""
    source: Annotated[str | None, "ff:source"] = None
    note: Annotated[str | None, "skos:note"] = None
    evidence: Annotated[Verdict | None, "ff:evidence"] = None
    shown_by: Annotated[RulePattern | None, "ff:shownBy"] = None

    is_decided_on = False

    @property
    def brief(self) -> str:
        if self.table or self.tau is None:
            return super().brief
        return f"τ = {self.tau:z.2f} in {self.rows:,}".replace("-", "−")

    def counted_as(self, report: Report) -> Finding:
        """Itself, or for a pattern of events the like of it among the report's findings."""
        if not isinstance(self.pattern, MarkedPattern):
            return self
        tables = (x for answer in report.answers for x in (*answer.carried, answer.findings.ranked))
        found = (y for x in tables if x.row_type.is_decided_on for y in x)
        return next((x for x in found if x.subject == self.line), self)

    def standing(self, counted: Finding) -> str:
        """How it stands, in a word or a few."""
        if (change := counted.since_last) and change.is_news and change is not Change.NEW:
            return str(change.value)
        if self.evidence and self.evidence.is_against:
            return Change.REVERSED.value
        return _STANDINGS[counted.outcome or Outcome.HOLDS]


_STANDINGS = {
    Outcome.HOLDS: "holds",
    Outcome.FAILS: "not shown by this data",
    Outcome.NOT_TESTED: "not found in this data",
    Outcome.TOO_FEW_ROWS: "on too few rows",
    Outcome.WITHHELD: "withheld",
}


@record("ff:FollowUpQuestion")
class FollowUpAnswer(Answer):
    findings: Annotated[FindingTable[FollowUp], "ff:finding"]

    is_compared: ClassVar[bool] = False


def follow_ups(report: Report) -> list[FollowUp]:
    return [y for x in report.answers if isinstance(x, FollowUpAnswer) for y in x.findings]
