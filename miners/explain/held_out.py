"""How a list of rules does on the third of the rows that it was not fitted on."""

from collections.abc import Iterator, Sequence
from math import erfc, inf, log, log10, sqrt
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Rule
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.binning import roundest
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.miners.statistics.exact import log_fisher_greater
from fourfold.runtime.arrays import Flags, Floats

_BLOCKS = 24
_TELLING = 10
"""A rule whose rate is below that of all rows must have so many times that of the rest."""
_SLICES, _ROWS_PER_SLICE = 4, 10


class Outcome(NamedTuple):
    """What is to be explained, and what is known of it already, in each row."""

    side: str | Boolean
    """An attribute with numbers, or a formula."""
    observed: Floats
    expected: Floats
    covered: Flags
    """The rows that a rule of the knowledge accounts for."""
    ruled_out: Sequence[str]
    """The attributes that are of no interest as its causes."""
    copies: Sequence[str]
    """The attributes that a near-copy stands for."""

    @property
    def is_label(self) -> bool:
        return not isinstance(self.side, str)


class Curve(NamedTuple):
    """The outcome against one attribute of a rule, where the rest of the rule holds."""

    literal: Literal
    points: list[tuple[float, float]]


class Cause(NamedTuple):
    """One rule of a list. All but the first three fields are of the held-out rows."""

    rule: Rule
    further_hits: int
    further_rows: int
    rows: int
    """Those that no rule above covers."""
    level: float
    """The outcome's rate, or its mean."""
    otherwise: float
    """What that would be without this cause."""
    cover: float
    """The share of the outcome, or of its variance, that the list accounts for so far."""
    rest_rows: int
    rest_level: float
    curves: list[Curve]


class CauseList(NamedTuple):
    side: str | Boolean
    causes: list[Cause]
    features: int
    known_cover: float
    """The share of the outcome, or of its variance, that the knowledge accounts for."""


def held_out_weights(table: Table) -> Floats:
    """How many of each row are held out. Rows that hang together are held out in blocks."""
    weights = table.row_weights
    if not table.orders:
        return np.random.default_rng(0).binomial(weights.astype(np.int64), 1 / 3).astype(np.float64)
    rows, held = table.orders[0].rows, np.zeros(table.length, np.bool_)
    held[rows] = np.arange(len(rows)) * _BLOCKS // len(rows) % 3 == 1
    return np.asarray(weights * held)


def assessed(
    antecedents: Sequence[Boolean], table: Table, outcome: Outcome, held_out: Floats, features: int
) -> CauseList:
    """The list without the rules that the held-out rows do not bear out."""
    known = ~np.isnan(outcome.observed)
    weights = known * table.row_weights
    observed, held = np.nan_to_num(outcome.observed), held_out * known
    left, causes, listed = (
        observed - outcome.expected,
        list[Cause](),
        np.zeros(table.length, np.bool_),
    )
    fitted, unexplained = weights - held, left.copy()

    def mean(values: Floats, counts: Floats) -> float:
        return float(values @ counts / max(1, counts.sum()))

    def cover(covered: Flags, counts: Floats) -> float:
        if outcome.is_label:
            return mean(covered.astype(np.float64), counts * observed)
        spread, rest = (mean((x - mean(x, counts)) ** 2, counts) for x in (observed, unexplained))
        return max(0.0, 1 - rest / spread) if spread else 0.0

    known_cover = cover(outcome.covered, weights)
    for antecedent in antecedents:
        true, is_open = table.truth(antecedent) == TRUE, ~listed & ~outcome.covered
        inside, outside = true & is_open, ~true & is_open
        shift = mean(left, fitted * inside) - mean(left, fitted * outside)
        if not _is_borne_out(
            observed if outcome.is_label else left * np.sign(shift),
            held * inside,
            held * outside,
            outcome.is_label,
        ):
            continue
        is_rarer = mean(observed, fitted * inside) <= mean(observed, fitted * ~outcome.covered)
        if (
            outcome.is_label
            and is_rarer
            and mean(observed, fitted * inside) < _TELLING * mean(observed, fitted * outside)
        ):
            continue
        level, expected = (mean(x, held * inside) for x in (observed, outcome.expected))
        rest, usual = (mean(x, held * outside) for x in (observed, outcome.expected))
        otherwise = (
            min(1.0, expected * rest / max(usual, 1e-12))
            if outcome.is_label
            else expected + rest - usual
        )
        succedent = _succedent(outcome.side, mean(observed, fitted * inside), shift)
        further = weights * (true & ~listed)
        hits = int(further @ (table.truth(succedent) == TRUE))
        curves = list(_curves(antecedent, table, observed, held * is_open))
        listed |= true
        unexplained[is_open] = (
            left[is_open]
            - np.where(true, *(mean(left, fitted * x) for x in (inside, outside)))[is_open]
        )
        causes.append(
            Cause(
                Rule(antecedent, succedent),
                hits,
                int(further.sum()),
                int(held @ inside),
                level,
                otherwise,
                cover(listed | outcome.covered, held),
                int(held @ outside),
                rest,
                curves,
            )
        )
    return CauseList(outcome.side, causes, features, known_cover)


def _is_borne_out(values: Floats, inside: Floats, outside: Floats, is_label: bool) -> bool:
    """Whether the values are higher inside, by Fisher's test or by that of two means."""
    sizes, sums = (
        np.array([inside.sum(), outside.sum()]),
        np.array([values @ inside, values @ outside]),
    )
    if is_label:
        cells = np.column_stack([sums, sizes - sums]).ravel().round().astype(np.int64)
        return bool(log_fisher_greater(*cells)[0] <= log(ALPHA))
    if sizes.min() < 2:
        return False
    means = sums / sizes
    squares = np.array(
        [(values - x) ** 2 @ y for x, y in zip(means, (inside, outside), strict=True)]
    )
    error = sqrt(float((squares / (sizes - 1)).clip(squares.sum() / sizes.sum()) @ (1 / sizes)))
    return erfc((means[0] - means[1]) / max(error, 1e-300) / sqrt(2)) / 2 <= ALPHA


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
        values, rest = (
            table.values(part.attribute),
            [table.truth(x) == TRUE for x in parts if x != part],
        )
        counted, points = np.all([weights > 0, *rest], axis=0), []
        for lower, upper in (
            (-inf, bounds.lower),
            (bounds.lower, bounds.upper),
            (bounds.upper, inf),
        ):
            rows = np.flatnonzero(counted & (values > lower) & (values <= upper))
            rows = rows[np.argsort(values[rows], kind="stable")]
            slices = min(
                _SLICES, int(weights[rows].sum()) // _ROWS_PER_SLICE, len(np.unique(values[rows]))
            )
            for own in np.array_split(rows, slices) if slices else ():
                if weights[own].sum() >= _ROWS_PER_SLICE:
                    points.append(
                        [
                            float(np.average(x[own], weights=weights[own]))
                            for x in (values, observed)
                        ]
                    )
        if len(points) > 2:
            xs, ys = map(_coarsely, zip(*points, strict=True))
            yield Curve(part, list(zip(xs, ys, strict=True)))


def _coarsely(numbers: Sequence[float]) -> list[float]:
    """Numbers to about a hundredth of their range, which is all that a picture shows."""
    spread = max(numbers) - min(numbers) or abs(numbers[0]) or 1
    return [round(x, 2 - round(log10(spread))) for x in numbers]
