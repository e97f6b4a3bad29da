"""How to read a table's files. ``docs/reference/tables.md`` describes each key."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.moments import parse_moment
from fourfold.inputs.files.databases import Query
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.settings import Option, Settings, as_list, one_of
from fourfold.inputs.tables.discretize import Words


def is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "columns")


def _file_or_frame(value: object) -> object:
    if isinstance(value, Mapping):
        return Query.of(value)._asdict()
    if not (isinstance(value, str | os.PathLike) or is_frame(value)):
        raise FourfoldError("this should be the name of a file or folder, a query, or a frame.")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _window(value: object) -> object:
    dates = [str(x) for x in value] if isinstance(value, list | tuple) else [value]
    if len(dates) not in (0, 2):
        raise FourfoldError('give the first and the last, as ["2024-03-01", "2024-03-31"].')
    for text in filter(None, dates):
        parse_moment(str(text))
    return dates


FilesOrFrames = Annotated[
    tuple[Annotated[Any, BeforeValidator(_file_or_frame)], ...], BeforeValidator(as_list)
]


class FileSettings(Settings):
    """The keys that tables and logs share. What is None is detected from the file."""

    sheet: Annotated[
        str | None, Option("NAME", "The sheet of a spreadsheet, or a table of SQLite.")
    ] = None
    header: Words = ()
    encoding: Annotated[
        str | None, Option("NAME", "The encoding of a text file, such as cp1250.")
    ] = None
    date_order: Annotated[
        str | None,
        one_of("order of dates", ORDERS),
        Option("ORDER", "dmy, mdy or ymd, where the dates are ambiguous."),
    ] = None
    time_format: Annotated[
        str | None, Option("FORMAT", "For times that are not recognised, as '%d.%m.%Y %H:%M'.")
    ] = None
    timezone: Annotated[
        str | None, Option("ZONE", "The time zone of the clock, such as Europe/Paris.")
    ] = None
    dates: Annotated[
        tuple[str, ...],
        BeforeValidator(_window),
        Option("FIRST LAST", "Read only the rows from one date to another.", tuple[str, str]),
    ] = ()


class JoinSettings(Settings):
    join: Annotated[
        FilesOrFrames, Option("FILE", "A table of devices or cases, joined by a key.")
    ] = ()
    key: Annotated[
        Words, Field(max_length=2), Option("COLUMN", "That key. Give it twice if its names differ.")
    ] = ()


class TableSettings(JoinSettings, FileSettings):
    long: Annotated[
        Words | None,
        BeforeValidator(lambda x: () if x is False else x),
        Option("TAG VALUE", "Pivot a long table into a column for each tag.", tuple[str, str]),
    ] = None
    wide: Annotated[bool, Option("", "Mine the rows as they are, whatever they look like.")] = False
    grid: Annotated[
        str | None,
        Option("TIME", "The time between rows for readings at their own times, as 10min."),
    ] = None
    record: Annotated[
        str | None, Option("COLUMN", "The record whose first row holds for its others, or 'none'.")
    ] = None
    assets: Annotated[
        FilesOrFrames,
        Option("FILE", "A tag list or an ontology: what each tag measures, and where."),
    ] = ()
    tags: Annotated[
        str | None, Option("PATTERN", "How the tags are named, such as '{asset}_{class}'.")
    ] = None
    baskets: Annotated[bool | None, Option("", "The file lists the items of baskets.")] = None
    item_column: Annotated[str | None, Option("COLUMN", "With --baskets, the item of a row.")] = (
        None
    )

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.long and len(self.long) != 2:
            raise FourfoldError("long names two columns: that of the tags, and that of the values.")
        if self.long and self.baskets:
            raise FourfoldError("long and baskets exclude each other.")
        return self
