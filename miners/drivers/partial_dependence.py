"""Each term's partial dependence, with its confidence band and binned partial residuals."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.inputs.tables.signals import evenly
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Effect, EffectGrid
from fourfold.miners.drivers.terms import Axis, Term, columns_at
from fourfold.miners.statistics.additive import PLOTTED_POINTS, LinkFunction, Ramps
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.samples import PILOT_ROWS
from fourfold.runtime.arrays import Flags, Floats

_SPARSE = 8
"""A point of an interaction with this many times fewer rows than average is an extrapolation."""


class Dot(NamedTuple):
    """The mean and standard deviation of the outcome in one bin, adjusted for the other terms."""

    at: float | str
    mean: float
    deviation: float
    bounds: tuple[float, float]
    """The rows' values are above the one, and at most the other."""
    rows: float


class PartialDependence(NamedTuple):
    effect: Effect
    expected: Floats
    """At each point of the effect, the partial dependence. It is NaN where there are few rows."""
    lower: Floats
    upper: Floats
    """The ends of its 95% confidence interval."""
    if_missing: tuple[float, ...] | None
    """The same three for a missing value, if that has a level of its own."""
    dots: tuple[Dot, ...]
    fewest_rows: int


def partial_dependence(fit: Fit, term: Term, design_effect: float) -> PartialDependence:
    """The partial dependence on a term. That on a pair includes both main effects."""
    sources, sample = [x.source for x in term], fit.sample
    points = [_points(x, fit.link is not LinkFunction.IDENTITY and len(term) == 1) for x in term]
    mains = [x[0] for x in fit.terms if len(x) == 1 < len(term) and x[0].source in sources]
    if finest := max((x for x in mains if x.is_curve), key=lambda x: x.width, default=None):
        across = sources.index(finest.source)
        points[across] = np.union1d(points[across], finest.points)
    shape = tuple(map(len, points))
    values = dict(
        zip(sources, np.array(list(product(*points))).reshape(-1, len(term)).T, strict=True)
    )
    drawn = [x for x in fit.terms if all(y.source in values for y in x)]
    rows = np.zeros((len(fit.design), int(np.prod(shape))))
    for own in drawn:
        rows[fit.places[own]] = columns_at(own, [values[x.source] for x in own])
    heights, slopes = fit.coefficients @ rows, fit.coefficients[fit.places[term]]
    # All other columns stand at their means.
    rows += np.where(rows.any(axis=1), 0, fit.scaled @ fit.roots / (fit.roots @ fit.roots))[:, None]
    scale, sides = (
        Family().critical_z * np.sqrt(fit.dispersion * design_effect),
        np.array([0, -1, 1]),
    )
    margins = scale * np.sqrt(((fit.inverse @ rows) * rows).sum(axis=0).clip(0))
    average = _MeanPrediction(fit, sum(map(fit.part, drawn), np.zeros(len(sample))))
    is_seen = _is_seen(fit, term, points).ravel()
    expected, lower, upper = (
        np.where(is_seen, average(heights + x * margins), np.nan).reshape(shape) for x in sides
    )
    has_gap = len(term) == 1 and term[0].has_gap
    effect = Effect(
        tuple(_grid(x, y, fit) for x, y in zip(term, points, strict=True)),
        (slopes @ columns_at(term, list(values.values()))).reshape(shape),
        float(slopes[-1]) if has_gap else 0.0,
    )
    dots = tuple(_dots(fit, term, average)) if len(term) == 1 else ()
    if_missing = None
    if has_gap:
        last = fit.places[term].stop - 1
        if_missing = tuple(
            average(slopes[-1] + scale * np.sqrt(fit.inverse[last, last]) * sides).tolist()
        )
    fewest = min([*(x.fewest_rows for x in term), *(int(x.rows) for x in dots)])
    return PartialDependence(effect, expected, lower, upper, if_missing, dots, fewest)


class _MeanPrediction:
    """The mean prediction if some terms had a given value in all rows, and the others stayed."""

    def __init__(self, fit: Fit, own: Floats) -> None:
        self._link, rest, weights = fit.link, fit.totals - own, fit.sample.weights
        if fit.link is LinkFunction.LOGIT:
            rows = np.argsort(rest)[evenly(len(rest), PILOT_ROWS)]
            self._rest, self._weights = rest[rows], weights[rows] / weights[rows].sum()
        else:  # Effects add or multiply, so one average row gives the same as all.
            mean = np.average(fit.link.mean(rest), weights=weights)
            self._rest, self._weights = np.array([fit.link.total(mean)]), np.ones(1)

    def __call__(self, heights: Floats) -> Floats:
        return np.asarray(self._link.mean(heights[:, None] + self._rest) @ self._weights)


def _points(axis: Axis, is_bent: bool) -> Floats:
    """The knots, and points between them where the link function bends the straight pieces."""
    if not isinstance(axis.shape, Ramps) or not axis.width:
        return axis.points
    steps = -(-PLOTTED_POINTS // axis.width) if is_bent and not axis.is_stepped else 1
    between = np.linspace(axis.points[:-1], axis.points[1:], steps, endpoint=False).ravel()
    found = np.union1d(np.concatenate([between, axis.points]), axis.shape.knots)
    return np.unique([float(f"{x:.12g}") for x in found])


def _grid(axis: Axis, points: Floats, fit: Fit) -> EffectGrid:
    labels = axis.source.labels(fit.sample.table)
    return EffectGrid(axis.source, [labels[int(x)] for x in points] if labels else points.tolist())


def _is_seen(fit: Fit, term: Term, points: Sequence[Floats]) -> Flags:
    """Whether each point lies within the data. For a pair, rows must lie near both its knots."""
    inside = [(y >= x.points[0]) & (y <= x.points[-1]) for x, y in zip(term, points, strict=True)]
    if len(term) == 1:
        return np.asarray(inside[0])
    near, least = (
        [],
        max(FEWEST, fit.sample.size / np.prod([len(x.points) for x in term]) / _SPARSE),
    )
    for axis, own, is_inside in zip(term, points, inside, strict=True):
        values, edges = fit.sample.values(axis.source), (axis.points[1:] + axis.points[:-1]) / 2
        rows, places = (np.searchsorted(edges, x) if axis.is_curve else x for x in (values, own))
        near.append((rows == places[:, None]) * ~np.isnan(values) * is_inside[:, None])
    return np.asarray((near[0] * fit.sample.weights) @ near[1].T >= least)


def _dots(fit: Fit, term: Term, average: _MeanPrediction) -> list[Dot]:
    """Binned partial residuals. The rows beyond a curve's ends count as at those ends."""
    (axis,), sample, link = term, fit.sample, fit.link
    values, labels = sample.values(axis.source), axis.source.labels(sample.table)
    if labels:
        bounds = [(x - 1, x) for x in axis.points]
    else:
        count = max(axis.width, int(np.clip(np.sqrt(sample.size), 2, PLOTTED_POINTS)))
        finer = sample.axis(axis.source, count) or axis
        edges = [-np.inf, *(finer.points[1:] + finer.points[:-1]) / 2, np.inf]
        bounds = list(pairwise(edges))
    found, part, start = [], fit.part(term), None
    for low, high in bounds:
        low = low if start is None else start
        rows = np.flatnonzero((values > low) & (values <= high))
        weights, start = sample.weights[rows], None
        if weights.sum() < FEWEST:  # They join the next.
            start = low
            continue
        seen, fitted = (
            np.average(x[rows], weights=weights) for x in (sample.outcome, fit.expected)
        )
        spread = np.sqrt(np.average((sample.outcome - fit.expected)[rows] ** 2, weights=weights))
        with np.errstate(divide="ignore"):
            shift = link.total(seen) - link.total(fitted)
        (mean,) = average(np.average(part[rows], weights=weights, keepdims=True) + shift)
        middle = np.average(values[rows].clip(*axis.points[[0, -1]]), weights=weights)
        scale = np.sqrt(mean / fitted) if link is LinkFunction.LOG else 1
        at = labels[int(high)] if labels else float(middle)
        found.append(Dot(at, float(mean), float(spread * scale), (low, high), weights.sum()))
    return found
