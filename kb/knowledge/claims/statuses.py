"""The status of a histogram, a conditional trend or an action, given the knowledge."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fourfold.grammar.attributes import members, span
from fourfold.grammar.claims import Histogram
from fourfold.grammar.formulas import Boolean, Claim, Influence, Item, Side, attributes_of, sides
from fourfold.grammar.judgements import Explanation, Step
from fourfold.inputs.tables.signals import evenly
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import KnowledgeFit, Term, model_of, terms_of
from fourfold.kb.knowledge.overlaps import lies_within
from fourfold.kb.knowledge.residuals import Residuals, is_foreseen, shifts
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.sums import RowSums
from fourfold.miners.statistics.links import directions

NEW = Explanation(Step.UNEXPLAINED)

_MOST_FITS = 12
"""So many cuts or labels of a histogram are fitted: its commonest, or evenly spread. Each is a
logistic fit of its own, and this covers deciles and months."""


class Judge:
    """Explains formulas by the items of knowledge, in one table."""

    def __init__(self, items: Sequence[Item], counter: RuleCounter) -> None:
        self.items, self.counter, self.table = ItemIndex.of(items), counter, counter.table
        self._terms = cache(lambda outcome: terms_of(outcome, self.items, self.table))
        self._fits = cache(self._fits_of)

    def declared(self, formula: Claim | Influence, effect: Side) -> Explanation | None:
        """The explanation by the same item, or by ``related``, ``unrelated`` or ``dismiss``."""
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
        """The explanation by the items on a cause and an effect.

        ``lean`` gives the direction in which a side goes with that effect. A finding that
        ``is_exception`` also claims that the other rows differ, which only a conditional item
        explains.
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
        """The explanation by what the model of the knowledge predicts for each category, or cut."""
        fits = self._fits(claim.attribute)
        if not fits or not claim.condition:
            return NEW
        sums, (group, everyone) = RowSums(self.table, [claim.condition]), np.array([[[0]], [[-1]]])
        each = [Residuals(x, sums, self.table.row_weights) for x in fits]
        inside = [x.within(group) for x in each]
        gaps = [
            shifts(y, x.within(everyone), np.array([1])) for x, y in zip(each, inside, strict=True)
        ]
        lead = int(np.argmax([abs(observed) for observed, _ in gaps]))
        (observed, residual), sign = gaps[lead], np.sign(gaps[lead][0]).astype(np.int64)
        rests = (x.is_slight(np.abs(y.residual), y) for x, y in zip(each, inside, strict=True))
        if not is_foreseen(sign * observed, sign * residual) or not all(rests):
            return self._opposing(claim.condition, fits[lead].terms, observed[0])
        return Explanation(Step.MODEL, each[lead].reasons(group, everyone, sign)[0][0])

    def _opposing(self, condition: Boolean, terms: Sequence[Term], gap: float) -> Explanation:
        names, model = attributes_of(condition), model_of(self.table)
        if len(names) > 1 or not directions(condition, self.table):
            return NEW
        own = (x for x in terms if attributes_of(x.side) == names and not x.condition)
        leans = {x: x.sign * gap * model.correlation(condition, x.side) for x in own}
        return _by(Step.OPPOSITION, (x for x in leans if leans[x] < 0))

    def _fits_of(self, name: str) -> list[KnowledgeFit]:
        """The fits of an attribute's cuts or labels, if any item bears on it."""
        attribute, rows = self.table.schema[name], self.table.frequencies(name)
        present = list(members(self.table.present(name)))
        masks = [1 << i for i in sorted(present, key=lambda i: -rows[i])[:_MOST_FITS]]
        if attribute.graded and len(present) > 1:
            masks = [
                span(present[1 + i], attribute.size) for i in evenly(len(present) - 1, _MOST_FITS)
            ]
        outcomes = list(map(attribute.literal, masks)) if len(present) > 1 else []
        if not any(map(self._terms, outcomes)):
            return []
        return [model_of(self.table).fit(x, self._terms(x)) for x in outcomes]


def _by(step: Step, terms: Iterable[Term]) -> Explanation:
    items = tuple(dict.fromkeys(x.item for x in terms))
    return Explanation(step, items) if items else NEW
