"""The statistics of a hypercell.

The *margins* of a cell of order k are 2^k counts along the last axis of an array. Margin m counts
the rows that meet the conditions whose bits are set in m, so the first is the number of rows and
the last is the observed count.
"""

from collections.abc import Iterator, Sequence
from math import prod, sqrt
from typing import Any

import numpy as np
import scipy

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.statistics.exact import TIE, log_fisher_one_sided
from fourfold.runtime.arrays import Floats

LEAST_EXPECTED = FEWEST - TIE
"""The least expected count of a cell that is tested, with room for rounding."""

_GRID = 160
"""The most points at which a wide distribution is summed: about eight to a standard deviation."""
_SPREAD = 10
"""It is summed over so many standard deviations each way. A normal tail beyond is below 1e-23."""


def under_independence(observed: Any, rows: Any, marginals: Sequence[Any]) -> tuple[Any, Any]:
    """The expected count and the adjusted residual, given the rows that meet each condition.

    The variance is e·(1 − P·(Σ 1/pᵢ − (k − 1))), which for two conditions is Haberman's. The
    residual is 0 where a condition is true of all rows or of none.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = [np.divide(x, rows) for x in marginals]
        share = prod(shares)
        expected = np.where(rows > 0, rows * share, 0.0)
        inverses = sum(np.where(x < 1, 1 / x, np.nan) for x in shares)
        variance = expected * (1 - share * (inverses - (len(shares) - 1)))
        return expected, np.where(variance > 0, (observed - expected) / np.sqrt(variance), 0.0)


def under_uniformity(observed: Any, rows: Any, share: Any) -> tuple[Any, Any]:
    """The expected count and the adjusted residual of a cell with this share of the volume."""
    expected = rows * share
    return expected, (observed - expected) / np.sqrt(np.maximum(expected * (1 - share), 1e-300))


def order_of(margins: Floats) -> int:
    return int(margins.shape[-1]).bit_length() - 1


def residual(margins: Floats) -> tuple[Floats, Floats]:
    """The expected count and the adjusted residual under independence, from a cell's margins."""
    marginals = [margins[..., 1 << i] for i in range(order_of(margins))]
    return under_independence(margins[..., -1], margins[..., 0], marginals)


def four_fold(margins: Floats, x: int, y: int, within: int = 0) -> Floats:
    """a, b, c and d of some conditions against others, in the rows that meet a third group."""
    n, r, k, a = (margins[..., within | part] for part in (0, x, y, x | y))
    return np.stack([a, r - a, k - a, n - r - k + a], axis=-1)


def _two_way_splits(margins: Floats) -> Iterator[tuple[int, int]]:
    whole = margins.shape[-1] - 1
    return ((part, whole ^ part) for part in range(1, (whole + 1) // 2))


def weakest_split(margins: Floats, signs: Any) -> Floats:
    """The least residual, in the cell's direction, of any group of conditions against the rest."""
    observed, rows = margins[..., -1], margins[..., 0]
    splits = [
        signs * under_independence(observed, rows, [margins[..., x], margins[..., y]])[1]
        for x, y in _two_way_splits(margins)
    ]
    return np.asarray(np.min(splits, axis=0))


def log_split_p(margins: Floats, signs: Any) -> Floats:
    """The log of twice the largest Fisher p-value of any group of conditions against the rest.

    A real pair that is padded with an irrelevant condition fails this test.
    """
    tests = [
        log_fisher_one_sided(four_fold(margins, x, y), signs) for x, y in _two_way_splits(margins)
    ]
    return np.asarray(np.minimum(0, np.log(2) + np.max(tests, axis=0)))


def independence_p(margins: Floats, sign: float) -> float:
    """Twice the exact chance of so extreme a count, if all conditions are independent.

    Each condition in turn draws its rows at random, so the rows that meet all so far are a mixture
    of hypergeometric counts. A wide distribution is summed on a grid.
    """
    rows, observed = margins[0], margins[-1]
    first, *middle, last = (margins[1 << i] for i in range(order_of(margins)))
    counts, chances = np.array([first]), np.ones(1)
    for drawn in middle:
        share, mean = drawn / rows, chances @ counts
        variance = mean * (1 - mean / rows) * share * (1 - share)
        reach = _SPREAD * (sqrt(variance + share**2 * (chances @ (counts - mean) ** 2)) + 2)
        low, high = max(0, int(mean * share - reach)), min(drawn, int(mean * share + reach))
        both, before = np.arange(low, high + 1.0, 1 + (high - low) // _GRID), counts[:, None]
        # Impossible tables get a chance of 0, since gammaln is infinite from 0 down.
        cells = (both, before - both, drawn - both, rows - before - drawn + both)
        logs = (
            scipy.special.gammaln(before + 1)
            + scipy.special.gammaln(rows - before + 1)
            - sum(scipy.special.gammaln(x + 1) for x in cells)
        )
        joint = np.exp(logs - logs.max())
        counts, chances = both, chances @ joint / (chances @ joint).sum()
    a = np.full(len(counts), observed)
    b, c, d = counts - a, last - a, rows - counts - last + a
    tails = np.exp(log_fisher_one_sided(np.column_stack([a, b, c, d]), sign))
    tails = np.where(b < 0, sign < 0, np.where(d < 0, sign > 0, tails))
    return min(1.0, 2 * float(chances @ tails))


def weight_of_evidence(a: Any, b: Any, c: Any, d: Any) -> Any:
    """ln(P(x | y) / P(x | not y)) of the rule x ⇒ y, with half a row added to each count."""
    return np.log((a + 0.5) / (a + c + 1)) - np.log((b + 0.5) / (b + d + 1))
