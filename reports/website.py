"""The files of a website: local reports, the global report, and the page for queries."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import polars as pl

from fourfold.grammar.errors import unknown
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.comparison import SiteComparison
from fourfold.kb.sites.translation import texts_in
from fourfold.ontology.comparisons import CountRequest
from fourfold.ontology.file_names import (
    CATALOG_FILE,
    CHANGES_FILE,
    EDITIONS_FILE,
    FEED_FILE,
    GLOBAL_FILE,
    KNOWLEDGE_PAGE,
    REPORT_FILE,
    REQUEST_FILE,
    file_names,
)
from fourfold.ontology.iris import part_iri, web_root
from fourfold.ontology.records import Report
from fourfold.ontology.resources import Iri
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import ONTOLOGY, SHAPES, UNNAMED, definition
from fourfold.reports.editions import files as editions
from fourfold.reports.folder import Files
from fourfold.reports.frame_text import to_csv
from fourfold.reports.knowledge_base.view import knowledge_page
from fourfold.reports.levels import level_table
from fourfold.reports.linked_data import catalog, signposts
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
    publisher: str | None = None
    licence: str | None = None
    listed: Collection[str] = ()
    """The IRIs of the global reports that the sources have."""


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
    by_folder, summaries = dict(zip(folders, reports, strict=True)), list(map(_summary, reports))
    files: dict[str, bytes | Callable[[], bytes]] = {x: definition(x) for x in (ONTOLOGY, SHAPES)}
    iri, publisher, licence = _identity(reports, packed.values(), provenance)
    comparison = SiteComparison(reports, names, iri, _alignments(reports, names, given))
    whole = comparison.global_report(title, given.failures)
    whole = replace(whole, publisher=publisher, licence=licence)
    files[CATALOG_FILE] = catalog(whole, by_folder, given.pages)
    files[GLOBAL_FILE] = turtle = to_turtle(whole)
    if request := provenance and comparison.request():
        files[REQUEST_FILE] = to_turtle(request)
    overview = Overview(whole, comparison.topics, comparison.with_shared_levels, folders, summaries)
    files["comparison.csv"] = to_csv(table := overview.table()).encode()
    if overview.levels:
        files["levels.csv"] = to_csv(level_table(overview.levels, names)).encode()
    files["index.html"] = render(
        "global.html",
        report=reports[0],
        overview=overview,
        is_one_study=not provenance,
        owed=_owed(request, reports) if request else {},
        has_knowledge=bool(comparison.items),
        has_feed=(has_feed := any(x.edition for x in reports)),
    )
    if comparison.items:
        files[KNOWLEDGE_PAGE] = render(
            "knowledge_base/page.html",
            report=reports[0],
            title=title,
            home="index.html" if len(reports) > 1 else f"{folders[0]}/index.html",
            base=knowledge_page(comparison.items, reports, names, folders),
        )
    if has_feed:
        files[FEED_FILE] = editions.feed(title, part_iri(min(packed), "feed"), by_folder)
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
    return Website(files if provenance else files | signposts(by_folder), table)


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


def _summary(report: Report) -> Summary:
    with _freeing_views(report):
        return summarise(report)


@contextmanager
def _freeing_views(report: Report) -> Iterator[None]:
    """A context after which a report's tables drop their cached views, since sites may be many."""
    yield
    for table in (x for answer in report.answers for x in answer.tables):
        table.drop_cached_views()


def _local_page(report: Report, summary: Summary, alone: bool, is_copy: bool) -> bytes:
    free_recent_cycles()
    if is_copy:  # A copy comes without the lists that lie beside the original.
        report = replace(report, answers=tuple(replace(x, whole_list=None) for x in report.answers))
    has_archive = bool(report.edition) and not is_copy
    with _freeing_views(report):
        return render(
            "local.html", report=report, summary=summary, alone=alone, has_archive=has_archive
        )


def _identity(
    reports: Sequence[Report], packed: Iterable[_Packed], provenance: Provenance | None
) -> tuple[str, Iri | None, Iri | None]:
    """The IRI, publisher and licence of a global report. The IRI hashes all that goes into it.

    Comparing just the sites of one study gives that study's own global report once more.
    """
    given = provenance or Provenance()
    inputs = given.title, *given.failures, given.alignments, given.publisher, given.licence
    checksums = b"".join(x.checksum for x in packed)
    stamp = sha256(repr(inputs).encode() + checksums).hexdigest()[:24]

    def iri_at(publisher: str | None) -> str:
        root = web_root(publisher)
        return f"{root}{GLOBAL_FILE}#{stamp}" if root else f"{UNNAMED}{stamp}/global"

    (publisher, licence), *others = {(x.publisher, x.licence) for x in reports}
    if others or (provenance and iri_at(publisher) not in given.listed):
        publisher, licence = (Iri(x) if x else None for x in (given.publisher, given.licence))
    return iri_at(publisher), publisher, licence


def _alignments(
    reports: Sequence[Report], names: Sequence[str], given: Provenance
) -> dict[str, Alignment]:
    """Those that the analyst gave, by the IRI of a report."""
    found = {}
    for name, alignment in given.alignments.items():
        texts = list(texts_in(report := reports[names.index(_known(name, names))]))
        found[report.iri] = alignment.facing(texts)
        found[report.iri].warn_if_idle(texts, name)
    return found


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
