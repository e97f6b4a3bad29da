"""A formula with other names in place of its own, or with units."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

from fourfold.grammar.arithmetic import arithmetic_in, name_of_expression, readings, rewritten
from fourfold.grammar.formulas import (
    Boolean,
    Bounds,
    Decision,
    Formula,
    Law,
    LeadsTo,
    Literal,
    attributes_of,
    sides,
    substitute,
)


def names_used(formula: Formula) -> tuple[str, ...]:
    """The columns or classes of events that a formula names, also within its arithmetic."""
    if isinstance(formula, LeadsTo):
        return formula.cause, formula.effect
    return parts_of(attributes_of(*sides(formula)))


def parts_of(names: Iterable[str]) -> tuple[str, ...]:
    """Some names, with the columns in place of any arithmetic."""
    each = ([y.column for y in readings(own)] if (own := arithmetic_in(x)) else [x] for x in names)
    return tuple(dict.fromkeys(y for x in each for y in x))


def renamed_attribute(name: str, names: Mapping[str, str]) -> str:
    """A column under its other name, or arithmetic on such. What has no other keeps its own."""
    if (expression := arithmetic_in(name)) is None:
        return names.get(name, name)
    return name_of_expression(
        rewritten(expression, lambda x: replace(x, column=names.get(x.column, x.column)))
    )


def with_units(formula: Formula, units: Mapping[str, str]) -> Formula:
    """The formula in which the numbers that go with some names have a unit, if they had none."""

    def in_units(name: str) -> str:
        if (expression := arithmetic_in(name)) is None:
            return name
        stated = rewritten(expression, lambda x: replace(x, unit=x.unit or units.get(x.column, "")))
        return name_of_expression(stated)

    def literal(own: Literal) -> Literal:
        if isinstance(bounds := own.coefficient, Bounds) and not bounds.unit:
            own = replace(own, coefficient=replace(bounds, unit=units.get(own.attribute, "")))
        return replace(own, attribute=in_units(own.attribute))

    if isinstance(formula, Law) and not formula.unit and formula.tolerance_unit in ("", "%"):
        formula = replace(formula, unit=units.get(formula.left, ""))
    return _with_parts(formula, in_units, literal) if units else formula


def with_other_names(formula: Formula, names: Mapping[str, str]) -> Formula:
    """The formula with other names for some of its own."""
    name = partial(renamed_attribute, names=names)
    return _with_parts(formula, name, lambda x: replace(x, attribute=name(x.attribute)))


def _with_parts(
    formula: Formula, name: Callable[[str], str], literal: Callable[[Literal], Boolean]
) -> Formula:
    """The formula with each name and literal changed. A decision stays as it was made."""

    def changed(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        if isinstance(part, Boolean):
            return substitute(part, literal)
        return name(part) if isinstance(part, str) else part

    if isinstance(formula, Decision):
        return formula
    parts = (x.name for x in fields(formula) if not x.name.endswith("unit"))
    return replace(formula, **{x: changed(getattr(formula, x)) for x in parts})
