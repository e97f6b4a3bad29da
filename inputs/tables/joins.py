"""A table of devices or cases, joined to the rows that name them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at, pluralize, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.files.columns import Column, TextColumn, as_texts, gather
from fourfold.inputs.files.doubts import Answer, DoubtError
from fourfold.inputs.files.headings import is_named
from fourfold.inputs.files.sheets import Sheet
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log


def joined(sheet: Sheet, lookups: Sequence[Sheet], key: Sequence[str] = ()) -> Sheet:
    """The sheet with the columns of some tables that have one row for each value of a key.

    ``key`` is the key's name, or its name in the sheet and that in the tables.
    """
    for lookup in lookups:
        with at(f"{sheet.origin}: join with {lookup.origin}"):
            own, theirs = _named_key(sheet, lookup, key) if key else _only_key(sheet, lookup)
            rows = _positions(sheet.columns[own], lookup, theirs)
        if lacking := np.count_nonzero(rows < 0):
            told = "%s: %s has no row for the %r of %s."
            log.warning(told, sheet.origin, lookup.origin, own, pluralize(int(lacking), "row"))
        taken = set(map(name_key, sheet.columns))
        columns = {
            f"{name} of {own}" if name_key(name) in taken else name: gather(x, rows)
            for name, x in lookup.columns.items()
            if name != theirs
        }
        sheet = replace(sheet, columns=sheet.columns | columns, added=(*sheet.added, *columns))
    return sheet


def keys_between(sheet: Sheet, lookup: Sheet) -> list[tuple[str, str]]:
    """The pairs of columns by which most rows of a sheet find their one row in a table."""

    def fits(own: str, theirs: str) -> bool:
        return bool(np.mean(_positions(sheet.columns[own], lookup, theirs) >= 0) > 0.5)

    unique = [x for x, column in lookup.columns.items() if not _repeated(_keys(column)).any()]
    alike = [(x, y) for y in unique for x in sheet.columns if name_key(x) == name_key(y)]
    named = [x for x in sheet.columns if is_named(x, "device", "id")]
    first = [(x, y) for y in unique if y == next(iter(lookup.columns)) for x in named]
    return [x for x in alike if fits(*x)] or [x for x in first if fits(*x)]


def _only_key(sheet: Sheet, lookup: Sheet) -> tuple[str, str]:
    keys = keys_between(sheet, lookup)
    if len(keys) == 1 or (keys and keys[0][1] == next(iter(lookup.columns)) != keys[1][1]):
        return keys[0]
    doubt = f"{quoted_list(x for x, _ in keys)} could each be" if keys else "no column is plainly"
    pairs = keys or [(x, next(iter(lookup.columns))) for x in sheet.columns]
    answers = (Answer(f"{x} and {y}", {"key": [x, y]}) for x, y in pairs)
    raise DoubtError(f"{doubt} the key, with one row for each value there. Give --key.", answers)


def _named_key(sheet: Sheet, lookup: Sheet, key: Sequence[str]) -> tuple[str, str]:
    return find_column(key[0], sheet.columns), find_column(key[-1], lookup.columns)


def _keys(column: Column, as_numbers: bool = False) -> pl.Series:
    """Each row's key. 7.0 is 7, and letter case does not count. As numbers, 7.10 is 7.1."""
    cells, zeros = as_texts(column), r"^(-?\d+)\.0+$" + r"|^(-?\d+\.\d*[1-9])0+$" * as_numbers
    texts = cells.texts.str.strip_chars().str.replace(zeros, "${1}${2}").str.to_lowercase()
    return texts.replace("", None).extend_constant(None, 1).gather(cells.codes)


def _repeated(keys: pl.Series) -> pl.Series:
    return ~keys.is_first_distinct() & keys.is_not_null()


def _positions(column: Column, lookup: Sheet, name: str) -> Codes:
    """For each cell, the row of the table that has it as its key, or -1."""
    as_numbers = not all(isinstance(x, TextColumn) for x in (column, lookup.columns[name]))
    keys = _keys(lookup.columns[name], as_numbers)
    if (repeated := _repeated(keys)).any():
        row = int(repeated.arg_max() or 0)
        raise FourfoldError(
            f"{lookup.line_word} {lookup.lines[row]} repeats the key {keys[row]!r}."
        )
    known = keys.is_not_null()
    rows = _keys(column, as_numbers).replace_strict(
        keys.filter(known), known.arg_true(), default=None
    )
    return rows.cast(pl.Int64).fill_null(-1).to_numpy()
