"""Baskets in any form: as lists, with a row for each item in each, or a column for each item."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import at, quoted_list
from fourfold.grammar.schema import find_column
from fourfold.inputs.baskets.lists import HEADING, read_lists, split_cells
from fourfold.inputs.baskets.table import Baskets
from fourfold.inputs.files import layout
from fourfold.inputs.files.arff import is_arff
from fourfold.inputs.files.columns import (
    Column,
    TextColumn,
    as_texts,
    distinct_count,
    from_strings,
    take,
)
from fourfold.inputs.files.delimited import SEPARATORS, sample_rows
from fourfold.inputs.files.doubts import Answer, DoubtError
from fourfold.inputs.files.headings import is_named, word_set
from fourfold.inputs.files.json_lines import is_json
from fourfold.inputs.files.sheets import (
    ITEM_NUMBERS,
    SPREADSHEETS,
    Sheet,
    Source,
    is_text,
    read_sheet,
    suffix_of,
)
from fourfold.inputs.files.text import PIECE, first_lines, read_bytes, read_text
from fourfold.inputs.files.workbooks import read_as_text
from fourfold.inputs.tables.settings import TableSettings
from fourfold.runtime.arrays import Flags, distinct_rows
from fourfold.runtime.progress import log

_CROSSES = word_set("x × ✓ ✔ * + •")
_YES = _CROSSES | word_set("y yes t true ja j oui si wahr")
_NO = word_set("n no f false nein non falsch - ? na nan n/a") | {""}
_MARKS = _YES | _NO | word_set("0 1 0.0 1.0")


def read_baskets(source: Source, settings: TableSettings, by: Sequence[str] = ()) -> Baskets:
    """The baskets of a file or frame. ``by`` names the basket of a row that has one item."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    has_lines = path and (is_text(path) or suffix_of(path) in SPREADSHEETS)
    if path and has_lines and not (by or settings.item_column):
        text = _text(path, settings)
        if not (is_json(text) or is_arff(text)):
            with at(source):
                separator = _separator(text)
                rows = [[x.strip() for x in row] for row in sample_rows(text[:PIECE], separator)[0]]
            if _are_lists([row for row in rows if any(row)]):
                return read_lists(text, separator, str(source))
    sheet = read_sheet(source, settings.sheet, settings.header, settings.encoding)
    with at(sheet.origin):
        found = None if by or settings.item_column else _from_marks(sheet) or _from_cells(sheet)
        return found or _from_pairs(sheet, by, settings.item_column)


def holds_baskets(sheet: Sheet) -> bool:
    """Whether a sheet is plainly baskets, and would be nonsense as a table."""
    names = list(sheet.columns)
    if len(sheet) < 20 or len(names) < 2:
        return False
    if sum(bool(HEADING.fullmatch(x)) and "column" not in x for x in names) == len(names) > 2:
        return bool(re.match("(?i)item|product|article", names[-1]))
    own = list(sheet.profiles.values())
    items = [x for x in own if x.named("item") and not x.is_measurement]
    if len(own) == 2 and own[1] in items and own[0].distinct == len(sheet):  # A list in each cell.
        return bool(2 * own[1].cells.texts.str.contains(r"\w[,;|]\w").sum() > own[1].distinct)
    keys = [x for x in own if x.named("basket") and x not in items and not x.holds_times]
    if len(own) <= 3 and own[1] in items and own[0].named("basket", "id"):
        return 10 < own[0].distinct < 0.9 * len(sheet)
    if items and keys and any(x.named("quantity") for x in own):
        return 10 < keys[0].distinct < 0.9 * len(sheet)
    return sum(map(_has_crosses, sheet.columns.values())) >= max(3, 0.9 * (len(names) - 1))


def _has_crosses(column: Column) -> bool:
    """Whether a column has one mark or none in each row, and so no word for absence."""
    if not isinstance(column, TextColumn) or len(column.texts) > 4:
        return False
    return set(map(folded, column.texts)) <= _YES | {"1", ""} and bool((column.codes < 0).any())


def _text(path: Path, settings: TableSettings) -> str:
    if suffix_of(path) not in SPREADSHEETS:
        text = read_text(path, settings.encoding)
        if " -2" in text and re.fullmatch(ITEM_NUMBERS, " ".join(first_lines(text))):
            log.warning("%s: took each sequence for one basket, in no order.", path)
            return re.sub(r" -[12]\b", "", text)
        return text
    data = read_bytes(path)
    with at(path):
        return read_as_text(data, settings.sheet, path)


def _separator(text: str) -> str:
    """The separator that most lines have. Spaces part items only if these are numbers or codes."""
    lines = [re.sub(r'"[^"]*"', "", x) for x in first_lines(text)]
    best = max(SEPARATORS, key=lambda x: sum(x in line for line in lines))
    if any(best in x for x in lines):
        return best
    lengths = {len(x.split()) for x in lines}
    return " " if len(lengths) > 2 or re.fullmatch(r"[\d ]+", "".join(lines)) else best


def _are_lists(rows: Sequence[Sequence[str]]) -> bool:
    if max(map(len, rows), default=1) == 1 or layout.is_list_of_items(rows):
        return True
    body = rows[min(3, len(rows) // 2) :]
    cells = [(i, x) for row in body for i, x in enumerate(row)]
    if max(Counter(map(len, body)).values()) < 0.95 * len(body):
        return True
    marks = [folded(x) in _MARKS for i, x in cells if i and x]
    if sum(marks) > 0.7 * len(marks) or _names_pairs(rows[0]):
        return False
    lists = [[x for x in row if x] for row in body]
    packed = all(list(x[: len(y)]) == y for x, y in zip(body, lists, strict=True))
    if packed and len(set(map(len, lists))) > 2:
        return True
    places = defaultdict(set)
    for i, cell in cells:
        places[cell].add(i)
    if len(rows[0]) == 2 and all(x.isdigit() for _, x in cells):
        return False  # The number of a basket, and that of an item.
    moving = sum(len(places[x]) > 1 for _, x in cells if x)
    return 3 * moving > sum(bool(x) for _, x in cells)


def _names_pairs(names: Sequence[str]) -> bool:
    items = any(is_named(x, "item") and not x[-1].isdigit() for x in names)
    return items and any(is_named(x, "basket") for x in names)


def _presence(name: str, column: TextColumn) -> Flags | None:
    """The rows that have an item, if its column holds nothing but marks or small counts."""
    if len(column.texts) > 100:
        return None
    texts = list(map(folded, column.texts))
    absent = [x in _NO or bool(re.fullmatch(r"0(\.0*)?", x)) for x in texts]
    present = [x in (*_YES, folded(name)) or bool(re.fullmatch(r"\d\d?(\.0*)?", x)) for x in texts]
    rows = ~np.array([*absent, True])[column.codes]
    is_marked = all(x or y for x, y in zip(absent, present, strict=True))
    return rows if is_marked and (len(texts) <= 2 or rows.mean() < 0.9) else None


def _from_marks(sheet: Sheet) -> Baskets | None:
    found = {name: _presence(name, as_texts(x)) for name, x in sheet.columns.items()}
    rows = {name: np.flatnonzero(x) for name, x in found.items() if x is not None}
    if len(rows) < 2 or 2 * len(rows) <= len(found):
        return None
    if others := [x for x in found if x not in rows]:
        log.warning("%s: left out %s, which marks no item.", sheet.origin, quoted_list(others))
    if empty := int(np.ptp(sheet.lines)) + 1 - len(sheet):
        log.warning("%s: took no basket from the empty rows: %s.", sheet.origin, f"{empty:,}")
    codes = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows.values())))
    baskets = np.concatenate(list(rows.values())).astype(np.int32)
    return Baskets(TextColumn(pl.Series(list(rows)), codes), baskets, len(sheet))


def _from_cells(sheet: Sheet) -> Baskets | None:
    """Baskets with a row each, and a list of their items in one cell."""
    columns = list(map(as_texts, sheet.columns.values()))
    one_each = len(columns) == 1 or any(distinct_count(x) == len(sheet) for x in columns[:-1])
    for column in (x for x in reversed(columns) if one_each or x.texts.str.starts_with("[").all()):
        cells = column.texts.extend_constant("", 1).gather(column.codes)
        cells = cells.str.replace(r"^\s*[\[{](.*)[\]}]\s*$", "$1")
        cells = cells.str.replace_all(r"(^|, ?)'([^']*)'", '$1"$2"')
        holding = {x: cells.str.contains(x, literal=True).sum() for x in ",;|"}
        separator = max(holding, key=holding.__getitem__)
        if 5 * holding[separator] > len(sheet):
            items, sizes = split_cells(cells, separator)
            baskets = np.repeat(np.arange(len(sheet), dtype=np.int32), sizes.to_numpy())
            return Baskets(from_strings(items), baskets, len(sheet))
    return None


def _from_pairs(sheet: Sheet, by: Sequence[str], item: str | None) -> Baskets:
    keys = [find_column(x, sheet.columns) for x in by]
    items = [find_column(item, sheet.columns)] if item else []
    free = [x for x in sheet.columns if x not in (*keys, *items)]
    pair = free if len(sheet.columns) == 2 else []
    items = items or [x for x in free if is_named(x, "item")][:1] or pair[-1:]
    others = [x for x in free if x not in items and not sheet.profiles[x].holds_times]
    keys = keys or [x for x in others if is_named(x, "basket")][:1]
    if not ((keys := keys or [x for x in pair if x not in items]) and items):
        roles = {"by": "The basket", "item_column": "The item"}
        raise DoubtError(
            f"which of {quoted_list(sheet.columns)} name the basket and the item? "
            "Give them as --by and --item-column.",
            (Answer(x, {key: x}, roles[key]) for key in roles for x in sheet.columns),
        )
    if not (by and item):
        log.warning("%s: guessed --by %r --item-column %r.", sheet.origin, keys[0], items[0])
    names = [as_texts(sheet.columns[x]) for x in keys]
    codes = [np.append(from_strings(x.texts.str.strip_chars()).codes, -1)[x.codes] for x in names]
    cells, named = as_texts(sheet.columns[items[0]]), np.min(codes, axis=0) >= 0
    if not named.all():
        told = "%s: left out the rows that name no basket: %s."
        log.warning(told, sheet.origin, f"{np.count_nonzero(~named):,}")
    own = codes[0] if len(codes) == 1 else distinct_rows(np.column_stack(codes))[1]
    for x in (sheet.profiles[x] for x in others if is_named(x, "quantity")):
        none = x.cells.texts.str.contains(r"^\s*([-−(]\d|(0+([.,]0*)?|[\d.,]+-)\s*$)")
        if (returned := np.append(none, False)[x.cells.codes]).any():
            told = "%s: left out the returns, whose %r is not above 0: %s."
            log.warning(told, sheet.origin, x.name, f"{np.count_nonzero(returned):,}")
            named &= ~returned
    distinct, baskets = np.unique(own[named], return_inverse=True)
    return Baskets(take(cells, named), baskets.astype(np.int32), len(distinct))
