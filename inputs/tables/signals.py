"""A column as a time series, and tests of its autocorrelation."""

from typing import NamedTuple, cast

import numpy as np
import scipy

from fourfold.grammar.conventions import FEWEST
from fourfold.inputs.tables.ranks import Ranks
from fourfold.runtime.arrays import Codes, Flags, Floats

LONGEST_SAMPLE = 2**16
"""The rows sampled from a longer series. They estimate a correlation to within about 0.004."""

_NEGLIGIBLE = 0.005
"""If groups leave less than this share of the variance, the rest is rounding and is not tested."""


class Signal(NamedTuple):
    """A column's numbers with NaN where they are missing, or its categories' codes with -1."""

    cells: Floats | Codes
    graded: bool
    measured: bool
    """Whether it has many values, as a sensor does."""
    may_be_clock: bool = True
    """False if contiguous rows show that it is merely sorted, and counts neither time nor rows."""

    @property
    def values(self) -> Floats:
        """The cells as numbers. Those of a long column are best taken from a sample."""
        is_coded = self.cells.dtype.kind == "i"
        return (
            np.where(self.cells < 0, np.nan, self.cells) if is_coded else cast(Floats, self.cells)
        )

    @property
    def known(self) -> Flags:
        return self.cells >= 0 if self.cells.dtype.kind == "i" else ~np.isnan(self.cells)

    def take(self, rows: Codes | Flags | slice) -> "Signal":
        return self._replace(cells=self.cells[rows])


class Groups(NamedTuple):
    """What a file is sorted by. Differences between these groups are no drift."""

    codes: Codes
    slope: Floats | None = None
    """A measurement that it is also sorted by, along which each group may have a straight line."""

    def take(self, rows: Codes | slice) -> "Groups":
        return Groups(self.codes[rows], None if self.slope is None else self.slope[rows])


def evenly(length: int, count: int = LONGEST_SAMPLE) -> Codes:
    """At most so many positions, spread evenly over some length."""
    return np.arange(min(length, count)) * length // max(1, min(length, count))


def centred(values: Floats) -> Floats:
    """Values less their mean, with 0 for those that are missing."""
    if not np.isnan(total := values.sum()):
        return np.asarray(values - total / max(1, len(values)))
    known = ~np.isnan(values)
    return np.where(known, values - values[known].sum() / max(1, known.sum()), 0)


def midranks(values: Floats) -> Floats:
    """Ranks from 0 to 1. Ties share their mean rank, and NaN stays."""
    return Ranks.of(values).shares()


def features(signal: Signal) -> list[Floats]:
    """The series that are tested for autocorrelation: a column's ranks and spread, or its
    labels."""
    if signal.graded:
        ranks = midranks(signal.values)
        return [ranks, np.abs(ranks - 0.5)] if signal.measured else [ranks]
    gaps = signal.values * 0
    codes = np.nan_to_num(signal.values).astype(np.int64)
    counts = np.bincount(codes)
    mixed = np.random.default_rng(0).normal(size=len(counts)) / np.sqrt(counts.clip(1))
    commonest = [codes == counts.argmax()] if len(counts) > 2 else []
    return [x + gaps for x in (mixed[codes], *commonest)]


def residuals(values: Floats, groups: Groups | None) -> Floats:
    """A series minus its group means and any linear trends, with 0 where it is missing."""
    whole, known = centred(values), ~np.isnan(values)
    if groups is None:
        return whole

    def within(x: Floats) -> Floats:
        sums = np.bincount(groups.codes, x * known)
        return np.asarray(
            (x - (sums / np.bincount(groups.codes, known).clip(1))[groups.codes]) * known
        )

    left = within(whole)
    if groups.slope is not None:
        line = within(groups.slope)
        slopes = np.bincount(groups.codes, left * line) / np.bincount(groups.codes, line**2).clip(
            1e-12
        )
        left -= slopes[groups.codes] * line
    return left if left @ left > _NEGLIGIBLE * (whole @ whole) else left * 0


def neighbour_correlation(values: Floats, groups: Groups) -> float:
    """The lag-1 autocorrelation of a series' residuals within groups."""
    left = residuals(values, groups)
    return float(left[1:] @ left[:-1]) / max(1e-12, float(left @ left))


def periodogram(series: Floats) -> Floats:
    """The power at each frequency above 0. Its mean is 1, unless the series is constant."""
    unit = 2 ** max(0, len(series).bit_length() - 6)  # Some lengths are ten times as slow.
    spectrum = np.fft.rfft(series, -(-len(series) // unit) * unit)[1:]
    power = spectrum.real**2 + spectrum.imag**2
    return np.asarray(power / power.mean() if power.sum() > 1e-12 else power * 0)


def white_noise_p(power: Floats) -> float:
    """The p-value of a periodogram if rows are independent.

    It looks for too much power in the slowest octaves, in the fastest, or by Fisher's g in one
    cycle, with Bonferroni's correction.
    """
    count, sums = len(power), np.cumsum(power)
    if count < FEWEST or not sums[-1]:
        return 1.0
    sizes = np.append(2 ** np.arange((count // 2).bit_length()), count // 4)
    inside = np.append(sums[sizes[:-1] - 1], count - sums[count - count // 4 - 1]).clip(0)
    ratios = inside / sizes / ((count - inside) / (count - sizes)).clip(1e-12)
    by_cycle = count * max(0.0, 1 - power.max() / count) ** (count - 1)
    least = min(by_cycle, scipy.special.fdtrc(2 * sizes, 2 * (count - sizes), ratios).min())
    return min(1.0, (len(sizes) + 1) * float(least))
