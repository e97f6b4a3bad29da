import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.miners.alarms import floods
from tests import null_logs
from tests.miners.alarms import twin
from tests.simulated_console import console, with_clear_rows


def periods(log):
    return log["time"].max() // 600 - log["time"].min() // 600 + 1


@pytest.mark.parametrize("seed", range(4))
def test_every_figure_equals_the_twins(seed):
    log = console(seed, days=[40, 8][seed // 2])
    found, rows = fourfold.alarms(with_clear_rows(log) if seed % 2 else log), log.to_dicts()
    names = ("count", "chattering", "fleeting", "stale")
    assert {x["alarm"]: {y: x[y] for y in names} for x in found} == twin.tallies(rows)
    expected = twin.figures(rows, periods(log))
    assert found.figures().select(*expected).row(0, named=True) == pytest.approx(expected, 1e-5)
    floods = found.floods().to_polars().with_columns(pl.col("start", "end").dt.epoch("s"))
    for ours, theirs in zip(floods.rows(), twin.floods(rows), strict=True):
        assert ours[:3] == theirs[:3]
        assert ours[3] in theirs[3]


def test_each_console_has_its_own_figures():
    log = console(0)
    found = fourfold.alarms(log.with_columns(console="device")).figures()
    for name in ("P1", "P2"):
        expected = twin.figures(log.filter(device=name).to_dicts(), periods(log))
        ours = found.filter(console=name).select(*expected).row(0, named=True)
        assert ours == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_a_saving_equals_what_filtering_the_log_gives(seed):
    log = console(seed)
    rows = left = log.to_dicts()
    for change in fourfold.alarms(log, changes=7).changes().to_dicts():
        alone, left = twin.filtered(rows, change), twin.filtered(left, change)
        for suffix, own in (("", alone), ("_together", left)):
            assert change[f"saved{suffix}"] == len(rows) - len(own)
            share = twin.flood_time(own) / 600 / periods(log)
            assert change[f"flood_share{suffix}"] == pytest.approx(share, 1e-5)
    assert len(left) < 0.7 * len(rows)


def test_the_planted_nuisances_are_all_found():
    found = fourfold.alarms(console(5))
    frame = found.to_polars()
    for name, alarm in (("chattering", "chatter"), ("fleeting", "fleeting"), ("stale", "stale")):
        assert frame.filter(pl.col(name) > pl.col("count") / 2)["alarm"].to_list() == [alarm]
    assert frame.select("alarm", "duplicate_of").drop_nulls().rows() == [("echo", "loud")]
    assert found.changes().select("alarm", "change", "cause", "delay").rows()[:4] == [
        ("chatter", "off-delay", None, 5),
        ("fleeting", "on-delay", None, 15),
        ("follower", "suppression", "trip", 5),
        ("echo", "suppression", "loud", 5),
    ]
    upsets = found.floods().to_polars().filter(pl.col("alarms") > 30)
    assert (len(upsets), upsets["group"].n_unique(), upsets["group"].null_count()) == (6, 1, 0)


@pytest.mark.parametrize("null", [null_logs.floods, null_logs.chatter, null_logs.timers])
def test_chance_makes_no_duplicate_and_no_suppression(null):
    found = fourfold.alarms(null(np.random.default_rng(0)), by="device", time_unit="s")
    assert not found.to_polars()["duplicate_of"].count()
    assert not found.changes()["cause"].count()


def test_an_alarm_that_always_sounds_is_the_original_of_none():
    rare = np.random.default_rng(0).integers(0, 9000, 50)
    found = fourfold.alarms(null_logs.frame([np.arange(0, 9000, 3), rare]), time_unit="s")
    assert not found.to_polars()["duplicate_of"].count()


@pytest.mark.parametrize(
    ("rows", "fleeting", "stale"),
    [
        ("0 ON, 0 OFF, 50 ON, 50 OFF", 2, 0),
        ("0 ON, 50 OFF, 50 ON, 200000 OFF", 0, 1),
        ("0 OFF, 5 ON, 6 ACK, 21 OFF, 30 ON, 45 OFF", 1, 0),
        ("0 ON, 20 OFF, 30 ON", 0, 1),
        ("0 ON, 20 OFF, 30 ON, 90 ON", 0, 0),
    ],
)
def test_a_raise_is_paired_with_its_clear(rows, fleeting, stale):
    """In the last, the alarm must have cleared unseen. Another alarm ends each log days later."""
    rows = [(int(t), "a", x) for t, x in map(str.split, rows.split(", "))] + [(500_000, "b", "ON")]
    log = pl.DataFrame(rows, ["time", "alarm", "state"], orient="row")
    (found,) = fourfold.alarms(log, time_unit="s").filter(alarm="a")
    assert (found["fleeting"], found["stale"]) == (fleeting, stale)


def test_a_return_that_is_written_as_a_class_clears_its_alarm():
    rows = [(t + d, x) for t in range(0, 9000, 300) for d, x in ((0, "flow"), (9, "flow NR"))]
    log = pl.DataFrame(rows, ["time", "alarm"], orient="row")
    assert fourfold.alarms(log, time_unit="s").to_polars().row(0)[:4] == ("flow", 30, 0, 30)


def test_the_real_logs(shared):
    turbines = fourfold.alarms(shared / "data/logs/turbines/event_data.csv")
    originals = {x["alarm"]: x["duplicate_of"] for x in turbines}
    assert (originals["25"], originals["30"]) == ("30", "25")
    assert fourfold.alarms(shared / "data/logs/infrastructure.csv").figures()["stale"][0] == 57


def test_groups_of_floods_when_there_are_more_than_are_kept():
    random = np.random.default_rng(0)
    sets = [frozenset(random.integers(40, size=3).tolist()) for _ in range(700)]
    groups = {}
    for i, own in enumerate(sets):
        shares = {x: len(x & own) / len(x | own) for x in groups}
        lonely = [x for x, members in groups.items() if len(members) == 1]
        if shares and shares[best := max(shares, key=shares.get)] >= 0.5:
            groups[best].append(i)
        elif len(groups) < 100 or lonely:
            if len(groups) == 100:
                del groups[lonely[0]]
            groups[own] = [i]
    ranked = sorted((x for x in groups.values() if len(x) > 1), key=len, reverse=True)
    expected = {i: number for number, members in enumerate(ranked, 1) for i in members}
    starts = np.cumsum([0, *map(len, sets)])
    found = floods._groups(starts, np.array([x for own in sets for x in own]))
    assert found.to_list() == list(map(expected.get, range(len(sets))))
