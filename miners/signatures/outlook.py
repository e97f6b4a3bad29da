"""What to expect of a signature on later data: prediction intervals, false warnings, lead time."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from fourfold.grammar.moments import DAY
from fourfold.miners.chance.streams import INFINITE, EventStream
from fourfold.miners.signatures.model import Outlook, Score, TimedLink
from fourfold.miners.signatures.rates import PathScorer, targets_of, triggers
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts, Flags
from fourfold.runtime.jit import kernel

_Z = Family().critical_z
_TIME_BLOCKS = 6
"""The blocks of time that count as clusters. Shorter ones would miss a slow drift, and fewer would
give no variance."""


def outlook(
    path: Sequence[TimedLink], score: Score, scorer: PathScorer, earlier: PathScorer | None = None
) -> Outlook:
    """A scored path's outlook. The ``earlier`` part of the log shows how far its rate may move."""
    streams, made, delays = scorer.streams, scorer.predictions(path), scorer.delays(path)
    (low, high), hits = path[-1].window(streams.log), delays < INFINITE
    targets = targets_of(streams, path[-1])
    size = _effective_size(made, hits, high - low)
    bounds = wilson(score.anticipation, size)
    if earlier and len(before := earlier.delays(path)):
        moved = float(np.mean(before < INFINITE))
        bounds = min(bounds[0], moved), max(bounds[1], moved)
    reaching = made if scorer.near is streams else triggers(scorer.near, path[-1])
    covered = reaching.within(targets, -high, -low) > 0
    days = streams.log.duration / DAY if streams.log.in_seconds else 0
    raised = np.zeros(len(made), np.bool_)
    _one_at_a_time(made.sequence, made.ticks, made.ticks + delays.clip(max=high), raised)
    return Outlook(
        *bounds,
        *wilson(score.cover, _effective_size(targets, covered, high - low)),
        _first_lead(path, scorer, made[hits], delays[hits]) if len(path) > 1 else None,
        float(np.count_nonzero(raised & ~hits)) / days if days else None,
    )


def wilson(rate: float, size: float) -> tuple[float, float]:
    """Wilson's score interval of a rate among so many independent trials."""
    if not size:
        return 0.0, 1.0
    middle, scale = rate + _Z**2 / 2 / size, 1 + _Z**2 / size
    half = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / 4 / size**2)
    low, high = (middle - half) / scale, (middle + half) / scale
    return min(rate, max(0.0, low)), max(rate, min(1.0, high))


def _effective_size(moments: EventStream, hits: Flags, gap: int) -> float:
    """The effective sample size of some trials, for predicting their rate in an equally long time.

    It is the least of Kish's for bursts, and those from cluster-robust variances by block of time
    and by sequence. It is halved, since the later rate has a sampling error of its own.
    """
    if not len(moments):
        return 0.0
    bursts = np.cumsum(moments.gaps()[:-1] > gap) - 1
    size, rate = len(hits) ** 2 / float((np.bincount(bursts) ** 2.0).sum()), float(hits.mean())
    blocks = (moments.ticks - moments.ticks.min()) // (np.ptp(moments.ticks) // _TIME_BLOCKS + 1)
    for clusters in (blocks, moments.sequence):
        count, sums = len(np.unique(clusters)), np.bincount(clusters, hits - rate)
        if count > 1 and (variance := float(sums @ sums) * count / (count - 1)) > 1e-9:
            size = min(size, rate * (1 - rate) * len(hits) ** 2 / variance)
    return size / 2


def _first_lead(
    path: Sequence[TimedLink], scorer: PathScorer, warnings: EventStream, delays: Counts
) -> float | None:
    """The median lead time of a chain's first event: the latest that could have led to each hit."""
    log, moments = scorer.streams.log, warnings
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
