"""The rows of each class under many conditions, counted on bit strings.

Rows are sorted by class, and each class starts a word. So one pass over a condition's string gives
its whole histogram, or K×L table. A weight is split into powers of two, which are classes too.
"""

from collections import defaultdict
from functools import cached_property, lru_cache

import numpy as np

from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.subjects import Subject
from fourfold.miners.rules.bitstrings import refuse_if_too_large
from fourfold.miners.rules.literals import Literals
from fourfold.runtime.arrays import Bits, Codes, Counts, Flags, popcount
from fourfold.runtime.jit import kernel
from fourfold.runtime.sizes import BLOCK, STEPS_PER_CALL


class ClassCounter:
    """Counts one subject under conditions that are rows of literals' numbers."""

    def __init__(self, table: Table, subject: Subject, literals: Literals) -> None:
        self._table, self._literals, self._size = table, literals, subject.size
        rows, self._classes, self._shifts, lengths = _segments(subject.classes, table.weights)
        self._edges = np.concatenate([[0], np.cumsum(-(-lengths // 64))])
        self.words = int(self._edges[-1])
        refuse_if_too_large(len(literals), table.length, self.words)
        padding = 64 * self._edges[:-1] - (np.cumsum(lengths) - lengths)
        self._rows = np.full(64 * self.words, table.length)
        self._rows[np.arange(len(rows)) + np.repeat(padding, lengths)] = rows
        self.total = np.zeros(subject.size, np.int64)
        np.add.at(self.total, self._classes, lengths << self._shifts)
        # The counts of a block are copied a few times, and are read again while they are cached.
        fitting = BLOCK // (4 * max(subject.size, subject.width))
        self.block = max(1, min(fitting, STEPS_PER_CALL // (1 + self.words)))
        """How many conditions to count at a time."""

    def inside(self, conditions: Codes) -> Counts:
        """The rows in which each condition is true."""
        return self._counted(self._true, conditions)

    def outside(self, conditions: Codes) -> Counts:
        """The rows in which each is false."""
        return self.total - self._counted(self._not_false, conditions)

    def _counted(self, bits: Bits, conditions: Codes) -> Counts:
        if not conditions.size:
            return np.tile(self.total, (len(conditions), 1))
        counts = np.zeros((len(conditions), self._size), np.int64)
        _count(
            bits,
            self._literals.partial,
            self._literals.disjunctive,
            np.ascontiguousarray(conditions, np.int32),
            self._edges,
            self._classes,
            self._shifts,
            np.empty((2, self.words), np.uint64),
            counts,
        )
        return counts

    @cached_property
    def _true(self) -> Bits:
        return self._strings(with_gaps=False)

    @cached_property
    def _not_false(self) -> Bits:
        has_gaps = any(self._table.codes[x].min(initial=0) < 0 for x in _members(self._literals))
        return self._strings(with_gaps=True) if has_gaps else self._true

    def _strings(self, with_gaps: bool) -> Bits:
        found = np.empty((len(self._literals), self.words), np.uint64)
        for name, (own, members) in _members(self._literals).items():
            work = np.empty(members.shape[1] + 1, np.uint64)
            _fill(self._table.codes[name], self._rows, own, members, with_gaps, work, found)
        return found


@lru_cache(1)
def _members(literals: Literals) -> dict[str, tuple[Codes, Bits]]:
    """By attribute, the numbers of its literals, and for each a 1 for each of its categories."""
    numbers, entries = defaultdict(list), literals.entries
    for i, entry in enumerate(entries):
        numbers[entry.attribute.name].append(i)
    return {
        name: (np.array(own), np.array([entries[i].indicator for i in own], np.uint64))
        for name, own in numbers.items()
    }


@kernel
def _fill(
    codes: Codes, rows: Codes, own: Codes, members: Bits, with_gaps: bool, work: Bits, found: Bits
) -> None:
    """Write the strings of one attribute's literals. ``work`` has a word of each category."""
    for word in range(found.shape[1]):
        for category in range(len(work)):
            work[category] = 0
        for bit in range(64):
            row = rows[64 * word + bit]
            if row < len(codes):  # The rest are padding. The code of a gap, -1, picks the last.
                work[codes[row]] |= np.uint64(1) << np.uint64(bit)
        for i in range(len(own)):
            union = work[-1] * np.uint64(with_gaps)
            for category in range(members.shape[1]):
                union |= work[category] * members[i, category]
            found[own[i], word] = union


def _segments(classes: Codes, weights: Codes | None) -> tuple[Codes, Counts, Counts, Counts]:
    """The counted rows by class and power of two; and each such run's class, power and length."""
    rows = np.flatnonzero(classes >= 0)
    keys, powers = classes[rows].astype(np.int64), 1
    if weights is not None:
        powers = max(1, int(weights.max(initial=0)).bit_length())
        which, power = np.nonzero(weights[rows, None] >> np.arange(powers) & 1)
        rows, keys = rows[which], keys[which] * powers + power
    lengths = np.bincount(keys)
    order = np.argsort(keys.astype(np.min_scalar_type(len(lengths))), kind="stable")
    used = np.flatnonzero(lengths)
    return rows[order], used // powers, used % powers, lengths[used]


@kernel
def _count(
    bits: Bits,
    partial: Codes,
    disjunctive: Flags,
    conditions: Codes,
    edges: Counts,
    classes: Counts,
    shifts: Counts,
    work: Bits,
    counts: Counts,
) -> None:
    """Conditions that differ only in their last literal share the work on the others.

    The last literals must be of one partial cedent, or all of conjunctions.
    """
    closed, either, last = work[0], work[1], conditions.shape[1] - 1
    for i in range(len(conditions)):
        row, is_fresh = conditions[i], i == 0
        for j in range(last):
            is_fresh = is_fresh or row[j] != conditions[i - 1, j]
        if is_fresh:
            for word in range(len(closed)):
                closed[word], either[word] = ~np.uint64(0), 0
            for j in range(last):
                own = bits[row[j]]
                if disjunctive[row[j]] and partial[row[j]] == partial[row[j + 1]]:
                    for word in range(len(closed)):
                        either[word] |= own[word]
                else:
                    for word in range(len(closed)):
                        closed[word] &= either[word] | own[word]
                        either[word] = 0
        own, is_either = bits[row[last]], disjunctive[row[last]]
        for segment in range(len(classes)):
            start, stop, rows = np.uint64(edges[segment]), np.uint64(edges[segment + 1]), 0
            if is_either:
                for word in range(start, stop):
                    rows += popcount(closed[word] & (either[word] | own[word]))
            else:
                for word in range(start, stop):
                    rows += popcount(closed[word] & own[word])
            counts[i, classes[segment]] += rows << shifts[segment]
