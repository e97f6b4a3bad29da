"""Gaps from siblings that last, tested by the method of batch means.

Like machines have no reason to wander apart, so such a gap need not come abruptly to be a finding.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.deviations.spells import Behaviour, Spell
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Floats

_BATCHES = 128
"""Enough to estimate their autocorrelation to about 0.05, and few enough to average out noise."""

_SHORTEST = 8
"""The fewest batches of a lasting shift, and before it. Briefer ones must be abrupt to be found."""

_FITTED = 5
"""Three levels and two steps. Each biases an autocorrelation down, as Kendall showed for a mean."""

_PLAIN = 1.5
"""A level so many standard deviations from a dividing line has 93% of its batches on one side."""


def typical(values: Floats) -> float:
    """The mean of the middle half, which a few outages do not move. It is NaN without values."""
    known = np.sort(values[~np.isnan(values)])
    spare = len(known) // 4
    return float(known[spare : len(known) - spare].mean()) if len(known) else np.nan


def level_of(gaps: Floats) -> tuple[float, float]:
    """The typical gap, and the p-value of its being zero."""
    rows, means = _batches(gaps)
    if not len(means):
        return np.nan, 1.0
    return typical(gaps[rows]), _p_value(means.mean(), 1, means - means.mean())


def lasting_shift(gaps: Floats, first: int | None, least: float, family: Family) -> Spell | None:
    """The stretch from the greatest step on, if that is at ``least`` so large and beyond chance.

    Two steps are fitted and then one, since a shift may end, or another may hide it.
    """
    rows, means = _batches(gaps)
    if not (count := len(means)):
        return None
    length, begin = len(rows) // count, int(np.searchsorted(rows, first or 0))
    family = family.times(count**2 / _SHORTEST)
    for ends in _steps(means, max(_SHORTEST, begin // length)):
        sizes = np.diff(ends)
        levels = np.add.reduceat(means, ends[:-1]) / sizes
        changes = np.diff(levels)
        # A second step that undoes the first is its end, unless it goes much further.
        is_undone = len(changes) > 1 and -3 / 2 <= changes[1] / (changes[0] or 1e-300) <= -1 / 2
        i = 0 if is_undone else int(np.abs(changes).argmax())
        factor = count / sizes[i] + count / sizes[i + 1]
        p_value = _p_value(changes[i], factor, means - np.repeat(levels, sizes))
        if abs(changes[i]) < least or not family.passes(p_value):
            continue
        near = slice(
            max(begin, (ends[i + 1] - _SHORTEST) * length), (ends[i + 1] + _SHORTEST) * length
        )
        steps = ((gaps[rows] - levels[i]) / changes[i]).clip(-1, 2)
        start = int(rows[near][_sharpness(steps, length)[near].argmax()])
        stop = int(rows[ends[2] * length - 1]) + 1 if is_undone else len(gaps)
        behaviour = Behaviour.HIGH if changes[i] > 0 else Behaviour.LOW
        return Spell(start, stop, behaviour, 2 * length)
    return None


def _sharpness(series: Floats, length: int) -> Floats:
    """How well a step up fits at each row: a matched filter for noise of any colour.

    It sums the contrasts of the rows after and before, each length weighted by its precision.
    """
    sums, places = np.append(0, np.cumsum(series)), np.arange(len(series))
    found = np.zeros(len(series))
    for width in (length << i for i in range(_SHORTEST.bit_length())):
        first, last = (places - width).clip(0), (places + width).clip(max=len(series))
        contrasts = (sums[last] - sums[places]) / (last - places)
        contrasts -= (sums[places] - sums[first]) / (places - first).clip(1)
        found += contrasts / (np.median(contrasts**2) + 1e-100)
    return found


def _steps(means: Floats, earliest: int) -> Iterator[Codes]:
    """The bounds of the three stretches, and of the two, whose levels fit best by least squares."""
    count, sums = len(means), np.append(0, np.cumsum(means - means.mean()))
    i, j = np.triu_indices(count + 1, _SHORTEST)
    gains = sums[i] ** 2 / i.clip(1) + (sums[j] - sums[i]) ** 2 / (j - i)
    gains += sums[j] ** 2 / (count - j).clip(1)
    for is_allowed in (j <= count - _SHORTEST, j == count):
        if (is_allowed := is_allowed & (i >= earliest)).any():
            best = np.argmax(np.where(is_allowed, gains, -1))
            yield np.unique([0, i[best], j[best], count])


def _batches(gaps: Floats) -> tuple[Codes, Floats]:
    """The known rows, and the typical gap in each batch of them. A few wild ones are winsorised."""
    rows = np.flatnonzero(~np.isnan(gaps))
    length = max(FEWEST, len(rows) // _BATCHES)
    if (count := len(rows) // length) < 3 * _SHORTEST:
        return rows, np.zeros(0)
    ordered = np.sort(gaps[rows[: count * length]].reshape(count, length), axis=1)
    means = ordered[:, length // 4 : length - length // 4].mean(axis=1)
    return rows, means.clip(*np.sort(means)[[_SHORTEST // 2, -1 - _SHORTEST // 2]])


def _p_value(gap: float, factor: float, residuals: Floats) -> float:
    """That of a gap whose variance is a ``factor`` times that of the mean of all batches.

    Their effective number is that of an AR(1) series. Noise hides the autocorrelation of short
    batches, so a gap that is not plain in nearly each one must pass in longer ones too.
    """
    longer = residuals[: len(residuals) // 3 * 3].reshape(-1, 3).mean(axis=1)
    found = []
    for own in (
        [residuals] if abs(gap) > _PLAIN * residuals.std() * min(2, factor) else [residuals, longer]
    ):
        count, squares = len(own), own @ own + 1e-200
        rho = own[1:] @ own[:-1] / squares
        rho = np.clip(rho + _FITTED * (1 + 3 * rho) / count, 0, 1)
        size = max(2.0, count * (1 - rho) / (1 + rho))
        error = np.sqrt(factor * squares / (count - 1) / size)
        found.append(float(2 * scipy.special.stdtr(size - 1, -abs(gap) / error)))
    return max(found)
