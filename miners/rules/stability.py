"""Whether a link is stable over time: a test of heterogeneity between eight spells.

A link's strength in a spell is its risk difference: the confidence less that of the other rows.
Where both sides are autocorrelated, the correlation of the prewhitened series is a second measure.
"""

from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.judgements import Stability
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.row_orders import SPELLS
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.drift import DriftTest, Links, Part
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.folds import sequence_of
from fourfold.miners.statistics.links import Correlations, Link, LinkTest
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.sizes import blocks

_WEAKER, _NOTHING = 2 / 3, 1 / 4
"""The shares of its strength at which a link is called weaker in some spells, and absent from them.
In a long table any difference is significant, so it must also be large."""

_SPELL = np.arange(SPELLS)
_STRETCHES = [
    *((i == _SPELL, Stability.ONE_SPELL) for i in range(SPELLS)),
    *((np.isin(_SPELL, [i, i + 1]), Stability.ONE_SPELL) for i in range(1, SPELLS - 2)),
    *((i > _SPELL, Stability.FADING) for i in range(1, SPELLS)),
    *((i <= _SPELL, Stability.GROWING) for i in range(1, SPELLS)),
]
"""The spells in which a link may be stronger than in the others, and what it is then called."""
_INSIDE = np.array([x for x, _ in _STRETCHES], np.float64).T
_LIMIT = np.array([_NOTHING if x is Stability.ONE_SPELL else _WEAKER for _, x in _STRETCHES])
_CLEAR = Family(len(_STRETCHES), 0.01)
"""The level is stricter than usual, since each of a report's many findings is tested."""
_CRITICAL = _CLEAR.one_sided_z


class History(NamedTuple):
    stability: list[Stability | None]
    counts: Counts
    """By link and spell, the four-fold table."""


def spells_of(table: Table) -> Codes | None:
    """Each row's spell, or -1. None unless the rows have times, or drift along the file."""
    return table.derived(_spells)


def _spells(table: Table) -> Codes | None:
    # Each spell needs enough rows with the antecedent, and enough without it.
    if (rows := sequence_of(table)) is None or len(rows) < 2 * FEWEST * SPELLS:
        return None
    times = np.full(table.length, np.nan)
    times[rows] = np.arange(len(rows)) if table.times is None else table.times[rows]
    known = ~np.isnan(times)
    edges = np.unique(np.quantile(times[known], np.arange(1, SPELLS) / SPELLS, method="lower"))
    return np.where(known, bin_codes(times, tuple(edges)), np.int16(-1)) if len(edges) > 1 else None


def history(test: DriftTest, links: Links, design_effects: Floats, signs: Floats) -> History | None:
    """How each link fared over time, or None if the rows have no order in time."""
    table = test.table
    if not len(links.x) or (spells := spells_of(table)) is None:
        return None
    names = attributes_of(*test.formulas)
    parts = (table.sample(np.flatnonzero(spells == i), names, weighted=True) for i in range(SPELLS))
    counts = np.stack(
        [RuleCounter(x).tables(test.formulas, links.x, links.y, links.condition) for x in parts],
        axis=1,
    )
    a, b, c, d = counts.transpose(2, 0, 1).astype(np.float64)
    these, others = (a + b).clip(1), (c + d).clip(1)
    strengths = signs[:, None] * (a / these - c / others)
    shares = [
        (x.sum(axis=1, keepdims=True) + 1) / (y.sum(axis=1, keepdims=True) + 2)
        for x, y in ((a, these), (c, others))
    ]
    variances = shares[0] * (1 - shares[0]) / these + shares[1] * (1 - shares[1]) / others
    weights = (np.minimum(a + b, c + d) >= FEWEST) / variances / design_effects[:, None]
    some = blocks(len(weights), _INSIDE.size)
    each = zip(*(_best_stretch(strengths[x], weights[x]) for x in some), strict=True)
    best, gaps, lasts = map(np.concatenate, each)
    for rows, stretch, ceases in _by_whitened_series(
        test,
        links,
        np.flatnonzero((design_effects > 1) & (best < 0) & ~lasts.all(axis=1)),
        signs,
    ):
        agrees = (ceases | (gaps[rows, stretch] > 0)) & ~lasts[rows, stretch]
        best[rows[agrees]] = stretch
    # An antecedent that occurs almost only in one spell says nothing about the others.
    is_confined = (a + b).max(axis=1) >= 0.95 * (a + b).sum(axis=1)
    found = [
        None
        if not rows
        else Stability.ONE_SPELL
        if confined
        else Stability.STEADY
        if i < 0
        else _STRETCHES[i][1]
        for i, confined, rows in zip(best.tolist(), is_confined, (a + b).sum(axis=1), strict=True)
    ]
    return History(found, counts)


def _best_stretch(strengths: Floats, weights: Floats) -> tuple[Codes, Floats, Flags]:
    """The stretch of spells in which each link is significantly stronger, or -1.

    Then come, for each stretch, the difference from the other spells, and whether the link is
    significant and hardly weaker in those. Spells are weighted by their inverse variances, and
    errors are scaled up for overdispersion.
    """
    sizes, sums = (
        [x @ side for side in (_INSIDE, 1 - _INSIDE)] for x in (weights, weights * strengths)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = sums[0] / sizes[0], sums[1] / sizes[1]
        scatter = (
            (weights * strengths**2).sum(axis=1, keepdims=True)
            - inside * sums[0]
            - outside * sums[1]
        )
        freedom = (np.count_nonzero(weights, axis=1) - 2).clip(1)[:, None]
        z = (inside - outside) / np.sqrt(
            (1 / sizes[0] + 1 / sizes[1]) * (scatter / freedom).clip(1)
        )
    z = np.where((z >= _CRITICAL) & (inside > 0) & (outside <= _LIMIT * inside), z.round(6), 0)
    lasts = (outside * np.sqrt(sizes[1]) >= _CRITICAL) & (outside > _WEAKER * inside)
    return np.where(z.any(axis=1), z.argmax(axis=1), -1), np.nan_to_num(inside - outside), lasts


def _by_spell(table: Table, link: Link) -> Correlations | None:
    spells = spells_of(table)
    return None if spells is None else table.derived(LinkTest).by_spell(link, spells, SPELLS)


def _by_whitened_series(
    test: DriftTest, links: Links, rows: Codes, signs: Floats
) -> list[tuple[Codes, int, bool]]:
    """Some links whose prewhitened series correlate more in one stretch, with that stretch.

    Last comes whether the correlation nearly vanishes elsewhere. If not, the caller requires the
    risk differences to agree.
    """

    @cache
    def stretch(part: Part) -> tuple[int, bool] | None:
        (link, sign), level = part, _CLEAR.log_level
        is_clear = -inf < test.links.log_p(link._replace(may_hide=True), sign, level) <= level
        if not is_clear or not (found := test.table.derived(_by_spell, link.canonical)):
            return None
        values, errors = found
        (best,), *_ = _best_stretch(sign * values[None], errors[None] ** -2)
        inside, outside = (
            sign * values[x].mean() for x in (_STRETCHES[best][0], ~_STRETCHES[best][0])
        )
        return (int(best), bool(outside <= _NOTHING * inside)) if best >= 0 else None

    if not len(rows):
        return []
    parts = test.parts(links.take(rows), signs[rows])
    each = [next(filter(None, map(stretch, x)), None) for x in parts.lists]
    numbers = {x: i for i, x in enumerate(dict.fromkeys([None, *each]))}
    own = np.array([numbers[x] for x in each])[parts.which]
    first = own[np.arange(len(rows)), (own > 0).argmax(axis=1)]
    return [(rows[first == i], *x) for x, i in numbers.items() if x]
