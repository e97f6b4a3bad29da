"""Writes the simulated files beside it, which the manual's examples use."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent


def parts() -> None:
    """Parts fail when flow × pressure is over 900 on line B, and when wear is over 245."""
    random, rows = np.random.default_rng(0), 9000
    table = pl.DataFrame(
        {
            "flow": random.normal(30, 4, rows).round(1),
            "pressure": random.normal(24, 4, rows).round(1),
            "wear": random.integers(0, 250, rows),
            "line": random.choice(["A", "B", "C"], rows),
        }
    )
    strained = (pl.col("flow") * pl.col("pressure") > 900) & (pl.col("line") == "B")
    failed = (strained | (pl.col("wear") > 245)) & (random.random(rows) < 0.9)
    table.with_columns(failed=failed).write_csv(FOLDER / "parts.csv")


def readings() -> None:
    """Three signals wander. Heat follows flow until an overhaul on 24 March."""
    time = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 9, 1), "1h", eager=True)
    flow, own, draught = np.random.default_rng(0).normal(size=(3, len(time)))
    heat = own + 2 * flow * (time <= datetime(2024, 3, 24)).to_numpy()
    steps = pl.DataFrame({"flow": flow, "heat": heat, "draught": draught})
    table = steps.select(pl.all().ewm_mean(alpha=0.05).round(3)).with_columns(time=time)
    for name, part in (("spring", table[:4000]), ("summer", table[4000:])):
        part.write_csv(FOLDER / f"{name}.csv", datetime_format="%F %R")


def tags() -> None:
    """Seven thermocouples read one heat, which wear follows. T4 is stuck for 240 rows."""
    random = np.random.default_rng(0)
    heat = random.normal(size=2000)
    columns = {f"T{i}": heat + random.normal(0, 0.05, 2000) for i in range(1, 8)}
    columns["T4"][1200:1440] = 0
    table = pl.DataFrame(columns | {"wear": heat + random.normal(size=2000)})
    table.write_csv(FOLDER / "tags.csv", float_precision=2)


def alarms() -> None:
    """The level chatters, the seal's alarm is gone in seconds, and low flow repeats the trip."""
    trips, upsets, leaks = np.random.default_rng(0).integers(1_700_000_000, 1_702_592_000, (3, 100))
    levels = (upsets[:, None] + np.arange(0, 240, 20)).ravel()
    raised = [
        ("trip", trips, 900),
        ("low flow", trips + 2, 800),
        ("level", levels, 16),
        ("seal", leaks, 4),
    ]
    rows = [(t, t + lasts, name) for name, times, lasts in raised for t in times.tolist()]
    pl.DataFrame(sorted(rows), ["time", "end", "alarm"], orient="row").write_csv(
        FOLDER / "alarms.csv"
    )


def pump() -> None:
    """Low flow is followed by a hot bearing, and that by a trip. The door has no part in it."""
    random = np.random.default_rng(0)
    flow, door = random.uniform(1.70e9, 1.71e9, (2, 300))
    hot = flow[:240] + random.uniform(40, 80, 240)
    raised = {"low flow": flow, "hot": hot, "trip": hot[:200] + 200, "door": door}
    rows = [(round(time), name) for name, times in raised.items() for time in times]
    pl.DataFrame(sorted(rows), ["time", "alarm"], orient="row").write_csv(FOLDER / "pump.csv")


def fleet() -> None:
    """Wear and heat bring a failure only together, and leaks trip the machines of model A."""
    random, rows, kinds = np.random.default_rng(0), [], {"failure": "fault", "trip": "fault"}
    for machine in range(12):
        both, wear, heat, leaks = random.integers(1_700_000_000, 1_730_000_000, (4, 15))
        times = {"wear": [*wear, *both], "heat": [*heat, *both + random.integers(-600, 600, 15)]}
        times |= {"failure": both + 7200, "leak": leaks, "trip": leaks[: 12 * (machine < 4)] + 3600}
        rows += [(t, x, machine, kinds.get(x, "note")) for x in times for t in times[x]]
    columns = ["time", "event", "machine", "kind"]
    pl.DataFrame(sorted(rows), columns, orient="row").write_csv(FOLDER / "fleet.csv")
    machines = pl.DataFrame({"machine": range(12), "model": list("AAAABBBBCCCC")})
    machines.write_csv(FOLDER / "machines.csv")


def turbines() -> None:
    """Four turbines share one wind. From 3 July, T3 makes 10% less. T1 always makes 6% more."""
    random, hours = np.random.default_rng(0), 1200
    gusts = np.convolve(random.normal(size=hours + 23), np.ones(24) / 24**0.5, "valid")
    wind = (8 + 2 * gusts[:, None] + random.normal(0, 0.3, (hours, 4))).clip(0)
    power = 2000 / (1 + np.exp((9 - wind) / 1.4)) * random.normal([1.06, 1, 1, 1], 0.03, wind.shape)
    times = np.datetime64("2024-06-01", "ms") + np.arange(hours) * np.timedelta64(1, "h")
    power[times >= np.datetime64("2024-07-03"), 2] *= 0.9
    columns = {"time": times.repeat(4), "turbine": ["T1", "T2", "T3", "T4"] * hours}
    table = pl.DataFrame(columns | {"wind": wind.ravel(), "power": power.ravel()})
    table.write_csv(FOLDER / "turbines.csv", float_precision=1, datetime_format="%Y-%m-%d %H:%M")


if __name__ == "__main__":
    for write in (parts, readings, tags, alarms, pump, fleet, turbines):
        write()
