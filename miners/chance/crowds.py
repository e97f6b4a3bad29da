"""Chance in a log whose classes all grow busy together, as in floods.

Two classes then meet often, though they have no more to do with each other than any two. So the
copies of a trial are onsets of other classes, at moments that are as crowded as its own.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from fourfold.miners.chance.copies import SHIFTS, Luck, Trials, meets, pooled, scattered
from fourfold.miners.chance.tracks import Track, Tracks
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

FEWEST_CLASSES = 6
"""With fewer, a flood cannot be told from an episode."""

_WIDER = (1, 4, 16, 64)
"""A crowd is counted within so many windows, since a flood may last longer than one."""
_LEVELS = np.unique((1.25 ** np.arange(50)).astype(np.int64))
"""Crowds between two of these are alike."""
_NEAREST = 300
"""Copies are among so many onsets on either side of the trial, to be in its sequence and season."""


class Crowds:
    """Copies at crowded moments, for pairs of classes in one window."""

    def __init__(self, tracks: Tracks, window: int) -> None:
        log, self._tracks, self._window = tracks.log, tracks, window
        grouped = Track(log.codes * len(log.sequences) + log.sequence, log.ticks)[tracks.order]
        events = np.sort(tracks.order[grouped.gaps()[:-1] > 2 * window])
        self._onsets, self._codes = Track(log.sequence, log.ticks)[events], log.codes[events]
        self._strata = []
        for times in _WIDER:
            crowds, room = np.empty(len(log), np.int64), np.zeros(len(log.classes), np.int64)
            _count_classes(
                log.starts, log.ticks, log.codes, min(times * window, 2**60), room, crowds
            )
            levels = np.searchsorted(_LEVELS, crowds[events], "right").astype(np.int8)
            order = np.argsort(levels, kind="stable")
            edges = np.searchsorted(levels[order], np.arange(len(_LEVELS) + 2))
            self._strata.append((levels, order, np.argsort(order), edges))
        self._beside = lru_cache(64)(self._onsets_beside)

    def log_p(self, source: int, target: int, margin: float) -> tuple[float, float]:
        """The test that the target joins the source more than the copies, and their rate."""
        rows = np.flatnonzero(self._codes == source)
        rows = rows[:: 1 + len(rows) // 2000]
        (has_source, its_partners), (has_target, partners) = map(self._beside, (source, target))
        worst = -np.inf, 0.0
        for levels, order, places, edges in self._strata:
            first = np.maximum(edges[levels[rows]], places[rows] - _NEAREST)
            last = np.minimum(edges[levels[rows] + 1], places[rows] + _NEAREST)
            drawn = scattered(2 * len(rows), np.repeat(last - first, 2)).reshape(len(rows), -1)
            copies = order[first[:, None] + drawn]
            strangers = ~(partners | its_partners)[self._codes[copies]]
            usable = strangers & ~has_source[copies]
            usable |= strangers & ~usable.any(axis=1, keepdims=True)  # In a flood of all classes.
            # A crowd that only the two and their partners ever make explains nothing.
            luck = pooled((usable & has_target[copies]).sum(axis=1), usable.sum(axis=1).clip(1))
            # Trials share copies, and a copy is evidence only once.
            distinct = len(np.unique(copies[usable])) + np.count_nonzero(~usable.any(axis=1))
            worth = min(luck.copies, int(distinct))
            luck = Luck(luck.rate * worth, worth)
            hits = int(np.count_nonzero(has_target[rows]))
            worst = max(worst, (luck.log_p(hits, len(rows), margin), luck.rate))
        return worst

    def _onsets_beside(self, code: int) -> tuple[Flags, Flags]:
        """The onsets that have a class in their window, and the few classes that go with it."""
        onsets, classes = self._onsets, len(self._tracks.log.classes)
        near = self._tracks[code].within(onsets, -self._window, self._window) > 0
        counts, hits = (np.bincount(x, minlength=classes) for x in (self._codes, self._codes[near]))
        usual = np.median((hits / counts.clip(1))[counts > 0]) * counts
        lead = (hits - 1.5 * usual) / np.sqrt(1.5 * usual + 1)
        partners = (lead > 3) & (lead >= np.quantile(lead, 2 / 3))
        partners[code] = True
        return near, partners


def is_crowded(tracks: Tracks, windows: Iterable[int]) -> bool:
    """Whether in some window most classes meet most others more often than shifted copies do."""
    frequent = np.flatnonzero(tracks.log.counts >= 20)
    classes = frequent[:: 1 + len(frequent) // 20].tolist()
    for window in windows if len(classes) >= FEWEST_CLASSES else ():
        leads = np.array([_leads(tracks, x, classes, window) for x in classes])
        # Leaving out each class's few partners leaves what it shares with all.
        rest = np.sort(leads, axis=1)[:, : 2 * leads.shape[1] // 3]
        involved = np.count_nonzero(rest.mean(axis=1) > 0.1)
        if involved >= FEWEST_CLASSES and involved > 2 * len(classes) / 3:
            return True
    return False


def _leads(tracks: Tracks, code: int, classes: list[int], window: int) -> list[float]:
    """By other class, the standard errors by which it meets a class more than its copies."""
    trials = Trials.of(tracks[code].bursts(2 * window)[0], -window, window).sample()
    begins, ends = tracks.begins[trials.sequence], tracks.ends[trials.sequence]
    copies = trials.ticks + SHIFTS[::-1, None] * max(window, 1)
    fits = (begins <= copies) & (copies <= ends)
    rows = np.flatnonzero(fits.any(axis=0))
    moments = np.append(trials.ticks[rows], copies[fits.argmax(axis=0)[rows], rows])
    sequence, found = np.tile(trials.sequence[rows], 2), []
    for other in (x for x in classes if x != code):
        met = meets(tracks[other], sequence, moments - window, moments + window)
        hits, lucky = met.reshape(2, -1).sum(axis=1)
        found.append((hits - lucky) / np.sqrt(hits + lucky + 1))
    return found


@kernel
def _count_classes(
    starts: Counts, ticks: Counts, codes: Counts, window: int, held: Counts, out: Counts
) -> None:
    """By event, how many classes have an event within a window of it."""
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
