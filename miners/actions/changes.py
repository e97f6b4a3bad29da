"""The changes that a question tries: pairs of states of some flexible attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Self

import numpy as np

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.conditions.default import graded_masks
from fourfold.miners.conditions.exact import CedentSpace
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.settings import PartialCedent
from fourfold.runtime.arrays import Codes, Flags

MAX_STATES = 1000
"""A change is a pair of states, so each condition then has up to a million."""


@dataclass(frozen=True, eq=False)
class Changes:
    states: Sequence[Boolean]
    pairs: Codes
    """The state before and the state after, for each change."""
    truth: Codes
    """By cell and state. A cell is a combination of categories, or gaps."""
    attributes: Sequence[Attribute] = ()
    """Without any there are two states, and a cell is a pair of their truth values."""

    @classmethod
    def between(cls, before: Boolean, after: Boolean) -> Self:
        """One change."""
        return cls([before, after], np.array([[0, 1]]), np.array(list(product(range(3), repeat=2))))

    @classmethod
    def of_literals(cls, offered: Sequence[Sequence[LiteralEntry]], adjacent: bool = False) -> Self:
        """From one literal on each of some attributes to others that share no category."""
        attributes = [x[0].attribute for x in offered]
        if max(prod(map(len, offered)), prod(x.size for x in attributes)) > MAX_STATES:
            raise FourfoldError(
                f"{', '.join(x.name for x in attributes)} can be set in more than {MAX_STATES:,} "
                "ways. Change fewer at a time, or offer smaller coefficients."
            )
        states = [canonical(And, (x.formula for x in own)) for own in product(*offered)]
        allowed = reduce(np.kron, (_allowed(x, adjacent) for x in offered))
        truths = (np.array([[*(TRUE * x.indicator), UNKNOWN] for x in own]).T for own in offered)
        truth = reduce(_conjunction, (x.astype(np.int8) for x in truths))
        return cls(states, np.argwhere(allowed), truth, attributes)

    def cells(self, table: Table) -> Codes:
        if not self.attributes:
            return np.asarray(
                3 * table.truth(self.states[0]) + table.truth(self.states[1]), np.int32
            )
        cells = np.zeros(table.length, np.int32)
        for attribute in self.attributes:
            size = attribute.size + 1
            cells = cells * size + table.codes[attribute.name] % size
        return cells


def changes_of(attribute: Attribute, exact: bool) -> Changes:
    """From one category to another. The default question takes intervals that adjoin."""
    if attribute.size < 2:
        raise FourfoldError(f"{attribute.name!r} has only one value, so no change can be seen.")
    by_intervals = attribute.graded and not exact
    masks = graded_masks(attribute) if by_intervals else [1 << i for i in range(attribute.size)]
    return Changes.of_literals([[LiteralEntry(attribute, x) for x in masks]], by_intervals)


def changes_in(cedent: Sequence[PartialCedent], table: Table) -> list[Changes]:
    """The changes of each set of attributes that some partial cedents allow."""
    space = CedentSpace(table, cedent)
    found = [Changes.of_literals(list(map(space.entries, x))) for x in space.shapes if x]
    if not found:  # Nothing varies at this site.
        own = changes_of(space.attributes[0], exact=True)
        return [replace(own, pairs=own.pairs[:0])]
    return found


def _allowed(entries: Sequence[LiteralEntry], adjacent: bool) -> Flags:
    def allows(x: int, y: int) -> bool:
        return not x & y and (not adjacent or bool((x << 1 | x >> 1) & y))

    return np.array([[allows(x.mask, y.mask) for y in entries] for x in entries])


def _conjunction(one: Codes, other: Codes) -> Codes:
    both = np.minimum(one[:, None, :, None], other[None, :, None, :])
    return np.asarray(both.reshape(len(one) * len(other), -1))
