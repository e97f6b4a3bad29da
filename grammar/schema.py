"""A schema: the attributes of a table, and formulas checked against them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from fourfold.grammar.arithmetic import (
    Call,
    Expression,
    Operation,
    Reading,
    arithmetic_in,
    columns_in,
    derivation,
    expression_words,
    name_of_expression,
    net_terms,
    operation,
    readings,
    rewritten,
    scaled,
)
from fourfold.grammar.attributes import Attribute, Scale, folded
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Claim,
    Decision,
    Dismissal,
    Formula,
    Frequency,
    Influence,
    Law,
    LeadsTo,
    Literal,
    Not,
    Or,
    Relatedness,
    Rule,
    attributes_of,
    join,
    literals,
    negate,
    sides,
)
from fourfold.grammar.printing import show
from fourfold.grammar.units import Conversion, conversion


def name_key(name: str) -> str:
    """A column's name for comparing: case-folded, with underscores read as spaces."""
    return re.sub(r"[ _]+", " ", folded(name))


def find_column(name: str, names: Collection[str]) -> str:
    """The column with this name, or the only one that differs just in case or spacing."""
    if name in names:
        return name
    alike = [other for other in names if name_key(other) == name_key(name)]
    if len(alike) != 1:
        raise unknown("column", name, names)
    return alike[0]


def canonical(kind: type[And] | type[Or], operands: Iterable[Boolean]) -> Boolean:
    """A conjunction or disjunction with its operands distinct and sorted, alike at all sites."""
    formula = join(kind, operands)
    if not isinstance(formula, kind):
        return formula
    return join(kind, sorted(set(formula.operands), key=_sort_key))


@lru_cache(2**14)
def _sort_key(formula: Boolean) -> tuple[str, str]:
    return attributes_of(formula)[0].casefold(), show(formula)


class Schema:
    """The attributes of a table in their order, by name."""

    def __init__(self, attributes: Iterable[Attribute]) -> None:
        self._attributes = {attribute.name: attribute for attribute in attributes}
        self.positions = {name: i for i, name in enumerate(self._attributes)}
        self._aliases = {name_key(y): x for x in self._attributes.values() for y in x.aliases}

    def __iter__(self) -> Iterator[Attribute]:
        return iter(self._attributes.values())

    def __len__(self) -> int:
        return len(self._attributes)

    def __contains__(self, name: str) -> bool:
        return name in self._attributes

    def __getitem__(self, name: str) -> Attribute:
        """An attribute by name. One that is derived from others need not be listed."""
        if name in self._attributes or (expression := arithmetic_in(name)) is None:
            return self._listed(name)
        return self.derived(expression)

    def _listed(self, name: str) -> Attribute:
        own = self._attributes.get(name) or self._aliases.get(name_key(name))
        return own or self._attributes[find_column(name, self._attributes)]

    def describing(self, formula: Formula) -> "Schema":
        """A schema that can word a formula on classes, whose names and levels are not bound."""
        labels: dict[str, list[str]] = {x: [] for x in attributes_of(*sides(formula))}
        for own in (y for x in sides(formula) if not isinstance(x, str) for y in literals(x)):
            labels[own.attribute] += own.coefficient if isinstance(own.coefficient, tuple) else ()
        if all(self._can_word(*x) for x in labels.items()):
            return self

        def stand_in(name: str) -> Attribute:
            own = self[name] if self._can_word(name, ()) else Attribute(name, Scale.BINNED, ())
            if not own.categories and (expression := derivation(name)):
                own = replace(own, label=expression_words(expression, str), formula=name)
            if self._can_word(name, labels[name]):
                return own
            levels = tuple(labels[name])
            return replace(own, scale=Scale.NOMINAL, categories=levels, words=levels)

        return Schema(map(stand_in, labels))

    def _can_word(self, name: str, labels: Iterable[str]) -> bool:
        if name not in self:
            parts = readings(expression) if (expression := derivation(name)) else [Reading(name)]
            return not labels and all(x.column in self and not x.unit for x in parts)
        return set(labels) <= set(self[name].categories)

    def derived(self, expression: Expression) -> Attribute:
        """The attribute for some arithmetic on these. Unless it is listed, it has no bins."""

        def spelt(reading: Reading) -> Expression:
            attribute = self._listed(reading.column)
            attribute.require_numbers()
            own = replace(reading, column=attribute.name, unit="")
            return scaled(own, *attribute.conversion_from(reading.unit).inverse)

        expression, unit = self._in_one_unit(rewritten(expression, spelt))
        if (name := name_of_expression(expression)) in self._attributes:
            return self._attributes[name]
        words = expression_words(expression, lambda x: self[x].label or x)
        return Attribute(name, Scale.BINNED, ("any",), (), words, unit, formula=name)

    def _in_one_unit(self, expression: Expression) -> tuple[Expression, str]:
        """Arithmetic whose sums have one unit, and its own: that of a lag, or of such a sum."""
        if isinstance(expression, Call):
            argument, _ = self._in_one_unit(expression.argument)
            return Call(expression.function, argument), ""
        if not isinstance(expression, Operation):
            return expression, self[expression.column].unit if isinstance(
                expression, Reading
            ) else ""
        (left, unit), (right, other) = map(self._in_one_unit, (expression.left, expression.right))
        how = conversion(other, unit) if expression.sign in "+-" and unit and other else None
        right = scaled(right, how.factor, how.offset * net_terms(right)) if how else right
        return operation(expression.sign, left, right), unit if how else ""

    def columns_behind(self, name: str) -> frozenset[str]:
        """The measured columns that an attribute is made of. Most are just themselves."""
        own = self[name]
        if not own.formula:
            return frozenset([own.gap_of or own.name])
        return frozenset(y for x in columns_in(own.formula) for y in self.columns_behind(x))

    def bind(self, formula: Formula) -> Formula:
        """The formula in canonical form. Raises an error for a name that the table lacks."""
        match formula:
            case Rule():
                return self.bind_rule(formula)
            case Influence(cause, effect):
                cause, effect = self._bind_side(cause), self._bind_side(effect)
                if shared := set(attributes_of(cause)) & set(attributes_of(effect)):
                    raise FourfoldError(f"{min(shared)!r} stands on both sides of the item.")
                condition = formula.condition and self.bind_boolean(formula.condition)
                return replace(formula, cause=cause, effect=effect, condition=condition)
            case Law():
                return self._bind_law(formula)
            case Relatedness(names):
                if len(own := self._bind_names(names)) < 2:
                    raise FourfoldError("name at least two different attributes.")
                return replace(formula, attributes=own)
            case Dismissal(names):
                return Dismissal(self._bind_names(names))
            case Claim():
                bound = formula.with_parts(
                    lambda x: self[x].name if isinstance(x, str) else self.bind_boolean(x)
                )
                bound.require_sense()
                return bound
            case Decision():  # It outlives the columns and categories that it was made on.
                return formula
            case Frequency(subject):
                return replace(formula, subject=self.bind_boolean(subject))
            case LeadsTo():
                return formula

    def bind_rule(self, rule: Rule) -> Rule:
        """The rule in canonical form, spelt as the table spells it."""
        return Rule(
            self.bind_boolean(rule.antecedent),
            self.bind_boolean(rule.succedent),
            rule.condition and self.bind_boolean(rule.condition),
            rule.quantifier,
        )

    def bind_boolean(self, formula: Boolean) -> Boolean:
        if isinstance(formula, Literal):
            return self[formula.attribute].bind(formula.coefficient)
        if isinstance(formula, Not):
            return negate(self.bind_boolean(formula.operand))
        return canonical(type(formula), map(self.bind_boolean, formula.operands))

    def as_categories(self, formula: Boolean) -> tuple[Attribute, int] | None:
        """A formula as an attribute and a mask, or None if it is not one set of categories."""
        if isinstance(formula, Literal):
            attribute = self[formula.attribute]
            if formula.is_missing and attribute.gap.name in self:
                return self[attribute.gap.name], 0b10
            mask = attribute.mask(formula.coefficient)
            return None if mask is None else (attribute, mask)
        if isinstance(formula, Not):
            found = self.as_categories(formula.operand)
            return found and (found[0], found[0].everything ^ found[1])
        parts = [part for part in map(self.as_categories, formula.operands) if part]
        if len(parts) < len(formula.operands) or len({x.name for x, _ in parts}) > 1:
            return None
        attribute, mask = parts[0]
        for _, other in parts:
            mask = mask & other if isinstance(formula, And) else mask | other
        return attribute, mask

    def complement(self, formula: Boolean) -> Boolean:
        """¬ω, written without the sign where one category or one cut says the same."""
        if found := self.as_categories(formula):
            attribute, rest = found[0], found[0].everything ^ found[1]
            if rest and (rest.bit_count() == 1 or (attribute.graded and attribute.direction(rest))):
                return attribute.literal(rest)
        return negate(formula)

    def _bind_law(self, law: Law) -> Law:
        """The law in the unit of its left side."""
        left, right = self[law.left], law.right
        left.require_numbers()
        absolute = "" if law.is_relative else law.tolerance_unit
        unit = law.unit or absolute
        if isinstance(right, str):
            (own := self[right]).require_numbers()
            if own.name == left.name:
                raise FourfoldError(f"{own.name!r} stands on both sides of the item.")
            how = left.conversion_from(own.unit or unit)
            expression = scaled(derivation(own.name) or Reading(own.name), *how)
            right = self.derived(expression).name if how.changes else own.name
        else:
            right = float(left.conversion_from(unit)(right))
        factor = 1 if law.is_relative else left.conversion_from(absolute or unit).factor
        return Law(
            left.name,
            right,
            float(Conversion(factor)(law.tolerance)),
            "%" * law.is_relative,
            condition=law.condition and self.bind_boolean(law.condition),
            share=law.share,
        )

    def _bind_names(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({self[x].name for x in names}, key=lambda x: (x.casefold(), x)))

    def _bind_side(self, side: str | Boolean) -> str | Boolean:
        if not isinstance(side, str):
            return self.bind_boolean(side)
        self[side].require_order()
        return self[side].name
