"""Periodic classes of events: a timer, found in the gaps, or a cycle, in the periodogram."""

from math import log as ln
from typing import NamedTuple

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Counts, Floats

_MOST = 5000
"""A timer is looked for in the first so many events, which bounds the time for a class."""
_NEIGHBOURS = 3
"""Gaps to so many following events count, so that a stray event or two do not hide a period."""
_TOLERANCES = (0.001, 0.005, 0.025, 0.08, 0.2)
"""The jitter that is tried, as a share of the period. A wider peak would have no flanks left."""
_BINS = 2**16
"""The length of the Fourier transform. It takes a millisecond, and resolves 8,192 cycles."""
_CRITICAL = -Family(_BINS).log_level
"""The log likelihood ratio that a period needs: Bonferroni's correction for so many candidates."""


class Timer(NamedTuple):
    """A period in ticks, and the share of a class's events that another follows so much later."""

    period: float
    share: float


def timers(log: Log) -> dict[str, float]:
    """The classes in which a third of the events keep a period, each with it to three digits."""
    streams = log.derived(ClassStreams)
    frequent = np.flatnonzero(log.counts > _CRITICAL).tolist()
    found = ((log.classes[x], find_timer(streams.onsets(x))) for x in frequent)
    return {
        name: float(f"{x.period / log.per_unit:.3g}") for name, x in found if x and x.share >= 1 / 3
    }


def find_timer(onsets: EventStream) -> Timer | None:
    """The sharpest peak in the histogram of gaps between events, if it is significant.

    A peak must be 1.5 times as high as its flanks, and beat them in a likelihood-ratio test.
    """
    onsets = EventStream(onsets.sequence[:_MOST], onsets.ticks[:_MOST])
    lags = np.sort(np.concatenate([_lags(onsets, k) for k in range(1, _NEIGHBOURS + 1)]))
    if len(lags) * ln(2) < _CRITICAL:  # Even a peak of all the gaps could not pass.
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
    if ratio[best] < _CRITICAL:
        return None
    period, width = float(tried[best[1]]), slack[best]
    for _ in range(3):  # Mean shift, which centres the period on its peak.
        period = float(lags[abs(lags - period) <= width].mean())
    # The peak may be a multiple of the period. Take the shortest divisor with a peak half as high.
    parts = period / np.arange(1, 2 * _NEIGHBOURS + 1)
    narrow = np.minimum(width, parts / 4)
    counts = near(parts, narrow)
    k = np.flatnonzero((2 * counts >= counts[0]) & (counts >= 1.5 * near(parts * 1.5, narrow)))
    k = k.max(initial=0)
    return Timer(float(parts[k]), min(1.0, float(counts[k]) / len(_lags(onsets, 1))))


def find_cycle(onsets: EventStream) -> float | None:
    """The period in ticks of the highest significant peak of the periodogram, if there is one."""
    if len(onsets) < _CRITICAL or not (span := int(np.ptp(onsets.ticks))):
        return None
    step = span // (_BINS // 4) + 1  # The rest is zero padding, for finer frequencies.
    counts = np.bincount((onsets.ticks - onsets.ticks.min()) // step).astype(np.float32)
    power = abs(np.fft.rfft(counts - counts.mean(), _BINS))[: _BINS // 2] ** 2
    bands = power.reshape(-1, 256)  # Noise has exponential power, with its own mean in each band.
    noise = np.maximum(np.sort(bands, axis=1)[:, 128:129] / ln(2), len(onsets))
    peaks = (bands > _CRITICAL * noise).ravel()
    peaks[:40] = False  # With fewer than ten cycles, it is a drift.
    return step * _BINS / int(np.argmax(power * peaks)) if peaks.any() else None


def _lags(events: EventStream, k: int) -> Counts:
    lags: Counts = (events.ticks[k:] - events.ticks[:-k])[
        events.sequence[k:] == events.sequence[:-k]
    ]
    return lags
