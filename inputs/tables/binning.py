"""Where to cut numbers into bins. A bin is open below and closed above, and none is empty."""

from dataclasses import dataclass
from math import floor, log2, log10
from typing import Self

import numpy as np

from fourfold.runtime.arrays import Codes, Floats, ascending
from fourfold.runtime.tallies import recurring, tally

BINS = 5
"""Quintiles: a middle and two grades on each side, with enough rows in each for a rule."""
CUT_SLACK = 1 / 8
"""A cut may lie this share of a bin from its quantile, to be round. Bins stay about equal."""

_QUANTILES_KEPT = 2**14
"""The size of a quantile sketch: far finer than any bins or bands, in 256 kB."""


@dataclass(frozen=True)
class Distribution:
    """An empirical distribution function: the distinct values, and the rows up to each."""

    values: Floats
    cumulative: Floats

    @classmethod
    def of(cls, numbers: Floats, weights: Codes | None = None) -> Self:
        if found := recurring(numbers):
            numbers, weights = found[1], tally(found[0], len(found[1]), weights)
        if weights is None:
            ordered = ascending(numbers)
            ordered = ordered[: np.searchsorted(ordered, np.nan)]
            lasts = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], len(ordered) > 0))
            return cls(ordered[lasts], (lasts + 1).astype(np.float64))
        known = ~np.isnan(numbers) & (weights > 0)
        values, codes = np.unique(numbers[known], return_inverse=True)
        counts = np.bincount(codes, weights[known])
        return cls(values, np.cumsum(counts, dtype=np.float64))

    def position(self, share: float) -> int:
        """The position among the values of the quantile at this share."""
        return int(np.searchsorted(self.cumulative, share * self.cumulative[-1]))

    def thinned(self) -> Self:
        """A quantile sketch: of very many values, only evenly spaced quantiles, quartiles
        included."""
        if len(self.values) <= _QUANTILES_KEPT:
            return self
        shares = np.arange(_QUANTILES_KEPT + 1) / _QUANTILES_KEPT
        kept = np.unique(np.searchsorted(self.cumulative, shares * self.cumulative[-1]))
        return type(self)(self.values[kept], self.cumulative[kept])

    def without_empty_bins(self, cuts: list[float]) -> tuple[float, ...]:
        below = {int(np.searchsorted(self.values, x, "right")): x for x in sorted(cuts)[::-1]}
        return tuple(below[i] for i in sorted(below) if 0 < i < len(self.values))


def quantile_cuts(distribution: Distribution, bins: int = BINS) -> tuple[float, ...]:
    """Equal-frequency cuts: the roundest number within an eighth of a bin of each quantile."""
    values, slack = distribution.values, CUT_SLACK / bins
    if len(values) < 2:
        return ()
    cuts = []
    for i in range(1, bins):
        # A quantile at the greatest value moves just below it, so that a bin is left above.
        first, middle, last = (
            min(distribution.position(i / bins + x), len(values) - 2) for x in (-slack, 0, slack)
        )
        cuts.append(roundest(values[first], values[middle], values[max(middle, last - 1) + 1]))
    return distribution.without_empty_bins(cuts)


def width_cuts(distribution: Distribution, bins: int = BINS) -> tuple[float, ...]:
    """Cuts for bins of equal width. An empty bin joins the next."""
    if len(distribution.values) < 2:
        return ()
    edges = np.linspace(distribution.values[0], distribution.values[-1], bins + 1)
    return distribution.without_empty_bins([float(f"{x:.12g}") for x in edges[1:-1]])


def band_cuts(distribution: Distribution, count: int) -> Floats:
    """Cuts for about so many bands of equal frequency. A common value has a band to itself."""
    values, cumulative = distribution.values, distribution.cumulative
    if len(values) <= count:
        return values
    places = np.searchsorted(cumulative, np.arange(1, count + 1) / count * cumulative[-1])
    common = values[np.bincount(places, minlength=len(values)) > 1]
    return np.union1d(values[places], np.nextafter(common, -np.inf))


def target_cuts(
    numbers: Floats, classes: Codes, weights: Codes | None, bins: int = BINS
) -> tuple[float, ...]:
    """Cuts that best separate the classes, while each passes Fayyad and Irani's MDL test."""
    known = ~np.isnan(numbers) & (classes >= 0) & (True if weights is None else weights > 0)
    values, codes = np.unique(numbers[known], return_inverse=True)
    counts = np.zeros((len(values), classes.max(initial=0) + 1))
    np.add.at(counts, (codes, classes[known]), 1 if weights is None else weights[known])
    splits = {(0, len(values)): _best_split(counts)}
    while len(splits) < bins:
        (start, stop), (gain, size) = max(splits.items(), key=lambda split: split[1])
        if not gain:
            break
        del splits[start, stop]
        for part in ((start, start + size), (start + size, stop)):
            splits[part] = _best_split(counts[slice(*part)])
    starts = sorted(start for start, _ in splits if start)
    return tuple(roundest(values[i - 1], values[i - 1], values[i]) for i in starts)


def _best_split(counts: Floats) -> tuple[float, int]:
    """The bits that the best cut saves and how many values lie below it, or 0 if it is no use."""
    if len(counts) < 2:
        return 0.0, 0
    total = counts.sum(axis=0)
    left = np.cumsum(counts, axis=0)[:-1]
    best = int(np.argmin(_total_entropy(left) + _total_entropy(total - left)))
    parts = np.array([total, left[best], total - left[best]])
    bits, present = _total_entropy(parts), np.count_nonzero(parts, axis=1)
    whole, below, above = present * bits / parts.sum(axis=1)
    gain = float(bits[0] - bits[1] - bits[2])
    cost = log2(total.sum() - 1) + log2(max(1, 3 ** int(present[0]) - 2)) - whole + below + above
    return (gain, best + 1) if gain > cost else (0.0, 0)


def _total_entropy(counts: Floats) -> Floats:
    """Rows times entropy, for each row of class counts."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    bits: Floats = -(counts * np.log2(np.where(counts > 0, shares, 1))).sum(axis=1)
    return bits


def roundest(least: float, best: float, beyond: float) -> float:
    """The number with the fewest digits from ``least`` up to ``beyond``, nearest to ``best``."""
    top = floor(log10(max(abs(least), abs(beyond)))) + 1
    for exponent in range(top, max(top - 15, -300), -1):
        for step in (10, 5):
            below = floor(best / (step * 10.0 ** (exponent - 1)))
            near = [float(f"{(below + i) * step}e{exponent - 1}") for i in (-1, 0, 1)]
            if fitting := [x for x in near if least <= x < beyond]:
                return min(fitting, key=lambda x: abs(x - best))
    return float(best)
