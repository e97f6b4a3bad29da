"""Relations and signatures: how right they are, and how time grows with the log."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import fourfold
from benchmarks.links import links
from benchmarks.timing import SHARED, alone, header, row, timed
from fourfold.api.logs import read_log_site
from fourfold.kb.procedures.shared.chains import links_of
from fourfold.kb.sites.validate import read_report
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures.mining import holdout_split
from fourfold.miners.signatures.rates import PathScorer
from fourfold.reports.signatures.view import headlines
from tests import simulated_logs as simulated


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


def rightness(seeds=10):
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


def at_random(log, finding, random, copies=200):
    """The share of hits if a signature's warnings move to random moments of their own devices."""
    path = links_of(finding)
    own = holdout_split(log)[1].with_group(path[-1].target)
    warnings = PathScorer(ClassStreams(own)).predictions(path)
    (low, high), shares = path[-1].window(own), []
    for device, count in zip(*np.unique(warnings.sequence, return_counts=True), strict=True):
        times = own.ticks[own.sequence == device]
        targets = times[own.codes[own.sequence == device] == own.code(path[-1].target)]
        starts = targets[np.diff(targets, prepend=-(2**62)) > own.to_ticks(path[-1].quiet)]
        moved = random.integers(times[0], times[-1] + 1, count * copies)
        later = np.searchsorted(starts, moved + low)
        shares.extend(np.searchsorted(starts, moved + high, "right") > later)
    return np.mean(shares)


def chances(file, **options):
    """For each signature on a log's first screen, its stated chance and that of random moments."""
    log, random = read_log_site(file, **options).log, np.random.default_rng(0)
    answers = read_report(fourfold.signatures(log).to_turtle().encode()).answers
    return [(x.chance, at_random(log, x, random)) for x in headlines(answers[0])]


def stated_chance():
    header("Log", "Signatures on its first screen", "Greatest error of the stated chance")
    for file in sorted((SHARED / "data/logs").rglob("*.csv")):
        if "edges" not in file.name and file.stat().st_size > 1000:
            errors = [abs(x - y) for x, y in chances(file)]
            row(file.stem, len(errors), f"{max(errors, default=0):.3f}")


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
    for part in (rightness, stated_chance, speed):
        part()
        print()
