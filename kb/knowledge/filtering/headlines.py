"""The few new rules that a first screen shows: each is news, given those above it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.filtering.expectation import ExpectationTest
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes

MOST_HEADLINES = 7

_TRIED = 300


def headlines(leaders: RuleSet, known: Sequence[Item]) -> list[int]:
    """The positions of some rules, given best first. Each joins the model before the next.

    The succedents' attributes take turns. On a wide table, so do rules of one cause and of two:
    its many plain links would otherwise take every place.
    """
    order = _worth_trying(leaders)
    leaders = leaders.take(order).compact()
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
    return [int(order[i]) for i in chosen]


def _worth_trying(leaders: RuleSet) -> Codes:
    """The first few. On a wide table, those of two causes go by how far they beat either alone."""
    if not leaders.not_tried:
        return np.arange(min(_TRIED, len(leaders)))
    plain, joint = (np.flatnonzero((leaders.lengths > 2) == x) for x in (False, True))
    own = leaders.take(joint)
    parts = (replace(own, cedents=(x[:, None], *own.cedents[1:])) for x in own.cedents[0].T)
    alone = np.max([measure("confidence", x.recount(own.table)[1].counts) for x in parts], axis=0)
    together = measure("confidence", own.counts)
    gains = own.counts[:, 0] * (np.log(together / alone) - 1 + alone / together)
    return np.concatenate([plain[:_TRIED], joint[np.argsort(-gains, kind="stable")[:_TRIED]]])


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
