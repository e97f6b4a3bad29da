"""The assessment's speed, and whether signatures keep their word on later data."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import polars as pl

import fourfold
from benchmarks.timing import SHARED, alone, header, row, timed
from fourfold.api.logs import read_log_site
from fourfold.miners.signatures.outlook import wilson
from tests.simulated_console import DAY, console

LOGS = {
    "wireless": ("telecom/wireless.csv", {"time_unit": "s"}),
    "microwave": ("telecom/microwave.csv", {"time_unit": "s"}),
    "turbines": ("turbines/event_data.csv", {}),
}


def _write(path, events):
    """Simulated units side by side at one console, each with alarms of its own, for a year."""
    units = [console(seed, days=365, usual=20_000) for seed in range(10)]
    copies = (
        units[k % 10].with_columns(
            pl.col("time", "end") + k * 977,
            pl.col("alarm") + f" {k % 20}",
            pl.col("device") + f" {k // 20}",
        )
        for k in range(-(-events // min(map(len, units))))
    )
    times = (pl.col("time", "end") * 1000).cast(pl.Datetime("ms"))
    pl.concat(copies).head(events).sort("time").with_columns(times).write_csv(path)


def _assess(path):
    logging.disable(logging.WARNING)
    fourfold.alarms(console(0))  # Start-up.
    peer, _ = timed(lambda: len(pl.read_csv(path, try_parse_dates=True)), 1)
    start = process_time()
    reading, log = timed(lambda: read_log_site(path).log, 1)
    assessing, found = timed(lambda: fourfold.alarms(log), 1)
    return len(found), reading, assessing, process_time() - start, (reading + assessing) / peer


def speed(sizes=(10**6, 10**7)):
    header("Raises", "Alarms", "Reading, s", "Assessing, s", "CPU s", "Times polars", "Peak MB")
    with TemporaryDirectory() as folder:
        for events in sizes:
            alone(_write, path := Path(folder, "log.csv"), events)
            (alarms, *seconds), peak = alone(_assess, path)
            row(f"{events:,}", alarms, *(f"{x:.1f}" for x in seconds), round(peak))


def agreement(scores):
    """For each signature that predicted, whether its interval meets that of the replay's rate."""
    for x in scores.filter(pl.col("predictions") > 0).iter_rows(named=True):
        low, high = wilson(x["anticipation"], x["predictions"])
        yield low <= x["reported_high"] and x["reported_low"] <= high


def replays():
    """Each log is mined on its first 60%, and replayed on the rest."""
    names = "Events replayed", "Predictions", "Warnings", "Rates that agree"
    header("Log", *names, "False a day, for a budget of 1", "of 10", "of 100")
    for name, (file, options) in LOGS.items() if SHARED.is_dir() else ():
        log = read_log_site(SHARED / "data/logs" / file, **options).log
        early = log.ticks < pl.Series(log.ticks).quantile(0.6)
        later = log.subset(~early)
        with TemporaryDirectory() as folder:
            fourfold.signatures(log.subset(early)).report(report := Path(folder, "site"))
            every, usual = (fourfold.predict(report, later, every=x) for x in (True, False))
            kept = [fourfold.predict(report, later, budget=x).to_polars() for x in (1, 10, 100)]
        agree = list(agreement(usual.scores().to_polars()))
        false = (len(x.filter(outcome="miss")) / (later.duration / DAY) for x in kept)
        sizes = (f"{len(x):,}" for x in (later, every, usual))
        row(name, *sizes, f"{sum(agree)} of {len(agree)}", *(f"{x:.2g}" for x in false))


def main():
    logging.disable(logging.WARNING)
    for part in (replays, speed):
        part()
        print()
