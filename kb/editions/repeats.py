"""Changes that are none, because another finding on the same attributes says the same."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations, product

from fourfold.grammar.judgements import Change
from fourfold.kb.editions.comparison import CLEAR, FACTOR, Measured
from fourfold.kb.editions.news import Changed
from fourfold.kb.knowledge.sameness import Sameness
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.ranking import grouped
from fourfold.ontology.formulas import RulePattern, attributes_in, rule_of
from fourfold.ontology.records import Finding

ENDED = Change.GONE, Change.REVERSED, Change.NOT_TESTED


class Repeats:
    """The findings of an edition, whichever question they answer."""

    def __init__(self, changes: Sequence[Changed], sameness: Sameness) -> None:
        claims = [x for x in changes if x.now.finding.subject]
        self._lasting = _by_theme(x.now for x in claims if x.then and x.change not in ENDED)
        self._found = _by_theme(x.now for x in claims if x.now.finding.rank)
        self._linked = {frozenset(y) for x in self._lasting for y in combinations(x, 2)}
        self._sameness, self._rule = sameness, cache(rule_of)

    def taken_from(self, changes: Iterable[Changed]) -> list[Changed]:
        """One table's changes, in which a finding is not new if an earlier one says the same.

        One that has faded does not lead if its link is as strong as ever in another range.
        """
        first, found = dict[int, Changed](), []
        for x in changes:
            own = x.now.finding
            if not x.then and own.is_decided_on and self._is_old(own, first.get(own.group)):
                x = x._replace(change=Change.HOLDS)
            elif x.then and x.leads and x.change in (Change.GONE, Change.WEAKER):
                x = x._replace(leads=not (self._has_moved(x.then) or _is_no_loss(own)))
            first.setdefault(own.group, x)
            found.append(x)
        return found

    def _is_old(self, finding: Finding, leader: Changed | None) -> bool:
        if finding.redundant and leader:
            return leader.change is not Change.NEW
        alike = self._lasting.get(_theme(finding), ())
        return any(self._says(x.finding, finding) for x in alike) or self._adds_up(finding)

    def _adds_up(self, finding: Finding) -> bool:
        """Whether a rule merely combines attributes that were each linked with its outcome."""
        if not isinstance(rule := finding.pattern, RulePattern) or rule.condition:
            return False
        pairs = product(attributes_in(rule.antecedent), rule.effects)
        is_linked = all(frozenset([x.name, y.name]) in self._linked for x, y in pairs)
        return is_linked and self._sameness.synergy(self._rule(rule)) < CLEAR

    def _has_moved(self, then: Measured) -> bool:
        return any(
            type(x.finding) is type(then.finding)
            and FACTOR * abs(x.strength or 0) > abs(then.strength or 0)
            and self._says(then.finding, x.finding)
            for x in self._found.get(_theme(then.finding), ())
        )

    def _says(self, old: Finding, new: Finding) -> bool:
        one, other = old.pattern, new.pattern
        if isinstance(one, RulePattern) and isinstance(other, RulePattern):
            return self._sameness.leans_the_same_way(self._rule(one), self._rule(other))
        is_turned = getattr(one, "sign", 0) * getattr(other, "sign", 0) < 0
        return bool(comparable(type(new))) and not is_turned


def _is_no_loss(finding: Finding) -> bool:
    """Whether it is a spell that had ended anyway, or a rule whose succedent now always holds."""
    table = finding.table
    return getattr(finding, "ongoing", None) is False or bool(table and not table.b + table.d)


def _by_theme(found: Iterable[Measured]) -> dict[frozenset[str], list[Measured]]:
    return {_theme(x[0].finding): x for x in grouped(found, lambda x: _theme(x.finding))}


def _theme(finding: Finding) -> frozenset[str]:
    return frozenset(x.name for x in finding.pattern.about)
