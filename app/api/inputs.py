"""What callers hand in, made into a site that is ready to be mined."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypedDict, Unpack, cast, runtime_checkable

from fourfold.grammar.errors import FourfoldError, at, require_known
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.baskets.table import basket_table
from fourfold.inputs.files.sheets import FRAME, Sheet, Source
from fourfold.inputs.settings import Settings, read_toml
from fourfold.inputs.sources import read_lookups, refuse_with_baskets, table_sheets
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site

File: TypeAlias = str | os.PathLike[str]


@runtime_checkable
class HasFormulas(Protocol):
    def formulas(self) -> list[str]: ...


KnowledgeSource: TypeAlias = File | Iterable[File] | HasFormulas | None
"""A knowledge file, a list of lines and ``Path`` objects, or findings such as suggestions."""


QuestionSource: TypeAlias = File | Mapping[str, Any] | None
"""A question's TOML file, or a dict of the same form."""


class TableOptions(TypedDict, total=False):
    """What every function on a table takes."""

    weight: str | None
    """A column that says how many like rows each row stands for."""
    attributes: File | Mapping[str, Mapping[str, Any]] | None
    """Settings by column, as in a study, or a TOML file with an ``[attributes]`` table."""
    sheet: str | None
    encoding: str | None
    date_order: str | None
    time_format: str | None
    timezone: str | None
    long: Sequence[str] | None
    grid: str | None
    baskets: bool | None
    item_column: str | None
    join: "Source | Sequence[Source] | None"
    key: str | Sequence[str] | None
    """``docs/reference/tables.md`` describes these."""
    time: str | Sequence[str] | None
    by: str | Sequence[str] | None
    independent: bool | None
    """These overrule the guess of which rows hang together. See ``docs/reference/time.md``."""


class _Attributes(Settings):
    attributes: dict[str, AttributeSettings]


def given(**arguments: object) -> dict[str, Any]:
    """The arguments that a caller set. For the others, a question's own defaults apply."""
    return {name: value for name, value in arguments.items() if value is not None}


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


def file_of(question: QuestionSource) -> Path | None:
    return None if question is None or isinstance(question, Mapping) else Path(question)


def read_question(question: QuestionSource) -> dict[str, Any]:
    """A question's keys, as yet unchecked."""
    file = file_of(question)
    return read_toml(file) if file else dict(question if isinstance(question, Mapping) else {})


def read_knowledge(source: KnowledgeSource) -> Knowledge:
    if isinstance(source, str | os.PathLike):
        return Knowledge.read(Path(source))
    if source is None:
        return Knowledge()
    parts = flattened([source.formulas() if isinstance(source, HasFormulas) else source])
    files = [Knowledge.read(Path(x)) for x in parts if isinstance(x, os.PathLike)]
    lines = Knowledge.parse(formula_texts([[x for x in parts if not isinstance(x, os.PathLike)]]))
    return Knowledge({x: place for own in (*files, lines) for x, place in own.places.items()})


def table_settings(options: Mapping[str, Any]) -> TableSettings:
    return TableSettings.check(given(**{x: options.get(x) for x in TableSettings.model_fields}))


def table_sheet(source: Source, options: Mapping[str, Any], wanted: Collection[str] = ()) -> Sheet:
    """A file or frame with a row for each case, as the ``TableOptions`` say to read it."""
    settings, join = table_settings(options), options.get("join")
    if settings.baskets:
        raise FourfoldError("this does not take baskets. Mine them for rules.")
    joins = join if isinstance(join, list | tuple) else [] if join is None else [join]
    by, time = (flattened([options.get(x) or ()]) for x in ("by", "time"))
    return table_sheets([source], settings, read_lookups(joins, settings), wanted, by, time)[0]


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
    if options.get("baskets") and not isinstance(source, Sheet):
        refuse_with_baskets(weight=options.get("weight"), join=options.get("join"))
        by = flattened([options.get("by") or ()])
        baskets = basket_table([read_baskets(source, table_settings(options), by)], settings)
        name = site_name(source if isinstance(source, str | os.PathLike) else "")
        return Site(
            name, baskets, knowledge.bind(baskets.schema).items, decisions=knowledge.decisions
        )
    named = [*wanted, *knowledge.columns]
    sheet = source if isinstance(source, Sheet) else table_sheet(source, options, named)
    table = Pool([sheet]).table(
        settings,
        options.get("weight"),
        wanted=[*wanted, *knowledge.columns],
        only_wanted=only_wanted,
        rows=RowSettings.check(given(**{x: options.get(x) for x in RowSettings.model_fields})),
    )
    name = site_name("" if sheet.origin == FRAME else sheet.origin)
    return Site(name, table, knowledge.bind(table.schema).items, decisions=knowledge.decisions)
