"""Dates and times of day, as people spell them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from string import digits

import numpy as np
import polars as pl

from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.files.columns import TextColumn, from_strings
from fourfold.inputs.files.doubts import Answer, CellError
from fourfold.inputs.files.zones import DAY, OFFSETS, named_offsets, utc_offset
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.sizes import MANY_ROWS

ORDERS = ("dmy", "mdy", "ymd")
LOST_HOURS = r"^\s*[0-5]\d:[0-5]\d[.,]\d\s*$"
"""Minutes, seconds and tenths, which is how a spreadsheet shows any time with a fraction."""

_CLOCK = (
    r"(?i)(?:^|[\sT_,:/@|(\[-])(?<h>\d{1,2}):(?<m>\d\d)(?::(?<s>0\d\d|\d\d|0)(?:[.,:](?<f>\d+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?"
    r"\s*(?<zone>z\b|(?:utc|gmt)?\s*[+-]\d\d?(?::?\d\d)?\b)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(?:\.(\d{3}|\d{6}|\d{9}))?(Z?)")
"""The form of most long logs, which is read many times faster than the others."""
_PLAIN_CLOCK = r"^[ -9;-~]*\d:[0-5]\d:[0-5]\d([.,]\d+)?([ +\-A-Za-z][ -~]*)?$"
"""ASCII whose first colon comes before minutes and seconds."""
_RESPELT = {
    r"^((?:19|20)\d{6}[T _-]?\d{6})(\d{3})$": "$1.$2",
    r"^(\d{4})(\d\d)(\d\d)[T _-]?(\d\d)(\d\d)(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d\d)(\d\d)(\d\d)[T _-](\d\d)(\d\d)(\d\d)\b": "$1-$2-$3 $4:$5:$6",
    r"^(\w+[-./_]\w+[-./_]\d+)[ T_/-](\d\d?)[-._](\d\d)[-._](\d\d)\b": "$1 $2:$3:$4",
    r"^(\w+[-./]\w+[-./]\d+) (\d\d?)\.(\d\d)$": "$1 $2:$3",
    r"([ T]\d\d?)\.(\d\d)\.(\d\d)([., ]|$)": "$1:$2:$3$4",
    r"\b(\d\d?) ?[h时時시] ?(\d\d)(?: ?[m分분] ?(\d\d)[s秒초]?|[m分분]?\b)": " $1:$2:0$3",
    r"(?:上午|午前|오전) ?([\d:.]+)": " $1 am",
    r"(?:下午|午後|오후) ?([\d:.]+)": " $1 pm",
}
"""Ways to write a time of day without colons, and the same with them."""
_MONTHS = [
    *("jan|ene", "feb|f[eé]v", "m[aä]r|mrz", "a[pvb]r", "ma[yi]", "jun|juin", "jul|juil"),
    *("aug|ao[uû]|ago", "sep", "o[ck]t", "nov", "d[eé][cz]|dic"),
]
_FILLERS = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of|de|um|uhr|à)\b"
    r"|^(mo|di|mi|do|fr|sa|so|\w+tag|mittwoch)\b|^l?dt#|\([a-z ]+\)|[年月日년월일]"
)
_ZONE_NAME = re.compile(
    r"\b[A-Z][a-z]+(/[A-Z][A-Za-z_-]+)+\b|(?<![\w#/.-])[A-Za-z]{2,5}(?![\w#/.-])"
)
_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}
_YEARS_FOR_DAYS = 20
"""Days that are misread as years spread a month's dates over decades, far beyond this factor."""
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
    zone: str | None = None
    """The zone of the clock where a text has no offset, as given or as the texts name it."""
    notes: tuple[str, ...] = ()
    order: str | None = None
    """That of day, month and year, if the dates leave only one."""


def read_timestamps(column: TextColumn, order: str | None, zone: str | None = None) -> Timestamps:
    """The timestamps of a column's distinct texts. An empty text has neither day nor clock."""
    texts = column.texts
    if len(texts) and (usual := _ISO.fullmatch(texts[0])):
        moments = _read_iso(texts, usual)
        if not moments.null_count():
            ticks, yes = moments.to_physical().to_numpy(), np.ones(len(texts), np.bool_)
            clock, in_utc = ticks % DAY, yes & bool(usual[3])
            return Timestamps(
                ticks - clock, clock, np.zeros(len(yes), np.int64), yes, yes, in_utc, zone
            )
    if len(texts) > MANY_ROWS and texts.str.contains(_PLAIN_CLOCK).all():
        return _read_by_hours(column, order, zone)
    return _read_each(column, order, zone)


def _read_iso(texts: pl.Series, usual: re.Match[str]) -> pl.Series:
    """The moments of the texts that are like one in ISO's form, with any number of decimals."""

    def read(some: pl.Series, fraction: str) -> pl.Series:
        form = f"%Y-%m-%d{usual[1]}%H:%M:%S{fraction}{usual[3]}"
        return some.str.to_datetime(form, time_unit="us", strict=False, cache=False)

    moments = read(texts, f".%{len(usual[2])}f" if usual[2] else "")  # A fixed width is quickest.
    others = moments.is_null().arg_true()
    return moments.scatter(others, read(texts.gather(others), "%.f")) if len(others) else moments


def _read_by_hours(column: TextColumn, order: str | None, zone: str | None) -> Timestamps:
    """Of the texts that differ only within the hour, one is read. The others add their minutes."""
    text, start = pl.col("text"), pl.col("start")
    cells = pl.LazyFrame({"text": column.texts}).with_columns(
        start=text.str.find(":", literal=True) + 1
    )
    rest = text.str.slice(start + 5)
    cells = cells.with_columns(after=rest.str.strip_chars_start(".,").str.strip_chars_start(digits))
    m, s = (text.str.slice(start + x, 2).cast(pl.Int64) for x in (0, 3))
    fraction = rest.str.strip_suffix(pl.col("after")).str.slice(1, 6).str.pad_end(6, "0")
    parts = cells.select(
        hour=text.str.head(start) + pl.col("after"),
        within=(m * 60 + s) * MICROSECONDS + fraction.cast(pl.Int64),
    ).collect()
    hours, within = from_strings(parts["hour"]), parts["within"].to_numpy()
    first, codes = np.empty(len(hours.texts), np.int64), hours.codes
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    some = TextColumn(column.texts.gather(first), np.append(codes, -1)[column.codes])
    found = _read_each(some, order, zone)
    return replace(
        found,
        day=found.day[codes],
        clock=(found.clock - within[first])[codes] + within,
        offset=found.offset[codes],
        has_day=found.has_day[codes],
        has_clock=found.has_clock[codes],
        has_offset=found.has_offset[codes],
    )


def _read_each(column: TextColumn, order: str | None, zone: str | None) -> Timestamps:
    if column.texts.str.contains(LOST_HOURS).all():
        cause = "has lost its date and hour, as when a spreadsheet saves a file. Export it again."
        _refuse_cells(column, np.ones(len(column.texts), np.bool_), cause)
    parts = _split_date_and_clock(column.texts)
    _refuse_cells(column, parts["wrong"].to_numpy(), "is not a time of day.")
    apart = {x: _split_off_zone(x) for x in parts["day"].unique().sort()}
    own, names = (
        parts["day"].replace_strict({x: y[i] for x, y in apart.items()}, return_dtype=pl.String)
        for i in (0, 1)
    )
    days, order = _parse_dates(column, own, sorted({x for x, _ in apart.values() if x}), order)
    stated = {x: utc_offset(x) for x in parts["zone"].unique().drop_nulls()}
    offset = parts["zone"].replace_strict(stated, default=None, return_dtype=pl.Int64)
    names = names.set(offset.is_not_null(), "")
    zone, named, notes = _read_zone_names(column, names, zone, max(days.values(), default=0) * DAY)
    offset = offset.fill_null(names.replace_strict(named, default=None, return_dtype=pl.Int64))
    return Timestamps(
        own.replace_strict(days | {"": 0}, return_dtype=pl.Int64).to_numpy() * DAY,
        parts["clock"].fill_null(0).to_numpy(),
        offset.fill_null(0).to_numpy(),
        (own != "").to_numpy(),
        parts["clock"].is_not_null().to_numpy(),
        offset.is_not_null().to_numpy(),
        zone,
        notes,
        order,
    )


def read_formatted(column: TextColumn, form: str, zone: str | None) -> Timestamps:
    """The timestamps of texts in a format of ``strptime``."""
    moments, offsets = np.zeros((2, len(column.texts)), np.int64)
    wrong, tick = np.zeros(len(moments), np.bool_), timedelta(microseconds=1)
    for i, text in enumerate(column.texts.str.strip_chars()):
        try:
            found = datetime.strptime(text, form)
        except (ValueError, re.error):
            wrong[i] = True
        else:
            moments[i] = (found.replace(tzinfo=None) - datetime(1970, 1, 1)) // tick
            offsets[i] = (found.utcoffset() or timedelta()) // tick
    _refuse_cells(column, wrong, f"does not fit the format {form!r}.")
    clock, yes, dated = moments % DAY, ~wrong, bool(re.search("%[djwuxc]", form))
    day = (moments - clock) * dated
    return Timestamps(day, clock, offsets, yes & dated, yes, yes & ("%z" in form), zone)


def _split_off_zone(text: str) -> tuple[str, str]:
    """A date without the name of a zone that stands by it, and that name."""
    for found in _ZONE_NAME.finditer(text):
        name, month = found[0], any(re.match(x, found[0].lower()) for x in _MONTHS)
        unlisted = name.isupper() and name[-1] in "TZ" and not _FILLERS.match(name.lower())
        if found[1] or name.upper() in OFFSETS or (unlisted and not month):
            rest = text[: found.start()] + text[found.end() :]
            return rest.strip(" []()"), name if found[1] else name.upper()
    return text, ""


def _read_zone_names(
    column: TextColumn, own: pl.Series, zone: str | None, moment: int
) -> tuple[str | None, dict[str, int], tuple[str, ...]]:
    """The zone of the clock, the offsets that short names stand for, and notes on doubtful ones."""
    names = set(own.unique()) - {""}
    if len(places := sorted(x for x in names if "/" in x)) > 1:
        _refuse_cells(
            column, (own == places[1]).to_numpy(), f"is not in {places[0]}, as others are."
        )
    zone, names = places[0] if places else zone, names - set(places)
    offsets = named_offsets(names, zone, moment) if names else {}
    unknown = sorted(x for x, y in offsets.items() if y is None and not zone)
    if unknown and len(names) > 1:
        hint = "has a zone that is not known here. Name it, such as --timezone 'Europe/Paris'."
        _refuse_cells(column, own.is_in(unknown).to_numpy(), hint)
    notes = [f"{x} is no known zone, so the clock is taken as it is." for x in unknown]
    if not zone and len(names) == 1 and (name := min(names)) in ("CST", "IST"):
        hours = OFFSETS[name] / (3600 * MICROSECONDS)
        notes.append(f"took {name} for UTC{hours:+g}. If that is wrong, give --timezone.")
    return zone, {x: y for x, y in offsets.items() if y is not None}, tuple(notes)


@lru_cache(1024)
def dates_and_clocks(*texts: str) -> list[tuple[bool, bool]]:
    """Whether each text holds a date, and a time of day. Neither, if it holds anything else."""
    found = []
    for spelt, clock in _split_date_and_clock(pl.Series(texts)).select("day", "clock").rows():
        day = _split_off_zone(spelt)[0]
        is_other = day and all(_parse_date(day, order) is None for order in ORDERS)
        found.append((False, False) if is_other else (bool(day), clock is not None))
    return found


def _split_date_and_clock(texts: pl.Series) -> pl.DataFrame:
    text = pl.col("text").str.replace_all(r"\s+", " ").str.strip_chars()
    if not texts.str.contains(r"^[[:ascii:]]*\d:\d\d[[:ascii:]]*$").all():
        for spelling, usual in _RESPELT.items():
            text = text.str.replace(spelling, usual)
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
        clock=((hour * 60 + m) * 60 + s) * MICROSECONDS + fraction.fill_null(0),
        wrong=(late | (m > 59) | (s > 60)).fill_null(False),
    )


def _parse_dates(
    column: TextColumn, own: pl.Series, spelt: list[str], order: str | None
) -> tuple[dict[str, int], str | None]:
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
    hint = "is not a date like the others. Correct it, or give a --time-format such as '%d.%m.%Y'."
    _refuse_cells(column, own.is_in(failed).to_numpy(), hint)
    rivals = {x: days for x, days in fitting.items() if len(days) == len(spelt)}
    spans = {x: 1 + np.ptp(list(days.values())) if days else 1 for x, days in rivals.items()}
    dotted = all("." in text for text in spelt)
    if dotted and "dmy" in rivals:
        rivals.pop("mdy", None)  # Nobody puts the month first between dots.
    if "ymd" in rivals and len(rivals) > 1:
        # Days that are read as years spread a month over decades. Between dots, years are rare.
        shortest = min(spans[x] for x in rivals if x != "ymd")
        if spans["ymd"] >= shortest * (1 if dotted else _YEARS_FOR_DAYS):
            del rivals["ymd"]
    doubtful = [text for text in spelt if len({days[text] for days in rivals.values()}) > 1]
    likeliest_first = sorted(rivals, key=spans.__getitem__)
    _refuse_cells(
        column,
        own.is_in(doubtful).to_numpy(),
        f"may have the {' or the '.join(_FIRST[x] for x in rivals)} first, and no date in the "
        f"column decides. Give --date-order {' or '.join(map(repr, likeliest_first))}.",
        (
            Answer(f"The {_FIRST[x]} is first", {"date_order": x}, likely=not i)
            for i, x in enumerate(likeliest_first)
        ),
    )
    return fitting[best], best if len(rivals) == 1 else None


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


def _refuse_cells(
    column: TextColumn, wrong: Flags, cause: str, answers: Iterable[Answer] = ()
) -> None:
    rows = np.append(wrong, False)[column.codes]
    if rows.any():
        row = int(np.argmax(rows))
        raise CellError(row, f"{column.texts[int(column.codes[row])].strip()!r} {cause}", answers)
