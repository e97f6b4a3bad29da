"""What all commands share: the program, its options, and the writing of results."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import fourfold
from fourfold.cli.terminal import listen, say

if TYPE_CHECKING:
    from fourfold.api.listing import Listing


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TURTLE = "turtle"


def option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Table = Annotated[Path, Argument(metavar="TABLE", help="A CSV, spreadsheet or Parquet file.")]
Output = Annotated[
    Format, Option("--format", case_sensitive=False, help="csv, json and turtle hold every result.")
]
Report = Annotated[Path | None, option("DIR", "Also write a report into this folder.")]
Weight = Annotated[
    str | None, option("COLUMN", "A column that counts the rows each row stands for.")
]
Attributes = Annotated[
    Path | None, option("FILE", "A TOML file, such as a study, with [attributes].")
]
Sheet = Annotated[str | None, option("NAME", "The sheet of a spreadsheet.")]
Missing = Annotated[
    str | None, option("HOW", "Missing values: delete (the default), secured or optimistic.")
]
Knowledge = Annotated[Path | None, option("FILE", "What the experts know, one item a line.")]
Question = Annotated[
    Path | None, option("FILE", "A question in TOML. Without one, no thresholds are needed.")
]
Target = Annotated[str | None, option("COLUMN", "Only rules about this column.")]
Quantifier = Annotated[str | None, option("TERMS", "Such as 'confidence >= 0.9 and base >= 50'.")]
Threads = Annotated[int | None, option("N", "By default, one for each core.")]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Mine on the workers of this Dask scheduler, as tcp://HOST:8786.")
]
NoCache = Annotated[bool, Option("--no-cache", help="Reuse nothing, and keep nothing for later.")]


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fourfold {version('fourfold')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Mine tables, set aside what the experts know, and publish the rest as pages and RDF."""
    listen()


def write(results: "Listing", output: Format, text: str | None = None) -> None:
    pieces: Iterable[str]
    if output is Format.TABLE:
        pieces = [results.to_text() if text is None else text] if len(results) else []
    elif output is Format.TURTLE:
        pieces = [results.to_turtle()]
    else:
        pieces = results.csv_pieces() if output is Format.CSV else results.json_pieces()
    last = "\n"
    for last in filter(None, pieces):
        print(last, end="")
    print(end="" if last.endswith("\n") else "\n", flush=True)


def finish(
    found: "fourfold.Findings[Any]", output: Format, report: Path | None, text: str | None = None
) -> None:
    page = report and found.report(report)
    write(found, output, text)
    say(found.summary())
    if page:
        say(f"The report is at {page}")
