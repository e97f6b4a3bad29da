"""The shortcuts that long columns take, against NumPy and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau

import fourfold
from fourfold.inputs.tables import table as tables
from fourfold.inputs.tables.binning import Distribution
from fourfold.inputs.tables.ranks import Ranks
from fourfold.runtime.arrays import distinct_share
from fourfold.runtime.tallies import LONG, binned, recoded

SHAPES = {
    "continuous": lambda x: x,
    "rounded": lambda x: x.round(1),
    "rising": np.sort,
    "mostly zero": lambda x: np.maximum(0, x - 1.5),
    "pinned at a limit": lambda x: np.minimum(np.exp(x), 2),
    "with gaps": lambda x: np.where(x * 1000 % 1 < 0.2, np.nan, x.round(2)),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ranks_and_quantiles(shape, is_weighted):
    random = np.random.default_rng(0)
    numbers = shape(random.normal(size=LONG))
    weights = random.integers(0, 3, LONG) if is_weighted else None
    known = ~np.isnan(numbers)
    ranks = np.unique(numbers, return_inverse=True)[1]
    assert (Ranks.of(numbers).codes == np.where(known, ranks, -1)).all()
    rows = np.repeat(numbers[known], weights[known] if is_weighted else 1)
    values, counts = np.unique(rows, return_counts=True)
    found = Distribution.of(numbers, weights)
    assert (found.values == values).all()
    assert (found.cumulative == counts.cumsum()).all()
    thin, shares = found.thinned(), [0, 0.25, 0.5, 0.75, 1]
    expected = np.quantile(rows, shares, method="inverted_cdf")
    assert [thin.values[thin.position(x)] for x in shares] == expected.tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 31, 32, 999])
def test_bins_and_recoding(count):
    random = np.random.default_rng(count)
    cuts = np.sort(random.normal(size=count))
    numbers = np.concatenate([cuts, random.normal(size=30_000), [np.nan]])
    codes = binned(numbers, cuts)
    assert codes.tolist() == [*np.searchsorted(cuts, numbers[:-1]), -1]
    table = random.permutation(count + 2)
    assert (recoded(codes, table) == table[codes]).all()


def test_the_share_of_distinct_rows_among_millions():
    rows = np.arange(3_000_000) % 2_400_000
    assert distinct_share(pl.Series(rows).hash().to_numpy()) == pytest.approx(0.8, abs=0.003)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("noise", [0.02, 3])
def test_a_trend_on_bands_is_nearly_that_of_the_values(shape, noise, monkeypatch):
    monkeypatch.setattr(tables, "_VERY_LONG", 0)
    random = np.random.default_rng(0)
    x = shape(random.normal(size=LONG))
    y = np.nan_to_num(x) + noise * random.normal(size=LONG)
    found = fourfold.check(pl.DataFrame({"x": x, "y": y}), "x ++ y", independent=True)
    assert found[0]["tau"] == pytest.approx(kendalltau(x, y, nan_policy="omit")[0], abs=0.003)


def test_a_trend_within_one_band_is_not_hidden(monkeypatch):
    monkeypatch.setattr(tables, "_VERY_LONG", 0)
    x, noise = np.random.default_rng(0).normal(size=(2, LONG))
    is_rare = x > 3.1
    frame = pl.DataFrame({"x": x, "y": np.where(is_rare, 50 - x, x + noise), "rare": is_rare})
    assert fourfold.check(frame, "x ++ y / rare(true)")[0]["tau"] == pytest.approx(-1)
    assert "rare(true)" in [x["condition"] for x in fourfold.exceptions(frame, "x ++ y")]
