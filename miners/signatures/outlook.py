"""What to expect of a signature on later data: intervals, false warnings, and its first link."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from fourfold.miners.chance.copies import DAY
from fourfold.miners.chance.tracks import NEVER, Track
from fourfold.miners.signatures.model import Outlook, Score, TimedLink
from fourfold.miners.signatures.rates import PathScorer
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

_Z = 1.96
_SPELLS = 6


def outlook(
    path: Sequence[TimedLink], score: Score, scorer: PathScorer, earlier: PathScorer | None = None
) -> Outlook:
    """A scored path's outlook. The ``earlier`` part of the log shows how far its rate may move."""
    tracks, made, delays = scorer.tracks, scorer.predictions(path), scorer.delays(path)
    (low, high), hits = path[-1].window(tracks.log), delays < NEVER
    targets = tracks.named(path[-1].target)
    worth = _effective_size(made, hits, high - low)
    bounds = wilson(score.anticipation, worth)
    if earlier and len(before := earlier.delays(path)):
        moved = float(np.mean(before < NEVER))
        bounds = min(bounds[0], moved), max(bounds[1], moved)
    covered = made.within(targets, -high, -low) > 0
    days = tracks.log.duration / DAY if tracks.log.in_seconds else 0
    raised = np.zeros(len(made), np.bool_)
    _one_at_a_time(made.sequence, made.ticks, made.ticks + delays.clip(max=high), raised)
    return Outlook(
        *bounds,
        *wilson(score.cover, _effective_size(targets, covered, high - low)),
        _first_lead(path, scorer, made[hits], delays[hits]) if len(path) > 1 else None,
        float(np.count_nonzero(raised & ~hits)) / days if days else None,
    )


def wilson(rate: float, size: float) -> tuple[float, float]:
    """Wilson's interval of a rate among so many independent trials."""
    if not size:
        return 0.0, 1.0
    middle, scale = rate + _Z**2 / 2 / size, 1 + _Z**2 / size
    half = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / 4 / size**2)
    return min(rate, max(0.0, (middle - half) / scale)), max(
        rate, min(1.0, (middle + half) / scale)
    )


def _effective_size(moments: Track, hits: Flags, gap: int) -> float:
    """What some trials are worth for foretelling the rate of a later stretch of their length.

    Those of a burst, a sequence or a spell are alike. The later stretch varies as much again.
    """
    if not len(moments):
        return 0.0
    bursts = np.cumsum(moments.gaps()[:-1] > gap) - 1
    worth, rate = len(hits) ** 2 / float((np.bincount(bursts) ** 2.0).sum()), float(hits.mean())
    spells = (moments.ticks - moments.ticks.min()) // (np.ptp(moments.ticks) // _SPELLS + 1)
    for clusters in (spells, moments.sequence):
        count, sums = len(np.unique(clusters)), np.bincount(clusters, hits - rate)
        if count > 1 and (variance := float(sums @ sums) * count / (count - 1)) > 1e-9:
            worth = min(worth, rate * (1 - rate) * len(hits) ** 2 / variance)
    return worth / 2


def _first_lead(
    path: Sequence[TimedLink], scorer: PathScorer, warnings: Track, delays: Counts
) -> float | None:
    """Each warning is traced back through the latest events that could have led to it."""
    log, moments = scorer.tracks.log, warnings
    for k in reversed(range(len(path) - 1)):
        before = scorer.predictions(path[: k + 1])
        moments = before[before.until(moments, -path[k].window(log)[0]) - 1]
    leads = warnings.ticks + delays - moments.ticks
    return float(np.median(leads)) / log.per_unit if len(leads) else None


@kernel
def _one_at_a_time(sequence: Counts, ticks: Counts, settled: Counts, out: Flags) -> None:
    last = -1
    for i in range(len(out)):
        if last < 0 or sequence[i] != sequence[last] or ticks[i] > settled[last]:
            out[i], last = True, i
