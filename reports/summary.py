"""The first screen of a report: a handful of distinct findings."""

from collections import Counter
from dataclasses import dataclass
from typing import TypeVar

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.judgements import Outcome, Status, Verdict
from fourfold.kb.ranking import HANDFUL, MOST_CARDS, ROW, cards, grouped, take_turns
from fourfold.ontology.formulas import Cedent, DismissalPattern, attributes_in
from fourfold.ontology.kinds.causes import CauseFinding
from fourfold.ontology.kinds.drivers import DriverFinding
from fourfold.ontology.kinds.items import ExceptionFinding, ItemFinding, KnowledgeAnswer
from fourfold.ontology.kinds.links import LinkFinding
from fourfold.ontology.kinds.rules import ContrastFinding, RuleAnswer, RuleFinding
from fourfold.ontology.records import Finding, Report
from fourfold.reports.tally import Tally

Found = TypeVar("Found", bound=Finding)


@dataclass(frozen=True)
class Summary:
    drivers: list[DriverFinding]
    causes: list[CauseFinding]
    links: list[LinkFinding]
    new: list[RuleFinding]
    new_groups: int
    contrasts: list[ContrastFinding]
    contradicted: list[ItemFinding]
    further_conflicts: int
    """How many contradicted items, exceptions and groups in conflict have no card."""
    exceptions: list[ExceptionFinding]
    conflicts: list[RuleFinding]
    confirmed: list[ItemFinding]
    unsettled: list[ItemFinding]
    """The items that the data shows, or shows the opposite of, in a way that could be drift."""
    items: int
    asked_for_rules: bool
    known: int
    """Rules that stand out from chance and that the knowledge explains."""
    hold_from_elsewhere: int
    tally: Tally
    verdicts: list[str]
    """On items of every kind."""
    over_time: bool
    """Whether any finding has a stability."""


def findings(report: Report, kind: type[Found]) -> list[Found]:
    """A site's own findings of one class, question by question."""
    tables = (x for answer in report.answers for x in answer.tables if issubclass(x.row_type, kind))
    return [x for table in tables for x in table.ranked if isinstance(x, kind)]


def summarise(report: Report) -> Summary:
    """The cards go first to drivers and causes, then to a row of conflicts, and then to news."""
    items = [x for own in report.answers if isinstance(own, KnowledgeAnswer) for x in own.findings]
    claims = [x for x in items if not isinstance(x.pattern, DismissalPattern)]
    rules = findings(report, RuleFinding)
    contradicted = [x for x in items if x.is_contradicted and x.rank]  # No one here holds the rest.
    # An item that fails as a whole fails in its subgroups too, which is no further news.
    failed = {x.pattern for x in contradicted}
    exceptions = [
        x
        for x in findings(report, ExceptionFinding)
        if not x.within and x.exception_to not in failed and _is_open(x)
    ]
    exceptions.sort(key=lambda x: x.p_value or 0)
    exceptions = [x for x, *_ in grouped(exceptions, lambda x: x.exception_to)]
    tally = Tally(report)
    leaders = [x for x in rules if x.leads and x.significant and not x.redundant]
    leaders = [x for x in leaders if x.iri not in tally.on_map]
    links = _first_links([x for x in findings(report, LinkFinding) if x.status is Status.NEW])
    told = failed | {x.exception_to for x in exceptions}
    in_conflict = [
        x
        for x in leaders
        if x.status is Status.CONFLICT and not (x.explanation and told & {*x.explanation.items})
    ]
    against: list[Finding] = [
        *contradicted,
        *exceptions,
        *cards(in_conflict, [*contradicted, *exceptions[:ROW]]),
    ]
    new = [x for x in leaders if x.status is Status.NEW]
    contrasts, causes = (
        cards(filter(_is_open, findings(report, ContrastFinding)), most=ROW),
        [
            x
            for x in findings(report, CauseFinding)
            if _is_open(x) and x.evidence is not Verdict.CONSISTENT
        ],
    )
    news = [x for x in new if not any(_says_it(y, x) for y in causes)]
    news = sorted((x for x in news if x.headline or x.joint), key=lambda x: x.headline or 0) or news
    news = cards(news, against[:ROW]) or cards(news)
    causes = list(take_turns(causes, lambda x: x.in_list))
    firm = (
        x for x in findings(report, DriverFinding) if x.is_firm and x.status is not Status.DISMISSED
    )
    has_rivals = bool(causes or against or news or contrasts)
    drivers = list(take_turns(firm, lambda x: x.model))[: ROW if has_rivals else 2 * ROW]
    room, lists = MOST_CARDS - max(len(drivers), len(links[:ROW])), len({x.in_list for x in causes})
    causes = causes[: min(room, lists if drivers else max(HANDFUL, lists))]
    room -= len(causes)
    shown = against[: min(room, max(ROW, room - len(news) - len(contrasts)))]
    room -= len(shown)
    contrasts = contrasts[: max(room // 2, room - len(news))]
    news = news[: room - len(contrasts)]
    compared = (x.findings for x in report.answers if x.is_compared)
    counted = (x.unranked for x in compared if x.row_type is RuleFinding)
    return Summary(
        drivers=drivers,
        causes=causes,
        links=links,
        new=news,
        new_groups=len(new),
        contrasts=contrasts,
        contradicted=[x for x in shown if isinstance(x, ItemFinding)],
        further_conflicts=len(against) - len(shown),
        exceptions=[x for x in shown if isinstance(x, ExceptionFinding)],
        conflicts=[x for x in shown if isinstance(x, RuleFinding)],
        confirmed=[x for x in claims if x.is_confirmed],
        unsettled=[x for x in claims if x.verdict.could_be_drift],
        items=len(items),
        tally=tally,
        verdicts=[x.verdict.value for x in findings(report, ItemFinding)],
        over_time=any(x.findings.column("stability").count() for x in report.answers),
        asked_for_rules=any(isinstance(x, RuleAnswer) for x in report.answers),
        known=sum(bool(x.significant and x.status and x.status.known) for x in rules),
        hold_from_elsewhere=sum(x.values("outcome").count(Outcome.HOLDS) for x in counted),
    )


def _first_links(found: list[LinkFinding]) -> list[LinkFinding]:
    """A handful on different attributes. One that may be indirect, or is a truism, comes last."""
    chosen, uses = list[LinkFinding](), Counter[str]()

    def lateness(link: LinkFinding) -> tuple[bool, bool, int]:
        is_doubtful = link.evidence is not Verdict.CONFIRMED or not link.points
        return (
            is_doubtful,
            link.is_absolute,
            min(uses[x] for x in link.names) + max(uses[x] for x in link.names) // 2,
        )

    while found and len(chosen) < HANDFUL:
        chosen.append(best := min(found, key=lateness))
        found = [x for x in found if x is not best]
        uses.update(best.names)
    return chosen


def _is_open(finding: Finding) -> bool:
    """Whether it is still to be read."""
    return not (finding.status and finding.status.known)


def _says_it(cause: CauseFinding, rule: RuleFinding) -> bool:
    """Whether a rule repeats a cause: same outcome, and a shared column or little left to add."""

    def columns(cedent: Cedent) -> set[str]:
        return {y for x in attributes_in(cedent) for y in columns_in(x.name)}

    own, other = cause.pattern, rule.pattern
    is_covered = (cause.explained or 0) >= MOSTLY or bool(
        columns(own.antecedent) & columns(other.antecedent)
    )
    return is_covered and bool(columns(own.succedent) & columns(other.succedent))
