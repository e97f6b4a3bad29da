"""The figures of a list of rules: in the rows that each names, and by cross-validation."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf, log10
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import ROWS_PER_PARAMETER
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Rule
from fourfold.inputs.tables.binning import roundest
from fourfold.inputs.tables.signals import midranks
from fourfold.inputs.tables.table import FALSE, TRUE, Table
from fourfold.miners.explain.baseline import OutcomeToExplain
from fourfold.miners.statistics.additive import PLOTTED_POINTS, left_over
from fourfold.miners.statistics.folds import FOLDS, held_out_folds
from fourfold.runtime.arrays import Codes, Flags, Floats


class Fitted(NamedTuple):
    antecedent: Boolean
    is_confirmed: bool
    """Whether all its literals pass the test that allows for autocorrelation and clustering."""
    covers: Flags
    """By fold, the sampled rows that it covers if its thresholds are fitted without that fold."""


class Curve(NamedTuple):
    """The outcome against one attribute of a rule, where the rest of the rule holds."""

    literal: Literal
    points: list[tuple[float, float]]


class HeldOut(NamedTuple):
    """The cross-validated figures of a rule at its place in a list. A level of no rows is NaN."""

    rows: int
    """Those that no rule above covers."""
    level: float
    otherwise: float
    """What that would be without this cause."""
    rest_rows: int
    rest_level: float
    cover: float
    """The share of a label's rows that the list covers so far. For numbers, as ``explained``."""
    explained: float
    """The share of the variance that it explains so far: R², or Brier's skill score."""


class Cause(NamedTuple):
    rule: Rule
    is_confirmed: bool
    level: float
    """The outcome's rate, or its mean, in all the rows that meet the antecedent."""
    other_level: float
    further_hits: int
    further_rows: int
    held_out: HeldOut
    curves: list[Curve]


class CauseList(NamedTuple):
    side: str | Boolean
    causes: list[Cause]
    features: int
    known_cover: float
    """The share of a label's rows that the knowledge covers, or of the variance of numbers."""


def held_out_weights(table: Table, rows: Codes) -> Floats:
    """By fold, each row's held-out weight. A weighted row is split evenly among the folds."""
    turns = (np.arange(FOLDS)[:, None] - held_out_folds(table)[rows]) % FOLDS
    return np.asarray(np.ceil((table.row_weights[rows] - turns) / FOLDS).clip(0))


def assessed(
    rules: Sequence[Fitted],
    table: Table,
    outcome: OutcomeToExplain,
    rows: Codes,
    features: int,
) -> CauseList:
    """Held-out figures and curves are of the sampled ``rows``, and the others of all."""
    weights = table.row_weights * ~np.isnan(outcome.observed)
    observed, listed = np.nan_to_num(outcome.observed), np.zeros(table.length, np.bool_)
    sampled, causes = np.zeros(table.length), list[Cause]()
    sampled[rows] = weights[rows]
    held_out = _cross_validated([x.covers for x in rules], table, outcome, rows)
    for (antecedent, is_confirmed, _), figures in zip(rules, held_out, strict=True):
        truth = table.truth(antecedent)
        level, other = (_mean(observed, weights * (truth == x)) for x in (TRUE, FALSE))
        other = _mean(observed, weights * (truth != TRUE)) if np.isnan(other) else other
        succedent = _succedent(outcome.side, level, level - other)
        further = weights * ((truth == TRUE) & ~listed)
        counts = int(further @ (table.truth(succedent) == TRUE)), int(further.sum())
        curves = list(_curves(antecedent, table, observed, sampled))
        causes.append(
            Cause(Rule(antecedent, succedent), is_confirmed, level, other, *counts, figures, curves)
        )
        listed |= truth == TRUE
    known_cover = (
        _mean(outcome.covered, weights * observed)
        if outcome.is_label
        else _explained(observed, observed - outcome.expected, weights)
    )
    return CauseList(outcome.side, causes, features, float(np.nan_to_num(known_cover)))


def _cross_validated(
    covers: Sequence[Flags], table: Table, outcome: OutcomeToExplain, rows: Codes
) -> Iterator[HeldOut]:
    """The rules for numbers add up. For a label, a row has the rate of the first that covers it."""
    if not covers:
        return
    held, blocks = held_out_weights(table, rows), list[Floats]()
    observed, expected = outcome.observed[rows], outcome.expected[rows]
    listed = np.tile(outcome.covered[rows], (FOLDS, 1))
    known = (expected - expected.mean())[:, None] / (np.ptp(expected) or 1)
    for true in covers:
        added, listed = true & ~listed, listed | true
        blocks.append((added if outcome.is_label else true).astype(np.float64))
        residuals = [
            left_over([known, *(x[i, :, None] for x in blocks)], observed - observed.mean(), fitted)
            for i, fitted in enumerate(held.sum(axis=0) - held)
        ]
        inside, outside = ((held * x).sum(axis=0) for x in (added, ~listed))
        level, own, rest, usual = (
            _mean(y, x) for x in (inside, outside) for y in (observed, expected)
        )
        explained = _explained(observed, np.array(residuals), held)
        otherwise, cover = own + rest - usual, explained
        if outcome.is_label:
            otherwise = float(np.minimum(1, own * rest / max(usual, 1e-12)))
            cover = _mean(listed, held * observed)
        yield HeldOut(
            int(inside.sum()), level, otherwise, int(outside.sum()), rest, cover, explained
        )


def _mean(values: Floats | Flags, weights: Floats) -> float:
    return float((values * weights).sum() / (weights.sum() or np.nan))


def _explained(observed: Floats, residuals: Floats, weights: Floats) -> float:
    variance = _mean((observed - _mean(observed, weights)) ** 2, weights)
    return max(0.0, 1 - _mean(residuals**2, weights) / variance) if variance else 0.0


def _succedent(side: str | Boolean, level: float, shift: float) -> Boolean:
    """For numbers, a round cut between a group's mean and what that would otherwise be."""
    if not isinstance(side, str):
        return side
    middle, slack = level - shift / 2, abs(shift) / 4
    cut = roundest(middle - slack, middle, middle + slack) if slack else middle
    return Literal(side, Bounds(lower=cut) if shift > 0 else Bounds(upper=cut))


def _curves(
    antecedent: Boolean, table: Table, observed: Floats, weights: Floats
) -> Iterator[Curve]:
    """For each literal on numbers, the means of a few slices on each side of its thresholds."""
    parts = antecedent.operands if isinstance(antecedent, And) else (antecedent,)
    for part in parts:
        if not isinstance(part, Literal) or not isinstance(bounds := part.coefficient, Bounds):
            continue
        rest = np.all([weights > 0, *(table.truth(x) == TRUE for x in parts if x != part)], axis=0)
        values, points = table.values(part.attribute), list[tuple[float, float, float, float]]()
        sides = list(pairwise(sorted({-inf, bounds.lower, bounds.upper, inf})))
        for ends in sides:
            rows = np.flatnonzero(rest & (values > ends[0]) & (values <= ends[1]))
            slices = min(
                PLOTTED_POINTS // len(sides), int(weights[rows].sum()) // ROWS_PER_PARAMETER
            )
            codes = (midranks(values[rows]) * slices).astype(np.int64).clip(max=slices - 1)
            for own in (rows[codes == i] for i in range(slices)):
                if weights[own].sum() >= ROWS_PER_PARAMETER:
                    points.append(
                        (
                            _mean(values[own], weights[own]),
                            _mean(observed[own], weights[own]),
                            *ends,
                        )
                    )
        if len(points) > 2:
            xs, ys, lowers, uppers = np.array(points).T
            xs = np.minimum(_coarsely(xs, lowers), uppers)
            yield Curve(part, list(zip(xs.tolist(), _coarsely(ys).tolist(), strict=True)))


def _coarsely(numbers: Floats, above: Floats | float = -inf) -> Floats:
    """Numbers to about a hundredth of their range, which is all that a picture shows."""
    step = 10.0 ** (round(log10(np.ptp(numbers) or abs(numbers[0]) or 1)) - 2)
    return np.asarray(np.maximum(np.round(numbers / step), np.floor(above / step + 1.5)) * step)
