"""Every default on tables in which nothing is linked, and on links that it must not hide."""

import logging
import sys
from collections import Counter
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import SHARED, header, row
from tests.nulls import NULLS, PLANTED, finders, link_with_strength, linked_walks, null

SEEDS = 20
TABLES = SHARED / "data/tables"


def turbine(seed, rows=None):
    """Real sensors, with a made-up x0 that has NOX's spectrum and random phases."""
    sensors = pl.read_csv(
        TABLES / f"gas-turbine/gt_{2011 + seed % 5}.csv", infer_schema_length=None
    )
    spectrum = np.fft.rfft(sensors["NOX"].to_numpy())
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(spectrum)))
    made_up = np.fft.irfft(spectrum * phases, len(sensors))
    return sensors.rename({"AT": "x1", "TEY": "x2"}).with_columns(x0=made_up)


def confirmed(found):
    return [x for x in found if x["evidence"] == "confirmed"]


def findings(frame, target):
    """Whether each default confirms anything, and how many verdicts of how many are false."""
    labels = frame["x0"].dtype == pl.String
    pairs = [(0, 1), (0, 2)] if target else [(0, 1), (2, 3), (4, 5), (6, 7)]
    items = [(f"x{i}(full) ->+ x{j}(full)" if labels else f"x{i} ++ x{j}") for i, j in pairs]
    halves = frame.with_columns(half=pl.int_range(pl.len()) < pl.len() // 2)
    outcome, rules = "x0(full)" if labels else "x0", fourfold.rules(frame, target=target)
    found = {
        "rules": rules,
        "contrasts": fourfold.rules(halves, contrast="half", target="x0"),
        "patterns": fourfold.patterns(frame, target=target),
        "exceptions": fourfold.exceptions(frame, items[0]),
        "causes": confirmed(fourfold.explain(frame, outcome)),
        "drivers": confirmed(fourfold.drivers(frame, outcome)),
        # They are made from rules alone.
        "suggestions": fourfold.suggest(frame, target=target, cache=False) if len(rules) else [],
    }
    false = sum(x["verdict"] in ("confirmed", "contradicted") for x in fourfold.check(frame, items))
    return {name: int(len(x) > 0) for name, x in found.items()} | {
        "false": false,
        "items": len(items),
    }


def one_kind(seeds, name):
    logging.disable()
    make, target = (partial(null, name), None) if name in NULLS else (turbine, "x0")
    runs = Counter()
    for seed in range(seeds):
        runs.update(findings(make(seed), target))
    return len(fourfold.rules(make(0), target=target, independent=True)), runs


def nulls(seeds, names=(*NULLS, "turbine, made-up target")):
    defaults = ["rules", "contrasts", "patterns", "exceptions", "suggestions", "causes", "drivers"]
    header(
        "No link",
        "Rules of one run with `--independent`",
        *map(str.capitalize, defaults),
        "False verdicts",
    )
    total = Counter()
    with get_context("spawn").Pool() as pool:
        each = pool.imap(partial(one_kind, seeds), names)
        for name, (naive, runs) in zip(names, each, strict=True):
            total += runs
            false = f"{runs['false'] / runs['items']:.0%}"
            row(name, f"{naive:,}", *(runs[x] for x in defaults), false)
    shares = (f"{total[x] / seeds / len(names):.1%}" for x in defaults)
    row("All", "", *shares, f"{total['false'] / total['items']:.1%}")


def power(seeds):
    header(f"Planted; runs of {seeds} in which it is confirmed", "`check`", "`rules`", "`drivers`")
    for name, make in PLANTED.items():
        row(name, *np.sum([finders(make(seed)) for seed in range(seeds)], axis=0))
    print()


def stability(seeds):
    def share(test):
        return f"{sum(map(test, range(seeds)))} of {seeds}"

    def leads_with(stability, strength, memory):
        def test(seed):
            found = fourfold.rules(link_with_strength(strength, seed, memory))
            return bool(len(found)) and found[0]["stability"] == stability

        return share(test)

    header("Planted", "Found")
    row(
        "A link between two walks",
        share(lambda x: len(fourfold.rules(linked_walks(x)).about("x0", "x1")) > 0),
    )
    for name, memory in (("independent rows", 0), ("AR(0.95)", 0.95), ("walks", 1)):
        row(f"A constant link is `steady`, on {name}", leads_with("steady", lambda t: 0.8, memory))
        row(
            f"One that stops is `fading`, on {name}",
            leads_with("fading", lambda t: 0.8 * (t < 0.5), memory),
        )


def sorted_files():
    """Real tables, shuffled so that their rows are independent, and then sorted by each column."""
    header(
        "Table", "Rules with `--independent`", "Kept when shuffled", "Kept when sorted, at worst"
    )
    options = {"infer_schema_length": None, "null_values": "NA"}
    tables = {
        "Penguins": pl.read_csv(TABLES / "penguins.csv", **options),
        "Red wine, without its copies": pl.read_csv(
            TABLES / "wine-quality/winequality-red.csv", separator=";", **options
        ).unique(maintain_order=True),
        "Gas turbine, 2015": pl.read_csv(TABLES / "gas-turbine/gt_2015.csv", **options).unique(
            maintain_order=True
        ),
    }
    for name, table in tables.items():
        frame = table.sample(fraction=1, shuffle=True, seed=0)
        whole = len(fourfold.rules(frame, independent=True))
        worst = min(len(fourfold.rules(frame.sort(x, maintain_order=True))) for x in frame.columns)
        row(name, f"{whole:,}", f"{len(fourfold.rules(frame)) / whole:.0%}", f"{worst / whole:.0%}")


def main(seeds=SEEDS):
    logging.disable()
    nulls(seeds)
    power(seeds)
    stability(seeds)
    sorted_files()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
