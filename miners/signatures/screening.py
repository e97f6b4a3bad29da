"""The screen before the joint fit: which classes could be a source of each target?

A possible source is more frequent in some band of delays before the target than in the bands beyond
it, and than in the same band after the target. Each band is four times as wide as the last.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, pairwise
from math import log
from threading import Event
from typing import Any

import numpy as np

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.chance.meetings import count_meetings
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.chance.surrogates import Chance, Trials
from fourfold.miners.signatures.hawkes import MAX_EVENTS
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts, Flags, Floats
from fourfold.runtime.threads import in_threads

MAX_SOURCES = 40
"""One fit takes so many of the likeliest sources, which keeps it within a few seconds."""
_CHATTERS = 3
"""The dispersion of a class half of whose events are repeats."""
_CLEAR = Family().one_sided_z
"""The z-score of a test without any correction."""


def order_test(
    chance: Chance, source: EventStream, target: EventStream, low: int, high: int
) -> float:
    """The log p-value of the target's bursts beginning after a source more often than before."""
    after, before = Trials.of(source, low + 1, high), Trials.of(source, -high, -low - 1)
    return chance.order(after, before, chance.streams.without_chatter(target, high), counted=True)


class SourceScreen:
    """``reaches`` has the log, and perhaps the one with neighbours. ``edges`` are the fit's."""

    def __init__(self, reaches: Sequence[ClassStreams], edges: Counts) -> None:
        self._streams, self._reaches = reaches[0], reaches
        self._bands = [0, *edges[:0:-2][::-1].tolist(), *(x * int(edges[-1]) for x in (4, 16))]
        self.associated = 0
        """How many of the pairs so far meet in some band beyond chance, in either order."""
        classes = range(len(self._streams.log.classes))
        self._clumping = np.array([self._dispersions(self._streams[x]) for x in classes])
        self._onsets: tuple[Flags, ClassStreams] | None = None
        """If a class chatters much, the log without chatter, where its links stand out."""
        if self._clumping.max(initial=0) > _CHATTERS:
            streams = self._streams
            soon = np.array([streams.mean_gap(streams[x]) / 8 for x in classes])
            kept = streams.pauses > soon[streams.log.codes]
            self._onsets = kept, ClassStreams(streams.log.subset(kept))

    def likely(self, targets: Mapping[int, Counts]) -> Iterator[tuple[int, list[int]]]:
        """The possible sources of each target that has any. A target is given with its rows."""
        streams, labels = self._streams, np.full(len(self._streams.log), -1)
        for i, rows in enumerate(targets.values()):
            labels[rows] = i
        own = [streams.events[x] for x in targets.values()]
        clumping = np.array(list(map(self._dispersions, own))), self._clumping
        found = [self._z_scores(x, labels, *clumping) for x in self._reaches]
        if self._onsets:
            (kept, calm), ones = self._onsets, map(np.ones_like, clumping)
            found.append(self._z_scores(calm, np.where(kept, labels, -1), *ones))
        scores, bands, met = map(np.array, zip(*found, strict=True))
        self.associated += 2 * int(met.any(axis=0).sum())  # Each was seen from one side only.

        chance = streams.log.derived(Chance)

        def is_ordered(i: int, source: int) -> bool:
            """By blocks of time, since two bursts that meet once make many pairs."""
            return any(
                order_test(chance, reach[source], own[i], *band) <= log(2 * ALPHA)
                for reach, bits in zip(cycle(self._reaches), bands[:, i, source].tolist())
                for k, band in enumerate(pairwise(self._bands))
                if bits >> k & 1
            )

        for i, (code, row) in enumerate(zip(targets, scores.max(axis=0), strict=True)):
            likely = np.flatnonzero(row > Family(len(row)).one_sided_z)
            likely = likely[np.argsort(-row[likely], kind="stable")][: MAX_SOURCES + 1].tolist()
            if ordered := [x for x in likely if x != code and is_ordered(i, x)]:
                yield code, ordered[:MAX_SOURCES]

    def _z_scores(
        self, sources: ClassStreams, labels: Counts, clumping: Floats, theirs: Floats
    ) -> tuple[Floats, Counts, Flags]:
        """By target and source, the z-score of the clearest band, and a bit for each clear one.

        The last says whether the two meet beyond chance, counting both sides of the target.
        """
        trials, labels = self._streams.events[labels >= 0], labels[labels >= 0]
        edges, ages = self._bands, trials.ticks - self._streams.begins[trials.sequence]
        inverse = 1 / np.bincount(labels)[:, None] + 1 / self._streams.log.counts.clip(1)

        def band(k: int, stop: Event) -> tuple[Any, ...]:
            low, high = edges[k], edges[k + 1]
            count = partial(count_meetings, sources, trials, labels, most=2**31 // MAX_EVENTS)
            time = np.bincount(labels, (ages - low).clip(0, high - low))[:, None]
            return count(-high, -low - 1), time, count(low + 1, high) if k + 3 < len(edges) else 0

        best, bands = np.zeros(inverse.shape), list[tuple[Any, ...]]()
        places, met = np.zeros(best.shape, np.int64), np.zeros(best.shape, np.bool_)
        counted = in_threads("Screening pairs", band, range(len(edges) - 1))
        for k, own in enumerate(counted, -2):
            if len(bands := [*bands[-2:], own]) < 3:
                continue
            (seen, *beyond), (time, *later), (mirrored, *_) = zip(*bands, strict=True)
            i, j = pairs = np.nonzero(seen > mirrored)
            seen, mirrored = seen[pairs], mirrored[pairs]
            expected = sum(1.0 * x[pairs] for x in beyond) * (time / (sum(later) + 1))[i, 0]
            scale = clumping[i, k] * theirs[j, k]
            is_ordered = _z_score(seen, mirrored, 2 * scale) > _CLEAR
            # Near the ends of a sequence, the bands hold different events.
            scale += expected * min(1, edges[k + 3] / edges[-2]) * inverse[pairs]
            scores = _z_score(seen, expected, scale) * is_ordered
            places[pairs] |= (scores > _CLEAR).astype(np.int64) << k
            best[pairs] = np.maximum(scores, best[pairs])
            met[pairs] |= _z_score(seen + 1.0 * mirrored, 2 * expected, scale) > _CLEAR
        return best, places, met

    def _dispersions(self, events: EventStream) -> Floats:
        """By band, the factor by which some events' chatter raises the variance of a count."""
        gaps, soon = events.gaps()[:-1], self._streams.mean_gap(events) / 8
        repeats = np.searchsorted(np.sort(gaps[gaps <= soon]), np.diff(self._bands), "right")
        return (len(events) + repeats + 1.0) / (len(events) - repeats + 1)


def _z_score(seen: Floats, expected: Floats, dispersion: Floats) -> Floats:
    """That of some counts, by Anscombe's transform."""
    scores: Floats = np.sqrt(seen / dispersion + 3 / 8) - np.sqrt(expected / dispersion + 3 / 8)
    return 2 * scores
