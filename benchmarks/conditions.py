"""Histograms beside CleverMiner's, and the default questions for histograms, trends and actions."""

import contextlib
import io
import logging

import pandas as pd
import polars as pl

import fourfold
from benchmarks.rules import ADULT, KINDS
from benchmarks.timing import SHARED, header, row, timed

FAMILY = {"Sex": "subsets 1", "Marital": "subsets 1", "Race": "subsets 1"}
PEOPLE = {"Age": "intervals 1-3", **FAMILY}
WORK = {"Occupation": "subsets 1-2", "Workclass": "subsets 1", "Relationship": "subsets 1"}
EDUCATION, HOURS = {"Education": "intervals 1-3"}, {"Hours": "intervals 1-2"}
QUESTIONS = {
    "rising": (
        ("Education", "base >= 50 and run_up >= 4", "and", 4, PEOPLE | WORK | HOURS),
        {"Base": 50, "S_Up": 4},
    ),
    "peaked": (
        ("Hours", "base >= 500 and max_share >= 0.55", "or", 3, PEOPLE | WORK | EDUCATION),
        {"Base": 500, "RelMax": 0.55},
    ),
    "falling": (
        ("Age", "base >= 50 and run_down >= 6", "and", 4, FAMILY | WORK | EDUCATION | HOURS),
        {"Base": 50, "S_Down": 6},
    ),
}
"""Each has our target, quantifier and partial cedent, and CleverMiner's quantifier."""


def our_histograms(frame, target, quantifier, join, longest, attributes):
    condition = {"join": join, "length": [1, longest], "attributes": attributes}
    keys = {"target": target, "quantifier": quantifier, "condition": condition}
    return fourfold.histograms(frame[[*attributes, target]], keys).to_polars()


def cleverminer_histograms(frame, question, terms):
    """The same job, from the same frame: only the columns that it needs."""
    from cleverminer import cleverminer

    target, _, join, longest, attributes = question
    offers = [
        {"name": name, "type": KINDS[kind], "minlen": int(sizes[0]), "maxlen": int(sizes[-1])}
        for name, (kind, sizes) in ((x, y.rsplit(" ", 1)) for x, y in attributes.items())
    ]
    cedent = {"attributes": offers, "minlen": 1, "maxlen": longest}
    cedent["type"] = {"and": "con", "or": "dis"}[join]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        own = frame[[*attributes, target]].astype(object)
        miner = cleverminer(df=own, target=target, proc="CFMiner", quantifiers=terms, cond=cedent)
    return sorted(" ".join(map(str, x["params"]["hist"])) for x in miner.result["rules"])


def beside_cleverminer():
    with contextlib.redirect_stdout(io.StringIO()):
        import cleverminer  # noqa: F401 - It prints, and its import is no part of its time.
    frame = pd.read_csv(ADULT)
    header("Question", "Histograms", "fourfold", "CleverMiner", "Ratio")
    for name, (question, terms) in QUESTIONS.items():
        ours, found = timed(lambda x=question: our_histograms(frame, *x), 7)
        theirs, expected = timed(lambda x=question, y=terms: cleverminer_histograms(frame, x, y), 1)
        assert sorted(found["counts"]) == expected
        row(name, f"{len(found):,}", f"{ours:.3f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}")


def defaults():
    """Each default question, beside that for rules on the same table."""
    turbine = pl.read_csv(SHARED / "data/tables/gas-turbine/gt_2015.csv", infer_schema_length=None)
    tables = {
        "Adult": (
            pl.read_csv(ADULT),
            {"target": "Income(2_over50K)", "flexible": ["Hours", "Education"]},
        ),
        "A turbine year": (turbine, {"target": "NOX(low)", "flexible": ["TIT", "TAT"]}),
    }
    print()
    header("Table", "Question", "Findings", "Groups", "Seconds", "Times those for rules")
    for name, (frame, aim) in tables.items():
        base, _ = timed(lambda x=frame: fourfold.rules(x).to_polars(), 2)
        for kind, keys in {"histograms": {}, "trends": {}, "actions": aim}.items():
            seconds, found = timed(
                lambda x=frame, y=kind, z=keys: getattr(fourfold, y)(x, **z).to_polars(), 1
            )
            row(
                name,
                kind,
                len(found),
                found["group"].n_unique(),
                f"{seconds:.1f}",
                f"{seconds / base:.1f}",
            )


def main():
    logging.disable()
    beside_cleverminer()
    defaults()
