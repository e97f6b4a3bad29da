"""The knowledge base of three simulated plants over three months: its page, triples and
questions."""

import re
from datetime import datetime, timedelta
from html import unescape

import numpy as np
import polars as pl
import pytest
from pyoxigraph import RdfFormat, Store
from scipy import stats

import fourfold
from fourfold.api.inputs import read_knowledge
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.printing import show
from fourfold.kb.sites.track_records import apart, pooled_evidence
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.beliefs import ItemTrial
from fourfold.ontology.editions import Period
from fourfold.ontology.records import Pattern
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.reports.ready_questions import QUESTIONS
from tests import studies
from tests.accessibility import faults_of
from tests.publishers import Host
from tests.stored import report_at

SITES, ROWS = ("north", "south", "west"), 300
COMPANY = """
load ++ heat by "the maker" on 2023-05-02 note "See <b>the manual</b>"
load ++ oil by "the maker"
load ++ hum by "the lab"
follow up load(> 0) => heat(> 0) by "the lab" note "Is it the fan?"
"""
NORTH = 'load +- heat by "the fitter" note "It has a chiller"\n'
CONFIRMED = 'heat ++ wear by "the chemist" on 2024-02-20\n'
RETRACTED = 'retract load ++ hum by "the lab" on 2024-03-01 note "A loose cable"\n'


def plant(site, month):
    """Oil follows load so slightly that one month cannot show it. Hum falls with load in the south
    in January, and wear follows heat less and less in the west."""
    random = np.random.default_rng([SITES.index(site), month])
    columns = random.normal(size=(ROWS, 5))
    load, *noise = np.linalg.qr(columns - columns.mean(axis=0))[0].T * ROWS**0.5  # Uncorrelated.
    heat = load * (-1 if site == "north" else 1) + noise[0]
    return pl.DataFrame(
        {
            "time": [datetime(2024, month, 1) + timedelta(hours=2 * i) for i in range(ROWS)],
            "load": load,
            "heat": heat,
            "oil": 0.088 * load + noise[1],
            "hum": noise[2] - load * ((site, month) == ("south", 1)),
            "wear": heat * ([2, 2, 0.35][month - 1] if site == "west" else 2) + noise[3],
        }
    )


@pytest.fixture(scope="module")
def website(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plants")
    for month in (1, 2, 3):
        (folder / "company.txt").write_text(COMPANY + RETRACTED * (month == 3))
        (folder / "north.txt").write_text(NORTH + CONFIRMED * (month > 1))
        sites = {x: {"table": plant(x, month)} for x in SITES}
        sites["north"]["knowledge"] = folder / "north.txt"
        question = {"quantifier": "lift >= 1.2 and base >= 70", "target": "wear", "best": 5}
        study = {
            "knowledge": [folder / "company.txt"],
            "sites": sites,
            "questions": {"rules": question},
        }
        fourfold.run(study, folder / "site")
    return folder / "site"


def ask(name, reports, *columns, **blanks):
    (sparql,) = (x.sparql for x in QUESTIONS if x.name == name)
    sparql = re.sub(r"{{(\w+)}}", lambda x: repr(blanks[x[1]]), sparql)
    store = Store()
    for file in reports.glob("*/report.ttl"):
        store.load(path=file, format=RdfFormat.TURTLE)
    return [
        tuple(x[y] and x[y].value for y in columns) for x in store.query(sparql, prefixes=PREFIXES)
    ]


def cards(website):
    """By its formula, the text of each item on the page."""
    found = re.findall(
        r"<article.*?</article>", (website / "knowledge.html").read_text(), re.DOTALL
    )
    return {
        re.search("<code>(.*?)<", x)[1]: " ".join(unescape(re.sub("<.*?>", "", x)).split())
        for x in found
    }


def test_what_one_expert_confirms_is_tested_at_the_other_plants_under_her_name(website):
    assert ask("source", website, "site", "verdict", "pooled_verdict", source="the chemist") == [
        (x, "confirmed", "confirmed") for x in SITES
    ]
    (tested,) = (
        x for x in report_at(website / "south").answers[0].findings if x.source == "the chemist"
    )
    assert tested.tau == pytest.approx(
        stats.kendalltau(*plant("south", 3)["heat", "wear"])[0], abs=1e-5
    )
    assert (
        "Stated by the chemist on 2024-02-20 in north, for north." in cards(website)["heat ↑↑ wear"]
    )


def test_a_link_between_alarms_is_tested_at_the_other_plant_too(tmp_path):
    sites = {x: {"log": studies.plant(i, 100, turned=bool(i))[1]} for i, x in enumerate(SITES[:2])}
    sites["north"]["knowledge"] = ['hot ~> trip by "the operator"']
    keys = {"logs": {"time": "time", "event": "alarm"}, "questions": {"q": {"kind": "relations"}}}
    fourfold.run({"sites": sites, **keys}, tmp_path)
    found = ask("source", tmp_path, "site", "verdict", source="the operator")
    assert found == [("north", "confirmed"), ("south", "no evidence")]


def test_three_months_that_each_show_too_little_confirm_together(website):
    for site in SITES:
        (track,) = (x for x in report_at(website / site).track_records if x.text == "load ↑↑ oil")
        tests = [stats.kendalltau(*plant(site, x)["load", "oil"]) for x in (1, 2, 3)]
        assert [x.verdict.value for x in track.trials] == ["no evidence"] * 3
        z, _ = stats.combine_pvalues([x.pvalue / 2 for x in tests], "stouffer")
        assert stats.norm.isf(track.pooled.p_value / 2) == pytest.approx(z, abs=0.1)
        assert (track.pooled.verdict.value == "confirmed") == (z > stats.norm.isf(0.025 / 3))
        assert track.pooled.tau == pytest.approx(np.mean([x.statistic for x in tests]), abs=1e-3)
    assert "9 verdicts pooled: confirmed" in cards(website)["load ↑↑ oil"]
    assert "Pooled here: confirmed" in cards(website)["load ↑↑ oil"]


@pytest.mark.parametrize(
    ("periods", "counted"),
    [
        ("01 02 03", [3, 2, 1]),
        ("01 01/02 01/03", [3]),
        ("01/02 02/03 03/04 04/05", [4, 2]),
        ("02 01 02", [3, 2]),
        ("01-01/01-07 01-08/01-14 01-14/01-20", [3, 1]),
        ("01-20/01-31 01", [2]),
        ("01 - 03", [3, 1]),
        ("- - -", [3]),
    ],
)
def test_no_row_is_counted_twice(periods, counted):
    def trial(rank, text):
        ends = [f"2024-{x}" for x in text.split("/")]
        period = None if text == "-" else Period(iri="", label="", start=ends[0], end=ends[-1])
        return ItemTrial(
            iri="", rank=rank, year=0, verdict=None, contradicts=False, period=period, z=1
        )

    assert [x.rank for x in apart([trial(*x) for x in enumerate(periods.split(), 1)])] == counted


def test_a_cycle_that_comes_back_each_month_confirms_nothing():
    def verdict(*taus):
        common = {"iri": "", "rank": 1, "year": 0, "contradicts": False, "error": 0.2, "z": 1.5}
        trials = [[ItemTrial(**common, verdict=Verdict.CONSISTENT, tau=x, plain_z=9)] for x in taus]
        return pooled_evidence("", Pattern(iri="", text="", label=""), trials).verdict

    assert verdict(0.5, 0.51, 0.5) is Verdict.CONSISTENT
    assert verdict(0.3, 0.6, 0.5) is Verdict.CONFIRMED


def test_an_export_that_grows_is_not_pooled_with_itself(tmp_path):
    for last in (1, 2):
        table = pl.concat(plant("west", x + 1) for x in range(last))["time", "load", "oil"]
        fourfold.run({"table": table, "knowledge": ["load ++ oil"]}, tmp_path)
    (track,) = report_at(tmp_path / "data").track_records
    assert (len(track.trials), track.pooled) == (2, None)
    assert "1 earlier verdict is not pooled" in cards(tmp_path)["load ↑↑ oil"]


def test_the_pages_show_who_overrules_and_who_retracts(website):
    page = cards(website)
    assert "It holds at south, west, and fails at north." in page["load ↑↑ heat"]
    assert (
        "Overruled at north by a narrower item in north: As load rises, heat falls. (the fitter)"
        in page["load ↑↑ heat"]
    )
    assert "See <b>the manual</b>" in page["load ↑↑ heat"]
    assert "Retracted by the lab on 2024-03-01: A loose cable" in page["load ↑↑ hum"]
    assert "January 2024: contradicted" in page["load ↑↑ hum"]
    assert (
        "This overrules a wider item in <i>company</i>"
        in (website / "north/index.html").read_text()
    )
    assert ask("retracted", website, "site", "fate", "by", "reason") == [
        ("north", "overruled", "the fitter", "It has a chiller"),
        *((x, "retracted", "the lab", "A loose cable") for x in SITES),
    ]
    assert str(website.parent) not in (website / "north/report.ttl").read_text()


def test_the_beliefs_that_were_contradicted_this_year_include_the_retracted(website):
    found = ask("contradicted-in", website, "source", "site", "period", year=2024)
    months = [f"{x} 2024" for x in ("January", "February", "March")]
    assert found == [
        *(("the fitter", x, y) for x in SITES[1:] for y in months),
        *(("the maker", "north", x) for x in months),
        ("the lab", "south", months[0]),
    ]
    assert not ask("contradicted-in", website, "site", year=2023)


def test_where_a_rule_got_weaker(website):
    assert set(ask("weakening", website, "site", "period")) == {("west", "March 2024")}
    assert any(x.startswith("If heat") for (x,) in ask("weakening", website, "statement"))


def test_open_follow_ups_have_their_notes(website):
    assert ask("follow-ups", website, "site", "outcome", "reason") == [
        (x, "fails" if x == "north" else "holds", "Worth following up (the lab). “Is it the fan?”")
        for x in SITES
    ]


def test_a_plant_includes_the_report_of_another(website, tmp_path):
    with Host(website) as host:
        lines = [f'include "{host.url}/north/"', "load ++ heat"]
        table = plant("south", 3).drop("oil")
        fourfold.run({"table": table, "knowledge": lines}, tmp_path, validate=True)
    report = read_report((tmp_path / "data/report.ttl").read_bytes())
    assert [(x.line, x.verdict.value) for x in report.answers[0].findings] == [
        ('heat ↑↑ wear by "the chemist" on 2024-02-20', "confirmed"),
        ("load ↑↑ heat", "confirmed"),
    ]
    assert {
        x.text: x.retraction and x.retraction.reason for x in report.beliefs if x.quoted_from
    } == {
        "load ↑↑ hum": "A loose cable",
        **dict.fromkeys(["load ↑↑ oil", "load ↑↓ heat", "heat ↑↑ wear"]),
    }
    assert list(map(show, read_knowledge(tmp_path).items)) == ["load ↑↑ heat"]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Three pumps with two bearings each, and one thermometer outdoors. P3's front bearing
    cools."""
    random, columns, tags = np.random.default_rng(0), {}, []

    def tag(name, asset, kind, values):
        columns[name] = values + random.normal(size=ROWS) / 2
        tags.append((name, asset, kind))

    tag("air", "mast", "heat/outdoor heat", air := random.normal(size=ROWS))
    for pump in ("P1", "P2", "P3"):
        tag(f"{pump}_load", pump, "load", load := random.normal(size=ROWS))
        tag(f"{pump}_flow", pump, "flow", load)
        tag(
            f"{pump}_front",
            f"{pump}/front",
            "heat/bearing",
            air + load * (-1 if pump == "P3" else 1),
        )
        tag(f"{pump}_rear", f"{pump}/rear", "heat/bearing", air + load)
    lines = [
        'load ++ bearing by "the maker"',
        "load ++ flow",
        "flow ++ heat",
        'retract flow ++ heat note "No"',
    ]
    site = {"table": pl.DataFrame(columns), "knowledge": ["P2_load +- P2_flow"]}
    assets = pl.DataFrame(tags, ["tag", "asset", "class"], orient="row")
    question = {"quantifier": "lift >= 1.5 and base >= 180", "best": 20}
    study = {
        "sites": {"a": site},
        "assets": assets,
        "knowledge": lines,
        "questions": {"q": question},
    }
    return fourfold.run(study, tmp_path_factory.mktemp("fleet")).parent


def test_an_item_on_classes_is_one_card_with_its_exception(fleet):
    page = cards(fleet)
    assert "exceptions holds for 5 of 6 bearings; not for P3's front" in page["load ↑↑ bearing"]
    assert "Overruled for some instances by a narrower item in a:" in page["load ↑↑ flow"]
    assert "Retracted: No" in page["flow ↑↑ heat"]


def test_all_findings_on_a_class_include_those_on_its_subclasses(fleet):
    report = report_at(fleet / "a")
    warm = {
        y
        for x in report.data_set.tags
        if x.name.endswith(("air", "front", "rear"))
        for y in x.read_as
    }
    findings = [x for answer in report.answers for x in answer.findings.ranked]
    expected = {x.iri for x in findings if warm & {y.iri for y in x.pattern.about}}
    expected |= {x.iri for x in findings if x.pattern.text == "load ↑↑ bearing"}
    assert 5 < len(expected) < len(findings)
    assert sorted(ask("class", fleet, "finding", **{"class": "Heat"})) == sorted(zip(expected))


def test_the_findings_on_an_asset_include_those_on_its_parts(fleet):
    found = ask("asset", fleet, "statement", "verdict", "exception", asset="P3")
    assert [x for x in found if x[1]] == [
        ("P3_load ↑↑ P3_front", "contradicted", "true"),
        ("P3_load ↑↑ P3_rear", "confirmed", None),
        ("P3_load ↑↑ P3_flow", "confirmed", None),
    ]
    assert ask("asset", fleet, "statement", asset="P3 rear") == [("P3_load ↑↑ P3_rear",)]
    assert all("outdoor heat" in x for (x,) in ask("asset", fleet, "statement", asset="mast"))


def test_a_comparison_pools_as_the_study_did(website, tmp_path):
    fourfold.compare(*(website / x for x in SITES), out=tmp_path)
    assert cards(tmp_path) == cards(website)


def test_the_page_can_be_searched(page, website):
    page.goto((website / "knowledge.html").as_uri())
    page.wait_for_selector(".ready")
    assert not faults_of(page)
    page.get_by_role("link", name="1 retracted").click()
    assert page.locator("article:visible code").all_inner_texts() == ["load ↑↑ hum"]
