"""Statuses that rest on a rule's attributes alone: ``related``, ``unrelated`` and ``dismiss``."""

from collections.abc import Iterable, Set
from functools import cache, partial

import numpy as np

from fourfold.grammar.formulas import Dismissal, Item, Relatedness, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.kb.knowledge.filtering.labels import Reasons, RuleLabels
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import distinct_rows
from fourfold.runtime.memo import remember


def declared_step(item: Item, causes: Set[str], effects: Set[str]) -> Step | None:
    """What an item makes of a rule with some attributes in its succedent, and others before it."""
    names = set(attributes_of(*sides(item.formula)))
    is_linked = bool(names & causes) and bool(names & effects)
    match item.formula:
        case Relatedness(related=True):
            return Step.RELATEDNESS if causes | effects <= names else None
        case Relatedness():
            return Step.OPPOSITION if is_linked else None
        case Dismissal():
            has_all = names <= causes | effects
            return Step.DISMISSAL if has_all and (is_linked or len(names) == 1) else None
    return None


def apply_declarations(rules: RuleSet, labels: RuleLabels, items: Iterable[Item]) -> None:
    """Label by these items, and by the formulas of derived attributes."""
    declared = [x for x in items if isinstance(x.formula, Relatedness | Dismissal)]
    if not declared and not any(x.formula for x in rules.table.schema):
        return
    kinds = cache(partial(_Kinds, rules))
    labels.offer(remember(rules, "defined", lambda: kinds().defined()))

    def said_by(item: Item) -> Reasons:
        return remember(rules, ("declared", item), lambda: kinds().declared(item))

    for reasons in map(said_by, declared):
        # The expert's word goes before what other items imply.
        if any(x.step is Step.OPPOSITION for x in reasons.explanations):
            labels.doubt(reasons.rules)
        labels.offer(reasons)


class _Kinds:
    """Some rules by the attributes before their succedents, and in them."""

    def __init__(self, rules: RuleSet) -> None:
        self._schema, (x, y, z) = rules.table.schema, rules.cedents
        names, split = [own.gap_of or own.name for own in self._schema], y.shape[1]
        distinct, self._which = distinct_rows(rules.literals.attribute[np.hstack([y, x, z])])
        self._kinds = [
            [{names[i] for i in side if i >= 0} for side in (row[split:], row[:split])]
            for row in distinct.tolist()
        ]

    def defined(self) -> Reasons:
        steps = (None if is_apart(x, y, self._schema) else Step.DEFINITION for x, y in self._kinds)
        return self._reasons(steps, ())

    def declared(self, item: Item) -> Reasons:
        names = set(attributes_of(*sides(item.formula)))
        steps = (
            declared_step(item, x, y) if names & x or names & y else None for x, y in self._kinds
        )
        return self._reasons(steps, (item,))

    def _reasons(self, steps: Iterable[Step | None], items: tuple[Item, ...]) -> Reasons:
        """From the step of each kind."""
        places: dict[Step | None, int] = {}
        which = np.array([places.setdefault(x, len(places)) for x in steps])[self._which]
        return Reasons.of(
            np.arange(len(which)), [x and Explanation(x, items) for x in places], which
        )
