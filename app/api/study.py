"""The study file. ``docs/study.md`` describes each key."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from fourfold.api.inputs import site_name
from fourfold.api.reporting import EXCEPTIONS, KNOWLEDGE, SUGGESTIONS
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.grammar.formulas import Item, LeadsTo
from fourfold.inputs.files.sheets import Sheet, read_sheet
from fourfold.inputs.logs.log import NO_LOG, Log
from fourfold.inputs.logs.reader import Reader, read_log_or_empty
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import Settings, read_toml
from fourfold.inputs.tables.discretize import AttributeSettings, Words
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.table import Table
from fourfold.kb.answers.base import NO_TABLE, Asking, Site
from fourfold.kb.answers.exceptions import ExceptionAsking
from fourfold.kb.answers.kinds import askings
from fourfold.kb.knowledge.event_links import note_strangers
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.sites.alignment import Alignment, AlignSettings
from fourfold.ontology.vocabulary import publisher_iri
from fourfold.runtime.arrays import Flags
from fourfold.runtime.progress import log


class SiteSettings(Settings):
    table: Words = ()
    sheet: str | None = None
    header: Words = ()
    features: Words = ()
    log: Words = ()
    logs: LogSettings = LogSettings()
    align: AlignSettings = AlignSettings()


class Study(SiteSettings):
    """Keys that it shares with a site apply to every site."""

    title: str = ""
    description: str | None = None
    credit: str | None = None
    publisher: Annotated[str, AfterValidator(publisher_iri)] | None = None
    noun: str = "rows"
    knowledge: str | None = None
    split: str | None = None
    weight: str | None = None
    sites: dict[str, SiteSettings] = {}  # noqa: RUF012
    attributes: dict[str, AttributeSettings] = {}  # noqa: RUF012
    questions: dict[str, Any] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        own = any(site.table or site.log for site in self.sites.values())
        if self.split and (own or not (self.table or self.log)):
            raise FourfoldError(
                "'split' divides the study's one 'table' or 'log'. Sites then name no files."
            )
        if not (self.table or self.log or self.sites):
            raise FourfoldError(
                'the study names no data. Add table = "file.csv" or log = "file.csv", '
                "or a [sites.NAME] for each site."
            )
        for name, site in self.sites.items():
            if not (self.split or self.table_of(site) or self.log_of(site)):
                raise FourfoldError(
                    f"the site {name!r} needs a 'table' or a 'log', or the study needs 'split'."
                )
        for key, files_of in (("table", self.table_of), ("log", self.log_of)):
            unused = self.sites and not any(map(files_of, self.sites.values()))
            if getattr(self, key) and unused and not self.split:
                raise FourfoldError(f"which site is the {key!r} of? Name it under that site.")
        return self

    def table_of(self, site: SiteSettings) -> tuple[str, ...]:
        """A site's own files, or the study's if it is alone or has a sheet of them."""
        return site.table or (self.table if site.sheet or len(self.sites) <= 1 else ())

    def log_of(self, site: SiteSettings) -> tuple[str, ...]:
        return site.log or (self.log if site.logs.sheet or len(self.sites) <= 1 else ())

    def has(self, key: str) -> bool:
        """Whether any site has a "table", or a "log"."""
        return any(getattr(x, key) for x in (self, *self.sites.values()))


class StudyFile:
    """A study with the files that it names."""

    def __init__(self, path: Path) -> None:
        self.path = path / "study.toml" if path.is_dir() else path
        settings = read_toml(self.path)
        with at(self.path):
            self.study = Study.check(settings)
            usual = {"rules": "table", "signatures": "log"}
            asked = self.study.questions or {
                kind: {"kind": kind} for kind, data in usual.items() if self.study.has(data)
            }
            self.questions = {name: self._question(name, x) for name, x in asked.items()}

    def _question(self, name: str, settings: object) -> Asking:
        with at(f"questions.{name}"):
            if isinstance(settings, str):
                settings = read_toml(self.path.parent / settings)
            if not isinstance(settings, Mapping):
                raise FourfoldError("a question is a table of settings, or the name of a file.")
            kind = str(settings.get("kind", "rules" if self.study.has("table") else "signatures"))
            if kind.lower() not in askings():
                raise unknown("kind", kind, askings())
            if name in (KNOWLEDGE, SUGGESTIONS) or (name == EXCEPTIONS and kind.lower() != name):
                raise FourfoldError("every report has a section of this name. Choose another.")
            asking = askings()[kind.lower()]
            if not self.study.has(asking.needs):
                raise FourfoldError(f"this asks about a {asking.needs}, but no site has one.")
            return asking.check({**settings, "kind": kind.lower()})

    def sites(self) -> list[Site]:
        """Read all data. The sites share their attributes, and so their bins."""
        study = self.study
        knowledge = (
            Knowledge.read(self.path.parent / study.knowledge) if study.knowledge else Knowledge()
        )
        links = [x for x in knowledge.items if isinstance(x.formula, LeadsTo) and study.has("log")]
        others = Knowledge({x: y for x, y in knowledge.places.items() if x not in links})
        logs = self._logs()
        note_strangers(links, logs.values())
        tables, items = self._tables(others) if study.has("table") else ({}, [])
        if others.items and not tables:
            log.warning("No site has a table, so only the X ⇝ Y items of knowledge are tested.")
        spelt = {folded(name): name for name in tables if study.split}
        logs = {spelt.get(folded(name), name): x for name, x in logs.items()}
        names = list({**tables, **logs} if study.split else self._sites())
        with at(self.path):
            described = self._described(names)
        no_rows = next(iter(tables.values()), NO_TABLE).subset(slice(0))
        return [
            Site(
                name,
                tables.get(name, no_rows),
                items,
                (*study.features, *described[name].features),
                log=logs.get(name, NO_LOG),
                links=links,
                other_logs=list(logs.values()),
            )
            for name in names
        ]

    def _sites(self) -> dict[str, SiteSettings]:
        if self.study.sites:
            return self.study.sites
        return {site_name((self.study.table or self.study.log)[0]): SiteSettings()}

    def _logs(self) -> dict[str, Log]:
        study = self.study
        if study.split:
            if any({"logs", "align"} & site.model_fields_set for site in study.sites.values()):
                raise FourfoldError(
                    f"{self.path}: with 'split', all sites share one [logs] and one [align]."
                )
            paths = self._paths(study.log)
            return (
                Reader(paths, self._log_settings(SiteSettings()), study.split).sites()
                if paths
                else {}
            )
        return {
            name: read_log_or_empty(self._paths(study.log_of(site)), self._log_settings(site))
            for name, site in self._sites().items()
            if study.log_of(site)
        }

    def _tables(self, knowledge: Knowledge) -> tuple[dict[str, Table], list[Item]]:
        study = self.study
        pool, rows = self._pool()
        wanted = [
            *knowledge.columns,
            *(x for question in self.questions.values() for x in question.named_columns),
        ]
        with at(self.path):
            table = pool.table(
                study.attributes,
                study.weight,
                wanted=wanted,
                skip=[study.split] if study.split else [],
            )
        items = knowledge.bind(table.schema)
        for name, question in self.questions.items():
            if isinstance(question, ExceptionAsking):
                extra = Knowledge.parse(question.items, f"{self.path}: questions.{name}, item")
                items = items.including(extra.bind(table.schema)).bind(table.schema)
        return {name: table.subset(own) for name, own in rows.items()}, items.items

    def _pool(self) -> tuple[Pool, Mapping[str, Flags | slice]]:
        study = self.study
        if study.split:
            pool = Pool(self._sheets(SiteSettings()))
            with at(f"{self.path}: split"):
                return pool, pool.sites(study.split)
        sites = {name: x for name, x in self._sites().items() if study.table_of(x)}
        sheets: list[Sheet] = []
        spans = {}
        for name, site in sites.items():
            own = self._sheets(site)
            spans[name] = (len(sheets), len(sheets) + len(own))
            sheets += own
        pool = Pool(sheets)
        return pool, {name: pool.rows_of(*span) for name, span in spans.items()}

    def _sheets(self, site: SiteSettings) -> list[Sheet]:
        study, (own, common) = self.study, self._alignments(site)
        paths = self._paths(site.table or study.table)
        sheets = (
            read_sheet(x, site.sheet or study.sheet, site.header or study.header) for x in paths
        )
        return [
            common.sheet(own.sheet(x), strict=len(study.sites) <= 1 or bool(study.split))
            for x in sheets
        ]

    def _log_settings(self, site: SiteSettings) -> LogSettings:
        settings, (own, common) = self.study.logs.under(site.logs), self._alignments(site)
        renamed = common.events | own.events | settings.rename
        return settings.model_copy(update={"rename": renamed}) if renamed else settings

    def _alignments(self, site: SiteSettings) -> tuple[Alignment, Alignment]:
        """The site's own, and the study's."""
        return Alignment.read(site.align, self.path.parent), self._alignment

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment.read(self.study.align, self.path.parent)

    def _paths(self, names: tuple[str, ...]) -> list[Path]:
        return [self.path.parent / name.replace("\\", "/") for name in names]

    def _described(self, names: list[str]) -> dict[str, SiteSettings]:
        found, spelt = dict.fromkeys(names, SiteSettings()), {folded(name): name for name in names}
        for name, site in self.study.sites.items():
            if name not in found and folded(name) not in spelt:
                raise unknown("site", name, names)
            found[name if name in found else spelt[folded(name)]] = site
        return found
