"""Relative importance: each term's share of the variance that a fit explains."""

from collections.abc import Collection, Sequence
from math import comb

import numpy as np

from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.terms import Term
from fourfold.runtime.arrays import Flags, Floats


def shares(fit: Fit, doubtful: Collection[Term]) -> dict[Term, float]:
    """Shares that add up to 1. A pair gets what it adds last, and main effects split the rest."""
    gain = max(1e-300, Fit(fit.sample, fit.link, ()).deviance - fit.deviance)
    found = {x: min(1.0, fit.wald(x) * fit.dispersion / gain) for x in fit.terms if len(x) > 1}
    singles = [x for x in fit.terms if len(x) == 1]
    usual = np.average(fit.totals, weights=fit.sample.weights)
    effects = [fit.link.mean(usual + fit.part(x)) for x in singles]
    is_last = np.array([x in doubtful for x in singles], np.bool_)
    own = shapley_values(effects, fit.expected, fit.sample.weights, is_last)
    own *= max(0.0, 1 - sum(found.values())) / max(1e-300, own.sum())
    found |= dict(zip(singles, own.tolist(), strict=True))
    return {x: y / max(1e-300, sum(found.values())) for x, y in found.items()}


def shapley_values(
    columns: Sequence[Floats], outcome: Floats, weights: Floats, is_last: Flags
) -> Floats:
    """Each column's gain in R², averaged over all orders (Lindeman, Merenda and Gold).

    The columns marked ``is_last`` enter after all others. A suppressor variable gets at least what
    it adds when it enters last.
    """
    series, count = np.array([*columns, outcome]), len(columns)
    series = (series - (series @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    series /= np.linalg.norm(series, axis=1, keepdims=True).clip(1e-300)
    left = (series @ series.T + 1e-9 * np.eye(count + 1))[None]
    for _ in range(count):  # Each sweep doubles the subsets, so bit i of a position is column i.
        swept = left - left[:, :, :1] * left[:, :1] / left[:, :1, :1]
        left = np.concatenate([left, swept])[:, 1:, 1:]
    subsets, bits, found = np.arange(2**count), 1 << np.arange(count), np.zeros(count)
    for i, bit in enumerate(bits.tolist()):
        peers, before = (int(bits[x].sum()) for x in (is_last == is_last[i], is_last < is_last[i]))
        own = subsets[(subsets & ~peers == before) & (subsets & bit == 0)]
        ways = np.array([comb(peers.bit_count() - 1, x) for x in range(peers.bit_count())])
        gains = (left[own] - left[own | bit]).ravel() / ways[np.bitwise_count(own & peers)]
        found[i] = max(gains.sum() / peers.bit_count(), (left[-1 - bit] - left[-1]).item())
    return found
