"""A command's options: those of its function, and a few for what it prints."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from fourfold.cli.output import Format

Command = Callable[..., None]

TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, a spreadsheet, Parquet or the like.")
]
LogFiles = Annotated[
    list[Path], Argument(metavar="LOG...", help="A file of events, or several that make one log.")
]
Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE...", help="Folders, files or URLs of reports, or SPARQL endpoints."),
]
MoreColumns = Annotated[list[str] | None, Argument(hidden=True, metavar="")]
"""The words after the first of an option such as ``--columns A B C``."""
Output = Annotated[
    Format, Option("--format", case_sensitive=False, help="csv, json and turtle hold every result.")
]
ReportFolder = Annotated[
    Path | None, Option("--report", metavar="DIR", help="Also write a report into this folder.")
]


def with_options_of(function: Callable[..., Any], command: Command) -> Command:
    """A command with the options of a public function. Those that are given reach its ``**``."""
    own = {x: y for x, y in signature(command).parameters.items() if y.kind is not y.VAR_KEYWORD}
    options = filter(None, map(_as_option, signature(function).parameters.values()))
    parameters = {x.name: x for x in options if x.name not in own}

    @wraps(command)
    def extended(**given: Any) -> None:
        command(**{x: y for x, y in given.items() if x in own or y not in (None, [])})

    whole = [x.replace(kind=x.KEYWORD_ONLY) for x in (*parameters.values(), *own.values())]
    extended.__annotations__ = {x.name: x.annotation for x in whole}
    vars(extended)["__signature__"] = signature(command).replace(parameters=whole)
    return extended


def _as_option(parameter: Parameter) -> Parameter | None:
    """The option that a parameter declares, if any. The function checks its value."""
    from fourfold.api.messages import flag
    from fourfold.inputs import settings

    hint, *notes = get_args(parameter.annotation) or [None]
    declared = next((x for x in notes if isinstance(x, settings.Option)), None)
    if declared is None:
        return None
    name, default = flag(parameter.name), parameter.default
    kind: Any
    if hint in (bool, bool | None):
        name += f"/{flag(f'no_{parameter.name}')}" if default is True or hint is not bool else ""
        kind, default = bool, None
    else:
        kind = declared.parsed_as or (list[str] if get_origin(hint) is tuple else str)
    names, default = filter(None, [name, declared.alias]), None if default == () else default
    option = Option(*names, metavar=declared.metavar or None, help=declared.help)
    return parameter.replace(default=default, annotation=Annotated[kind | None, option])
