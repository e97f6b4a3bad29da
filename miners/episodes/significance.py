"""The episodes and rules that beat chance. They need no thresholds.

Pairs are tried in every window of a series. A larger pattern is tested only if all its parts
passed, and only in the windows that suited them. Each test has Bonferroni's correction for all
patterns of its size and all windows, whether they were tried or not.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from math import comb
from typing import Self, TypeAlias

import numpy as np

from fourfold.grammar.conventions import FEWEST, NEARLY_AS_GOOD
from fourfold.miners.episodes.chance import (
    EVIDENCE,
    Claim,
    EpisodeTester,
    Evidence,
    PatternTest,
    Side,
)
from fourfold.miners.episodes.levels import apriori_candidates
from fourfold.miners.episodes.settings import USUAL_SIZE
from fourfold.miners.statistics.exact import log_binomial
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Counts

MAX_LARGER = 20_000
"""With more candidates of one size, the search ends at the size before, as each is tested singly.
That also keeps a pattern below 17 events, whose parts of eight would be more."""

Rule: TypeAlias = tuple[Side, Side]
"""An episode is one whose second side is empty."""
Passed: TypeAlias = dict[Rule, PatternTest]


@dataclass(frozen=True, eq=False)
class SignificantPatterns:
    """The episodes ``xs``, or rules ``xs ⇒ ys``, that passed the test against chance."""

    xs: Counts
    ys: Counts
    evidence: Evidence
    candidates: int
    stopped_at: int | None
    """The most events in a pattern, if larger ones were too many to be tested."""

    @classmethod
    def of(cls, found: Passed, candidates: int, stopped_at: int | None) -> Self:
        if stopped_at:
            told = "Patterns of more than %d events are too many to be tested against chance."
            progress.log.warning(told, stopped_at)
        xs, ys = (_as_rows([rule[side] for rule in found]) for side in (0, 1))
        return cls(xs, ys, np.array(list(found.values()), EVIDENCE), candidates, stopped_at)


def significant_episodes(
    tester: EpisodeTester, span: int, max_size: int, among: Counts | None = None
) -> SignificantPatterns:
    """The sets, of all or ``among`` some, in which each event joins the others beyond chance."""
    windows, (classes, is_wanted) = tester.windows(span), _wanted(tester, among)
    family = _family(comb(classes, 2), windows)
    pairs: dict[Rule, list[Claim]] = {
        (tuple(sorted(x + y)), ()): own
        for (x, y), own in _pairs(tester, windows, family, False).items()
        if tester.weakest(sorted(x + y), 0).x == x and is_wanted(tuple(sorted(x + y)))
    }
    level = _passing(tester, pairs if max_size > 1 else {}, family)
    found, candidates = dict(level), comb(classes, 2)
    for size in range(3, max_size + 1):
        if not level:
            break
        larger = apriori_candidates(np.array([x for x, _ in level]))
        if not larger or len(larger[0]) > MAX_LARGER:
            return SignificantPatterns.of(found, candidates, size - 1)
        places = np.searchsorted(windows, [x.window for x in level.values()])
        sets = zip(map(tuple, larger[0].tolist()), places[larger[1]].max(axis=1), strict=True)
        claims: dict[Rule, list[Claim]] = {
            (x, ()): [tester.weakest(x, y) for y in windows[k : k + 2]]
            for x, k in sets
            if is_wanted(x)
        }
        level = _passing(tester, claims, _family(comb(classes, size), windows))
        found, candidates = found | level, candidates + len(claims)
    return SignificantPatterns.of(found, candidates, None)


def significant_rules(
    tester: EpisodeTester, span: int, gap: int, sizes: tuple[int, int], among: Counts | None = None
) -> SignificantPatterns:
    """The rules whose Y follows X beyond chance, and more often than it follows any part of X.

    The sides share no event, have at most these ``sizes``, and are ``among`` some sets if given.
    """
    windows, (classes, is_wanted) = [x for x in tester.windows(gap) if x], _wanted(tester, among)
    family = _family(candidates := classes * (classes - 1), windows)
    pairs = _pairs(tester, windows, family, True).items()
    level = links = _passing(tester, {x: y for x, y in pairs if all(map(is_wanted, x))}, family)
    found = dict(links)
    for size in range(3, sum(sizes) + 1):
        larger = list(islice(_larger_rules(level, links, sizes), MAX_LARGER + 1))
        if not larger or len(larger) > MAX_LARGER:
            return SignificantPatterns.of(found, candidates, size - 1 if larger else None)
        family, claims = _family(comb(classes, size) * (2**size - 2), windows), {}
        for rule in (x for x in larger if all(map(is_wanted, x))):
            window, candidates = max(level[x].window for x in _parts(rule)), candidates + 1
            claim = Claim(*rule, window, min(span, window), True)
            if _is_productive(tester, claim, family):
                claims[rule] = [claim]
        found |= (level := _passing(tester, claims, family))
    return SignificantPatterns.of(found, candidates, None)


def _family(patterns: int, windows: list[int]) -> Family:
    """The tests of one size. The sizes of a default search share the level between them."""
    return Family(patterns).times(len(windows) * (USUAL_SIZE - 1))


def _wanted(tester: EpisodeTester, among: Counts | None) -> tuple[int, Callable[[Side], bool]]:
    """How many classes can pass a test, and whether a set is among some."""
    frequent = np.flatnonzero(tester.log.counts >= FEWEST).tolist()
    if among is None:
        return len(frequent), lambda _: True
    sets = {tuple(x for x in row if x >= 0) for row in among.tolist()}
    return sum((x,) in sets for x in frequent), sets.__contains__


def _as_rows(sides: list[Side]) -> Counts:
    """Sides of rules as rows of classes, padded with -1."""
    width = max([1, *map(len, sides)])
    return np.array([(*x, *[-1] * (width - len(x))) for x in sides], np.int64).reshape(-1, width)


def _pairs(
    tester: EpisodeTester, windows: list[int], family: Family, ordered: bool
) -> dict[Rule, list[Claim]]:
    """The pairs that are worth a test, each in the windows in which it beats the controls."""
    found: dict[Rule, list[Claim]] = defaultdict(list)
    for claim in (Claim((), (), x, x, ordered) for x in windows):
        for x, met in tester.meetings(*claim.delays, family.log_level).items():
            for y in met:
                found[(x,), (y,)].append(claim._replace(x=(x,), y=(y,)))
    return found


def _passing(tester: EpisodeTester, tried: Mapping[Rule, list[Claim]], family: Family) -> Passed:
    """The patterns that pass, each in the narrowest window that has nearly all of its excess."""

    def best(rule: Rule) -> PatternTest | None:
        counts = zip(tried[rule], map(tester.counts, tried[rule]), strict=True)
        left = {x: hits - trials * rate for x, (trials, hits, rate) in counts}
        while left and (most := max(left.values())) > 0:
            claim = next(x for x, y in left.items() if y >= NEARLY_AS_GOOD * most)
            if (test := tester.test(claim, family.log_level)).log_p <= family.log_level:
                return test._replace(tests=family.size)
            del left[claim]
        return None

    tests = progress.each("Testing against chance", best, rules := sorted(tried))
    return {x: y for x, y in zip(rules, tests, strict=True) if y}


def _is_productive(tester: EpisodeTester, claim: Claim, family: Family) -> bool:
    """Whether Y follows X more often than it follows each part of X, by a binomial test."""
    trials, hits, _ = tester.counts(claim)
    parts = (tester.counts(claim._replace(x=x)) for x, _ in _parts(claim[:2]) if x != claim.x)
    rates = ((own + 0.5) / (size + 1) for size, own, _ in parts)
    return all(log_binomial(hits, trials, x) <= family.log_level for x in rates)


def _parts(rule: Rule) -> list[Rule]:
    x, y = rule
    shorter = [(x[:i] + x[i + 1 :], y) for i in range(len(x))]
    shorter += [(x, y[:i] + y[i + 1 :]) for i in range(len(y))]
    return [part for part in shorter if all(part)]


def _larger_rules(level: Passed, links: Passed, sizes: tuple[int, int]) -> Iterator[Rule]:
    """Each rule of one more event whose parts are all in the level, once."""
    causes, effects = defaultdict(list), defaultdict(list)
    for (cause,), (effect,) in links:
        causes[effect].append(cause)
        effects[cause].append(effect)
    for x, y in level:
        larger = [(x, (*y, z)) for z in effects[x[0]] if z > y[-1] and len(y) < sizes[1]]
        if len(y) == 1 and len(x) < sizes[0]:
            larger += [((*x, z), y) for z in causes[y[0]] if z > x[-1]]
        yield from (rule for rule in larger if all(part in level for part in _parts(rule)))
