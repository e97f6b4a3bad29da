"""Knowledge files: one item a line."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import combinations, product
from typing import Any, Self, TypeVar, cast

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import (
    Boolean,
    Claim,
    Decision,
    Formula,
    Frequency,
    Inclusion,
    Influence,
    Item,
    Law,
    LeadsTo,
    Not,
    Relatedness,
    Retraction,
    Rule,
    Ruling,
    attributes_of,
    sides,
)
from fourfold.grammar.printing import show
from fourfold.grammar.renaming import names_used
from fourfold.grammar.schema import Schema, name_key
from fourfold.inputs.assets.model import NO_ASSETS, SiteAssets
from fourfold.kb.knowledge.instances import ClassItem, bound, narrowed
from fourfold.kb.knowledge.layers import Layer, Statement

Derived = TypeVar("Derived")


@dataclass(frozen=True)
class Knowledge:
    """The items that are in force, each with the line that states it."""

    places: dict[Item, Statement] = field(default_factory=dict)
    unused: tuple[Statement, ...] = ()
    """The lines that are retracted or overruled, or that the data cannot test."""
    on_classes: Mapping[Item, ClassItem] = field(default_factory=dict)
    """Once they are bound, the instances of those items that name classes."""

    @classmethod
    def parse(cls, lines: Iterable[str], origin: str = "knowledge, line") -> Self:
        """The items in some lines that stand alone."""
        layer = Layer("knowledge", "\n".join(lines), origin)
        for place, _ in (x for x in layer.lines() if isinstance(x[1], Inclusion)):
            raise FourfoldError(f"{place}: 'include' is not followed here.")
        return cls.of([layer])

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> Self:
        """The items in some layers, of which the widest comes first.

        Reports are wider than all others, since what another site believes overrules nothing here.
        """
        places, unused = dict[Item, Statement](), list[Statement]()
        for i, layer in sorted(enumerate(layers, 1), key=lambda x: not x[1].report):
            own, breadth = {} if layer.report else places, len(layers) - i * (not layer.report)
            for place, said in layer.lines():
                if isinstance(said, Retraction):
                    unused += _retracted(Statement(said.item, place, layer, breadth), own)
                elif isinstance(said, Item):
                    with at(place):
                        _add(own, _with_its_note(said), Statement(said, place, layer, breadth))
            places |= own
        return cls(places, tuple(unused))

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

    @property
    def statements(self) -> list[Statement]:
        """All lines but the decisions, with the items that are used."""
        bound = defaultdict(list)
        for item, statement in self.places.items():
            bound[statement].append(item)
        found = (*(replace(x, bound=tuple(own)) for x, own in bound.items()), *self.unused)
        return [x for x in found if not isinstance(x.item.formula, Decision)]

    @property
    def about_events(self) -> Self:
        """What applies where there is no table."""
        kinds = LeadsTo, Decision
        places = {item: x for item, x in self.places.items() if isinstance(item.formula, kinds)}
        return type(self)(
            places, tuple(x for x in self.unused if isinstance(x.item.formula, kinds))
        )

    def including(self, other: Self) -> Self:
        """These items, and those of another whose formulas are not here yet."""
        formulas = {item.formula for item in self.places}
        extra = {item: x for item, x in other.places.items() if item.formula not in formulas}
        return replace(self, places=self.places | extra)

    def without(self, obstacles: Mapping[Item, str]) -> Self:
        """The knowledge in which some items are unused, each for a reason."""
        left = {item: x for item, x in self.places.items() if item not in obstacles}
        unused = (replace(self.places[item], obstacle=why) for item, why in obstacles.items())
        return type(self)(left, (*self.unused, *unused))

    def bind(self, schema: Schema, assets: SiteAssets = NO_ASSETS) -> Self:
        """The items in canonical form, without those that a narrower layer overrules.

        Items of one layer that contradict each other need different sources.
        """
        places, unused = (
            dict[Item, Statement](),
            [_with_bound(x, schema, assets) for x in self.unused],
        )
        classes = dict[Item, ClassItem]()
        for item, statement in self.places.items():
            try:
                with at(None if statement.layer.is_included else statement):
                    own = bound(item, schema, assets)
                if isinstance(own, ClassItem):
                    classes[own.item], own = own, own.item
                _add(places, own, statement)
            except FourfoldError as error:
                if not statement.layer.is_included:
                    raise
                unused.append(replace(statement, obstacle=f"it does not fit the data: {error}"))
        plain = {item: x for item, x in places.items() if item not in classes}
        breadths = {item: x.breadth for item, x in places.items()}
        classes, lost = narrowed(classes, breadths, partial(_clash, schema=schema))
        claims = plain | {y: places[x] for x, own in classes.items() for y in own.items}
        for one, other in disagreements(claims, schema):
            is_anonymous = one.source == other.source or None in (one.source, other.source)
            layer = claims[one].layer
            if is_anonymous and layer == claims[other].layer and not layer.report:
                raise FourfoldError(
                    f"{claims[one]} ({show(one.formula)}) and {claims[other]} "
                    f"({show(other.formula)}) contradict each other. Remove one, or say whose "
                    'opinion each is: … by "source".'
                )
        winners = _overruled(plain, schema) | {item: places[x] for item, x in lost.items()}
        for item, winner in winners.items():
            own_line = (
                places[item] if item in classes else places.pop(item)
            )  # It may keep instances.
            unused.append(replace(own_line, bound=(item,), overruled_by=winner))
        return type(self)(places, tuple(unused), classes)

    def remarks(self) -> Iterator[str]:
        """Which lines have no effect, although their authors meant them to."""
        for item, own in self.on_classes.items():
            if own.unpaired:
                yield f"{self.places[item]} {own.unpaired_words}"
        for x in self.unused:
            if x.obstacle:
                yield f"{x} is not used, since {x.obstacle}"
            elif x.retraction is x.item:
                yield f"{x} retracts nothing, since no line above it or in a wider layer says this."


def _add(places: dict[Item, Statement], item: Item, statement: Statement) -> None:
    """An item that several layers have belongs to the narrowest."""
    if item in places and places[item].breadth > statement.breadth:
        del places[item]
    places.setdefault(item, statement)


def _retracted(retraction: Statement, places: dict[Item, Statement]) -> list[Statement]:
    """Take out the items with a formula. Of several sources, each retracts just its own word."""
    said = retraction.item
    alike = [x for x in places if name_key(show(x.formula)) == name_key(show(said.formula))]
    meant = [x for x in alike if x.source == said.source] or alike
    return [replace(x, retraction=said) for x in [*map(places.pop, meant)] or [retraction]]


def _with_bound(statement: Statement, schema: Schema, assets: SiteAssets) -> Statement:
    """A retracted item keeps its pattern, unless the table no longer has what it names."""
    with suppress(FourfoldError):
        if statement.retraction and not statement.bound:
            own = bound(statement.item, schema, assets)
            return replace(statement, bound=(own.item if isinstance(own, ClassItem) else own,))
    return statement


def _overruled(places: Mapping[Item, Statement], schema: Schema) -> dict[Item, Statement]:
    """The items that one in a narrower layer contradicts, or states with other thresholds."""
    if len({x.breadth for x in places.values()}) < 2:
        return {}
    tested, by_claim = defaultdict(list), defaultdict(list)
    for item in (x for x in places if not isinstance(x.formula, Decision)):
        tested[Item(_as_tested(item.formula))].append(item)
        by_claim[_without_thresholds(item.formula)].append(item)
    pairs = [y for x in disagreements(tested, schema) for y in product(tested[x[0]], tested[x[1]])]
    pairs += (
        x for own in by_claim.values() for x in combinations(own, 2) if x[0].formula != x[1].formula
    )
    found: dict[Item, Statement] = {}
    both_ways = (x for pair in pairs for x in (pair, pair[::-1]))
    for narrow, wide in sorted(both_ways, key=lambda x: places[x[0]].breadth):
        if places[narrow].breadth < places[wide].breadth and narrow not in found:
            found.setdefault(wide, places[narrow])
    return found


def _clash(one: Item, other: Item, schema: Schema) -> bool:
    """Whether two items contradict each other, or differ just in their thresholds."""
    if one.formula == other.formula:
        return False
    is_alike = _without_thresholds(one.formula) == _without_thresholds(other.formula)
    return is_alike or any(
        disagreements([Item(_as_tested(x.formula)) for x in (one, other)], schema)
    )


def _without_thresholds(formula: Formula) -> Hashable:
    match formula:
        case Rule():
            return replace(formula, quantifier=None)
        case Influence():
            return replace(formula, medium=False, bounds=None)
        case Frequency(subject, at_least):
            return subject, at_least
        case Law(left, condition=condition):
            return Law, left, frozenset(names_used(formula)), condition
        case LeadsTo():
            return replace(formula, within=None)
        case Claim():
            return replace(formula, criteria=())
    return formula


def _as_tested(formula: Formula) -> Formula:
    """A rule without a quantifier says "more often", and not "always"."""
    if isinstance(formula, Rule) and not formula.quantifier:
        return Influence(formula.antecedent, formula.succedent, 1, condition=formula.condition)
    return formula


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

    @property
    def names(self) -> Collection[str]:
        """The attributes that the items name."""
        return self._places.keys()

    def about(self, names: Iterable[str]) -> list[Item]:
        """The items that name any of some attributes, in their order."""
        return [self[i] for i in sorted({i for x in names for i in self._places.get(x, ())})]

    def overruling(self, general: Influence) -> list[Boolean]:
        """The conditions under which an item on the same two attributes takes an item's place."""
        names = frozenset(attributes_of(general.cause, general.effect))
        return [] if general.condition else self._conditions.get(names, [])

    def downstream(self, columns: Iterable[str], schema: Schema) -> set[str]:
        """Some columns, and all that the influences say they bring about."""
        effects, found = self.derived(ItemIndex._effects, schema), set(columns)
        latest = found
        while latest := set().union(*(effects[x] for x in latest)) - found:
            found = found | latest
        return found

    def derived(self, make: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """What a function makes of these items and any further arguments. It is made only once."""
        if (key := (make, *arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(Derived, self._derived[key])

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is derived, which may refer to rows."""
        return type(self), (tuple(self),)

    @cached_property
    def _derived(self) -> dict[object, object]:
        return {}

    def _effects(self, schema: Schema) -> dict[str, set[str]]:
        found = defaultdict[str, set[str]](set)
        for link in self._influences:
            for cause in columns_of(link.cause, schema):
                found[cause] |= columns_of(link.effect, schema)
        return found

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
