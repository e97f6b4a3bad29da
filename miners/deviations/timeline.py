"""A table's rows as series in time, one for each machine, and what siblings read meanwhile."""

from functools import cached_property

import numpy as np

from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.row_orders import Arrangement
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.folds import sequence_of
from fourfold.runtime.arrays import Codes, Floats, grouped

LONGEST = 2**20
"""The most rows that are watched, which take about half a second for each attribute. Of a longer
table, evenly spaced times are."""


def rows_in_time(table: Table) -> Codes | None:
    """The rows in the order of their times, or of the file unless that means something else."""
    if isinstance(table, BasketTable) or table.weights is not None:
        return None
    if table.times is None and table.clues.independent:
        return None
    if (rows := sequence_of(table)) is not None:
        return rows
    is_sorted = any(x.is_sorted or x.by is Arrangement.UNIT for x in table.orders)
    return None if is_sorted and not table.machines else np.arange(table.length)


class Timeline:
    """The rows of one machine after those of another, each in the order of time."""

    def __init__(self, table: Table, rows: Codes, since: float | None) -> None:
        """``since`` is a time, or without times the position of a row."""
        self.table, machines = table, table.machines
        times = np.arange(table.length, dtype=np.float64) if table.times is None else table.times
        codes = machines.codes if machines else np.zeros(table.length, np.int64)
        rows = rows[codes[rows] >= 0]
        self.stride = -(-len(rows) // LONGEST) or 1
        each = [rows[x] for x in grouped(codes[rows])]
        steps = np.concatenate([np.zeros(0), *(np.diff(times[x]) for x in each)])
        self.step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0
        """The usual time from one of a machine's rows to its next."""
        self._origin = times[rows].min(initial=np.inf)
        if self.stride > 1 and len(each) > 1:
            each = [x[self._moments_of(times[x]) % self.stride == 0] for x in each]
        each = [x[:: self.stride if len(each) == 1 else 1] for x in each if len(x)]
        self.rows: Codes = np.concatenate([rows[:0], *each])
        self.times: Floats = times[self.rows]
        ends = np.cumsum([len(x) for x in each]).tolist()
        self.parts = [slice(end - len(x), end) for x, end in zip(each, ends, strict=True)]
        self.names = [machines.names[codes[x[0]]] if machines else None for x in each]
        self.firsts = [
            None if since is None else int(np.searchsorted(self.times[x], since))
            for x in self.parts
        ]
        """For each machine, the first of its rows that is no reference."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_siblings(self) -> bool:
        return len(self.parts) > 1

    def _moments_of(self, times: Floats) -> Codes:
        return np.asarray(np.rint((times - self._origin) / self.step), np.int64)

    @cached_property
    def moments(self) -> Codes:
        """For each row a number that it shares with its siblings' rows of about the same time."""
        return np.unique(self._moments_of(self.times), return_inverse=True)[1]

    @cached_property
    def is_concurrent(self) -> bool:
        """Whether the machines mostly run at the same times."""
        return self.has_siblings and 2 * np.sum(np.bincount(self.moments) == 1) < len(self)

    def of_siblings(self, values: Floats) -> Floats:
        """For each row, the median of the other rows of its time. It is NaN if there are none."""
        order = np.flatnonzero(~np.isnan(values))
        order = order[np.argsort(values[order])]
        # Sorting numbers is many times quicker than a stable sort of positions.
        order = order[np.sort(self.moments[order] << 32 | np.arange(len(order))) & 2**32 - 1]
        moments, ordered, found = self.moments[order], values[order], np.full(len(self), np.nan)
        counts = np.bincount(moments)
        starts, others = (np.cumsum(counts) - counts)[moments], counts[moments] - 1
        places = np.arange(len(order))
        middles = (starts + x for x in ((others - 1) // 2, others // 2))
        lower, upper = (ordered.take(x + (x >= places), mode="clip") for x in middles)
        found[order] = np.where(others > 0, (lower + upper) / 2, np.nan)
        return found
