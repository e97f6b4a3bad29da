"""Columns of dates or numbers to exact times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.files.cells import NO_NUMBER, read_numbers
from fourfold.inputs.files.columns import (
    QUICK_LOOK,
    Column,
    TextColumn,
    as_texts,
    from_strings,
    some_texts,
)
from fourfold.inputs.files.dates import (
    LOST_HOURS,
    dates_and_clocks,
    read_formatted,
    read_timestamps,
)
from fourfold.inputs.files.doubts import ENOUGH_ROWS, CellError, choices
from fourfold.inputs.files.zones import DAY, local_to_utc, refuse_clock_change
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats

UNITS = {"ns": Fraction(1, 10**9), "us": Fraction(1, 10**6), "ms": Fraction(1, 1000)}
UNITS |= {"s": Fraction(1), "min": Fraction(60), "h": Fraction(3600), "d": Fraction(86400)}

_SINCE_1970 = (6e8, 4.2e9)
"""Seconds from 1989 to 2103. Counters seldom lie here, so such times are taken for Unix times."""
_SPREADSHEET_DAYS = (30_000, 60_000)
"""The years 1982 to 2064 as spreadsheet serial dates. A wider range would catch more counters."""
_SPREADSHEET_1970 = 25_569
"""The serial date of 1 January 1970 in the 1900 date system."""
_NO_DAY = r"^(1899-12-3[01]|1900-01-01|1904-01-01|1970-01-01)\b"
"""The days on which spreadsheets and frames keep a mere time of day."""
_FIGURES = (
    r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d[0-5]\d(\d{3})?)?$"
)
_NUMBER = re.compile(
    r"(?!\d{6,8} \d{6}$)[-+−]?[\d ,'’]*[.,]?\d+([eE][-+]?\d+)?|[\d.]+,\d+"
    r"|[-+<>]?\d*[.,]\d+ ?[^\d\s]{0,8}"
)
_LIKE_A_TIME = re.compile(r"\d\D+\d|\d{8}")
_STRAYS = 0.05
"""The greatest share of times that may be set aside for lying far from all others."""


@dataclass(frozen=True)
class Times:
    """Times as whole ticks, and which rows have one."""

    ticks: Counts
    known: Flags
    per_unit: int
    in_seconds: bool = False
    dated: bool = False
    notes: tuple[str, ...] = ()
    """What was assumed, for a caller that knows the file."""
    zoned: bool = False
    """Whether the ticks are known to be in UTC, and not just what a clock showed."""
    order: str | None = None
    """That of day, month and year, if the dates leave only one."""

    @property
    def seconds(self) -> Floats:
        """Or the times in their own unit. NaN is unknown."""
        return np.where(self.known, self.ticks / self.per_unit, np.nan)

    @property
    def coarseness(self) -> int:
        """3 for whole days or an unknown unit, 2 for hours, 1 for minutes and 0 for finer times."""
        ticks = self.ticks[self.known]
        steps = sum(not (ticks % (x * self.per_unit)).any() for x in (86400, 3600, 60))
        return steps if self.in_seconds else 3

    def strays(self) -> Flags:
        """A few times that lie far from all others, as those of a clock that was reset do.

        They are parted from the rest by ten times its span, or by its span and a year.
        """
        ticks, day = self.ticks[self.known], 86400 * self.per_unit
        if not self.dated or len(ticks) < ENOUGH_ROWS:
            return np.zeros(len(self.ticks), np.bool_)
        few = int(_STRAYS * len(ticks))
        ends = np.partition(ticks, [few, -few - 1])
        low, high = np.sort(ends[: few + 1]), np.sort(ends[-few - 1 :])
        span = max(high[0] - low[-1], day)
        far = span + min(9 * span, 365 * day)
        first = low[1:][np.diff(low) > far].max(initial=low[0])
        last = high[:-1][np.diff(high) > far].min(initial=high[-1])
        return np.asarray(self.known & ((self.ticks < first) | (self.ticks > last)))

    def check_clock(self) -> None:
        """Ask for the zone if these are a clock's times in order, and it was put back."""
        if self.dated and not self.zoned:
            ticks = self.ticks[self.known] * (MICROSECONDS // self.per_unit)
            refuse_clock_change(ticks, np.flatnonzero(self.known))

    def take(self, rows: Flags | Codes) -> Self:
        return replace(self, ticks=self.ticks[rows], known=self.known[rows])

    def coarsest(self) -> Self:
        """The same times with the longest tick, in powers of ten, that loses nothing."""
        ticks, step = self.ticks if self.known.all() else self.ticks[self.known], 1
        some = int(np.gcd.reduce(ticks[:1000]))
        while step < self.per_unit and some % (10 * step) == 0:
            step *= 10
        while step > 1 and (ticks // step * step != ticks).any():
            step //= 10
        return replace(self, ticks=self.ticks // step, per_unit=self.per_unit // step)


def read_times(
    columns: Sequence[Column],
    order: str | None = None,
    zone: str | None = None,
    unit: str | None = None,
    decimal: str | None = None,
    form: str | None = None,
) -> Times:
    """The times in one column, or in a column of dates and one of times of day.

    With ``form``, a format of ``strptime``, any number of columns are joined by spaces.
    """
    if form:
        columns = [_joined([_without_missing(as_texts(x)) for x in columns])]
    elif len(columns) > 2:
        raise FourfoldError("a time in more than two columns needs a --time-format.")
    elif len(columns) == 1 and guess_cell_type(columns[0]) == "number":
        return _from_counts(_read_numeric_times(columns[0], decimal), unit)
    elif len(columns) == 2:
        columns = [_spelt_out(x, decimal, not i) for i, x in enumerate(columns)]
        columns = columns[:: -1 if guess_cell_type(columns[0]) == "clock" else 1]
    texts = [_without_missing(as_texts(x)) for x in columns]
    if not all((x.codes >= 0).any() for x in texts):
        return from_numbers(np.full(len(texts[0]), np.nan))
    stamps = [
        read_formatted(x, form, zone) if form else read_timestamps(x, order, zone) for x in texts
    ]
    days, clocks, day_rows, clock_rows = stamps[0], stamps[-1], texts[0].codes, texts[-1].codes
    known = (day_rows >= 0) & (clock_rows >= 0)
    has_day, has_offset = days.has_day[day_rows] & known, clocks.has_offset[clock_rows] & known
    if has_day.any() and (known & ~has_day).any():
        raise CellError(int(np.argmax(known & ~has_day)), "this time has no date, but others do.")
    ticks = days.day[day_rows]
    ticks += (clocks.clock - clocks.offset)[clock_rows]
    local, notes, dated = known & ~has_offset, clocks.notes, bool(has_day.any())
    if clocks.zone and dated:
        ticks[local], doubtful = local_to_utc(ticks[local], clocks.zone, np.flatnonzero(local))
        notes += (f"put {doubtful:,} times of a repeated hour into its first pass.",) * (
            doubtful > 0
        )
    elif has_offset.any() and local.any():
        raise CellError(
            int(np.argmax(local)),
            "this time has no zone, but others do. Name its zone: --timezone 'Europe/Paris'.",
        )
    zoned = bool(clocks.zone or has_offset.any())
    ticks *= known
    return Times(ticks, known, MICROSECONDS, True, dated, notes, zoned, days.order).coarsest()


def as_column(times: Times) -> Column:
    """Times as a column: dates as ISO 8601 writes them, and others as numbers."""
    if not times.dated:
        return times.seconds
    ticks, codes = np.unique(
        times.ticks[times.known] * (MICROSECONDS // times.per_unit), return_inverse=True
    )
    form = "%F %T%.6f" if (ticks % MICROSECONDS).any() else "%F %T" if (ticks % DAY).any() else "%F"
    rows = np.full(len(times.ticks), -1, np.int32)
    rows[times.known] = codes
    return TextColumn(pl.Series(ticks).cast(pl.Datetime("us")).dt.to_string(form), rows)


def is_calendar_count(column: Column) -> bool:
    """Whether a column's numbers could be Unix times, or a spreadsheet's days."""
    try:
        numbers = _read_numeric_times(column, None)
    except CellError:
        return False
    return bool(_unit_since_1970(numbers)) or _may_be_spreadsheet_days(numbers)


def has_six_figures(column: Column) -> bool:
    """Whether numbers could be dates or times of day without separators, such as 203615."""
    texts = as_texts(column).texts.str.strip_chars()
    fitting = texts.str.contains(r"^\d{0,6}$") & texts.str.zfill(6).str.contains(r"^..[0-5].[0-5]")
    return bool(fitting.all() and (texts.str.len_chars() > 4).any())


def _from_counts(numbers: Floats, unit: str | None) -> Times:
    """The times that numbers count: since 1970, as a spreadsheet does, or in their own unit."""
    notes: tuple[str, ...] = ()
    if _may_be_spreadsheet_days(numbers) and (unit == "d" or (not unit and _are_days(numbers))):
        notes = () if unit else ("took the times for a spreadsheet's days.",)
        seconds = np.round((numbers - _SPREADSHEET_1970) * 86400, _sure_digits(numbers))
        return replace(from_numbers(seconds, 3), in_seconds=True, dated=True, notes=notes)
    if not unit and (unit := _unit_since_1970(numbers)) not in (None, "s"):
        notes = (f"took the times for {unit} since 1970. If that is wrong, give --time-unit.",)
    if unit is None:
        return from_numbers(numbers)
    seconds = numbers * UNITS[unit].numerator / UNITS[unit].denominator
    dated = _unit_since_1970(seconds) == "s"
    return replace(from_numbers(seconds, 6), in_seconds=True, dated=dated, notes=notes, zoned=dated)


def _may_be_spreadsheet_days(numbers: Floats) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool(
        len(known) and _SPREADSHEET_DAYS[0] < known.min() <= known.max() < _SPREADSHEET_DAYS[1]
    )


def _are_days(numbers: Floats) -> bool:
    """Whether numbers in the range of a spreadsheet's days are such, as their decimals show."""
    ticks = from_numbers(numbers)
    if 1 < ticks.per_unit < 10**4:
        raise CellError(
            int(np.argmax(ticks.known)),
            "the times may be a spreadsheet's days. Give --time-unit 'd', or else their unit.",
            choices("time_unit", UNITS, "d"),
        )
    return ticks.per_unit > 1


def _sure_digits(days: Floats) -> int:
    """The decimals of a second that serial dates carry: none, if rounding explains them."""
    seconds, rounding = days * 86400, 86400 / from_numbers(days).per_unit
    return 0 if np.nanmax(np.abs(seconds - np.rint(seconds))) <= rounding + 1e-4 else 3


def _spelt_out(column: Column, decimal: str | None, is_first: bool) -> Column:
    """Numbers as dates or times of day: a spreadsheet's, or six figures such as 240602."""
    if guess_cell_type(column) != "number":
        return column
    days = _read_numeric_times(column, decimal)
    if has_six_figures(column) and not (is_first and _may_be_spreadsheet_days(days)):
        cells, form = as_texts(days), "$1/$2/$3" if is_first else "$1:$2:$3"
        return replace(cells, texts=cells.texts.str.zfill(6).str.replace("(..)(..)(..)", form))
    if not (is_date := _may_be_spreadsheet_days(days)) and ((days < 0) | (days >= 1)).any():
        raise FourfoldError("these numbers need a --time-format, such as '%y%m%d %H%M%S'.")
    seconds = np.round((days - _SPREADSHEET_1970 * is_date) * 86400, _sure_digits(days))
    moments = (
        pl.Series(np.rint(seconds * 1000)).fill_nan(None).cast(pl.Int64).cast(pl.Datetime("ms"))
    )
    return from_strings(moments.dt.to_string("%F" if is_date else "%T%.3f"))


def _joined(columns: Sequence[TextColumn]) -> TextColumn:
    cells = [x.texts.str.strip_chars().extend_constant(None, 1).gather(x.codes) for x in columns]
    return from_strings(pl.select(pl.concat_str(cells, separator=" ")).to_series())


def from_numbers(numbers: Floats, most_digits: int = 12) -> Times:
    """Numbers as ticks of their last decimal, as far as a float holds it."""
    known = ~np.isnan(numbers)
    numbers = np.where(known, numbers, 0)
    greatest = float(np.abs(numbers).max(initial=1))
    if greatest >= 2**53:
        raise CellError(int(np.argmax(np.abs(numbers))), "this time is too great to be exact.")
    digits = max(0, min(most_digits, int(np.log10(2**51 / greatest))))
    return Times(np.rint(numbers * 10**digits).astype(np.int64), known, 10**digits).coarsest()


def guess_cell_type(column: Column) -> str | None:
    """What most cells look like: a "moment", "date", "clock" or "number", or none of these."""
    if not isinstance(column, TextColumn):
        some = column[:: len(column) // QUICK_LOOK + 1]
        if np.fmin.reduce(some, initial=np.inf) < 1e7:  # Too small for a date such as 20240301.
            return "number"
        some = column[~np.isnan(column)]
        texts = some_texts(as_texts(some[:: len(some) // 8 + 1]), 9)
    else:
        texts = some_texts(column, 9)
    if not (texts := [x for x in map(str.strip, texts) if x.lower() not in NO_NUMBER]):
        return None

    def are_all(pattern: str) -> bool:
        return all(re.search(pattern, x) for x in texts)

    if 2 * sum(bool(_NUMBER.fullmatch(x)) for x in texts) > len(texts) and not (
        are_all(_FIGURES) and _without_missing(as_texts(column)).texts.str.contains(_FIGURES).all()
    ):
        return "number"
    if are_all(LOST_HOURS):
        return "clock"
    timed = [x for x in texts if len(x) < 80 and _LIKE_A_TIME.search(x)]
    found = dates_and_clocks(*timed) if 2 * len(timed) > len(texts) else []
    if 2 * sum(map(any, found)) <= len(texts):
        return None
    if not any(day for day, _ in found) or are_all(_NO_DAY):
        return "clock"
    # A spreadsheet keeps a date as its midnight.
    midnights = are_all(r"[ T]0?0:00(:00(\.0+)?)?Z?$|12:00(:00)? AM$")
    return "moment" if any(clock for _, clock in found) and not midnights else "date"


def _read_numeric_times(column: Column, decimal: str | None) -> Floats:
    if isinstance(column, TextColumn):
        column = replace(column, texts=column.texts.str.replace(r"^\s*0+(\d)", "$1"))
    numbers = read_numbers(column, (), decimal)
    if numbers is None:
        assert isinstance(column, TextColumn)
        odd = _without_missing(column)
        words = np.append(odd.texts.str.contains(r"[^\d\s.,+-]").to_numpy(), False)
        raise CellError(int(np.argmax(words[odd.codes])), "this time is not a number.")
    return numbers


def _without_missing(column: TextColumn) -> TextColumn:
    short = column.texts.str.len_bytes() < 9
    if not short.any():
        return column
    words = column.texts.filter(short).str.strip_chars().str.to_lowercase()
    kept = np.ones(len(column.texts), np.bool_)
    kept[short.to_numpy()] = ~words.is_in(NO_NUMBER | {"nat"}).to_numpy()
    recode = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return column if kept.all() else TextColumn(column.texts.filter(kept), recode[column.codes])


def _unit_since_1970(numbers: Floats) -> str | None:
    known = numbers[~np.isnan(numbers)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    for unit in ("s", "ms", "us", "ns"):
        if _SINCE_1970[0] <= low * float(UNITS[unit]) <= high * float(UNITS[unit]) < _SINCE_1970[1]:
            return unit
    return None
