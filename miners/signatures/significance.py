"""The default method: relations that pass a sign test of order and a test against surrogates."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from math import ceil, floor, inf, log, log10, sqrt
from threading import Event
from typing import NamedTuple

import numpy as np

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.chance.flood_controls import FloodControls, has_common_floods
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.chance.surrogates import Surrogates, Trials
from fourfold.miners.signatures.direct import direct_sources
from fourfold.miners.signatures.model import Relation, TimedLink
from fourfold.miners.signatures.rates import chance_of, followed
from fourfold.miners.signatures.screening import SourceScreen
from fourfold.miners.signatures.stochastic import kl_divergence
from fourfold.miners.statistics.exact import log_sign_tests
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.threads import in_threads

_REACH = 4
"""A fitted window may be so many times the tested one, which often holds only the first delays."""
_FEWEST_WINDOWS = 10
"""The source of a late test must occur in so many windows. With fewer, the test may only show that
one class fell out of use as another came in."""


class _PairTest(NamedTuple):
    """One pair in one window, and the p-value of its latest test."""

    log_p: float
    source: int
    target: int
    window: int
    z_score: float
    """The z-score of after against before, in this window alone."""
    start: int = 0
    """Above 0 for a *late test*, on the later half of the window, for a source with no bursts."""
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
    surrogates of it. Each test keeps a false discovery rate of 5% over all pairs and windows, so a
    log without any relation gives one with a chance of about 5% at most.
    """

    def __init__(self, streams: ClassStreams, threads: int | None = None) -> None:
        self._streams, self._screen, self._threads = streams, SourceScreen(streams), threads
        self._surrogates = streams.log.derived(Surrogates)
        self._controls = lru_cache(4)(partial(FloodControls, streams))
        self._has_floods = cache(lambda window: has_common_floods(streams, [window]))

    def into(self, targets: Sequence[int]) -> list[Relation]:
        """The significant relations into some classes, with their windows fitted."""
        counts = self._streams.log.counts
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
        for test in sorted(both, key=lambda x: (x.start > 0, -x.z_score)):
            if not (test.start and test.target in passed.get(test.source, ())):
                passed[test.target].setdefault(test.source, test)

        def fit(target: int, stop: Event) -> list[Relation]:
            found = list(filter(None, map(self._relation, passed[target].values())))
            return direct_sources(self._streams, target, found)

        fitted = in_threads("Fitting windows", fit, sorted(passed), self._threads)
        return [relation for own in fitted for relation in own]

    def _test_order(self, code: int, stop: Event) -> _TargetTests:
        """The sign tests on one target that are significant before correction."""
        screen, target = self._screen, self._streams[code]
        near, z_score, late_z_score = screen.sweep(target)
        near[code], late_z_score[code] = False, 0
        windows = 2 ** np.array(screen.levels, np.int64)

        def significant(sources: Counts, k: Counts, log_p: Floats, late: bool) -> list[_PairTest]:
            scores = (late_z_score if late else z_score)[sources, k]
            rows = zip(
                *(x[log_p <= log(ALPHA)].tolist() for x in (log_p, sources, windows[k], scores)),
                strict=True,
            )
            return [_PairTest(p, x, code, w, z, w // 2 * late) for p, x, w, z in rows]

        # The screen's z-scores only spare the exact tests that could hardly pass.
        sources = np.flatnonzero((near & (z_score > 1)).any(axis=1))
        ayes, noes = screen.votes(sources, target)
        rows, k = np.nonzero(near[sources] & (ayes > noes))
        tests = significant(sources[rows], k, log_sign_tests(ayes[rows, k], noes[rows, k]), False)
        sources, k = map(np.ascontiguousarray, np.nonzero(late_z_score > 3))
        late = log_sign_tests(*screen.late_votes(sources, windows[k], target))
        return _TargetTests(int(near.sum()), tests, significant(sources, k, late, True))

    def _burst_starts(self, test: _PairTest) -> EventStream:
        """The first events of the source's bursts. A late test takes shorter bursts."""
        return self._streams[test.source].bursts(test.window // (16 if test.start else 1))[0]

    def _test_against_chance(self, test: _PairTest, stop: Event) -> _PairTest:
        firsts, target = self._burst_starts(test), self._streams[test.target]
        trials = Trials.of(firsts, test.start + 1, test.window)
        chance = self._surrogates.chance(trials, target, [test.source, test.target])
        log_p = chance.log_p(trials.hits(target))
        return test._replace(log_p=log_p, chance=chance.smoothed, earlier_log_p=test.log_p)

    def _relation(self, test: _PairTest) -> Relation | None:
        """The relation, fitted around the window in which its order is clearest.

        None if chance does as well in the fitted window, as with two classes on one timetable.
        """
        streams, names = self._streams, self._streams.log.classes
        firsts, target = self._burst_starts(test), streams[test.target]
        windows = EventStream(firsts.sequence, firsts.ticks // test.window).gaps()[:-1]
        if test.start and np.count_nonzero(windows) < _FEWEST_WINDOWS:
            return None
        skipped = test.start // 2
        delays = target.delay_after(firsts, skipped + 1) - skipped
        rate = -log(1 - test.chance) / (test.window - test.start)
        low, high = (x + skipped for x in fit_window(delays, test.window - skipped, rate))
        link = TimedLink(
            names[test.source], names[test.target], *round_outwards(low, high, streams.log.per_unit)
        )
        hits, chance = followed(streams, firsts, link), chance_of(streams, firsts, link)
        if chance.log_p(hits) > log(ALPHA):
            return None
        events = streams[test.source]  # The listed rates are those of all events, not of bursts.
        if followed(streams, events, link).mean() <= chance_of(streams, events, link).rate:
            return None
        # In a flood of all classes, one that chatters for longer seems to follow the others.
        controls = self._controls(test.window) if self._has_floods(test.window) else None
        if controls and controls.log_p(test.source, test.target, 1)[0] > log(ALPHA):
            return None
        share = float(hits.mean())
        return Relation(
            **vars(link),
            probability=share,
            information=float(kl_divergence(np.array(share), np.array(chance.smoothed))),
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
    chance, on a logarithmic scale. The rates are hazards: only the first target of a burst counts.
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
    # Where nothing comes by chance, drop outliers: delays beyond twice the ninth decile.
    most = np.repeat(seen[first : last + 1], counts[first : last + 1])
    return int(seen[first]), int(most[most <= 2 * most[len(most) * 9 // 10]][-1])


def round_outwards(low: int, high: int, per_unit: int) -> tuple[float, float]:
    """The bounds, widened to about a twentieth of the window, so that none is one event's delay."""
    usual = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400]
    fine = max(high - low, high / 5) / 15
    steps = [x * per_unit for x in usual] + [10 ** floor(log10(max(1, min(fine, per_unit))))]
    step = max(x for x in steps if x <= max(fine, 1))
    return floor(low / step) * step / per_unit, ceil(high / step) * step / per_unit
