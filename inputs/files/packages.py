"""The files of SPSS, Stata and SAS, with the labels and the codes for missing that they declare."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.inputs.files.columns import Column, TextColumn, from_polars
from fourfold.inputs.files.records import Parsed
from fourfold.inputs.files.text import PIECE, byte_pieces

PACKAGES = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
"""By extension, the package and the function of pyreadstat that reads its files."""


def read_package(path: Path, suffix: str, encoding: str | None) -> Parsed:
    package, function = PACKAGES[suffix]
    try:
        import pyreadstat
    except ImportError:
        extra = "pip install 'fourfold[statistics]'"
        raise FourfoldError(
            f"this is a file of {package}, which needs an extra: {extra}."
        ) from None
    options: dict[str, Any] = {"encoding": encoding} if encoding and suffix != ".por" else {}
    if suffix == ".sas7bdat" and (catalog := path.with_suffix(".sas7bcat")).is_file():
        options["catalog_file"] = str(catalog)  # SAS keeps the labels of values apart.
    try:
        frame, about = getattr(pyreadstat, function)(
            io.BytesIO(b"".join(byte_pieces(path, PIECE))), output_format="polars", **options
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise FourfoldError(f"cannot read this as a file of {package}: {error}.") from None
    if frame.is_empty():
        raise NoRowsError("the file has no rows.")
    columns = [
        _labelled(
            x, about.variable_value_labels.get(x.name, {}), about.variable_measure.get(x.name)
        )
        for x in frame
    ]
    labels = {name: x for name, x in about.column_names_to_labels.items() if x}
    return Parsed(frame.columns, columns, np.arange(1, len(frame) + 1), {"labels": labels})


def _labelled(series: pl.Series, labels: dict[Any, str], measure: str | None) -> Column:
    """A column by its labels. One that has them for just some values, as a scale has for its
    ends, keeps its numbers."""
    series = series.fill_nan(None) if series.dtype.is_float() else series
    series = series.replace("", None) if series.dtype == pl.String else series
    values = series.drop_nulls().unique().sort().to_list() if labels else []
    if values and all(x in labels for x in values):
        names = pl.Enum(list(dict.fromkeys(labels[x] for x in values)))
        series = series.replace_strict(values, [labels[x] for x in values], return_dtype=names)
    elif series.dtype != pl.String:
        return from_polars(series)
    column = from_polars(series)
    assert isinstance(column, TextColumn)
    return replace(column, ordered=column.ordered and measure == "ordinal", declared=True)
