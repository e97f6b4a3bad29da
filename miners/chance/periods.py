"""The periods of a class of events: the beat of a timer, or a cycle in its rate."""

from math import log as ln
from typing import NamedTuple

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.tracks import Track, Tracks
from fourfold.runtime.arrays import Counts, Floats

_FEWEST, _MOST = 12, 5000
"""So many events are needed, and so many are enough."""
_NEIGHBOURS = 3
_TOLERANCES = (0.001, 0.005, 0.025, 0.08, 0.2)
"""How far a gap may be from the period, as a share of it."""
_CLEAR = 14.0
"""A log likelihood ratio that the best of all periods hardly ever reaches by chance."""
_BINS = 2**16


class Beat(NamedTuple):
    """A timer's period in ticks, and the share of its events that another follows so much later."""

    period: float
    share: float


def timers(log: Log) -> dict[str, float]:
    """The periodic classes, each with its period to three digits."""
    tracks = log.derived(Tracks)
    frequent = np.flatnonzero(log.counts >= _FEWEST).tolist()
    beats = ((log.classes[x], beat(tracks.onsets(x))) for x in frequent)
    return {
        name: float(f"{x.period / log.per_unit:.3g}") for name, x in beats if x and x.share >= 1 / 3
    }


def beat(onsets: Track) -> Beat | None:
    """The gap that recurs far more often than those a little shorter or longer, if there is one.

    Gaps to the next few events count, so that stray events between the beats do not hide them.
    """
    onsets = Track(onsets.sequence[:_MOST], onsets.ticks[:_MOST])
    lags = np.sort(np.concatenate([_lags(onsets, k) for k in range(1, _NEIGHBOURS + 1)]))
    if len(lags) < _NEIGHBOURS * _FEWEST:
        return None
    tried, grid = np.unique(lags[:: 1 + len(lags) // 500]), np.gcd.reduce(lags)

    def near(periods: Floats | Counts, slack: Floats) -> Counts:
        return np.searchsorted(lags, periods + slack, "right") - np.searchsorted(
            lags, periods - slack
        )

    # On a grid of times, the flanks must be wide enough to hold points of the grid.
    slack = np.maximum(np.outer(_TOLERANCES, tried), grid / 2)
    inside = near(tried, slack)
    sides = np.maximum(near(tried - 2 * slack, slack - 0.01), near(tried + 2 * slack, slack - 0.01))
    mean = (inside + sides) / 2
    ratio = inside * np.log(inside / mean) + sides * np.log(sides.clip(1) / mean)
    ratio[(inside < 1.5 * sides) | (4 * slack > tried)] = 0
    best = np.unravel_index(np.argmax(ratio), ratio.shape)
    if ratio[best] < _CLEAR:
        return None
    period, width = float(tried[best[1]]), slack[best]
    for _ in range(3):
        period = float(lags[abs(lags - period) <= width].mean())
    parts = period / np.arange(1, 2 * _NEIGHBOURS + 1)
    narrow = np.minimum(width, parts / 4)
    counts = near(parts, narrow)
    k = np.flatnonzero((2 * counts >= counts[0]) & (counts >= 1.5 * near(parts * 1.5, narrow)))
    k = k.max(initial=0)
    return Beat(float(parts[k]), min(1.0, float(counts[k]) / len(_lags(onsets, 1))))


def cycle(onsets: Track) -> float | None:
    """The period in ticks at which the periodogram stands far above its surroundings, if any."""
    if len(onsets) < _FEWEST or not (span := int(np.ptp(onsets.ticks))):
        return None
    step = span // (_BINS // 4) + 1  # The rest is padding, which makes the frequencies finer.
    counts = np.bincount((onsets.ticks - onsets.ticks.min()) // step).astype(np.float64)
    power = abs(np.fft.rfft(counts - counts.mean(), _BINS))[: _BINS // 2] ** 2
    bands = power.reshape(-1, 256)
    surroundings = np.maximum(np.median(bands, axis=1, keepdims=True) / ln(2), len(onsets))
    stands_out = (bands > _CLEAR * surroundings).ravel()
    stands_out[:40] = False  # With fewer than ten cycles, it is a drift.
    return step * _BINS / int(np.argmax(power * stands_out)) if stands_out.any() else None


def _lags(events: Track, k: int) -> Counts:
    lags: Counts = (events.ticks[k:] - events.ticks[:-k])[
        events.sequence[k:] == events.sequence[:-k]
    ]
    return lags
