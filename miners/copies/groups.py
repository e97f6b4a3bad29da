"""Groups of attributes that are near-copies of one another. ``docs/reference/wide.md`` has more."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fourfold.grammar.conventions import MOSTLY
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.row_orders import Arrangement
from fourfold.inputs.tables.signals import centred, evenly, midranks
from fourfold.inputs.tables.table import Table
from fourfold.miners.screen.sets import MAX_ATTRIBUTES, is_wide
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats

CLOSE, CLOSE_IF_WIDE = 0.98, 0.9
"""The least rank correlation of a near-copy with the centre of its group. A narrow table folds only
redundant sensors. A wide one also folds columns whose effects could not be told apart: 0.9 is a
variance inflation factor of about 5."""
FOLDED_FROM = 4
"""A narrow table is searched with all members of a smaller group, which repeat a rule only a few
times. Their small differences may be what the user is after."""

_ROWS, _FEWEST_ROWS = 8192, 100
"""The sample fixes a correlation of 0.9 to about 0.005. In fewer rows than the second number, a
spell has so few that choosing the best spells would inflate it."""
_SPELLS = 16
"""The rows are cut into so many spells. With fewer, a short fault would spoil more of the rows."""
_WORTH_A_LOOK = 0.5
"""Pairs that correlate less over all rows are not compared by spell, which saves memory. A copy
that is wrong in a quarter of the rows still reaches about this."""
_ALIKE = 0.02
"""Members that differ by less in completeness or correlation are equally good. Otherwise noise
would choose another representative each month."""
_CLEAR_CHANGES = Family(comb(MAX_ATTRIBUTES, 2)).critical_z
"""The z of the sign test on first differences, corrected for all pairs of the widest table."""

Ranks = NDArray[np.float32]


class CopyGroup(NamedTuple):
    """Attributes that are near-copies. The best representative comes first."""

    names: tuple[str, ...]
    signs: tuple[int, ...]
    """Members of opposite signs are negatively correlated."""
    correlation: float
    """The lowest absolute correlation of a member with the group's centre."""
    is_folded: bool
    """Whether default questions try only one of them."""
    unsteady: tuple[str, ...]
    """The members that agree much less with the others in some spells, as a failing sensor does."""


def copy_groups(table: Table) -> list[CopyGroup]:
    """The groups of a table outside its standstills, the largest first."""
    return table.running.derived(_groups)


def _groups(table: Table) -> list[CopyGroup]:
    names = [
        x.name
        for x in table.schema
        if (x.size == 2 or (x.graded and x.size > 2))
        and not (x.is_time or x.formula or x.gap_of or x.is_ahead)
    ]
    if isinstance(table, BasketTable) or not 1 < len(names) <= MAX_ATTRIBUTES:
        return []
    rows, in_time = _timeline(table)
    if len(rows) < _FEWEST_ROWS:
        return []
    wide, shape, found = is_wide(len(table.schema), False), (len(names), len(rows)), []
    ranks, known = np.empty(shape, np.float32), np.empty(shape, np.bool_)
    with progress.task("Looking for near-copies", 2 * len(names)) as advance:
        for i, name in enumerate(names):
            values = table.values(name)[rows]
            ranks[i], known[i] = centred(midranks(values)), ~np.isnan(values)
            advance(1)
        closeness = _closeness(ranks, known, int(MOSTLY * _SPELLS) if in_time else _SPELLS)
        series = lru_cache(2)(lambda i: table.values(names[i])[rows])
        for members in _clusters(closeness, CLOSE_IF_WIDE if wide else CLOSE, series):
            # How much of each one's agreement with the others is lost outside its best spells.
            losses = (
                np.abs(closeness[np.ix_(members, members)]) - np.abs(np.corrcoef(ranks[members]))
            ).mean(axis=1)
            unsteady = {
                i for i, x in zip(members, losses, strict=True) if x > losses.min() + _ALIKE / 2
            }
            to_centre, members = closeness[members[0]], _best_first(members, closeness, known)
            own, signs = [names[i] for i in members], np.sign(to_centre[members])
            weakest = round(float(np.abs(to_centre[members]).min()), 3)
            is_folded = wide or len(own) >= FOLDED_FROM
            found.append(
                CopyGroup(
                    tuple(own),
                    tuple(map(int, signs)),
                    weakest,
                    is_folded,
                    tuple(names[i] for i in sorted(unsteady)),
                )
            )
            advance(len(own))
    return sorted(found, key=lambda x: (-len(x.names), table.schema.positions[x.names[0]]))


def _best_first(members: list[int], closeness: Ranks, known: Flags) -> list[int]:
    """The most complete and typical members first. Ties go by the order of the columns."""
    merits = known[members].mean(axis=1), np.abs(closeness[np.ix_(members, members)]).mean(axis=1)
    gapped, atypical = (x < x.max() - _ALIKE for x in merits)
    return [members[i] for i in np.lexsort((members, atypical, gapped)).tolist()]


def _timeline(table: Table) -> tuple[Codes, bool]:
    """A sample of the rows, and whether its order is that of time."""
    rows = np.arange(table.length) if table.skipped is None else np.flatnonzero(~table.skipped)
    if table.weights is not None:
        ends = np.cumsum(table.weights[rows])
        return rows[
            np.searchsorted(ends, evenly(table.rows or 1, _ROWS)[: table.rows], "right")
        ], False
    is_sorted = any(x.is_sorted or x.by is Arrangement.UNIT for x in table.orders)
    if (times := table.times) is not None:
        rows = rows[np.argsort(times[rows], kind="stable")]
        rows = rows[~np.isnan(times[rows])]
    in_time = (times is not None or not is_sorted) and not table.clues.independent
    return rows[:: 1 + len(rows) // _ROWS], in_time


def _closeness(ranks: Ranks, known: Flags, kept: int) -> Ranks:
    """Each two attributes' correlation in the spells where they are closest, or 0 if it is low.

    A sensor that fails for a while is still a copy. Rows in which either is missing do not count,
    but they must be few.
    """
    products = ranks @ ranks.T
    sizes = np.sqrt(products.diagonal()).clip(1e-6)
    x, y = np.nonzero(np.triu(np.abs(products) >= _WORTH_A_LOOK * np.outer(sizes, sizes), 1))
    spells = zip(np.array_split(ranks, _SPELLS, 1), np.array_split(known, _SPELLS, 1), strict=True)
    sums = np.stack([_sums(own, there, x, y) for own, there in spells], axis=1)
    rows, _, _, xx, yy, xy = sums
    gaps = (xx + yy - 2 * np.sign(products[x, y]) * xy) / rows.clip(1)
    closest = np.argsort(gaps, axis=0, kind="stable")[None, :kept]
    n, u, v, xx, yy, xy = np.take_along_axis(sums, closest, 1).sum(axis=1, dtype=np.float64)
    correlation = (n * xy - u * v) / np.sqrt(((n * xx - u * u) * (n * yy - v * v)).clip(1e-6))
    counts, found = known.sum(axis=1), np.eye(len(ranks), dtype=np.float32)
    is_shared = rows.sum(axis=0) >= MOSTLY * np.maximum(counts[x], counts[y])
    found[x, y] = found[y, x] = correlation.clip(-1, 1) * is_shared
    return found


def _sums(ranks: Ranks, known: Flags, x: Codes, y: Codes) -> Ranks:
    """For some pairs, where both are known: the rows, and the sums of x, y, x², y² and xy."""
    if known.all():
        rows, squares = np.full(len(x), known.shape[1], np.float32), (ranks * ranks).sum(axis=1)
        sums, products = ranks.sum(axis=1), ranks @ ranks.T
        return np.array([rows, sums[x], sums[y], squares[x], squares[y], products[x, y]])
    ones = known.astype(np.float32)
    rows, sums, squares = (z @ ones.T for z in (ones, ranks, ranks * ranks))
    sides = (z[i, j] for z in (sums, squares) for i, j in ((x, y), (y, x)))
    return np.array([rows[x, y], *sides, (ranks @ ranks.T)[x, y]])


def _clusters(
    closeness: Ranks, least: float, series: Callable[[int], Floats]
) -> Iterator[list[int]]:
    """Leader clustering: each centre, followed by its copies. Those with most copies lead."""
    close = np.abs(closeness) * (np.abs(closeness) >= least)
    free = np.ones(len(close), np.bool_)
    for centre in np.argsort(-close.sum(axis=1).round(3), kind="stable").tolist():
        if free[centre]:
            free[centre] = False
            near = np.flatnonzero(free & (close[centre] > 0)).tolist()
            if copies := [i for i in near if _change_together(series(centre), series(i))]:
                free[copies] = False
                yield [centre, *copies]


def _change_together(x: Floats, y: Floats) -> bool:
    """Whether two series' first differences agree in sign, at any dyadic scale.

    This rules out the spurious correlation of two series that merely trend.
    """
    pair = np.array([x, y])[:, ~np.isnan(x + y)]
    while pair.shape[1] >= _CLEAR_CHANGES**2:
        steps = np.diff(pair)
        signs: Floats = np.sign(steps - np.median(steps, axis=1, keepdims=True)).prod(axis=0)
        if abs(signs.sum()) >= _CLEAR_CHANGES * np.sqrt(max(1, int(np.count_nonzero(signs)))):
            return True
        pair = pair[:, :-1:2] + pair[:, 1::2]
    return False
