"""4ft-Synt: items of knowledge that would account for the rules that are still new."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import comb, prod
from typing import NamedTuple, cast

import numpy as np

from fourfold.grammar.arithmetic import derivation, readings
from fourfold.grammar.formulas import Influence, Item, Side, attributes_of
from fourfold.grammar.judgements import Check, Suggestion, Verdict
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.filtering.filter import consequences_of
from fourfold.kb.knowledge.items import ItemIndex
from fourfold.kb.ranking import ROW
from fourfold.miners.links.search import LinkMap, Pair
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.literals import LiteralEntry
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import directions
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, distinct_rows, grouped
from fourfold.runtime.memo import remember

MOST_LINKS = 100
"""So many of the strongest links get a suggestion. No expert checks more at one sitting."""


NOT_TRIED = f"Suggestions are about {MOST_LINKS} links at most. Accept some to see more."


class _Link(NamedTuple):
    """The sides of a candidate item, and whether there is a reason for their order."""

    cause: Side
    effect: Side
    is_directed: bool


def rules_by_pair(rules: RuleSet, is_long_too: bool = False) -> dict[Pair, Codes]:
    """The rules that link each two attributes, with the strongest rule and pair first.

    They have two attributes. With ``is_long_too``, a pair without any gets those of more.
    """
    return remember(rules, ("pairs", is_long_too), lambda: _by_pair(rules, is_long_too))


def _by_pair(rules: RuleSet, is_long_too: bool) -> dict[Pair, Codes]:
    a, b, c, d = rules.counts.T.astype(np.float64)
    strengths = (a * d - b * c) ** 2 / ((a + b) * (c + d) * (a + c) * (b + d)).clip(1)
    rows, (causes, effects, _) = np.argsort(-strengths, kind="stable"), rules.cedents
    names, is_short = [x.name for x in rules.literals.schema], rules.lengths[rows] == 2
    found: dict[Pair, Codes] = {}
    for own in (rows[is_short], rows[~is_short])[: 1 + is_long_too]:
        which, places = np.nonzero(causes[own] >= 0)
        ends = np.column_stack([causes[own[which], places], effects[own[which], 0]])
        ends = np.sort(rules.literals.attribute[ends])
        for same in (
            sorted(grouped(distinct_rows(ends)[1]), key=lambda x: x[0]) if len(ends) else ()
        ):
            x, y = sorted(names[i] for i in ends[same[0]])
            found.setdefault((x, y), own[which[same]])
    return found


def suggest(
    rules: RuleSet, groups: Codes, links: LinkMap, checks: Sequence[Check], targets: Collection[str]
) -> list[Suggestion]:
    """Items on the direct links, and on the definitions, that would set some rules aside.

    The rules are the new ones, and ``groups`` has the group of each. The items that set aside most
    come first.
    """
    by_pair = rules_by_pair(rules, bool(targets))
    signs = {(x.name, y): 0 for x in links.definitions if len(x.by) < 2 for y in x.names[1:]}
    signs |= {x.names: x.sign for x in links.links}
    signs = {key: sign for x, sign in signs.items() if (key := (min(x), max(x))) in by_pair}
    if len(signs) > MOST_LINKS:
        progress.log.warning(NOT_TRIED)
    selection, found = _Selection(rules, groups, checks, targets), list[Suggestion]()
    for pair, sign in islice(signs.items(), MOST_LINKS):
        found += selection.on(pair, by_pair[pair], sign)
    return sorted(found, key=lambda x: -x.explains)


class _Selection:
    """Makes items for one link after another. Those on a target allow for the ones before."""

    def __init__(
        self, rules: RuleSet, groups: Codes, checks: Sequence[Check], targets: Collection[str]
    ) -> None:
        self._rules, self._groups, self._targets = rules, groups, targets
        self._counter, self._schema = rules.table.derived(RuleCounter), rules.table.schema
        self._known = ItemIndex(x.item for x in checks)
        tested = (x.item.formula for x in checks if x.verdict is not Verdict.NOT_TESTED)
        plain = (x for x in tested if isinstance(x, Influence) and not x.condition)
        self._tried = {self._key(x.cause, x.effect) for x in plain}
        subjects = {self._subject(x.formula) for x in rules.literals.entries}
        self._family = Family(comb(len(subjects), 2))

    def on(self, pair: Pair, rows: Codes, sign: int) -> Iterator[Suggestion]:
        """An item for a pair's strongest rule, and a few more for those that are then left.

        A trend is not suggested if the link has the other ``sign`` beside its neighbours.
        """
        for _ in range(ROW):
            if not (link := next(self._untried(pair, rows), None)):
                return
            if not (check := self._supported(link)) or sign * self._direction(check) < 0:
                continue
            if (is_known := consequences_of(check, self._rules.take(rows))).any():
                groups = len(np.unique(self._groups[rows[is_known]]))
                yield Suggestion(check, int(is_known.sum()), groups, link.is_directed)
                rows = rows[~is_known]
                self._known = (
                    ItemIndex([*self._known, check.item]) if self._targets else self._known
                )

    def _untried(self, pair: Pair, rows: Codes) -> Iterator[_Link]:
        """The links in some rules, each marked as tried when it is given out."""
        entries = self._rules.literals.entries
        for row in np.hstack([x[rows] for x in self._rules.cedents[:2]]).tolist():
            x, y, *_ = (entries[i] for i in row if i >= 0 and entries[i].attribute.name in pair)
            link = _cause_and_effect(x, y, self._targets)
            if (key := self._key(link.cause, link.effect)) not in self._tried:
                self._tried.add(key)
                yield link

    def _supported(self, link: _Link) -> Check | None:
        """The item on a link, of either sign, that the data supports given the known causes.

        Without a direction, either side may be the effect. The links of a default rule have passed
        the corrected test already, so there it is enough that the data is consistent with the item.
        """
        cause, effect, is_directed = link
        may_turn = (
            self._known and not is_directed and isinstance(cause, str) == isinstance(effect, str)
        )
        for x, y in [(cause, effect), (effect, cause)][: 1 + bool(may_turn)]:
            check = verdicts.check(Item(Influence(x, y, 1)), self._counter, known=self._known)
            if check.verdict.is_against:
                check = verdicts.check(Item(Influence(x, y, -1)), self._counter, known=self._known)
            if check.verdict.is_for and (
                not self._rules.quantifier or self._family.passes(check.p_value)
            ):
                return replace(check, p_adjusted=float(self._family.adjusted(check.p_value)))
        return None

    def _direction(self, check: Check) -> int:
        """The sign of an item as a trend between two ordered attributes, or 0."""
        item = cast(Influence, check.item.formula)
        ends = (directions(x, self._rules.table) for x in (item.cause, item.effect))
        return item.sign * prod(x[0][1] * isinstance(x[0][0], str) if x else 0 for x in ends)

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
