"""The plan for reading a log: the role of each column and the meaning of each state.

It is made from the profiles of the columns, for ``init`` and every command. What the user gives,
or the format declares, stands. ``checks.py`` holds the rest against what it gives.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.cells import LabelColumn, joined_names, read_names
from fourfold.inputs.files.columns import TextColumn, filled_rows, has_text, take
from fourfold.inputs.files.doubts import DoubtError, choices
from fourfold.inputs.files.headings import word_set, words_of
from fourfold.inputs.files.profiles import LATER, Profile, time_choices
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.times import UNITS, is_calendar_count
from fourfold.inputs.logs import states
from fourfold.inputs.logs.clears import WITH_UNIT
from fourfold.inputs.logs.journal import Journal, Names, Runs, inferred
from fourfold.inputs.logs.settings import COLUMNS, DETAILS, LogSettings
from fourfold.inputs.logs.states import CLEARED, IGNORED, MEANINGS, NO, RAISED, YES

EVENT = ("event", "message", "fault", "code", "kind", "text", "source")
_NO_EVENT = ("priority", "category", "quantity", "value", "device", "time", "date", *LATER)
"""The roles that a column of events may be named for, and those that speak against it."""
_LEVELS = word_set("trace debug info information notice warn warning error severe critical fatal")
_MOST_STATES = 12
"""ISA-18.2 has seven states, and a few systems combine them with the kind of limit."""
_KEYS_TRIED = 4
"""The likeliest columns of events that states are sought within, alone and in pairs."""
_UNITS = {"sec": "s", "seconds": "s", "minutes": "min", "hours": "h"} | {x: x for x in UNITS}


class EmptyEventsError(DoubtError):
    """A sheet that is meant to be a log, but names no events."""


class LogPlan:
    """``settings`` are the ``given`` ones with all else filled in.

    The few rows of a ``piecemeal`` stream show little, so there only names and words count.
    """

    def __init__(self, sheet: Sheet, given: LogSettings, piecemeal: bool = False) -> None:
        unset = ["event"] * (not given.event) + ["by"] * (given.by is None)
        given = given.model_copy(update={x: y for x, y in sheet.declared.items() if x in unset})
        self.sheet, self.given, self.piecemeal = sheet, given, piecemeal
        self._free = sheet.own_profiles
        with at(sheet.origin):
            details = {x: self._take([y]) for x in DETAILS if (y := getattr(given, x))}
            self._take([*given.thresholds, *filter(None, [given.variable])])
            keys: dict[str, Any] = dict(zip(COLUMNS, self._main_columns(), strict=True))
        self._free |= {x: sheet.profiles[x] for x in sheet.added}
        for role in DETAILS:
            names = details[role] if role in details else self._take(self._guess_detail(role))
            keys[role] = names[0] if names else getattr(given, role)
        if lasting := sheet.profiles.get(keys["duration"]):
            keys["duration_unit"] = given.duration_unit or _unit_of(lasting)
        if not given.time_unit and _counts_days(sheet.profiles[self._time[0]]):
            keys["time_unit"] = None if self._time[1:] else "d"
        if keys["state"]:
            keys |= self._meanings(keys["state"], keys["event"])
        self.settings = given.model_copy(update=keys)

    @property
    def unused(self) -> list[Profile]:
        """The columns of labels or numbers that have no role, except those that name people."""
        own = (x for x in self._free.values() if x.filled or self.piecemeal)
        return [x for x in own if not (x.holds_times or x.named("person"))]

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.sheet.profiles, self._time, self.given.time_format)

    def labels(self, names: Sequence[str]) -> LabelColumn:
        """The names in one column, or those of several joined by spaces."""
        return joined_names([read_names(self.sheet.profiles[x].cells) for x in names])

    def runs(self, alarm: Names, state: Names) -> Runs:
        return self.journal.runs(alarm, state) if alarm and state and not self.piecemeal else Runs()

    def _take(self, names: Sequence[str] | None) -> Names:
        """The columns that a setting names, which are then no longer free. ``none`` names none."""
        is_none = [folded(x) for x in names or ()] in (["none"], [""])
        names = () if is_none and "none" not in self.sheet.columns else names or ()
        found = tuple(find_column(x, self.sheet.columns) for x in names)
        self._free = {name: x for name, x in self._free.items() if name not in found}
        return found

    def _main_columns(self) -> tuple[Names, Names, Names, Names]:
        given = self.given
        time, event, by, state = (self._take(getattr(given, x)) for x in COLUMNS)
        self._time = time or self._take(self._guess_time())
        if event or not given.thresholds:
            state = self._take(self._guess_state(event, by)) if given.state is None else state
            event = event or self._take([self._guess_event(state)])
        by = self._take(self._guess_by(event)) if given.by is None else by
        if event and not (given.event or self.piecemeal):
            event += self._take(self._guess_limit(event, state) or self._mending(event + by, state))
        self.alarm = (*(x for x in event if x not in state), *by)
        if not given.state:
            state += self._take(self._mending(self.alarm, state, of_state=True))
        if given.raised and not state:
            raise FourfoldError("'raised' needs the column that holds it. Give --state COLUMN.")
        return self._time, event, by, state

    def _guess_time(self) -> Names:
        if found := time_choices(self._free, bool(self.given.time_format)):
            return found[0]
        if numbers := [x for x in self._free.values() if x.kind == "number"]:
            return (max(numbers, key=lambda x: (not x.named("device"), x.distinct)).name,)
        raise DoubtError(
            f"found no column of times among {quoted_list(self._free)}. Give --time COLUMN, and a "
            "--time-format such as '%d.%m.%Y %H:%M' if it is unusual.",
            choices("time", self._free),
        )

    def _guess_state(self, event: Names, by: Names) -> Names:
        """The column whose values alternate within each alarm, or else are words for states."""
        few = [x for x in self.unused if x.values and len(self.unused) > (not event)]
        if raised := set(map(folded, self.given.raised)):
            few.sort(key=lambda x: not x.named("state"))
            return tuple(x.name for x in few if x.values & raised)[:1]
        few = [x for x in few if not x.named("priority", "device", "console", "ack", "duration")]
        worded = [x for x in few if _has_state_words(x, self.piecemeal)]
        if not (few := [x for x in few if x in worded or _may_hold_states(x)]):
            return ()
        keys = [x for x in self.unused if not (x in worded or x.has_fractions or x.named("device"))]
        keys = [x for x in keys if x.distinct > 1 or x.named("event", "code")]
        names = [x.name for x in sorted(keys, key=self._fitness, reverse=True)[:_KEYS_TRIED]]
        alarms: list[Names] = [*zip(names), *combinations([*names, *self._devices()], 2)]
        alarms = [event + by, *((*event, *by, x) for x in names)] if event else alarms

        def evidence(own: Profile) -> tuple[float, ...]:
            tried = [*alarms, self._devices()] if own.named("state") else alarms
            runs = [self.runs(x, (own.name,)) for x in tried if own.name not in x]
            ratios = [x.ratio for x in runs if x.alternates(1 if own.named("state") else 3)]
            fit = bool(ratios), own in worded, -round(min(ratios, default=1), 1)
            return *fit, own.named("change"), own.named("state"), -len(own.values)

        alternates, has_words, *_ = evidence(best := max(few, key=evidence))
        # Where each row has its own end, words alone tell how an alarm stood at the export.
        has_ends = any(self._free[x].filled for x in self._guess_detail("end"))
        return (best.name,) if alternates or (has_words and not has_ends) else ()

    def _devices(self) -> Names:
        return tuple(x.name for x in self.unused if x.named("device"))[:1]

    def _fitness(self, own: Profile, events: int = 0, cycles: bool = True) -> tuple[object, ...]:
        """How well a column would name the classes of so many events."""
        events, size = events or len(self.sheet), own.distinct
        message = own.is_wordy and (own.named(*EVENT) or own.name.startswith("column_"))
        serial = size >= events > 5 and (own.kind == "number" or own.named("id"))
        repeats = size > 1 and (2 * size <= events or (events < 50 and not serial) or message)
        flag = is_flag(own) or _holds_limits(own)
        flag |= own.kind == "number" and size <= 4 and own.named("kind")
        flag |= not message and 4 * size > events > 200 and own.named("id")
        coded = own.named("message", "fault", "code", "kind")
        leading = own.named("event") and not own.named("kind")
        leading |= coded and "text" in words_of(own.name)
        plain = not own.named(*_NO_EVENT) and "lifecycle" not in words_of(own.name)
        plain &= own.named(*EVENT) or not own.named("id")
        usable = plain and (repeats or coded or leading), not flag, repeats, plain, not serial
        specific = coded and own.named("event", "message", "fault", "code")
        hints = leading, specific, coded, own.named("text", "source"), own.named("event")
        rest = own.kind is None, size, own.is_wordy
        return *usable, own.filled > 0.5 or leading, cycles, hints, *rest

    def _guess_event(self, state: Names) -> str:
        free = [x for x in self.unused if not x.has_fractions] or self.unused
        events = int(np.bincount(self.labels(state).codes + 1).max()) if state else 0
        runs = {x: self.runs((x.name, *self._devices()), state) for x in free}
        bound = min((x.ratio for x in runs.values() if x.alternates()), default=np.inf) + 0.1
        free.sort(key=lambda x: self._fitness(x, events, runs[x].ratio < bound), reverse=True)
        # A device or a priority is no stand-in for a column of events that was left empty.
        meant = [x for x in self._free.values() if x.named(*EVENT) or x.is_wordy]
        meant = [x for x in meant if not x.named(*_NO_EVENT, "kind")]
        if (empty := [x.name for x in meant if not x.filled]) and not {*free[:1]} & {*meant}:
            raise EmptyEventsError(
                f"the column {empty[0]!r} is empty. If another has the events, give it as --event.",
                choices("event", (x.name for x in free)),
            )
        if not free:
            cause = f"found no column of events among {quoted_list(self.sheet.own_profiles)}."
            raise FourfoldError(f"{cause} Give --event COLUMN.")
        return free[0].name

    def _guess_by(self, event: Names) -> Names:
        """A column of devices or cases that have the same classes of events.

        Where each class belongs to one device, the relations worth finding run between devices.
        """

        def divides(own: Profile) -> bool:
            events, half = self.sheet.profiles[event[0]] if event else None, len(self.sheet) / 2
            shared = not events or events.distinct > half or _spread(own.cells, events.cells) >= 0.5
            return 1 < own.distinct <= half and own.filled > 0.5 and shared

        named = (x for x in self.unused if x.named("device"))
        return tuple(x.name for x in named if self.piecemeal or divides(x))[:1]

    def _guess_limit(self, event: Names, state: Names) -> Names:
        """A column that tells a tag's high alarm from its low one."""
        events, *others = (self.sheet.profiles[x] for x in (event[0], *state))
        for own in filter(_holds_limits, [*self.unused, *others]):
            rows = np.array([*map(states.may_raise, own.cells.texts), False])[own.cells.codes]
            if _spread(take(own.cells, rows), take(events.cells, rows)) > 0:
                return (own.name,)
        return ()

    def _mending(self, alarm: Names, state: Names, of_state: bool = False) -> Names:
        """If states often repeat, the column that mends most of that: as a further part of the
        alarm, or as a flag beside the state, such as that of acknowledgement."""
        now = self.runs(alarm, state)
        others = [x for x in self.unused if state and now.ratio > 0.1 and not x.has_fractions]
        if of_state:
            flags = (x.name for x in others if len(x.values) == 2)
            runs = {x: self.runs(alarm, (*state, x)) for x in flags}
        else:
            runs = {x.name: self.runs((*alarm, x.name), state) for x in others}
        whole = {x: y for x, y in runs.items() if y.alternates() and y.rows > MOSTLY * now.rows}
        mending = [x for x, y in whole.items() if y.ratio < now.ratio / 4]
        return tuple(sorted(mending, key=runs.__getitem__)[:1])

    def _guess_detail(self, role: str) -> Names:
        def suits(own: Profile) -> bool:
            if role == "end":
                alike = len(self._time) == 1 and own.kind == self.sheet.profiles[self._time[0]].kind
                return alike and own.named("end") and not own.named("duration")
            if role == "duration":
                return own.named(role) and bool(_unit_of(own) or self.given.duration_unit)
            if own.holds_times or own.named("person", "ack"):
                return False
            if role == "description":
                is_wanted = not (self.piecemeal or self.sheet.declared.get("event"))
                return own.kind is None and own.named("text", "message") and is_wanted
            return own.named(role, *["kind"] * (role == "category")) and bool(own.values)

        return tuple(name for name, x in self._free.items() if suits(x))[:1]

    def _meanings(self, state: Names, event: Names) -> dict[str, Names]:
        """The states by meaning. One that nothing accounts for is in no list."""
        given, found = self.given, self.labels(state)
        rows = filled_rows(self.sheet.columns[event[0]]) if event else slice(None)
        values = [[*found.labels, ""][i] for i in np.unique(found.codes[rows])]
        lists = {key: tuple(getattr(given, key) or ()) for key in MEANINGS}
        listed = {x: key for key in lists for x in values if folded(x) in map(folded, lists[key])}
        if not (known := states.by_format(state[0], values)):
            cycles = self.runs(self.alarm, state).alternates(1)
            journal = self.journal.rows(self.alarm, state) if cycles else None
            known = inferred(values, listed, journal)
        known = {x: y for x, y in known.items() if not (given.raised and y == RAISED)}
        if given.raised and given.ignored is None:  # All that is not said to raise does not.
            known = dict.fromkeys(values, CLEARED if len(values) == 2 else IGNORED) | known
        unlisted = [x for x in known if x not in listed]
        return {key: (*lists[key], *(x for x in unlisted if known[x] == key)) for key in lists}


def is_flag(own: Profile) -> bool:
    """Whether a column holds yes and no, or levels of severity."""
    return bool(own.values) and (own.values <= YES | NO or own.values <= _LEVELS)


def _may_hold_states(own: Profile) -> bool:
    """Two alarms that take turns on each device are no states, so their column's name counts."""
    is_open = not own.named(*EVENT) or words_of(own.name) == ["event"]
    return len(own.values) <= _MOST_STATES and (is_open or own.named("state", "kind"))


def _has_state_words(own: Profile, piecemeal: bool) -> bool:
    known, named = states.by_words(own.values), own.named("state")
    if states.by_format(own.name, own.values):
        return len(own.values) > 1 or own.name == "StateAfter"
    if piecemeal or own.values <= YES | NO:
        return named and len(known) == len(own.values) and (piecemeal or len({*known.values()}) > 1)
    if set(known.values()) <= {RAISED}:
        return False
    if len(known) == len(own.values):  # Some systems fill the column only where an alarm ends.
        return RAISED in known.values() or 0.1 < own.filled < 0.8
    return named and len(own.values) <= _MOST_STATES and not any(map(str.isdigit, own.values))


def _holds_limits(own: Profile) -> bool:
    raising = [] if own.named("priority") else list(filter(states.may_raise, own.values))
    return 2 * sum(map(states.is_condition, raising)) > len(raising) > 1


def _unit_of(own: Profile) -> str | None:
    """That of a column of durations, as its cells are written or as its name gives it."""
    if own.kind == "clock" or has_text(own.sample, WITH_UNIT):
        return "s"
    return next((_UNITS[x] for x in words_of(own.name) if x in _UNITS), None)


def _counts_days(own: Profile) -> bool:
    """Whether a column that is named a date has numbers such as 45445."""
    is_count = own.named("date") and own.kind == "number" and is_calendar_count(own.column)
    return is_count and has_text(own.sample, r"^\s*\d{5}([.,]|\s*$)")


def _spread(column: TextColumn, events: TextColumn) -> float:
    """The share of rows whose class of events occurs with several values of a column."""
    one, varies = (np.zeros(len(events.texts) + 1, x) for x in (column.codes.dtype, np.bool_))
    one[events.codes] = column.codes
    varies[events.codes[one[events.codes] != column.codes]] = True
    return np.count_nonzero(varies[events.codes]) / max(1, len(events))
