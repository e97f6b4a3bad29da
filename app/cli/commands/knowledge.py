"""Commands that hold knowledge against one table."""

from typing import Annotated, Any

from typer import Argument

import fourfold
from fourfold.cli.options import MoreColumns, Output, ReportFolder, TableFile
from fourfold.cli.output import Format, finish, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, printable
from fourfold.grammar.judgements import Verdict


def check(
    table: TableFile,
    formulas: Annotated[
        list[str], Argument(metavar="FORMULA...", help="Rules or items of knowledge.")
    ],
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Evaluate rules or items of knowledge."""
    found = fourfold.check(table, *formulas, **options)
    write(found, output)
    if any(Verdict(x["verdict"]).could_be_drift for x in found):
        say(
            "A consistent or inconsistent verdict could be drift, or the work of a few batches. "
            "A trial that makes the change and then switches back would settle it."
        )


def exceptions(
    table: TableFile,
    formula: Annotated[str, Argument(metavar="FORMULA", help="An item, such as 'age +- thalch'.")],
    more: MoreColumns = None,
    output: Output = Format.TABLE,
    report: ReportFolder = None,
    **options: Any,
) -> None:
    """Find groups of rows that go against an item."""
    if more and "within" not in options:
        raise FourfoldError("give one formula, in quotes. Columns go after --within.")
    within = [*options.pop("within", ()), *(more or ())]
    finish(fourfold.exceptions(table, formula, within=within, **options), output, report)


def suggest(
    table: TableFile, output: Output = Format.TABLE, report: ReportFolder = None, **options: Any
) -> None:
    """Print items that are ready for a knowledge file."""
    found = fourfold.suggest(table, **options)
    finish(found, output, report, printable("\n".join(map(_suggested_line, found))))


def _suggested_line(row: dict[str, Any]) -> str:
    remarks = [
        f"explains {row['explains']}; alone {row['alone']}; tau = {row['tau']:.2f}",
        row["hides"] and f"hides {row['hides']} in conflict with {row['hides_conflicts_with']}",
        None if row["directed"] else "either may be the cause",
    ]
    return f"{row['formula']}  # {'; '.join(filter(None, remarks))}"
