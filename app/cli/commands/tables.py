"""Commands on one table."""

from typing import Annotated, Any

from typer import Argument, Option

import fourfold
from fourfold.cli.shared import (
    Attributes,
    Format,
    Knowledge,
    Missing,
    Output,
    Quantifier,
    Question,
    Report,
    Scheduler,
    Sheet,
    Table,
    Target,
    Threads,
    Weight,
    app,
    finish,
    option,
    write,
)
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, printable

_GROUPS_SHOWN = 50


@app.command()
def rules(
    table: Table,
    question: Question = None,
    target: Target = None,
    quantifier: Quantifier = None,
    knowledge: Knowledge = None,
    contrast: Annotated[
        str | None, option("COLUMN", "Rules that differ between this column's groups.")
    ] = None,
    best: Annotated[int | None, option("K", "Keep only the best K rules.")] = None,
    by: Annotated[
        str | None, option("MEASURE", "What --best goes by. The default is confidence.")
    ] = None,
    size: Annotated[
        bool, Option("--size", help="Print the number of candidate rules, and stop.")
    ] = False,
    missing: Missing = None,
    weight: Weight = None,
    attributes: Attributes = None,
    sheet: Sheet = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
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
        scheduler=scheduler,
        **common,
    )
    shown = (
        found if best or output is not Format.TABLE else found.filter(leads=True)[:_GROUPS_SHOWN]
    )
    finish(found, output, report, shown.to_text() if output is Format.TABLE else None)
    if len(shown) < len(found):
        say(f"Shown: the best rule of {len(shown)} groups. --format csv has every rule.")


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
    write(found, output)


@app.command()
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
    finish(found, output, report)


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
    finish(found, output, report, printable("\n".join(lines)))
