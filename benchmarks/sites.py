"""Many simulated sites of 1,000 rows, from their data to a website."""

import json
import os
import re
import resource
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import alone, header, row, timed
from fourfold.web.sparql.engine import Engine, QueryLimits
from fourfold.web.sparql.query_worker import QueryRequest
from tests.browsers import chromium_path

ROWS = 1000
STUDY = """
table = "plants.csv"
split = "plant"
knowledge = ["load ++ heat", "heat ++ wear"]
"""


def write_study(folder, sites):
    """Six related columns. Plants differ in their load, and in one the dust falls with the wear."""
    rng, size = np.random.default_rng(0), sites * ROWS
    plant = np.repeat(np.arange(1, sites + 1), ROWS)
    load = rng.normal(size=size) + rng.normal(0, 0.3, sites)[plant - 1]
    heat = 0.7 * load + rng.normal(size=size)
    wear = 0.6 * heat + rng.normal(size=size)
    columns = {
        "load": load,
        "heat": heat,
        "wear": wear,
        "dust": np.where(plant == 7, -0.5, 0.5) * wear + rng.normal(size=size),
        "noise": 0.6 * load + rng.normal(size=size),
        "scrap": 0.4 * (wear + load) + rng.normal(size=size),
    }
    frame = pl.DataFrame(columns).select(pl.all().round(3))
    folder.mkdir()
    frame.with_columns(plant="plant " + pl.Series(plant).cast(str)).write_csv(folder / "plants.csv")
    (folder / "study.toml").write_text(STUDY)
    return folder


def run(study):
    """The seconds, those of CPU with the workers', and the peak MB of the largest worker."""
    start, used = perf_counter(), process_time()
    fourfold.run(study, study / "site")
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = process_time() - used + workers.ru_utime + workers.ru_stime
    return perf_counter() - start, used, workers.ru_maxrss / 2**10


def graphs_of(site):
    """The graphs of a website that we wrote, which need no validation."""
    files = [*site.glob("*/report.ttl"), site / "global.ttl"]
    return {re.search(rb"(?m)^<(.*?)> a ", x)[1].decode(): x for x in map(Path.read_bytes, files)}


def ready_questions(site):
    """By name, the SPARQL of each question on the query page, with its blanks filled in."""
    page = (site / "query.html").read_text("utf-8")
    settings = json.loads(re.search(r'id="settings">(.*?)</script>', page, re.DOTALL)[1])
    values = {"text": '"wear"'}
    for name, blank in settings["blanks"].items():
        terms = {value: term for value, _, term in blank["choices"] or ()}
        values.setdefault(name, terms.get(blank["default"], str(blank["default"])))
    return {
        x["name"]: re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], x["sparql"])
        for x in settings["questions"]
    }


def slowest_query(site):
    """The seconds of the slowest ready question in the engine of ``serve``, at its best of two."""
    with Engine(graphs_of(site), QueryLimits(60, 2000)) as engine:
        queries = map(QueryRequest, ready_questions(site).values())
        return max(timed(lambda x=x: engine.ask(x), 2)[0] for x in queries)


def opening(site):
    """The seconds until Chromium has loaded the global page."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path()).new_page()
        return timed(lambda: page.goto((site / "index.html").as_uri()), 2)[0]


def main(counts=(100, 1000)):
    header(
        "Sites",
        "Seconds",
        "CPU seconds",
        "Peak MB",
        "A worker's",
        "Website MB",
        "Page opens, s",
        "Slowest query, s",
        "Odd one out",
    )
    with tempfile.TemporaryDirectory() as name:
        os.environ["FOURFOLD_CACHE"] = str(Path(name, "cache"))
        run(write_study(Path(name, "warm"), 2))  # This compiles the kernels.
        for sites in counts:
            (seconds, used, worker), peak = alone(
                run, study := write_study(Path(name, str(sites)), sites)
            )
            site = study / "site"
            size = sum(x.stat().st_size for x in site.rglob("*")) / 1e6
            odd = re.findall(
                r">([^<>]*)</a> is the odd one out", (site / "index.html").read_text("utf-8")
            )
            costs = (f"{x:.0f}" for x in (seconds, used, peak, worker, size))
            row(
                sites,
                *costs,
                f"{opening(site):.1f}",
                f"{slowest_query(site):.1f}",
                *odd or ["none"],
            )
