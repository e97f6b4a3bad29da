"""A site's readings beside its log: deviations as events, and coming events as an attribute."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale, folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import Schema
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.files.times import Times
from fourfold.inputs.logs.durations import read_duration
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.site import Site
from fourfold.miners.deviations.mining import Watch
from fourfold.miners.deviations.onsets import Onset, find_onsets
from fourfold.runtime.arrays import Codes, Flags

_WITHIN = re.compile(r"(?i)\s*(\S.*?)\s+within\s+([\d.]+ *[a-z]+)\s*")


def is_coming_event(target: str) -> bool:
    """Whether a target is such as ``trip within 6h``."""
    return bool(_WITHIN.fullmatch(target))


def with_coming_event(sites: Sequence[Site], target: str) -> list[Site]:
    """The sites with an attribute that says of each row whether such an event follows it."""
    found = _WITHIN.fullmatch(target)
    assert found
    name, horizon = found[1], read_duration(found[2])
    both = _with_both(sites)
    members, errors = dict[Site, Flags](), list[FourfoldError]()
    for site in both:
        try:
            members[site] = _members(site.log, name)
        except FourfoldError as error:
            members[site], errors = np.zeros(len(site.log), np.bool_), [*errors, error]
    if len(errors) == len(both):
        raise errors[0]
    attribute = Attribute(target, Scale.ORDINAL, ("no", "yes"), is_ahead=True)
    schema, extended = Schema([*both[0].table.schema, attribute]), []
    for site in sites:
        table, codes = site.table, np.full(site.table.length, -1, np.int16)
        if site in members:
            codes[:] = _follows(table, site.log, members[site], horizon)
        table = replace(table, schema=schema, codes={**table.codes, target: codes})
        extended.append(replace(site, table=table))
    return extended


def _with_both(sites: Sequence[Site]) -> list[Site]:
    """Those that have a table and a log, which must both have dates."""
    if not (both := [x for x in sites if len(x.log) and x.table.length]):
        raise FourfoldError("this needs a site with both a table and a log.")
    for site in (x for x in both if not (x.table.is_dated and x.log.dated)):
        lacking = "log" if site.table.is_dated else "table"
        raise FourfoldError(
            f"this needs dates and times, and the {lacking} of {site.name} has none."
        )
    return both


def _members(log: Log, name: str) -> Flags:
    """The events of a class, of a variable's classes, or of a group."""
    first, *_ = names = log.targets(name)
    group = log.details.group(first) if log.code(first) is None else None
    return np.isin(log.codes, [log.code(x) or 0 for x in names]) if group is None else group


def _follows(table: Table, log: Log, members: Flags, horizon: float) -> Codes:
    """For each row 1 or 0, or -1 where the log does not cover the time after it.

    A machine's rows look only at its own events, if the log has a sequence for each machine.
    """
    assert table.times is not None
    times, found = table.times, np.zeros(table.length, np.int64)
    parts = [(np.ones(table.length, np.bool_), members)]
    if (machines := table.machines) and len(log.sequences) > 1:
        places = {folded(x): i for i, x in enumerate(log.sequences)}
        if places.keys().isdisjoint(map(folded, machines.names)):
            raise FourfoldError(
                f"no device of the log, such as {log.sequences[0]!r}, is a machine of the table, "
                f'such as {machines.names[0]!r}. Name them alike, or set logs.by = "none".'
            )
        parts = [
            (machines.codes == i, members & (log.sequence == places.get(folded(x), -1)))
            for i, x in enumerate(machines.names)
        ]
    for rows, own in parts:
        events = np.append(np.sort(log.times[own]), np.inf)
        later = np.searchsorted(events, times[rows], "right").clip(max=len(events) - 1)
        found[rows] = events[later] <= times[rows] + horizon
    # The log may have been kept for as long before and after its events as it was ever quiet.
    every = np.sort(log.times)
    quiet = np.diff(every).max(initial=0)
    is_covered = (times >= every[0] - quiet) & (times + horizon <= every[-1] + quiet)
    return np.where(is_covered | (found == 1), found, -1)


def with_deviation_events(sites: Sequence[Site]) -> list[Site]:
    """The sites with an event in their logs at the start of each deviation."""
    both = _with_both(sites)
    logs = {x: _with_onsets(x, find_onsets(x.table.running, Watch())) for x in both}
    every = [logs.get(x, x.log) for x in sites if x.has_log]
    return [replace(x, log=logs.get(x, x.log), other_logs=every) for x in sites]


def _with_onsets(site: Site, onsets: Sequence[Onset]) -> Log:
    """One of a machine joins that machine's sequence, and one of the whole plant joins them all."""
    log, spelt = site.log, {folded(x): x for x in site.log.sequences}
    added = []
    for own in onsets:
        if own.machine and len(log.sequences) > 1:
            added.append((own, own.event, spelt.get(folded(own.machine), own.machine)))
        else:
            name = own.event + f" at {own.machine}" * bool(own.machine)
            added += [(own, name, x) for x in log.sequences]

    def extended(labels: Sequence[str], codes: Codes, further: Sequence[str]) -> LabelColumn:
        places = {x: i for i, x in enumerate(dict.fromkeys([*labels, *further]))}
        return LabelColumn(
            list(places), np.append(codes, np.array([places[x] for x in further], int))
        )

    ticks = np.append(log.ticks, np.array([round(x.time * log.per_unit) for x, *_ in added], int))
    blank, details = np.full(len(added), -1), log.details
    details = replace(
        details,
        durations=None
        if details.durations is None
        else np.append(details.durations, blank * np.nan),
        columns={
            x: LabelColumn(y.labels, np.append(y.codes, blank)) for x, y in details.columns.items()
        },
    )
    joined = Log.build(
        Times(ticks, np.ones(len(ticks), np.bool_), log.per_unit, log.in_seconds, log.dated),
        extended(log.classes, log.codes, [x for _, x, _ in added]),
        extended(log.sequences, log.sequence, [x for *_, x in added]),
        dict(zip(log.classes, log.variables, strict=True)),
        details,
    )
    return replace(joined, notes=log.notes)
