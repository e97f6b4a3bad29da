"""Sites at equal conditions: one additive model of a level, fitted on the sites' published strata.

Each site has an offset, so the causes' effects are fitted within the sites. A site's own excess is
then not put down to the conditions that it happens to have. This is an analysis of covariance.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.ontology.records import CauseMean, Level
from fourfold.runtime.arrays import Codes, Floats

_RANK = 1e-9
"""A direction of the design with less than this share of the greatest variance is not estimable."""


class _Cell(NamedTuple):
    """Some rows of one site. A cause has its mean in them, or else their category of it."""

    site: int
    rows: int
    mean: float
    categories: dict[str, str]
    numbers: dict[str, float]


class Adjustment(NamedTuple):
    """For each site, NaN where it is not known."""

    causes: list[str]
    explained: Floats
    """The part of its gap that its conditions account for."""
    errors: Floats
    """The standard error of its level at equal conditions."""


def adjust(levels: Sequence[Level]) -> Adjustment:
    causes, (explained, errors) = _common_causes(levels), np.full((2, len(levels)), np.nan)
    cells = [x for i, level in enumerate(levels) for x in _cells(i, level, causes)]
    present, sites = np.unique([x.site for x in cells], return_inverse=True)
    if not causes or len(present) < 2:
        return Adjustment([], explained, errors)
    rows, means = np.array([(x.rows, x.mean) for x in cells]).T
    design = np.column_stack([*(x for own in causes for x in _columns(own, cells, sites)), means])
    totals = np.bincount(sites, rows)
    at_sites = np.array([np.bincount(sites, rows * x) / totals for x in design.T]).T
    within = (design - at_sites[sites]) * np.sqrt(rows)[:, None]
    gram = within[:, :-1].T @ within[:, :-1]
    inverse = np.linalg.pinv(gram, _RANK, hermitian=True)
    effects = inverse @ within[:, :-1].T @ within[:, -1]
    # A site whose conditions vary in no site, such as a product of its own, cannot be placed.
    apart = at_sites[:, :-1] - at_sites[np.argmax(np.bincount(sites)), :-1]
    is_placed = np.abs(apart - apart @ inverse @ gram).max(axis=1, initial=0) < _RANK**0.5
    if is_placed.sum() < 2:
        return Adjustment([], explained, errors)
    at_sites, own = at_sites[is_placed], [levels[i] for i in present[is_placed]]
    weights = np.array([x.rows for x in own])
    expected = np.array([x.mean for x in own]) - (at_sites[:, -1] - at_sites[:, :-1] @ effects)
    explained[present[is_placed]] = expected - np.average(expected, weights=weights)
    misfit = within[:, -1] - within[:, :-1] @ effects
    spare = max(1, len(cells) - len(present) - round(float(np.trace(inverse @ gram))))
    apart = at_sites[:, :-1] - np.average(at_sites[:, :-1], 0, weights)
    of_model = ((apart @ inverse) * apart).sum(axis=1) * (misfit @ misfit) / spare
    is_divided = np.bincount(sites, [bool(x.categories) for x in cells])[is_placed] > 0
    given = [x.error_given_causes or x.error for x in own]
    of_rows = np.where(is_divided, given, [x.error for x in own]) ** 2
    errors[present[is_placed]] = np.sqrt(of_rows * weights / totals[is_placed] + of_model.clip(0))
    return Adjustment(causes, explained, errors)


@lru_cache(2**12)
def _cause(condition: str) -> str:
    try:
        return attributes_of(parse_boolean(condition))[0]
    except FourfoldError:
        return condition


def _common_causes(levels: Sequence[Level]) -> list[str]:
    divided = [x.strata[0].conditions for x in levels if x.strata]
    uses = Counter(_cause(x) for own in divided for x in own)
    return sorted(name for name, sites in uses.items() if sites >= MOSTLY * len(divided))


def _cells(site: int, level: Level, causes: Sequence[str]) -> list[_Cell]:
    """A site's strata. If they hold under half of its rows, all rows are one at their means."""

    def numbers(means: Sequence[CauseMean]) -> dict[str, float]:
        return {x.attribute.name: x.mean for x in means}

    found = [
        _Cell(site, x.rows, x.mean, {_cause(y): y for y in x.conditions}, numbers(x.cause_means))
        for x in level.strata
    ]
    found = [x for x in found if x.rows and x.categories.keys() >= set(causes)]
    if 2 * sum(x.rows for x in found) >= level.rows:
        return found
    whole = _Cell(site, level.rows, level.mean, {}, numbers(level.cause_means))
    return [whole] * (whole.numbers.keys() >= set(causes))


def _columns(cause: str, cells: Sequence[_Cell], sites: Codes) -> list[Floats]:
    """A linear spline on a cause's means, which goes straight on beyond them, or else dummies."""
    labels = np.array([x.categories.get(cause, "") for x in cells])
    if not all(cause in x.numbers for x in cells):
        return [1.0 * (labels == x) for x in np.unique(labels)]
    values, inner = np.array([x.numbers[cause] for x in cells]), []
    values = (values - values.mean()) / (values.std() or 1)
    # The knots lie at the sites' inner bins, so that every piece is seen within some site.
    for own in (sites == i for i in range(sites.max() + 1)):
        inner.append(sorted(values[own & (labels == x)].mean() for x in set(labels[own]))[1:-1])
    count = max(map(len, inner))
    knots = [np.quantile(np.concatenate(inner), (i + 0.5) / count) for i in range(count)]
    columns, rows = (
        [values, *((values - x).clip(0) for x in knots)],
        np.array([x.rows for x in cells]),
    )
    # A site that is known only by its mean is taken to spread around that as the others do.
    is_whole = labels == ""
    spread = (values - (np.bincount(sites, rows * values) / np.bincount(sites, rows))[sites])[
        ~is_whole
    ]
    for column, knot in zip(columns[1:], knots, strict=True):
        beyond = (values[is_whole, None] + spread - knot).clip(0)
        column[is_whole] = beyond @ rows[~is_whole] / rows[~is_whole].sum()
    return columns
