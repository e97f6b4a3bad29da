"""The arithmetic of the drivers' model, against statsmodels and brute force."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from fourfold.api.inputs import read_site
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.drivers.fitting import Fit, ScoreTests
from fourfold.miners.drivers.model import OutcomeModel, Source
from fourfold.miners.drivers.partial_dependence import partial_dependence
from fourfold.miners.drivers.shares import shapley_values
from fourfold.miners.drivers.terms import Sample
from fourfold.miners.statistics.additive import LinkFunction

FAMILIES = {
    LinkFunction.IDENTITY: sm.families.Gaussian(),
    LinkFunction.LOG: sm.families.Poisson(),
    LinkFunction.LOGIT: sm.families.Binomial(),
}
ROWS = 3000


def sample_of(frame, outcome):
    table = read_site(frame, Knowledge(), independent=True).table
    return Sample(table, np.arange(len(frame)), 1.0 * outcome, np.ones(len(frame)))


@pytest.fixture(scope="module", params=LinkFunction, ids=lambda x: x.value)
def fit(request):
    """A curve with gaps, levels with a rare label, and a pair."""
    random, link = np.random.default_rng(1), request.param
    (x, z), kind = random.normal(size=(2, ROWS)), random.choice(list("abc"), ROWS)
    mean = link.mean(np.sin(x) + 0.5 * (kind == "a") + 0.3 * z * (kind == "b"))
    draws = {LinkFunction.IDENTITY: random.normal, LinkFunction.LOG: random.poisson}
    outcome = draws[link](mean) if link in draws else random.random(ROWS) < mean
    x[:200], kind[-2:] = np.nan, "z"
    sample = sample_of(pl.DataFrame({"x": x, "z": z, "kind": kind}), outcome)
    x, z, kind = (sample.axis(Source(y), n) for y, n in (("x", 5), ("z", 1), ("kind", 1)))
    return Fit(sample, link, [(x,), (kind,), (kind, z)])


def reference(fit, rows=slice(None)):
    return sm.GLM(fit.sample.outcome[rows], fit.design.T[rows], FAMILIES[fit.link]).fit()


def test_a_fit_is_the_generalised_linear_model(fit):
    known = reference(fit)
    assert fit.deviance == pytest.approx(known.deviance, rel=1e-4)
    assert np.abs(fit.expected - known.fittedvalues).mean() < 0.01  # The ridge shrinks the pair.


def test_a_gain_is_raos_score_statistic(fit):
    smaller, term = fit.without(fit.terms[1]), fit.terms[1]
    expected = reference(smaller).score_test(exog_extra=fit.sample.columns(term).T)[0]
    dispersion = smaller.dispersion if fit.link is LinkFunction.LOG else 1
    assert ScoreTests(smaller, slice(None)).of([term]) * dispersion == pytest.approx(
        expected, rel=0.03
    )


def test_held_out_rows_are_as_if_fitted_without_them(fit):
    folds, expected = np.arange(ROWS) * 5 // ROWS, np.empty(ROWS)
    folds = np.random.default_rng(2).permutation(folds)
    for held in (folds == x for x in range(5)):
        expected[held] = reference(fit, ~held).predict(fit.design.T[held])
    assert (
        np.abs(fit.held_out(folds) - expected).mean() < np.abs(fit.expected - expected).mean() / 3
    )


def test_the_tables_of_effects_give_the_fit(fit):
    effects = tuple(partial_dependence(fit, x, 1).effect for x in fit.terms)
    model = OutcomeModel(fit.link, fit.coefficients[0], effects)
    assert model.expected(fit.sample.table) == pytest.approx(fit.expected, abs=1e-9)


def test_a_curve_is_the_mean_prediction_with_all_rows_at_one_value(fit):
    own, rest = partial_dependence(fit, fit.terms[0], 1), fit.totals - fit.part(fit.terms[0])
    for adds, expected in zip(own.effect.values[1:-1], own.expected[1:-1], strict=True):
        if not np.isnan(expected):
            assert expected == pytest.approx(fit.link.mean(rest + adds).mean(), abs=1e-3)
    assert np.isnan(own.expected).sum() < len(own.expected) / 2


def test_a_band_is_the_confidence_interval_of_a_line():
    random = np.random.default_rng(3)
    x = random.uniform(size=400)
    sample = sample_of(pl.DataFrame({"x": x}), y := x + random.normal(size=400))
    line = Fit(sample, LinkFunction.IDENTITY, [(sample.axis(Source("x"), 1),)])
    own, known = partial_dependence(line, line.terms[0], 1), sm.OLS(y, sm.add_constant(x)).fit()
    ends = np.array(own.effect.grids[0].points[1:-1])
    expected = known.get_prediction(sm.add_constant(ends)).conf_int()
    assert np.column_stack([own.lower, own.upper])[1:-1] == pytest.approx(expected, abs=0.005)


def test_shapley_values_are_the_mean_gains_over_all_orders():
    random = np.random.default_rng(4)
    columns = random.normal(size=(4, 300)) + random.normal(size=300)
    outcome, gains = [1, 2, 0.5, 1] @ columns + random.normal(size=300), np.zeros(4)
    orders = [[*x, 3] for x in permutations(range(3))]
    for order in orders:
        fits = [sm.OLS(outcome, sm.add_constant(columns[order[:i]].T)).fit() for i in range(1, 5)]
        gains[order] += np.diff([0, *(x.rsquared for x in fits)]) / len(orders)
    found = shapley_values(list(columns), outcome, np.ones(300), np.arange(4) == 3)
    assert found == pytest.approx(gains)


@pytest.mark.parametrize("seed", range(40))
def test_no_knot_rests_on_fewer_than_five_rows(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([11, 14, 30, 200, 2000]))
    x = random.lognormal(0, 2, rows).round(random.choice([0, 1, 6]))
    x *= random.random(rows) < random.choice([0.3, 1])
    sample = sample_of(pl.DataFrame({"x": x, "y": np.arange(rows) % 2}), np.arange(rows) % 2)
    for pieces in (1, 3, 24) if "x" in sample.table.schema else ():
        if axis := sample.axis(Source("x"), pieces):
            knots = axis.points
            assert min((x <= knots[0]).sum(), (x >= knots[-1]).sum()) >= 5
            assert len(knots) == 2 or np.diff((x[:, None] <= knots).sum(axis=0)).min() >= 5
