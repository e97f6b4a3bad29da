"""Design effects, against what theory gives and what many simulated tables show."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fourfold.api.inputs import read_site
from fourfold.grammar.parser import parse_boolean
from fourfold.inputs.tables.signals import periodogram, white_noise_p
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.rules.drift import DriftTest
from fourfold.miners.statistics import design_effect
from tests.nulls import null, smooth


def table_of(frame):
    return read_site(frame, Knowledge()).table


@pytest.mark.parametrize("name", ["AR(0.8)", "AR(0.95)", "batches", "visits", "copies"])
def test_both_estimates_cover_the_true_variance_of_a_link_and_little_more(name):
    frames = [null(name, seed, 2000) for seed in range(30)]
    signs = [np.sign(x.select("^x.*$").to_numpy()) for x in frames]
    true = 2000 * np.mean([np.corrcoef(x.T)[np.triu_indices(8, 1)] ** 2 for x in signs])
    table, pairs = table_of(frames[0]), [(f"x{i}", f"x{j}") for i in range(8) for j in range(i)]
    test, links = DriftTest.of_sides(
        table, ([parse_boolean(f"{x}(> 0)") for x in pair] + [None] for pair in pairs)
    )
    series, inside = {x: np.sign(y) for x, y in table.numbers.items()}, np.ones(2000, bool)
    by_rows = [
        design_effect.of_link(series[x].take, series[y].take, inside, table, ([x], [y]))
        for x, y in pairs
    ]
    for found in (test.design_effects(links), by_rows):
        assert 0.9 * true < np.median(found) < 1.8 * true


def test_a_long_table_is_sampled_without_losing_its_drift():
    values = smooth(np.random.default_rng(0), 300_000, 0.9, 2)
    table = table_of(pl.DataFrame(values, ["x", "y"]))
    found = design_effect.of_link(
        *(x.take for x in values.T), np.ones(300_000, bool), table, (["x"], ["y"])
    )
    assert 1 <= found / ((1 + 0.81) / (1 - 0.81)) < 2


def test_a_link_in_a_sample_has_the_design_effect_of_the_sample():
    values = smooth(np.random.default_rng(0), 600_000, 0.99, 2)
    table, sample = table_of(pl.DataFrame(values, ["x", "y"])), np.arange(600_000) % 7 == 0
    series = (np.where(sample, x, np.nan).take for x in values.T)
    found = design_effect.of_link(*series, np.ones(600_000, bool), table, (["x"], ["y"]), sample)
    assert 1 <= found / ((1 + 0.99**14) / (1 - 0.99**14)) < 2


def test_that_of_a_mean():
    table = table_of(null("AR(0.8)", 0))
    found = [design_effect.of_mean(x, table) for x in table.numbers.values()]
    assert np.median(found) == pytest.approx(1.8 / 0.2, rel=0.4)
    assert design_effect.of_mean(np.random.default_rng(1).normal(size=5000), table) == 1


def test_white_noise_is_seldom_taken_for_drift():
    series = np.random.default_rng(0).normal(size=(400, 200))
    assert np.mean([white_noise_p(periodogram(x - x.mean())) <= 0.05 for x in series]) <= 0.06


@pytest.mark.parametrize(("z", "rows"), [(4, 400), (6, 40), (9, 4000)])
def test_the_tail_is_students(z, rows):
    expected = 2 * stats.t.sf(z / 2, rows / 4 - 1)
    assert design_effect.two_sided_p(z, rows, 4) == pytest.approx(expected, rel=0.03)
