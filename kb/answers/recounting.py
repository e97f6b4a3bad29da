"""A rule that another site published, counted here."""

from dataclasses import replace
from functools import cache
from math import exp
from typing import Any

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Formula,
    Literal,
    Rule,
    attributes_of,
    join,
    substitute,
)
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_boolean, parse_item
from fourfold.grammar.quantifiers import FourFold, Missing, Quantifier
from fourfold.kb.answers.base import Site, rounded
from fourfold.miners.statistics.exact import log_fisher
from fourfold.ontology import guha
from fourfold.ontology.privacy import publishable, singles_out
from fourfold.ontology.records import Pattern


class Recounter:
    def __init__(
        self, site: Site, quantifier: Quantifier, missing: Missing = Missing.DELETE
    ) -> None:
        self._site, self._quantifier, self._missing = site, quantifier, missing
        self._has_values = cache(lambda name: bool(site.table.present(name)))
        self.formula = cache(self._formula)

    def rule(self, pattern: guha.Rule) -> Rule | None:
        """The rule in this site's terms, or None if the site has nothing to say about it."""
        x, y = self.formula(pattern.antecedent.text), self.formula(pattern.succedent.text)
        z = self.formula(pattern.condition.text) if pattern.condition else None
        return Rule(x, y, z, self._quantifier) if x and y and (z or not pattern.condition) else None

    def item(self, pattern: Pattern) -> Formula | None:
        """An item of knowledge in this site's terms, if the site can test it."""
        try:
            return self._site.table.schema.bind(parse_item(pattern.text).formula)
        except FourfoldError:
            return None

    def count(
        self, pattern: guha.Rule, within: guha.Cedent | None = None
    ) -> tuple[Outcome, FourFold | None]:
        """The outcome, and the counts if they may be published."""
        rule, group = self.rule(pattern), self.formula(within.text) if within else None
        if rule is None or (within and not group):
            return Outcome.NOT_TESTED, None
        if group:
            rule = replace(rule, condition=join(And, filter(None, [rule.condition, group])))
        true, counts = self._site.counter.verify(rule, self._missing)
        if not counts.a + counts.b or singles_out(counts):
            return Outcome.TOO_FEW_ROWS, None
        return Outcome.HOLDS if true else Outcome.FAILS, counts

    def fields(self, pattern: guha.Rule) -> dict[str, Any]:
        """The same, as the fields of a finding."""
        outcome, counts = self.count(pattern)
        if counts is None:
            return {"outcome": outcome}
        log_p = log_fisher(*counts.oriented(self._quantifier.negative))
        return {**publishable(counts), "outcome": outcome, "p_value": rounded(exp(log_p))}

    def _formula(self, text: str) -> Boolean | None:
        try:
            formula = substitute(parse_boolean(text), self._bind)
        except FourfoldError:
            return None
        return formula if all(map(self._has_values, attributes_of(formula))) else None

    def _bind(self, literal: Literal) -> Boolean:
        """A category that this site does not know is one that none of its rows has."""
        attribute = self._site.table.schema[literal.attribute]
        if not isinstance(literal.coefficient, tuple):
            return attribute.bind(literal.coefficient)
        known = tuple(label for label in literal.coefficient if attribute.knows(label))
        if not known:
            raise FourfoldError("the site knows none of these categories.")
        return attribute.bind(known)
