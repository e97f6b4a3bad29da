"""The command on episodes."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import fourfold
from fourfold.cli.logs import Log, reads_log
from fourfold.cli.shared import Format, Knowledge, Report, Threads, app, finish, option
from fourfold.cli.terminal import say

EpisodeFormat = StrEnum("EpisodeFormat", [*(x.name for x in Format), "SPMF"])  # type: ignore[misc]


def _flag(name: str, help: str) -> Any:
    return Option(name, help=help)


@app.command()
@reads_log
def episodes(
    log: Log,
    min_support: Annotated[
        int | None, option("N", "List all that occur so often. Without it, all that beat chance.")
    ] = None,
    min_confidence: Annotated[
        str | None, option("P", "List episode rules of this confidence, such as 0.8.")
    ] = None,
    rules: Annotated[bool, _flag("--rules", "List episode rules of any confidence.")] = False,
    span: Annotated[
        str | None, option("TIME", "An occurrence fits within this, such as 30 or 15min.")
    ] = None,
    gap: Annotated[
        str | None, option("TIME", "A rule's consequent begins within this after its antecedent.")
    ] = None,
    max_size: Annotated[int | None, option("N", "The most events in an episode.")] = None,
    closed: Annotated[
        bool, _flag("--closed", "Drop an episode if a larger one has its support.")
    ] = False,
    maximal: Annotated[
        bool, _flag("--maximal", "Drop an episode if a larger one is frequent.")
    ] = False,
    method: Annotated[str, option("NAME", "emdo (the default), winepi or minepi.")] = "emdo",
    width: Annotated[str | None, option("TIME", "Of WINEPI's and MINEPI's windows.")] = None,
    step: Annotated[str | None, option("TIME", "Between WINEPI's windows. By default 1.")] = None,
    parallel: Annotated[
        bool, _flag("--parallel", "Events in any order for WINEPI and MINEPI, as for EMDO.")
    ] = False,
    knowledge: Knowledge = None,
    input: Annotated[
        str | None, option("FORMAT", "spmf or table, for a file that could be either.")
    ] = None,
    threads: Threads = None,
    output: Annotated[
        EpisodeFormat,
        Option("--format", case_sensitive=False, help="All but table hold every result."),
    ] = EpisodeFormat["TABLE"],
    report: Report = None,
    **reading: Any,
) -> None:
    """Find events that occur together in a log, and rules on what follows what."""
    found = fourfold.episodes(
        log,
        min_support,
        min_confidence,
        rules=rules,
        span=span,
        gap=gap,
        max_size=max_size,
        closed=closed,
        maximal=maximal,
        method=method,
        width=width,
        step=step,
        parallel=parallel,
        knowledge=knowledge,
        input=input,
        threads=threads,
        **reading,
    )
    if output == "spmf":
        finish(found, Format.TABLE, report, found.to_spmf())
    elif output == "table" and not min_support:
        leaders = found.filter(leads=True).sort("group", descending=False)
        finish(found, Format.TABLE, report, leaders.to_text())
        if len(leaders) < len(found):
            say(
                f"Shown is one of each of their {len(leaders):,} groups. --format csv has them all."
            )
    else:
        finish(found, Format(output), report)
