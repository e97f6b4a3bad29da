"""The default method: links that the joint fit cannot do without, and that beat chance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, floor, log, log10

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.chance.meetings import in_parts
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.chance.surrogates import Chance, Trials
from fourfold.miners.signatures.hawkes import ACTIVITY, MAX_EVENTS, HawkesFit, Source, Window
from fourfold.miners.signatures.model import Relation
from fourfold.miners.signatures.screening import SourceScreen, order_test
from fourfold.miners.signatures.stochastic import kl_divergence
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts
from fourfold.runtime.threads import in_threads

_MOST_ACTIVITY = 10**6
"""The activity of all classes is an even sample of so many events, as more are slow to search."""


class LinkFinder:
    """Finds the links into some classes, at a false discovery rate of 5% over all pairs.

    A link must be needed by the joint fit, beat chance, and show its order. ``near`` is the log in
    which each event also stands on the neighbours of its device. A class is a target only after its
    ``quiet`` time.
    """

    def __init__(
        self,
        streams: ClassStreams,
        near: ClassStreams | None = None,
        quiet: Callable[[int], float] = lambda _: 0.0,
        indirect: bool = True,
    ) -> None:
        self._streams, self._quiet = streams, quiet
        self._reaches, self._chance = (
            list(dict.fromkeys([streams, near or streams])),
            streams.log.derived(Chance),
        )
        (shortest, longest), grid = self._reaches[-1].delays, streams.grid
        levels = range((shortest // grid).bit_length() - 1, (longest // grid).bit_length() + 1)
        self._sure = Family(len(streams.log.classes) ** 2).log_level
        self._edges = np.array([0, *(grid * 2**x for x in levels)])
        events = self._reaches[-1].events
        self._activity = events[np.arange(0, len(events), 1 + len(events) // _MOST_ACTIVITY)]
        self._relief, self._indirect = 0.0, indirect

    def into(self, targets: Sequence[int], corrected: bool = True) -> list[Relation]:
        """The links into some classes, and if ``indirect``, the relations that those explain.

        If they are not ``corrected`` for the number of pairs, they are only the likeliest.
        """
        counts = self._streams.log.counts
        codes = np.array([x for x in targets if counts[x] >= FEWEST], np.int64)
        parts = ({x: self._rows(x)[1] for x in y.tolist()} for y in in_parts(codes, len(counts)))
        screen = SourceScreen(self._reaches, self._edges)
        jobs = [x for part in parts for x in screen.likely(part)]
        family = Family(corrected * len(codes) * (int(np.count_nonzero(counts >= FEWEST)) - 1))
        # A confounder can only deceive where classes meet, so the guards' family is those pairs.
        self._relief = log(max(1, family.size / max(FEWEST, screen.associated)))
        # No greater p-value could pass, even if every pair that is left were a link.
        limit = min(log(ALPHA), family.log_level + log(max(1, sum(len(x[1]) for x in jobs))))
        fitted = in_threads("Fitting links", lambda x, _: self._fit(*x, limit), jobs)
        found = list(chain(*fitted))
        links = _passing([x for x in found if x.direct], family)
        pairs, linked = {(x.source, x.target) for x in links}, {x.target for x in links}
        rest = _passing([x for x in found if not x.direct], family)
        return links + [x for x in rest if x.target in linked and (x.source, x.target) not in pairs]

    def _rows(self, code: int) -> tuple[Counts, Counts]:
        """The positions in the log of a class's events as a target, and of a sample of them."""
        streams, quiet = self._streams, self._streams.log.to_ticks(self._quiet(code))
        rows = streams.rows_of(code)[streams[code].gaps()[:-1] > quiet]
        return rows, rows[:: ceil(len(rows) / MAX_EVENTS)]

    def _fit(self, code: int, likely: list[int], limit: float) -> list[Relation]:
        """The relations into one class that pass before any correction."""
        streams = self._streams
        whole, target = (streams.events[x] for x in self._rows(code))
        sources = {code: [whole, *(x[code] for x in self._reaches[1:])]}
        if 3 * streams.log.counts.max() < len(streams.log):  # Or it would stand for one class.
            sources[ACTIVITY] = [self._activity]
        for source in likely:
            sources[source], onsets = [x[source] for x in self._reaches], streams.onsets(source)
            if 2 * len(onsets) < len(streams[source]):  # It may be the burst that acts.
                sources[source].append(onsets)
        fit = HawkesFit(streams, code, target, sources, self._edges)
        needed = dict(fit.needed(limit))
        links = [y for x in needed.values() if (y := self._relation(x, code, whole, limit))]
        rest = (y for x, y in fit.alone.items() if links and self._indirect and x not in needed)
        return links + [y for x in rest if (y := self._relation(x, code, whole, limit))]

    def _relation(
        self, source: Source, code: int, target: EventStream, limit: float
    ) -> Relation | None:
        """A source in the first of its windows that is beyond doubt, or else in the clearest."""
        streams, tests = self._streams, dict[Window, float]()
        for window in {x[1:]: x for x in source.windows if x.gain}.values():
            if source.log_p <= limit and min(tests.values(), default=0) > self._sure:
                tests[window] = max(
                    source.log_p,
                    self._test(window, code, target, limit + self._relief) - self._relief,
                )
        if (log_p := min(tests.values(), default=0)) > limit:
            return None
        _, low, high, kernel = min(tests, key=tests.__getitem__)
        delays = target.delay_after(kernel.stream, low + 1)
        hits, earliest = delays[delays <= high], kernel.stream.until(target, -high - 1)
        inside = earliest < kernel.stream.until(target, -low - 1)
        longest = (target.ticks[inside] - kernel.stream.ticks[earliest[inside]]).max()
        share = len(hits) / len(delays)
        chance = self._chance.rate(kernel.stream, target, low + 1, high)
        return Relation(
            streams.log.classes[kernel.code],
            streams.log.classes[code],
            *round_outwards(int(hits.min()), int(longest), streams.log.per_unit),
            quiet=self._quiet(code),
            probability=share,
            information=float(kl_divergence(np.array(share), np.array(chance))),
            weight=-log_p,
            log_p=log_p,
            direct=source.share > 0,
            explains=source.share,
        )

    def _test(self, window: Window, code: int, target: EventStream, limit: float) -> float:
        """The log p-value of a window's order, and of its excess over chance.

        In a flood the test of order errs on the safe side, so it has twice the level. A chattering
        source's onsets tend to open floods, so those have a hundredth of that.
        """
        _, low, high, kernel = window
        every = max(kernel.stream, self._streams[kernel.code], key=len)
        log_p = order_test(self._chance, every, target, low, high) - log(2)
        if every is not kernel.stream:
            log_p = min(log_p, order_test(self._chance, kernel.stream, target, low, high) + log(50))
        if log_p > limit:
            return log_p
        source, target = (self._streams.without_chatter(x, high) for x in (kernel.stream, target))
        trials = Trials.of(source, low + 1, high)
        return max(log_p, self._chance.test(trials, target, [kernel.code, code], limit, True).log_p)


def _passing(relations: list[Relation], family: Family) -> list[Relation]:
    """Those that pass Benjamini and Hochberg's procedure, with their adjusted p-values.

    The best must also pass Bonferroni's at half the level, so that a log without links gives none.
    """
    if all(x.log_p is None or x.log_p > family.times(2).log_level for x in relations):
        return []
    adjusted = family.step_up(np.array([x.log_p for x in relations], np.float64)).tolist()
    pairs = zip(relations, adjusted, strict=True)
    return [replace(x, adjusted_log_p=y) for x, y in pairs if y <= log(ALPHA)]


def quiet_time(streams: ClassStreams, code: int) -> float:
    """The time without a class after which its next event is a new start. 0 if it has no bursts.

    It is the longest gap at which the class still recurs over three times as readily as in the
    long run. It is at most an eighth of the time between starts, so that few of them are lost.
    """
    own = streams[code]
    gaps, time = np.sort(own.gaps()[:-1]), streams.mean_gap(own) * len(own)
    edges = streams.grid * 2 ** np.arange(max(1, int(time / streams.grid).bit_length() - 3))
    later = len(gaps) - np.searchsorted(gaps, edges, "right")
    recurring = -np.diff(later, prepend=len(gaps))
    usual = later**2 * np.diff(edges, prepend=0).astype(np.float64) / max(1, time)
    is_short = np.logical_and.accumulate(8.0 * edges * later <= time)
    bursty = is_short & (recurring >= FEWEST + 3 * usual)
    if not bursty.any():
        return 0.0
    return round_outwards(0, int(edges[bursty][-1]), streams.log.per_unit)[1]


def round_outwards(low: int, high: int, per_unit: int) -> tuple[float, float]:
    """The bounds, widened to about a twentieth of the window, so that none is one event's delay."""
    usual = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400]
    fine = max(high - low, high / 5) / 15
    steps = [x * per_unit for x in usual] + [10 ** floor(log10(max(1, min(fine, per_unit))))]
    step = max(x for x in steps if x <= max(fine, 1))
    return floor(low / step) * step / per_unit, ceil(high / step) * step / per_unit
