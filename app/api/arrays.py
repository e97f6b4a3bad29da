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
    # scikit-learn's checks ask for some of these words.
    if array.ndim != 2:
        raise FourfoldError(
            f"the array has the shape {array.shape}. Reshape your data into rows and columns."
        )
    if not array.size:
        lacking = "feature" if len(array) else "sample"
        raise FourfoldError(
            f"the array has 0 {lacking}(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    if array.dtype.kind == "c":
        raise FourfoldError("Complex data not supported. Give real numbers or labels.")
    if array.dtype.kind in "iuf":
        columns = [pl.Series(f"x{i}", x, pl.Float64) for i, x in enumerate(array.T)]
    else:
        cells = ([None if x is None else str(x) for x in own] for own in array.T.tolist())
        columns = [pl.Series(f"x{i}", own, pl.String) for i, own in enumerate(cells)]
    return replace(read_sheet(pl.DataFrame(columns)), origin="the array")


def renamed(sheet: Sheet, names: Sequence[str], estimator: str) -> Sheet:
    if len(sheet.columns) != len(names):
        raise FourfoldError(
            f"X has {len(sheet.columns)} features, but {estimator} is expecting {len(names)} "
            "features as input."
        )
    return replace(sheet, columns=dict(zip(names, sheet.columns.values(), strict=True)))
