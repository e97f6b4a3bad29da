"""The first screen of a report: a handful of distinct findings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.ontology import guha
from fourfold.ontology.records import Finding, Report

HANDFUL = 5

Found = TypeVar("Found", bound=Finding)


@dataclass(frozen=True)
class Summary:
    new: list[guha.RuleFinding]
    new_groups: int
    contrasts: list[guha.ContrastFinding]
    contradicted: list[guha.ItemFinding]
    exceptions: list[guha.ExceptionFinding]
    conflicts: list[guha.RuleFinding]
    confirmed: list[guha.ItemFinding]
    items: int
    asked_for_rules: bool
    known: int
    """Rules that stand out from chance and that the knowledge explains."""
    hold_from_elsewhere: int
    news: int
    """How many findings of any kind are new, counting each group of near-duplicates once."""
    verdicts: list[str]
    """On items of every kind."""


def findings(report: Report, kind: type[Found]) -> list[Found]:
    return [x for question in report.questions for x in question.findings if isinstance(x, kind)]


def distinct(
    found: Iterable[Found], shown: Iterable[Finding] = (), most: int = HANDFUL
) -> list[Found]:
    """The first few of which no two, and none with one already shown, share two attributes."""
    taken = [{x.name for x in finding.pattern.about} for finding in shown]
    chosen: list[Found] = []
    for finding in found:
        names = {x.name for x in finding.pattern.about}
        if len(chosen) < most and all(len(names & other) < 2 for other in taken):
            chosen.append(finding)
            taken.append(names)
    return chosen


def is_solid(finding: Finding) -> bool:
    """Neither possibly chance nor redundant, as far as its kind of finding can tell."""
    significant = getattr(finding, "significant", None) is not False
    return significant and not getattr(finding, "redundant", False)


def leaders(report: Report, status: Status) -> list[guha.RuleFinding]:
    """The best rules of their groups that survive the correction, question by question."""
    rules = findings(report, guha.RuleFinding)
    return [
        x for x in rules if x.status is status and x.leads and x.significant and not x.redundant
    ]


def summarise(report: Report) -> Summary:
    asked = (x for x in report.questions if isinstance(x, guha.KnowledgeQuestion))
    items = [x for question in asked for x in question.findings if isinstance(x, guha.ItemFinding)]
    rules = findings(report, guha.RuleFinding)
    contradicted = [
        x
        for x in items
        if x.verdict is Verdict.CONTRADICTED
        or (x.verdict is Verdict.FALSE and isinstance(x.pattern, guha.Rule))
    ]
    exceptions = [x for x in findings(report, guha.ExceptionFinding) if x.rank and not x.within]
    # An item that fails as a whole fails in its subgroups too, which is no further news.
    exceptions = [x for x in exceptions if x.exception_to not in [y.pattern for y in contradicted]]
    exceptions = sorted(exceptions, key=lambda x: x.p_value or 0)[:3]
    conflicts = distinct(
        leaders(report, Status.CONFLICT), [*contradicted, *exceptions], 3 - len(exceptions)
    )
    new = leaders(report, Status.NEW)
    return Summary(
        new=distinct(new, [*contradicted, *conflicts]) or distinct(new),
        new_groups=len(new),
        contrasts=distinct((x for x in findings(report, guha.ContrastFinding) if x.rank), most=3),
        contradicted=contradicted,
        exceptions=exceptions,
        conflicts=conflicts,
        confirmed=[x for x in items if x.verdict in (Verdict.CONFIRMED, Verdict.TRUE)],
        items=len(items),
        news=len(
            {
                (x.iri.rpartition("/")[0], getattr(x, "group", None) or x.iri)
                for x in findings(report, Finding)
                if is_solid(x) and getattr(x, "status", None) is Status.NEW
            }
        ),
        verdicts=[x.verdict.value for x in findings(report, guha.ItemFinding) if x.rank],
        asked_for_rules=any(isinstance(x, guha.RuleQuestion) for x in report.questions),
        known=sum(bool(x.significant and x.status and x.status.known) for x in rules),
        hold_from_elsewhere=sum(x.outcome is Outcome.HOLDS and x.status is None for x in rules),
    )
