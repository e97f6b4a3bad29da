"""Simulated baskets beside pyfim, and a simulated long table beside polars' own pivot.

``python -m benchmarks.inputs [BASKETS] [LINES]``. Each job runs in a fresh process, from the file.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import polars as pl

from benchmarks.timing import alone, header, row

ITEMS, TAGS, CONFIDENCE = 10_000, 100, 50


def write_baskets(path, count):
    """About ten items each, by Zipf's law. Half of them also hold most of one of 500 kits."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(10, ITEMS + 10)
    baskets = np.repeat(np.arange(count), 1 + random.poisson(7, count))
    items = random.choice(ITEMS, len(baskets), p=shares / shares.sum())
    kits, having = random.integers(ITEMS, size=(500, 4)), random.permutation(count)[: count // 2]
    parts = kits[random.integers(len(kits), size=len(having))]
    kept = random.random(parts.shape) < 0.8
    frame = pl.DataFrame(
        {
            "basket": np.append(baskets, np.repeat(having, 4)[kept.ravel()]),
            "item": np.append(items, parts[kept]),
        }
    )
    lines = frame.group_by("basket").agg(pl.format("p{}", "item").unique().str.join(","))
    lines.sort("basket").select("item").write_csv(path, include_header=False, quote_style="never")


def write_long(path, lines):
    """A hundred tags, each read every ten seconds at its own moment, with some jitter."""
    random, rounds = np.random.default_rng(0), lines // TAGS
    seconds = np.arange(rounds)[:, None] * 10 + random.uniform(0, 6, TAGS)
    seconds += random.uniform(0, 0.5, seconds.shape)
    pl.DataFrame(
        {
            "time": pl.Series((seconds.ravel() + 1.7e9) * 1000).cast(int).cast(pl.Datetime("ms")),
            "tag": pl.Series([f"TI{100 + i}.PV" for i in range(TAGS)])[
                np.tile(range(TAGS), rounds)
            ],
            "value": random.normal(70, 5, rounds * TAGS).round(3),
        }
    ).write_csv(path, datetime_format="%F %T%.3f")


def clocked(job, *arguments):
    logging.disable()
    start, used = perf_counter(), process_time()
    result = job(*arguments)
    return perf_counter() - start, process_time() - used, result


def our_rules(path, base):
    import fourfold

    quantifier = base and f"base >= {base} and confidence >= {CONFIDENCE}%"
    found = fourfold.rules(path, baskets=True, quantifier=quantifier).to_polars()
    rules = found.select(pl.col("antecedent", "succedent").str.replace_all(r"\(yes\)", ""), "a")
    return {(frozenset(x.split(" ∧ ")), y, a) for x, y, a in rules.rows()}


def their_rules(path, base):
    import fim

    with path.open() as file:
        baskets = [line.rstrip("\n").split(",") for line in file]
    found = fim.arules(baskets, supp=-base, conf=CONFIDENCE, zmin=2, zmax=3, report="a", mode="o")
    return {(frozenset(x), y, a) for y, x, a in found}


def our_table(path):
    from fourfold.api.inputs import read_site
    from fourfold.kb.knowledge.items import Knowledge

    table = read_site(path, Knowledge(), long=["tag", "value"]).table
    return table.length, len(table.schema)


def their_table(path):
    frame = pl.read_csv(path, try_parse_dates=True).with_columns(pl.col("time").dt.truncate("10s"))
    wide = frame.pivot("tag", index="time", values="value", aggregate_function="last")
    return wide.height, wide.width - 1


def measured(name, size, job, *arguments):
    (seconds, cpu, result), peak = alone(clocked, job, *arguments)
    row(name, size(result), f"{seconds:.1f}", f"{cpu:.1f}", f"{peak:,.0f}")
    return seconds, result


def main(baskets=1_000_000, lines=10_000_000):
    def rules(found):
        return f"{len(found):,} rules"

    def shape(found):
        return f"{found[0]:,} rows of {found[1]} tags"

    header("Job", "Result", "Seconds", "CPU seconds", "Peak MB")
    with TemporaryDirectory() as folder:
        path, base = Path(folder, "data.csv"), max(5, baskets // 10_000)
        write_baskets(path, 1000)
        alone(clocked, our_rules, path, None)  # These compile the kernels.
        alone(clocked, our_rules, path, 5)
        alone(write_baskets, path, baskets)
        ours = measured("baskets, fourfold", rules, our_rules, path, base)
        theirs = measured("baskets, pyfim", rules, their_rules, path, base)
        assert ours[1] == theirs[1]
        measured("baskets, the default question", rules, our_rules, path, None)
        alone(write_long, path, lines)
        read = measured("long table, fourfold", shape, our_table, path)
        pivoted = measured("long table, polars alone", shape, their_table, path)
        assert read[1] == pivoted[1]
    print(f"\nfourfold takes {ours[0] / theirs[0]:.2f} times as long as pyfim for the same rules,")
    print(f"and {read[0] / pivoted[0]:.1f} times as long as polars for the long table.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
