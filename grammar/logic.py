"""Entailment between Boolean attributes, given that a row has one category of each attribute."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from math import inf, nextafter, prod
from operator import and_, or_

from fourfold.grammar.attributes import Scale
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not, literals
from fourfold.grammar.schema import Schema

MAX_WORLDS = 2**24
"""The truth table of a formula has a bit for each, so it takes at most 2 MB."""

_Value = str | float | None


class Worlds:
    """A truth table over every kind of row (possible world) that some formulas can tell apart.

    The truth of a formula is an integer with one bit for each kind of row, so entailment is
    inclusion. An attribute that the schema lacks may have any value.
    """

    def __init__(self, schema: Schema, formulas: Iterable[Boolean]) -> None:
        by_attribute = defaultdict(set)
        for formula in formulas:
            for literal in literals(formula):
                by_attribute[_subject(literal)].add(literal)
        kinds = {
            name: _representatives(schema, name, list(found))
            for name, found in by_attribute.items()
        }
        count = prod(map(len, kinds.values()))
        if count > MAX_WORLDS:
            raise FourfoldError(
                f"these formulas tell more than {MAX_WORLDS:,} kinds of row apart. "
                "Split them into formulas with fewer attributes."
            )
        self.everything = (1 << count) - 1
        self._rows_with: dict[str, list[tuple[_Value, int]]] = {}
        self._truths: dict[Boolean, int] = {}
        block = 1
        for name, values in kinds.items():
            first, period = (1 << block) - 1, block * len(values)
            while period < count:
                first, period = first | first << period, 2 * period
            first &= self.everything
            self._rows_with[name] = [(x, first << i * block) for i, x in enumerate(values)]
            block *= len(values)

    def truth(self, formula: Boolean | None) -> int:
        """The kinds of row that satisfy a formula. No formula at all is always true."""
        if formula is None:
            return self.everything
        truth = self._truths.get(formula)
        if truth is None:
            truth = self._truths[formula] = self._evaluate(formula)
        return truth

    def entails(self, premise: Boolean, conclusion: Boolean) -> bool:
        return not self.truth(premise) & ~self.truth(conclusion)

    def _evaluate(self, formula: Boolean) -> int:
        if isinstance(formula, Literal):
            values = self._rows_with[_subject(formula)]
            return sum(rows for value, rows in values if _satisfies(value, formula))
        if isinstance(formula, Not):
            return self.everything ^ self.truth(formula.operand)
        return reduce(and_ if isinstance(formula, And) else or_, map(self.truth, formula.operands))


def _subject(literal: Literal) -> str:
    """Whether a cell is missing is taken to be a matter apart from its value, which is sound."""
    return f"{literal.attribute}\0" if literal.is_missing else literal.attribute


def _satisfies(value: _Value, literal: Literal) -> bool:
    if literal.is_missing:
        return value is None
    if isinstance(literal.coefficient, Bounds):
        return value is not None and float(value) in literal.coefficient
    return value in literal.coefficient


def _representatives(schema: Schema, name: str, found: list[Literal]) -> list[_Value]:
    """One value of the attribute for each way that the literals can be true together."""
    coefficients = [literal.coefficient for literal in found]
    intervals = [x for x in coefficients if isinstance(x, Bounds)]
    values: list[_Value]
    if found[0].is_missing:
        values = [None, ""]
    elif name in schema and schema[name].scale is not Scale.BINNED:
        values = [*schema[name].categories]
    elif intervals:
        ends = sorted({end for x in intervals for end in (x.lower, x.upper)} | {-inf, inf})
        values = [*ends[1:-1], *(nextafter(left, right) for left, right in pairwise(ends))]
    else:
        values = [None, *sorted({y for x in coefficients if isinstance(x, tuple) for y in x})]
    return list({tuple(_satisfies(x, literal) for literal in found): x for x in values}.values())
