"""The one way in for data: CSV, spreadsheets, Parquet and frames become columns of cells."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from fourfold.grammar.errors import FourfoldError, NoRowsError, at, unknown
from fourfold.miners.data import layout
from fourfold.miners.data.columns import Column, from_pandas, from_polars
from fourfold.miners.data.files import read_bytes, read_text
from fourfold.miners.progress import log

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = "str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | pandas.DataFrame"

FRAME = "the frame"
"""The origin of data that came from no file."""

_SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


@dataclass(frozen=True)
class Sheet:
    """Named columns of equal length, and where each row came from."""

    origin: str
    columns: dict[str, Column]
    lines: NDArray[np.int64]
    line_word: str = "row"
    headers: Mapping[str, str] = field(default_factory=dict)
    """Each column's name as it was written."""

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.line_word} {self.lines[row]}"


def read_sheet(source: Source, sheet: str | None = None, names: Sequence[str] = ()) -> Sheet:
    """Read a file or a frame. ``names`` names the columns of a file without a header."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix.lower() in _SPREADSHEETS:
            return _read_spreadsheet(path, sheet, names)
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_frame(_read_parquet(path), str(path))
        return _read_csv(path, names)
    return _from_frame(source.collect() if isinstance(source, pl.LazyFrame) else source, FRAME)


def _from_frame(frame: Any, origin: str) -> Sheet:
    if isinstance(frame, pl.DataFrame):
        columns = list(map(from_polars, frame.get_columns()))
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = [from_pandas(series) for _, series in frame.items()]
    else:
        kind = type(frame).__name__
        raise FourfoldError(f"data comes as a path, or a polars or pandas frame, not as {kind}.")
    with at(origin):
        names = layout.column_names(list(map(str, frame.columns)))
    headers = dict(zip(names, map(str, frame.columns), strict=True))
    lines = np.arange(1, len(frame) + 1)
    return Sheet(origin, dict(zip(names, columns, strict=True)), lines, headers=headers)


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(read_bytes(path)))
    except pl.exceptions.PolarsError as error:
        raise FourfoldError(f"{path}: cannot read this as Parquet: {error}") from None


def _read_spreadsheet(path: Path, name: str | None, names: Sequence[str]) -> Sheet:
    data = read_bytes(path)
    with at(path):
        try:
            book = fastexcel.read_excel(data)
            name = _choose_sheet(book, name, path)
            options: dict[str, Any] = {"header_row": None, "schema_sample_rows": None}
            top = book.load_sheet(
                name, skip_rows=0, n_rows=layout.SAMPLE, dtypes="string", **options
            )
            rows = [[cell or "" for cell in row] for row in top.to_polars().iter_rows()]
            header, start = layout.find_header(rows, names, path)
            if start == top.total_height:
                raise NoRowsError("there is a header, but no rows.")
            frame = book.load_sheet(name, skip_rows=start, **options).to_polars()
        except fastexcel.FastExcelError as error:
            cause = str(error).splitlines()[0]
            raise FourfoldError(f"cannot read this as a spreadsheet: {cause}") from None
        return _without_blanks(frame, header, str(path), start + 1, "row")


def _choose_sheet(book: fastexcel.ExcelReader, name: str | None, path: Path) -> str:
    if name is not None:
        if name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        return name
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sheets = {name: book.load_sheet(name, header_row=None) for name in book.sheet_names}
    name = max(sheets, key=lambda name: sheets[name].total_height * sheets[name].width)
    if sum(sheet.total_height > 0 for sheet in sheets.values()) > 1:
        log.warning("%s: read the largest sheet, %r. Set 'sheet' to read another.", path, name)
    return name


def _read_csv(path: Path, names: Sequence[str]) -> Sheet:
    text = read_text(path)
    with at(path):
        separator, rows, ends = layout.find_separator(text)
        header, start = layout.find_header(rows, names, path)
        skipped = ends[start - 1] if start else 0
        body = "".join(text.split("\n", skipped)[skipped:])
        del text
        if not body or body.isspace():
            raise NoRowsError("there is a header, but no rows.")
        frame = _parse_csv(body, separator, len(header), skipped)
        return _without_blanks(frame, header, str(path), skipped + 1, "line")


def _parse_csv(body: str, separator: str, width: int, skipped: int) -> pl.DataFrame:
    if f'{separator} "' in body:
        spaced = re.compile(rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")')
        body = spaced.sub(r"\1", body)
    try:
        # An empty first row fixes the width, whatever the first row of the file holds.
        frame = pl.read_csv(
            (separator * width + "\n" + body).encode(),
            has_header=False,
            separator=separator,
            infer_schema=False,
        )[1:]
    except pl.exceptions.PolarsError:
        _check_widths(body, separator, width, skipped)
        raise FourfoldError(
            'a cell holds a stray quote. Within "quotes" it is written "".'
        ) from None
    # polars pads a short row with empty cells, which would hide a file that was cut off.
    last, beyond = frame.get_columns()[-2:]
    if last.null_count() or beyond.null_count() < len(frame):
        _check_widths(body, separator, width, skipped)
    return frame.drop(beyond.name)


def _check_widths(body: str, separator: str, width: int, skipped: int) -> None:
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    try:
        for row in reader:
            wrong = len(row) < width or any(map(str.strip, row[width:]))
            if wrong and any(map(str.strip, row)):
                raise FourfoldError(
                    f"line {skipped + reader.line_num} has {len(row)} cells, but the table has "
                    f'{width} columns. Complete or remove it, or put "quotes" round any cell '
                    f"that holds {separator!r}."
                )
    except csv.Error as error:
        place = f"line {skipped + reader.line_num}"
        raise FourfoldError(f"{place}: a quote is out of place or not closed ({error}).") from None


def _without_blanks(
    frame: pl.DataFrame, header: Sequence[str], origin: str, first_line: int, line_word: str
) -> Sheet:
    """Drop rows without any cell, and columns with neither a cell nor a name."""
    blank = frame.select(
        (pl.col(name).str.strip_chars() == "").fill_null(True)
        if dtype == pl.String
        else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    )
    filled = ~blank.select(pl.all_horizontal(pl.all())).to_series()
    if not filled.any():
        raise NoRowsError("there is a header, but no rows.")
    last = int(filled.arg_true()[-1])
    if last and _is_total(frame, last):
        log.warning("%s: skipped the total in %s %d.", origin, line_word, first_line + last)
        filled[last] = False
    if not filled.all():
        frame = frame.filter(filled)
    kept = [i for i, cells in enumerate(blank) if header[i].strip() or not cells.all()]
    names = layout.column_names([header[i] for i in kept])
    columns = {name: from_polars(frame.to_series(i)) for name, i in zip(names, kept, strict=True)}
    headers = {name: header[i] for name, i in zip(names, kept, strict=True) if header[i].strip()}
    return Sheet(
        origin, columns, np.flatnonzero(filled.to_numpy()) + first_line, line_word, headers
    )


def _is_total(frame: pl.DataFrame, row: int) -> bool:
    """Whether a row starts with a word for a sum that no other row has there."""
    column, cell = next(
        x for x in zip(frame, frame.row(row), strict=True) if x[1] not in (None, "")
    )
    named = re.fullmatch(r"(?i)\s*((grand )?totals?|sum)\s*:?\s*", str(cell))
    return bool(named) and (column == cell).sum() == 1
