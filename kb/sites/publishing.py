"""Sites' results to reports, in each of which every question's panel is counted."""

import os
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.procedures.base import AnyResult
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.judgement import public_items
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import MAX_PUBLISHED
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.beliefs import beliefs
from fourfold.kb.sites.checksum import checksum
from fourfold.kb.sites.earlier import Told
from fourfold.kb.sites.levels import Outcomes, outcomes
from fourfold.kb.sites.panel import panel, share_of_room
from fourfold.kb.sites.translation import Identities
from fourfold.ontology.file_names import CHANGES_FILE, file_names, folder_name
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import formula_records
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import segment, web_root
from fourfold.ontology.records import Answer, Report
from fourfold.ontology.resources import Iri
from fourfold.ontology.vocabulary import FORMAT_VERSION, UNNAMED
from fourfold.runtime.arrays import Codes, Flags
from fourfold.runtime.memory import free_recent_cycles
from fourfold.runtime.result_cache import fingerprint
from fourfold.runtime.runner import Runner


@dataclass(frozen=True)
class ReportMetadata:
    """What all reports of a study say about themselves."""

    title: str
    publisher: str | None = None
    description: str | None = None
    credit: str | None = None
    noun: str = "rows"
    licence: str | None = None


class SiteResults(NamedTuple):
    site: Site
    results: Mapping[str, AnyResult]
    """By the name of the question."""


@dataclass(frozen=True, eq=False)
class Publication:
    """A site's report before any rounding, with what it has told and what its lists may hold."""

    own: SiteResults
    draft: Report
    listed: Mapping[str, Flags]
    """By the name of a list's file, which of a question's findings it holds."""
    told: Told
    """What the site's own findings and levels tell, and its earlier editions have told."""
    key: bytes
    """A hash of all that decides the site's own findings."""

    @cached_property
    def report(self) -> Report:
        return disclosure.final(self.draft)

    def whole_list(self, file: str) -> pl.DataFrame:
        """One of the lists that the report links."""
        (name,) = (x.name for x in self.draft.answers if x.whole_list == file)
        result = self.own.results[name]
        listing, why = result.listing, result.judgement.explanations
        if why and "explained_by" in listing:
            listing = listing.with_columns(why.column("explained_by", public_items))
        return listing.filter(self.listed[file])


def report_iri(publisher: str | None, site: Site) -> str:
    """Without a publisher, it has a hash of the data, so that those who name none do not
    collide."""
    name = folder_name(site.name) if web_root(publisher) else site.name
    publisher = publisher or f"{UNNAMED}{checksum(site)}/"
    return publisher + "/" * (publisher[-1] not in "/#:") + segment(name)


def publish_site(
    metadata: ReportMetadata,
    own: SiteResults,
    picked: Mapping[str, Codes] | None = None,
    *,
    beside_lists: bool = True,
    studied: Outcomes | None = None,
    given: Told | None = None,
    iri: str | None = None,
    room: int = MAX_PUBLISHED,
    runner: Runner | None = None,
) -> Publication:
    """The report of a site's own findings, which must not clash with what it has ``given``.

    ``picked`` has, for some questions, the positions of the findings to keep in place of the best.
    """
    site, files, given = (
        own.site,
        file_names([*own.results, Path(CHANGES_FILE).stem]),
        given or Told(),
    )
    iri = iri or report_iri(metadata.publisher, site)
    formulas = formula_records(site.table.schema)
    common, questions = disclosure.report_context(iri, site, metadata.noun, formulas), []
    data = given.earlier.with_settled_profiles(common.data_set, common.smallest_group)
    common = replace(common, data_set=data)
    beside_lists &= site.disclosure is not Disclosure.ROUNDED
    for rank, (name, result) in enumerate(own.results.items(), 1):
        has_list = beside_lists and result.procedure.has_whole_list
        context = replace(
            common, name=name, rank=rank, whole_list=f"{files[name]}.csv" if has_list else None
        )
        questions.append(disclosure.Asked(result, context, (picked or {}).get(name), room))
    reads = site, questions, common, studied or _outcomes([own]), given
    key = fingerprint(reads)
    answers, listed, levels, told = (runner or runner_of(own)).run_anywhere(
        ["disclose", key], partial(disclosure.disclose, *reads)
    )
    titles = (x.settings.title for x in own.results.values())
    targets = (_targets(x) for x in own.results.values())
    report = Report(
        iri=iri,
        title=metadata.title,
        issued=_now(),
        format_version=FORMAT_VERSION,
        generator=f"fourfold {version('fourfold')}",
        data_set=common.data_set,
        answers=tuple(
            replace(x, label=title or x.label, targets=target)
            for x, title, target in zip(answers, titles, targets, strict=True)
        ),
        description=metadata.description,
        credit=metadata.credit,
        publisher=Iri(named) if (named := metadata.publisher) and UNNAMED not in named else None,
        licence=Iri(metadata.licence) if metadata.licence else None,
        disclosure=site.disclosure,
        levels=tuple(levels),
        beliefs=beliefs(site.statements, iri, formulas),
    )
    lists = {x.whole_list: y for x, y in zip(answers, listed, strict=True) if x.whole_list}
    return Publication(own, report, lists, Told(told, given.earlier), key)


def publish_study(metadata: ReportMetadata, sites: Sequence[SiteResults]) -> list[Publication]:
    """Each site's report, with its counts of the panels' patterns that only the others found."""
    return with_panels(own_reports(metadata, sites))


def own_reports(
    metadata: ReportMetadata,
    sites: Sequence[SiteResults],
    given: Mapping[str, Told] | None = None,
    iris: Mapping[str, str] | None = None,
) -> list[Publication]:
    """The reports of a study's sites, with their own findings. The mappings are by a site's
    name."""
    studied, room = _outcomes(sites), share_of_room(len(sites))

    def publish(x: SiteResults, runner: Runner) -> Publication:
        free_recent_cycles()
        told, iri = (given or {}).get(x.site.name), (iris or {}).get(x.site.name)
        return publish_site(
            metadata, x, studied=studied, given=told, iri=iri, room=room, runner=runner
        )

    return runner_of(sites[0]).each("Disclosing findings", publish, sites)


def with_panels(reports: Sequence[Publication]) -> list[Publication]:
    """The reports, each with its counts of the panels' patterns that only the others found."""
    if len(own := list(reports)) < 2:
        return own
    identities = Identities()
    panels, key = _panels([x.draft for x in own], identities), fingerprint([x.key for x in own])

    def complete(one: Publication, runner: Runner) -> Publication:
        free_recent_cycles()
        return _with_counts(one, panels, identities, key, runner)

    return runner_of(own[0].own).each("Counting others' findings", complete, own)


def count(site: Site, asked: Answer, others: Findings, context: ReportContext) -> Findings | None:
    """A site's evidence on others' findings, or None if it has none. It has yet to be screened."""
    procedure = comparable(type(asked))
    return procedure.count(site, asked, others, context) if procedure and len(others) else None


def runner_of(own: SiteResults) -> Runner:
    return next((x.runner for x in own.results.values()), Runner())


def _targets(result: AnyResult) -> tuple[str, ...]:
    """The attributes or classes of events that a question is about, as the user named them."""
    target = getattr(result.settings, "target", None) or ()
    offered = (x for part in getattr(result.settings, "succedent", ()) for x in part.attributes)
    return (target,) if isinstance(target, str) else (*target, *offered)


def _outcomes(sites: Sequence[SiteResults]) -> Outcomes:
    schema, results = sites[0].site.table.schema, sites[0].results.values()
    targets = {y for x in results if x.procedure.reads == "table" for y in _targets(x)}
    every = (x for own in sites for x in own.results.values())
    drivers = (y for x in every if x.procedure.name == "drivers" for y in x.mined)
    names = {schema[x].name for x in targets if x in schema}
    return outcomes([x.site for x in sites], names, drivers)


def _panels(reports: Sequence[Report], identities: Identities) -> dict[str, Findings]:
    """By the name of a question, a finding on each pattern of its panel."""
    asked, panels = defaultdict(list), {}
    for answer in (x for report in reports for x in report.answers if x.is_compared):
        asked[answer.name].append(answer.findings)
    for name, tables in asked.items():
        if places := panel(tables, list(map(identities.of_findings, tables)), len(reports)):
            order = np.argsort([i for i, _ in places], kind="stable")
            rows = groupby((places[i] for i in order), key=lambda place: place[0])
            found = FindingTable.concat([tables[i].take([x for _, x in own]) for i, own in rows])
            resources = {iri: found.resources[iri] for iri in found.references()}
            panels[name] = FindingTable(found.row_type, found.frame[np.argsort(order)], resources)
    return panels


def _with_counts(
    one: Publication,
    panels: Mapping[str, Findings],
    identities: Identities,
    key: bytes,
    runner: Runner,
) -> Publication:
    """A report with the site's counts of the panels, of which ``key`` is a hash."""
    report, asked, formulas = one.draft, [], formula_records(one.own.site.table.schema)
    for answer in (x for x in report.answers if x.name in panels):
        others, has = panels[answer.name], set[Hashable](identities.keys(answer.findings))
        context = disclosure.question_context(report, answer.name, answer.rank, formulas)
        context = replace(context, found_here=answer.findings.column("pattern").to_list())
        asked.append((answer, others.take(identities.lacking(others, has)), context))
    counts = runner.run_anywhere(
        ["count", one.key, key], partial(_counts, one.own.site, asked, one.told)
    )
    answers = []
    for answer in report.answers:
        if answer.name in counts:
            tables = [answer.findings, counts[answer.name], panels[answer.name].take(slice(0))]
            answer = replace(answer, findings=FindingTable.concat(tables).sort("rank", "iri"))
        answers.append(answer)
    return replace(one, draft=replace(report, answers=tuple(answers)))


def _counts(
    site: Site, asked: Sequence[tuple[Answer, Findings, ReportContext]], told: Told
) -> dict[str, Findings]:
    """By the name of a question, what a site may tell of its counts of others' findings."""
    counted = [
        (x.name, y, found) for x, y, context in asked if (found := count(site, x, y, context))
    ]
    tables = disclosure.screened(site, [x for *_, x in counted], told)
    # The others' patterns are most of a table, and need not be stored for every site.
    return {x: _without_resources(z, y) for (x, y, _), z in zip(counted, tables, strict=True)}


def _without_resources(findings: Findings, others: Findings) -> Findings:
    own = {iri: x for iri, x in findings.resources.items() if others.resources.get(iri) is not x}
    return FindingTable(findings.row_type, findings.frame, own)


def _now() -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise FourfoldError(f"SOURCE_DATE_EPOCH is {epoch!r}, not a number of seconds.") from None
    return moment.replace(microsecond=0)
