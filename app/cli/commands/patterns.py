"""The command for pattern discovery."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

import fourfold
from fourfold.cli.shared import (
    Attributes,
    Format,
    Knowledge,
    Report,
    Sheet,
    Table,
    Threads,
    Weight,
    app,
    finish,
    option,
)
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError

_SHOWN = 50


class PatternFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TURTLE = "turtle"
    SQL = "sql"


@app.command()
def patterns(
    table: Table,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    target: Annotated[
        str | None,
        option("COLUMN", "Only patterns about this column. A report gets its classifier."),
    ] = None,
    columns: Annotated[
        list[str] | None, option("COLUMN...", "The columns to try. By default, all.")
    ] = None,
    order: Annotated[
        int | None, option("K", "The most conditions in a pattern. For dependencies, 3 by default.")
    ] = None,
    model: Annotated[
        str | None, option("NAME", "dependency (the default) or concentration.")
    ] = None,
    test: Annotated[
        str | None,
        option("NAME", "corrected (the default), or wong-wang: the paper's, uncorrected."),
    ] = None,
    alpha: Annotated[
        float | None, option("LEVEL", "The level of the test, 0.05 by default.")
    ] = None,
    refine: Annotated[bool, Option(help="Move bounds to where a pattern is strongest.")] = True,
    knowledge: Knowledge = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    threads: Threads = None,
    output: Annotated[
        PatternFormat,
        Option("--format", case_sensitive=False, help="All but table hold every result."),
    ] = PatternFormat.TABLE,
    sql_table: Annotated[
        str | None, option("NAME", "The table that SQL selects from. By default, the file's name.")
    ] = None,
    report: Report = None,
) -> None:
    """Find combinations of values that are too common, or too rare, for chance."""
    if more and not columns:
        raise FourfoldError("give one table. Columns go after --columns.")
    found = fourfold.patterns(
        table,
        target=target,
        columns=[*(columns or ()), *(more or ())],
        order=order,
        model=model,
        test=test,
        alpha=alpha,
        refine=refine,
        knowledge=knowledge,
        threads=threads,
        weight=weight,
        attributes=attributes,
        sheet=sheet,
    )
    if output is PatternFormat.SQL:
        finish(found, Format.TABLE, report, found.to_sql(sql_table))
    elif output is PatternFormat.TABLE and len(found) > _SHOWN:
        shown = found.leaders()[:_SHOWN]
        finish(found, Format.TABLE, report, shown.to_text())
        say(f"Shown: the best pattern on {len(shown)} sets of columns. --format csv has them all.")
    else:
        finish(found, Format(output.value), report)
