"""A report with its summaries: what each cites, and what has become of that since it was written.

A citation shows only what has passed the gate. It is held against the edition in which its passage
first stood, so a slow decline is marked too, and a mark stays until the passage is rewritten.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from fourfold.grammar.attributes import folded
from fourfold.grammar.formulas import Rule
from fourfold.grammar.judgements import Change
from fourfold.inputs.files.headings import words_of
from fourfold.kb.editions.comparison import change, measured
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.publishing import Publication
from fourfold.kb.summaries.lookup import Located, Lookup, bound, located
from fourfold.kb.summaries.text import Cited, WrittenSummary
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import part_iri
from fourfold.ontology.kinds.rules import CitedAnswer, RuleFinding
from fourfold.ontology.records import Report
from fourfold.ontology.resources import Iri
from fourfold.ontology.summaries import Citation, Passage, SummaryRecord

CITED = "cited-rules"
"""The name of the question that counts the rules which a report lacks."""

EditionOf = Callable[[int], Report | None]


def with_summaries(
    one: Publication, written: Sequence[WrittenSummary], edition_of: EditionOf = lambda _: None
) -> Publication:
    """A report with some summaries. ``edition_of`` gives its earlier editions by their numbers."""
    if not written:
        return one
    one = _with_cited_rules(one, [y for x in written for y in x.cited])
    lookup, earlier = Lookup(one.report, one.own.site.table.schema), cache(edition_of)
    records = tuple(_record(x, one, lookup, earlier) for x in written)
    return replace(one, draft=replace(one.draft, summaries=records))


def not_found(written: WrittenSummary, reports: Sequence[Report]) -> Iterator[str]:
    """A message for each formula that none of the reports with a summary has, or has had."""
    records = (y for x in reports for y in x.summaries if y.is_for_all == written.is_for_all)
    found = {y.rank for x in records for y in x.citations if y.formula}
    for cited in (x for i, x in enumerate(written.cited, 1) if i not in found):
        texts = {x.finding.pattern.text for report in reports for x in located(report)}
        nearest = "".join(
            f" The nearest is {x!r}." for x in get_close_matches(cited.text, texts, 1)
        )
        yield f"{cited.place}: {cited.text!r} is not among the findings, or is withheld.{nearest}"


def _with_cited_rules(one: Publication, cited: Sequence[Cited]) -> Publication:
    """Any rule can be cited. One that the report lacks is counted, and has the gate's last turn."""
    report, site = one.draft, one.own.site
    lookup, formulas = Lookup(report, site.table.schema), FormulaRecords(site.table.schema)
    lacking = (bound(x.formula, site.table.schema) for x in cited if not lookup.find(x, one.own))
    if not (rules := list(dict.fromkeys(formulas.rule(x) for x in lacking if isinstance(x, Rule)))):
        return one
    context = disclosure.question_context(report, CITED, len(report.answers) + 1, formulas)
    counted = context.about(FindingTable(RuleFinding, Recounter(site).rules(rules)), rules)
    tables = (x.unranked for answer in report.answers for x in answer.tables)
    told = one.told.including([y for x in tables for y in disclosure.splits_told(x, site)])
    (counted,) = disclosure.screened(site, [counted], told)
    # Even the pattern of a rule that is withheld could name someone.
    if not (counted := counted.filter(RuleFinding.are_counted(counted)).published()):
        return one
    answer = CitedAnswer(**context.header("What else does the summary cite?"), findings=counted)
    return replace(one, draft=replace(report, answers=(*report.answers, answer)))


def _record(
    written: WrittenSummary, one: Publication, lookup: Lookup, edition_of: EditionOf
) -> SummaryRecord:
    report = one.report
    iri = part_iri(report.iri, "summary/all" if written.is_for_all else "summary/site")
    before, citations = _citations(edition_of((report.edition or 1) - 1), written), []
    for rank, cited in enumerate(written.cited, 1):
        now, names = lookup.find(cited, one.own), {*lookup.spellings(cited), lookup.unnamed(cited)}
        names |= {folded(now.finding.pattern.text)} if now else set()
        own = Citation(
            iri=f"{iri}/{rank}",
            rank=rank,
            body=Passage(iri=f"{iri}/{rank}/body", text=cited.passage),
            target=Iri(now.finding.iri if now else report.iri),
            formula=now and now.finding.pattern.text,
            cited_in=report.edition,
        )
        same = [x for x in before if x.formula and folded(x.formula) in names]
        own = replace(own, formula=own.formula or next((x.formula for x in same), None))
        for last in [x for x in same if _is_unchanged(x, own)][:1]:
            before.remove(last)
            own = _since(own, now, last, edition_of(last.cited_in or 1), written)
        citations.append(own)
    return SummaryRecord(
        iri=iri, text=written.text, is_for_all=written.is_for_all, citations=tuple(citations)
    )


def _citations(report: Report | None, written: WrittenSummary) -> list[Citation]:
    """Those of the same summary in another edition."""
    own = (x for x in (report.summaries if report else ()) if x.is_for_all == written.is_for_all)
    return [y for x in own for y in x.citations]


def _is_unchanged(one: Citation, other: Citation) -> bool:
    return words_of(one.body.text) == words_of(other.body.text)


def _since(
    own: Citation,
    now: Located | None,
    last: Citation,
    first: Report | None,
    written: WrittenSummary,
) -> Citation:
    """A citation that the last edition had too, held against the ``first`` that had it."""
    alike = [x for x in _citations(first, written) if x.formula == last.formula]
    alike = sorted((x for x in alike if _is_unchanged(x, last)), key=lambda x: x.rank != last.rank)
    targets = {x.target for x in alike[:1]}
    then = next((x for x in located(first) if x.finding.iri in targets), None) if first else None
    if not then or not then.is_counted:
        return own
    verdict = getattr(then.finding, "verdict", None)
    evidence = ", ".join(filter(None, [verdict and verdict.value, then.finding.brief]))
    return replace(
        own,
        cited_in=last.cited_in,
        change=_change(then, now),
        wording_then=then.finding.wording,
        evidence_then=evidence or None,
    )


def _change(then: Located, now: Located | None) -> Change:
    """What cannot be counted again, such as a deviation, is gone when it is not found."""
    if not now:
        return Change.NOT_TESTED if comparable(then.table.row_type) else Change.GONE
    if getattr(then.finding, "is_contradicted", False) and getattr(
        now.finding, "is_confirmed", False
    ):
        return Change.REVERSED  # A law that was false counts too, though it has no opposite.
    old, new = (measured(x.table.take([x.row]))[0] for x in (then, now))
    is_as_silent = now.is_counted and not (old.says_something or new.says_something)
    return Change.HOLDS if is_as_silent else change(old, new)
