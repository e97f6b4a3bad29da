"""Episodes and episode rules judged: against the experts, each other, and another site's log."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product

import numpy as np

from fourfold.grammar.formulas import Item
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.event_links import ExpertGraph, weakest
from fourfold.kb.ranking import leader_keys
from fourfold.miners.episodes.chance import EVIDENCE, Claim, EpisodeTester, PatternTest
from fourfold.miners.episodes.emdo import EpisodeRuleSet
from fourfold.miners.episodes.windows import MAX_LENGTH
from fourfold.miners.statistics.family import Family
from fourfold.ontology.kinds.episodes import Episode, EpisodeFinding, EpisodeRule
from fourfold.runtime.arrays import Codes, Counts, Floats

_AS_STRONG = 0.6
"""A larger episode speaks for a part of it if it keeps this share of the part's excess."""


def explain_rules(
    rules: EpisodeRuleSet, delays: Floats | None, items: Sequence[Item], log: Log
) -> tuple[list[Explanation], Codes]:
    """The distinct explanations, and which of them each rule has.

    A rule has the status of the worst link from an event of X to another event of Y.
    """
    if not items:
        return [Explanation(Step.UNEXPLAINED)], np.zeros(len(rules), np.int64)
    experts, sides = ExpertGraph(items, log), _sets(rules.sides.members)
    found: dict[Explanation, int] = {}

    @cache
    def link(x: int, y: int, delay: float | None) -> int:
        return number(experts.explain(log.classes[x], log.classes[y], delay))

    @cache
    def worst(links: frozenset[int]) -> int:
        return number(weakest([numbered[x] for x in sorted(links)]))

    @cache
    def into(side: int, y: int, delay: float | None) -> frozenset[int]:
        return frozenset(link(x, y, delay) for x in sorted(sides[side]) if x != y)

    def number(explanation: Explanation) -> int:
        if explanation not in found:
            found[explanation] = len(numbered)
            numbered.append(explanation)
        return found[explanation]

    numbered: list[Explanation] = []
    usual = [0.0] * len(rules) if delays is None else delays.tolist()
    which = [
        worst(frozenset().union(*(into(x, event, delay or None) for event in sides[y])))
        for x, y, delay in zip(
            rules.antecedents.tolist(), rules.consequents.tolist(), usual, strict=True
        )
    ]
    return numbered, np.array(which, np.int64)


def episode_keys(members: Counts, excess: Floats) -> Codes:
    """For each of some episodes, given best first, the leader of those that say much the same.

    The best one left is widened to the largest that is about as strong. All episodes that have
    most of their events in that one join it. It leads them, unless it is in a group already and
    adds no event to those of the leaders.
    """
    holds = np.zeros((members.max(initial=0) + 2, len(members)), np.bool_)
    holds[members, np.arange(len(members))[:, None]] = members >= 0
    sizes, home, leaders = holds.sum(axis=0), np.full(len(members), -1), list[int]()
    for best in range(len(members)):
        if home[best] < 0:
            wider = holds[holds[:, best]].all(axis=0) & (excess >= _AS_STRONG * excess[best])
            wider[best], wider[leaders] = True, False
            leader = int(np.argmax(sizes * wider))
            group = int(home[leader])
            if group < 0 or not holds[:, leaders][holds[:, leader]].any(axis=1).all():
                group = home[leader] = len(leaders)
                leaders.append(leader)
            home[(home < 0) & (2 * holds[holds[:, leader]].sum(axis=0) > sizes)] = group
    return np.take(np.array(leaders, np.int64), home)


def rule_keys(xs: Counts, ys: Counts, statuses: Codes) -> Codes:
    """The same for episode rules, which say the same if they share a link and their status."""
    rows = zip(_sets(xs), _sets(ys), statuses.tolist(), strict=True)
    return np.array(leader_keys(product(x, y, [status]) for x, y, status in rows), np.int64)


def retest_findings(found: Sequence[EpisodeFinding], log: Log) -> list[np.void | None]:
    """Other sites' findings tested on this log, in their windows. None if a class is lacking."""
    tester, limit = EpisodeTester(log), Family().log_level

    def retest(finding: EpisodeFinding) -> PatternTest | None:
        if finding.span is None or not (sides := list(map(tuple, _codes(finding, log)))):
            return None
        span, (members, *then) = log.to_ticks(finding.span), sides
        if then:
            gap = log.to_ticks(finding.gap or 0)
            return tester.test(Claim(members, then[0], gap, span, True), limit)
        claims = [tester.weakest(members, span)]
        if isinstance(finding.pattern, Episode) and finding.pattern.serial:
            claims += [Claim((x,), (y,), span, span, True) for x, y in pairwise(members)]
        tests = [tester.test(x, limit) for x in claims]
        # The counts are those of the event that was weakest elsewhere.
        asked = log.code(finding.weakest.name) if finding.weakest else None
        own = Claim(tuple(x for x in members if x != asked), (asked or 0,), span, span)
        counted = tester.test(own, limit) if asked in members and own != claims[0] else tests[0]
        return counted._replace(log_p=max(x.log_p for x in tests))

    return [None if x is None else np.array([x], EVIDENCE)[0] for x in map(retest, found)]


def _codes(finding: EpisodeFinding, log: Log) -> list[list[int]]:
    """The classes of a rule's sides or of an episode, or nothing if it cannot be tested."""
    match finding.pattern:
        case EpisodeRule(antecedent=x, consequent=y) if finding.gap:
            names = [x.names, y.names]
        case Episode(names=events) if len(events) > 1:
            names = [events]
        case _:
            return []
    sides = [[code for x in side if (code := log.code(x)) is not None] for side in names]
    distinct = len({code for side in sides for code in side})
    return sides if distinct == sum(map(len, names)) <= MAX_LENGTH else []


def _sets(members: Counts) -> list[frozenset[int]]:
    return [frozenset(row) - {-1} for row in members.tolist()]
