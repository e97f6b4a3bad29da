"""A fitted model of an outcome, as tables of effects. It is what a report publishes."""

from collections.abc import Sequence
from enum import Enum
from itertools import product
from math import inf, prod
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import derivation, readings
from fourfold.grammar.attributes import folded
from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.grammar.moments import DAY, HOUR
from fourfold.inputs.tables.derived import evaluate
from fourfold.inputs.tables.table import Table, indicator
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.runtime.arrays import Codes, Floats

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
TRUTHS = ("no", "yes")

_FIRST_WEEKDAY = WEEKDAYS.index("Thursday")
"""That of 1 January 1970."""


class Clock(Enum):
    """What is read from the table's times."""

    TIME = "time"
    HOUR = "hour"
    WEEKDAY = "weekday"


class Source(NamedTuple):
    """What a term depends on: an attribute, the truth of a formula, or the table's times."""

    side: str | Boolean
    clock: Clock | None = None

    def columns(self, table: Table) -> frozenset[str]:
        """The measured columns behind it."""
        names = attributes_of(self.side)
        return frozenset(
            names if self.clock else (y for x in names for y in table.schema.columns_behind(x))
        )

    def labels(self, table: Table) -> tuple[str, ...]:
        """Those that its values are the codes of. Numbers have none."""
        if self.clock:
            return WEEKDAYS if self.clock is Clock.WEEKDAY else ()
        if not isinstance(self.side, str):
            return TRUTHS
        attribute = table.schema[self.side]
        return () if attribute.numeric else attribute.categories

    def values(self, table: Table, rows: Codes | slice = slice(None)) -> Floats:
        """Its numbers or codes in some rows, with NaN where they are missing."""
        if self.clock:
            assert table.times is not None
            times = table.times[rows]
            if self.clock is Clock.TIME:
                return times
            return times % DAY // HOUR if self.clock is Clock.HOUR else _weekdays(times)
        if not isinstance(self.side, str):
            return indicator(table.truth(self.side)[rows])
        if self.side in table.codes and self.side not in table.numbers:
            codes = table.codes[self.side][rows]
            return np.where(codes < 0, np.nan, codes)
        expression = None if self.side in table.numbers else derivation(self.side)
        if expression and not any(x.is_lagged for x in readings(expression)):
            return evaluate(expression, lambda x: table.values(x.column)[rows])
        return table.values(self.side)[rows]


def _weekdays(times: Floats) -> Floats:
    return (times // DAY + _FIRST_WEEKDAY) % len(WEEKDAYS)


class EffectGrid(NamedTuple):
    """The rising numbers, or the labels, at which an effect is stated."""

    source: Source
    points: Sequence[float] | Sequence[str]

    def positions(self, table: Table, rows: Codes | slice) -> Floats:
        """Each row's place along the points. After the last come missing cells, then new labels."""
        values, size = self.source.values(table, rows), len(self.points)
        if isinstance(self.points[0], str):
            places = {y: i for i, x in enumerate(map(str, self.points)) for y in (folded(x), x)}
            labels = self.source.labels(table)
            known = np.array([*(places.get(x, places.get(folded(x), size + 1)) for x in labels), 0])
            found = known[np.nan_to_num(values, nan=-1).astype(np.int64)]
        else:
            found = np.interp(values, np.array(self.points), np.arange(size))
        return np.where(np.isnan(values), size, found)


class Effect(NamedTuple):
    """A term's contribution: interpolated linearly on its grids, and constant beyond them."""

    grids: tuple[EffectGrid, ...]
    values: Floats
    """With an axis for each grid. A label that is not listed adds 0, which is the average."""
    if_missing: float = 0.0

    def at(self, table: Table, rows: Codes | slice = slice(None)) -> Floats:
        padded = np.pad(self.values, (0, 3))
        if len(self.grids) == 1:
            padded[len(self.values)] = self.if_missing
        corners = []
        for positions in (x.positions(table, rows) for x in self.grids):
            below = positions.astype(np.int64)
            corners.append([(below, 1 - (positions - below)), (below + 1, positions - below)])
        return np.asarray(
            sum(
                padded[tuple(i for i, _ in corner)] * prod(share for _, share in corner)
                for corner in product(*corners)
            )
        )


class OutcomeModel(NamedTuple):
    link: LinkFunction
    intercept: float
    effects: tuple[Effect, ...]
    ceiling: float = inf
    """The upper bound of its predictions."""

    def expected(self, table: Table, rows: Codes | slice = slice(None)) -> Floats:
        """The outcome's mean, or its rate, in some rows of a table that has the terms' columns."""
        total = np.full(table.length, self.intercept)[rows]
        for effect in self.effects:
            total += effect.at(table, rows)
        return self.link.mean(total).clip(max=self.ceiling)
