"""The test of whether the model of the knowledge expects what some groups of rows show.

A group is a conjunction, written as a row of formulas' positions with -1 for none.
"""

from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Item
from fourfold.kb.knowledge.model import KnowledgeFit
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.sums import Interleaved, RowSums
from fourfold.runtime.arrays import Codes, Flags, Floats, distinct_rows

_SLIGHT = 0.25
"""A residual shift of fewer standard deviations is a small effect, by Cohen's convention."""
_ERRORS = 3.0
"""A shift within so many standard errors is noise, as on a Shewhart chart. Hundreds of groups are
tested, so some would exceed two."""
_WORTH_NAMING = 0.1
"""An explanation names the items that contribute this share of what the chief one does. Without a
floor it would name every item on the outcome."""


class Moments(NamedTuple):
    """For each of some groups, its rows and its means."""

    rows: Floats
    observed: Floats
    residual: Floats
    variance: Floats
    """Of the residuals. For a label, it is that which the model predicts."""


class Residuals:
    """The residuals of one fit, summed over groups of rows."""

    def __init__(self, fit: KnowledgeFit, sums: RowSums, weights: Floats) -> None:
        left = fit.observed - fit.expected
        self._fit, self._sums, self._weights = fit, sums, np.where(np.isnan(left), 0, weights)
        squares = fit.expected * (1 - fit.expected) if fit.is_label else left**2
        _, values, _, spread = series = self._weighted([fit.observed, left, squares])
        self._series, total = Interleaved(series), max(1, self._weights.sum())
        spread_of_values = values @ np.nan_to_num(fit.observed) - values.sum() ** 2 / total
        self._deviations = np.sqrt(np.array([spread_of_values, spread.sum()]).clip(0) / total)

    def within(self, groups: Codes) -> Moments:
        rows, observed, residual, squares = self._means(groups, self._series).T
        variance = squares if self._fit.is_label else (squares - residual**2).clip(0)
        return Moments(rows, observed, residual, variance)

    def is_slight(
        self,
        shift: Floats,
        inside: Moments,
        is_strict: Flags | bool = False,
        design_effects: Floats | float = 1.0,
    ) -> Flags:
        """Whether each group's residual shift is too small to matter, or no more than noise.

        The strict tolerance is for a group with an attribute that the knowledge does not mention.
        It is relative to the residuals, and autocorrelation does not widen it.
        """
        errors = np.sqrt(inside.variance / inside.rows * np.where(is_strict, 1, design_effects))
        least = self._least_shift(inside.observed - inside.residual, is_strict)
        return np.asarray(shift <= np.maximum(least, _ERRORS * errors) + 1e-9)

    def adds_news(self, inside: Moments, wider: Moments, signs: Codes) -> Flags:
        """Whether each group differs from a wider one, mostly in a way that is not predicted."""
        observed, residual = shifts(inside, wider, signs)
        is_real = residual > _ERRORS * np.sqrt(inside.variance / inside.rows)
        return np.asarray(is_real & ~is_foreseen(observed, residual))

    def has_synergy(
        self, groups: Codes, places: tuple[int, int], signs: Codes, design_effects: Floats
    ) -> Flags:
        """Whether two of each group's formulas have an interaction that the model lacks.

        An additive fit absorbs much of an interaction, so the group's own residual understates it.
        The difference in differences of the residuals estimates all of it; for a label, in log
        odds.
        """
        parts = np.repeat(groups[None], 4, axis=0)
        parts[[1, 3], :, places[0]] = parts[[2, 3], :, places[1]] = -1
        sums = self._sums(parts.reshape(-1, groups.shape[1]), self._series)
        both, one, other, every = sums.reshape(4, len(groups), -1)
        cells = np.array([both, one - both, other - both, every - one - other + both])
        rows, observed, residual, squares = np.moveaxis(cells, 2, 0)
        information = (squares if self._fit.is_label else rows).clip(1e-9)
        means = residual / information
        shift = signs * (means[0] - means[1] - means[2] + means[3])
        errors = np.sqrt((1 / information).sum(axis=0) * design_effects)
        level = observed[0] / rows[0].clip(1)
        if self._fit.is_label:
            apart = level / (level + (1 - level) * np.exp((signs * shift).clip(-30, 30)))
            matters = np.abs(level - apart) > self._least_shift(apart, False)
        else:
            errors, matters = errors * self._deviations[1], shift > self._least_shift(level, False)
        return np.asarray(matters & (shift > _ERRORS * errors))

    def reasons(
        self, groups: Codes, baselines: Codes, signs: Codes
    ) -> tuple[list[tuple[Item, ...]], Codes]:
        """Sets of items, and for each group the set that does most to predict its shift."""
        terms, places = self._fit.terms, dict[bytes, int]()
        # Several items on one side have the same part, and so have all that get no weight.
        which = np.array([places.setdefault(x.tobytes(), len(places)) for x in self._fit.parts])
        series = Interleaved(self._weighted(list(map(np.frombuffer, places))))
        inside, outside = np.split(self._means(np.vstack([groups, baselines]), series), 2)
        parts = (inside - outside)[:, 1 + which]
        parts *= signs[:, None]
        chief = parts.max(axis=1, keepdims=True)
        main = parts >= np.minimum(chief, _WORTH_NAMING * chief)
        distinct, which = distinct_rows(main.astype(np.int32))
        named = (dict.fromkeys(terms[i].item for i in np.flatnonzero(x).tolist()) for x in distinct)
        return list(map(tuple, named)), which

    def _least_shift(self, expected: Floats, is_strict: Flags | bool) -> Floats:
        """The smallest residual shift that is reported."""
        if not self._fit.is_label:
            return np.asarray(_SLIGHT * np.where(is_strict, *self._deviations[::-1]))
        rarer = np.minimum(expected, 1 - expected).clip(0)
        return np.asarray(least_gain(rarer) / np.where(is_strict, 2, 1))

    def _weighted(self, series: list[Floats]) -> list[Floats]:
        is_counted = self._weights > 0
        return [self._weights, *(np.where(is_counted, x, 0) * self._weights for x in series)]

    def _means(self, groups: Codes, series: Interleaved) -> Floats:
        """Each group's rows, followed by its means of some weighted series."""
        sums = self._sums(groups, series)
        rows = sums[:, :1].clip(1)
        return np.hstack([rows, sums[:, 1:] / rows])


def shifts(inside: Moments, baseline: Moments, signs: Codes) -> tuple[Floats, Floats]:
    """How far each group lies from its baseline in some direction: as observed, and as residual."""
    observed, residual = inside.observed - baseline.observed, inside.residual - baseline.residual
    return signs * observed, signs * residual


def is_foreseen(observed: Floats, residual: Floats) -> Flags:
    """Whether the model predicts at least as much of each observed shift as it leaves."""
    return np.asarray((observed > 0) & (observed - residual >= residual))
