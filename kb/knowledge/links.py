"""Whether some attributes are linked in any shape, by the strongest rule between them."""

from collections.abc import Sequence
from itertools import combinations, product
from math import exp, log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, span
from fourfold.grammar.formulas import Boolean, Rule
from fourfold.grammar.quantifiers import FourFold
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import DriftTest

_MOST_CATEGORIES = 30


class Link(NamedTuple):
    p_value: float
    """Corrected for the number of rules that were tried."""
    rule: Rule
    counts: FourFold
    design_effect: float


def links_between(names: Sequence[str], counter: RuleCounter) -> dict[tuple[str, str], Link]:
    """The strongest rule on each two of some attributes, if both vary."""
    table, found = counter.table, {}
    offered = {x: _literals(table.schema[x], counter) for x in names}
    for x, y in combinations((x for x in names if offered[x]), 2):
        pairs = list(product(offered[x], offered[y]))
        test, links = DriftTest.of_sides(table, ((*own, None) for own in pairs))
        counts = counter.tables(test.formulas, links.x, links.y, links.condition)
        log_p, effects = test.one_sided(links, counts)
        a, b, c, d = counts.T.astype(np.float64)
        best = int(np.lexsort((b * c - a * d, log_p.round(9)))[0])
        p_value = exp(min(0, log_p[best] + log(len(pairs))))
        found[x, y] = Link(
            p_value, Rule(*pairs[best]), FourFold(*counts[best].tolist()), effects[best]
        )
    return found


def _literals(attribute: Attribute, counter: RuleCounter) -> list[Boolean]:
    """The commonest categories, and of an ordered attribute also its cuts."""
    if attribute.size < 2:
        return []
    rows = counter.table.frequencies(attribute.name)
    masks = [
        1 << i for i in np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES].tolist() if rows[i]
    ]
    if attribute.graded and attribute.size <= _MOST_CATEGORIES:
        lefts = [span(0, i) for i in range(1, attribute.size)]
        masks += [*lefts, *(attribute.everything ^ x for x in lefts)]
    return list(map(attribute.literal, dict.fromkeys(masks))) if np.count_nonzero(rows) > 1 else []
