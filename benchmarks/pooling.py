"""Evidence pooled over twelve months: how often it invents a link, and how much sooner it finds
one."""

from dataclasses import replace
from itertools import combinations

import numpy as np

import fourfold
from benchmarks.timing import header, row
from fourfold.grammar.judgements import Verdict
from fourfold.kb.sites.track_records import track_records
from fourfold.kb.sites.validate import records_of
from fourfold.ontology.editions import Period
from tests import nulls

MONTHS, ROWS, SEEDS = 12, 400, 2
KINDS = ("AR(0.8)", "AR(0.99)", "walks", "trends", "cycles", "batches", "sparse counts")
PAIRS = [f"x{i} ++ x{j}" for i, j in combinations(range(nulls.COLUMNS), 2)]
DECIDED = Verdict.CONFIRMED, Verdict.CONTRADICTED


def year(table, items=PAIRS, knowledge=None):
    """For each month and item, whether that month alone decides it, and whether all so far do."""
    before, found = None, []
    for month, own in enumerate(table.iter_slices(ROWS), 1):
        report = records_of(fourfold.check(own, items, knowledge=knowledge).to_turtle().encode())
        period = Period(iri="", label="", start=f"2024-{month:02}", end=f"2024-{month:02}")
        report = replace(report, edition=month, period=period)
        before = replace(report, track_records=track_records(report, before))
        verdicts = {
            x.text: (x.trials[-1].verdict, (x.pooled or x.trials[-1]).verdict)
            for x in before.track_records
        }
        texts = (x.replace("++", "↑↑") for x in items)
        found.append([[y in DECIDED for y in verdicts.get(x, (None, None))] for x in texts])
    return np.array(found)


def with_common_cause(seed, strength, share=0.0):
    """Columns that all follow one more, which is called z."""
    values = nulls.smooth(np.random.default_rng(seed), MONTHS * ROWS, share, nulls.COLUMNS + 1)
    return nulls.frame(values[:, 1:] + strength * values[:, :1], z=values[:, 0])


def daily(seed):
    """Each column has its own phase, and a swing that differs from month to month."""
    random, hours = np.random.default_rng(seed), np.arange(MONTHS * ROWS)[:, None]
    swings = random.normal(1, 0.3, (MONTHS, nulls.COLUMNS)).repeat(ROWS, axis=0)
    waves = np.sin(2 * np.pi * (hours / 24 + random.random(nulls.COLUMNS)))
    return nulls.frame(swings * waves + nulls.smooth(random, len(hours), 0.7))


def main():
    known = [f"z ++ x{i}" for i in range(nulls.COLUMNS)]
    cases = {
        "Independent rows": lambda seed: year(with_common_cause(seed, 0)),
        **{x: lambda seed, x=x: year(nulls.null(x, seed, MONTHS * ROWS)) for x in KINDS},
        "A daily cycle in all columns": lambda seed: year(daily(seed)),
        "A known common cause": lambda seed: year(with_common_cause(seed, 0.5), knowledge=known),
        "A true link, r = 0.08": lambda seed: year(with_common_cause(seed, 0.3)),
        "The same in AR(0.8)": lambda seed: year(with_common_cause(seed, 0.3, 0.8)),
    }
    header("Data", "One month", "3 pooled", "12 pooled", "Any month", "Pooled, at any time")
    for name, run in cases.items():
        alone, pooled = np.concatenate(list(map(run, range(SEEDS))), axis=1).transpose(2, 0, 1)
        shares = alone, pooled[2], pooled[-1], alone.any(axis=0), pooled[1:].any(axis=0)
        row(name, *(f"{x.mean():.0%}" for x in shares))
