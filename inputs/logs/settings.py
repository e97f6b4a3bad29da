"""How to read a log. ``docs/reference/logs.md`` describes each key."""

from typing import Annotated

from pydantic import BeforeValidator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.times import UNITS
from fourfold.inputs.settings import Option, Settings, as_list, one_of
from fourfold.inputs.tables.discretize import Words
from fourfold.inputs.tables.settings import FileSettings

COLUMNS = ("time", "event", "by", "state")
DETAILS = ("end", "duration", "priority", "console", "category", "description")
"""The roles that make a log's events, and those that tell more of them."""


def _levels_by_column(given: object) -> object:
    """A list such as ``["heat=80", "heat=95"]``, which the command line gives, as a table."""
    if not isinstance(given, list):
        return given
    levels: dict[str, list[str]] = {}
    for text in map(str, given):
        column, _, level = text.rpartition("=")
        if not column:
            raise FourfoldError(f"write COLUMN=LEVEL, such as heat=80, not {text!r}.")
        levels.setdefault(column, []).append(level)
    return levels


class LogColumns(Settings):
    """The role of each column. None asks for a guess, and an empty list says that there is none."""

    time: Annotated[
        Words, Option("COLUMN", "The time. Give it twice for a date and a time of day.")
    ] = ()
    event: Annotated[Words, Option("COLUMN", "The class of an event. Several are joined.")] = ()
    by: Annotated[
        Words | None,
        Option("COLUMN", "One sequence for each device or case, or 'none'.", list[str]),
    ] = None
    state: Annotated[
        Words | None,
        Option("COLUMN", "Whether a row raises or clears an alarm, or 'none'.", list[str]),
    ] = None
    raised: Annotated[Words, Option("VALUE", "The state of a row that raises an alarm.")] = ()
    cleared: Annotated[Words, Option("VALUE", "The state of a row that clears one.")] = ()
    ignored: Annotated[
        Words | None,
        Option("VALUE", "A state that does neither, as an acknowledgement.", list[str]),
    ] = None
    duration: Annotated[str | None, Option("COLUMN", "How long each alarm stood.")] = None
    end: Annotated[str | None, Option("COLUMN", "When each alarm cleared, or 'none'.")] = None
    priority: Annotated[str | None, Option("COLUMN", "Each alarm's priority.")] = None
    console: Annotated[str | None, Option("COLUMN", "The console that shows each alarm.")] = None
    category: Annotated[str | None, Option("COLUMN", "Each event's category.")] = None
    description: Annotated[str | None, Option("COLUMN", "A text for each class of events.")] = None
    variable: Annotated[str | None, Option("COLUMN", "The variable of each class.")] = None


class LogSettings(FileSettings, LogColumns):
    time_unit: Annotated[
        str | None,
        one_of("unit of time", list(UNITS)),
        Option("UNIT", "The unit of times that are numbers: ns, us, ms, s, min, h or d."),
    ] = None
    duration_unit: Annotated[
        str | None, one_of("unit of time", list(UNITS)), Option("UNIT", "The unit of durations.")
    ] = None
    decimal: Annotated[
        str | None,
        one_of("decimal mark", [".", ","]),
        Option("MARK", "The decimal mark, where the numbers are ambiguous."),
    ] = None
    exclude: Annotated[
        Words, Option("PATTERN", "Leave out these events: words, * or a regex.")
    ] = ()
    extract: Annotated[
        Words, Option("REGEX", "Take the class out of a message, as 'code (\\d+)'.")
    ] = ()
    templates: Annotated[bool | None, Option("", "Take numbers and names out of messages.")] = None
    rename: dict[str, str] = {}  # noqa: RUF012
    variables: dict[str, Words] = {}  # noqa: RUF012
    thresholds: Annotated[
        dict[str, Annotated[tuple[float, ...], BeforeValidator(as_list)]],
        BeforeValidator(_levels_by_column),
        Option("COLUMN=LEVEL", "Make events of a signal's crossings.", list[str], "--threshold"),
    ] = {}  # noqa: RUF012
