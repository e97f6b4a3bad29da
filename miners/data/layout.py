"""Where the table is in a file: its separator, its header, and what stands above them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.miners.data.cells import NO_NUMBER
from fourfold.miners.progress import log

SAMPLE = 200
"""How many rows are looked at."""

_SEPARATORS = "\t;,|"
_FIGURES = re.compile(r"[-+]?[\d.,]*\d[\d.,:/ T+-]*([eE][-+]?\d+|Z|[AP]M)?")


def find_separator(text: str) -> tuple[str, list[list[str]], list[int]]:
    """The separator that splits most rows alike, the first rows, and the line each ends on."""
    top = text[: 2**22]
    samples = {separator: _sample(top, separator) for separator in _SEPARATORS}

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in samples[separator][0] if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    if 2 * agreement(best) < sum(any(map(str.strip, row)) for row in samples[best][0]):
        best = min(_SEPARATORS, key=agreement)  # A single column.
    return best, *samples[best]


def _sample(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        found = [(row, reader.line_num) for row in islice(reader, SAMPLE)]
    except csv.Error:
        raise FourfoldError(f"line {reader.line_num}: a quote is not closed.") from None
    return [row for row, _ in found], [line for _, line in found]


def find_header(
    rows: Sequence[Sequence[str]], names: Sequence[str], path: Path
) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data."""
    filled = {i: [x.strip() for x in row] for i, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        raise NoRowsError("the file is empty.")
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda size: (widths[size], size))
    table = {i: row for i, row in filled.items() if len(row) == width}
    used = sum(map(any, zip(*table.values(), strict=True)))
    counts = {i: sum(map(bool, row)) for i, row in filled.items()}
    # Titles and export details have few cells. A header has one for all columns but an index.
    least = max(used - 1, min(used, 3), 1) if max(counts.values()) >= used - 1 else used // 2
    first = next((i for i in filled if counts[i] >= least), min(table))
    if used <= 3 and first - 1 in table and counts[first - 1] == used - 1 > 1:
        first -= not table[first - 1][0]
    top, body = filled[first], [row for i, row in table.items() if i > first]
    if above := sum(i < first for i in filled):
        log.warning(
            "%s: skipped %s above the table.", path, "1 line" if above == 1 else f"{above} lines"
        )
    if len(top) < width and not any(any(row[len(top) :]) for row in body):
        top += [""] * (width - len(top))
    headless = len(top) == width and _looks_like_data(top, body)
    if names:
        if len(names) != len(top):
            raise FourfoldError(f"there are {len(top)} columns, but 'header' names {len(names)}.")
        return list(names), first + (not headless and _is_header(top, body, names))
    if headless:
        log.warning("%s: found no header, so the columns are column_1 to column_%d.", path, width)
        return [
            f"column_{i + 1}" if any(x) else "" for i, x in enumerate(zip(top, *body, strict=True))
        ], first
    return top, first + 1


def _is_figure(cell: str) -> bool:
    return bool(_FIGURES.fullmatch(cell))


def _looks_like_data(top: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is like the rest: figures above figures, or labels that recur."""
    if not body:
        return 2 * sum(map(_is_figure, top)) > len(top)
    columns = list(zip(top, zip(*body, strict=True), strict=True))
    above_figures = [first for first, rest in columns if _mostly_figures(rest)]
    if not above_figures:
        return all(first in rest for first, rest in columns)
    if list(top) == [str(i) for i in range(len(top))] and len(top) > 2:
        return False  # The header of a frame whose columns were never named.
    return any(map(_is_figure, above_figures)) and all(
        _is_figure(cell) or cell.casefold() in NO_NUMBER for cell in above_figures
    )


def _mostly_figures(cells: Sequence[str]) -> bool:
    known = [cell for cell in cells if cell.casefold() not in NO_NUMBER]
    return 2 * sum(map(_is_figure, known)) > len(known)


def _is_header(top: Sequence[str], body: Sequence[Sequence[str]], names: Sequence[str]) -> bool:
    """Whether a file whose columns the user names has a header of its own as well."""
    same = [x.casefold() for x in top] == [x.casefold() for x in names]
    return same or any(map(_mostly_figures, zip(*body, strict=True)))


def column_names(header: Sequence[str]) -> list[str]:
    names = [
        " ".join(unicodedata.normalize("NFC", name).split()) or f"column_{i + 1}"
        for i, name in enumerate(header)
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise FourfoldError(f"{count} columns are named {name!r}. Give each its own name.")
    return names
