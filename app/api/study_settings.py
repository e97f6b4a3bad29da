"""The keys of a study. ``docs/reference/study.md`` describes each."""

import os
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fourfold.api.messages import as_keys
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.discretize import AttributeSettings, Words
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import FilesOrFrames, JoinSettings, TableSettings
from fourfold.kb.sites.alignment import AlignSettings
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.vocabulary import licence_iri, publisher_iri


def _path_as_text(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_path_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class SiteSettings(TableSettings):
    table: FilesOrFrames = ()
    features: Words = ()
    summary: Annotated[str | None, BeforeValidator(_path_as_text)] = None
    """A Markdown file, or its text. That of the study is for all sites together."""
    machine: str | None = None
    log: FilesOrFrames = ()
    neighbours: Annotated[FilesOrFrames, Field(max_length=1)] = ()
    logs: LogSettings = LogSettings()
    align: AlignSettings = AlignSettings()
    knowledge: Annotated[str | tuple[str, ...] | None, BeforeValidator(_path_as_text)] = None
    """A file, or a list of files and lines. A site's own is narrower than the study's."""


class StudySettings(SiteSettings, RowSettings):
    """Keys that it shares with a site apply to every site."""

    title: str = ""
    description: str | None = None
    credit: str | None = None
    publisher: Annotated[str, AfterValidator(publisher_iri)] | None = None
    licence: Annotated[str, AfterValidator(licence_iri)] | None = None
    noun: str = "rows"
    disclosure: Disclosure = Disclosure.PROTECTED
    split: str | None = None
    deviation_events: bool = False
    """Whether the start of each deviation in a site's table is an event in its log."""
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

    def table_of(self, site: SiteSettings) -> tuple[Any, ...]:
        """A site's own files, or the study's if it is alone or has a sheet of them."""
        return site.table or (self.table if site.sheet or len(self.sites) <= 1 else ())

    def log_of(self, site: SiteSettings) -> tuple[Any, ...]:
        return site.log or (self.log if site.logs.sheet or len(self.sites) <= 1 else ())

    def has(self, key: str) -> bool:
        """Whether any site has a "table", or a "log"."""
        return any(getattr(x, key) for x in (self, *self.sites.values()))


TABLE_KEYS = as_keys(StudySettings)
LOG_KEYS = as_keys(LogSettings, "logs") | as_keys(JoinSettings)
"""What messages on reading a study's tables, and its logs, call the options."""
