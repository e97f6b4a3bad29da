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
from fourfold.inputs.files.cells import LabelColumn
from fourfold.inputs.files.columns import TextColumn, as_texts, concatenate_distinct
from fourfold.inputs.files.sheets import Sheet, origin_of
from fourfold.inputs.files.times import Times
from fourfold.inputs.logs import messages
from fourfold.inputs.logs.guess import GuessError, guess_log_settings
from fourfold.inputs.logs.part import LogPart, UnsortedEvents, read_names
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.logs.states import holds_states

_KEYS = ("time", "event", "by", "state")


def settings_of_parts(sheets: Sequence[Sheet], given: LogSettings) -> list[LogSettings]:
    """The settings for each part. A column that they name applies to the parts that have it."""
    if len(sheets) == 1:
        return [given]
    groups = messages.group_names(given.extract)
    columns = [{name_key(x) for x in (*sheet.columns, *groups, "none")} for sheet in sheets]
    named = [x for key in _KEYS for x in getattr(given, key) or ()]
    for name in (*named, *given.thresholds, *filter(None, [given.variable])):
        if not any(name_key(name) in x for x in columns):
            with at(origin_of(sheets)):
                raise unknown("column", name, [x for sheet in sheets for x in sheet.columns])

    def narrowed(sheet: Sheet, has: set[str]) -> LogSettings:
        own: dict[str, object] = {}
        for key in (x for x in _KEYS if getattr(given, x)):
            kept = tuple(x for x in getattr(given, key) if name_key(x) in has)
            own[key] = kept or (None if key in ("by", "state") else ())
        own["thresholds"] = {x: y for x, y in given.thresholds.items() if name_key(x) in has}
        own["variable"] = given.variable if name_key(given.variable or "") in has else None
        cells = ((name, as_texts(x)) for name, x in sheet.columns.items() if given.raised)
        own["raised"] = given.raised * any(holds_states(*x, given.raised) for x in cells)
        return given.model_copy(update=own)

    return list(map(narrowed, sheets, columns))


def guessed_part(
    sheet: Sheet, sheets: Sequence[Sheet], given: LogSettings, piecemeal: bool
) -> LogPart:
    """A part whose settings are the given ones with the guesses filled in."""
    in_classes = given.state is None and not piecemeal
    if given.extract and (given.event or not given.thresholds):
        sheet, given = _with_extracted(sheet, given)
    return LogPart(sheet, sheets, guess_log_settings(sheet, given), piecemeal, in_classes)


def _with_extracted(sheet: Sheet, given: LogSettings) -> tuple[Sheet, LogSettings]:
    """The sheet with what ``extract`` takes from its messages. A group named like a key sets it."""
    groups = [x for x in messages.group_names(given.extract) if x not in sheet.columns]
    lists = {x: [y for y in getattr(given, x) or () if y not in groups] for x in ("time", "event")}
    bare = LogSettings.check(lists | {"by": (), "state": (), "time_format": given.time_format})
    source = guess_log_settings(sheet, bare).event[0]
    with at("extract"):
        found = messages.extracted(as_texts(sheet.columns[source]), given.extract)
    columns = sheet.columns | {x: found[x] for x in groups} | {source: found["event"]}
    keys: dict[str, object] = {x: (x,) for x in ("by", "state") if x in groups}
    keys |= {"event": (source,)} | ({"variable": "variable"} if "variable" in groups else {})
    unset = {x: y for x, y in keys.items() if not getattr(given, x)}
    return replace(sheet, columns=columns), given.model_copy(update=unset)


def with_common_sequences(parts: Sequence[LogPart]) -> list[LogPart]:
    """The parts, all divided by the same devices or cases if one of them is."""
    lead = next((x for x in parts if x.settings.by), None)
    found = []
    for part in parts:
        if lead and not part.settings.by:
            wanted = list(map(name_key, lead.settings.by or ()))
            by = tuple(x for x in part.sheet.columns if name_key(x) in wanted)
            if not by:
                theirs = f"{quoted_list(lead.settings.by or ())} of {lead.sheet.origin}"
                cause = f"which column is the {theirs}? Give both as --by, or --by 'none'."
                raise GuessError(f"{part.sheet.origin}: {cause}", "by")
            part = replace(part, settings=part.settings.model_copy(update={"by": by}))
        found.append(part)
    return found


def class_prefixes(parts: Sequence[LogPart]) -> list[str]:
    """For each part, its column's name if another part uses its labels for something else.

    That is so if they cover the same time, as do the repairs and the failures of ``pump 1``.
    """

    def span(times: Times) -> tuple[float, float]:
        known = times.ticks[times.known] / times.per_unit
        return known.min(initial=np.inf), known.max(initial=-np.inf)

    prefixes = [""] * len(parts)
    for (i, x), (j, y) in combinations(enumerate(parts), 2):
        if not (x.classes and y.classes) or name_key(x.settings.event[0]) == name_key(
            y.settings.event[0]
        ):
            continue
        (start, end), (other_start, other_end) = span(x.times), span(y.times)
        shared = set(map(folded, x.classes.labels)) & set(map(folded, y.classes.labels))
        if shared and start < other_end and other_start < end:
            prefixes[i], prefixes[j] = f"{x.settings.event[0]} ", f"{y.settings.event[0]} "
    return prefixes


def merged(
    parts: Sequence[UnsortedEvents], prefixes: Sequence[str], origins: Sequence[str]
) -> UnsortedEvents:
    """The events of all parts, on one scale of time."""
    if len(parts) == 1:
        return parts[0]
    timed = [
        (x.times, origin) for x, origin in zip(parts, origins, strict=True) if len(x.times.ticks)
    ]
    first, origin = timed[0] if timed else (parts[0].times, origins[0])
    for times, other in timed:
        if (times.in_seconds, times.dated) != (first.in_seconds, first.dated):
            raise FourfoldError(
                f"{origin} and {other} count time differently, and cannot be one log."
            )
        if times.zoned != first.zoned:
            raise FourfoldError(
                f"of {origin} and {other}, only one states the zone of its times. Name the "
                "other's, such as --timezone 'Europe/Paris'."
            )
    per_unit = max(x.times.per_unit for x in parts)
    ticks = np.concatenate([x.times.ticks * (per_unit // x.times.per_unit) for x in parts])
    classes = [
        LabelColumn([prefix + label for label in x.classes.labels], x.classes.codes)
        for x, prefix in zip(parts, prefixes, strict=True)
    ]
    sequences = [x.sequences for x in parts if x.sequences]
    return UnsortedEvents(
        replace(first, ticks=ticks, known=np.ones(len(ticks), np.bool_), per_unit=per_unit),
        _merged_labels(classes),
        _merged_labels(sequences) if sequences else None,
        {
            prefix + k: v
            for x, prefix in zip(parts, prefixes, strict=True)
            for k, v in x.variables.items()
        },
        sum((x.left_out for x in parts), Counter()),
        np.concatenate([x.rows for x in parts]),
    )


def _merged_labels(parts: Sequence[LabelColumn]) -> LabelColumn:
    columns = [TextColumn(pl.Series(x.labels, dtype=pl.String), x.codes) for x in parts]
    return read_names(concatenate_distinct(columns))
