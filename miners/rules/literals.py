"""The literals of a search. A cedent is a row of their numbers, with -1 for none."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.formulas import And, Boolean, Not, Or, attributes_of
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema, canonical
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows


@dataclass(frozen=True)
class LiteralEntry:
    """A literal, and the partial cedent in which it may stand."""

    attribute: Attribute
    coefficient: int
    negated: bool = False
    partial: int = 0
    disjunctive: bool = False

    @cached_property
    def mask(self) -> int:
        """The categories of which the literal is true."""
        return self.coefficient ^ self.attribute.everything * self.negated

    @cached_property
    def indicator(self) -> Floats:
        """By category, 1 where the literal is true."""
        return np.array([self.mask >> i & 1 for i in range(self.attribute.size)], np.float64)

    @cached_property
    def formula(self) -> Boolean:
        positive = self.attribute.literal(self.coefficient)
        return Not(positive) if self.negated else positive


class Literals:
    """A search's literals by number. Each array has one more element, which -1 picks."""

    def __init__(self, schema: Schema, entries: Sequence[LiteralEntry]) -> None:
        self.schema = schema
        self.entries = entries
        self.attribute = self._array(schema.positions[x.attribute.name] for x in entries)
        self.partial = self._array(x.partial for x in entries)
        self.disjunctive: Flags = self._array(x.disjunctive for x in entries) > 0

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def direction(self) -> Codes:
        """-1 for a left cut, 1 for a right cut, 0 otherwise."""
        return self._array((x.attribute.direction(x.mask) for x in self.entries), 0)

    def about(self, names: Collection[str]) -> Flags:
        """Whether each literal is on one of some attributes, or on its being missing."""
        flags = np.zeros(len(self) + 1, np.bool_)
        for name in names:
            flags[self._by_column.get(name, [])] = True
        return flags

    @cached_property
    def _by_column(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for i, entry in enumerate(self.entries):
            found[entry.attribute.gap_of or entry.attribute.name].append(i)
        return found

    def only(self, *cedents: Codes) -> tuple["Literals", list[Codes]]:
        """Just the literals that some cedents use, and the cedents in their new numbers."""
        is_used = np.zeros(len(self) + 1, np.bool_)
        for own in cedents:
            is_used[own] = True
        used, numbers = np.flatnonzero(is_used[:-1]), np.full(len(is_used), -1, np.int32)
        numbers[used] = np.arange(len(used))
        entries = [self.entries[i] for i in used.tolist()]
        return Literals(self.schema, entries), [numbers[own] for own in cedents]

    def formula(self, literal: int) -> Boolean:
        return self.entries[literal].formula

    def cedent(self, row: Iterable[int]) -> Boolean | None:
        """The formula of a cedent, or None if it is empty."""
        partials = defaultdict(list)
        for i in row:
            if i >= 0:
                partials[self.entries[i].partial, self.entries[i].disjunctive].append(
                    self.formula(i)
                )
        parts = [canonical(Or if either else And, x) for (_, either), x in partials.items()]
        return canonical(And, parts) if parts else None

    def texts(self, rows: Codes) -> pl.Series:
        """The text of each cedent, as ``show`` gives it, but mostly without building formulas."""
        used = np.unique(rows[rows >= 0]).tolist()
        formulas = {i: self.formula(i) for i in used}
        one_partial = len({self.entries[i].partial for i in used}) == 1
        either = bool(self.disjunctive[used].any())
        if not used:
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        if (either and not one_partial) or Or in map(type, formulas.values()):
            distinct, position = distinct_rows(rows)
            cedents = map(self.cedent, distinct.tolist())
            return pl.Series([show(x) if x else None for x in cedents], dtype=pl.String)[position]
        words = {i: show(formula) for i, formula in formulas.items()}
        used.sort(key=lambda i: (attributes_of(formulas[i])[0].casefold(), words[i]))
        rank = np.full(len(self) + 1, len(used), np.int32)
        rank[used] = np.arange(len(used))
        listed = pl.Series([*map(words.get, used), None], dtype=pl.String)
        columns = [pl.lit(listed.gather(column)) for column in np.sort(rank[rows]).T]
        joined = pl.concat_str(columns, separator=" ∨ " if either else " ∧ ", ignore_nulls=True)
        return pl.select(joined.replace("", None)).to_series()

    @staticmethod
    def _array(values: Iterable[int], none: int = -1) -> Codes:
        return np.array([*values, none], dtype=np.int32)
