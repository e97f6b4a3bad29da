"""What a study says: its settings, its questions and the files that it names."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fourfold.api.inputs import read_attributes, site_name
from fourfold.api.messages import as_keys, in_terms_of
from fourfold.api.study_settings import SiteSettings, StudySettings
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.databases import SQLITE, Query
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import Source, read_sheet
from fourfold.inputs.files.text import read_text
from fourfold.inputs.settings import read_toml
from fourfold.inputs.sources import kind_of
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.kb.procedures.base import Question
from fourfold.kb.procedures.catalog import KINDS, procedure
from fourfold.kb.study import EXCEPTIONS, FOLLOW_UPS, KNOWLEDGE, SUGGESTIONS
from fourfold.kb.summaries.text import WrittenSummary

_NOT_READING = {"table", "log", "knowledge"}
"""The keys of a site that do not say how its data is read."""

StudySource: TypeAlias = "Source | Mapping[str, Any]"

_SUMMARY_FILE = re.compile(r".+\.(md|markdown|txt)", re.IGNORECASE)


class StudyFile:
    """A study as it is written, in a file or a dict. It has read none of its data."""

    def __init__(self, source: StudySource, text: str | None = None) -> None:
        """``text`` is read in place of what the study's file holds."""
        self.origin, self._folder = "the study", Path()
        if isinstance(source, str | os.PathLike):
            path = Path(source, "study.toml") if Path(source).is_dir() else Path(source)
            self.origin, self._folder, keys = (
                str(path),
                path.parent,
                read_toml(path) if text is None else tomllib.loads(text),
            )
        elif isinstance(source, Mapping):
            keys = dict(source)
        else:
            keys = {"log" if kind_of(read_sheet(source)) == "log" else "table": source}
        with at(self.origin):
            self.settings = StudySettings.check(keys)
            self._attributes = dict(self.settings.attributes)
            usual = {"rules": "table", "alarms": "log", "signatures": "log"}
            asked = self.settings.questions or {
                kind: {"kind": kind} for kind, data in usual.items() if self.settings.has(data)
            }
            self.questions = {name: self._question(name, x) for name, x in asked.items()}

    def _question(self, name: str, keys: object) -> Question:
        with at(f"questions.{name}"):
            if isinstance(keys, str | os.PathLike):
                keys = read_toml(self._folder / keys)
            if not isinstance(keys, Mapping):
                raise FourfoldError("a question is a table of settings, or the name of a file.")
            own, has = dict(keys), self.settings.has
            self._add_attributes(read_attributes(own.pop("attributes", None)))
            kind = str(own.pop("kind", "rules" if has("table") else "signatures"))
            if kind.lower() not in KINDS:
                raise unknown("kind", kind, KINDS)
            if name in (KNOWLEDGE, SUGGESTIONS, FOLLOW_UPS) or (
                name == EXCEPTIONS and kind.lower() != name
            ):
                raise FourfoldError("every report has a section of this name. Choose another.")
            asking = procedure(kind.lower())
            if not has(asking.reads):
                raise FourfoldError(f"this asks about a {asking.reads}, but no site has one.")
            with in_terms_of(as_keys(asking.settings_type)):
                return asking.question(own)

    def _add_attributes(self, attributes: Mapping[str, AttributeSettings]) -> None:
        """Take a question's settings for each column that the study's own leave alone."""
        settled = set(map(name_key, self.settings.attributes))
        taken = {name_key(name): x for name, x in self._attributes.items()}
        for name, own in attributes.items():
            if name_key(name) not in taken:
                self._attributes[name] = own
            elif name_key(name) not in settled and taken[name_key(name)] != own:
                raise FourfoldError(
                    f"attributes.{name} differs from that of an earlier question, and all "
                    "questions share one table. Settle it in the study's own [attributes]."
                )

    @property
    def attributes(self) -> Mapping[str, AttributeSettings]:
        """The settings for columns, of the study and of its questions."""
        return self._attributes

    def key_of(self, site: str) -> str:
        """What a site is called under ``[sites]``, where its letter case may differ."""
        alike = (x for x in self.settings.sites if folded(x) == folded(site))
        return site if site in self.settings.sites else next(alike, site)

    def scope(self, site: str | None, *table: str) -> tuple[str, ...]:
        """The table of the study that says how a site is read: its own, unless it is alone."""
        own = self.settings.sites.get(site or "")
        is_apart = own and (len(self.settings.sites) > 1 or own.model_fields_set - _NOT_READING)
        return ("sites", site, *table) if site and is_apart else table

    @property
    def files(self) -> list[Path]:
        """Those that hold its data."""
        own = (self.settings, *self.settings.sites.values())
        sources = (
            y
            for x in own
            for y in self._sources(x.table + x.log + x.join + x.assets + self._neighbour_files(x))
        )
        paths = (Query.of(x).file if isinstance(x, Mapping) else x for x in sources)
        return files_of((x for x in paths if isinstance(x, Path)), quiet=True)

    def summary_source(self, site: str | None) -> Path | str:
        """The file or the text of a site's summary, or for None of that of all sites."""
        own = self.settings if site is None else self.settings.sites.get(self.key_of(site))
        is_file = _SUMMARY_FILE.fullmatch(text := (own and own.summary) or "")
        return self._folder / text if is_file else text

    def summary_text(self, site: str | None) -> str:
        source = self.summary_source(site)
        return read_text(source) if isinstance(source, Path) else source

    def summary(self, site: str | None, text: str | None = None) -> WrittenSummary | None:
        """``text`` is read in place of what is written."""
        source, text = self.summary_source(site), self.summary_text(site) if text is None else text
        origin = source if isinstance(source, Path) else f"{self.origin}: summary"
        return WrittenSummary.parse(text, origin, site is None) if text.strip() else None

    def _sites(self) -> dict[str, SiteSettings]:
        if self.settings.sites:
            return self.settings.sites
        return {site_name((self.settings.table or self.settings.log)[0]): SiteSettings()}

    def _described(self, names: list[str]) -> dict[str, SiteSettings]:
        found, spelt = dict.fromkeys(names, SiteSettings()), {folded(name): name for name in names}
        for name, site in self.settings.sites.items():
            if name not in found and folded(name) not in spelt:
                raise unknown("site", name, names)
            found[name if name in found else spelt[folded(name)]] = site
        return found

    def _sources(self, sources: tuple[Any, ...]) -> list[Source]:
        """With paths that start from the study's folder, also that of an SQLite file."""

        def located(source: Any) -> Any:
            if isinstance(source, Mapping) and (file := Query.of(source).file):
                return {**source, "url": SQLITE + str(self._folder / file)}
            return self._folder / source.replace("\\", "/") if isinstance(source, str) else source

        return list(map(located, sources))

    def _neighbour_files(self, site: SiteSettings) -> tuple[Any, ...]:
        return tuple(x for x in site.neighbours if not isinstance(x, str) or x.casefold() != "none")
