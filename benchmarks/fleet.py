"""Items on classes: what they add to a run on 2,000 tags, and how often they blame a bearing."""

import logging
import tempfile
from time import process_time

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import alone, header, row
from tests.fleets import BEARINGS, drifting, north, weather

MACHINES, ROWS = 20, 720
MEASURES = [f"{x} {y}" for x in ("bearing", "oil", "winding") for y in ("heat", "noise", "wear")]
MEASURES = [*MEASURES, *(f"gauge {x}" for x in "abcdefghijklmno")]


def large_fleet(rows=ROWS):
    """Each machine has 4 drivers, and 24 classes of tags on each of 4 parts. 20 follow a driver."""
    random = np.random.default_rng(0)
    columns, tags = {"time": weather(random, rows)[0]}, []
    for machine in (f"M{i:02}" for i in range(MACHINES)):
        drivers = {x: drifting(random, rows, 0.7) for x in ("load", "flow", "draught", "torque")}
        for name, values in drivers.items():
            columns[f"{machine}_{name}"] = values
            tags.append((f"{machine}_{name}", machine, name))
        for i, name in enumerate(MEASURES):
            for part in ("front", "rear", "left", "right"):
                driven = list(drivers.values())[i % 4] * (i < 20)
                columns[tag := f"{machine}_{part}_{i}"] = driven + drifting(random, rows, 0.5)
                tags.append((tag, f"{machine}/{part}", name))
    items = [f'{list(drivers)[i % 4]} ++ "{x}"' for i, x in enumerate(MEASURES[:20])]
    table = pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round(2))
    return table, pl.DataFrame(tags, ["tag", "asset", "class"], orient="row"), items


def run_time(with_items):
    logging.disable(logging.WARNING)
    table, tags, items = large_fleet()
    study = {"table": table, "assets": tags} | ({"knowledge": items} if with_items else {})
    with tempfile.TemporaryDirectory() as folder:
        start = process_time()
        fourfold.run(study, f"{folder}/site", threads=1, cache=False)
        return process_time() - start


def speed():
    header("2,000 tags", "CPU time", "Memory")
    found = [alone(run_time, x) for x in (False, True)]
    for name, (time, peak) in zip(
        ["No knowledge", "20 items, 1,600 instances"], found, strict=True
    ):
        row(name, f"{time:.1f} s", f"{peak:.0f} MB")
    print(f"\nWith the items a run takes {found[1][0] / found[0][0]:.2f} times as long\n")


def blame(fleets=10):
    header("WT07's generator", "Fleets that name it", "Other exceptions, of 160 a fleet")
    for name, fault in {"Sound": 0.012, "Does not follow power": 0, "Cools": -0.006}.items():
        named = others = 0
        for seed in range(fleets):
            table, tags = north(seed=seed + 10, fault=fault)
            found = fourfold.check(table, BEARINGS, assets=tags, knowledge=BEARINGS)
            failing = found.filter(exception=True).formulas()
            named += (is_named := "WT07_Pwr ↑↑ WT07_GenBrg" in failing)
            others += len(failing) - is_named
        row(name, f"{named} of {fleets}", others)


def main():
    speed()
    blame()
