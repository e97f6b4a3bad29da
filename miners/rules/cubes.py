"""The second way to search: count a contingency cube, and sum it by coefficient.

One pass over the rows serves every rule on a set of attributes, so this wins when there are many
rows or many coefficients, and few sets of attributes.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import prod

import numpy as np

from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.verifying import OPTIMISTIC, decide, least_base
from fourfold.miners.rules.walk import RuleBatch, SearchTask
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.jit import kernel, tiered_kernel

MAX_CELLS = 2_000_000
"""A larger cube would take over 100 MB with its rules' counts, so bit strings are used instead."""

Shape = tuple[int, ...]

_BLOCK = 2048
"""The cells of so many rows are worked out at once. They stay in the fastest cache."""


def stacked_codes(table: Table, names: Sequence[str], spare: int = 0) -> Codes:
    """One row for each attribute, with missing cells as one more category at the end.

    Some ``spare`` rows of zeros follow.
    """
    codes = np.zeros((len(names) + spare, table.length), np.int16)
    for row, name in zip(codes, names, strict=False):  # Without a sign, -1 is the greatest code.
        own = table.codes[name].astype(np.int16, copy=False).view(np.uint16)
        np.minimum(own, table.schema[name].size, out=row.view(np.uint16))
    return codes


def weights_of(table: Table) -> Counts:
    """The row weights as kernels take them: empty if the table has none."""
    return np.empty(0, np.int64) if table.weights is None else table.weights.astype(np.int64)


@tiered_kernel
def fill_cube(
    codes: Codes, axes: Codes, sizes: Codes, weights: Counts, cells: Codes, cube: Floats
) -> None:
    """Add every row to its cell of a flat cube. ``cells`` is room for a block of rows."""
    for start in range(0, codes.shape[1], len(cells)):
        count = min(len(cells), codes.shape[1] - start)
        for i in range(count):
            cells[i] = 0
        for axis in range(len(axes)):
            column, size = codes[axes[axis], start:], sizes[axis]
            for i in range(count):
                cells[i] = cells[i] * size + column[i]
        if len(weights):
            for i in range(count):
                cube[np.uint32(cells[i])] += weights[start + i]
        else:
            for i in range(count):
                cube[np.uint32(cells[i])] += 1


def collapsed(codes: Codes, axes: Codes, sizes: Codes, weights: Counts) -> tuple[Codes, Counts]:
    """The distinct rows of some attributes' codes, with their weights. Other attributes are 0."""
    cube = np.zeros(prod(sizes.tolist()))
    fill_cube(codes, axes, sizes, weights, cell_buffer(), cube)
    cells = np.flatnonzero(cube)
    found = np.zeros((len(codes), len(cells)), np.int16)
    found[axes] = np.unravel_index(cells, sizes.tolist())
    return found, cube[cells].astype(np.int64)


def cell_buffer() -> Codes:
    return np.empty(_BLOCK, np.int32)


def cost(search: SearchTask, table: Table, shape: Shape) -> float:
    """The estimated nanoseconds for one shape in one context, or infinity if it is too large."""
    sizes = [x.size + 1 for x in table.schema]
    cells = prod(sizes[search.plan.attribute[slot]] for slot in shape)
    rules = prod(int(search.plan.starts[slot + 1] - search.plan.starts[slot]) for slot in shape)
    if max(cells, rules) > MAX_CELLS:
        return float("inf")
    return least_cost(table, 1, rules) + 10 * (cells - rules)


def least_cost(table: Table, shapes: int, rules: int) -> float:
    """A lower bound on ``cost`` for some shapes: each one's overhead, rows and rules."""
    return shapes * (100_000 + 1.5 * table.length) + 25 * rules


class CubeSearch:
    """Searches one context, a condition with a succedent, by contingency cubes."""

    def __init__(self, search: SearchTask, table: Table, literals: Literals, context: int) -> None:
        self._search, self._context, self._entries = search, context, literals.entries
        plan = search.plan
        condition = search.conditions[context // len(search.succedents)]
        succedent = search.succedents[context % len(search.succedents)]
        taken = [a for a in literals.attribute[[*condition, *succedent]].tolist() if a >= 0]
        self._taken = set(plan.attribute.tolist() if len(set(taken)) < len(taken) else taken)
        z, y = (
            table.truth(x) if (x := literals.cedent(row.tolist())) else np.full(table.length, TRUE)
            for row in (condition, succedent)
        )
        classes = np.where(z == FALSE, 6, 3 * (TRUE - z) + y).astype(np.int16)
        totals = table.count(classes, 7)
        self._classes = np.flatnonzero(totals)
        self._totals = totals[:6]
        self._least = least_base(search.terms, totals[0] + totals[2] - search.gap_rows)
        self._attributes = [list(table.schema)[i] for i in plan.attribute]
        codes = stacked_codes(table, [x.name for x in self._attributes])
        self._codes = np.vstack([codes, np.searchsorted(self._classes, classes).astype(np.int16)])
        self._weights = weights_of(table)
        self._matrices = [self._matrix(slot) for slot in range(len(plan.attribute))]

    def _matrix(self, slot: int) -> Floats:
        """A slot's indicator matrices of categories by literal: for true, and for not false."""
        entries = self._entries[slice(*self._search.plan.starts[slot : slot + 2])]
        matrix = np.zeros((2, self._attributes[slot].size + 1, len(entries)))
        for i, entry in enumerate(entries):
            matrix[:, :-1, i] = entry.indicator
        matrix[1, -1] = 1
        return matrix

    def search(self, shape: Shape) -> Iterator[RuleBatch]:
        """The true rules whose antecedent has these slots."""
        search, plan = self._search, self._search.plan
        if self._taken & set(plan.attribute[list(shape)].tolist()):
            return
        sizes = [*(self._attributes[slot].size + 1 for slot in shape), len(self._classes)]
        cube = np.zeros(prod(sizes))
        axes = np.array([*shape, -1], np.int32)
        fill_cube(self._codes, axes, np.array(sizes, np.int32), self._weights, cell_buffer(), cube)
        sums = [self._sum(cube, shape, plane) for plane in range(1 + (search.gap_rows > 0))]
        rules = sums[0].shape[1]
        true, counts = np.empty(rules, np.bool_), np.empty((rules, 4), np.int64)
        tally = np.zeros((2, 3, 3), np.int64)
        least = 0 if search.missing == OPTIMISTIC else self._least
        _decide_sums(
            search.terms,
            search.missing,
            least,
            self._classes,
            self._totals,
            sums[0],
            sums[-1],
            tally,
            true,
            counts,
        )
        found = np.flatnonzero(true)
        antecedents = np.full((len(found), search.width), -1, np.int32)
        choices = np.unravel_index(found, [self._matrices[slot].shape[2] for slot in shape])
        antecedents[:, : len(shape)] = np.column_stack(choices) + plan.starts[list(shape)]
        yield RuleBatch(np.full(len(found), self._context), antecedents, counts[found])

    def _sum(self, cube: Floats, shape: Shape, plane: int) -> Floats:
        """By class and antecedent, the rows in which that is true, or not false.

        Each step sums the first axis away and appends one with a slot's literals.
        """
        plan = self._search.plan
        for _, group in groupby(shape, key=lambda slot: plan.partial[slot]):
            slots = list(group)
            matrices = [self._matrices[slot][plane] for slot in slots]
            either = self._search.strings.disjunctive[plan.starts[slots[0]]]
            sums = cube
            for matrix in matrices:
                sums = sums.reshape(len(matrix), -1).T @ (1 - matrix if either else matrix)
            if either:  # All rows, less those in which every literal fails.
                total = cube.reshape(prod(map(len, matrices)), -1).sum(axis=0)
                sums = total[:, None] - sums.reshape(len(total), -1)
            cube = sums
        return np.ascontiguousarray(cube.reshape(len(self._classes), -1))


@kernel
def _decide_sums(
    terms: Floats,
    missing: int,
    least: int,
    classes: Counts,
    totals: Counts,
    true_in: Floats,
    maybe_in: Floats,
    tally: Counts,
    true: Flags,
    counts: Counts,
) -> None:
    for rule in range(len(true)):
        for i in range(len(classes)):
            k = classes[i]
            if k < 6:
                tally[k // 3, 2, k % 3] = true_in[i, rule]
                tally[k // 3, 1, k % 3] = maybe_in[i, rule] - true_in[i, rule]
                tally[k // 3, 0, k % 3] = totals[k] - maybe_in[i, rule]
        true[rule] = False
        if tally[0, 2, 2] >= least:
            row = counts[rule]
            true[rule], row[0], row[1], row[2], row[3] = decide(terms, missing, tally)
