"""Formulas to text that parses back."""

import json
import re
from fractions import Fraction
from math import inf

from fourfold.grammar.formulas import (
    And,
    Boolean,
    Bounds,
    Formula,
    Frequency,
    Influence,
    Item,
    LeadsTo,
    Literal,
    Not,
    Or,
    Rule,
)
from fourfold.grammar.moments import moment_text
from fourfold.grammar.quantifiers import Quantifier, decimal_text

_BARE_NAME = re.compile(r"\w[\w.]*(-\w[\w.]*)*")
_BARE_CATEGORY = re.compile(r"[\w.+-]+")


def show(formula: Item | Formula | Boolean) -> str:
    """The formula in its Unicode spelling."""
    match formula:
        case Literal(attribute, coefficient):
            return f"{show_name(attribute)}({show_coefficient(coefficient)})"
        case Not(operand):
            return "¬" + _operand(operand)
        case And(operands):
            return " ∧ ".join(map(_operand, operands))
        case Or(operands):
            return " ∨ ".join(map(_operand, operands))
        case Rule(antecedent, succedent, condition, quantifier):
            within = show(condition) if condition else None
            return rule_text(show(antecedent), show(succedent), within) + _where(quantifier)
        case Influence(cause, effect, sign, medium, bounds):
            arrows = ("↑↓", "↑↑") if isinstance(effect, str) else ("→−", "→+")
            options = " with medium" * medium + _where(bounds)
            return f"{_side(cause)} {arrows[sign > 0]} {_side(effect)}{options}"
        case Frequency(subject, at_least, share, band):
            limits = " band {} to {}".format(*map(decimal_text, band)) if band else ""
            return f"Fr{'≥' if at_least else '≤'}{decimal_text(share)}({show(subject)}){limits}"
        case LeadsTo(cause, effect, seconds):
            limit = "" if seconds is None else f" within {duration_text(seconds)}"
            return f"{show_name(cause)} ⇝ {show_name(effect)}{limit}"
        case Item(claim, source):
            return show(claim) + ("" if source is None else f" by {_quoted(source)}")


def rule_text(antecedent: str, succedent: str, condition: str | None) -> str:
    """The text of a rule, from those of its cedents."""
    return f"{antecedent} ⇒ {succedent}" + (f" / {condition}" if condition else "")


def show_coefficient(coefficient: tuple[str, ...] | Bounds) -> str:
    if not isinstance(coefficient, Bounds):
        return ", ".join(x if _BARE_CATEGORY.fullmatch(x) else _quoted(x) for x in coefficient)
    ends, text = [], moment_text if coefficient.is_time else number_text
    if coefficient.lower > -inf:
        ends.append(f"{'>=' if coefficient.lower_closed else '>'} {text(coefficient.lower)}")
    if coefficient.upper < inf:
        ends.append(f"{'<=' if coefficient.upper_closed else '<'} {text(coefficient.upper)}")
    return ", ".join(ends)


def number_text(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def duration_text(seconds: Fraction) -> str:
    """Seconds as text such as ``2h``, in the largest unit that divides them."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size}{unit}"
    return f"{float(seconds):.9f}".rstrip("0").rstrip(".") + "s"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def show_name(name: str) -> str:
    """A name as it is written in a formula, in quotes if it needs them."""
    return name if _BARE_NAME.fullmatch(name) else _quoted(name)


def _side(side: str | Boolean) -> str:
    return show_name(side) if isinstance(side, str) else show(side)


def _operand(formula: Boolean) -> str:
    return f"({show(formula)})" if isinstance(formula, And | Or) else show(formula)


def _where(quantifier: Quantifier | None) -> str:
    return f" where {quantifier}" if quantifier else ""
