"""The rules that a question describes: their literals, how these combine, and how many they are."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.rules.settings import AttributeOffer, PartialCedent
from fourfold.runtime.arrays import Codes, Flags

MAX_CANDIDATES = 10**12
"""At a nanosecond or more for each, a larger search may take hours."""

SIDES = ("antecedent", "succedent", "condition")


@dataclass(frozen=True)
class Slot:
    """An attribute as one partial cedent offers it."""

    side: int
    partial: int
    attribute: int
    literals: range
    offer: AttributeOffer


class CedentPlan(NamedTuple):
    """How the slots of one cedent combine. A cedent takes its slots in rising order.

    The last row of ``follows`` and the last element of ``ends`` stand for the empty cedent.
    """

    starts: Codes
    """The first literal of each slot, and the end of the last."""
    slot: Codes
    """The slot of each literal."""
    attribute: Codes
    partial: Codes
    equivalence: Codes
    shortest: Codes
    longest: Codes
    follows: Flags
    """Whether one slot may come next after another, without skipping what is required."""
    ends: Flags
    exclusive: Flags
    """Whether no row has two of a slot's literals."""


class RuleSpace:
    """The candidate rules of a question: its literals, and the slots that offer them."""

    def __init__(self, table: Table, cedents: Sequence[Sequence[PartialCedent]]) -> None:
        self._partials = [(side, part) for side, cedent in enumerate(cedents) for part in cedent]
        self.slots: list[Slot] = []
        entries: list[LiteralEntry] = []
        for number, (side, part) in enumerate(self._partials):
            for name, offer in part.attributes.items():
                with at(SIDES[side]):
                    attribute = table.schema[name]
                    masks = offer.coefficients.masks(attribute)
                present, start = table.present(attribute.name), len(entries)
                signs = {"positive": [False], "negated": [True], "both": [False, True]}[offer.sign]
                entries += [
                    LiteralEntry(attribute, mask, negated, number, part.join == "or")
                    for negated in signs
                    for mask in masks
                    if mask & present not in (0, present)
                ]
                position = table.schema.positions[attribute.name]
                self.slots.append(Slot(side, number, position, range(start, len(entries)), offer))
        self.literals = Literals(table.schema, entries)

    def width(self, side: int) -> int:
        """The most literals that a cedent can have."""
        parts = [part for other, part in self._partials if other == side]
        return sum(min(part.length[1], len(part.attributes)) for part in parts)

    @cached_property
    def size(self) -> int:
        """The number of candidate rules, found without listing them.

        Attributes are placed one by one. Partial cedents and classes of equivalence leave the
        state as soon as no later attribute belongs to them.
        """
        by_attribute = defaultdict(list)
        for slot in self.slots:
            by_attribute[slot.attribute].append(slot)
        waiting = Counter(slot.partial for slot in self.slots)
        classes = Counter((slot.partial, slot.offer.equivalence) for slot in self.slots)
        required = Counter(slot.partial for slot in self.slots if slot.offer.required)
        # A state: the length and the required attributes of each open partial cedent, the classes
        # taken, and which sides have a literal.
        empty: frozenset[tuple[int, str | None]] = frozenset()
        states = Counter({(((0, 0),) * len(self._partials), empty, 0): 1})
        for slots in by_attribute.values():
            for (parts, taken, sides), ways in list(states.items()):
                for slot in slots:
                    i, (length, met) = slot.partial, parts[slot.partial]
                    key = (i, slot.offer.equivalence)
                    if length < self._partials[i][1].length[1] and key not in taken:
                        grown = (
                            *parts[:i],
                            (length + 1, met + slot.offer.required),
                            *parts[i + 1 :],
                        )
                        more = taken | {key} if slot.offer.equivalence else taken
                        states[grown, more, sides | 1 << slot.side] += ways * len(slot.literals)
            waiting.subtract(slot.partial for slot in slots)
            classes.subtract((slot.partial, slot.offer.equivalence) for slot in slots)
            closing = {slot.partial for slot in slots if not waiting[slot.partial]}
            before, states = states, Counter()
            for (parts, taken, sides), ways in before.items():
                if all(self._complete(i, *parts[i], required[i]) for i in closing):
                    rest = tuple((0, 0) if i in closing else x for i, x in enumerate(parts))
                    states[rest, frozenset(x for x in taken if classes[x]), sides] += ways
            if len(states) > 100_000:
                raise FourfoldError("too many partial cedents share their attributes. Use fewer.")
        return sum(ways for (_, _, sides), ways in states.items() if sides & 3 == 3)

    def _complete(self, partial: int, length: int, met: int, required: int) -> bool:
        return length >= self._partials[partial][1].length[0] and (not length or met == required)

    def plan(self, side: int) -> CedentPlan:
        """The arrays by which kernels enumerate the cedents of one side."""
        slots = [slot for slot in self.slots if slot.side == side]
        lengths = np.array([self._partials[x.partial][1].length for x in slots]).reshape(-1, 2)
        count = len(slots)
        follows = np.zeros((count + 1, count + 1), np.bool_)
        for i in range(-1, count):
            current, closed = slots[i].partial if i >= 0 else None, set()
            for j, slot in enumerate(slots[i + 1 :], i + 1):
                follows[i, j] = slot.partial not in closed
                last = j + 1 == count or slots[j + 1].partial != slot.partial
                if slot.partial == current and slot.offer.required:
                    break
                if slot.partial != current and last and lengths[j, 0]:
                    break
                if slot.offer.required:
                    closed.add(slot.partial)
            else:
                follows[i, count] = True
        names = [(x.partial, x.offer.equivalence) for x in slots]
        slot_of = np.zeros(len(self.literals), np.int32)
        for i, slot in enumerate(slots):
            slot_of[slot.literals.start : slot.literals.stop] = i
        return CedentPlan(
            _ints([*(x.literals.start for x in slots), slots[-1].literals.stop if slots else 0]),
            slot_of,
            _ints([x.attribute for x in slots]),
            _ints([x.partial for x in slots]),
            _ints([names.index(x) if x[1] else i for i, x in enumerate(names)]),
            _ints(lengths[:, 0].tolist()),
            _ints(lengths[:, 1].tolist()),
            np.ascontiguousarray(follows[:, :count]),
            np.ascontiguousarray(follows[:, count]),
            np.array(list(map(self._is_exclusive, slots)), np.bool_),
        )

    def _is_exclusive(self, slot: Slot) -> bool:
        """Masks that share a category would carry in their sum, and so lose a bit."""
        masks = [self.literals.entries[i].mask for i in slot.literals]
        return sum(masks).bit_count() == sum(map(int.bit_count, masks))

    @property
    def repeats_rules(self) -> bool:
        """Whether two partial cedents of one side share an attribute, and so can swap it."""
        return len({(slot.side, slot.attribute) for slot in self.slots}) < len(self.slots)


def shapes(plan: CedentPlan, chosen: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Every choice of slots that makes a cedent."""
    last = chosen[-1] if chosen else -1
    length = sum(plan.partial[i] == plan.partial[last] for i in chosen)
    may_close = not chosen or length >= plan.shortest[last]
    if chosen and may_close and plan.ends[last]:
        yield chosen
    for slot in np.flatnonzero(plan.follows[last]).tolist():
        stays = chosen and plan.partial[slot] == plan.partial[last]
        free = all(
            plan.attribute[i] != plan.attribute[slot]
            and plan.equivalence[i] != plan.equivalence[slot]
            for i in chosen
        )
        offered = plan.starts[slot + 1] > plan.starts[slot]
        if offered and (length < plan.longest[last] if stays else may_close) and free:
            yield from shapes(plan, (*chosen, slot))


def refuse_if_huge(candidates: int) -> None:
    if candidates > MAX_CANDIDATES:
        raise FourfoldError(
            f"the question has about 10^{len(str(candidates)) - 1} candidate rules, and the limit "
            "is 10^12. Shorten the cedents, or offer fewer attributes or smaller coefficients."
        )


def _ints(values: list[int]) -> Codes:
    return np.array(values, np.int32)
