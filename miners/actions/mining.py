"""Changes of flexible attributes, their quantifiers, and the search for those that help."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.claims import Action
from fourfold.grammar.errors import unknown
from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Criterion, Kind, Missing, require_share
from fourfold.inputs.tables.table import FALSE, TRUE, UNKNOWN, Table
from fourfold.miners.actions.changes import Changes
from fourfold.miners.actions.settings import ActionSettings
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.conditions.mining import Mined, offered_attributes, search
from fourfold.miners.conditions.subjects import (
    ClassCounts,
    Subject,
    compared,
    ratio,
    scope_of,
    without_argument,
)
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.verifying import encode, verify
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats

_RULES = ("before", "after")
_OF_BOTH = ("difference", "ratio")


class ActionSubject(Subject):
    """Its variants are some changes, and its effects their gains in confidence.

    A class is a stratum, a cell of the flexible attributes, and whether the succedent is false.
    """

    stands_alone, counted = True, ("a", "b", "a2", "b2", "gain")

    def __init__(
        self, table: Table, changes: Changes, succedent: Boolean, strata: Codes | None = None
    ) -> None:
        self._changes, self._succedent, truth = changes, succedent, table.truth(succedent)
        self._strata = 1 if strata is None else int(strata.max(initial=0)) + 1
        cells, count = changes.cells(table), len(changes.truth)
        cells = cells if strata is None else cells + count * strata.astype(np.int32)
        self.classes = np.where(truth == UNKNOWN, -1, 2 * cells + (truth == FALSE))
        self.names = attributes_of(*changes.states[:1], succedent)
        self.size, self.choices = 2 * count * self._strata, len(changes.pairs)
        self.width = self._strata * (len(changes.states) + 3 * self.choices)
        misses, _, hits = table.count(truth, 3)
        # Half of what a rule needs, since a setting is of use even if it helps only a little.
        self.least = least_gain(min(hits, misses) / max(1, hits + misses)) / 2

    def claim(self, variant: int) -> Action:
        before, after = (self._changes.states[i] for i in self._changes.pairs[variant])
        return Action(before, after, self._succedent)

    def effects(self, counts: Counts) -> tuple[Floats, Floats]:
        hits, misses = self._by_state(counts)
        gains, variances = _gains(self._paired(hits), self._paired(hits + misses))
        return np.nan_to_num(gains), variances

    def rows(self, counts: Counts) -> Counts:
        a, b = self._tables(counts)
        return np.asarray(np.minimum(*self._paired(a + b)))

    def magnitudes(self, counts: Counts) -> Floats:
        before, after = self._paired(self._confidences(counts))
        return np.asarray(after - before)

    def meets(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        if criterion.name in _OF_BOTH:
            before, after = self._paired(self._confidences(tally.inside))
            values = after - before if criterion.name == "difference" else ratio(after, before)
            return compared(values, without_argument(criterion))
        rule, own = scope_of(criterion, _RULES)
        before, after = self._paired(self._rules_meet(own, tally))
        return np.asarray({"before": before, "after": after, "": before & after}[rule])

    def columns(self, counts: Counts, variants: Codes) -> dict[str, Any]:
        rows, (before, after) = np.arange(len(counts)), self._changes.pairs[variants].T
        hits, misses = ([x[rows, :, y] for y in (before, after)] for x in self._by_state(counts))
        (a, a2), (b, b2) = np.sum([hits, misses], axis=-1).astype(np.int64)
        names = pl.Series(list(map(show, self._changes.states)), dtype=pl.String)
        adjusted = _gains(hits, [x + y for x, y in zip(hits, misses, strict=True)])[0]
        return {
            "before": names[before],
            "after": names[after],
            "succedent": pl.repeat(show(self._succedent), len(counts), eager=True),
            "a": a,
            "b": b,
            "a2": a2,
            "b2": b2,
            "gain": ratio(a2, a2 + b2) - ratio(a, a + b),
            "adjusted_gain": adjusted if self._strata > 1 else adjusted * np.nan,
        }

    def _rules_meet(self, criterion: Criterion, tally: ClassCounts) -> Flags:
        """By state, whether a term holds of its rule. Base and confidence take any comparison."""
        a, b = self._tables(tally.inside)
        if criterion.name == "base":
            return compared(a, without_argument(criterion))
        if criterion.name == "confidence":
            require_share(criterion.name, criterion.threshold)
            return compared(ratio(a, a + b), without_argument(criterion))
        if criterion.name not in (kinds := [x.spelling for x in Kind]):
            scoped = (f"{x}.confidence" for x in _RULES)
            raise unknown("term", criterion.name, [*_OF_BOTH, *scoped, *kinds])
        terms = encode(parse_quantifier(str(criterion)), Missing.DELETE)
        open_hits, open_misses = self._tables(tally.total - tally.outside(), UNKNOWN)
        hits, misses = tally.total.reshape(-1, 2).sum(axis=0)
        tallies = np.zeros((*a.shape, 2, 3, 3), np.int64)
        tallies[..., 0, TRUE, TRUE], tallies[..., 0, TRUE, FALSE] = a, b
        tallies[..., 0, FALSE, TRUE] = hits - open_hits
        tallies[..., 0, FALSE, FALSE] = misses - open_misses
        return verify(terms, Missing.DELETE, tallies.reshape(-1, 2, 3, 3))[0].reshape(a.shape)

    def _by_state(self, counts: Counts, least: int = TRUE) -> tuple[Floats, Floats]:
        """By condition, stratum and state, the hits and misses of at least that truth value."""
        truth = self._changes.truth
        own, shape = 1.0 * (truth >= least), (len(counts), self._strata, truth.shape[1])
        hits, misses = (
            (counts[:, i::2].reshape(-1, len(truth)) @ own).reshape(shape) for i in (0, 1)
        )
        return hits, misses

    def _tables(self, counts: Counts, least: int = TRUE) -> tuple[Counts, Counts]:
        hits, misses = (x.sum(axis=1).astype(np.int64) for x in self._by_state(counts, least))
        return hits, misses

    def _confidences(self, counts: Counts) -> Floats:
        a, b = self._tables(counts)
        return ratio(a, a + b)

    def _paired(self, by_state: Any) -> tuple[Any, Any]:
        return by_state[..., self._changes.pairs[:, 0]], by_state[..., self._changes.pairs[:, 1]]


def _gains(hits: Sequence[Floats], sizes: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The Mantel-Haenszel risk difference, with Cochran's variance.

    Each argument is a pair, before and after, with the strata along the second axis.
    """
    (a, a2), (rows, rows2) = hits, sizes
    both = (rows + rows2).clip(1)
    weights, share = rows * rows2 / both, (a + a2 + 0.5) / (both + 1)
    total, lead = weights.sum(axis=1), ((a2 * rows - a * rows2) / both).sum(axis=1)
    variances = ratio((weights * share * (1 - share)).sum(axis=1), total**2)
    return ratio(lead, total), np.where(total > 0, variances, np.inf)


class Aim(NamedTuple):
    """A succedent that is wanted, and some changes that may bring it about."""

    succedent: Boolean
    changes: Changes
    strata: Codes | None
    """Each row's stratum of the prognostic score: what the other known causes predict."""


def mine(table: Table, settings: ActionSettings, aims: Sequence[Aim]) -> Mined:
    """The stable parts under which a change meets the quantifier, or may help."""
    flexible = attributes_of(*(x.changes.states[0] for x in aims))
    offered = [] if settings.condition else offered_attributes(table, settings)
    stable = [x for x in offered if is_apart([x.name], flexible, table.schema)]
    subjects = [partial(ActionSubject, table, x.changes, x.succedent, x.strata) for x in aims]
    found = search(table, settings, subjects, stable)
    return found._replace(frame=found.frame.rename({"condition": "stable"}))
