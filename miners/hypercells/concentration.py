"""Concentration-driven discovery: cells that hold more, or fewer, rows than their volume."""

from math import log

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells.cells import CellCounter, Hypercells, best_first
from fourfold.miners.hypercells.drift import share_design_effect
from fourfold.miners.hypercells.partition import Partition
from fourfold.miners.hypercells.residuals import under_uniformity
from fourfold.miners.hypercells.settings import HypercellSettings
from fourfold.miners.statistics.exact import log_binomial
from fourfold.miners.statistics.family import Family


def log_uniform_p(observed: int, rows: int, share: float, sign: float) -> float:
    """The log of twice the binomial tail: of an excess for the sign 1, of a deficit for -1."""
    share = min(max(share, 1e-300), 1 - 1e-16)
    if sign < 0:
        observed, share = rows - observed, min(1 - share, 1 - 1e-16)
    return min(0.0, log(2) + log_binomial(observed, rows, share))


def discover(table: Table, question: HypercellSettings) -> Hypercells:
    """The leaves of a partition whose counts depart from the uniform distribution.

    The data chose the cuts, so the correction counts both sides of every cut that was tried.
    """
    partition = Partition(table, question.columns, question.alpha, question.order)
    counter, numbers = CellCounter(table), dict[Boolean, int]()
    leaves = [
        (x, partition.share(leaf)) for leaf in partition.leaves if (x := partition.conditions(leaf))
    ]
    cells = np.full((len(leaves), max((len(x) for x, _ in leaves), default=1)), -1, np.int32)
    counts, shares = np.zeros((len(leaves), 2), np.int64), np.array([x for _, x in leaves])
    for i, (conditions, _) in enumerate(leaves):
        cells[i, : len(conditions)] = [numbers.setdefault(x, len(numbers)) for x in conditions]
        counts[i] = counter.observed(conditions)
    observed, rows = counts.T
    expected, residual = under_uniformity(observed, rows, shares)
    log_p = np.array(list(map(log_uniform_p, observed.tolist(), rows.tolist(), shares, residual)))
    candidates = 2 * partition.tried
    family = Family(candidates if question.corrected else 1, question.alpha)
    if question.corrected:
        for i in np.flatnonzero(log_p <= family.log_level).tolist():
            worth = (
                np.rint(counts[i] / share_design_effect(leaves[i][0], table)).astype(int).tolist()
            )
            log_p[i] = max(log_p[i], log_uniform_p(worth[0], worth[1], shares[i], residual[i]))
        passes = log_p <= family.log_level
    else:
        passes = np.abs(residual) > family.critical_z
    order = best_first(residual)
    order = order[passes[order]]
    return Hypercells(
        conditions=list(numbers),
        cells=cells[order],
        tested=cells[order],
        rows=rows[order],
        observed=observed[order],
        expected=expected[order],
        residual=residual[order],
        log_p=log_p[order],
        tests=np.full(len(order), float(family.size)),
        candidates=candidates,
    )
