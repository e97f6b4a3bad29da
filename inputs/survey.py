"""A first look at tables and dates, for the settings that fit them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.columns import FEW_VALUES, Column, TextColumn, as_texts, concatenate
from fourfold.inputs.files.dates import ORDERS
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.times import guess_cell_type, read_times
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Floats
from fourfold.runtime.progress import log

_COUNT = re.compile(r"freq|frequency|counts?|n")
_TARGET = re.compile(r"target|class|label|outcome|result|diagnosis|defect|failure|fault|quality|y")


def date_order(sheets: Sequence[Sheet], settings: LogSettings) -> str | None:
    """The order of day and month, where the dates decide it and their spelling does not."""
    if settings.time_format or not all(x in y.columns for x in settings.time for y in sheets):
        return None
    columns = [concatenate([y.columns[x] for y in sheets]) for x in settings.time]
    if guess_cell_type(columns[0]) == "number" or re.match(r"\d{4}", example(columns[0])):
        return None
    with suppress(FourfoldError):
        ticks = read_times(columns).ticks
        for order in ORDERS:
            with suppress(FourfoldError):
                if np.array_equal(read_times(columns, order).ticks, ticks):
                    return order
    return None


def example(column: Column) -> str:
    """The first filled cell of a column as text, or an empty text."""
    cells = as_texts(column)
    return (
        str(cells.texts[int(cells.codes[np.argmax(cells.codes >= 0)])]) if len(cells.texts) else ""
    )


@dataclass
class ColumnGuess:
    """The settings guessed for a column, and remarks on what they rest on."""

    settings: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


class Survey:
    """Guesses settings for the columns of some tables, read together as a study reads them."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._sheets, self._pool = sheets, Pool(sheets)
        names = {name_key(x): x for sheet in reversed(sheets) for x in sheet.columns}
        self.columns = {
            x: ColumnGuess()
            for sheet in sheets
            for x in sheet.columns
            if sheet is sheets[0] or x == names[name_key(x)]
        }
        self.weight: str | None = None
        self.table: Table | None = None

    def read(self) -> None:
        """Fill in the columns. After an error they hold what was found up to then."""
        for name, found in self.columns.items():
            self._guess_from_texts(name, found)
        table = self._table()
        self.weight = next((x.name for x in table.schema if _is_weight(x.name, table)), None)
        for name, numbers in table.numbers.items():
            if table.schema[name].scale is Scale.BINNED and name != self.weight:
                self._guess_from_numbers(name, numbers[~np.isnan(numbers)])
        self.table = table = self._table()
        for name, why in table.left_out.items():
            if name == table.time_column:
                del self.columns[name]
            elif self.columns[name].settings.get("type") != "ignore":
                self.columns[name] = ColumnGuess({"type": "ignore"}, [why])
        for attribute in table.schema:
            self._record_attribute(attribute, table)
        if self.weight:
            del self.columns[self.weight]

    @property
    def target(self) -> str | None:
        """A column whose name says that it is what the table is about."""
        usable = [x.name for x in self.table.schema if 1 < x.size <= 20] if self.table else []
        return next((x for x in reversed(usable) if _TARGET.fullmatch(name_key(x))), None)

    def _table(self) -> Table:
        settings = {x: AttributeSettings.check(y.settings) for x, y in self.columns.items()}
        return self._pool.table(settings, self.weight)

    def _note_left_out(self, name: str) -> None:
        why = self.columns[name].remarks[-1]
        log.warning("%s: left out the column %r: %s.", self._pool.origin, name, why)

    def _parts(self, name: str) -> Iterator[tuple[slice, Column]]:
        for i, sheet in enumerate(self._sheets):
            own = [name] if name in sheet.columns else sheet.columns
            for other in (x for x in own if name_key(x) == name_key(name)):
                yield self._pool.rows_of(i, i + 1), sheet.columns[other]

    def _guess_from_texts(self, name: str, found: ColumnGuess) -> None:
        """Ignore a column of times."""
        parts = [x for _, x in self._parts(name)]
        texts = [x.texts.str.strip_chars() for x in parts if isinstance(x, TextColumn)]
        cells = pl.concat([pl.Series(dtype=pl.String), *texts]).unique(maintain_order=True)
        if len(cells) > FEW_VALUES and guess_cell_type(parts[0]) in ("moment", "date", "clock"):
            found.settings["type"] = "ignore"
            found.remarks.append("it holds times")
            self._note_left_out(name)

    def _guess_from_numbers(self, name: str, numbers: Floats) -> None:
        found, values = self.columns[name], np.unique(numbers)
        if len(values) <= FEW_VALUES:
            return
        is_serial = values[0] >= 10**4 and len(values) > 0.9 * len(numbers) and not any(values % 1)
        if is_serial and name == "column_1":
            self.columns[name] = ColumnGuess({"type": "ignore"}, ["it looks like an identifier"])
            self._note_left_out(name)
            return
        lower, upper = np.quantile(values[1:-1], [0.25, 0.75])
        for end, neighbour in ((values[0], values[1]), (values[-1], values[-2])):
            text, gap = number_text(end), abs(end - neighbour)
            if end in (0, -1) and gap > (upper - lower) / 2 and (numbers == end).sum() >= 5:
                doubt = f"{text} lies apart from the rest: if it means unknown, add it to missing"
                found.remarks.append(doubt)
                log.warning("%s: in the column %r, %s.", self._pool.origin, name, doubt)

    def _record_attribute(self, attribute: Attribute, table: Table) -> None:
        found, lacking = self.columns[attribute.name], table.codes[attribute.name] < 0
        if attribute.name in table.censored:
            lacking = np.isnan(table.numbers[attribute.name])
        codes = dict[str, None]()
        for rows, column in self._parts(attribute.name):
            if isinstance(column, TextColumn):
                own = np.unique(column.codes[lacking[rows] & (column.codes >= 0)])
                codes |= dict.fromkeys(filter(None, column.texts.gather(own).str.strip_chars()))
        found.settings = {"type": "number" if attribute.numeric else "label"}
        if codes:
            found.settings["missing"] = list(codes)
        found.remarks.insert(0, _describe_values(attribute, table))
        if lacking.any():
            found.remarks.insert(1, f"{np.count_nonzero(lacking):,} missing")


def _is_weight(name: str, table: Table) -> bool:
    """Whether a column holds counts, beside categories with one row for each combination."""
    others = [x for x in table.schema if x.name != name]
    if not _COUNT.fullmatch(name_key(name)) or name not in table.numbers or not others:
        return False
    counts = table.numbers[name]
    if not ((counts >= 0) & (counts % 1 == 0)).all() or Scale.BINNED in {x.scale for x in others}:
        return False
    return pl.DataFrame([table.codes[x.name] for x in others]).n_unique() > 0.9 * table.length


def _describe_values(attribute: Attribute, table: Table) -> str:
    if attribute.scale is Scale.BINNED:
        numbers = table.numbers[attribute.name]
        low, high = number_text(np.nanmin(numbers)), number_text(np.nanmax(numbers))
        return f"{low} to {high}, in {attribute.size} bins"
    joint = " < " if attribute.scale is Scale.ORDINAL else ", "
    shown = joint.join(x if len(x) < 25 else f"{x[:22]}…" for x in attribute.categories[:5])
    return shown + f" and {attribute.size - 5:,} more" * (attribute.size > 5) or "no values"
