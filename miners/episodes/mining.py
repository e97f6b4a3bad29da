"""The search for the episodes or episode rules of a log, each with its test against chance."""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np

from fourfold.inputs.logs.durations import require_seconds
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import INFINITE
from fourfold.miners.episodes.chance import EVIDENCE, EpisodeTester, Evidence, excess
from fourfold.miners.episodes.emdo import MAX_SIDES, EpisodeRuleSet, distinct_counter, emdo_rules
from fourfold.miners.episodes.levels import (
    MAX_EPISODES,
    EpisodeSet,
    find_rows,
    frequent_sets,
    pad_rows,
)
from fourfold.miners.episodes.packing import PackingCounter
from fourfold.miners.episodes.settings import USUAL_SIZE, EpisodeSettings
from fourfold.miners.episodes.significance import (
    SignificantPatterns,
    significant_episodes,
    significant_rules,
)
from fourfold.miners.episodes.timeline import Timeline
from fourfold.miners.episodes.windows import WindowCounter
from fourfold.runtime.arrays import Codes, Counts, distinct_rows, grouped


class _LogSearch(ABC):
    """What the searches for episodes and for rules share.

    With a least support they list every frequent pattern, and test against chance only on demand.
    Without one they list the patterns that pass the test.
    """

    def __init__(self, log: Log, question: EpisodeSettings) -> None:
        self.log, self.question = log, question
        for duration in (question.span, question.gap, question.width, question.step):
            require_seconds(duration, log.in_seconds or not len(log))
        self.timeline = Timeline.of(log)
        self.chance = EpisodeTester(log)
        self.span, self.gap = (
            INFINITE if x is None else log.to_ticks(x) for x in (question.span, question.gap)
        )
        usual = INFINITE if question.min_support else USUAL_SIZE
        self._max_size = question.max_size or usual

    @cached_property
    @abstractmethod
    def evidence(self) -> Evidence:
        """By episode or rule, its test against chance. One that did not pass has no trials."""

    def __getstate__(self) -> dict[str, object]:
        """The results with their tests, which are most of the work, and without the events."""
        state = {"evidence": self.evidence, **vars(self)}
        return {x: y for x, y in state.items() if x not in ("timeline", "chance")}

    def _ticks(self, duration: float) -> Fraction:
        return Fraction(str(duration)) * self.log.per_unit

    def _closed_or_maximal(self, frequent: EpisodeSet) -> EpisodeSet:
        if self.question.maximal:
            return frequent.maximal(self.question.min_support or 1)
        return frequent.closed() if self.question.closed else frequent

    def _distinct_sets(self, limit: int) -> EpisodeSet:
        least, classes = self.question.min_support or 1, len(self.log.classes)
        counter = distinct_counter(self.timeline, self.span, least)
        return frequent_sets(counter, classes, least, self._max_size, limit)

    def _count_supports(self, members: Counts, spans: Counts) -> EpisodeSet:
        """EMDO's support of each episode within a span of its own."""
        bounds, sizes = np.zeros((len(members), 2), np.int64), (members >= 0).sum(axis=1)
        for rows in grouped(spans):
            counter = distinct_counter(self.timeline, int(spans[rows[0]]))
            for alike in (rows[x] for x in grouped(sizes[rows])):
                sets = np.ascontiguousarray(members[alike, : sizes[alike[0]]])
                bounds[alike] = counter.count(sets, np.full(len(sets), INFINITE))
        return EpisodeSet(members, *bounds.T)


class EpisodeSearch(_LogSearch):
    """The episodes that answer a question, by EMDO, WINEPI or MINEPI."""

    def __init__(self, log: Log, question: EpisodeSettings) -> None:
        super().__init__(log, question)
        self._step = None
        if question.width:
            self.span = min(ceil(self._ticks(question.width)) - 1, INFINITE)
            if question.method == "winepi":
                usual = Fraction(log.per_unit if question.width > 1 else 1)
                self._step = self._ticks(question.step) if question.step else usual
        if question.min_support:
            self._frequent = self._all_frequent(question.min_support)
            self.episodes = self._closed_or_maximal(self._frequent)
        else:
            order = np.argsort(-excess(self.tested.evidence), kind="stable")
            counted = self._count_supports(self.tested.xs, self.tested.evidence["window"])
            self.episodes = counted.take(order)

    @property
    def most_per_occurrence(self) -> int:
        """The greatest support that a single occurrence can give."""
        return ceil(self._ticks(self.question.width or 0) / self._step) if self._step else 1

    @cached_property
    def tested(self) -> SignificantPatterns:
        frequent = _as_sets(self._frequent.members) if self.question.min_support else None
        return significant_episodes(self.chance, self.span, self._max_size, frequent)

    @cached_property
    def evidence(self) -> Evidence:
        """A serial episode passes if its set does, and each of its steps does as a rule."""
        members = self.episodes.members
        rows = find_rows(_as_sets(members), self.tested.xs)
        if self.question.serial and (rows >= 0).any():
            events = np.unique(self.tested.xs)[:, None]
            steps = significant_rules(self.chance, self.span, self.span, (1, 1), events)
            for before, after in pairwise(members.T):
                step = find_rows(np.column_stack((before, after)), np.hstack((steps.xs, steps.ys)))
                rows[(after >= 0) & (step < 0)] = -1
        return _evidence_at(self.tested, rows)

    def _all_frequent(self, least: int) -> EpisodeSet:
        if not self.question.width:
            return self._distinct_sets(MAX_EPISODES)
        windows = WindowCounter(self.timeline, self._ticks(self.question.width), self._step)
        if self.question.serial:
            return windows.serial(least, self._max_size)
        classes = len(self.log.classes)
        return frequent_sets(windows, classes, least, self._max_size)


class EpisodeRuleSearch(_LogSearch):
    """The episode rules that answer a question, by EMDO-Rules."""

    def __init__(self, log: Log, question: EpisodeSettings) -> None:
        super().__init__(log, question)
        confidence = question.min_confidence or Fraction(0)
        if question.min_support:
            thinned = question.closed or question.maximal
            self._frequent = self._distinct_sets(MAX_EPISODES if thinned else MAX_SIDES)
            sides = self._closed_or_maximal(self._frequent)
            self.rules = emdo_rules(self.timeline, sides, confidence, self.span, self.gap)
        else:
            rules = self._count_rule_supports()
            needed = [ceil(confidence * x) for x in rules.sides.lower[rules.antecedents].tolist()]
            order = np.argsort(-excess(self.tested.evidence), kind="stable")
            self._kept: Codes = order[(rules.upper >= needed)[order]]
            self.rules = rules.take(self._kept)

    @cached_property
    def tested(self) -> SignificantPatterns:
        size, limits = self._max_size, (self.chance, self.span, self.gap)
        if self.question.min_support:
            return significant_rules(*limits, (size, size), self._frequent.members)
        return significant_rules(*limits, (size, 1))

    @cached_property
    def evidence(self) -> Evidence:
        if not self.question.min_support:
            return self.tested.evidence[self._kept]
        rules, tested = self.rules, self.tested
        passed = np.column_stack(
            [find_rows(x, rules.sides.members) for x in (tested.xs, tested.ys)]
        )
        return _evidence_at(
            tested, find_rows(np.column_stack((rules.antecedents, rules.consequents)), passed)
        )

    def _count_rule_supports(self) -> EpisodeRuleSet:
        """The tested rules with their supports, each within its own gap and span."""
        xs, ys, gaps = self.tested.xs, self.tested.ys, self.tested.evidence["window"]
        spans, bounds = gaps.clip(max=self.span), np.zeros((len(xs), 2), np.int64)
        for rows in grouped(gaps):
            packing = PackingCounter(self.timeline, int(spans[rows[0]]), int(gaps[rows[0]]))
            bounds[rows] = packing.bounds(xs[rows], 0, ys[rows])
        members = np.concatenate((xs, pad_rows(ys, xs.shape[1])))
        sides, which = distinct_rows(np.column_stack((np.tile(spans, 2), members)))
        counted = self._count_supports(sides[:, 1:], sides[:, 0])
        return EpisodeRuleSet(counted, which[: len(xs)], which[len(xs) :], *bounds.T)


def _as_sets(members: Counts) -> Counts:
    """Serial episodes with their events in the order of a parallel one."""
    return np.sort(members.view(np.uint64), axis=1).view(np.int64)


def _evidence_at(tested: SignificantPatterns, rows: Counts) -> Evidence:
    """The evidence at some rows, with zeros where the row is -1."""
    return np.append(tested.evidence, np.zeros(1, EVIDENCE))[rows]
