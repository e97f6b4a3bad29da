"""Simulates two wind farms. Nothing here was measured: run this file to write their tables again.

North has 20 turbines with four bearings each, and exports a column for each tag. The sensor of
WT07's generator bearing has come loose: it lies in the cooling air, which a higher load speeds up.
South has 4 turbines, a row for each, other names and other units. One of them is held to 90%.
"""

from pathlib import Path

import numpy as np
import polars as pl

PARTS = {"rotor": "RotBrg", "gearbox": "GbxBrg", "generator": "GenBrg", "pump": "PmpBrg"}


def drifting(random, rows, memory):
    """An autoregressive series with a standard deviation of 1."""
    series = random.normal(size=rows)
    for i in range(1, rows):
        series[i] = memory * series[i - 1] + (1 - memory**2) ** 0.5 * series[i]
    return series


def weather(random, rows):
    times = np.datetime64("2024-03-01T00:00") + np.arange(rows) * np.timedelta64(3, "h")
    wind = 7 * np.exp(0.3 * drifting(random, rows, 0.6))
    air = 8 + 4 * drifting(random, rows, 0.7) + 3 * np.sin(np.arange(rows) * np.pi / 4)
    return np.datetime_as_string(times), wind, air


def turbine(random, wind, air):
    """Its wind in m/s, its power in kW, and the temperature of each bearing in °C."""
    own = wind * np.exp(random.normal(0, 0.05, len(wind)))
    power = np.minimum(1.6 * own**3, 2000) * np.exp(random.normal(0, 0.03, len(wind)))
    bearings = {
        part: 25 + 6 * i + 0.8 * air + 0.012 * power + 2.5 * drifting(random, len(wind), 0.4)
        for i, part in enumerate(PARTS)
    }
    return own, power, bearings


def north(machines=20, rows=240, seed=1, fault=-0.006):
    """The table and the tag list. ``fault`` is the degrees that the loose sensor gains by kW."""
    random = np.random.default_rng(seed)
    times, wind, air = weather(random, rows)
    columns = {"time": times, "MET_AirT": air.round(1)}
    tags = [("MET_AirT", "met mast", "temperature/ambient temperature", "degC")]
    for name in (f"WT{i:02}" for i in range(1, machines + 1)):
        own, power, bearings = turbine(random, wind, air)
        if name == "WT07":
            bearings["generator"] += (fault - 0.012) * power
        columns |= {f"{name}_Wind": own.round(1), f"{name}_Pwr": power.round()}
        tags += [(f"{name}_Wind", name, "wind speed", "m/s"), (f"{name}_Pwr", name, "power", "kW")]
        for part, code in PARTS.items():
            columns[tag := f"{name}_{code}"] = bearings[part].round(1)
            tags.append((tag, f"{name}/{part}", "temperature/bearing temperature", "degC"))
    return pl.DataFrame(columns), pl.DataFrame(
        tags, ["tag", "asset", "class", "unit"], orient="row"
    )


def south(rows=240, seed=2):
    random = np.random.default_rng(seed)
    (times, wind, air), frames = weather(random, rows), []
    for name in ("S1", "S2", "S3", "S4"):
        own, power, bearings = turbine(random, wind, air)
        temperatures = {"T_out": air, "T_gen": bearings["generator"], "T_gear": bearings["gearbox"]}
        columns = {"stamp": times, "turbine": name, "V": (own / 0.44704).round(1)}
        columns["P"] = (power * (0.9 if name == "S3" else 1) / 1000).round(3)
        frames.append(
            pl.DataFrame(columns | {x: (32 + 1.8 * y).round(1) for x, y in temperatures.items()})
        )
    tags = [
        ("V", "", "wind speed", "mph"),
        ("P", "", "active power", "MW"),
        ("T_out", "", "outdoor temperature", "degF"),
        ("T_gen", "generator", "bearing temperature", "degF"),
        ("T_gear", "gearbox", "bearing temperature", "degF"),
    ]
    headings = ["signal", "component", "measurement", "unit"]
    return pl.concat(frames).sort("stamp", "turbine"), pl.DataFrame(tags, headings, orient="row")


if __name__ == "__main__":
    for name, (table, tags) in {"north": north(), "south": south()}.items():
        table.write_csv(Path(__file__).with_name(f"{name}.csv"))
        tags.write_csv(Path(__file__).with_name(f"{name}-tags.csv"))
