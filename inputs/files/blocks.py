"""Blocks of cells to whole columns, each kept in the form that takes least time and memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from fourfold.grammar.conventions import MOSTLY
from fourfold.inputs.files.cells import decimal_mark
from fourfold.inputs.files.columns import (
    MAX_CATEGORIES,
    Column,
    TextColumn,
    as_texts,
    concatenate_distinct,
    from_strings,
)
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.threads import in_threads

_GREATEST = 1e13
"""Numbers of 14 digits may be codes, or timestamps such as 20240301120000, so they stay text."""


Block = Callable[[Collection[str]], pl.DataFrame]
"""Parses some rows into strings. It may give numbers for the columns that it is told to."""


def joined_blocks(blocks: Iterable[Block], check: Callable[[int], None]) -> Iterator[Column]:
    """The columns of some blocks, end to end. ``check`` hears how many rows there are so far.

    Where there are several blocks, plain numbers that hardly repeat are not kept as texts.
    """
    rest = iter(blocks)
    first, second = next(rest)(()), next(rest, None)
    check(rows := len(first))
    if second is None:
        yield from map(from_strings, first)
        return
    distinct = first.select(pl.all().n_unique()).row(0, named=True)
    many = [x for x in first.columns if distinct[x] > max(MAX_CATEGORIES, len(first) / 10)]
    numeric = {x: _NumberColumn(_number_type(first[x])) for x in many}
    numeric = {name: x for name, x in numeric.items() if x.add(first[name]) > MOSTLY}
    decimals = [name for name, x in numeric.items() if x.kind is pl.Float64]
    unique = [x for x in many if 2 * distinct[x] > len(first) and x not in numeric]
    parts: dict[str, list[TextColumn]] = {x: [] for x in first.columns if x not in numeric}
    known: dict[str, pl.Enum] = {}
    for block in chain([first], (parse(decimals) for parse in chain([second], rest))):
        if block is not first:
            check(rows := rows + len(block))
            for name, numbers in numeric.items():
                numbers.add(block[name])
        texts = {x: _one_for_each_row(block[x]) for x in unique}
        for name, part in (texts | _encoded(block.drop(*numeric, *unique), known)).items():
            parts[name].append(part)

    def join(name: str, _: object) -> Column:
        found = numeric[name].joined() if name in numeric else concatenate_distinct(parts.pop(name))
        return replace(found, points=bool(decimals)) if isinstance(found, TextColumn) else found

    yield from in_threads("Joining columns", join, first.columns)


class _NumberColumn:
    """A column of plain numbers, with the odd cells among them, such as a historian's "Bad"."""

    def __init__(self, kind: type[pl.DataType]) -> None:
        self.kind, self._numbers, self._rows = kind, list[Floats](), 0
        self._odd, self._odd_rows = list[pl.Series](), list[Codes]()

    def add(self, cells: pl.Series) -> float:
        """Add a block, and give the share of its cells that are plain or empty."""
        numbers = cells.cast(self.kind, strict=False).cast(pl.Float64).to_numpy()
        is_plain = np.abs(numbers) < _GREATEST
        if self.kind is pl.Int64:
            is_plain &= ~cells.str.contains(r"^(0\d|\+)").fill_null(False).to_numpy()
        if count := cells.count() - np.count_nonzero(is_plain):
            rows = np.flatnonzero(cells.is_not_null().to_numpy() & ~is_plain)
            self._odd.append(cells.gather(rows).cast(pl.String).str.replace("^", ""))
            self._odd_rows.append(self._rows + rows)
            numbers = np.where(is_plain, numbers, np.nan)
        self._numbers.append(numbers)
        self._rows += len(cells)
        return 1 - count / max(1, len(cells))

    def joined(self) -> Column:
        numbers = np.concatenate(self._numbers)
        self._numbers.clear()
        if not self._odd:
            return numbers
        plain, odd = as_texts(numbers), from_strings(pl.concat(self._odd))
        plain.codes[np.concatenate(self._odd_rows)] = len(plain.texts) + odd.codes
        return TextColumn(pl.concat([plain.texts, odd.texts]), plain.codes)


def _number_type(cells: pl.Series) -> type[pl.DataType]:
    """Decimals are plain only if they show that their point marks no thousands."""
    some = cells.head(500).drop_nulls()
    has_point = decimal_mark([TextColumn(some, np.arange(len(some)))]) == "."
    return pl.Float64 if has_point else pl.Int64


def _one_for_each_row(cells: pl.Series) -> TextColumn:
    """A column whose texts may repeat until it is joined with others."""
    filled = cells.is_not_null().to_numpy()
    return TextColumn(cells.drop_nulls(), np.where(filled, filled.cumsum(dtype=np.int32) - 1, -1))


def _encoded(block: pl.DataFrame, known: dict[str, pl.Enum]) -> dict[str, TextColumn]:
    """All columns dictionary-encoded at once, on every core.

    ``known`` keeps the texts of those columns that have few, which later blocks mostly repeat.
    """
    own = {x: known[x] for x in block.columns if x in known}
    codes = {x.name: x for x in _codes(block, own) if _lacks_none(x, block[x.name])}
    for found in block.drop(codes).select(pl.all().unique().drop_nulls().implode()):
        texts = found[0].str.replace("^", "")  # A copy lets go of the block's own strings.
        if found.name in own:
            texts = pl.concat([own[found.name].categories, texts]).unique()
        own[found.name] = known[found.name] = pl.Enum(texts)
        if len(texts) > MAX_CATEGORIES:
            del known[found.name]
    codes |= _codes(block, {x: y for x, y in own.items() if x not in codes}).to_dict()
    return {name: TextColumn(own[name].categories, x.to_numpy()) for name, x in codes.items()}


def _codes(block: pl.DataFrame, types: dict[str, pl.Enum]) -> pl.DataFrame:
    return block.select(
        pl.col(name)
        .cast(x, strict=False)
        .to_physical()
        .cast(pl.Int16 if len(x.categories) < 2**15 else pl.Int32)
        .fill_null(-1)
        for name, x in types.items()
    )


def _lacks_none(codes: pl.Series, cells: pl.Series) -> bool:
    return bool(np.count_nonzero(codes.to_numpy() < 0) == cells.null_count())
