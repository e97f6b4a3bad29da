"""A log that arrives as text, piece by piece."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files import layout
from fourfold.inputs.files.columns import as_texts, from_polars
from fourfold.inputs.files.dates import ORDERS, read_timestamps
from fourfold.inputs.files.delimited import find_separator
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.text import PIECE
from fourfold.inputs.files.times import guess_cell_type
from fourfold.inputs.logs.guess import guess_from_column_names
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import LogReader
from fourfold.inputs.logs.settings import LogSettings

ORIGIN = "standard input"


def read_stream(
    pieces: Iterable[str],
    settings: LogSettings,
    divided: bool,
    lookups: Sequence[Sheet] = (),
    key: Sequence[str] = (),
) -> Iterator[Log]:
    """A log for each piece that completes some rows. ``divided`` is whether to expect sequences.

    One row says little, so the columns of sequences and states are guessed by name alone.
    """
    if settings.thresholds:
        raise FourfoldError("thresholds need the whole signal. Give a file, not a stream.")
    first = True
    for sheet in _sheets(pieces, list(settings.header)):
        if first:
            settings = guess_from_column_names(sheet, settings, divided)
        reader = LogReader(sheet, settings, piecemeal=True, lookups=lookups, key=key)
        found, settings, first = reader.log(), reader.settings, False
        if not settings.date_order and len(orders := _fitting_date_orders(sheet, settings)) == 1:
            settings = settings.model_copy(update={"date_order": orders[0]})
        yield found


def _fitting_date_orders(sheet: Sheet, settings: LogSettings) -> list[str]:
    """The orders, day first or month first, that fit these rows. Later rows may not show it."""
    fitting = []
    for order in ORDERS[:2]:
        with suppress(FourfoldError):
            for name in settings.time:
                read_timestamps(as_texts(sheet.columns[name]), order)
            fitting.append(order)
    return fitting


def _sheets(pieces: Iterable[str], names: list[str]) -> Iterator[Sheet]:
    separator, read = "", 0
    for text in _whole_rows(pieces):
        fresh = not separator and bool(text.strip())
        with at(ORIGIN):
            separator = find_separator(text)[0] if fresh else separator
            reader = csv.reader(
                io.StringIO(text), delimiter=separator or ",", skipinitialspace=True
            )
            try:
                rows = [(read + reader.line_num, x) for x in reader if any(map(str.strip, x))]
            except csv.Error as error:
                raise FourfoldError(f"line {read + reader.line_num}: {error}.") from None
            read += reader.line_num
            if fresh and rows:
                top = rows[0][1]
                headless = any(guess_cell_type(from_polars(pl.Series([x]))) for x in top)
                names = names or layout.column_names([""] * len(top) if headless else top)
                rows = rows[not headless :]
            for line, row in rows:
                if len(row) != len(names):
                    raise FourfoldError(f"line {line} has {len(row)} cells, not {len(names)}.")
        if rows:
            cells = zip(names, zip(*(row for _, row in rows), strict=True), strict=True)
            columns = {name: from_polars(pl.Series(x).replace("", None)) for name, x in cells}
            yield Sheet(ORIGIN, columns, np.array([line for line, _ in rows]), "line")


def _whole_rows(pieces: Iterable[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        whole, ending, rest = (rest + piece).rpartition("\n")
        if whole.count('"') % 2:  # A quoted cell goes on in the next line.
            whole, ending, rest = "", "", whole + ending + rest
        if ending:
            yield whole + ending
        if len(rest) > PIECE:
            raise FourfoldError(f"{ORIGIN}: a row does not end. Is a quote not closed?")
    if rest:
        yield rest
