"""Many simulated sites of 1,000 rows, from their data to a website."""

import os
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import alone, header, row

ROWS = 1000
STUDY = """
table = "plants.csv"
split = "plant"
knowledge = ["load ++ heat", "heat ++ wear"]
"""


def write_study(folder, sites):
    """Six related columns. Plants differ in their load, and in one the dust falls with the wear."""
    rng, size = np.random.default_rng(0), sites * ROWS
    plant = np.repeat(np.arange(1, sites + 1), ROWS)
    load = rng.normal(size=size) + rng.normal(0, 0.3, sites)[plant - 1]
    heat = 0.7 * load + rng.normal(size=size)
    wear = 0.6 * heat + rng.normal(size=size)
    columns = {
        "load": load,
        "heat": heat,
        "wear": wear,
        "dust": np.where(plant == 7, -0.5, 0.5) * wear + rng.normal(size=size),
        "noise": 0.6 * load + rng.normal(size=size),
        "scrap": 0.4 * (wear + load) + rng.normal(size=size),
    }
    frame = pl.DataFrame(columns).select(pl.all().round(3))
    folder.mkdir()
    frame.with_columns(plant="plant " + pl.Series(plant).cast(str)).write_csv(folder / "plants.csv")
    (folder / "study.toml").write_text(STUDY)
    return folder


def run(study):
    start, used = perf_counter(), process_time()
    fourfold.run(study, study / "site")
    return perf_counter() - start, process_time() - used


def main(counts=(100, 1000)):
    header("Sites", "Seconds", "CPU seconds", "Peak MB", "Website MB", "Global page MB")
    with tempfile.TemporaryDirectory() as name:
        os.environ["FOURFOLD_CACHE"] = str(Path(name, "cache"))
        run(write_study(Path(name, "warm"), 2))  # This compiles the kernels.
        for sites in counts:
            (seconds, used), peak = alone(run, study := write_study(Path(name, str(sites)), sites))
            size = sum(x.stat().st_size for x in (study / "site").rglob("*")) / 1e6
            page = (study / "site/index.html").stat().st_size / 1e6
            row(sites, *(f"{x:.0f}" for x in (seconds, used, peak, size)), f"{page:.1f}")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or (100, 1000))
