"""A log that arrives as text, piece by piece."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files import layout
from fourfold.inputs.files.columns import from_polars
from fourfold.inputs.files.delimited import find_separator
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.text import PIECE
from fourfold.inputs.files.times import guess_cell_type
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import LogReader
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.logs.states import MEANINGS

ORIGIN = "standard input"


def read_stream(
    pieces: Iterable[str],
    settings: LogSettings,
    divided: bool,
    lookups: Sequence[Sheet] = (),
    key: Sequence[str] = (),
) -> Iterator[Log]:
    """A log for each piece that completes some rows. ``divided`` is whether to expect sequences.

    One row says little, so the columns of sequences and states are guessed by names and words.
    """
    if settings.thresholds:
        raise FourfoldError("thresholds need the whole signal. Give a file, not a stream.")
    if not (divided or settings.by):
        settings = settings.model_copy(update={"by": ()})
    for sheet in _sheets(pieces, list(settings.header)):
        reader = LogReader(sheet, settings, piecemeal=True, lookups=lookups, key=key)
        found, lists = reader.log(), {x: getattr(settings, x) for x in MEANINGS}
        settings = reader.settled.model_copy(update=lists)  # Later rows may have other states.
        yield found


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
