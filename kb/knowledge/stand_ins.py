"""The representative of a group of near-copies, and the knowledge restated for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from fourfold.grammar.attributes import members
from fourfold.grammar.claims import Association
from fourfold.grammar.formulas import (
    Boolean,
    Bounds,
    Dismissal,
    Formula,
    Frequency,
    Influence,
    Item,
    Literal,
    Relatedness,
    Rule,
    attributes_of,
    sides,
    substitute,
)
from fourfold.grammar.judgements import Check
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.copies.groups import CopyGroup, copy_groups
from fourfold.miners.rules.ruleset import RuleSet, StandIns


def representative(group: CopyGroup, targets: Sequence[str], named: Sequence[str]) -> str:
    """A target, or else a member without a fault, preferably one that the knowledge names."""
    sound = [x for x in group.names if x not in group.unsteady] or group.names
    return next((x for x in targets if x in group.names), None) or next(
        (x for x in named if x in sound), sound[0]
    )


def named_by(items: Iterable[Item]) -> tuple[str, ...]:
    """The attributes that some items mention, other than to dismiss them."""
    formulas = (x.formula for x in items if not isinstance(x.formula, Dismissal))
    return attributes_of(*(side for x in formulas for side in sides(x)))


def stand_ins(table: Table, targets: Sequence[str], items: Iterable[Item]) -> StandIns:
    """For each near-copy that default questions skip, its representative and their sign."""
    found, named = dict[str, tuple[str, int]](), named_by(items)
    for group in (x for x in copy_groups(table) if x.is_folded):
        found |= stand_ins_of(group, representative(group, targets, named))
    return found


def stand_ins_of(group: CopyGroup, chosen: str) -> StandIns:
    signs = dict(zip(group.names, group.signs, strict=True))
    return {x: (chosen, y * signs[chosen]) for x, y in signs.items() if x != chosen}


def restated_checks(checks: Sequence[Check], rules: RuleSet) -> Sequence[Check]:
    """The checks, with each item about the attributes that some rules have."""
    return (
        [replace(x, item=restated(x.item, rules.table, rules.stand_ins)) for x in checks]
        if rules.stand_ins
        else checks
    )


def restated(item: Item, table: Table, stand_ins: StandIns) -> Item:
    """An item restated for its attributes' representatives, unless it links two of one group."""
    names = attributes_of(*sides(item.formula))
    others = {stand_ins.get(x, (x, 1))[0] for x in names}
    is_list = isinstance(item.formula, Relatedness) and len(others) > 1
    if others == set(names) or (len(others) < len(names) and not is_list):
        return item
    return replace(item, formula=_Restater(table, stand_ins).formula(item.formula))


class _Restater:
    def __init__(self, table: Table, stand_ins: StandIns) -> None:
        self._table, self._stand_ins = table, stand_ins

    def formula(self, formula: Formula) -> Formula:
        match formula:
            case Influence(cause, effect, sign, condition=condition):
                (x, x_sign), (y, y_sign) = self._side(cause), self._side(effect)
                where = condition and self._boolean(condition)
                return replace(
                    formula, cause=x, effect=y, sign=sign * x_sign * y_sign, condition=where
                )
            case Rule():
                return self._rule(formula)
            case Association():
                return formula.with_parts(lambda x: self._side(x)[0])
            case Frequency(subject):
                return replace(formula, subject=self._boolean(subject))
            case Relatedness(names) | Dismissal(names) if len(names) > 1:
                others = (self._stand_ins.get(x, (x, 1))[0] for x in names)
                return replace(formula, attributes=tuple(dict.fromkeys(others)))
        return formula

    def _rule(self, rule: Rule) -> Rule:
        x, y = self._boolean(rule.antecedent), self._boolean(rule.succedent)
        return Rule(x, y, rule.condition and self._boolean(rule.condition), rule.quantifier)

    def _side(self, side: str | Boolean) -> tuple[str | Boolean, int]:
        return (
            self._stand_ins.get(side, (side, 1))
            if isinstance(side, str)
            else (self._boolean(side), 1)
        )

    def _boolean(self, formula: Boolean) -> Boolean:
        return substitute(formula, self._literal)

    def _literal(self, literal: Literal) -> Boolean:
        """The literal on the representative that covers the same quantiles."""
        if literal.attribute not in self._stand_ins or literal.is_missing:
            return literal
        name, sign = self._stand_ins[literal.attribute]
        own, other = self._table.schema[literal.attribute], self._table.schema[name]
        found = self._table.schema.as_categories(literal)
        if found and own.size == other.size:
            places = (i if sign > 0 else own.size - 1 - i for i in members(found[1]))
            return other.literal(sum(1 << i for i in places)) if found[1] else literal
        if not isinstance(bounds := literal.coefficient, Bounds) or not other.numeric:
            return literal
        x, y = (self._table.values(z)[evenly(self._table.length)] for z in (own.name, name))
        x, y = (np.sort(z[~np.isnan(x + y)]) for z in (x, sign * y))
        ends = (
            z if abs(z) == inf else float(np.interp(z, x, y)) for z in (bounds.lower, bounds.upper)
        )
        lower, upper = sorted(sign * z for z in ends)
        return Literal(name, Bounds(lower, upper)) if lower < upper else literal
