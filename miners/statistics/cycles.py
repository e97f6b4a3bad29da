"""Cycles in series. Two columns of one period keep in step whether or not they are linked."""

import numpy as np
import scipy

from fourfold.miners.statistics.whitening import peak_heights
from fourfold.runtime.arrays import Flags, Floats

_SLOWEST = 32
"""The lowest frequency of a cycle, which is 16 repeats. Below it, a band of the smooth spectrum is
no wider than a peak, so that whitening takes it for drift."""


def cycles_of(waves: Floats) -> Floats:
    """The part of a series that lies in the peaks of its spectrum, row by row."""
    return np.asarray(scipy.fft.idct(waves * (peak_heights(waves) > 1), norm="ortho"))


def cycles_in(spectra: Floats) -> Flags:
    """The frequencies at which some columns have a peak, but for the slowest."""
    found = peak_heights(np.linalg.norm(spectra, axis=0)) > 1
    found[:_SLOWEST] = False
    return found
