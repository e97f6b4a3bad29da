"""The compiled projection and sandwich, against their definitions."""

import numpy as np
import pytest

from fourfold.miners.statistics import projection
from fourfold.miners.statistics.projection import Projection, Sandwich
from fourfold.runtime.interpreting import Interpreter


def hat(rows):
    """The matrix that projects on the span of some series."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
    return np.linalg.pinv(rows, rcond=1e-7) @ rows


def problem(seed):
    """Series of very different sizes, some of which repeat or add up others, or are zero."""
    random = np.random.default_rng(seed)
    held, width = int(random.integers(0, 5)), int(random.integers(1, 4))
    series = random.normal(size=(held + width + 1, 40))
    for i in np.flatnonzero(random.random(held + width) < 0.3):
        series[i] = random.integers(-1, 2, i) @ series[:i]
    return series * 10.0 ** random.integers(-6, 7, (len(series), 1)), held


@pytest.mark.parametrize("seed", range(60))
def test_a_projection_is_that_of_least_squares(seed):
    series, held = problem(seed)
    fit, outcome = Projection.of(series, held), series[-1]
    whole, others, close = hat(series[:-1]), hat(series[:held]), {"atol": 1e-7}
    unit = np.linalg.norm(outcome)
    assert fit.columns == round(np.trace(whole - others))
    np.testing.assert_allclose(fit.leverages, whole.diagonal(), **close)
    np.testing.assert_allclose(fit.residuals / unit, (outcome - whole @ outcome) / unit, **close)
    added = (whole - others) @ outcome
    np.testing.assert_allclose(fit.score * fit.direction / unit, added / unit, **close)
    if len(series) == held + 2 and fit.columns:
        assert np.sign(fit.score) == np.sign(added @ series[held])


@pytest.mark.parametrize("size", [1, 4, 7, 100])
def test_a_sandwich_sums_over_clusters(size):
    random = np.random.default_rng(size)
    parts, leverages = random.normal(size=50), random.dirichlet(np.ones(60))[:50]
    sums, shares = (np.bincount(np.arange(50) // size, x) for x in (parts, leverages))
    (value, freedom), without_link, of_changes = Sandwich.of(parts, leverages, 2.0, size)
    assert value == pytest.approx((sums**2 / (1 - shares)).sum())
    assert freedom == pytest.approx(max(1, 1 / (shares**2).sum() - 1))
    assert without_link == pytest.approx(((sums + 2 * shares) ** 2).sum())
    assert of_changes == pytest.approx((np.diff(sums) ** 2).sum() / 2)


def test_the_kernels_give_the_same_bits_in_python(monkeypatch):
    def results():
        for fit in (Projection.of(*problem(seed)) for seed in range(20)):
            robust = Sandwich.of(fit.direction * fit.residuals, fit.direction**2, fit.score, 3)
            yield [x.tobytes() for x in fit[:3]], fit[3:], robust

    monkeypatch.setattr(Interpreter, "is_allowed", False)
    compiled = list(results())
    for name in ("_orthogonalise", "_sum_clusters"):
        monkeypatch.setattr(projection, name, Interpreter(getattr(projection, name).py_func, None))
    assert list(results()) == compiled
