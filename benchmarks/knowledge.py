"""4ft-Filter on 100,000 rules, and the expert's loop on the gas turbine."""

from itertools import combinations

import polars as pl

import fourfold
from benchmarks.timing import SHARED, header, row, timed

KNOWN = ["atomic", "logical", "agreed"]


def turbine():
    files = sorted(SHARED.glob("data/tables/gas-turbine/*.csv"))
    return pl.concat(pl.read_csv(file, infer_schema_length=None) for file in files)


def labelling(frame):
    """The time to label is that of a full frame with the items, less that of one without."""
    trends = fourfold.check(frame, *(f"{x} ++ {y}" for x, y in combinations(frame.columns, 2)))
    strongest = sorted(trends, key=lambda x: -abs(x["tau"]))[:50]
    items = [x["formula"].replace("↑↑", "↑↑" if x["tau"] > 0 else "↑↓") for x in strongest]
    question = {"quantifier": "confidence >= 0.7 and base >= 500", "best": 100_000, "by": "lift"}
    bare, _ = timed(lambda: fourfold.rules(frame, question).to_polars())
    whole, rules = timed(lambda: fourfold.rules(frame, question, knowledge=items).to_polars())
    print(f"Labelling {len(rules):,} rules against {len(items)} items: {whole - bare:.1f} s")
    print(f"That is {(whole - bare) / bare:.1f} times the time to mine and list them\n")


def loop(frame):
    accepted = [x["formula"] for x in fourfold.suggest(frame)[:15]]
    rules = fourfold.rules(frame, knowledge=accepted)
    trends = rules.filter(~pl.col("antecedent").str.contains("[∧,]"))
    header(
        "Rules",
        "Set aside",
        "Trend rules set aside",
        "New groups",
        "Groups in conflict",
        "Rank of AT ↑↓ NOX",
    )
    row(
        f"{len(rules):,}",
        *(f"{len(x.filter(status=KNOWN)) / len(x):.1%}" for x in (rules, trends)),
        *(len(rules.filter(status=x, leads=True)) for x in ("new", "conflict")),
        accepted.index("AT ↑↓ NOX") + 1,
    )


def main():
    labelling(frame := turbine())
    loop(frame)
