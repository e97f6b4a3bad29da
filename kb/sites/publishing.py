"""Sites' results to reports, in each of which every pattern that any site publishes is counted."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from typing import NamedTuple

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.procedures.base import AnyProcedure, AnyResult, Findings
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites import disclosure
from fourfold.ontology.file_names import file_names
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import segment
from fourfold.ontology.records import Answer, Report
from fourfold.ontology.vocabulary import FORMAT_VERSION, UNNAMED
from fourfold.runtime.arrays import Codes
from fourfold.runtime.result_cache import fingerprint


@dataclass(frozen=True)
class ReportMetadata:
    """What all reports of a study say about themselves."""

    title: str
    publisher: str | None = None
    description: str | None = None
    credit: str | None = None
    noun: str = "rows"


class SiteResults(NamedTuple):
    site: Site
    results: Mapping[str, AnyResult]
    """By the name of the question."""


def site_report(
    metadata: ReportMetadata,
    own: SiteResults,
    picked: Mapping[str, Codes] | None = None,
    *,
    beside_lists: bool = True,
    formulas: FormulaRecords | None = None,
) -> Report:
    """The report of one site's own findings.

    ``picked`` has, for some questions, the positions of the findings to keep in place of the best.
    """
    site, files = own.site, file_names(own.results)
    publisher = metadata.publisher or f"{UNNAMED}{_data_hash(site)}/"
    iri = publisher + "/" * (publisher[-1] not in "/#:") + segment(site.name)
    formulas = formulas or FormulaRecords(site.table.schema)
    common, answers = disclosure.report_context(iri, site, metadata.noun, formulas), []
    for rank, (name, result) in enumerate(own.results.items(), 1):
        has_list = beside_lists and result.procedure.has_whole_list
        context = replace(
            common, name=name, rank=rank, whole_list=f"{files[name]}.csv" if has_list else None
        )
        reads = result, context, (picked or {}).get(name)
        answer = result.runner.run_cached(
            ["disclose", *reads], partial(disclosure.disclose, *reads)
        )
        answers.append(replace(answer, label=result.settings.title or answer.label))
    return Report(
        iri=iri,
        title=metadata.title,
        issued=_now(),
        format_version=FORMAT_VERSION,
        generator=f"fourfold {version('fourfold')}",
        data_set=common.data_set,
        answers=tuple(answers),
        description=metadata.description,
        credit=metadata.credit,
        disclosure=site.disclosure,
    )


def study_reports(metadata: ReportMetadata, sites: Sequence[SiteResults]) -> list[Report]:
    """Each site's report, with its counts of the patterns that only the others found."""
    formulas_of = cache(FormulaRecords)
    reports = [site_report(metadata, x, formulas=formulas_of(x.site.table.schema)) for x in sites]
    answers = [{x.name: x for x in report.answers} for report in reports]
    for name in dict.fromkeys(name for own in answers for name in own) if len(sites) > 1 else ():
        askers = [i for i, own in enumerate(answers) if name in own]
        found = FindingTable.concat([answers[i][name].findings for i in askers])
        found = found.filter(_subjects(found).is_first_distinct())
        subjects, key = _subjects(found), fingerprint([sites[i].results[name] for i in askers])
        for i in askers:
            result, answer = sites[i].results[name], answers[i][name]
            lacking = found.filter(~subjects.is_in(_subjects(answer.findings).implode()))
            context = disclosure.question_context(
                reports[i], answer.name, answer.rank, formulas_of(result.site.table.schema)
            )
            answers[i][name] = _with_counts(answer, result, lacking, context, key)
    return [
        replace(x, answers=tuple(own.values())) for x, own in zip(reports, answers, strict=True)
    ]


def count(
    procedure: AnyProcedure, site: Site, asked: Answer, others: Findings, context: ReportContext
) -> Findings | None:
    """A site's evidence on others' findings as it may be published, or None if it has none."""
    counted = procedure.count(site, asked, others, context) if len(others) else None
    return (
        counted
        and disclosure.masked(counted, procedure.count_exposes, context.smallest_group).published()
    )


def _with_counts(
    answer: Answer, result: AnyResult, others: Findings, context: ReportContext, key: bytes
) -> Answer:
    """An answer with the site's counts of others' findings, of which ``key`` is a hash."""

    def stage() -> Findings | None:
        counted = count(result.procedure, result.site, answer, others, context)
        if not counted:
            return None
        # The others' patterns are most of a table, and need not be stored for every site.
        own = {iri: x for iri, x in counted.resources.items() if others.resources.get(iri) is not x}
        return FindingTable(counted.row_type, counted.frame, own)

    counted = (
        result.runner.run_cached(["count", result, context, key], stage) if len(others) else None
    )
    if not counted:
        return answer
    whole = FindingTable.concat([answer.findings, counted, others.take(slice(0))])
    return replace(answer, findings=whole.sort("rank", "iri"))


def _subjects(findings: Findings) -> pl.Series:
    """A text for what each finding is evidence on."""
    subjects = findings.row_type.subjects(findings)
    return pl.Series([" ".join([x.iri for x in subject]) for subject in subjects], dtype=pl.String)


def whole_lists(own: SiteResults) -> dict[str, pl.DataFrame]:
    """The lists that a report links, by file name."""
    files = file_names(own.results)
    return {
        f"{files[name]}.csv": result.listing.filter(~disclosure.withheld(result))
        for name, result in own.results.items()
        if result.procedure.has_whole_list
    }


def _data_hash(site: Site) -> str:
    """A hash of the data, so that publishers who name no IRI do not collide."""
    table, summary = site.table, sha256()
    for attribute in table.schema:
        summary.update(repr((attribute.name, attribute.categories)).encode())
        summary.update(table.values(attribute.name).astype("<f8").tobytes())
    if table.weights is not None:
        summary.update(table.weights.astype("<i8").tobytes())
    if site.has_log:
        summary.update(repr((site.log.classes, site.log.per_unit)).encode())
        for numbers in (site.log.ticks, site.log.codes, site.log.starts):
            summary.update(numbers.astype("<i8").tobytes())
    return summary.hexdigest()[:24]


def _now() -> datetime:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise FourfoldError(f"SOURCE_DATE_EPOCH is {epoch!r}, not a number of seconds.") from None
    return moment.replace(microsecond=0)
