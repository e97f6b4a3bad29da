"""Dates and times of day, as people spell them."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from fourfold.inputs.files.cells import CellError
from fourfold.inputs.files.columns import TextColumn
from fourfold.runtime.arrays import Counts, Flags

SECOND = 10**6
DAY = 86400 * SECOND
ORDERS = ("dmy", "mdy", "ymd")

_CLOCK = (
    r"(?i)(?:^|[\sT_,:-])(?<h>\d{1,2}):(?<m>\d\d)(?::(?<s>\d\d)(?:[.,:](?<f>\d+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?"
    r"\s*(?<zone>z\b|(?:utc|gmt)?\s*[+-]\d\d?(?::?\d\d)?\b|utc|gmt|[cewmp][sd]t|[cew]es?t|bst)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}|\d{9}))?(Z?)")
"""The form of most long logs, which is read many times faster than the others."""
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[T _-]?(\d\d)(\d\d)(\d\d)"
_DOTTED_CLOCK = r"([ T]\d\d?)\.(\d\d)\.(\d\d)\b"
_MONTHS = [
    *("jan|ene", "feb|f[eé]v", "m[aä]r|mrz", "a[pvb]r", "ma[yi]", "jun|juin", "jul|juil"),
    *("aug|ao[uû]|ago", "sep", "o[ck]t", "nov", "d[eé][cz]|dic"),
]
_FILLERS = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b")
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2}
_ZONES |= {"eet": 2, "eest": 3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6}
_ZONES |= {"pst": -8, "pdt": -7}
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Timestamps:
    """The date, time of day and UTC offset of each text, in microseconds. An absent part is 0."""

    day: Counts
    clock: Counts
    offset: Counts
    has_day: Flags
    has_clock: Flags
    has_offset: Flags


def read_timestamps(column: TextColumn, order: str | None) -> Timestamps:
    """The timestamps of a column's distinct texts. An empty text has neither day nor clock."""
    texts = column.texts
    if len(texts) and (usual := _ISO.fullmatch(texts[0])):
        fraction = f"%.{len(usual[2])}f" if usual[2] else ""
        form = f"%Y-%m-%d{usual[1]}%H:%M:%S{fraction}{usual[3]}"
        plain = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if not plain.null_count():
            moments, yes = plain.to_physical().to_numpy(), np.ones(len(texts), np.bool_)
            clock = moments % DAY
            return Timestamps(moments - clock, clock, 0 * clock, yes, yes, yes & bool(usual[3]))
    parts = _split_date_and_clock(texts)
    _refuse_cells(column, parts["wrong"].to_numpy(), "is not a time of day.")
    spelt = parts["day"].unique().sort().to_list()
    days = _parse_dates(column, parts["day"], [x for x in spelt if x], order)
    zones = {x: _utc_offset(x) for x in parts["zone"].unique().drop_nulls()}
    return Timestamps(
        parts["day"].replace_strict(days | {"": 0}, return_dtype=pl.Int64).to_numpy() * DAY,
        parts["clock"].fill_null(0).to_numpy(),
        parts["zone"].replace_strict(zones, default=0, return_dtype=pl.Int64).to_numpy(),
        (parts["day"] != "").to_numpy(),
        parts["clock"].is_not_null().to_numpy(),
        parts["zone"].is_not_null().to_numpy(),
    )


def has_date_and_clock(text: str) -> tuple[bool, bool]:
    """Whether a text holds a date, and a time of day. Neither, if it holds anything else."""
    day, clock = _split_date_and_clock(pl.Series([text])).select("day", "clock").row(0)
    if day and all(_parse_date(day, order) is None for order in ORDERS):
        return False, False
    return bool(day), clock is not None


def _split_date_and_clock(texts: pl.Series) -> pl.DataFrame:
    text = pl.col("text").str.replace_all(r"\s+", " ").str.strip_chars()
    text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.replace(_DOTTED_CLOCK, "$1:$2:$3")
    frame = pl.DataFrame({"text": texts}).select(text)
    frame = frame.select(
        pl.col("text").str.extract_groups(_CLOCK).struct.unnest(),
        day=pl.col("text").str.replace(_CLOCK, " ").str.strip_chars(),
    )
    h, m, s = (pl.col(x).cast(pl.Int64, strict=False) for x in "hms")
    half, s = pl.col("half").str.to_lowercase(), s.fill_null(0)
    hour = pl.when(half.is_null()).then(h).otherwise(h % 12 + 12 * (half == "p"))
    fraction = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    late = ((h > 24) & (pl.col("day") != "")) | ((h > 12) & half.is_not_null())
    return frame.select(
        "day",
        "zone",
        clock=((hour * 60 + m) * 60 + s) * SECOND + fraction.fill_null(0),
        wrong=(late | (m > 59) | (s > 60)).fill_null(False),
    )


def _parse_dates(
    column: TextColumn, own: pl.Series, spelt: list[str], order: str | None
) -> dict[str, int]:
    """Each date as days since 1970, in the one order of day and month that fits them all."""
    readings = {
        x: {text: _parse_date(text, x) for text in spelt} for x in ([order] if order else ORDERS)
    }
    fitting = {
        x: {text: day for text, day in days.items() if day is not None}
        for x, days in readings.items()
    }
    best = max(fitting, key=lambda x: len(fitting[x]))
    failed = [text for text in spelt if text not in fitting[best]]
    hint = "is not a date like the others. Correct it, or write it as 2024-12-31 23:59:00."
    _refuse_cells(column, own.is_in(failed).to_numpy(), hint)
    rivals = [days for days in fitting.values() if len(days) == len(spelt)]
    if order is None and any(re.fullmatch(r"\d+/\d+/\d\d", text) for text in spelt):
        rivals = [fitting[x] for x in ORDERS[:2] if len(fitting[x]) == len(spelt)] or rivals
    if all("." in text for text in spelt) and best == "dmy":
        return fitting[best]  # Nobody puts the month first between dots.
    doubtful = [text for text in spelt if len({days[text] for days in rivals}) > 1]
    _refuse_cells(
        column,
        own.is_in(doubtful).to_numpy(),
        "may have the day or the month first, and no date in the column decides. Give the order: "
        '--date-order dmy or mdy, or date_order = "dmy" in a study.',
    )
    return fitting[best]


def _parse_date(text: str, order: str) -> int | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _FILLERS.sub(" ", text.casefold()))
    parts = re.findall(r"[0-9]+|[^\W\d_]+", text)
    words = [x for x in parts if not x.isdigit()]
    if len(parts) != 3 or len(words) > 1 or any(len(x) > 9 for x in parts):
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif words:
        order = "mdy" if parts[0] in words else "dmy"
    fields = dict(zip(order, parts, strict=True))
    named = (i for i, x in enumerate(_MONTHS, 1) if re.match(x, fields["m"]))
    try:
        year = int(fields["y"])
        if len(fields["y"]) not in (2, 4):
            return None
        year += 0 if len(fields["y"]) == 4 else 2000 if year < 69 else 1900
        return date(year, next(named, 0) or int(fields["m"]), int(fields["d"])).toordinal() - _EPOCH
    except ValueError:
        return None


def _utc_offset(zone: str) -> int:
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", zone)
    if not found:
        return _ZONES.get(zone.lower(), 0) * 3600 * SECOND
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) * 60 * SECOND


def _refuse_cells(column: TextColumn, wrong: Flags, cause: str) -> None:
    rows = np.append(wrong, False)[column.codes]
    if rows.any():
        row = int(np.argmax(rows))
        raise CellError(row, f"{column.texts[int(column.codes[row])].strip()!r} {cause}")
