"""Sheets with the same columns, laid end to end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, NoRowsError, at, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.columns import TextColumn, concatenate
from fourfold.inputs.files.doubts import CellError, DoubtError
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.sheets import Sheet, Source, origin_of, read_sheet
from fourfold.runtime.progress import log

FILE = "file"
"""The column that names each row's file, unless the files have one of that name."""


def read_sheets(
    sources: "Sequence[Source | Sheet]",
    sheet: str | None = None,
    names: Sequence[str] = (),
    encoding: str | None = None,
) -> list[Sheet]:
    """The sheets of some sources, folders and globs too. An empty one among others gets a note."""
    sheets, empty = [], []
    for x in files_of(sources):
        try:
            sheets.append(x if isinstance(x, Sheet) else read_sheet(x, sheet, names, encoding))
        except NoRowsError as error:
            empty.append(error)
    if empty and not sheets:
        raise empty[0]
    for reason in empty:
        log.warning("%s", reason)
    return sheets


def alike_sheets(sheets: Sequence[Sheet]) -> list[list[Sheet]]:
    """The sheets in groups, each with the columns of its first."""
    groups: dict[frozenset[str], list[Sheet]] = {}
    for sheet in sheets:
        names = frozenset(map(name_key, sheet.columns))
        groups.setdefault(next((x for x in groups if x <= names), names), []).append(sheet)
    return list(groups.values())


def end_to_end(sheets: Sequence[Sheet]) -> Sheet:
    """Sheets with the same columns as one, with the column ``file``."""
    columns = {
        name: concatenate([x.columns[find_column(name, x.columns)] for x in sheets])
        for name in sheets[0].columns
    }
    added = sheets[0].added
    if FILE not in map(name_key, columns):
        names = [Path(x.origin).name.partition(".")[0] for x in sheets]
        if len(set(names)) < len(names):
            names = [f"{x} ({i})" for i, x in enumerate(names, 1)]
        codes = np.repeat(np.arange(len(sheets), dtype=np.int32), list(map(len, sheets)))
        columns[FILE], added = TextColumn(pl.Series(names), codes), (*added, FILE)
    lines = np.concatenate([x.lines for x in sheets])
    return replace(sheets[0], origin=origin_of(sheets), columns=columns, lines=lines, added=added)


@contextmanager
def locate_errors(sheets: Sequence[Sheet], names: Sequence[str]) -> Iterator[None]:
    """Say in which columns, and if possible in which file and line, an error lies."""
    try:
        yield
    except FourfoldError as error:
        place = origin_of(sheets)
        if isinstance(error, DoubtError) and names:
            error.column = names[0]
        if isinstance(error, CellError):
            ends = np.cumsum([len(x) for x in sheets])
            i = int(np.searchsorted(ends, error.row, "right"))
            place = sheets[i].place(error.row - int(ends[i]) + len(sheets[i]))
        with at(f"{place}, column {quoted_list(names)}"):
            raise
