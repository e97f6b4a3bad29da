"""The command that starts a study."""

from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Argument, Option

import fourfold
from fourfold.cli.options import option, reads_log
from fourfold.grammar.errors import printable


@reads_log
def init(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables or logs. Each file is a site.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="Where to write the study. Nothing is replaced.")
    ] = Path("study.toml"),
    kind: Annotated[str | None, option("KIND", "table or log, if the guess is wrong.")] = None,
    target: Annotated[str | None, option("COLUMN", "The column that matters most.")] = None,
    **reading: Any,
) -> None:
    """Write a commented study that fits some data files."""
    study = fourfold.init(*files, out=out, kind=kind, target=target, **reading)
    print(printable(f"Wrote {study}. Read it, then: fourfold run {quote(str(study))} --out site"))
