"""Which findings an expert's decision covers: only those that say what was decided on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import cast

from fourfold.grammar.attributes import folded
from fourfold.grammar.claims import Association
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Decision,
    Dismissal,
    Events,
    Formula,
    Item,
    Rule,
    Ruling,
    Subject,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Explanation, Step
from fourfold.grammar.printing import show
from fourfold.grammar.schema import name_key
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.sameness import Sameness
from fourfold.kb.knowledge.stand_ins import restated, stand_ins

_STEPS = {
    Ruling.KNOWN: Step.EXPERT,
    Ruling.DISMISS: Step.DISMISSAL,
    Ruling.FOLLOW_UP: Step.FOLLOW_UP,
    Ruling.CONCLUDE: Step.EXPERT,
}


def open_follow_ups(decisions: Iterable[Item]) -> list[Item]:
    """The follow-ups that no later line concludes."""
    found: dict[str, Item] = {}
    for item in decisions:
        match item.formula:
            case Decision(Ruling.FOLLOW_UP, subject):
                found[folded(show(subject))] = item
            case Decision(Ruling.CONCLUDE, subject):
                found.pop(folded(show(subject)), None)
    return list(found.values())


def overruled(decisions: Iterable[Item]) -> Iterator[tuple[Item, Item]]:
    """The decisions that someone else has later made otherwise, each with that later one."""
    latest: dict[str, tuple[Item, Ruling]] = {}
    for item in decisions:
        if isinstance(own := item.formula, Decision):
            first, ruling = latest.get(key := folded(show(own.subject)), (item, own.ruling))
            is_in_turn = Ruling.CONCLUDE in (ruling, own.ruling)
            if first.source != item.source and ruling is not own.ruling and not is_in_turn:
                yield first, item
            latest[key] = item, own.ruling


class DecisionIndex:
    """Some decisions and dismissals, held against the findings in a table.

    A decision on a rule also covers that rule on near-copies of its attributes. One on a link
    covers every finding on just its two attributes.
    """

    def __init__(self, items: Sequence[Item], table: Table) -> None:
        self._table, self._sameness = table, Sameness(table)
        self._copies = stand_ins(table, (), ()) if table.length else {}
        self._items = [(x, self._restated(x.formula)) for x in reversed(items)]

    def bear_on(self, subject: Subject) -> bool:
        """Whether any is about a finding's attributes or classes."""
        subject = self._on_representatives(subject)
        return any(_is_about(x, subject) for _, x in self._items)

    def on(self, subject: Subject) -> Explanation | None:
        """What the latest that says the same as a finding, or the opposite, makes of it."""
        subject = self._on_representatives(subject)
        for item, formula in (x for x in self._items if _is_about(x[1], subject)):
            if not isinstance(formula, Decision):
                return Explanation(Step.DISMISSAL, (item,))
            takes_all = isinstance(subject, Events) or _is_link(formula.subject)
            agreement = 1 if takes_all else self._sameness.agreement(formula.subject, subject)
            if agreement > 0:
                return Explanation(_STEPS[formula.ruling], (item,))
            if agreement < 0 and formula.ruling is not Ruling.DISMISS:
                return Explanation(Step.OPPOSITION, (item,))
        return None

    def is_variant(self, leader: Subject, other: Subject) -> bool:
        return self._sameness.is_variant(leader, other)

    def _restated(self, formula: Formula) -> Formula:
        if not isinstance(formula, Decision):
            return formula
        return replace(formula, subject=self._on_representatives(formula.subject))

    def _on_representatives(self, subject: Subject) -> Subject:
        if not (self._copies and isinstance(subject, Rule | Association)):
            return subject
        with suppress(FourfoldError):  # This month's table may lack a category.
            return cast(Subject, restated(Item(subject), self._table, self._copies).formula)
        return subject


def _is_link(subject: Subject) -> bool:
    """Whether it is the link between two attributes as a whole."""
    return isinstance(subject, Association) and not (subject.condition or subject.first)


def _is_about(formula: Formula, subject: Subject) -> bool:
    names = _names(subject)
    match formula, subject:
        case Dismissal(attributes), _:
            return not isinstance(subject, Events) and set(map(name_key, attributes)) <= names
        case Decision(_, Events((name,), ())), Events():
            return folded(name) in names
        case Decision(_, Events(_, ()) as decided), Events(_, ()):
            return names <= _names(decided)
        case Decision(_, Events(_, then) as decided), Events():
            return names == _names(decided) and _names(Events(then)) == _names(Events(subject.then))
        case Decision(_, decided), _:
            return names == _names(decided) and Events not in (type(decided), type(subject))
    return False


@lru_cache(2**12)
def _names(subject: Subject) -> frozenset[str]:
    if isinstance(subject, Events):
        return frozenset(map(folded, subject.first + subject.then))
    return frozenset(map(name_key, attributes_of(*sides(subject))))
