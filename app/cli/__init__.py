"""The command line: a thin skin on the public functions."""

import io
import sys
from importlib import import_module
from pkgutil import iter_modules

from fourfold.cli import commands
from fourfold.cli.shared import app
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for module in iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    try:
        app(prog_name="fourfold")
    except FourfoldError as error:
        say(f"fourfold: {error}")
        sys.exit(2)
