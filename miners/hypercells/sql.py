"""Patterns as SQL that retrieves their rows from the table as it was written."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from math import inf

import numpy as np

from fourfold.grammar.attributes import members
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Bounds, Literal
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import decimal_mark, read_numbers
from fourfold.inputs.files.columns import TextColumn
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.tables.table import Table

_AS_TEXT = {"true": ("true", "1"), "false": ("false", "0")}
"""What a Boolean reads as in DuckDB and in SQLite."""


def quote_identifier(name: str) -> str:
    return _quoted(name, '"')


def quote_string(value: str) -> str:
    return _quoted(value, "'")


def number_literal(value: float) -> str:
    """A number in SQL, with an exponent, without which DuckDB reads a decimal, not a double."""
    written = number_text(value)
    return f"{written}e0" if "." in written and "e" not in written else written


def _quoted(value: str, mark: str) -> str:
    if "\0" in value:
        raise FourfoldError(f"{value!r} holds a NUL character, which SQL cannot spell.")
    return mark + value.replace(mark, 2 * mark) + mark


def _one_of(values: Sequence[str]) -> str:
    return f"= {values[0]}" if len(values) == 1 else f"IN ({', '.join(values)})"


class SqlWriter:
    """Writes SQL for a table's sheet, whose labels are untidied and whose missing codes remain."""

    def __init__(self, table: Table, sheet: Sheet) -> None:
        self._table, self._sheet = table, sheet
        self._condition, self._guards = cache(self._condition_of), cache(self._find_missing_codes)

    def select(self, name: str, conditions: Sequence[Boolean]) -> str:
        tests = " AND ".join(map(self._condition, conditions))
        return f"SELECT * FROM {quote_identifier(name)} WHERE {tests};"

    def _condition_of(self, literal: Boolean) -> str:
        assert isinstance(literal, Literal)
        name, wanted = literal.attribute, literal.coefficient
        attribute, column = (
            self._table.schema[name],
            quote_identifier(self._sheet.headers.get(name, name)),
        )
        if isinstance(wanted, Bounds):
            tests = [f"> {number_literal(wanted.lower)}"] if wanted.lower > -inf else []
            if wanted.upper < inf:
                tests.append(f"<= {number_literal(wanted.upper)}")
            elif np.isnan(self._table.numbers[name]).any():
                tests.append("< 1e308")  # NaN in DuckDB, and text in SQLite, is above any number.
            if codes := [number_literal(x) for x in self._guards(name) if x in wanted]:
                tests.append(f"NOT IN ({', '.join(codes)})")
            return " AND ".join(f"{column} {test}" for test in tests)
        if attribute.numeric:
            return f"{column} {_one_of([number_literal(float(x)) for x in wanted])}"
        raw = self._sheet.columns[name]
        rows = np.isin(self._table.codes[name], list(members(attribute.mask(wanted) or 0)))
        if not isinstance(raw, TextColumn):
            return f"{column} {_one_of(list(map(number_literal, np.unique(raw[rows]).tolist())))}"
        spellings = raw.texts.gather(np.unique(raw.codes[rows])).to_list()
        if set(attribute.categories) <= _AS_TEXT.keys():
            column = f"CAST({column} AS TEXT)"
            spellings += [x for label in wanted for x in _AS_TEXT[label]]
        return f"{column} {_one_of(list(map(quote_string, sorted(set(spellings)))))}"

    def _find_missing_codes(self, name: str) -> list[float]:
        """The numbers that stand for a missing value in a column."""
        raw, gaps = self._sheet.columns[name], np.isnan(self._table.numbers[name])
        if not isinstance(raw, TextColumn):
            return [x for x in np.unique(raw[gaps]).tolist() if abs(x) < inf]
        found: list[float] = []
        for code in np.unique(raw.codes[gaps & (raw.codes >= 0)]).tolist():
            cell = TextColumn(raw.texts[code : code + 1], np.zeros(1, np.int32))
            with suppress(FourfoldError):
                numbers = read_numbers(cell, (), decimal_mark([raw]))
                found += [] if numbers is None else numbers[~np.isnan(numbers)].tolist()
        return sorted(set(found))
