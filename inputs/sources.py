"""What shape a sheet has, and the plan that makes it a table with a row for each case."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.baskets.reader import holds_baskets
from fourfold.inputs.files.columns import QUICK_LOOK, filled_rows, first_of_each, gather
from fourfold.inputs.files.doubts import Answer, DoubtError
from fourfold.inputs.files.folders import sheets_within, without_overlap
from fourfold.inputs.files.headings import words_of
from fourfold.inputs.files.layout import BasketsError
from fourfold.inputs.files.profiles import LATER, long_columns, time_choices
from fourfold.inputs.files.sheets import Sheet, Source, origin_of
from fourfold.inputs.files.stacking import alike_sheets, locate_errors, read_sheets
from fourfold.inputs.files.times import as_column, read_times
from fourfold.inputs.logs.checks import is_log
from fourfold.inputs.logs.plan import EmptyEventsError, LogPlan
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.long.pivot import TAG_AND_VALUE, readings, row_times, time_columns, widened
from fourfold.inputs.tables.joins import joined
from fourfold.inputs.tables.settings import TableSettings
from fourfold.runtime.progress import log

_AS_THEY_ARE = Answer("Mine the rows as they are", {"wide": True})
_APART = 0.25
"""The share of the pairs of columns that may never meet. A few exclude each other by nature."""


def kind_of(sheet: Sheet) -> str:
    """What a sheet holds: "table", "long", "baskets" or "log". All commands go by this."""
    own = sheet.own_profiles
    if holds_baskets(sheet):
        return "baskets"
    try:
        named = any(x.named("event", "message", "fault", "code") for x in own.values())
        if (named or len(own) <= 3 or time_choices(own)) and is_log(LogPlan(sheet, LogSettings())):
            return "log"
    except FourfoldError as error:
        if isinstance(error, EmptyEventsError):
            return "log"
    return "long" if long_columns(own) else "table"


def table_sheets(
    sources: "Sequence[Source | Sheet]",
    settings: TableSettings,
    lookups: Sequence[Sheet] = (),
    wanted: Collection[str] = (),
    keep: Sequence[str] = (),
    time: Sequence[str] = (),
) -> list[Sheet]:
    """Sheets with a row for each case. A long table or baskets must have been declared.

    ``wanted`` are the columns that the user asks about, and ``keep`` those that tell rows apart.
    """
    how = settings.sheet, settings.header, settings.encoding
    sheets = without_overlap(read_sheets(sources, *how))
    if not (settings.long or settings.wide) and (settings.grid or _timed_pairs(sheets[0])):
        sheets = [y for x in sheets for y in _as_readings(x, settings, [*keep, *time])]
        settings = settings.model_copy(update={"long": TAG_AND_VALUE})
    if settings.dates:
        times = [row_times([x], x, time_columns(x, settings, time), settings) for x in sheets]
        sheets = sheets_within(sheets, times, settings.dates, settings.timezone)
    if settings.long:
        sheets = [widened(x, settings, keep, time) for x in alike_sheets(sheets)]
    elif settings.timezone:
        raise FourfoldError("'timezone' is for a long table. Give --long TAG VALUE.")
    else:
        for sheet in sheets:
            _refuse_other_shapes(sheet, settings, set(map(name_key, wanted)))
        sheets = [_with_plain_dates(_with_records_filled(x, settings), settings) for x in sheets]
        if not settings.wide:
            _refuse_columns_apart(sheets)
    return [joined(x, lookups, settings.key) for x in sheets]


def read_lookups(sources: Sequence[Source], encoding: str | None) -> list[Sheet]:
    """The tables that are to be joined."""
    return read_sheets(sources, encoding=encoding)


def refuse_with_baskets(**keys: object) -> None:
    """Refuse the first of some keys that is set."""
    for key in (x for x, value in keys.items() if value):
        raise FourfoldError(f"{key!r} is for tables, and not for baskets.")


def record_of(sheet: Sheet) -> str | None:
    """The column of records, if most have further rows that lack what their first row tells."""
    gappy = [x.column for x in sheet.profiles.values() if 0 < x.filled <= 0.5]
    for key in (x for x in sheet.profiles.values() if gappy and x.named("id", "device", "record")):
        if key.filled == 1 and 1 < key.distinct <= len(sheet) / 2:
            later = first_of_each(key.column, key.cells.codes)[0] != np.arange(len(sheet))
            filled = map(filled_rows, gappy)
            if any(2 * x.sum() > key.distinct and not x[later].any() for x in filled):
                return key.name
    return None


def _with_records_filled(sheet: Sheet, settings: TableSettings) -> Sheet:
    name = settings.record or (None if settings.wide else record_of(sheet))
    if not name or name == "none":
        return sheet
    with at(f"{sheet.origin}: record"):
        key = sheet.profiles[find_column(name, sheet.columns)]
    first, held = first_of_each(key.column, key.cells.codes)[0], {}
    for own in (x for x in sheet.profiles.values() if 0 < x.filled < 1):
        filled = filled_rows(own.column)
        # A name that each record has for itself would pass for a label, were it repeated.
        is_name = own.kind != "number" and own.distinct == filled.sum()
        if not (is_name or filled[first != np.arange(len(sheet))].any()):
            held[own.name] = gather(own.column, first)
    if held:
        told = "%s: the first row of each %r holds for its others in %s."
        log.warning(told, sheet.origin, name, quoted_list(held))
    return replace(sheet, columns=sheet.columns | held)


def _timed_pairs(sheet: Sheet) -> dict[str, tuple[str, str]]:
    """By tag, the columns of its times and values, if each tag has a time of its own before it.

    The two names then begin alike, or all times have one name but for a number.
    """
    own = list(sheet.profiles.values())
    pairs = list(zip(own[::2], own[1::2], strict=False)) if len(own) % 2 == 0 < len(own) - 2 else []
    if any(x.kind != "moment" or y.kind != "number" or x.named(*LATER) for x, y in pairs):
        return {}
    starts = (re.match(r"(.+)[ _.-].*\n\1([ _.-].*)?$", f"{x.name}\n{y.name}") for x, y in pairs)
    if len(tags := list(dict.fromkeys(x[1] for x in starts if x))) < len(pairs):
        alike = len({tuple(words_of(x.name)) for x, _ in pairs}) == 1
        tags = [y.name for _, y in pairs if alike]
    return {tag: (x.name, y.name) for tag, (x, y) in zip(tags, pairs, strict=False)}


def _as_readings(sheet: Sheet, own: TableSettings, keep: Sequence[str]) -> list[Sheet]:
    """A long table for each column, or for each pair of a time and a value."""
    if pairs := _timed_pairs(sheet):
        log.warning("%s: joined the tags by time, since each has its own.", sheet.origin)
        return [readings(sheet, tag, y, {"time": x}) for tag, (x, y) in pairs.items()]
    keep = [*keep, *time_columns(sheet, own)]
    keys = {x: x for x, y in sheet.profiles.items() if x in keep or y.named("device")}
    return [readings(sheet, x, x, keys) for x in sheet.columns if x not in keys]


def _refuse_other_shapes(sheet: Sheet, settings: TableSettings, wanted: set[str]) -> None:
    found = settings.long is None and not settings.wide and long_columns(sheet.own_profiles)
    if found and not wanted & set(map(name_key, found)):
        raise DoubtError(
            f"{sheet.origin}: this looks like a long table, with a row for each reading. Give "
            f"--long {found[0]!r} {found[1]!r} for a column for each tag, or --wide to mine its "
            "rows as they are.",
            [Answer("A column for each tag", {"long": list(found)}, likely=True), _AS_THEY_ARE],
        )
    if settings.baskets is None and holds_baskets(sheet):
        raise BasketsError(
            f"{sheet.origin}: this looks like baskets of items. Give --baskets, or --no-baskets "
            "to mine it as a table.",
            Answer("A table", {"baskets": False}),
        )


def _refuse_columns_apart(sheets: Sequence[Sheet]) -> None:
    """Ask if many columns never share a row, since nothing could then be found between them."""
    names = {name_key(x): x for sheet in sheets for x in sheet.columns}
    step, parts = sum(map(len, sheets)) // QUICK_LOOK | 1, []
    for sheet in sheets:
        own = {name_key(name): filled_rows(x)[::step] for name, x in sheet.columns.items()}
        parts.append([own.get(x, np.zeros(len(sheet.lines[::step]), np.bool_)) for x in names])
    filled = np.hstack(parts)
    gappy = filled[places := np.flatnonzero(~filled.all(axis=1))].astype(np.float32)
    expected = np.outer(gappy.sum(axis=1), gappy.mean(axis=1))
    apart = np.argwhere((gappy @ gappy.T == 0) & (expected >= FEWEST))
    if len(apart) > _APART * len(names) * (len(names) - 1):
        pair, first = (list(names.values())[places[i]] for i in apart[0]), sheets[0].profiles
        grids = ("1s", "1min", "10min", "1h", "1d") if time_choices(first) else ()
        answers = [Answer(f"Join them by time, in steps of {x}", {"grid": x}) for x in grids]
        for x in (x for x in first if first[x].filled == 1 and not first[x].holds_times):
            answers.append(Answer(f"The first row of each {x} holds for all", {"record": x}))
        raise DoubtError(
            f"{origin_of(sheets)}: many columns never share a row, such as {quoted_list(pair)}. "
            "To join readings by their times, give --grid TIME. If a record's first row holds for "
            "its others, give --record COLUMN. To mine the rows as they are, give --wide.",
            [*answers, _AS_THEY_ARE],
        )


def _with_plain_dates(sheet: Sheet, own: TableSettings) -> Sheet:
    """The sheet with its dates in ISO's form, if the settings say how to read them."""
    if not (own.date_order or own.time_format):
        return sheet
    names = [name for name, x in sheet.profiles.items() if x.kind in ("moment", "date")]
    columns = {}
    for name in time_columns(sheet, own)[:1] if own.time_format else names:
        with locate_errors([sheet], [name]):
            times = read_times([sheet.columns[name]], own.date_order, form=own.time_format)
        columns[name] = as_column(times)
    return replace(sheet, columns=sheet.columns | columns)
