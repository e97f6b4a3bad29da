"""Kendall's test of an influence, allowing for sparse counts and for autocorrelation."""

from collections.abc import Sequence
from math import atanh, erfc, exp, inf, log, sqrt, tanh
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean, Influence
from fourfold.inputs.tables.ranks import Ranks
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.kb.knowledge.grades import Significance
from fourfold.miners.statistics.exact import log_fisher_two_sided
from fourfold.miners.statistics.family import DECISIVE, Family
from fourfold.miners.statistics.kendall import Concordance, overall_tau
from fourfold.miners.statistics.links import Link, LinkTest
from fourfold.runtime.arrays import Codes, Counts
from fourfold.runtime.tallies import tally

_USUAL_SHARE, _SPARSE = 2 / 3, 200
"""Counts are sparse if each side has one value in such a share of the rows, and chance would put
fewer than so many rows where neither has it. Tau then rests on that one skewed count, and the
normal approximation gives too small p-values."""


class PlainTrend(NamedTuple):
    """An item's unadjusted trend."""

    rows: int
    tau: float
    error: float
    """The standard error of tau in independent rows."""
    test: Significance

    def interval(self, tau: float, design_effect: float) -> tuple[float, float]:
        """The confidence interval of a tau on these rows, by Fisher's transformation."""
        middle = atanh(np.clip(tau, -0.999, 0.999))
        margin = Family().critical_z * self.error * sqrt(design_effect)
        return tanh(middle - margin), tanh(middle + margin)


def ranks(side: str | Boolean, table: Table, exact: bool = True) -> Ranks:
    """The ranks of a side's values. Unless they must be ``exact``, a very long table has bands."""
    if isinstance(side, str):
        return table.ranks(side) if exact else table.rough_ranks(side)
    truth = table.truth(side).astype(np.int16)
    return Ranks(truth // TRUE - (truth == UNKNOWN), 2)


def ranked_sides(
    influence: Influence, table: Table, where: Boolean | None, exact: bool = True
) -> tuple[Ranks, Ranks]:
    """An item's two sides, in the rows of a condition where both are known.

    A minority of the rows may lie within a few bands, so its ranks are always exact.
    """
    x, y = ranks(influence.cause, table, exact), ranks(influence.effect, table, exact)
    inside = (x.codes >= 0) & (y.codes >= 0) & (table.truth(where) == TRUE if where else True)
    if not exact and 2 * np.count_nonzero(inside) < table.length:
        return ranked_sides(influence, table, where)
    return x.within(inside), y.within(inside)


def is_varied(influence: Influence, table: Table) -> bool:
    """Whether each of an item's sides has two values or more within its condition."""
    ranked = ranked_sides(influence, table, influence.condition)
    return all(np.count_nonzero(x.counts()) > 1 for x in ranked)


def concordance(influence: Influence, table: Table) -> Concordance:
    """The two sides of an item, sorted for Kendall's tau within its condition."""
    return Concordance(*ranked_sides(influence, table, influence.condition), table.weights)


def plain_trend(influence: Influence, table: Table) -> PlainTrend:
    own = Influence(influence.cause, influence.effect, 1, condition=influence.condition)
    return table.derived(_plain_trend, own)


def _plain_trend(table: Table, influence: Influence) -> PlainTrend:
    taus = overall_tau(*ranked_sides(influence, table, influence.condition, False), table.weights)
    tau = float(taus.tau[0])
    link = Link(influence.cause, influence.effect, influence.condition)
    p_values = trend_p_values(influence, table, float(taus.z[0]) or tau, link)
    test = Significance(*p_values, table.derived(LinkTest).design_effect(link))
    return PlainTrend(int(taus.rows[0]), tau, float(taus.error[0]), test)


def trend_p_values(influence: Influence, table: Table, z: float, link: Link) -> tuple[float, float]:
    """Those of an influence in the rows of its link, from Kendall's z there.

    Both are two-sided. The first allows for autocorrelation, and the second is plain.
    """
    ranked = ranked_sides(influence, table, link.where, exact=False)
    corners, is_exact = _corners(ranked, [x.counts(table.weights) for x in ranked], table.weights)
    plain = max(0 if is_exact else erfc(abs(z) / sqrt(2)), _corner_p(corners, z))
    beyond = beyond_drift(link, table, 1 if z > 0 else -1, log(max(plain, DECISIVE.level) / 2))
    return max(plain, beyond or 0.0), plain


def beyond_drift(link: Link, table: Table, sign: int, enough: float = -inf) -> float | None:
    """The two-sided p-value that allows for autocorrelation, or None if there is none.

    No further filter is tried once the one-sided log p-value is low ``enough``.
    """
    test = table.derived(LinkTest)
    return min(1.0, 2 * exp(test.log_p(link, sign, enough))) if test.dependence(link) else None


def _corners(
    ranked: Sequence[Ranks], counts: Sequence[Counts], weights: Codes | None
) -> tuple[Counts, bool]:
    """The four-fold tables that a sparse trend rests on, and whether both sides are binary.

    Each table cuts both sides just above, or just below, their commonest value.
    """
    cuts, shares, is_exact, rows = [], [], True, counts[0].sum()
    for own, sizes in zip(ranked, counts, strict=True):
        distinct = np.flatnonzero(sizes if weights is None else own.counts())
        usual = int(sizes[distinct].argmax()) if len(distinct) else 0
        shares.append(sizes.max(initial=0) / max(1, rows))
        cuts.append([int(distinct[i]) for i in (usual, usual + 1) if 0 < i < len(distinct)])
        is_exact &= len(distinct) == 2
    is_sparse = min(shares) >= _USUAL_SHARE and (1 - shares[0]) * (1 - shares[1]) * rows < _SPARSE
    x, y = (own.codes for own in ranked)
    pairs = [(i, j) for i in cuts[0] for j in cuts[1] if is_exact or is_sparse]
    tables = [tally(np.int8(2) * (x < i) + (y < j) + (x < 0), 5, weights)[:4] for i, j in pairs]
    return np.array(tables, np.int64).reshape(-1, 4), is_exact


def _corner_p(tables: Counts, z: float) -> float:
    """Fisher's exact test of the best table in the trend's direction, or 0 without any."""
    if not len(tables):
        return 0.0
    a, b, c, d = tables.T.astype(np.float64)
    log_p = np.where((a * d - b * c) * z > 0, log_fisher_two_sided(*tables.T), 0)
    return exp(Family(len(tables)).adjusted_log(log_p.min()))
