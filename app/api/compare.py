"""Several publishers: a global report from their addresses, and the second round."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from fourfold.api.inputs import flattened
from fourfold.api.listing import Listing
from fourfold.api.options import File, Scheduler, Threads, UseCache, takes
from fourfold.api.run import write_website
from fourfold.api.study_file import StudySource
from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.text import read_bytes
from fourfold.inputs.settings import Option, Settings, read_toml
from fourfold.kb.sites.alignment import Alignment, AlignSettings
from fourfold.kb.sites.second_round import read_request
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.comparisons import CountRequest, RequestedAnswer
from fourfold.ontology.file_names import GLOBAL_FILE, REQUEST_FILE
from fourfold.ontology.turtle import to_turtle
from fourfold.ontology.vocabulary import licence_iri, publisher_iri
from fourfold.reports.folder import content, reserved
from fourfold.reports.plot import Plot
from fourfold.reports.website import Provenance, Website, website
from fourfold.runtime.memory import no_cycle_collection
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

    def plot(self) -> Plot:
        """Draw the sites side by side, as the front page does."""
        return Plot.of(read_bytes(self.page))


class _Aligned(Settings):
    align: AlignSettings


class _Alignments(Settings):
    sites: dict[str, _Aligned]


@takes()
def compare(
    *sources: File | Iterable[File],
    out: File,
    title: Annotated[str | None, Option("TEXT", "The title of the global report.")] = None,
    align: Annotated[
        File | Mapping[str, Any] | None,
        Option("FILE", "TOML that maps sites' own terms to shared ones."),
    ] = None,
    publisher: Annotated[str | None, Option("URL", "Where the result will be served.")] = None,
    licence: Annotated[str | None, Option("NAME", "Its licence, such as CC-BY-4.0.")] = None,
    limits: fetch.FetchLimits | None = None,
) -> Published:
    """Write a global report from published reports alone, with a row for each pattern.

    Sources are folders, files, addresses or SPARQL endpoints. One that is down or invalid is named
    on the page and in ``failures``. ``align`` holds a ``[sites.NAME.align]`` for each site that
    published in terms of its own. ``publisher`` and ``licence`` are those of the global report.
    """
    with at("publisher"):
        publisher = publisher and publisher_iri(publisher)
    with at("licence"):
        licence = licence and licence_iri(licence)
    given = Provenance(title, alignments=_alignments(align), publisher=publisher, licence=licence)
    named = flattened(sources)
    with reserved(Path(out)) as replace_files:
        for source in (Path(x) for x in named if not fetch.is_url(x)):
            inside = source.resolve().is_relative_to(Path(out).resolve())
            if inside and any(Path(out).glob("*/*.csv")):
                raise FourfoldError(
                    f"{source} is a study's own site, and would be replaced. Name another folder."
                )
        found = harvest(named, limits or fetch.FetchLimits())
        site = harvested_website(found if found.reports else found.whole(), given)
        replace_files(site.files)
    for failure in found.failures:
        log.warning("Missing from the report: %s", failure)
    return Published(
        Path(out, "index.html"), site.table, content(site.files[GLOBAL_FILE]), found.failures
    )


def harvested_website(found: Harvest, given: Provenance | None = None) -> Website:
    """The website of a global report on some harvested reports."""
    failures = sorted(
        {
            (x.source if fetch.is_url(x.source) else Path(x.source).name, x.reason)
            for x in found.failures
        }
    )
    pages = {x.iri: x.page for x in found.reports if x.page}
    with no_cycle_collection():
        reports = [(read_report(x.turtle), x.turtle) for x in found.reports]
        given = replace(given or Provenance(), failures=failures, pages=pages, listed=found.listed)
        return website(reports, given)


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


@takes()
def answer(
    request: File,
    study: StudySource,
    out: File,
    *,
    threads: Threads = None,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> Published:
    """Run a study as ``run`` does, and add to its reports the counts that a request asks for.

    ``request`` is the ``request.ttl`` of a global report, as a file or an address, or that
    report's folder. The result has a row for each answer. Only counts are published, and a pattern
    that would single out a few rows is withheld. The website keeps the request, so that later
    runs answer it too.
    """
    with at(fetch.public(request) if fetch.is_url(request) else request):
        asked = read_request(turtle := _fetch(request))
    published = write_website(study, Path(out), turtle, threads, scheduler, cache, validate=True)
    reports = (x.report for x in published)
    sections = [x for report in reports for x in report.answers if isinstance(x, RequestedAnswer)]
    frame = _answers_listed(sections, asked)
    return Published(Path(out, "index.html"), frame, b"".join(map(to_turtle, sections)))


def _answers_listed(sections: Iterable[RequestedAnswer], request: CountRequest) -> pl.DataFrame:
    """A row for each answer. Within a section they are in the order of the request."""
    asked = (x.pattern.iri for part in request.parts for table in part.examples for x in table)
    positions = {iri: i for i, iri in enumerate(dict.fromkeys(asked))}
    rows = [
        (x.data_set.label, x.pattern.text, outcome, *(x.table or [None] * 4), x.brief)
        for table in (section.findings for section in sections)
        for x, outcome in sorted(
            zip(table, table.row_type.outcomes(table), strict=True),
            key=lambda pair: positions.get(pair[0].pattern.iri, -1),
        )
    ]
    columns = {
        **dict.fromkeys(["site", "pattern", "outcome"], pl.String),
        **dict.fromkeys("abcd", pl.Int64),
        "counts": pl.String,
    }
    return pl.DataFrame(rows, columns, orient="row")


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
