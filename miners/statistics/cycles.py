"""Cycles in series. Two columns of one period keep in step whether or not they are linked."""

from functools import lru_cache

import numpy as np
from scipy import fft

from fourfold.miners.statistics.whitening import peak_heights, transformed
from fourfold.runtime.arrays import Flags, Floats

_SLOWEST = 32
"""The lowest frequency of a cycle, which is 16 repeats. Below it, a band of the smooth spectrum is
no wider than a peak, so that whitening takes it for drift."""
_TAPERED = 0.05
"""The share of a series that fades at each end. The two make the customary taper of 10%."""


def cycles_of(waves: Floats) -> Floats:
    """The part of a series that lies in the peaks of its spectrum, row by row."""
    return np.asarray(fft.idct(waves * (peak_heights(waves) > 1), norm="ortho"))


def cycles_in(spectra: Floats) -> Flags:
    """The frequencies at which some columns have a peak, but for the slowest."""
    found = peak_heights(np.linalg.norm(spectra, axis=0)) > 1
    found[:_SLOWEST] = False
    return found


def notched(spectra: Floats, peaks: Flags) -> Floats:
    """Some spectra without the frequencies of some peaks.

    The series are first tapered, since a cycle that is cut off at the ends leaks into all others.
    """
    if not peaks.any():
        return spectra
    return transformed(fft.idct(spectra, norm="ortho") * _taper(len(peaks))) * ~peaks


@lru_cache(8)
def _taper(length: int) -> Floats:
    """Tukey's split cosine bell."""
    shares = np.arange(0.5, length) / length
    rises = (np.minimum(shares, 1 - shares) / _TAPERED).clip(max=1)
    return np.asarray(np.sin(np.pi / 2 * rises) ** 2)
