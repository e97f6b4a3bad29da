"""Wide tables: whole runs with the default questions, and the screened search beside the whole."""

import logging
import os
import subprocess
import sys
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import SHARED, alone, header, row, timed
from fourfold.api.precompile import warm_tables
from fourfold.miners.rules.redundancy import group_keys
from fourfold.miners.screen import sets
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.reports.summary import findings, summarise
from tests.stored import report_at
from tests.wide import STATUS_WORDS, correlated, historian, independent, with_status_words


def with_outages(tags, rows):
    return with_status_words(historian(tags, rows))


STUDIES = {
    "100 tags in groups of five": (historian, 100, 50_000, 0),
    "1,000 tags in groups of five": (historian, 1000, 50_000, 0),
    "The same, all driven by the load": (partial(historian, load=1), 1000, 50_000, 0),
    "1,000 tags with status words": (with_outages, 1000, 50_000, 0),
    "600 independent columns": (independent, 600, 5000, 0),
    "50 correlated columns": (correlated, 50, 5000, 0),
    "The same with 1,000 items": (correlated, 50, 5000, 1000),
}


def write(folder, simulate, columns, rows, items):
    """A study of a simulated table, with true items about its first pairs of columns."""
    frame = simulate(columns, rows)
    frame.write_csv(folder / "table.csv")
    pairs = list(combinations(frame.columns, 2))[:items]
    lines = (
        f"{x} {'++' if np.cov(frame[x], frame[y])[0, 1] > 0 else '+-'} {y}\n" for x, y in pairs
    )
    (folder / "knowledge.txt").write_text("".join(lines))
    (folder / "study.toml").write_text('table = "table.csv"\nknowledge = "knowledge.txt"\n')


def run(folder):
    """The seconds, seconds of CPU and peak MB of ``fourfold run``, with nothing in its cache."""
    line = [sys.executable, "-m", "fourfold", "run", folder, "--out", folder / "site"]
    start, settings = perf_counter(), os.environ | {"FOURFOLD_CACHE": str(folder / "cache")}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, used = os.wait4(subprocess.Popen(line, env=settings, **quiet).pid, 0)
    assert not status
    return perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 2**10


def published(folder):
    """How many rules a report has, and whether its first screen has the planted pair of causes."""
    report = report_at(folder / "site/table")
    shown = ({x.name.split("_")[0] for x in y.pattern.about} for y in summarise(report).new)
    return len(findings(report, RuleFinding)), {"g2", "g5", "reject"} in shown


def reading(folder):
    return timed(lambda: pl.read_csv(folder / "table.csv", null_values=STATUS_WORDS), 2)[0]


def whole_runs():
    header(
        "Table",
        "Rows",
        "Seconds",
        "CPU seconds",
        "Peak MB",
        "Times polars reading it",
        "Rules published",
        "Planted pair shown",
    )
    costs = []
    for name, (simulate, columns, rows, items) in STUDIES.items():
        with TemporaryDirectory() as place:
            alone(write, folder := Path(place), simulate, columns, rows, items)
            costs.append(cost := run(folder))
            rules, is_shown = alone(published, folder)[0]
            planted = ("yes" if is_shown else "no") if rows == 50_000 else ""
            ratio = cost[0] / alone(reading, folder)[0]
            row(name, *(f"{x:,.0f}" for x in (rows, *cost, ratio, rules)), planted)
    print(f"\nTen times the tags cost {costs[1][1] / costs[0][1]:.1f} times the CPU.\n")


def groups(frame, all_up_to):
    """The attributes of each rule with its direction, and the seconds of the search."""
    with patch.object(sets, "ALL_TRIPLES_UP_TO", all_up_to):
        seconds, rules = timed(lambda: fourfold.rules(frame, {"columns": frame.columns}), 1)
    mined = rules._result.mined
    return set(group_keys(mined, np.full(len(mined), -1)).tolist()), seconds


def screening():
    tables = {
        "Heart disease": pl.read_csv(
            Path(__file__).parent.parent / "examples/heart/heart.csv"
        ).drop("id"),
        "Gas turbine, 2011": pl.read_csv(
            SHARED / "data/tables/gas-turbine/gt_2011.csv", infer_schema_length=None
        ),
        "60 correlated columns": correlated(60, 5000),
        "60 columns on 20 factors": correlated(60, 5000, factors=20),
        "60 tags that drift": historian(60, 5000, size=1, share=0.8).drop("time"),
    }
    header("Table", "Groups of the whole search", "Kept by the screened one", "Times as fast")
    for name, frame in tables.items():
        (whole, slow), (screened, fast) = groups(frame, 10**9), groups(frame, 0)
        row(
            name,
            f"{len(whole):,}",
            f"{len(whole & screened) / len(whole):.1%}",
            f"{slow / fast:.1f}",
        )


def main():
    logging.disable()
    alone(warm_tables)
    whole_runs()
    screening()
