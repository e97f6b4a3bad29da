"""A log that a caller hands in, made into a site that is ready to be mined."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fourfold.api.inputs import KnowledgeSource, read_knowledge, site_name, warn_of_unused
from fourfold.api.options import LogOptions, given
from fourfold.grammar.errors import at, pluralize
from fourfold.grammar.moments import moment_text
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
    known = read_knowledge(knowledge).about_events.bind(NO_TABLE.schema)
    warn_of_unused(known)
    if isinstance(source, Log):
        log = source
    else:
        lookups = read_lookups(settings.join, settings.encoding)
        log = read_log_or_empty(source, settings, lookups, settings.key)
    warn_of_unknown_names(known.items, [log])
    name = site_name(source[0] if isinstance(source, list | tuple) else source, "log")
    site = Site(name, NO_TABLE, log=log, links=known.items, decisions=known.decisions)
    return replace(site, statements=known.statements)


def log_summary(log: Log) -> str:
    """Such as "62 raises of 3 alarms, from 2024-03-13 02:56:51 to 2024-03-27 09:12"."""
    events, classes = pluralize(len(log), "event"), pluralize(len(log.classes), "class", "classes")
    told = f"{events} in {classes}"
    if log.details.durations is not None:
        told = f"{pluralize(len(log), 'raise')} of {pluralize(len(log.classes), 'alarm')}"
    if len(log.sequences) > 1:
        told += f", in {len(log.sequences):,} sequences"
    if not (log.dated and len(log)):
        return told + ", with times in a unit of their own" * (not log.in_seconds)
    first, last = (moment_text(int(x) // log.per_unit) for x in (log.ticks.min(), log.ticks.max()))
    return f"{told}, from {first} to {last}"


def periodic_note(log: Log) -> str:
    """A sentence on the periodic classes, after a space, or nothing if there are none."""
    periods = timers(log)
    named = [f"{x} every {format_duration(y, log.in_seconds)}" for x, y in periods.items()]
    if not named:
        return ""
    more = f", and {len(named) - 3:,} more" * (len(named) > 3)
    listed = ", ".join(named[:3])
    return f" Periodic: {listed}{more}. Events that only share a timer are not reported as linked."
