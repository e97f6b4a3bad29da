"""Statuses that rest on a rule's attributes alone: ``related``, ``unrelated`` and ``dismiss``."""

from collections.abc import Iterable, Set

import numpy as np

from fourfold.grammar.formulas import Dismissal, Item, Relatedness, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import distinct_rows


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
    schema = rules.table.schema
    declared = [x for x in items if isinstance(x.formula, Relatedness | Dismissal)]
    if not declared and not any(x.formula for x in schema):
        return
    names, (x, y, z) = [own.gap_of or own.name for own in schema], rules.cedents
    distinct, which = distinct_rows(rules.literals.attribute[np.hstack([y, x, z])])
    kinds = [
        [{names[i] for i in side if i >= 0} for side in (row[y.shape[1] :], row[: y.shape[1]])]
        for row in distinct.tolist()
    ]
    everyone, by_definition = np.arange(len(rules)), Explanation(Step.DEFINITION)
    labels.offer(
        everyone, [None if is_apart(u, v, schema) else by_definition for u, v in kinds], which
    )
    for item in declared:
        steps = [declared_step(item, *own) for own in kinds]
        if Step.OPPOSITION in steps:  # The expert's word goes before what other items imply.
            labels.doubt(everyone[np.array([x is not None for x in steps])[which]])
        labels.offer(everyone, [x and Explanation(x, (item,)) for x in steps], which)
