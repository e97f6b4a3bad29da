"""The one guess at a log's columns, and at whether a sheet is a log, for ``init`` and commands."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.columns import FEW_VALUES, Column, TextColumn, as_texts, distinct_count
from fourfold.inputs.files.headings import DEVICE_NAMES, END_NAMES, TIME_NAMES, word_set, words_of
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.time_columns import guess_time_columns, rough_times
from fourfold.inputs.files.times import guess_cell_type, is_calendar_count
from fourfold.inputs.files.xes import CASE
from fourfold.inputs.logs import states
from fourfold.inputs.logs.messages import is_wordy
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.long_columns import guess_long
from fourfold.inputs.tables.signals import LONGEST_SAMPLE
from fourfold.runtime.progress import log

_EVENT = [
    word_set("event alarm activity alert concept alarme alarma meldung ereignis störung évènement"),
    word_set("code class type tag tagname fault failure error message msg signal meldetext fehler"),
    word_set("text name description label content remark template"),
]
_NOT_EVENT = states.PRIORITY_NAMES | word_set(
    "group family category duration count value area user operator resource lifecycle"
)
_FLAGS = word_set("true false yes no y n t f 0 1 wahr falsch vrai faux")
_LEVELS = word_set("trace debug info information notice warn warning error severe critical fatal")
_SURELY_EVENTS = re.compile(r"event|alarm|activity|alert|message|msg|concept|meld")
_MAYBE_EVENTS = re.compile(r"fault|failure|error|^(code|tag|tag ?name)$")
_TEXT = word_set("code tag tagname text description content remark")
_NO_MEASUREMENT = re.compile(
    r"time|date|duration|code|status|\b(p?id|no|nr|num|number|index|end|start|column)\b"
)


class GuessError(FourfoldError):
    """A guess that is too doubtful to act on. ``keys`` are the settings that would settle it."""

    def __init__(self, cause: str, *keys: str) -> None:
        super().__init__(cause)
        self.keys = keys


def guess_log_settings(sheet: Sheet, given: LogSettings | None = None) -> LogSettings:
    """The settings with ``time``, ``event``, ``by`` and ``state`` found or guessed in a sheet."""
    given = given or LogSettings()
    with at(sheet.origin):
        time, event, by, state = (
            find_columns(sheet, x) for x in (given.time, given.event, given.by, given.state)
        )
        other = find_columns(sheet, [*given.thresholds, *filter(None, [given.variable])])
        taken = (*time, *event, *by, *state, *other, *sheet.added)
        kinds = {x: guess_cell_type(y) for x, y in sheet.columns.items() if x not in taken}
        named = [x for x in kinds if words_of(x) & (TIME_NAMES - {"on"}) and given.time_format]
        time = time or _formatted_columns(named, kinds) or guess_time_columns(sheet.columns, kinds)
        free = [x for x in kinds if x not in time and kinds[x] in (None, "number")]
        cells = {x: as_texts(sheet.columns[x]) for x in free}
        empty = [x for x in free if not cells[x].texts.str.contains(r"\S").any()]
        cells = {name: x for name, x in cells.items() if name not in empty}
        signals_alone = bool(given.thresholds) and not event
        if given.state is None and not signals_alone and len(cells) > (not event):
            fitting = [x for x in cells if states.holds_states(x, cells[x], given.raised)]
            state = tuple(sorted(fitting, key=lambda x: not words_of(x) & states.STATE_NAMES))[:1]
        others = {name: x for name, x in cells.items() if name not in state}
        if not event and not signals_alone:
            event = (_guess_event_column(sheet, others, kinds, empty),)
        events = as_texts(sheet.columns[event[0]]) if event else None
        others = {name: x for name, x in others.items() if name not in event}
        if given.by is None:
            by = tuple(x for x in others if _is_sequence_column(x, others[x], events))
            by = (CASE,) if CASE in by else by[:1]
        if events and given.state is None and not state:
            top = slice(LONGEST_SAMPLE)
            devices = as_texts(sheet.columns[by[0]]).codes[top] if by else 0
            alarms = events.codes[top] + devices * np.int64(2**32)
            turning = (x for x in others if states.alternates(x, others[x], alarms))
            state = tuple(x for x in turning if x not in by)[:1]
        if events and not given.event:
            event += tuple(x for x in cells if x not in event and _divides(x, cells[x], events))[:1]
        if given.raised and not state:
            raise FourfoldError("'raised' needs the column that holds it. Give --state COLUMN.")
    found = {"time": time, "event": event, "by": by, "state": state}
    if state and not given.raised:
        found["raised"] = states.usual_raised(state[0], as_texts(sheet.columns[state[0]]))
    unit = given.time_unit or ("d" if _counts_whole_days(sheet, time) else None)
    return given.model_copy(update={**found, "time_unit": unit})


def guess_from_column_names(sheet: Sheet, given: LogSettings, divided: bool) -> LogSettings:
    """The settings with ``by`` and ``state`` guessed without a look at the cells."""
    free = {x: words_of(x) for x in sheet.columns if x not in (*given.time, *given.event)}
    by = tuple(x for x, words in free.items() if divided and words & DEVICE_NAMES)
    state = tuple(x for x, y in free.items() if y & states.STATE_NAMES and not y & _EVENT[1])
    found = {x: y[:1] for x, y in (("by", by), ("state", state)) if getattr(given, x) is None}
    for key, names in found.items():
        if names:
            log.warning("%s: guessed --%s %r.", sheet.origin, key, names[0])
    return given.model_copy(update=found)


def find_columns(sheet: Sheet, names: Sequence[str] | None) -> tuple[str, ...]:
    """The columns that a setting names. ``none`` names none."""
    if [folded(x) for x in names or ()] in (["none"], [""]) and "none" not in sheet.columns:
        return ()
    return tuple(find_column(x, sheet.columns) for x in names or ())


def is_log(sheet: Sheet, found: LogSettings | None = None) -> bool:
    """Whether a sheet has times and events. Timed rows of measurements are a table."""
    try:
        found = found or guess_log_settings(sheet)
    except FourfoldError as error:
        return isinstance(error, GuessError)
    if not found.state and guess_long(sheet):
        return False
    name, time = found.event[0], [sheet.columns[x] for x in found.time]
    event, kind, times = as_texts(sheet.columns[name]), guess_cell_type(time[0]), rough_times(time)
    steps = np.diff(times.ticks[times.known]) if times else np.zeros(0)
    taken = (*found.time, *(found.by or ()), *sheet.added)
    others = {
        x: y
        for x, y in sheet.columns.items()
        if x not in taken and guess_cell_type(y) in (None, "number")
    }
    named = _SURELY_EVENTS.search(name_key(name)) or _MAYBE_EVENTS.search(name_key(name))
    if kind == "number" and not re.search(
        r"time|epoch|seconds|\b(ts|t|date)\b", name_key(found.time[0])
    ):
        in_order = len(steps) > 0 and (steps >= 0).mean() > 0.9 and (steps != 1).any()
        if not (in_order and (named or len(sheet.own_names) <= 3)):
            return False
    measured = sum(_is_measurement(*x) for x in others.items())
    timed = kind != "date" or len(time) > 1
    classes, wordy = distinct_count(event), is_wordy(event.texts)
    if not measured:
        telling = timed and classes > 2 and (wordy or words_of(name) & _TEXT)
        return bool(named or found.state or len(others) <= 3 or telling)
    steps = steps[steps != 0]
    sampled = len(steps) > 10 and np.unique(steps, return_counts=True)[1].max() > 0.8 * len(steps)
    if sampled or (len(sheet) >= 50 and 2 * classes > len(sheet) and not wordy):
        return False
    if _SURELY_EVENTS.search(name_key(name)) and not _is_flag(event):
        return classes > 2 or measured <= 2
    likely = named or (timed and words_of(name) & _TEXT and (wordy or found.state))
    return bool(likely and (classes > 2 or found.state)) and measured <= max(2, len(others) // 3)


def _is_measurement(name: str, column: Column) -> bool:
    if guess_cell_type(column) != "number":
        return False
    cells = as_texts(column)
    if len(cells.texts) <= FEW_VALUES or np.mean(cells.codes >= 0) < MOSTLY:
        return False
    fractions = cells.texts.str.contains(r"[.,]\d*[1-9]").any()
    key = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return not _NO_MEASUREMENT.search(key) or (fractions and key.startswith("column"))


def _formatted_columns(named: Sequence[str], kinds: Mapping[str, str | None]) -> tuple[str, ...]:
    """The columns that a format is for: those named like a date and a time, or else the first."""
    starts = [x for x in named if not words_of(x) & END_NAMES]
    pair = [x for word in ("date", "time") for x in starts if name_key(x) == word]
    return tuple(pair if len(pair) == 2 else starts[:1])


def _counts_whole_days(sheet: Sheet, time: Sequence[str]) -> bool:
    """Whether a column that is named a date has numbers such as 45445."""
    if len(time) != 1 or "date" not in words_of(time[0]):
        return False
    column = sheet.columns[time[0]]
    if guess_cell_type(column) != "number" or not is_calendar_count(column):
        return False
    return bool(as_texts(column).texts.str.contains(r"^\s*\d{5}([.,]|\s*$)").all())


def _is_flag(column: TextColumn) -> bool:
    """Whether a column holds yes and no, or levels of severity."""
    values = set(map(folded, column.texts.head(12))) - {""}
    return len(column.texts) < 12 and (values <= _FLAGS or values <= _LEVELS)


def _guess_event_column(
    sheet: Sheet, cells: Mapping[str, TextColumn], kinds: Mapping[str, str | None], empty: list[str]
) -> str:
    def hints(name: str) -> list[bool]:
        words = words_of(name)
        found = [bool(words & x) for x in _EVENT]
        return [found[0] or ("text" in words and found[1]), *found[1:]]

    def is_plain(name: str) -> bool:
        return not words_of(name) & (_NOT_EVENT | DEVICE_NAMES | END_NAMES | {"time", "date"})

    def fitness(name: str) -> tuple[object, ...]:
        column, size = cells[name], distinct_count(cells[name])
        message = (any(hints(name)) or "column" in words_of(name)) and is_wordy(column.texts)
        repeats = size > 1 and (2 * size <= len(sheet) or len(sheet) < 50 or message)
        serial = size == len(sheet) > 5 and kinds[name] == "number"
        filled = np.mean(column.codes >= 0) > 0.5 or hints(name)[0]
        flag = _is_flag(column) or states.holds_conditions(name, column)
        flag |= kinds[name] == "number" and size <= 4 and name_key(name).endswith(("type", "flags"))
        # An identifier of each alarm recurs only in the rows that clear and acknowledge it.
        flag |= not message and 4 * size > len(sheet) > 200 and name_key(name).endswith("id")
        usable = is_plain(name) and (repeats or any(hints(name)[:2]))
        words = kinds[name] is None
        return (
            usable,
            not flag,
            repeats,
            is_plain(name),
            not serial,
            filled,
            hints(name),
            words,
            size,
        )

    best = max(cells, key=fitness, default=None)
    # A device or a priority is no stand-in for a column of events that was left empty.
    meant = [x for x in empty if is_plain(x) and any(hints(x))]
    if meant and not (
        best and is_plain(best) and (any(hints(best)) or is_wordy(cells[best].texts))
    ):
        cause = f"the column {meant[0]!r} is empty. If another has the events, give --event COLUMN."
        raise GuessError(cause, "event")
    if best is None:
        raise FourfoldError(
            f"found no column of events among {quoted_list(sheet.own_names)}. Give --event COLUMN."
        )
    return best


def _spread(column: TextColumn, events: TextColumn) -> float:
    """The share of rows whose class of events occurs with several values of a column."""
    one, varies = (np.zeros(len(events.texts) + 1, x) for x in (column.codes.dtype, np.bool_))
    one[events.codes] = column.codes
    varies[events.codes[one[events.codes] != column.codes]] = True
    return float(np.mean(varies[events.codes]))


def _divides(name: str, column: TextColumn, events: TextColumn) -> bool:
    """Whether a column tells a tag's high alarm from its low one."""
    if not states.holds_conditions(name, column):
        return False
    raising = ~np.array([*map(states.ends_alarm, column.texts), True])[column.codes]
    own, theirs = (TextColumn(x.texts, x.codes[raising]) for x in (column, events))
    return _spread(own, theirs) > 0


def _is_sequence_column(name: str, column: TextColumn, events: TextColumn | None) -> bool:
    """Whether a column names devices or cases that have the same classes of events.

    Where each class belongs to one device, the relations worth finding run between devices.
    """
    if name == CASE:
        return distinct_count(column) > 1
    if not words_of(name) & DEVICE_NAMES or not 1 < distinct_count(column) <= len(column) / 2:
        return False
    if events is None:
        return True
    shared = _spread(column, events) >= 0.5 or 2 * distinct_count(events) > len(events)
    return bool(shared and np.mean(column.codes < 0) < 0.5)
