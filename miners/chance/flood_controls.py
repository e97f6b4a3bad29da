"""Matched controls, for a log whose classes all grow busy together, as in alarm floods.

Two classes then meet often, though they have no more to do with each other than any two. So each
trial is compared with *controls*: onsets of unrelated classes, matched on their *activity*, which
is the number of classes that have an event nearby.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from fourfold.miners.chance.streams import INFINITE, ClassStreams, EventStream
from fourfold.miners.chance.surrogates import SHIFTS, ChanceRate, Trials, pooled, quasi_random
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

_FEWEST_CLASSES = 6
"""With fewer classes, a flood of all cannot be told from one episode."""
_SCALES = (1, 4, 16, 64)
"""Activity is counted within so many windows, since a flood may last far longer than one."""
_STRATA = np.unique((1.25 ** np.arange(50)).astype(np.int64))
"""The edges of the strata of activity. Each is a quarter above the last."""
_NEAREST = 300
"""Controls are among so many onsets on either side of the trial. More would leave its sequence
and season, and fewer would be shared by too many trials."""


class FloodControls:
    """Tests pairs of classes, in one window, against controls with the same activity."""

    def __init__(self, streams: ClassStreams, window: int) -> None:
        log, self._streams, self._window = streams.log, streams, window
        grouped = EventStream(log.codes * len(log.sequences) + log.sequence, log.ticks)[
            streams.order
        ]
        events = np.sort(streams.order[grouped.gaps()[:-1] > 2 * window])
        self._onsets, self._codes = streams.events[events], log.codes[events]
        self._strata = []
        for scale in _SCALES:
            activity, held = np.empty(len(log), np.int64), np.zeros(len(log.classes), np.int64)
            reach = min(scale * window, INFINITE)
            _count_classes(log.starts, log.ticks, log.codes, reach, held, activity)
            levels = np.searchsorted(_STRATA, activity[events], "right").astype(np.int8)
            order = np.argsort(levels, kind="stable")
            edges = np.searchsorted(levels[order], np.arange(len(_STRATA) + 2))
            self._strata.append((levels, order, np.argsort(order), edges))
        self._beside = lru_cache(64)(self._onsets_beside)

    def log_p(self, source: int, target: int, margin: float) -> tuple[float, float]:
        """Fisher's test that the target is near the source more often than near the controls.

        It gives the weakest result of all scales, and the controls' rate there.
        """
        rows = np.flatnonzero(self._codes == source)
        rows = rows[:: 1 + len(rows) // 2000]  # A sample, which bounds the time for a pair.
        (has_source, its_partners), (has_target, partners) = map(self._beside, (source, target))
        worst = -np.inf, 0.0
        for levels, order, places, edges in self._strata:
            first = np.maximum(edges[levels[rows]], places[rows] - _NEAREST)
            last = np.minimum(edges[levels[rows] + 1], places[rows] + _NEAREST)
            drawn = quasi_random(np.repeat(last - first, 2)).reshape(len(rows), -1)
            controls = order[first[:, None] + drawn]
            unrelated = ~(partners | its_partners)[self._codes[controls]]
            usable = unrelated & ~has_source[controls]
            usable |= unrelated & ~usable.any(axis=1, keepdims=True)  # In a flood of all classes.
            # Activity that only the pair and its partners make gives no control, and a rate of 0.
            chance = pooled((usable & has_target[controls]).sum(axis=1), usable.sum(axis=1).clip(1))
            # Trials share controls, and each control counts only once.
            distinct = len(np.unique(controls[usable])) + np.count_nonzero(~usable.any(axis=1))
            size = min(chance.size, int(distinct))
            chance = ChanceRate(chance.rate * size, size)
            worst = max(worst, (chance.log_p(has_target[rows], margin), chance.rate))
        return worst

    def _onsets_beside(self, code: int) -> tuple[Flags, Flags]:
        """The onsets that have a class in their window, and the classes that are its partners.

        A partner is near it over 1.5 times as often as the median class, by three standard errors.
        At most a third of the classes are partners, so that controls remain.
        """
        onsets, classes = self._onsets, len(self._streams.log.classes)
        near = self._streams[code].within(onsets, -self._window, self._window) > 0
        counts, hits = (np.bincount(x, minlength=classes) for x in (self._codes, self._codes[near]))
        usual = np.median((hits / counts.clip(1))[counts > 0]) * counts
        z = (hits - 1.5 * usual) / np.sqrt(1.5 * usual + 1)
        partners = (z > 3) & (z >= np.quantile(z, 2 / 3))
        partners[code] = True
        return near, partners


def has_common_floods(streams: ClassStreams, windows: Iterable[int]) -> bool:
    """Whether, in some window, over two thirds of the classes meet most others beyond chance.

    It is judged on a sample of at most 20 classes, which have at least 20 events each.
    """
    frequent = np.flatnonzero(streams.log.counts >= 20)
    classes = frequent[:: 1 + len(frequent) // 20].tolist()
    for window in windows if len(classes) >= _FEWEST_CLASSES else ():
        scores = np.array([_z_scores(streams, x, classes, window) for x in classes])
        # Without its top third, which may be true partners, a class's mean is below 0 in noise.
        rest = np.sort(scores, axis=1)[:, : 2 * scores.shape[1] // 3]
        involved = np.count_nonzero(rest.mean(axis=1) > 0.1)
        if involved >= _FEWEST_CLASSES and involved > 2 * len(classes) / 3:
            return True
    return False


def _z_scores(streams: ClassStreams, code: int, classes: list[int], window: int) -> list[float]:
    """By other class, the z-score of its meetings with a class, against one surrogate a trial."""
    trials = Trials.of(streams[code].bursts(2 * window)[0], -window, window).sample()
    shifted = trials.ticks + SHIFTS[::-1, None] * max(window, 1)
    fits = (streams.begins[trials.sequence] <= shifted) & (shifted <= streams.ends[trials.sequence])
    rows = np.flatnonzero(fits.any(axis=0))
    ticks = np.append(trials.ticks[rows], shifted[fits.argmax(axis=0)[rows], rows])
    both = Trials.of(EventStream(np.tile(trials.sequence[rows], 2), ticks), -window, window)
    counts = (both.hits(streams[x]).reshape(2, -1).sum(axis=1) for x in classes if x != code)
    return [(hits - expected) / np.sqrt(hits + expected + 1) for hits, expected in counts]


@kernel
def _count_classes(
    starts: Counts, ticks: Counts, codes: Counts, window: int, held: Counts, out: Counts
) -> None:
    """By event, its activity: how many classes have an event within a window of it."""
    behind = ahead = classes = 0
    for sequence in range(len(starts) - 1):
        for i in range(starts[sequence], starts[sequence + 1]):
            while ahead < starts[sequence + 1] and ticks[ahead] - ticks[i] <= window:
                classes += held[codes[ahead]] == 0
                held[codes[ahead]] += 1
                ahead += 1
            while behind < starts[sequence] or ticks[i] - ticks[behind] > window:
                held[codes[behind]] -= 1
                classes -= held[codes[behind]] == 0
                behind += 1
            out[i] = classes
