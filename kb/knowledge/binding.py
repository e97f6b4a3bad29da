"""Formulas from another site or another month, in the terms of a table."""

from functools import cache

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Literal, Not, join, negate
from fourfold.inputs.tables.table import Table


class LenientBinder:
    """A category that the table does not know is one that none of its rows has."""

    def __init__(self, table: Table) -> None:
        self._table, self._literal = table, cache(self._bound_literal)

    def bound(self, formula: Boolean) -> Boolean | None:
        """A formula in the table's terms, or None if the table has nothing to say about it."""
        if isinstance(formula, Literal):
            return self._literal(formula)
        if isinstance(formula, Not):
            return (operand := self.bound(formula.operand)) and negate(operand)
        operands = list(filter(None, map(self.bound, formula.operands)))
        return join(type(formula), operands) if len(operands) == len(formula.operands) else None

    def _bound_literal(self, literal: Literal) -> Boolean | None:
        table, coefficient = self._table, literal.coefficient
        try:
            attribute = table.schema[literal.attribute]
            if literal.is_missing:
                return Literal(attribute.name, ())
            if isinstance(coefficient, tuple):
                coefficient = tuple(label for label in coefficient if attribute.knows(label))
            name = attribute.name
            has_values = (
                table.present(name) if name in table.schema else not table.is_missing(name).all()
            )
            return attribute.bind(coefficient) if coefficient and has_values else None
        except FourfoldError:
            return None
