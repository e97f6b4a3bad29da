"""A year of monthly editions: what is carried, what is called a change, and what it all weighs."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import SHARED, header, row
from fourfold.runtime.progress import log

CHANGES = ("new", "gone", "reversed", "weaker", "stronger")
PLANTED = {"oil": (5, "gone"), "hum": (8, "new"), "sway": (10, "reversed")}
"""By simulated column, the month in which its link changes, and how."""


def wind_farm(planted=False):
    """The months of a turbine's year, perhaps with three simulated columns that follow real
    ones."""
    frame = pl.read_csv(SHARED / "known/wind-farm/haute-borne-2014.csv.gz", try_parse_dates=True)
    frame = frame.filter(Wind_turbine_name="R80711").drop("Wind_turbine_name").sort("Date_time")
    random = np.random.default_rng(0)
    for (month,), own in frame.group_by(pl.col("Date_time").dt.month(), maintain_order=True):
        strengths = {"oil": month < 5, "hum": month >= 8, "sway": 1 if month < 10 else -1}
        causes = zip(strengths, ("Ws_avg", "Va_avg", "Ot_avg"), strict=True)
        for name, cause in causes if planted else ():
            x = ((own[cause] - own[cause].mean()) / own[cause].std()).fill_null(0).clip(-3, 3)
            noise = random.normal(size=len(own))
            own = own.with_columns((strengths[name] * x + noise).round(2).alias(name))
        yield {"table": own}


def samples(path, target=None):
    """Twelve random samples of a table, which share no row."""
    frame = pl.read_csv(path, infer_schema=False).sample(fraction=1, shuffle=True, seed=0)
    questions = {"questions": {"rules": {"target": target}}} if target else {}
    return ({"table": frame[month::12], **questions} for month in range(12))


def editions(studies, out):
    """For each edition but the first, its list of changes. Last, the website's size then and
    now."""
    for month, study in enumerate(studies, 1):
        fourfold.run(study, out, cache=False)
        size = sum(x.stat().st_size for x in out.rglob("*") if x.is_file())
        changes = pl.read_csv(*out.glob("*/changes.csv"), infer_schema=False) if month > 1 else None
        yield month, changes, size


def opens_with(changes, column, change):
    """Whether a change on a column is among those that an edition opens with."""
    leading = changes.drop_nulls("headline").filter(pl.col("formula").str.contains(column))
    return change in leading["change"]


def main():
    log.setLevel(logging.ERROR)
    sources = {
        "wind farm": wind_farm(),
        "wind farm, planted": wind_farm(planted=True),
        "samples of the census": samples(SHARED / "data/tables/adult.csv", "Income"),
        "samples of the diamonds": samples(SHARED / "known/textbook/diamonds.csv"),
    }
    header("Data", "Findings", "Carried", "Changed", "Planted found", "Size × first", "Seconds")
    for name, studies in sources.items():
        with TemporaryDirectory() as folder:
            start, found = perf_counter(), list(editions(studies, Path(folder, "site")))
        changes = pl.concat(x for _, x, _ in found[1:])
        hits = sum(opens_with(found[x - 1][1], name, y) for name, (x, y) in PLANTED.items())
        row(
            name,
            len(changes) // 11,
            f"{changes['then'].is_not_null().mean():.0%}",
            f"{changes['change'].is_in(CHANGES).mean():.1%}",
            f"{hits} of 3" if "planted" in name else "",
            f"{found[-1][2] / found[0][2]:.1f}",
            f"{perf_counter() - start:.0f}",
        )
