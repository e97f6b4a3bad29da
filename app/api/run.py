"""The main job: every question at every site, and a website of reports."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from fourfold.api.options import File, Scheduler, Threads, UseCache, takes
from fourfold.api.reporting import website_files
from fourfold.api.study import Study, StudySource
from fourfold.grammar.errors import at
from fourfold.inputs.files.text import read_bytes
from fourfold.inputs.settings import Option
from fourfold.kb.sites.publishing import Publication, ReportMetadata, SiteResults, publish_study
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.ontology.file_names import REPORT_FILE, file_names
from fourfold.reports.folder import MANIFEST, reserved
from fourfold.runtime.memory import no_cycle_collection
from fourfold.runtime.progress import log
from fourfold.runtime.runner import open_runner

_REQUESTS = "requests"
"""The folder in which a website keeps the requests that it has answered."""


@takes()
def run(
    study: StudySource,
    out: File,
    *,
    threads: Threads = None,
    scheduler: Scheduler = None,
    cache: UseCache = True,
    validate: Annotated[bool, Option("", "Validate each report against the SHACL shapes.")] = False,
) -> Path:
    """Run a study, write its website into a folder, and return the path of the front page.

    ``study`` is a TOML file, a folder that holds ``study.toml``, a dict of the same form whose
    tables and logs may be frames, or just a frame. The folder is replaced in one step, so a run
    that fails leaves an earlier website as it was. Only what has changed since earlier runs is
    done, unless ``cache`` is false. With ``scheduler``, the address of a Dask scheduler, its
    workers do the mining. With ``validate``, each report is held against the SHACL shapes first.
    None of the three changes the website. Requests that the website has answered stay answered.
    """
    write_website(study, Path(out), None, threads, scheduler, cache, validate)
    return Path(out, "index.html")


def page_to_read(front_page: Path) -> Path:
    """The page that a reader of a website should open: with one site, that site's own."""
    written = json.loads(front_page.with_name(MANIFEST).read_bytes())["files"]
    own = [x for x in written if x.endswith("/index.html")]
    return front_page.parent / own[0] if len(own) == 1 else front_page


def write_website(
    study: StudySource,
    out: Path,
    request: bytes | None,
    threads: int | None,
    scheduler: str | None,
    cache: bool,
    validate: bool,
) -> list[Publication]:
    """Run a study into a folder, with answers to its earlier requests and perhaps a further one."""
    asked = Study(study)
    with reserved(out) as replace, open_runner(threads, scheduler, cache) as runner:
        results = asked.ask(asked.sites(), runner)
        requests = _stored_requests(out)
        if request and request not in requests.values():
            requests[f"{_REQUESTS}/{len(requests) + 1}.ttl"] = request
        with no_cycle_collection():
            published = _answered(asked.metadata(results), results, requests, out)
            # Answers repeat patterns that came from outside.
            replace({**website_files(published, validate or bool(requests)), **requests})
    return published


def _stored_requests(out: Path) -> dict[str, bytes]:
    """By path, the requests that a website has answered, the oldest first."""
    paths = sorted(
        (x for x in out.glob(f"{_REQUESTS}/*.ttl") if x.stem.isdecimal()), key=lambda x: int(x.stem)
    )
    return {f"{_REQUESTS}/{i}.ttl": read_bytes(x) for i, x in enumerate(paths, 1)}


def _answered(
    metadata: ReportMetadata,
    results: Sequence[SiteResults],
    requests: Mapping[str, bytes],
    out: Path,
) -> list[Publication]:
    folders = file_names([x.site.name for x in results])
    paths = {name: Path(out, folder, REPORT_FILE) for name, folder in folders.items()}
    paths = {name: x for name, x in paths.items() if x.is_file() and _has_answers(x)}
    if not requests and not paths:
        return publish_study(metadata, results)
    from fourfold.kb.sites import second_round  # Slow to import.
    from fourfold.kb.sites.validate import read_report

    asked, earlier, given = [], {}, {}
    for name, turtle in requests.items():
        with at(out / name):
            asked.append(second_round.read_request(turtle))
    for site in (x.site for x in results if x.site.name in paths):
        with at(path := paths[site.name]):
            report = read_report(read_bytes(path))
        earlier[site.name] = own = second_round.earlier_answers(report, site, metadata.noun)
        given[site.name] = second_round.splits_given(own, site)
        if not own and not requests:
            log.warning(
                "%s is of other data, and its requests are not kept. Answer them again.", path
            )
    return [
        second_round.with_answers(x, asked, earlier.get(x.own.site.name, ()))
        for x in publish_study(metadata, results, given)
    ]


def _has_answers(report: Path) -> bool:
    """Whether a report that we wrote has a section of answers. This saves reading its triples."""
    return RequestedAnswer.rdf_types[0].encode() in read_bytes(report)
