"""Signatures that can be acted on, and the warnings that they give."""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.formulas import Events
from fourfold.grammar.judgements import Outcome
from fourfold.inputs.logs.log import Log
from fourfold.miners.signatures.model import TimedLink
from fourfold.miners.signatures.outlook import wilson
from fourfold.ontology.records import DataSet
from fourfold.reports.pages import render
from fourfold.reports.relations.view import distinct_labels
from fourfold.workbench.evidence import EventsBehind
from tests import null_logs
from tests.conftest import ROOT
from tests.simulated_console import DAY, START, fleet
from tests.stored import answers_at

GROUP = "kind=fault*"


def with_kinds(log):
    kinds = {"failure": "fault big", "trip": "fault small"}
    return log.with_columns(kind=pl.col("event").replace_strict(kinds, default="note"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    sites = {"one": {"log": with_kinds(fleet(0))}, "two": {"log": fleet(1).drop("model")}}
    questions = {"q": {"target": ["failure", "trip", "stop", GROUP]}}
    study = {
        "sites": sites,
        "questions": questions,
        "knowledge": ["wear ~> failure", "leak ~> trip"],
    }
    return fourfold.run(study, tmp_path_factory.mktemp("fleet") / "site").parent


@pytest.mark.parametrize("seed", range(2))
def test_a_pair_and_a_condition_are_each_ranked_first(seed):
    found = fourfold.signatures(fleet(seed))
    best = {x: found.filter(target=x)[0] for x in ("failure", "trip", "stop")}
    assert [(x["chain"], x["condition"]) for x in best.values()] == [
        ("heat & wear -> failure", None),
        ("leak -> trip", "model(m1)"),
        ("jam -> stop", "age(> 5)"),
    ]
    assert {x["chain"] for x in found[:3]} == {x["chain"] for x in best.values()}
    assert best["failure"]["anticipation"] > 0.85
    assert best["trip"]["anticipation_low"] < 0.7 < best["trip"]["anticipation_high"]


def test_a_link_that_needs_nothing_more_gets_no_partner_and_no_condition():
    random = np.random.default_rng(0)
    log = null_logs.with_links(random, null_logs.devices(random))
    log = log.with_columns(model=pl.col("device") % 3, shift=random.choice(list("abc"), len(log)))
    found = fourfold.signatures(log, by="device").to_polars()
    assert len(found) >= 3
    assert (found["condition"].count(), found["span"].count()) == (0, 0)


def test_a_group_is_one_target_and_none_of_it_warns():
    log = with_kinds(fleet(0))
    found = fourfold.signatures(log, target=GROUP)
    assert {x["chain"] for x in found[:2]} == {f"heat & wear -> {GROUP}", f"leak -> {GROUP}"}
    assert not any("trip" in x["chain"] or "failure" in x["chain"] for x in found)
    assert fourfold.signatures(log, target="fault small")[0]["chain"] == "leak -> kind=fault small"
    with pytest.raises(fourfold.FourfoldError, match="Did you mean 'note'"):
        fourfold.signatures(log, target="kind=notes")


def test_init_proposes_a_flag_as_the_target_and_takes_another(tmp_path):
    fleet(0).with_columns(is_failure=pl.col("event") == "failure").write_csv(tmp_path / "log.csv")
    assert (
        'target = "is_failure=true"'
        in fourfold.init(tmp_path / "log.csv", out=tmp_path / "a").read_text()
    )
    study = fourfold.init(tmp_path / "log.csv", out=tmp_path / "b", target="trip")
    assert 'target = "trip"' in study.read_text()
    with pytest.raises(fourfold.FourfoldError, match="Did you mean 'trip'"):
        fourfold.init(tmp_path / "log.csv", out=tmp_path / "c", target="trips")


def test_what_leaves_time_to_act_comes_first_and_a_chain_says_when_it_began():
    starts, wear = np.random.default_rng(0).uniform(0, 300 * DAY, (2, 300))
    hot = np.append(wear + 3000, starts + 9 * DAY)
    log = null_logs.frame([starts, starts + 20, wear, hot, wear[:150] + 4000])
    found = fourfold.signatures(log, time_unit="s", target=["c1", "c4"])
    assert [x["target"] for x in found.filter(redundant=False)][-1] == "c1"
    (chain,) = found.filter(chain="c2 -> c3 -> c4")
    assert (chain["lead_time"], chain["first_lead_time"]) == (1000, 4000)
    early = fourfold.signatures(log, time_unit="s", target=["c1", "c4"], min_lead="1h")
    assert [x["chain"] for x in early] == ["c2 -> c4"]


def faults(lead=None):
    """A fault repeats for an hour, and a note comes a minute before each repeat."""
    starts = np.random.default_rng(0).uniform(0, 300 * DAY, 90)
    repeats = starts[:, None] + np.arange(1, 5) * 900
    times = [np.append(starts, repeats), (repeats - 60).ravel(), starts - (lead or -9 * DAY)]
    names = {"c0": "fault", "c1": "note", "c2": "wear"}
    return null_logs.frame(times).with_columns(
        pl.col("event").replace(names), pl.col("time") + START
    )


@pytest.mark.parametrize(
    ("lead", "miss"),
    [(None, "note: in 100% of its hits, the target had"), (20, "wear: it comes only 20 s ahead")],
)
def test_where_nothing_warns_in_time_the_nearest_miss_is_named(lead, miss):
    log = faults(lead).filter((pl.col("event") != "wear") | bool(lead))
    found = fourfold.signatures(log, target="fault")
    assert [x["chain"] for x in found] == ["wear -> fault"] * bool(lead)
    assert f"Nothing warns of it 5 min ahead. The nearest miss is {miss}" in found.summary()


def test_a_target_is_the_start_of_a_fault_in_a_report_a_replay_and_a_stream(tmp_path):
    log = faults(1800)
    (found,) = listed = fourfold.signatures(log, target="fault")
    assert (found["chain"], found["cover"]) == ("wear -> fault", 1)
    assert found["target_events"] == pytest.approx(30, abs=4)
    listed.report(tmp_path / "site")
    late = log.filter(event="fault").with_columns(pl.col("time") - 1800, event=pl.lit("wear"))
    log = pl.concat([log, late]).unique().sort("time", "event")
    replayed = fourfold.predict(tmp_path / "site", log, every=True).to_polars()
    followed = fourfold.follow(tmp_path / "site", [log.write_csv()], every=True)
    hits = sum(x["outcome"] == "hit" for x in followed)
    assert hits == len(replayed.filter(outcome="hit")) == pytest.approx(90, abs=6)


def test_the_data_behind_a_signature_marks_its_hits():
    log = Log.of([0, 5, 100, 200, 290, 295], list("abaaab"))
    behind = EventsBehind(log, Events(("a",), ("b",)), [TimedLink("a", "b", 0, 9)], (), True)
    assert list(behind.frame["outcome"]) == ["hit", "announced", "miss", "miss", "hit", "announced"]
    data = DataSet(iri="log", label="log", rows=6, noun="events")
    page = render("workbench/events.html", behind=behind, data=data, asked={"finding": "x"})
    assert b"the 2 hits, beside 2 misses" in page


def test_evidence_that_rests_on_one_device_is_said_to(tmp_path):
    log = pl.concat([faults(1800), null_logs.frame([np.arange(9) * DAY + START], device=1)])
    found = fourfold.signatures(log, target="fault", by="device")
    assert (found[0]["cases"], found[0]["top_share"]) == (1, 1)
    assert "which has all of its hits" in found.report(tmp_path / "site").read_text()


def test_wilsons_interval():
    """Newcombe (1998), the first example of his table II."""
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_other_sites_count_them_and_the_knowledge_judges_them(site):
    one = {x.pattern.text: x for x in answers_at(site / "one")["q"].findings.ranked}
    two = {x.pattern.text: x for x in answers_at(site / "two")["q"].findings}
    assert two["leak -> trip / model(m1)"].outcome is Outcome.NOT_TESTED
    assert one["leak -> trip"].status.value == one[f"leak -> {GROUP}"].status.value == "atomic"
    assert one["heat & wear -> failure"].status.value == "new"
    assert "where model is m1" in (site / "one/index.html").read_text()


@pytest.mark.parametrize("budget", [None, 0.2])
def test_following_gives_what_the_file_gives(site, budget):
    log = with_kinds(fleet(2)).sort("time", "machine", "event")
    text = log.write_csv()
    pieces = (text[i : i + 30_000] for i in range(0, len(text), 30_000))
    followed = fourfold.follow(site / "one", pieces, budget=budget, by="machine")
    last = {(x["time"], x["sequence"], x["target"]): x for x in followed}
    found = fourfold.predict(site / "one", log, budget=budget)
    assert len(found) > 100
    if budget is None:
        assert last == {(x["time"], x["sequence"], x["target"]): x for x in found}
    assert len(last) == pytest.approx(len(found), rel=0.02)


def test_one_warning_is_open_at_a_time(site):
    log = with_kinds(fleet(2))
    log = pl.concat([log, log.filter(event="leak").with_columns(pl.col("time") + 60)])
    found, every = (fourfold.predict(site / "one", log, every=x).to_polars() for x in (False, True))
    delay = pl.duration(seconds=pl.col("delay"))
    closed = pl.coalesce(pl.col("time") + delay, "window_end").shift().over("sequence", "target")
    assert found.select((pl.col("time") > closed).all()).item()
    assert 100 < len(found) < len(every) / 2


def test_a_budget_is_kept_on_a_log_that_is_far_noisier(site):
    log = fleet(3)
    noisy = [log.filter(event="leak").with_columns(pl.col("time") + x * DAY) for x in range(1, 9)]
    log = pl.concat([log, *noisy]).filter(pl.col("time") < START + 360 * DAY)
    free, kept = (fourfold.predict(site / "one", log, target="trip", budget=x) for x in (None, 0.5))
    assert len(free.to_polars().filter(outcome="miss")) > 2 * 360
    assert 0.375 * 360 < len(kept.to_polars().filter(outcome="miss")) <= 0.5 * 360
    assert "beyond the budget" in kept.summary()


def test_episode_rules_are_replayed(tmp_path):
    fourfold.episodes(fleet(0), rules=True).report(tmp_path / "site")
    scores = fourfold.predict(tmp_path / "site", fleet(1)).scores().to_polars()
    (pair,) = scores.filter(chain="heat & wear -> failure").to_dicts()
    assert pair["anticipation"] == pytest.approx(pair["reported"], abs=0.15)


def test_a_link_that_is_late_is_not_called_missing(tmp_path):
    furnaces = ROOT / "examples/furnaces"
    known = ["TGS ~> omega within 10min", '"SS fine" ~> "BD low"']
    found = fourfold.relations(
        furnaces / "south-alarms.csv", knowledge=known, settings=furnaces / "study.toml"
    )
    page = found.report(tmp_path / "site").read_text()
    assert "It was found, and is later than expected" in page
    assert "missing" not in page.split("<main")[1]
    assert page.count("<title>SS fine → BD low: confirmed") == 2


def test_a_dense_graph_is_a_matrix_that_leaves_nothing_out(shared, tmp_path):
    folder = shared / "data/logs/telecom"
    edges = pl.read_csv(folder / "microwave-true-edges.csv").rows()
    log = pl.read_csv(folder / "microwave.csv").head(6000)
    found = fourfold.relations(log, knowledge=[f'"{x}" ~> "{y}"' for x, y in edges])
    page = found.report(tmp_path / "site").read_text()
    assert "Of 137 expected links:" in page
    for x, y in (*edges, *((x["source"], x["target"]) for x in found)):
        assert f'title="alarm {x} → alarm {y}: ' in page


def test_long_names_keep_what_tells_them_apart():
    names = [f"Cooling water pump number {x} of the north line tripped" for x in (1, 2, 12)]
    names += [f"{'x' * 40}{x}{'y' * 40}{z}{'z' * 40}" for x in "ab" for z in "ab"]
    labels = distinct_labels(dict(zip(names, names, strict=True)))
    assert len(set(labels.values())) == len(names)
    assert "12 of" in labels[names[2]]


def test_a_table_of_devices_gives_the_condition(tmp_path):
    log = fleet(0)
    machines, log = log.select("machine", "model").unique(), log.drop("model", "age")
    found = fourfold.signatures(log, target="trip", join=machines)
    assert found[0]["condition"] == "model(m1)"
    found.report(tmp_path / "site")
    warned = fourfold.predict(tmp_path / "site", log, join=machines).to_polars()["sequence"]
    followed = fourfold.follow(tmp_path / "site", [log.sort("time").write_csv()], join=machines)
    assert set(warned) == {x["sequence"] for x in followed} == set(map(str, range(1, 20, 3)))


def test_a_chain_is_counted_however_its_report_words_it(tmp_path):
    times = np.random.default_rng(0).integers(START, START + 100 * DAY, 100)
    log = pl.DataFrame({"time": [*times, *times + 600], "code": [9] * 100 + [84] * 100})
    turtle = fourfold.signatures(log).to_turtle()
    assert "alarm 9 announces alarm 84." in turtle
    (tmp_path / "report.ttl").write_text(turtle.replace("alarm 9", "9"))
    assert [x["change"] for x in fourfold.recheck(tmp_path / "report.ttl", log)] == ["holds"]
