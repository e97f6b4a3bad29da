"""The few lines that an edition opens with: what has changed, and how each follow-up stands."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.grammar.errors import printable
from fourfold.grammar.judgements import Change, Status
from fourfold.kb.editions.comparison import SHOWN, Measured
from fourfold.kb.ranking import MOST_CARDS, firsts, take_turns
from fourfold.ontology.kinds.follow_ups import FollowUp, follow_ups
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.kinds.rules import QuantifiedAnswer, RuleFinding
from fourfold.ontology.records import Answer, Finding, Report


class Changed(NamedTuple):
    """A finding in the edition before, if it was there, and in the present one."""

    then: Measured | None
    now: Measured
    change: Change
    clarity: float
    leads: bool
    """Whether it leads its group, or did."""


def headlines(changes: Sequence[Changed]) -> list[Changed]:
    """The changes to open with. Their kinds take turns, the clearest first, on other attributes."""
    taken, chosen = list[set[str]](), list[Changed]()

    def names(found: Changed) -> set[str]:
        return {x.name for x in found.now.finding.pattern.about}

    def is_fresh(found: Changed) -> bool:
        return all(len(names(found) & x) < min(2, len(x)) for x in taken)

    ordered = sorted(filter(_is_worth_telling, changes), key=lambda x: (len(names(x)), -x.clarity))
    for found in take_turns(ordered, lambda x: x.change, is_fresh):
        taken.append(names(found))
        chosen.append(found)
        if len(chosen) == MOST_CARDS:
            break
    return sorted(chosen, key=lambda x: -x.clarity)


def _is_worth_telling(found: Changed) -> bool:
    """What is known is news only if it fails, and a change that could be drift is none.

    Verdicts and follow-ups have lines of their own.
    """
    own = found.now.finding
    statuses = [x.finding.status for x in (found.then, found.now) if x and x.finding.status]
    is_expected = found.change in (Change.NEW, Change.STRONGER) and any(x.known for x in statuses)
    is_claim = any(x and x.finding.subject for x in (found.then, found.now))
    is_firm = own.significant is not False and found.now.says_something
    is_doubtful = not is_firm if found.change is Change.NEW else found.clarity < SHOWN
    is_muted = is_expected or is_doubtful or Status.DISMISSED in statuses
    return found.change.is_news and found.leads and is_claim and not is_muted


class NewsLine(NamedTuple):
    """One finding among the news."""

    label: str
    finding: Finding
    wording: str

    @property
    def evidence(self) -> str:
        now, before = self.finding.brief, self.finding.brief_before
        if edition := self.finding.counted_in:
            return now and f"In edition {edition}: {now}."
        if before and before != now:
            return f"Before: {before}." + f" Now: {now}." * bool(now)
        return now and f"{now[0].upper()}{now[1:]}."

    def __str__(self) -> str:
        return f"{self.label[0].upper()}{self.label[1:]}: {self.wording} {self.evidence}".strip()


def changed_findings(report: Report) -> list[NewsLine]:
    found = (
        NewsLine(x.since_last.value, x, _wording(x, answer))
        for answer in report.answers
        for table in (*answer.tables, *answer.carried)
        for x in table.filter(table.column("change_rank").is_not_null())
        if x.since_last
    )
    return sorted(found, key=lambda x: x.finding.change_rank or 0)


def changed_verdicts(report: Report) -> list[NewsLine]:
    """The items whose verdict or strength has changed, the most alarming first."""
    tables = (x.ranked for answer in report.answers for x in answer.tables)
    found = []
    for x in (y for own in tables if own.row_type is ItemFinding for y in own):
        if isinstance(x, ItemFinding) and x.verdict_before and x.since_last:
            if x.verdict_before is not x.verdict:
                found.append(
                    NewsLine(f"was {x.verdict_before.value}, now {x.verdict.value}", x, x.wording)
                )
            elif x.instances and _failing(x.brief) != _failing(x.brief_before or ""):
                found.append(NewsLine("has other exceptions", x, x.wording))
            elif x.since_last.is_news:
                found.append(NewsLine(f"{x.verdict.value}, and {x.since_last.value}", x, x.wording))
    return sorted(found, key=lambda x: list(Change).index(x.finding.since_last or Change.HOLDS))


def _failing(tally: str) -> set[str]:
    """The exceptions that a tally of instances names, in whatever order."""
    return set(re.split(r", | and ", tally.partition("; not for ")[2]))


def follow_up_lines(report: Report) -> list[tuple[FollowUp, NewsLine]]:
    """Each open follow-up, with the finding that has its present counts."""

    def line(marked: FollowUp) -> NewsLine:
        own = marked.counted_as(report)
        return NewsLine(marked.standing(own), own, f"{marked.wording} {marked.reason}")

    return [(x, line(x)) for x in follow_ups(report)]


def tally(report: Report) -> str:
    """What has become of the groups of findings."""
    counts = Counter[Change | None]()
    for answer in (x for x in report.answers if x.findings.row_type.is_decided_on):
        own = answer.findings.ranked
        counts.update(
            own.filter(firsts(own) & own.row_type.are_claims(own).to_numpy()).values("since_last")
        )
        for rest in answer.carried:
            counts.update(x.since_last for x in rest if x.group and x.since_last in _LOSSES)
    told = ", ".join(f"{counts[x]:,} {_PLURALS.get(x, x.value)}" for x in Change if counts[x])
    return f"Groups of findings: {told}." if told else "There are no findings, as before."


_LOSSES = Change.REVERSED, Change.GONE, Change.WEAKER
_PLURALS = {Change.HOLDS: "as before", Change.TOO_FEW_ROWS: "with too few rows to tell"}


def news(report: Report) -> str:
    """The lines as text, for the terminal and the feed."""
    return "\n".join(printable(" ".join(x.split())) for x in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    yield tally(report)
    yield from map(str, changed_findings(report))
    yield from (f"Belief {x.label}: {x.wording} {x.evidence}" for x in changed_verdicts(report))
    yield from (
        f"Follow-up {x.label}: {x.wording} {x.evidence}" for _, x in follow_up_lines(report)
    )


def _wording(finding: Finding, answer: Answer) -> str:
    if isinstance(finding, RuleFinding) and isinstance(answer, QuantifiedAnswer):
        return str(finding.pattern.claim(answer.quantifier))
    return finding.wording
