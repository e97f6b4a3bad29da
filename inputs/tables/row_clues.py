"""The times, serial numbers and clusters (units) of a table's rows, as declared or detected."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from fourfold.grammar.attributes import Scale
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.cells import read_labels, read_numbers
from fourfold.inputs.files.columns import FEW_VALUES, QUICK_LOOK, Column, as_texts
from fourfold.inputs.files.doubts import ENOUGH_ROWS
from fourfold.inputs.files.headings import is_called
from fourfold.inputs.files.profiles import Profile, time_choices
from fourfold.inputs.files.sheets import Sheet, origin_of
from fourfold.inputs.files.stacking import locate_errors
from fourfold.inputs.files.times import read_times
from fourfold.inputs.settings import Option, Settings
from fourfold.inputs.tables.discretize import DiscretizedColumn, Words
from fourfold.inputs.tables.row_orders import Machines, RowClues, polled_label
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, Signal
from fourfold.inputs.tables.sort_keys import is_clock
from fourfold.inputs.tables.table import signal_of
from fourfold.inputs.tables.units import is_held_reading, is_named_unit, is_unit, probed_columns
from fourfold.runtime.arrays import Codes, Flags, Floats, ascending
from fourfold.runtime.progress import log

_MOST_CLUES = 3
"""The most serial numbers, and kinds of cluster, that are tried. Each adds an order to each test.
"""


class RowSettings(Settings):
    """What a user may say about the rows. ``docs/reference/time.md`` describes each key."""

    weight: Annotated[str | None, Option("COLUMN", "How many cases each row stands for.")] = None
    time: Annotated[Words, Option("COLUMN", "The time of a row, in place of the guess.")] = ()
    by: Annotated[Words, Option("COLUMN", "The batch, patient or machine that rows share.")] = ()
    machine: Annotated[str | None, Option("COLUMN", "The column that names like machines.")] = None
    independent: Annotated[bool, Option("", "Treat the rows as independent observations.")] = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.time) > 2:
            raise FourfoldError("time is one column, or one of dates and one of times of day.")
        if self.independent and self.by not in ((), ("none",)):
            raise FourfoldError("rows that share a 'by' are not independent. Give one of the two.")
        return self


class _Times(NamedTuple):
    columns: tuple[str, ...]
    values: Floats
    is_dated: bool
    strays: Flags


class ClueFinder:
    """Detects times, serial numbers and clusters among a table's columns."""

    def __init__(
        self,
        profiles: Mapping[str, Profile],
        column: Callable[[str], Column],
        attributes: Mapping[str, DiscretizedColumn],
        sheets: Sequence[Sheet],
    ) -> None:
        self._profiles, self._column = profiles, column
        self._attributes, self._sheets = attributes, sheets
        self._signals = {
            x: signal_of(y.attribute, y.codes, y.numbers) for x, y in attributes.items()
        }

    def clues(self, settings: RowSettings, weighted: bool) -> RowClues:
        """Weighted rows have only the clues that are declared."""
        guess = not (weighted or settings.independent)
        names = self._declared("time", settings.time)
        found = self._times(names) if names else None
        if not (weighted or settings.time):
            found = self._guessed_times()
        if found and (strays := np.count_nonzero(found.strays)):
            told = "%s: took for unknown the times that lie far from all others: %s."
            log.warning(told, origin_of(self._sheets), f"{strays:,}")
        time = found and found.columns[0]
        serials = {found.columns[0]: found.values} if found else {}
        others = {
            x: self._identifier(x)
            for x in self._profiles
            if guess and x not in (*self._signals, *serials)
        }
        candidates = {x: y for x, y in {**others, **self._signals}.items() if y and x != time}
        if guess and not names:
            counting = (x for x, y in candidates.items() if _is_serial(x, y))
            serials |= {x: candidates[x].values for x in list(counting)[:_MOST_CLUES]}
        units = {x: self._labels(x).values for x in self._declared("by", settings.by)}
        if guess and not settings.by:
            units = self._units(
                candidates, np.argsort(found.values, kind="stable") if found else None
            )
        return RowClues(
            found.columns if found else (),
            bool(found and found.is_dated),
            serials,
            units,
            not names,
            settings.independent,
            self._machines(settings.machine, units, found),
        )

    def _machines(
        self, declared: str | None, units: Mapping[str, Floats], times: _Times | None
    ) -> Machines | None:
        """The declared machines, or else the units of which each has a row for each time."""
        if declared:
            name = next(iter(self._declared("machine", (declared,))), None)
        else:
            signals = {x: Signal(y, False, False) for x, y in units.items()}
            name = polled_label(signals, times.values) if times and units else None
        if not name:
            return None
        with locate_errors(self._sheets, [name]):
            found = read_labels(as_texts(self._column(name)), names=True)
        return Machines(name, tuple(found.labels), found.codes, bool(declared))

    def is_identifier(self, name: str) -> bool:
        """Whether an attribute that marks clusters is a mere identifier, which is not mined."""
        own = self._attributes[name]
        is_named = is_named_unit(name, signal_of(own.attribute, own.codes, own.numbers))
        if own.numbers is None or is_named:
            return own.attribute.scale is Scale.NUMBERED or is_named
        values = np.unique(own.numbers[~np.isnan(own.numbers)])
        return bool((np.diff(values) == 1).mean() > 0.9)

    def _declared(self, key: str, names: tuple[str, ...]) -> list[str]:
        if names == ("none",) and "none" not in self._profiles:
            return []
        with at(key):
            return [find_column(x, self._profiles) for x in names]

    def _times(self, names: Sequence[str]) -> _Times:
        with locate_errors(self._sheets, names):
            times = read_times([self._column(x) for x in names])
        strays = times.strays()
        for own in np.split(strays, np.cumsum([len(x) for x in self._sheets])[:-1]):
            own &= len(own) < ENOUGH_ROWS or own.mean() < MOSTLY  # A site may cover other years.
        return _Times(tuple(names), np.where(strays, np.nan, times.seconds), times.dated, strays)

    def _guessed_times(self) -> _Times | None:
        """Of the columns of times, the one that is most nearly in the order of the file.

        Numbers must be called a time, and rise through the file or be Unix times.
        """
        found: dict[str, _Times] = {}
        for first, *rest in time_choices(self._profiles):
            is_count = (kind := self._profiles[first].kind) == "number"
            if first in found or kind == "clock" or (is_count and not is_called(first, "time")):
                continue
            try:
                own = self._times([first, *rest])
            except FourfoldError as error:
                if not is_count:
                    log.warning("%s So it does not put the rows in order.", error)
                continue
            distinct = len(np.unique(own.values[:: len(own.values) // QUICK_LOOK + 1]))
            usable = distinct > max(1, FEW_VALUES * is_count) and np.isnan(own.values).mean() < 0.5
            if usable and (own.is_dated or (np.diff(own.values) >= 0).mean() > 0.99):
                found[first] = own
        trends = {x: abs(np.nansum(np.sign(np.diff(y.values)))) for x, y in found.items()}
        return found[max(trends, key=trends.__getitem__)] if found else None

    def _identifier(self, name: str) -> Signal | None:
        """A column that is no attribute, as numbers if it can be."""
        with suppress(FourfoldError):
            if (numbers := read_numbers(self._column(name), (), None)) is not None:
                return Signal(numbers, True, True)
            return None if self._profiles[name].holds_times else self._labels(name)
        return None

    def _labels(self, name: str) -> Signal:
        with locate_errors(self._sheets, [name]):
            codes = read_labels(as_texts(self._column(name)), names=True).codes
        return Signal(codes, False, False)

    def _units(self, candidates: Mapping[str, Signal], timeline: Codes | None) -> dict[str, Floats]:
        names, found = probed_columns(self._signals) if self._signals else {}, dict[str, Floats]()
        asked = {
            x: signal_of(self._attributes[x].attribute, self._attributes[x].codes, None)
            for x in names
        }
        named = {x for x, y in candidates.items() if is_named_unit(x, y)}
        for name in sorted(candidates, key=lambda x: (x not in named, candidates[x].measured)):
            own, others = candidates[name], [y for x, y in asked.items() if x != name]
            is_covered = own.measured and bool(found)
            is_reading = name not in named and (is_covered or is_held_reading(own, timeline))
            if len(found) < _MOST_CLUES and not is_reading and is_unit(name, own, others):
                found[name] = own.values
        return found


def _is_serial(name: str, signal: Signal) -> bool:
    """Whether whole numbers count the rows, in whatever order those stand."""
    some = signal.take(slice(LONGEST_SAMPLE)).values
    if not signal.measured or (some != np.floor(some)).any() or len(np.unique(some)) < len(some):
        return False
    return is_clock(name, ascending(signal.values))
