"""A study that runs each month: what is kept, what is said to have changed, and where."""

import gzip
import shutil
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import fourfold
from benchmarks import editions
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.editions.history import weaker_since
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.editions import HistoryPoint
from fourfold.reports.ready_questions import QUESTIONS
from tests.accessibility import faults_of, thin_out
from tests.publishers import Host
from tests.stored import answers_at, contents, page_at, report_at

KNOWLEDGE = ["load ++ oil", 'follow up load(> 0.8) => oil(> 1) by "the lab" note "see <b>"']
EDITIONS = "SELECT ?n { ?report a ff:Report ; ff:edition ?n } ORDER BY ?n"


def month(number, rows=1500):
    """Simulated. Oil follows load until March, hum follows speed from March, and sway turns."""
    random = np.random.default_rng(number)
    load, speed, heat, *noise = random.normal(size=(7, rows))
    columns = {"load": load, "speed": speed, "heat": heat, "wear": heat + noise[3]}
    columns |= {"oil": (number < 3) * load + noise[0], "hum": (number >= 3) * speed + noise[1]}
    columns["sway"] = (1 if number < 3 else -1) * noise[3] + noise[2]
    times = [datetime(2024, number, 1) + timedelta(minutes=10 * i) for i in range(rows)]
    return pl.DataFrame({"time": times, **{x: y.round(2) for x, y in columns.items()}})


def publish(table, site, **more):
    return fourfold.run({"table": table, "knowledge": KNOWLEDGE, **more}, site).parent


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    """The website after three months, each of which came in a file of its own name."""
    folder = tmp_path_factory.mktemp("spring")
    for number in (1, 2, 3):
        month(number).write_csv(file := folder / f"m{number}.csv")
        shutil.copytree(publish(str(file), folder / "site"), folder / str(number))
    return folder / "site"


@pytest.fixture
def site(spring, tmp_path):
    return shutil.copytree(spring, tmp_path / "site")


def test_a_month_like_the_last_keeps_its_formulas_and_reports_no_change(spring):
    changes = pl.read_csv(spring.with_name("2") / "m2/changes.csv")
    assert changes["then"].is_not_null().mean() > 0.8
    assert (changes["change"] == "holds").mean() > 0.95
    assert not changes["headline"].count()


def test_an_end_a_start_and_a_reversal_open_the_report(spring):
    changes = pl.read_csv(spring / "m3/changes.csv")
    for column, change in (("oil", "gone"), ("hum", "new"), ("sway", "reversed")):
        assert editions.opens_with(changes, column, change)
    top = page_at(spring / "m3/index.html").partition("<main>")[2].partition('class="tally')[0]
    assert "What has changed since February 2024" in top
    assert "As load rises, oil rises." in top
    assert "What has changed" in page_at(spring / "index.html")


def test_a_follow_up_that_is_gone_has_its_present_counts(spring):
    (marked,) = answers_at(spring / "m3")["follow-ups"].findings
    inside = month(3).filter(pl.col("load") > 0.8)
    assert (marked.a, marked.a + marked.b) == ((inside["oil"] > 1).sum(), len(inside))
    assert (
        "Follow-up gone: Where load is above 0.8, oil is more often above 1."
        in report_at(spring / "m3").news
    )
    assert "see &lt;b&gt;" in page_at(spring / "m3/index.html")


def test_earlier_editions_are_kept_whole_and_without_pages(spring):
    latest, first = report_at(spring / "m3"), report_at(spring.with_name("1") / "m1")
    turtle = gzip.decompress((spring / "m3/editions/1/report.ttl.gz").read_bytes())
    assert (
        turtle.replace(b"/edition/1", b"") == (spring.with_name("1") / "m1/report.ttl").read_bytes()
    )
    assert read_report(turtle).iri == f"{latest.iri}/edition/1" == f"{first.iri}/edition/1"
    assert (latest.revises, latest.period.start) == (f"{latest.iri}/edition/2", "2024-03")
    assert len(list(spring.rglob("*.html"))) == 4
    assert read_report((spring / "m3/report.ttl").read_bytes()).edition == 3


def test_the_feed_has_an_entry_for_each_edition(spring):
    entries = ElementTree.parse(spring / "feed.xml").findall("{http://www.w3.org/2005/Atom}entry")
    assert [x.findtext("{*}title") for x in entries] == [
        f"m3, {x} 2024" for x in ("March", "February", "January")
    ]
    assert entries[0].findtext("{*}content") == report_at(spring / "m3").news


def test_queries_see_earlier_editions_on_request(spring):
    assert [x["n"] for x in fourfold.query(EDITIONS, spring)] == [3]
    with Host(spring) as host:
        assert [x["n"] for x in fourfold.query(EDITIONS, host.url, editions=True)] == [1, 2, 3]
    asked = {x.name: x.sparql for x in QUESTIONS}
    weakening = fourfold.query(asked["weakening"], spring).to_polars()
    assert set(weakening["edition", "period"].rows()) == {(3, "March 2024")}
    assert fourfold.query(asked["changed"], spring).to_polars()["headline"][0] == 1
    assert [x["outcome"] for x in fourfold.query(asked["follow-ups"], spring)] == ["fails"]


def test_the_same_data_replaces_the_latest_edition(spring, site, caplog):
    caplog.set_level("INFO", "fourfold")
    publish(str(spring.with_name("m3.csv")), site)
    assert contents(site).keys() == contents(spring).keys()
    assert answers_at(site / "m3") == answers_at(spring / "m3")
    assert "- Reversed: " in caplog.text


def test_a_column_that_has_gone_is_no_mistake_but_one_that_never_was_is(site, caplog):
    folder = publish(month(4).drop("oil"), site, attributes={"oil": {"unit": "bar"}}) / "data"
    assert "knowledge, line 1 is not used, since the data has no column 'oil'" in caplog.text
    assert "Follow-up not found in this data" in report_at(folder).news
    with pytest.raises(FourfoldError, match="oyl"):
        publish(month(5), site, knowledge=["load ++ oyl"])


def test_editions_are_never_thrown_away(spring, site):
    other = pl.DataFrame({"x": [1, 2] * 20, "y": [1, 2] * 20})
    for write in (
        lambda: fourfold.run({"table": other}, site),
        lambda: fourfold.rules(other).report(site),
        lambda: publish(month(4), site, disclosure="rounded"),
    ):
        with pytest.raises(FourfoldError, match="editions"):
            write()
    assert contents(site) == contents(spring)
    fourfold.run({"sites": {"other": {"table": other}}}, site)
    assert (site / "m3/report.ttl").read_bytes() == (spring / "m3/report.ttl").read_bytes()


def test_bins_that_the_data_has_left_are_not_kept(spring, site):
    folder = publish(month(4).with_columns(pl.col("heat") + 10), site) / "data"
    then, now = (
        {y.attribute.name: y.cuts for y in report_at(x).data_set.profiles}
        for x in (spring / "m3", folder)
    )
    assert [x for x in then if then[x] != now[x]] == ["heat"]


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_is_accessible(spring, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((spring / "m3/index.html").as_uri())
    thin_out(page)
    assert not faults_of(page)


@pytest.mark.parametrize(
    ("strengths", "since"),
    [
        ([1] * 12, None),
        ([1] * 5 + [0.5] * 7, 6),
        ([1] * 4 + [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2], 5),
        ([1] * 5 + [0.5] + [1] * 6, None),
    ],
)
def test_when_a_finding_began_to_weaken(strengths, since):
    noise = np.random.default_rng(0).normal(size=12) / 100
    history = [HistoryPoint(i, x, 0.05) for i, x in enumerate(strengths + noise, 1)]
    assert weaker_since(history) == since


def two_by_two(these, others, rows=1000):
    hits = [i < share * rows for share in (these, others) for i in range(rows)]
    return pl.DataFrame({"x": [True] * rows + [False] * rows, "y": hits}).sample(
        fraction=1, shuffle=True, seed=0
    )


@pytest.mark.parametrize(
    ("then", "now", "change"),
    [((0.36, 0.17), (0.13, 0.12), "gone"), ((0.77, 0.56), (0.93, 0.74), "holds")],
)
def test_a_label_agrees_with_the_counts_beside_it(then, now, change, tmp_path):
    report = fourfold.rules(two_by_two(*then), target="y").report(tmp_path / "site").parent
    found = fourfold.recheck(report, two_by_two(*now)).to_polars()
    assert found.filter(formula="x(true) ⇒ y(true)")["change"].item() == change


def test_recheck_translates_the_data_as_the_study_did(tmp_path):
    def own_terms(number):
        side = pl.when(pl.col("heat") > 0).then(pl.lit("links")).otherwise(pl.lit("rechts"))
        return month(number).select(Seite=side, Abrieb=pl.col("wear") / 1000)

    columns = {"Abrieb": {"to": "wear", "factor": 1000}}
    columns["Seite"] = {"to": "side", "categories": {"links": "left", "rechts": "right"}}
    site = fourfold.run({"table": own_terms(1), "align": {"columns": columns}}, tmp_path / "site")
    assert set(fourfold.recheck(site.parent, own_terms(2)).to_polars()["change"]) == {"holds"}
    assert b"rechts" not in (site.parent / "data/report.ttl").read_bytes()


def test_what_drifting_months_no_longer_show_does_not_hold(shared, tmp_path):
    year = pl.read_csv(shared / "known/wind-farm/haute-borne-2014.csv.gz", try_parse_dates=True)
    then, now = (year.filter(pl.col("Date_time").dt.month() == x) for x in (11, 12))
    report = fourfold.rules(then).report(tmp_path / "site").parent
    found = fourfold.recheck(report, now).to_polars().drop_nulls("a")
    gaps = (pl.col(x).str.extract_groups(r"(\d+)%.*?(\d+)%").struct for x in ("then", "now"))
    before, after = (x[0].cast(int) - x[1].cast(int) for x in gaps)
    left = found.select("change", left=after / before).drop_nulls()
    assert left.filter(change="holds")["left"].min() > 0.25
    assert left.filter(change="gone")["left"].max() < 0.45
    assert len(left.filter(change="too few rows")) < 0.02 * len(left)
