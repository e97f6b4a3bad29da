"""The test of evidence, against statsmodels, against theory, and on many simulated series."""

from itertools import combinations, product
from math import factorial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from fourfold.api.inputs import read_site
from fourfold.inputs.tables.signals import periodogram, white_noise_p
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.statistics.evidence import Regression, design_effect_of_mean
from fourfold.miners.statistics.folds import held_out_folds
from fourfold.miners.statistics.links import Link, LinkTest
from tests.nulls import hours, null, smooth

ABOUT = ["x"], ["y"]


def table_of(frame, **options):
    return read_site(frame, Knowledge(), **options).table


def evidence(x, y, held=None, **columns):
    table = table_of(pl.DataFrame({"x": x if x.ndim == 1 else x[:, 0], "y": y, **columns}))
    return Regression(table, y, held, about=ABOUT).evidence(x)


def z_of(log_p):
    return stats.norm.isf(np.exp(log_p) / 2)


@pytest.mark.parametrize("columns", [1, 3])
def test_independent_rows_get_the_f_test_or_whites(columns):
    """White's variance is taken only where it is greater."""
    for seed in range(8):
        random = np.random.default_rng(seed)
        x, held = random.normal(size=(80, columns)), random.normal(size=(80, 2))
        y = 0.3 * x[:, 0] + held[:, 0] + random.normal(size=80)
        whole, without = (sm.OLS(y, sm.add_constant(z)).fit() for z in (np.c_[x, held], held))
        found, expected = evidence(x, y, held), np.log(whole.compare_f_test(without)[1])
        assert found.log_p() == found.plain_log_p
        assert expected - 1e-9 <= found.log_p() <= 0.6 * expected


def test_noise_that_grows_with_the_term_gets_whites_errors():
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    y = 0.3 * x + x**2 * noise
    expected = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC2").tvalues[1]
    assert z_of(evidence(x, y).log_p()) == pytest.approx(expected, rel=0.03)


def test_a_weight_counts_as_so_many_rows():
    random = np.random.default_rng(0)
    x, y, counts = *random.integers(0, 4, (2, 40)).astype(float), random.integers(1, 9, 40)
    table = table_of(pl.DataFrame({"x": x, "y": y, "n": counts}), weight="n")
    repeated = table_of(pl.DataFrame({"x": x.repeat(counts)}), independent=True)
    expected = (
        Regression(repeated, y.repeat(counts), about=ABOUT).evidence(x.repeat(counts)).log_p()
    )
    assert Regression(table, y, about=ABOUT).evidence(x).log_p() == pytest.approx(
        expected, rel=0.02
    )


def test_a_smooth_cause_with_white_residuals_keeps_its_evidence():
    """Taking the worst of several variances costs a little."""
    random = np.random.default_rng(1)
    x, time = smooth(random, 2000, 0.99, 1)[:, 0], np.linspace(-1, 1, 2000)
    y = 0.3 * x + random.normal(size=2000)
    expected = sm.OLS(y, sm.add_constant(np.c_[x, time, time**2])).fit().tvalues[1]
    assert 0.8 < z_of(evidence(x, y).log_p()) / expected < 1


@pytest.mark.parametrize("share", [0.9, 0.99])
def test_autocorrelated_residuals_give_about_the_evidence_of_exact_gls(share):
    ratios = []
    for seed in range(8):
        x, noise = smooth(np.random.default_rng(seed), 3000, share, 2).T
        y = 0.2 * x + noise
        whitened = (z[1:] - share * z[:-1] for z in (y, x))
        expected = sm.OLS(next(whitened), sm.add_constant(next(whitened))).fit().tvalues[1]
        found = evidence(x, y)
        ratios.append(z_of(found.dependence.log_p()) / expected)
    assert 0.85 < np.median(ratios) < 1.02


@pytest.mark.parametrize("name", ["AR(0.95)", "walks", "regimes", "batches", "nested batches"])
def test_unrelated_series_pass_at_about_the_level(name):
    tests = [table_of(null(name, seed, 1200)).derived(LinkTest) for seed in range(5)]
    links = [Link(f"x{i}", f"x{j}") for i in range(8) for j in range(i)]
    found = np.exp([x.log_p(link, 1) for x in tests for link in links])
    assert np.mean(found <= 0.05) <= 0.075
    assert found.min() > 1e-4


def test_the_mere_passing_of_time_is_no_evidence():
    random = np.random.default_rng(0)
    energy = random.gamma(4, size=2000).cumsum()
    found = evidence(energy, energy / 2000 + random.normal(size=2000), time=hours(2000))
    assert found.plain_log_p < -100 < np.log(0.05) < found.log_p()


@pytest.mark.parametrize("name", ["AR(0.8)", "AR(0.95)", "batches", "visits", "copies"])
def test_the_design_effect_is_that_of_many_simulated_tables(name):
    frames = [null(name, seed, 2000).select("^x.*$") for seed in range(30)]
    true = 2000 * np.mean(
        [stats.spearmanr(x).statistic[np.triu_indices(8, 1)] ** 2 for x in frames]
    )
    test = table_of(null(name, 0, 2000)).derived(LinkTest)
    found = [test.design_effect(Link(f"x{i}", f"x{j}")) for i in range(8) for j in range(i)]
    assert 0.85 * true < np.median(found) < 1.6 * true


@pytest.mark.parametrize("share", [0.9, 0.999])
def test_a_long_table_keeps_its_design_effect(share):
    """By Bartlett's formula."""
    x, y = smooth(np.random.default_rng(0), 300_000, share, 2).T
    assert 0.8 < evidence(x, y).design_effect / ((1 + share**2) / (1 - share**2)) < 1.8


def test_that_of_a_mean():
    table = table_of(null("AR(0.8)", 0))
    found = [design_effect_of_mean(x, table) for x in table.numbers.values()]
    assert np.median(found) == pytest.approx(1.8 / 0.2, rel=0.4)
    assert design_effect_of_mean(np.random.default_rng(1).normal(size=5000), table) == 1


def test_white_noise_is_seldom_taken_for_drift():
    series = np.random.default_rng(0).normal(size=(400, 200))
    assert np.mean([white_noise_p(periodogram(x - x.mean())) <= 0.05 for x in series]) <= 0.06


def test_folds_keep_batches_whole_and_are_alike_in_size():
    frame = null("nested batches", 0, 2400)
    frame = frame.with_columns(fold=held_out_folds(table_of(frame)))
    assert frame.group_by("batch").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert frame["fold"].value_counts()["count"].to_list() == pytest.approx([480] * 5, abs=36)


def with_cycle(rows, period):
    """Eight columns of one period, each with its own phase, and their independent noise."""
    random = np.random.default_rng(rows)
    waves = np.sin(2 * np.pi * (np.arange(rows)[:, None] / period + random.random(8)))
    return waves, random.normal(0, 0.3, (rows, 8))


def two_sided(columns, pairs):
    test = LinkTest(table_of(pl.DataFrame(columns, list("abcdefgh"), orient="row")))
    return [min(test.log_p(Link(*x, may_hide=True), y) for y in (1, -1)) + np.log(2) for x in pairs]


@pytest.mark.parametrize(("rows", "period"), [(8760, 7), (20_000, 144), (52_560, 24)])
def test_a_cycle_that_two_columns_share_is_no_link(rows, period):
    found = two_sided(sum(with_cycle(rows, period)), combinations("abcdefgh", 2))
    assert min(found) > np.log(0.01 / len(found))


@pytest.mark.parametrize(("rows", "period"), [(2000, 24), (52_560, 144)])
def test_a_link_shows_beside_a_shared_cycle(rows, period):
    waves, noise = with_cycle(rows, period)
    noise[:, 1] += 0.3 * noise[:, 0]
    assert two_sided(waves + noise, ["ab"])[0] < np.log(1e-6)


@pytest.mark.parametrize("rows", [90, 128, 500, 1000, 2000])
def test_an_exact_link_is_confirmed_whatever_the_rounding_errors(rows):
    """Such as a valve that is open just when its pump runs. Each scale rounds in its own way."""
    random, steps = np.random.default_rng(rows), np.arange(rows)
    switches = np.searchsorted(np.sort(random.integers(rows, size=6)), steps)
    for pump in (switches % 2, steps % 7 < 3, smooth(random, rows, 0.9, 1)[:, 0] > 0):
        found = [evidence(pump * 1.0, pump * x).dependence.log_p() for x in (1.0, 0.3, -7.1)]
        assert found == pytest.approx(found[:1] * 3, rel=1e-6)
        assert found[0] < np.log(1e-6)


@pytest.mark.parametrize("count", [4, 5, 6])
def test_a_few_batches_that_rank_alike_get_about_the_p_value_of_a_permutation_test(count):
    random = np.random.default_rng(count)
    ranks = random.permutation(count).repeat(40).astype(float)
    frame = pl.DataFrame({"x": ranks, "y": ranks, "batch": np.arange(count).repeat(40)})
    table = table_of(frame, by="batch")
    found = Regression(table, ranks, about=ABOUT).evidence(ranks).dependence
    (means,) = (x for x in found.series(table.orders[0]).tested if len(x) == count)
    assert 0.5 < np.exp(found.fits(means)[0].log_p(0)) / (2 / factorial(count)) < 2


def test_a_p_value_does_not_depend_on_what_was_asked_before():
    """Or else the cache and a cluster would change a report."""
    frame = null("AR(0.95)", 0).with_columns(pl.col("x1", "x2") + pl.col("x0") / 8)
    table, limits = table_of(frame), [-np.inf, -60, -20, -3]
    asked = list(product(["x1", "x2", "x3"], limits, [-3, np.inf]))
    shared = LinkTest(table)
    for i in np.random.default_rng(0).permutation(2 * len(asked)) // 2:
        link, own = Link("x0", asked[i][0]), asked[i][1:]
        assert shared.log_p(link, 1, *own) == LinkTest(table).log_p(link, 1, *own)


@pytest.mark.parametrize("slope", [0.0, 0.1, 0.3])
def test_terms_that_share_a_regression_get_the_tests_that_each_would_alone(slope):
    a, b, held, noise = np.random.default_rng(1).normal(size=(4, 1500)).cumsum(axis=1)
    y, gappy = slope * a + held + noise, np.where(np.arange(1500) % 50 < 3, np.nan, a)
    table = table_of(pl.DataFrame({"x": a, "y": y}))
    shared = Regression(table, y, held, about=ABOUT)
    for term in (b, gappy, np.c_[a, b], a):
        alone = Regression(table, y, held, about=ABOUT).evidence(term).log_p()
        assert shared.evidence(term).log_p() == alone
        for level in (-30, -10, -3):
            assert shared.evidence(term).passes(level) == (alone <= level)
