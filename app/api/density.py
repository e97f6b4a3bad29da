"""Density estimates from concentration-driven discovery."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fourfold.api.arrays import as_sheet, has_names, renamed
from fourfold.api.inputs import read_attributes, read_site, table_sheet
from fourfold.api.options import TableOptions, takes
from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.grammar.formulas import And
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA
from fourfold.grammar.schema import canonical
from fourfold.inputs.files.columns import TextColumn
from fourfold.inputs.tables.discretize import AttributeSettings
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.hypercells.density import GaussianMixture, log_discrete
from fourfold.miners.hypercells.new_rows import NewRows
from fourfold.miners.hypercells.partition import Partition, length
from fourfold.runtime.arrays import Floats
from fourfold.runtime.progress import log


class Density:
    """A probability density over some columns. A label has length 1."""

    def __init__(
        self, partition: Partition, smooth: bool, settings: Mapping[str, AttributeSettings]
    ) -> None:
        self._partition, self._settings, self.smooth = partition, settings, smooth

    @property
    def columns(self) -> list[str]:
        """The columns that it is over, in the order that an array of points must have."""
        return [x.name for x in self._partition.attributes]

    @property
    def box(self) -> dict[str, tuple[float, float]]:
        """The bounds of each column of numbers. The discrete density is 0 outside them."""
        sides = zip(self.columns, self._partition.whole, strict=True)
        return {name: side for name, side in sides if not isinstance(side, int)}

    def pdf(self, points: Any) -> Floats:
        """The density at each row of a file, a frame or an array. It is NaN at a row with gaps."""
        return np.exp(self.log_pdf(points))

    def log_pdf(self, points: Any) -> Floats:
        if not has_names(points) and np.ndim(points) == 1:
            points = np.reshape(points, (-1, 1) if len(self.columns) == 1 else (1, -1))
        sheet = as_sheet(points)
        rows = NewRows(
            sheet if has_names(points) else renamed(sheet, self.columns, "the density"),
            self._settings,
        )
        values = np.column_stack([_values(rows, x) for x in self._partition.attributes])
        complete, logs = ~np.isnan(values).any(axis=1), np.full(len(values), np.nan)
        if self.smooth:
            logs[complete] = self._mixture.log_pdf(values[complete])
        else:
            logs[complete] = log_discrete(self._partition, values[complete])
        return logs

    def cells(self) -> pl.DataFrame:
        """Every cell of the partition, with its rows, its volume and the discrete density in it."""
        partition = self._partition
        conditions = map(partition.conditions, partition.leaves)
        return pl.DataFrame(
            {
                "cell": [show(canonical(And, x)) if x else "everywhere" for x in conditions],
                "observed": [int(partition.weights[x.members].sum()) for x in partition.leaves],
                "volume": [
                    float(np.prod([*map(length, x.sides)], dtype=float)) for x in partition.leaves
                ],
            }
        ).with_columns(density=pl.col("observed") / pl.col("observed").sum() / pl.col("volume"))

    def __repr__(self) -> str:
        kind, cells = "smooth" if self.smooth else "discrete", len(self._partition.leaves)
        return f"A {kind} density over {quoted_list(self.columns)}. Cells: {cells:,}."

    @cached_property
    def _mixture(self) -> GaussianMixture:
        return GaussianMixture(self._partition)


@takes(TableOptions)
def density(
    table: Any,
    columns: str | Sequence[str] = (),
    *,
    smooth: bool | None = None,
    **options: Any,
) -> Density:
    """Estimate the density of some columns of a file, a frame or an array, or of all that vary.

    It is smooth if all of them hold numbers, and otherwise discrete: even within each cell.
    """
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    sheet = table_sheet(table, options, names) if has_names(table) else as_sheet(table)
    numbers = [name for name, x in sheet.columns.items() if not isinstance(x, TextColumn)]
    wanted = names or (() if has_names(table) else numbers)
    site = read_site(sheet, Knowledge(), wanted, bool(names), **options)
    partition = Partition(site.table, names, ALPHA)
    if not len(partition.points):
        raise FourfoldError("a density needs complete rows, in columns with more than one value.")
    if partition.constant:
        log.warning("Left out what has only one value: %s.", quoted_list(partition.constant))
    labelled = [x.name for x in partition.attributes if not x.numeric]
    if smooth and labelled:
        raise FourfoldError(
            f"a smooth density needs numbers, but there are labels in {quoted_list(labelled)}. "
            "Name other columns, or set smooth=False."
        )
    smooth = not labelled if smooth is None else smooth
    return Density(partition, smooth, read_attributes(options.get("attributes")))


def _values(rows: NewRows, attribute: Attribute) -> Floats:
    """Numbers, or the codes of labels. A new label has a code that no cell holds."""
    if attribute.numeric:
        return rows.numbers(attribute.name)
    found = rows.labels(attribute.name, attribute.categories)
    codes = {label: i for i, label in enumerate(attribute.categories)}
    return np.array([*(codes.get(x, -1) for x in found.labels), np.nan])[found.codes]
