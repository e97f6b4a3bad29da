"""The correction for multiple testing. No other module divides a level of significance."""

from dataclasses import dataclass, replace
from math import log
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from fourfold.grammar.quantifiers import ALPHA
from fourfold.miners.statistics.exact import TIE
from fourfold.runtime.arrays import Floats


@dataclass(frozen=True)
class Family:
    """Tests whose family-wise error rate is held at ``alpha`` by Bonferroni's correction.

    ``size`` counts every test that could have been made, since the data chose the ones that were.
    """

    size: float = 1
    alpha: float = ALPHA

    def times(self, choices: float) -> Self:
        """The family in which each of these tests is made in so many ways."""
        return replace(self, size=max(1, self.size) * max(1, choices))

    @property
    def level(self) -> float:
        """The greatest raw p-value that passes."""
        return self.alpha / max(1, self.size)

    @property
    def log_level(self) -> float:
        """Its logarithm, with room for the rounding of a p-value that is exactly at the level."""
        return log(self.level) + TIE

    @property
    def critical_z(self) -> float:
        """The least absolute z that passes a two-sided test."""
        return -NormalDist().inv_cdf(self.level / 2)

    @property
    def one_sided_z(self) -> float:
        """The least z that passes a one-sided test."""
        return -NormalDist().inv_cdf(self.level)

    def passes(self, p_value: Any) -> Any:
        """Whether a raw p-value passes, or each of an array or a column."""
        return p_value <= self.level * (1 + TIE)

    def adjusted_log(self, log_p: Any) -> Any:
        return np.minimum(0.0, log_p + log(max(1, self.size)))

    def adjusted(self, p_value: Any) -> Any:
        """The adjusted p-value, or an array of them, to compare with ``alpha`` itself."""
        return bonferroni(p_value, self.size)

    def step_up(self, log_p: Floats) -> Floats:
        """Benjamini and Hochberg's adjusted logarithms, which keep a false discovery rate instead.

        The rest of the family has p = 1.
        """
        order, found = np.argsort(log_p, kind="stable"), np.empty(len(log_p))
        scaled = log_p[order] + np.log(max(1, self.size) / np.arange(1, len(log_p) + 1))
        found[order] = np.minimum.accumulate(scaled[::-1])[::-1]
        return np.minimum(0.0, found)


def bonferroni(p_values: Any, sizes: Any) -> Any:
    """Raw p-values, each adjusted for the size of its own family."""
    return np.minimum(1.0, p_values * np.maximum(1.0, np.asarray(sizes, np.float64)))


DECISIVE = Family(ALPHA * 1e12)
"""Larger than any family of tests that can be run. A p-value that passes in it needs no
refining."""
