"""The profile of a column: all that a plan for reading it goes by, each fact found once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.columns import (
    FEW_LABELS,
    FEW_VALUES,
    QUICK_LOOK,
    Column,
    TextColumn,
    as_texts,
    distinct_count,
    filled_rows,
    gather,
    has_text,
    is_wordy,
)
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.files.headings import is_called, is_named
from fourfold.inputs.files.times import (
    Times,
    guess_cell_type,
    has_six_figures,
    is_calendar_count,
    read_times,
)

TIMED = ("time", "date", "start")
LATER = ("end", "ack", "duration")
"""The roles of columns that may hold the time of a row, and of those that hold another time."""
_WIDEST = 9
"""A long table has a time, a tag, a value and a few details. A wider one only has such names."""


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    column: Column

    def named(self, *roles: str) -> bool:
        return is_named(self.name, *roles)

    @cached_property
    def kind(self) -> str | None:
        """A "moment", "date", "clock" or "number", or None for labels."""
        kind, declared = guess_cell_type(self.column), getattr(self.column, "declared", False)
        return None if declared and kind == "number" and not self.named(*TIMED) else kind

    @property
    def holds_times(self) -> bool:
        return self.kind not in (None, "number")

    @cached_property
    def cells(self) -> TextColumn:
        return as_texts(self.column)

    @cached_property
    def sample(self) -> TextColumn:
        """The cells of some rows, evenly spread. A long column of numbers is slow to spell."""
        rows = np.arange(0, len(self.column), len(self.column) // QUICK_LOOK + 1)
        return self.cells if len(rows) == len(self.column) else as_texts(gather(self.column, rows))

    @cached_property
    def distinct(self) -> int:
        return distinct_count(self.cells)

    @cached_property
    def filled(self) -> float:
        """The share of the rows that have a value."""
        return np.count_nonzero(filled_rows(self.column)) / max(1, len(self.column))

    @cached_property
    def values(self) -> frozenset[str]:
        """Those of a column that has few, in lower case. Otherwise none."""
        few = distinct_count(self.sample) <= FEW_LABELS and self.distinct <= FEW_LABELS
        return frozenset(map(folded, self.cells.texts if few else ())) - {""}

    @cached_property
    def is_wordy(self) -> bool:
        return self.kind is None and is_wordy(self.cells.texts)

    @cached_property
    def has_fractions(self) -> bool:
        return self.kind == "number" and has_text(self.sample, r"[.,]\d*[1-9]")

    @cached_property
    def is_measurement(self) -> bool:
        """Whether most rows have one of many numbers, which are no times, codes or identifiers."""
        if self.kind != "number" or self.named("time", "date", "duration", "id", "code"):
            return False
        is_code = self.named("event", "state", "start", "end") or self.name.startswith("column_")
        many = distinct_count(self.sample) > FEW_VALUES and self.filled >= MOSTLY
        return many and (self.has_fractions or not is_code)


def time_choices(profiles: Mapping[str, Profile], formatted: bool = False) -> list[tuple[str, ...]]:
    """The columns, or pairs of a date and a time of day, at which rows may begin: best first.

    Times that are ``formatted`` in the user's own way are known by their names alone.
    """
    ranked = sorted(profiles, key=lambda x: (is_named(x, *LATER), not is_named(x, *TIMED)))
    starts = [x for x in ranked if not is_named(x, *LATER)]
    named = [x for x in starts if is_named(x, *TIMED)]
    if formatted and named:
        pair = [x for word in ("date", "time") for x in named if folded(x) == word]
        return [tuple(pair if len(pair) == 2 else named[:1])]
    moments, dates, clocks = (
        [x for x in starts if profiles[x].kind == kind] for kind in ("moment", "date", "clock")
    )
    numbers = {x: profiles[x].column for x in named if profiles[x].kind == "number"}
    counts = [x for x, y in numbers.items() if is_calendar_count(y)]
    packed = [x for x, y in numbers.items() if has_six_figures(y)]
    parts = [x for x in numbers if x in packed or _is_part_of_a_day(profiles[x])]
    parts = [x for x in parts if is_named(x, "time")]
    days = dates or [x for x in counts + packed * bool(parts) if is_named(x, "date")]
    calendar = [
        *((x,) for x in moments),
        *((x, y) for x in days + moments[:1] for y in (clocks + parts)[:1] if x != y),
        *((x,) for x in counts + days),
    ]
    if len(calendar) > 1:
        calendar.sort(key=lambda names: _coarseness([profiles[x].column for x in names]))
    last = [*numbers, *clocks, *(x for x in ranked if profiles[x].holds_times)]
    return list(dict.fromkeys([*calendar, *((x,) for x in last)]))


def long_columns(profiles: Mapping[str, Profile]) -> tuple[str, str] | None:
    """The columns of tags and of values, if each row is one reading. A log of alarms is none."""
    own = list(profiles.values())
    value = next((x for x in own if is_called(x.name, "value")), None)
    if (
        not value
        or len(own) > _WIDEST
        or any(x.named("event", "message", "ack", "limit") for x in own)
    ):
        return None
    others = [x for x in own if x is not value and not (x.holds_times or x.named(*TIMED))]
    tags = [x for x in others if is_called(x.name, "tag")] or others * (len(others) == 1)
    if len(others) == len(own) - 1 or not tags or not 1 < tags[0].distinct <= len(value.column) / 3:
        return None
    numeric = value.sample.texts.str.contains(r"^\s*[-+<>]?[.,]?\d")
    return (tags[0].name, value.name) if 2 * numeric.sum() > len(numeric) > 2 else None


def rough_times(
    columns: Sequence[Column], rows: int = QUICK_LOOK, form: str | None = None
) -> Times | None:
    """The times of the first rows in any order of day and month that fits, or None."""
    some = [gather(x, np.arange(min(rows, len(x)))) for x in columns]
    for order in (None, *ORDERS):
        with suppress(FourfoldError):
            return read_times(some, order, form=form)
    return None


def _coarseness(columns: Sequence[Column]) -> tuple[bool, int]:
    """Whether the times are often missing, and whether they are days, hours, minutes or finer."""
    times = rough_times(columns)
    return (bool(times.known.mean() < 0.5), times.coarseness) if times else (True, 4)


def _is_part_of_a_day(profile: Profile) -> bool:
    return bool(profile.sample.texts.str.contains(r"^\s*(0|0?[.,]\d+|[\d.,]+[eE]-\d+)?\s*$").all())
