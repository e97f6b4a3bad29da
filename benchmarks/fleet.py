"""Items on classes: what they add to a run on 2,000 tags, and how often they blame a bearing."""

import logging
import tempfile
from string import ascii_lowercase
from time import process_time

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import alone, header, row
from tests.fleets import BEARINGS, drifting, north, weather

ROWS = 720
DRIVERS = "load", "flow", "draught", "torque"
SHAPES = {"20 × 100": (20, 24, 4), "100 × 20": (100, 16, 1)}
"""By machines times tags: the machines, the classes of tags on each part, and the parts."""


def large_fleet(machines, classes, parts):
    """Each machine has four drivers, and each of up to 20 classes of its tags follows one."""
    random, measures = np.random.default_rng(0), [f"gauge {x}" for x in ascii_lowercase[:classes]]
    columns, tags = {"time": weather(random, ROWS)[0]}, []
    for machine in (f"M{i:02}" for i in range(machines)):
        drivers = [drifting(random, ROWS, 0.7) for _ in DRIVERS]
        for name, values in zip(DRIVERS, drivers, strict=True):
            columns[f"{machine}_{name}"] = values
            tags.append((f"{machine}_{name}", machine, name))
        for i, name in enumerate(measures):
            for part in ("front", "rear", "left", "right")[:parts]:
                tags.append((tag := f"{machine}_{part}_{i}", f"{machine}/{part}", name))
                columns[tag] = drivers[i % 4] * (i < 20) + drifting(random, ROWS, 0.5)
    items = [f'{DRIVERS[(i + i // classes) % 4]} ++ "{measures[i % classes]}"' for i in range(20)]
    table = pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round(2))
    return table, pl.DataFrame(tags, ["tag", "asset", "class"], orient="row"), items


def run_time(shape, with_items):
    logging.disable(logging.WARNING)
    table, tags, items = large_fleet(*shape)
    study = {"table": table, "assets": tags} | ({"knowledge": items} if with_items else {})
    with tempfile.TemporaryDirectory() as folder:
        start = process_time()
        fourfold.run(study, f"{folder}/site", threads=1, cache=False)
        return process_time() - start


def speed(shapes=SHAPES):
    header("Machines × tags", "Instances", "No knowledge", "20 items", "Ratio")
    for name, shape in shapes.items():
        (bare, _), (whole, _) = (alone(run_time, shape, x) for x in (False, True))
        instances = f"{20 * shape[0] * shape[2]:,}"
        row(name, instances, f"{bare:.0f} s", f"{whole:.0f} s", f"{whole / bare:.2f}")
    print()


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
