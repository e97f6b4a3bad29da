"""What further items of knowledge would do to the rules that are still open."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from fourfold.grammar.formulas import attributes_of, sides
from fourfold.grammar.judgements import Check
from fourfold.kb.knowledge.filtering.filter import label_rules
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.stand_ins import restated_checks
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes


def relabel(
    rules: RuleSet, before: Sequence[Check], after: Sequence[Check], counter: RuleCounter
) -> tuple[Codes, RuleLabels]:
    """The positions of the rules that further items can bear on, and the labels of those.

    The rules are those that are not known ``before``. The checks ``after`` are of the same items,
    followed by the further ones. A rule that was in conflict with one of the earlier items may
    come back as unexplained.
    """
    fresh = [x for x, y in zip_longest(after, before) if not y or x.verdict is not y.verdict]
    parts = (y for x in restated_checks(fresh, rules) for y in sides(x.item.formula))
    columns = {y for x in attributes_of(*parts) for y in (x, *rules.table.schema.columns_behind(x))}
    rows = np.flatnonzero(rules.literals.about(columns)[np.hstack(rules.cedents)].any(axis=1))
    return rows, label_rules(rules.take(rows), after, counter, fresh)
