"""A study that stays open. Its files are the only store: all else here is made again from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from fourfold.api.editions import Edition, EditionPlan, plan
from fourfold.api.run import next_editions
from fourfold.api.stored_site import stored_sites
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import Decision, Events, Item, Ruling, attributes_of, sides
from fourfold.grammar.judgements import Status
from fourfold.grammar.sentences import subject_words
from fourfold.inputs.files.text import read_text
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import firsts
from fourfold.kb.sites.imputation import imputed
from fourfold.kb.sites.publishing import Publication, SiteResults, publish_site
from fourfold.kb.study import SUGGESTIONS
from fourfold.ontology.file_names import file_names
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.items import ExceptionFinding
from fourfold.reports.files import replace_file
from fourfold.reports.folder import MANIFEST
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
    edition: Edition | None

    @property
    def site(self) -> Site:
        return self.asked.site

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.published.report)

    @cached_property
    def compared(self) -> Publication:
        """The report with what has changed since the website's edition before this data."""
        return self.edition.compared(self.published) if self.edition else self.published


class OpenStudy:
    """A study's settings and data as they were at one moment."""

    def __init__(self, study: Study, runner: MemoryRunner, out: Path) -> None:
        self.study, self._runner, self._out = study, runner, out
        self._read = lru_cache(2)(lambda columns: self._in_kept_bins(study.read(columns)))
        self._formulas = lru_cache(2)(FormulaRecords)
        self.reading, self.conflicts = lru_cache(8)(self._reading), lru_cache(8)(self._conflicts)

    @cached_property
    def _fresh(self) -> list[Site]:
        return self.study.read()

    @cached_property
    def _plain(self) -> list[Site]:
        return self._in_kept_bins(self._fresh)

    @cached_property
    def _plan(self) -> EditionPlan:
        try:
            return plan(self.study, self._fresh, stored_sites(self._out, self._runner))
        except FourfoldError:  # The website is another study's. Publishing says so.
            return EditionPlan({})

    def _in_kept_bins(self, sites: Sequence[Site]) -> list[Site]:
        return self._plan.with_kept_bins(sites, self.study)

    def folder(self, asked: str) -> str:
        """A lone site's page stays open when the site takes the name of another file."""
        return next(iter(self.folders)) if len(self.folders) == 1 else asked

    @cached_property
    def folders(self) -> dict[str, str]:
        """By its folder in a website, the name of each site."""
        return {y: x for x, y in file_names([x.name for x in self._plain]).items()}

    def sites(self, text: str) -> list[Site]:
        """The sites with the knowledge in a text. Only a column that they lack is read for it."""
        knowledge, schema = self.knowledge(text), self._plain[0].table.schema
        further = tuple(x for x in knowledge.columns if x not in schema)
        return self.study.with_knowledge(self._read(further) if further else self._plain, knowledge)

    def knowledge(self, text: str) -> Knowledge:
        return Knowledge.parse(
            text.split("\n"), f"{self.study.knowledge_file or 'knowledge'}, line"
        )

    def idle(self, text: str) -> dict[Item, str]:
        """The lines in a text that are about a column which the data lacks, with that column."""
        return self.study.idle(self.knowledge(text), self.sites(text)[0].table.schema)

    def refuse_unknown_columns(self, text: str, changed: str) -> None:
        """Only a line that was there before, or that concludes one, may name a lost column."""
        idle = self.idle(changed)
        for item in idle.keys() - self.knowledge(text).places.keys():
            if not (isinstance(own := item.formula, Decision) and own.ruling is Ruling.CONCLUDE):
                raise unknown("column", idle[item], self.sites(text)[0].table.schema.positions)

    def next_reports(self) -> tuple[EditionPlan, list[Publication]]:
        """What publishing would write."""
        return next_editions(Study(Path(self.study.origin)), self._out, self._runner)

    def results(self, sites: Sequence[Site]) -> list[SiteResults]:
        return self.study.ask(sites, self._runner)

    def _conflicts(self, folder: str, text: str) -> dict[str, dict[object, str]]:
        """At each site but one, the groups in conflict under some knowledge, in words."""
        others = (x for x in self.sites(text) if x.name != self.folders[folder])
        sites = list(map(_undisclosed, others))
        return {x.site.name: dict(_in_conflict(x)) for x in (self.results(sites) if sites else ())}

    def _reading(self, folder: str, text: str) -> UndisclosedReport:
        if folder not in self.folders:
            raise unknown("site", folder, self.folders)
        (site,) = (x for x in self.sites(text) if x.name == self.folders[folder])
        (asked,) = self.results([_undisclosed(site)])
        shown = {name: x for name, x in asked.results.items() if name != SUGGESTIONS}
        published = publish_site(
            self.study.metadata([SiteResults(x, {}) for x in self._plain]),
            SiteResults(asked.site, shown),
            formulas=self._formulas(site.table.schema),
            room=_ROOM,
        )
        return UndisclosedReport(asked, published, self._plan.editions.get(site.name))


class Workbench:
    """A study file, which is read again whenever it or its data has changed."""

    def __init__(self, path: Path, threads: int | None = None, out: Path | None = None) -> None:
        """``out`` is the folder of its website."""
        self.path, self._runner = path, MemoryRunner(threads, cache=True)
        self.out = (out or path.with_name("site")).absolute()
        self._open: tuple[object, OpenStudy] | None = None

    @property
    def open(self) -> OpenStudy:
        study = self._study()
        if not self._open or self._open[0] != self._state(study):
            self._open = self._state(study), OpenStudy(study, self._runner, self.out)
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
        return self.open.reading(self.open.folder(folder), self.text)

    def change_knowledge(self, change: Callable[[str], str]) -> None:
        """Change the knowledge file, unless the study would then not run."""

        def checked(text: str) -> str:
            self.open.refuse_unknown_columns(text, changed := change(text))
            return changed

        checked(self.text)
        edit(Study(self.path).knowledge_file or self._start_file(), checked)

    def change_study(self, change: Callable[[str], str]) -> None:
        """Change the study file, unless it would then not run."""

        def checked(text: str) -> str:
            tried = OpenStudy(self._study(changed := change(text)), self._runner, self.out)
            tried.reading(next(iter(tried.folders)), self.text)
            self._open = self._state(tried.study), tried
            return changed

        edit(self.path, checked)

    def _study(self, text: str | None = None) -> Study:
        """No column that has gone keeps the expert from the lines that name it."""
        study = Study(self.path, text)
        study.may_lack = lambda column: True
        return study

    def _state(self, study: Study) -> object:
        manifest = self.out / MANIFEST
        return _stamp(study), manifest.exists() and manifest.read_bytes()

    def _start_file(self) -> Path:
        """Give the study a knowledge file, with any lines that it held itself."""
        names = (f"knowledge-{i}.txt" if i > 1 else "knowledge.txt" for i in count(1))
        path = next(x for x in map(self.path.with_name, names) if not x.exists())
        replace_file(path, (self.text + "\n").lstrip("\n").encode(), lambda _: False)
        edit(self.path, lambda text: with_knowledge_file(text, path.name))
        return path


def _undisclosed(site: Site) -> Site:
    """A site with the rows that its website counts, so that both have the same findings."""
    return replace(imputed(site), disclosure=Disclosure.OPEN)


def _in_conflict(own: SiteResults) -> Iterator[tuple[object, str]]:
    """The attributes and the sentence of each leader that goes against the knowledge."""
    for name, result in own.results.items():
        if not getattr(kind := result.procedure.finding_type, "is_decided_on", False):
            continue
        findings, unjudged = (
            result.findings,
            Status.CONFLICT if kind is ExceptionFinding else Status.NEW,
        )
        statuses = findings.column("status").cast(pl.String).fill_null(unjudged.value)
        rows = np.flatnonzero((statuses == Status.CONFLICT.value).to_numpy() & firsts(findings))
        for subject in filter(None, result.procedure.subjects(result, result.judgement.take(rows))):
            words = subject_words(subject, own.site.table.schema)
            names = (
                subject
                if isinstance(subject, Events)
                else frozenset(attributes_of(*sides(subject)))
            )
            yield (name, names), words[0].upper() + words[1:]


def _stamp(study: Study) -> object:
    """All that decides what is read and asked."""
    stats = (x.stat() if x.exists() else None for x in study.files)
    keys = study.settings.model_dump(exclude={"knowledge"})
    return keys, study.questions, [x and (x.st_mtime_ns, x.st_size) for x in stats]
