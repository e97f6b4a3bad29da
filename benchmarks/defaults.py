"""Every default on every table and log, through each interface, beside the last release.

Words choose among the ways, such as ``run`` or ``relations``, and among the files, by any part of
their paths. ``now`` leaves out the release. The slowest are printed first.
"""

import json
import os
import re
import sys
import tempfile
import tomllib
from functools import cache
from pathlib import Path
from statistics import median
from time import perf_counter

import httpx
import numpy as np
import polars as pl

from benchmarks.release import RELEASE, python, start, versions
from benchmarks.timing import SHARED, header, row

COMMANDS = {
    "table": ("rules", "patterns", "histograms", "trends", "copies", "deviations", "suggest"),
    "target": ("drivers", "explain", "actions"),
    "log": ("alarms", "relations", "signatures", "episodes"),
}
WAYS = ("run", "function", "workbench", "first", *(y for x in COMMANDS.values() for y in x))
NO_DATA = re.compile("true-edges|neighbours|tags|site62c")
"""Graphs, tag lists and an empty file."""
FUNCTION = """
import fourfold, json, sys, time
fourfold.run(sys.argv[1], "warm")
times = []
for _ in range(2):
    start = time.perf_counter()
    fourfold.run(".", "by-function")
    times.append(time.perf_counter() - start)
print(json.dumps(times))
"""


def simulated(path, rows, seed=0):
    """Twenty sensors that follow three drifting loads, and two labels."""
    random = np.random.default_rng(seed)
    loads = random.normal(size=(rows, 3)).cumsum(axis=0) / np.sqrt(rows)
    readings = loads @ random.normal(size=(3, 20)) + random.normal(size=(rows, 20)) / 2
    frame = pl.DataFrame(readings.round(3), [f"sensor_{i}" for i in range(20)])
    labels = {name: random.choice(list("abcd"), rows) for name in ("shift", "line")}
    pl.DataFrame(labels).hstack(frame).write_csv(path)
    return path


def files(room):
    found = (y for x in ("data", "known") for y in sorted((SHARED / x).rglob("*.csv*")))
    own = (simulated(room / f"simulated-{x}.csv", x) for x in (10_000, 100_000))
    return [x for x in (*found, *own) if not NO_DATA.search(x.name)]


def seconds(*arguments, **place):
    began = perf_counter()
    python("-m", "fourfold", *arguments, **place)
    return perf_counter() - began


def first_page(**place):
    """The seconds until the workbench has served its page."""
    began = perf_counter()
    with start("-m", "fourfold", "review", ".", "--no-browser", **place) as process:
        try:
            said = (x[0] for x in map(re.compile(r"http://\S+").search, process.stderr) if x)
            httpx.get(next(said), follow_redirects=True, timeout=600).raise_for_status()
            return perf_counter() - began
        finally:
            process.kill()


def times(way, file, small, **place):
    """The seconds of one way with an empty cache and, if it has a cache, again."""
    if any(way in x for x in COMMANDS.values()):
        return command_times(way, file, **place)
    python("-m", "fourfold", "init", file, **place)
    if way == "run":
        return [seconds("run", ".", "--out", "site", **place) for _ in range(2)]
    if way == "first":  # No kernel is compiled yet.
        return [seconds("run", ".", "--out", "site", NUMBA_CACHE_DIR="kernels", **place)]
    if way == "function":
        return json.loads(python("-c", FUNCTION, small, **place))
    return [first_page(**place) for _ in range(2)]


@cache
def study_of(file):
    with tempfile.TemporaryDirectory() as name:
        python(
            "-m", "fourfold", "init", file, path=os.environ.get("PYTHONPATH", ""), cwd=Path(name)
        )
        return tomllib.loads(Path(name, "study.toml").read_text())


def command_times(way, file, **place):
    """Those of one command, if it reads such a file. Its last column is the target."""
    (site,) = (study := study_of(file))["sites"].values()
    if (way in COMMANDS["log"]) != ("log" in site):
        return []
    if way not in COMMANDS["target"]:
        return [seconds(way, file, **place)]
    first, *_, last = study["attributes"]
    line = [way, file, *[f"--flexible={first}"] * (way == "actions")]
    try:
        return [seconds(*line, f"--target={last}", **place)]
    except ChildProcessError as error:  # `actions` asks which values are wanted.
        if not (offered := re.search(r"--target '(.*?)'", str(error))):
            raise
        return [seconds(*line, f"--target={offered[1]}", **place)]


def main(*words):
    ways = [x for x in WAYS if x in words] or [x for x in WAYS if x != "first"]
    parts, lines = [x for x in words if x not in (*WAYS, "now")], []
    with tempfile.TemporaryDirectory() as name:
        room = Path(name)
        paths = versions(room / "release", with_release="now" not in words)
        small = room / "small.toml"
        small.write_text(f"table = '{simulated(room / 'small.csv', 300)}'")
        chosen = [x for x in files(room) if not parts or any(y in str(x) for y in parts)]
        for file, way in ((x, y) for x in chosen for y in ways):
            found = dict.fromkeys(["now", RELEASE], ())
            for version, path in paths.items():
                try:
                    with tempfile.TemporaryDirectory(dir=room) as cwd:
                        found[version] = times(way, file, small, path=path, cwd=Path(cwd))
                except ChildProcessError as error:  # A question in place of an answer, mostly.
                    print(f"{file.name}, {way}, {version}: {error}", file=sys.stderr)
            for i, own in enumerate(found["now"]):
                before = found[RELEASE][i] if found[RELEASE] else None
                lines.append((own, file.name, way + ", again" * i, before))
    header("File", "Way", "Seconds", f"Seconds of {RELEASE}", "Ratio")
    for own, file, way, before in sorted(lines, key=lambda x: -x[0]):
        row(
            file, way, f"{own:.1f}", *((f"{before:.1f}", f"{before / own:.1f}") if before else "  ")
        )
    print()
    header("Way", "Files", "Median seconds", "Worst", "Median ratio")
    for way in dict.fromkeys(x[2] for x in lines):
        own = [x for x in lines if x[2] == way]
        ratios, taken = [x[3] / x[0] for x in own if x[3]], [x[0] for x in own]
        ratio = f"{median(ratios):.1f}" if ratios else ""
        row(way, len(own), f"{median(taken):.1f}", f"{max(taken):.1f}", ratio)
