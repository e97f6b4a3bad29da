"""Derived attributes, such as ``[water / cement]`` and ``[heat 2h before]``.

The name of one is its arithmetic in canonical form, so a formula refers to it as to any column.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark.exceptions import VisitError

from fourfold.grammar.errors import MAX_NESTING, FourfoldError, pluralize, require_known
from fourfold.grammar.tokens import duration_text, number_text, quoted, seconds_in, unquoted

_SIGNS = {"−": "-", "×": "*", "·": "*", "÷": "/", "**": "^"}
_PRINTED = {"-": "−", "*": "×"}
_PRECEDENCE = {"+": 0, "-": 0, "*": 1, "/": 1, "^": 2}
FUNCTIONS = ("abs", "sqrt", "log")
"""The logarithm is the natural one."""
_BARE_NAME = re.compile(r"[^\W\d][\w.]*")


@dataclass(frozen=True, slots=True)
class Reading:
    """A column's value in the row itself, or so many rows or seconds before it."""

    column: str
    rows: int = 0
    seconds: Fraction = Fraction(0)
    unit: str = ""
    """The unit that it is to be converted to."""

    @property
    def is_lagged(self) -> bool:
        return bool(self.rows or self.seconds)

    @property
    def is_plain(self) -> bool:
        return not (self.is_lagged or self.unit)


@dataclass(frozen=True, slots=True)
class Operation:
    sign: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    argument: "Expression"


Expression = Reading | Operation | Call | float


def parse_expression(text: str) -> Expression:
    """The arithmetic in a text with square brackets around it."""
    try:
        tree = _lark().parse(text)
        if sum(x.data in ("operation", "call") for x in tree.iter_subtrees()) > MAX_NESTING:
            raise FourfoldError(f"a derived attribute has at most {MAX_NESTING} operations.")
        found = cast(Expression, _ExpressionBuilder().transform(tree))
    except UnexpectedInput as error:
        rest = text[error.pos_in_stream or 0 :][:20]
        raise FourfoldError(
            f"this arithmetic goes wrong at {rest!r}. Write it like [water / cement] or "
            '[heat 2h before], with "quotes" around a name that has spaces or signs.'
        ) from None
    except VisitError as error:
        raise error.orig_exc from None
    if not any(readings(found)):
        raise FourfoldError("a derived attribute needs a column.")
    return found


@lru_cache(2**12)
def arithmetic_in(text: str) -> Expression | None:
    """The arithmetic in a name as a user may write it, or None for the name of a column."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        found = parse_expression(text)
    except FourfoldError:
        return None
    return None if isinstance(found, Reading) and found.is_plain else found


@lru_cache(2**12)
def derivation(name: str) -> Expression | None:
    """The arithmetic of which this is the canonical name, or None."""
    found = arithmetic_in(name)
    return found if found and name_of_expression(found) == name else None


def name_of_expression(expression: Expression) -> str:
    """The attribute's name. A column alone needs no brackets."""
    if isinstance(expression, Reading) and expression.is_plain:
        return expression.column
    return f"[{_text(expression, _quoted_name, {})}]"


def expression_words(expression: Expression, label: Callable[[str], str]) -> str:
    """The arithmetic for a sentence, with each column's label."""
    return _text(expression, label, _PRINTED)


def readings(expression: Expression) -> Iterator[Reading]:
    if isinstance(expression, Reading):
        yield expression
    elif isinstance(expression, Operation):
        yield from readings(expression.left)
        yield from readings(expression.right)
    elif isinstance(expression, Call):
        yield from readings(expression.argument)


def columns_in(name: str) -> tuple[str, ...]:
    """The columns that an attribute is derived from, or else the attribute itself."""
    found = derivation(name)
    return (name,) if found is None else tuple(dict.fromkeys(x.column for x in readings(found)))


def rewritten(expression: Expression, change: Callable[[Reading], Expression]) -> Expression:
    """The arithmetic with each reading replaced by ``change(reading)``."""
    if isinstance(expression, Operation):
        left, right = (rewritten(x, change) for x in (expression.left, expression.right))
        return operation(expression.sign, left, right)
    if isinstance(expression, Call):
        return Call(expression.function, rewritten(expression.argument, change))
    return change(expression) if isinstance(expression, Reading) else expression


def net_terms(expression: Expression) -> int:
    """How many terms a sum adds, less those that it subtracts. Numbers do not count."""
    if isinstance(expression, Operation) and expression.sign in "+-":
        sign = 1 if expression.sign == "+" else -1
        return net_terms(expression.left) + sign * net_terms(expression.right)
    return int(not isinstance(expression, float))


def scaled(expression: Expression, factor: float, offset: float) -> Expression:
    """The arithmetic times a factor plus an offset, as for a change of unit."""
    if isinstance(expression, float):
        return expression * factor + offset
    expression = operation("*", expression, factor) if factor != 1 else expression
    return operation("+" if offset > 0 else "-", expression, abs(offset)) if offset else expression


def operation(sign: str, left: Expression, right: Expression) -> Operation:
    """An operation in canonical form: where their order does not matter, its sides are sorted."""

    def place(side: Expression) -> tuple[bool, str]:
        return isinstance(side, float), _text(side, str.casefold, {})

    return Operation(sign, *(sorted([left, right], key=place) if sign in "+*" else (left, right)))


def _quoted_name(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quoted(name)


def _text(expression: Expression, spell: Callable[[str], str], signs: dict[str, str]) -> str:
    match expression:
        case Reading(column, rows, seconds, unit):
            lag = pluralize(rows, "row").replace(",", "") if rows else duration_text(seconds)
            converted = (f" ({unit})" if signs else f" in {_quoted_name(unit)}") * bool(unit)
            return spell(column) + f" {lag} before" * expression.is_lagged + converted
        case Call(function, argument):
            return f"{function}({_text(argument, spell, signs)})"
        case Operation("^", Reading() as base, 2.0 | 3.0 as power) if signs:
            return _text(base, spell, signs) + ("²" if power == 2 else "³")
        case Operation(sign, left, right):
            sides = []
            for side, binds_first in ((left, sign != "^"), (right, sign == "^")):
                if isinstance(side, Operation):
                    is_looser = (_PRECEDENCE[side.sign], binds_first) < (_PRECEDENCE[sign], True)
                else:
                    is_looser = sign == "^" and isinstance(side, float) and side < 0
                text = _text(side, spell, signs)
                sides.append(f"({text})" if is_looser else text)
            return f" {signs.get(sign, sign)} ".join(sides)
    return number_text(expression)


@cache
def _lark() -> Lark:
    grammar = files(__package__).joinpath("arithmetic.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr")


@v_args(inline=True)
class _ExpressionBuilder(Transformer[Token, Any]):
    """Lark's parse tree to arithmetic, with a method for each rule of ``arithmetic.lark``."""

    def start(self, expression: Expression) -> Expression:
        return expression

    def operation(self, left: Expression, sign: Token, right: Expression) -> Operation:
        return operation(_SIGNS.get(sign, str(sign)), left, right)

    def number(self, digits: Token) -> float:
        return float(digits)

    def signed(self, sign: Token, digits: Token) -> float:
        return float(digits) if sign == "+" else -float(digits)

    def call(self, function: Token, argument: Expression) -> Call:
        require_known("function", [function.lower()], FUNCTIONS)
        return Call(function.lower(), argument)

    def column(self, name: str, lag: tuple[int, Fraction] | None, unit: str | None) -> Reading:
        return Reading(name, *(lag or (0, Fraction(0))), unit or "")

    def name(self, token: Token) -> str:
        return unquoted(token) if token.type == "STRING" else str(token)

    def lag(self, digits: Token, unit: Token) -> tuple[int, Fraction]:
        amount = Fraction(digits)
        if unit.lower() not in ("row", "rows"):
            return 0, amount * seconds_in(unit)
        if amount.denominator > 1:
            raise FourfoldError("rows are counted in whole numbers.")
        return int(amount), Fraction(0)
