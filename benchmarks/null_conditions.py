"""Histograms, trends and actions where nothing is linked, and where something was planted."""

import logging
import sys
from collections import Counter

import numpy as np
import polars as pl

import fourfold
from benchmarks.nulls import turbine
from benchmarks.timing import header, row
from tests.nulls import NULLS, null, smooth

SEEDS, ROWS = 5, 2000
KINDS = ("histograms", "trends", "actions")


def finds_anything(frame, **keys):
    has_labels = frame["x0"].dtype == pl.String
    aim = {"target": "x0(full)" if has_labels else "x0(high)", "flexible": ["x1", "x2"]}
    return {
        "histograms": bool(fourfold.histograms(frame, target="x0", **keys)),
        "trends": not has_labels
        and bool(fourfold.trends(frame, target="x0", against=["x1", "x2"], **keys)),
        "actions": bool(fourfold.actions(frame, **aim, **keys)),
    }


def nulls(seeds):
    """The contrast is between the first and the second half of the rows."""
    plain, contrasts = Counter(), Counter()
    for seed in range(seeds):
        for frame in (*(null(name, seed, ROWS) for name in NULLS), turbine(seed)[:ROWS]):
            plain.update(finds_anything(frame))
            halves = frame.with_columns(half=pl.int_range(pl.len()) < pl.len() // 2)
            contrasts.update(finds_anything(halves, contrast="half"))
    header(f"Runs of {seeds * (len(NULLS) + 1)} that find anything", *KINDS)
    row("Default", *(plain[x] for x in KINDS))
    row("Contrast", *(contrasts[x] for x in KINDS))


def come_first(seed, memory, campaign):
    """On line B only, wear follows heat, and a high setting cuts scrap from 30% to 7.5%."""
    random, rows = np.random.default_rng(seed), 2 * ROWS
    heat, load, noise = smooth(random, rows, memory, 3).T
    line = np.array(list("ABC"))[np.arange(rows) // campaign % 3]
    setting = random.choice(["low", "medium", "high"], rows)
    frame = pl.DataFrame({"heat": heat, "load": load, "line": line, "setting": setting})
    wear = 0.6 * heat * (line == "B") + 0.5 * load + noise
    scrap = random.random(rows) < np.where((line == "B") & (setting == "high"), 0.075, 0.3)
    trends = fourfold.trends(frame.with_columns(wear=wear))
    actions = fourfold.actions(
        frame.with_columns(scrap=scrap), target="scrap(false)", flexible="setting"
    )
    return (
        trends[:1].formulas() == ["heat ↑↑ wear / line(B)"],
        [(x["stable"], x["after"]) for x in actions[:1]] == [("line(B)", "setting(high)")],
    )


def power(seeds):
    print()
    header(
        f"Runs of {seeds} in which it comes first", "A trend on one line", "A change for one line"
    )
    cases = {
        "Independent rows": (0, 1),
        "AR(0.95)": (0.95, 1),
        "AR(0.9), in campaigns of 200": (0.9, 200),
    }
    for name, case in cases.items():
        row(name, *np.sum([come_first(seed, *case) for seed in range(seeds)], axis=0))


def main(seeds=SEEDS):
    logging.disable()
    nulls(seeds)
    power(4 * seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
