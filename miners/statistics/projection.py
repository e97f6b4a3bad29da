"""Least squares for one term given others, and the variances of its score."""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.runtime.arrays import Floats
from fourfold.runtime.jit import inner, tiered_kernel

_ONE_EACH = np.empty(0)


class Variance(NamedTuple):
    """An estimate, with its degrees of freedom."""

    value: float
    freedom: float

    def is_exceeded_by(self, other: "Variance") -> bool:
        """Whether another estimate is significantly greater, by the F test."""
        ratio = other.value / max(self.value, 1e-300)
        return ratio > 1 and bool(scipy.special.fdtrc(other.freedom, self.freedom, ratio) < ALPHA)

    def or_greater(self, robust: "Variance", is_trusted: bool = True) -> "Variance":
        """The greater of a model-based estimate and a robust one.

        A trusted model keeps its degrees of freedom, unless the robust estimate is significantly
        greater.
        """
        freedom = inf if is_trusted and not self.is_exceeded_by(robust) else robust.freedom
        return Variance(max(self.value, robust.value), min(self.freedom, freedom))

    def at_least(self, value: float) -> "Variance":
        return Variance(max(self.value, value), self.freedom)


class Projection(NamedTuple):
    """A least-squares fit of an outcome on a term, with other columns held fixed."""

    direction: Floats
    """The term's fitted values after the covariates are partialled out, with norm 1."""
    residuals: Floats
    leverages: Floats
    score: float
    """The outcome's component in that direction. For one column it has the sign of the slope."""
    columns: int
    """The term's degrees of freedom. It is 0 if the held columns leave nothing of either side."""

    @classmethod
    def of(cls, series: Floats, held: int) -> "Projection":
        """``series`` has the held columns, then the term's, and last the outcome."""
        count = len(series)
        # Against a view of itself, NumPy would choose a routine that is slow for so few rows.
        gram = np.empty((count, count))
        np.matmul(series[:-1], series.T, out=gram[:-1])
        gram[-1], gram[-1, -1] = gram[:, -1], series[-1] @ series[-1]
        combinations, left = np.zeros((count + 2, count)), np.zeros((count + 1, count))
        rank, columns, score = _orthogonalise(gram, held, left, combinations)
        found = combinations[: 2 + rank] @ series
        leverages = np.einsum("ij,ij->j", found[2:], found[2:])
        return cls(found[0], found[1], leverages, float(score), columns)

    def variance(self, rows: float | None = None) -> Variance:
        """That of the score, if the rows are independent and alike."""
        freedom = float((rows or len(self.residuals)) - self.leverages.sum().round())
        return Variance(float(self.residuals @ self.residuals) / max(1, freedom), freedom)

    def log_p(self, variance: Variance, sign: int = 0) -> float:
        """By the F test, or by Student's t for a slope of a given sign."""
        if not self.columns or variance.freedom <= 0:
            return 0.0
        ratio = self.score**2 / self.columns / max(variance.value, 1e-300)
        p_value = max(1e-300, scipy.special.fdtrc(self.columns, variance.freedom, ratio))
        return log(
            p_value if not sign else p_value / 2 if sign * self.score > 0 else 1 - p_value / 2
        )


@tiered_kernel
def _orthogonalise(gram: Floats, held: int, left: Floats, found: Floats) -> tuple[int, int, float]:
    """Gram and Schmidt's method with pivoting, on the cross-products, which it overwrites.

    The rows of ``found`` become combinations of the series: the term's direction, the residuals,
    and an orthonormal basis of the held columns and then the term's. It returns the size of that
    basis, the term's part of it, and the score. ``left`` is for what is left of each series.
    """
    count = len(gram)
    shares, last, rank, columns, score = left[count], count - 1, 0, 0, 0.0
    for i in range(count):
        left[i, i] = 1 / sqrt(gram[i, i] + 1e-300)
    for i in range(count):
        for j in range(count):
            gram[i, j] *= left[i, i] * left[j, j]
    norm = 1 / left[last, last]
    while _take_out(gram, left, 0, held, found[2 + rank]):
        rank += 1
    is_open, slope = gram[last, last] > ROUNDING, 0.0
    while is_open and _take_out(gram, left, held, last, found[2 + rank]):
        own = shares[last] * norm
        for j in range(count):
            found[0, j] += own * found[2 + rank, j]
            slope += shares[j] if held <= j < last else 0.0
        rank, columns, score = rank + 1, columns + 1, score + own * own
    score = sqrt(score)
    if columns == 1:
        sign = 1.0 if slope > 0 else -1.0
        score = sign * shares[last] * norm
        for j in range(count):
            found[0, j] = sign * found[1 + rank, j]
    for j in range(count):
        found[0, j] /= score if columns > 1 and score else 1.0
        found[1, j] = left[last, j] * norm
    return rank, columns, score


@inner
def _take_out(gram: Floats, left: Floats, start: int, stop: int, unit: Floats) -> bool:
    """Partial the largest of some series out of all from ``start`` on, unless none is left.

    ``unit`` gets that series with norm 1, and the last row of ``left`` its share in each.
    """
    count, pivot, largest = len(gram), start, 0.0
    for i in range(start, stop):
        if gram[i, i] > largest:
            pivot, largest = i, gram[i, i]
    if largest <= ROUNDING:
        return False
    shares, norm = left[count], sqrt(largest)
    for j in range(count):
        shares[j], unit[j] = gram[pivot, j] / norm, left[pivot, j] / norm
    for i in range(start, count):
        for j in range(count):
            gram[i, j] -= shares[i] * shares[j]
            left[i, j] -= shares[i] * unit[j]
    return True


class Sandwich(NamedTuple):
    """The cluster-robust variances of a score."""

    variance: Variance
    """The estimate known as HC2 or CR2."""
    without_link: float
    """That under the null hypothesis, with which n clusters give z ≤ √n."""
    of_changes: float
    """Von Neumann's estimate, from successive differences. It leaves out slow changes of slope."""

    @classmethod
    def of(
        cls,
        parts: Floats,
        leverages: Floats,
        score: float,
        size: int = 1,
        counts: Floats = _ONE_EACH,
    ) -> "Sandwich":
        """From each row's part of the score, and its leverage. ``size`` rows make a cluster.

        A row may stand for several like clusters, whose numbers are the ``counts``.
        """
        value, concentration, without_link, changes = _sum_clusters(
            parts, leverages, score, size, counts
        )
        freedom = max(1.0, 1 / max(1e-300, concentration) - 1)
        return cls(Variance(float(value), float(freedom)), float(without_link), float(changes) / 2)


@tiered_kernel
def _sum_clusters(
    parts: Floats, leverages: Floats, score: float, size: int, counts: Floats
) -> tuple[float, float, float, float]:
    value = concentration = without_link = changes = before = part = leverage = 0.0
    end = min(size, len(parts))
    for i in range(len(parts)):
        part, leverage = part + parts[i], leverage + leverages[i]
        if i + 1 == end:
            count, whole = counts[i] if len(counts) else 1.0, part + score * leverage
            value += part * part / max(1e-3, count - leverage)
            concentration += leverage * leverage / count if len(counts) else leverage * leverage
            without_link += whole * whole
            changes += (part - before) * (part - before) * (i >= size)
            before, part, leverage, end = part, 0.0, 0.0, min(end + size, len(parts))
    return value, concentration, without_link, changes
