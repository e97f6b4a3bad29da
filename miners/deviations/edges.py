"""Abrupt changes in the level or the spread of a series, by moving sums (MOSUM) at many scales.

A window's mean is compared with that of the two windows before it. Such a contrast is stationary
even if the series wanders, and contrasts that do not overlap are nearly independent. Their variance
(Allan's) can therefore be read from the series itself, whatever its autocorrelation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.conventions import MOSTLY, SMALL_EFFECT
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Flags, Floats

MARGIN = 2.0
"""A change must be so many times the greatest that the reference shows. Student's t is not enough
where tails are heavy. On normal noise the two limits are about equal."""

REPEATS = 2
"""So many other spells of a like size may be deviations too. What happens more often is a habit."""

_PARTS = 3
"""A window has so many of the next shorter ones: the fewest that have a median."""

_NEAR, _FAR = _PARTS + 1, 2 * _PARTS + 1
"""How many strides before a window the two others start. One stride is left for the change."""

_FEWEST_WINDOWS = 3
"""With fewer independent windows in the reference, a variance says next to nothing."""

FEWEST_ROWS = _PARTS * (_FAR + _PARTS * (_FEWEST_WINDOWS + 1))
"""Those of a reference that has so many of the shortest windows."""

_MEDIAN_SIZE = 0.6745
"""The median absolute value of a standard normal variable."""

_UNCLIPPED = 0.95
"""The share of the windows whose mean is left as it is. That costs almost no efficiency."""


@dataclass(frozen=True, eq=False)
class Scale:
    """The windows of one length. Each starts one stride after the last."""

    stride: int
    is_spread: bool
    values: Floats
    """The mean of each, or the logarithm of its mean absolute change from row to row."""
    contrasts: Floats
    """Each less those before it, in units that grow where the series is noisy or has a gap."""

    @property
    def width(self) -> int:
        return _PARTS * self.stride

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.contrasts)

    def like(self, others: Sequence["Scale"]) -> list["Scale"]:
        return [x for x in others if (x.stride, x.is_spread) == (self.stride, self.is_spread)]

    def before(self, window: int) -> float:
        return float(self.values[window - _NEAR] + self.values[window - _FAR]) / 2

    def clear_of(self, start: int, stop: int) -> Flags:
        """Whether each contrast is made without some rows."""
        windows = np.arange(len(self.values))
        return (windows >= _FAR) & (
            (windows <= start // self.stride - _PARTS) | ((windows - _FAR) * self.stride >= stop)
        )


class Edge(NamedTuple):
    """A window that differs from those before it."""

    scale: Scale
    window: int
    error: float
    """The root mean square of the earlier contrasts."""

    @property
    def start(self) -> int:
        return self.window * self.scale.stride

    @property
    def stop(self) -> int:
        return self.start + self.scale.width

    @property
    def change(self) -> float:
        return float(self.scale.values[self.window]) - self.scale.before(self.window)

    @property
    def z(self) -> float:
        return float(self.scale.sizes[self.window]) / self.error

    def stands_out(self, reference: Flags, peers: Sequence[Scale], family: Family) -> bool:
        """Whether it is far beyond the contrasts of a reference and of like series.

        A few repeats of itself are taken out one by one, as in Rosner's test for several outliers.
        """
        scale, size = self.scale, self.scale.sizes[self.window]
        like = scale.like(peers)
        left = np.concatenate([scale.sizes[reference], *(x.sizes[_FAR:] for x in like)])
        level = family.times(len(scale.sizes) / _PARTS).level
        for _ in range(2 * REPEATS + 1):
            if (freedom := len(left) / _PARTS) < _FEWEST_WINDOWS:
                break
            greatest, typical = left[peak := int(left.argmax())], _quantile(left, 0.5)
            if size <= MARGIN * typical:
                break
            by_chance = -scipy.special.stdtrit(freedom, level / 2) * np.sqrt(
                left @ left / len(left)
            )
            # Where the greatest is far above the typical, the tail is heavy and goes further still.
            margin = max(MARGIN, np.sqrt(greatest / (typical + ROUNDING * size)))
            if size > max(by_chance, margin * greatest):
                return True
            size, left = (
                min(size, greatest),
                np.delete(left, slice(max(0, peak - _FAR), peak + _FAR)),
            )
        return False


def scales_of(series: Floats, rows: Codes) -> list[Scale]:
    """The windows of a series without gaps, whose points are some rising ``rows`` of a longer
    one."""
    if len(series) <= _FAR:
        return []
    levels, spreads, found = series, np.abs(np.diff(series, prepend=series[:1])), []
    every, stride = _sampling_step(len(rows)), 1
    usual_step = max(1, np.median(np.diff(rows[::every]))) / every
    while len(levels) >= _FAR + _PARTS * (_FEWEST_WINDOWS + 1):
        step = 1 if stride > 1 else _PARTS  # The shortest windows are only parts of the next.
        levels, spreads = _robust_means(levels, step), _robust_means(spreads, step)
        if stride > 1:
            noise = spreads + SMALL_EFFECT * spreads.mean() + 1e-300
            starts = rows[::stride][: len(levels)]
            # Across a gap, a series may have moved as far as a random walk would.
            spans = np.ones(len(levels))
            spans[_FAR:] = (starts[_FAR:] - starts[:-_FAR]) / (_FAR * stride * usual_step)
            spans = np.sqrt(spans.clip(1))
            loudest = noise.copy()
            for lag in (_NEAR, _FAR):
                np.maximum(loudest[lag:], noise[:-lag], out=loudest[lag:])
            units = spans * (loudest / _quantile(noise, 0.25) / MARGIN).clip(1)
            found.append(Scale(stride, False, levels, _contrasts(levels) / units))
            if stride > _PARTS:
                found.append(Scale(stride, True, own := np.log(noise), _contrasts(own) / spans))
            levels, spreads = levels[::_PARTS], spreads[::_PARTS]
        stride *= _PARTS
    return found


def _robust_means(points: Floats, step: int) -> Floats:
    """The means of three in a row, kept near their median, so that one outlier does no harm."""
    medians, skews = _medians_and_skews(points, step)
    sizes = np.abs(_medians_and_skews(points, _sampling_step(len(points) - 2))[1])
    bound = _quantile(sizes, _UNCLIPPED) or np.inf  # In a sparse series, all are outliers.
    return np.asarray(medians + skews.clip(-bound, bound))


def _medians_and_skews(points: Floats, step: int) -> tuple[Floats, Floats]:
    """The median of each three, and how far their mean lies above it."""
    a, b, c = points[:-2:step], points[1:-1:step], points[2::step]
    medians = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return medians, (a + b + c) / _PARTS - medians


def _quantile(values: Floats, share: float) -> float:
    some = np.sort(values[:: _sampling_step(len(values))])
    return float(some[int(share * len(some))])


def _sampling_step(length: int) -> int:
    """That of a sample of about a thousand, which is enough for a quantile."""
    return 1 + length // 1024


def _contrasts(values: Floats) -> Floats:
    found = np.zeros(len(values))
    found[_FAR:] = values[_FAR:] - (values[_FAR - _NEAR : -_NEAR] + values[:-_FAR]) / 2
    return found


def candidates(
    scale: Scale, first: int | None, least: float, peers: Sequence[Scale], family: Family
) -> Iterator[Edge]:
    """The windows that are unlike all earlier ones, or unlike those before the ``first`` row.

    A level must have changed by at ``least`` so much. The window's value must be unusual too, since
    a smooth series jumps within its usual range wherever two records are joined.
    """
    sizes, values = scale.sizes, scale.values
    windows = np.arange(len(sizes))
    if first is None:  # The latest are no reference, or a gradual onset would raise its own limit.
        known = np.minimum(MOSTLY * windows, windows - _PARTS).astype(np.int64).clip(0)
    else:
        known = np.where(windows + _PARTS > first / scale.stride, first // scale.stride - _PARTS, 0)
        known = known.clip(0)
    # What is left of the peers' contrasts after any repeats is at least this. It saves time.
    peaks = (
        np.maximum.reduceat(x.sizes, np.arange(0, len(x.sizes), 4 * _FAR))
        for x in scale.like(peers)
    )
    floor = np.sort(np.concatenate([np.zeros(4 * REPEATS + 1), *peaks]))[-1 - 4 * REPEATS]
    is_record = sizes > MARGIN * np.maximum.accumulate(sizes).clip(floor)[known]
    last = -_FAR
    for i in np.flatnonzero(is_record & (known >= _FAR + _PARTS)).tolist():
        if i < last + _PARTS:
            continue
        earlier, own = values[: known[i] + 1], sizes[_FAR : known[i] + 1]
        edge = Edge(scale, i, float(np.sqrt(own @ own / len(own))) + 1e-100)
        is_large = edge.change > 0 if scale.is_spread else abs(edge.change) >= least
        if is_large and edge.z > family.times(len(sizes) / _PARTS).critical_z:
            beyond = np.sign(edge.change) * (values[i] - earlier.mean())
            if beyond > Family().critical_z * earlier.std():
                last = i
                yield edge


def outliers(scale: Scale, least: float, family: Family) -> Iterator[Edge]:
    """The windows whose contrast and value are both far from those of most others."""
    sizes, values = scale.sizes[_FAR:], scale.values
    middle = _quantile(values, 0.5)
    error, spread = (_quantile(x, 0.5) / _MEDIAN_SIZE for x in (sizes, np.abs(values - middle)))
    error = min(error, np.sqrt(1.5) * spread)  # Frequent shifts spoil more contrasts than values.
    # A median is 37% as efficient as a root mean square, which its degrees of freedom allow for.
    limit = -scipy.special.stdtrit(
        0.37 * len(sizes) / _PARTS, family.times(len(sizes) / _PARTS).level / 2
    )
    is_beyond = np.sign(scale.contrasts) * (values - middle) > Family().critical_z * spread
    for i in np.flatnonzero(is_beyond & (scale.sizes > limit * error)).tolist():
        if abs((edge := Edge(scale, i, error + 1e-100)).change) >= least:
            yield edge
