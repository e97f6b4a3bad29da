"""Whole studies on one thread, on all cores, and on a Dask cluster of one and of two workers."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

from benchmarks import defaults, rerun, scale
from benchmarks.timing import header, row, timed
from tests.stored import contents

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def logs(folder):
    folder.mkdir()
    for site in range(4):
        scale.write_log(folder, 100_000, seed=site)
        (folder / "log.csv").rename(folder / f"{site}.csv")
    (folder / "study.toml").write_text("\n".join(f"sites.{i}.log = '{i}.csv'" for i in range(4)))
    return folder


def tables(folder):
    """A study in which the sites' own work far outweighs starting and the pages."""
    folder.mkdir()
    for site in range(8):
        defaults.simulated(folder / f"{site}.csv", 20_000, seed=site)
    (folder / "study.toml").write_text("\n".join(f"sites.{i}.table = '{i}.csv'" for i in range(8)))
    return folder


@contextmanager
def _process(folder, kind, *options):
    line = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *map(str, options)]
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL) as child:
        try:
            yield
        finally:
            child.kill()


@contextmanager
def cluster(folder, workers):
    """The address of a scheduler with so many workers."""
    from distributed import Client

    folder.mkdir()
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(_process(folder, "scheduler", "--port", 0, "--scheduler-file", file))
        while not (file.exists() and file.read_text().strip().endswith("}")):
            sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            options = address, "--no-nanny", "--nthreads", 1, "--local-directory", "."
            stack.enter_context(_process(folder, "worker", *options))
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers)
        yield address


def run(study, *options):
    """The seconds of a run in a new process, and the website that it wrote."""
    line = [sys.executable, "-m", "fourfold", "run", study, "--out", study / "site", "--no-cache"]
    settings = os.environ | {"SOURCE_DATE_EPOCH": "0"}
    seconds, _ = timed(
        lambda: subprocess.run([*line, *options], env=settings, capture_output=True, check=True), 1
    )
    return seconds, contents(study / "site")


def in_turns(study, ways):
    """Each way's better time of two. They take turns, since a machine's speed may wander."""
    seconds, websites = zip(*(run(study, *x) for x in 2 * ways), strict=True)
    assert all(x == websites[0] for x in websites)
    return list(map(min, seconds[: len(ways)], seconds[len(ways) :]))


def main():
    header("Study", "One thread, s", "All cores", "One worker", "Two workers", "One worker / two")
    with TemporaryDirectory() as name:
        room = Path(name)
        studies = {"Four simulated logs of 100,000 events": logs(room / "logs")}
        if rerun.YEARS:
            studies["Gas turbine, four years"] = rerun.gas_turbine(room / "gas", rerun.YEARS[:4])
        studies["Eight simulated tables of 20,000 rows"] = tables(room / "tables")
        with cluster(room / "one", 1) as one, cluster(room / "two", 2) as two:
            ways = [("--threads", "1"), (), ("--scheduler", one), ("--scheduler", two)]
            for title, study in studies.items():
                found = in_turns(study, ways)
                row(title, *(f"{x:.1f}" for x in found), f"{found[2] / found[3]:.2f}")


if __name__ == "__main__":
    main()
