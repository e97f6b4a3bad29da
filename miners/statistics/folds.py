"""The rows of a table in time, and in folds for cross-validation."""

import numpy as np

from fourfold.inputs.tables.row_orders import Arrangement
from fourfold.inputs.tables.table import Table
from fourfold.runtime.arrays import Codes

FOLDS = 5
"""The usual number in cross-validation: each fit still has four fifths of the rows."""


def sequence_of(table: Table) -> Codes | None:
    """The rows in their order in time. None unless they have times, or drift along the file."""
    if (times := table.times) is not None:
        known = ~np.isnan(times) & (True if table.skipped is None else ~table.skipped)
        return np.flatnonzero(known)[np.argsort(times[known], kind="stable")]
    if any(x.by is Arrangement.UNIT for x in table.orders) or table.weights is not None:
        return None
    along = (Arrangement.FILE, Arrangement.SERIAL)
    return next((x.rows for x in table.orders if x.by in along and not x.is_sorted), None)


def held_out_folds(table: Table) -> Codes:
    """Each row's fold. Independent rows are dealt out in turn.

    Autocorrelated rows are dealt out in blocks, several to a fold, so that each fold sees every
    season. A batch stays whole.
    """
    folds = np.arange(table.length) % FOLDS
    if order := max(table.orders, key=lambda x: len(x.units), default=None):
        places = np.arange(len(order.rows))
        if order.units:
            _, first, own = np.unique(order.units[-1][order.rows], True, True)
            places = first[own]
        folds[order.rows] = places * FOLDS**2 // (places.max() + 1) % FOLDS
    return folds
