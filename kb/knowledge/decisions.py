"""Which findings an expert's decision covers: only those that say what was decided on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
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

_KEPT = 2**14
"""A bound on memory, which holds the findings of a long report."""

_Entry = tuple[int, Item, Formula]
"""How many items were written after one, that item, and its formula on the representatives."""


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
        self._shared = table.derived(_Subjects)
        self._by_names = defaultdict[frozenset[str] | None, list[_Entry]](list)
        for age, item in enumerate(reversed(items)):
            own, names = item.formula, None  # With None, it may be about any finding.
            if isinstance(own, Decision) and not isinstance(own.subject, Events):
                own = Decision(own.ruling, self._shared.restated(own.subject))
                names = _names(own.subject)
            self._by_names[names].append((age, item, own))

    def bear_on(self, subject: Subject) -> bool:
        """Whether any is about a finding's attributes or classes."""
        return bool(self._about(self._shared.restated(subject)))

    def on(self, subject: Subject) -> Explanation | None:
        """What the latest that says the same as a finding, or the opposite, makes of it."""
        subject = self._shared.restated(subject)
        for _, item, formula in self._about(subject):
            if not isinstance(formula, Decision):
                return Explanation(Step.DISMISSAL, (item,))
            takes_all = isinstance(subject, Events) or _is_link(formula.subject)
            agreement = 1 if takes_all else self._shared.agreement(formula.subject, subject)
            if agreement > 0:
                return Explanation(_STEPS[formula.ruling], (item,))
            if agreement < 0 and formula.ruling is not Ruling.DISMISS:
                return Explanation(Step.OPPOSITION, (item,))
        return None

    def is_variant(self, leader: Subject, other: Subject) -> bool:
        return self._shared.is_variant(leader, other)

    def _about(self, subject: Subject) -> list[_Entry]:
        """The latest comes first."""
        own = [] if isinstance(subject, Events) else self._by_names[_names(subject)]
        others = [x for x in self._by_names[None] if _is_about(x[2], subject)]
        return sorted(own + others) if others else own


class _Subjects:
    """What is worked out on a table's findings, which the workbench asks again at each decision."""

    def __init__(self, table: Table) -> None:
        self._table, sameness = table, Sameness(table)
        self._copies = stand_ins(table, (), ()) if table.length else {}
        self.restated = lru_cache(_KEPT)(self._on_representatives)
        self.agreement = lru_cache(_KEPT * 2**4)(sameness.agreement)
        self.is_variant = lru_cache(_KEPT)(sameness.is_variant)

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
    """Whether a dismissal, or a decision on events, is about a finding."""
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
    return False


@lru_cache(_KEPT)
def _names(subject: Subject) -> frozenset[str]:
    if isinstance(subject, Events):
        return frozenset(map(folded, subject.first + subject.then))
    return frozenset(map(name_key, attributes_of(*sides(subject))))
