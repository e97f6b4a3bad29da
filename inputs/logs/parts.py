"""Several files as one log: those with the same columns make a part, and the parts are merged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, quoted_list, unknown
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.cells import LabelColumn, read_names
from fourfold.inputs.files.columns import TextColumn, as_texts, concatenate, concatenate_distinct
from fourfold.inputs.files.doubts import Answer, DoubtError, choices
from fourfold.inputs.files.sheets import Sheet, origin_of
from fourfold.inputs.logs import messages
from fourfold.inputs.logs.part import LogPart, UnsortedEvents
from fourfold.inputs.logs.plan import LogPlan
from fourfold.inputs.logs.settings import COLUMNS, DETAILS, LogSettings
from fourfold.runtime.arrays import Flags


def planned_parts(
    wholes: Sequence[Sheet], groups: Sequence[Sequence[Sheet]], given: LogSettings, piecemeal: bool
) -> list[LogPart]:
    """A part for each group of sheets, all divided by the same devices or cases if one is."""
    settings = [given] if len(wholes) == 1 else _narrowed(wholes, given)
    if given.extract and (given.event or not given.thresholds):
        wholes, settings = map(list, zip(*map(_with_extracted, wholes, settings), strict=True))
    plans = [LogPlan(x, y, piecemeal) for x, y in zip(wholes, settings, strict=True)]
    lead = next((x for x in plans if x.settings.by), None)
    for i, plan in enumerate(plans):
        if lead and (theirs := lead.settings.by) and not plan.settings.by:
            by = tuple(x for x in plan.sheet.columns if name_key(x) in map(name_key, theirs))
            if not by:
                others = (Answer(x, {"by": [*theirs, x]}) for x in plan.sheet.own_profiles)
                raise DoubtError(
                    f"{plan.sheet.origin}: which column is the {quoted_list(theirs)} of "
                    f"{lead.sheet.origin}? Give both as --by, or --by 'none'.",
                    [*others, *choices("by", ["none"])],
                )
            plans[i] = LogPlan(plan.sheet, plan.given.model_copy(update={"by": by}), piecemeal)
    return list(map(LogPart, plans, groups))


def _narrowed(sheets: Sequence[Sheet], given: LogSettings) -> list[LogSettings]:
    """The settings for each part. A column that they name applies to the parts that have it."""
    groups, single = messages.group_names(given.extract), [*DETAILS, "variable"]
    columns = [{name_key(x) for x in (*sheet.columns, *groups, "none")} for sheet in sheets]
    named = [x for key in COLUMNS for x in getattr(given, key) or ()]
    for name in filter(None, (*named, *given.thresholds, *(getattr(given, x) for x in single))):
        if not any(name_key(name) in x for x in columns):
            with at(origin_of(sheets)):
                raise unknown("column", name, [x for sheet in sheets for x in sheet.columns])

    def narrowed(sheet: Sheet, has: set[str]) -> LogSettings:
        lacking = (x for x in single if name_key(getattr(given, x) or "") not in has)
        own: dict[str, object] = dict.fromkeys(lacking)
        for key in (x for x in COLUMNS if getattr(given, x)):
            kept = tuple(x for x in getattr(given, key) if name_key(x) in has)
            own[key] = kept or (None if key in ("by", "state") else ())
        own["thresholds"] = {x: y for x, y in given.thresholds.items() if name_key(x) in has}
        holding = (x.values & set(map(folded, given.raised)) for x in sheet.profiles.values())
        if not (own["state"] if given.state else any(holding)):
            own |= {"raised": (), "cleared": (), "ignored": None}
        return given.model_copy(update=own)

    return list(map(narrowed, sheets, columns))


def _with_extracted(sheet: Sheet, given: LogSettings) -> tuple[Sheet, LogSettings]:
    """The sheet with what ``extract`` takes from its messages. A group named like a key sets it."""
    groups = [x for x in messages.group_names(given.extract) if x not in sheet.columns]
    lists = {x: [y for y in getattr(given, x) or () if y not in groups] for x in ("time", "event")}
    bare = LogSettings.check(lists | {"by": (), "state": (), "time_format": given.time_format})
    source = LogPlan(sheet, bare).settings.event[0]
    with at("extract"):
        found = messages.extracted(as_texts(sheet.columns[source]), given.extract)
    columns = sheet.columns | {x: found[x] for x in groups} | {source: found["event"]}
    keys: dict[str, object] = {x: (x,) for x in ("by", "state") if x in groups}
    keys |= {"event": (source,)} | ({"variable": "variable"} if "variable" in groups else {})
    unset = {x: y for x, y in keys.items() if not getattr(given, x)}
    return replace(sheet, columns=columns), given.model_copy(update=unset)


def _prefixes(parts: Sequence[LogPart]) -> list[str]:
    """For each part, its column's name if another part uses its labels for something else.

    That is so if they cover the same time, as do the repairs and the failures of ``pump 1``.
    """
    prefixes, names = [""] * len(parts), ["".join(x.plan.settings.event[:1]) for x in parts]
    spans = [(np.fmin.reduce(x.times.seconds), np.fmax.reduce(x.times.seconds)) for x in parts]
    for (i, x), (j, y) in combinations(enumerate(parts), 2):
        if x.classes and y.classes and name_key(names[i]) != name_key(names[j]):
            shared = set(map(folded, x.classes.labels)) & set(map(folded, y.classes.labels))
            if shared and spans[i][0] < spans[j][1] and spans[j][0] < spans[i][1]:
                prefixes[i], prefixes[j] = f"{names[i]} ", f"{names[j]} "
    return prefixes


def merged(parts: Sequence[LogPart], rows: Sequence[Flags]) -> UnsortedEvents:
    """The events of some rows of each part, on one scale of time."""
    own = [x.events(y) for x, y in zip(parts, rows, strict=True)]
    if len(own) == 1:
        return own[0]
    timed = [x for x, y in zip(parts, own, strict=True) if len(y.times.ticks)] or parts[:1]
    first, prefixes = timed[0].times, list(zip(own, _prefixes(parts), strict=True))
    for other in timed:
        both = f"{timed[0].sheet.origin} and {other.sheet.origin}"
        if (other.times.in_seconds, other.times.dated) != (first.in_seconds, first.dated):
            raise FourfoldError(f"{both} count time differently, and cannot be one log.")
        if other.times.zoned != first.zoned:
            raise FourfoldError(
                f"of {both}, only one states the zone of its times. Name the other's, such as "
                "--timezone 'Europe/Paris'."
            )
    per_unit = max(x.times.per_unit for x in own)
    ticks = np.concatenate([x.times.ticks * (per_unit // x.times.per_unit) for x in own])
    blanks = [(x, np.full(len(x.times.ticks), np.nan)) for x in own]
    sequences = [x.sequences for x in own if x.sequences]
    lengths = [y if x.durations is None else x.durations for x, y in blanks]
    classes = [replace(x.classes, labels=[y + z for z in x.classes.labels]) for x, y in prefixes]
    names = dict.fromkeys(y for x in own for y in x.columns)
    return UnsortedEvents(
        replace(first, ticks=ticks, known=np.ones(len(ticks), np.bool_), per_unit=per_unit),
        _merged_labels(classes),
        _merged_labels(sequences) if sequences else None,
        None if all(x.durations is None for x in own) else np.concatenate(lengths),
        {z: as_texts(concatenate([x.columns.get(z, y) for x, y in blanks])) for z in names},
        {prefix + x: y for events, prefix in prefixes for x, y in events.variables.items()},
        sum((x.left_out for x in own), Counter()),
    )


def _merged_labels(parts: Sequence[LabelColumn]) -> LabelColumn:
    columns = [TextColumn(pl.Series(x.labels, dtype=pl.String), x.codes) for x in parts]
    return read_names(concatenate_distinct(columns))
