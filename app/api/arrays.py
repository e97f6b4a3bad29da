"""Arrays as data, for the estimators. Their columns go by position, and not by name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.sheets import Sheet, read_sheet


def has_names(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | pl.LazyFrame) or hasattr(data, "columns")


def as_sheet(data: Any) -> Sheet:
    """A file or a frame, or an array with a row for each row. Its columns are x0, x1 and so on."""
    if has_names(data):
        return read_sheet(data)
    if hasattr(data, "toarray"):
        raise FourfoldError("sparse data is not supported. Convert it with .toarray().")
    array = np.asarray(data, dtype=None if hasattr(data, "dtype") else object)
    if array.ndim != 2 or not array.size or array.dtype.kind == "c":
        raise FourfoldError(
            f"data has rows and columns of real numbers or labels, not the shape {array.shape} "
            f"and the type {array.dtype}."
        )
    if array.dtype.kind in "iuf":
        columns = [pl.Series(f"x{i}", x, pl.Float64) for i, x in enumerate(array.T)]
    else:
        cells = ([None if x is None else str(x) for x in own] for own in array.T.tolist())
        columns = [pl.Series(f"x{i}", own, pl.String) for i, own in enumerate(cells)]
    return replace(read_sheet(pl.DataFrame(columns)), origin="the array")


def renamed(sheet: Sheet, names: Sequence[str]) -> Sheet:
    if len(sheet.columns) != len(names):
        raise FourfoldError(
            f"there are {len(sheet.columns)} columns, but {len(names)} were learnt."
        )
    return replace(sheet, columns=dict(zip(names, sheet.columns.values(), strict=True)))
