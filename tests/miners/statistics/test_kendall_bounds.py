from math import inf

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau

import fourfold
from fourfold.inputs.tables.ranks import Ranks
from fourfold.kb.knowledge import exceptions
from fourfold.miners.statistics import kendall_bounds
from fourfold.miners.statistics.kendall import Concordance


@pytest.mark.parametrize("seed", range(24))
def test_no_exact_z_is_beyond_its_bound(seed, monkeypatch):
    monkeypatch.setattr(kendall_bounds, "LONG", 0)
    rng, n = np.random.default_rng(seed), 4000
    columns = list(rng.integers(-1, 3, (2, n)).astype(np.int16))
    x = rng.normal(size=n)
    y = x * rng.choice([-1, -0.05, 0, 0.05, 1], 4)[columns[0]] + rng.normal(size=n)
    x, y = [(x, y), (x.round(), y), (np.maximum(x, 1), y.round(1)), (x.round(), y // 9)][seed % 4]
    y[:50] = np.nan
    x[:50], weights = np.nan, rng.integers(0, 4, n) if seed % 3 == 0 else None
    concordance = Concordance(Ranks.of(x), Ranks.of(y), weights)
    coarse = kendall_bounds.CoarseGrid(Ranks.of(x), Ranks.of(y), weights)
    arranged = [codes[concordance.rows] for codes in columns]
    exact = concordance.by_categories(arranged, [3, 3])
    for sign in (1, -1):
        rows, z = coarse.bounds(columns, [3, 3], sign)
        assert rows.tolist() == exact.rows.tolist()
        assert (sign * exact.z <= z + 1e-9).all()
        rows, z = kendall_bounds.RankGrid(concordance).bounds(arranged, [3, 3], sign)
        assert rows.tolist() == exact.rows.tolist()
        assert (sign * exact.z <= z + 1e-9).all()
        if seed % 4 == 3:  # Few values, so the grid loses nothing.
            assert z == pytest.approx(np.maximum(0, sign * exact.z))
    if seed % 3:
        inside = (columns[0] == 1) & (columns[1] == 2) & ~np.isnan(y)
        assert exact.tau[5] == pytest.approx(kendalltau(x[inside], y[inside]).statistic)


def test_the_grid_changes_no_exception(monkeypatch):
    rng, n = np.random.default_rng(0), 6000
    line, shift, x = rng.integers(0, 4, n), rng.integers(0, 3, n), rng.normal(size=n)
    slope = np.where((line == 1) | ((line == 2) & (shift == 0)), -0.4, 0.5)
    frame = pl.DataFrame(
        {"line": line, "shift": shift, "x": x, "y": slope * x + rng.normal(size=n)}
    )
    found = []
    for long in (0, inf):
        monkeypatch.setattr(kendall_bounds, "LONG", long)
        monkeypatch.setattr(exceptions, "_VERY_LONG", long)
        found.append(list(fourfold.exceptions(frame, "x ++ y")))
    assert found[0] == found[1]
    assert {x["condition"] for x in found[0]} == {"line(1)", "line(2) ∧ shift(0)"}
