"""The test of an influence, allowing for sparse counts and for rows that hang together."""

from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean, Influence, attributes_of, sides
from fourfold.inputs.tables.row_orders import Arrangement
from fourfold.inputs.tables.signals import Groups, midranks
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.rules.drift import best_of, discounted
from fourfold.miners.statistics import design_effect
from fourfold.miners.statistics.changes import Changes, directions, name_of
from fourfold.miners.statistics.exact import log_fisher_two_sided
from fourfold.miners.statistics.kendall import Concordance
from fourfold.runtime.arrays import Counts, Flags, Floats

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


def concordance(influence: Influence, table: Table) -> Concordance:
    """The two sides of an item, ranked for Kendall's tau within its condition."""
    x, y = values(influence.cause, table), values(influence.effect, table)
    if influence.condition:
        x = np.where(table.truth(influence.condition) == TRUE, x, np.nan)
    return Concordance(x, y, table.weights)


def plain_trend(influence: Influence, table: Table) -> tuple[int, float, float, float]:
    """An item's rows, tau, p-value and design effect, with nothing held fixed."""
    known = table.derived(_plain_trends)
    if (key := sides(influence)) not in known:
        taus = concordance(influence, table).overall()
        tau = float(taus.tau[0])
        test = trend_test(influence, table, float(taus.z[0]) or tau, influence.condition)
        known[key] = int(taus.rows[0]), tau, *test
    return known[key]


def _plain_trends(_: Table) -> dict[tuple[str | Boolean, ...], tuple[int, float, float, float]]:
    return {}


def trend_test(influence: Influence, table: Table, z: float, where: Boolean | None = None) -> Trend:
    """The two-sided test of an influence, in the rows of a condition, from Kendall's z there."""
    ends = influence.cause, influence.effect
    x, y = (values(side, table) for side in ends)
    inside = ~np.isnan(x + y) & (table.truth(where) == TRUE if where else True)
    weights = np.ones(inside.sum(), np.int64) if table.weights is None else table.weights[inside]
    corners, is_exact = _corners(x[inside], y[inside], weights)

    def by_levels(effect: float) -> float:
        normal = 0 if is_exact else design_effect.two_sided_p(z, weights.sum(), effect)
        return max(normal, _corner_p(discounted(corners, np.full(len(corners), effect)), z))

    effect = _design_effect(ends, (x, y), inside, table) if z else 1.0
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
    u, v = table.values(x), table.values(y)
    effect = _design_effect((x, y), (u, v), ~np.isnan(u + v), table)
    if effect == 1 or not (table.schema[x].graded and table.schema[y].graded):
        return effect
    z = Concordance(u, v, table.weights).overall().z[0]
    changes = np.abs(table.derived(Changes).correlations(x, y).z).max()
    return float(np.clip((z / max(1e-9, changes)) ** 2, 1, effect))


def _design_effect(
    ends: tuple[str | Boolean, str | Boolean],
    series: tuple[Floats, Floats],
    inside: Flags,
    table: Table,
) -> float:
    """If one side is time itself, only what it leaves of the other is drift."""
    about = attributes_of(ends[0]), attributes_of(ends[1])
    if all(order.bound(*about) == 1 for order in table.orders):
        return 1.0
    x, y = (midranks(np.where(inside, own, np.nan)) for own in series)
    found = design_effect.of_link(x, midranks(series[1]), inside, table, about)
    for side, names, own, other in zip(ends, about, (x, y), (y, x), strict=True):
        if names == (table.time_column,) and (order := table.orders[0]).by is Arrangement.TIME:
            known = np.nan_to_num(own)
            whole = Groups(np.zeros(len(own), np.int64), known)
            periods = (
                whole if isinstance(side, str) else Groups(np.unique(known, return_inverse=True)[1])
            )
            found = min(found, design_effect.across_periods(other, periods, order))
    return found


def _corners(x: Floats, y: Floats, weights: Counts) -> tuple[Counts, bool]:
    """The four-fold tables that a sparse trend rests on, and whether one such is all there is.

    Each cuts both sides just above, or just below, their usual value.
    """
    cuts, shares, is_exact = [], [], True
    for own in (x, y):
        distinct, codes = np.unique(own, return_inverse=True)
        counts = np.bincount(codes, weights, 1)
        usual, is_exact = int(counts.argmax()), is_exact and len(distinct) == 2
        shares.append(counts[usual] / max(1, counts.sum()))
        cuts.append([codes >= i for i in (usual, usual + 1) if 0 < i < len(distinct)])
    is_sparse = (
        min(shares) >= _USUAL_SHARE and (1 - shares[0]) * (1 - shares[1]) * weights.sum() < _SPARSE
    )
    pairs = [(u, v) for u in cuts[0] for v in cuts[1] if is_exact or is_sparse]
    tables = [np.bincount(2 * ~u + ~v, weights, 4) for u, v in pairs]
    return np.array(tables, np.int64).reshape(-1, 4), is_exact


def _corner_p(tables: Counts, z: float) -> float:
    """Fisher's exact test of the best table in the trend's direction, or 0 without any."""
    if not len(tables):
        return 0.0
    a, b, c, d = tables.T.astype(np.float64)
    log_p = np.where((a * d - b * c) * z > 0, log_fisher_two_sided(*tables.T), 0)
    return min(1.0, len(tables) * exp(log_p.min()))
