"""Levels, like compared with like, and the global page of many sites."""

import re

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.kb.sites import panel
from fourfold.kb.sites.comparison import SiteComparison
from fourfold.kb.sites.publishing import publish_study
from fourfold.kb.study import ask_all
from fourfold.runtime.runner import Runner
from tests import nulls
from tests.simulated import shaped

SITES = 24


def compared(keys):
    study = Study(keys)
    results = ask_all(study.sites(), study.questions, Runner(1))
    reports = [x.report for x in publish_study(study.metadata(results), results)]
    return SiteComparison(reports, [x.data_set.label for x in reports], "urn:all")


def text_of(page):
    return " ".join(
        re.sub(
            r"<(script|form)\b.*?</\1>|<[^>]*>",
            "",
            page.read_text("utf-8").partition("</style>")[2],
            flags=re.DOTALL,
        ).split()
    )


def test_a_gap_is_split_into_conditions_and_the_rest():
    """Site b has more heavy loads, and site c fails more often under any load."""
    cells = {"a": (1000, 3000, 0), "b": (3000, 1000, 0), "c": (1000, 3000, 0.15)}
    rng, frames = np.random.default_rng(0), []
    for site, (heavy, light, excess) in cells.items():
        for load, rows, risk in (("heavy", heavy, 0.5), ("light", light, 0.2)):
            fails = np.arange(rows) < round(rows * (risk + excess))
            frames.append(
                pl.DataFrame({"fails": fails}).with_columns(site=pl.lit(site), load=pl.lit(load))
            )
    table = pl.concat(frames)[rng.permutation(12_000)]
    keys = {"table": table, "split": "site", "knowledge": ["load(heavy) ->+ fails(true)"]}
    level = (
        compared(keys | {"questions": {"q": {"target": "fails"}}}).global_report("", []).levels[0]
    )
    found = {x.report[-1]: (x.gap, x.explained) for x in level.gaps}
    assert (level.text, level.causes, level.mean) == ("fails(true)", ("load",), 0.375)
    assert found["a"] == pytest.approx((-0.1, -0.05))
    assert found["b"] == pytest.approx((0.05, 0.1))
    assert found["c"] == pytest.approx((0.05, -0.05))


def test_conditions_explain_a_site_whose_own_lie_beyond_all_others(tmp_path):
    """All follow one line. Each of the hot site's strata has too few rows, or lies in the top
    bin."""
    rng, frames = np.random.default_rng(1), {}
    for name, rows, shift in (("a", 800, 0), ("b", 800, 0.3), ("c", 800, -0.3), ("hot", 60, 4)):
        heat, load, speed, noise = rng.normal(size=(4, rows))
        wear = 20 + 2 * (heat + shift) + load + speed + noise
        frames[name] = pl.DataFrame(
            {"heat": heat + shift, "load": load, "speed": speed, "wear": wear}
        )
    study = {
        "sites": {name: {"table": x} for name, x in frames.items()},
        "knowledge": ["heat ++ wear", "load ++ wear", "speed ++ wear"],
        "questions": {"q": {"target": "wear", "quantifier": "confidence >= 0.99 and base >= 500"}},
    }
    text = text_of(fourfold.run(study, tmp_path / "site"))
    assert "wear is higher at hot" in text
    assert re.search(r"accounts for (all|9\d%) of that gap", text)
    assert "no site differs by more than chance explains" in text


def test_a_gap_that_the_plain_means_hide_is_found_at_equal_drivers(tmp_path):
    frame = nulls.fleet(np.random.default_rng(0), 1500, 3)
    frame = frame.with_columns(pl.col("power") * pl.when(name="T2").then(1.09).otherwise(1))
    study = {
        "table": frame,
        "split": "name",
        "questions": {"q": {"kind": "drivers", "target": "power"}},
    }
    text = text_of(fourfold.run(study, tmp_path / "site"))
    found = re.search(
        r"At equal [\w ]*wind, compared with all sites together, power is \S+ \(([\d.]+)%\) higher at T2",
        text,
    )
    assert float(found[1]) == pytest.approx(100 * (1.09 / 1.03 - 1), abs=1)


def test_a_mean_has_no_digit_that_its_rounding_took_away(tmp_path):
    rng = np.random.default_rng(0)
    gusts = {x: rng.normal(y, 6, 1500) for x, y in (("a", 27.5), ("b", 24.5), ("c", 24.7))}
    sites = {
        x: {"table": pl.DataFrame({"gust": y, "rain": rng.random(1500)})} for x, y in gusts.items()
    }
    fourfold.run({"sites": sites, "questions": {"q": {"target": "gust"}}}, tmp_path / "out")
    stated = re.search(r"\ba \((\d+\.\d+)\)", text_of(tmp_path / "out/index.html"))[1]
    assert stated == f"{gusts['a'].mean():.1f}"


def test_the_turbines_page_opens_with_the_fall_of_nox(shared, tmp_path):
    years = {
        x.stem[3:]: {"table": x} for x in (shared / "data/tables/gas-turbine").glob("gt_*.csv")
    }
    page = fourfold.run(
        {"sites": years, "questions": {"q": {"columns": ["AT", "AP"]}}}, tmp_path / "site"
    )
    opening = text_of(page).partition("The upright line")[0]
    assert "NOX varies between the sites by more than chance explains, from 59.9 at 2015" in opening
    assert "no one site is proven to stand out" in opening
    assert "*" not in opening


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    frames = (
        shaped(lambda a, c, i=i: (-a if i == 7 else a) + (i == 3), i, 300).select(
            "A", "B", site=pl.lit(f"plant {i}")
        )
        for i in range(SITES)
    )
    study = {"table": pl.concat(frames), "split": "site", "questions": {"q": {"target": "B"}}}
    return fourfold.run(study, tmp_path_factory.mktemp("many") / "site")


def test_the_worst_site_and_the_odd_one_are_named(many):
    text = text_of(many)
    assert "B is higher at plant 3 (" in text
    assert re.search(r"plant 7 is the odd one out\. What sets it apart: Where A is", text)
    pairs = fourfold.query("SELECT ?x { ?x a ff:SitePair }", many.parent)
    assert SITES <= len(pairs) <= 4 * SITES


def test_every_site_is_reached_by_touch_and_back_keeps_the_place(many, browser):
    with browser.new_context(viewport={"width": 360, "height": 700}, has_touch=True) as context:
        page = context.new_page()
        page.goto(many.as_uri())
        page.wait_for_selector(".ready")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        named = page.locator("#q tbody tr").first.locator(".places a").all_text_contents()
        assert sorted(named) == sorted(f"plant {i}" for i in range(SITES))
        page.get_by_role("searchbox").fill("at most")
        page.locator("#q .fold").first.tap()
        row = page.locator("#q tbody tr:visible").nth(2)
        row.locator(".places summary").first.tap()
        link = row.locator("details.places[open] a").first
        link.scroll_into_view_if_needed()
        name, place = link.inner_text(), page.evaluate("scrollY")
        link.tap()
        page.wait_for_selector(".targeted")
        assert page.inner_text("h1") == name
        page.go_back()
        page.wait_for_function("place => Math.abs(scrollY - place) < 2", arg=place)
        assert page.get_by_role("searchbox").input_value() == "at most"
        assert link.is_visible()


def test_sites_count_a_bounded_panel(monkeypatch):
    monkeypatch.setattr(panel, "share_of_room", lambda sites: 8)
    table = pl.concat(
        shaped(lambda a, c, i=i: a if i else c, i, 400).with_columns(site=i) for i in range(3)
    )
    comparison = compared({"table": table, "split": "site", "disclosure": "open"})
    (topic,) = comparison.topics
    assert all(len(x.answers[0].findings.unranked) <= 8 for x in comparison.reports)
    assert topic.lines["sites"].gather(topic.panel).to_list() == [3] * 8
    assert {frozenset(x.name for x in topic.patterns[i].about) for i in topic.panel} >= {
        frozenset("AB"),
        frozenset("BC"),
    }
    assert comparison.request() is None


def test_questions_stay_apart_and_statuses_come_from_all_knowledge(tmp_path):
    cuts = {"attributes": {x: {"cuts": [-0.8, -0.25, 0.25, 0.8]} for x in "AB"}}
    one = {
        "sites": {"one": {"table": shaped(lambda a, c: a, 0, 400)["A", "B"]}},
        "knowledge": ["A ++ B"],
    }
    two = {"sites": {"two": {"table": shaped(lambda a, c: -a, 1, 400)["A", "B"]}}}
    fourfold.run(one | cuts | {"questions": {"wear": {"target": "B"}}}, tmp_path / "one")
    fourfold.run(two | cuts, tmp_path / "two")
    found = fourfold.compare(tmp_path / "one", tmp_path / "two", out=tmp_path / "all")
    assert set(found.to_polars()["question"]) == {"knowledge", "wear", "rules", "drivers-B"}
    query = 'SELECT ?x { [] ff:name "rules" ; ff:comparison [ ff:text "A(> 0.8) ⇒ B(<= -0.8)" ; ff:pooledStatus ?x ] }'
    assert [x["x"].rpartition("#")[2] for x in fourfold.query(query, tmp_path / "all")] == [
        "Conflict"
    ]
    assert "It goes against: As A rises, B rises." in text_of(found.page)


def test_logs_are_counted_in_one_window_by_one_event():
    """The sites' own windows differ, and so does the rarer event of the pair."""

    def log(seed, delay, extra):
        rng = np.random.default_rng(seed)
        hot, spare = rng.integers(0, 10**6, (2, 300))
        times = np.concatenate([hot, hot + rng.integers(1, delay, 300), spare])
        return pl.DataFrame({"time": times, "alarm": np.repeat(["hot", "trip", extra], 300)})

    keys = {
        "sites": {"a": {"log": log(0, 10, "hot")}, "b": {"log": log(1, 14, "trip")}},
        "logs": {"time": "time", "event": "alarm", "time_unit": "s"},
        "questions": {"s": {"kind": "signatures", "target": "trip"}, "e": {"kind": "episodes"}},
    }
    comparison = compared(keys)
    for topic in (x for x in comparison.topics if x.question.name in "se"):
        cells = topic.cells.filter(line=0).sort("site")["source", "row"].rows()
        one, other = (topic.sources[i].own.take([row]) for i, row in cells)
        assert one.row_type.terms(one) == other.row_type.terms(other) != [None]
        assert len(topic.findings.filter(line=0)) == 3
        if topic.question.name == "s":  # Both are from the last third of their logs.
            assert max(one[0].target_events, other[0].target_events) < 250
    assert comparison.request() is None


def test_with_one_site_run_prints_its_page(command, tmp_path):
    shaped(lambda a, c: a, rows=100).write_csv(tmp_path / "mill.csv")
    (tmp_path / "study.toml").write_text('table = "mill.csv"')
    assert command("run", ".", cwd=tmp_path).stdout.strip().endswith("mill/index.html")
