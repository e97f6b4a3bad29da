"""The files of a website: local reports, the global report, and the page for queries."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import polars as pl
from pyoxigraph import Literal, NamedNode

from fourfold.grammar.errors import unknown
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.comparison import SiteComparison
from fourfold.ontology.comparisons import CountRequest
from fourfold.ontology.file_names import (
    CATALOG_FILE,
    CHANGES_FILE,
    EDITIONS_FILE,
    FEED_FILE,
    GLOBAL_FILE,
    REPORT_FILE,
    REQUEST_FILE,
    file_names,
)
from fourfold.ontology.records import Report
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import ONTOLOGY, PREFIXES, SHAPES, UNNAMED, definition
from fourfold.reports.editions import files as editions
from fourfold.reports.folder import Files
from fourfold.reports.frame_text import to_csv
from fourfold.reports.levels import level_table
from fourfold.reports.overview import Overview
from fourfold.reports.pages import render
from fourfold.reports.query_page import deflate, query_files
from fourfold.reports.summary import Summary, summarise
from fourfold.runtime.memory import free_recent_cycles


@dataclass(frozen=True)
class Provenance:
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
    files: Files
    """By path."""
    table: pl.DataFrame
    """A row for each pattern that is compared."""


def website(
    published: Iterable[tuple[Report, bytes]], provenance: Provenance | None = None
) -> Website:
    """The website of some reports, each of which comes with its Turtle.

    Reports without a ``provenance`` are those of one study, and have counted all that they can.
    """
    given = provenance or Provenance()
    found = sorted(_packed(published), key=lambda x: _reading_order(x[0]))
    reports, packed = [x for x, _ in found], {x.iri: y for x, y in found}
    names, title = _names(reports), given.title or _title(reports)
    folders = list(file_names(names).values())
    by_folder, summaries = dict(zip(folders, reports, strict=True)), list(map(summarise, reports))
    files: dict[str, bytes | Callable[[], bytes]] = {x: definition(x) for x in (ONTOLOGY, SHAPES)}
    files[CATALOG_FILE] = _catalog(title, by_folder, given.pages).encode()
    comparison = _comparison(reports, packed.values(), names, given)
    whole = comparison.global_report(title, given.failures)
    files[GLOBAL_FILE] = turtle = to_turtle(whole)
    if request := provenance and comparison.request():
        files[REQUEST_FILE] = to_turtle(request)
    overview = Overview(whole, comparison.topics, reports, folders, summaries)
    files["comparison.csv"] = to_csv(table := overview.table()).encode()
    if overview.levels:
        files["levels.csv"] = to_csv(level_table(overview.levels, names)).encode()
    files["index.html"] = render(
        "global.html",
        report=reports[0],
        overview=overview,
        owed=_owed(request, reports) if request else {},
        has_feed=(has_feed := any(x.edition for x in reports)),
    )
    if has_feed:
        files[FEED_FILE] = editions.feed(title, f"{min(packed)}/feed", by_folder)
    if not provenance and any(x.earlier for x in reports):
        files[EDITIONS_FILE] = editions.catalog(by_folder)
    graphs = {iri: x.deflated for iri, x in packed.items()} | {whole.iri: deflate(turtle)}
    files |= query_files(by_folder, graphs)
    for (folder, report), summary in zip(by_folder.items(), summaries, strict=True):
        files[f"{folder}/{REPORT_FILE}"] = partial(zlib.decompress, graphs[report.iri])
        page = partial(_local_page, report, summary, len(reports) == 1, bool(provenance))
        files[f"{folder}/index.html"] = page
        if report.revises:
            files[f"{folder}/{CHANGES_FILE}"] = partial(editions.changes_csv, report)
    return Website(files, table)


class _Packed(NamedTuple):
    """A report's Turtle, as it waits to be written."""

    deflated: bytes
    checksum: bytes

    @classmethod
    def of(cls, turtle: bytes) -> Self:
        return cls(deflate(turtle), sha256(turtle).digest())


def _packed(published: Iterable[tuple[Report, bytes]]) -> list[tuple[Report, _Packed]]:
    with ThreadPoolExecutor(1) as beside:  # Compression runs on another core meanwhile.
        waiting = [(report, beside.submit(_Packed.of, turtle)) for report, turtle in published]
    return [(report, x.result()) for report, x in waiting]


def _local_page(report: Report, summary: Summary, alone: bool, is_copy: bool) -> bytes:
    free_recent_cycles()
    if is_copy:  # A copy comes without the lists that lie beside the original.
        report = replace(report, answers=tuple(replace(x, whole_list=None) for x in report.answers))
    has_archive = bool(report.edition) and not is_copy
    return render(
        "local.html", report=report, summary=summary, alone=alone, has_archive=has_archive
    )


def _comparison(
    reports: Sequence[Report], packed: Iterable[_Packed], names: Sequence[str], given: Provenance
) -> SiteComparison:
    """The reports compared, under an IRI that is a hash of all that goes into the result."""
    stamp = sha256(repr((given.title, *given.failures, given.alignments)).encode())
    for turtle in packed:
        stamp.update(turtle.checksum)
    alignments = {
        reports[names.index(_known(x, names))].iri: y for x, y in given.alignments.items()
    }
    return SiteComparison(reports, names, f"{UNNAMED}{stamp.hexdigest()[:24]}/global", alignments)


def _owed(request: CountRequest, reports: Sequence[Report]) -> dict[int, int]:
    """By the position of each site that has counts to give, how many."""
    counts = Counter[str]()
    for part in request.parts:
        counts.update(dict.fromkeys(part.open_at, sum(map(len, part.examples))))
    return {i: counts[x.iri] for i, x in enumerate(reports) if x.iri in counts}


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
