"""What a fit says of each term: its effect, its share, and a curve in the outcome's units."""

from collections.abc import Sequence
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from fourfold.inputs.tables.signals import evenly
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Effect, Grid
from fourfold.miners.drivers.terms import FEWEST_ROWS, Axis, Term, columns_at
from fourfold.miners.statistics.additive import Link, Ramps
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Flags, Floats

_SMOOTH = 12
"""A curve that a link bends is stated at so many points at least."""
_AVERAGED_ROWS = 2**10
_MOST_DOTS = 16


class Dot(NamedTuple):
    """Some rows' mean outcome and its deviation, had the other terms been as in all rows."""

    at: float | str
    mean: float
    deviation: float
    bounds: tuple[float, float]
    """The rows' values are above the one, and at most the other."""
    rows: float


class Portrait(NamedTuple):
    effect: Effect
    expected: Floats
    """At each point of the effect, the partial dependence. It is NaN where there are few rows."""
    lower: Floats
    upper: Floats
    """The ends of its 95% confidence interval."""
    if_missing: float | None
    """The partial dependence where the cell is missing, if that has a level."""
    dots: tuple[Dot, ...]
    fewest_rows: int


def portrait(fit: Fit, term: Term, design_effect: float) -> Portrait:
    """A pair is drawn together with the terms on either of its sources."""
    sources, sample = [x.source for x in term], fit.sample
    points = [_points(x, fit.link is not Link.IDENTITY and len(term) == 1) for x in term]
    shape = tuple(map(len, points))
    values = dict(zip(sources, np.array(list(product(*points))).reshape(-1, len(term)).T, strict=True))
    drawn = [x for x in fit.terms if all(y.source in values for y in x)]
    rows = np.zeros((len(fit.design), int(np.prod(shape))))
    for own in drawn:
        rows[fit.places[own]] = columns_at(own, [values[x.source] for x in own])
    heights, slopes = fit.coefficients @ rows, fit.coefficients[fit.places[term]]
    # The mean outcome is known far better than the terms, unless the link bends it.
    rows += np.where(rows.any(axis=1), 0, fit.scaled @ fit.roots / (fit.roots @ fit.roots))[:, None]
    variances = ((fit.inverse @ rows) * rows).sum(axis=0) * fit.dispersion * design_effect
    margins = Family().critical_z * np.sqrt(variances.clip(0))
    average = _Average(fit, sum(map(fit.part, drawn), np.zeros(len(sample))))
    is_seen = _is_seen(fit, term, points).ravel()
    expected, lower, upper = (
        np.where(is_seen, average(heights + x * margins), np.nan).reshape(shape) for x in (0, -1, 1)
    )
    has_gap = len(term) == 1 and term[0].has_gap
    effect = Effect(
        tuple(_grid(x, y, fit) for x, y in zip(term, points, strict=True)),
        (slopes @ columns_at(term, list(values.values()))).reshape(shape),
        float(slopes[-1]) if has_gap else 0.0,
    )
    dots = tuple(_dots(fit, term, average)) if len(term) == 1 else ()
    if_missing = float(average(slopes[-1:])[0]) if has_gap else None
    fewest = min([*(x.fewest_rows for x in term), *(int(x.rows) for x in dots)])
    return Portrait(effect, expected, lower, upper, if_missing, dots, fewest)


class _Average:
    """The mean outcome if some terms added as much in every row, and the others stayed."""

    def __init__(self, fit: Fit, own: Floats) -> None:
        is_hit = fit.sample.weights != fit.sample.weights[0]
        rows = evenly(len(own), len(own) if is_hit.any() else 4 * _AVERAGED_ROWS)
        self._link, rest = fit.link, fit.totals - own
        self._rest, self._weights = rest[rows], fit.sample.weights[rows]
        if fit.link is not Link.LOGIT:  # One row can then stand for all.
            mean = np.average(fit.link.mean(rest), weights=fit.sample.weights)
            self._rest, self._weights = np.array([fit.link.total(mean)]), np.ones(1)

    def __call__(self, heights: Floats) -> Floats:
        each = self._link.mean(heights[:, None] + self._rest)
        return np.asarray(each @ self._weights / self._weights.sum())


def _points(axis: Axis, is_bent: bool) -> Floats:
    if not isinstance(axis.shape, Ramps) or not axis.width:
        return axis.points
    steps = -(-_SMOOTH // axis.width) if is_bent and not axis.is_stepped else 1
    between = np.linspace(axis.points[:-1], axis.points[1:], steps, endpoint=False).ravel()
    found = np.union1d(np.concatenate([between, axis.points]), axis.shape.knots)
    return np.unique([float(f"{x:.12g}") for x in found])


def _grid(axis: Axis, points: Floats, fit: Fit) -> Grid:
    labels = axis.source.labels(fit.sample.table)
    return Grid(axis.source, [labels[int(x)] for x in points] if labels else points.tolist())


def _is_seen(fit: Fit, term: Term, points: Sequence[Floats]) -> Flags:
    """Whether each point lies within the data. One of a pair must be the nearest for some rows."""
    inside = [np.isin(y, x.points) if len(term) > 1 else (y >= x.points[0]) & (y <= x.points[-1])
              for x, y in zip(term, points, strict=True)]
    if len(term) == 1:
        return inside[0]
    near = []
    for axis, own, is_inside in zip(term, points, inside, strict=True):
        values, edges = fit.sample.values(axis.source), (axis.points[1:] + axis.points[:-1]) / 2
        nearest = axis.points[np.searchsorted(edges, values)] if axis.is_curve else values
        near.append((nearest == own[:, None]) * ~np.isnan(values) * is_inside[:, None])
    return np.asarray((near[0] * fit.sample.weights) @ near[1].T >= FEWEST_ROWS)


def _dots(fit: Fit, term: Term, average: _Average) -> list[Dot]:
    """Binned partial residuals. The rows beyond a curve's ends count as at those ends."""
    (axis,), sample, link = term, fit.sample, fit.link
    values, labels = sample.values(axis.source), axis.source.labels(sample.table)
    if labels:
        bounds = [(x - 1, x) for x in axis.points]
    else:
        count = int(np.clip(np.sqrt(sample.size), 2, _MOST_DOTS))
        finer = sample.axis(axis.source, 24 if axis.width > _MOST_DOTS else count) or axis
        edges = [-np.inf, *(finer.points[1:] + finer.points[:-1]) / 2, np.inf]
        bounds = list(zip(edges, edges[1:], strict=False))
    found, part, start = [], fit.part(term), None
    for low, high in bounds:
        low = low if start is None else start
        rows = np.flatnonzero((values > low) & (values <= high))
        weights, start = sample.weights[rows], None
        if weights.sum() < FEWEST_ROWS:  # They join the next.
            start = low
            continue
        seen, fitted = (np.average(x[rows], weights=weights) for x in (sample.outcome, fit.expected))
        spread = np.sqrt(np.average((sample.outcome - fit.expected)[rows] ** 2, weights=weights))
        with np.errstate(divide="ignore"):
            shift = link.total(seen) - link.total(fitted)
        some = evenly(len(rows), 32)
        mean = np.average(average(part[rows[some]] + shift), weights=weights[some])
        middle = np.average(values[rows].clip(*axis.points[[0, -1]]), weights=weights)
        scale = np.sqrt(mean / fitted) if link is Link.LOG else 1
        at = labels[int(high)] if labels else float(middle)
        found.append(Dot(at, float(mean), float(spread * scale), (low, high), weights.sum()))
    return found


def shares(fit: Fit, last: Flags) -> Floats:
    """Each term's part of what a fit explains. Some come ``last``, and get only what they add.

    These are Shapley values, or the measure of Lindeman, Merenda and Gold: a term's gain in R²,
    averaged over all orders. Each term counts as one column, which is what it adds.
    """
    count, weights = len(fit.terms), fit.sample.weights
    columns = np.array([*map(fit.part, fit.terms), fit.expected])
    columns = (columns - (columns @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True).clip(1e-300)
    left = (columns @ columns.T + 1e-9 * np.eye(count + 1))[None]
    for _ in range(count):  # Each sweep doubles the subsets, so bit i of a position is term i.
        swept = left - left[:, :, :1] * left[:, :1] / left[:, :1, :1]
        left = np.concatenate([left, swept])[:, 1:, 1:]
    subsets: Codes = np.arange(2**count)
    bits, found = 1 << np.arange(count), np.zeros(count)
    for i, bit in enumerate(bits.tolist()):
        peers = int(bits[last == last[i]].sum())
        before = int(bits[~last].sum()) * bool(last[i])
        own = subsets[(subsets & ~peers == before) & (subsets & bit == 0)]
        ways = [comb(peers.bit_count() - 1, x) for x in np.bitwise_count(own & peers).tolist()]
        found[i] = ((left[own] - left[own | bit]).ravel() / ways).sum() / peers.bit_count()
    return found.clip(0) / max(1e-300, found.clip(0).sum())
