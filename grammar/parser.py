"""Text to formulas, with errors that point at the place."""

import math
import unicodedata
from collections import ChainMap
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from lark import Lark, Token, Transformer, Tree, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import UnexpectedCharacters, VisitError

from fourfold.grammar.arithmetic import name_of_expression, parse_expression
from fourfold.grammar.claims import Action, Association, Histogram
from fourfold.grammar.errors import MAX_NESTING, FourfoldError, unknown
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
    Inclusion,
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
    Ruling,
    Subject,
    join,
)
from fourfold.grammar.moments import moment_text, parse_moment
from fourfold.grammar.printing import show_coefficient
from fourfold.grammar.quantifiers import Criterion, Kind, Quantifier, QuantifierTerm
from fourfold.grammar.tokens import seconds_in, unquoted

_EXPECTED = {
    "$END": "the end of the line",
    "_ABOUT": "≈ (~=)",
    "_AND": "∧ (&)",
    "_CHANGE": "'change'",
    "_HISTOGRAM": "'histogram'",
    "_IMPLIES": "⇒ (=>)",
    "_INCLUDE": "'include'",
    "_LEADS_TO": "⇝ (~>)",
    "_NOT": "¬ (!)",
    "_OR": "∨ (|)",
    "_RETRACT": "'retract'",
    "BEHAVIOUR": "'high', 'low', 'stuck', 'erratic'",
    "CATEGORY": "a category",
    "COMMA": "','",
    "COMPARISON": "a comparison such as >=",
    "CONSTANT": "a number",
    "DERIVED": "a name",
    "DISMISS": "'dismiss'",
    "DURATION": "a time such as 2h",
    "FREQUENCY": "Fr≥",
    "LBRACE": "'{'",
    "LPAR": "'('",
    "NAME": "a name",
    "NUMBER": "a number",
    "MOMENT": "a date",
    "PERCENT": "'%'",
    "RBRACE": "'}'",
    "RELATED": "'related'",
    "RPAR": "')'",
    "RULING": "'known', 'follow up', 'conclude'",
    "SLASH": "'/'",
    "STRING": 'text in "quotes"',
    "TENDENCY": "→+ (->+), →− (->-)",
    "TILDE": "'~'",
    "TREND": "↑↑ (++), ↑↓ (+-)",
    "UNIT": "a unit",
}


@lru_cache(2**12)
def parse_item(text: str) -> Item:
    """A rule or an item of knowledge, with its source."""
    return cast(Item, _parse(text, "item"))


@lru_cache(2**12)
def parse_statement(text: str) -> Item | Retraction | Inclusion:
    """A line of a knowledge file."""
    return cast(Item | Retraction | Inclusion, _parse(text, "statement"))


def parse_subject(text: str) -> Subject:
    """What a finding is about, as it stands in a decision."""
    return cast(Subject, _parse(text, "subject"))


@lru_cache(2**16)
def parse_boolean(text: str) -> Boolean:
    return cast(Boolean, _parse(text, "boolean"))


def parse_quantifier(text: str) -> Quantifier:
    return cast(Quantifier, _parse(text, "quantifier"))


def parse_criteria(text: str) -> tuple[Criterion, ...]:
    return cast(tuple[Criterion, ...], _parse(text, "criteria"))


def parse_coefficient(text: str) -> tuple[str, ...] | Bounds:
    """The categories or bounds in the text between the brackets of a literal."""
    return cast(tuple[str, ...] | Bounds, _parse(text, "coefficient"))


@cache
def _lark() -> Lark:
    grammar = files(__package__).joinpath("language.lark").read_text(encoding="utf-8")
    starts = ["statement", "item", "subject", "boolean", "quantifier", "criteria", "coefficient"]
    # lark keeps its tables beside the compiled modules, and goes without if it cannot.
    kept = str(Path(__file__).with_name("__pycache__") / "language.lark.pickle")
    return Lark(grammar, parser="lalr", start=starts, propagate_positions=True, cache=kept)


def _parse(text: str, start: str) -> object:
    text = unicodedata.normalize("NFC", text)
    try:
        tree = _lark().parse(text, start=start)
        _limit_nesting(tree)
        return _FormulaBuilder().transform(tree)
    except UnexpectedInput as error:
        raise _error_with_caret(text, *_describe_syntax_error(text, error)) from None
    except VisitError as error:
        if not isinstance(error.orig_exc, FourfoldError):
            raise
        position = cast(Tree[Token], error.obj).meta.start_pos
        raise _error_with_caret(text, position, str(error.orig_exc)) from None


def _limit_nesting(tree: Tree[Token]) -> None:
    level = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise FourfoldError(f"the formula is nested more than {MAX_NESTING} levels deep.")


def _describe_syntax_error(text: str, error: UnexpectedInput) -> tuple[int, str]:
    position = error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken):
        expected = error.accepts or error.expected
        if error.token.type == "$END":
            position = error.token.end_pos or 0
    else:
        expected = cast(UnexpectedCharacters, error).allowed
    *others, last = sorted({_EXPECTED.get(name, repr(name.lower())) for name in expected})
    choices = f"{', '.join(others)} or {last}" if others else last
    rest = text[position:].split()
    found = f"found {rest[0][:20]!r}" if rest else "the formula ends"
    hint = ' A name with spaces or signs goes in "quotes".' if rest and "LPAR" in expected else ""
    return position, f"{found} where {choices} should come.{hint}"


def _error_with_caret(text: str, position: int, cause: str) -> FourfoldError:
    start = max(0, position - 70)
    line = "".join(c if c.isprintable() else " " for c in text[start : position + 70])
    caret = " " * (position - start) + "^"
    return FourfoldError(f"column {position + 1}: {cause}\n  {line}\n  {caret}")


def _ascii_comparison(comparison: str) -> str:
    return comparison.replace("≥", ">=").replace("≤", "<=")


@v_args(inline=True)
class _FormulaBuilder(Transformer[Token, Any]):
    """Lark's parse tree to formulas, with a method for each rule of ``language.lark``."""

    def item(self, formula: Formula, *remarks: dict[str, str]) -> Item:
        if len(given := dict(ChainMap(*remarks))) < len(remarks):
            raise FourfoldError("'by', 'on' and 'note' may each stand once in an item.")
        return Item(formula, **given)

    def retraction(self, item: Item) -> Retraction:
        return Retraction(item)

    def inclusion(self, source: Token) -> Inclusion:
        return Inclusion(unquoted(source))

    def influence(
        self,
        cause: str | Boolean,
        sign: Token,
        effect: str | Boolean,
        *options: Boolean | bool | Quantifier | None,
    ) -> Influence:
        condition = next((x for x in options if isinstance(x, Boolean)), None)
        bounds = next((x for x in options if isinstance(x, Quantifier)), None)
        direction = 1 if sign[-1] in "+↑" else -1
        return Influence(cause, effect, direction, True in options, bounds, condition)

    def claim(self, own: Claim, *options: Any) -> Claim:
        condition = next((x for x in options if isinstance(x, Boolean)), None)
        groups, criteria = options[0] or {}, options[-1] or ()
        return replace(own, **groups, condition=condition, criteria=criteria)

    def law(
        self, left: str, right: str | float, unit: str | None, tolerance: Token, *options: Any
    ) -> Law:
        tolerance_unit, *conditions, comparison, share = options
        condition = next(iter(conditions), None)
        if comparison and _ascii_comparison(comparison) != ">=":
            raise FourfoldError("share is compared with >=.")
        return Law(
            left,
            right,
            float(tolerance.replace("−", "-")),
            tolerance_unit or "",
            unit or "",
            condition,
            LAW_SHARE if share is None else share,
        )

    def stated(self, token: Token) -> str | float:
        return float(token.replace("−", "-")) if token.type == "CONSTANT" else self.name(token)

    def histogram(self, attribute: str) -> Histogram:
        return Histogram(attribute)

    def association(self, across: str, upwards: str) -> Association:
        return Association(across, upwards)

    def action(self, before: Boolean, after: Boolean, succedent: Boolean) -> Action:
        return Action(before, after, succedent)

    def groups(self, first: Boolean, second: Boolean) -> dict[str, Boolean]:
        return {"first": first, "second": second}

    def criteria(self, *criteria: Criterion) -> tuple[Criterion, ...]:
        return criteria

    def criterion(
        self,
        name: Token,
        coefficient: tuple[str, ...] | Bounds | None,
        comparison: Token,
        threshold: Fraction,
    ) -> Criterion:
        argument = show_coefficient(coefficient) if coefficient else None
        return Criterion(name.lower(), argument, _ascii_comparison(comparison), threshold)

    def relatedness(self, word: Token, *names: str) -> Relatedness:
        return Relatedness(names, word.lower() == "related")

    def dismissal(self, word: Token, *names: str) -> Dismissal:
        return Dismissal(names)

    def decision(self, word: Token, subject: Subject) -> Decision:
        subject = replace(subject, quantifier=None) if isinstance(subject, Rule) else subject
        subject = replace(subject, criteria=()) if isinstance(subject, Claim) else subject
        return Decision(Ruling(" ".join(word.lower().split())), subject)

    def events(self, first: tuple[str, ...], then: tuple[str, ...] | None) -> Events:
        return Events(first, then or ())

    def out_of_step(
        self, name: str, always: Token | None, behaviour: Token, machine: str | None
    ) -> OutOfStep:
        return OutOfStep(name, behaviour.lower(), machine, bool(always))

    def classes(self, *names: str) -> tuple[str, ...]:
        return names

    def frequency(
        self, sign: Token, share: Fraction, subject: Boolean, band: tuple[Fraction, Fraction] | None
    ) -> Frequency:
        return Frequency(subject, _ascii_comparison(sign).endswith(">="), share, band)

    def leads_to(self, cause: str, effect: str, duration: Token | None) -> LeadsTo:
        if duration is None:
            return LeadsTo(cause, effect)
        unit = duration.lstrip("0123456789. \t")
        amount = Fraction(duration[: len(duration) - len(unit)])
        return LeadsTo(cause, effect, amount * seconds_in(unit))

    def rule(
        self, antecedent: Boolean, succedent: Boolean, *options: Boolean | Quantifier | None
    ) -> Rule:
        condition = next((x for x in options if isinstance(x, Boolean)), None)
        quantifier = next((x for x in options if isinstance(x, Quantifier)), None)
        return Rule(antecedent, succedent, condition, quantifier)

    def medium(self) -> bool:
        return True

    def band(self, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
        return lower, upper

    def quantifier(self, *terms: QuantifierTerm) -> Quantifier:
        return Quantifier(terms)

    def term(
        self, name: Token, probability: Fraction | None, comparison: Token, threshold: Fraction
    ) -> QuantifierTerm:
        kind = Kind.__members__.get(name.upper())
        if kind is None:
            raise unknown("quantifier", str(name), (kind.spelling for kind in Kind))
        if _ascii_comparison(comparison) != kind.comparison:
            raise FourfoldError(f"{kind.spelling} is compared with {kind.comparison}.")
        return QuantifierTerm(kind, threshold, probability)

    def boolean(self, formula: Boolean) -> Boolean:
        return formula

    def disjunction(self, *operands: Boolean) -> Boolean:
        return join(Or, operands)

    def conjunction(self, *operands: Boolean) -> Boolean:
        return join(And, operands)

    def negated(self, operand: Boolean) -> Not:
        return Not(operand)

    def literal(self, attribute: str, coefficient: tuple[str, ...] | Bounds) -> Literal:
        return Literal(attribute, coefficient)

    def categories(self, *labels: str) -> tuple[str, ...]:
        return labels

    def bounds(self, first: dict[str, Any], second: dict[str, Any] | None) -> Bounds:
        if second and ("lower" in first) == ("lower" in second):
            raise FourfoldError("give one lower and one upper bound, as in (> 50, <= 60).")
        if second and first["is_time"] != second["is_time"]:
            raise FourfoldError("give two dates or two numbers.")
        if second and len({x["unit"] for x in (first, second) if "unit" in x}) > 1:
            raise FourfoldError("give both bounds in the same unit.")
        return Bounds(**first | (second or {}))

    def bound(self, comparison: Token, number: Token, unit: str | None) -> dict[str, Any]:
        sign, is_time = _ascii_comparison(comparison), number.type == "MOMENT"
        value = parse_moment(str(number)) if is_time else float(number.replace("−", "-"))
        if math.isinf(value):
            raise FourfoldError("this number is too large.")
        end = "lower" if sign[0] == ">" else "upper"
        found = {end: value, f"{end}_closed": sign[-1] == "=", "is_time": is_time}
        return found | ({"unit": unit} if unit else {})

    def category(self, token: Token) -> str:
        return unquoted(token) if token.type == "STRING" else str(token)

    unit = category

    def source(self, token: Token) -> dict[str, str]:
        return {"source": unquoted(token)}

    def note(self, token: Token) -> dict[str, str]:
        return {"note": unquoted(token)}

    def date(self, token: Token) -> dict[str, str]:
        if len(day := moment_text(parse_moment(str(token)))) > len("2024-03-01"):
            raise FourfoldError("give just the day, as in 2024-03-01.")
        return {"date": day}

    def name(self, token: Token) -> str:
        if token.type == "DERIVED":
            return name_of_expression(parse_expression(str(token)))
        return self.category(token)

    def number(self, digits: Token, percent: Token | None) -> Fraction:
        return Fraction(digits.replace("−", "-")) / (100 if percent else 1)
