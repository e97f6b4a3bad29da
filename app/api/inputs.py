"""What callers hand in, made into a site that is ready to be mined."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeAlias, cast, runtime_checkable

from fourfold.api.options import File, TableOptions, given
from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.baskets.table import basket_table
from fourfold.inputs.files.sheets import FRAME, Sheet, Source
from fourfold.inputs.settings import Option, Settings, read_toml
from fourfold.inputs.sources import read_lookups, refuse_with_baskets, table_sheets
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.site import Site


@runtime_checkable
class HasFormulas(Protocol):
    def formulas(self) -> list[str]: ...


KnowledgeSource: TypeAlias = Annotated[
    File | Iterable[File] | HasFormulas | None,
    Option("FILE", "What the experts know, one item a line. Several files add up.", list[Path]),
]
"""A knowledge file, a list of lines and ``Path`` objects, or findings such as suggestions."""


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


def read_knowledge(source: KnowledgeSource) -> Knowledge:
    if isinstance(source, str | os.PathLike):
        return Knowledge.read(Path(source))
    if source is None:
        return Knowledge()
    parts = flattened([source.formulas() if isinstance(source, HasFormulas) else source])
    files = [Knowledge.read(Path(x)) for x in parts if isinstance(x, os.PathLike)]
    lines = Knowledge.parse(formula_texts([[x for x in parts if not isinstance(x, os.PathLike)]]))
    return Knowledge({x: place for own in (*files, lines) for x, place in own.places.items()})


def table_sheet(source: Source, options: Mapping[str, Any], wanted: Collection[str] = ()) -> Sheet:
    """A file or frame with a row for each case, read as some ``TableOptions`` say."""
    own = TableOptions.check(given(**options))
    if own.baskets:
        raise FourfoldError("this does not take baskets. Mine them for rules.")
    lookups = read_lookups(own.join, own.encoding)
    return table_sheets([source], own, lookups, wanted, own.by, own.time)[0]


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
    if own.baskets and not isinstance(source, Sheet):
        refuse_with_baskets(weight=own.weight, join=own.join)
        table = basket_table([read_baskets(source, own, own.by)], settings)
        name = site_name(source if isinstance(source, str | os.PathLike) else "")
    else:
        sheet = source if isinstance(source, Sheet) else table_sheet(source, options, wanted)
        table = Pool([sheet]).table(
            settings, own.weight, wanted=wanted, only_wanted=only_wanted, rows=own
        )
        name = site_name("" if sheet.origin == FRAME else sheet.origin)
    return Site(name, table, knowledge.bind(table.schema).items, decisions=knowledge.decisions)
