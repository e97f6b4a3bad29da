"""4ft-Synt: items of knowledge that would account for the rules that are still new."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from fourfold.grammar.arithmetic import derivation, readings
from fourfold.grammar.formulas import Influence, Item, Side, attributes_of
from fourfold.grammar.judgements import Check, Suggestion, Verdict
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.signals import evenly
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.exceptions import ALL_PAIRS_UP_TO
from fourfold.kb.knowledge.filtering.filter import label_rules
from fourfold.kb.knowledge.filtering.further_items import relabel
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.knowledge.model import FITTED_ROWS, model_of
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.statistics.evidence import term_evidence
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, distinct_rows

_MOST_TRIALS = 30
"""Each trial refits the model. So only this many are made where the new rules link too many pairs
of attributes to try all, and for the rules of more than two attributes."""


class _Link(NamedTuple):
    """The sides of a candidate item, and whether there is a reason for their order."""

    cause: Side
    effect: Side
    is_directed: bool


def suggest(
    rules: RuleSet, groups: Codes, checks: Sequence[Check], targets: Collection[str]
) -> list[Suggestion]:
    """Items to add, by forward selection: each joins the model before the next is chosen.

    The rules are the new ones, and ``groups`` has the group of each. Those of two attributes come
    first. Longer ones may then give trends that show only beside the other causes.
    """
    selection, is_short = _Selection(rules, groups, checks, targets), rules.lengths == 2
    if leaves_pairs_untried(rules):
        told = "Suggestions are about %d of the most closely linked pairs. Accept some to see more."
        progress.log.warning(told, _MOST_TRIALS)
        return list(selection.explain(is_short, _MOST_TRIALS))
    found = list(selection.explain(is_short, len(rules)))
    if found or checks:
        accepted, longer = [x.check for x in found], ~is_short
        longer[longer] = ~label_rules(rules.take(longer), selection.checks, None, accepted).known
        found += selection.explain(longer, _MOST_TRIALS)
    return found


def leaves_pairs_untried(rules: RuleSet) -> bool:
    """Whether some new rules link more pairs of attributes than ``suggest`` tries."""
    pairs = np.column_stack([x[:, 0] for x in rules.cedents[:2]])[rules.lengths == 2]
    linked = len(distinct_rows(np.sort(rules.literals.attribute[pairs]))[0])
    return linked > (_MOST_TRIALS if isinstance(rules.table, BasketTable) else ALL_PAIRS_UP_TO)


class _Selection:
    """The state of the forward selection: the items so far, and the links that were tried."""

    def __init__(
        self, rules: RuleSet, groups: Codes, checks: Sequence[Check], targets: Collection[str]
    ) -> None:
        self._rules, self._groups, self._targets, self.checks = rules, groups, targets, list(checks)
        self._counter, self._schema = rules.table.derived(RuleCounter), rules.table.schema
        self._tried = {self._key(x.cause, x.effect) for x in self._influences}
        subjects = {self._subject(x.formula) for x in rules.literals.entries}
        self._family = Family(comb(len(subjects), 2))
        a, b, c, d = rules.counts.T.astype(np.float64)
        self._strengths = (a * d - b * c) ** 2 / ((a + b) * (c + d) * (a + c) * (b + d)).clip(1)

    def explain(self, chosen: Flags, trials: int) -> Iterator[Suggestion]:
        """Try the strongest link in the chosen rules that are still new, again and again."""
        rows = np.flatnonzero(chosen)
        links = self._untried(rows)
        with progress.task("Looking for knowledge to suggest", len(rows)) as advance:
            while trials and (link := next(links, None)):
                trials -= 1
                if not (check := self._supported(link)) or self._is_indirect(link):
                    continue
                checks = [*self.checks, check]
                reached, labels = relabel(
                    self._rules.take(rows), self.checks, checks, self._counter
                )
                if len(known := reached[labels.known]):
                    groups = len(np.unique(self._groups[rows[known]]))
                    yield Suggestion(check, len(known), groups, link.is_directed)
                    self.checks, rows = checks, np.delete(rows, known)
                    links = self._untried(rows)
                    advance(len(known))

    def _untried(self, rows: Codes) -> Iterator[_Link]:
        """The links in some rules, each marked as tried when it is given out.

        A pair of attributes scores the squared phi coefficient of its best rule in each group. As
        in Chow and Liu's tree, a direct link then comes before the indirect ones that it explains.
        """
        literals, (causes, effects, _) = self._rules.literals, self._rules.cedents
        rows = rows[np.argsort(-self._strengths[rows], kind="stable")]
        which, places = np.nonzero(causes[rows] >= 0)
        rows = rows[which]
        pairs = np.column_stack([causes[rows, places], effects[rows, 0]])
        _, pair = distinct_rows(np.sort(literals.attribute[pairs]))
        _, best = np.unique(distinct_rows(np.column_stack([pair, self._groups[rows]]))[1], True)
        scores = np.bincount(pair[best], self._strengths[rows[best]])
        for x, y in pairs[np.argsort(-scores[pair], kind="stable")]:
            link = _cause_and_effect(literals.entries[x], literals.entries[y], self._targets)
            if (key := self._key(link.cause, link.effect)) not in self._tried:
                self._tried.add(key)
                yield link

    def _supported(self, link: _Link) -> Check | None:
        """The item on a link, of either sign, that the data supports given the known causes.

        Without a direction, either side may be the effect. The links of a default rule have passed
        the corrected test already, so there it is enough that the data is consistent with the item.
        """
        known, (cause, effect, is_directed) = ItemIndex(x.item for x in self.checks), link
        may_turn = not is_directed and isinstance(cause, str) == isinstance(effect, str)
        for x, y in [(cause, effect), (effect, cause)][: 1 + may_turn]:
            check = verdicts.check(Item(Influence(x, y, 1)), self._counter, known=known)
            if check.verdict.is_against:
                check = verdicts.check(Item(Influence(x, y, -1)), self._counter, known=known)
            if check.verdict.is_for and (
                not self._rules.quantifier or self._family.passes(check.p_value)
            ):
                return replace(check, p_adjusted=float(self._family.adjusted(check.p_value)))
        return None

    def _is_indirect(self, link: _Link) -> bool:
        """Whether the sides are conditionally independent given a third that items link to each."""
        table, (x, y, _) = self._rules.table, link
        model, about = model_of(table), (attributes_of(x), attributes_of(y))
        rows, direct = evenly(table.length, FITTED_ROWS), abs(model.correlation(x, y))
        known = {self._key(own.cause, own.effect) for own in self._influences}
        for third in dict.fromkeys(z for own in self._influences for z in (own.cause, own.effect)):
            is_between = all(self._key(z, third) in known for z in (x, y))
            if is_between and all(abs(model.correlation(z, third)) > direct for z in (x, y)):
                ranks, held = model.ranks, model.basis_in(third, None, rows)
                left = term_evidence(
                    table, ranks(y)[rows], ranks(x)[rows], held, about=about, rows=rows
                )
                if left.log_p > self._family.log_level:
                    return True
        return False

    @property
    def _influences(self) -> list[Influence]:
        tested = (x.item.formula for x in self.checks if x.verdict is not Verdict.NOT_TESTED)
        return [x for x in tested if isinstance(x, Influence) and not x.condition]

    def _key(self, *ends: Side) -> frozenset[Hashable]:
        return frozenset(map(self._subject, ends))

    def _subject(self, side: Side) -> Hashable:
        """What a side is about: an attribute along its order, or some labels against the rest."""
        name, *others = attributes_of(side)
        if not others and name in self._schema and self._schema[name].graded:
            return name
        if isinstance(side, str) or not (found := self._schema.as_categories(side)):
            return side
        return name, min(found[1], found[0].everything ^ found[1])


def _place(entry: LiteralEntry, targets: Collection[str]) -> tuple[int, str]:
    """A sort key that puts causes first: times and lags, then others by name, then targets."""
    attribute = entry.attribute
    expression = derivation(attribute.formula)
    is_earlier = attribute.is_time or (
        expression and all(x.is_lagged for x in readings(expression))
    )
    return 1 if attribute.name in targets else -1 if is_earlier else 0, attribute.name.casefold()


def _cause_and_effect(one: LiteralEntry, other: LiteralEntry, targets: Collection[str]) -> _Link:
    """The sides of an item on two literals' attributes.

    The language has no influence of a formula on an attribute. Such a pair is reversed, or the
    attribute is replaced by its high level.
    """

    def side(entry: LiteralEntry) -> Side:
        attribute = entry.attribute
        if attribute.size == 2:
            return attribute.literal(0b10)
        return attribute.name if attribute.graded else attribute.literal(entry.coefficient)

    x, y = sorted((one, other), key=lambda entry: _place(entry, targets))
    cause, effect, is_directed = side(x), side(y), _place(x, targets)[0] < _place(y, targets)[0]
    if isinstance(cause, str) or not isinstance(effect, str):
        return _Link(cause, effect, is_directed)
    if is_directed:
        return _Link(cause, y.attribute.literal(y.attribute.level("high")), True)
    return _Link(effect, cause, False)
