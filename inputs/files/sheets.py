"""The one way in for data: a file of any format, or a frame, becomes columns of cells."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fourfold.grammar.errors import FourfoldError, NoRowsError, at
from fourfold.inputs.files import layout
from fourfold.inputs.files.aligned import with_tabs
from fourfold.inputs.files.arff import is_arff, read_arff
from fourfold.inputs.files.cells import unmarked
from fourfold.inputs.files.columns import (
    Column,
    TextColumn,
    filled_rows,
    from_pandas,
    from_polars,
    take,
)
from fourfold.inputs.files.databases import Query, is_sqlite, read_query, read_table
from fourfold.inputs.files.delimited import find_separator, is_delimited, read_columns, unwrapped
from fourfold.inputs.files.json_lines import is_json, read_json
from fourfold.inputs.files.packages import PACKAGES, read_package
from fourfold.inputs.files.plain_lines import read_lines, starts_with_time
from fourfold.inputs.files.profiles import Profile
from fourfold.inputs.files.records import Parsed
from fourfold.inputs.files.text import PIECE, first_lines, read_bytes, text_pieces
from fourfold.inputs.files.workbooks import read_workbook
from fourfold.inputs.files.xes import read_xes
from fourfold.runtime import progress
from fourfold.runtime.arrays import Flags
from fourfold.runtime.progress import log

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = (
    "str | os.PathLike[str] | Mapping[str, str] | pl.DataFrame | pl.LazyFrame | pandas.DataFrame"
)

FRAME = "the frame"
"""The origin of data that came from no file."""

MAX_LINES = 200_000_000
"""Rows of one file or frame. Each column of numbers then takes 2 GB."""

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
ITEM_NUMBERS = r"(\d| -[12]\b| )+"
"""Items as SPMF writes them. In a sequence, -1 ends a set of items and -2 the whole."""
_PIECE = 2**24
"""The bytes that polars parses at once: enough for all its threads, without holding the file."""
_SUMMARY = re.compile(
    r"(?i)\W*((grand )?totals?|totale|sum|summe|gesamt|somme|suma|average|avg|mean|median"
    r"|mittelwert|moyenne|promedio|合計|平均|(?P<weak>std?\W*(dev\w*)?|standard deviation|sd"
    r"|variance|min(imum)?|max(imum)?|count|range|anzahl))\W*"
)
"""The labels of rows that sum up a table. A weak one could also be a name, so one is not enough."""
_NO_DATA = re.compile(r"\x1b\[[\d;]*m|(?m:^.*\$RT_[A-Z]+\$.*$)")
"""A terminal's colours, and the lines in which WinCC tells of its own runtime."""


@dataclass(frozen=True)
class Sheet:
    """Named columns of equal length, and where each row came from."""

    origin: str
    columns: dict[str, Column]
    lines: NDArray[np.int64]
    line_word: str = "row"
    headers: Mapping[str, str] = field(default_factory=dict)
    """Each column's name as it was written."""
    added: tuple[str, ...] = ()
    """The columns that serve only what names them, such as those of a joined table."""
    declared: Mapping[str, Any] = field(default_factory=dict)
    """The settings that the format states: ``event``, ``by``, ``weight``, ``labels``, ``units``."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        return {name: Profile(name, x) for name, x in self.columns.items()}

    @property
    def own_profiles(self) -> dict[str, Profile]:
        return {name: x for name, x in self.profiles.items() if name not in self.added}

    def take(self, rows: Flags) -> Self:
        if rows.all():
            return self
        columns = {name: take(x, rows) for name, x in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.line_word} {self.lines[row]}"


def origin_of(sheets: Sequence[Sheet]) -> str:
    """Some sheets as a note names them: the first file, and how many more there are."""
    first, *others = dict.fromkeys(x.origin for x in sheets)
    return (
        f"{first} and {others[0] if len(others) == 1 else f'{len(others)} more'}"
        if others
        else first
    )


def read_sheet(
    source: Source, sheet: str | None = None, names: Sequence[str] = (), encoding: str | None = None
) -> Sheet:
    """Read a file, a query or a frame. ``names`` names the columns of a file without a header."""
    if isinstance(source, Mapping):
        query = Query.of(source)
        with at(query.origin), progress.task(f"Reading {query.origin}", 1):
            return _from_parsed(read_query(query, _check_rows), query.origin, "row")
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source.collect() if isinstance(source, pl.LazyFrame) else source, FRAME)
    with progress.task(f"Reading {Path(source).name}", 1) as advance:
        return _read_file(Path(source), sheet, names, encoding, advance)


def _read_file(
    path: Path,
    sheet: str | None,
    names: Sequence[str],
    encoding: str | None,
    advance: progress.Advance,
) -> Sheet:
    suffix = suffix_of(path)
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, sheet, names)
    if suffix in PARQUET:
        return _from_frame(read_parquet(path), str(path))
    if suffix in PACKAGES or is_sqlite(path):
        with at(path):
            if suffix in PACKAGES:
                return _from_parsed(read_package(path, suffix, encoding), path, "row")
            return _from_parsed(read_table(path, sheet, _check_rows), path, "row")
    if suffix in (".zip", ".7z", ".bz2", ".xz", ".zst", ".tar"):
        raise FourfoldError(f"{path}: unpack this first. Only .gz files are read packed.")
    if suffix in (".xes", ".xml"):
        data = read_bytes(path)
        with at(path):
            return _from_parsed(read_xes(data), path)
    pieces = text_pieces(path, encoding, _PIECE, advance)
    with at(path):
        return _read_text(map(_only_data, pieces), path, names)


def suffix_of(path: "str | os.PathLike[str]") -> str:
    """A file's extension in lower case, before any .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_text(path: Path) -> bool:
    """Whether a file is read as lines of text."""
    return not (suffix_of(path) in (*SPREADSHEETS, *PARQUET, *PACKAGES, ".xes") or is_sqlite(path))


def _check_rows(rows: int) -> None:
    if rows > MAX_LINES:
        raise FourfoldError(
            f"there are at least {rows:,} rows, and the limit is {MAX_LINES:,}. Take a sample, "
            "or count like rows and give the counts as 'weight'."
        )


def _from_frame(frame: Any, origin: str) -> Sheet:
    is_polars = isinstance(frame, pl.DataFrame)
    if not (is_polars or (hasattr(frame, "iloc") and hasattr(frame, "columns"))):
        kind = type(frame).__name__
        raise FourfoldError(f"data comes as a path, or a polars or pandas frame, not as {kind}.")
    with at(origin):
        _check_rows(len(frame))
        layout.check_width(len(frame.columns))
        names = layout.column_names(list(map(str, frame.columns)))
    columns = map(from_polars, frame) if is_polars else (from_pandas(x) for _, x in frame.items())
    headers = dict(zip(names, map(str, frame.columns), strict=True))
    lines = np.arange(1, len(frame) + 1)
    return Sheet(origin, dict(zip(names, columns, strict=True)), lines, headers=headers)


def read_parquet(path: Path) -> pl.DataFrame:
    data = read_bytes(path)
    with at(path):
        try:
            frame = pl.scan_parquet(io.BytesIO(data))
            _check_rows(frame.select(pl.len()).collect().item())
            return frame.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise FourfoldError(f"cannot read this as Parquet: {error}") from None


def _read_spreadsheet(path: Path, name: str | None, names: Sequence[str]) -> Sheet:
    data = read_bytes(path)
    with at(path):
        header, columns, above = read_workbook(data, name, names, path)
        return _without_blanks(columns, header, str(path), above + 1, "row")


def _from_parsed(parsed: Parsed, origin: Path | str, line_word: str = "line") -> Sheet:
    _check_rows(len(parsed.lines))
    names = layout.column_names(parsed.names)
    columns = dict(zip(names, parsed.columns, strict=True))
    headers = dict(zip(names, parsed.names, strict=True))
    return Sheet(str(origin), columns, parsed.lines, line_word, headers, declared=parsed.declared)


def _only_data(text: str) -> str:
    return _NO_DATA.sub("", text) if "\x1b" in text or "$RT_" in text else text


def _read_text(pieces: Iterator[str], path: Path, names: Sequence[str]) -> Sheet:
    """A text file in whichever format its first lines show."""
    text = next(pieces, "")
    if is_json(text) or suffix_of(path) in (".json", ".jsonl", ".ndjson"):
        return _from_parsed(read_json("".join([text, *pieces])), path)
    if is_arff(text):
        return _from_parsed(read_arff("".join([text, *pieces])), path)
    if unwrapped(text[:PIECE].rpartition("\n")[0]):
        log.warning("%s: took the quotes off the lines, each of which was saved as one cell.", path)
        text, pieces = unwrapped(text) or text, (unwrapped(x) or x for x in pieces)
    if not is_delimited(text):
        text = "".join([text, *pieces])
        timed = list(map(starts_with_time, first_lines(text)))
        tabbed = None if timed[0] and not names else with_tabs(text)
        if tabbed is None and 5 * sum(timed) > len(timed):
            return _from_parsed(read_lines(text, path), path)
        if tabbed is None and not names and re.fullmatch(ITEM_NUMBERS, " ".join(first_lines(text))):
            layout.refuse_baskets([re.sub("-[12]", "", x).split() for x in first_lines(text)])
        pieces = (x[0] for x in re.finditer(rf"(?s).{{1,{_PIECE}}}[^\n]*\n?", tabbed or text))
        text = next(pieces, "")
    separator, rows, ends = find_separator(text)
    header, start = layout.find_header(rows, names, path)
    skipped = ends[start - 1] if start else 0
    columns = read_columns(chain([text], pieces), separator, len(header), skipped, _check_rows)
    return _without_blanks(columns, header, str(path), skipped + 1, "line")


def _without_blanks(
    columns: Sequence[Column], header: Sequence[str], origin: str, first_line: int, line_word: str
) -> Sheet:
    """Drop rows that are empty, the header again or a summary, and unnamed empty columns."""
    filled, repeats = np.zeros(len(columns[0]), np.bool_), np.ones(len(columns[0]), np.bool_)
    named = [x.strip() for x in header]
    kept = [i for i, x in enumerate(columns) if named[i] or not _cells_equal_to(x, "").all()]
    for i in sorted(kept, key=lambda i: len(getattr(columns[i], "texts", ()))):  # Cheapest first.
        if not filled.all():
            filled |= ~_cells_equal_to(columns[i], "")
        if named[i] and repeats.any():
            repeats &= _cells_equal_to(columns[i], named[i])
    # Exports that were joined end to end, or printed in pages.
    if sum(map(bool, named)) > 1 and repeats.any():
        first = first_line + np.argmax(repeats)
        log.warning(
            "%s: skipped the header where it recurs, as in %s %d.", origin, line_word, first
        )
        filled &= ~repeats
    if not filled.any():
        raise NoRowsError("there is a header, but no rows.")
    if summary := _summary_rows(columns, np.flatnonzero(filled)[-layout.PREAMBLE :].tolist()[1:]):
        told = "%s: skipped what sums up the table, from %s %d on."
        log.warning(told, origin, line_word, first_line + summary[0])
        filled[summary] = False
    names = dict(zip(layout.column_names([header[i] for i in kept]), kept, strict=True))
    own = {x: unmarked(columns[i]) for x, i in names.items()}
    lines, headers = np.arange(len(filled)), {x: header[i] for x, i in names.items() if named[i]}
    return Sheet(origin, own, lines + first_line, line_word, headers).take(filled)


def _cells_equal_to(column: Column, text: str) -> Flags:
    if not isinstance(column, TextColumn):
        return np.isnan(column) & (not text)
    equal = (column.texts.str.strip_chars() == text).to_numpy()
    return (
        np.append(equal, not text)[column.codes] if equal.any() else (column.codes < 0) & (not text)
    )


def _summary_rows(columns: Sequence[Column], rows: list[int]) -> list[int]:
    """Of the last rows, those named like a statistic, with all that a gap parts off with them."""

    def label(row: int) -> re.Match[str] | None:
        column = next((x for x in columns if filled_rows(x, slice(row, row + 1)).all()), None)
        if not isinstance(column, TextColumn):
            return None
        found = _SUMMARY.fullmatch(column.texts[int(code := column.codes[row])])
        return found if found and np.count_nonzero(column.codes == code) == 1 else None

    labels = {x: label(x) for x in rows}
    block = list(takewhile(labels.get, reversed(rows)))[::-1]
    if parted := [x for x in rows[1:] if x - 1 not in rows and labels[x]]:
        block = max(block, rows[rows.index(parted[0]) :], key=len)
    return block if block[1:] or any(x and not x["weak"] for x in map(labels.get, block)) else []
