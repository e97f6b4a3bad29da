"""Exact tests on counts. P-values are natural logarithms, so that strong findings still rank."""

from math import exp, log, log1p, pi
from typing import Any

import numpy as np

from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.jit import inner, tiered_kernel

TIE = 1e-10
"""A log p-value this near to its level is at the level: 1/20 must pass ``<= 0.05``."""
ROUNDING = 1e-11
"""The share of a sum of squares below which only rounding errors are left."""

_WORDS = np.uint64
_EXACT_FACTORIALS = 16
"""From here on, the first term that the series leaves out is below a double's last bit."""


@inner
def at_least(x: int, p: int, y: int, q: int) -> bool:
    """Whether x·p ≥ y·q, exactly, even where the products do not fit into 64 bits."""
    left, right = float(x) * p, float(y) * q
    if abs(left - right) > 1e-14 * abs(left):
        return left > right
    # So near a tie the difference is small, and arithmetic modulo 2**64 gives it exactly.
    return bool(np.int64(_WORDS(x) * _WORDS(p) - _WORDS(y) * _WORDS(q)) >= 0)


@inner
def _log_factorial(n: int) -> float:
    """Stirling's series. Python's ``lgamma`` and the compiled one differ in their last bits."""
    if n < _EXACT_FACTORIALS:
        product = 1.0
        for factor in range(2, n + 1):
            product *= factor
        return log(product)
    x = 1 / (float(n) * n)
    series = (1 / 12 - x * (1 / 360 - x * (1 / 1260 - x * (1 / 1680 - x / 1188)))) / n
    return n * (log(n) - 1) + log(2 * pi * n) / 2 + series


@inner
def _log_choose(n: int, k: int) -> float:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


@inner
def _hypergeometric_tail(a: int, b: int, c: int, d: int) -> float:
    term = total = 1.0
    for i in range(min(b, c)):
        term *= float(b - i) * (c - i) / (float(a + i + 1) * (d + i + 1))
        if total + term == total:
            break
        total += term
    first = _log_choose(a + b, a) + _log_choose(c + d, c) - _log_choose(a + b + c + d, a + c)
    return min(0.0, first + log(total))


@tiered_kernel
def log_fisher(a: int, b: int, c: int, d: int) -> float:
    """Fisher's one-sided log p-value: of an a at least so great, given the margins."""
    if a == 0 or d == 0:
        return 0.0
    if a * d > b * c:
        return _hypergeometric_tail(a, b, c, d)
    return log1p(-exp(_hypergeometric_tail(b + 1, a - 1, d - 1, c + 1)))


@inner
def _binomial_tail(successes: int, trials: int, p: float) -> float:
    term = total = 1.0
    for i in range(successes, trials):
        term *= (trials - i) * p / ((i + 1) * (1 - p))
        if total + term == total:
            break
        total += term
    first = _log_choose(trials, successes) + successes * log(p) + (trials - successes) * log1p(-p)
    return min(0.0, first + log(total))


@tiered_kernel
def log_binomial(successes: int, trials: int, p: float) -> float:
    """The log of the binomial tail: the chance of at least so many successes."""
    if successes <= 0:
        return 0.0
    if successes > trials * p:
        return _binomial_tail(successes, trials, p)
    return log1p(-exp(_binomial_tail(trials - successes + 1, trials, 1 - p)))


@tiered_kernel
def _log_fishers(tables: Counts, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = log_fisher(tables[i, 0], tables[i, 1], tables[i, 2], tables[i, 3])


def log_fisher_greater(a: Any, b: Any, c: Any, d: Any) -> Floats:
    """Fisher's one-sided log p-value for each of an array of tables."""
    tables = np.maximum(np.column_stack((a, b, c, d)), 0).astype(np.int64, order="C")
    out = np.empty(len(tables))
    _log_fishers(tables, out)
    return out


def log_fisher_one_sided(tables: Counts | Floats, signs: Any) -> Floats:
    """Fisher's log p-value for each row of a, b, c, d: of an excess, or for -1 of a deficit."""
    is_greater = np.reshape(signs, (-1, 1)) > 0
    return log_fisher_greater(*np.where(is_greater, tables, tables[:, [1, 0, 3, 2]]).T)


@inner
def _log_point(a: int, b: int, c: int, d: int) -> float:
    return _log_choose(a + b, a) + _log_choose(c + d, c)


@tiered_kernel
def _log_two_sided_fishers(tables: Counts, out: Floats) -> None:
    for i in range(len(out)):
        a, b, c, d = tables[i, 0], tables[i, 1], tables[i, 2], tables[i, 3]
        if a * d < b * c:
            a, b, c, d = b, a, d, c
        # Bisect for the nearest table beyond the mode that is no likelier than this one.
        mode = (a + b + 1) * (a + c + 1) // (a + b + c + d + 2)
        seen, near, far = _log_point(a, b, c, d) + 1e-7, max(1, a - mode), min(a, d) + 1
        while near < far:
            k = (near + far) // 2
            if _log_point(a - k, b + k, c + k, d - k) <= seen:
                far = k
            else:
                near = k + 1
        out[i] = log_fisher(a, b, c, d)
        if far <= min(a, d):
            other = log_fisher(b + far, a - far, d - far, c + far)
            out[i] = min(0.0, max(out[i], other) + log1p(exp(-abs(out[i] - other))))


def log_fisher_two_sided(a: Any, b: Any, c: Any, d: Any) -> Floats:
    """Fisher's two-sided log p-value for each table: of one no likelier, given its margins."""
    tables = np.column_stack((a, b, c, d)).astype(np.int64, order="C")
    out = np.empty(len(tables))
    _log_two_sided_fishers(tables, out)
    return out
