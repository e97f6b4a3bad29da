"""The arguments and options that several commands share."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fourfold.cli.output import Format
from fourfold.grammar.errors import FourfoldError

Command = Callable[..., None]


def option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Table = Annotated[Path, Argument(metavar="TABLE", help="CSV, a spreadsheet, Parquet or the like.")]
Output = Annotated[
    Format, Option("--format", case_sensitive=False, help="csv, json and turtle hold every result.")
]
Report = Annotated[Path | None, option("DIR", "Also write a report into this folder.")]
Attributes = Annotated[
    Path | None, option("FILE", "A TOML file, such as a study, with [attributes].")
]
Missing = Annotated[
    str | None, option("HOW", "Missing values: delete (the default), secured or optimistic.")
]
Knowledge = Annotated[
    list[Path] | None,
    option("FILE", "What the experts know, one item a line. Several files add up."),
]
Question = Annotated[
    Path | None, option("FILE", "A question in TOML. Without one, no thresholds are needed.")
]
Threads = Annotated[int | None, option("N", "By default, one for each core.")]
Target = Annotated[str | None, option("COLUMN", "Only rules about this column.")]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Mine on the workers of this Dask scheduler, as tcp://HOST:8786.")
]
NoCache = Annotated[bool, Option("--no-cache", help="Reuse nothing, and keep nothing for later.")]
Log = Annotated[
    list[Path], Argument(metavar="LOG...", help="A file of events, or several that make one log.")
]


def _option(kind: Any, flag: str, metavar: str, help: str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=help, show_default=False)]


def _switch(name: str, help: str) -> Any:
    return Annotated[bool | None, Option(f"--{name}/--no-{name}", help=help, show_default=False)]


_LOG_OPTIONS = {
    name: _option(kind, "--" + name.replace("_", "-"), metavar, help)
    for name, kind, metavar, help in [
        ("time", list[str], "COLUMN", "The time. Give it twice for a date and a time of day."),
        ("event", list[str], "COLUMN", "The class of an event. Several are joined."),
        ("by", list[str], "COLUMN", "One sequence for each device or case, or 'none'."),
        ("state", list[str], "COLUMN", "Tells raise rows from clear rows, or 'none'."),
        ("raised", list[str], "VALUE", "The state of a row that raises an alarm."),
        ("end", str, "COLUMN", "When each alarm cleared, or 'none'."),
        ("priority", str, "COLUMN", "Each alarm's priority."),
        ("console", str, "COLUMN", "The operator's console that each alarm goes to."),
        ("category", str, "COLUMN", "Each event's category, which may be a target."),
        ("description", str, "COLUMN", "Words for each class of events."),
        ("variable", str, "COLUMN", "The variable that each class belongs to."),
        ("threshold", list[str], "COLUMN=LEVEL", "Make events of a signal's crossings."),
        ("date_order", str, "ORDER", "dmy, mdy or ymd, where the dates leave it open."),
        ("time_format", str, "FORMAT", "For times that are not recognised, as '%d.%m.%Y %H:%M'."),
        ("timezone", str, "ZONE", "The zone of the log's clock, such as Europe/Paris."),
        ("time_unit", str, "UNIT", "Of times that are numbers: ns, us, ms, s, min, h or d."),
        ("decimal", str, "MARK", "The decimal mark, where the numbers leave it open."),
        ("exclude", list[str], "PATTERN", "Leave out these events: words, * or a regex."),
        ("extract", list[str], "REGEX", "Take the class out of a message, as 'code (\\d+)'."),
        ("encoding", str, "NAME", "Of a text file whose letters come out wrong, as cp1250."),
        ("sheet", str, "NAME", "The sheet of a spreadsheet."),
        ("settings", Path, "FILE", "A TOML file, such as a study, with [logs]."),
    ]
} | {"templates": _switch("templates", "Take numbers and names out of messages.")}


Long = Annotated[
    tuple[str, str] | None, option("TAG VALUE", "Make a column of each tag of a long table.")
]
Baskets = Annotated[
    bool | None,
    Option("--baskets/--no-baskets", help="The file lists items.", show_default=False),
]
Item = Annotated[str | None, option("COLUMN", "With --baskets, the item of a row.")]

_TABLE_OPTIONS = {
    "weight": Annotated[
        str | None, option("COLUMN", "A column that counts the rows each row stands for.")
    ],
    "attributes": Attributes,
    "time": _option(
        list[str], "--time", "COLUMN", "The time of a row, if it is not to be guessed."
    ),
    "by": _option(
        list[str],
        "--by",
        "COLUMN",
        "The batch, patient or machine that rows share.",
    ),
    "independent": Annotated[
        bool | None,
        Option("--independent", help="Take each row for new evidence.", show_default=False),
    ],
    **{x: _LOG_OPTIONS[x] for x in ("sheet", "encoding", "date_order", "time_format", "timezone")},
    "long": Long,
    "wide": Annotated[
        bool | None, Option("--wide", help="It is no long table.", show_default=False)
    ],
    "grid": _option(str, "--grid", "TIME", "With --long, the time between rows, such as 10min."),
    "baskets": Baskets,
    "item_column": Item,
}
_JOIN_OPTIONS = {
    "join": _option(list[Path], "--join", "FILE", "A table of devices or cases, joined by key."),
    "key": _option(list[str], "--key", "COLUMN", "That key. Give it twice if its names differ."),
}
_TABLE_OPTIONS |= _JOIN_OPTIONS


def with_options(command: Command, options: Mapping[str, Any]) -> Command:
    """A command with further options, by name and type. Those that are given reach its ``**``."""

    @wraps(command)
    def extended(**given: Any) -> None:
        command(**{x: y for x, y in given.items() if x not in options or y not in (None, [])})

    own = [x for x in signature(command).parameters.values() if x.kind is not x.VAR_KEYWORD]
    further = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]
    extended.__annotations__ = {x.name: x.annotation for x in (*own, *further)}
    vars(extended)["__signature__"] = signature(command).replace(parameters=[*own, *further])
    return extended


def reads_table(command: Command) -> Command:
    """A command with the options of a table."""

    @wraps(command)
    def with_shape(wide: bool = False, **given: Any) -> None:
        command(**({"long": ()} if wide else {}) | given)

    return with_options(with_shape, _TABLE_OPTIONS)


def reads_log(command: Command) -> Command:
    """A command with the options of a log."""

    @wraps(command)
    def with_thresholds(threshold: list[str] | None = None, **given: Any) -> None:
        command(**given, **({"thresholds": _thresholds(threshold)} if threshold else {}))

    return with_options(with_thresholds, _LOG_OPTIONS | _JOIN_OPTIONS)


def reads_table_or_log(command: Command) -> Command:
    """A command with the options of both."""
    return reads_log(
        with_options(
            command,
            {x: y for x, y in _TABLE_OPTIONS.items() if x not in _LOG_OPTIONS | _JOIN_OPTIONS},
        )
    )


def _thresholds(given: list[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for text in given:
        column, _, level = text.rpartition("=")
        if not column:
            raise FourfoldError(f"--threshold takes COLUMN=LEVEL, such as heat=80, not {text!r}.")
        levels.setdefault(column, []).append(level)
    return levels
