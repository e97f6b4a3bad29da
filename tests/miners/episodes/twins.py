"""Slow and obvious counts. A log is a list of sequences, each a list of (time, set of events)."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.episodes.timeline import Timeline


def random_log(random, points, classes, sequences=1, most=3):
    def sequence():
        times = np.cumsum(random.integers(1, 4, random.integers(points // 2, points + 1)))
        sizes = random.integers(1, most + 1, len(times))
        sets = (set(random.choice(classes, size).tolist()) for size in sizes)
        return list(zip(times.tolist(), sets, strict=True))

    return [sequence() for _ in range(sequences)]


def log_of(log):
    rows = [(t, x, i) for i, points in enumerate(log) for t, events in points for x in events]
    return Log.of(*zip(*rows, strict=True))


def timeline_of(log, classes):
    """Whole numbers are their own codes."""
    made = log_of(log)
    codes = np.array(list(map(int, made.classes)))[made.codes]
    return Timeline.of(replace(made, codes=codes, classes=tuple(map(str, range(classes)))))


def listed(episodes):
    """Each episode's support, which must be exact."""
    assert (episodes.lower == episodes.upper).all()
    rows = (tuple(x for x in row if x >= 0) for row in episodes.members.tolist())
    return dict(zip(rows, episodes.lower.tolist(), strict=True))


def subsets(classes):
    return [x for size in range(1, classes + 1) for x in combinations(range(classes), size)]


def occurrences(points, episode, span):
    places = [[t for t, events in points if x in events] for x in episode]
    sets = set(map(frozenset, product(*places)))
    return {x for x in sets if span is None or max(x) - min(x) <= span}


def most_disjoint(sets):
    """A set that holds another is never the better choice, so only the minimal ones are tried."""
    minimal = []
    for x in sorted(sets, key=len):
        if not any(y <= x for y in minimal):
            minimal.append(x)

    @cache
    def best(free):
        fitting = [x for x in minimal if x <= free]
        if not fitting:
            return 0
        first = min(map(min, fitting))
        return max(best(free - {first}), *(1 + best(free - x) for x in fitting if first in x))

    return best(frozenset().union(*sets))


def support(log, episode, span=None):
    return sum(most_disjoint(occurrences(points, episode, span)) for points in log)


def rule_support(log, x, y, span=None, gap=None):
    def pairs(points):
        for a, b in product(occurrences(points, x, span), occurrences(points, y, span)):
            if 0 < min(b) - max(a) <= (np.inf if gap is None else gap):
                yield frozenset({(t, "x") for t in a} | {(t, "y") for t in b})

    return sum(most_disjoint(list(pairs(points))) for points in log)


def holds(points, episode, serial, start, end):
    inside = [events for t, events in points if start <= t <= end]
    if not serial:
        return set(episode) <= set().union(*inside)
    rest = iter(inside)
    return all(any(x in events for events in rest) for x in episode)


def minepi(log, episode, serial, width):
    return sum(
        holds(points, episode, serial, start, end)
        and not holds(points, episode, serial, start + 1, end)
        and not holds(points, episode, serial, start, end - 1)
        for points in log
        for start, _ in points
        for end in range(start, start + width)
    )


def winepi(log, episode, serial, width, step):
    return sum(
        holds(points, episode, serial, start, start + width - 1)
        for points in log
        for start in range(points[0][0] - width * step, points[-1][0] + 1, step)
    )
