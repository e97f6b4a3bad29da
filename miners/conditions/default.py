"""The default question's screen: the conditions that are worth an exact test.

It tries one or two literals. The subject must have an effect under the condition, and each literal
must add to that, compared with the rows in which just that literal is false. These are z-tests that
assume independent rows. ``docs/reference/conditions.md`` has the method.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import and_
from threading import Event
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, members
from fourfold.inputs.files.columns import FEW_VALUES
from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.counting import ClassCounter
from fourfold.miners.conditions.found import Found, is_apart, stacked
from fourfold.miners.conditions.subjects import Subject, ratio
from fourfold.miners.rules.coefficients import CoefficientFamily
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Floats

LENIENCE = 0.7
"""The share of the critical z that a rough screen asks for. It is about 1/√2: a likelihood ratio
statistic, which an exact test follows, is at most twice Pearson's."""
_WORK, _WORDS_PER_NUMBER = 10**8, 50
"""The budget for pairs of literals, in computed numbers, which is up to ten seconds. Reading so
many words of bit strings costs as much as one number."""
_LEAST_PAIRED = 4
"""So many literals are paired whatever the budget: the best two of each of two attributes."""
_ALL_SUBSETS_UP_TO = 5
"""Of so many labels, every subset is one or two of them, or the negation of those."""
_TEST_COLUMNS = ("_level", "_tests", "_literal_level", "_margin")
"""For the exact tests: a formula's level, the size of its family, its literals' level, and the
least of their z as a multiple of the critical one."""


def graded_masks(attribute: Attribute) -> list[int]:
    """The intervals of an ordered attribute, or of one with many categories just the cuts."""
    kind = "intervals" if attribute.size <= FEW_VALUES + 2 else "cuts"
    return CoefficientFamily(kind).masks(attribute)


def _entries(attribute: Attribute, present: int) -> Iterator[LiteralEntry]:
    """Intervals, or one or two labels and their negations. No two are true of the same rows."""
    if attribute.graded:
        own = [LiteralEntry(attribute, x) for x in graded_masks(attribute)]
    else:
        most = 2 if present.bit_count() <= _ALL_SUBSETS_UP_TO else 1
        masks = [1 << i for i in members(present)]
        masks += [x | y for x in masks for y in masks if x < y and most > 1]
        signs = [(x.bit_count(), negated, x) for x in masks for negated in (False, True)]
        own = [LiteralEntry(attribute, x, negated) for _, negated, x in sorted(signs)]
    seen = {0, present}
    for entry in own:
        if entry.mask & present not in seen:
            seen.add(entry.mask & present)
            yield entry


class _Suspects(NamedTuple):
    conditions: Codes
    counts: Counts
    variants: Codes
    z: Floats
    literal_z: Floats
    """The z of the literal that adds least to the effect."""


class _Passed(NamedTuple):
    conditions: Codes
    counts: Counts
    variants: Codes
    strengths: Floats
    tests: Floats
    """The ``_TEST_COLUMNS``."""


class DefaultSearch:
    """The screen of one table. Its literals are those offered, and then the negation of each."""

    def __init__(self, table: Table, attributes: Sequence[Attribute], subjects: int) -> None:
        self._table, self._subjects, self._attributes = table, subjects, attributes
        offered = [y for x in attributes for y in _entries(x, table.present(x.name))]
        rivals = [LiteralEntry(x.attribute, x.coefficient, not x.negated) for x in offered]
        self.literals, self._offered = Literals(table.schema, [*offered, *rivals]), len(offered)
        joined = (x.mask.bit_count() > 1 and not x.attribute.graded for x in offered)
        self._joined = np.fromiter(joined, np.bool_)
        self._costs = np.array([*map(_cost, offered)])

    def __call__(self, subject: Subject, stop: Event) -> Found:
        schema, attribute = self._table.schema, self.literals.attribute
        free = [x.name for x in self._attributes if is_apart([x.name], subject.names, schema)]
        usable = self.literals.about(set(free))[: self._offered] & (
            subject.joins_labels | ~self._joined
        )
        singles = np.flatnonzero(usable).astype(np.int32)
        same = np.bincount(attribute[singles]).astype(np.int64)
        sizes = [int(subject.stands_alone), len(singles), int(len(singles) ** 2 - same @ same) // 2]
        counter = ClassCounter(self._table, subject, self.literals)
        found, leads = list[_Passed](), np.zeros(self._offered)
        for length in (i for i, size in enumerate(sizes) if size and not stop.is_set()):
            of_literals = Family(self._subjects * int(np.count_nonzero(sizes)) * sizes[length])
            family = of_literals.times(subject.choices)
            conditions = singles[:, None] if length else np.zeros((1, 0), np.int32)
            if length == 2:
                conditions = self._pairs(singles, leads, counter, subject)
            bars = LENIENCE * family.one_sided_z, of_literals.one_sided_z
            blocks = np.array_split(conditions, -(-len(conditions) // counter.block))
            parts = [self._suspects(subject, counter, x, *bars, leads) for x in blocks]
            own = self._best(_Suspects(*map(np.concatenate, zip(*parts, strict=True))))
            z = own.z if subject.stands_alone else _against_the_rest(own, subject, counter)
            tests = np.tile([family.level, family.size, of_literals.level], (len(z), 1))
            found.append(_Passed(*own[:3], z, np.column_stack([tests, own.literal_z / bars[1]])))
        return _listed(subject, found)._replace(candidates=subject.choices * sum(sizes))

    def _pairs(self, singles: Codes, leads: Floats, counter: ClassCounter, own: Subject) -> Codes:
        """All pairs of literals, or if they are many, those with one of the most promising."""
        attribute = self.literals.attribute
        cost = own.size + own.width + counter.words // _WORDS_PER_NUMBER
        count = max(_LEAST_PAIRED, 2 * _WORK // (self._subjects * len(singles) * cost))
        # A literal ties with its negation, and rounding errors must not decide between them.
        ranked = singles[np.argsort(-leads[singles].round(6), kind="stable")]
        depths, seen = [], defaultdict[int, int](int)
        for position in attribute[ranked].tolist():
            seen[position] += 1
            depths.append(seen[position] > 2)
        ranked = ranked[np.argsort(depths, kind="stable")]
        first, second = np.nonzero(np.triu(attribute[ranked[:count], None] != attribute[ranked]))
        return np.column_stack([ranked[first], ranked[second]])

    def _suspects(
        self,
        subject: Subject,
        counter: ClassCounter,
        conditions: Codes,
        bar: float,
        literal_bar: float,
        leads: Floats,
    ) -> _Suspects:
        """The best variant of each condition that passes. Single literals' z go into ``leads``."""
        counts, length = counter.inside(conditions), conditions.shape[1]
        values, variances = subject.effects(counts)
        z = ratio(values, np.sqrt(variances))
        passes = (z >= bar) & (values >= subject.least / (2 if length else 1))
        rows, literal_z = np.arange(len(conditions)), np.full(z.shape, np.inf)
        for place in range(length):
            rows = rows[passes[rows].any(axis=1)] if length > 1 else rows
            rivals = conditions[rows]
            rivals[:, place] += self._offered
            others, their_variances = subject.effects(counter.inside(rivals))
            gaps = values[rows] - others
            added = np.nan_to_num(ratio(gaps, np.sqrt(variances[rows] + their_variances)))
            least = np.maximum(subject.least, subject.share * values[rows])
            passes[rows] &= (added >= literal_bar) & (gaps >= least)
            literal_z[rows] = np.minimum(literal_z[rows], added)
        if length == 1:
            leads[conditions[:, 0]] = np.where(values > 0, literal_z, 0).max(axis=1)
        rows = np.flatnonzero(passes.any(axis=1))
        best = np.where(passes[rows], np.minimum(z, literal_z)[rows], 0).argmax(axis=1)
        return _Suspects(conditions[rows], counts[rows], best, z[rows, best], literal_z[rows, best])

    def _best(self, found: _Suspects) -> _Suspects:
        """On each set of attributes, a greedy choice of the best conditions that share no row."""
        merit = np.minimum(found.z, found.literal_z) ** 2 - 2 * self._costs[found.conditions].sum(1)
        order = np.lexsort((found.counts.sum(axis=1), -merit.round(6)))
        entries, kept = self.literals.entries, []
        taken = defaultdict[object, list[list[int]]](list)
        for row, own in zip(order.tolist(), np.sort(found.conditions[order]).tolist(), strict=True):
            names, masks = (
                tuple(entries[i].attribute.name for i in own),
                [entries[i].mask for i in own],
            )
            if not any(all(map(and_, masks, other)) for other in taken[names]):
                taken[names].append(masks)
                kept.append(row)
        return _Suspects._make(x[kept] for x in found)


def _listed(subject: Subject, parts: Sequence[_Passed]) -> Found:
    if not parts:
        return Found.nothing(subject)
    conditions, *others = zip(*parts, strict=True)
    counts, variants, strengths, tests = map(np.concatenate, others)
    further = dict(zip(_TEST_COLUMNS, tests.T, strict=True))
    return Found.of(subject, stacked(conditions), counts, variants, strengths, **further)


def _against_the_rest(found: _Suspects, subject: Subject, counter: ClassCounter) -> Floats:
    """The z of each effect against that of all rows in which the condition is false."""
    own = np.arange(len(found.z)), found.variants
    (x, x_variance), (y, y_variance) = map(
        subject.effects, (found.counts, counter.outside(found.conditions))
    )
    return np.nan_to_num(ratio((x - y)[own], np.sqrt((x_variance + y_variance)[own])))


def _cost(entry: LiteralEntry) -> int:
    """How many labels or bounds a literal has. Each costs 2 in z², as in Akaike's criterion."""
    if not entry.attribute.graded:
        return entry.coefficient.bit_count()
    return 1 if entry.attribute.direction(entry.mask) else 2
