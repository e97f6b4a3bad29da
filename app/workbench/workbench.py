"""A study that stays open. Its files are the only store: all else here is made again from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import count
from pathlib import Path

from fourfold.api.editions import Edition, EditionPlan, plan
from fourfold.api.layers import LayerReader, Layers
from fourfold.api.run import next_editions
from fourfold.api.stored_site import stored_sites
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError, require_known, unknown
from fourfold.grammar.formulas import Decision, Item, Ruling
from fourfold.kb.knowledge.instances import columns_for
from fourfold.kb.knowledge.layers import Layer
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.imputation import imputed
from fourfold.kb.sites.levels import Outcomes
from fourfold.kb.sites.publishing import (
    Publication,
    ReportMetadata,
    SiteResults,
    own_reports,
    publish_site,
    with_panels,
)
from fourfold.kb.study import SUGGESTIONS
from fourfold.ontology.file_names import file_names
from fourfold.ontology.individuals import Disclosure
from fourfold.reports.files import replace_file
from fourfold.reports.folder import MANIFEST
from fourfold.reports.summary import Summary, summarise
from fourfold.reports.tally import Tally
from fourfold.runtime.memory_runner import MemoryRunner
from fourfold.workbench.editing import edit
from fourfold.workbench.layer_choices import LayerChoice, layer_choices
from fourfold.workbench.outlook import SiteOutlook
from fourfold.workbench.study_text import with_files

_ROOM = 600
"""How many findings of a question a page lists, and each group's leader. Its CSV has all."""


@dataclass(frozen=True, eq=False)
class UndisclosedReport:
    """One site's report under some knowledge, with nothing withheld. It never leaves the site."""

    asked: SiteResults
    metadata: ReportMetadata
    edition: Edition | None

    @property
    def site(self) -> Site:
        return self.asked.site

    @cached_property
    def published(self) -> Publication:
        shown = {name: x for name, x in self.asked.results.items() if name != SUGGESTIONS}
        return publish_site(self.metadata, SiteResults(self.site, shown), room=_ROOM)

    @cached_property
    def tally(self) -> Tally:
        """That of the report, of which only the answers are made that a tally counts.

        Where nothing is withheld, they do not depend on the verdicts, beliefs and strata.
        """
        counted = {name: x for name, x in self.asked.results.items() if x.procedure.is_decided_on}
        own = SiteResults(replace(self.site, statements=()), counted)
        return Tally(publish_site(self.metadata, own, studied=Outcomes((), {}), room=_ROOM).report)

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
        self.reading, self.elsewhere = lru_cache(8)(self._reading), lru_cache(8)(self._elsewhere)
        self.sites = lru_cache(8)(self._sites)
        self.together = lru_cache(1)(self._together)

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

    def _sites(self, layers: Layers) -> list[Site]:
        """The sites with some knowledge. Only a column that they lack is read for it."""
        schema, models = self._plain[0].table.schema, [x.assets for x in self._plain]
        wanted = columns_for(layers.columns, models) if any(models) else layers.columns
        further = tuple(x for x in wanted if x not in schema)
        return self.study.with_knowledge(self._read(further) if further else self._plain, layers)

    def key(self, folder: str) -> str:
        """What the study calls the site of a folder."""
        require_known("site", [self.folder(folder)], self.folders)
        return self.study.key_of(self.folders[self.folder(folder)])

    def idle(self, folder: str, layers: Layers) -> dict[Item, str]:
        """A site's own lines that are about a column which the data lacks, with that column."""
        known = layers.at(self.key(folder))
        found = self.study.idle(known, (site := self.sites(layers)[0]).table.schema, site.assets)
        return {x: y for x, y in found.items() if not known.places[x].layer.is_published}

    def refuse_unknown_columns(self, folder: str, layers: Layers, changed: Layers) -> None:
        """Only a line that was there before, or that concludes one, may name a lost column."""
        idle = self.idle(folder, changed)
        for item in idle.keys() - layers.at(self.key(folder)).places.keys():
            if not (isinstance(own := item.formula, Decision) and own.ruling is Ruling.CONCLUDE):
                raise unknown("column", idle[item], self.sites(layers)[0].table.schema.positions)

    def next_reports(self) -> tuple[EditionPlan, list[Publication]]:
        """What publishing would write."""
        return next_editions(Study(Path(self.study.origin)), self._out, self._runner)

    def results(self, sites: Sequence[Site]) -> list[SiteResults]:
        return self.study.ask(sites, self._runner)

    def edition(self, site: str) -> Edition | None:
        return self._plan.editions.get(site)

    def _together(self, layers: Layers) -> list[Publication]:
        """The reports of all sites, each with its counts of what the others found."""
        results = self.results(list(map(_undisclosed, self.sites(layers))))
        shown = [
            SiteResults(x, {y: z for y, z in own.items() if y != SUGGESTIONS}) for x, own in results
        ]
        reports = own_reports(self.study.metadata(results), shown)
        return with_panels(
            [x.compared(y) if (x := self.edition(y.own.site.name)) else y for y in reports]
        )

    def _elsewhere(self, folder: str, layers: Layers) -> dict[str, SiteOutlook]:
        """What some knowledge makes of the findings at each site but one."""
        others = (x for x in self.sites(layers) if x.name != self.folders[folder])
        sites = list(map(_undisclosed, others))
        return {x.site.name: SiteOutlook(x) for x in (self.results(sites) if sites else ())}

    def _reading(self, folder: str, layers: Layers) -> UndisclosedReport:
        require_known("site", [folder], self.folders)
        (site,) = (x for x in self.sites(layers) if x.name == self.folders[folder])
        (asked,) = self.results([_undisclosed(site)])
        metadata = self.study.metadata([SiteResults(x, {}) for x in self._plain])
        return UndisclosedReport(asked, metadata, self.edition(site.name))


class Workbench:
    """A study file, which is read again whenever it or its data has changed."""

    def __init__(self, path: Path, threads: int | None = None, out: Path | None = None) -> None:
        """``out`` is the folder of its website."""
        self.path, self._runner = path, MemoryRunner(threads, cache=True)
        self.out = (out or path.with_name("site")).absolute()
        self._fetched: dict[Path | str, list[Layer]] = {}
        self._open: tuple[object, OpenStudy] | None = None

    @property
    def open(self) -> OpenStudy:
        study = self._study()
        if not self._open or self._open[0] != self._state(study):
            self._open = self._state(study), OpenStudy(study, self._runner, self.out)
        self._open[1].study = study  # It may name another knowledge file.
        return self._open[1]

    @property
    def layers(self) -> Layers:
        """The knowledge as it is now. What others have published is fetched just once."""
        return Study(self.path).read_knowledge(self._fetched)

    @property
    def version(self) -> str:
        """Differs after any change to the study, its data, its knowledge or its summaries."""
        study, knowledge = Study(self.path), [(x.site, x.text) for x in self.layers]
        summaries = list(map(study.summary_text, (None, *study.settings.sites)))
        return sha256(ascii((_stamp(study), knowledge, summaries)).encode()).hexdigest()[:16]

    def reading(self, folder: str) -> UndisclosedReport:
        return self.open.reading(self.open.folder(folder), self.layers)

    def choices(self, folder: str) -> dict[str, LayerChoice]:
        return layer_choices(self.layers, self.open.key(folder), len(self.open.folders))

    def layer(self, folder: str, key: str) -> Layer:
        """The one of a site's ``choices`` that has a key."""
        if not (found := self.choices(folder).get(key)):
            raise FourfoldError("the study no longer has this layer.")
        return found.layer

    def change_knowledge(self, folder: str, layer: Layer, change: Callable[[str], str]) -> None:
        """Change a layer's file, unless the study would then not run."""

        def checked(text: str) -> str:
            before, after = (self.layers.with_text(layer, x) for x in (text, change(text)))
            self.open.refuse_unknown_columns(folder, before, after)
            return change(text)

        checked(layer.text)
        edit(layer.file or self._start_file(layer), checked)

    def change_study(self, change: Callable[[str], str]) -> None:
        """Change the study file, unless it would then not run."""

        def checked(text: str) -> str:
            tried = OpenStudy(self._study(changed := change(text)), self._runner, self.out)
            _ = tried.reading(next(iter(tried.folders)), self.layers).published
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

    def _start_file(self, layer: Layer) -> Path:
        """Give a layer a file, with any lines that the study held itself."""
        stem = file_names([layer.name])[layer.name]
        names = (f"{stem}-{i}.txt" if i > 1 else f"{stem}.txt" for i in count(1))
        path = next(x for x in map(self.path.with_name, names) if not x.exists())
        replace_file(path, (layer.text + "\n").lstrip("\n").encode(), lambda _: False)
        settings = Study(self.path).settings
        given = getattr(settings.sites.get(layer.site) if layer.site else settings, "knowledge", ())
        entries = [given] if isinstance(given, str) else given or ()
        files = [*filter(LayerReader(self.path.parent).is_source, entries), path.name]
        edit(self.path, lambda text: with_files(text, layer.site, "knowledge", files))
        return path


def _undisclosed(site: Site) -> Site:
    """A site with the rows that its website counts, so that both have the same findings."""
    return replace(imputed(site), disclosure=Disclosure.OPEN)


def _stamp(study: Study) -> object:
    """All that decides what is read and asked."""
    stats = (x.stat() if x.exists() else None for x in study.files)
    apart = {"knowledge": True, "summary": True}
    keys = study.settings.model_dump(exclude={**apart, "sites": {"__all__": apart}})
    return keys, study.questions, [x and (x.st_mtime_ns, x.st_size) for x in stats]
