"""The few new rules that a first screen shows: each is news, given those above it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.grammar.formulas import Influence, Item
from fourfold.kb.knowledge.filtering.expectation import ExpectationTest
from fourfold.kb.knowledge.filtering.joint_causes import JointCauses
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes

MOST_HEADLINES = 7

_TRIED, _LEAST_SYNERGY = 300, 3.0


def headlines(leaders: RuleSet, known: Sequence[Item]) -> list[int]:
    """The positions of some rules, given best first. Each joins the model before the next.

    The succedents' attributes take turns, and so do the kinds of rule on a wide table: its many
    plain links would otherwise take every place.
    """
    kinds = _worth_trying(leaders)
    order = np.concatenate(kinds)
    leaders = leaders.take(order).compact()
    test, items, chosen = ExpectationTest(leaders), list(known), list[int]()
    labels, turns = RuleLabels.unexplained(np.zeros(len(leaders))), Counter[int]()
    effects = leaders.literals.attribute[leaders.cedents[1][:, 0]].tolist()
    kind = [i for i, own in enumerate(kinds) for _ in own]
    left, turns_by_kind = list(range(len(leaders))), Counter[int]()
    while left and len(chosen) < MOST_HEADLINES:
        best = min(left, key=lambda i: (turns[effects[i]], turns_by_kind[kind[i]]))
        chosen.append(best)
        turns[effects[best]] += 1
        turns_by_kind[kind[best]] += 1
        items += _as_items(leaders, best)
        test.apply(leaders, labels, items)
        left = [i for i in left if i != best and not labels.known[i]]
    return [int(order[i]) for i in chosen]


def _worth_trying(leaders: RuleSet) -> list[Codes]:
    """The first few. A wide table has three kinds: of one cause, by synergy, and by gain."""
    if not leaders.not_tried:
        return [np.arange(min(_TRIED, len(leaders)))]
    plain, joint = (np.flatnonzero((leaders.lengths > 2) == x) for x in (False, True))
    gain, synergy = JointCauses.of(leaders.take(joint))
    by_synergy, by_gain = (joint[np.argsort(-x, kind="stable")] for x in (synergy, gain))
    by_synergy = by_synergy[: min(MOST_HEADLINES, np.count_nonzero(synergy > _LEAST_SYNERGY))]
    return [plain[:_TRIED], by_synergy, by_gain[~np.isin(by_gain, by_synergy)][:_TRIED]]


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
