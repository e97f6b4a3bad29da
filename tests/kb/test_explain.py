"""``explain``, on simulated tables with planted causes."""

import re

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold import FourfoldError
from tests.causes import CAUSES, THRESHOLDS, drifting_mill, machine_runs
from tests.nulls import hours, linked_walks, null, smooth
from tests.stored import first_screen, report_at


def thresholds(found):
    pairs = re.findall(
        r"(\[.*?\]|\w+)\([<>]=? ([-\d.]+)\)", " ".join(found.to_polars()["antecedent"])
    )
    return {name: float(number) for name, number in pairs}


@pytest.fixture(scope="module")
def runs():
    return machine_runs(0)


@pytest.mark.parametrize("seed", range(3))
def test_planted_causes_are_found_with_their_thresholds(seed):
    found = fourfold.explain(machine_runs(seed), "failed")
    assert len(found) == 4
    assert thresholds(found) == pytest.approx(THRESHOLDS, rel=0.02)
    assert any("line(B)" in x for x in found.formulas())


def test_the_counts_are_those_of_check_and_of_the_list(runs, command, tmp_path):
    runs.write_csv(path := tmp_path / "runs.csv")
    said = command("explain", path, "--target", "failed(yes)", "--format", "csv")
    found = pl.read_csv(said.stdout.encode())
    assert found.columns[:8] == ["antecedent", "succedent", *"abcd", "further_hits", "further_rows"]
    assert found[:, 2:6].equals(fourfold.check(runs, found["formula"]).to_polars()[:, 2:6])
    anything = " | ".join(f"({x})" for x in found["antecedent"])
    (union,) = fourfold.check(runs, f"{anything} => failed(yes)")
    assert (found["further_hits"].sum(), found["further_rows"].sum()) == (
        union["a"],
        union["a"] + union["b"],
    )
    assert found["held_out_rows"].sum() == pytest.approx(found["further_rows"].sum(), rel=0.02)


def test_with_the_causes_as_knowledge_nothing_is_left(runs):
    assert len(fourfold.explain(runs, "failed", knowledge=CAUSES)) == 0
    rules = fourfold.rules(runs, knowledge=CAUSES).about("failed")
    assert set(rules.to_polars()["status"]) <= {"agreed", "logical", "atomic"}
    assert len(rules) > 20
    assert thresholds(fourfold.explain(runs, "failed", knowledge=CAUSES[:2] + CAUSES[3:])) == {
        "wear": 248
    }


@pytest.mark.parametrize(
    "name", ["AR(0.95)", "walks", "batches", "visits", "copies", "sparse counts", "states"]
)
def test_nothing_comes_from_rows_that_hang_together(name):
    assert len(fourfold.explain(null(name, 0, 2000), "x0")) == 0


def test_drift_does_not_hide_a_link():
    assert fourfold.explain(linked_walks(0), "x1")[0]["antecedent"].startswith("x0(")


@pytest.mark.parametrize("seed", range(2))
def test_a_small_difference_of_drifting_temperatures_is_a_cause(seed):
    found = fourfold.explain(drifting_mill(seed), "failed")
    planted = {"[process - air]": 8.6, "speed": 1380, "[speed * torque]": 82_000}
    assert thresholds(found) == pytest.approx(planted, rel=0.01)
    assert len(found) == 2


def test_the_seed_of_a_simulation_hides_nothing():
    x = np.random.default_rng(0).random(600)
    found = fourfold.explain(pl.DataFrame({"x": x, "failed": x > 0.75}), "failed")
    assert thresholds(found) == pytest.approx({"x": 0.75}, abs=0.01)


@pytest.mark.parametrize(("offset", "wild"), [(1e9, 0), (0, 1e6)])
def test_neither_an_offset_nor_a_wild_reading_hides_a_cause(offset, wild):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    y = offset + 3 * (x > 0.5) + noise + wild * (x == x.max())
    found = fourfold.explain(pl.DataFrame({"x": x, "y": y}), "y")
    assert thresholds(found) == pytest.approx({"x": 0.5}, abs=0.05)


def test_causes_that_add_up_get_one_rule_each():
    *causes, idle, noise = np.random.default_rng(0).normal(10, 1, (5, 1500))
    columns = dict(zip("abc", causes, strict=True))
    frame = pl.DataFrame({**columns, "idle": idle, "y": [4, -2, 1] @ np.array(causes) + noise})
    found = fourfold.explain(frame, "y").to_polars()
    assert found["antecedent"].str.replace(r"\([^(]*\)", "").to_list() == ["a", "b", "c"]
    # A step at the mean of a normal cause takes 2 / π of what its line would explain.
    shares = np.cumsum([16, 4, 1]) / 22 * 2 / np.pi
    assert found["explained"].to_list() == pytest.approx(shares, abs=0.04)


def test_a_broad_rule_covers_much_and_explains_little():
    random = np.random.default_rng(0)
    old = random.random(5000) < 0.8
    frame = pl.DataFrame({"old": old, "ill": random.random(5000) < np.where(old, 0.3, 0.05)})
    found = fourfold.explain(frame, "ill")
    assert found[0]["joint_cover"] == pytest.approx(0.24 / 0.25, abs=0.02)
    assert found[0]["explained"] == pytest.approx(0.25**2 * 0.8 * 0.2 / (0.25 * 0.75), abs=0.015)
    assert f"{found[0]['explained']:.0%} of the variance" in found.summary()


def test_what_drift_could_explain_is_marked_and_kept_off_the_first_screen(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    total = np.random.default_rng(1).random(1000).cumsum()
    frame = pl.DataFrame(
        {"time": hours(1000), "x": x, "total": total, "y": x + total / 200 + noise}
    )
    found = fourfold.explain(frame, "y")
    grades = {x["antecedent"].partition("(")[0]: x["evidence"] for x in found}
    assert grades == {"x": "confirmed", "total": "consistent"}
    assert len(fourfold.explain(frame.drop("x"), "y")) == 0
    found.report(tmp_path / "site")
    page = (tmp_path / "site/data/index.html").read_text("utf-8")
    assert "Where <b>total" in page
    assert "Where <b>total" not in page.partition('<section id="n')[0]


def test_numbers_are_explained_beyond_their_known_trends():
    x, y, z, noise = np.random.default_rng(0).uniform(0, 100, (4, 6000))
    frame = pl.DataFrame(
        {"x": x, "y": y, "z": z, "out": x + 20 * (z > 95) * (y <= 50) + noise / 10}
    )
    found = fourfold.explain(frame, "out", knowledge=["x ++ out"])
    assert thresholds(found) == pytest.approx({"z": 95, "y": 50}, rel=0.02)
    assert found[0]["held_out_level"] - found[0]["otherwise"] == pytest.approx(20, abs=2)


def test_a_lag_a_gap_and_a_supplier_are_causes():
    random, rows = np.random.default_rng(0), 9000
    heat, probe = smooth(random, rows, 0.5, 2).T
    supplier, gone = random.choice(list("abcdefghij"), rows), random.random(rows) < 0.01
    risk = np.maximum.reduce(
        [0.9 * (np.roll(heat, 3) > 2), 0.1 * (supplier == "c"), gone, np.full(rows, 0.005)]
    )
    frame = pl.DataFrame(
        {
            "time": hours(rows),
            "heat": heat,
            "probe": np.where(gone, np.nan, probe),
            "supplier": supplier,
        }
    ).with_columns(trip=random.random(rows) < risk)
    assert set(fourfold.explain(frame, "trip").to_polars()["antecedent"]) == {
        "[heat 3 rows before](> 2)",
        "probe(missing)",
        "supplier(c)",
    }


def test_only_like_is_subtracted_from_like(runs):
    units = {"inlet": {"unit": "K"}, "outlet": {"unit": "bar"}}
    assert "[outlet - inlet]" not in thresholds(fourfold.explain(runs, "failed", attributes=units))


def test_a_difference_is_found_among_many_columns():
    assert "[outlet - inlet]" in thresholds(fourfold.explain(machine_runs(0, idle=60), "failed"))


def test_too_little_data_is_called_that(runs):
    assert "too few rows" in fourfold.explain(runs[:5], "wear").summary()
    assert "does not vary" in fourfold.explain(runs.with_columns(failed=1), "failed").summary()


def test_weights_count_as_rows():
    frame = pl.DataFrame({"line": list("AABB"), "bad": [0, 1] * 2, "n": [990, 10, 800, 200]})
    (found,) = fourfold.explain(frame, "bad", weight="n")
    assert (found["formula"], found["a"], found["b"]) == ("line(B) ⇒ bad(1)", 200, 800)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, "say what to explain"),
        ("faild", "Did you mean 'failed'"),
        ("line(D)", "unknown category"),
    ],
)
def test_a_bad_target_is_named(runs, target, message):
    with pytest.raises(FourfoldError, match=message):
        fourfold.explain(runs[:200], target)


@pytest.fixture(scope="module")
def website(runs, tmp_path_factory):
    coded = runs.with_columns(
        speed=pl.when(pl.int_range(pl.len()) % 50 == 0).then(0).otherwise("speed")
    )
    study = {
        "sites": {"one": {"table": coded}, "two": {"table": machine_runs(1)}},
        "attributes": {"speed": {"missing": [0]}},
        "questions": {x: {"target": x} for x in ("failed", "outlet")},
    }
    return fourfold.run(study, tmp_path_factory.mktemp("causes") / "site", validate=True).parent


def test_a_study_with_targets_opens_with_their_causes(website):
    page = (website / "one/index.html").read_text("utf-8")
    top = first_screen(page)
    assert 1 < top.count("<article") <= 7
    assert "flow × pressure is above 900 and line is B" in top
    assert re.search("outlet</b> is (higher|lower)", top)
    assert page.count('class="threshold"') >= 5


@pytest.mark.parametrize("target", ["y", "high"])
def test_a_card_has_the_figures_of_the_rows_that_it_names(target, tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 3000))
    y = 10 + 3 * (a > 0.5) + 2 * (b > 0.3) + noise
    values = y if target == "y" else y > 12.5
    found = fourfold.explain(pl.DataFrame({"a": a, "b": b, target: values}), target)
    found.report(tmp_path / "site")
    cards = re.findall(
        r'(?s)<article class="card \w+ cause".*?<code',
        (tmp_path / "site/data/index.html").read_text("utf-8"),
    )
    assert len(cards) == len(found) >= 2
    for card in (re.sub(r"<[^>]*>|,(?=\d)", "", x.replace("</", " </")) for x in cards):
        sentence, _, figures = card.partition(":")
        named = np.ones(len(y), bool)
        for name, side, cut in re.findall(r"([ab]) is (above|at most) ([\d.]+)", sentence):
            named &= ({"a": a, "b": b}[name] > float(cut)) == (side == "above")
        level, other = values[named].mean(), values[~named].mean()
        expected = (
            [100 * level, 100 * other, 100 * level, named.sum()]
            if target == "high"
            else [level, other, named.sum(), (~named).sum()]
        )
        shown = [float(x) for x in re.findall(r"\d[\d.]*", figures)[:4]]
        assert shown == pytest.approx(expected, abs=0.5 if target == "high" else 0.05)


def test_other_sites_count_the_causes(website):
    own, other = (
        next(x for x in report_at(website / name).answers if x.name == "why-failed")
        for name in ("one", "two")
    )
    holding = {x.pattern for x in other.findings if x.outcome.value == "holds"}
    assert {x.pattern for x in own.findings.ranked} <= holding


def test_predict_applies_the_list_with_the_reports_own_missing_codes(website):
    later = machine_runs(7)
    found = fourfold.predict(website / "one", later, target="failed").to_polars()
    failed, said = later["failed"] == "yes", found["prediction"].eq_missing("yes")
    assert 2 * (failed & said).sum() / (failed.sum() + said.sum()) > 0.9
    one = later[:1].with_columns(inlet=300.0, outlet=305.0, wear=1.0, line=pl.lit("A"))
    predictions = [
        fourfold.predict(website / "one", one.with_columns(speed=x), target="failed").to_polars()[
            0, "prediction"
        ]
        for x in (1000, 0)
    ]
    assert predictions == ["yes", None]
    with pytest.raises(FourfoldError, match="unknown column 'flow'"):
        fourfold.predict(website / "one", later.drop("flow"), target="failed")


def test_recheck_calculates_what_the_report_had_derived(runs, tmp_path):
    named = {"power": {"formula": "flow * pressure", "cuts": [900]}}
    fourfold.rules(runs, target="failed", attributes=named).report(tmp_path / "site")
    found = fourfold.recheck(tmp_path / "site", machine_runs(1)).to_polars()
    assert set(
        found.filter(pl.col("formula").str.contains(r"power\(> 900|\[outlet"))["change"]
    ) == {"holds"}


def test_a_classifier_keeps_its_missing_codes_too(tmp_path):
    x = np.random.default_rng(0).uniform(10, 20, 900)
    frame = pl.DataFrame({"x": x, "y": np.where(x < 13, "low", "usual")})
    fourfold.patterns(frame, target="y", attributes={"x": {"missing": [0]}}).report(
        tmp_path / "site"
    )
    found = fourfold.predict(tmp_path / "site", pl.DataFrame({"x": [11, 0]})).to_polars()
    assert found["prediction"].to_list() == ["low", "usual"]


def test_patterns_list_a_split_once_and_lead_with_the_rarer_class(runs):
    frame = runs.select("wear", "failed", worn=pl.col("wear") > 200)
    found = fourfold.patterns(frame, target="failed", order=2).to_polars()
    assert ("failed(yes)" in found["pattern"][0], found["residual"][0] > 0) == (True, True)
    assert found["antecedent"].is_unique().all()
    assert found["pattern"].str.contains("worn").sum() == 1
