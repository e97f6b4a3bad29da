"""What further items of knowledge would do to the rules that are still open."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from fourfold.grammar.formulas import Item, attributes_of, sides
from fourfold.grammar.judgements import Check
from fourfold.kb.knowledge.filtering.filter import label_rules
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.filtering.network import Network, link_of
from fourfold.kb.knowledge.stand_ins import restated_checks
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, Flags


def relabel(
    rules: RuleSet, before: Sequence[Check], after: Sequence[Check], counter: RuleCounter
) -> tuple[Codes, RuleLabels]:
    """The positions of the rules that further items can bear on, and the labels of those.

    The rules are those that are not known ``before``. The checks ``after`` are of the same items,
    followed by the further ones. A rule that was in conflict with one of the earlier items may
    come back as unexplained.
    """
    fresh = [x for x, y in zip_longest(after, before) if not y or x.verdict is not y.verdict]
    network = Network(rules.table, (x.item for x in restated_checks(after, rules)))
    reached = [_within_reach(rules, x.item, network) for x in restated_checks(fresh, rules)]
    rows = np.flatnonzero(np.any(reached, axis=0))
    return rows, label_rules(rules.take(rows), after, counter, fresh)


def _within_reach(rules: RuleSet, item: Item, network: Network) -> Flags:
    """Whether each rule has one of an item's attributes, or both ends of a chain through it."""
    schema, ids = rules.table.schema, np.hstack(rules.cedents)
    names = attributes_of(*sides(item.formula))
    columns = {y for x in names for y in (x, *schema.columns_behind(x))}
    found: Flags = rules.literals.about(columns)[ids].any(axis=1)
    if link := link_of(item, schema):
        ends = ({x.attribute for x in network.neighbours(end)} for end in link[:2])
        one, other = (rules.literals.about(x)[ids].any(axis=1) for x in ends)
        found |= one & other
    return found
