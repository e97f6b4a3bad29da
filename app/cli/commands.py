"""The commands. Each imports its function when it runs, so that ``--help`` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import fourfold
from fourfold.cli.terminal import listen, say
from fourfold.grammar.errors import FourfoldError, printable

if TYPE_CHECKING:
    from fourfold.api.listing import Listing

_GROUPS_SHOWN = 50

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


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Table = Annotated[Path, Argument(metavar="TABLE", help="A CSV, spreadsheet or Parquet file.")]
Output = Annotated[
    Format, Option("--format", case_sensitive=False, help="csv, json and turtle hold every result.")
]
Report = Annotated[Path | None, _option("DIR", "Also write a report into this folder.")]
Weight = Annotated[
    str | None, _option("COLUMN", "A column that counts the rows each row stands for.")
]
Attributes = Annotated[
    Path | None, _option("FILE", "A TOML file, such as a study, with [attributes].")
]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a spreadsheet.")]
Missing = Annotated[
    str | None, _option("HOW", "Missing values: delete (the default), secured or optimistic.")
]
Knowledge = Annotated[Path | None, _option("FILE", "What the experts know, one item a line.")]
Question = Annotated[
    Path | None, _option("FILE", "A question in TOML. Without one, no thresholds are needed.")
]
Target = Annotated[str | None, _option("COLUMN", "Only rules about this column.")]
Quantifier = Annotated[str | None, _option("TERMS", "Such as 'confidence >= 0.9 and base >= 50'.")]
Threads = Annotated[int | None, _option("N", "By default, one for each core.")]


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


def _write(results: "Listing", output: Format, text: str | None = None) -> None:
    if output is Format.TABLE:
        written = (results.to_text() if text is None else text) if len(results) else ""
    else:
        written = {
            Format.CSV: results.to_csv,
            Format.JSON: results.to_json,
            Format.TURTLE: results.to_turtle,
        }[output]()
    print(written, end="" if written.endswith("\n") or not written else "\n", flush=True)


def _finish(
    found: "fourfold.Findings[Any]", output: Format, report: Path | None, text: str | None = None
) -> None:
    page = report and found.report(report)
    _write(found, output, text)
    say(found.summary())
    if page:
        say(f"The report is at {page}")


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
def rules(
    table: Table,
    question: Question = None,
    target: Target = None,
    quantifier: Quantifier = None,
    knowledge: Knowledge = None,
    contrast: Annotated[
        str | None, _option("COLUMN", "Rules that differ between this column's groups.")
    ] = None,
    best: Annotated[int | None, _option("K", "Keep only the best K rules.")] = None,
    by: Annotated[
        str | None, _option("MEASURE", "What --best goes by. The default is confidence.")
    ] = None,
    size: Annotated[
        bool, Option("--size", help="Print the number of candidate rules, and stop.")
    ] = False,
    missing: Missing = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    threads: Threads = None,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """Mine GUHA rules, and hold them against the knowledge."""
    common: dict[str, Any] = {
        "target": target,
        "quantifier": quantifier,
        "weight": weight,
        "attributes": attributes,
        "sheet": sheet,
    }
    if size:
        print(fourfold.size(table, question, **common))
        return
    found = fourfold.rules(
        table,
        question,
        knowledge=knowledge,
        contrast=contrast,
        best=best,
        by=by,
        missing=missing,
        threads=threads,
        **common,
    )
    shown = (
        found if best or output is not Format.TABLE else found.filter(leads=True)[:_GROUPS_SHOWN]
    )
    _finish(found, output, report, shown.to_text() if output is Format.TABLE else None)
    if len(shown) < len(found):
        say(
            f"Shown: the best rule of each of the first {len(shown)} groups. --format csv has every rule."
        )


@app.command()
def check(
    table: Table,
    formulas: Annotated[
        list[str], Argument(metavar="FORMULA...", help="Rules or items of knowledge.")
    ],
    missing: Missing = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    output: Output = Format.TABLE,
) -> None:
    """Evaluate rules or items of knowledge."""
    found = fourfold.check(
        table,
        *formulas,
        missing=missing or "delete",
        weight=weight,
        attributes=attributes,
        sheet=sheet,
    )
    _write(found, output)


@app.command()
def exceptions(
    table: Table,
    formula: Annotated[str, Argument(metavar="FORMULA", help="An item, such as 'age +- thalch'.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    within: Annotated[
        list[str] | None, _option("COLUMN...", "The columns that mark groups. By default, all.")
    ] = None,
    quantifier: Annotated[
        str | None, _option("TERMS", "Use the paper's uncorrected procedure with this quantifier.")
    ] = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """Find groups of rows that go against an item."""
    if more and not within:
        raise FourfoldError("give one formula, in quotes. Columns go after --within.")
    columns = [*(within or ()), *(more or ())]
    found = fourfold.exceptions(
        table,
        formula,
        within=columns,
        quantifier=quantifier,
        weight=weight,
        attributes=attributes,
        sheet=sheet,
    )
    _finish(found, output, report)


@app.command()
def suggest(
    table: Table,
    knowledge: Knowledge = None,
    question: Question = None,
    target: Target = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    threads: Threads = None,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """Print items that are ready for a knowledge file."""
    found = fourfold.suggest(
        table,
        knowledge,
        question=question,
        target=target,
        threads=threads,
        weight=weight,
        attributes=attributes,
        sheet=sheet,
    )
    lines = (f"{x['formula']}  # explains {x['explains']}; tau = {x['tau']:.2f}" for x in found)
    _finish(found, output, report, printable("\n".join(lines)))


@app.command()
def query(
    sparql: Annotated[str, Argument(metavar="SPARQL", help="A query, or a file that holds one.")],
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Site folders or report.ttl files.")
    ],
    timeout: Annotated[float | None, _option("SECONDS", "Stop the query after so long.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Ask published reports a question in SPARQL."""
    found = fourfold.query(sparql, *sources, timeout=timeout)
    _write(found, Format.TURTLE if found.is_graph and output is Format.TABLE else output)
    if not len(found):
        say(found.summary())
