"""The episodes and rules that are significant in the time-shift test. They need no thresholds.

Pairs are tested in every window of a series. A larger pattern is tested only if all its parts
passed, and only in the windows that suited them. Each test has Bonferroni's correction for all
patterns of its size and all windows, whether they were tried or not.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import comb
from typing import TypeAlias

import numpy as np

from fourfold.grammar.conventions import FEWEST, NEARLY_AS_GOOD
from fourfold.miners.episodes.chance import EVIDENCE, LEVEL, Evidence, ShiftTest, excess
from fourfold.miners.episodes.levels import (
    MAX_CANDIDATES,
    MAX_WORK,
    apriori_candidates,
    find_rows,
    pad_rows,
    too_many_error,
)
from fourfold.miners.statistics.exact import log_binomial
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Counts, Flags

MAX_LARGER = 20_000
"""With more candidates of one size, the search ends at the size before, as each is tested singly.
That also keeps a pattern below 17 events, whose parts of eight would be more."""

Side: TypeAlias = tuple[int, ...]
Rule: TypeAlias = tuple[Side, Side]


@dataclass(frozen=True, eq=False)
class SignificantPatterns:
    """The episodes ``xs``, or rules ``xs ⇒ ys``, that passed the test against chance."""

    xs: Counts
    ys: Counts
    evidence: Evidence
    candidates: int
    stopped_at: int | None
    """The most events in a pattern, if larger ones were too many to be tested."""


def significant_episodes(
    chance: ShiftTest, span: int, max_size: int, among: Counts | None = None
) -> SignificantPatterns:
    """The sets, of all or ``among`` some, in which each event joins the others beyond chance."""
    windows = np.array(chance.windows(span), np.int64)
    classes, sets = _pairs(chance, among)
    tried = np.ones((len(sets), len(windows)), np.bool_)
    levels, found, candidates, stopped_at = [sets[:0]], [np.zeros(0, EVIDENCE)], 0, None
    for size in range(2, max_size + 1):
        rows = np.flatnonzero(_is_among(sets, among))
        if not len(rows):
            break
        if size > 2 and len(rows) > MAX_LARGER:
            stopped_at = _stop_after(size - 1)
            break
        sets, candidates = sets[rows], candidates + len(rows)
        passed, evidence = _in_best_window(
            lambda rows, *test, sets=sets: chance.together(sets[rows], *test),
            windows,
            tried[rows],
            comb(classes, size),
        )
        levels.append(sets[passed])
        found.append(evidence)
        if size == max_size or not (larger := apriori_candidates(levels[-1])):
            stopped_at = None if size == max_size else _stop_after(size)
            break
        sets, parts = larger
        widest = np.searchsorted(windows, evidence["window"][parts].max(axis=1, initial=0))
        tried = np.isin(np.arange(len(windows)) - widest[:, None], (0, 1))
    xs = np.concatenate([pad_rows(x, levels[-1].shape[1]) for x in levels])
    return SignificantPatterns(xs, xs[:, :0], np.concatenate(found), candidates, stopped_at)


def significant_rules(
    chance: ShiftTest, span: int, gap: int, sizes: tuple[int, int], among: Counts | None = None
) -> SignificantPatterns:
    """The rules whose Y follows X beyond chance, and more often than it follows any part of X.

    The sides share no event, have at most these ``sizes``, and are ``among`` some sets if given.
    """
    windows = np.array([x for x in chance.windows(gap) if x], np.int64)
    classes, pairs = _pairs(chance, among)
    pairs = np.concatenate((pairs, pairs[:, ::-1]))
    passed, evidence = _in_best_window(
        lambda rows, *test: chance.follows(pairs[rows, :1], pairs[rows, 1:], 0, *test),
        windows,
        np.ones((len(pairs), len(windows)), np.bool_),
        len(pairs),
    )
    links: dict[Rule, np.void] = {
        ((x,), (y,)): z for (x, y), z in zip(pairs[passed].tolist(), evidence, strict=True)
    }
    level, found, candidates, stopped_at = links, dict(links), len(pairs), None
    for size in range(3, sum(sizes) + 1):
        larger = list(islice(_larger_rules(level, links, sizes), MAX_LARGER + 1))
        if not larger or len(larger) > MAX_LARGER:
            stopped_at = _stop_after(size - 1) if larger else None
            break
        alike = defaultdict(list)
        for rule in larger:
            alike[len(rule[0]), max(int(level[x]["window"]) for x in _parts(rule))].append(rule)
        level = {}
        for (k, window), rules in sorted(alike.items()):
            xs, ys = (np.array(side) for side in zip(*rules, strict=True))
            rows = np.flatnonzero(_is_among(xs, among) & _is_among(ys, among))
            family = Family(comb(classes, k) * comb(classes, size - k) * len(windows), LEVEL)
            kept, evidence = _productive_rules(chance, xs[rows], ys[rows], span, window, family)
            level |= {rules[row]: x for row, x in zip(rows[kept].tolist(), evidence, strict=True)}
            candidates += len(rows)
        found |= level
    xs, ys = (_as_rows([rule[side] for rule in found]) for side in (0, 1))
    return SignificantPatterns(
        xs, ys, np.array(list(found.values()), EVIDENCE), candidates, stopped_at
    )


def _stop_after(size: int) -> int:
    progress.log.warning(
        "Patterns of more than %d events are too many to be tested against chance.", size
    )
    return size


def _is_among(rows: Counts, among: Counts | None) -> Flags:
    return np.ones(len(rows), np.bool_) if among is None else find_rows(rows, among) >= 0


def _as_rows(sides: list[Side]) -> Counts:
    """Sides of rules as rows of classes, padded with -1."""
    width = max(map(len, sides), default=1)
    return np.array([(*x, *[-1] * (width - len(x))) for x in sides], np.int64).reshape(-1, width)


def _pairs(chance: ShiftTest, among: Counts | None) -> tuple[int, Counts]:
    """How many classes can pass a test, and their pairs."""
    counts = chance.timeline.counts
    classes = np.flatnonzero((counts >= FEWEST) & _is_among(np.arange(len(counts))[:, None], among))
    work = len(classes) * int(counts.sum())
    if comb(len(classes), 2) > MAX_CANDIDATES or work > MAX_WORK:
        raise too_many_error(f"pairs of {len(classes):,} classes to test against chance")
    return len(classes), classes[np.column_stack(np.triu_indices(len(classes), 1))]


def _in_best_window(
    test: Callable[[Counts, int, float], Evidence], windows: Counts, tried: Flags, patterns: int
) -> tuple[Counts, Evidence]:
    """The rows that pass, each in the narrowest window that has nearly all of its excess."""
    family = Family(patterns * len(windows), LEVEL)
    limit = family.log_level
    rows, found = [np.zeros(0, np.int64)], [np.zeros(0, EVIDENCE)]
    for window, column in zip(windows.tolist(), tried.T, strict=True):
        evidence = test(np.flatnonzero(column), window, limit)
        rows.append(np.flatnonzero(column)[evidence["log_p"] <= limit])
        found.append(evidence[evidence["log_p"] <= limit])
    row, evidence, best = np.concatenate(rows), np.concatenate(found), np.full(len(tried), -np.inf)
    evidence["tests"] = family.size
    np.maximum.at(best, row, excess(evidence))
    good = np.flatnonzero(excess(evidence) >= NEARLY_AS_GOOD * best[row])
    passed, first = np.unique(row[good], return_index=True)
    return passed, evidence[good[first]]


def _parts(rule: Rule) -> list[Rule]:
    x, y = rule
    shorter = [(x[:i] + x[i + 1 :], y) for i in range(len(x))]
    shorter += [(x, y[:i] + y[i + 1 :]) for i in range(len(y))]
    return [part for part in shorter if all(part)]


def _larger_rules(
    level: dict[Rule, np.void], links: dict[Rule, np.void], sizes: tuple[int, int]
) -> Iterator[Rule]:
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


def _productive_rules(
    chance: ShiftTest, xs: Counts, ys: Counts, span: int, gap: int, family: Family
) -> tuple[Counts, Evidence]:
    """The productive rules: those that pass, and beat each part of X in a binomial test."""
    span, limit = min(span, gap), family.log_level
    evidence = chance.follows(xs, ys, span, gap, limit)
    evidence["tests"] = family.size
    rows = np.flatnonzero(evidence["log_p"] <= limit)
    for column in range(xs.shape[1] if xs.shape[1] > 1 else 0):
        part = chance.follows(np.delete(xs[rows], column, axis=1), ys[rows], span, gap)
        rates = (part["hits"] + 0.5) / (part["trials"] + 1)
        tails = map(log_binomial, evidence["hits"][rows], evidence["trials"][rows], rates)
        rows = rows[np.fromiter(tails, float) <= limit]
    return rows, evidence[rows]
