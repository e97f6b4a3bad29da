"""Where the table is in a file: its separator, its header, and what stands above them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from fourfold.grammar.errors import FourfoldError, NoRowsError, pluralize
from fourfold.inputs.files.cells import NO_NUMBER
from fourfold.inputs.files.doubts import Answer, DoubtError
from fourfold.runtime.progress import log

MAX_COLUMNS = 20_000
"""Each column costs time in Python, and a wider file is most likely transposed."""

PREAMBLE = 12
"""The most lines of titles above a table. Further down, a row of data could pass for a header."""
PADDING = ("", "nan", "NaN", "NA", "NULL")
"""What fills up a short list of items."""
_FIGURES = re.compile(r"[-+]?[\d.,]*\d[\d.,:/ T+-]*([eE][-+]?\d+|Z|[AP]M)?")
_YEAR = re.compile(r"(19|20)\d\d")
_DETAIL = re.compile(
    r"(?i)(descriptions?|descriptor|(eng\w*\.? )?units?|uom|(data ?)?types?|comments?):?"
    r"|avg|average|mean|min|max|smp|sample|tot|std|sum|snapshot|interpolated"
    r"|(float|u?int|real)\d*|double|integer|string|text|bool(ean)?|datetime|continuous|discrete"
)
"""Words that tell about a column, and do not name it."""
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,6}[°%‰²³µμΩ€$£].{0,6}|[a-zA-Z]{1,4}\d?/[a-zA-Z0-9^]{1,4}"
    r"|[kcdmnuMGh]?(m[23]?|g|s|l|L|Pa|bar|V|A|W|Wh|Hz|N|Nm|J|mol)"
    r"|(?i:t|h|d|k|c|f|min|sec|rpm|pp[mb]|psi|lbs?|ft|deg ?[cf]?|bpm|mm ?hg|db|pcs|eur|usd|gbp"
    r"|years?|days?|hours?|units?)"
)


class BasketsError(DoubtError):
    """A file that seems to hold baskets, which would make nonsense as a table."""

    def __init__(self, cause: str, *answers: Answer) -> None:
        super().__init__(cause, [Answer("Baskets", {"baskets": True}, likely=True), *answers])


def find_header(
    rows: Sequence[Sequence[str]], names: Sequence[str], path: Path
) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data."""
    filled = {i: [x.strip() for x in row] for i, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        raise NoRowsError("the file is empty.")
    if rows[0][:1] in (["TOA5"], ["TOACI1"]) and len(rows) > 1 and not names:
        # Campbell's loggers write their own details, the names, the units and the statistics.
        return [x.strip() for x in rows[1]], min(len(rows), 4 if rows[0][0] == "TOA5" else 2)
    if not names:
        refuse_baskets(list(filled.values()))
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda size: (widths[size], size))
    check_width(max(widths))
    table = {i: row for i, row in filled.items() if len(row) == width}
    used = sum(map(any, zip(*table.values(), strict=True)))
    counts = {i: sum(map(bool, row)) for i, row in filled.items()}
    # Titles and export details have few cells. A header has one for all columns but an index.
    least = max(used - 1, min(used, 3), 1) if max(counts.values()) >= used - 1 else used // 2
    first = next((i for i in filled if counts[i] >= least), min(table))
    if used <= 3 and first - 1 in table and counts[first - 1] == used - 1 > 0:
        first -= not table[first - 1][0]
    first = _header_below_preamble(filled, table, first)
    while True:  # Down past the names of groups, which recur or have the true names below them.
        top, body = filled[first], [row for i, row in table.items() if i > first]
        units = bool(body) and _is_units(body[0], body[1:])
        if units or names or width < 2 or first + 1 not in table or _describes(body[0], top):
            break
        groups = _recurs(top) and _recurs(body[0]) and not _recurs(table.get(first + 2, ["-"] * 2))
        if not (_is_names(body[0], body[1:], 2) or (groups and _is_names(body[1], body[2:], 2))):
            break
        first += 1
    if _recurs(top) and first - 1 in table:
        top = _with_group_names(table[first - 1], top)
    elif above := sum(i < first for i in filled):
        log.warning(
            "%s: skipped %s above the table.", path, "1 line" if above == 1 else f"{above} lines"
        )
    if len(top) < width and not any(any(row[len(top) :]) for row in body):
        top += [""] * (width - len(top))
    headless = len(top) == width and _looks_like_data(top, body)
    start = first + 1
    if not headless and _is_header(top, body, ()) and (count := _further_headers(top, body)):
        what = "row of units" if units and count == 1 else f"{pluralize(count, 'row')} of details"
        log.warning("%s: skipped the %s below the header.", path, what.removeprefix("1 "))
        start = [i for i in table if i > first][count - 1] + 1
    if names:
        if len(names) != len(top):
            raise FourfoldError(f"there are {len(top)} columns, but 'header' names {len(names)}.")
        return list(names), start if not headless and _is_header(top, body, names) else first
    short = filled.get(first - 1, []) if headless else top
    if len(short) == width - 1 > 1 and all(short) and not any(map(is_figure, short)):
        return _with_row_names(short, [top] * headless + body), first + (not headless)
    if headless:
        log.warning("%s: found no header, so the columns are column_1 to column_%d.", path, width)
        return [
            f"column_{i + 1}" if any(x) else "" for i, x in enumerate(zip(top, *body, strict=True))
        ], first
    return top, start


def _recurs(names: Sequence[str]) -> bool:
    return len(set(filter(None, names))) < sum(map(bool, names))


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise FourfoldError(
            f"there are {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row should be one case, and each column one attribute."
        )


def _header_below_preamble(
    filled: dict[int, list[str]], table: dict[int, list[str]], first: int
) -> int:
    """The row of a narrow table's header: names below a gap or a comment, with no data above."""
    rows = [i for i in table if i > first]
    for count, i in enumerate(rows[:PREAMBLE], 1):
        body = [table[j] for j in rows[count:]]
        parted = i - 1 not in filled or filled[i - 1][0].startswith(("#", "sep="))
        if parted and _is_names(table[i], body, 1) and not _is_units(table[i], body):
            return i
        if all(_cells_like_data(table[i], body) or [True]):
            break
    return first


def _cells_like_data(row: Sequence[str], body: Sequence[Sequence[str]]) -> list[bool]:
    """For each column of figures or of labels that recur, whether a row's cell is like them."""
    found = []
    for cell, below in zip(row, zip(*body, strict=True), strict=False):
        labels = Counter(filter(None, below))
        if _mostly_figures(below):
            found.append(is_figure(cell))
        elif len(labels) > 1 and 20 * sum(n == 1 for n in labels.values()) <= len(below) >= 10:
            found.append(cell in labels)
    return found


def _is_names(row: Sequence[str], body: Sequence[Sequence[str]], witnesses: int) -> bool:
    """Whether a row has a word for each column, and is unlike the data in enough of them."""
    used = [cell for cell, *below in zip(row, *body, strict=True) if any(below)]
    if any(cell.casefold() in NO_NUMBER or not cell[0].isalpha() for cell in used):
        return False
    fits = _cells_like_data(row, body)
    # A row that says "unknown" wherever a number should be is data.
    return len(fits) >= witnesses and not any(fits) and 2 * len(set(used)) > len(used)


def _is_units(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    cells = [cell for cell in row if cell.strip("-–")]
    units = sum(bool(_UNIT.fullmatch(x)) and x.casefold() not in NO_NUMBER for x in cells)
    if 2 * units < len(cells):
        return False
    figures = [x for x, *below in zip(row, *body, strict=True) if _mostly_figures(below)]
    named = [x for x in figures if _UNIT.fullmatch(x) and not x[0].isdigit()] if cells else figures
    return any(named) and not any(_cells_like_data([x or "-" for x in row], body))


def _describes(row: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row tells more about the columns that another has named, one by one."""
    if not all(names[1:]) or len(set(names)) < len(names):
        return False
    longer = sum(len(x.split()) > len(y.split()) for x, y in zip(row, names, strict=False))
    alike = sum(bool(_DETAIL.fullmatch(x)) for x in row)
    return bool(_DETAIL.fullmatch(row[0])) or 2 * max(longer, alike) > len(row)


def _further_headers(top: Sequence[str], body: Sequence[Sequence[str]]) -> int:
    """How many rows below the names give units, descriptions, types or the like."""
    count = 0
    for i, row in enumerate(body[: min(PREAMBLE, len(body) - 1)]):
        rest = body[i + 1 :]
        fits = _cells_like_data([x or "-" for x in row], rest)
        if _is_units(row, rest) or (len(fits) > 1 and not any(fits) and _describes(row, top)):
            count = i + 1
        elif any(fits) or len(fits) < 2:
            break
        elif count == i > 0 and any(x.casefold() not in NO_NUMBER for x in row):
            count += 1
    return count


def refuse_baskets(rows: Sequence[Sequence[str]]) -> None:
    if is_list_of_items(rows):
        raise BasketsError("each line seems to list the items of a basket. If so, give --baskets.")


def is_list_of_items(rows: Sequence[Sequence[str]]) -> bool:
    """Whether rows are baskets: of any length, packed to the left, with an item in any place."""
    lists = [[x for x in row if x not in PADDING] for row in rows]
    if len(rows) < 10 or sum(list(x[: len(y)]) != y for x, y in zip(rows, lists, strict=True)) > 1:
        return False
    lengths, places = Counter(map(len, lists)), defaultdict[str, set[int]](set)
    for items in lists:
        for i, item in enumerate(items):
            places[item].add(i)
    if max(lengths.values()) > 0.9 * len(rows) or len(lengths) < 2:
        return False
    uses = Counter(x for items in lists for x in items)
    # Among thousands of items, few recur in these rows. But a table has few rows of one cell.
    rare = 2 * sum(n == 1 for n in uses.values()) > uses.total() > 2 * sum(map(is_figure, uses))
    scattered = rare and len(lengths) > 2 and lengths[1] > max(PREAMBLE, len(rows) / 20)
    for items in () if scattered else lists[:PREAMBLE]:
        unique = all(uses[x] == 1 and not is_figure(x) for x in items)
        if unique and len(items) == max(lengths):
            return False  # A header.
        if not unique or len(items) > 2:
            break
    if sum(len(set(x)) < len(x) for x in lists) > len(rows) / 10:
        return False
    cells = [x for items in lists for x in items]
    if any(re.search(r"^-?\d+[.,]\d+$|\d:\d\d", x) for x in cells):
        return False
    moving = 2 * sum(len(places[x]) > 1 for x in cells) > len(cells)
    return scattered or moving or len(lengths) > 5


def _with_group_names(groups: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names, with repeated ones prefixed by the row above, whose cells span to the right."""
    spans = list(groups)
    for i in range(1, len(spans)):
        spans[i] = spans[i] or spans[i - 1]
    counts = Counter(names)
    return [f"{x} {y}" if y and counts[y] > 1 else y for x, y in zip(spans, names, strict=False)]


def _with_row_names(header: list[str], body: Sequence[Sequence[str]]) -> list[str]:
    """The header with an empty name in front, for the row numbers that R leaves unnamed."""
    if any(row[0] != str(i) for i, row in enumerate(body, 1)):
        raise FourfoldError(
            f"the header has {len(header)} names, but the rows have {len(header) + 1} cells. "
            'Name every column, or put "quotes" round any cell that holds the separator.'
        )
    return ["", *header]


def is_figure(cell: str) -> bool:
    return bool(_FIGURES.fullmatch(cell))


def _looks_like_data(top: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is like the rest: figures above figures, or labels that recur."""
    if not body:
        return 2 * sum(map(is_figure, top)) > len(top)
    columns = list(zip(top, zip(*body, strict=True), strict=True))
    above_figures = [first for first, rest in columns if _mostly_figures(rest)]
    if not above_figures:
        return all(first in rest for first, rest in columns)
    if list(top) == [str(i) for i in range(len(top))] and len(top) > 2:
        return False  # The header of a frame whose columns were never named.
    years = [rest for first, rest in columns if _YEAR.fullmatch(first)]
    if len(years) == len(above_figures) and not any(
        re.fullmatch(r"[12]\d{3}", x) for rest in years for x in rest
    ):
        return False  # A column for each year.
    return any(map(is_figure, above_figures)) and all(
        is_figure(cell) or cell.casefold() in NO_NUMBER for cell in above_figures
    )


def _mostly_figures(cells: Sequence[str]) -> bool:
    known = [cell for cell in cells if cell.casefold() not in NO_NUMBER]
    return 2 * sum(map(is_figure, known)) > len(known)


def _is_header(top: Sequence[str], body: Sequence[Sequence[str]], names: Sequence[str]) -> bool:
    """Whether a file whose columns the user names has a header of its own as well."""
    same = [x.casefold() for x in top] == [x.casefold() for x in names]
    return same or any(map(_mostly_figures, zip(*body, strict=True)))


def column_names(header: Sequence[str]) -> list[str]:
    """A header's names with tidy spacing, and ``column_N`` for blanks. Repeats are an error."""
    names = [
        " ".join(unicodedata.normalize("NFC", name).split()) or f"column_{i + 1}"
        for i, name in enumerate(header)
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise FourfoldError(f"{count} columns are named {name!r}. Give each its own name.")
    return names
