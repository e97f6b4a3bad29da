"""Results on standard output."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import fourfold
from fourfold.cli.terminal import say

if TYPE_CHECKING:
    from fourfold.api.listing import Listing


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TURTLE = "turtle"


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
    found: "fourfold.Findings", output: Format, report: Path | None, text: str | None = None
) -> None:
    """Print findings and their summary, and write their report if one is asked for."""
    page = report and found.report(report)
    write(found, output, text)
    say(found.summary())
    for note in found.notes():
        say(note)
    if page:
        say(f"The report is at {page}")
