"""The test of an influence, allowing for sparse counts and for rows that hang together."""

from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean, Influence, attributes_of, sides
from fourfold.inputs.tables.drift import Arrangement
from fourfold.inputs.tables.ranks import Ranks
from fourfold.inputs.tables.signals import Groups
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.rules.drift import best_of, discounted
from fourfold.miners.statistics import design_effect
from fourfold.miners.statistics.changes import Changes, directions, name_of
from fourfold.miners.statistics.exact import log_fisher_two_sided
from fourfold.miners.statistics.kendall import Concordance, overall_tau
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.tallies import tally

_USUAL_SHARE, _SPARSE = 2 / 3, 200
"""Counts are sparse if each side has one value in such a share of the rows, and chance would put
fewer than so many rows where neither has it."""


class Trend(NamedTuple):
    p_value: float
    design_effect: float


def values(side: str | Boolean, table: Table) -> Floats:
    """A side of an item as numbers: unbinned values, or 1 where a formula is true."""
    if isinstance(side, str):
        return table.values(side)
    truth = table.truth(side)
    return np.where(truth == UNKNOWN, np.nan, truth == TRUE)


def ranks(side: str | Boolean, table: Table, exact: bool = True) -> Ranks:
    """The ranks of a side's ``values``, or its rough ones."""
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


def concordance(influence: Influence, table: Table) -> Concordance:
    """The two sides of an item, sorted for Kendall's tau within its condition."""
    return Concordance(*ranked_sides(influence, table, influence.condition), table.weights)


def plain_trend(influence: Influence, table: Table) -> tuple[int, float, float, float]:
    """An item's rows, tau, p-value and design effect, with nothing held fixed."""
    known = table.derived(_plain_trends)
    if (key := sides(influence)) not in known:
        ranked = ranked_sides(influence, table, influence.condition, exact=False)
        taus = overall_tau(*ranked, table.weights)
        tau = float(taus.tau[0])
        test = trend_test(influence, table, float(taus.z[0]) or tau, influence.condition)
        known[key] = int(taus.rows[0]), tau, *test
    return known[key]


def _plain_trends(_: Table) -> dict[tuple[str | Boolean, ...], tuple[int, float, float, float]]:
    return {}


def trend_test(influence: Influence, table: Table, z: float, where: Boolean | None = None) -> Trend:
    """The two-sided test of an influence, in the rows of a condition, from Kendall's z there."""
    ends = influence.cause, influence.effect
    x, y = ranked_sides(influence, table, where, exact=False)
    counts = x.counts(table.weights), y.counts(table.weights)
    corners, is_exact = _corners((x, y), counts, table.weights)

    def by_levels(effect: float) -> float:
        normal = 0 if is_exact else design_effect.two_sided_p(z, counts[0].sum(), effect)
        return max(normal, _corner_p(discounted(corners, np.full(len(corners), effect)), z))

    effect = _design_effect(ends, x.codes >= 0, table) if z else 1.0
    if effect == 1:
        return Trend(by_levels(1), 1.0)
    better = or_by_changes(by_levels(effect), influence, table, z, where)
    return Trend(min(1.0, max(by_levels(1), better)), effect)


def or_by_changes(
    by_levels: float,
    influence: Influence,
    table: Table,
    z: float,
    where: Boolean | None,
    given: Sequence[str] = (),
) -> float:
    """The better of a p-value and that of the changes in the direction of z, at half the level."""
    held = tuple(x for x in given if table.schema[x].graded)
    scores = [
        np.sign(z) * i * j * score
        for u, i in directions(influence.cause, table)
        for v, j in directions(influence.effect, table)
        if name_of(u) != name_of(v)
        for score in table.derived(Changes).correlations(u, v, held, where).z
    ]
    return min(1.0, 2 * by_levels, 4 * exp(best_of(scores)))


def discount(x: str, y: str, table: Table) -> float:
    """By how much the rows overstate the evidence on how two attributes are linked.

    That is their design effect, or less if their changes show a link.
    """
    known = table.derived(_discounts)
    if (x, y) not in known:
        known[x, y] = _discount(x, y, table) if table.orders else 1.0
    return known[x, y]


def _discounts(_: Table) -> dict[tuple[str, str], float]:
    return {}


def _discount(x: str, y: str, table: Table) -> float:
    u, v = (ranks(name, table, exact=False) for name in (x, y))
    effect = _design_effect((x, y), (u.codes >= 0) & (v.codes >= 0), table)
    if effect == 1 or not (table.schema[x].graded and table.schema[y].graded):
        return effect
    z = overall_tau(u, v, table.weights).z[0]
    changes = np.abs(table.derived(Changes).correlations(x, y).z).max()
    return float(np.clip((z / max(1e-9, changes)) ** 2, 1, effect))


def _design_effect(
    ends: tuple[str | Boolean, str | Boolean],
    inside: Flags,
    table: Table,
) -> float:
    """If one side is time itself, only what it leaves of the other is drift."""
    about = attributes_of(ends[0]), attributes_of(ends[1])
    if all(order.bound(*about) == 1 for order in table.orders):
        return 1.0
    x, y = (ranks(side, table, exact=False) for side in ends)
    found = design_effect.of_link(x.within(inside).shares, y.shares, inside, table, about)
    for side, names, own, other in zip(ends, about, (x, y), (y, x), strict=True):
        if names == (table.time_column,) and (order := table.orders[0]).by is Arrangement.TIME:
            known = np.nan_to_num(own.within(inside).shares())
            whole = Groups(np.zeros(len(known), np.int64), known)
            periods = (
                whole if isinstance(side, str) else Groups(np.unique(known, return_inverse=True)[1])
            )
            shares = other.within(inside).shares()
            found = min(found, design_effect.across_periods(shares, periods, order))
    return found


def _corners(
    ranked: Sequence[Ranks], counts: Sequence[Counts], weights: Codes | None
) -> tuple[Counts, bool]:
    """The four-fold tables that a sparse trend rests on, and whether one such is all there is.

    Each cuts both sides just above, or just below, their usual value.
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
    return min(1.0, len(tables) * exp(log_p.min()))
