"""Several publishers: a global report from their addresses, and the second round."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fourfold.api.inputs import File
from fourfold.api.listing import Listing
from fourfold.api.reporting import publish
from fourfold.api.run import mine_study, working
from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.text import read_bytes
from fourfold.inputs.settings import Settings, read_toml
from fourfold.kb.publishing import file_names
from fourfold.kb.sites.alignment import Alignment, AlignSettings
from fourfold.kb.sites.answering import answered, read_request
from fourfold.kb.sites.matching import outcome_of
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.comparisons import RequestedQuestion
from fourfold.ontology.mapping import to_triples, to_turtle
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import GLOBAL_FILE, REPORT_FILE
from fourfold.reports.folder import foreign_files, replace_folder
from fourfold.reports.site import REQUEST_FILE, Gathering, Website, website
from fourfold.runtime.progress import log
from fourfold.web import fetch
from fourfold.web.harvest.reports import Failure, Harvest, harvest


@dataclass(frozen=True, repr=False, eq=False)
class Published(Listing):
    """What was written into a site, and where its front page is."""

    page: Path
    frame: pl.DataFrame
    turtle: bytes
    failures: tuple[Failure, ...] = ()
    """The sources that are missing from it."""

    def to_polars(self) -> pl.DataFrame:
        return self.frame

    def to_turtle(self) -> str:
        return self.turtle.decode()


class _Aligned(Settings):
    align: AlignSettings


class _Alignments(Settings):
    sites: dict[str, _Aligned]


def compare(
    *sources: File,
    out: File,
    title: str | None = None,
    align: File | Mapping[str, Any] | None = None,
    limits: fetch.FetchLimits | None = None,
) -> Published:
    """Write a global report from published reports alone, with a row for each pattern.

    Sources are folders, files, addresses or SPARQL endpoints. One that is down or invalid is named
    on the page and in ``failures``. ``align`` holds a ``[sites.NAME.align]`` for each site that
    published in terms of its own.
    """
    alignments = _alignments(align)
    foreign_files(Path(out))
    for source in (Path(x) for x in sources if not fetch.is_url(x)):
        inside = source.resolve().is_relative_to(Path(out).resolve())
        if inside and any(Path(out).glob("*/*.csv")):
            raise FourfoldError(
                f"{source} is a study's own site, and would be replaced. Name another folder."
            )
    found = harvest(sources, limits or fetch.FetchLimits())
    site = harvested_site(found if found.reports else found.whole(), title, alignments)
    replace_folder(Path(out), site.files)
    for failure in found.failures:
        log.warning("Missing from the report: %s", failure)
    return Published(Path(out, "index.html"), site.table, site.files[GLOBAL_FILE], found.failures)


def harvested_site(
    found: Harvest, title: str | None = None, alignments: Mapping[str, Alignment] | None = None
) -> Website:
    failures = sorted(
        {
            (x.source if fetch.is_url(x.source) else Path(x.source).name, x.reason)
            for x in found.failures
        }
    )
    pages = {x.iri: x.page for x in found.reports if x.page}
    gathering = Gathering(title, failures, pages, alignments or {})
    return website({x.iri: x.turtle for x in found.reports}, gathering)


def _alignments(source: File | Mapping[str, Any] | None) -> dict[str, Alignment]:
    if source is None:
        return {}
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    settings = source if isinstance(source, Mapping) else read_toml(Path(source))
    with at(path):
        sites = _Alignments.check(settings).sites
    return {
        name: Alignment.read(x.align, path.parent if path else Path()) for name, x in sites.items()
    }


def answer(
    request: File,
    study: File,
    out: File,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Published:
    """Run a study as ``run`` does, and add to its reports the counts that a request asks for.

    ``request`` is the ``request.ttl`` of a global report, as a file or an address, or that
    report's folder. The result has a row for each answer. Only counts are published, and a pattern
    that would single out a few rows is refused as "too few rows".
    """
    with at(fetch.public(request) if fetch.is_url(request) else request):
        asked = read_request(_fetch(request))
    with working(Path(out), scheduler, cache):
        results, written = mine_study(Path(study), Path(out), threads)
        folders = file_names([x.site.name for x in results]).values()
        reports = [
            answered(report, own.site, asked, _earlier(Path(out, folder, REPORT_FILE), report))
            for own, folder, report in zip(results, folders, written, strict=True)
        ]
        publish(results, reports, Path(out))
    sections = [
        x for report in reports for x in report.questions if isinstance(x, RequestedQuestion)
    ]
    rows = [
        (x.data_set.label, x.pattern.text, outcome_of(x).value, *(x.table or [None] * 4), x.brief)
        for section in sections
        for x in section.findings
    ]
    columns = {
        **dict.fromkeys(["site", "pattern", "outcome"], pl.String),
        **dict.fromkeys("abcd", pl.Int64),
        "counts": pl.String,
    }
    frame = pl.DataFrame(rows, columns, orient="row")
    return Published(Path(out, "index.html"), frame, b"".join(map(to_turtle, sections)))


def _fetch(request: File) -> bytes:
    if not fetch.is_url(request):
        return read_bytes(Path(request, REQUEST_FILE) if Path(request).is_dir() else Path(request))
    text = os.fspath(request)
    address = (
        text
        if ".ttl" in text.rpartition("/")[2]
        else f"{text.removesuffix('index.html').rstrip('/')}/{REQUEST_FILE}"
    )
    return fetch.download(fetch.address(address), fetch.FetchLimits()).content


def _earlier(path: Path, report: Report) -> Report | None:
    """The report that this one replaces, if that was of the same data."""
    if not path.is_file():
        return None
    with at(path):
        earlier = read_report(read_bytes(path))
    if set(to_triples(earlier.data_set)) == set(to_triples(report.data_set)):
        return earlier
    log.warning("%s is of other data, so its answers to earlier requests are dropped.", path)
    return None
