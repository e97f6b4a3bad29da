"""A question with a quantifier: every condition of some partial cedents under which it is true."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from math import prod
from threading import Event

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import Criterion
from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.counting import ClassCounter
from fourfold.miners.conditions.found import Found, is_apart, stacked
from fourfold.miners.conditions.subjects import ClassCounts, Subject
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import MAX_RULES
from fourfold.miners.rules.settings import PartialCedent
from fourfold.miners.rules.space import RuleSpace, refuse_if_huge, shapes
from fourfold.runtime.arrays import Codes, Counts

MAX_SHAPES = 100_000
"""They are listed, and walked, in Python. More would take minutes for each subject."""

Shape = tuple[int, ...]


class CedentSpace:
    """The cedents that some partial cedents describe, by their shapes: the slots that they take."""

    def __init__(self, table: Table, cedent: Sequence[PartialCedent]) -> None:
        space = RuleSpace(table, [(), (), cedent])
        self.literals, self._slots = space.literals, space.slots
        self.attributes = [list(table.schema)[x.attribute] for x in space.slots]
        self.shapes = list(islice(shapes(space.plan(2)), MAX_SHAPES + 1)) if cedent else []
        if len(self.shapes) > MAX_SHAPES:
            raise FourfoldError(
                f"the attributes combine in more than {MAX_SHAPES:,} ways. Shorten the cedents."
            )
        if not any(part.length[0] for part in cedent):
            self.shapes.insert(0, ())

    def size(self, shape: Shape) -> int:
        return prod(len(self._slots[slot].literals) for slot in shape)

    def entries(self, slot: int) -> list[LiteralEntry]:
        return [self.literals.entries[i] for i in self._slots[slot].literals]

    def extended(self, cedents: Codes, slot: int) -> Codes:
        """Each cedent with each literal of a further slot."""
        own, length = self._slots[slot].literals, cedents.shape[1]
        found = np.empty((len(cedents), len(own), length + 1), np.int32)
        found[:, :, :length], found[:, :, length] = cedents[:, None], own
        return found.reshape(-1, length + 1)

    def is_disjunctive(self, slot: int) -> bool:
        return bool(self.literals.disjunctive[self._slots[slot].literals.start])


class ExactSearch:
    """Walks the conditions depth first, and does not lengthen one that is below the base."""

    def __init__(
        self, table: Table, cedent: Sequence[PartialCedent], criteria: tuple[Criterion, ...]
    ) -> None:
        self._table, self._criteria, self._space = table, criteria, CedentSpace(table, cedent)
        self.literals = self._space.literals
        bases = (x for x in criteria if x.name.rpartition(".")[2] == "base")
        self._least = max([1, *(float(x.threshold) for x in bases if x.comparison[0] == ">")])

    def __call__(self, subject: Subject, stop: Event) -> Found:
        space, schema = self._space, self._table.schema
        free = [is_apart([x.name], subject.names, schema) for x in space.attributes]
        complete = dict.fromkeys(x for x in space.shapes if all(free[slot] for slot in x))
        candidates = subject.choices * sum(map(space.size, complete))
        refuse_if_huge(candidates)
        counter = ClassCounter(self._table, subject, self.literals)
        following = defaultdict[Shape, dict[int, None]](dict)
        for shape, length in ((x, i) for x in complete for i in range(len(x))):
            following[shape[:length]][shape[length]] = None

        def walk(shape: Shape, conditions: Codes) -> Iterator[tuple[Codes, ClassCounts]]:
            counts = counter.inside(conditions)
            enough = np.flatnonzero(np.einsum("ij->i", counts) >= self._least)
            kept = conditions.take(enough, axis=0)
            if shape in complete and len(kept):
                outside = partial(counter.outside, kept)
                yield kept, ClassCounts(counts.take(enough, axis=0), outside, counter.total)
            conditions = conditions if shape and space.is_disjunctive(shape[-1]) else kept
            for slot in following[shape]:
                step = max(1, counter.block // space.size((slot,)))
                for start in range(0, 0 if stop.is_set() else len(conditions), step):
                    longer = space.extended(conditions[start : start + step], slot)
                    yield from walk((*shape, slot), longer)

        found, waiting, count, held = [], [], 0, 0
        for conditions, tally in walk((), np.zeros((1, 0), np.int32)):
            rows, variants = np.nonzero(subject.holds(self._criteria, tally))
            refuse_if_too_many(count := count + len(rows))
            for start in range(0, len(rows), counter.block):
                own = slice(start, start + counter.block)
                waiting.append((conditions[rows[own]], tally.inside[rows[own]], variants[own]))
                if (held := held + len(rows[own])) >= counter.block:
                    found.append(_listed(subject, waiting))
                    waiting, held = [], 0
        found.append(_listed(subject, waiting) if waiting else Found.nothing(subject))
        return Found.joined(found)._replace(candidates=candidates)


def _listed(subject: Subject, pieces: Sequence[tuple[Codes, Counts, Codes]]) -> Found:
    """The findings of many shapes in one frame, since a frame for each would be slow."""
    conditions, *others = zip(*pieces, strict=True)
    counts, variants = map(np.concatenate, others)
    signed = subject.magnitudes(counts) * np.sqrt(subject.rows(counts))
    own = np.nan_to_num(signed[np.arange(len(counts)), variants])
    strengths = np.abs(own) + 1e-9 * own  # A gain comes before the loss that is its mirror.
    return Found.of(subject, stacked(conditions), counts, variants, strengths)


def refuse_if_too_many(count: int) -> None:
    if count > MAX_RULES:
        raise FourfoldError(
            f"the quantifier is true more than {MAX_RULES:,} times. Raise its thresholds."
        )
