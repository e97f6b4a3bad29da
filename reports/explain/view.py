"""The lists of causes as a page shows them, and the picture of a threshold."""

from math import floor, log10
from typing import NamedTuple

from fourfold.grammar.frequencies import amount, percent
from fourfold.ontology.kinds.causes import (
    CauseAnswer,
    CauseFinding,
    CauseListRecord,
    ThresholdCurve,
)


def rules_of(question: CauseAnswer, own: CauseListRecord) -> list[CauseFinding]:
    return [x for x in question.findings.ranked if x.in_list == own]


def explained(cause: CauseFinding) -> float | None:
    """The share of the variance up to a rule. For numbers, the joint cover is the same."""
    return (
        cause.joint_cover
        if cause.in_list and cause.in_list.averaged and cause.explained is None
        else cause.explained
    )


def level(value: float, own: CauseListRecord) -> str:
    """A rate, with a decimal where it is near 0 or 1, or a mean with its unit."""
    if own.averaged:
        return amount(value, own.averaged.unit)
    if not 0.0001 <= (distance := min(value, 1 - value)) < 0.02:
        return percent(value)
    return f"{100 * round(value, 1 - floor(log10(distance))):.10g}%"


class ThresholdPlot(NamedTuple):
    """All positions run from 0 to 1."""

    pieces: list[tuple[bool, list[tuple[float, float]]]]
    """The line between each two thresholds, and whether the rule holds there."""
    thresholds: list[tuple[float, str]]
    ends: list[tuple[float, str]]
    heights: list[tuple[float, str]]


def plot(curve: ThresholdCurve, own: CauseListRecord) -> ThresholdPlot | None:
    """None for a curve that is not one of numbers, as a stranger's report might have."""
    try:
        points = [(float(x), float(y)) for x, y in (z.split(",") for z in curve.points.split())]
        xs, ys = zip(*points, strict=True)
    except ValueError:
        return None
    bounds = [x for x in (curve.literal.above, curve.literal.at_most) if x is not None]
    left, right = min(*xs, *bounds), max(*xs, *bounds)
    low, high = min(ys) if own.averaged else 0, max(ys)

    def across(x: float) -> float:
        return float((x - left) / ((right - left) or 1))

    pieces: list[list[tuple[float, float]]] = [[] for _ in range(len(bounds) + 1)]
    for x, y in points:
        pieces[sum(x > bound for bound in bounds)].append(
            (across(x), (y - low) / ((high - low) or 1))
        )
    inside = int(curve.literal.above is not None)
    far = [x for x in (left, right) if all(abs(across(x) - across(y)) > 0.2 for y in bounds)]
    ticks = [[(across(x), f"{x:,.10g}".replace("-", "−")) for x in xs] for xs in (bounds, far)]
    heights = [(0.0, level(low, own)), (1.0, level(high, own))]
    return ThresholdPlot(
        [(i == inside, x) for i, x in enumerate(pieces)], ticks[0], ticks[1], heights
    )
