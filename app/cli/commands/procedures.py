"""The command of each procedure. Its options are those that its settings declare.

A procedure has a function of its own here only if it has more to print than its findings.
"""

from enum import StrEnum
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

from typer import Argument, Option

import fourfold
from fourfold.cli.options import (
    Command,
    Knowledge,
    Log,
    Output,
    Question,
    Report,
    Scheduler,
    Table,
    Threads,
    option,
    reads_log,
    reads_table,
    with_options,
)
from fourfold.cli.output import Format, finish, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.kb.procedures.catalog import procedure

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from fourfold import Findings

_SHOWN = 50
_ALL_BUT_TABLE = Option("--format", case_sensitive=False, help="All but table hold every result.")

EpisodeFormat = StrEnum("EpisodeFormat", [*(x.name for x in Format), "SPMF"])  # type: ignore[misc]
PatternFormat = StrEnum("PatternFormat", [*(x.name for x in Format), "SQL"])  # type: ignore[misc]


def command_for(kind: str) -> Command:
    own = procedure(kind)
    fields = own.settings_type.model_fields.items()
    options = {name: hint for name, field in fields if (hint := _option(name, field))}
    command = with_options(
        _OWN.get(kind) or _plain(kind), options | {"knowledge": Knowledge, "threads": Threads}
    )
    return reads_log(command) if own.reads == "log" else reads_table(command)


def _option(name: str, field: "FieldInfo") -> Any:
    """The option for a key of a question, or None if it has none. The settings check its value."""
    from fourfold.inputs.settings import Option as Declared

    declared = next((x for x in field.metadata if isinstance(x, Declared)), None)
    if declared is None:
        return None
    if field.annotation is bool:
        flag = name.replace("_", "-")
        flags = f"--{flag}/--no-{flag}" if field.default else f"--{flag}"
        return Annotated[bool | None, Option(flags, help=declared.help, show_default=False)]
    kind: Any = list[str] if get_origin(field.annotation) is tuple else str
    return Annotated[kind | None, option(declared.metavar, declared.help)]


def _plain(kind: str) -> Command:
    def command(
        data: Table, output: Output = Format.TABLE, report: Report = None, **keys: Any
    ) -> None:
        found = getattr(fourfold, kind)(data, **keys)
        is_long = output is Format.TABLE and len(found) > _SHOWN and "leads" in found[0]
        _finish(found, found.filter(leads=True)[:_SHOWN] if is_long else found, output, report)

    command.__annotations__["data"] = Log if procedure(kind).reads == "log" else Table
    takes_question = "question" in signature(getattr(fourfold, kind)).parameters
    return with_options(command, {"question": Question}) if takes_question else command


def _finish(found: "Findings", shown: "Findings", output: Format, report: Path | None) -> None:
    """A table on the terminal may have only the leaders of some groups, and then says so."""
    finish(found, output, report, shown.to_text() if output is Format.TABLE else None)
    if len(shown) < len(found):
        say(f"Shown: the best of {pluralize(len(shown), 'group')}. --format csv has them all.")


def _rules(
    table: Table,
    question: Question = None,
    size: Annotated[
        bool, Option("--size", help="Print the number of candidate rules, and stop.")
    ] = False,
    scheduler: Scheduler = None,
    output: Output = Format.TABLE,
    report: Report = None,
    **keys: Any,
) -> None:
    if size:
        unused = ("knowledge", "contrast", "best", "measure", "missing", "threads")
        print(fourfold.size(table, question, **{x: y for x, y in keys.items() if x not in unused}))
        return
    found = fourfold.rules(table, question, scheduler=scheduler, **keys)
    whole = "best" in keys or output is not Format.TABLE
    _finish(found, found if whole else found.filter(leads=True)[:_SHOWN], output, report)


def _alarms(
    log: Log,
    floods: Annotated[bool, Option("--floods", help="List the floods, not the alarms.")] = False,
    output: Output = Format.TABLE,
    report: Report = None,
    **keys: Any,
) -> None:
    found = fourfold.alarms(log, **keys)
    if not floods:
        finish(found, output, report, found.overview() if output is Format.TABLE else None)
        return
    listed, page = found.floods(), report and found.report(report)
    write(listed, output)
    say(listed.summary() + (f" The report is at {page}" if page else ""))


def _relations(log: Log, output: Output = Format.TABLE, report: Report = None, **keys: Any) -> None:
    found = fourfold.relations(log, **keys)
    finish(found, output, report)
    for formula, verdict in found.verdicts().iter_rows():
        say(f"{formula}: {verdict}")


def _episodes(
    log: Log,
    input: Annotated[
        str | None, option("FORMAT", "spmf or table, for a file that could be either.")
    ] = None,
    output: Annotated[EpisodeFormat, _ALL_BUT_TABLE] = EpisodeFormat["TABLE"],
    report: Report = None,
    **keys: Any,
) -> None:
    found = fourfold.episodes(log, input=input, **keys)
    if output == "spmf":
        finish(found, Format.TABLE, report, found.to_spmf())
    elif output == "table" and "min_support" not in keys:
        leaders = found.filter(leads=True).sort("group", descending=False)
        _finish(found, leaders, Format.TABLE, report)
    else:
        finish(found, Format(output), report)


def _patterns(
    table: Table,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    output: Annotated[PatternFormat, _ALL_BUT_TABLE] = PatternFormat["TABLE"],
    sql_table: Annotated[
        str | None, option("NAME", "The table that SQL selects from. By default, the file's name.")
    ] = None,
    report: Report = None,
    **keys: Any,
) -> None:
    if more and "columns" not in keys:
        raise FourfoldError("give one table. Columns go after --columns.")
    found = fourfold.patterns(table, columns=[*keys.pop("columns", ()), *(more or ())], **keys)
    if output == "sql":
        finish(found, Format.TABLE, report, found.to_sql(sql_table))
    elif output == "table" and len(found) > _SHOWN:
        _finish(found, found.leaders()[:_SHOWN], Format.TABLE, report)
    else:
        finish(found, Format(output), report)


_OWN: dict[str, Command] = {
    "rules": _rules,
    "alarms": _alarms,
    "relations": _relations,
    "episodes": _episodes,
    "patterns": _patterns,
}
