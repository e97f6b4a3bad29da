"""A summary's text and the findings that it cites, as a page shows them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from markupsafe import Markup

from fourfold.grammar.judgements import Change, Outcome, Verdict
from fourfold.kb.editions.comparison import measured
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.ranking import HANDFUL, ROW, cards, grouped, take_turns
from fourfold.kb.summaries.lookup import located
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.deviations import DeviationFinding
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Finding, Report
from fourfold.ontology.summaries import Citation, SummaryRecord
from fourfold.reports import prose
from fourfold.reports.overview import Overview
from fourfold.reports.summary import Summary, findings
from fourfold.reports.tally import TO_READ

MOST_SENTENCES = 10
"""Of a draft, which is to be read in a minute."""

_SENTENCE_END = re.compile(r"[.?!][”)]?(?:\s|$)")

_STANDINGS: dict[Enum, str] = {Verdict.FALSE: "not true", Outcome.FAILS: "not shown"}

_CHANGES = {
    Change.REVERSED: ("no longer holds: reversed", "conflict"),
    Change.GONE: ("no longer holds", "conflict"),
    Change.NEW: ("now shown", "consistent"),
    Change.WEAKER: ("weaker", "consistent"),
    Change.STRONGER: ("stronger", "new"),
    Change.HOLDS: ("as when written", "neutral"),
    Change.TOO_FEW_ROWS: ("too few rows to check", "consistent"),
    Change.NOT_TESTED: ("could not be checked", "consistent"),
}


class AtSite(NamedTuple):
    """One site's evidence on what is cited."""

    site: int
    report: Report
    finding: Any
    question: object = None
    """What has the quantifier by which it was judged, if there is one."""
    is_listed: bool = True
    """Whether the site's page has a row for it."""
    citation: Citation | None = None

    @property
    def standing(self) -> str:
        """Its verdict, or its outcome."""
        if not (x := self.finding):
            return "not in this report"
        own = x.verdict if isinstance(x, ItemFinding) else x.outcome
        return "holds" if own is None else _STANDINGS.get(own, own.value)

    @property
    def change(self) -> tuple[str, str] | None:
        """What has become of it since it was cited, in words and as a colour."""
        if self.finding and self.finding.counted_in:
            return f"as counted in edition {self.finding.counted_in}", "consistent"
        return _CHANGES[own.change] if (own := self.citation) and own.change else None

    @property
    def has_lapsed(self) -> bool:
        return bool(self.citation and self.citation.has_lapsed)


@dataclass(frozen=True)
class Card:
    """What is cited, at each site."""

    number: int
    sites: Sequence[AtSite]

    @property
    def told(self) -> list[AtSite]:
        """The sites that have a finding on it, or had one. Those where it has lapsed come first."""
        return sorted(
            (x for x in self.sites if x.finding or x.change), key=lambda x: not x.has_lapsed
        )

    @property
    def is_compared(self) -> bool:
        """Whether the sites stand side by side. A deviation is one site's own affair."""
        own = self.first.finding
        return len(self.sites) > 1 and bool(own and comparable(type(own)))

    @property
    def lapsed(self) -> list[AtSite]:
        return [x for x in self.sites if x.has_lapsed]

    @property
    def first(self) -> AtSite:
        """The site whose wording is shown: if possible one that found it."""
        return min(self.sites, key=lambda x: (not x.finding, not (x.finding and x.finding.rank)))

    @property
    def typical(self) -> AtSite:
        """The site at which its strength is the median."""
        own = [x for x in self.sites if type(x.finding) is type(self.first.finding)]
        table = FindingTable.of(type(own[0].finding), (vars(x.finding) for x in own))
        known = sorted((x.strength, i) for i, x in enumerate(measured(table)) if x.strength)
        return own[known[len(known) // 2][1]] if known else self.first

    @property
    def by_standing(self) -> dict[str, list[AtSite]]:
        return {x[0].standing: x for x in grouped(self.sites, lambda x: x.standing)}


class Written(NamedTuple):
    parts: list[tuple[Markup, list[Card]]]
    """Each block of the text, with the cards that it is the first to cite."""
    cards: list[Card]


def of_site(report: Report, alone: bool) -> Written | None:
    """A site's own summary. Where it is alone, also that of the study."""
    own = sorted(
        (x for x in report.summaries if alone or not x.is_for_all), key=lambda x: x.is_for_all
    )
    return _written([report], own[0]) if own else None


def of_all(reports: Sequence[Report], is_one_study: bool) -> Written | None:
    """The summary of a study's sites. One whose edition waits may have an earlier text, or none.

    Reports from elsewhere must all have it, or else it would speak of just some of them.
    """
    if len(reports) == 1:
        return of_site(reports[0], True)
    newest = max(reports, key=lambda x: (x.issued, x.edition or 1))
    own = next((x for x in newest.summaries if x.is_for_all), None)
    is_shared = own and all(own.text in (y.text for y in x.summaries) for x in reports)
    return _written(reports, own) if own and (is_one_study or is_shared) else None


def _written(reports: Sequence[Report], summary: SummaryRecord) -> Written:
    evidence = [dict(_evidence(i, x, summary)) for i, x in enumerate(reports)]
    cards = {
        x.rank: Card(
            x.rank, [own.get(x.rank, AtSite(i, reports[i], None)) for i, own in enumerate(evidence)]
        )
        for x in summary.citations
    }
    waiting, parts = dict(cards), []
    for html, cited in prose.blocks(summary.text):
        for number in (x for x in cited if x in cards and cards[x].lapsed):
            link = Markup('href="#cited-{}"').format(number)
            html = html.replace(link, link + Markup(' class="lapsed" title="This no longer holds"'))
        parts.append((html, [waiting.pop(x) for x in cited if x in waiting]))
    while parts and parts[-1][0].startswith(("<h3", "<h4")) and not parts[-1][1]:
        parts.pop()  # Nothing has been written under this heading yet.
    return Written(parts, list(cards.values()))


def _evidence(site: int, report: Report, summary: SummaryRecord) -> Iterator[tuple[int, AtSite]]:
    found = {x.finding.iri: x for x in located(report)}
    for own in report.summaries:
        is_same = (own.text, own.is_for_all) == (summary.text, summary.is_for_all)
        for citation in own.citations if is_same else ():
            x = found.get(citation.target)
            is_listed = x is not None and any(x.table is y for y in x.answer.tables)
            yield (
                citation.rank,
                AtSite(site, report, x and x.finding, x and x.answer, is_listed, citation),
            )


def items_of(report: Report) -> list[ItemFinding]:
    return findings(report, ItemFinding)


def leading(report: Report, first_screen: Summary) -> list[Card]:
    """What a site's draft tells.

    That is contradictions, deviations that go on, drivers and links, and then each question in
    turn. Rows without dates may be in no order of time, so their deviations are left to the page.
    """
    contradicted = [x for x in items_of(report) if x.is_contradicted]
    tally = first_screen.tally
    to_read = [x for x in tally.leaders(*TO_READ) if _is_firm(x) and x.iri not in tally.on_map]
    to_read = [x for x in to_read if report.period or not _is_undated(x)]
    chosen: list[Finding] = cards([*contradicted, *first_screen.exceptions], most=ROW - 1)
    chosen += [x for x in to_read if isinstance(x, DeviationFinding) and x.ongoing][: ROW - 1]
    chosen += first_screen.drivers[:ROW]
    links = list(filter(_is_firm, first_screen.links))
    chosen += [] if first_screen.drivers else links[: ROW - 1]
    best: list[Finding] = [*first_screen.causes, *links, *first_screen.new, *to_read]
    chosen += cards(
        take_turns((x for x in best if x not in chosen), lambda x: x.iri.rpartition("/")[0]), chosen
    )
    return [Card(i, [AtSite(0, report, x)]) for i, x in enumerate(chosen[:HANDFUL], 1)]


def _is_undated(finding: Finding) -> bool:
    return isinstance(finding, DeviationFinding) and finding.pattern.machine is None


def _is_firm(finding: Finding) -> bool:
    is_doubtful = (
        finding.significant is False or getattr(finding, "evidence", 0) is Verdict.CONSISTENT
    )
    return not is_doubtful and getattr(finding, "is_useful", True)


def leading_across(overview: Overview) -> list[Card]:
    """What the draft for all sites tells: contradictions, disputes, news, and deviations."""
    if len(overview.reports) == 1:
        return leading(overview.reports[0], overview.summaries[0])
    reports, against = overview.reports, [*overview.contradicted, *overview.against][: ROW - 1]
    found = [
        [
            AtSite(i, x, row.cells[i].finding if i in row.cells else None, row)
            for i, x in enumerate(reports)
        ]
        for row in (*against, *overview.disputed[:1], *overview.new)
    ]
    deviations = [
        [AtSite(i, reports[i], x)]
        for i, own in enumerate(overview.summaries)
        for x in [y for y in own.tally.leaders(*TO_READ) if isinstance(y, DeviationFinding)][:1]
    ]
    deviations.sort(key=lambda x: (not x[0].finding.ongoing, -abs(x[0].finding.relative_gap or 0)))
    found[len(against) : len(against)] = deviations[: ROW - 1]
    return [Card(i, x) for i, x in enumerate(found[:HANDFUL], 1)]


def fitting(lines: Iterable[Markup]) -> Iterator[Markup]:
    """Those of a draft's lines for which it has sentences left."""
    left = MOST_SENTENCES
    for line in lines:
        if 0 < (count := len(_SENTENCE_END.findall(line.striptags()))) <= left:
            left -= count
            yield line
