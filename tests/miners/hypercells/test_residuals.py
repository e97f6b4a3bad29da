from math import log

import numpy as np
import pytest
from scipy.stats import hypergeom
from statsmodels.stats.contingency_tables import Table

from fourfold.miners.hypercells import residuals


def test_the_worked_pair():
    pair = np.array([[100.0, 40, 50, 30]])
    assert np.ravel(residuals.residual(pair)) == pytest.approx([20, 4.082], abs=5e-4)
    assert np.exp(residuals.log_split_p(pair, 1)) == pytest.approx(0.0000831, rel=1e-3)
    assert residuals.weight_of_evidence(30, 10, 20, 40) == pytest.approx(1.0664, abs=5e-5)
    assert residuals.weight_of_evidence(3e8, 1e8, 2e8, 4e8) == pytest.approx(log(3))


def test_the_worked_padding():
    padded = np.array([[400.0, 200, 200, 160, 200, 100, 100, 80]])
    assert np.ravel(residuals.residual(padded)) == pytest.approx([50, 6])
    assert residuals.log_split_p(padded, 1) == 0


def test_the_worked_uniform_cell():
    assert residuals.under_uniformity(32, 100, 2 / 10) == pytest.approx((20, 3))


@pytest.mark.parametrize("shares", [(0.3, 0.6), (0.5, 0.5, 0.5), (0.7, 0.4, 0.6, 0.5)])
def test_the_adjusted_residual_has_variance_one(shares):
    random, runs = np.random.default_rng(len(shares)), 200_000
    corners = np.array([[m >> i & 1 for i in range(len(shares))] for m in range(2 ** len(shares))])
    counts = random.multinomial(400, np.where(corners, shares, 1 - np.array(shares)).prod(1), runs)
    _, found = residuals.under_independence(counts[:, -1], 400, list((counts @ corners).T))
    assert found.var() == pytest.approx(1, abs=0.02)
    assert found.mean() == pytest.approx(0, abs=0.01)


def test_pairs_match_statsmodels():
    counts = np.random.default_rng(0).integers(1, 60, (4, 5))
    sides = [counts.sum(axis=1, keepdims=True), counts.sum(axis=0, keepdims=True)]
    expected, found = residuals.under_independence(counts, counts.sum(), sides)
    assert expected == pytest.approx(Table(counts).fittedvalues)
    assert found == pytest.approx(Table(counts).standardized_resids)


@pytest.mark.parametrize(("rows", "order"), [(30, 3), (60, 4), (400, 3), (1500, 3), (500, 4)])
def test_the_exact_test_of_independence_matches_a_full_convolution(rows, order):
    random = np.random.default_rng(rows)
    for _ in range(3):
        sizes = random.integers(rows // 3, rows - 1, order)
        counts = np.arange(rows + 1)
        chances = 1.0 * (counts == sizes[0])
        for size in sizes[1:]:
            likely = np.flatnonzero(chances > 1e-30)
            logs = hypergeom.logpmf(counts, rows, likely[:, None], size)
            chances = chances[likely] @ np.exp(logs)
        for sign, tails in ((1, chances[::-1].cumsum()[::-1]), (-1, chances.cumsum())):
            observed = np.abs(np.log(tails + 1e-300) - log(1e-7)).argmin()
            own = np.zeros(2**order)
            own[[0, -1]], own[1 << np.arange(order)] = (rows, observed), sizes
            exact = min(1, 2 * tails[observed])
            assert residuals.independence_p(own, sign) == pytest.approx(exact, rel=1e-4)
