"""Commands that hold knowledge against one table."""

from typing import Annotated, Any

from typer import Argument

import fourfold
from fourfold.cli.options import (
    Knowledge,
    Missing,
    NoCache,
    Output,
    Question,
    Report,
    Table,
    Target,
    Threads,
    option,
    reads_table,
)
from fourfold.cli.output import Format, finish, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, printable
from fourfold.grammar.judgements import Verdict


@reads_table
def check(
    table: Table,
    formulas: Annotated[
        list[str], Argument(metavar="FORMULA...", help="Rules or items of knowledge.")
    ],
    knowledge: Knowledge = None,
    missing: Missing = None,
    output: Output = Format.TABLE,
    **reading: Any,
) -> None:
    """Evaluate rules or items of knowledge."""
    found = fourfold.check(
        table, *formulas, knowledge=knowledge, missing=missing or "delete", **reading
    )
    write(found, output)
    if any(Verdict(x["verdict"]).could_be_drift for x in found):
        say(
            "A consistent or inconsistent verdict could be drift, or the work of a few batches. "
            "A trial that makes the change and then switches back would settle it."
        )


@reads_table
def exceptions(
    table: Table,
    formula: Annotated[str, Argument(metavar="FORMULA", help="An item, such as 'age +- thalch'.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    within: Annotated[
        list[str] | None, option("COLUMN...", "The columns that mark groups. By default, all.")
    ] = None,
    quantifier: Annotated[
        str | None, option("TERMS", "Use the paper's uncorrected procedure with this quantifier.")
    ] = None,
    knowledge: Knowledge = None,
    output: Output = Format.TABLE,
    report: Report = None,
    **reading: Any,
) -> None:
    """Find groups of rows that go against an item."""
    if more and not within:
        raise FourfoldError("give one formula, in quotes. Columns go after --within.")
    columns = [*(within or ()), *(more or ())]
    found = fourfold.exceptions(
        table, formula, within=columns, quantifier=quantifier, knowledge=knowledge, **reading
    )
    finish(found, output, report)


@reads_table
def suggest(
    table: Table,
    knowledge: Knowledge = None,
    question: Question = None,
    target: Target = None,
    threads: Threads = None,
    no_cache: NoCache = False,
    output: Output = Format.TABLE,
    report: Report = None,
    **reading: Any,
) -> None:
    """Print items that are ready for a knowledge file."""
    found = fourfold.suggest(
        table,
        knowledge,
        question=question,
        target=target,
        threads=threads,
        cache=not no_cache,
        **reading,
    )
    finish(found, output, report, printable("\n".join(map(_suggested_line, found))))


def _suggested_line(row: dict[str, Any]) -> str:
    remarks = [
        f"explains {row['explains']}; alone {row['alone']}; tau = {row['tau']:.2f}",
        row["hides"] and f"hides {row['hides']} in conflict with {row['hides_conflicts_with']}",
        None if row["directed"] else "either may be the cause",
    ]
    return f"{row['formula']}  # {'; '.join(filter(None, remarks))}"
