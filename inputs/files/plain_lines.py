"""Lines that start with a time and go on in words, as programs and printers write them."""

import re
from pathlib import Path

import polars as pl

from fourfold.inputs.files.columns import from_strings
from fourfold.inputs.files.records import Parsed
from fourfold.inputs.files.zones import OFFSETS
from fourfold.runtime.progress import log

_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d?(?:[.,:]\d+)?)?(?: ?[AaPp][Mm]\b)?"
_ZONE = rf"(?:Z| ?(?:UTC|GMT)?[+-]\d\d:?\d\d| (?:{'|'.join(x for x in OFFSETS if x != 'Z')}))?"
_DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}|\d\d?[-/ ][A-Za-z]{3,9}[-/ ]\d{2,4}"
    r"|[A-Za-z]{3,9} +\d\d?,? \d{4}"
)
_NO_YEAR = r"[A-Z][a-z]{2} +\d\d?|[01]\d[-/.][0-3]\d"
_TIMES = [
    rf"{_WEEKDAY}(?:{_DATE})(?:[T_/:-]|,? +){_CLOCK}{_ZONE}",
    rf"{_WEEKDAY}[A-Z][a-z]{{2}} +\d\d? {_CLOCK}{_ZONE} (?:19|20)\d\d",
    rf"(?:{_NO_YEAR}) \d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?",
    rf"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: +(?:{_DATE}))?",
    r"(?:\d\d)?\d{6}[T _-]?\d{6}Z?",
    r"1\d{9}(?:\.\d+|\d{3})?",
]
_GAP = r"(?:[\]:|]|[,;]?\s|$)[\s:|-]*"
_LINE = rf"^(?:<\d+>\d? ?)? *\[?(?P<time>{'|'.join(_TIMES)}){_GAP}(?P<message>.*)"
_LEVEL = (
    r"^[\[<(]?(?i:(trace|debug|info|notice|warn|warning|error|err|severe|crit|critical|fatal))"
    r"(?: *[\]>):|]| +-| {2,})|^(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL) "
)
_SYSLOG = r"^([\w.-]+) ([^\s:]+: .*)"
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def starts_with_time(line: str) -> bool:
    """Whether a line has a time, a gap and some words."""
    found = re.match(_LINE, line[:500])
    return bool(found and re.search(r"[^\W\d_]{2}|^[^\W\d_]", found["message"]))


def read_lines(text: str, path: Path) -> Parsed:
    """The columns ``time`` and ``message``, and ``level`` or ``host`` where the lines have one."""
    lines = pl.DataFrame({"text": pl.Series([text]).str.split("\n").explode()})
    lines = lines.with_row_index("line", 1).filter(pl.col("text").str.contains(r"\S"))
    rows = lines.select("line", pl.col("text").str.extract_groups(_LINE).struct.unnest())
    if others := rows["time"].null_count():
        first = rows.filter(pl.col("time").is_null())["line"][0]
        told = "%s: skipped the lines that start with no time, such as line %d: %s."
        log.warning(told, path, first, f"{others:,}")
    rows, message = rows.drop_nulls("time"), pl.col("message")
    if rows["message"].str.contains(_LEVEL).sum() > 0.9 * len(rows):
        level = pl.coalesce(message.str.extract(_LEVEL, 1), message.str.extract(_LEVEL, 2))
        rest = message.str.replace(_LEVEL, "").str.strip_chars(" \t:|-")
        rows = rows.with_columns(rest, level=level)
    if rows["time"].str.contains(rf"^({_NO_YEAR}) \d\d?:[\d:.,]+$").all():
        log.warning("%s: the dates have no year, so they start in a made-up one.", path)
        rows = rows.with_columns(time=_with_years(rows["time"]))
        if rows["message"].str.contains(_SYSLOG).sum() > 0.9 * len(rows):
            host = message.str.extract(_SYSLOG, 1)
            rows = rows.with_columns(message.str.replace(_SYSLOG, "$2"), host=host)
    cells = rows.drop("line")
    return Parsed(cells.columns, list(map(from_strings, cells)), rows["line"].cast(int).to_numpy())


def _with_years(times: pl.Series) -> pl.Series:
    """Times such as ``Jun 2 00:01:57`` in ISO's form. A new year begins where the month falls."""
    parts = times.str.extract_groups(r"^(?P<month>\w+)\W+(?P<day>\d+) (?P<clock>.*)").struct
    month = parts["month"].replace(_MONTHS, range(1, 13)).cast(pl.Int64, strict=False).fill_null(0)
    turns = month.diff().fill_null(0)
    years = ((turns < -6).cast(pl.Int64) - (turns > 6).cast(pl.Int64)).cum_sum()
    leap = years.filter((month == 2) & (parts["day"] == "29"))
    years += 2004 - leap[0] if len(leap) else 2001
    return pl.select(
        pl.format("{}-{}-{} {}", years, month, parts["day"], parts["clock"])
    ).to_series()
