"""A question put to a log: its episodes or rules, and the evidence on each against chance."""

from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.episodes.chance import EVIDENCE, Chance, Evidence, excess
from fourfold.miners.episodes.emdo import MAX_SIDES, Distinct, Rules, emdo_rules
from fourfold.miners.episodes.levels import MAX_EPISODES, Episodes, find, frequent_sets, padded
from fourfold.miners.episodes.packing import Packing
from fourfold.miners.episodes.settings import USUAL_SIZE, EpisodeSettings
from fourfold.miners.episodes.significance import Tested, passing_episodes, passing_rules
from fourfold.miners.episodes.timeline import FOR_EVER, Timeline
from fourfold.miners.episodes.windows import Windows
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Counts, Flags, distinct_rows, grouped

_LARGEST_TESTED = 12


class _Search:
    """With a least support, every frequent pattern, tested only on demand. Without, the tested."""

    def __init__(self, log: Log, question: EpisodeSettings, threads: int | None = None) -> None:
        self.log, self.question, self.threads = log, question, threads
        self.timeline = Timeline.of(log)
        self.chance = Chance(log, self.timeline, threads)
        self.span, self.gap = (
            FOR_EVER if x is None else log.to_ticks(x) for x in (question.span, question.gap)
        )
        usual = FOR_EVER if question.min_support else USUAL_SIZE
        self._max_size = question.max_size or usual
        self._tested_size = min(self._max_size, _LARGEST_TESTED)

    def _ticks(self, duration: float) -> Fraction:
        return Fraction(str(duration)) * self.log.per_unit

    def _thinned(self, frequent: Episodes) -> Episodes:
        if self.question.maximal:
            return frequent.maximal(self.question.min_support or 1)
        return frequent.closed() if self.question.closed else frequent

    def _distinct_sets(self, limit: int) -> Episodes:
        least, classes = self.question.min_support or 1, len(self.log.classes)
        counter = Distinct(self.timeline, self.span, least)
        return frequent_sets(counter, classes, least, self._max_size, limit, self.threads)

    def _counted(self, members: Counts, spans: Counts) -> Episodes:
        """EMDO's support of each episode within a span of its own."""
        bounds, sizes = np.zeros((len(members), 2), np.int64), (members >= 0).sum(axis=1)
        for rows in grouped(spans):
            counter = Distinct(self.timeline, int(spans[rows[0]]))
            for alike in (rows[x] for x in grouped(sizes[rows])):
                sets = np.ascontiguousarray(members[alike, : sizes[alike[0]]])
                bounds[alike] = counter.count(sets, np.full(len(sets), FOR_EVER))
        return Episodes(members, *bounds.T)

    def _noted(self, tested: Tested) -> Tested:
        if tested.stopped_at:
            progress.log.warning(
                "Patterns of more than %d events are too many to be tested against chance.",
                tested.stopped_at,
            )
        return tested


class EpisodeSearch(_Search):
    def __init__(self, log: Log, question: EpisodeSettings, threads: int | None = None) -> None:
        super().__init__(log, question, threads)
        self._step = None
        if question.width:
            self.span = min(ceil(self._ticks(question.width)) - 1, FOR_EVER)
            if question.method == "winepi":
                usual = Fraction(log.per_unit if question.width > 1 else 1)
                self._step = self._ticks(question.step) if question.step else usual
        if question.min_support:
            self._frequent = self._all_frequent(question.min_support)
            self.episodes = self._thinned(self._frequent)
        else:
            order = np.argsort(-excess(self.tested.evidence), kind="stable")
            self.episodes = self._counted(self.tested.xs, self.tested.evidence["window"]).take(
                order
            )

    @property
    def most_per_occurrence(self) -> int:
        """The greatest support that a single occurrence can give."""
        return ceil(self._ticks(self.question.width or 0) / self._step) if self._step else 1

    @cached_property
    def tested(self) -> Tested:
        if not self.question.min_support:
            return self._noted(passing_episodes(self.chance, self.span, self._tested_size))
        sets = _as_sets(self._frequent.members)
        return self._noted(
            passing_episodes(
                self.chance, self.span, self._tested_size, lambda rows: find(rows, sets) >= 0
            )
        )

    @cached_property
    def evidence(self) -> Evidence:
        """By episode. One that did not pass has no trials.

        A serial episode passes if its set does, and each of its steps does as a rule.
        """
        members = self.episodes.members
        rows = find(_as_sets(members), self.tested.xs)
        if self.question.serial and (rows >= 0).any():
            events = np.unique(self.tested.xs)
            steps = passing_rules(
                self.chance, self.span, self.span, (1, 1), lambda x: np.isin(x[:, 0], events)
            )
            for before, after in pairwise(members.T):
                step = find(np.column_stack((before, after)), np.hstack((steps.xs, steps.ys)))
                rows[(after >= 0) & (step < 0)] = -1
        return _looked_up(self.tested, rows)

    def _all_frequent(self, least: int) -> Episodes:
        if not self.question.width:
            return self._distinct_sets(MAX_EPISODES)
        windows = Windows(self.timeline, self._ticks(self.question.width), self._step)
        if self.question.serial:
            return windows.serial(least, self._max_size)
        classes = len(self.log.classes)
        return frequent_sets(windows, classes, least, self._max_size, threads=self.threads)


class RuleSearch(_Search):
    def __init__(self, log: Log, question: EpisodeSettings, threads: int | None = None) -> None:
        super().__init__(log, question, threads)
        confidence = question.min_confidence or Fraction(0)
        if question.min_support:
            thinned = question.closed or question.maximal
            self._frequent = self._distinct_sets(MAX_EPISODES if thinned else MAX_SIDES)
            sides = self._thinned(self._frequent)
            self.rules = emdo_rules(self.timeline, sides, confidence, self.span, self.gap, threads)
        else:
            rules = self._counted_rules()
            needed = [ceil(confidence * x) for x in rules.sides.lower[rules.antecedents].tolist()]
            order = np.argsort(-excess(self.tested.evidence), kind="stable")
            self._kept: Codes = order[(rules.upper >= needed)[order]]
            self.rules = rules.take(self._kept)

    @cached_property
    def tested(self) -> Tested:
        def frequent(rows: Counts) -> Flags:
            return find(rows, self._frequent.members) >= 0

        size, limits = self._tested_size, (self.chance, self.span, self.gap)
        if self.question.min_support:
            return self._noted(passing_rules(*limits, (size, size), frequent))
        return self._noted(passing_rules(*limits, (size, 1)))

    @cached_property
    def evidence(self) -> Evidence:
        """By rule. One that did not pass has no trials."""
        if not self.question.min_support:
            return self.tested.evidence[self._kept]
        rules, tested = self.rules, self.tested
        passed = np.column_stack([find(x, rules.sides.members) for x in (tested.xs, tested.ys)])
        return _looked_up(
            tested, find(np.column_stack((rules.antecedents, rules.consequents)), passed)
        )

    def _counted_rules(self) -> Rules:
        """The tested rules with their supports, each within its own gap and span."""
        xs, ys, gaps = self.tested.xs, self.tested.ys, self.tested.evidence["window"]
        spans, bounds = gaps.clip(max=self.span), np.zeros((len(xs), 2), np.int64)
        for rows in grouped(gaps):
            packing = Packing(self.timeline, int(spans[rows[0]]), int(gaps[rows[0]]))
            bounds[rows] = packing.bounds(xs[rows], np.zeros(len(rows), np.int64), ys[rows])
        members = np.concatenate((xs, padded(ys, xs.shape[1])))
        sides, which = distinct_rows(np.column_stack((np.tile(spans, 2), members)))
        counted = self._counted(sides[:, 1:], sides[:, 0])
        return Rules(counted, which[: len(xs)], which[len(xs) :], *bounds.T)


def _as_sets(members: Counts) -> Counts:
    """Serial episodes with their events in the order of a parallel one."""
    return np.sort(members.view(np.uint64), axis=1).view(np.int64)


def _looked_up(tested: Tested, rows: Counts) -> Evidence:
    return np.append(tested.evidence, np.zeros(1, EVIDENCE))[rows]
