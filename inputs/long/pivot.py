"""Long tables, with a row for each reading of a tag, turned into a column for each tag."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, at, pluralize, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.cells import read_labels
from fourfold.inputs.files.columns import TextColumn, as_texts, filled_rows, gather
from fourfold.inputs.files.doubts import DoubtError, choices
from fourfold.inputs.files.headings import is_named
from fourfold.inputs.files.profiles import time_choices
from fourfold.inputs.files.records import check_cells
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.stacking import end_to_end, locate_errors
from fourfold.inputs.files.times import Times, as_column, from_numbers, read_times
from fourfold.inputs.logs.durations import format_duration, read_duration, require_seconds
from fourfold.inputs.long.grid import TimeGrid, find_grid
from fourfold.inputs.tables.settings import TableSettings
from fourfold.runtime.arrays import Codes, Flags, grouped
from fourfold.runtime.progress import log

_QUALITY = re.compile(r"(?i)(.*[ _.])?(quality|status|validity)([ _]?code)?")
_BAD = r"(?i)^\s*(bad|invalid|uncertain|questionable|error)"
_OPC_GOOD = 192
"""The quality code "good" of OPC Data Access, 0xC0. Lower codes are bad or uncertain."""

TAG_AND_VALUE = ("the tag", "the value")
"""The columns that ``readings`` makes."""


def widened(
    sheets: Sequence[Sheet],
    settings: TableSettings,
    keep: Sequence[str] = (),
    time: Sequence[str] = (),
) -> Sheet:
    """One table of the readings in some sheets with the same columns.

    It has a row for each time and device. ``keep`` names further columns that tell rows apart.
    """
    sheet = end_to_end(sheets)
    with at(sheet.origin):
        tag, value = (find_column(x, sheet.columns) for x in settings.long or ())
        time = time_columns(sheet, settings, time)
        free = [x for x in sheet.columns if x not in (tag, value, *time, *sheet.added)]
        named = set(map(name_key, keep))
    with locate_errors(sheets, [tag]):
        tags = read_labels(as_texts(sheet.columns[tag]), names=True)
    keys = [x for x in free if name_key(x) in named or _is_key(x, sheet, tags.codes, time)]
    if not (time or keys):
        raise FourfoldError(f"{sheet.origin}: a long table needs a column of times, or of cases.")
    times = row_times(sheets, sheet, time, settings)
    quality = [x for x in free if _QUALITY.fullmatch(x) and x not in keys]
    good = _good_rows(sheet, quality)
    _note(sheet, "rows that have no time or no tag", ~times.known | (tags.codes < 0))
    _note(sheet, "readings of bad quality", ~good)
    if others := [x for x in free if x not in (*keys, *quality)]:
        log.warning("%s: of a long table, %s is not used.", sheet.origin, quoted_list(others))
    stray = times.strays() & (not settings.dates)
    _note(sheet, "rows that lie far in time from all others", stray)
    rows = np.flatnonzero(times.known & (tags.codes >= 0) & good & ~stray)
    if not len(rows):
        raise FourfoldError(f"{sheet.origin}: no row has a time, a tag and a good reading.")
    unit = _numbered([as_texts(sheet.columns[x]).codes[rows] for x in keys], len(rows))
    ticks, codes = times.ticks[rows], tags.codes[rows]
    grid = _grid(sheet, times, ticks, unit, codes, settings)
    moments = grid.nearest(ticks) if grid else ticks
    place = _numbered([unit, moments], len(rows))
    first = np.zeros(place.max() + 1, np.int64)
    first[place[::-1]] = np.arange(len(rows))[::-1]
    with at(sheet.origin):
        check_cells(len(first), len(tags.labels))
    columns = {x: gather(sheet.columns[x], rows[first]) for x in keys}
    if time:
        own = replace(times, ticks=moments[first], known=np.ones(len(first), np.bool_))
        columns = {" ".join(time): as_column(own)} | columns
    repeated, taken = 0, set(map(name_key, columns))
    for own_rows in sorted(grouped(codes), key=lambda x: folded(tags.labels[codes[x[0]]])):
        # Of several readings for one cell, the nearest is written last, and so stays.
        distance = ticks[own_rows] - moments[own_rows]
        own_rows = own_rows[np.lexsort((distance, -np.abs(distance)))]
        source = np.full(len(first), -1)
        source[place[own_rows]] = rows[own_rows]
        repeated += len(own_rows) - int(np.count_nonzero(source >= 0))
        name = tags.labels[codes[own_rows[0]]]
        columns[name + f" {value}" * (name_key(name) in taken)] = gather(
            sheet.columns[value], source
        )
    if repeated and not grid:
        _refuse_or_note_repeats(sheet, repeated, len(rows), others)
    return Sheet(sheet.origin, columns, sheet.lines[rows[first]], f"the row of {sheet.line_word}")


def readings(sheet: Sheet, tag: str, value: str, keys: Mapping[str, str]) -> Sheet:
    """One column as a long table, with the columns of some ``keys`` under new names."""
    tags = TextColumn(pl.Series([tag]), np.zeros(len(sheet), np.int32))
    own = dict(zip(TAG_AND_VALUE, (tags, sheet.columns[value]), strict=True))
    columns = {x: sheet.columns[y] for x, y in keys.items()} | own
    return replace(sheet, columns=columns).take(filled_rows(sheet.columns[value]))


def time_columns(sheet: Sheet, settings: TableSettings, given: Sequence[str] = ()) -> Sequence[str]:
    """Those of the given columns that a sheet has, or else the likeliest, if it has any."""
    taken = set(map(name_key, settings.long or ()))
    free = {x: y for x, y in sheet.own_profiles.items() if name_key(x) not in taken}
    found = [x for name in given for x in free if name_key(x) == name_key(name)]
    return found or next(iter(time_choices(free, bool(settings.time_format))), ())


def row_times(
    sheets: Sequence[Sheet], sheet: Sheet, names: Sequence[str], own: TableSettings
) -> Times:
    if not names:
        return from_numbers(np.zeros(len(sheet)))
    with locate_errors(sheets, names):
        columns = [sheet.columns[x] for x in names]
        times = read_times(columns, own.date_order, own.timezone, form=own.time_format)
        times.check_clock()
    for note in times.notes:
        log.warning("%s: %s", sheet.origin, note)
    return times


def _is_key(name: str, sheet: Sheet, tags: Codes, time: Sequence[str]) -> bool:
    """Whether a column names devices or cases that have the same tags."""
    is_place = is_named(name, "device", "place") and not re.fullmatch(r"(?i)(eng\w*.)?units?", name)
    if time and not is_place:
        return False
    pairs = _numbered([tags, as_texts(sheet.columns[name]).codes], len(tags)).max() + 1
    return bool(pairs >= 1.5 * (tags.max() + 1)) and not _QUALITY.fullmatch(name)


def _numbered(keys: Sequence[Codes], rows: int) -> Codes:
    """For each row, the rank of its keys among the distinct ones."""
    ranks: Codes = np.zeros(rows, np.int64)
    for key in keys:
        own = pl.Series(key).rank("dense").cast(pl.Int64) - 1
        own = (own + ranks * rows).rank("dense").cast(pl.Int64) - 1 if ranks.any() else own
        ranks = own.to_numpy()
    return ranks


def _good_rows(sheet: Sheet, quality: Sequence[str]) -> Flags:
    """The rows that no column of quality marks as bad, in words or by OPC's numbers."""
    good = np.ones(len(sheet), np.bool_)
    for column in (as_texts(sheet.columns[x]) for x in quality):
        numbers = column.texts.str.strip_chars().cast(pl.Float64, strict=False)
        bad = column.texts.str.contains(_BAD) | (
            (numbers < _OPC_GOOD) & (numbers == _OPC_GOOD).any()
        )
        good &= ~np.append(bad.fill_null(False).to_numpy(), False)[column.codes]
    return good


def _grid(
    sheet: Sheet, times: Times, ticks: Codes, unit: Codes, tags: Codes, settings: TableSettings
) -> TimeGrid | None:
    step = None
    if settings.grid:
        with at(f"{sheet.origin}: grid"):
            require_seconds(asked := read_duration(settings.grid), times.in_seconds)
        step = max(1, round(asked * times.per_unit))
    series = unit * (tags.max() + 1) + tags
    grid = find_grid(ticks, series, unit, step, times.per_unit if times.in_seconds else None)
    if grid:
        log.warning(
            "%s: put the readings on a grid of %s. Each cell has the nearest one, or none.",
            sheet.origin,
            format_duration(grid.step / times.per_unit, times.in_seconds),
        )
    return grid


def _note(sheet: Sheet, what: str, rows: Flags) -> None:
    if rows.any():
        log.warning("%s: left out the %s: %s.", sheet.origin, what, f"{np.count_nonzero(rows):,}")


def _refuse_or_note_repeats(sheet: Sheet, repeated: int, rows: int, others: Sequence[str]) -> None:
    if repeated > rows / 3 and others:
        raise DoubtError(
            f"{sheet.origin}: {repeated / rows:.0%} of the readings repeat a tag and a time. If "
            f"one of {quoted_list(others)} tells them apart, give it as --by.",
            choices("by", others),
        )
    told = pluralize(repeated, "reading")
    log.warning("%s: where a tag and a time repeat, the last counts: %s fewer.", sheet.origin, told)
