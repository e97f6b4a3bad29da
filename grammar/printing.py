"""Formulas to text that parses back."""

import re
from math import inf

from fourfold.grammar.arithmetic import derivation
from fourfold.grammar.formulas import (
    LAW_SHARE,
    And,
    Boolean,
    Bounds,
    Claim,
    Decision,
    Dismissal,
    Events,
    Formula,
    Frequency,
    Influence,
    Item,
    Law,
    LeadsTo,
    Literal,
    Not,
    Or,
    OutOfStep,
    Relatedness,
    Retraction,
    Rule,
    Subject,
)
from fourfold.grammar.moments import moment_text
from fourfold.grammar.quantifiers import Quantifier, criteria_text, decimal_text
from fourfold.grammar.tokens import duration_text, number_text, quoted

MISSING = "missing"

_BARE_NAME = re.compile(r"\w[\w.]*(-\w[\w.]*)*")
_BARE_CATEGORY = re.compile(r"[\w.+-]+")
_BARE_UNIT = re.compile(r"%|(?!(within|where|by|note|on)$)([^\W\d]|°)[\w°/^*·]*", re.IGNORECASE)
_IN_ASCII = {"↑↑": "++", "↑↓": "+-", "→": "->", "⇒": "=>", "⇝": "~>", "∧": "&", "∨": "|", "¬": "!"}
_IN_ASCII |= {"≥": ">=", "≤": "<=", "−": "-", "×": "*", "≈": "~="}


def encodable(text: str, encoding: str) -> str:
    """The text with the signs that an encoding lacks in their ASCII spelling, and else escaped."""
    for sign, spelling in _IN_ASCII.items():
        text = text if sign.encode(encoding, "ignore") else text.replace(sign, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def show(formula: Item | Retraction | Formula | Subject) -> str:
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
        case Influence(cause, effect, sign, medium, bounds, condition):
            arrows = ("↑↓", "↑↑") if isinstance(effect, str) else ("→−", "→+")
            options = f" / {show(condition)}" if condition else ""
            options += " with medium" * medium + _where(bounds)
            return f"{_side(cause)} {arrows[sign > 0]} {_side(effect)}{options}"
        case Frequency(frequent, at_least, share, band):
            limits = " band {} to {}".format(*map(decimal_text, band)) if band else ""
            return f"Fr{'≥' if at_least else '≤'}{decimal_text(share)}({show(frequent)}){limits}"
        case Law(left, right, tolerance, tolerance_unit, unit, condition, share):
            stated = _right_side(right)
            options = f" / {show(condition)}" if condition else ""
            options += f" where share >= {decimal_text(share)}" * (share != LAW_SHARE)
            margin = number_text(tolerance) + _unit(tolerance_unit)
            return f"{show_name(left)} ≈ {stated}{_unit(unit)} within {margin}{options}"
        case LeadsTo(cause, effect, seconds):
            limit = "" if seconds is None else f" within {duration_text(seconds)}"
            return f"{show_name(cause)} ⇝ {show_name(effect)}{limit}"
        case Relatedness(names, related):
            return f"{'' if related else 'un'}related {', '.join(map(show_name, names))}"
        case Dismissal(names):
            return f"dismiss {', '.join(map(show_name, names))}"
        case Claim(criteria=criteria):
            texts = {name: _side(x) for name, x in formula.parts.items()}
            groups = " between {first} and {second}" if formula.first else ""
            form = formula.spelling + groups + " / {condition}" * bool(formula.condition)
            return form.format(**texts) + f" where {criteria_text(criteria)}" * bool(criteria)
        case Events(first, then):
            return " ⇝ ".join(f"{{{', '.join(map(show_name, x))}}}" for x in (first, then) if x)
        case OutOfStep(name, behaviour, machine, is_standing):
            where = f" at {show_name(machine)}" if machine else ""
            return f"{show_name(name)}{' always' * is_standing} reads {behaviour}{where}"
        case Decision(ruling, subject):
            return f"{ruling.value} {show(subject)}"
        case Item(claim, source, note, date):
            by = "" if source is None else f" by {quoted(source)}"
            remark = "" if note is None else f" note {quoted(note)}"
            return show(claim) + by + f" on {date}" * bool(date) + remark
        case Retraction(item):
            return f"retract {show(item)}"


def rule_text(antecedent: str, succedent: str, condition: str | None) -> str:
    """The text of a rule, from those of its cedents."""
    return f"{antecedent} ⇒ {succedent}" + (f" / {condition}" if condition else "")


def show_coefficient(coefficient: tuple[str, ...] | Bounds) -> str:
    if not isinstance(coefficient, Bounds):
        labels = (x if _BARE_CATEGORY.fullmatch(x) else quoted(x) for x in coefficient)
        return ", ".join(labels) or MISSING
    ends, text = [], moment_text if coefficient.is_time else number_text
    if coefficient.lower > -inf:
        ends.append(f"{'>=' if coefficient.lower_closed else '>'} {text(coefficient.lower)}")
    if coefficient.upper < inf:
        ends.append(f"{'<=' if coefficient.upper_closed else '<'} {text(coefficient.upper)}")
    return ", ".join(x + _unit(coefficient.unit) for x in ends)


def show_class(succedent: Boolean) -> str:
    """What a rule predicts: the category, if its succedent is one, and otherwise the succedent."""
    labels = succedent.coefficient if isinstance(succedent, Literal) else ()
    return labels[0] if isinstance(labels, tuple) and len(labels) == 1 else show(succedent)


def show_name(name: str) -> str:
    """A name as it is written in a formula, in quotes if it needs them."""
    return name if _BARE_NAME.fullmatch(name) or derivation(name) else quoted(name)


def _right_side(side: str | float) -> str:
    """A name that starts like a number needs quotes here."""
    if isinstance(side, str):
        return quoted(side) if side[:1].isdigit() else show_name(side)
    return number_text(side)


def _unit(unit: str) -> str:
    """A unit as it follows a number."""
    return unit if unit in ("", "%") else f" {unit if _BARE_UNIT.fullmatch(unit) else quoted(unit)}"


def _side(side: str | Boolean) -> str:
    return show_name(side) if isinstance(side, str) else show(side)


def _operand(formula: Boolean) -> str:
    return f"({show(formula)})" if isinstance(formula, And | Or) else show(formula)


def _where(quantifier: Quantifier | None) -> str:
    return f" where {quantifier}" if quantifier else ""
