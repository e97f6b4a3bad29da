"""The few new rules that a first screen shows: each is news, given those above it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.filtering.expectation import ExpectationTest
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.miners.rules.ruleset import RuleSet

MOST_HEADLINES = 7


def headlines(leaders: RuleSet, known: Sequence[Item]) -> list[int]:
    """The positions of some rules, given best first. Each joins the model before the next.

    The succedents' attributes take turns. On a wide table, so do rules of one cause and of two:
    its many plain links would otherwise take every place.
    """
    leaders = leaders.compact()
    test, items, chosen = ExpectationTest(leaders), list(known), list[int]()
    labels, turns = RuleLabels.unexplained(np.zeros(len(leaders))), Counter[int]()
    effects = leaders.literals.attribute[leaders.cedents[1][:, 0]].tolist()
    lengths = (leaders.lengths * bool(leaders.not_tried)).tolist()
    left, turns_by_length = list(range(len(leaders))), Counter[int]()
    while left and len(chosen) < MOST_HEADLINES:
        best = min(left, key=lambda i: (turns[effects[i]], turns_by_length[lengths[i]]))
        chosen.append(best)
        turns[effects[best]] += 1
        turns_by_length[lengths[best]] += 1
        items += _as_items(leaders, best)
        test.apply(leaders, labels, items)
        left = [i for i in left if i != best and not labels.known[i]]
    return chosen


def _as_items(rules: RuleSet, i: int) -> Iterator[Item]:
    """A rule, and the trends that a reader takes from it."""
    rule, literals = rules.rule(i), rules.literals
    if rules.claim.negative:
        return
    yield Item(rule)
    effect = int(rules.cedents[1][i, 0])
    for cause in (x for x in rules.cedents[0][i].tolist() if x >= 0):
        ends = [literals.entries[x] for x in (cause, effect)]
        signs = [
            int(literals.direction[x]) * y.attribute.graded
            for x, y in zip((cause, effect), ends, strict=True)
        ]
        x, y = (
            own.attribute.name if sign else own.formula
            for own, sign in zip(ends, signs, strict=True)
        )
        yield Item(Influence(x, y, (signs[0] or 1) * (signs[1] or 1)))
