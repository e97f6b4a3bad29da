"""Arithmetic on columns that take other names and units."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

from fourfold.grammar import formulas as f
from fourfold.grammar.arithmetic import (
    Call,
    Expression,
    Operation,
    Reading,
    derivation,
    name_of_expression,
    operation,
    rewritten,
    scaled,
)
from fourfold.grammar.units import Conversion

Columns = Callable[[str], tuple[str, Conversion]]
"""Gives a column's new name, and the conversion of its values."""


def on_other_columns(expression: Expression, columns: Columns) -> tuple[Expression, Conversion]:
    """Some arithmetic on the new columns, and the conversion from its old values to its new ones.

    It keeps its form where a conversion can carry the change: a difference of temperatures takes
    the factor without the offset. Elsewhere its columns are converted back within it.
    """
    found, back = _rewritten(expression, columns)
    return found, back.inverse


def with_units(formula: f.Formula, units: Mapping[str, str]) -> f.Formula:
    """A bound formula with the units of its columns written out, so that it means the same
    at a site that has others."""

    def in_arithmetic(name: str) -> str:
        own = derivation(name) or Reading(name)
        stated = rewritten(own, lambda x: replace(x, unit=x.unit or units.get(x.column, "")))
        return name_of_expression(stated)

    def literal(own: f.Literal) -> f.Literal:
        if not isinstance(bounds := own.coefficient, f.Bounds) or bounds.unit:
            return own
        if derivation(own.attribute):
            return replace(own, attribute=in_arithmetic(own.attribute))
        return replace(own, coefficient=replace(bounds, unit=units.get(own.attribute, "")))

    parts = {x.name: getattr(formula, x.name) for x in fields(formula)}
    changes: dict[str, Any] = {
        name: f.substitute(x, literal) for name, x in parts.items() if isinstance(x, f.Boolean)
    }
    if isinstance(law := formula, f.Law) and not law.unit:
        if derivation(law.left):
            changes["left"] = in_arithmetic(law.left)
        elif unit := units.get(law.left):
            changes |= {"unit": unit, "tolerance_unit": law.tolerance_unit or unit * (unit != "%")}
        if isinstance(law.right, str) and (derivation(law.right) or derivation(law.left)):
            changes["right"] = in_arithmetic(law.right)
    return replace(formula, **changes)


def times(expression: Expression, how: Conversion) -> Expression:
    """Some arithmetic converted, with the constants that it ends in taken into the conversion."""
    how = _tidy(how)
    while how.changes and (own := _affine(expression)):
        expression, how = own[0], _tidy(own[1].then(how))
    return scaled(expression, *how)


def _rewritten(expression: Expression, columns: Columns) -> tuple[Expression, Conversion]:
    """The arithmetic on the new columns, and the conversion that gives its old values."""
    if isinstance(expression, Reading):
        name, how = columns(expression.column)
        return replace(expression, column=name), Conversion() if expression.unit else how.inverse
    if isinstance(expression, Call):
        inner, back = _rewritten(expression.argument, columns)
        if expression.function == "log" or back.offset:
            return Call(expression.function, times(inner, back)), Conversion()
        power = 0.5 if expression.function == "sqrt" else 1
        return Call(expression.function, inner), Conversion(back.factor**power)
    if not isinstance(expression, Operation):
        return expression, Conversion()
    sign = expression.sign
    (left, one), (right, other) = (
        _rewritten(x, columns) for x in (expression.left, expression.right)
    )
    own = _affine(same := operation(sign, left, right))
    if own and one.changes and isinstance(plain := times(left, one.then(own[1])), Reading):
        return plain, Conversion()  # It has converted a column to the very unit that this now has.
    if sign in "+-" and one.factor == other.factor:
        return same, _tidy(Conversion(one.factor, one.offset + other.offset * int(f"{sign}1")))
    if sign in "*/" and not (one.offset or other.offset):
        return same, _tidy(Conversion(one.factor * other.factor ** (1 if sign == "*" else -1)))
    if sign == "^" and isinstance(right, float) and not one.offset:
        return same, Conversion(one.factor**right)
    if own:
        return same, _tidy(own[1].inverse.then(one).then(own[1]))
    return operation(sign, times(left, one), times(right, other)), Conversion()


def _affine(expression: Expression) -> tuple[Expression, Conversion] | None:
    """Arithmetic that only shifts or stretches some other, as that other and a conversion."""
    match expression:
        case Operation("*", inner, float(number)) if number > 0:
            return inner, Conversion(number)
        case Operation("+" | "-" as sign, inner, float(number)):
            return inner, Conversion(1, number if sign == "+" else -number)
    return None


def _tidy(how: Conversion) -> Conversion:
    """Without rounding error, so that a conversion and its inverse cancel."""
    factor, offset = (float(f"{x:.12g}") for x in (how.factor, round(how.offset, 12)))
    is_none = abs(factor - 1) < 1e-10 and abs(offset) < 1e-8
    return Conversion() if is_none else Conversion(factor, offset)
