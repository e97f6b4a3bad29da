"""A log that a caller hands in, made into a site that is ready to be mined."""

import os
from collections.abc import Mapping
from typing import Any

from fourfold.api.inputs import KnowledgeSource, read_knowledge, site_name
from fourfold.api.options import LogOptions, given
from fourfold.grammar.errors import at
from fourfold.grammar.formulas import LeadsTo
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import Sources, read_log_or_empty
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import read_toml
from fourfold.inputs.sources import read_lookups
from fourfold.kb.knowledge.event_links import warn_of_unknown_names
from fourfold.kb.procedures.site import NO_TABLE, Site
from fourfold.miners.chance.periods import timers


def log_settings(options: Mapping[str, Any]) -> LogOptions:
    """A caller's ``LogOptions``, with what they leave out taken from their file of settings."""
    own = LogOptions.check(given(**options))
    if not own.settings:
        return own
    table = read_toml(own.settings)
    with at(own.settings):
        return LogOptions.part_of(LogSettings.check(table.get("logs", table)), own)


def read_log_site(
    source: "Sources | Log", knowledge: KnowledgeSource = None, /, **options: Any
) -> Site:
    """One log with the ``X ⇝ Y`` items of some knowledge. An empty file gives an empty log."""
    settings = log_settings(options)
    known = read_knowledge(knowledge)
    links = [x for x in known.items if isinstance(x.formula, LeadsTo)]
    if isinstance(source, Log):
        log = source
    else:
        lookups = read_lookups(settings.join, settings.encoding)
        log = read_log_or_empty(source, settings, lookups, settings.key)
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
    listed = ", ".join(named[:3])
    return f" Periodic: {listed}{more}. Events that only share a timer are not reported as linked."
