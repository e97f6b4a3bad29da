"""Time in the language, stability, standstills and ``recheck``, on simulated hourly readings."""

import tomllib
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.kb.sites.validate import read_report
from tests.nulls import hours, link_with_strength, null
from tests.stored import page_at, report_at
from tests.studies import plant

HALF_WAY = "2024-03-24"
COURSES = {
    "steady": lambda t: 0.8,
    "fading": lambda t: 0.8 * (t < 0.5),
    "growing": lambda t: 0.8 * (t > 0.4),
    "one spell": lambda t: 0.9 * (abs(t - 0.5) < 0.1),
}


@pytest.mark.parametrize("share", [0, 0.9, 1])
@pytest.mark.parametrize("course", COURSES)
def test_stability_tells_the_course_of_a_link(course, share):
    found = fourfold.rules(link_with_strength(COURSES[course], 0, share)).about("x", "y")
    assert (found.to_polars()["stability"] == course).mean() > 0.9


def test_rows_without_an_order_in_time_have_no_stability():
    frame = link_with_strength(COURSES["steady"], 0).drop("time")
    assert set(fourfold.rules(frame).to_polars()["stability"]) == {None}


@pytest.mark.parametrize("share", [0, 0.95])
def test_a_link_that_stops_is_found_by_a_contrast_on_the_date(share):
    periods = [f"time(<= {HALF_WAY})", f"time(> {HALF_WAY})"]
    stops, lasts = (link_with_strength(COURSES[x], 1, share) for x in ("fading", "steady"))
    first = fourfold.rules(stops, contrast=periods, target="y")[0]
    assert (first["first"], first["antecedent"][0]) == (periods[0], "x")
    assert len(fourfold.rules(lasts, contrast=periods, target="y")) == 0
    cut = {"time": {"cuts": [date.fromisoformat(HALF_WAY)]}}
    assert fourfold.rules(stops, contrast="time", target="y", attributes=cut)[0] == first


def test_a_step_at_a_date_is_confirmed_but_drift_across_it_is_not():
    item, frame = f"time(> {HALF_WAY}) ->+ z(> 0)", link_with_strength(COURSES["steady"], 0, 0.8)
    stepped = frame.with_columns(pl.col("z") + (pl.col("time") > datetime(2024, 3, 24)))
    assert fourfold.check(stepped, item)[0]["verdict"] == "confirmed"
    walks = (link_with_strength(COURSES["steady"], seed, 1) for seed in range(10))
    assert {fourfold.check(x, item)[0]["verdict"] for x in walks} == {"consistent", "inconsistent"}


@pytest.mark.parametrize("spelling", [None, "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ"])
def test_times_are_literals_that_count_exactly_and_parse_back(spelling):
    frame = link_with_strength(COURSES["steady"], 0)
    inside = frame["time"].is_between(datetime(2024, 3, 1), datetime(2024, 4, 30, 12), "right")
    spelt = frame.with_columns(pl.col("time").dt.to_string(spelling)) if spelling else frame
    (found,) = fourfold.check(spelt, "x(> 0) => y(> 0) / time(>2024-03-01, <= 2024-04-30T12:00:00)")
    assert found["formula"].endswith("time(> 2024-03-01, <= 2024-04-30 12:00)")
    assert "time is after 2024-03-01 but up to 2024-04-30 12:00" in found["sentence"]
    assert found["a"] == (inside & (frame["x"] > 0) & (frame["y"] > 0)).sum()
    assert fourfold.check(spelt, found["formula"])[0] == found


def test_a_few_dates_are_categories_that_take_bounds_too():
    frame = pl.DataFrame({"day": [date(2024, 1, x) for x in (1, 2, 3)] * 10, "y": [0, 1, 1] * 10})
    by_bound, by_name = fourfold.check(
        frame, "day(> 2024-01-01) => y(1)", "day(2024-01-02, 2024-01-03) => y(1)"
    )
    assert (by_bound["a"], by_bound) == (20, by_name)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("time(> 2024-02-30) => y(> 0)", "'2024-02-30' is no date"),
        ("time(> 5) => y(> 0)", "'time' holds times, such as"),
        ("x(> 2024-02-01) => y(> 0)", "'x' holds no times"),
        ("time(> 2024-02-01, < 7) => y(> 0)", "two dates or two numbers"),
    ],
)
def test_a_mistake_about_time_is_named(formula, message):
    with pytest.raises(FourfoldError, match=message):
        fourfold.check(link_with_strength(COURSES["steady"], 0, rows=50), formula)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """A report of the first half of a year: y follows x, and v follows z."""
    frame = link_with_strength(lambda t: 0.7, 0, 0.6, rows=8000)
    noise = np.random.default_rng(1).normal(size=8000)
    frame = frame.with_columns(v=frame["z"] + noise)
    study = {"table": frame[:4000], "knowledge": ["x ++ y", "time(> 2024-02-01) ->+ x(> 0)"]}
    return frame[4000:], fourfold.run(study, tmp_path_factory.mktemp("year") / "site").parent


@pytest.mark.parametrize(
    ("later", "change"),
    [
        (lambda x: x, "holds"),
        (lambda x: x.with_columns(y=x["y"].reverse()), "gone"),
        (lambda x: x.with_columns(y=-x["y"]), "reversed"),
        (lambda x: x.with_columns(y=0.35 * x["x"] + 0.9 * x["y"].reverse()), "weaker"),
        (lambda x: x.with_columns(y=x["x"] + 0.35 * x["y"].reverse()), "stronger"),
        (lambda x: x[:4], "too few rows"),
        (lambda x: x.drop("y"), "not tested"),
    ],
)
def test_recheck_says_what_has_become_of_a_link(year, later, change):
    found = fourfold.recheck(year[1], later(year[0])).to_polars()
    own = found.filter(pl.col("formula").str.contains(r"^[xy][( ].*[ ][xy]"))
    assert own["change"].mode().item() == change == own.filter(question="rules")["change"][0]
    if len(later(year[0])) > 4:
        others = found.filter(pl.col("formula").str.contains(r"^[vz]\(.*[ ][vz]"))
        assert (others["change"] == "holds").mean() > 0.9


def test_a_rule_whose_confidence_falls_by_half_is_weaker_though_its_others_stay_near_none(tmp_path):
    def frame(hits):
        return pl.DataFrame({"x": [1] * 200 + [0] * 200, "y": [1] * hits + [0] * (400 - hits)})

    fourfold.rules(frame(180), target="y", independent=True).report(tmp_path / "site")
    found = fourfold.recheck(tmp_path / "site", frame(90), independent=True).to_polars()
    assert set(found.filter(formula="x(1) ⇒ y(1)")["change"]) == {"weaker"}


def test_recheck_counts_as_check_does_and_writes_a_page(year, command, tmp_path):
    year[0].with_columns(y=year[0]["y"].reverse()).write_csv(later := tmp_path / "later.csv")
    done = command("recheck", year[1], later, "--format", "csv", "--report", tmp_path / "page")
    found = pl.read_csv(done.stdout.encode()).filter(question="rules")
    assert found.columns[:6] == ["formula", "change", *"abcd"]
    assert found[:, 2:6].equals(fourfold.check(later, found["formula"]).to_polars()[:, 2:6])
    first_screen = (tmp_path / "page/index.html").read_text("utf-8").partition("</section>")[0]
    assert ">gone</span>" in first_screen.partition("Has changed")[2].partition("Still holds")[0]


def test_recheck_on_a_log(tmp_path):
    options = {"time": "time", "event": "alarm"}
    fourfold.signatures(plant(0)[1], target="trip", **options).report(tmp_path / "site")
    scattered = plant(1)[1].with_columns(
        pl.col("alarm").shuffle(0), time=pl.int_range(pl.len()) * 333
    )
    for log, change in ((plant(1)[1], "holds"), (scattered, "gone")):
        found = fourfold.recheck(tmp_path / "site", log, **options).to_polars()
        assert set(found.filter(formula="hot -> trip")["change"]) == {change}


def test_a_report_says_what_the_rows_are_worth_and_draws_each_leader(year):
    report = read_report((year[1] / "data/report.ttl").read_bytes())
    # Bartlett's design effect of two AR(0.6) series is 2.1, and the estimate errs on the safe side.
    assert 4000 / 2.1 / 1.5 < report.data_set.effective_rows < 4000 / 2.1 * 1.3
    page = (year[1] / "data/index.html").read_text("utf-8")
    assert "in time order by &#39;time&#39;" in page
    assert page.partition("</main>")[0].count('class="history"><svg') > 3


def test_the_funnel_counts_what_could_be_drift(tmp_path):
    walks = null("walks", 0, 1000)
    naive, found = fourfold.rules(walks, independent=True), fourfold.rules(walks)
    assert (len(found), len(naive) > 1000) == (0, True)
    assert f"{len(naive):,} could be drift" in found.summary()
    assert f"the {len(naive):,} that could be drift" in found.report(tmp_path / "site").read_text(
        "utf-8"
    )


def test_a_question_with_a_quantifier_stays_exact_but_claims_nothing():
    walks, asked = null("walks", 0, 1000), {"quantifier": "confidence >= 0.95 and base >= 150"}
    naive, found = (
        fourfold.rules(walks, independent=x, **asked).to_polars() for x in (True, False)
    )
    assert sorted(found[:, :7].rows()) == sorted(naive[:, :7].rows())
    assert (found["significant"].sum(), naive["significant"].sum() > 100) == (0, True)


def test_a_standstill_is_one_finding_and_hides_no_link(command, tmp_path):
    frame = link_with_strength(COURSES["steady"], 0, rows=2000).with_columns(
        v=pl.col("z").reverse()
    )
    off = pl.int_range(pl.len()).is_between(480, 719)
    frame = frame.with_columns(
        pl.when(off).then(-9.0).otherwise(pl.col(x)).alias(x) for x in "xyzv"
    )
    frame.write_csv(tmp_path / "t.csv")
    found = fourfold.rules(frame)
    assert len(found) == len(found.about("x", "y")) > 0
    assert sum(found[0][x] for x in "abcd") == 2000 - 240
    assert sum(fourfold.rules(frame, quantifier="base >= 900")[0][x] for x in "abcd") == 2000
    assert fourfold.check(frame, "z ++ x")[0]["verdict"] == "no evidence"
    said = command("rules", tmp_path / "t.csv", "--report", tmp_path / "site").stderr
    assert "2024-01-21 to 2024-01-30 23:00" in said
    assert report_at(tmp_path / "site/t").data_set.standstill.rows == 240
    assert "2024-01-21" not in page_at(tmp_path / "site/t/index.html")


def test_what_the_user_declares_overrules_the_guess(command, tmp_path):
    random = np.random.default_rng(0)
    which = random.integers(0, 10, 2000)
    values = random.normal(size=(10, 3))[which] + random.normal(size=(2000, 3))
    visits = pl.DataFrame(values, ["x0", "x1", "x2"]).with_columns(which=which)
    assert len(fourfold.rules(visits)) > 0 == len(fourfold.rules(visits, by="which"))
    walks = (
        null("walks", 0, 1000)
        .with_columns(n=np.arange(1000) ** 2)
        .sample(fraction=1, shuffle=True, seed=0)
    )
    assert len(fourfold.rules(walks.drop("n"))) > 0 == len(fourfold.rules(walks, time="n"))
    visits.write_csv(path := tmp_path / "t.csv")
    best = command(
        "rules",
        path,
        "--by",
        "which",
        "--best",
        2,
        "--measure",
        "lift",
        "--quantifier",
        "base >= 9",
        "--format",
        "csv",
    )
    assert pl.read_csv(best.stdout.encode())["lift"].is_sorted(descending=True)
    assert "which" not in best.stdout
    assert "Did you mean 'which'" in command("check", path, "x0 ++ x1", "--by", "wich").stderr
    assert "not independent" in command("rules", path, "--by", "which", "--independent").stderr


def test_init_writes_its_guess_down(tmp_path):
    null("uneven batches", 0, 1000).with_columns(at=pl.Series(hours(1000))).write_csv(
        tmp_path / "t.csv"
    )
    text = fourfold.init(tmp_path / "t.csv", out=tmp_path).read_text("utf-8")
    assert {"time": "at", "by": ["batch"]}.items() <= tomllib.loads(text).items()
    assert "effective sample size is about" in " ".join(text.replace("#", "").split())
    site = fourfold.run(tmp_path, tmp_path / "site").parent
    assert len(pl.read_csv(site / "t/rules.csv")) == 0
