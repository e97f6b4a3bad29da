"""Defaults on rows that hang together: nothing from nothing, and planted links all the same.

``python -m benchmarks nulls`` runs the same with 40 seeds.
"""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fourfold
from fourfold.inputs.tables.signals import evenly
from tests.nulls import NULLS, PLANTED, finders, hours, linked_batches, linked_walks, null, smooth
from tests.simulated import shaped


@pytest.mark.parametrize("name", NULLS)
def test_no_default_finds_anything(name):
    frame = null(name, 0, 2000)
    assert len(fourfold.rules(frame)) == 0
    assert len(fourfold.patterns(frame, order=2)) == 0
    if name != "states":
        assert len(fourfold.exceptions(frame, "x0 ++ x1")) == 0
    halves = frame.with_columns(half=pl.int_range(pl.len()) < 1000)
    assert len(fourfold.rules(halves, contrast="half", target="x0")) == 0


def test_false_verdicts_stay_near_their_level():
    items = [f"x{i} ++ x{j}" for i in range(0, 8, 2) for j in (i + 1,)]
    frames = (null(name, 1, 1000) for name in NULLS if name != "states")
    verdicts = [x["verdict"] for frame in frames for x in fourfold.check(frame, items)]
    assert np.mean([x in ("confirmed", "contradicted") for x in verdicts]) <= 0.08


@pytest.mark.parametrize(
    ("name", "least"), [("AR(0.5)", 1.25 / 0.75), ("shifts", 150), ("polled machines", 49)]
)
def test_a_table_that_is_sampled_keeps_its_design_effect(name, least):
    """For a link between two series of AR(φ), it is (1 + φ²) / (1 - φ²)."""
    (found,) = fourfold.check(null(name, 0, 600_000), "x0 ++ x1")
    assert found["design_effect"] > 0.9 * least


def test_rare_spells_between_the_rows_of_a_sample_make_no_rule():
    random, rows = np.random.default_rng(0), 2_000_000
    level, sampled = smooth(random, rows, 0.99, 1)[:, 0], evenly(rows)
    spells = sampled[np.argsort(level[sampled])[-12:], None] + np.arange(1, 20)
    spells[4:] = sampled[:8000:1000, None] + np.arange(1, 20)
    frame = pl.DataFrame({"level": level, "trip": np.isin(np.arange(rows), spells)})
    assert len(fourfold.rules(frame, independent=True)) > 0
    assert len(fourfold.rules(frame)) == 0
    apart = random.choice(np.flatnonzero(level > 1), 200)
    found = fourfold.rules(frame.with_columns(trip=np.isin(np.arange(rows), apart)))
    assert "trip(true)" in found.to_polars()["succedent"]


def test_sorting_a_long_table_of_independent_rows_loses_no_rule():
    frame = shaped(lambda a, c: a + c * c, rows=200_000).with_columns(kind=pl.col("A") > 0.5)
    expected = len(fourfold.rules(frame, independent=True))
    assert [len(fourfold.rules(frame.sort(x))) for x in ("A", ["kind", "N2"])] == [expected] * 2


@pytest.mark.parametrize("name", PLANTED)
def test_what_is_planted_is_confirmed(name):
    assert finders(PLANTED[name](0)) == (True, True, True)


def test_a_link_within_batches_or_between_them_is_confirmed_but_one_between_a_few_lots_is_not():
    frame = null("nested batches", 0, 2400)

    def verdict(level):
        linked = frame.with_columns(x1=pl.col("x1") + level)
        return fourfold.check(linked, "x0 ++ x1")[0]["verdict"]

    x0, lot, batch = (
        pl.col("x0"),
        pl.col("x0").mean().over("lot"),
        pl.col("x0").mean().over("batch"),
    )
    assert [verdict(x) for x in (x0 - batch, batch - lot, lot)] == ["confirmed"] * 2 + [
        "consistent"
    ]


def test_machines_that_take_turns_keep_their_links_and_their_differences():
    frame = null("polled machines", 0, 4000)
    offset = pl.col("machine").replace_strict({"a": 0.0, "b": 1.0, "c": 2.0, "d": 6.0})
    found = fourfold.rules(
        frame[:, :5].with_columns(pl.col("x1") + pl.col("x0"), pl.col("x2") + offset)
    )
    assert len(found.about("x0", "x1")) > 30
    assert "machine(d)" in found.about("x2").to_polars()["antecedent"]


def test_totalisers_are_only_consistent_with_each_other_and_with_a_trend():
    frame = null("counters", 0, 2000).with_columns(x0=pl.col("x1") * 0 + pl.col("energy") / 2000)
    frame = frame.with_columns(pl.col("x0") + np.random.default_rng(1).normal(size=2000))
    found = fourfold.check(frame, "energy ++ steam", "energy ++ x0", "energy +- x0")
    assert [x["verdict"] for x in found] == ["consistent", "consistent", "inconsistent"]


def test_a_small_table_keeps_the_plain_rule_of_a_clear_trend():
    """No table of 30 rows passes among all rules, but Spearman's test does among the pairs."""
    x, noise, other = np.random.default_rng(0).normal(size=(3, 30))
    frame = pl.DataFrame({"x": x, "y": x + 0.8 * noise, "z": other})
    assert stats.spearmanr(frame["x"], frame["y"]).pvalue < 1e-3
    (found,) = fourfold.rules(frame, target="y")
    table = [[found["a"], found["b"]], [found["c"], found["d"]]]
    assert found["antecedent"][0] == "x"
    assert found["p_value"] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)


@pytest.mark.parametrize("has_dates", [False, True])
def test_zeros_that_belong_together_are_data(has_dates):
    random = np.random.default_rng(0)
    smokes = random.random(3000) < 0.35
    habits = {x: smokes * random.gamma(4, size=3000).round(2) for x in ("cigs", "years", "packs")}
    cancer = random.random(3000) < np.where(smokes, 0.4, 0.03)
    frame = pl.DataFrame({"age": random.normal(50, 9, 3000), **habits, "cancer": cancer})
    frame = frame.with_columns(seen=pl.Series(hours(3000))) if has_dates else frame
    for table in (frame, frame.sort("cigs"))[: 2 - has_dates]:
        (found,) = fourfold.check(table, "cigs ->+ cancer(true)")
        assert (found["verdict"], found["rows"]) == ("confirmed", 3000)


@pytest.mark.parametrize("digits", [0, 2])
def test_a_held_reading_is_no_identifier_of_batches(digits, caplog):
    frame = null("AR(0.99)", 0, 3000)[:, :4]
    held = (10 * frame["x0"] + 60).round(digits).gather(np.arange(3000) // 12 * 12)
    with caplog.at_level("INFO"):
        found = fourfold.rules(frame.with_columns(lab=held))
    assert len(found.about("lab", "x0")) > 0
    assert "'lab'" not in caplog.text
    assert found[0]["stability"] == "steady"


@pytest.mark.parametrize("name", ["total charge", "cost_per_unit"])
def test_a_measurement_that_is_named_like_a_unit_is_mined(name):
    random = np.random.default_rng(0)
    minutes = random.normal(180, 50, 3000).round(1)
    table = pl.DataFrame(
        {"minutes": minutes, name: (0.17 * minutes).round(2), "calls": random.poisson(9, 3000)}
    )
    assert len(fourfold.rules(table).about(name, "minutes")) > 0


def test_a_link_between_two_walks_is_found_and_no_other():
    for seed in range(3):
        found = fourfold.rules(frame := linked_walks(seed))
        assert len(found) == len(found.about("x0", "x1")) > 30
        assert fourfold.suggest(frame, cache=False).formulas() == ["x0 ↑↑ x1"]
    assert fourfold.patterns(frame, order=2)[0]["pattern"].count("x2") == 0


def test_a_link_that_only_shows_from_day_to_day_is_found():
    """Each hour's reading is mostly noise, so neighbouring rows' changes say nothing."""
    random = np.random.default_rng(0)
    weather = smooth(random, 8760, 0.999, 1)[:, 0]
    frame = pl.DataFrame({x: weather + random.normal(0, 0.5, 8760) for x in "xy"})
    frame = frame.hstack(null("AR(0.99)", 0, 8760)[:, :4])
    found = fourfold.rules(frame)
    assert len(found) == len(found.about("x", "y")) > 30


def test_a_label_that_comes_round_keeps_its_link():
    random, shifts = np.random.default_rng(0), np.arange(3000) // 8 % 3
    scrap = smooth(random, 3000, 0.8, 1)[:, 0] + (shifts == 2)
    frame = pl.DataFrame({"shift": np.array(["early", "late", "night"])[shifts], "scrap": scrap})
    assert fourfold.rules(frame, target="scrap")[0]["antecedent"] == "shift(night)"


def test_sorting_independent_rows_loses_no_rule():
    frame = shaped(lambda a, c: a + c * c, rows=1500).with_columns(
        kind=(pl.col("A") > 0.5).cast(str)
    )
    expected = fourfold.rules(frame, independent=True).to_polars()[:, :7]
    for keys in (["A"], ["B"], ["kind"], ["N2", "C"], ["kind", "N2"]):
        assert fourfold.rules(frame.sort(keys)).to_polars()[:, :7].equals(expected)


def test_sparse_counts_get_exact_tests():
    x, y = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [1, 4, 4, 191], axis=0).T
    (found,) = fourfold.check(pl.DataFrame({"x": x, "y": y}), "x ++ y")
    assert found["verdict"] == "no evidence"
    assert found["p_value"] == pytest.approx(stats.fisher_exact([[1, 4], [4, 191]]).pvalue)
    tables = (null("sparse counts", seed, 2000).drop("x2", "x3") for seed in range(40))
    assert sum(len(fourfold.exceptions(x, "x0 +- x1")) > 0 for x in tables) <= 3
    frame = null("sparse counts", 0, 2000).with_columns(x1=pl.when(x4=1).then("x0").otherwise("x1"))
    assert fourfold.exceptions(frame, "x0 +- x1")[0]["condition"] == "x4(1)"


def test_padding_by_a_drifting_column_is_no_news():
    asked = {
        "quantifier": "confidence >= 0.9 and base >= 300",
        "target": "x1",
        "knowledge": ["x0 ++ x1"],
    }
    frame = linked_walks(1)
    naive, found = (
        fourfold.rules(frame, independent=x, **asked).about("x0", "x2") for x in (True, False)
    )
    assert (
        len(found.filter(status="new", redundant=False))
        < len(naive.filter(status="new", redundant=False)) / 3
    )


def test_sites_of_one_process_in_batches_are_alike(tmp_path):
    study = {"sites": {str(i): {"table": linked_batches(i)} for i in range(4)}}
    site = fourfold.run(study, tmp_path / "site").parent
    pairs = fourfold.query(
        "SELECT ?alike { [] a ff:GlobalReport ; ff:sitePair/ff:alike ?alike }", site
    )
    assert [x["alike"] for x in pairs] == [True] * 6
