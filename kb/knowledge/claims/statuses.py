"""What the knowledge makes of a histogram, a trend under a condition, or a change."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fourfold.grammar.attributes import members, span
from fourfold.grammar.claims import Histogram
from fourfold.grammar.formulas import Boolean, Claim, Influence, Item, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import TRUE
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import Fit, Side, Term, model_of, terms_of
from fourfold.kb.knowledge.overlaps import lies_within
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.statistics.changes import directions
from fourfold.runtime.arrays import Floats

NEW = Explanation(Step.UNEXPLAINED)

_MOST_FITS = 12
_LEFT, _ERRORS, _CONTRIBUTES = 1 / 3, 3, 0.15
"""The model accounts for a histogram if it leaves no more than such a share of its departure, or
so many standard errors. It then names the items that contribute such a share."""


class Judge:
    """Holds formulas against the items of knowledge, in one table."""

    def __init__(self, items: Sequence[Item], counter: RuleCounter) -> None:
        self.items, self.counter, self.table = ItemIndex.of(items), counter, counter.table
        self._terms = cache(lambda outcome: terms_of(outcome, self.items, self.table))
        self._fits = cache(self._fits_of)

    def declared(self, formula: Claim | Influence, effect: Side) -> Explanation | None:
        """By an item that is the formula itself, or by ``related``, ``unrelated``, ``dismiss``."""
        names, effects = set(attributes_of(*sides(formula))), set(attributes_of(effect))
        found = []
        for item in self.items.about(names):
            own = item.formula
            is_same = (replace(own, criteria=()) if isinstance(own, Claim) else own) == formula
            if (
                step := Step.MEMBERSHIP
                if is_same
                else declared_step(item, names - effects, effects)
            ):
                found.append(Explanation(step, (item,)))
        return min(found, key=lambda x: list(Step).index(x.step), default=None)

    def by_direction(
        self,
        sides: tuple[Side, Side],
        condition: Boolean | None,
        lean: Callable[[Side], float],
        is_exception: bool,
    ) -> Explanation:
        """By the items on a cause and an effect. ``lean`` is how a side goes with that effect.

        If a finding ``is_exception``, it says that the other rows are otherwise. An item without
        a condition does not say that.
        """
        names = set(attributes_of(sides[0]))
        own = [x for x in self._terms(sides[1]) if x.sign and set(attributes_of(x.side)) <= names]
        leans = {
            x: x.sign * lean(x.side)
            for x in own
            if lies_within(condition, x.condition, self.counter)
        }
        agreeing = [x for x in leans if leans[x] > 0 and (x.condition or not is_exception)]
        if agreeing:
            is_same = any(getattr(x.item.formula, "condition", None) == condition for x in agreeing)
            return _by(Step.MEMBERSHIP if is_same else Step.MODEL, agreeing)
        return _by(Step.OPPOSITION, (x for x in leans if leans[x] < 0))

    def by_model(self, claim: Histogram) -> Explanation:
        """By what the items together lead one to expect of each category, or cut."""
        fits, observed, left = self._fits(claim.attribute)
        if not fits or not claim.condition:
            return NEW
        rows = np.flatnonzero((self.table.truth(claim.condition) == TRUE) & ~np.isnan(left[:, 0]))
        weights = self.table.row_weights[rows]
        if not (total := weights.sum()):
            return NEW
        gaps, rests = weights @ observed[rows] / total, weights @ left[rows] / total
        lead = int(np.abs(gaps).argmax())
        fit, gap = fits[lead], gaps[lead]
        errors = np.sqrt(weights @ (left[rows] - rests) ** 2) / total
        is_left = (np.abs(rests) > np.maximum(_LEFT * abs(gap), _ERRORS * errors)).any()
        if is_left or abs(rests[lead]) >= abs(gap) / 2:
            return self._opposing(claim.condition, fit.terms, gap)
        shares = np.sign(gap) * (fit.parts[:, rows] @ weights)
        enough = shares >= max(1e-9, _CONTRIBUTES * shares.clip(0).sum())
        return _by(Step.MODEL, (x for x, y in zip(fit.terms, enough, strict=True) if y))

    def _opposing(self, condition: Boolean, terms: Sequence[Term], gap: float) -> Explanation:
        names, model = attributes_of(condition), model_of(self.table)
        if len(names) > 1 or not directions(condition, self.table):
            return NEW
        own = (x for x in terms if attributes_of(x.side) == names and not x.condition)
        leans = {x: x.sign * gap * model.correlation(condition, x.side) for x in own}
        return _by(Step.OPPOSITION, (x for x in leans if leans[x] < 0))

    def _fits_of(self, name: str) -> tuple[list[Fit], Floats, Floats]:
        """The fits of an attribute's cuts or labels, their departures and what is left of those."""
        attribute, rows = self.table.schema[name], self.table.frequencies(name)
        present = list(members(self.table.present(name)))
        masks = [1 << i for i in sorted(present, key=lambda i: -rows[i])[:_MOST_FITS]]
        if attribute.graded and len(present) > 1:
            masks = [
                span(present[1 + i], attribute.size) for i in evenly(len(present) - 1, _MOST_FITS)
            ]
        outcomes = list(map(attribute.literal, masks)) if len(present) > 1 else []
        if not any(map(self._terms, outcomes)):
            return [], np.empty(0), np.empty(0)
        fits = [model_of(self.table).fit(x, self._terms(x)) for x in outcomes]
        observed = np.column_stack([x.observed for x in fits])
        usual = self.table.row_weights @ np.nan_to_num(observed) / rows.sum()
        return fits, observed - usual, observed - np.column_stack([x.expected for x in fits])


def _by(step: Step, terms: Iterable[Term]) -> Explanation:
    items = tuple(dict.fromkeys(x.item for x in terms))
    return Explanation(step, items) if items else NEW
