"""Wide tables: the screened search, near-copies, and knowledge that is restated for them."""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.kb import ranking
from fourfold.kb.knowledge import exceptions
from fourfold.miners.screen import sets
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.reports.summary import findings, summarise
from tests import nulls
from tests.stored import report_at
from tests.wide import correlated, historian, independent

ROW = pl.int_range(pl.len())


def groups(rules):
    """The sets of attributes that some rules are about."""
    mined = rules._result.mined
    return {
        frozenset(x) - {-1} for x in mined.literals.attribute[np.hstack(mined.cedents)].tolist()
    }


def with_a_switch(frame):
    """y follows x1 where x0 is positive, and goes against it elsewhere."""
    return frame.with_columns(y=pl.col("x0").sign() * pl.col("x1") + pl.col("x2").reverse())


@pytest.mark.parametrize(
    ("frame", "target"),
    [
        (correlated(12, 2000), None),
        (with_a_switch(independent(10, 2000)), None),
        (with_a_switch(independent(10, 2000)), "y"),
        (nulls.linked_walks(0, 1500), None),
    ],
    ids=["factors", "switch", "switch as target", "walks"],
)
def test_the_screen_keeps_what_the_whole_search_finds(frame, target, monkeypatch):
    whole = fourfold.rules(frame, {"columns": frame.columns}, target=target)
    monkeypatch.setattr(sets, "ALL_TRIPLES_UP_TO", 0)
    screened = fourfold.rules(frame, {"columns": frame.columns}, target=target)
    assert groups(screened) <= groups(whole)
    assert len(groups(screened)) >= 0.98 * len(groups(whole)) > 0
    assert screened._result.mined.candidates == whole._result.mined.candidates
    assert "triples" in screened.summary()
    assert "triples" not in whole.summary()


@pytest.mark.parametrize("ask", [fourfold.rules, fourfold.patterns])
def test_a_wide_table_of_noise_gives_nothing(ask):
    assert not len(ask(independent(60, 400)))


def test_a_question_with_a_quantifier_tries_every_column():
    frame = historian(45, 400)
    rules = fourfold.rules(frame, target="g0_0", quantifier="confidence >= 0.99 and base >= 120")
    assert {f"g0_{i}" for i in range(1, 5)} <= {
        x.split("(")[0] for x in rules.to_polars()["antecedent"]
    }


def test_a_screened_exception_is_that_of_the_whole_search(monkeypatch):
    frame = independent(8, 1500).with_columns(line=ROW.shuffle(0) % 4)
    frame = frame.with_columns(
        x1=pl.when(line=3).then(-1).otherwise(1) * pl.col("x0") + pl.col("x1")
    )
    whole = fourfold.exceptions(frame, "x0 ++ x1").to_polars()
    monkeypatch.setattr(exceptions, "ALL_PAIRS_UP_TO", 0)
    assert fourfold.exceptions(frame, "x0 ++ x1").to_polars().equals(whole)
    assert whole["condition"].to_list() == ["line(3)"]


@pytest.mark.parametrize("name", ["walks", "trends", "counters", "regimes", "stops", "batches"])
def test_columns_that_only_drift_are_no_copies(name):
    assert not len(fourfold.copies(nulls.null(name, 0, 1000)))


@pytest.mark.parametrize(("share", "size"), [(0, 2), (0.95, 3), (1, 5)])
def test_sound_copies_do_not_part(share, size):
    frame = historian(6 * size, 1500, share=share, size=size, noise=0.05)
    found = fourfold.copies(frame.with_columns((pl.col("g0_1") / 40).exp())).to_polars()
    expected = {"related " + ", ".join(f"g{i}_{j}" for j in range(size)) for i in range(6)}
    assert sorted(found["formula"]) == sorted(expected)


FAULTS = {
    "stuck": lambda x: x.get(600),
    "high": lambda x: x + x.std(),
    "low": lambda x: x - x.std(),
    "erratic": lambda x: x + x.reverse() * (1 - ROW % 2 * 2) - x.mean() * (1 - ROW % 2 * 2),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["g1_0", "g1_3"])
def test_a_failing_sensor_is_found_with_its_spell(fault, name):
    frame, own = historian(30, 1500, noise=0.05).drop("time"), pl.col(name)
    failed = pl.when(ROW.is_between(600, 779)).then(FAULTS[fault](own)).otherwise(own)
    found = fourfold.copies(frame.with_columns(failed.alias(name))).to_polars()
    assert found.drop_nulls("parts").select("parts", "behaviour").rows() == [(name, fault)]
    first, last = (int(x) for x in found["when"][0].split()[1::2])
    assert abs(first - 601) <= 36
    assert abs(last - 780) <= 36
    assert name not in found["representative"]


@pytest.fixture(scope="module")
def tags():
    """Group 9 follows group 8, and groups 2 and 5 make rejects. Member 3 is a mirror image."""
    return historian(50, 2500, share=0)


def columns(rules):
    texts = rules.to_polars().select(pl.concat_str("antecedent", "succedent", separator=" "))
    return set(texts.to_series().str.extract_all(r"g\d+_\d").explode())


def test_rules_speak_of_a_target_or_of_what_the_knowledge_names(tags):
    assert columns(fourfold.rules(tags)) == {"g2_0", "g5_0", "g8_0", "g9_0"}
    knowledge = ["g8_2 ++ g1_1", "g9_1 ++ g3_1", "dismiss g8_0"]
    assert columns(fourfold.rules(tags, target="g9_4", knowledge=knowledge)) == {"g8_2", "g9_4"}


@pytest.mark.parametrize(
    ("item", "as_if"),
    [
        ("g8_1 ++ g9_2", "g8_0 ++ g9_0"),
        ("g8_3 ++ g9_2", "g8_0 +- g9_0"),
        ("g8_3(low) ->+ g9_2(high)", "g8_0(high) ->+ g9_0(high)"),
        ("g8_3(< 100) ->- g9_2(> 100)", "g8_0(> 100) ->- g9_0(> 100)"),
        ("related g8_1, g9_1, g9_2", "related g8_0, g9_0"),
        ("dismiss g8_4, g9_4", "dismiss g8_0, g9_0"),
    ],
)
def test_knowledge_about_any_member_applies_to_all(tags, item, as_if):
    rules, expected = (
        fourfold.rules(tags, target="g9_0", knowledge=["g8_0 ++ g1_0", x]).to_polars()
        for x in (item, as_if)
    )
    assert rules.select("antecedent", "status").equals(expected.select("antecedent", "status"))
    cited = rules["explained_by"].drop_nulls()
    assert len(cited)
    assert not any("g9_0" in x for x in cited)


def test_a_report_tells_each_group_once_and_keeps_times_at_the_site(tags, tmp_path):
    stuck = pl.when(ROW.is_between(1000, 1300)).then(100.0).otherwise("g1_2")
    page = fourfold.run(tags.with_columns(g1_2=stuck), tmp_path / "site").parent / "data/index.html"
    answers = {x.name: x for x in report_at(page.parent).answers}
    (stuck,), found = answers["deviations"].findings, answers["copies"].findings
    assert (stuck.subject, stuck.start_share, stuck.end_share) == ("g1_2 reads stuck", 0.4, 0.55)
    assert [[y.name for y in x.mirrored] for x in found] == [[f"g{i}_3"] for i in range(10)]
    assert "40 columns" in answers["rules"].not_tried
    first_screen = page.read_text(encoding="utf-8").split("<h2>")[0]
    assert "g1_2 was stuck" in first_screen
    assert "reject is true" in first_screen
    assert "2024-02-" not in page.with_name("report.ttl").read_text(encoding="utf-8")


def test_the_links_that_the_load_makes_do_not_bury_a_pair_of_causes(tmp_path, monkeypatch):
    monkeypatch.setattr(sets, "ALL_TRIPLES_UP_TO", 0)
    monkeypatch.setattr(ranking, "MAX_GROUPS", 100)
    frame = historian(14, 4000, size=1, share=0.5, load=1)
    is_bad = (pl.col("g2_0").rank() > 2400) & (pl.col("g5_0").rank() < 1600)
    frame = frame.with_columns(reject=is_bad & (ROW % 3 > 0) | (ROW % 97 == 0))
    fourfold.run(frame, tmp_path / "site")
    report = report_at(tmp_path / "site/data")
    assert {"g2_0", "g5_0", "reject"} in [
        {y.name for y in x.pattern.about} for x in summarise(report).new
    ]
    named = {y.name for x in findings(report, RuleFinding) for y in x.pattern.about}
    assert named == set(frame.columns) - {"time"}


def test_where_everything_goes_together_each_column_keeps_its_closest(monkeypatch):
    """All follow one load, and x0 and x1 also share their noise."""
    frame = independent(13, 1000).select(pl.exclude("x12") + pl.col("x12"))
    frame = frame.with_columns(x1=pl.col("x0") + pl.col("x1") / 2)
    for name in ("ALL_TRIPLES_UP_TO", "MAX_PAIRS", "MAX_TRIPLES", "_CLOSEST_TRIPLES"):
        monkeypatch.setattr(sets, name, 12)
    rules = fourfold.rules(frame, {"columns": frame.columns})
    pairs = {x for x in groups(rules) if len(x) == 2}
    assert {0, 1} in pairs
    assert set().union(*pairs) == set(range(12))
    assert f"leaves out {66 - len(pairs)} linked pairs" in rules.summary()
