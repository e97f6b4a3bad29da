import json
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

from fourfold.miners.chance.streams import INFINITE
from fourfold.miners.episodes import packing
from fourfold.miners.episodes.covers import most_covers
from fourfold.miners.episodes.emdo import distinct_counter, emdo_rules
from fourfold.miners.episodes.levels import EpisodeSet, frequent_sets
from fourfold.miners.episodes.windows import WindowCounter
from tests.miners.episodes import twins
from tests.miners.episodes.twins import listed, random_log, subsets, timeline_of


def ticks(limit):
    return INFINITE if limit is None else limit


def emdo(timeline, min_support=1, span=None):
    counter = distinct_counter(timeline, ticks(span), min_support)
    return frequent_sets(counter, len(timeline.counts), min_support, 99)


def rules_of(timeline, sides, span=None, gap=None):
    """The bounds of each rule that may occur."""
    rules = emdo_rules(timeline, sides, Fraction(0), ticks(span), ticks(gap))
    names = [tuple(x[x >= 0].tolist()) for x in sides.members]
    rows = zip(rules.antecedents, rules.consequents, rules.lower, rules.upper, strict=True)
    return {(names[x], names[y]): (lower, upper) for x, y, lower, upper in rows}


def test_every_reference_case_is_exact(shared):
    cases = json.loads((shared / "reference/episodes/random.json").read_text())
    assert len(cases) == 120
    for case in cases:
        timeline = timeline_of([list(enumerate(case["sequence"]))], 9)
        found = emdo(timeline)
        assert listed(found) == {tuple(x): support for x, support in case["episodes"]}
        rules = rules_of(timeline, found)
        assert all(lower == upper for lower, upper in rules.values())
        for x, y, support in case["rules"]:
            assert rules.get((tuple(x), tuple(y)), (0, 0)) == (support, support)


def test_three_pairs_cover_three_events_once():
    log = [[(1, {0, 1}), (2, {1, 2}), (3, {0, 2})]]
    assert listed(emdo(timeline_of(log, 3)))[0, 1, 2] == 1


def test_the_integer_flow_does_not_grow_with_the_counts():
    assert most_covers(((3, 10**6 + 1), (5, 10**6), (6, 10**6)), 3, 2 * 10**6) == (1_500_000,) * 2


@pytest.mark.parametrize("span", [None, 0, 1, 2, 4, 7, 12])
def test_supports_agree_with_exhaustive_search(span):
    random = np.random.default_rng(span or 99)
    for trial in range(25):
        log = random_log(random, 12, 5, sequences=1 + trial % 2, most=4)
        counts = {x: twins.support(log, x, span) for x in subsets(5)}
        assert listed(emdo(timeline_of(log, 5), 2, span)) == {
            x: count for x, count in counts.items() if count >= 2
        }


@pytest.mark.parametrize(("span", "gap"), [*product([None, 0, 2, 5], [None, 1, 3, 6])])
def test_rule_supports_agree_with_exhaustive_search(span, gap):
    random = np.random.default_rng([span or 9, gap or 9])
    for trial in range(8):
        log = random_log(random, 9, 4, sequences=1 + trial % 2)
        timeline = timeline_of(log, 4)
        rules, sides = rules_of(timeline, emdo(timeline, 1, span), span, gap), subsets(4)
        for i, j in random.integers(len(sides), size=(25, 2)):
            count = twins.rule_support(log, sides[i], sides[j], span, gap)
            assert rules.get((sides[i], sides[j]), (0, 0)) == (count, count)


def test_a_search_that_gives_up_leaves_true_bounds(monkeypatch):
    monkeypatch.setattr(packing, "_EFFORT", 0)
    monkeypatch.setattr(packing, "_EFFORT_IN_ALL", 0)
    random, unsettled = np.random.default_rng(1), 0
    for _ in range(10):
        log = random_log(random, 9, 3)
        timeline = timeline_of(log, 3)
        for (x, y), (lower, upper) in rules_of(timeline, emdo(timeline, 1, 4), 4, 3).items():
            assert lower <= twins.rule_support(log, x, y, 4, 3) <= upper
            unsettled += lower < upper
    assert unsettled > 10


@pytest.mark.parametrize("serial", [True, False])
@pytest.mark.parametrize(
    ("width", "step"), [(1, None), (4, None), (7, None), (5, 1), (6, 4), (3, 5)]
)
def test_winepi_and_minepi_agree_with_their_definitions(serial, width, step):
    random = np.random.default_rng(width)
    for _ in range(6):
        log = random_log(random, 14, 3, sequences=2, most=2)
        timeline = timeline_of(log, 3)
        windows = WindowCounter(timeline, Fraction(width), step and Fraction(step))
        found = windows.serial(2, 4) if serial else frequent_sets(windows, 3, 2, 4)
        every = [x for n in range(1, 5) for x in product(range(3), repeat=n)]
        counts = {
            x: twins.winepi(log, x, serial, width, step)
            if step
            else twins.minepi(log, x, serial, width)
            for x in (every if serial else subsets(3))
        }
        expected = {
            x: count
            for x, count in counts.items()
            if count >= 2 and (serial or all(counts[y] >= 2 for y in parts_of(x)))
        }
        assert listed(found) == expected


def parts_of(episode):
    return {x for size in range(1, len(episode)) for x in combinations(episode, size)}


@pytest.mark.parametrize("serial", [True, False])
def test_closed_and_maximal_agree_with_their_definitions(serial):
    random = np.random.default_rng(3)
    for _ in range(15):
        timeline = timeline_of(random_log(random, 16, 4), 4)
        found = WindowCounter(timeline, Fraction(9)).serial(2, 9) if serial else emdo(timeline, 2)
        counts, around = listed(found), {}
        for episode, count in counts.items():
            for part in parts_of(episode):
                around[part] = max(count, around.get(part, 0))
        assert listed(found.closed()) == {x: n for x, n in counts.items() if around.get(x, 0) < n}
        assert listed(found.maximal(2)) == {x: n for x, n in counts.items() if x not in around}


def test_a_bound_hides_no_episode_that_may_be_closed_or_maximal():
    found = EpisodeSet(np.array([[0, -1], [0, 1]]), np.array([5, 4]), np.array([5, 5]))
    assert len(found.closed()) == len(found.maximal(5)) == 2
