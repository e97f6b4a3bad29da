"""The keywords of the public functions. Each command takes its options from its function.

A keyword is declared once: as a field of some settings, which is then a key of a study too, or as
a parameter of the function. An ``Option`` in its annotation makes it an option of the command.
"""

import os
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, cast

from fourfold.api.messages import as_options, in_terms_of
from fourfold.grammar.errors import require_known
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import Option, Settings
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import JoinSettings, TableSettings
from fourfold.runtime.threads import limited_to

Function = TypeVar("Function", bound=Callable[..., Any])

File: TypeAlias = str | os.PathLike[str]
Attributes = Annotated[
    Any, Option("FILE", "A TOML file, such as a study, with [attributes].", Path)
]
"""Settings by column, as in a study, or a file that holds them."""
Threads = Annotated[int | None, Option("N", "By default, one for each core.", int)]
Scheduler = Annotated[
    str | None, Option("ADDRESS", "Mine on the workers of this Dask scheduler, as tcp://HOST:8786.")
]
UseCache = Annotated[bool, Option("", "Reuse earlier results, and keep the new ones.")]
Editions = Annotated[bool, Option("", "Take the sites' earlier editions too.")]
FetchTimeout = Annotated[float, Option("SECONDS", "The limit for each transfer.", float)]
MaxSize = Annotated[float, Option("MB", "The limit for each report.", float)]


class TableOptions(TableSettings, RowSettings):
    """What every function on a table takes."""

    attributes: Attributes = None


class LogOptions(JoinSettings, LogSettings):
    """What every function on a log takes. Keywords overrule the file of ``settings``."""

    settings: Annotated[
        Path | None, Option("FILE", "A TOML file, such as a study, with [logs].")
    ] = None


def takes(*settings: type[Settings]) -> Callable[[Function], Function]:
    """Make a function public, with a keyword for each key of some settings in place of its ``**``.

    It refuses any other keyword, and its messages name only the options that it has.
    """
    declared: dict[str, Parameter] = {}
    for name, field in (y for x in settings for y in x.model_fields.items() if not y[1].exclude):
        options = [x for x in field.metadata if isinstance(x, Option)]
        hint = Annotated[field.annotation, options[0]] if options else field.annotation
        name, default = field.alias or name, field.default if field.default is True else None
        declared.setdefault(
            name, Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint)
        )

    def decorate(function: Function) -> Function:
        own = signature(function)
        parameters = {
            name: x.replace(annotation=declared.get(name, x).annotation)
            for name, x in own.parameters.items()
            if x.kind is not x.VAR_KEYWORD
        }
        parameters |= {name: x for name, x in declared.items() if name not in parameters}

        @wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Any:
            require_known("argument", keywords, parameters)
            with in_terms_of(as_options(parameters)), limited_to(keywords.get("threads")):
                return function(*arguments, **keywords)

        vars(public)["__signature__"] = own.replace(parameters=list(parameters.values()))
        return cast(Function, public)

    return decorate


def given(**keywords: object) -> dict[str, Any]:
    """The keywords that a caller set. For the others, the defaults of the settings apply."""
    return {name: value for name, value in keywords.items() if value is not None}
