"""Commands that apply a report to new data."""

import codecs
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fourfold
from fourfold.cli.options import Output, ReportFolder
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, printable

Published = Annotated[str, Argument(metavar="REPORT", help="A report's folder, or its report.ttl.")]


def predict(
    report: Published,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A new log or table, or - to follow standard input.")
    ],
    scores: Annotated[
        bool, Option("--scores", help="Give each signature's rates, not each warning.")
    ] = False,
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Apply a report's signatures to a new log, or its patterns to new rows."""
    from fourfold.api.replay import Warnings

    if str(data) == "-":
        if scores or output is Format.TURTLE:
            raise FourfoldError("standard input gives warnings as a table, CSV or JSON lines.")
        return _follow(report, output, options)
    found = fourfold.predict(report, data, **options)
    if not isinstance(found, Warnings):
        write(found, output)
    elif scores:
        write(found.scores(), output)
    else:
        both = (
            f"{found.to_text()}\n\n{found.scores().to_text()}" if output is Format.TABLE else None
        )
        write(found, output, both)
    return say(found.summary())


def recheck(
    report: Published,
    data: Annotated[Path, Argument(metavar="DATA", help="A later table or log.")],
    page: ReportFolder = None,
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Say whether each of a report's findings still holds on new data."""
    found = fourfold.recheck(report, data, **options)
    written, shown = page and found.report(page), found.leaders()
    write(found, output, shown.to_text() if output is Format.TABLE else None)
    say(found.summary())
    if output is Format.TABLE and len(shown) < len(found):
        say("Shown is the best finding of each group. --format csv has them all.")
    if written:
        say(f"The page is at {written}")


def _follow(report: str, output: Format, options: dict[str, Any]) -> None:
    import polars as pl

    from fourfold.api.predict import follow
    from fourfold.api.replay import COLUMNS
    from fourfold.reports.frame_text import to_csv

    following = follow(report, _arriving(), **options)
    if output is Format.CSV:
        print(",".join(COLUMNS), flush=True)
    for row in following:
        if output is Format.CSV:
            line = to_csv(pl.DataFrame([row]), header=False).rstrip("\n")
        else:
            line = json.dumps(row, default=str) if output is Format.JSON else _in_words(row)
        print(line, flush=True)
    say(following.summary())


def _arriving() -> Iterator[str]:
    """Standard input, as soon as any of it is there."""
    pieces = iter(lambda: sys.stdin.buffer.read1(2**16), b"")  # type: ignore[union-attr]
    try:
        yield from codecs.iterdecode(pieces, "utf-8-sig")
    except UnicodeDecodeError:
        raise FourfoldError("standard input is not UTF-8. Convert it, or give a file.") from None


def _in_words(row: dict[str, Any]) -> str:
    where = f" {row['sequence']}:" if row["sequence"] else ""
    if row["outcome"] == "open":
        told = f"expect {row['target']} from {row['window_start']} to {row['window_end']}"
        return printable(f"WARNING {row['time']}{where} {told} ({row['chain']})")
    return printable(f"{row['outcome']:7} the warning of {row['time']}{where} {row['chain']}")
