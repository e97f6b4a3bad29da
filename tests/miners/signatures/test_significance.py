from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import fourfold
from benchmarks.links import edges, f1, links
from benchmarks.signatures import chances
from fourfold.inputs.logs.log import Log
from fourfold.miners.signatures.hawkes import maximize
from tests import simulated_logs as simulated
from tests.stored import first_screen

DAY = 86400


@pytest.mark.parametrize("kind", ["noise", "chatter", "daily", "floods"])
def test_chance_gives_no_relation(kind):
    logs = (getattr(simulated, kind)(seed, 4000, 20) for seed in range(6))
    assert not any(len(fourfold.relations(log, threads=1)) for log in logs)


def test_planted_links_are_found_and_little_else():
    planted = [simulated.planted(seed) for seed in range(8)]
    found = [links(fourfold.relations(log, threads=1)) for log, _ in planted]
    right = sum(len(own & true) for own, (_, true) in zip(found, planted, strict=True))
    assert right >= 0.95 * sum(len(true) for _, true in planted)
    assert right >= 0.9 * sum(map(len, found))


def test_links_are_found_between_classes_that_mostly_chatter():
    log, true = simulated.planted(0, 2500, 15, beside=simulated.chatter(1, 2500, 15))
    assert len(links(fourfold.relations(log)) & true) >= len(true) - 1


def test_a_chain_its_windows_and_its_rates():
    random = np.random.default_rng(1)
    a = random.uniform(0, 300 * DAY, 300)
    b = a + random.uniform(600, 900, 300)
    c = b[:240] + random.uniform(3600, 7200, 240)
    log = simulated.as_log([a, np.append(b, random.uniform(0, 300 * DAY, 240)), c])
    found = fourfold.relations(log, indirect=True).to_polars().sort("source", "target")
    assert found["direct"].sum() == 2
    assert found.select("min_delay", "max_delay").row(0) == pytest.approx((600, 900), rel=0.06)
    best = fourfold.signatures(log, target="2")[0]
    assert best["anticipation"] == pytest.approx(0.8, abs=0.1)
    assert best["cover"] > 0.9 > 0.1 > best["chance"]
    assert best["target_events"] == pytest.approx(80, abs=12)


def test_a_delay_as_long_as_the_gap_between_the_sources_events():
    random = np.random.default_rng(6)
    a, unprompted = (random.uniform(0, 358 * DAY, n) for n in (1000, 500))
    b = np.append(a[:600] + random.uniform(4 * 3600, 8 * 3600, 600), unprompted)
    (found,) = fourfold.relations(simulated.as_log([a, b]))
    assert (found["min_delay"], found["max_delay"]) == pytest.approx((4 * 3600, 8 * 3600), rel=0.15)


def test_a_link_that_ends_before_the_last_third_is_no_signature():
    random = np.random.default_rng(2)
    a = np.sort(random.uniform(0, 300 * DAY, 300))
    b = np.append(a[:190] + 500, random.uniform(a[190], 300 * DAY, 110))
    log = simulated.as_log([a, b])
    assert (len(fourfold.relations(log)), len(fourfold.signatures(log))) == (1, 0)


def test_classes_that_keep_their_own_hours_are_not_related():
    random = np.random.default_rng(3)
    days = (np.flatnonzero(random.random(400) < 0.5) * DAY for _ in range(2))
    times = [x + i * 3600 + random.normal(0, 600, len(x)) for i, x in enumerate(days)]
    assert not len(fourfold.relations(simulated.as_log(times)))


def test_a_variable_does_not_announce_itself():
    a = np.random.default_rng(7).uniform(0, 300 * DAY, 100).round()
    log = Log.of([*a, *a + 60, *a + 65], sorted("abc" * 100), variables={"b": "V", "c": "V"})
    chains = set(fourfold.signatures(log, target="V").to_polars()["chain"])
    assert "a -> b" in chains
    assert not any("b -> c" in x for x in chains)


def test_nothing_is_counted_across_two_sequences():
    times = np.random.default_rng(4).uniform(0, 300 * DAY, 100).round()
    events = np.append(times, times + 60), ["a"] * 100 + ["b"] * 100
    assert links(fourfold.relations(Log.of(*events))) == {("a", "b")}
    assert not len(fourfold.relations(Log.of(*events, events[1])))


def test_cases_that_count_time_from_their_start():
    delays = np.random.default_rng(5).integers(5, 50, 90)
    rows = [(k, t, x) for k, d in enumerate(delays) for t, x in ((0, "a"), (d, "b"), (900, "c"))]
    frame = pl.DataFrame(rows, ["case", "time", "activity"], orient="row")
    assert fourfold.signatures(frame, target="b")[0]["predictions"] == 30


def test_the_wireless_graph(shared):
    folder = shared / "data/logs/telecom"
    found = links(fourfold.relations(folder / "wireless.csv"))
    assert f1(found, edges(folder / "wireless-true-edges.csv")) >= 0.58


@pytest.mark.parametrize("name", ["telecom/microwave", "turbines/event_data"])
def test_warnings_at_random_moments_have_the_stated_chance(shared, name):
    """``python -m benchmarks signatures`` does this on every shared log."""
    stated, seen = np.transpose(chances(shared / f"data/logs/{name}.csv"))
    assert stated == pytest.approx(seen, abs=0.02)


def test_the_likelihood_is_the_greatest():
    columns = np.random.default_rng(0).gamma(0.5, [[1], [1], [0.1], [2]], (4, 300)) + 1e-3
    slow = minimize(
        lambda x: x.sum() - np.log(x @ columns).sum(), np.full(4, 75.0), bounds=[(1e-9, None)] * 4
    )
    assert maximize(columns, np.ones(4))[0] == pytest.approx(-slow.fun, abs=0.05)


def test_a_link_of_6_to_24_hours_that_fires_half_the_time():
    for seed in range(3):
        assert links(fourfold.relations(simulated.late(seed, 1000, 5))) == {("0", "1")}


def test_links_across_devices_with_given_and_with_likely_neighbours():
    log, true, ring = simulated.cascades(0, classes=8, devices=10, events=2000)
    given, likely = fourfold.relations(log, neighbours=ring), fourfold.relations(log)
    assert links(given) == links(likely) == true
    assert "The fit took 1" in likely.summary()
    own, times = given[0], pl.DataFrame({"t": log.ticks, "c": log.codes, "d": log.sequence})
    pairs = times.filter(c=int(own["source"])).join(times.filter(c=int(own["target"])), how="cross")
    delay, apart = pl.col("t_right") - pl.col("t"), (pl.col("d_right") - pl.col("d")) % 10
    near = pairs.filter(
        delay.is_between(max(1, own["min_delay"]), own["max_delay"]), apart.is_in([0, 1, 9])
    )
    assert own["hits"] == pytest.approx(near.n_unique(["t", "d"]), abs=2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n0,1,2\n", {}, "need two columns"),
        ("a,b\nx,y\nz,y\n", {}, "no row names two devices"),
        ("a,b\n0,1\n", {"by": "none"}, "column of devices"),
    ],
)
def test_a_wrong_file_of_neighbours_is_named(tmp_path, text, options, message):
    (tmp_path / "near.csv").write_text(text)
    log = pl.DataFrame({"time": range(40), "event": ["p", "q"] * 20, "device": [0] * 20 + [1] * 20})
    with pytest.raises(fourfold.FourfoldError, match=message):
        fourfold.relations(log, neighbours=tmp_path / "near.csv", **{"by": "device"} | options)


def test_the_root_cause_of_floods_comes_first(tmp_path):
    random = np.random.default_rng(0)
    trips, other = random.uniform(0, 300 * DAY, (2, 60))
    low = trips + random.uniform(5, 20, 60)
    rest = [(low[:, None] + random.uniform(10, 60, (60, 6))).ravel() for _ in range(2)]
    busy = random.uniform(0, 300 * DAY, 2000)
    log = replace(simulated.as_log([trips, low, *rest, other, busy, busy + 30]), in_seconds=True)
    found = fourfold.relations(log)
    name, share, _, of_floods = found.root_causes().row(0)
    assert (name, of_floods, share) == ("0", True, pytest.approx(13 / 14, abs=0.08))
    top = first_screen(found.report(tmp_path / "site").read_text())
    assert top.index("Root causes of floods") < top.index("alarm 0 leads to alarm 1")
