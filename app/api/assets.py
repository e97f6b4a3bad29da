"""The asset model that a user names, and the reading of a table in its terms."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import Schema, find_column, name_key
from fourfold.inputs.assets.model import NO_ASSETS, AssetModel, SiteAssets
from fourfold.inputs.assets.shared_terms import in_shared_terms
from fourfold.inputs.assets.tag_lists import with_pattern, with_tag_list
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import Sheet, Source, origin_of, suffix_of
from fourfold.inputs.files.stacking import read_sheets
from fourfold.inputs.long.pivot import time_columns
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.instances import columns_for
from fourfold.kb.sites.alignment import Alignment
from fourfold.ontology.rdf_files import SYNTAXES


def read_assets(sources: Sequence[Source], encoding: str | None = None) -> AssetModel:
    """One model of some ontologies and tag lists. The lists may use the ontologies' names."""
    graphs, lists = list[Path](), list[Source]()
    for x in files_of(sources):
        if isinstance(x, str | os.PathLike) and suffix_of(x) in SYNTAXES:
            graphs.append(Path(x))
        else:
            lists.append(x)
    model = AssetModel()
    if graphs:
        from fourfold.kb.sites.asset_graphs import read_asset_graphs  # Slow to import.

        model = read_asset_graphs(graphs)
    return reduce(with_tag_list, read_sheets(lists, encoding=encoding), model)


def by_class(
    sheets: Sequence[Sheet],
    model: AssetModel,
    reading: TableSettings,
    rows: RowSettings,
    keys: Sequence[str] = (),
    alignments: Sequence[Alignment] = (),
) -> list[Sheet]:
    """A site's sheets in the terms of its model. ``keys`` are further columns that are no tags."""

    def align(sheet: Sheet) -> Sheet:
        return reduce(lambda own, x: x.sheet(own, strict=False), alignments, sheet)

    times = time_columns(sheets[0], reading, rows.time)
    if not rows.time:  # A temperature may be called T.
        is_plain = all(sheets[0].profiles[x].kind != "number" for x in times)
        times = times if is_plain or not (reading.tags or model.found_among(times)) else ()
    keys = [*keys, *times, *rows.by, *filter(None, [rows.weight, rows.machine])]
    found = in_shared_terms(sheets, model, reading.tags, rows.machine, keys, align)
    names = {x for own in (sheets, found) for sheet in own for x in sheet.columns}
    names |= {x.name for x in assets_of(found[0]).model.classes.values()}
    with at(f"{origin_of(sheets)}: align"):
        for name in alignments[0].settings.columns if alignments else ():
            find_column(name, {name_key(x): x for x in names}.values())
    time = times[0] if len(times) == 1 and times[0] in found[0].columns else None
    return [replace(x, declared={**x.declared, "time": time}) for x in found]


def with_alarms(
    assets: SiteAssets, model: AssetModel, pattern: str | None, classes: Collection[str]
) -> SiteAssets:
    """A site's assets with the tags among its classes of events."""
    model = with_pattern(model, pattern, classes) if pattern else model
    own = assets.model
    both = AssetModel(own.tags, {**model.assets, **own.assets}, {**model.classes, **own.classes})
    return replace(assets, model=both, alarms=tuple(model.found_among(classes).values()))


def require_tags(assets: SiteAssets, reading: TableSettings, origin: str) -> None:
    """Refuse a model that says nothing of the data, since all would seem to run as asked."""
    if (reading.assets or reading.tags) and not (assets.model.tags or assets.alarms):
        given = f"the pattern {reading.tags!r}" if reading.tags else "the assets"
        hint = f" The data has {quoted_list(assets.plain)}." * bool(assets.plain)
        raise FourfoldError(f"{origin}: no column or alarm is a tag by {given}.{hint}")


class SharedNames:
    """Puts what a user says of tags and classes in the names that some sheets now have."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._machine = next(filter(None, (x.declared.get("machine") for x in sheets)), None)
        self._is_used = any("assets" in x.declared for x in sheets)
        self._sites = list({id(own := assets_of(x)): own for x in sheets}.values())
        taken = {name_key(name) for x in sheets for name in x.columns}
        pairs = [y for x in sheets for y in x.declared.get("renamed", {}).items()]
        self._shared: dict[str, str] = {
            name_key(x): y for x, y in pairs if name_key(x) not in taken
        }
        self._aliases = defaultdict[str, dict[str, None]](dict)
        for own in (x.declared.get("renamed", {}) for x in sheets):
            uses = Counter(own.values())
            for name in (x for x in own if uses[own[x]] == 1 and name_key(x) in self._shared):
                self._aliases[own[name]][name] = None

    def name(self, name: str) -> str:
        return self._shared.get(name_key(name), name)

    def settings(self, given: Mapping[str, AttributeSettings]) -> dict[str, AttributeSettings]:
        """Those for a class go before those for one of its tags."""
        found: dict[str, AttributeSettings] = {}
        for name in sorted(given, key=lambda x: name_key(x) in self._shared):
            found.setdefault(self.name(name), given[name])
        return found

    def wanted(self, names: Collection[str]) -> list[str]:
        sites = beside_each_other(self._sites)
        return columns_for(names, sites) if any(sites) else list(names)

    def rows(self, given: RowSettings) -> RowSettings:
        if not self._is_used:
            return given
        keys = {
            "machine": self._machine or given.machine,
            "time": tuple(map(self.name, given.time)),
        }
        return given.model_copy(update=keys)

    def with_aliases(self, table: Table) -> Table:
        """The table, whose attributes also answer to their tags' names where that is
        unambiguous."""
        if not self._aliases:
            return table
        named = (replace(x, aliases=tuple(self._aliases.get(x.name, ()))) for x in table.schema)
        found = replace(table, schema=Schema(named))
        found.distributions.update(table.distributions)
        return found


def assets_of(sheet: Sheet) -> SiteAssets:
    found: SiteAssets = sheet.declared.get("assets", NO_ASSETS)
    return found


def beside_each_other(sites: Sequence[SiteAssets]) -> list[SiteAssets]:
    """The models of a study's sites, each of which knows the classes that the others have."""
    if not any(sites):
        return list(sites)
    distinct = {id(x): x for x in sites}
    models = {
        key: tuple(y.model for y in distinct.values() if y is not x) for key, x in distinct.items()
    }
    found = {key: replace(x, elsewhere=models[key]) for key, x in distinct.items()}
    return [found[id(x)] for x in sites]
