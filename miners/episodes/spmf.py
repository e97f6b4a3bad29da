"""SPMF's input format: on each line some events as integers, and perhaps ``|`` and a time."""

from pathlib import Path

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.miners import progress
from fourfold.miners.data.files import read_text

_LINE = r"^(?<events>\d+(?:\s+\d+)*)\s*(?:\|\s*(?<time>[-+]?\d+(?:\.\d+)?)?)?$"
_TABLES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
_FIRST = 20


def read_spmf(path: Path, surely: bool = False) -> pl.DataFrame | None:
    """A row of ``time`` and ``event`` for each event, or None if the file has another format.

    As in SPMF, empty lines and those that start with ``#``, ``%`` or ``@`` are skipped, and a line
    without a time has its number among the others.
    """
    if not surely and path.suffix.lower() in _TABLES:
        return None
    lines = pl.DataFrame({"text": read_text(path).split("\n")}).with_row_index("line", 1)
    lines = lines.with_columns(pl.col("text").str.strip_chars("\ufeff \t\xa0"))
    lines = lines.filter(~pl.col("text").str.contains(r"^([#%@]|$)"))
    first = lines["text"].head(_FIRST)
    if not surely and 2 * first.str.contains(_LINE).sum() <= len(first):
        return None
    lines = lines.with_columns(pl.col("text").str.extract_groups(_LINE).struct.unnest())
    for line, text in (
        lines.filter(pl.col("events").is_null()).select("line", "text").head(1).rows()
    ):
        if not surely and line == lines["line"][0] and any(map(str.isalpha, text)):
            return None  # A header.
        raise FourfoldError(
            f"{path}, line {line}: {text[:60]!r} is not in SPMF's format, such as '1 4 5|30': "
            "events as whole numbers, and perhaps a bar and a time."
        )
    lines = lines.with_columns(event=pl.col("events").str.extract_all(r"\d+"))
    if not surely and _may_be_a_table(lines):
        raise FourfoldError(
            f"{path}: this may be SPMF's format, or a table whose rising column holds the times. "
            "Give --input spmf or --input table."
        )
    if 0 < (untimed := lines["time"].null_count()) < len(lines):
        progress.log.warning("%s: %d lines have no time, and take their number.", path, untimed)
    number = pl.int_range(1, pl.len() + 1).cast(pl.String)
    events = lines.select(pl.col("time").fill_null(number), "event").explode("event")
    return events.with_columns(pl.col("event").str.replace(r"^0+(\d)", "$1"))


def _may_be_a_table(lines: pl.DataFrame) -> bool:
    """Whether every line has as many numbers, and a column of "events" runs like a clock."""

    def like_a_clock(column: pl.Series) -> bool:
        column = column.cast(pl.Float64, strict=False)
        in_order = column.is_sorted() or column.is_sorted(descending=True)
        return in_order and column.n_unique() > _FIRST // 2

    widths, times = lines["event"].list.len().unique(), lines["time"]
    if len(widths) != 1 or 0 < times.null_count() < len(times):
        return False
    if widths[0] == 1 if times.null_count() else widths[0] > 1 or like_a_clock(times):
        return False
    return any(like_a_clock(lines["event"].list.get(i)) for i in range(widths[0]))
