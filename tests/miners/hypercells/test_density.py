import numpy as np
import polars as pl
import pytest
from scipy.stats import gaussian_kde

import fourfold
from tests.planted import SHAPES, frame


def grid(density, size, margin):
    ends = [(x - margin * (y - x), y + margin * (y - x)) for x, y in density.box.values()]
    axes = [x + (np.arange(size) + 0.5) * (y - x) / size for x, y in ends]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    return points, np.prod([(y - x) / size for x, y in ends])


@pytest.mark.parametrize("shape", ["normal, 1-D", "two clusters", "ring", "uniform"])
def test_densities_integrate_to_one(shape):
    values = SHAPES[shape](np.random.default_rng(0), 600)
    for smooth, size, margin, slack in ((True, 200, 1, 1e-4), (False, 700, 0, 0.01)):
        density = fourfold.density(values, smooth=smooth)
        points, volume = grid(density, size, margin)
        assert density.pdf(points).sum() * volume == pytest.approx(1, abs=slack)
    cells = density.cells()
    assert (cells["density"] * cells["volume"]).sum() == pytest.approx(1)
    assert cells["volume"].sum() == pytest.approx(np.prod([y - x for x, y in density.box.values()]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [200, 1000])
def test_held_out_likelihood_is_as_good_as_scipys(shape, rows):
    learnt, held_out = np.split(SHAPES[shape](np.random.default_rng(rows), rows + 1000), [rows])
    theirs = gaussian_kde(learnt.T).logpdf(held_out.T).mean()
    assert fourfold.density(learnt).log_pdf(held_out).mean() >= theirs - 0.05


def test_the_worked_uniform_cell():
    """Labels have length 1, and so has each whole number. The cell's volume is 2 of 10."""
    rows = [(x, y, 16 if x == 0 else 8 + i) for x in range(5) for i, y in enumerate("pq")]
    table = pl.DataFrame(rows, ["x", "y", "n"], orient="row").with_columns(pl.col("n") * 10)
    density = fourfold.density(table, weight="n")
    assert density.cells().row(0) == ("x(<= 0.5)", 320, 2, 0.16)
    points = pl.DataFrame({"y": ["q", "p", "new", "p", None], "x": [0, 3, 0, 9, 0]})
    assert density.pdf(points) == pytest.approx([0.16, 0.085, 0, 0, np.nan], nan_ok=True)


def test_weights_are_counts_of_rows():
    values = SHAPES["ring"](np.random.default_rng(0), 300)
    counts = np.random.default_rng(0).integers(0, 4, 300)
    weighted = fourfold.density(frame(values).with_columns(n=counts), weight="n")
    spelt_out = fourfold.density(np.repeat(values, counts, axis=0))
    assert weighted.log_pdf(values) == pytest.approx(spelt_out.log_pdf(values))


def test_columns_that_repeat_each_other_have_a_density():
    x = np.random.default_rng(0).normal(size=(300, 1))
    assert np.isfinite(fourfold.density(np.hstack([x, 2 * x])).log_pdf([0.1, 0.2])).all()


def test_what_has_no_density_is_refused():
    table = pl.DataFrame({"x": np.arange(40) / 7, "y": ["p", "q"] * 20, "z": 1})
    with pytest.raises(fourfold.FourfoldError, match="labels in 'y'"):
        fourfold.density(table, smooth=True)
    with pytest.raises(fourfold.FourfoldError, match="more than one value"):
        fourfold.density(table, "z")
