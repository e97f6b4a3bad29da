"""Columns as they were read: numbers, or texts that are yet to be understood."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from fourfold.runtime.arrays import Codes, Flags, Floats, equal_to_earlier
from fourfold.runtime.tallies import numbered, ranked, recoded

FEW_VALUES = 10
"""Up to so many distinct numbers are a scale, such as grades or ratings, and not measurements."""
FEW_LABELS = 50
"""A column with more labels names things, and is no state or context to be listed one by one."""
MAX_CATEGORIES = 1000
"""The most labels of a categorical column. A cross-table of two then has a million cells."""
QUICK_LOOK = 2**12
"""The rows sampled where every column is examined in turn, since a table may have a thousand."""
FEW_TEXTS = 200
"""Python scans so many texts in less time than a call into polars takes."""


@dataclass(frozen=True)
class TextColumn:
    """A dictionary-encoded column: each row's position in a list of texts, or -1 if empty.

    Work on cells is done once for each text, not once for each row.
    """

    texts: pl.Series
    codes: Codes
    ordered: bool = False
    """Whether the source says that the texts are in a meaningful order."""
    semicolons: bool = False
    """Whether the separator was a semicolon, as in locales where a point marks thousands."""
    points: bool = False
    """Whether the file has decimal points in columns that were read as numbers."""
    declared: bool = False
    """Whether the format says that these are labels, so that none is a number or missing."""

    def __len__(self) -> int:
        return len(self.codes)


Column: TypeAlias = TextColumn | Floats
SomeColumn = TypeVar("SomeColumn", TextColumn, Floats, Column)


def from_polars(series: pl.Series) -> Column:
    if isinstance(series.dtype, pl.Enum):
        return TextColumn(series.dtype.categories, _enum_codes(series), ordered=True)
    if series.dtype == pl.Float64 or series.dtype.is_integer():
        numbers = series.cast(pl.Float64).to_numpy()
        if series.dtype == pl.Float64 or not (np.abs(numbers) > 2**53).any():
            return numbers
    if series.dtype == pl.List(pl.String):
        lists = (x if x is None else json.dumps(x, ensure_ascii=False) for x in series.to_list())
        series = pl.Series(list(lists), dtype=pl.String)
    elif series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        series = pl.Series(
            [None if x is None else str(x) for x in series.to_list()], dtype=pl.String
        )
    elif series.dtype == pl.Duration:
        return (series.dt.total_microseconds() / 1e6).to_numpy()
    return from_strings(series.cast(pl.String))


def from_strings(series: pl.Series) -> TextColumn:
    """A series, dictionary-encoded."""
    if 2 * series.head(10_000).n_unique() > min(len(series), 10_000) > 5_000:
        return _encode_runs(series) if series.is_sorted() else _encode_by_sorting(series)
    texts = series.drop_nulls().unique().sort()
    return TextColumn(texts, _enum_codes(series.cast(pl.Enum(texts))))


def _encode_runs(series: pl.Series) -> TextColumn:
    """A series in which equal texts are neighbours, as a log's times are."""
    fresh, filled = series.ne_missing(series.shift()), series.is_not_null().to_numpy()
    codes = np.where(filled, fresh.to_numpy().cumsum(dtype=np.int32) - 1, -1)
    return TextColumn(series.filter(fresh).drop_nulls(), codes)


def _encode_by_sorting(series: pl.Series) -> TextColumn:
    """A series encoded by sorting its hashes, which is quickest where values hardly repeat.

    The texts keep the order in which they first appear, and only repeats are compared.
    """
    series = series.rechunk()
    repeats, firsts = equal_to_earlier(series.hash().to_numpy())
    differs = series.gather(repeats).ne_missing(series.gather(firsts)).to_numpy()
    strays, seen = repeats[differs], dict[str, int]()  # They share only a part of their hash.
    firsts[differs] = list(map(seen.setdefault, series.gather(strays), strays.tolist()))
    filled = series.is_not_null().to_numpy()
    fresh = filled.copy()
    fresh[repeats] &= repeats == firsts
    codes = np.where(filled, fresh.cumsum(dtype=np.int32) - 1, -1)
    codes[repeats] = codes[firsts]
    return TextColumn(series.filter(fresh), codes)


def _enum_codes(series: pl.Series) -> Codes:
    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def from_pandas(series: Any) -> Column:
    if series.dtype.kind == "m":
        series = series.dt.total_seconds()
    if series.dtype.kind in "iuf" and isinstance(series.dtype, np.dtype):
        return from_polars(pl.Series(series.to_numpy()))
    ordered = bool(getattr(series.dtype, "ordered", False))
    if ordered:
        codes, values = series.cat.codes.to_numpy(), series.cat.categories
    elif len(series) > 4 * MAX_CATEGORIES and (
        series.dtype == object or getattr(series.dtype, "storage", None) == "python"
    ):
        codes, values = _factorize_objects(series)
    else:
        codes, values = series.factorize()
    texts = pl.Series(list(map(str, values.tolist())), dtype=pl.String)
    return TextColumn(texts, codes.astype(np.int32, copy=False), ordered)


def _factorize_objects(series: Any) -> tuple[Codes, Any]:
    """Equal cells are mostly the same object, and addresses are quicker to hash than texts."""
    import pandas  # Whoever has one of its frames has imported it.

    cells = np.ascontiguousarray(series.array)
    if not (found := numbered(np.frombuffer(cells.data, np.uint64), MAX_CATEGORIES)):
        return series.factorize()  # type: ignore[no-any-return]
    rows, firsts = found
    codes, distinct = pandas.factorize(cells[firsts])
    is_same = len(distinct) == len(firsts)
    return rows if is_same else recoded(rows, codes.astype(np.int32)), distinct


def as_texts(column: Column) -> TextColumn:
    if isinstance(column, TextColumn):
        return column
    values, codes = ranked(column)
    texts = pl.Series(values).cast(pl.String).str.strip_suffix(".0")
    return TextColumn(texts, codes.astype(np.int32, copy=False))


def concatenate(columns: Sequence[Column]) -> Column:
    """The columns joined end to end: as numbers if all are, and else as texts."""
    if len(columns) == 1:
        return columns[0]
    numbers = [column for column in columns if not isinstance(column, TextColumn)]
    if len(numbers) == len(columns):
        return np.concatenate(numbers)
    return concatenate_distinct(list(map(as_texts, columns)))


def concatenate_distinct(parts: Sequence[TextColumn]) -> TextColumn:
    """The columns joined end to end, with each text listed once."""
    found = from_strings(pl.concat([pl.Series(dtype=pl.String), *(x.texts for x in parts)]))
    small = found.codes.astype(np.int16) if len(found.texts) < 2**15 - 1 else found.codes
    recodes = np.split(small, np.cumsum([len(x.texts) for x in parts], dtype=np.int64))
    codes = [
        recoded(y.codes, np.pad(x, (0, 1), constant_values=-1))
        for x, y in zip(recodes, parts, strict=False)
    ]
    marks = {x: any(getattr(y, x) for y in parts) for x in ("semicolons", "points", "declared")}
    return TextColumn(found.texts, np.concatenate([small[:0], *codes]), **marks)


def take(column: SomeColumn, rows: Flags | Codes) -> SomeColumn:
    """Some of the rows, without the texts that only the others hold."""
    if not isinstance(column, TextColumn):
        return column[rows]
    codes, used = column.codes[rows], np.zeros(len(column.texts) + 1, np.bool_)
    used[codes] = True
    recode = np.cumsum(used, dtype=np.int32) - 1
    recode[-1] = -1
    return replace(column, texts=column.texts.filter(used[:-1]), codes=recode[codes])


def has_text(column: TextColumn, pattern: str) -> bool:
    """Whether a regular expression is found in any of the texts."""
    if len(column.texts) > FEW_TEXTS:
        return bool(column.texts.str.contains(pattern).any())
    return any(map(re.compile(pattern).search, column.texts.to_list()))


def some_texts(column: TextColumn, most: int) -> list[str]:
    """At most so many of the texts, evenly spread."""
    step = len(column.texts) // most + 1
    few = len(column.texts) <= FEW_TEXTS
    return column.texts.to_list()[::step] if few else column.texts.gather_every(step).to_list()


def distinct_count(column: TextColumn) -> int:
    """How many of the texts occur."""
    used = np.zeros(len(column.texts) + 1, np.bool_)
    used[column.codes] = True
    return int(np.count_nonzero(used[:-1]))


def gather(column: Column, rows: Codes) -> Column:
    """As ``take``, but with an empty cell for the position -1."""
    if not isinstance(column, TextColumn):
        return np.where(rows < 0, np.nan, column[rows])
    codes = np.where(rows < 0, -1, column.codes[rows])
    used, places = np.unique(np.append(codes, -1), return_inverse=True)
    texts = column.texts.gather(used[1:])
    return replace(column, texts=texts, codes=(places[:-1] - 1).astype(np.int32))


def filled_rows(column: Column, rows: slice = slice(None)) -> Flags:
    return column.codes[rows] >= 0 if isinstance(column, TextColumn) else ~np.isnan(column[rows])


def respelt(column: TextColumn, texts: pl.Series) -> TextColumn:
    """The column with another text, or none, for each of its own. These may repeat."""
    found = from_strings(texts)
    codes = np.append(found.codes, np.int32(-1))[column.codes]
    return replace(column, texts=found.texts, codes=codes)


def is_wordy(texts: pl.Series) -> bool:
    """Whether most texts are phrases."""
    some = texts.gather_every(len(texts) // FEW_TEXTS + 1)
    return 2 * some.str.contains(r"\p{L}{2}.*\s\S*\p{L}{2}|\p{L}{3}\S* \S+ \S").sum() > len(some)


def first_of_each(column: Column, cases: Codes) -> tuple[Codes, Flags]:
    """For each row, the first row of its case that has a value or -1, and whether it agrees."""
    rows, first = np.flatnonzero(filled_rows(column) & (cases >= 0)), np.full(cases.max() + 2, -1)
    first[cases[rows[::-1]]] = rows[::-1]
    cells = column.codes if isinstance(column, TextColumn) else column
    return first[cases], ~filled_rows(column) | (cells == cells[first[cases]])
