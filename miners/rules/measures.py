"""Measures of four-fold tables. Greater is stronger, and one without a value is NaN."""

from collections.abc import Callable

import numpy as np

from fourfold.grammar.errors import unknown
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.runtime.arrays import Counts, Floats


def _lift(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return a * (a + b + c + d) / ((a + b) * (a + c))


def _chi_square(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return (a + b + c + d) * (a * d - b * c) ** 2 / ((a + b) * (a + c) * (c + d) * (b + d))


MEASURES: dict[str, Callable[[Floats, Floats, Floats, Floats], Floats]] = {
    "base": lambda a, b, c, d: a,
    "support": lambda a, b, c, d: a / (a + b + c + d),
    "confidence": lambda a, b, c, d: a / (a + b),
    "completeness": lambda a, b, c, d: a / (a + c),
    "double_implication": lambda a, b, c, d: a / (a + b + c),
    "equivalence": lambda a, b, c, d: (a + d) / (a + b + c + d),
    "lift": _lift,
    "above_average": lambda a, b, c, d: _lift(a, b, c, d) - 1,
    "below_average": lambda a, b, c, d: 1 - _lift(a, b, c, d),
    "leverage": lambda a, b, c, d: (a * d - b * c) / (a + b + c + d) ** 2,
    "odds_ratio": lambda a, b, c, d: a * d / (b * c),
    "chi_square": _chi_square,
    "fisher": lambda a, b, c, d: -log_fisher_greater(a, b, c, d) / np.log(10),
}
"""``fisher`` is minus the decimal logarithm of the one-sided p-value."""


def measure(name: str, counts: Counts) -> Floats:
    """The measure of this name for each four-fold table."""
    if name not in MEASURES:
        raise unknown("measure", name, MEASURES)
    with np.errstate(divide="ignore", invalid="ignore"):
        return MEASURES[name](*counts.T.astype(np.float64))


def oriented(counts: Counts, negative: bool) -> Counts:
    """``FourFold.oriented`` for an array of tables."""
    return counts[:, [1, 0, 3, 2]] if negative else counts
