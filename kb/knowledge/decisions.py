"""Which findings an expert's decision covers. It matches attributes, so bins may change."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import cast

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Boolean,
    Bounds,
    Claim,
    Decision,
    Dismissal,
    Events,
    Influence,
    Item,
    Literal,
    Not,
    OutOfStep,
    Rule,
    Ruling,
    Subject,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Step
from fourfold.grammar.schema import Schema, name_key
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.stand_ins import restated, stand_ins

_STEPS = {
    Ruling.KNOWN: Step.EXPERT,
    Ruling.DISMISS: Step.DISMISSAL,
    Ruling.FOLLOW_UP: Step.FOLLOW_UP,
}


def step_of(item: Item) -> Step:
    """What a decision, or the dismissal of attributes, makes of a finding that it covers."""
    return _STEPS[item.formula.ruling] if isinstance(item.formula, Decision) else Step.DISMISSAL


def covering(
    items: Sequence[Item], subjects: Iterable[Subject | None], table: Table
) -> Iterator[int | None]:
    """For each finding, the position of the last of some items that covers it.

    A decision on a rule also covers that rule on near-copies of its attributes.
    """
    copies = stand_ins(table, (), ()) if table.length else {}
    items = [restated(x, table, copies) if isinstance(x.formula, Decision) else x for x in items]
    for subject in subjects:
        if isinstance(subject, Rule):
            subject = cast(Rule, restated(Item(subject), table, copies).formula)
        names = _names(subject) if subject else frozenset()
        found = (
            i for i, x in enumerate(items) if subject and _covers(x, subject, names, table.schema)
        )
        yield max(found, default=None)


def _covers(item: Item, subject: Subject, names: frozenset[str], schema: Schema) -> bool:
    match item.formula, subject:
        case Dismissal(attributes), _:
            return not isinstance(subject, Events) and set(map(name_key, attributes)) <= names
        case Decision(_, Events((name,), ())), Events():
            return folded(name) in names
        case Decision(_, Events(_, ()) as decided), Events(_, ()):
            return names <= _names(decided)
        case Decision(_, decided), _:
            return names == _names(decided) and _form(decided, schema) == _form(subject, schema)
    return False


@lru_cache(2**12)
def _names(subject: Subject) -> frozenset[str]:
    if isinstance(subject, Events):
        return frozenset(map(folded, subject.first + subject.then))
    return frozenset(map(name_key, attributes_of(*sides(subject))))


def _form(subject: Subject, schema: Schema) -> Hashable:
    """What tells apart findings on the same attributes or classes."""
    match subject:
        case Events(first, then):
            return frozenset(map(folded, first)), frozenset(map(folded, then))
        case Rule(antecedent, succedent, condition):
            trend = direction(antecedent, schema) * direction(succedent, schema)
            return trend, condition and _names(condition)
        case Influence(sign=sign, condition=condition):
            return Influence, sign, condition and _names(condition)
        case OutOfStep(_, behaviour, machine, is_standing):
            return behaviour, machine and folded(machine), is_standing
        case Claim():
            own = subject.own_parts.values()
            ends = tuple(name_key(x) if isinstance(x, str) else direction(x, schema) for x in own)
            return subject.spelling, ends, bool(subject.first)
    return Boolean if isinstance(subject, Boolean) else type(subject)


def direction(side: Boolean, schema: Schema) -> int:
    """1 for the high end of one attribute, -1 for its low end, and 0 for anything else."""
    if isinstance(side, Not):
        return -direction(side.operand, schema)
    if isinstance(side, Literal) and isinstance(bounds := side.coefficient, Bounds):
        return (bounds.upper == inf) - (bounds.lower == -inf)
    if isinstance(side, Literal) and side.is_missing:
        return 1
    try:
        found = schema.as_categories(schema.bind_boolean(side))
    except FourfoldError:  # This month's table may lack the category.
        return 0
    return found[0].direction(found[1]) if found else 0
