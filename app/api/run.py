"""The main job: every question at every site, and a website of reports."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from fourfold.api.editions import Edition, EditionPlan, plan
from fourfold.api.options import File, Scheduler, Threads, UseCache, takes
from fourfold.api.reporting import website_files
from fourfold.api.stored_site import StoredSite, stored_sites
from fourfold.api.study import Study
from fourfold.api.study_file import StudySource
from fourfold.grammar.errors import at
from fourfold.inputs.files.text import read_bytes
from fourfold.inputs.settings import Option
from fourfold.kb.editions.succession import Succession
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import HANDFUL
from fourfold.kb.sites.disclosure import splits_told
from fourfold.kb.sites.earlier import Told
from fourfold.kb.sites.publishing import Publication, SiteResults, own_reports, with_panels
from fourfold.kb.summaries.citations import not_found
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.reports.folder import manifest, reserved
from fourfold.runtime.memo import remember
from fourfold.runtime.memory import no_cycle_collection
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner, open_runner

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
    tables and logs may be frames, or just a frame. A run on changed data adds an edition, which
    says what has changed, and one on the same data replaces the latest. The folder is replaced in
    one step, so a run that fails leaves it as it was. Work that earlier runs have done is reused,
    unless ``cache`` is false. With ``scheduler``, the address of a Dask scheduler, its workers do
    the mining. With ``validate``, each report is held against the SHACL shapes first. None of the
    three changes the website. Requests that the website has answered stay answered.
    """
    write_website(study, Path(out), None, threads, scheduler, cache, validate)
    return Path(out, "index.html")


def page_to_read(front_page: Path) -> Path:
    """The page that a reader of a website should open: with one site, that site's own."""
    own = [x for x in manifest(front_page.parent) if x.endswith("/index.html")]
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
        requests = _stored_requests(out)
        if request and request not in requests.values():
            requests[f"{_REQUESTS}/{len(requests) + 1}.ttl"] = request
        planned, published = next_editions(asked, out, runner, requests)
        archives = {name: x.archive for name, x in planned.editions.items()}
        remember.clear()  # The pages of many sites need the memory.
        with no_cycle_collection():
            # Answers repeat patterns that came from outside.
            files = website_files(published, validate or bool(requests), archives, _kept(planned))
            replace({**files, **requests})
    _tell(published)
    for message in unfound_citations(asked, published):
        log.warning("%s", message)
    return published


def next_editions(
    study: Study, out: Path, runner: Runner, requests: Mapping[str, bytes] | None = None
) -> tuple[EditionPlan, list[Publication]]:
    """What a run into a folder would publish. A site whose edition waits has no report."""
    knowledge, stored = study.read_knowledge(), stored_sites(out, runner)
    study.earlier_units = lambda: {x: y for own in stored.values() for x, y in own.units.items()}
    study.may_lack = lambda column: any(x.has_had(column) for x in stored.values())
    planned = plan(study, sites := study.read(knowledge.columns), stored)
    sites = study.with_knowledge(planned.with_kept_bins(sites, study), knowledge)
    editions, metadata = planned.editions, study.metadata([SiteResults(x, {}) for x in sites])
    if not (ready := [x for x in sites if editions[x.name].step is not Succession.WAITS]):
        return planned, []
    summaries = {x: study.summary(x) for x in (None, *editions)}
    results = study.ask(ready, runner)
    answered = {x.name: _earlier_answers(editions[x.name], x, bool(requests)) for x in ready}
    given = {
        x.name: Told(
            [y for own in answered[x.name] for y in splits_told(own.findings, x)],
            editions[x.name].earlier(x),
        )
        for x, _ in results
    }
    with no_cycle_collection():
        own = own_reports(metadata, results, given, {name: x.iri for name, x in editions.items()})
        published = with_panels([editions[x.own.site.name].compared(x) for x in own])
        if requests or any(answered.values()):
            from fourfold.kb.sites.second_round import read_request, with_answers  # Slow to import.

            asked = []
            for name, turtle in (requests or {}).items():
                with at(out / name):
                    asked.append(read_request(turtle))
            published = [with_answers(x, asked, answered[x.own.site.name]) for x in published]
        tracked = {x.own.site.name: editions[x.own.site.name].tracked(x) for x in published}
        return planned, [
            editions[name].summarised(x, [summaries[None], summaries[name]])
            for name, x in tracked.items()
        ]


def unfound_citations(study: Study, published: Sequence[Publication]) -> Iterator[str]:
    """A message for each formula of a summary that the reports have no finding on."""
    reports = {x.own.site.name: x.report for x in published}
    for site in (None, *reports) if reports else ():
        if written := study.summary(site):
            yield from not_found(written, [reports[site]] if site else [*reports.values()])


def _stored_requests(out: Path) -> dict[str, bytes]:
    """By path, the requests that a website has answered, the oldest first."""
    paths = sorted(
        (x for x in out.glob(f"{_REQUESTS}/*.ttl") if x.stem.isdecimal()), key=lambda x: int(x.stem)
    )
    return {f"{_REQUESTS}/{i}.ttl": read_bytes(x) for i, x in enumerate(paths, 1)}


def _earlier_answers(edition: Edition, site: Site, has_requests: bool) -> list[RequestedAnswer]:
    """The answers in the report that is replaced, if that was at the same level of disclosure."""
    if not (stored := edition.stored) or not stored.has_answers:
        return []
    report, level = stored.latest, site.disclosure
    if edition.step is Succession.REPLACES and (report.disclosure or level) is level:
        return [x for x in report.answers if isinstance(x, RequestedAnswer)]
    if not has_requests:
        log.warning(
            "The requests that %s has answered are not kept. Answer them again.", stored.folder
        )
    return []


def _kept(planned: EditionPlan) -> list[StoredSite]:
    """The sites whose reports stay as they are, with a warning for each."""
    waiting = {
        x: y.stored for x, y in planned.editions.items() if y.step is Succession.WAITS and y.stored
    }
    for name, stored in waiting.items():
        log.warning(
            "%s: the next edition waits, since the data may differ from that of edition %d in "
            "fewer than five rows or cases, which the two reports would give away.",
            name,
            stored.number,
        )
    for stored in planned.absent:
        log.warning("The study has no site for %s. Its editions are kept.", stored.folder)
    return [*waiting.values(), *planned.absent]


def _tell(published: Sequence[Publication]) -> None:
    """What has changed. Of many sites, only the first line."""
    for report in (x.report for x in published if x.draft.news):
        first, *lines = (report.news or "").split("\n")
        log.info("%s, %s. %s", report.data_set.label, report.edition_label, first)
        for line in lines if len(published) <= HANDFUL else ():
            log.info("- %s", line)
        for x in (y for own in report.summaries for y in own.citations if y.has_lapsed):
            log.warning(
                "%s: the summary cites what no longer holds: %s", report.data_set.label, x.formula
            )
