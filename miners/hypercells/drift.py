"""The tests of hypercells, repeated to allow for autocorrelated or clustered rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import log

import numpy as np

from fourfold.grammar.formulas import And, Boolean, join
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells.cells import Hypercells
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import DriftTest, Families, Links
from fourfold.miners.statistics.evidence import design_effect_of_mean
from fourfold.miners.statistics.exact import log_fisher_one_sided
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Floats


def beyond_drift(
    cells: Hypercells, table: Table, families: Mapping[int, tuple[Family, Family]]
) -> Hypercells:
    """The dependencies that also pass the test of evidence.

    ``families`` has two for each order: that of a cell's strongest split, and that of every split.
    """
    if not len(cells) or not table.orders:
        return cells
    orders = np.count_nonzero(cells.tested >= 0, axis=1)
    log_p, passes = cells.log_p.copy(), np.ones(len(cells), np.bool_)
    for order in np.unique(orders).tolist():
        rows, (strongest, every) = np.flatnonzero(orders == order), families[order]
        splits = split_log_p(
            table,
            cells.conditions,
            cells.tested[rows, :order],
            np.sign(cells.residual[rows]),
            strongest,
        )
        drifts = np.isfinite(splits)
        log_p[rows] = np.maximum(log_p[rows], splits.max(axis=0))
        passes[rows] = (splits.max(axis=0) <= every.log_level) & (
            ~drifts.all(axis=0) | (splits.min(axis=0) <= strongest.log_level)
        )
    return replace(cells, log_p=log_p, drifting=int((~passes).sum())).take(passes)


def split_log_p(
    table: Table, conditions: Sequence[Boolean], cells: Codes, signs: Floats, family: Family
) -> Floats:
    """The two-sided log p-value of each cell, for each split of its conditions into two groups.

    It is minus infinity where the ordinary test is valid.
    """
    test, counter, found = DriftTest(table, conditions), RuleCounter(table), []
    places, both_ways = np.arange(cells.shape[1]), family.times(2)
    for part in range(1, 2 ** (len(places) - 1)):
        inside = (part >> places & 1) > 0
        links = Links.of(*(np.ascontiguousarray(cells[:, x]) for x in (inside, ~inside)))
        plain = log_fisher_one_sided(counter.tables(conditions, *links[:3]), signs)
        log_p, _ = test.beyond_drift(links, plain, signs, Families(both_ways, both_ways))
        found.append(np.where(log_p > plain, np.minimum(0, log(2) + log_p), -np.inf))
    return np.array(found)


def share_design_effect(cell: Sequence[Boolean], table: Table) -> float:
    """The design effect of the share of rows that lie in a cell."""
    return design_effect_of_mean(table.values(join(And, cell)), table)
