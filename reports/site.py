"""The files of a site. Pages are made from the reports' triples, and from nothing else."""

import gc
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from urllib.parse import urlsplit

import polars as pl
from pyoxigraph import Literal, NamedNode

from fourfold.grammar.errors import at, unknown
from fourfold.kb.publishing import file_names
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.comparing import Comparer
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.mapping import to_turtle
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import (
    CATALOG_FILE,
    GLOBAL_FILE,
    ONTOLOGY,
    PREFIXES,
    REPORT_FILE,
    SHAPES,
    UNNAMED,
    definition,
)
from fourfold.reports.overview import Overview
from fourfold.reports.pages import render
from fourfold.reports.query_page import query_files
from fourfold.reports.summary import summarise
from fourfold.reports.tables import to_csv
from fourfold.runtime import progress

REQUEST_FILE = "request.ttl"


@dataclass(frozen=True)
class Gathering:
    """What a global report knows beyond the reports, when those come from elsewhere."""

    title: str | None = None
    failures: Sequence[tuple[str, str]] = ()
    """Each source that is missing, with the reason."""
    pages: Mapping[str, str] = field(default_factory=dict)
    """By a report's IRI, the address at which its publisher shows it."""
    alignments: Mapping[str, Alignment] = field(default_factory=dict)
    """By the name of a site."""


@dataclass(frozen=True)
class Website:
    files: dict[str, bytes]
    """By path."""
    table: pl.DataFrame
    """A row for each pattern that is compared."""


def site_files(turtles: Mapping[str, bytes]) -> dict[str, bytes]:
    """A study's site, from each of its sites' reports in Turtle, by name."""
    return website(turtles).files


def website(turtles: Mapping[str, bytes], gathering: Gathering | None = None) -> Website:
    """Local reports and the global report of them all. Every report is validated."""
    with _without_collections():
        found = sorted(_read(turtles), key=lambda x: _reading_order(x[0]))
        reports = [report for report, _ in found]
        names = _names(reports)
        folders = list(file_names(names).values())
        files = {name: definition(name) for name in (ONTOLOGY, SHAPES)}
        summaries = list(map(summarise, reports))
        with progress.task("Writing pages", len(found)) as advance:
            for folder, (report, turtle), summary in zip(folders, found, summaries, strict=True):
                if gathering:  # A copy comes without the lists that lie beside the original.
                    report = replace(
                        report,
                        questions=tuple(replace(x, whole_list=None) for x in report.questions),
                    )
                files[f"{folder}/{REPORT_FILE}"] = turtle
                files[f"{folder}/index.html"] = render(
                    "local.html", report=report, summary=summary, alone=len(found) == 1
                )
                advance(1)
        gathered = gathering or Gathering()
        stamp = sha256(repr((gathered.title, *gathered.failures, gathered.alignments)).encode())
        for _, turtle in found:
            stamp.update(turtle)
        alignments = {
            reports[names.index(_known(x, names))].iri: y for x, y in gathered.alignments.items()
        }
        comparer = Comparer(reports, names, f"{UNNAMED}{stamp.hexdigest()[:24]}/global", alignments)
        title = gathered.title or _title(reports)
        overview = Overview(
            comparer.global_report(title, gathered.failures), reports, folders, summaries
        )
        files[GLOBAL_FILE] = to_turtle(overview.report)
        if request := gathering and comparer.request():  # A study has counted all that it can.
            files[REQUEST_FILE] = to_turtle(request)
        table = overview.table()
        files["comparison.csv"] = to_csv(table).encode()
        files["index.html"] = render(
            "global.html", report=reports[0], overview=overview, has_request=bool(request)
        )
        by_folder = dict(zip(folders, reports, strict=True))
        files[CATALOG_FILE] = _catalog(title, by_folder, gathered.pages).encode()
        graphs = {
            x: y for x, y in files.items() if x == GLOBAL_FILE or x.endswith(f"/{REPORT_FILE}")
        }
        return Website(files | query_files(by_folder, graphs), table)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Millions of small records would make the cycle collector most of the work."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _read(turtles: Mapping[str, bytes]) -> Iterator[tuple[Report, bytes]]:
    with progress.task("Validating reports", len(turtles)) as advance:
        for name, turtle in turtles.items():
            with at(f"the report of {name}"):
                report = read_report(turtle)
            yield report, turtle
            advance(1)


def _reading_order(report: Report) -> tuple[str, str]:
    """By name, with site 2 before site 10."""
    return re.sub(r"\d+", lambda x: x[0].zfill(12), report.data_set.label.casefold()), report.iri


def _names(reports: Sequence[Report]) -> list[str]:
    """Sites that two publishers call the same are told apart by their hosts, or by a number."""
    names = [x.data_set.label for x in reports]
    for marks in ([urlsplit(x.iri).hostname for x in reports], range(1, len(reports) + 1)):
        marked = [f"{name} ({mark})" for name, mark in zip(names, marks, strict=True)]
        uses, still = Counter(names), Counter(marked)
        names = [y if uses[x] > 1 == still[y] else x for x, y in zip(names, marked, strict=True)]
    return names


def _known(name: str, names: Sequence[str]) -> str:
    if name not in names:
        raise unknown("site in the alignment:", name, names)
    return name


def _title(reports: Sequence[Report]) -> str:
    titles = {x.title for x in reports}
    return titles.pop() if len(titles) == 1 else f"{len(reports)} sites compared"


def _catalog(title: str, reports: Mapping[str, Report], pages: Mapping[str, str]) -> str:
    """A DCAT catalogue. Its addresses are relative, so the folder can be put anywhere."""
    lines = [f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("dcat", "dcterms")]
    lines += ["", f"<catalog.ttl> a dcat:Catalog ; dcterms:title {Literal(title)} ."]
    for folder, report in reports.items():
        iri, file = NamedNode(report.iri), f"{folder}/{REPORT_FILE}"
        lines += [
            "",
            f"<catalog.ttl> dcat:dataset {iri} .",
            f"{iri} a dcat:Dataset ; dcterms:title {Literal(report.data_set.label)} ;",
            f"    dcat:landingPage <{folder}/index.html> ; dcat:distribution <{file}#turtle> .",
            f"<{file}#turtle> a dcat:Distribution ; dcat:downloadURL <{file}> ;",
            "    dcat:mediaType <https://www.iana.org/assignments/media-types/text/turtle> .",
        ]
        if report.iri in pages:
            lines.append(f"{iri} dcterms:source {NamedNode(pages[report.iri])} .")
    return "\n".join(lines) + "\n"
