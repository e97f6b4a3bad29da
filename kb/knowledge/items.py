"""Knowledge files: one item a line."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import Self

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import (
    Boolean,
    Decision,
    Formula,
    Frequency,
    Influence,
    Item,
    Not,
    Relatedness,
    Ruling,
    attributes_of,
    sides,
)
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema
from fourfold.inputs.files.text import read_text


@dataclass(frozen=True)
class Knowledge:
    """Items, each with the place where it was written."""

    places: dict[Item, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_text(path).split("\n"), f"{path}, line")

    @classmethod
    def parse(cls, lines: Iterable[str], origin: str = "knowledge, line") -> Self:
        places: dict[Item, str] = {}
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                with at(place := f"{origin} {number}"):
                    places.setdefault(_with_its_note(parse_item(line)), place)
        return cls(places)

    @property
    def items(self) -> list[Item]:
        """What the experts claim."""
        return [x for x in self.places if not isinstance(x.formula, Decision)]

    @property
    def decisions(self) -> list[Item]:
        """What they have said of single findings."""
        return [x for x in self.places if isinstance(x.formula, Decision)]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table must have. Of a decision's derived attribute, only its parts."""
        claimed, decided = (
            attributes_of(*(side for x in own for side in sides(x.formula)))
            for own in (self.items, self.decisions)
        )
        return tuple(dict.fromkeys([*claimed, *(y for x in decided for y in columns_in(x))]))

    def including(self, other: Self) -> Self:
        """These items, and those of another whose formulas are not here yet."""
        formulas = {item.formula for item in self.places}
        extra = {item: x for item, x in other.places.items() if item.formula not in formulas}
        return type(self)(self.places | extra)

    def bind(self, schema: Schema) -> Self:
        """The items in canonical form. Items that contradict each other need different sources."""
        places: dict[Item, str] = {}
        for item, place in self.places.items():
            with at(place):
                places.setdefault(replace(item, formula=schema.bind(item.formula)), place)
        for one, other in disagreements(places, schema):
            if one.source == other.source or None in (one.source, other.source):
                raise FourfoldError(
                    f"{places[one]} ({show(one.formula)}) and {places[other]} "
                    f"({show(other.formula)}) contradict each other. Remove one, or say whose "
                    'opinion each is: … by "source".'
                )
        return type(self)(places)


def _with_its_note(item: Item) -> Item:
    if isinstance(x := item.formula, Decision) and x.ruling is Ruling.CONCLUDE and not item.note:
        raise FourfoldError('say what came of the follow-up: … note "what was found".')
    return item


def disagreements(items: Collection[Item], schema: Schema) -> Iterator[tuple[Item, Item]]:
    """The pairs of bound items that cannot both be right."""
    by_subject = defaultdict(list)
    for item in items:
        if claim := _claim(item.formula, schema):
            by_subject[claim[0]].append((item, *claim[1:]))
    denials = (x for x in items if isinstance(x.formula, Relatedness) and not x.formula.related)
    yield from (pair for pair in product(denials, items) if _denies(*pair))
    for claims in by_subject.values():
        for (one, low, high), (other, other_low, other_high) in combinations(claims, 2):
            if low > other_high or other_low > high:
                yield one, other


def _denies(denial: Item, item: Item) -> bool:
    """Whether ``unrelated`` names both attributes of an item that links just two."""
    formula, names = item.formula, set(attributes_of(*sides(item.formula)))
    links = isinstance(formula, Influence) or (isinstance(formula, Relatedness) and formula.related)
    return links and len(names) == 2 and names <= set(sides(denial.formula))


class ItemIndex(tuple[Item, ...]):
    """Items that can be looked up by their attributes."""

    @classmethod
    def of(cls, items: Iterable[Item]) -> Self:
        return items if isinstance(items, cls) else cls(items)

    def about(self, names: Iterable[str]) -> list[Item]:
        """The items that name any of some attributes, in their order."""
        return [self[i] for i in sorted({i for x in names for i in self._places.get(x, ())})]

    def overruling(self, general: Influence) -> list[Boolean]:
        """The conditions under which an item on the same two attributes takes an item's place."""
        names = frozenset(attributes_of(general.cause, general.effect))
        return [] if general.condition else self._conditions.get(names, [])

    def downstream(self, columns: Iterable[str], schema: Schema) -> set[str]:
        """Some columns, and all that the influences say they bring about."""
        effects = self._effects.get(schema)
        if effects is None:
            effects = self._effects[schema] = defaultdict(set)
            for link in self._influences:
                for cause in columns_of(link.cause, schema):
                    effects[cause] |= columns_of(link.effect, schema)
        found = latest = set(columns)
        while latest := set().union(*(effects[x] for x in latest)) - found:
            found = found | latest
        return found

    @cached_property
    def _effects(self) -> dict[Schema, dict[str, set[str]]]:
        return {}

    @cached_property
    def _influences(self) -> list[Influence]:
        return [x.formula for x in self if isinstance(x.formula, Influence)]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for i, item in enumerate(self):
            for name in attributes_of(*sides(item.formula)):
                found[name].append(i)
        return found

    @cached_property
    def _conditions(self) -> dict[frozenset[str], list[Boolean]]:
        found = defaultdict(list)
        for x in self._influences:
            if x.condition:
                found[frozenset(attributes_of(x.cause, x.effect))].append(x.condition)
        return found


def columns_of(side: str | Boolean, schema: Schema) -> set[str]:
    return {y for x in attributes_of(side) for y in schema.columns_behind(x)}


def _claim(formula: Formula, schema: Schema) -> tuple[Hashable, Fraction, Fraction] | None:
    """What an item is about, and the range in which it puts that sign or share."""
    if isinstance(formula, Influence):
        (x, x_sign), (y, y_sign) = (_subject_and_sign(z, schema) for z in sides(formula)[:2])
        sign = Fraction(formula.sign * x_sign * y_sign)
        return (frozenset([x, y]), formula.condition), sign, sign
    if isinstance(formula, Frequency):
        subject, direction = _subject_and_sign(formula.subject, schema)
        share = formula.share if direction > 0 else 1 - formula.share
        if formula.at_least == (direction > 0):
            return subject, share, Fraction(1)
        return subject, Fraction(0), share
    return None


def _subject_and_sign(side: str | Boolean, schema: Schema) -> tuple[Hashable, int]:
    """A key that a side shares with its negation, and 1 or -1 for which of the two it is."""
    if isinstance(side, str):
        return side, 1
    if found := schema.as_categories(side):
        attribute, mask = found
        rest = attribute.everything ^ mask
        name = attribute.name if attribute.size == 2 else (attribute.name, max(mask, rest))
        return name, 1 if mask > rest else -1
    return (side.operand, -1) if isinstance(side, Not) else (side, 1)
