"""Rounding errors differ between processors, and must decide nothing.

Designed experiments and panels are full of exact ties. Here other errors come from other units, or
from another order of the rows.
"""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.inputs import read_site
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.links.bases import bases

SCALES = (1.0, 0.3, 7.1, 1 / 3, 1e3 / 7)


def test_of_two_equal_halves_a_cause_names_the_higher():
    random = np.random.default_rng(0)
    is_new = random.permutation(60) < 30
    strength = 3.0 * is_new + random.normal(size=60)
    for scale in SCALES:
        frame = pl.DataFrame({"resin": np.where(is_new, "new", "old"), "y": scale * strength})
        assert [x["antecedent"] for x in fourfold.explain(frame, "y")] == ["resin(new)"]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_driver_names_the_first_of_equal_heights(offset):
    noise = np.random.default_rng(0).normal(size=40)
    strength = np.concatenate([x + noise for x in (3, 8, 8, 0, 0)])
    order = np.random.default_rng(1).permutation(200)
    for scale in SCALES:
        frame = pl.DataFrame({"line": np.repeat(list("abcde"), 40), "y": offset + scale * strength})
        (found,) = fourfold.drivers(frame[order], "y")
        assert found["reading"].startswith("Where line is b, y is highest")
        assert "lowest where line is d" in found["reading"]


def test_labels_of_equal_frequency_get_the_same_columns_in_any_order_of_the_rows():
    frame = pl.DataFrame({"line": list("abcdefg") * 30})
    table = read_site(frame, Knowledge(), independent=True).table
    (first,) = bases(table, ["line"], np.arange(210)).values()
    for seed in range(5):
        rows = np.random.default_rng(seed).permutation(210)
        (other,) = bases(table, ["line"], rows).values()
        assert np.abs(other.columns) == pytest.approx(np.abs(first.columns[:, rows]), abs=1e-5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_gap_is_no_share_of_an_expected_zero(seed):
    """A pump stands still, and then starts."""
    random = np.random.default_rng(seed)
    pump = random.uniform(20, 90, 3000) * (np.arange(3000) >= 1200)
    flow = 2 * pump + (pump > 0) * random.normal(size=3000) * (100 - pump) / 5
    flow[200:260] = random.uniform(90, 110, 60)
    for scale in SCALES:
        frame = pl.DataFrame({"pump": pump, "flow": scale * flow})
        found = fourfold.deviations(frame, target="flow")
        assert [(x["attribute"], x["start"], x["relative_gap"]) for x in found] == [
            ("pump", "1201", None),
            ("flow", "1201", None),
            ("flow", "201", None),
        ]
