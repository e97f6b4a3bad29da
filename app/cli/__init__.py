"""The command line: a thin skin on the public functions."""

import io
import sys

from fourfold.cli.commands import app
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="fourfold")
    except FourfoldError as error:
        say(f"fourfold: {error}")
        sys.exit(2)
