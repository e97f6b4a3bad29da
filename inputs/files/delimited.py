"""Delimited text to columns, a block of lines at a time, so that no cell is kept as a string."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.blocks import joined_blocks
from fourfold.inputs.files.columns import Column, TextColumn
from fourfold.inputs.files.layout import is_figure, is_list_of_items
from fourfold.inputs.files.plain_lines import starts_with_time
from fourfold.inputs.files.text import PIECE, SAMPLE, first_lines, line_count
from fourfold.runtime.threads import ahead

SEPARATORS = "\t;,|"


def is_delimited(text: str) -> bool:
    """Whether a text has a separator, and not just commas in its numbers, times or sentences."""
    lines = first_lines(text)
    if len(lines) < 2:
        return not (lines and starts_with_time(lines[0]) and not re.search("[\t;,|]", lines[0]))
    lines = [re.sub(r'"[^"]*"', '"', x) for x in lines]
    for separator in SEPARATORS:
        holding = [x for x in lines if separator in x]
        if 2 * len(holding) <= len(lines):
            continue
        in_messages = all(starts_with_time(x.partition(separator)[0]) for x in holding)
        usual = Counter(x.count(separator) for x in lines).most_common(1)[0][1]
        in_messages |= usual < 0.9 * len(lines) and all(map(starts_with_time, lines))
        in_figures = separator == "," and all(map(_has_commas_in_figures, holding))
        if not (in_messages or in_figures):
            return True
    return False


def _has_commas_in_figures(line: str) -> bool:
    """Whether a line has milliseconds after a comma, or decimal commas between spaces."""
    if re.match(r"[^,]*:\d\d,\d{3}\]?[ |]", line):
        return True
    words = re.sub(r" (?=\d\d?:)", "T", line).split()
    return len(words) > 1 and all(re.fullmatch(r"[^,]*|[-+]?[\d.]+,\d+\S?", x) for x in words)


def unwrapped(text: str) -> str | None:
    """The lines of a file that a spreadsheet took for one column and saved again, or None."""
    lines = first_lines(text)
    for outer in ",;" if 2 * sum(x.startswith('"') for x in lines) > len(lines) > 1 else "":
        with suppress(csv.Error):
            firsts = [row[0] for row in csv.reader(lines, delimiter=outer, strict=True)]
            for inner in SEPARATORS:
                count = firsts[0].count(inner)
                if count > (inner == ",") and all(x.count(inner) >= count for x in firsts):
                    rows = csv.reader(io.StringIO(text), delimiter=outer)
                    return "".join(outer.join(x).rstrip(outer * bool(x[1:])) + "\n" for x in rows)
    return None


def find_separator(text: str) -> tuple[str, list[list[str]], list[int]]:
    """The separator that splits most rows alike, the first rows, and the line each ends on."""
    top = text[:PIECE]
    samples = {separator: sample_rows(top, separator) for separator in SEPARATORS}

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in samples[separator][0] if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreement)
    lines = [best.join(row) for row in samples[best][0] if any(map(str.strip, row))]
    # A name above numbers with decimal commas.
    decimals = [bool(re.fullmatch(r"-?[\d.]+,\d+", x)) for x in lines if best in x]
    if is_list_of_items([row for row in samples[best][0] if row]):
        return best, *samples[best]
    if 2 * agreement(best) < len(lines) or (decimals and all(decimals) and not is_figure(lines[0])):
        best = min(SEPARATORS, key=agreement)  # A single column.
    return best, *samples[best]


def sample_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        found = [(row, reader.line_num) for row in islice(reader, SAMPLE)]
    except csv.Error:
        raise FourfoldError(f"line {reader.line_num}: a quote is not closed.") from None
    return [row for row, _ in found], [line for _, line in found]


def read_columns(
    pieces: Iterable[str], separator: str, width: int, skipped: int, check: Callable[[int], None]
) -> list[Column]:
    """The columns of all but the first ``skipped`` lines, from pieces that end with a line.

    ``check`` hears how many rows there are so far.
    """
    blocks = (
        partial(_parse_block, block, separator, width, above)
        for block, above in ahead(_blocks(pieces, skipped))
    )
    return [
        replace(x, semicolons=separator == ";") if isinstance(x, TextColumn) else x
        for x in joined_blocks(blocks, check)
    ]


def _blocks(pieces: Iterable[str], skipped: int) -> Iterator[tuple[str, int]]:
    """Blocks of whole rows, at least one, each with the number of lines above it."""
    rest = iter(pieces)
    block = "".join(next(rest, "").split("\n", skipped)[skipped:])
    for piece in rest:
        stop, quotes = 0, block.count('"') if '"' in block else 0
        while quotes % 2 and (quote := piece.find('"', stop)) >= 0:  # A quoted cell goes on.
            quotes += piece.count('"', stop, stop := piece.find("\n", quote) + 1 or len(piece))
        yield (block := block + piece[:stop]), skipped
        block, skipped = piece[stop:], skipped + line_count(block.encode())
    yield block, skipped


def _parse_block(
    block: str, separator: str, width: int, above: int, decimals: Collection[str]
) -> pl.DataFrame:
    """Columns of strings, but of numbers for the ``decimals`` if all of those parse."""
    quoted, names = '"' in block, list(map(str, range(width)))
    if quoted and f'{separator} "' in block:
        spaced = re.compile(rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")')
        block = spaced.sub(r"\1", block)
    try:
        # An empty first row fixes the width, whatever the first row of the file holds.
        *columns, beyond = pl.read_csv(
            (separator * width + "\n" + block).encode(),
            has_header=False,
            separator=separator,
            schema={x: pl.Float64 if x in decimals else pl.String for x in (*names, "beyond")},
        )[1:].get_columns()
    except pl.exceptions.PolarsError:
        if decimals:
            return _parse_block(block, separator, width, above, ())
        # Spreadsheets take the quote in `5" pipe` for text, and so does the csv module.
        rows = [[x or None for x in row] for row in _checked_rows(block, separator, width, above)]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    # polars pads a short row with empty cells, which would hide a file that was cut off.
    if beyond.count() or (
        columns[-1].null_count() and (quoted or block.count(separator) != (width - 1) * len(beyond))
    ):
        for _ in _checked_rows(block, separator, width, above):
            pass
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _checked_rows(block: str, separator: str, width: int, above: int) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(block), delimiter=separator, strict=True)
    line = above + 1
    try:
        for row in reader:
            if len(row) != width:
                wrong = len(row) < width or any(map(str.strip, row[width:]))
                if wrong and any(map(str.strip, row)):
                    cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
                    raise FourfoldError(
                        f"line {line} has {cells}, but the table has {width} columns. Complete "
                        f'or remove it, or put "quotes" round any cell that holds {separator!r}.'
                    )
            yield row if len(row) == width else (row + [""] * width)[:width]
            line = above + reader.line_num + 1
    except csv.Error as error:
        cause = f"a quote is out of place or not closed ({error})"
        raise FourfoldError(f"line {line}: {cause}.") from None
