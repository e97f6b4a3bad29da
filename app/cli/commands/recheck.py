"""The command that counts a report's findings on later data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fourfold
from fourfold.cli.options import Output, reads_table_or_log
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say


@reads_table_or_log
def recheck(
    report: Annotated[
        str, Argument(metavar="REPORT", help="A report's folder, or its report.ttl.")
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="A later table or log.")],
    page: Annotated[
        Path | None, Option("--report", metavar="DIR", help="Also write a page into this folder.")
    ] = None,
    output: Output = Format.TABLE,
    **reading: Any,
) -> None:
    """Say whether each of a report's findings still holds on new data."""
    found = fourfold.recheck(report, data, **reading)
    written, shown = page and found.report(page), found.leaders()
    write(found, output, shown.to_text() if output is Format.TABLE else None)
    say(found.summary())
    if output is Format.TABLE and len(shown) < len(found):
        say("Shown is the best finding of each group. --format csv has them all.")
    if written:
        say(f"The page is at {written}")
