"""Formulas in words, with the labels and units that the study gives."""

from math import inf

from fourfold.grammar.attributes import Attribute, Scale, members, runs
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Bounds,
    Formula,
    Frequency,
    Influence,
    LeadsTo,
    Literal,
    Not,
    Or,
    Rule,
)
from fourfold.grammar.printing import duration_text, number_text
from fourfold.grammar.quantifiers import decimal_text
from fourfold.grammar.schema import Schema


def sentence(formula: Formula, schema: Schema) -> str:
    """A bound formula as a sentence."""
    match formula:
        case Rule(antecedent, succedent, condition):
            when = f"{clause(antecedent, schema)}, then {clause(succedent, schema)}"
            return f"Where {clause(condition, schema)}: if {when}." if condition else f"If {when}."
        case Influence(cause, effect, sign):
            if isinstance(cause, str):
                start = f"As {label(schema[cause])} rises"
            else:
                start = f"Where {clause(cause, schema)}"
            if isinstance(effect, str):
                return f"{start}, {label(schema[effect])} {'rises' if sign > 0 else 'falls'}."
            return f"{start}, {'more' if sign > 0 else 'less'} often {clause(effect, schema)}."
        case Frequency(subject, at_least, share):
            bound = f"{'least' if at_least else 'most'} {decimal_text(share * 100)}%"
            return f"In at {bound} of the rows, {clause(subject, schema)}."
        case LeadsTo(cause, effect, seconds):
            limit = "" if seconds is None else f" within {duration_text(seconds)}"
            return f"{cause} leads to {effect}{limit}."


def clause(formula: Boolean, schema: Schema) -> str:
    """A Boolean attribute as the clause of a sentence."""
    match formula:
        case Literal(name, coefficient):
            return f"{label(schema[name])} is {value_words(schema[name], coefficient)}"
        case Not(Literal(name, coefficient)):
            values = value_words(schema[name], coefficient)
            return f"{label(schema[name])} is not {values}"
        case Not(operand):
            return f"not ({clause(operand, schema)})"
        case And(operands) | Or(operands):
            parts = (
                f"({clause(x, schema)})" if isinstance(x, And | Or) else clause(x, schema)
                for x in operands
            )
            return (" and " if isinstance(formula, And) else " or ").join(parts)


def label(attribute: Attribute) -> str:
    return attribute.label or attribute.name


def value_words(attribute: Attribute, coefficient: tuple[str, ...] | Bounds) -> str:
    """A coefficient in words, such as ``above 50 years`` or ``flat or downsloping``."""
    mask = attribute.mask(coefficient)
    if mask and attribute.words:
        return _either([attribute.words[i] for i in members(mask)])
    unit = f" {attribute.unit}" if attribute.unit else ""
    if isinstance(coefficient, Bounds):
        return _bounds_words(coefficient) + unit
    if mask and attribute.scale is Scale.DISCRETE and len(coefficient) > 1:
        (start, stop), *others = runs(mask)
        first, last = attribute.categories[start], attribute.categories[stop - 1]
        if not others and (direction := attribute.direction(mask)):
            return (f"at least {first}" if direction > 0 else f"at most {last}") + unit
        if not others and stop - start > 2:
            return f"{first} to {last}{unit}"
    return _either(list(coefficient)) + unit


def _either(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]


def _bounds_words(bounds: Bounds) -> str:
    lower, upper = number_text(bounds.lower), number_text(bounds.upper)
    if bounds.lower == bounds.upper:
        return lower
    start = f"{'at least' if bounds.lower_closed else 'above'} {lower}"
    end = f"{'at most' if bounds.upper_closed else 'below'} {upper}"
    if bounds.lower == -inf:
        return end
    return start if bounds.upper == inf else f"{start} but {end}"
