"""A finding's strength from edition to edition, and when it began to weaken."""

from collections.abc import Sequence

import numpy as np

from fourfold.grammar.conventions import MOSTLY
from fourfold.kb.editions.comparison import CLEAR, Measured
from fourfold.ontology.editions import HistoryPoint

_MOST_EDITIONS = 24
"""Two years of monthly editions. Older figures are in the editions that counted them."""


def up_to(found: Measured | None, edition: int) -> list[HistoryPoint]:
    """A finding's history up to its own edition. One of a first edition states none."""
    if found is None:
        return []
    return HistoryPoint.all_in(found.finding.history) or extended([], found, edition, False)


def extended(
    history: Sequence[HistoryPoint], now: Measured, edition: int, is_undecided: bool
) -> list[HistoryPoint]:
    """A history with the present strength, if the finding was counted now."""
    kept = [x for x in history if x.edition > edition - _MOST_EDITIONS]
    if now.strength is None or not now.error or now.finding.counted_in:
        return kept
    return [*kept, HistoryPoint(edition, now.strength, now.error, is_undecided)]


def weaker_since(history: Sequence[HistoryPoint]) -> int | None:
    """The edition in which a fall began that has taken a fifth of the strength, and lasts.

    A step and a steady decline are fitted from each edition on, by weighted least squares. The
    errors grow by the scatter that the best fit leaves.
    """
    if len(history) < 2:
        return None
    editions, strengths, errors, _ = np.array(history).T
    strengths, weights = strengths * np.sign(strengths[0]), errors.clip(0.01) ** -2
    if strengths[-1] > MOSTLY * strengths.max():
        return None
    ramps = (editions - editions[:-1, None]).clip(0)
    shapes = np.concatenate([ramps > 0, ramps / ramps[:, -1:]])
    shapes -= np.average(shapes, axis=1, weights=weights)[:, None]
    sizes, mean = shapes**2 @ weights, np.average(strengths, weights=weights)
    falls = -(shapes @ (weights * strengths)) / sizes
    best = int(np.argmax(falls * np.sqrt(sizes)))
    fitted = mean - falls[best] * shapes[best]
    scatter = max(1, weights @ (strengths - fitted) ** 2 / max(1, len(history) - 2))
    is_clear = falls[best] * np.sqrt(sizes[best] / scatter) >= CLEAR
    is_large = fitted[-1] <= MOSTLY * fitted[0]
    return int(editions[1 + best % len(ramps)]) if is_clear and is_large else None
