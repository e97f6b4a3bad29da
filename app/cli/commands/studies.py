"""Commands on studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fourfold
from fourfold.cli.shared import (
    Threads,
    app,
)
from fourfold.grammar.errors import printable


@app.command()
def run(
    study: Annotated[
        Path, Argument(metavar="STUDY", help="A TOML file, or a folder with study.toml.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the site.")] = Path("site"),
    threads: Threads = None,
) -> None:
    """Ask every question at every site, and write the reports."""
    page = fourfold.run(study, out, threads=threads)
    print(printable(f"The site is at {page.absolute()}"))
