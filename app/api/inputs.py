"""What callers hand in, made into a site that is ready to be mined."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from fourfold.grammar.errors import at, require_known
from fourfold.inputs.files.sheets import FRAME, Sheet, Source, read_sheet
from fourfold.inputs.settings import Settings, read_toml
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.kb.answers.base import Site
from fourfold.kb.knowledge.items import Knowledge

File: TypeAlias = str | os.PathLike[str]
KnowledgeSource: TypeAlias = File | Iterable[str] | None
"""A knowledge file, or a list of its lines."""


class TableOptions(TypedDict, total=False):
    """What every function on a table takes."""

    weight: str | None
    """A column that says how many like rows each row stands for."""
    attributes: File | Mapping[str, Mapping[str, Any]] | None
    """Settings by column, as in a study, or a TOML file with an ``[attributes]`` table."""
    sheet: str | None


class _Attributes(Settings):
    attributes: dict[str, AttributeSettings]


def given(**arguments: object) -> dict[str, Any]:
    """The arguments that a caller set. For the others, a question's own defaults apply."""
    return {name: value for name, value in arguments.items() if value is not None}


def site_name(file: File, otherwise: str = "data") -> str:
    """What a site is called after its file: the name without any extension."""
    return Path(file).name.partition(".")[0] or otherwise


def read_attributes(source: File | Mapping[str, Any] | None) -> dict[str, AttributeSettings]:
    if isinstance(source, str | os.PathLike):
        settings = read_toml(Path(source))
        with at(source):
            return _Attributes.check(
                {x: settings[x] for x in settings.keys() & {"attributes"}}
            ).attributes
    return _Attributes.check({"attributes": source or {}}).attributes


def read_knowledge(source: KnowledgeSource) -> Knowledge:
    if isinstance(source, str | os.PathLike):
        return Knowledge.read(Path(source))
    return Knowledge.parse(source or ())


def read_site(
    source: "Source | Sheet",
    knowledge: Knowledge,
    wanted: Collection[str] = (),
    only_wanted: bool = False,
    defaults: Mapping[str, AttributeSettings] | None = None,
    /,
    **options: Unpack[TableOptions],
) -> Site:
    """One table with its knowledge. ``defaults`` are settings that the options may overrule."""
    require_known("argument", options, TableOptions.__optional_keys__)
    settings = {**(defaults or {}), **read_attributes(options.get("attributes"))}
    sheet = source if isinstance(source, Sheet) else read_sheet(source, options.get("sheet"))
    table = Pool([sheet]).table(
        settings,
        options.get("weight"),
        wanted=[*wanted, *knowledge.columns],
        only_wanted=only_wanted,
    )
    name = site_name("" if sheet.origin == FRAME else sheet.origin)
    return Site(name, table, knowledge.bind(table.schema).items)
