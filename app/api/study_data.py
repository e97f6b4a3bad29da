"""The data of a study, read into its sites."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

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
from fourfold.api.inputs import require_target
from fourfold.api.messages import in_terms_of
from fourfold.api.study_file import StudyFile, StudySource
from fourfold.api.study_settings import LOG_KEYS, TABLE_KEYS, SiteSettings
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import name_key
from fourfold.inputs.assets.model import NO_ASSETS, AssetModel, SiteAssets
from fourfold.inputs.assets.shared_terms import with_common_keys
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.baskets.table import basket_table
from fourfold.inputs.files.doubts import DoubtError
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.logs.log import NO_LOG, Log
from fourfold.inputs.logs.neighbours import read_neighbours
from fourfold.inputs.logs.reader import LogReader, read_log_or_empty
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.sources import read_lookups, refuse_with_baskets, table_sheets
from fourfold.inputs.tables.conversions import in_common_units
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.shared.beside import (
    is_coming_event,
    with_coming_event,
    with_deviation_events,
)
from fourfold.kb.procedures.site import NO_TABLE, Site
from fourfold.kb.sites.alignment import Alignment, AlignSettings, texts_of
from fourfold.kb.sites.common_units import Quantity
from fourfold.kb.sites.published_alignment import alignment_text
from fourfold.miners.explain.settings import OutcomeSettings
from fourfold.runtime.arrays import Codes


class StudyData(StudyFile):
    """A study that reads its tables, logs and assets, in terms that all its sites share."""

    def __init__(self, source: StudySource, text: str | None = None) -> None:
        super().__init__(source, text)
        self._aligned: dict[str, Alignment] = {}
        self.earlier_units: Callable[[], Mapping[str, str]] = dict
        """Gives each attribute's unit in the last edition."""
        self.may_lack: Callable[[str], bool] = lambda column: False
        """Whether a column that the data lacks is one that has gone, and so no mistake."""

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


@contextmanager
def _answered_in(scope: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except DoubtError as doubt:
        doubt.scope = scope
        raise
