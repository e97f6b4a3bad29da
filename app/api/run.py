"""The main job: every question at every site, and a site of reports."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import TypeVar

from fourfold.api.inputs import File
from fourfold.api.reporting import publish, round_off
from fourfold.api.study import StudyFile
from fourfold.grammar.errors import at
from fourfold.kb.answers.base import Answer, Site
from fourfold.kb.publishing import Imprint, Results, reports
from fourfold.kb.tasks import remembering
from fourfold.ontology.records import Report
from fourfold.reports.folder import foreign_files, reserved
from fourfold.runtime import cluster
from fourfold.runtime.cache import switched
from fourfold.runtime.jit import thread_count
from fourfold.runtime.progress import log

Job = TypeVar("Job")
Result = TypeVar("Result")


def run(
    study: File,
    out: File,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
) -> Path:
    """Run a study, write its site into a folder, and return the path of the front page.

    ``study`` is a TOML file, or a folder that holds ``study.toml``. The folder is replaced in one
    step, so a run that fails leaves an earlier site as it was. Only what has changed since earlier
    runs is mined, unless ``cache`` is false. With ``scheduler``, the address of a Dask scheduler,
    its workers do the mining. Neither changes the site.
    """
    with working(Path(out), scheduler, cache):
        results, written = mine_study(Path(study), Path(out), threads)
        publish(results, written, Path(out))
    return Path(out, "index.html")


@contextmanager
def working(out: Path, scheduler: str | None, cache: bool) -> Iterator[None]:
    """A run's surroundings. It has the folder to itself, since it may build on what is there."""
    with switched(cache), remembering(), reserved(out), cluster.connected(scheduler):
        yield


def mine_study(
    study: Path, out: Path, threads: int | None
) -> tuple[list[Results], Iterator[Report]]:
    """Each site's answers, and its report."""
    file = StudyFile(study)
    thread_count(threads)  # Refused even if the cache has every result.
    foreign_files(out)  # A folder that will be refused is refused before the work.
    sites = file.sites()
    answers = ask_all(file, sites, threads)
    results = _each(
        "Asking what follows", lambda x: round_off(x, answers[x], threads=threads), sites
    )
    settings = file.study
    called = f"{len(sites)} sites" if len(sites) > 3 else ", ".join(x.name for x in sites)
    title = settings.title or called
    imprint = Imprint(
        title, settings.publisher, settings.description, settings.credit, settings.noun
    )
    return results, reports(imprint, results)


def ask_all(
    file: StudyFile, sites: list[Site], threads: int | None
) -> dict[Site, dict[str, Answer]]:
    """Each site's answers, by the name of the question."""
    names = list(file.questions)

    def ask(job: tuple[Site, str]) -> Answer:
        site, name = job
        if name == names[0]:
            sizes = {"rows": site.table.rows, "events": len(site.log)}
            told = ", ".join(f"{size:,} {noun}" for noun, size in sizes.items() if size)
            log.info("%s: %s.", site.name, told or "no data")
        with at(f"{file.path}: questions.{name}"):
            return file.questions[name].answer(site, threads)

    asked = list(product(sites, names))
    answers = dict(zip(asked, _each("Asking questions", ask, asked), strict=True))
    return {site: {name: answers[site, name] for name in names} for site in sites}


def _each(description: str, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """One machine does one job at a time, with all its cores. A cluster does many at once."""
    workers = cluster.current.get()
    return list(workers.together(description, work, jobs) if workers else map(work, jobs))
