"""Columns of dates or numbers to exact times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.cells import NO_NUMBER, CellError, read_numbers
from fourfold.inputs.files.columns import Column, TextColumn, as_texts
from fourfold.inputs.files.dates import DAY, SECOND, has_date_and_clock, read_timestamps
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats, grouped
from fourfold.runtime.progress import log

UNITS = {"ns": Fraction(1, 10**9), "us": Fraction(1, 10**6), "ms": Fraction(1, 1000)}
UNITS |= {"s": Fraction(1), "min": Fraction(60), "h": Fraction(3600), "d": Fraction(86400)}

_SINCE_1970 = (6e8, 4.2e9)
"""Seconds from 1989 to 2103. Times that all lie here, in some unit, are taken for Unix times."""
_SPREADSHEET_DAYS = (32_000, 55_000)
_FIGURES = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d[0-5]\d)?$"


@dataclass(frozen=True)
class Times:
    """Times as whole ticks, and which rows have one."""

    ticks: Counts
    known: Flags
    per_unit: int
    in_seconds: bool = False
    dated: bool = False

    def take(self, rows: Flags | Codes) -> Self:
        return replace(self, ticks=self.ticks[rows], known=self.known[rows])

    def coarsest(self) -> Self:
        """The same times with the longest tick, in powers of ten, that loses nothing."""
        common, step = int(np.gcd.reduce(self.ticks[self.known])), 1
        while step < self.per_unit and common % (10 * step) == 0:
            step *= 10
        return replace(self, ticks=self.ticks // step, per_unit=self.per_unit // step)


def read_times(
    columns: Sequence[Column],
    order: str | None = None,
    zone: str | None = None,
    unit: str | None = None,
    decimal: str | None = None,
) -> Times:
    """The times in one column, or in a column of dates and one of times of day."""
    first = columns[0]
    if len(columns) == 1 and guess_cell_type(first) == "number":
        numbers = _read_numeric_times(first, decimal)
        unit = unit or _unit_since_1970(numbers)
        if unit is None:
            return from_numbers(numbers)
        seconds = numbers * UNITS[unit].numerator / UNITS[unit].denominator
        return replace(
            from_numbers(seconds, 6), in_seconds=True, dated=_unit_since_1970(seconds) == "s"
        )
    if len(columns) == 2 and guess_cell_type(first) == "clock":
        columns = columns[::-1]
    texts = [_without_missing(as_texts(x)) for x in columns]
    if not all((x.codes >= 0).any() for x in texts):
        return from_numbers(np.full(len(first), np.nan))
    stamps = [read_timestamps(x, order) for x in texts]
    days, clocks, day_rows, clock_rows = stamps[0], stamps[-1], texts[0].codes, texts[-1].codes
    known = (day_rows >= 0) & (clock_rows >= 0)
    has_day, has_offset = days.has_day[day_rows] & known, clocks.has_offset[clock_rows] & known
    if has_day.any() and (known & ~has_day).any():
        raise CellError(int(np.argmax(known & ~has_day)), "this time has no date, but others do.")
    ticks = days.day[day_rows] + clocks.clock[clock_rows] - clocks.offset[clock_rows]
    local = known & ~has_offset
    if zone and has_day.any():
        ticks[local] = _local_to_utc(ticks[local], zone, np.flatnonzero(local))
    elif has_offset.any() and local.any():
        raise CellError(
            int(np.argmax(local)),
            "this time has no zone, but others do. Name its zone: --timezone Europe/Paris.",
        )
    return Times(np.where(known, ticks, 0), known, SECOND, True, bool(has_day.any())).coarsest()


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
    if isinstance(column, TextColumn):
        texts = column.texts.gather_every(len(column.texts) // 8 + 1)
    else:
        some = column[~np.isnan(column)]
        texts = as_texts(some[:: len(some) // 8 + 1]).texts
    texts = texts.str.strip_chars()
    texts = texts.filter(~texts.str.to_lowercase().is_in(NO_NUMBER))
    if not len(texts):
        return None
    if 2 * texts.str.contains(r"^[-+−]?[\d ,'’]*[.,]?\d+([eE][-+]?\d+)?$").sum() > len(texts):
        every = texts.str.contains(_FIGURES).all()
        if not (every and _without_missing(as_texts(column)).texts.str.contains(_FIGURES).all()):
            return "number"
    found = [has_date_and_clock(x) for x in texts if len(x) < 60]
    if 2 * sum(map(any, found)) <= len(texts):
        return "number" if texts.str.contains(r"^[\d.]+,\d+$").all() else None
    # A spreadsheet keeps a date as its midnight, and a time of day on the day before 1900.
    if not any(day for day, _ in found) or texts.str.starts_with("1899-12-3").all():
        return "clock"
    midnights = texts.str.contains(r" 00:00:00(\.0+)?$").all()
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
            if unit != "s":
                log.warning("Took the times for %s since 1970. --time-unit says otherwise.", unit)
            return unit
    if _SPREADSHEET_DAYS[0] < low <= high < _SPREADSHEET_DAYS[1] and (known % 1).any():
        log.warning("The times may be a spreadsheet's days. If so, give --time-unit d.")
    return None


def _local_to_utc(ticks: Counts, zone: str, rows: Codes) -> Counts:
    """Clock times to UTC. In the hour that autumn repeats, the order of the rows decides."""
    local = pl.Series(ticks).cast(pl.Datetime("us")).dt
    try:
        early, late = (
            local.replace_time_zone(zone, ambiguous=x, non_existent="null").to_physical()
            for x in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise FourfoldError(f"unknown time zone {zone!r}. Write it like Europe/Paris.") from None
    if early.null_count():
        row = int(rows[early.is_null().arg_max()])
        raise CellError(row, f"the clocks of {zone} skipped this time. Is that the log's zone?")
    moments, twice = early.to_numpy().copy(), np.flatnonzero((early != late).to_numpy())
    steps = np.sign(np.diff(ticks))
    for night in grouped((ticks[twice] + DAY // 2) // DAY):
        own = twice[night][:: -1 if steps.sum() < 0 else 1]
        back = np.flatnonzero(np.diff(ticks[own]) < 0)
        if len(back) == 1:
            moments[own[back[0] + 1 :]] = late.to_numpy()[own[back[0] + 1 :]]
        else:
            log.warning("Put %d times of a repeated hour into its first pass.", len(own))
    return moments
