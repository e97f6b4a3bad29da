"""Which columns of a sheet hold the time of its rows."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.inputs.files.columns import (
    QUICK_LOOK,
    Column,
    TextColumn,
    as_texts,
    distinct_count,
    gather,
)
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.files.headings import DEVICE_NAMES, END_NAMES, TIME_NAMES, words_of
from fourfold.inputs.files.times import Times, has_six_figures, is_calendar_count, read_times


def guess_time_columns(
    columns: Mapping[str, Column], kinds: Mapping[str, str | None]
) -> tuple[str, ...]:
    """The finest time at which rows begin. ``kinds`` has each column's ``guess_cell_type``."""

    def best(kind: str) -> list[str]:
        own = [x for x in kinds if kinds[x] == kind]
        return sorted(
            own, key=lambda x: (bool(words_of(x) & END_NAMES), not words_of(x) & TIME_NAMES)
        )

    def starts(names: list[str]) -> list[str]:
        return [x for x in names if not words_of(x) & END_NAMES]

    moments, dates, clocks, numbers = map(best, ("moment", "date", "clock", "number"))
    named = [x for x in starts(numbers) if words_of(x) & TIME_NAMES]
    counts = [x for x in named if is_calendar_count(columns[x])]
    fractions = [x for x in named if "time" in words_of(x) and _is_part_of_a_day(columns[x])]
    packed = {x: words_of(x) for x in named if has_six_figures(columns[x])}
    fractions += [x for x, words in packed.items() if "time" in words]
    numbered = [x for x in (*counts, *(packed if fractions else ())) if "date" in words_of(x)]
    days = (starts(dates) or dates or numbered)[:1]
    calendar = [
        *((x,) for i, x in enumerate(starts(moments)) if not i or words_of(x) & TIME_NAMES),
        *(
            (x, y)
            for x in days + starts(moments)[:1]
            for y in (starts(clocks) + fractions)[:1]
            if x != y
        ),
        *((x,) for x in counts + days),
    ]
    if len(calendar) > 1:
        return min(calendar, key=lambda names: _coarseness([columns[x] for x in names]))
    if found := calendar or [(x,) for x in named or starts(clocks) or moments]:
        return found[0]
    if not numbers:
        raise FourfoldError(
            f"found no column of times among {quoted_list(kinds)}. Give --time COLUMN, and a "
            "--time-format such as '%d.%m.%Y %H:%M' if it is unusual."
        )
    distinct = {x: distinct_count(as_texts(columns[x])) for x in numbers}
    return (max(numbers, key=lambda x: (not words_of(x) & DEVICE_NAMES, distinct[x])),)


def rough_times(columns: list[Column], rows: int = QUICK_LOOK) -> Times | None:
    """The times of the first rows in any order of day and month that fits, or None."""
    some = [gather(x, np.arange(min(rows, len(x)))) for x in columns]
    for order in (None, *ORDERS):
        with suppress(FourfoldError):
            return read_times(some, order)
    return None


def _coarseness(columns: list[Column]) -> tuple[bool, int]:
    """Whether the times are often missing, and whether they are days, hours, minutes or finer."""
    times = rough_times(columns)
    if times is None:
        return True, 4
    ticks = times.ticks[times.known]
    steps = [x for x in (86400, 3600, 60) if not (ticks % (x * times.per_unit)).any()]
    return bool(times.known.mean() < 0.5), len(steps) if times.in_seconds else 3


def _is_part_of_a_day(column: Column) -> bool:
    if isinstance(column, TextColumn):
        return bool(column.texts.str.contains(r"^\s*(0|0?[.,]\d+|[\d.,]+[eE]-\d+)?\s*$").all())
    return not ((column < 0) | (column >= 1)).any()
