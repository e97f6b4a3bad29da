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


def clusters(folder):
    """A scheduler's address, once with one worker and once with two."""
    from distributed import Client

    file = folder / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(_process(folder, "scheduler", "--port", 0, "--scheduler-file", file))
        while not (file.exists() and file.read_text().strip().endswith("}")):
            sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for count in (1, 2):
            options = address, "--no-nanny", "--nthreads", 1, "--local-directory", "."
            stack.enter_context(_process(folder, "worker", *options))
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(count)
            yield address


def run(study, *options, repeats=1):
    """The seconds of a run in a new process, and the website that it wrote."""
    line = [sys.executable, "-m", "fourfold", "run", study, "--out", study / "site", "--no-cache"]
    settings = os.environ | {"SOURCE_DATE_EPOCH": "0"}
    seconds, _ = timed(
        lambda: subprocess.run([*line, *options], env=settings, capture_output=True, check=True),
        repeats,
    )
    return seconds, contents(study / "site")


def main():
    with TemporaryDirectory() as name:
        room = Path(name)
        studies = {"Four simulated logs of 100,000 events": logs(room / "logs")}
        if rerun.YEARS:
            studies["Gas turbine, four years"] = rerun.gas_turbine(room / "gas", rerun.YEARS[:4])
        studies["Eight simulated tables of 20,000 rows"] = tables(room / "tables")
        found = {x: [run(y, "--threads", "1"), run(y)] for x, y in studies.items()}
        for address in clusters(room):
            for title, study in studies.items():  # A worker's first task loads the kernels.
                found[title].append(run(study, "--scheduler", address, repeats=2))
    header("Study", "One thread, s", "All cores", "One worker", "Two workers", "One worker / two")
    for title, runs in found.items():
        assert all(website == runs[0][1] for _, website in runs)
        row(title, *(f"{x:.1f}" for x, _ in runs), f"{runs[2][0] / runs[3][0]:.2f}")


if __name__ == "__main__":
    main()
