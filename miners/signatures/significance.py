"""The default method: relations that stand out from chance, with windows fitted to them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from math import ceil, floor, inf, log, log10, sqrt
from threading import Event
from typing import NamedTuple

import numpy as np

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.chance.copies import Chance, Trials
from fourfold.miners.chance.crowds import Crowds, is_crowded
from fourfold.miners.chance.tracks import Track, Tracks
from fourfold.miners.signatures.direct import direct_sources
from fourfold.miners.signatures.model import Relation, TimedLink
from fourfold.miners.signatures.rates import luck_of
from fourfold.miners.signatures.screening import SourceScreen
from fourfold.miners.signatures.stochastic import kl_divergence
from fourfold.miners.statistics.exact import log_sign_tests
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.threads import in_threads

_REACH = 4
"""How many tested windows a fitted one may extend to."""
_FEWEST_WINDOWS = 10
"""A late test's source must occur in so many. Else it only says that one life follows another."""


class _PairTest(NamedTuple):
    """One pair in one window, and the p-value of its latest test."""

    log_p: float
    source: int
    target: int
    window: int
    lead: float
    """How clearly the target comes after, and not before, in this very window."""
    start: int = 0
    """Above 0 for a late test, which leaves out the first half of its window."""
    chance: float = 0.0
    earlier_log_p: float = -inf
    raw_log_p: float = -inf
    """The weakest of its tests so far, before any correction."""


class _TargetTests(NamedTuple):
    family: int
    tests: list[_PairTest]
    late: list[_PairTest]


class RelationFinder:
    """Finds the relations into some classes.

    The target must come after the source more often than before it, and more often than after
    shifted copies of it. Each test keeps a false discovery rate of 5% over all pairs and windows,
    so a log without any relation gives one with a chance of about 5% at most.
    """

    def __init__(self, tracks: Tracks, threads: int | None = None) -> None:
        self._tracks, self._screen, self._threads = tracks, SourceScreen(tracks), threads
        self._chance, self._crowds = tracks.log.derived(Chance), lru_cache(4)(self._crowds_within)
        self._is_crowded = cache(lambda window: is_crowded(tracks, [window]))

    def into(self, targets: Sequence[int]) -> list[Relation]:
        """The significant relations into some classes, with their windows fitted."""
        counts = self._tracks.log.counts
        targets = [x for x in targets if counts[x]]
        everything = (int(np.count_nonzero(counts)) - 1) * len(targets) * len(self._screen.levels)
        screened = list(in_threads("Testing pairs", self._test_order, targets, self._threads))
        ordered = _benjamini_hochberg(
            [x for own in screened for x in own.tests], sum(x.family for x in screened)
        )
        # A late test is for pairs that the others miss, and has a tenth of their level to itself.
        late = Family(everything).times(10)
        ordered += [
            x._replace(log_p=late.adjusted_log(x.log_p), raw_log_p=x.log_p)
            for own in screened
            for x in own.late
            if x.log_p <= late.log_level
        ]
        passed: dict[int, dict[int, _PairTest]] = defaultdict(dict)
        retested = in_threads(
            "Testing against chance", self._test_against_chance, ordered, self._threads
        )
        both = _benjamini_hochberg(list(retested), everything)
        for test in sorted(both, key=lambda x: (x.start > 0, -x.lead)):
            if not (test.start and test.target in passed.get(test.source, ())):
                passed[test.target].setdefault(test.source, test)

        def fit(target: int, stop: Event) -> list[Relation]:
            found = list(filter(None, map(self._relation, passed[target].values())))
            return direct_sources(self._tracks, target, found)

        fitted = in_threads("Fitting windows", fit, sorted(passed), self._threads)
        return [relation for own in fitted for relation in own]

    def _test_order(self, code: int, stop: Event) -> _TargetTests:
        """The sign tests on one target that have a hope to pass."""
        screen, target = self._screen, self._tracks[code]
        near, lead, late_lead = screen.sweep(target)
        near[code], late_lead[code] = False, 0
        windows = 2 ** np.array(screen.levels, np.int64)

        def hopeful(sources: Counts, k: Counts, log_p: Floats, late: bool) -> list[_PairTest]:
            leads = (late_lead if late else lead)[sources, k]
            rows = zip(
                *(x[log_p <= log(ALPHA)].tolist() for x in (log_p, sources, windows[k], leads)),
                strict=True,
            )
            return [_PairTest(p, x, code, w, z, w // 2 * late) for p, x, w, z in rows]

        sources = np.flatnonzero((near & (lead > 1)).any(axis=1))
        ayes, noes = screen.votes(sources, target)
        rows, k = np.nonzero(near[sources] & (ayes > noes))
        tests = hopeful(sources[rows], k, log_sign_tests(ayes[rows, k], noes[rows, k]), False)
        sources, k = map(np.ascontiguousarray, np.nonzero(late_lead > 3))
        late = log_sign_tests(*screen.late_votes(sources, windows[k], target))
        return _TargetTests(int(near.sum()), tests, hopeful(sources, k, late, True))

    def _burst_starts(self, test: _PairTest) -> Track:
        """The first events of the source's bursts. A late test's source never rests for long."""
        return self._tracks[test.source].bursts(test.window // (16 if test.start else 1))[0]

    def _test_against_chance(self, test: _PairTest, stop: Event) -> _PairTest:
        firsts, target = self._burst_starts(test), self._tracks[test.target]
        hits = int(np.count_nonzero(target.within(firsts, test.start + 1, test.window)))
        trials = Trials.of(firsts, test.start + 1, test.window)
        luck = self._chance.luck(trials, target, [test.source, test.target])
        log_p, chance = luck.log_p(hits, len(firsts)), (luck.hits + 0.5) / (luck.copies + 1)
        return test._replace(log_p=log_p, chance=chance, earlier_log_p=test.log_p)

    def _crowds_within(self, window: int) -> Crowds | None:
        """In a flood of all classes, one that chatters for longer seems to follow the others."""
        return Crowds(self._tracks, window) if self._is_crowded(window) else None

    def _relation(self, test: _PairTest) -> Relation | None:
        """The relation, fitted around the window in which its order is clearest.

        None if chance does as well in the fitted window, as with two classes that keep their hours.
        """
        tracks, names = self._tracks, self._tracks.log.classes
        firsts, target = self._burst_starts(test), tracks[test.target]
        windows = Track(firsts.sequence, firsts.ticks // test.window).gaps()[:-1]
        if test.start and np.count_nonzero(windows) < _FEWEST_WINDOWS:
            return None
        skipped = test.start // 2
        delays = target.delay_after(firsts, skipped + 1) - skipped
        rate = -log(1 - test.chance) / (test.window - test.start)
        low, high = (x + skipped for x in fit_window(delays, test.window - skipped, rate))
        link = TimedLink(
            names[test.source], names[test.target], *round_outwards(low, high, tracks.log.per_unit)
        )
        low, high = link.window(tracks.log)
        hits = int(np.count_nonzero(target.within(firsts, low, high)))
        luck, events = luck_of(self._chance, firsts, link), tracks[test.source]
        if luck.log_p(hits, len(firsts)) > log(ALPHA):
            return None
        # The rates that are listed are those of all events, not of bursts.
        if (
            np.mean(target.within(events, low, high) > 0)
            <= luck_of(self._chance, events, link).rate
        ):
            return None
        crowds = self._crowds(test.window)
        if crowds and crowds.log_p(test.source, test.target, 1)[0] > log(ALPHA):
            return None
        share = hits / len(firsts)
        return Relation(
            **vars(link),
            probability=share,
            information=float(
                kl_divergence(np.array(share), np.array((luck.hits + 0.5) / (luck.copies + 1)))
            ),
            weight=-test.log_p,
            log_p=test.raw_log_p,
            adjusted_log_p=max(test.log_p, test.earlier_log_p),
        )


def _benjamini_hochberg(tests: list[_PairTest], family: int) -> list[_PairTest]:
    """The tests that pass Benjamini and Hochberg's procedure, best first, and adjusted."""
    tests = sorted(tests)
    adjusted = Family(family).step_up(np.array([x.log_p for x in tests])).tolist()
    return [
        x._replace(log_p=log_p, raw_log_p=max(x.raw_log_p, x.log_p))
        for x, log_p in zip(tests, adjusted, strict=True)
        if log_p <= log(ALPHA)
    ]


def fit_window(delays: Counts, window: int, chance_rate: float) -> tuple[int, int]:
    """The least and greatest delay of a relation.

    Between them the target comes at a rate nearer to its rate in the tested window than to that of
    chance, on a logarithmic scale. A burst waits until its first target.
    """
    seen, counts = np.unique(delays[delays <= _REACH * window], return_counts=True)
    waiting = len(delays) - np.cumsum(counts) + counts
    exposure = np.cumsum(np.diff(seen, prepend=0) * waiting.astype(np.float64))
    inside = counts[seen <= window].sum() / np.minimum(delays, window).sum(dtype=np.float64)
    threshold = sqrt(inside * min(inside, chance_rate))
    gain = np.cumsum(counts) - threshold * exposure
    ahead = gain - counts + threshold * waiting
    last = int(np.argmax(gain - np.minimum.accumulate(ahead)))
    first = int(np.argmin(ahead[: last + 1]))
    # Where nothing comes by chance, a few stragglers would still make the window useless.
    most = np.repeat(seen[first : last + 1], counts[first : last + 1])
    return int(seen[first]), int(most[most <= 2 * most[len(most) * 9 // 10]][-1])


def round_outwards(low: int, high: int, per_unit: int) -> tuple[float, float]:
    """The bounds, widened to about a twentieth of the window, so that none is one event's delay."""
    usual = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400]
    fine = max(high - low, high / 5) / 15
    steps = [x * per_unit for x in usual] + [10 ** floor(log10(max(1, min(fine, per_unit))))]
    step = max(x for x in steps if x <= max(fine, 1))
    return floor(low / step) * step / per_unit, ceil(high / step) * step / per_unit
