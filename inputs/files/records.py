"""Records that name their own fields, gathered into columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.inputs.files.columns import Column, from_strings, gather
from fourfold.inputs.files.layout import check_width
from fourfold.runtime.arrays import Counts

MAX_CELLS = 500_000_000
"""Of a table that is expanded from a sparse form. As floats, so many take 4 GB."""


class Parsed(NamedTuple):
    """What a format's reader gives: columns with their names, and the line of each row."""

    names: list[str]
    columns: list[Column]
    lines: Counts
    declared: Mapping[str, Any] = {}
    """The settings that the format states, such as a ``weight`` or the columns of the ``event``."""


def check_cells(rows: int, columns: int) -> None:
    check_width(columns)
    if rows * columns > MAX_CELLS:
        raise FourfoldError(
            f"{rows:,} rows of {columns:,} columns are more than the limit of {MAX_CELLS:,} cells. "
            "Take fewer columns, or a part of the rows."
        )


class Records:
    """Collects rows. A field that a row lacks is an empty cell."""

    def __init__(self) -> None:
        self._fields: dict[str, tuple[list[int], list[object]]] = {}
        self._lines: list[int] = []

    def add(self, record: Mapping[str, object], line: int) -> None:
        row = len(self._lines)
        self._lines.append(line)
        for name, value in record.items():
            if name not in self._fields:
                self._fields[name] = [], []
                check_width(len(self._fields))
            if value is not None:
                rows, values = self._fields[name]
                rows.append(row)
                values.append(value)

    def parsed(self) -> Parsed:
        if not self._fields:
            raise NoRowsError("the file has no rows.")
        check_cells(len(self._lines), len(self._fields))
        columns = [self._column(*x) for x in self._fields.values()]
        return Parsed(list(map(_printable, self._fields)), columns, np.array(self._lines))

    def _column(self, rows: list[int], values: list[object]) -> Column:
        source = np.full(len(self._lines), -1)
        source[rows] = np.arange(len(rows))
        return gather(column_of([*values, None]), source)


def column_of(values: Sequence[object]) -> Column:
    """A column of Python's own numbers, or else of any values as texts. None is an empty cell."""
    if all(x is None or type(x) is float or (type(x) is int and abs(x) < 2**53) for x in values):
        return np.array(values, np.float64)
    cells = (str(x).lower() if isinstance(x, bool) else x for x in values)
    texts = [None if x is None else _printable(str(x)) for x in cells]
    return from_strings(pl.Series(texts, dtype=pl.String))


def _printable(text: str) -> str:
    """The text without half a surrogate pair, which JSON can hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
