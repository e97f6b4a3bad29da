"""Cons and ConsM: the rules that an item of knowledge leads one to expect (Rauch, 4.2 and 5.3)."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import product

from fourfold.grammar.attributes import Attribute, members
from fourfold.grammar.deduction import cells, cells_of, forbidden_rows, is_deducible
from fourfold.grammar.formulas import (
    Boolean,
    Frequency,
    Influence,
    Literal,
    Rule,
    literals,
    negate,
    sides,
)
from fourfold.grammar.logic import Worlds
from fourfold.grammar.quantifiers import DEPENDENCE, Quantifier
from fourfold.grammar.schema import Schema
from fourfold.miners.rules.counting import RuleCounter

BAND = Fraction(1, 20)
"""How far from ω's share a confidence may lie for Fr to account for it."""


@dataclass(frozen=True, slots=True)
class CategoryRange:
    """A(α) for any non-empty α within some categories."""

    attribute: str
    mask: int


ConsequenceFamily = tuple[CategoryRange | Boolean, CategoryRange | Boolean, Boolean | None]
"""Atomic consequences that differ only in coefficients: antecedent, succedent and condition."""


def consequence_families(
    item: Influence | Rule, schema: Schema, opposite: bool = False
) -> list[ConsequenceFamily]:
    """The atomic consequences of an item, or of its opposite, for positive dependence."""
    if isinstance(item, Rule):
        turned = opposite != (item.quantifier or DEPENDENCE).negative
        succedent = schema.complement(item.succedent) if turned else item.succedent
        return [(item.antecedent, succedent, item.condition)]

    def poles(side: str | Boolean) -> list[CategoryRange | Boolean]:
        if isinstance(side, str):
            return [CategoryRange(side, schema[side].level(name)) for name in ("high", "low")]
        return [side, schema.complement(side)]

    effects = poles(item.effect)[:: -item.sign if opposite else item.sign]
    found: list[ConsequenceFamily] = [
        (x, y, item.condition) for x, y in zip(poles(item.cause), effects, strict=True)
    ]
    if item.medium:
        x, y = (
            CategoryRange(name, schema[name].level("medium")) for name in map(str, sides(item)[:2])
        )
        found.append((x, y, item.condition))
    return found


def cons(item: Influence | Rule, schema: Schema, quantifier: Quantifier) -> Iterator[Rule]:
    """Rauch's Cons: the atomic consequences of an item, one by one."""

    def choices(side: CategoryRange | Boolean) -> Iterator[Boolean]:
        if not isinstance(side, CategoryRange):
            yield side
            return
        subset = side.mask
        while subset:
            yield schema[side.attribute].literal(subset)
            subset = (subset - 1) & side.mask

    for antecedent, succedent, condition in consequence_families(item, schema, quantifier.negative):
        for x in choices(antecedent):
            yield from (Rule(x, y, condition, quantifier) for y in choices(succedent))


def is_4ft_consequence(item: Influence | Rule, rule: Rule, schema: Schema) -> bool:
    """Whether a rule is, or follows from, an atomic consequence of the item."""
    parts = [side for side in sides(rule) if not isinstance(side, str)]
    reasoner = Reasoner(item, schema, rule.quantifier or DEPENDENCE, parts)
    return bool(reasoner.premises(rule))


def frequent_subject(item: Frequency) -> Boolean:
    """What an Fr item says is frequent: Fr≤p(ω) is Fr≥1−p(¬ω)."""
    return item.subject if item.at_least else negate(item.subject)


def confidence_band(item: Frequency, counter: RuleCounter) -> tuple[Fraction, Fraction] | None:
    """The range of confidence of the rules in ConsM, or None if the item is false of the table."""
    subject = frequent_subject(item)
    a, _, _, d = counter.four_fold(Rule(subject, subject))
    if not a + d or Fraction(a, a + d) < (item.share if item.at_least else 1 - item.share):
        return None
    if item.band:
        return item.band if item.at_least else (1 - item.band[1], 1 - item.band[0])
    return Fraction(a, a + d) - BAND, Fraction(a, a + d) + BAND


def is_4ft_consequence_m(item: Frequency, rule: Rule, counter: RuleCounter) -> bool:
    """Whether a rule is, or follows from, a rule φ ⇒ ω whose confidence the item accounts for."""
    subject, limits = frequent_subject(item), confidence_band(item, counter)
    a, b, _, _ = counter.four_fold(replace(rule, succedent=subject))
    if not limits or not a + b or not limits[0] <= Fraction(a, a + b) <= limits[1]:
        return False
    return (
        is_weaker_consequence(
            subject, rule.succedent, rule.quantifier or DEPENDENCE, counter.table.schema
        )
        is not None
    )


def is_weaker_consequence(
    subject: Boolean, succedent: Boolean, quantifier: Quantifier, schema: Schema
) -> bool | None:
    """None unless φ ≈ succedent follows from φ ≈ subject; then whether the two rules differ."""
    anything = Literal("", ("",))
    worlds = Worlds(schema, [subject, succedent, anything])
    premise, conclusion = (cells_of(Rule(anything, y), worlds) for y in (subject, succedent))
    return (
        premise != conclusion
        if is_deducible(premise, forbidden_rows(conclusion, quantifier))
        else None
    )


_REMEMBERED = 1000
"""The deductions that are kept for one item. It bounds the memory where many sites share them."""


@lru_cache(256)
def _deduced(*_: Hashable) -> dict[tuple[Rule, bool], list[Rule]]:
    """The premises found so far for an item. They rest on no rows, so all sites share them."""
    return {}


class Reasoner:
    """Decides what follows from one item, without listing its consequences.

    A rule cannot tell apart the categories that its literals treat alike. Of each such class it
    only matters whether a coefficient has none, some or all, so few premises need trying.
    """

    def __init__(
        self,
        item: Influence | Rule,
        schema: Schema,
        quantifier: Quantifier,
        parts: Iterable[Boolean],
    ) -> None:
        """``parts`` hold every literal of the rules that will be asked about."""
        self._schema, self._quantifier = schema, quantifier
        self._deduced = _deduced(item, schema, quantifier)
        self.families = {
            x: consequence_families(item, schema, x != quantifier.negative) for x in (False, True)
        }
        own = [
            formula
            for side in sides(item)
            for formula in (_categories(schema[side]) if isinstance(side, str) else [side])
        ]
        self.worlds = Worlds(schema, [*own, *parts])
        self._choices: dict[
            tuple[CategoryRange | Boolean, tuple[Literal, ...]], list[tuple[Boolean, int]]
        ] = {}

    def premises(self, rule: Rule, opposite: bool = False) -> list[Rule]:
        """Atomic consequences from which the rule follows. If it is one itself, only that."""
        if (found := self._deduced.get((rule, opposite))) is None:
            found = self._premises(rule, opposite)
            if len(self._deduced) < _REMEMBERED:
                self._deduced[rule, opposite] = found
        return found

    def _premises(self, rule: Rule, opposite: bool) -> list[Rule]:
        conclusion = cells_of(rule, self.worlds)
        ways, everything = forbidden_rows(conclusion, self._quantifier), self.worlds.everything
        used = [
            x
            for part in (rule.antecedent, rule.succedent, rule.condition)
            if part
            for x in literals(part)
        ]
        found = []
        for antecedent, succedent, condition in self.families[opposite]:
            inside = self.worlds.truth(condition)
            succedents = self._candidate_sides(succedent, used)
            for (x, x_truth), (y, y_truth) in product(
                self._candidate_sides(antecedent, used), succedents
            ):
                premise = cells(x_truth, y_truth, inside, everything)
                if premise == conclusion and premise[0]:
                    return [Rule(x, y, condition)]
                if is_deducible(premise, ways):
                    found.append(Rule(x, y, condition))
        return found

    def same(self, one: Rule, other: Rule) -> bool:
        """Whether two rules put every kind of row into the same cell."""
        return cells_of(one, self.worlds) == cells_of(other, self.worlds)

    def _candidate_sides(
        self, side: CategoryRange | Boolean, used: list[Literal]
    ) -> list[tuple[Boolean, int]]:
        """The choices for a side that are worth trying, widest first, each with its truth."""
        relevant = tuple(
            x for x in used if isinstance(side, CategoryRange) and x.attribute == side.attribute
        )
        choices = self._choices.get((side, relevant))
        if choices is None:
            formulas = (
                self._coefficients(side, relevant) if isinstance(side, CategoryRange) else [side]
            )
            choices = self._choices[side, relevant] = [(x, self.worlds.truth(x)) for x in formulas]
        return choices

    def _coefficients(self, level: CategoryRange, used: tuple[Literal, ...]) -> list[Boolean]:
        attribute, truths = self._schema[level.attribute], list(map(self.worlds.truth, used))
        classes: dict[tuple[int, ...], int] = defaultdict(int)
        for i in members(level.mask):
            rows = self.worlds.truth(attribute.literal(1 << i))
            # A bin that a literal's bounds cut through is a class of its own.
            classes[
                tuple(-1 if rows & x == rows else 0 if not rows & x else i + 1 for x in truths)
            ] |= 1 << i
        parts = product(*(dict.fromkeys([mask, mask & -mask, 0]) for mask in classes.values()))
        return [attribute.literal(mask) for mask in map(sum, parts) if mask]


def _categories(attribute: Attribute) -> list[Boolean]:
    return [attribute.literal(1 << i) for i in range(attribute.size)] if attribute.size > 1 else []
