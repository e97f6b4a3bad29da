"""Every kind of finding can be decided on, and a decision does what it promised."""

import io
import json
import re
import zlib
from base64 import b64decode
from html import unescape

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.kb import ranking
from fourfold.kb.procedures.catalog import procedure, procedures
from fourfold.kb.study import ask_all
from fourfold.reports import layout
from fourfold.reports.tally import TO_READ
from fourfold.runtime.runner import Runner
from tests.studies import plant
from tests.wide import correlated

DECIDED_ON = [x for x in procedures() if getattr(x.finding_type, "is_decided_on", False)]
STUDY = """
table = "table.csv"
log = "log.csv"
knowledge = "knowledge.txt"
logs = { time = "time", event = "alarm", time_unit = "s" }
"""
QUESTIONS = {
    "links": 'kind = "rules"',
    "contrasts": 'contrast = "line", target = "wear"',
    "explain": 'kind = "explain", target = "dust"',
    "episode_rules": 'kind = "episodes"',
    "actions": 'kind = "actions", target = "wear(high)"',
}


def table():
    """With two probes that move as one, until the second sticks for a while."""
    random = np.random.default_rng(1)
    level = np.convolve(random.normal(size=610), np.ones(10), "valid")
    twin = level + random.normal(size=601) / 20
    twin[300:340] = twin[300]
    return plant(0)[0].with_columns(probe=level, twin=twin)


def write_study(folder, *kinds):
    table().write_csv(folder / "table.csv")
    plant(0)[1].write_csv(folder / "log.csv")
    keys = (QUESTIONS.get(x, f'kind = "{x}"') for x in kinds)
    questions = "".join(f"questions.q{i} = {{ {x} }}\n" for i, x in enumerate(keys))
    (folder / "study.toml").write_text(STUDY + questions)
    (folder / "knowledge.txt").write_text("heat ++ wear\n")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), "rules", "relations", "contrasts")


@pytest.fixture(scope="module")
def tab(folder, open_tab):
    return open_tab(folder)


def standings(page):
    packed = re.search(r'id="index"[^>]*>([^<]+)', page)[1]
    return {x: y[0] for x, y in json.loads(zlib.decompress(b64decode(packed)))["findings"].items()}


def first_group(tab, own):
    tally = tab.workbench.reading("table").summary.tally
    answers = (x for x in tally.answers if type(x) is own.answer_type)
    leaders = [(x, y) for x in answers for y in tally.leaders(*TO_READ, of=x)]
    assert leaders, "Give this study a finding of this kind."
    answer, leader = leaders[0]
    return next(x for x in tally.groups[answer.name] if x[0] is leader)


@pytest.mark.parametrize("own", DECIDED_ON, ids=lambda x: x.name)
def test_the_number_that_is_promised_is_the_number_that_goes(own, open_tab, tmp_path):
    tab = open_tab(folder := write_study(tmp_path, own.name))
    group, text = first_group(tab, own), (folder / "knowledge.txt").read_bytes()
    anchor, before = layout.anchor(group[0]), tab.figure("set-aside")
    offers = tab.offers(anchor, "known")
    for formulas, goes, left in dict.fromkeys([offers[0], offers[-1]]):
        done = tab.decide(formulas, "as ever")
        tab.load()
        assert (tab.figure("set-aside") - before, tab.figure("left")) == (goes, left)
        assert standings(tab.page).get(anchor) not in TO_READ
        lines = json.loads(unescape(re.search(r'data-lines="(.*?)"', done)[1]))
        tab.ask("remove", lines=lines, version=tab.version)
        assert (folder / "knowledge.txt").read_bytes() == text
    assert offers[0][1] >= 1
    tab.load()
    assert "Download" in tab.ask("evidence", finding=anchor)


def test_the_page_counts_what_a_fresh_run_counts(tab, folder):
    text = (folder / "knowledge.txt").read_text()
    for kind, ruling in (("rules", "known"), ("relations", "follow up"), ("contrasts", "dismiss")):
        tab.decide(tab.offers(layout.anchor(first_group(tab, procedure(kind))[0]), ruling)[-1][0])
        tab.load()
    study = Study(folder)
    (own,) = ask_all(study.sites(), study.questions, Runner(1))
    statuses = [y for x in own.results.values() for y in x.findings.column("status") if y]
    assert {"followed", "dismissed"} <= set(statuses)
    assert tab.figure("set-aside") == sum(x not in TO_READ for x in statuses)
    (folder / "knowledge.txt").write_text(text)
    tab.load()


def test_groups_for_which_the_page_has_no_room_are_counted(open_tab, tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "MAX_GROUPS", 3)
    (frame := correlated(6, 1500, factors=1)).write_csv(tmp_path / "t.csv")
    (tmp_path / "study.toml").write_text('table = "t.csv"')
    groups, tab = len(fourfold.rules(frame).leaders()), open_tab(tmp_path)
    assert tab.figure("left") == len(fourfold.rules(frame).links()) > 10
    assert f"stand for {groups} of these groups" in tab.page
    assert "groups are left to read, of which 3 are listed" in tab.page


def test_the_rows_behind_a_rule_are_those_of_the_file(tab):
    rule = first_group(tab, procedure("rules"))[0]
    asked = f"{tab.url}behind/rows.csv?finding={layout.anchor(rule)}"
    rows = pl.read_csv(io.BytesIO(tab.client.get(asked).content))
    assert len(rows) == rule.a + rule.b
    assert rows.drop("row").equals(table()[rows["row"] - 1])
    assert (
        fourfold.check(rows, rule.pattern.text, attributes={"line": {"categories": ["a", "b"]}})[0][
            "a"
        ]
        == rule.a
    )


def test_an_offer_names_the_conflict_that_it_would_hide(tab):
    page = tab.ask("preview", formulas="dismiss wear", name="")
    assert "It also hides what is in conflict" in page


def test_an_item_is_tried_before_it_is_added(tab, folder):
    assert ">contradicted<" in tab.ask("preview", formulas="wear +- dust", name="")
    assert ">confirmed<" in tab.ask("preview", formulas="hot ~> trip", name="")
    assert "Did you mean 'dust'" in tab.post("preview", formulas="wear ++ dusk", name="").text
    assert "data-formula" in tab.ask("suggestions")
    assert (folder / "knowledge.txt").read_text() == "heat ++ wear\n"


def test_a_decision_holds_next_month_when_the_bins_have_moved():
    line = "follow up wear(> 0.3) => dust(> 0.2) by 'the lab'"
    after = fourfold.rules(plant(5)[0], knowledge=[line])
    assert "wear(> 0.4) ⇒ dust(> 0.3)" in after.filter(status="followed").formulas()
    left = after.filter(status="new", redundant=False).about("wear", "dust")
    assert len(left.about("heat")) == len(left)
