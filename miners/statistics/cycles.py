"""Cycles in series. Two columns of one period keep in step whether or not they are linked."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from fourfold.miners.statistics.whitening import peak_heights, transformed
from fourfold.runtime.arrays import Floats

_SLOWEST = 32
"""The lowest frequency of a cycle, which is 16 repeats. Below it, a band of the smooth spectrum is
no wider than a peak, so that whitening takes it for drift."""
_TAPERED = 0.05
"""The share of a series that fades at each end. The two make the customary taper of 10%."""


def cycles_of(waves: Floats) -> Floats:
    """The part of a series that lies in the peaks of its spectrum, row by row."""
    return np.asarray(fft.idct(waves * (peak_heights(waves) > 1), norm="ortho"))


def notch_filter(sides: Floats) -> Callable[[Floats], Floats]:
    """The filter for spectra that removes the peaks which a term shares with an outcome.

    ``sides`` has the spectra of the term's columns, and last the outcome's. Without a shared peak
    it changes nothing. With one, it first tapers each series, since a cycle that is cut off at the
    ends leaks into all frequencies.
    """
    is_shared = peak_heights(sides[-1]) > 1
    is_shared[:_SLOWEST] = False
    if is_shared.any():
        is_shared &= peak_heights(np.linalg.norm(sides[:-1], axis=0)) > 1
    if not is_shared.any():
        return np.asarray
    return lambda x: transformed(fft.idct(x, norm="ortho") * _taper(len(is_shared))) * ~is_shared


@lru_cache(8)
def _taper(length: int) -> Floats:
    """Tukey's split cosine bell."""
    shares = np.arange(0.5, length) / length
    rises = (np.minimum(shares, 1 - shares) / _TAPERED).clip(max=1)
    return np.asarray(np.sin(np.pi / 2 * rises) ** 2)
