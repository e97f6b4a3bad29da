"""A study, read into its sites and questions."""

import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from fourfold.api.assets import (
    SharedNames,
    assets_of,
    beside_each_other,
    by_class,
    read_assets,
    require_tags,
    with_alarms,
)
from fourfold.api.inputs import read_attributes, require_target, site_name, warn_of_unused
from fourfold.api.layers import LayerReader, Layers, is_address
from fourfold.api.messages import as_keys, in_terms_of
from fourfold.api.study_settings import LOG_KEYS, TABLE_KEYS, SiteSettings, StudySettings
from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, unknown
from fourfold.grammar.formulas import Decision, Item, attributes_of, sides
from fourfold.grammar.schema import Schema, name_key
from fourfold.inputs.assets.model import NO_ASSETS, AssetModel, SiteAssets
from fourfold.inputs.assets.shared_terms import with_common_keys
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.baskets.table import basket_table
from fourfold.inputs.files.databases import SQLITE, Query
from fourfold.inputs.files.doubts import DoubtError
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import Sheet, Source, read_sheet
from fourfold.inputs.files.text import read_text
from fourfold.inputs.logs.log import NO_LOG, Log
from fourfold.inputs.logs.neighbours import read_neighbours
from fourfold.inputs.logs.reader import LogReader, read_log_or_empty
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import read_toml
from fourfold.inputs.sources import kind_of, read_lookups, refuse_with_baskets, table_sheets
from fourfold.inputs.tables.conversions import in_common_units
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.decisions import overruled
from fourfold.kb.knowledge.event_links import warn_of_unknown_names
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.knowledge.layers import Layer
from fourfold.kb.procedures.base import Question
from fourfold.kb.procedures.catalog import KINDS, procedure
from fourfold.kb.procedures.exceptions import ExceptionSettings
from fourfold.kb.procedures.shared.beside import (
    is_coming_event,
    with_coming_event,
    with_deviation_events,
)
from fourfold.kb.procedures.site import NO_TABLE, Site
from fourfold.kb.sites.alignment import Alignment, AlignSettings, texts_of
from fourfold.kb.sites.common_units import Quantity
from fourfold.kb.sites.published_alignment import alignment_text
from fourfold.kb.sites.publishing import ReportMetadata, SiteResults
from fourfold.kb.study import EXCEPTIONS, FOLLOW_UPS, KNOWLEDGE, SUGGESTIONS, ask_all
from fourfold.kb.summaries.text import WrittenSummary
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.miners.explain.settings import OutcomeSettings
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner

_NOT_READING = {"table", "log", "knowledge"}
"""The keys of a site that do not say how its data is read."""

StudySource: TypeAlias = "Source | Mapping[str, Any]"


_SUMMARY_FILE = re.compile(r".+\.(md|markdown|txt)", re.IGNORECASE)


class Study:
    """A study's settings and questions, with the files that it names."""

    def __init__(self, source: StudySource, text: str | None = None) -> None:
        """``text`` is read in place of what the study's file holds."""
        self.origin, self._folder = "the study", Path()
        self._aligned: dict[str, Alignment] = {}
        self.earlier_units: Callable[[], Mapping[str, str]] = dict
        """Gives each attribute's unit in the last edition."""
        self.may_lack: Callable[[str], bool] = lambda column: False
        """Whether a column that the data lacks is one that has gone, and so no mistake."""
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

    def ask(self, sites: Sequence[Site], runner: Runner) -> list[SiteResults]:
        """The results of every question at each of some sites."""
        spellings = LOG_KEYS | TABLE_KEYS
        for question in self.questions.values():
            spellings |= as_keys(type(question.settings))
        asked, logs = self.questions, [x.log for x in sites if len(x.log)]
        if not self.settings.questions and logs and all(map(is_log_of_cases, logs)):
            asked = {name: x for name, x in asked.items() if name != "alarms"}
        with in_terms_of(spellings):
            return ask_all(sites, asked, runner, self.origin)

    def metadata(self, results: Sequence[SiteResults]) -> ReportMetadata:
        """What the reports of some sites say about themselves."""
        own, names = self.settings, [x.site.name for x in results]
        title = own.title or (f"{len(names)} sites" if len(names) > 3 else ", ".join(names))
        return ReportMetadata(
            title, own.publisher, own.description, own.credit, own.noun, own.licence
        )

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

    def cells(self, site: str) -> pl.DataFrame | None:
        """All columns of a site's table as they were read, numbered in their file, or None for
        baskets."""
        if self._has_baskets:
            return None
        pool, rows, _ = self._pool(())
        cells = pool.cells()
        return (cells if "row" in cells else cells.select(pool.row_numbers(), pl.all()))[rows[site]]

    @property
    def _has_baskets(self) -> bool:
        return any(x.baskets for x in (self.settings, *self.settings.sites.values()))

    def sites(self) -> list[Site]:
        """Each site with its data and its knowledge."""
        knowledge = self.read_knowledge()
        return self.with_knowledge(self.read(knowledge.columns), knowledge)

    def read_knowledge(self, fetched: dict[Path | str, list[Layer]] | None = None) -> Layers:
        """The layers of all sites. What has been ``fetched`` from others is not asked for again."""
        reader = LayerReader(self._folder, {} if fetched is None else fetched)
        for site, own in (None, self.settings), *self.settings.sites.items():
            if isinstance(known := own.knowledge or (), str):
                reader.add([known if is_address(known) else Path(known)], site)
            else:
                reader.add(known, site)
        return reader.layers

    def key_of(self, site: str) -> str:
        """What a site is called under ``[sites]``, where its letter case may differ."""
        alike = (x for x in self.settings.sites if folded(x) == folded(site))
        return site if site in self.settings.sites else next(alike, site)

    @property
    def attributes(self) -> Mapping[str, AttributeSettings]:
        """The settings for columns, of the study and of its questions."""
        return self._attributes

    def with_knowledge(self, sites: Sequence[Site], layers: Layers) -> list[Site]:
        """Sites that have been read, each with its layers of knowledge bound to its table."""
        study, apart = self.settings, {x.site for x in layers}
        keys = [key if (key := self.key_of(x.name)) in apart else None for x in sites]
        written = {x: layers.at(x) for x in keys}
        bound, found = dict[tuple[str | None, int], Knowledge](), []
        for site, layered in zip(sites, keys, strict=True):
            if (own := (layered, id(site.assets))) not in bound:
                bound[own] = self._bound(written[layered], sites[0].table.schema, site.assets)
            found.append(site.knowing(bound[own], study.has("log")))
        warn_of_unknown_names([y for x in found for y in x.links], sites[0].other_logs)
        self._warn_of(written.values(), sites[0])
        warn_of_unused(*bound.values())
        return found

    def _warn_of(self, written: Collection[Knowledge], site: Site) -> None:
        """Name the items that no data can test, and the decisions that have no effect."""
        items, told = [y for x in written for y in x.items], list[str]()
        if not self.settings.has("table") and any(sides(x.formula) for x in items):
            told.append("No site has a table, so only the X ⇝ Y items of knowledge are tested.")
        for known in written:
            for item, column in self.idle(known, site.table.schema, site.assets).items():
                if isinstance(item.formula, Decision):
                    told.append(f"{known.places[item]} is not used, since {_lacks(column)}")
            for first, later in overruled(known.decisions):
                told.append(
                    f"{known.places[later]} overrules the decision of {known.places[first]}."
                )
        for words in dict.fromkeys(told):
            log.warning("%s", words)

    def idle(self, knowledge: Knowledge, schema: Schema, assets: SiteAssets) -> dict[Item, str]:
        """The decisions and items that are about a column which has gone, with that column."""
        return {
            item: column
            for item in (knowledge.places if self.settings.has("table") else ())
            for name in attributes_of(*sides(item.formula))
            for column in (x for x in columns_in(name) if name not in schema and x not in schema)
            if isinstance(item.formula, Decision)
            or (not assets.knows(column) and self.may_lack(column))
        }

    def read(self, columns: Sequence[str] = ()) -> list[Site]:
        """Each site with its data, and in any case some ``columns``. Sites share their bins."""
        study = self.settings
        with in_terms_of(LOG_KEYS):
            logs = self._logs()
        with in_terms_of(TABLE_KEYS):
            tables, assets = self._tables(columns) if study.has("table") else ({}, {})
        spelt = {folded(name): name for name in tables if study.split}
        logs = {spelt.get(folded(name), name): x for name, x in logs.items()}
        names = list({**tables, **logs} if study.split else self._sites())
        with at(self.origin):
            described = self._described(names)
        assets = self._with_alarms(assets, logs, described)
        no_rows = next(iter(tables.values()), NO_TABLE).subset(slice(0))
        sites = [
            Site(
                name,
                tables.get(name, no_rows),
                features=(*study.features, *described[name].features),
                log=logs.get(name, NO_LOG),
                neighbours=self._neighbours(described[name], logs.get(name, NO_LOG)),
                other_logs=list(logs.values()),
                disclosure=study.disclosure,
                alignment=alignment_text(self._alignments(described[name])),
                assets=assets.get(name, NO_ASSETS),
            )
            for name in names
        ]
        self._warn_of_idle_alignments(sites, described)
        with at(self.origin):
            return self._side_by_side(sites)

    def _with_alarms(
        self,
        assets: Mapping[str, SiteAssets],
        logs: Mapping[str, Log],
        described: Mapping[str, SiteSettings],
    ) -> dict[str, SiteAssets]:
        """Each site's assets, with the tags among its classes of events."""
        found = {}
        for name, site in described.items():
            own, reading = assets.get(name, NO_ASSETS), TableSettings.part_of(self.settings, site)
            if name in logs and (reading.assets or reading.tags):
                own = with_alarms(own, self._model(site), reading.tags, logs[name].classes)
            require_tags(own, reading, name)
            found[name] = own
        return dict(zip(found, beside_each_other(list(found.values())), strict=True))

    def _model(self, site: SiteSettings) -> AssetModel:
        """That in the study's files of assets, and then in a site's own."""
        sources = self._sources(self.settings.assets + site.assets)
        with at("assets"):
            return read_assets(sources, site.encoding or self.settings.encoding)

    def _side_by_side(self, sites: list[Site]) -> list[Site]:
        """Sites whose logs have their deviations, and whose tables the events that are targets."""
        if self.settings.deviation_events:
            with at("deviation_events"):
                sites = with_deviation_events(sites)
        for name, question in self.questions.items():
            target = (
                question.settings.target if isinstance(question.settings, OutcomeSettings) else None
            )
            if target and is_coming_event(target) and target not in sites[0].table.schema:
                with at(f"questions.{name}"), at("target"):
                    sites = with_coming_event(sites, target)
        return sites

    def _sites(self) -> dict[str, SiteSettings]:
        if self.settings.sites:
            return self.settings.sites
        return {site_name((self.settings.table or self.settings.log)[0]): SiteSettings()}

    def scope(self, site: str | None, *table: str) -> tuple[str, ...]:
        """The table of the study that says how a site is read: its own, unless it is alone."""
        own = self.settings.sites.get(site or "")
        is_apart = own and (len(self.settings.sites) > 1 or own.model_fields_set - _NOT_READING)
        return ("sites", site, *table) if site and is_apart else table

    @property
    def log_sites(self) -> list[str | None]:
        """Those that have a log. None stands for all, if they are split from one."""
        if self.settings.split:
            return [None] * bool(self.settings.log)
        return [name for name, x in self._sites().items() if self.settings.log_of(x)]

    def log_reader(self, name: str | None) -> LogReader:
        study, site = self.settings, self._sites()[name] if name else SiteSettings()
        sources = self._sources(study.log_of(site) or study.log)
        return LogReader(sources, self.log_settings(site), study.split, **self._join(site))

    def _logs(self) -> dict[str, Log]:
        study = self.settings
        if study.split:
            if any({"logs", "align"} & site.model_fields_set for site in study.sites.values()):
                raise FourfoldError(
                    f"{self.origin}: with 'split', all sites share one [logs] and one [align]."
                )
            return self.log_reader(None).sites() if study.log else {}
        return {
            name: read_log_or_empty(self._sources(files), self.log_settings(x), **self._join(x))
            for name, x in self._sites().items()
            if (files := study.log_of(x))
        }

    def _neighbours(self, site: SiteSettings, events: Log) -> tuple[tuple[str, str], ...] | None:
        own = site if site.neighbours else self.settings
        files = self._sources(self._neighbour_files(own))
        with in_terms_of(LOG_KEYS):
            return read_neighbours(files[0], events) if files else () if own.neighbours else None

    def _neighbour_files(self, site: SiteSettings) -> tuple[Any, ...]:
        return tuple(x for x in site.neighbours if not isinstance(x, str) or x.casefold() != "none")

    def _join(self, site: SiteSettings) -> dict[str, Any]:
        """The tables of devices or cases that are joined to a site's rows, and their key."""
        reading = TableSettings.part_of(self.settings, site)
        lookups = read_lookups(self._sources(reading.join), reading.encoding)
        return {"lookups": lookups, "key": reading.key}

    def tables(self, columns: Sequence[str]) -> dict[str, Table]:
        """Each site's table, with some ``columns`` in any case."""
        return self._tables(columns)[0]

    def _tables(self, columns: Sequence[str]) -> tuple[dict[str, Table], dict[str, SiteAssets]]:
        study, assets = self.settings, {}
        wanted = [
            *columns,
            *(x for question in self.questions.values() for x in question.settings.named_columns),
        ]
        if self._has_baskets:
            table, rows = self._baskets()
        else:
            pool, rows, sheets = self._pool(wanted)
            names = SharedNames([y for x in sheets.values() for y in x])
            assets = {name: assets_of(x[0]) for name, x in sheets.items()}
            with at(self.origin):
                table = pool.table(
                    {
                        x: y
                        for x, y in names.settings(self._attributes).items()
                        if y.formula or pool.has(x) or not self.may_lack(x)
                    },
                    study.weight,
                    wanted=names.wanted(wanted),
                    skip=[study.split] if study.split else [],
                    rows=names.rows(study),
                    sites=list(rows.values()),
                )
            table = names.with_aliases(table)
        for name, question in self.questions.items():
            with at(f"{self.origin}: questions.{name}"):
                require_target(table, question.settings)
        return {name: table.subset(own) for name, own in rows.items()}, assets

    def _bound(self, knowledge: Knowledge, schema: Schema, assets: SiteAssets) -> Knowledge:
        """What the data can test of the knowledge, and the items that a question seeks exceptions
        to."""
        if not self.settings.has("table"):
            return knowledge.about_events.bind(schema)
        idle = self.idle(knowledge, schema, assets).items()
        lacking = {item: _lacks(x) for item, x in idle if not isinstance(item.formula, Decision)}
        items = knowledge.without(lacking).bind(schema, assets)
        for name, question in self.questions.items():
            if isinstance(question.settings, ExceptionSettings):
                extra = Knowledge.parse(
                    question.settings.items, f"{self.origin}: questions.{name}, item"
                )
                items = items.including(extra.bind(schema, assets)).bind(schema, assets)
        return items

    def _baskets(self) -> tuple[Table, Mapping[str, Codes | slice]]:
        """One table of all sites' baskets, and the rows of each."""
        study, files, rows, count = self.settings, [], {}, 0
        with at(self.origin):
            refuse_with_baskets(
                assets=study.assets,
                split=study.split,
                weight=study.weight,
                join=study.join,
                dates=study.dates,
            )
        for name, site in self._sites().items():
            reading = TableSettings.part_of(study, site)
            with _answered_in(self.scope(name)):
                sources = files_of(self._sources(study.table_of(site)))
                own = [read_baskets(x, reading, study.by) for x in sources]
            rows[name] = slice(count, count := count + sum(x.length for x in own))
            files += own
        with at(self.origin):
            return basket_table(files, self._attributes), rows

    def _pool(
        self, wanted: Sequence[str]
    ) -> tuple[Pool, Mapping[str, Codes | slice], Mapping[str, Sequence[Sheet]]]:
        """All sites' sheets as one, and the rows and the sheets of each."""
        study, by_site = self.settings, {}
        if study.split:
            by_site[""] = self._sheets(SiteSettings(), wanted)
        for name, site in () if study.split else self._sites().items():
            if study.table_of(site):
                with _answered_in(self.scope(name)):
                    by_site[name] = self._sheets(site, wanted)
        by_site = with_common_keys(by_site) if self._has_assets else by_site
        sheets = [y for x in by_site.values() for y in x]
        settings = SharedNames(sheets).settings(self._attributes)
        pool = Pool(in_common_units(sheets, settings, self.earlier_units))
        if study.split:
            with at(f"{self.origin}: split"):
                rows = pool.sites(study.split)
            return pool, rows, dict.fromkeys(rows, sheets)
        spans = pairwise(accumulate(map(len, by_site.values()), initial=0))
        return pool, {x: pool.rows_of(*y) for x, y in zip(by_site, spans, strict=True)}, by_site

    @property
    def _has_assets(self) -> bool:
        """Whether any site says what its tags are, or names its machines in its own way."""
        study = self.settings
        own = (x.assets or x.tags or x.machine for x in study.sites.values())
        return bool(study.assets or study.tags or any(own))

    def _sheets(self, site: SiteSettings, wanted: Sequence[str]) -> list[Sheet]:
        study = self.settings
        sources = self._sources(site.table or study.table)
        reading, lookups = TableSettings.part_of(study, site), self._join(site)["lookups"]
        rows, split = RowSettings.part_of(study, site), list(filter(None, [study.split]))
        keep = [*study.by, *split, *filter(None, [rows.machine])]
        sheets = table_sheets(sources, reading, lookups, wanted, keep, study.time)
        is_alone = len(study.sites) <= 1 or bool(study.split)
        for alignment in self._alignments(site)[: 1 + is_alone]:
            self._face(alignment, sheets[0], wanted)
        own, common = self._alignments(site)
        if self._has_assets:
            return by_class(sheets, self._model(site), reading, rows, split, (own, common))
        return [common.sheet(own.sheet(x), strict=is_alone) for x in sheets]

    def log_settings(self, site: SiteSettings) -> LogSettings:
        settings = LogSettings.part_of(self.settings.logs, site.logs)
        own, common = self._alignments(site)
        renamed = common.events | own.events | settings.rename
        encoding = settings.encoding or site.encoding or self.settings.encoding
        dates = (
            settings.dates
            if "dates" in settings.model_fields_set
            else site.dates or self.settings.dates
        )
        return settings.model_copy(update={"rename": renamed, "encoding": encoding, "dates": dates})

    def _alignments(self, site: SiteSettings) -> tuple[Alignment, Alignment]:
        """The site's own, and the study's."""
        own, common = (self._alignment(x.align) for x in (site, self.settings))
        return own, common

    def _alignment(self, settings: AlignSettings) -> Alignment:
        if (key := settings.model_dump_json()) not in self._aligned:
            self._aligned[key] = Alignment.read(settings, self._folder)
        return self._aligned[key]

    def _face(self, alignment: Alignment, sheet: Sheet, wanted: Sequence[str]) -> None:
        """Let a vocabulary face the data. What the study itself names is a shared term."""
        shared = set(map(name_key, [*wanted, *self._attributes]))
        texts = (x for x in texts_of(sheet) if name_key(x) not in shared)
        self._aligned[alignment.settings.model_dump_json()] = alignment.facing(texts)

    def _warn_of_idle_alignments(
        self, sites: Sequence[Site], own: Mapping[str, SiteSettings]
    ) -> None:
        def texts(some: Sequence[Site]) -> Iterator[str]:
            for site in some:
                yield from site.log.classes
                yield from site.table.left_out
                for x in (x for x in site.table.schema if site.table.present(x.name)):
                    yield from (Quantity(x.name, x.unit).plain_name, x.name, *x.categories)

        self._alignment(self.settings.align).warn_if_idle(texts(sites), self.origin)
        for site in sites:
            self._alignment(own[site.name].align).warn_if_idle(texts([site]), site.name)

    def _sources(self, sources: tuple[Any, ...]) -> list[Source]:
        """With paths that start from the study's folder, also that of an SQLite file."""

        def located(source: Any) -> Any:
            if isinstance(source, Mapping) and (file := Query.of(source).file):
                return {**source, "url": SQLITE + str(self._folder / file)}
            return self._folder / source.replace("\\", "/") if isinstance(source, str) else source

        return list(map(located, sources))

    def _described(self, names: list[str]) -> dict[str, SiteSettings]:
        found, spelt = dict.fromkeys(names, SiteSettings()), {folded(name): name for name in names}
        for name, site in self.settings.sites.items():
            if name not in found and folded(name) not in spelt:
                raise unknown("site", name, names)
            found[name if name in found else spelt[folded(name)]] = site
        return found


def _lacks(column: str) -> str:
    return f"the data has no column {column!r}."


@contextmanager
def _answered_in(scope: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except DoubtError as doubt:
        doubt.scope = scope
        raise
