import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau, norm

import fourfold
from fourfold.inputs.tables.ranks import Ranks
from fourfold.kb.knowledge import exceptions
from fourfold.miners.statistics.rank_grid import RankGrid


@pytest.mark.parametrize("seed", range(12))
def test_the_grid_is_near_scipy_and_equal_to_it_on_few_values(seed):
    rng, n = np.random.default_rng(seed), 4000
    columns = list(rng.integers(-1, 3, (2, n)).astype(np.int16))
    x = rng.normal(size=n)
    y = x * rng.choice([-1, -0.05, 0, 0.05, 1], 4)[columns[0]] + rng.normal(size=n)
    x, y = [(x, y), (x.round(), y), (np.maximum(x, 1), y.round(1)), (x.round(), y // 2)][seed % 4]
    x[:50] = y[:50] = np.nan
    weights = rng.integers(0, 4, n) if seed % 3 == 0 else None
    taus, is_unreliable = RankGrid(Ranks.of(x), Ranks.of(y), weights).taus(columns, [3, 3])
    assert not is_unreliable.any()
    for group in range(9):
        inside = (columns[0] == group // 3) & (columns[1] == group % 3) & ~np.isnan(x)
        copies = inside * (1 if weights is None else weights)
        tau, p_value = kendalltau(np.repeat(x, copies), np.repeat(y, copies))
        z = np.sign(tau) * norm.isf(p_value / 2)
        assert taus.rows[group] == copies.sum()
        assert taus.z[group] == pytest.approx(z, abs=1e-6 if seed % 4 == 3 else 0.6)


@pytest.mark.parametrize("form", ["numbers", "two values", "within one band"])
def test_the_screen_changes_no_exception(monkeypatch, form):
    rng, n = np.random.default_rng(0), 6000
    line, shift, x = rng.integers(0, 4, n), rng.integers(0, 3, n), rng.normal(size=n)
    y = np.where((line == 1) | ((line == 2) & (shift == 0)), -0.4, 0.5) * x + rng.normal(size=n)
    expected = {"line(1)", "line(2) ∧ shift(0)"}
    if form == "two values":
        x, y = 1.0 * (x > 0), 1.0 * (y > 0)
    elif form == "within one band":
        line, y, expected = 1 * (x < -2), np.where(x < -2, -20 - x, x + y / 9), {"line(1)"}
    frame = pl.DataFrame({"line": line, "shift": shift, "x": x, "y": y})
    screened = list(fourfold.exceptions(frame, "x ++ y"))
    monkeypatch.setattr(exceptions, "LENIENCE", 1e-9 if form == "two values" else -np.inf)
    assert screened == list(fourfold.exceptions(frame, "x ++ y"))
    assert {x["condition"] for x in screened} == expected
