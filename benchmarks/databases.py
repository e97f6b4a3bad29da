"""A simulated alarm journal from PostgreSQL, beside the same from a CSV file.

``python -m benchmarks.databases [ROWS]``. Each is read into a log in a fresh process. The server
runs on the same machine, so the seconds include its work, and the CPU seconds are given apart.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.inputs import clocked
from benchmarks.timing import alone, header, row
from tests import postgres

TABLE = "CREATE UNLOGGED TABLE journal (time timestamp, alarm text, state text, priority int)"


def write_journal(path, rows):
    """Two hundred alarms. Each raise is followed by its clear."""
    random, count = np.random.default_rng(0), rows // 2
    gaps = random.integers(1, 20_000, rows)
    alarms = np.repeat(random.integers(200, size=count), 2)
    pl.DataFrame(
        {
            "time": pl.Series(1_500_000_000_000 + gaps.cumsum()).cast(pl.Datetime("ms")),
            "alarm": pl.Series([f"TI{100 + i} high" for i in range(200)])[alarms],
            "state": pl.Series(["ALARM", "RTN"])[np.tile([0, 1], count)],
            "priority": alarms % 3,
        }
    ).write_csv(path, datetime_format="%F %T%.3f")


def read(source):
    from fourfold.inputs.logs.reader import read_log

    log = read_log(source)
    return len(log), int(log.ticks.sum()), float(log.details.durations.sum())


def main(rows=10_000_000):
    os.environ["PGPASSWORD"] = postgres.PASSWORD
    header("Source", "Raises", "Seconds", "CPU seconds", "The server's", "Peak MB")
    with TemporaryDirectory() as folder, postgres.server() as server:
        Path(folder).chmod(0o755)
        write_journal(path := Path(folder, "journal.csv"), 1000)
        alone(clocked, read, path)  # This compiles the kernels.
        alone(write_journal, path, rows)
        server.execute(f"{TABLE}; COPY journal FROM '{path}' (FORMAT csv, HEADER, FREEZE)")
        server.execute("VACUUM ANALYZE")  # Or the server would do so while it is timed.
        found = []
        for name, source in (
            ("CSV", path),
            ("PostgreSQL", {"url": server.url, "query": "TABLE journal"}),
        ):
            before = sum(server.process.cpu_times()[2:4])
            (seconds, cpu, result), peak = alone(clocked, read, source)
            served = (sum(server.process.cpu_times()[2:4]) - before) * (source is not path)
            row(
                name,
                f"{result[0]:,}",
                f"{seconds:.1f}",
                f"{cpu:.1f}",
                f"{served:.1f}",
                f"{peak:,.0f}",
            )
            found.append((seconds, cpu + served, result))
    file, database = found
    assert file[2] == database[2]
    print(f"\nPostgreSQL takes {database[0] / file[0]:.2f} times as long as CSV,", end=" ")
    print(f"and {database[1] / file[1]:.2f} times the CPU time.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
