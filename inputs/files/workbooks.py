"""Spreadsheets to columns."""

import io
import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, NoRowsError, quoted_list, unknown
from fourfold.inputs.files import layout
from fourfold.inputs.files.columns import Column, from_polars, gather
from fourfold.inputs.files.doubts import DoubtError, choices
from fourfold.inputs.files.text import SAMPLE, check_size
from fourfold.inputs.files.xml import scan_xml
from fourfold.runtime.progress import log

MAX_CELLS = 100_000_000
"""From the first cell of a sheet to its last, whether filled or not: each takes memory."""

_WHOLE: dict[str, Any] = {"header_row": None, "schema_sample_rows": None}
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError, ValueError)

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.


def read_workbook(
    data: bytes, name: str | None, names: Sequence[str], path: Path
) -> tuple[list[str], list[Column], int]:
    """The header of a sheet, its columns, and how many rows stand above them."""
    with _opened(data) as book:
        name = _choose_sheet(book, name, path)
        top = book.load_sheet(name, skip_rows=0, n_rows=SAMPLE, dtypes="string", **_WHOLE)
        rows = [[cell or "" for cell in row] for row in top.to_polars().iter_rows()]
        header, start = layout.find_header(rows, names, path)
        if start == top.total_height:
            raise NoRowsError("there is a header, but no rows.")
        load = partial(book.load_sheet, name, skip_rows=start, **_WHOLE)
        try:
            frame = load().to_polars()
        except fastexcel.FastExcelError:  # A column has an error, or numbers among durations.
            frame = load(dtypes="string").to_polars()
            spans = load(dtypes="duration").to_polars().select(pl.all().dt.total_milliseconds())
            frame = frame.with_columns(
                (x / 1000).fill_null(frame[x.name].cast(float, strict=False) * 86400)
                for x in spans
                if x.count()
            )
        if mixed := [x.name for x in frame if x.dtype == pl.String and _may_be_rounded(x)]:
            exact = load(dtypes="float").to_polars()
            frame = frame.with_columns(_restore_precision(frame[x], exact[x]) for x in mixed)
        columns, left = list(map(from_polars, frame)), top.available_columns()[0].absolute_index
        for column, spans_down in _merged_cells(data, name).items():
            source = np.arange(len(frame))
            for first, last in (x for x in spans_down if start <= x[0] < start + len(frame)):
                source[first - start : last - start + 1] = first - start
            if 0 <= column - left < len(columns):
                columns[column - left] = gather(columns[column - left], source)
    return header, columns, start


def _merged_cells(data: bytes, name: str) -> dict[int, list[tuple[int, int]]]:
    """By column, the first and last row of each range that is merged downwards in an .xlsx file."""
    found, tags = defaultdict(list), list[dict[str, str]]()
    with suppress(*_DAMAGED, OSError, LookupError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"):
            scan_xml(archive.read(part), lambda tag, keys, line: tags.append(keys), id)
        links = [x[key] for x in tags if x.get("name") == name for key in x if ":id" in key]
        parts = {x.get("Id"): x.get("Target", "") for x in tags}
        cells = archive.read("xl/" + parts[links[0]].removeprefix("/xl/"))
        for letters, first, last in _MERGED.findall(cells, max(0, cells.rfind(b"sheetData>"))):
            found[_column_number(letters) - 1].append((int(first) - 1, int(last) - 1))
    return found


def _column_number(letters: bytes) -> int:
    return sum((x - 64) * int(26**i) for i, x in enumerate(letters[::-1]))


def read_as_text(data: bytes, name: str | None, path: Path) -> str:
    """All rows of a sheet as lines, with tabs between the cells."""
    with _opened(data) as book:
        sheet = book.load_sheet(_choose_sheet(book, name, path), dtypes="string", **_WHOLE)
        return str(sheet.to_polars().write_csv(separator="\t", include_header=False))


@contextmanager
def _opened(data: bytes) -> Iterator[fastexcel.ExcelReader]:
    _check_extent(data)
    try:
        yield fastexcel.read_excel(data)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise FourfoldError(
            f"cannot read this as a spreadsheet ({cause}). Save it again as .xlsx or .csv."
        ) from None


def _may_be_rounded(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^-?(0|\d+\.\d+)$").any())


def _restore_precision(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """The cells with all their digits: fastexcel keeps nine decimals in a column with a word."""
    rounded = (cells.cast(pl.Float64, strict=False) != exact) & exact.is_finite()
    return exact.cast(pl.String).zip_with(rounded.fill_null(False), cells)


def _check_extent(data: bytes) -> None:
    """Refuse what would not fit in memory. A damaged file is left to the reader to name."""
    size, tops = 0, []
    with suppress(*_DAMAGED, OSError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(x.file_size for x in archive.infolist())
        tops = [archive.open(x).read(4096) for x in archive.namelist() if "worksheets/" in x]
    check_size(size, len(data))
    for letters, rows in (x for top in tops for x in _EXTENT.findall(top)):
        if _column_number(letters) * int(rows) > MAX_CELLS:
            raise FourfoldError(
                f"a sheet reaches to the cell {(letters + rows).decode()}, and the limit is "
                f"{MAX_CELLS:,} cells. Delete what lies beyond the table, or save it as CSV."
            )


def _choose_sheet(book: fastexcel.ExcelReader, name: str | None, path: Path) -> str:
    """The sheet that is named, or the only one that holds more than a few notes."""
    if name is not None:
        if name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        return name
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sheets = [book.load_sheet(name, header_row=None) for name in book.sheet_names]
    filled = [x for x in sheets if x.total_height]
    if not filled:
        raise NoRowsError("the file is empty.")
    shown = [x for x in filled if x.visible == "visible"] or filled
    largest = max(shown, key=lambda x: x.total_height * x.width)
    rivals = [
        x.name
        for x in shown
        if x.width >= min(2, largest.width)
        and (
            2 * x.total_height > largest.total_height
            or (x.total_height > 10 and x.width == largest.width)
            or x.total_height > largest.width + 20
        )
    ]
    if len(rivals) > 1:
        raise DoubtError(
            f"the sheets {quoted_list(rivals)} each hold a table. "
            f"Name one, such as --sheet {largest.name!r}.",
            choices("sheet", rivals, largest.name),
        )
    if len(filled) > 1:
        log.warning("%s: read the sheet %r. For another, give --sheet.", path, largest.name)
    return largest.name
