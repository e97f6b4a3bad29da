"""A table: each row's category of each attribute, and the numbers behind the bins."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.arithmetic import Expression, Reading, parse_expression
from fourfold.grammar.attributes import Attribute, Scale, members, runs
from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not
from fourfold.grammar.printing import MISSING
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.binning import Distribution, band_cuts
from fourfold.inputs.tables.derived import earlier_rows, evaluate
from fourfold.inputs.tables.measurements import undecided
from fourfold.inputs.tables.ranks import Ranks
from fourfold.inputs.tables.row_orders import Machines, RowClues, RowOrder, polled_label, row_orders
from fourfold.inputs.tables.signals import Signal
from fourfold.inputs.tables.standstills import Standstill, find_standstill
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.result_cache import RowData
from fourfold.runtime.sizes import KEPT_BYTES
from fourfold.runtime.tallies import LONG, binned, tally

MAX_ROWS = 2**31 - 1
"""The most rows that a table may stand for, with its weights. Counts are exact up to here."""

FALSE, UNKNOWN, TRUE = 0, 1, 2
"""Kleene's truth values, in the order that makes ∧ the minimum and ∨ the maximum."""

_VERY_LONG = 1_000_000
"""From so many rows, exact ranks for every pair of columns would dominate the time of a run."""
_BANDS = 500
"""The quantile bands that then replace them. Kendall's tau changes only in its third digit."""


def signal_of(attribute: Attribute, codes: Codes, numbers: Floats | None) -> Signal:
    cells = codes if numbers is None else numbers
    return Signal(cells, attribute.graded, attribute.scale is Scale.BINNED and attribute.size > 1)


@dataclass(frozen=True, eq=False)
class Table(RowData):
    """Each row's categories as codes, with -1 for missing. A weight is a count of like rows."""

    schema: Schema
    codes: Mapping[str, Codes]
    numbers: Mapping[str, Floats]
    length: int
    weights: Codes | None = None
    left_out: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Why each column that is no attribute was left out."""
    censored: Mapping[str, Codes] = field(default_factory=dict, kw_only=True)
    """For a column with detection limits, -1 in rows below a limit and 1 in rows above one."""
    clues: RowClues = field(default_factory=RowClues)
    skipped: Flags | None = None
    """The rows that are blanked, in the view that ``running`` gives."""
    whole: Callable[[], "Table"] | None = field(default=None, compare=False)
    """For a table of only some columns, that of all, in which dependence of the rows is detected.
    """
    _frequencies: dict[str, NDArray[np.int64]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def rows(self) -> int:
        return self.length if self.weights is None else int(self.weights.sum())

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.length) if self.weights is None else self.weights.astype(np.float64)

    def subset(self, rows: Flags | Codes | slice) -> Self:
        """Some of the rows, with the same attributes."""
        if isinstance(rows, slice) and range(self.length)[rows] == range(self.length):
            return self
        return type(self)(
            self.schema,
            {name: codes[rows] for name, codes in self.codes.items()},
            {name: numbers[rows] for name, numbers in self.numbers.items()},
            len(np.empty(self.length, dtype=np.bool_)[rows]),
            None if self.weights is None else self.weights[rows],
            self.left_out,
            self.clues.take(rows),
            None if self.skipped is None else self.skipped[rows],
            self.whole and partial(self._of_whole, methodcaller("subset", rows)),
            censored={name: sides[rows] for name, sides in self.censored.items()},
        )

    def of_machine(self, name: str) -> "Table":
        """The rows of one machine, as a table in which the rows are a single series."""
        machines = self.machines
        assert machines
        own = self.subset(np.isin(machines.codes, np.flatnonzero(np.equal(machines.names, name))))
        units = {x: y for x, y in own.clues.units.items() if len(np.unique(y)) > 1}
        return replace(
            own,
            clues=replace(own.clues, machines=None, units=units),
            whole=self.whole and partial(self._of_whole, methodcaller("of_machine", name)),
        )

    def sample(self, rows: Codes, names: Collection[str], weighted: bool = False) -> "Table":
        """Some attributes in some rows, which may repeat. They count once, unless ``weighted``."""

        def some(columns: Mapping[str, Any]) -> dict[str, Any]:
            return {x: columns[x][rows] for x in names if x in columns}

        codes, numbers, censored = map(some, (self.codes, self.numbers, self.censored))
        numbers |= {x: self.values(x)[rows] for x in names if x not in self.schema}
        weights = self.weights[rows] if weighted and self.weights is not None else None
        clues = RowClues(independent=True)
        return Table(
            self.schema, codes, numbers, len(rows), weights, clues=clues, censored=censored
        )

    def itself(self) -> "Table":
        """For the ``whole`` of a table that is made from this one. A lambda could not be
        pickled."""
        return self

    def _of_whole(self, view: Callable[["Table"], "Table"]) -> "Table":
        return view(self._surveyed)

    def __getstate__(self) -> dict[str, object]:
        """Without what would read further columns."""
        return super().__getstate__() | {"whole": None}

    @cached_property
    def orders(self) -> list[RowOrder]:
        """The orders in which rows are autocorrelated or clustered. Independent rows have none."""
        if self.whole or not self.length:
            return self._surveyed.orders if self.whole else []
        usable = None if self.skipped is None else ~self.skipped
        return row_orders(self._signals, self.clues, self.weights, usable)

    @property
    def _signals(self) -> dict[str, Signal]:
        return {
            x.name: signal_of(x, self.codes[x.name], self.numbers.get(x.name))
            for x in self.schema
            if not x.gap_of and x.formula != x.name
        }

    @property
    def time_column(self) -> str | None:
        return self._surveyed.clues.time

    @property
    def is_dated(self) -> bool:
        """Whether the times are seconds since 1970."""
        return self._surveyed.clues.is_dated

    @property
    def times(self) -> Floats | None:
        """Each row's time, if a column has that."""
        return self._surveyed.clues.times

    @cached_property
    def machines(self) -> Machines | None:
        """Like machines: those that were declared, or the labels that have a row for each time."""
        whole = self._surveyed
        if whole.clues.machines or whole.times is None:
            return whole.clues.machines
        name = polled_label(whole._signals, whole.times)
        return Machines(name, whole.schema[name].categories, whole.codes[name]) if name else None

    @cached_property
    def standstill(self) -> Standstill | None:
        if self.whole:
            return self._surveyed.standstill
        if (
            self.clues.independent
            or not self.length
            or self.weights is not None
            or self.skipped is not None
        ):
            return None
        sensors = {
            x.name: self.numbers[x.name]
            for x in self.schema
            if x.scale is Scale.BINNED and not (x.is_time or x.formula)
        }
        return find_standstill(
            sensors, None if self.times is None else np.argsort(self.times, kind="stable")
        )

    @cached_property
    def running(self) -> "Table":
        """The table in which every cell of a standstill is missing. Rows keep their positions."""
        if not self.standstill:
            return self
        still = self.standstill.rows
        return replace(
            self,
            codes={name: np.where(still, np.int16(-1), x) for name, x in self.codes.items()},
            numbers={name: np.where(still, np.nan, x) for name, x in self.numbers.items()},
            skipped=still,
            whole=self.whole and partial(self._of_whole, attrgetter("running")),
        )

    @cached_property
    def with_gaps(self) -> "Table":
        """The table with a further attribute for each column that has gaps of its own.

        Of columns that are always missing together, the first stands for all.
        """
        counted = np.ones(self.length, np.bool_) if self.skipped is None else ~self.skipped
        gaps: dict[bytes, tuple[Attribute, Codes]] = {}
        for x in self.schema:
            if self.frequencies(x.name).sum() < self.rows and not (x.formula or x.knows(MISSING)):
                codes = np.where(counted, self.is_missing(x.name), np.int16(-1))
                if self.count(codes, 2).min() >= FEWEST:
                    gaps.setdefault(codes.tobytes(), (x.gap, codes))
        if not gaps:
            return self
        return replace(
            self,
            schema=Schema([*self.schema, *(x for x, _ in gaps.values())]),
            codes={**self.codes, **{x.name: codes for x, codes in gaps.values()}},
            whole=self.itself,
        )

    @cached_property
    def _surveyed(self) -> "Table":
        return self.whole()._surveyed if self.whole else self

    def count(self, cells: Codes, size: int) -> NDArray[np.int64]:
        """The weighted ``bincount`` of ``cells``, a number below ``size`` for each row."""
        return tally(cells, size, self.weights)

    def frequencies(self, name: str) -> NDArray[np.int64]:
        """How many rows have each category."""
        if name not in self._frequencies:
            found = self.count(self.codes[name], self.schema[name].size)
            self._frequencies[name] = found
        return self._frequencies[name].copy()

    def described(self, least: int) -> list[Attribute]:
        """The attributes that a report lists, where groups of ``least`` rows may be named."""
        return list(self.schema)

    def present(self, name: str) -> int:
        """The mask of the categories that occur."""
        return sum(1 << i for i in np.flatnonzero(self.frequencies(name)).tolist())

    def values(self, side: str | Boolean) -> Floats:
        """An ordered attribute's unbinned values, or a formula's 1 and 0. NaN is missing."""
        if not isinstance(side, str):
            return indicator(self.truth(side))
        if side in self.numbers:
            return self.numbers[side]
        if side not in self.codes:
            return self._calculated(side)
        return np.where(self.codes[side] < 0, np.nan, self.codes[side])

    @cached_property
    def ranks(self) -> Callable[[str], Ranks]:
        """The ranks of an attribute's ``values``. Those that were last used are kept."""

        def of(name: str) -> Ranks:
            if name in self.codes and name not in self.numbers:
                return Ranks(self.codes[name], self.schema[name].size)
            if owner := self._sharing(name):
                return owner.ranks(name)
            return Ranks.of(self.values(name))

        return lru_cache(self._columns_kept(np.int16))(of)

    @cached_property
    def rough_ranks(self) -> Callable[[str], Ranks]:
        """As ``ranks``, but a very long table has narrow bands, whose cross-table stays small."""

        def of(name: str) -> Ranks:
            if name in self.codes and name not in self.numbers:
                return self.ranks(name)
            if owner := self._sharing(name):
                return owner.rough_ranks(name)
            cuts = band_cuts(self.distribution(name), _BANDS)
            return Ranks(binned(self.values(name), cuts), len(cuts) + 1)

        kept = 4 * self._columns_kept(np.int16)  # Every trend reads these, so more are kept.
        return lru_cache(kept)(of) if self.length > _VERY_LONG else self.ranks

    def distribution(self, name: str) -> Distribution:
        """That of an attribute's ``values``. In a long table it is thinned, and kept."""
        if self.length < LONG:
            return Distribution.of(self.values(name), self.weights)
        if owner := self._sharing(name):
            return owner.distribution(name)
        if name not in (kept := self.distributions):
            kept[name] = Distribution.of(self.values(name), self.weights).thinned()
        return kept[name]

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        """Those that are kept. Whoever makes a table may add the ones that it has."""
        return {}

    def _columns_kept(self, dtype: type[np.generic]) -> int:
        """How many columns a cache may hold: those that fit its memory, and at least a pair."""
        return 2 + KEPT_BYTES // (np.dtype(dtype).itemsize * max(1, self.length))

    def _sharing(self, name: str) -> "Table | None":
        """The table that this one was made from, if it has the very same numbers."""
        if not self.whole or name not in self.numbers:
            return None
        return self._surveyed if self._surveyed.numbers.get(name) is self.numbers[name] else None

    def is_missing(self, name: str) -> Flags:
        is_label = name in self.codes and name not in self.numbers
        return self.codes[name] < 0 if is_label else np.isnan(self.values(name))

    def calculate(self, expression: Expression, sites: Floats | None = None) -> Floats:
        """Each row's value of some arithmetic. A lag stays within a unit, and within a site."""

        def read(reading: Reading) -> Floats:
            values = self.values(reading.column)
            if not reading.is_lagged:
                return values
            units = self._units if sites is None else sites + (sites.max() + 1) * self._units
            rows = earlier_rows(reading, self.times, self.is_dated, units)
            return np.append(values, np.nan)[rows]

        return evaluate(expression, read)

    @cached_property
    def _calculated(self) -> Callable[[str], Floats]:
        """The values of a derived attribute that the table was not read with."""
        return lru_cache(self._columns_kept(np.float64))(
            lambda name: self.calculate(parse_expression(name))
        )

    @cached_property
    def _units(self) -> Floats:
        """A number for each row's batch, patient or machine."""
        units = next(iter(self._surveyed.clues.units.values()), None)
        if units is None and self.machines:
            units = np.where(self.machines.codes < 0, np.nan, self.machines.codes)
        if units is None:
            return np.zeros(self.length)
        return np.where(np.isnan(units), np.nan, np.unique(units, return_inverse=True)[1])

    def truth(self, formula: Boolean) -> NDArray[np.int8]:
        """A bound formula's value in each row: ``FALSE``, ``UNKNOWN`` or ``TRUE``."""
        if isinstance(formula, Literal):
            return self._literal_truth(formula)
        if isinstance(formula, Not):
            return TRUE - self.truth(formula.operand)
        combine = np.minimum if isinstance(formula, And) else np.maximum
        truth: NDArray[np.int8] = combine.reduce([self.truth(x) for x in formula.operands])
        return truth

    def _literal_truth(self, literal: Literal) -> NDArray[np.int8]:
        attribute, bounds = self.schema[literal.attribute], literal.coefficient
        if literal.is_missing:
            truth = np.int8(TRUE) * self.is_missing(attribute.name)
            return (
                truth if self.skipped is None else np.where(self.skipped, np.int8(UNKNOWN), truth)
            )
        if isinstance(bounds, Bounds) and not self._follows_bins(attribute, bounds):
            numbers = self.values(attribute.name)
            above = numbers >= bounds.lower if bounds.lower_closed else numbers > bounds.lower
            below = numbers <= bounds.upper if bounds.upper_closed else numbers < bounds.upper
            unknown = np.isnan(numbers)
            if (sides := self.censored.get(attribute.name)) is not None:
                unknown |= undecided(numbers, sides, (bounds.lower, bounds.upper))
            return np.int8(TRUE) * (above & below & ~unknown) + unknown
        codes, mask = self.codes[attribute.name], attribute.mask(bounds) or 0
        if len(found := list(runs(mask))) == 1:  # Comparing is many times quicker than looking up.
            inside = (codes >= found[0][0]) & (codes < found[0][1])
            return np.asarray(inside.view(np.int8) * np.int8(TRUE) + (codes < 0).view(np.int8))
        by_code = np.array([FALSE] * attribute.size + [UNKNOWN], dtype=np.int8)
        by_code[list(members(mask))] = TRUE
        return by_code[codes]

    def _follows_bins(self, attribute: Attribute, bounds: Bounds) -> bool:
        """Whether a long column's codes say all, which are quicker to read than its numbers."""
        is_plain = attribute.name in self.codes and attribute.name not in self.censored
        is_binned = attribute.scale is Scale.BINNED
        return self.length >= LONG and is_plain and is_binned and bool(attribute.mask(bounds))


def indicator(truth: NDArray[np.int8]) -> Floats:
    found: Floats = (truth == TRUE).astype(np.float64)
    if (is_unknown := truth == UNKNOWN).any():
        found[is_unknown] = np.nan
    return found
