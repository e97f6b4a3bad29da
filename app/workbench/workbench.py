"""A study that stays open. Its files are the only store: all else here is made again from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import count
from pathlib import Path

from fourfold.api.study import Study
from fourfold.grammar.errors import unknown
from fourfold.inputs.files.text import read_text
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.publishing import Publication, SiteResults, publish_site
from fourfold.kb.study import SUGGESTIONS
from fourfold.ontology.file_names import file_names
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.individuals import Disclosure
from fourfold.reports.files import replace_file
from fourfold.reports.summary import Summary, summarise
from fourfold.runtime.memory_runner import MemoryRunner
from fourfold.workbench.editing import edit
from fourfold.workbench.study_text import with_knowledge_file

_ROOM = 600
"""How many findings of a question a page lists, and each group's leader. Its CSV has all."""


@dataclass(frozen=True, eq=False)
class UndisclosedReport:
    """One site's report under some knowledge, with nothing withheld. It never leaves the site."""

    asked: SiteResults
    published: Publication

    @property
    def site(self) -> Site:
        return self.asked.site

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.published.report)


class OpenStudy:
    """A study's settings and data as they were at one moment."""

    def __init__(self, study: Study, runner: MemoryRunner) -> None:
        self.study, self._runner = study, runner
        self._read = lru_cache(2)(study.read)
        self._formulas = lru_cache(2)(FormulaRecords)
        self.reading = lru_cache(8)(self._reading)

    @cached_property
    def _plain(self) -> list[Site]:
        return self.study.read()

    @cached_property
    def folders(self) -> dict[str, str]:
        """By its folder in a website, the name of each site."""
        return {y: x for x, y in file_names([x.name for x in self._plain]).items()}

    def sites(self, text: str) -> list[Site]:
        """The sites with the knowledge in a text. Only a column that they lack is read for it."""
        origin = self.study.knowledge_file or "knowledge"
        knowledge, schema = (
            Knowledge.parse(text.split("\n"), f"{origin}, line"),
            self._plain[0].table.schema,
        )
        further = tuple(x for x in knowledge.columns if x not in schema)
        return self.study.with_knowledge(self._read(further) if further else self._plain, knowledge)

    def results(self, sites: Sequence[Site]) -> list[SiteResults]:
        return self.study.ask(sites, self._runner)

    def _reading(self, folder: str, text: str) -> UndisclosedReport:
        if folder not in self.folders:
            raise unknown("site", folder, self.folders)
        (site,) = (x for x in self.sites(text) if x.name == self.folders[folder])
        (asked,) = self.results([replace(site, disclosure=Disclosure.OPEN)])
        shown = {name: x for name, x in asked.results.items() if name != SUGGESTIONS}
        published = publish_site(
            self.study.metadata([SiteResults(x, {}) for x in self._plain]),
            SiteResults(asked.site, shown),
            formulas=self._formulas(site.table.schema),
            room=_ROOM,
        )
        return UndisclosedReport(asked, published)


class Workbench:
    """A study file, which is read again whenever it or its data has changed."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self.path, self._runner = path, MemoryRunner(threads, cache=True)
        self._open: tuple[object, OpenStudy] | None = None

    @property
    def open(self) -> OpenStudy:
        study = Study(self.path)
        if not self._open or self._open[0] != _stamp(study):
            self._open = _stamp(study), OpenStudy(study, self._runner)
        self._open[1].study = study  # It may name another knowledge file.
        return self._open[1]

    @property
    def text(self) -> str:
        """The knowledge as it is now."""
        study = Study(self.path)
        lines = study.settings.knowledge or ()
        return read_text(study.knowledge_file) if study.knowledge_file else "\n".join(lines)

    @property
    def version(self) -> str:
        """Differs after any change to the study, its data or its knowledge."""
        return sha256(ascii((_stamp(Study(self.path)), self.text)).encode()).hexdigest()[:16]

    def reading(self, folder: str) -> UndisclosedReport:
        return self.open.reading(folder, self.text)

    def change_knowledge(self, change: Callable[[str], str]) -> None:
        """Change the knowledge file, unless the study would then not run."""

        def checked(text: str) -> str:
            self.open.sites(changed := change(text))
            return changed

        checked(self.text)
        edit(Study(self.path).knowledge_file or self._start_file(), checked)

    def change_study(self, change: Callable[[str], str]) -> None:
        """Change the study file, unless it would then not run."""

        def checked(text: str) -> str:
            tried = OpenStudy(Study(self.path, changed := change(text)), self._runner)
            tried.reading(next(iter(tried.folders)), self.text)
            self._open = _stamp(tried.study), tried
            return changed

        edit(self.path, checked)

    def _start_file(self) -> Path:
        """Give the study a knowledge file, with any lines that it held itself."""
        names = (f"knowledge-{i}.txt" if i > 1 else "knowledge.txt" for i in count(1))
        path = next(x for x in map(self.path.with_name, names) if not x.exists())
        replace_file(path, (self.text + "\n").lstrip("\n").encode(), lambda _: False)
        edit(self.path, lambda text: with_knowledge_file(text, path.name))
        return path


def _stamp(study: Study) -> object:
    """All that decides what is read and asked."""
    stats = (x.stat() if x.exists() else None for x in study.files)
    keys = study.settings.model_dump(exclude={"knowledge"})
    return keys, study.questions, [x and (x.st_mtime_ns, x.st_size) for x in stats]
