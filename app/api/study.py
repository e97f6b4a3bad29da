"""The study file. ``docs/study.md`` describes each key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator
from pyoxigraph import NamedNode

from fourfold.api.reporting import EXCEPTIONS, KNOWLEDGE, SUGGESTIONS
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.kb.answers.base import Asking, Site
from fourfold.kb.answers.exceptions import ExceptionAsking
from fourfold.kb.answers.kinds import askings
from fourfold.kb.knowledge import Knowledge
from fourfold.miners.arrays import Flags
from fourfold.miners.data.describing import AttributeSettings, Words
from fourfold.miners.data.pool import Pool
from fourfold.miners.data.sheets import Sheet, read_sheet
from fourfold.miners.settings import Settings, read_toml


class SiteSettings(Settings):
    table: Words = ()
    sheet: str | None = None
    header: Words = ()
    features: Words = ()


class Study(SiteSettings):
    """Keys that it shares with a site apply to every site."""

    title: str = ""
    description: str | None = None
    credit: str | None = None
    publisher: str | None = None
    noun: str = "rows"
    knowledge: str | None = None
    split: str | None = None
    weight: str | None = None
    sites: dict[str, SiteSettings] = {}  # noqa: RUF012
    attributes: dict[str, AttributeSettings] = {}  # noqa: RUF012
    questions: dict[str, Any] = {}  # noqa: RUF012

    @field_validator("publisher")
    @classmethod
    def _is_iri(cls, publisher: str) -> str:
        try:
            return NamedNode(publisher).value
        except ValueError:
            raise FourfoldError(
                "this is an IRI of yours, such as https://example.org/plant/."
            ) from None

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.split and (not self.table or any(site.table for site in self.sites.values())):
            raise FourfoldError(
                "'split' divides the study's one 'table'. Sites then name no table of their own."
            )
        if not self.table and not self.sites:
            raise FourfoldError(
                'the study names no data. Add table = "file.csv", or a [sites.NAME] for each site.'
            )
        for name, site in self.sites.items():
            if not (
                self.split or site.table or (self.table and (site.sheet or len(self.sites) == 1))
            ):
                raise FourfoldError(
                    f"the site {name!r} needs a 'table', or the study needs 'split'."
                )
        return self


class StudyFile:
    """A study with the files that it names."""

    def __init__(self, path: Path) -> None:
        self.path = path / "study.toml" if path.is_dir() else path
        settings = read_toml(self.path)
        with at(self.path):
            self.study = Study.check(settings)
            asked = self.study.questions or {"rules": {}}
            self.questions = {name: self._question(name, x) for name, x in asked.items()}

    def _question(self, name: str, settings: object) -> Asking:
        with at(f"questions.{name}"):
            if isinstance(settings, str):
                settings = read_toml(self.path.parent / settings)
            if not isinstance(settings, Mapping):
                raise FourfoldError("a question is a table of settings, or the name of a file.")
            kind = str(settings.get("kind", "rules"))
            if kind.lower() not in askings():
                raise unknown("kind", kind, askings())
            if name in (KNOWLEDGE, SUGGESTIONS) or (name == EXCEPTIONS and kind.lower() != name):
                raise FourfoldError("every report has a section of this name. Choose another.")
            return askings()[kind.lower()].check({**settings, "kind": kind.lower()})

    def sites(self) -> list[Site]:
        """Read all data. The sites share their attributes, and so their bins."""
        study = self.study
        knowledge = (
            Knowledge.read(self.path.parent / study.knowledge) if study.knowledge else Knowledge()
        )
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
            described = self._described(list(rows))
        items = knowledge.bind(table.schema)
        for name, question in self.questions.items():
            if isinstance(question, ExceptionAsking):
                extra = Knowledge.parse(question.items, f"{self.path}: questions.{name}, item")
                items = items.including(extra.bind(table.schema)).bind(table.schema)
        return [
            Site(name, table.subset(own), items.items, (*study.features, *described[name].features))
            for name, own in rows.items()
        ]

    def _pool(self) -> tuple[Pool, Mapping[str, Flags | slice]]:
        study = self.study
        if study.split:
            pool = Pool(self._sheets(SiteSettings()))
            with at(f"{self.path}: split"):
                return pool, pool.sites(study.split)
        sites = study.sites or {
            Path(study.table[0]).name.partition(".")[0] or "data": SiteSettings()
        }
        sheets: list[Sheet] = []
        spans = {}
        for name, site in sites.items():
            own = self._sheets(site)
            spans[name] = (len(sheets), len(sheets) + len(own))
            sheets += own
        pool = Pool(sheets)
        return pool, {name: pool.rows_of(*span) for name, span in spans.items()}

    def _sheets(self, site: SiteSettings) -> list[Sheet]:
        study = self.study
        return [
            read_sheet(
                self.path.parent / name.replace("\\", "/"),
                site.sheet or study.sheet,
                site.header or study.header,
            )
            for name in site.table or study.table
        ]

    def _described(self, names: list[str]) -> dict[str, SiteSettings]:
        found, spelt = dict.fromkeys(names, SiteSettings()), {folded(name): name for name in names}
        for name, site in self.study.sites.items():
            if name not in found and folded(name) not in spelt:
                raise unknown("site", name, names)
            found[name if name in found else spelt[folded(name)]] = site
        return found
