"""A table: each row's category of each attribute, and the numbers behind the bins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.attributes import members
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.measurements import undecided
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.result_cache import RowData

MAX_ROWS = 2**31 - 1
"""The most rows that a table may stand for, with its weights. Counts are exact up to here."""

FALSE, UNKNOWN, TRUE = 0, 1, 2
"""Kleene's truth values, in the order that makes ∧ the minimum and ∨ the maximum."""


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
    _frequencies: dict[str, NDArray[np.int64]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def rows(self) -> int:
        return self.length if self.weights is None else int(self.weights.sum())

    def subset(self, rows: Flags | slice) -> Self:
        """Some of the rows, with the same attributes."""
        return type(self)(
            self.schema,
            {name: codes[rows] for name, codes in self.codes.items()},
            {name: numbers[rows] for name, numbers in self.numbers.items()},
            len(np.empty(self.length, dtype=np.bool_)[rows]),
            None if self.weights is None else self.weights[rows],
            self.left_out,
            censored={name: sides[rows] for name, sides in self.censored.items()},
        )

    def count(self, cells: Codes, size: int) -> NDArray[np.int64]:
        """The weighted ``bincount`` of ``cells``, a number below ``size`` for each row."""
        return np.bincount(cells, self.weights, size).astype(np.int64)

    def frequencies(self, name: str) -> NDArray[np.int64]:
        """How many rows have each category."""
        if name not in self._frequencies:
            found = self.count(self.codes[name] + 1, self.schema[name].size + 1)[1:]
            self._frequencies[name] = found
        return self._frequencies[name].copy()

    def present(self, name: str) -> int:
        """The mask of the categories that occur."""
        return sum(1 << i for i in np.flatnonzero(self.frequencies(name)).tolist())

    def values(self, name: str) -> Floats:
        """The unbinned values of an ordered attribute, with NaN where they are missing."""
        if name in self.numbers:
            return self.numbers[name]
        return np.where(self.codes[name] < 0, np.nan, self.codes[name])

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
        if isinstance(bounds, Bounds):
            numbers = self.numbers[attribute.name]
            above = numbers >= bounds.lower if bounds.lower_closed else numbers > bounds.lower
            below = numbers <= bounds.upper if bounds.upper_closed else numbers < bounds.upper
            unknown = np.isnan(numbers)
            if (sides := self.censored.get(attribute.name)) is not None:
                unknown |= undecided(numbers, sides, (bounds.lower, bounds.upper))
            return np.int8(TRUE) * (above & below & ~unknown) + unknown
        by_code = np.array([FALSE] * attribute.size + [UNKNOWN], dtype=np.int8)
        by_code[list(members(attribute.mask(bounds) or 0))] = TRUE
        return by_code[self.codes[attribute.name]]
