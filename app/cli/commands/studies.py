"""Commands on studies and their reports."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fourfold
from fourfold.cli.shared import (
    Format,
    Output,
    Threads,
    app,
    option,
    write,
)
from fourfold.cli.terminal import say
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


@app.command()
def query(
    sparql: Annotated[str, Argument(metavar="SPARQL", help="A query, or a file that holds one.")],
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Site folders or report.ttl files.")
    ],
    timeout: Annotated[float | None, option("SECONDS", "Stop the query after so long.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Ask published reports a question in SPARQL."""
    found = fourfold.query(sparql, *sources, timeout=timeout)
    write(found, Format.TURTLE if found.is_graph and output is Format.TABLE else output)
    if not len(found):
        say(found.summary())
