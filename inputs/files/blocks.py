"""Blocks of cells to whole columns, each kept in the form that takes least time and memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from fourfold.inputs.files.cells import decimal_mark
from fourfold.inputs.files.columns import (
    Column,
    TextColumn,
    as_texts,
    concatenate_distinct,
    from_strings,
)
from fourfold.runtime.arrays import Floats

_MANY = 1000
"""A column with more values in its first block, and one for every tenth row, has no categories."""
_FEW = 200
_GREATEST = 1e13
"""Greater numbers may be codes, or dates without their marks."""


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
    many = [x for x in first.columns if distinct[x] > max(_MANY, len(first) / 10)]
    numeric = {x: _number_type(first[x]) for x in many}
    unique = [x for x in many if 2 * distinct[x] > len(first)]
    parts: dict[str, list[Column]] = {x: [] for x in first.columns}
    known: dict[str, pl.Enum] = {}

    def add(block: pl.DataFrame, numbers: dict[str, Floats]) -> None:
        texts = {x: _one_for_each_row(block[x]) for x in unique if x not in numbers}
        others = _encoded(block.drop(*numbers, *texts), known)
        for name, part in (numbers | texts | others).items():
            parts[name].append(part)

    add(first, numbers := _plain_numbers(first, numeric))
    for parse in chain([second], rest):
        numeric = {x: numeric[x] for x in numbers}
        block = parse([x for x, y in numeric.items() if y is pl.Float64])
        numbers = _plain_numbers(block, numeric)
        if any(block[x].dtype != pl.String for x in numeric.keys() - numbers):
            block = parse(())
        add(block, numbers)
        check(rows := rows + len(block))
    numeric = {x: numeric[x] for x in numbers}
    points = pl.Float64 in numeric.values()
    for name in first.columns:
        if name in numeric:
            yield np.concatenate(parts.pop(name))  # type: ignore[arg-type]
        else:
            yield replace(concatenate_distinct(list(map(as_texts, parts.pop(name)))), points=points)


def _number_type(cells: pl.Series) -> type[pl.DataType]:
    """Decimals are plain only if they show that their point marks no thousands."""
    some = cells.head(500).drop_nulls()
    has_point = decimal_mark([TextColumn(some, np.arange(len(some)))]) == "."
    return pl.Float64 if has_point else pl.Int64


def _plain_numbers(block: pl.DataFrame, types: dict[str, type[pl.DataType]]) -> dict[str, Floats]:
    """Those of some columns in which each cell is empty, or a number with no other reading."""
    numbers = block.select(pl.col(x).cast(y, strict=False) for x, y in types.items())
    whole = [x for x, y in types.items() if y is pl.Int64]
    coded = [x.name for x in block.select(pl.col(whole).str.contains(r"^(0\d|\+)").any()) if x[0]]
    found = {
        x.name: x.cast(pl.Float64).to_numpy()
        for x in numbers
        if x.null_count() == block[x.name].null_count() and x.name not in coded
    }
    return {
        name: x
        for name, x in found.items()
        if np.count_nonzero(np.abs(x) < _GREATEST) == block[name].count()
    }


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
        if len(texts) > _FEW:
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
