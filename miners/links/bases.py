"""The columns that stand for each attribute in the search for links, on a sample of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.screening import autocorrelation, standardised
from fourfold.miners.drivers.terms import Sample
from fourfold.miners.statistics.products import Columns
from fourfold.miners.statistics.samples import PILOT_ROWS, SEARCHED_ROWS
from fourfold.runtime.arrays import Codes, Flags, Floats

_PIECES, _MOST_COLUMNS = 5, 2000
"""A curve has so many pieces, or in a wide table fewer, so that the products take under 200 MB."""


class Basis(NamedTuple):
    """One attribute's orthonormal columns. If it has an order, the first is the straight line."""

    columns: Columns
    outcomes: Floats
    """What is fitted when it is the outcome, as combinations of them: the line, or each label."""
    is_ordered: bool
    known: Flags


def sampled_rows(table: Table, names: Sequence[str]) -> tuple[Codes, bool]:
    """Rows that are evenly spaced in the order of the strongest autocorrelation, if there is
    one."""
    usable = np.arange(table.length) if table.skipped is None else np.flatnonzero(~table.skipped)
    if not table.orders or table.weights is not None:
        return usable[evenly(len(usable), SEARCHED_ROWS)], False

    def smoothness(rows: Codes) -> float:
        some = (Source(names[i]).values(table, rows[:PILOT_ROWS]) for i in evenly(len(names), 16))
        return sum(float(autocorrelation(standardised(x))) for x in some)

    rows = max((x.rows for x in table.orders), key=smoothness)
    return rows[evenly(len(rows), scipy.fft.prev_fast_len(min(len(rows), SEARCHED_ROWS)))], True


def bases(table: Table, names: Sequence[str], rows: Codes) -> dict[str, Basis]:
    """The bases that ``drivers`` fits, of those attributes that vary in the rows."""
    weights = table.row_weights[rows]
    sample = Sample(table, rows, weights, weights)
    pieces = int(np.clip(_MOST_COLUMNS // len(names), 2, _PIECES))
    found = {x: _basis(sample, x, pieces) for x in names}
    return {name: x for name, x in found.items() if x}


def _basis(sample: Sample, name: str, pieces: int) -> Basis | None:
    if not (axis := sample.axis(Source(name), pieces)) or not axis.width:
        return None
    values, shares = sample.values(axis.source), sample.weights / sample.size
    known = ~np.isnan(values)
    if is_ordered := sample.table.schema[name].graded or len(axis.points) == 2:
        outcomes = standardised(values)[None].astype(np.float64)
    else:
        labels = values == axis.points[:, None]
        outcomes = (labels - labels @ shares[:, None] / (shares @ known)) * known
    outcomes -= outcomes @ shares[:, None]
    outcomes /= np.sqrt(outcomes**2 @ shares[:, None]).clip(1e-30)
    rest = np.vstack([axis.at(values), *[~known] * axis.has_gap])
    rest -= rest @ shares[:, None]
    line = outcomes[: int(is_ordered)]
    rest -= (rest * shares) @ line.T @ line
    # Labels of equal frequency have equal eigenvalues, and rounding would choose their vectors.
    rest *= np.linspace(1, 1.001, len(rest))[:, None]
    sizes, vectors = np.linalg.eigh((rest * shares) @ rest.T)
    # The line is winsorised otherwise than the curve, which leaves a sliver that is no column.
    kept = np.flatnonzero(sizes > 1e-9)[::-1][: len(rest) - len(line)]
    columns = np.vstack([line, (vectors[:, kept] / np.sqrt(sizes[kept])).T @ rest])
    return Basis(columns.astype(np.float32), (columns * shares) @ outcomes.T, is_ordered, known)
