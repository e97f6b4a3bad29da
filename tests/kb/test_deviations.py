"""Deviations: planted faults, real ones whose answers are known, and what must stay silent."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.inputs import read_site
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.deviations import timeline
from fourfold.miners.deviations.timeline import Timeline, rows_in_time
from fourfold.runtime.runner import Runner
from tests import nulls
from tests.conftest import ROOT
from tests.known import tennessee_eastman, wind_farm
from tests.stored import report_at

ROW = pl.int_range(pl.len())
MARCH = datetime(2024, 3, 1)


def fleet(seed=0, machines=4, rows=2500):
    return nulls.fleet(np.random.default_rng(seed), rows, machines)


def scaled(frame, name, factor, since=datetime.min):
    is_hit = (pl.col("name") == name) & (pl.col("time") >= since)
    return frame.with_columns(pl.col("power") * pl.when(is_hit).then(factor).otherwise(1))


def said(found):
    return found.to_polars()["formula"].to_list()


def test_siblings_medians_are_those_of_a_loop():
    frame = fleet(machines=5, rows=30).sample(fraction=0.6, seed=0, shuffle=True)
    table = read_site(frame, Knowledge(), machine="name").table
    own = Timeline(table, rows_in_time(table), None)
    values = np.where(np.arange(len(own)) % 7, table.values("wind")[own.rows].round(), np.nan)
    for row, found in enumerate(own.of_siblings(values)):
        others = values[(own.times == own.times[row]) & (np.arange(len(own)) != row)]
        others = others[~np.isnan(others + values[row])]
        assert found == np.median(others) if len(others) else np.isnan(found)


@pytest.mark.parametrize("since", [None, 1000])
def test_a_step_is_blamed_on_its_cause_with_its_start_and_size(since):
    load, own, other = nulls.smooth(np.random.default_rng(0), 2000, 0.5, 3).T
    load[1300:] += 4
    frame = pl.DataFrame({"heat": 2 * load + own, "load": 40 + load, "other": other})
    (found,) = fourfold.deviations(frame, since=since)
    assert (found["formula"], found["ongoing"]) == ("load reads high", True)
    assert 1301 <= int(found["start"]) <= 1310
    assert found["relative_gap"] == pytest.approx(0.1, abs=0.01)


def test_a_broken_link_shows_though_the_level_wanders():
    walks = nulls.smooth(np.random.default_rng(1), 2000, 1, 2)
    noise = np.random.default_rng(2).normal(size=2000)
    flow = walks.sum(axis=1) + noise + 6 * (np.arange(2000) // 200 == 6)
    frame = pl.DataFrame({"a": walks[:, 0], "b": walks[:, 1], "flow": flow})
    (found,) = fourfold.deviations(frame, target="flow")
    assert found["formula"] == "flow reads high"
    assert [int(found[x]) for x in ("start", "end")] == pytest.approx([1201, 1400], abs=5)


def test_of_two_twins_the_stuck_one_is_blamed_and_a_later_fault_is_other_news():
    heat = nulls.smooth(np.random.default_rng(0), 3000, 0.9, 1)
    values = heat + np.random.default_rng(1).normal(0, 0.1, (3000, 2))
    values[1000:, 0] += 3
    values[2500:2600, 1] = values[2500, 1]
    found = fourfold.deviations(nulls.frame(values)).filter(leads=True)
    assert said(found) == ["x0 reads high", "x1 reads stuck"]


@pytest.mark.parametrize(("times", "expected"), [(2, 2), (12, 0)])
def test_what_happens_again_and_again_is_a_habit(times, expected):
    values = np.random.default_rng(0).normal(size=(3000, 2))
    for start in np.linspace(800, 2800, times).astype(int):
        values[start : start + 20, 0] += 10
    assert len(fourfold.deviations(nulls.frame(values))) == expected


@pytest.mark.parametrize(
    "name", ["AR(0.99)", "walks", "noisy walks", "trends", "cycles", "stops", "polled machines"]
)
def test_drift_is_no_deviation(name):
    assert not len(fourfold.deviations(nulls.null(name, 0, 1500)))


@pytest.mark.parametrize("machines", [2, 4])
def test_a_season_that_all_machines_share_is_none(machines):
    assert not len(fourfold.deviations(fleet(machines=machines), target="power"))


@pytest.fixture(scope="module")
def farm():
    """T2 always makes 8% more, and from March on T3 makes 10% less."""
    return scaled(scaled(fleet(), "T2", 1.08), "T3", 0.9, MARCH)


def test_an_odd_machine_and_a_loss_are_named_and_their_siblings_are_not(farm):
    attributes = {"power": {"unit": "kW"}}
    loss, odd = fourfold.deviations(farm, target="power", attributes=attributes)
    assert (loss["formula"], odd["formula"]) == (
        "power reads low at T3",
        "power always reads high at T2",
    )
    assert abs(datetime.fromisoformat(loss["start"]) - MARCH) < timedelta(days=2)
    assert (loss["relative_gap"], odd["relative_gap"]) == pytest.approx((-0.1, 0.08), abs=0.02)
    lost = farm.filter(pl.col("time") >= MARCH, name="T3")["power"].sum() / 9 / 1000
    assert float(loss["reading"].split()[-2]) == pytest.approx(lost, rel=0.2)
    assert loss["reading"].endswith(" MWh.")


def test_a_very_long_table_is_thinned_and_says_so(farm, monkeypatch):
    monkeypatch.setattr(timeline, "LONGEST", 5000)
    found = fourfold.deviations(farm, target="power")
    assert said(found)[0] == "power reads low at T3"
    assert "one time in 2" in found.summary()


def test_a_decision_covers_only_its_own_machine_attribute_and_direction(farm):
    others = [
        "power reads high at T3",
        "power reads low at T1",
        "power reads low",
        "wind reads low at T3",
    ]
    others += ["power always reads low at T3", "power reads high at T2"]
    for subjects, expected in (
        (others, []),
        (["POWER reads low at t3"], ["power reads low at T3"]),
    ):
        found = fourfold.deviations(
            farm, target="power", knowledge=[f"known {x}" for x in subjects]
        )
        assert [x["formula"] for x in found if x.get("status")] == expected


def test_days_and_names_are_published_only_as_the_disclosure_allows(farm, tmp_path):
    frame = farm.rename({"name": "unit"})
    found = fourfold.deviations(frame, machine="unit", by="unit", target="power")
    assert "T3" in found.to_turtle("open")
    assert found[0]["start"] in found.to_turtle("open")
    page = found.report(tmp_path / "site")
    for text in (x.read_text("utf-8") for x in (page, page.with_name("report.ttl"))):
        assert "power at one machine is" in text
        assert not any(x in text for x in ("at T3", found[0]["start"][:10], "1 March"))
    assert report_at(page.parent).answers[0].findings[0].starts in ("2024-02", "2024-03")
    # A unit that is not declared a machine may be a patient.
    unknown = fourfold.deviations(frame, by="unit", target="power")
    assert len(unknown) == 2
    assert "ff:DeviationFinding" not in unknown.to_turtle()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "2024-01-01 05:00"}, "only 20 rows are earlier"),
        ({"since": "2030-01-01"}, "no row is so late"),
        ({"since": "March"}, "is no date"),
        ({"machine": "nme"}, "machine.*'name'"),
        ({"target": "name"}, "Only numbers"),
    ],
)
def test_a_mistake_gets_one_clear_message(options, message):
    with pytest.raises(FourfoldError, match=message):
        fourfold.deviations(fleet(rows=100), **options)


@pytest.mark.parametrize(("fault", "tag", "since"), [(4, "XMV10", None), (10, "XMEAS18", MARCH)])
def test_tennessee_eastman(shared, fault, tag, since):
    found = fourfold.deviations(tennessee_eastman(shared, fault), since=since).to_polars()
    assert found["attribute"][0] == tag
    assert "2024-03-01T08:00:00" <= found["start"].min() <= "2024-03-01T09:30:00"


def test_la_haute_borne(shared):
    july = datetime(2014, 7, 3)
    frame = wind_farm(shared, "R80736", july)
    found = fourfold.deviations(frame, machine="Wind_turbine_name", target="P_avg")
    by_formula = {x["formula"]: x for x in found}
    assert found[0]["formula"] == "P_avg reads low at R80736"
    assert abs(datetime.fromisoformat(found[0]["start"]) - july) < timedelta(days=7)
    assert found[0]["relative_gap"] == pytest.approx(-0.08, abs=0.02)
    assert 0.04 < by_formula["P_avg always reads high at R80790"]["relative_gap"] < 0.09
    assert by_formula["Ot_avg reads low at R80721"]["start"] == "2014-06-08T20:40:00"
    assert not any(x["start"][:10] in ("2014-12-04", "2014-12-05") for x in found)


@pytest.fixture(scope="module")
def pumps():
    """Hourly readings of two pumps. One vibrates for 15 hours before each of its 25 trips."""
    random, rows = np.random.default_rng(0), 2600
    ends = np.arange(100, rows, 100) + random.integers(-30, 30, 25)
    values, times = nulls.smooth(random, 2 * rows, 0.3, 2), np.array(nulls.hours(rows))
    values[(ends[:, None] - np.arange(1, 16)).ravel(), 0] += 8
    table = pl.DataFrame({"time": [*times] * 2, "pump": np.repeat(["P1", "P2"], rows)})
    table = table.with_columns(vibration=values[:, 0], flow=values[:, 1])
    doors = times[random.integers(0, rows, 80)]
    log = {
        "time": [*times[ends], *doors],
        "event": ["trip"] * 25 + ["door"] * 80,
        "device": ["P1"] * 65 + ["P2"] * 40,
    }
    logs = {"time": "time", "event": "event", "by": "device"}
    return {"table": table, "log": pl.DataFrame(log), "logs": logs, "machine": "pump"}, times[ends]


def asked(study, question):
    own = Study(study | {"questions": {"q": question}})
    (found,) = own.ask(own.sites(), Runner(1))
    return found.site, found.results["q"].listing


def test_every_start_is_an_event_that_can_announce_a_trip(pumps):
    study, trips = pumps
    events = fourfold.deviations(study["table"]).events().to_polars()
    own = events.filter(event="vibration reads high", machine="P1")["time"].str.to_datetime()
    assert own.to_list() == pytest.approx([*trips - timedelta(hours=15)], abs=timedelta(hours=2))
    _, found = asked(study | {"deviation_events": True}, {"kind": "signatures", "target": "trip"})
    assert found["chain"][0] == "vibration reads high -> trip"


@pytest.mark.parametrize(("kind", "column"), [("drivers", "attribute"), ("explain", "antecedent")])
def test_an_event_within_some_time_is_a_target(pumps, kind, column):
    study, trips = pumps
    site, found = asked(study, {"kind": kind, "target": "trip within 12h"})
    assert "vibration" in found[column][0]
    expected = [
        pump == "P1" and any(time < x <= time + timedelta(hours=12) for x in trips)
        for time, pump in study["table"].select("time", "pump").rows()
    ]
    assert (site.table.codes["trip within 12h"] == 1).tolist() == expected


def test_an_event_as_a_target_needs_a_log_that_has_it(pumps):
    with pytest.raises(FourfoldError, match="only in a study"):
        fourfold.drivers(pumps[0]["table"], "trip within 6h")
    with pytest.raises(FourfoldError, match="'trip'"):
        asked(pumps[0], {"kind": "drivers", "target": "trap within 6h"})


def test_a_study_asks_of_rows_in_time_but_not_of_a_file_that_is_only_grouped():
    def names(frame):
        own = Study({"table": frame, "questions": {"q": {"quantifier": "base >= 500"}}})
        return list(own.ask(own.sites(), Runner(1))[0].results)

    assert "deviations" in names(nulls.null("AR(0.95)", 0, 300)[:, :2])
    assert "deviations" not in names(ROOT / "examples/penguins/penguins.csv")
