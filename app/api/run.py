"""The main job: every question at every site, and a website of reports."""

from pathlib import Path

from fourfold.api.inputs import File
from fourfold.api.reporting import website_files
from fourfold.api.study import Study, StudySource
from fourfold.kb.sites.publishing import study_reports
from fourfold.kb.study import ask_all
from fourfold.reports.folder import reserved
from fourfold.runtime.memory import no_cycle_collection
from fourfold.runtime.runner import open_runner


def run(
    study: StudySource,
    out: File,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
    validate: bool = False,
) -> Path:
    """Run a study, write its website into a folder, and return the path of the front page.

    ``study`` is a TOML file, a folder that holds ``study.toml``, a dict of the same form whose
    tables and logs may be frames, or just a frame. The folder is replaced in one step, so a run
    that fails leaves an earlier website as it was. Only what has changed since earlier runs is
    done, unless ``cache`` is false. With ``scheduler``, the address of a Dask scheduler, its
    workers do the mining. With ``validate``, each report is held against the SHACL shapes first.
    None of the three changes the website.
    """
    asked = Study(study)
    with reserved(Path(out)) as replace, open_runner(threads, scheduler, cache) as runner:
        results = ask_all(asked.sites(), asked.questions, runner, asked.origin)
        with no_cycle_collection():
            replace(
                website_files(results, study_reports(asked.metadata(results), results), validate)
            )
    return Path(out, "index.html")
