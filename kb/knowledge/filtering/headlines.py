"""The few new rules that a first screen shows: each is news, given those above it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.filtering.expectation import ExpectationTest
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.ranking import MOST_CARDS, take_turns
from fourfold.miners.rules.ruleset import RuleSet

_TRIED = 300
"""So many leaders are candidates. Each card holds them all against the model once more."""


def headlines(leaders: RuleSet, known: Sequence[Item]) -> list[int]:
    """The positions of some rules, given best first. Each joins the model before the next."""
    leaders = leaders.take(np.arange(min(_TRIED, len(leaders)))).compact()
    test, items, chosen = ExpectationTest(leaders), list(known), list[int]()
    labels = RuleLabels.unexplained(np.zeros(len(leaders)))
    effects = leaders.literals.attribute[leaders.cedents[1][:, 0]].tolist()
    news = take_turns(range(len(leaders)), effects.__getitem__, lambda i: not labels.known[i])
    for best in islice(news, MOST_CARDS):
        chosen.append(best)
        items += _as_items(leaders, best)
        test.apply(labels, items)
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
