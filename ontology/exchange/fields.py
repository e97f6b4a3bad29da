"""The fields of other tools' files as attributes, spelt as fourfold would spell them in a table."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from math import inf
from operator import or_

from fourfold.grammar.attributes import Attribute, Scale, folded, runs, span
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Bounds, Literal, Or, join
from fourfold.grammar.printing import MISSING, show_coefficient
from fourfold.grammar.tokens import number_text
from fourfold.inputs.tables.orders import natural_order

Coefficient = tuple[str, ...] | Bounds
_Edge = tuple[float, bool]
"""A place between numbers: just below a number, or just above it."""

BASKET = ("false", "true")
"""The categories of an item that is only there or not."""

_NUMBER = r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?"
_END = rf" ?({_NUMBER}|[-+]?inf(?:inity)?) ?"
_INTERVAL = re.compile(rf"([(\[<]){_END}[,;]{_END}([)\]>])")


def is_number(label: str) -> bool:
    return bool(re.fullmatch(_NUMBER, label))


def _edges(bounds: Bounds) -> tuple[_Edge, _Edge]:
    return (
        (bounds.lower, not bounds.lower_closed or bounds.lower == -inf),
        (bounds.upper, bounds.upper_closed or bounds.upper == inf),
    )


def _between(start: _Edge, stop: _Edge, is_time: bool) -> Bounds:
    return Bounds(start[0], stop[0], not start[1], stop[1], is_time)


@dataclass(frozen=True)
class IntervalAttribute(Attribute):
    """A binned attribute whose bins are closed at either end, and need not hold every number."""

    bins: tuple[Bounds, ...] = ()

    @cached_property
    def _ends(self) -> list[tuple[_Edge, ...]]:
        return list(zip(*map(_edges, self.bins), strict=True))

    def literal(self, mask: int) -> Boolean:
        starts, stops = self._ends
        parts = [_between(starts[i], stops[j - 1], self.is_time) for i, j in runs(mask)]
        if parts == [Bounds(is_time=self.is_time)]:  # A literal needs a bound.
            parts = [self.bins[0], _between(starts[1], stops[-1], self.is_time)]
        return join(Or, (Literal(self.name, x) for x in parts))

    def mask(self, coefficient: Coefficient) -> int | None:
        if not isinstance(coefficient, Bounds):
            return super().mask(coefficient)
        (starts, stops), (start, stop) = self._ends, _edges(coefficient)
        inside = bisect_left(starts, start), bisect_right(stops, stop)
        touched = bisect_right(stops, start), bisect_left(starts, stop)
        return span(*inside) if inside == touched else None


@dataclass
class Field:
    """What a file declares about an attribute."""

    name: str
    categories: dict[str, list[Bounds]] = field(default_factory=dict)
    """By label, the intervals that it stands for, if any."""
    frequencies: dict[str, int] = field(default_factory=dict)
    scale: Scale | None = None
    """Given where the labels and their order are fourfold's own already."""
    label: str = ""
    unit: str = ""
    is_time: bool = False
    """Whether its intervals are of seconds since 1970."""


@dataclass(frozen=True)
class FieldMapping:
    """A field's attribute, and the categories that each of the file's labels stands for."""

    attribute: Attribute
    masks: Mapping[str, int]
    frequencies: list[int] | None

    def literal(self, coefficient: Coefficient) -> Boolean:
        if coefficient == (MISSING,) and MISSING not in self.masks:
            return Literal(self.attribute.name, ())
        if isinstance(coefficient, Bounds):
            return Literal(self.attribute.name, coefficient)
        return self.attribute.literal(reduce(or_, (self.masks[x] for x in coefficient)))


def read_field(declared: Field, used: Collection[Coefficient]) -> FieldMapping:
    """The attribute of a declared field, and the meaning of its labels.

    ``used`` are the coefficients of the field's literals, which may go beyond the declared. As in
    the language, ``missing`` is an empty cell unless a category has that name.
    """
    bounds = [x for x in used if isinstance(x, Bounds)]
    named = (label for x in used if not isinstance(x, Bounds) and x != (MISSING,) for label in x)
    labels = list(dict.fromkeys([*declared.categories, *named]))
    guess = declared.scale is None or bool(bounds)
    meanings = {
        x: declared.categories.get(x) or (parse_interval_label(x, bool(bounds)) if guess else [])
        for x in labels
    }
    everything = [x for found in meanings.values() for x in found]
    attribute: Attribute
    if all(meanings.values()) and {*bounds, *everything} - {Bounds()}:
        attribute = _interval_attribute(declared, meanings, bounds)
        masks = {x: reduce(or_, (attribute.mask(y) or 0 for y in meanings[x])) for x in labels}
    elif bounds:
        raise FourfoldError(f"{declared.name!r} has both labels and intervals.")
    else:
        attribute, masks = _label_attribute(declared, labels)
    counted = {masks[x]: count for x, count in declared.frequencies.items() if x in masks}
    known = bool(counted) and all(x.bit_count() == 1 for x in counted)
    known &= all(x in counted for x in masks.values())
    frequencies = [counted.get(1 << i, 0) for i in range(attribute.size)] if known else None
    return FieldMapping(attribute, masks, frequencies)


def parse_interval_label(label: str, points: bool) -> list[Bounds]:
    """The bounds in a label such as ``[20,30)`` or ``(20;30>``, as arules and EasyMiner write."""
    if points and is_number(label):
        return [Bounds(float(label), float(label), lower_closed=True)]
    if found := _INTERVAL.fullmatch(folded(label)):
        lower, upper = float(found[2]), float(found[3])
        if lower < upper:
            return [Bounds(lower, upper, found[1] != "(", found[4] != ")")]
    return []


def _interval_attribute(
    declared: Field, meanings: dict[str, list[Bounds]], used: list[Bounds]
) -> IntervalAttribute:
    """An attribute with the coarsest bins of which every interval is a run."""
    given = [x for found in meanings.values() for x in found] or [Bounds()]
    intervals = [_edges(x) for x in (*given, *used)]
    pieces = list(pairwise(sorted({edge for x in intervals for edge in x})))
    skipped = set(_between_whole_numbers(pieces, intervals))
    names = {_edges(found[0]): x for x, found in meanings.items() if len(found) == 1}
    is_time = declared.is_time or any(x.is_time for x in used)
    bins = {x: _between(*x, is_time) for x in pieces if x not in skipped}
    return IntervalAttribute(
        declared.name,
        Scale.BINNED,
        tuple(names.get(x) or show_coefficient(bounds) for x, bounds in bins.items()),
        label=declared.label,
        unit=declared.unit,
        is_time=is_time,
        bins=tuple(bins.values()),
    )


def _between_whole_numbers(
    pieces: list[tuple[_Edge, _Edge]], intervals: list[tuple[_Edge, _Edge]]
) -> Iterable[tuple[_Edge, _Edge]]:
    """The gaps of bins such as 21 to 30 and 31 to 40, which are neighbours all the same."""
    for start, stop in pieces:
        if start[1] and start[0] % 1 == 0 and stop == (start[0] + 1, False):  # noqa: SIM102
            if not any(x <= start and stop <= y for x, y in intervals):
                yield start, stop


def _label_attribute(declared: Field, labels: list[str]) -> tuple[Attribute, dict[str, int]]:
    spelling = {x: x for x in labels}
    scale: Scale
    if declared.scale and declared.scale is not Scale.BINNED:
        scale, order = declared.scale, labels
    elif all(is_number(folded(x)) for x in labels):
        spelling = {x: number_text(float(folded(x))) for x in labels}
        scale, order = Scale.DISCRETE, sorted(set(spelling.values()), key=float)
    else:
        spelling |= {x: folded(x) for x in labels if folded(x) in ("true", "false")}
        scale, order = natural_order(list(set(spelling.values())))
    if scale is Scale.DISCRETE and not all(map(is_number, order)):
        scale = Scale.ORDINAL
    attribute = Attribute(
        declared.name, scale, tuple(order), label=declared.label, unit=declared.unit
    )
    position = {x: i for i, x in enumerate(order)}
    return attribute, {x: 1 << position[spelling[x]] for x in labels}
