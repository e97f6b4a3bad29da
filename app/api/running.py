"""The main job: every question at every site, and a site of reports."""

from collections.abc import Iterator
from pathlib import Path

from fourfold.api.inputs import File
from fourfold.api.reporting import publish, round_off
from fourfold.api.study import StudyFile
from fourfold.grammar.errors import at
from fourfold.kb.answers.base import Answer
from fourfold.kb.publishing import Imprint, Results, reports
from fourfold.miners.progress import log
from fourfold.ontology.records import Report
from fourfold.reports.folder import foreign_files


def run(study: File, out: File, *, threads: int | None = None) -> Path:
    """Run a study, write its site into a folder, and return the path of the front page.

    ``study`` is a TOML file, or a folder that holds ``study.toml``. The folder is replaced in one
    step, so a run that fails leaves an earlier site as it was.
    """
    results, written = mine_study(Path(study), Path(out), threads)
    publish(results, written, Path(out))
    return Path(out, "index.html")


def mine_study(
    study: Path, out: Path, threads: int | None
) -> tuple[list[Results], Iterator[Report]]:
    """Each site's answers, and its report."""
    file = StudyFile(study)
    foreign_files(out)  # A folder that will be refused is refused before the work.
    results = []
    for site in file.sites():
        sizes = {"rows": site.table.rows, "events": len(site.log)}
        told = ", ".join(f"{size:,} {noun}" for noun, size in sizes.items() if size)
        log.info("%s: %s.", site.name, told or "no data")
        answers: dict[str, Answer] = {}
        for name, question in file.questions.items():
            with at(f"{file.path}: questions.{name}"):
                answers[name] = question.answer(site, threads)
        results.append(round_off(site, answers))
    settings = file.study
    title = settings.title or ", ".join(x.site.name for x in results)
    imprint = Imprint(
        title, settings.publisher, settings.description, settings.credit, settings.noun
    )
    return results, reports(imprint, results)
