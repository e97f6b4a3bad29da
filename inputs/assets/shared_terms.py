"""A site's sheets in the terms of its asset model: columns by class, and like machines stacked.

Each sheet then declares its ``assets``, ``machine``, ``time`` and ``units``, and the new name of
each column that was ``renamed``.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import name_key
from fourfold.grammar.units import conversion
from fourfold.inputs.assets.machines import like_machines, machine_names, with_shared_names
from fourfold.inputs.assets.model import Asset, AssetModel, SiteAssets, Tag
from fourfold.inputs.assets.tag_lists import with_pattern
from fourfold.inputs.files.cells import read_labels
from fourfold.inputs.files.columns import (
    Column,
    TextColumn,
    as_texts,
    concatenate,
    filled_rows,
    take,
)
from fourfold.inputs.files.headings import is_called, word_set, words_of
from fourfold.inputs.files.layout import column_names
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.tables.conversions import converted

Align: TypeAlias = Callable[[Sheet], Sheet]
"""Gives a sheet's columns, in their order, other names, categories or units."""

MACHINE = "machine"
"""The column of like machines that came as tags, unless the user names it."""

_KEYS = ("machine", "time")
_OF_A_NAME = word_set("name id no nr number code")


def in_shared_terms(
    sheets: Sequence[Sheet],
    model: AssetModel,
    pattern: str | None,
    machine: str | None,
    keys: Collection[str],
    align: Align = lambda sheet: sheet,
) -> list[Sheet]:
    """The sheets by class. ``keys`` are columns that tell rows apart, and so are no tags.

    An alignment may name tags or classes, so it is applied before and after they are renamed.
    """
    apart = set(map(name_key, keys))
    own_names = [x for x in _columns(sheets) if name_key(x) not in apart]
    model = replace(model, tags=tuple(model.found_among(own_names).values()))
    units = {x.name: x.unit for x in model.tags if x.unit}
    sheets, model = _aligned([_declaring(x, units=units) for x in sheets], model, align)
    columns = _columns(sheets)
    if pattern:
        with at("tags"):
            free = [x for x in columns if name_key(x) not in apart]
            model = with_pattern(model, pattern, free)
        listed = {x.column: x for x in model.tags if x.column}
        found = {x: y for x, y in model.found_among(free).items() if y.classes}
        model = replace(model, tags=tuple((listed | found).values()))
    tagged = {x.column for x in model.tags}
    plain = [x for x in columns if x not in tagged]
    model, machine, by_rows = _with_machines(sheets, model, machine, plain)
    before, model = model.tags, with_shared_names(model, [*plain, *filter(None, [machine])])
    sources = dict(zip(model.tags, (x.column for x in before), strict=True))
    stacks = None if by_rows else machine
    sheets = [_by_class(x, sources, plain, stacks) for x in sheets]
    sheets, model = _aligned(sheets, model, align, but=columns)
    if by_rows and machine:
        model = _on_each_machine(model, sheets, machine)
    assets = SiteAssets(model, plain=tuple(plain), machine_column=machine, by_rows=by_rows)
    declared = {
        "renamed": {x.name: x.column for x in model.tags if x.name != x.column},
        "labels": {
            x.column: x.description for x in model.tags if x.name == x.column and not x.classes
        },
    }
    return [_declaring(x, assets=assets, machine=machine, **declared) for x in sheets]


def _columns(sheets: Sequence[Sheet]) -> list[str]:
    return list({name_key(x): x for sheet in sheets for x in sheet.columns}.values())


def _declaring(sheet: Sheet, **keys: Any) -> Sheet:
    """What the file itself declares of a column goes first."""
    own = {
        key: x | sheet.declared.get(key, {}) if isinstance(x, dict) else x
        for key, x in keys.items()
    }
    return replace(sheet, declared={**sheet.declared, **own})


def _aligned(
    sheets: Sequence[Sheet], model: AssetModel, align: Align, but: Collection[str] = ()
) -> tuple[list[Sheet], AssetModel]:
    """All ``but`` some columns aligned. A tag's new name is a further class of it."""
    found, names = [], dict[str, str]()
    for sheet in sheets:
        part = replace(sheet, columns={x: y for x, y in sheet.columns.items() if x not in but})
        new = align(part)
        names |= (own := dict(zip(part.columns, new.columns, strict=True)))
        headings = column_names([own.get(x, x) for x in sheet.columns])
        cells = (new.columns[own[x]] if x in own else y for x, y in sheet.columns.items())
        kept = {x: y for x, y in sheet.declared.get("units", {}).items() if x in but}
        columns = dict(zip(headings, cells, strict=True))
        found.append(_declaring(replace(new, columns=columns), units=kept))
    tags = []
    for tag in model.tags:
        if (name := names.get(tag.column, tag.column)) != tag.column:
            model, key = model.with_class(name)
            tag = replace(tag, column=name, classes=tuple(dict.fromkeys([key, *tag.classes])))
        tags.append(tag)
    return found, replace(model, tags=tuple(tags))


def _with_machines(
    sheets: Sequence[Sheet], model: AssetModel, named: str | None, plain: Sequence[str]
) -> tuple[AssetModel, str | None, bool]:
    """The model with each tag's machine, the column of the machines, and whether the data has
    it."""
    own = next((x for x in plain if name_key(x) == name_key(named or "")), None)
    if named == "none" and not own:
        return model, None, False
    machines = machine_names(model, like_machines(model)) if not own else {}
    if not (own or named) and len(machines) < 2:
        own = next((x for x in plain if _names_machines(x, sheets[0])), None)
    if own:  # Every tag is on the machine of its row.
        return replace(model, tags=tuple(replace(x, machine="") for x in model.tags)), own, True
    tags = (
        replace(x, machine=next((machines[y] for y in model.holders(x) & machines.keys()), None))
        for x in model.tags
    )
    column = column_names([*plain, named or MACHINE])[-1] if len(machines) > 1 else None
    return replace(model, tags=tuple(tags)), column, False


def _names_machines(name: str, sheet: Sheet) -> bool:
    own = sheet.own_profiles.get(name)
    is_called_so = is_called(" ".join(x for x in words_of(name) if x not in _OF_A_NAME), "machine")
    return bool(own and is_called_so and 1 < own.distinct <= len(sheet) / FEWEST)


def _by_class(
    sheet: Sheet, sources: Mapping[Tag, str], plain: Sequence[str], machine: str | None
) -> Sheet:
    """A sheet with its tags' shared names. With ``machine``, one machine's rows follow
    another's."""
    spelt, declared = {name_key(x): x for x in sheet.columns}, sheet.declared.get("units", {})
    parts, units = defaultdict[str, dict[str | None, Column]](dict), dict[str, str]()
    tags = {spelt[key]: x for x, name in sources.items() if (key := name_key(name)) in spelt}
    for name, cells in sheet.columns.items():
        tag, unit = tags.get(name, Tag(name, column=name)), declared.get(name)
        if unit and (usual := units.setdefault(tag.column, unit)) != unit:
            if (how := conversion(unit, usual)) is None:
                raise FourfoldError(
                    f"{sheet.origin}: {name!r} is in {unit}, and cannot be converted to the "
                    f"{usual} of the other tags of {tag.column!r}. Give it another class."
                )
            cells = converted(sheet, name, how) if how.changes else cells
        parts[tag.column][tag.machine if machine else None] = cells
    sheet = replace(sheet, declared={**sheet.declared, "units": units})
    if not machine:
        return replace(sheet, columns={name: x[None] for name, x in parts.items()})
    names = list(dict.fromkeys(x.machine for x in sources if x.machine))
    blank, rows = np.full(len(sheet), np.nan), np.tile(np.arange(len(sheet)), len(names))
    columns: dict[str, Column] = {
        name: take(x[None], rows) if None in x else concatenate([x.get(y, blank) for y in names])
        for name, x in parts.items()
    }
    has_readings = np.any([filled_rows(columns[x]) for x, y in parts.items() if None not in y], 0)
    codes = np.repeat(np.arange(len(names), dtype=np.int32), len(sheet))
    columns[machine] = TextColumn(pl.Series(names), codes, declared=True)
    stacked = replace(sheet, columns=columns, lines=sheet.lines[rows])
    return stacked.take(np.broadcast_to(has_readings, len(rows)))


def _on_each_machine(model: AssetModel, sheets: Sequence[Sheet], column: str) -> AssetModel:
    """The model of one machine, repeated for each that a column names."""
    cells = concatenate([x.columns[column] for x in sheets if column in x.columns])
    roots = {y for x in model.tags for y in model.holders(x) if not model.assets[y].part_of}
    whole = like_machines(replace(model, tags=tuple(replace(x, machine=None) for x in model.tags)))
    whole = whole if len(whole) == 1 and roots == set(whole) else []
    parts = {y: model.assets[y] for x in model.tags for y in model.holders(x) if y not in whole}
    known = {name_key(x.name): x for x in model.assets.values() if x.iri}
    assets, tags = dict[str, Asset](), list[Tag]()
    for name in read_labels(as_texts(cells), names=True).labels:

        def own(keys: Iterable[str], machine: str = name) -> tuple[str, ...]:
            return tuple(f"{machine}/{x}" for x in keys if x in parts)

        assets[name] = Asset(name, iri=known.get(name_key(name), Asset(name)).iri)
        for key, x in parts.items():
            assets[f"{name}/{key}"] = Asset(
                x.name, own(x.part_of) or (name,), own(x.fed_by), x.kind
            )
        tags += [replace(x, assets=own(x.assets) or (name,), machine=name) for x in model.tags]
    return replace(model, tags=tuple(tags), assets=assets)


def with_common_keys(sites: Mapping[str, Sequence[Sheet]]) -> dict[str, list[Sheet]]:
    """Each site's sheets, in which the machines and the times have the same headings.

    Beside a site with machines, one without counts as a single machine of its own name.
    """
    each = [x[0].declared for x in sites.values()]
    shared = {key: next(filter(None, (x.get(key) for x in each)), None) for key in _KEYS}
    if len({x.get("machine") for x in each} - {None}) > 1:
        shared["machine"] = MACHINE
    machine, found = shared["machine"], defaultdict(list)
    for site, sheets in sites.items():
        assets = sheets[0].declared["assets"]
        assets = replace(assets, machine_column=assets.machine_column and machine)
        for sheet in sheets:
            pairs = ((sheet.declared.get(key), x) for key, x in shared.items())
            renamed = {own: x for own, x in pairs if own and x and x not in sheet.columns}
            columns = {renamed.get(name, name): x for name, x in sheet.columns.items()}
            if machine and machine not in columns:
                columns[machine] = TextColumn(pl.Series([site]), np.zeros(len(sheet), np.int32))
            own = replace(sheet, columns=columns)
            found[site].append(_declaring(own, renamed=renamed, machine=machine, assets=assets))
    return dict(found)
