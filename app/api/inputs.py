"""What callers hand in, made into a site that is ready to be mined."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np

from fourfold.api.assets import SharedNames, assets_of, by_class, read_assets, require_tags
from fourfold.api.layers import LayerReader, is_address
from fourfold.api.options import File, TableOptions, given
from fourfold.grammar.errors import FourfoldError, at, printable
from fourfold.grammar.schema import name_key
from fourfold.inputs.assets.model import NO_ASSETS
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.baskets.table import basket_table
from fourfold.inputs.files.databases import Query
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import FRAME, Sheet, Source, origin_of
from fourfold.inputs.settings import Option, QuestionSettings, Settings, read_toml
from fourfold.inputs.sources import read_lookups, refuse_with_baskets, table_sheets
from fourfold.inputs.tables.conversions import in_common_units
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site
from fourfold.runtime.progress import log


@runtime_checkable
class HasFormulas(Protocol):
    def formulas(self) -> list[str]: ...


KnowledgeSource: TypeAlias = Annotated[
    File | Iterable[File] | HasFormulas | None,
    Option("FILE", "What the experts know. Of several files, the later overrule.", list[Path]),
]
"""A knowledge file, a list of files and lines, or findings such as suggestions."""


QuestionSource: TypeAlias = Annotated[
    File | Mapping[str, Any] | None,
    Option("FILE", "A question in TOML. Without one, no thresholds are needed.", Path),
]
"""A question's TOML file, or a dict of the same form."""


class _Attributes(Settings):
    attributes: dict[str, AttributeSettings]


def flattened(arguments: Iterable[object]) -> list[Any]:
    """Arguments that may come one by one or in lists, as one list."""
    found: list[Any] = []
    for x in arguments:
        is_list = isinstance(x, Iterable) and not isinstance(x, str | bytes | Mapping)
        found.extend(cast(Iterable[Any], x) if is_list else [x])
    return found


def formula_texts(arguments: Iterable[str | Iterable[str] | HasFormulas]) -> list[str]:
    """The formulas among some arguments, each of which is one, a list, or some findings."""
    texts = flattened(x.formulas() if isinstance(x, HasFormulas) else x for x in arguments)
    for x in (x for x in texts if not isinstance(x, str)):
        raise FourfoldError(
            f"a formula is a text, such as 'age +- thalch', not {type(x).__name__}."
        )
    return texts


def site_name(source: object, otherwise: str = "data") -> str:
    """What a site is called after its file, folder or database: the name without any extension."""
    source = Query.of(source).origin if isinstance(source, Mapping) else source
    if not isinstance(source, str | os.PathLike):
        return otherwise
    start, *rest = re.split(r"[*?]", os.fspath(source), maxsplit=1)
    return Path(start.rstrip("-_ ") if rest else start).name.partition(".")[0] or otherwise


def read_attributes(source: File | Mapping[str, Any] | None) -> dict[str, AttributeSettings]:
    if isinstance(source, str | os.PathLike):
        settings = read_toml(Path(source))
        with at(source):
            return _Attributes.check(
                {x: settings[x] for x in settings.keys() & {"attributes"}}
            ).attributes
    return _Attributes.check({"attributes": source or {}}).attributes


def file_of(question: QuestionSource) -> Path | None:
    return None if question is None or isinstance(question, Mapping) else Path(question)


def read_knowledge(source: KnowledgeSource) -> Knowledge:
    if isinstance(source, str) and not is_address(source):
        source = Path(source)
    given = source.formulas() if isinstance(source, HasFormulas) else source
    parts, reader = flattened([() if given is None else given]), LayerReader()
    reader.add(x if isinstance(x, os.PathLike) else formula_texts([[x]])[0] for x in parts)
    return reader.layers.at()


def warn_of_unused(*bound: Knowledge) -> None:
    """Say once of each line that has no effect why that is."""
    for remark in dict.fromkeys(y for x in bound for y in x.remarks()):
        log.warning("%s", printable(remark))


def table_sheet(source: Source, options: Mapping[str, Any], wanted: Collection[str] = ()) -> Sheet:
    """A source with a row for each case, read as some ``TableOptions`` say."""
    first, *others = sheets = _table_sheets(source, options, wanted)
    if not others:
        return first
    pool, lines = Pool(sheets), np.concatenate([x.lines for x in sheets])
    return replace(
        first, origin=pool.origin, columns={x: pool.column(x) for x in pool.profiles}, lines=lines
    )


def _table_sheets(
    source: Source, options: Mapping[str, Any], wanted: Collection[str]
) -> list[Sheet]:
    own = TableOptions.check(given(**options))
    if own.baskets:
        raise FourfoldError("this does not take baskets. Mine them for rules.")
    lookups = read_lookups(own.join, own.encoding)
    keep = [*own.by, *filter(None, [own.machine])]
    sheets = table_sheets([source], own, lookups, wanted, keep, own.time)
    if own.assets or own.tags:
        sheets = by_class(sheets, read_assets(own.assets, own.encoding), own, own)
        require_tags(assets_of(sheets[0]), own, origin_of(sheets))
    return sheets


def require_target(table: Table, question: QuestionSettings) -> None:
    """Refuse a question about a column that has no values, whose answer would read like "none"."""
    target = name_key(str(getattr(question, "target", None) or ""))
    for name in (x for x in question.named_columns if name_key(x) == target and x in table.schema):
        if table.length and not table.frequencies(table.schema[name].name).any():
            raise FourfoldError(f"the target {name!r} has no values. Choose another column.")


def read_site(
    source: "Source | Sheet",
    knowledge: Knowledge,
    wanted: Collection[str] = (),
    only_wanted: bool = False,
    defaults: Mapping[str, AttributeSettings] | None = None,
    /,
    **options: Any,
) -> Site:
    """One table with its knowledge. ``defaults`` are settings that the options may overrule."""
    own, wanted = TableOptions.check(given(**options)), [*wanted, *knowledge.columns]
    settings = {**(defaults or {}), **read_attributes(own.attributes)}
    table: Table
    assets = NO_ASSETS
    if own.baskets and not isinstance(source, Sheet):
        refuse_with_baskets(weight=own.weight, join=own.join, dates=own.dates, assets=own.assets)
        table = basket_table([read_baskets(x, own, own.by) for x in files_of([source])], settings)
    else:
        sheets = [source] if isinstance(source, Sheet) else _table_sheets(source, options, wanted)
        names, assets = SharedNames(sheets), assets_of(sheets[0])
        settings, wanted = names.settings(settings), names.wanted(wanted)
        table = Pool(in_common_units(sheets, settings) if assets else sheets).table(
            settings, own.weight, wanted=wanted, only_wanted=only_wanted, rows=names.rows(own)
        )
        table = names.with_aliases(table)
    name = site_name(
        source.origin if isinstance(source, Sheet) and source.origin != FRAME else source
    )
    warn_of_unused(bound := knowledge.bind(table.schema, assets))
    return Site(name, table, assets=assets).knowing(bound)
