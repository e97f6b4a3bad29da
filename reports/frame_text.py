"""Frames as text: for a terminal, a notebook or a spreadsheet."""

import polars as pl
import polars.selectors as cs
from markupsafe import Markup
from rich.cells import cell_len

from fourfold.grammar.errors import printable


def to_csv(frame: pl.DataFrame, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = cs.string()
    is_number = text.str.contains(r"^-[0-9][0-9.,]*([eE][-+]?[0-9]+)?$")
    guarded = pl.when(is_number).then(text).otherwise(text.str.replace(r"^([=+\-@\t\r])", "'$1"))
    return frame.with_columns(guarded).write_csv(include_header=header)


def to_text(frame: pl.DataFrame) -> str:
    """Aligned columns. No cell is ever cut short."""
    columns = []
    for series in frame:
        cells = [printable(" ".join(x.split())) for x in (series.name, *map(_cell, series))]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(x)) for x in cells]
        right = series.dtype.is_numeric()
        columns.append([gap + x if right else x + gap for gap, x in zip(gaps, cells, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def to_html(frame: pl.DataFrame, caption: str) -> str:
    head = Markup().join(Markup("<th>{}</th>").format(name) for name in frame.columns)
    cell = Markup('<td style="text-align: {}">{}</td>')
    sides = ["right" if dtype.is_numeric() else "left" for dtype in frame.dtypes]
    rows = Markup().join(
        Markup("<tr>{}</tr>").format(Markup().join(map(cell.format, sides, map(_cell, row))))
        for row in frame.iter_rows()
    )
    table = Markup("<p>{}</p><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>")
    return str(table.format(caption, head, rows))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.1e}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
