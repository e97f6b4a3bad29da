import numpy as np
import polars as pl
import pytest

import fourfold
from benchmarks.null_logs import MINERS, READING, invents, invents_an_ending, links_found
from tests import null_logs
from tests.null_logs import DAY, HOUR


def names(null):
    return null.__name__


@pytest.mark.parametrize("null", null_logs.NULLS, ids=names)
def test_nothing_is_invented(null):
    """Each miner has a seed of its own. Signatures and rules rest on the tests of the others."""
    miners = (
        MINERS if null in (null_logs.timers, null_logs.shutdowns) else ("Relations", "Episodes")
    )
    assert not [x for seed, x in enumerate(miners) if invents(x, null, seed)]


@pytest.mark.parametrize("miner", MINERS)
def test_nothing_announces_an_ending_that_is_given_at_random(miner, shared):
    cases = null_logs.sepsis(shared)
    cases = cases.filter(pl.col("device").str.contains("^[A-K]?.$"))
    assert not invents_an_ending(miner, cases, 0)


@pytest.mark.parametrize("null", [null_logs.floods, null_logs.shutdowns], ids=names)
def test_planted_links_are_found_among_the_nulls(null):
    assert [links_found(x, null, 0) for x in MINERS] == [3] * len(MINERS)


def test_jobs_on_a_timetable_are_no_flood_that_hides_an_episode():
    assert links_found("Episodes", null_logs.weekly_jobs, 6) == len(null_logs.LINKS)


@pytest.mark.parametrize("failing", [0.3, 1])
def test_what_announces_the_failure_that_ends_a_case_is_found(failing):
    random, rows = np.random.default_rng(0), []
    for case, life in enumerate(random.uniform(10 * DAY, 40 * DAY, 150)):
        rows += [(x, "noise", case) for x in random.uniform(0, life, 10)]
        if random.random() < failing:
            rows += [(life - random.uniform(HOUR, 2 * HOUR), "wear", case), (life, "fail", case)]
    log = pl.DataFrame(rows, ["time", "event", "device"], orient="row")
    assert [(x["source"], x["target"]) for x in fourfold.relations(log, **READING)] == [
        ("wear", "fail")
    ]


def test_what_follows_a_timer_only_when_it_fires_is_found():
    random = np.random.default_rng(0)
    beats = np.flatnonzero(random.random(600) < 0.6) * 7 * HOUR
    found = fourfold.relations(null_logs.frame([beats, beats + 90]), **READING)
    assert [(x["source"], x["target"], x["anticipation"]) for x in found] == [("c0", "c1", 1)]
    assert found[0]["matched_chance"] == pytest.approx(0.6, abs=0.07)


def test_a_periodic_class_is_said_to_be_so(tmp_path):
    random = np.random.default_rng(0)
    beats = np.arange(300) * 7 * HOUR + random.normal(0, 300, 300)
    strays, repeats = random.uniform(0, 2100 * HOUR, (2, 100)), np.arange(0, 200, 30)
    times = [np.append(beats[random.random(300) < 0.8], strays[0]), strays[1, :, None] + repeats]
    found = fourfold.signatures(null_logs.frame([x.ravel() for x in times]), **READING)
    assert found.summary().endswith(
        "Periodic: c0 every 7 h. Events that only share a timer are not reported as linked."
    )
    assert "every 7\N{NO-BREAK SPACE}h" in found.report(tmp_path / "site").read_text()


def test_no_relation_is_listed_at_or_below_its_chance(shared):
    log = pl.read_csv(shared / "data/logs/turbines/event_data.csv").head(2000)
    found = fourfold.relations(log, indirect=True)
    assert len(found) > 10
    assert all(x["anticipation"] > x["chance"] for x in found)
