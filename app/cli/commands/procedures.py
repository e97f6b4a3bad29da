"""The command of each procedure.

A procedure has a function of its own here only if it has more to print than its findings.
"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fourfold
from fourfold.cli.options import Command, LogFiles, MoreColumns, Output, ReportFolder, TableFile
from fourfold.cli.output import Format, finish, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.kb.procedures.catalog import procedure

if TYPE_CHECKING:
    from fourfold import Findings

_SHOWN = 50
"""The most groups that a command prints as a table: a few screens of a terminal."""
_ALL_BUT_TABLE = Option("--format", case_sensitive=False, help="All but table hold every result.")

EpisodeFormat = StrEnum("EpisodeFormat", [*(x.name for x in Format), "SPMF"])  # type: ignore[misc]
PatternFormat = StrEnum("PatternFormat", [*(x.name for x in Format), "SQL"])  # type: ignore[misc]


def command_for(kind: str) -> Command:
    return _OWN.get(kind) or _plain(kind)


def _plain(kind: str) -> Command:
    def command(
        data: TableFile, output: Output = Format.TABLE, report: ReportFolder = None, **options: Any
    ) -> None:
        found = getattr(fourfold, kind)(data, **options)
        is_long = output is Format.TABLE and len(found) > _SHOWN and "leads" in found[0]
        _finish(found, found.filter(leads=True)[:_SHOWN] if is_long else found, output, report)

    command.__annotations__["data"] = LogFiles if procedure(kind).reads == "log" else TableFile
    return command


def _finish(found: "Findings", shown: "Findings", output: Format, report: Path | None) -> None:
    """A table on the terminal may have only the leaders of some groups, and then says so."""
    finish(found, output, report, shown.to_text() if output is Format.TABLE else None)
    if len(shown) < len(found):
        say(f"Shown: the best of {pluralize(len(shown), 'group')}. --format csv has them all.")


def _rules(
    table: TableFile,
    size: Annotated[
        bool, Option("--size", help="Print the number of candidate rules, and stop.")
    ] = False,
    output: Output = Format.TABLE,
    report: ReportFolder = None,
    **options: Any,
) -> None:
    if size:
        unused = ("knowledge", "scheduler", "threads")
        print(fourfold.size(table, **{x: y for x, y in options.items() if x not in unused}))
        return
    found = fourfold.rules(table, **options)
    whole = "best" in options or output is not Format.TABLE
    _finish(found, found if whole else found.filter(leads=True)[:_SHOWN], output, report)


def _deviations(
    table: TableFile,
    events: Annotated[
        bool, Option("--events", help="List the start of every abrupt shift, as a log.")
    ] = False,
    output: Output = Format.TABLE,
    report: ReportFolder = None,
    **options: Any,
) -> None:
    found = fourfold.deviations(table, **options)
    if not events:
        is_long = output is Format.TABLE and len(found) > _SHOWN
        _finish(found, found.filter(leads=True)[:_SHOWN] if is_long else found, output, report)
        return
    listed, page = found.events(), report and found.report(report)
    write(listed, output)
    say(listed.summary() + (f" The report is at {page}" if page else ""))


def _alarms(
    log: LogFiles,
    floods: Annotated[bool, Option("--floods", help="List the floods, not the alarms.")] = False,
    output: Output = Format.TABLE,
    report: ReportFolder = None,
    **options: Any,
) -> None:
    found = fourfold.alarms(log, **options)
    if not floods:
        finish(found, output, report, found.overview() if output is Format.TABLE else None)
        return
    listed, page = found.floods(), report and found.report(report)
    write(listed, output)
    say(listed.summary() + (f" The report is at {page}" if page else ""))


def _relations(
    log: LogFiles, output: Output = Format.TABLE, report: ReportFolder = None, **options: Any
) -> None:
    found = fourfold.relations(log, **options)
    finish(found, output, report)
    for formula, verdict in found.verdicts().iter_rows():
        say(f"{formula}: {verdict}")


def _episodes(
    log: LogFiles,
    output: Annotated[EpisodeFormat, _ALL_BUT_TABLE] = EpisodeFormat["TABLE"],
    report: ReportFolder = None,
    **options: Any,
) -> None:
    found = fourfold.episodes(log, **options)
    if output == "spmf":
        finish(found, Format.TABLE, report, found.to_spmf())
    elif output == "table" and "min_support" not in options:
        leaders = found.filter(leads=True).sort("group", descending=False)
        _finish(found, leaders, Format.TABLE, report)
    else:
        finish(found, Format(output), report)


def _patterns(
    table: TableFile,
    more: MoreColumns = None,
    output: Annotated[PatternFormat, _ALL_BUT_TABLE] = PatternFormat["TABLE"],
    sql_table: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The table that SQL selects from. By default, the file's name."
        ),
    ] = None,
    report: ReportFolder = None,
    **options: Any,
) -> None:
    if more and "columns" not in options:
        raise FourfoldError("give one table. Columns go after --columns.")
    found = fourfold.patterns(
        table, columns=[*options.pop("columns", ()), *(more or ())], **options
    )
    if output == "sql":
        finish(found, Format.TABLE, report, found.to_sql(sql_table))
    elif output == "table" and len(found) > _SHOWN:
        _finish(found, found.leaders()[:_SHOWN], Format.TABLE, report)
    else:
        finish(found, Format(output), report)


_OWN: dict[str, Command] = {
    "rules": _rules,
    "deviations": _deviations,
    "alarms": _alarms,
    "relations": _relations,
    "episodes": _episodes,
    "patterns": _patterns,
}
