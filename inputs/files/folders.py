"""A folder or a glob as one source: its files, the rows that they share, and a window of dates."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.moments import DAY, MICROSECONDS, moment_text, parse_moment
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.columns import Column, TextColumn
from fourfold.inputs.files.doubts import Answer, DoubtError
from fourfold.inputs.files.packages import PACKAGES
from fourfold.inputs.files.profiles import Profile, time_choices
from fourfold.inputs.files.sheets import PARQUET, SPREADSHEETS, Sheet, origin_of, suffix_of
from fourfold.inputs.files.times import Times, is_calendar_count
from fourfold.inputs.files.zones import local_to_utc
from fourfold.runtime.arrays import Flags
from fourfold.runtime.progress import log

_DATA = {*SPREADSHEETS, *PARQUET, *PACKAGES, ".db", ".sqlite", ".sqlite3", ".xes", ".arff"}
_DATA |= {".csv", ".tsv", ".txt", ".dat", ".data", ".prn", ".log", ".json", ".jsonl", ".ndjson"}
"""The extensions of the files that a folder stands for. A glob may name any."""
_NO_DATA = re.compile(r"(?i)[.~]|(readme|licen[cs]e|knowledge)\b")
"""Hidden files, a spreadsheet's locks, and the texts that usually lie beside data."""


def files_of(sources: Iterable[Any], quiet: bool = False) -> list[Any]:
    """The sources with each folder and glob replaced by its files, in the order of their names."""
    found = []
    for source in sources:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if path and os.path.isdir(path):  # noqa: PTH112  # It raises no error for an odd name.
            files = [x for x in path.iterdir() if x.is_file() and not _NO_DATA.match(x.name)]
            found += _some(path, [x for x in files if suffix_of(x) in _DATA])
            others = sorted(x.name for x in files if suffix_of(x) not in (*_DATA, ".toml"))
            if others and not quiet:
                log.warning("%s: left out %s. A glob can name any file.", path, quoted_list(others))
        elif path and re.search(r"[*?]", str(path)) and not os.path.lexists(path):
            matches = glob.glob(str(path).replace("[", "[[]"), recursive=True)  # noqa: PTH207
            found += _some(path, [x for x in map(Path, matches) if x.is_file()])
        else:
            found.append(source)
    return found


def _some(source: Path, files: list[Path]) -> list[Path]:
    if not files:
        raise FourfoldError(f"{source}: found no files of data here.")
    return sorted(files, key=lambda x: re.sub(r"\d+", lambda y: y[0].zfill(20), str(x)))


def without_overlap(sheets: Sequence[Sheet]) -> list[Sheet]:
    """The sheets without the rows that an earlier one has too, apart from a row's number.

    Only rows with a time can be told to be the same. Others may be alike by chance.
    """
    found, seen = [], dict[frozenset[str], pl.Series]()
    for sheet in sheets:
        profiles = sheet.own_profiles if sheets[1:] else {}
        if any(_is_dated(profiles[x[0]]) for x in time_choices(profiles)):
            own = {
                name_key(x): _hashes(y.column) for x, y in profiles.items() if not _counts_rows(y)
            }
            rows = pl.DataFrame(dict(sorted(own.items()))).hash_rows()
            earlier = seen.get(frozenset(own), rows.clear())
            sheet = sheet.take(~rows.is_in(earlier.implode()).to_numpy())
            seen[frozenset(own)] = earlier.append(rows)
        found.append(sheet)
    if shared := sum(map(len, sheets)) - sum(map(len, found)):
        told = "%s: counted once the rows that several files have: %s fewer."
        log.warning(told, origin_of(sheets), f"{shared:,}")
    return [x for x in found if len(x)] or found[:1]


def _is_dated(profile: Profile) -> bool:
    return (
        is_calendar_count(profile.column) if profile.kind == "number" else profile.kind != "clock"
    )


def _counts_rows(profile: Profile) -> bool:
    if profile.kind != "number" or profile.named("time", "date") or len(profile.column) < 3:
        return False
    numbers = _numbers(profile.column).head(1000).to_numpy()
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def _numbers(column: Column) -> pl.Series:
    if not isinstance(column, TextColumn):
        return pl.Series(column).fill_nan(None)
    numbers = column.texts.str.strip_chars().cast(pl.Float64, strict=False)
    return numbers.extend_constant(None, 1).gather(column.codes)


def _hashes(column: Column) -> pl.Series:
    """One for each cell. A number has the same whether it was read as a number or as text."""
    numbers = _numbers(column)
    if not isinstance(column, TextColumn):
        return numbers.hash()
    texts = column.texts.hash().extend_constant(0, 1).gather(column.codes)
    is_exact = (numbers.abs() < 2**53).fill_null(False) | pl.Series(column.codes < 0)
    return numbers.hash().zip_with(is_exact, texts)


def within(times: Times, dates: Sequence[str], zone: str | None) -> Flags:
    """The rows from one date to another, both included. An empty one leaves that side open."""
    if not times.dated:
        raise FourfoldError("'dates' needs a column of dates.")
    first, last = (parse_moment(x) if x else np.nan for x in dates)
    ends = np.array([first, last + (DAY if len(dates[1]) == 10 else 1 / MICROSECONDS)])
    if zone and (given := ~np.isnan(ends)).any():
        ticks = np.rint(ends[given] * MICROSECONDS).astype(np.int64)
        ends[given] = local_to_utc(ticks, zone, np.zeros(2, np.int64))[0] / MICROSECONDS
    seconds = times.seconds
    return np.asarray(times.known & ~(seconds < ends[0]) & ~(seconds >= ends[1]))


def refuse_empty_window(origin: str, times: Iterable[Times]) -> None:
    seconds = np.concatenate([x.seconds for x in times])
    first, last = (moment_text(float(x(seconds))) for x in (np.nanmin, np.nanmax))
    raise DoubtError(
        f"{origin}: no row lies within the dates. The rows go from {first} to {last}.",
        [Answer("Read all rows", {"dates": []})],
    )


def sheets_within(
    sheets: Sequence[Sheet], times: Sequence[Times], dates: Sequence[str], zone: str | None
) -> list[Sheet]:
    with at(origin := origin_of(sheets)):
        rows = [within(x, dates, zone) for x in times]
    if not any(x.any() for x in rows):
        refuse_empty_window(origin, times)
    if outside := sum(np.count_nonzero(~x) for x in rows):
        log.warning("%s: left out the rows that lie outside the dates: %s.", origin, f"{outside:,}")
    return [x.take(y) for x, y in zip(sheets, rows, strict=True) if y.any()]
