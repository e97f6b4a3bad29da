"""The items that an expert could accept to account for a finding, or to dismiss it."""

from collections.abc import Iterator
from itertools import product
from math import inf

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Bounds,
    Decision,
    Dismissal,
    Events,
    Formula,
    Influence,
    LeadsTo,
    Literal,
    Not,
    Relatedness,
    Rule,
    Ruling,
    Subject,
    attributes_of,
    literals,
    sides,
)
from fourfold.grammar.schema import Schema
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import TRUE, Table

_MOST_LINKS = 4
"""An offer is accepted with one click, so it has no more items than can be judged at a glance."""


def wider_offers(
    ruling: Ruling, subject: Subject, table: Table, log: Log, sign: int = 1
) -> list[list[Formula]]:
    """What would say more than a decision on just this finding. Each offer is a few formulas.

    ``sign`` is -1 for a rule that says its succedent is rarer than usual.
    """
    if ruling is Ruling.FOLLOW_UP:
        return []
    if isinstance(subject, Events):
        return _of_events(ruling, subject, log)
    names = attributes_of(*sides(subject))
    if ruling is Ruling.DISMISS:
        return [[Dismissal(x)] for x in dict.fromkeys([names, *((x,) for x in names)])]
    if isinstance(subject, Influence) and not _names_few(subject, table):
        return [[subject], [Relatedness(names, True)]]
    trends = list(_influences(subject, table, sign)) if isinstance(subject, Rule) else []
    return [*trends, [Relatedness(names, True)]] if len(names) > 1 else trends


def _of_events(ruling: Ruling, subject: Events, log: Log) -> list[list[Formula]]:
    """Offers on single classes. A name for a group of classes cannot stand in an item."""
    codes = {x: log.code(x) for x in subject.first + subject.then}
    counts = {x: log.counts[code] for x, code in codes.items() if code is not None}
    if ruling is Ruling.DISMISS:
        return [[Decision(ruling, Events((x,)))] for x in list(counts)[:_MOST_LINKS]]
    pairs = [(x, y) for x, y in product(subject.first, subject.then) if x != y]
    is_common = all(counts.get(x, 0) >= SMALLEST_GROUP for x in codes)
    return [[LeadsTo(*x) for x in pairs]] if is_common and 0 < len(pairs) <= _MOST_LINKS else []


def _influences(rule: Rule, table: Table, sign: int) -> Iterator[list[Formula]]:
    """Each cause's influence on the effect. The data cannot tell which of two is the cause."""
    causes = rule.antecedent.operands if isinstance(rule.antecedent, And) else (rule.antecedent,)
    if len(causes) > _MOST_LINKS or _names_few(rule, table):
        return
    effect, effect_sign = _as_side(rule.succedent, table)
    found = []
    for cause, cause_sign in (_as_side(x, table) for x in causes):
        trend = sign * cause_sign * effect_sign
        if isinstance(effect, str) and not isinstance(cause, str):
            found.append(Influence(cause, rule.succedent, sign, condition=rule.condition))
        else:
            found.append(Influence(cause, effect, trend, condition=rule.condition))
    yield [*found]
    if len(found) == 1 and isinstance(effect, str):
        yield [Influence(effect, cause, trend, condition=rule.condition)]


def _as_side(part: Boolean, table: Table) -> tuple[str | Boolean, int]:
    """An end of an ordered attribute as its name and its direction. Anything else as it is."""
    (name, *others), sign = attributes_of(part), _direction(part, table.schema)
    attribute, is_gap = table.schema[name], any(x.is_missing for x in literals(part))
    is_end = sign and not others and not is_gap and (attribute.graded or attribute.formula)
    return (name, sign) if is_end else (part, 1)


def _names_few(formula: Formula, table: Table) -> bool:
    """Whether a formula names a group that is too small to publish, as knowledge is published."""
    parts = (x for x in sides(formula) if not isinstance(x, str))
    return any(_is_rare(x, table) for own in parts for x in literals(own))


def _is_rare(literal: Literal, table: Table) -> bool:
    labels = literal.coefficient if isinstance(literal.coefficient, tuple) else ()
    parts = [Literal(literal.attribute, (x,)) for x in labels] or [literal]
    return any(table.row_weights[table.truth(x) == TRUE].sum() < SMALLEST_GROUP for x in parts)


def _direction(side: Boolean, schema: Schema) -> int:
    """1 for the high end of one attribute, -1 for its low end, and 0 for anything else."""
    if isinstance(side, Not):
        return -_direction(side.operand, schema)
    if isinstance(side, Literal) and isinstance(bounds := side.coefficient, Bounds):
        return (bounds.upper == inf) - (bounds.lower == -inf)
    if isinstance(side, Literal) and side.is_missing:
        return 1
    try:
        found = schema.as_categories(schema.bind_boolean(side))
    except FourfoldError:  # This month's table may lack the category.
        return 0
    return found[0].direction(found[1]) if found else 0
