import random
from fractions import Fraction
from math import exp

import numpy as np
import pytest
from scipy import stats

from fourfold.inputs.tables.ranks import Ranks
from fourfold.miners.statistics.exact import log_binomial, log_fisher_greater, log_fisher_two_sided
from fourfold.miners.statistics.kendall import Concordance, overall_tau
from tests import twins


def test_fisher_agrees_with_scipy():
    rng = np.random.default_rng(0)
    tables = np.vstack([rng.integers(0, size, (80, 4)) for size in (3, 12, 300)])
    for ours, side in ((log_fisher_greater, "greater"), (log_fisher_two_sided, "two-sided")):
        expected = [stats.fisher_exact(x.reshape(2, 2), alternative=side).pvalue for x in tables]
        assert np.exp(ours(*tables.T)) == pytest.approx(expected, rel=1e-8)


def test_fisher_ranks_what_floating_point_cannot():
    expected = stats.hypergeom.logsf(89_999, 200_000, 100_000, 100_000)
    assert log_fisher_greater(90_000, 10_000, 10_000, 90_000)[0] == pytest.approx(
        expected, rel=1e-9
    )


def test_binomial_tails_agree_with_their_sums():
    rng = random.Random(0)
    for _ in range(200):
        trials, p = rng.randint(0, 60), Fraction(rng.randint(1, 99), 100)
        hits = rng.randint(0, trials)
        expected = twins.binomial(range(hits, trials + 1), trials, p)
        assert exp(log_binomial(hits, trials, float(p))) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_kendall_agrees_with_scipy_given_ties_gaps_weights_and_groups(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, rng.choice([2, 6, 1000]), 300).astype(float)
    y = np.round(x / x.max() + rng.normal(size=300), rng.integers(0, 3))
    x[rng.random(300) < 0.1] = np.nan
    weights, groups = rng.integers(0, 4, 300), rng.integers(-1, 3, 300)
    taus = Concordance(Ranks.of(x), Ranks.of(y), weights).within(groups, 3)
    for group in range(3):
        rows = (groups == group) & ~np.isnan(x)
        expected = stats.kendalltau(*(np.repeat(z[rows], weights[rows]) for z in (x, y)))
        p_value = 2 * stats.norm.sf(abs(taus.z[group]))
        assert (taus.tau[group], p_value) == pytest.approx(tuple(expected), rel=1e-8)


def test_four_rows_in_order_are_no_evidence():
    x = np.arange(4.0)
    assert stats.kendalltau(x, x).pvalue > 0.05
    assert Concordance(Ranks.of(x), Ranks.of(x), None).overall().z[0] < stats.norm.isf(0.025)


def test_tau_of_a_long_table_with_few_values():
    random = np.random.default_rng(0)
    x = random.normal(size=120_000).round(1)
    y = (x + random.normal(size=len(x))).round()
    x[::7], y[::11] = np.nan, np.nan
    expected = stats.kendalltau(x, y, nan_policy="omit").statistic
    assert overall_tau(Ranks.of(x), Ranks.of(y), None).tau[0] == pytest.approx(expected)
