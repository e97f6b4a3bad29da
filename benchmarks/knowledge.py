"""4ft-Filter on 100,000 rules of the gas turbine."""

from itertools import combinations

import polars as pl

import fourfold
from benchmarks.timing import SHARED, timed


def turbine():
    files = sorted(SHARED.glob("data/tables/gas-turbine/*.csv"))
    return pl.concat(pl.read_csv(file, infer_schema_length=None) for file in files)


def labelling(frame):
    """The time to label is that of a full frame with the items, less that of one without."""
    trends = fourfold.check(frame, *(f"{x} ++ {y}" for x, y in combinations(frame.columns, 2)))
    strongest = sorted(trends, key=lambda x: -abs(x["tau"]))[:50]
    items = [x["formula"].replace("↑↑", "↑↑" if x["tau"] > 0 else "↑↓") for x in strongest]
    question = {
        "quantifier": "confidence >= 0.7 and base >= 500",
        "best": 100_000,
        "measure": "lift",
    }
    bare, _ = timed(lambda: fourfold.rules(frame, question).to_polars(), 1)
    whole, rules = timed(lambda: fourfold.rules(frame, question, knowledge=items).to_polars(), 1)
    print(f"Labelling {len(rules):,} rules against {len(items)} items: {whole - bare:.1f} s")
    print(f"That is {(whole - bare) / bare:.1f} times the time to mine and list them\n")


def main():
    labelling(turbine())
