"""The drivers of simulated outcomes: planted terms, drift, knowledge, prediction and sites."""

import re
from html import unescape

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.inputs import read_site
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Ruling
from fourfold.grammar.parser import parse_subject
from fourfold.grammar.printing import show
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.knowledge.offers import wider_offers
from tests import stored
from tests.nulls import delayed, frame, hours, null, smooth
from tests.stored import report_at


def confirmed(found):
    return [x["attribute"] for x in found if x["evidence"] == "confirmed"]


def planted(effect, rows=1500, seed=1):
    random = np.random.default_rng(seed)
    x = random.uniform(1, 3, (rows, 5))
    return frame(x, y=effect(*x.T[:3]) + random.normal(0, 0.3, rows))


def first_screen(page):
    text = page.read_text("utf-8").partition('class="causes drivers"')[2].partition("</section>")[0]
    return unescape(re.sub(r"<[^>]*>", "", text))


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (lambda a, b, c: 2 * a - b, {"x0": "rises", "x1": "falls"}),
        (lambda a, b, c: (a - 2) ** 2 - 2 * (c - 2) ** 2, {"x2": "peak", "x0": "valley"}),
        (lambda a, b, c: (a - 2) * (b - 2), {"x0 × x1": "interaction"}),
        (lambda a, b, c: 3 * ((a > 2.5) & (b <= 2)), {"x0(> 2.5) ∧ x1(<= 2)": "rule"}),
    ],
)
def test_planted_terms_are_found_with_their_shapes(effect, expected):
    found = fourfold.drivers(planted(effect), "y")
    assert [(x["attribute"], x["shape"]) for x in found] == list(expected.items())
    assert confirmed(found) == list(expected)


def test_no_curve_leaves_the_range_of_the_outcome_for_a_collinear_one_to_cancel(shared):
    year = pl.read_csv(shared / "data/tables/gas-turbine/gt_2012.csv")
    readings = " ".join(x["reading"] for x in fourfold.drivers(year, "CO"))
    ends = re.findall(r"CO (?:rises|falls) from ([\d.]*\d) to ([\d.]*\d)", readings)
    assert ends
    assert np.array(ends, float).max() <= year["CO"].max()


def test_long_walks_have_no_driver_but_the_one_that_is_planted():
    walks = null("walks", 0, 200_000)[:, :5]
    assert confirmed(fourfold.drivers(walks, "x0")) == []
    linked = walks.with_columns(x0=pl.col("x0") + pl.col("x1"))
    assert confirmed(fourfold.drivers(linked, "x0")) == ["x1"]


@pytest.mark.parametrize(("seed", "rows"), [(2, 16_000), (5, 16_000), (1, 50_000)])
def test_walks_that_drive_a_walk_are_confirmed_and_no_other_column_or_pair(seed, rows):
    x0, x1, x2, x3 = map(pl.col, ["x0", "x1", "x2", "x3"])
    linked = null("walks", seed, rows).with_columns(x0=x0 + x1 - x2 / 2 + x3 / 4)
    assert sorted(confirmed(fourfold.drivers(linked, "x0"))) == ["x1", "x2", "x3"]


@pytest.mark.parametrize("year", [2011, 2012, 2014])
def test_no_interaction_takes_the_place_of_the_strongest_correlate(shared, year):
    path = shared / f"data/tables/gas-turbine/gt_{year}.csv"
    rows = pl.read_csv(path, infer_schema_length=None).drop("CO")
    strongest = max(rows.columns[:-1], key=lambda x: abs(np.corrcoef(rows[x], rows["NOX"])[0, 1]))
    assert confirmed(fourfold.drivers(rows, "NOX"))[0] == strongest


@pytest.mark.parametrize(("seed", "rows"), [(0, 50_000), (8, 500_000)])
def test_long_walks_do_not_confirm_each_other(seed, rows):
    assert confirmed(fourfold.drivers(null("walks", seed, rows), "x0")) == []


def test_shares_and_sentences_are_those_that_were_planted():
    """A uniform x has the variance 1/3, so the parts are 4/3, 1/3 and 0.09 of noise."""
    first, second = fourfold.drivers(planted(lambda a, b, c: 2 * a - b, 5000), "y")
    assert (first["share"], second["share"]) == pytest.approx((0.759, 0.190), abs=0.015)
    start, stop, low, high = map(
        float, re.findall(r" (−?[\d.]*\d)", first["reading"].replace("−", ""))
    )
    assert (abs(2 * start - 2), 2 * stop - 2) == pytest.approx((low, high), abs=0.04)


@pytest.mark.parametrize(("delay", "share"), [(36, 0.99), (36, 0), (217, 0.9)])
def test_a_delay_is_found(delay, share):
    random = np.random.default_rng(delay)
    x = smooth(random, 2000 + delay, share, 4)
    found = fourfold.drivers(frame(x[delay:], y=x[:-delay, 0] + random.normal(size=2000)), "y")
    assert confirmed(found) == [f"[x0 {delay} rows before]"]


def test_the_difference_of_two_drifting_twins_is_found():
    random = np.random.default_rng(1)
    x = 300 + smooth(random, 2000, 0.99, 4)
    x[:, 1] = x[:, 0] - 1 + random.normal(0, 0.05, 2000)
    found = fourfold.drivers(frame(x, y=20 * (x[:, 0] - x[:, 1]) + random.normal(size=2000)), "y")
    assert confirmed(found) == ["[x0 - x1]"]


def test_cycles_and_gaps_are_found_and_predicted_from_the_triples(tmp_path):
    random, hour = np.random.default_rng(1), np.arange(2000)
    x, is_missing = random.normal(size=2000), random.random(2000) < 0.2
    truth = np.sin(hour * np.pi / 12) + (hour // 24 % 7 > 4) + np.where(is_missing, 2, x)
    table = pl.DataFrame({"time": hours(2000), "x": np.where(is_missing, np.nan, x)})
    found = fourfold.drivers(table.with_columns(y=truth + random.normal(0, 0.5, 2000)), "y")
    assert sorted(confirmed(found)) == ["hour of time", "weekday of time", "x"]
    assert re.search("weekday is S(atur|un)day, y is highest", found.to_csv())
    expected = fourfold.predict(found.report(tmp_path / "site").parent, table).to_polars()
    assert expected.columns == ["row", "expected"]
    assert np.std(expected["expected"].to_numpy() - truth) < 0.15
    assert expected.equals(found.predict(table).to_polars())
    with pytest.raises(FourfoldError, match="needs the times in 'time'"):
        found.predict(table.drop("time"))


def test_an_odds_ratio_in_a_hundred_rows_is_mostly_found():
    def is_found(random):
        x = random.normal(size=(100, 5))
        table = frame(x, y=np.where(random.logistic(size=100) < x[:, 0], "yes", "no"))
        return "x0" in confirmed(fourfold.drivers(table, "y"))

    assert sum(is_found(np.random.default_rng(seed)) for seed in range(25)) >= 20


def test_a_rare_label_of_a_long_table_keeps_its_rate():
    random = np.random.default_rng(1)
    x = random.normal(size=(100_000, 2))
    table = frame(x, y=random.logistic(size=len(x)) < x[:, 0] - 6)
    expected = fourfold.drivers(table, "y").predict(pl.DataFrame({"x0": [0.0, 2.0]})).to_polars()
    assert expected["expected"].to_list() == pytest.approx(1 / (1 + np.exp([6, 4])), rel=0.2)


def test_unrelated_walks_are_not_confirmed_and_stay_off_the_first_screen(tmp_path):
    found = [fourfold.drivers(null("walks", seed, 600), "x0") for seed in range(10)]
    clean = [x for x in found if not confirmed(x) and len(x)]
    assert len(clean) >= 8
    page = clean[0].report(tmp_path / "site")
    assert not re.search(r"x[1-7]", first_screen(page))
    assert "Could be drift" in page.read_text("utf-8")


def test_a_true_driver_is_confirmed_among_walks():
    random = np.random.default_rng(1)
    x = smooth(random, 1500, 1, 16)
    x[:, 0] = 5 * smooth(random, 1500, 0.9, 1)[:, 0]
    assert confirmed(fourfold.drivers(frame(x[:, :-1], y=x[:, 0] + x[:, -1]), "y")) == ["x0"]


def test_columns_that_only_rise_are_one_term_the_passing_of_time(tmp_path):
    random = np.random.default_rng(1)
    energy, steam = random.gamma(4, size=(2, 800)).cumsum(axis=1)
    y = np.linspace(0, 4, 800) + random.normal(size=800)
    found = fourfold.drivers(pl.DataFrame({"energy": energy, "steam": steam, "y": y}), "y")
    (own,) = found
    assert (own["evidence"], own["shape"], own["is_time"]) == ("consistent", "rises", True)
    assert {own["attribute"], own["near_copies"]} == {"energy", "steam"}
    assert "the passing of time" in first_screen(found.report(tmp_path / "site"))


def test_the_knowledge_gives_each_driver_its_status():
    table = planted(lambda a, b, c: 3 * a - 2 * b + c).with_columns(echo=pl.col("y") + pl.col("x4"))
    found = fourfold.drivers(table, "y", knowledge=["x0 ++ y", "x1 ++ y", "y ++ echo"])
    statuses = found.to_polars()["attribute", "status"].rows()
    assert statuses == [("x0", "agreed"), ("x1", "conflict"), ("x2", "new")]
    accepted = fourfold.drivers(table, "y", knowledge=[*found.formulas(), "dismiss echo"])
    assert [x["status"] for x in accepted] == ["agreed"] * 3


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1.0, 2, 3, 4], "y": [1.5, 2.5, 3.5, 9]},
        {"x": np.arange(50.0) % 7, "y": ["a"] * 48 + ["b"] * 2},
        {"x": [None] * 48 + [1.0, 2.0], "y": np.arange(50.0) % 7},
        {"y": np.arange(50.0) % 7},
    ],
)
def test_too_little_data_gives_no_driver_and_a_valid_report(columns, tmp_path):
    found = fourfold.drivers(pl.DataFrame(columns), "y")
    assert not len(found)
    assert re.match("There are too few rows|None of", found.summary())
    assert not len(report_at(found.report(tmp_path / "site").parent).answers[0].findings)


def test_a_study_opens_with_drivers_compares_them_and_predicts_with_both(tmp_path):
    effects = {"north": lambda a, b, c: 2 * a + b, "south": lambda a, b, c: 2 * a}
    sites = {name: {"table": planted(x, 400)} for name, x in effects.items()}
    page = fourfold.run({"sites": sites, "questions": {"q": {"target": "y"}}}, tmp_path / "site")
    north = (page.parent / "north/index.html").read_text("utf-8")
    assert re.search("<h2[^>]*>(.*?)</h2>", stored.first_screen(north))[1] == "What drives y?"
    assert "confirmed at 2 of 2 sites" in page.read_text("utf-8")
    assert "confirmed at 1 of 2 sites" in page.read_text("utf-8")
    columns = fourfold.predict(page.parent / "north", sites["south"]["table"]).to_polars().columns
    assert columns == ["row", "prediction", "level", "rule", "expected"]


def test_a_driver_is_accepted_as_knowledge_in_one_step():
    """Whatever its shape, an offer of the workbench makes it known."""
    table = planted(lambda a, b, c: a + 3 * (b - 2) ** 2 + (a - 2) * (c - 2))
    found = fourfold.drivers(table, "y")
    assert {x["shape"] for x in found} == {"rises", "valley", "interaction"}
    own = read_site(table, Knowledge())
    for i, formula in enumerate(found.formulas()):
        offer = wider_offers(Ruling.KNOWN, parse_subject(formula), own.table, own.log)[0]
        again = fourfold.drivers(table, "y", knowledge=list(map(show, offer)))
        assert again.filter(attribute=found[i]["attribute"])[0]["status"] == "agreed"


def test_two_causes_that_nearly_separate_a_label_are_both_kept():
    random = np.random.default_rng(1)
    a, b, c = random.uniform(size=(3, 4000))
    y = ((a > 0.7) & (b < 0.3)) | (c > 0.9) | (random.random(4000) < 0.003)
    found = fourfold.drivers(frame(np.column_stack([a, b, c]), y=y), "y")
    assert set(re.findall(r"x\d", " ".join(confirmed(found)))) == {"x0", "x1", "x2"}
    assert sum(x["share"] for x in found) > 0.9


def test_a_delay_between_walks_is_not_told_as_an_interaction():
    found = fourfold.drivers(delayed(13, 1), "y").filter(evidence="confirmed")
    assert [x["attribute"] for x in found] == ["[x 36 rows before]"]
