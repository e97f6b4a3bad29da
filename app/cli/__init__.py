"""The command line: a thin skin on the public functions."""

import io
import logging
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

import fourfold
from fourfold.cli.commands import exchange, knowledge, predict, procedures, studies
from fourfold.cli.options import Command, with_options_of
from fourfold.cli.status import display
from fourfold.cli.terminal import listen, say
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.procedures.catalog import KINDS
from fourfold.runtime.memory import collect_cycles_rarely, no_cycle_collection

_COMMANDS = (
    studies.review,
    studies.init,
    studies.run,
    studies.compare,
    studies.answer,
    knowledge.check,
    knowledge.exceptions,
    knowledge.suggest,
    predict.predict,
    predict.recheck,
    exchange.query,
    exchange.serve,
    exchange.push,
    exchange.convert,
)
"""Beside these, each kind of question is a command."""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, the parser would keep the last and drop the others."""
        for x, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and isinstance(x, TyperOption) and not (x.multiple or x.is_flag):
                raise FourfoldError(f"{x.opts[0]} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Some work is put off until a result is printed, and keeps to the threads too."""
        from fourfold.runtime.threads import limited_to

        with limited_to(ctx.params.get("threads")):
            return super().invoke(ctx)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, by default with the arguments of the process, and exit."""
    if arguments is None:
        arguments = sys.argv[1:]
        collect_cycles_rarely()
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # It gets no more, and need not start any.
        if threads := re.search(r"\0--threads[\0=]([1-9]\d*)", "\0".join(arguments)):
            os.environ["POLARS_MAX_THREADS"] = threads[1]  # polars reads it when it is imported.
        display.start()
        if not sys.warnoptions:  # A library's warnings are for its developers.
            warnings.simplefilter("ignore")
            logging.getLogger().addHandler(logging.NullHandler())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    try:
        with no_cycle_collection():  # Imports leave no garbage.
            program = _program(arguments)
        program(list(arguments), prog_name="fourfold")
    except FourfoldError as error:
        say(f"fourfold: {error}")
        sys.exit(2)
    except OSError as error:  # Files have messages of their own, so this is mostly a full disk.
        say(f"fourfold: {error.filename or 'standard output'}: {error.strerror or error}.")
        with suppress(OSError):
            sys.stdout.close()  # Or Python would try to write the rest again as it ends.
        sys.exit(2)


def _program(arguments: Sequence[str]) -> typer.Typer:
    """All commands. Only the one that is asked for is imported, so that ``--help`` is quick."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_start,
    )
    written: dict[str, Command] = {x.__name__: x for x in _COMMANDS}
    for name in dict.fromkeys([*written, *KINDS]):
        summary = written[name].__doc__ if name in written else KINDS[name]
        register = app.command(name, cls=_Command, help=summary)
        if name in arguments[:2]:
            command = written.get(name) or procedures.command_for(name)
            register(with_options_of(getattr(fourfold, name), command))
        else:
            register(lambda: None)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fourfold {version('fourfold')}")
        raise typer.Exit


def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Mine tables, set aside what the experts know, and publish the rest as pages and RDF."""
    listen()
