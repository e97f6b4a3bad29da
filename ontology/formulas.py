"""Formulas as records, and the way there and back. ``terms/core.ttl`` defines each term."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from math import inf
from typing import Annotated, Any

from fourfold.grammar import claims
from fourfold.grammar import formulas as f
from fourfold.grammar.frequencies import RuleWords, Sentence
from fourfold.grammar.judgements import Explanation
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import rule_text, show
from fourfold.grammar.schema import Schema, canonical
from fourfold.grammar.sentences import clause, label, rule_sentence, sentence
from fourfold.ontology.iris import attribute_iri, cedent_iri, digest, part_iri, pattern_iri
from fourfold.ontology.records import AttributeRecord, ExplanationRecord, Label, Pattern, Text
from fourfold.ontology.resources import Resource, record


@record("ff:Cedent")
class Cedent(Resource):
    text: Text
    label: Label
    operands: Annotated[tuple["Cedent", ...], "ff:operand"] = ()


@record("ff:Conjunction")
class Conjunction(Cedent):
    pass


@record("ff:Disjunction")
class Disjunction(Cedent):
    pass


@record("ff:Negation")
class Negation(Cedent):
    pass


@record("ff:Literal")
class LiteralCedent(Cedent):
    attribute: Annotated[AttributeRecord, "ff:attribute"]
    categories: Annotated[tuple[str, ...], "ff:category"] = ()
    above: Annotated[float | None, "ff:above"] = None
    at_least: Annotated[float | None, "ff:atLeast"] = None
    below: Annotated[float | None, "ff:below"] = None
    at_most: Annotated[float | None, "ff:atMost"] = None
    is_time: Annotated[bool | None, "ff:inUnixTime"] = None
    is_missing: Annotated[bool | None, "ff:isMissing"] = None
    bounds_unit: Annotated[str | None, "ff:boundsUnit"] = None


@record("ff:Rule")
class RulePattern(Pattern):
    antecedent: Annotated[Cedent, "ff:antecedent"]
    succedent: Annotated[Cedent, "ff:succedent"]
    condition: Annotated[Cedent | None, "ff:condition"] = None

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return attributes_in(self.succedent)

    @property
    def words(self) -> RuleWords:
        return rule_words(self.antecedent, self.succedent, self.condition)

    def claim(self, quantifier: str | None = None) -> Sentence:
        """What it says wherever it holds under a question's quantifier."""
        return self.words.claim(parse_quantifier(quantifier) if quantifier else None)

    @property
    def wording(self) -> str:
        return str(self.claim())


def rule_words(antecedent: Cedent, succedent: Cedent, condition: Cedent | None) -> RuleWords:
    subject = succedent.attribute.label if isinstance(succedent, LiteralCedent) else None
    return RuleWords(
        antecedent.label, succedent.label, condition.label if condition else None, subject
    )


@record("ff:Influence")
class InfluencePattern(Pattern):
    cause: Annotated[AttributeRecord | Cedent, "ff:cause"]
    effect: Annotated[AttributeRecord | Cedent, "ff:effect"]
    sign: Annotated[int, "ff:sign"]
    condition: Annotated[Cedent | None, "ff:condition"] = None

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return attributes_in(self.effect) if isinstance(self.effect, Cedent) else (self.effect,)


@record("ff:Frequency")
class FrequencyPattern(Pattern):
    subject: Annotated[Cedent, "ff:subject"]
    at_least: Annotated[float | None, "ff:atLeast"] = None
    at_most: Annotated[float | None, "ff:atMost"] = None


@record("ff:Law")
class LawPattern(Pattern):
    effect: Annotated[AttributeRecord, "ff:leftSide"]
    cause: Annotated[AttributeRecord | None, "ff:rightSide"] = None
    condition: Annotated[Cedent | None, "ff:condition"] = None
    is_relative: Annotated[bool, "ff:isRelative"]

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return (self.effect,)


@record("ff:LeadsTo")
class LeadsToPattern(Pattern):
    pass


@record("ff:Relatedness")
class RelatednessPattern(Pattern):
    related: Annotated[bool, "ff:related"]


@record("ff:Dismissal")
class DismissalPattern(Pattern):
    pass


@record("ff:Claim")
class ClaimPattern(Pattern):
    """Its fields are named as the parts of its formula are."""

    first: Annotated[Cedent | None, "ff:firstGroup"] = None
    second: Annotated[Cedent | None, "ff:secondGroup"] = None
    condition: Annotated[Cedent | None, "ff:condition"] = None


@record("ff:Histogram")
class HistogramPattern(ClaimPattern):
    attribute: Annotated[AttributeRecord, "ff:attribute"]

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return (self.attribute,)


@record("ff:Association")
class AssociationPattern(ClaimPattern):
    across: Annotated[AttributeRecord, "ff:rowAttribute"]
    upwards: Annotated[AttributeRecord, "ff:columnAttribute"]


@record("ff:Action")
class ActionPattern(ClaimPattern):
    before: Annotated[Cedent, "ff:changeFrom"]
    after: Annotated[Cedent, "ff:changeTo"]
    succedent: Annotated[Cedent, "ff:aim"]

    @property
    def effects(self) -> tuple[AttributeRecord, ...]:
        return attributes_in(self.succedent)


CLAIM_PATTERNS: dict[type, type[ClaimPattern]] = {
    claims.Histogram: HistogramPattern,
    claims.Association: AssociationPattern,
    claims.Action: ActionPattern,
}
_CONNECTIVES = {f.And: Conjunction, f.Or: Disjunction, f.Not: Negation}
FORMULA_CLASSES = (
    *_CONNECTIVES.values(),
    LiteralCedent,
    RulePattern,
    InfluencePattern,
    FrequencyPattern,
    LawPattern,
    LeadsToPattern,
    RelatednessPattern,
    DismissalPattern,
    *CLAIM_PATTERNS.values(),
)


class FormulaRecords:
    """Makes the records of formulas that are bound to one schema, each once."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._about = cache(attributes_in)
        self.attribute = cache(self._attribute)
        self.cedent = cache(self._cedent)
        self.rule_of = cache(self._rule_of)
        self.influence = cache(self._influence)
        self.pattern = cache(self._pattern)
        self.explanation = lru_cache(2**13)(self._explanation)

    def __reduce__(self) -> tuple[Any, ...]:
        return formula_records, (self._schema,)

    def _pattern(self, formula: f.Formula) -> Pattern:
        """A formula's pattern, without the thresholds, bands and windows that are a finding's."""
        if (schema := self._schema.describing(formula)) is not self._schema:
            return FormulaRecords(schema).pattern(formula)
        match formula:
            case f.Rule():
                return self.rule(formula)
            case f.Influence():
                return self.influence(formula)
            case f.Frequency(subject, at_least, share):
                bound: dict[str, Any] = {"at_least" if at_least else "at_most": float(share)}
                common = self._common(replace(formula, band=None))
                return FrequencyPattern(**common, subject=self.cedent(subject), **bound)
            case f.Law(left, right, condition=condition):
                return LawPattern(
                    **self._common(replace(formula, share=f.LAW_SHARE)),
                    effect=self.attribute(left),
                    cause=self.attribute(right) if isinstance(right, str) else None,
                    condition=self.cedent(condition) if condition else None,
                    is_relative=formula.is_relative,
                )
            case f.LeadsTo():
                return LeadsToPattern(**self._common(replace(formula, within=None)))
            case f.Relatedness():
                return RelatednessPattern(**self._common(formula), related=formula.related)
            case f.Dismissal():
                return DismissalPattern(**self._common(formula))
            case f.Claim():
                parts: dict[str, Any] = {x: self._side(y) for x, y in formula.parts.items()}
                common = self._common(replace(formula, criteria=()))
                return CLAIM_PATTERNS[type(formula)](**common, **parts)
            case f.Decision():
                raise TypeError("a decision stays at its site, and has no pattern")

    def patterns(self, items: Iterable[f.Item]) -> tuple[Pattern, ...]:
        return tuple(self.pattern(item.formula) for item in items)

    def rule(self, rule: f.Rule) -> RulePattern:
        condition = self.cedent(rule.condition) if rule.condition else None
        return self.rule_of(self.cedent(rule.antecedent), self.cedent(rule.succedent), condition)

    def _influence(self, item: f.Influence) -> InfluencePattern:
        cause, effect = self._side(item.cause), self._side(item.effect)
        common = self._common(replace(item, medium=False, bounds=None))
        condition = self.cedent(item.condition) if item.condition else None
        return InfluencePattern(
            **common, cause=cause, effect=effect, sign=item.sign, condition=condition
        )

    def _explanation(self, why: Explanation, words: str, owner: str) -> ExplanationRecord:
        """An explanation's record. It names sources, and so lies under the IRI of an ``owner``."""
        name = digest(words + (show(why.premise) if why.premise else ""))
        return ExplanationRecord(
            iri=part_iri(owner, f"explanation/{name}"),
            label=words,
            step=why.step,
            items=self.patterns(why.items),
            sources=tuple(item.source for item in why.items if item.source),
            premise=self.rule(why.premise) if why.premise else None,
        )

    def _rule_of(self, x: Cedent, y: Cedent, z: Cedent | None) -> RulePattern:
        text = rule_text(x.text, y.text, z.text if z else None)
        return RulePattern(
            iri=pattern_iri(text),
            text=text,
            label=rule_sentence(x.label, y.label, z.label if z else None),
            about=(*self._about(x), *self._about(y), *(self._about(z) if z else ())),
            antecedent=x,
            succedent=y,
            condition=z,
        )

    def _side(self, side: str | f.Boolean) -> AttributeRecord | Cedent:
        return self.attribute(side) if isinstance(side, str) else self.cedent(side)

    def _common(self, formula: f.Formula) -> dict[str, Any]:
        text = show(formula)
        return {
            "iri": pattern_iri(text),
            "text": text,
            "label": sentence(formula, self._schema),
            "about": tuple(map(self.attribute, f.attributes_of(*f.sides(formula)))),
        }

    def _attribute(self, name: str) -> AttributeRecord:
        own = self._schema[name]
        return AttributeRecord(
            iri=attribute_iri(name),
            name=name,
            label=label(own),
            unit=own.unit or None,
            formula=own.formula or None,
        )

    def _cedent(self, formula: f.Boolean) -> Cedent:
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
            common |= {"is_time": bounds.is_time or None, "bounds_unit": bounds.unit or None}
            if bounds.lower > -inf:
                common["at_least" if bounds.lower_closed else "above"] = float(bounds.lower)
            if bounds.upper < inf:
                common["at_most" if bounds.upper_closed else "below"] = float(bounds.upper)
        else:
            common |= {"categories": formula.coefficient, "is_missing": formula.is_missing or None}
        return LiteralCedent(**common, attribute=self.attribute(formula.attribute))


@lru_cache(4)
def formula_records(schema: Schema) -> FormulaRecords:
    """Those that all sites of a study share, so that each record is made and held once."""
    return FormulaRecords(schema)


def attributes_in(cedent: Cedent) -> tuple[AttributeRecord, ...]:
    """The attribute of each literal in a cedent."""
    if isinstance(cedent, LiteralCedent):
        return (cedent.attribute,)
    return tuple(x for operand in cedent.operands for x in attributes_in(operand))


def formula_of(cedent: Cedent) -> f.Boolean:
    """The formula of a cedent's record, with its operands in canonical order."""
    if isinstance(cedent, Negation):
        return f.Not(formula_of(cedent.operands[0]))
    if not isinstance(cedent, LiteralCedent):
        kind = f.And if isinstance(cedent, Conjunction) else f.Or
        return canonical(kind, map(formula_of, cedent.operands))
    if cedent.categories or cedent.is_missing:
        return f.Literal(cedent.attribute.name, cedent.categories)
    lower = next(x for x in (cedent.above, cedent.at_least, -inf) if x is not None)
    upper = next(x for x in (cedent.below, cedent.at_most, inf) if x is not None)
    bounds = f.Bounds(
        lower, upper, cedent.at_least is not None, cedent.below is None, bool(cedent.is_time)
    )
    return f.Literal(cedent.attribute.name, replace(bounds, unit=cedent.bounds_unit or ""))


def rule_of(rule: RulePattern) -> f.Rule:
    """The formula of a rule's record."""
    condition = formula_of(rule.condition) if rule.condition else None
    return f.Rule(formula_of(rule.antecedent), formula_of(rule.succedent), condition)
