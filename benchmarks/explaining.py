"""``explain`` beside a tree and pysubgroup, and what the model of the knowledge sets aside."""

import logging
import re

import numpy as np
import pandas as pd
import pysubgroup
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

import fourfold
from benchmarks.timing import SHARED, header, row, timed
from tests.causes import SURPRISES, THRESHOLDS, is_noticed, machine_runs

SEEDS = 20


def by_explain(train, test):
    found = fourfold.explain(train, "failed").to_polars()["antecedent"]
    anything = " | ".join(f"({x})" for x in found)
    (counts,) = fourfold.check(test, f"{anything} => failed(yes)")
    fitted = dict(re.findall(r"(\[.*?\]|\w+)\([<>]=? ([-\d.]+)\)", " ".join(found)))
    is_right = fitted.keys() == THRESHOLDS.keys() and all(
        abs(float(fitted[name]) / true - 1) <= 0.02 for name, true in THRESHOLDS.items()
    )
    return 2 * counts["a"] / (2 * counts["a"] + counts["b"] + counts["c"]), len(found), is_right


def by_tree(train, test):
    x, new = (own.drop("failed").to_dummies("line") for own in (train, test))
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(x, train["failed"] == "yes")
    return f1_score(test["failed"] == "yes", tree.predict(new)), tree.get_n_leaves(), False


def by_pysubgroup(train, test):
    """Eight rounds of its beam search on what is left, up to the one that is best in training."""
    frames = [
        pd.DataFrame(x.to_dict(as_series=False)).astype({"line": object, "failed": object})
        for x in (train, test)
    ]
    target = pysubgroup.BinaryTarget("failed", "yes")
    space = pysubgroup.create_selectors(
        frames[0], nbins=20, intervals_only=False, ignore=["failed"]
    )
    covered, scores = [np.zeros(len(x), bool) for x in frames], []
    for size in range(1, 9):
        quality = pysubgroup.StandardQF(0.5)
        task = pysubgroup.SubgroupDiscoveryTask(
            frames[0][~covered[0]], target, space, quality, 1, 3
        )
        best = pysubgroup.BeamSearch(8).execute(task).results[0][1]
        covered = [old | best.covers(x) for old, x in zip(covered, frames, strict=True)]
        both = (f1_score(x["failed"] == "yes", y) for x, y in zip(frames, covered, strict=True))
        scores.append((*both, size))
    return *max(scores)[1:], False


def planted(seeds):
    header(
        "Method",
        "F1 on new rows",
        "Rules or leaves",
        "Runs with all thresholds within 2%",
        "Seconds",
    )
    methods = {"`explain`": by_explain, "Tree of depth 4": by_tree, "pysubgroup": by_pysubgroup}
    for name, method in methods.items():
        pairs = ((machine_runs(x), machine_runs(1000 + x)) for x in range(seeds))
        times, runs = zip(
            *(timed(lambda x=x, method=method: method(*x), 1) for x in pairs), strict=True
        )
        f1, size, right = np.mean(runs, axis=0)
        row(name, f"{f1:.2f}", f"{size:.1f}", f"{right:.0%}", f"{np.median(times):.2f}")
    long = machine_runs(0, 100_000, idle=11)
    seconds = timed(lambda: fourfold.explain(long, "failed"))[0]
    print(f"\n100,000 rows of {long.width} columns take {seconds:.1f} s.\n")


def surprises(seeds):
    header("Planted beside three known trends", f"Runs in which it stays, of {seeds}")
    for name in SURPRISES:
        row(name, sum(is_noticed(name, x) for x in range(seeds)))


def turbine():
    header("Gas turbine", "Rules", "Suggestions taken", "Set aside", "Groups left")
    for year in sorted((SHARED / "data/tables/gas-turbine").glob("gt_*.csv")):
        items = fourfold.suggest(year, cache=False)[:15]
        rules = fourfold.rules(year, knowledge=items)
        left = rules.filter(status=["new", "conflict"])
        groups = len(left.filter(redundant=False).leaders())
        row(
            year.stem[-4:],
            f"{len(rules):,}",
            len(items),
            f"{1 - len(left) / len(rules):.1%}",
            groups,
        )


def main(seeds=SEEDS):
    logging.disable()
    np.seterr(invalid="ignore")  # pysubgroup divides by the size of empty groups.
    planted(seeds)
    surprises(seeds)
    turbine()
