"""How many true links ``relations`` finds, beside gCastle's TTPM. Times are CPU seconds.

TTPM needs ``pip install --no-deps gcastle``, with pandas, networkx, tqdm, scikit-learn and
matplotlib. It is given the neighbours, and is stopped after ``PATIENCE`` times fourfold's time.
"""

import logging
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from time import process_time

import numpy as np
import pandas as pd
import polars as pl

import fourfold
from benchmarks.timing import SHARED, header, row
from tests import simulated_logs as simulated

PATIENCE = 12
PUBLISHED = {"wireless": "0.577 (THP)", "microwave": "0.488 (CausalNET)"}
CASCADES = {
    "20 classes, exponential delays of 30 s": {},
    "Weibull delays of 10 min": {"delay": 600, "shape": 3},
    "Weibull delays of 2 h, in a year": {"delay": 7200, "shape": 0.7, "days": 358},
    "8 classes, a tenth of the events": {"classes": 8, "devices": 10, "events": 800},
    "60 classes, 50 devices": {"classes": 60, "devices": 50, "events": 24_000, "days": 60},
}


def links(relations):
    return {(x["source"], x["target"]) for x in relations}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def edges(path):
    return links(pl.read_csv(path, infer_schema=False).iter_rows(named=True))


def scored(name, log, true, *more, **options):
    start = process_time()
    found = links(fourfold.relations(log, threads=1, **options))
    seconds = process_time() - start
    counts = len(found), f"{len(found & true)} of {len(true)}"
    row(name, *counts, f"{f1(found, true):.3f}", f"{seconds:.1f}", *more)
    return seconds


def ttpm(folder, true, limit):
    """Its class is read from its file, since its package would import PyTorch."""
    source = Path(find_spec("castle").origin).parent / "algorithms/ttpm/ttpm.py"
    pairs = pl.read_csv(folder / "neighbours.csv").to_numpy()
    topology = np.zeros((pairs.max() + 1,) * 2)
    topology[*pairs.T] = topology[*pairs.T[::-1]] = 1
    log = pd.read_csv(folder / "alarms.csv", header=0, names=["event", "node", "timestamp"])
    best, start, state = (-np.inf, np.zeros((0, 0))), process_time(), "TTPM"

    class Limited(run_path(source)["TTPM"]):
        def _em(self, graph):
            nonlocal best
            if process_time() - start > limit:
                raise TimeoutError
            result = super()._em(graph)
            best = max(best, (result[0], graph), key=lambda x: x[0])
            return result

    try:
        Limited(topology, delta=0.05, max_hop=1).learn(log)
    except TimeoutError:
        state += ", stopped"
    found = {(str(x), str(y)) for x, y in np.argwhere(best[1]) if x != y}
    counts = len(found), f"{len(found & true)} of {len(true)}"
    row(state, *counts, f"{f1(found, true):.3f}", f"{process_time() - start:.1f}")


def known():
    folder = SHARED / "known/hawkes"
    log, true = folder / "alarms.csv", edges(folder / "true-edges.csv")
    header("A simulated Hawkes process", "Links", "True links", "F1", "CPU s")
    scored("All devices as one", log, true, by="none")
    scored("By device", log, true)
    seconds = scored("With neighbours", log, true, neighbours=folder / "neighbours.csv")
    if find_spec("castle"):
        ttpm(folder, true, PATIENCE * seconds)


def real():
    header("Real alarms", "Links", "Published edges", "F1", "CPU s", "Best published")
    folder, given = SHARED / "data/logs/telecom", SHARED / "known/microwave-neighbours.csv"
    for name, options in (
        ("wireless", {}),
        ("microwave", {}),
        ("microwave", {"neighbours": given}),
    ):
        true, title = edges(folder / f"{name}-true-edges.csv"), name + ", neighbours" * len(options)
        scored(title, folder / f"{name}.csv", true, PUBLISHED[name], **options)


def cascades():
    header("Simulated cascades", "Links", "True links", "F1", "CPU s")
    for name, options in CASCADES.items():
        log, true, ring = simulated.cascades(0, **options)
        scored(name, log, true)
        scored("The same with neighbours", log, true, neighbours=ring)


def late(seeds=10):
    header("Events of each class in a year", f"A link of 6 to 24 hours is found, of {seeds}")
    for events in (50, 200, 700, 2000):
        found = (links(fourfold.relations(simulated.late(x, events))) for x in range(seeds))
        row(f"{events:,}", sum(("0", "1") in x for x in found))


def main():
    logging.disable(logging.WARNING)
    fourfold.relations(simulated.planted(0)[0])  # Start-up.
    for part in (cascades, late, *[known, real] * SHARED.is_dir()):
        part()
        print()
