"""A log that a caller hands in, made into a site that is ready to be mined."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from fourfold.api.inputs import File, KnowledgeSource, given, read_knowledge, site_name
from fourfold.grammar.errors import at, require_known
from fourfold.grammar.formulas import LeadsTo
from fourfold.inputs.files.sheets import Sheet, Source, read_sheet
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import Sources, read_log_or_empty
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import read_toml
from fourfold.kb.knowledge.event_links import warn_of_unknown_names
from fourfold.kb.procedures.site import NO_TABLE, Site
from fourfold.miners.chance.periods import timers

Columns = str | Sequence[str] | None


class LogOptions(TypedDict, total=False):
    """What every function on a log takes. ``docs/reference/logs.md`` describes each."""

    time: Columns
    event: Columns
    by: Columns
    state: Columns
    raised: Columns
    end: str | None
    priority: str | None
    console: str | None
    category: str | None
    description: str | None
    date_order: str | None
    time_format: str | None
    timezone: str | None
    time_unit: str | None
    decimal: str | None
    exclude: Columns
    extract: Columns
    templates: bool | None
    rename: Mapping[str, str] | None
    variable: str | None
    variables: Mapping[str, str | Sequence[str]] | None
    thresholds: Mapping[str, float | Sequence[float]] | None
    sheet: str | None
    header: Columns
    encoding: str | None
    join: "Source | Sequence[Source] | None"
    key: Columns
    settings: File | None
    """A TOML file, such as a study, whose ``[logs]`` table gives what the others leave out."""


def log_settings(**options: Unpack[LogOptions]) -> LogSettings:
    require_known("argument", options, LogOptions.__optional_keys__)
    own = {x: y for x, y in given(**options).items() if x not in ("join", "key")}
    base = LogSettings()
    if path := own.pop("settings", None):
        table = read_toml(Path(path))
        with at(path):
            base = LogSettings.check(table.get("logs", table))
    return base.under(LogSettings.check(own))


def joins(options: LogOptions) -> tuple[list[Sheet], list[str]]:
    """The tables of devices or cases that are joined to a log's rows, and their key."""
    tables, key = options.get("join"), options.get("key") or ()
    tables = tables if isinstance(tables, list | tuple) else [] if tables is None else [tables]
    return list(map(read_sheet, tables)), [key] if isinstance(key, str) else list(key)


def read_log_site(
    source: "Sources | Log", knowledge: KnowledgeSource = None, /, **options: Unpack[LogOptions]
) -> Site:
    """One log with the ``X ⇝ Y`` items of some knowledge. An empty file gives an empty log."""
    settings = log_settings(**options)
    known = read_knowledge(knowledge)
    links = [x for x in known.items if isinstance(x.formula, LeadsTo)]
    log = (
        source if isinstance(source, Log) else read_log_or_empty(source, settings, *joins(options))
    )
    warn_of_unknown_names(links, [log])
    first = source[0] if isinstance(source, list | tuple) else source
    name = site_name(first if isinstance(first, str | os.PathLike) else "", "log")
    return Site(name, NO_TABLE, log=log, links=links, decisions=known.decisions)


def periodic_note(log: Log) -> str:
    """A sentence on the periodic classes, after a space, or nothing if there are none."""
    periods = timers(log)
    named = [f"{x} every {format_duration(y, log.in_seconds)}" for x, y in periods.items()]
    if not named:
        return ""
    more = f", and {len(named) - 3:,} more" * (len(named) > 3)
    return f" Periodic: {', '.join(named[:3])}{more}. Keeping step is no link."
