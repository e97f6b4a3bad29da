"""A table's rows as series in time, one for each machine, and what siblings read meanwhile."""

from functools import cached_property

import numpy as np

from fourfold.grammar.attributes import Scale
from fourfold.grammar.conventions import MOSTLY
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.row_orders import Arrangement
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.folds import sequence_of
from fourfold.miners.statistics.samples import PILOT_ROWS
from fourfold.runtime.arrays import Codes, Floats, grouped

LONGEST = 2**20
"""The most rows that are watched, which take about half a second for each attribute. Of a longer
table, evenly spaced times are."""


_LATER = 10
"""In rows: far enough for a process to move on, and near enough to stay within a sorted group."""


def rows_in_time(table: Table, is_asserted: bool = False) -> Codes | None:
    """The rows in the order of their times, or of the file unless that means something else.

    A user who names the row from which to watch has ``is_asserted`` that the file is in order.
    """
    if isinstance(table, BasketTable) or table.weights is not None:
        return None
    if table.times is None and table.clues.independent:
        return None
    if (rows := sequence_of(table)) is not None:
        return rows
    is_sorted = any(x.is_sorted or x.by is Arrangement.UNIT for x in table.orders)
    rows = np.arange(table.length)
    is_in_order = not is_sorted or is_asserted or table.machines or _is_smooth(table, rows)
    return rows if is_in_order else None


def is_history(table: Table) -> bool:
    """Whether a table has measurements, and they have times or machines, or move smoothly."""
    return table.derived(_is_history)


def _is_history(table: Table) -> bool:
    if not _measured(table) or (rows := rows_in_time(table)) is None:
        return False
    return table.times is not None or bool(table.machines) or _is_smooth(table, rows)


def _measured(table: Table) -> list[str]:
    return [x.name for x in table.schema if x.scale is Scale.BINNED and not x.is_time]


def _is_smooth(table: Table, rows: Codes) -> bool:
    """Whether in most measurements a row is much nearer to the next than to one a little later.

    In a file that is merely grouped, it is not.
    """
    places, names, smooth = evenly(max(0, len(rows) - _LATER), PILOT_ROWS), _measured(table), 0
    for values in map(table.values, names):
        near, far = (np.abs(values[rows[places + x]] - values[rows[places]]) for x in (1, _LATER))
        smooth += bool(np.nansum(near) < MOSTLY * np.nansum(far))
    return 2 * smooth > len(names)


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
