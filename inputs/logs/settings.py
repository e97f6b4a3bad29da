"""How to read a log, and the guesses for what the user leaves out."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.columns import TextColumn, as_texts
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.times import UNITS, guess_cell_type
from fourfold.inputs.settings import Settings, as_list, one_of
from fourfold.inputs.tables.discretize import Words
from fourfold.runtime.progress import log


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_YES_OR_NO = _words("y n yes no true false 1 0 t f")
_RAISED = _words("on active raise raised set come came coming in alarm alm start open firing")
NOT_RAISED = _words(
    "off n no false f 0 inactive clear cleared reset gone went going out rtn return returned ok "
    "normal end ended close closed resolved recovered ack acked acknowledge acknowledged"
) | {"return to normal"}
"""States that end or acknowledge an alarm."""

_STATE = _words("state status active transition action")
_TIME = _words("time timestamp ts datetime date t start begin raised on when seconds epoch")
_NOT_TIME = _words("end off clear cleared stop ack acknowledged duration finish resolved closed")
_EVENT = [
    _words("event alarm activity alert concept"),
    _words("code class type tag fault error message msg signal"),
    _words("text name description label"),
]
_NOT_EVENT = _words("priority severity level group family category duration count value area")
_BY = _words(
    "case trace sequence seq device machine turbine asset equipment member unit host node "
    "patient session vehicle furnace engine station batch"
)


class LogSettings(Settings):
    """How to read a log. ``docs/logs.md`` describes each key.

    None asks for a guess, and an empty list for none.
    """

    time: Annotated[Words, Field(max_length=2)] = ()
    event: Words = ()
    by: Words | None = None
    state: Words | None = None
    raised: Words = ()
    date_order: Annotated[str | None, one_of("order of dates", ORDERS)] = None
    timezone: str | None = None
    time_unit: Annotated[str | None, one_of("unit of time", list(UNITS))] = None
    decimal: Annotated[str | None, one_of("decimal mark", [".", ","])] = None
    rename: dict[str, str] = {}  # noqa: RUF012
    variable: str | None = None
    variables: dict[str, Words] = {}  # noqa: RUF012
    thresholds: dict[str, Annotated[tuple[float, ...], BeforeValidator(as_list)]] = {}  # noqa: RUF012
    sheet: str | None = None
    header: Words = ()

    def under(self, other: Self) -> Self:
        """These settings, overruled by those that another gives. Tables are merged."""
        given: dict[str, Any] = {x: getattr(other, x) for x in other.model_fields_set}
        tables = {x: getattr(self, x) | y for x, y in given.items() if isinstance(y, dict)}
        return self.model_copy(update=given | tables)


def guess_log_settings(sheet: Sheet, given: LogSettings | None = None) -> LogSettings:
    """The settings with ``time``, ``event``, ``by`` and ``state`` found or guessed in a sheet."""
    given = given or LogSettings()
    with at(sheet.origin):
        time, event, by, state = (
            _find_columns(sheet, x) for x in (given.time, given.event, given.by, given.state)
        )
        other = _find_columns(sheet, [*given.thresholds, *filter(None, [given.variable])])
        free = [x for x in sheet.columns if x not in (*time, *event, *by, *state, *other)]
        kinds = {x: guess_cell_type(sheet.columns[x]) for x in free}
        time = time or _guess_time_columns(sheet, kinds)
        cells = {
            x: as_texts(sheet.columns[x])
            for x in free
            if x not in time and kinds[x] in (None, "number")
        }
        cells = {name: x for name, x in cells.items() if (x.codes >= 0).any()}
        if given.state is None and not given.thresholds and len(cells) > (not event):
            state = tuple(x for x in cells if _is_state(x, cells[x], given.raised))[:1]
        cells = {name: x for name, x in cells.items() if name not in state}
        if not event and not given.thresholds:
            event = (_guess_event_column(sheet, cells, kinds),)
        if given.by is None:
            events = as_texts(sheet.columns[event[0]]) if event else None
            by = tuple(
                x for x in cells if x not in event and _is_sequence_column(x, cells[x], events)
            )[:1]
        if given.raised and not state:
            raise FourfoldError("'raised' needs the column that holds it: give --state COLUMN.")
    # WinCC numbers an alarm's states, of which 1 is its coming.
    raised = given.raised or (("1",) if state == ("StateAfter",) else ())
    found = {"time": time, "event": event, "by": by, "state": state, "raised": raised}
    return given.model_copy(update=found)


def guess_from_column_names(sheet: Sheet, given: LogSettings, divided: bool) -> LogSettings:
    """The settings with ``by`` and ``state`` guessed without a look at the cells."""
    free = [x for x in sheet.columns if x not in (*given.time, *given.event)]
    by = tuple(x for x in free if divided and _tokens(x) & _BY)
    state = tuple(x for x in free if _tokens(x) & _STATE and not _tokens(x) & _EVENT[1])
    found = {x: y[:1] for x, y in (("by", by), ("state", state)) if getattr(given, x) is None}
    for key, names in found.items():
        if names:
            log.warning("%s: guessed --%s %r.", sheet.origin, key, names[0])
    return given.model_copy(update=found)


def _find_columns(sheet: Sheet, names: Sequence[str] | None) -> tuple[str, ...]:
    if [folded(x) for x in names or ()] in (["none"], [""]) and "none" not in sheet.columns:
        return ()
    return tuple(find_column(x, sheet.columns) for x in names or ())


def _tokens(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _guess_time_columns(sheet: Sheet, kinds: dict[str, str | None]) -> tuple[str, ...]:
    def best(kind: str) -> list[str]:
        own = [x for x in kinds if kinds[x] == kind]
        return sorted(own, key=lambda x: (bool(_tokens(x) & _NOT_TIME), not _tokens(x) & _TIME))

    def starts(names: list[str]) -> list[str]:
        return [x for x in names if not _tokens(x) & _NOT_TIME][:1]

    moments, dates, clocks, numbers = map(best, ("moment", "date", "clock", "number"))
    named = [x for x in starts(numbers) if _tokens(x) & _TIME]
    found = starts(moments) or (dates and dates[:1] + starts(clocks)) or named or starts(clocks)
    if found := found or moments[:1]:
        return tuple(found)
    if not numbers:
        raise FourfoldError(
            f"found no column of times among {quoted_list(sheet.columns)}. Give --time COLUMN."
        )
    distinct = {x: _distinct_count(as_texts(sheet.columns[x])) for x in numbers}
    return (max(numbers, key=lambda x: (not _tokens(x) & _BY, distinct[x])),)


def _distinct_count(column: TextColumn) -> int:
    return int(np.count_nonzero(np.bincount(column.codes + 1)[1:]))


def _is_state(name: str, column: TextColumn, raised: Sequence[str]) -> bool:
    if len(column.texts) > 12:
        return False
    values, named = set(map(folded, column.texts)) - {""}, bool(_tokens(name) & _STATE)
    if raised:
        return named and bool(values & set(map(folded, raised)))
    if name == "StateAfter":
        return True
    if (
        not values & NOT_RAISED
        or values <= NOT_RAISED
        or any(x[:3] == "ack" for x in _tokens(name))
    ):
        return False
    if values <= _YES_OR_NO:
        return named
    return values <= _RAISED | NOT_RAISED or (named and not any(map(str.isdigit, values)))


def _guess_event_column(
    sheet: Sheet, cells: dict[str, TextColumn], kinds: dict[str, str | None]
) -> str:
    def fitness(name: str) -> tuple[object, ...]:
        tokens, size = _tokens(name), _distinct_count(cells[name])
        repeats = size > 1 and (2 * size <= len(sheet) or len(sheet) < 50)
        serial = size == len(sheet) > 5 and kinds[name] == "number"
        hints = [bool(tokens & words) for words in _EVENT]
        plain = not tokens & (_NOT_EVENT | _BY)
        words = kinds[name] is None
        if "text" in tokens and hints[1]:
            hints[0] = True
        return repeats, plain, not serial, hints[0], hints[1], hints[2], words, size

    if not cells:
        raise FourfoldError(
            f"found no column of events among {quoted_list(sheet.columns)}. Give --event COLUMN."
        )
    return max(cells, key=fitness)


def _is_sequence_column(name: str, column: TextColumn, events: TextColumn | None) -> bool:
    """Whether a column names devices or cases that have the same classes of events.

    Where each class belongs to one device, the relations worth finding run between devices.
    """
    if not _tokens(name) & _BY or not 1 < _distinct_count(column) <= len(column) / 2:
        return False
    if events is None:
        return True
    pairs = np.unique((events.codes.astype(np.int64) + 1) << 32 | (column.codes + 1))
    spread = np.bincount(pairs >> 32, minlength=len(events.texts) + 1)
    return bool(np.mean(spread[events.codes + 1] > 1) >= 0.5 and np.mean(column.codes < 0) < 0.5)
