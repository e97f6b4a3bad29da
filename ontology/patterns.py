"""Formulas to records. A pattern's IRI is a hash of its text, so it is the same at every site."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from hashlib import sha256
from math import inf
from typing import Any
from urllib.parse import quote

from fourfold.grammar import formulas as f
from fourfold.grammar.judgements import Explanation
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema, canonical
from fourfold.grammar.sentences import clause, label, sentence
from fourfold.ontology import guha
from fourfold.ontology.records import Attribute, Pattern
from fourfold.ontology.vocabulary import CEDENTS, PATTERNS, SHARED

_CONNECTIVES = {f.And: guha.Conjunction, f.Or: guha.Disjunction, f.Not: guha.Negation}


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:24]


def pattern_iri(text: str) -> str:
    return PATTERNS + digest(text)


def cedent_iri(text: str) -> str:
    return CEDENTS + digest(text)


def attribute_iri(name: str) -> str:
    return f"{SHARED}attribute/{segment(name)}"


class Patterns:
    """Makes the records of formulas that are bound to one schema, each once."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.attribute = cache(self._attribute)
        self.cedent = cache(self._cedent)
        self.rule = cache(self._rule)

    def of(self, formula: f.Formula) -> Pattern:
        """Thresholds, bands and windows belong to a finding, so they are no part of a pattern."""
        match formula:
            case f.Rule():
                return self.rule(replace(formula, quantifier=None))
            case f.Influence():
                return self.influence(formula)
            case f.Frequency(subject, at_least, share):
                bound: dict[str, Any] = {"at_least" if at_least else "at_most": float(share)}
                common = self._common(replace(formula, band=None))
                return guha.Frequency(**common, subject=self.cedent(subject), **bound)
            case f.LeadsTo():
                return guha.LeadsTo(**self._common(replace(formula, within=None)))

    def influence(self, item: f.Influence) -> guha.Influence:
        cause, effect = (
            self.attribute(side) if isinstance(side, str) else self.cedent(side)
            for side in (item.cause, item.effect)
        )
        common = self._common(replace(item, medium=False, bounds=None))
        return guha.Influence(**common, cause=cause, effect=effect, sign=item.sign)

    def distinct(self, items: Iterable[f.Item]) -> tuple[Pattern, ...]:
        """The patterns of some items, each once, though several sources may state one."""
        return tuple(dict.fromkeys(self.of(item.formula) for item in items))

    def explanation(self, why: Explanation, words: str, owner: str) -> guha.Explanation:
        """Unlike a pattern, it names sources, and so lies under the IRI of an ``owner``."""
        name = digest(words + (show(why.premise) if why.premise else ""))
        return guha.Explanation(
            iri=f"{owner}/explanation/{name}",
            label=words,
            step=why.step,
            items=self.distinct(why.items),
            sources=tuple(dict.fromkeys(item.source for item in why.items if item.source)),
            premise=self.rule(why.premise) if why.premise else None,
        )

    def _rule(self, rule: f.Rule) -> guha.Rule:
        return guha.Rule(
            **self._common(rule),
            antecedent=self.cedent(rule.antecedent),
            succedent=self.cedent(rule.succedent),
            condition=self.cedent(rule.condition) if rule.condition else None,
        )

    def _common(self, formula: f.Formula) -> dict[str, Any]:
        text = show(formula)
        return {
            "iri": pattern_iri(text),
            "text": text,
            "label": sentence(formula, self._schema),
            "about": tuple(map(self.attribute, f.attributes_of(*f.sides(formula)))),
        }

    def _attribute(self, name: str) -> Attribute:
        attribute = self._schema[name]
        iri = attribute_iri(name)
        return Attribute(iri=iri, name=name, label=label(attribute), unit=attribute.unit or None)

    def _cedent(self, formula: f.Boolean) -> guha.Cedent:
        text = show(formula)
        common: dict[str, Any] = {
            "iri": cedent_iri(text),
            "text": text,
            "label": clause(formula, self._schema),
        }
        if not isinstance(formula, f.Literal):
            operands = [formula.operand] if isinstance(formula, f.Not) else formula.operands
            return _CONNECTIVES[type(formula)](**common, operands=tuple(map(self.cedent, operands)))
        if isinstance(bounds := formula.coefficient, f.Bounds):
            if bounds.lower > -inf:
                common["at_least" if bounds.lower_closed else "above"] = float(bounds.lower)
            if bounds.upper < inf:
                common["at_most" if bounds.upper_closed else "below"] = float(bounds.upper)
        else:
            common["categories"] = formula.coefficient
        return guha.Literal(**common, attribute=self.attribute(formula.attribute))


def formula_of(cedent: guha.Cedent) -> f.Boolean:
    """The way back from a record, in canonical order."""
    if isinstance(cedent, guha.Negation):
        return f.Not(formula_of(cedent.operands[0]))
    if not isinstance(cedent, guha.Literal):
        kind = f.And if isinstance(cedent, guha.Conjunction) else f.Or
        return canonical(kind, map(formula_of, cedent.operands))
    if cedent.categories:
        return f.Literal(cedent.attribute.name, cedent.categories)
    lower = next(x for x in (cedent.above, cedent.at_least, -inf) if x is not None)
    upper = next(x for x in (cedent.below, cedent.at_most, inf) if x is not None)
    bounds = f.Bounds(lower, upper, cedent.at_least is not None, cedent.below is None)
    return f.Literal(cedent.attribute.name, bounds)


def segment(name: str) -> str:
    """A name as one step of an IRI's path, whatever it contains."""
    return quote(name, safe="") if name.strip(".") else "%2E" * len(name) + "_"
