"""``fourfold run`` on three long tables, a long log and a log of many classes, all simulated.

``python -m benchmarks.scale [table] [readings] [status] [log] [classes]``. A table takes 1.5 GB.
"""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import polars as pl
from scipy.signal import lfilter

from benchmarks.timing import alone, header, row, timed
from tests.simulated_logs import planted
from tests.wide import STATUS_WORDS, with_status_words

ROWS = 10_000_000
KNOWLEDGE = """\
load ↑↑ heat
heat ↑↓ viscosity
speed ↑↑ wear
heat →+ fault(true)
Fr≥0.8(inspected(yes))
"""


def _batch(random, first, size):
    """20 columns: an identifier, 9 measurements, 3 counts and 7 of labels. Some have gaps."""

    def normal(mean, spread):
        return random.normal(mean, spread, size)

    def labels(names, codes=None):
        return pl.Series(names).gather(
            random.integers(len(names), size=size) if codes is None else codes
        )

    load, speed, line = normal(60, 15), normal(1500, 200), random.integers(8, size=size)
    heat = 0.8 * load + normal(30, 8)
    wear = speed / 500 + normal(0, 0.5)
    risk = 0.03 + 0.3 * (heat > 90) + 0.4 * ((line == 3) & (wear > 3.3))
    frame = pl.DataFrame(
        {
            "id": np.arange(first, first + size),
            "load": load.round(1),
            "speed": speed.round().astype(int),
            "heat": heat.round(2),
            "wear": wear.round(3),
            "viscosity": (200 - heat + normal(0, 10)).round(1),
            "pressure": random.lognormal(1, 0.5, size).round(6),
            "flow": np.where(random.random(size) < 0.05, np.nan, normal(12, 2).round(2)),
            "humidity": random.uniform(20, 90, size).round(1),
            "leak": np.where(random.random(size) < 0.9, 0, random.exponential(2, size).round(2)),
            "stops": random.poisson(1 + (wear > 3.5)),
            "crew": random.integers(1, 6, size),
            "age": random.integers(0, 40, size),
            "line": labels([f"line {x}" for x in "ABCDEFGH"], line),
            "shift": labels(["early", "late", "night"]),
            "grade": labels(["low", "medium", "high"], np.digitize(load + normal(0, 9), [50, 70])),
            "supplier": labels([f"{x}{y}" for x in "PQRSTU" for y in "aeiou"]),
            "material": labels(["steel", "brass", "nylon", "glass", None]),
            "inspected": labels(["no", "yes"], (random.random(size) < 0.9).astype(int)),
            "fault": random.random(size) < risk,
        }
    )
    return frame.fill_nan(None)


def write_table(folder, rows):
    random = np.random.default_rng(0)
    with (folder / "table.csv").open("wb") as file:
        for first in range(0, rows, 500_000):
            batch = _batch(random, first, min(500_000, rows - first))
            batch.write_csv(file, include_header=not first)
    (folder / "knowledge.txt").write_text(KNOWLEDGE, encoding="utf-8")
    (folder / "study.toml").write_text('table = "table.csv"\nknowledge = "knowledge.txt"\n')


def write_readings(folder, rows, edit=pl.DataFrame):
    """20 columns in time order: 15 drifting tags whose readings hardly repeat, and 4 of labels."""
    random, steps = np.random.default_rng(0), np.arange(rows)

    def drift(share):
        return lfilter([np.sqrt(1 - share**2)], [1, -share], random.normal(size=rows))

    load, tags = drift(0.999), []
    for i in range(15):
        cause = load if i < 4 else tags[-1] if i in (6, 9) else 0
        tags.append(0.7 * cause + 0.6 * drift(0.99) + 0.4 * random.normal(size=rows))
    pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(3 * steps + 17 * 10**8)).dt.to_string("%F %T"),
            **{f"tag{i}": (50 + 10 * x).round(4) for i, x in enumerate(tags)},
            "line": pl.Series(list("ABCD")).gather(random.integers(4, size=rows)),
            "shift": pl.Series(["early", "late", "night"]).gather(steps // 9600 % 3),
            "grade": pl.Series(list("PQRSTU")).gather(random.integers(6, size=rows)[steps // 5000]),
            "reject": random.random(rows) < 0.03 + 0.4 * ((tags[5] > 0.6) & (tags[8] < -0.5)),
        }
    ).pipe(edit).write_csv(folder / "table.csv")
    (folder / "study.toml").write_text('table = "table.csv"\n')


def write_log(folder, events, classes=200, seed=0):
    """Classes with 9 planted links, at 1,000 events a day: a longer log, not a denser one."""
    log, _ = planted(seed, events, classes=classes, days=events // 1000)
    frame = pl.DataFrame({"time": log.times[:events], "alarm": log.codes[:events]})
    frame.select(
        time=pl.from_epoch(pl.col("time").cast(pl.Int64) + 8 * 10**8).dt.to_string("%F %T"),
        alarm=pl.format("alarm {}", "alarm"),
    ).write_csv(folder / "log.csv")
    (folder / "study.toml").write_text('log = "log.csv"\n')


def _run(folder):
    os.environ["FOURFOLD_CACHE"] = str(folder / "cache")  # Empty, so that everything is mined.
    start = perf_counter()
    from fourfold.cli import main

    sys.argv = ["fourfold", "run", str(folder), "--out", str(folder / "site")]
    with suppress(SystemExit):
        main()
    assert (folder / "site/index.html").exists()
    return perf_counter() - start, process_time()


def _read(folder):
    (path,) = folder.glob("*.csv")
    return timed(lambda: pl.read_csv(path, try_parse_dates=True, null_values=STATUS_WORDS), 1)[0]


def cost(write, size):
    """In fresh processes: a run's seconds, CPU seconds and peak MB, and polars' seconds to read."""
    with TemporaryDirectory() as folder:
        alone(write, Path(folder), size)
        peer, _ = alone(_read, Path(folder))
        times, peak = alone(_run, Path(folder))
    return *times, peak, peer


CASES = {
    "table": (write_table, ROWS),
    "readings": (write_readings, ROWS),
    "status": (partial(write_readings, edit=with_status_words), ROWS),
    "log": (write_log, ROWS),
    "classes": (partial(write_log, classes=2000), 100_000),
}


def main(names=()):
    found = {}
    for name in names or CASES:
        write, size = CASES[name]
        cost(write, size // 9)  # Compiles the kernels.
        found[name] = size, *cost(write, size)
    header("Data", "Rows", "Seconds", "CPU seconds", "Peak MB", "polars reads it, s", "Ratio")
    for name, (size, *own, peer) in found.items():
        row(name, *(f"{x:,.0f}" for x in (size, *own)), f"{peer:.2f}", f"{own[0] / peer:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
