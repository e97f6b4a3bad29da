"""How often random halves of one data set are called alike. They should be in 95% of runs."""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import SHARED, header, row
from fourfold.api.study import Study
from fourfold.kb.sites.comparison import SiteComparison
from fourfold.kb.sites.publishing import publish_study
from fourfold.kb.study import ask_all
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner

RUNS = 20


def halves(frame, unit, rng):
    """The frame with a column ``site``, which is the same for all rows of a unit."""
    _, numbers = np.unique(unit, return_inverse=True)
    return frame.with_columns(site=(rng.permutation(numbers.max() + 1) % 2)[numbers])


def heart(rng):
    frame = pl.read_csv(Path(__file__).parent.parent / "examples/heart/heart.csv").drop("id")
    frame = frame[rng.permutation(len(frame))]
    return {
        "table": halves(frame, np.arange(len(frame)), rng),
        "questions": {"q": {"target": "num"}},
    }


def batches(rng):
    """Simulated: 200 batches of 25 rows, in each of which every column has a level of its own."""
    batch = np.repeat(np.arange(200), 25)
    x, y, z = rng.normal(size=(3, 200))[:, batch] + rng.normal(size=(3, len(batch))) / 2
    return {"table": halves(pl.DataFrame({"x": x, "y": x + y, "z": z + y / 2}), batch, rng)}


def sepsis(rng):
    frame = pl.read_csv(SHARED / "data/logs/sepsis.csv", separator=";", infer_schema=False)
    case, event, time = frame.columns[:3]
    return {
        "log": halves(frame.select(case, event, time), frame[case].fill_null("").to_numpy(), rng),
        "logs": {"by": case, "event": event, "time": time},
        "questions": {x: {"kind": x} for x in ("signatures", "episodes")},
    }


def compared(keys):
    study = Study(keys | {"split": "site"})
    results = ask_all(study.sites(), study.questions, Runner())
    reports = [x.report for x in publish_study(study.metadata(results), results)]
    return SiteComparison(reports, ["0", "1"], "urn:halves").global_report("", [])


def main(sources=(heart, batches, sepsis), runs=RUNS):
    log.setLevel(logging.ERROR)
    header("Data", "Runs", "Alike", "Different", "A level differs")
    for source in sources:
        found = [compared(source(np.random.default_rng(seed))) for seed in range(runs)]
        pairs = [x for whole in found for x in whole.pairs]
        differing = sum(any(x.beyond_chance for x in whole.levels) for whole in found)
        row(
            source.__name__,
            runs,
            sum(x.alike for x in pairs),
            sum(x.different for x in pairs),
            differing,
        )
