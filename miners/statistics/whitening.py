"""Generalised least squares on series, in the cosine domain, with robust standard errors.

The discrete cosine transform makes the rows of a stationary series nearly uncorrelated, with the
spectrum for their variances. To whiten a series is then to weight its frequencies. Each array here
has a row for each series. ``docs/reference/time.md`` has the method.
"""

from functools import lru_cache, partial
from itertools import accumulate
from math import ceil, inf, log
from operator import mul, truediv
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.miners.statistics.projection import Projection, Sandwich, Variance
from fourfold.runtime.arrays import Codes, Floats

_FLAT_OVER = 32
"""A spectrum is taken to have levelled off if it is flat over so many of the lowest frequencies.
That of a random walk falls a hundredfold there, which no estimate can miss."""
_BLOCKS, _FEWEST_BLOCKS = (1, 4, 16, 64, 256, 1024), 6
"""The block lengths of the cluster-robust variances. Fewer than six blocks would leave no power."""
STEP_ROWS, _SMOOTHED_STEP = 4, 64
"""The lengths of the blocks that cover a step change after whitening, and after smoothing too."""
_PEAK_WIDTH, _PEAK_HEIGHT = 16, 3
"""A spectral peak: the mean power of so many frequencies is so many times the level around it. That
happens by chance about once in 10,000."""
_LONGEST_DELAY = 1 / 8
"""As a share of the rows. The shift is circular, so this share of them is paired wrongly."""


def transformed(series: Floats) -> Floats:
    return np.asarray(scipy.fft.dct(series, norm="ortho"))


@lru_cache(64)
def octaves(length: int) -> Codes:
    """The edges of the bands of frequencies. The last band is at least half an octave wide."""
    return np.array(
        [0, *(2**i for i in range(3, length.bit_length()) if 3 * 2**i < 2 * length), length]
    )


class Spectrum(NamedTuple):
    """The periodogram of some residuals, averaged by octaves. The lowest are pooled if flat.

    The bands are so few that lists are quicker than arrays.
    """

    edges: Codes
    levels: list[float]
    freedoms: list[float]

    @classmethod
    def of(cls, residuals: Floats, leverages: Floats) -> "Spectrum":
        edges, squares = octaves(len(residuals)), residuals * residuals
        starts, bounds = edges[:-1], edges.tolist()
        power, leverage, fourths = [
            np.add.reduceat(x, starts).tolist() for x in (squares, leverages, squares * squares)
        ]
        freedom = [bounds[i + 1] - bounds[i] - x for i, x in enumerate(leverage)]
        if flat := _last_flat_band(bounds, [*accumulate(power)], [*accumulate(freedom)]):
            edges = np.array([0, *bounds[flat + 1 :]])
            for bands in power, freedom, fourths:
                bands[: flat + 1] = [sum(bands[: flat + 1])]
        levels, freedoms = [], []
        for own, count, fourth in zip(power, freedom, fourths, strict=True):
            levels.append(own / (count := max(1e-9, count)))
            # A band whose power lies in one peak says no more than that peak does.
            freedoms.append(min(count, 3 * own * own / (fourth + 1e-300) + 1e-9))
        return cls(edges, levels, freedoms)

    @property
    def is_white(self) -> bool:
        return len(self.levels) == 1

    def variance(self, weights: Floats) -> Variance:
        """That of a sum of frequencies with these squared weights, by Satterthwaite's rule."""
        shares = np.add.reduceat(weights, self.edges[:-1]).tolist()
        parts = list(map(mul, shares, self.levels))
        return Variance(sum(parts), min(self._freedom_of(shares), self._freedom_of(parts)))

    def _freedom_of(self, terms: list[float]) -> float:
        """The degrees of freedom of a sum that has a term for each band."""
        total, squares = sum(terms), map(mul, terms, terms)
        return total * total / max(1e-300, sum(map(truediv, squares, self.freedoms)))

    def whitening(self) -> Floats:
        """For each frequency, one over the root of the smoothed spectrum."""
        edges, least = self.edges.tolist(), min(0.5, max(self.freedoms))
        known = [i for i, x in enumerate(self.freedoms) if x >= least]  # A constant has none.
        top = max(1e-300, *[self.levels[i] for i in known])
        middles = [log((edges[i] + edges[i + 1]) / 2) for i in known]
        heights = [-log(self.levels[i] / top + ROUNDING) / 2 for i in known]
        return np.asarray(np.exp(np.interp(_log_frequencies(edges[-1]), middles, heights)))


def _last_flat_band(edges: list[int], power: list[float], freedom: list[float]) -> int:
    """The last up to which the spectrum falls nowhere by the F test. The sums are cumulative."""

    def falls(low: int, high: int) -> bool:
        below, above = max(1e-9, freedom[low]), max(1e-9, freedom[high] - freedom[low])
        level = (power[high] - power[low] + ROUNDING * power[-1]) / above + 1e-300
        ratio = power[low] / below / level
        return ratio > 1 and bool(scipy.special.fdtrc(below, above, ratio) * high < ALPHA)

    for high in range(len(power) - 1, 0, -1):
        is_wide = edges[high + 1] >= min(_FLAT_OVER, edges[-1])
        if is_wide and not any(falls(low, high) for low in reversed(range(high))):
            return high
    return 0


def _peaks(whitened: Floats) -> Floats:
    """For each frequency of a series that is white but for cycles, its peak's height, or 1."""
    power = scipy.ndimage.uniform_filter1d(whitened**2, _PEAK_WIDTH)
    some = np.sort(power[::_PEAK_WIDTH])
    power /= max(1e-300, (some[len(some) // 2] + some[(len(some) - 1) // 2]) / 2)  # The median.
    return np.where(power > _PEAK_HEIGHT, power, 1)


def peak_heights(waves: Floats) -> Floats:
    """For each frequency of any series, the height of its peak over the smooth spectrum, or 1."""
    return _peaks(waves * Spectrum.of(waves, np.zeros(len(waves))).whitening())


@lru_cache(8)
def _log_frequencies(length: int) -> Floats:
    return np.log(np.arange(0.5, length, dtype=np.float64))


class Layout(NamedTuple):
    """What is known of the structure of some series, apart from their order."""

    freedom: float = 1.0
    """The share of the degrees of freedom that is left once the means of units are taken out."""
    spells: Codes | None = None
    """Each row's period of time, if the periods are the clusters of a robust variance."""
    has_clock: bool = False
    """Whether a side is a calendar label, such as the shift. Only then is a shared cycle a link."""
    step_rows: int = 0
    """The length of a step change, if two may coincide by chance and leave no residual. The link
    must then rest on many blocks of that length, and on many frequencies."""
    is_whitened: bool = False
    """If so, only short blocks are clusters. Long ones would count a changing slope as noise."""
    hopeless: float = inf
    """A fit whose log p-value is above this has failed. A robust variance would only raise it."""


class Whitened(NamedTuple):
    """A fit on filtered series, with the variance of its score by the residuals' spectrum."""

    fit: Projection
    spectrum: Spectrum
    variance: Variance
    layout: Layout
    filter: Floats | None

    @classmethod
    def of(
        cls, spectra: Floats, held: int, layout: Layout, filter: Floats | None = None
    ) -> "Whitened":
        fit = Projection.of(spectra if filter is None else spectra * filter, held)
        fit = _with_white_residuals_if_exact(fit)
        spectrum, weights = Spectrum.of(fit.residuals, fit.leverages), fit.direction**2
        variance = spectrum.variance(weights)
        if not (layout.has_clock or fit.log_p(variance) - log(2) > layout.hopeless):
            clusters = partial(Sandwich.of, fit.direction * fit.residuals, weights, fit.score)
            robust, is_flat = clusters(), spectrum.edges[1] >= min(_FLAT_OVER, len(weights))
            has_peak = variance.is_exceeded_by(robust.variance) and len(weights) > _PEAK_WIDTH**2
            variance = variance.or_greater(robust.variance, is_flat)
            if has_peak:  # A cycle leaks into the neighbouring frequencies.
                variance = variance.or_greater(clusters(_PEAK_WIDTH).variance)
            variance = variance.at_least(robust.without_link * bool(layout.step_rows))
        return cls(fit, spectrum, variance, layout, filter)

    @property
    def needs_whitening(self) -> bool:
        """No filter helps a clock, since all its power lies at a few frequencies."""
        return bool(self.fit.columns and not self.spectrum.is_white and not self.layout.has_clock)

    def whitening(self) -> Floats:
        """The weights that would whiten the residuals, also of the peaks that cycles leave."""
        smooth = self.spectrum.whitening()
        return smooth / np.sqrt(_peaks(self.fit.residuals * smooth))

    def in_time(self) -> Floats:
        """The fit's direction and its residuals, row by row."""
        return np.asarray(scipy.fft.idct(np.array(self.fit[:2]), norm="ortho"))

    def robust_variance(self) -> Variance:
        """The largest sandwich variance over rows and blocks, for shared jumps and batches."""
        direction, residuals = self.in_time()
        sums, layout = (direction * residuals, direction**2), self.layout
        found = [self.variance]
        if layout.spells is not None and layout.has_clock:
            parts, leverages = (np.asarray(np.bincount(layout.spells, x), np.float64) for x in sums)
            found.append(Sandwich.of(parts, leverages, self.fit.score).variance)
        is_local = layout.is_whitened or layout.has_clock
        for size in _BLOCKS[: -2 if is_local else None]:
            if size > 1 and ceil(len(direction) / size) < _FEWEST_BLOCKS * (4 if is_local else 1):
                break
            own, without_link, of_changes = Sandwich.of(*sums, self.fit.score, size)
            if is_local and size > 1:
                own = own._replace(value=min(own.value, of_changes))
            own = self.variance.or_greater(own)
            found.append(own.at_least(without_link * (size <= layout.step_rows)))
        left = layout.freedom
        return Variance(max(x.value for x in found) / left, left * min(x.freedom for x in found))

    def log_p(self, sign: int) -> float:
        """The robust log p-value, unless the spectrum's variance already shows that it fails."""
        bound = self.fit.log_p(self.variance, sign)
        has_failed = bound > min(log(ALPHA), self.layout.hopeless)
        return bound if has_failed else self.fit.log_p(self.robust_variance(), sign)

    def delayed_log_p(self, sign: int) -> float:
        """That of a slope at the lag where the cross-correlation peaks, corrected for the lags."""
        direction, residuals = self.in_time()
        outcome, most = residuals + self.fit.score * direction, int(_LONGEST_DELAY * len(direction))
        products = scipy.fft.irfft(
            scipy.fft.rfft(outcome) * scipy.fft.rfft(direction).conj(), len(direction)
        )
        lags = np.arange(-most, most + 1)
        lag = int(lags[np.abs(products[lags]).argmax()])
        share = min(1 - ROUNDING, products[lag] ** 2 / (outcome @ outcome))
        if not lag or len(outcome) / 2 * log(1 - share) + log(len(lags)) > log(ALPHA):
            return 0.0
        shifted = transformed(np.array([np.roll(direction, lag), outcome]))
        own = Whitened.of(shifted, 0, self.layout._replace(step_rows=STEP_ROWS))
        return own.log_p(sign) + log(len(lags))


def _with_white_residuals_if_exact(fit: Projection) -> Projection:
    """An exact fit leaves only rounding errors, whose spectrum differs between processors.

    It gets white residuals for which t is the number of points. With few points, the p-value is
    then near the chance that two rankings agree.
    """
    if fit.residuals @ fit.residuals > ROUNDING * fit.score**2:
        return fit
    deviation = abs(fit.score) / len(fit.residuals)
    return fit._replace(residuals=deviation * np.sqrt((1 - fit.leverages).clip(0)))


def filtered_fits(spectra: Floats, held: int, layout: Layout) -> list[Whitened]:
    """The plain fit and, unless that leaves white noise, those on half and fully whitened series.

    A link may show at any time scale.
    """
    fits, weights = [Whitened.of(spectra, held, layout)], np.ones(spectra.shape[1])
    if not fits[0].needs_whitening:
        return fits
    if not layout.step_rows:  # Terms with fitted thresholds are many, and few need this one.
        weights = np.sqrt(fits[0].spectrum.whitening())
        fits.append(Whitened.of(spectra, held, layout, weights))
    step_rows = max(layout.step_rows, STEP_ROWS * (layout.freedom < 1))
    layout = layout._replace(is_whitened=True, step_rows=step_rows)
    return [*fits, Whitened.of(spectra, held, layout, weights * fits[-1].whitening())]


def denoised_fit(spectra: Floats, held: int, whitened: Whitened) -> Whitened:
    """The whitened fit with Wiener's filter against the term's own white noise.

    Two noisy sensors on one slow signal agree from day to day, but not from hour to hour.
    """
    assert whitened.filter is not None
    noise = Spectrum.of(spectra[-2], np.zeros(spectra.shape[1])).whitening() ** 2
    weights = whitened.filter * whitened.spectrum.whitening() * (1 - noise / noise.max())
    return Whitened.of(spectra, held, whitened.layout._replace(step_rows=_SMOOTHED_STEP), weights)
