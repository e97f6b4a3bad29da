"""The weight-of-evidence classifier: patterns for and against each class, and their sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from math import log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale, span
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, Literal, attributes_of, literals
from fourfold.grammar.quantifiers import FourFold
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.table import Table
from fourfold.miners.hypercells import residuals
from fourfold.miners.hypercells.dependency import SCREEN
from fourfold.miners.hypercells.grid import Axes, CellSpace, Cube
from fourfold.miners.hypercells.residuals import LEAST_EXPECTED, four_fold
from fourfold.miners.hypercells.settings import HypercellSettings
from fourfold.miners.statistics.exact import log_fisher_one_sided
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats

MAX_EVIDENCE = 100_000
"""A bound on time and on a report's size: each pattern is published, and matched with every row."""


class EvidencePattern(NamedTuple):
    """Conditions that form a pattern with a class, and their four-fold table against it."""

    conditions: Boolean
    counts: FourFold
    weight: float


@dataclass(frozen=True)
class ClassModel:
    """One class of the target, with its prior and the patterns for and against it."""

    name: str
    rows: int
    prior: float
    """The log odds of the class before any evidence."""
    clues: tuple[EvidencePattern, ...]
    """The evidence, by falling absolute weight, which is the order in which it is chosen."""


class Decisions(NamedTuple):
    """The classifier's scores on some rows, and the clues behind them."""

    scores: Floats
    """By row and class."""
    chosen: list[list[Codes]]
    """By class and clue, the rows for which it was chosen. Empty unless that was asked for."""

    @property
    def winners(self) -> Codes:
        """Each row's class with the highest score."""
        return np.asarray(self.scores.round(9).argmax(axis=1))


def decide(
    classes: list[ClassModel], rows: int, meets: Callable[[Literal], Flags], explain: bool = False
) -> Decisions:
    """Each class's score: its prior, and the weightiest clues a row meets that share no column."""
    meets, scores, chosen = cache(meets), np.empty((rows, len(classes))), []
    for own, score in zip(classes, scores.T, strict=True):
        names = attributes_of(*(clue.conditions for clue in own.clues))
        free, picks = {name: np.ones(rows, np.bool_) for name in names}, []
        score[:] = own.prior
        for clue in own.clues:
            first, *others = parts = list(literals(clue.conditions))
            fitting = meets(first) & free[first.attribute]
            for part in others:
                fitting &= meets(part) & free[part.attribute]
            picked = np.flatnonzero(fitting)
            score[picked] += clue.weight
            for part in parts:
                free[part.attribute][picked] = False
            if explain:
                picks.append(picked)
        chosen.append(picks)
    return Decisions(scores, chosen)


def class_names(target: Attribute) -> tuple[str, ...]:
    """The names of a target's classes: its labels, or the words of its bins if it has any."""
    return (target.scale is Scale.BINNED and target.words) or target.categories


def fit_classifier(table: Table, question: HypercellSettings) -> dict[int, ClassModel]:
    """The prior and the clues of each class of a question's target, by the class's code.

    A class of fewer than five rows can have no pattern. It is left out, unless all are so small.
    """
    assert question.target
    space, target = CellSpace(table, question, classes=True), table.schema[question.target]
    counts = table.frequencies(target.name)
    least = min(LEAST_EXPECTED, max(1, counts.max(initial=0)))
    if rare := np.count_nonzero((counts > 0) & (counts < least)):
        progress.log.warning(
            "%d of the classes of %r have fewer than five rows, and are never predicted.",
            rare,
            target.name,
        )
    clues: dict[int, list[EvidencePattern]] = {
        i: [] for i in np.flatnonzero(counts >= least).tolist()
    }

    @cache
    def literal(axis: int, start: int, stop: int) -> Boolean:
        return space.grid.attributes[axis].literal(span(start, stop))

    for order in space.orders:
        sets, family = space.sets(order), Family(alpha=question.alpha)
        if question.corrected:
            tried = space.search("Counting evidence", partial(_count_candidates, space), sets)
            family = space.family.times(space.candidates(order, sum(tried)))
        work = partial(_evidence, space, family, question.corrected)
        for axes, found in zip(sets, space.search("Weighing evidence", work, sets), strict=True):
            for (*box, (code, _)), own, weight in zip(*(x.tolist() for x in found), strict=True):
                parts = (literal(axis, *run) for axis, run in zip(axes, box, strict=False))
                clues[code].append(EvidencePattern(canonical(And, parts), FourFold(*own), weight))
            if sum(map(len, clues.values())) > MAX_EVIDENCE:
                raise FourfoldError(
                    f"the classifier has more than {MAX_EVIDENCE:,} patterns. "
                    "Lower the order, or name fewer columns."
                )
    return {
        code: ClassModel(
            class_names(target)[code],
            int(counts[code]),
            _rounded(log(counts[code] / max(0.5, counts.sum() - counts[code]))),
            tuple(sorted(own, key=lambda clue: -abs(clue.weight))),
        )
        for code, own in clues.items()
    }


def _rounded(value: float) -> float:
    """Six decimals, so that a classifier is exactly what its report says, on any machine."""
    return round(value, 6) + 0.0


def _candidates(space: CellSpace, axes: Axes, cube: Cube) -> tuple[Flags, Floats]:
    """Which cells are candidates, and the residual of their conditions against their class."""
    margin, y = space.cells(axes, cube), 1 << len(axes) - 1
    rows, met, members = margin(0), margin(y - 1), margin(y)
    expected, found = residuals.under_independence(margin(-1), rows, [met, members])
    return (expected >= LEAST_EXPECTED) & (rows - met >= LEAST_EXPECTED) & (members < rows), found


def _count_candidates(space: CellSpace, axes: Axes) -> int:
    return int(np.count_nonzero(_candidates(space, axes, space.grid.cube(axes))[0]))


def _evidence(
    space: CellSpace, family: Family, corrected: bool, axes: Axes
) -> tuple[Codes, Codes, Floats]:
    """The boxes, four-fold tables and weights of the patterns on some columns and the target."""
    cube, y = space.grid.cube(axes), 1 << len(axes) - 1
    tried, found = _candidates(space, axes, cube)
    places = np.nonzero(tried & (np.abs(found) > family.critical_z * SCREEN**corrected))
    boxes, signs = space.boxes(axes, places), np.sign(found[places])
    margins = cube.margins(boxes)
    # All conditions against the class, and then each among the rows that meet the others.
    for x in dict.fromkeys([y - 1, *(1 << i for i in range(len(axes) - 1))]) if corrected else ():
        log_p = log_fisher_one_sided(four_fold(margins, x, y, within=(y - 1) ^ x), signs)
        passes = log_p <= family.times(2).log_level
        boxes, signs, margins = boxes[passes], signs[passes], margins[passes]
    counts = four_fold(margins, y - 1, y).astype(np.int64)
    weights = residuals.weight_of_evidence(*counts.T).round(6)
    kept = _ever_chosen(boxes, weights)
    return boxes[kept], counts[kept], weights[kept]


def _ever_chosen(boxes: Codes, weights: Floats) -> Codes:
    """The patterns that can be chosen: those not inside a stronger one on the same columns."""
    waiting, kept = np.argsort(-np.abs(weights), kind="stable"), []
    while len(waiting):
        kept.append(waiting[0])
        others, (starts, stops) = boxes[waiting], boxes[waiting[0]].T
        waiting = waiting[((others[..., 0] < starts) | (others[..., 1] > stops)).any(axis=1)]
    return np.array(kept, np.int64)
