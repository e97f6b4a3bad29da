"""SPMF's input format: on each line some events as integers, and perhaps ``|`` and a time."""

import re
from itertools import islice
from pathlib import Path

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.columns import FEW_VALUES
from fourfold.inputs.files.sheets import is_text
from fourfold.inputs.files.text import SAMPLE, read_text
from fourfold.runtime import progress

_TIME = r"[-+]?\d+(\.\d+)?([eE][-+]?\d\d?)?"
_LINE = re.compile(rf"\d{{1,10}}([ \t]+\d{{1,10}})*[ \t]*(\|[ \t]*({_TIME})?)?", re.ASCII)
_REMARKS = ("#", "%", "@")
_BLANKS = "\ufeff \t"


def read_spmf(path: Path, surely: bool = False, encoding: str | None = None) -> pl.DataFrame | None:
    """A row of ``time`` and ``event`` for each event, or None if the file has another format.

    As in SPMF, empty lines and those that start with ``#``, ``%`` or ``@`` are skipped, and a line
    without a time has its number among the others.
    """
    if not surely and (not is_text(path) or not path.is_file()):
        return None
    text = read_text(path, encoding)
    if not surely and not _starts_like_spmf(text):
        return None
    own = pl.col("text")
    lines = pl.select(text=pl.lit(text).str.split("\n").explode().str.strip_chars(_BLANKS))
    lines = lines.with_row_index("line", 1).filter(~own.str.head(1).is_in(["", *_REMARKS]))
    for line, odd in lines.filter(~own.str.contains(f"^(?-u){_LINE.pattern}$")).head(1).rows():
        raise FourfoldError(
            f"{path}, line {line}: {odd[:60]!r} is not in SPMF's format, such as '1 4 5|30': "
            "events as whole numbers, and perhaps a bar and a time."
        )
    parts = own.str.replace_all("\t", " ", literal=True).str.split_exact("|", 1).struct
    lines = lines.select(
        event=parts[0].str.split(" ").cast(pl.List(pl.Int64), strict=False).list.drop_nulls(),
        time=parts[1].str.strip_chars().cast(pl.Float64, strict=False),
    )
    if not surely and _may_be_a_table(lines):
        raise FourfoldError(
            f"{path}: this may be SPMF's format, or a table whose rising column holds the times. "
            "Give --input 'spmf' or --input 'table'."
        )
    if 0 < (untimed := lines["time"].null_count()) < len(lines):
        progress.log.warning("%s: %d lines have no time, and take their number.", path, untimed)
    number = pl.int_range(1, pl.len() + 1)
    events = lines.select(pl.col("time").fill_null(number), "event").explode("event")
    return events.unique(maintain_order=True)


def _starts_like_spmf(text: str) -> bool:
    """Whether most of the first lines fit. A header, or tabs without a bar, mark a table."""
    lines = (x[0].strip(_BLANKS) for x in re.finditer(".+", text))
    first = list(islice((x for x in lines if x and not x.startswith(_REMARKS)), SAMPLE))
    fits = sum(bool(_LINE.fullmatch(x)) and ("|" in x or "\t" not in x) for x in first)
    return 2 * fits >= len(first) > 0 and first[0][0].isdigit()


def _may_be_a_table(lines: pl.DataFrame) -> bool:
    """Whether every line has as many numbers, and a column of "events" runs like a clock."""

    def like_a_clock(column: pl.Series) -> bool:
        in_order = column.is_sorted() or column.is_sorted(descending=True)
        return in_order and column.n_unique() > FEW_VALUES

    widths, times = lines["event"].list.len().unique(), lines["time"]
    if len(widths) != 1 or 0 < times.null_count() < len(times):
        return False
    if widths[0] == 1 if times.null_count() else widths[0] > 1 or like_a_clock(times):
        return False
    return any(like_a_clock(lines["event"].list.get(i)) for i in range(widths[0]))
