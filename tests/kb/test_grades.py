"""What verdicts leave open, and how pages and triples say it. The tables are simulated."""

import numpy as np
import polars as pl
import pytest

import fourfold

ITEMS = {
    "age ++ wear": "consistent",
    "age +- noise": "inconsistent",
    "proxy ++ y": "no evidence",
    "cause ++ y": "confirmed",
    "rare(true) => fault(true)": "true",
    "cause(> 0) => y(> 0) where confidence >= 0.99": "false",
    "cause(> 99) => fault(true)": "not tested",
    "cause(> 99) => fault(true) where confidence >= 0.5": "not tested",
    "cause(> -99) => fault(true)": "not tested",
    "cause ->+ proxy(> 99)": "not tested",
    "change cause(<= 99) to cause(> 99) => fault(true)": "not tested",
}


def plant(seed, rows=2000):
    """Age, wear and noise wander upwards. The fault comes in 38% of the rare rows, else in 9%."""
    random, age = np.random.default_rng(seed + 1), np.arange(rows)
    cause, *errors = random.normal(size=(6, rows))
    rare = random.permutation(rows) < 200
    fault = np.where(rare, rare.cumsum() % 100 < 38, (~rare).cumsum() % 100 < 9)
    return pl.DataFrame(
        {"age": age / 300 + errors[4].cumsum() / 50, "wear": age / 300 + errors[0].cumsum() / 50}
        | {"noise": age / 300 + errors[1].cumsum() / 50}
        | {"cause": cause, "proxy": cause + errors[2], "y": cause + errors[3]}
        | {"rare": rare, "fault": fault}
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    sites = {name: {"table": plant(seed)} for seed, name in enumerate(["east", "west"])}
    study = {"sites": sites, "knowledge": list(ITEMS), "questions": {"y": {"target": "y"}}}
    return fourfold.run(study, tmp_path_factory.mktemp("grades") / "site").parent


def test_each_item_gets_its_grade():
    found = fourfold.check(plant(0), *ITEMS, knowledge=list(ITEMS))
    assert dict(zip(ITEMS, found.to_polars()["verdict"], strict=True)) == ITEMS
    assert "more often" in found[4]["sentence"]


def test_the_interval_covers_no_effect_as_often_as_it_says():
    frames = (pl.DataFrame(np.random.default_rng(x).normal(size=(80, 2))) for x in range(60))
    found = [fourfold.check(x, "column_0 ++ column_1")[0] for x in frames]
    assert sum(x["tau_low"] <= 0 <= x["tau_high"] for x in found) >= 53
    # Kendall's variance of tau under independence is 2(2n + 5) / 9n(n - 1).
    widths = [x["tau_high"] - x["tau_low"] for x in found]
    assert np.median(widths) == pytest.approx(2 * 1.96 * np.sqrt(330 / (9 * 80 * 79)), rel=0.05)


def test_a_page_says_what_each_verdict_leaves_open(site):
    page = (site / "east/index.html").read_text("utf-8")
    assert "Could be drift" in page
    assert "switches back would settle it" in page
    assert "It holds in the raw data, but not beside the other known causes." in page
    assert "any such effect is slight" in page
    assert "fault is more often" in page
    assert "38% against 9%" in page


def test_an_interval_and_an_adjusted_p_value_are_withheld_with_their_test():
    frame = pl.DataFrame({"rare": np.arange(200) < 3, "fault": np.arange(200) % 50 < 3})
    found = fourfold.check(frame, "rare(true) ->+ fault(true)", independent=True)
    for term in ("tauLow", "tauHigh", "pAdjusted"):
        assert term in found.to_turtle("open")
        assert term not in found.to_turtle()


def test_the_global_page_claims_no_opposite_that_no_site_shows(site):
    page = (site / "index.html").read_text("utf-8")
    assert page.count("The data does not bear it out at") == 1
    assert "shows the opposite" not in page
    assert "No site can tell the link from drift" in page


def test_the_grades_are_triples_and_survive_a_recheck(site):
    query = "SELECT DISTINCT ?line { [] ff:verdict ff:Consistent ; ff:line ?line ; ff:tauLow [] }"
    assert [x["line"] for x in fourfold.query(query, site)] == ["age ↑↑ wear"]
    changes = {x["formula"]: x["change"] for x in fourfold.recheck(site / "east", plant(2))}
    assert changes["age ↑↑ wear"] == changes["age ↑↓ noise"] == "holds"
