"""The options that all commands on a log share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fourfold.grammar.errors import FourfoldError

Log = Annotated[Path, Argument(metavar="LOG", help="A CSV, spreadsheet or Parquet file of events.")]


def _option(kind: Any, flag: str, metavar: str, help: str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=help, show_default=False)]


_OPTIONS = {
    name: _option(kind, "--" + name.replace("_", "-"), metavar, help)
    for name, kind, metavar, help in [
        ("time", list[str], "COLUMN", "The time. Give it twice for a date and a time of day."),
        ("event", list[str], "COLUMN", "The class of an event. Several are joined."),
        ("by", list[str], "COLUMN", "One sequence for each device or case, or 'none'."),
        ("state", list[str], "COLUMN", "Tells raise rows from clear rows, or 'none'."),
        ("raised", list[str], "VALUE", "The state of a row that raises an alarm."),
        ("variable", str, "COLUMN", "The variable that each class belongs to."),
        ("threshold", list[str], "COLUMN=LEVEL", "Make events of a signal's crossings."),
        ("date_order", str, "ORDER", "dmy, mdy or ymd, where the dates leave it open."),
        ("timezone", str, "ZONE", "The zone of the log's clock, such as Europe/Paris."),
        ("time_unit", str, "UNIT", "Of times that are numbers: ns, us, ms, s, min, h or d."),
        ("decimal", str, "MARK", "The decimal mark, where the numbers leave it open."),
        ("sheet", str, "NAME", "The sheet of a spreadsheet."),
        ("settings", Path, "FILE", "A TOML file, such as a study, with [logs]."),
    ]
}


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a log. It receives those given as ``**reading``."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = {x: y for x in _OPTIONS if (y := given.pop(x))}
        if "threshold" in reading:
            reading["thresholds"] = _thresholds(reading.pop("threshold"))
        command(**given, **reading)

    own = [x for x in signature(command).parameters.values() if x.kind is not x.VAR_KEYWORD]
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    with_options.__annotations__ = {x.name: x.annotation for x in (*own, *shared)}
    vars(with_options)["__signature__"] = signature(command).replace(parameters=[*own, *shared])
    return with_options


def _thresholds(given: list[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for text in given:
        column, _, level = text.rpartition("=")
        if not column:
            raise FourfoldError(f"--threshold takes COLUMN=LEVEL, such as heat=80, not {text!r}.")
        levels.setdefault(column, []).append(level)
    return levels
