"""Relations and signatures: how right they are, and how time grows with the log."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import fourfold
from benchmarks.timing import SHARED, alone, header, row, timed
from tests import simulated_logs as simulated

PUBLISHED = {"wireless": "0.577 (THP)", "microwave": "0.488 (CausalNET)"}


def links(relations):
    return {(x["source"], x["target"]) for x in relations}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def telecom(name, shared=SHARED):
    folder = shared / "data/logs/telecom"
    true = pl.read_csv(folder / f"{name}-true-edges.csv", infer_schema=False)
    return links(fourfold.relations(folder / f"{name}.csv")), links(true.iter_rows(named=True))


def _write(path, events, classes):
    """A year with planted links, and at the same density, as many years as the events need."""
    log, _ = simulated.planted(0, events, classes, days=358 * max(1, events // 100_000))
    times = pl.Series(log.ticks * 1000).cast(pl.Datetime("ms"))
    pl.DataFrame({"time": times, "alarm": log.codes}).write_csv(path)
    return len(log)


def _mine(path, method, target, repeats):
    logging.disable(logging.WARNING)
    fourfold.signatures(simulated.planted(0)[0], target="3", method=method)  # Start-up.
    options = {"target": target, "method": method, "depth": 5, "width": 20}
    return timed(lambda: fourfold.signatures(path, **options).to_polars().height, repeats)


def rightness(seeds=40):
    header("Simulated logs", "With any relation")
    for make in (simulated.noise, simulated.chatter, simulated.daily, simulated.floods):
        found = sum(bool(len(fourfold.relations(make(seed)))) for seed in range(seeds))
        row(make.__name__, f"{found} of {seeds}")
    print()
    header("Planted links beside", "Links found", "Found that are planted")
    for make in (None, simulated.chatter, simulated.floods, simulated.daily):
        right = planted = reported = 0
        for seed in range(seeds // 2):
            log, true = simulated.planted(seed, beside=make and make(seed + seeds, 7682))
            found = links(fourfold.relations(log))
            right, planted = right + len(found & true), planted + len(true)
            reported += len(found)
        row(make.__name__ if make else "noise", f"{right / planted:.1%}", f"{right / reported:.1%}")


def real():
    header("Log", "Relations", "In the published graph", "F1", "Best published")
    for name, best in PUBLISHED.items() if SHARED.is_dir() else ():
        found, true = telecom(name)
        row(name, len(found), f"{len(found & true)} of {len(true)}", f"{f1(found, true):.3f}", best)


def speed():
    header("Events", "Classes", "Method", "Target", "Signatures", "Seconds", "Peak MB")
    runs = [(7682, 45, x, "3") for x in ("tested", "bjt", "tom4l")]
    runs += [(10**k, 500, "tested", "3") for k in (5, 6, 7)]
    runs += [(10**6, 500, "bjt", "3"), (10**6, 500, "tom4l", "3"), (10**6, 500, "tested", None)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for events, classes, method, target in runs:
            size = _write(path, events, classes)
            (seconds, found), peak = alone(_mine, path, method, target, 1 + 2 * (events < 10**6))
            cells = "one" if target else "all", found, f"{seconds:.2f}", round(peak)
            row(f"{size:,}", classes, method, *cells)


def main():
    logging.disable(logging.WARNING)
    for part in (rightness, real, speed):
        part()
        print()
