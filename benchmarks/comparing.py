"""``fourfold compare`` on simulated sites of 2,000 findings each, once they are validated."""

import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import alone, header, row, timed

QUESTION = {"quantifier": "base >= 20", "best": 2000, "measure": "fisher"}


def publish(folder, seed):
    """Sites share their columns, and each has dependencies of its own."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(1000, 3)) @ (1 + rng.normal(size=(3, 7))) + rng.normal(size=(1000, 7))
    frame = pl.DataFrame(np.digitize(values / values.std(axis=0), [-0.8, -0.25, 0.25, 0.8]))
    fourfold.rules(frame, QUESTION).report(folder / f"site{seed}")


def compare(folder, count):
    sources = [folder / f"site{seed}" for seed in range(count)]
    seconds, found = timed(lambda: fourfold.compare(*sources, out=folder / "global"), 1)
    return seconds, len(found)


def main():
    with tempfile.TemporaryDirectory() as name:
        os.environ["FOURFOLD_CACHE"] = str(Path(name, "cache"))
        for seed in range(50):
            publish(Path(name), seed)
        header("Sites", "Distinct patterns", "Time", "Peak memory")
        for count in (5, 50):
            (seconds, patterns), megabytes = alone(compare, Path(name), count)
            row(count, f"{patterns:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB")
