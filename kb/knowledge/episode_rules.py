"""Episodes and episode rules judged: against the experts, each other, and another site's log."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product

import numpy as np

from fourfold.grammar.formulas import Item
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.event_links import ExpertGraph, weakest
from fourfold.kb.ranking import leader_keys
from fourfold.miners.episodes.chance import ShiftTest
from fourfold.miners.episodes.emdo import EpisodeRuleSet
from fourfold.miners.episodes.timeline import Timeline
from fourfold.miners.episodes.windows import MAX_LENGTH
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
    results: list[np.void | None] = [None] * len(found)
    if not found or not len(log):
        return results
    chance, alike = ShiftTest(log, Timeline.of(log)), defaultdict(list)
    for i, finding in enumerate(found):
        if finding.span is not None and (sides := _codes(finding, log)):
            serial = isinstance(finding.pattern, Episode) and finding.pattern.serial
            windows = log.to_ticks(finding.span), log.to_ticks(finding.gap or 0)
            alike[windows, serial, tuple(map(len, sides))].append((i, *sides))
    for ((span, gap), serial, _), rows in alike.items():
        places, xs, *ys = map(np.array, zip(*rows, strict=True))
        evidence = chance.follows(xs, ys[0], span, gap) if ys else chance.together(xs, span)
        if not ys:  # The counts are those of the event that was weakest elsewhere. P-values stay.
            named = ((x := found[i].weakest) and log.code(x.name) for i in places)
            asked = np.array([-1 if code is None else code for code in named])
            other = (xs == asked[:, None]).any(axis=1) & (asked != evidence["weakest"])
            counts = ["trials", "hits", "cases", "expected", "weakest"]
            evidence[counts][other] = chance.joins(xs[other], asked[other], span, None)[counts]
        for before, after in pairwise(xs.T[:, :, None].copy()) if serial else ():
            step = chance.follows(before, after, span, span)
            evidence["log_p"] = np.maximum(evidence["log_p"], step["log_p"])
        for place, own in zip(places.tolist(), evidence, strict=True):
            results[place] = own
    return results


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
