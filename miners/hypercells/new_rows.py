"""New rows, read as the columns that patterns were learnt on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Bounds, Literal
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.cells import (
    LabelColumn,
    decimal_mark,
    read_labels,
    read_numbers,
)
from fourfold.inputs.files.columns import Column, TextColumn, as_texts
from fourfold.inputs.files.doubts import CellError
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.times import read_times
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.measurements import note_unread, read_measurements
from fourfold.runtime.arrays import Flags, Floats


class NewRows:
    """Rows to classify. No type or bin is guessed from them, so their number does not matter."""

    def __init__(self, sheet: Sheet, settings: Mapping[str, AttributeSettings]) -> None:
        self._sheet, self._decimal = sheet, decimal_mark(sheet.columns.values())
        self._settings = {name_key(name): own for name, own in settings.items()}
        self._read: dict[str, Floats | LabelColumn] = {}

    def __len__(self) -> int:
        return len(self._sheet)

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self._sheet.columns)

    def numbers(self, name: str) -> Floats:
        with self._column(name) as (column, own):
            read = read_measurements(
                column, own.missing, own.decimal or self._decimal, own.seeks_codes
            )
            if read is None:
                cells = as_texts(column)
                labels = (i for i, x in enumerate(cells.codes) if _is_label(cells, x, own))
                row = next(labels, int(np.argmax(cells.codes >= 0)))
                text = cells.texts[int(cells.codes[row])]
                raise CellError(row, f"the patterns need numbers here, but {text!r} is none.")
        note_unread(self._sheet.origin, {name: read.unread})
        self._read[name] = read.numbers
        return read.numbers

    def seconds(self, name: str) -> Floats:
        """A column of dates or times, as seconds since 1970."""
        with self._column(name) as (column, own):
            read = read_labels(as_texts(column), own.missing)
            seconds = np.full(len(self), np.nan)
            if read.labels:
                times = read_times([TextColumn(pl.Series(read.labels), read.codes)])
                seconds = np.where(times.known, times.ticks / times.per_unit, np.nan)
        self._read[name] = seconds
        return seconds

    def labels(self, name: str, known: Sequence[str]) -> LabelColumn:
        """A column's labels, in the spelling of the known ones where they mean the same."""
        with self._column(name) as (column, own):
            found = read_labels(as_texts(column), own.missing, [*own.listed, *known])
        whole = [x if x in known else re.sub(r"^(-?\d+)\.0+$", r"\1", x) for x in found.labels]
        self._read[name] = labels = LabelColumn(whole, found.codes)
        return labels

    def meets(self, literal: Literal) -> Flags:
        """The rows of which a literal is true. Its column must have been read."""
        values, wanted = self._read[literal.attribute], literal.coefficient
        if isinstance(values, LabelColumn):
            assert not isinstance(wanted, Bounds)
            return np.array([*(x in wanted for x in values.labels), False])[values.codes]
        if isinstance(wanted, Bounds):
            return (values > wanted.lower) & (values <= wanted.upper)
        return np.isin(values, list(map(float, wanted)))

    @contextmanager
    def _column(self, name: str) -> Iterator[tuple[Column, AttributeSettings]]:
        with at(self._sheet.origin):
            column = self._sheet.columns[find_column(name, self._sheet.columns)]
        try:
            yield column, self._settings.get(name_key(name)) or AttributeSettings()
        except FourfoldError as error:
            place = self._sheet.place(error.row) if isinstance(error, CellError) else None
            raise FourfoldError(
                f"{place or self._sheet.origin}, column {name!r}: {error}"
            ) from None


def _is_label(cells: TextColumn, code: int, own: AttributeSettings) -> bool:
    alone = TextColumn(cells.texts[int(code) : int(code) + 1], np.zeros(1, np.int32))
    return code >= 0 and read_numbers(alone, own.missing, own.decimal or ".") is None
