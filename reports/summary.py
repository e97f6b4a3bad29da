"""The first screen of a report: a handful of distinct findings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.ontology.kinds.items import ExceptionFinding, ItemFinding, KnowledgeAnswer
from fourfold.ontology.kinds.rules import ContrastFinding, RuleAnswer, RuleFinding
from fourfold.ontology.records import Finding, Pattern, Report

HANDFUL = 5


class AboutPattern(Protocol):
    @property
    def pattern(self) -> Pattern: ...


Found = TypeVar("Found", bound=Finding)
Shown = TypeVar("Shown", bound=AboutPattern)


@dataclass(frozen=True)
class Summary:
    new: list[RuleFinding]
    new_groups: int
    contrasts: list[ContrastFinding]
    contradicted: list[ItemFinding]
    exceptions: list[ExceptionFinding]
    conflicts: list[RuleFinding]
    confirmed: list[ItemFinding]
    items: int
    asked_for_rules: bool
    known: int
    """Rules that stand out from chance and that the knowledge explains."""
    hold_from_elsewhere: int
    news: int
    """How many findings of any kind are new, counting each group of near-duplicates once."""
    verdicts: list[str]
    """On items of every kind."""
    over_time: bool
    """Whether any finding has a stability."""


def findings(report: Report, kind: type[Found]) -> list[Found]:
    """A site's own findings of one class, question by question."""
    tables = (x for answer in report.answers for x in answer.tables if issubclass(x.row_type, kind))
    return [x for table in tables for x in table.ranked if isinstance(x, kind)]


def distinct(
    found: Iterable[Shown], shown: Iterable[AboutPattern] = (), most: int = HANDFUL
) -> list[Shown]:
    """The first few of which no two, and none with one already shown, share two attributes."""
    taken = [{x.name for x in finding.pattern.about} for finding in shown]
    chosen: list[Shown] = []
    for finding in found:
        if len(chosen) >= most:
            break
        names = {x.name for x in finding.pattern.about}
        if all(len(names & other) < 2 for other in taken):
            chosen.append(finding)
            taken.append(names)
    return chosen


def summarise(report: Report) -> Summary:
    items = [x for own in report.answers if isinstance(own, KnowledgeAnswer) for x in own.findings]
    rules = findings(report, RuleFinding)
    contradicted = [x for x in items if x.is_contradicted]
    # An item that fails as a whole fails in its subgroups too, which is no further news.
    failed = {x.pattern for x in contradicted}
    exceptions = [
        x
        for x in findings(report, ExceptionFinding)
        if not x.within and x.exception_to not in failed
    ]
    exceptions = sorted(exceptions, key=lambda x: x.p_value or 0)[:3]
    leaders = [x for x in rules if x.leads and x.significant and not x.redundant]
    conflicts = distinct(
        (x for x in leaders if x.status is Status.CONFLICT),
        [*contradicted, *exceptions],
        3 - len(exceptions),
    )
    new = [x for x in leaders if x.status is Status.NEW]
    counted = (x.findings.unranked for x in report.answers if x.findings.row_type is RuleFinding)
    return Summary(
        new=distinct(new, [*contradicted, *conflicts]) or distinct(new),
        new_groups=len(new),
        contrasts=distinct(findings(report, ContrastFinding), most=3),
        contradicted=contradicted,
        exceptions=exceptions,
        conflicts=conflicts,
        confirmed=[x for x in items if x.verdict in (Verdict.CONFIRMED, Verdict.TRUE)],
        items=len(items),
        news=sum(len(_new_groups(x.findings.ranked)) for x in report.answers),
        verdicts=[x.verdict.value for x in findings(report, ItemFinding)],
        over_time=any(x.findings.column("stability").count() for x in report.answers),
        asked_for_rules=any(isinstance(x, RuleAnswer) for x in report.answers),
        known=sum(bool(x.significant and x.status and x.status.known) for x in rules),
        hold_from_elsewhere=sum(x.values("outcome").count(Outcome.HOLDS) for x in counted),
    )


def _new_groups(found: Iterable[Finding]) -> set[object]:
    """The groups with a new finding that is neither possibly chance nor redundant."""
    new = (x for x in found if x.status is Status.NEW)
    return {x.group or x.iri for x in new if x.significant is not False and not x.redundant}
