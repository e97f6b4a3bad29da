"""Published findings in shared terms, and what makes two sites' patterns the same."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.grammar import formulas as f
from fourfold.grammar.arithmetic import (
    Expression,
    Reading,
    derivation,
    name_of_expression,
    operation,
    rewritten,
)
from fourfold.grammar.attributes import folded
from fourfold.grammar.printing import show, show_name
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.kb.sites.alignment import Alignment, label_key
from fourfold.ontology.finding_table import FindingTable, Row
from fourfold.ontology.formulas import (
    Cedent,
    DismissalPattern,
    InfluencePattern,
    LiteralCedent,
    RelatednessPattern,
    RulePattern,
    formula_of,
)
from fourfold.ontology.iris import attribute_iri, cedent_iri, digest, pattern_iri
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import AttributeRecord, DataSet, Pattern
from fourfold.ontology.resources import Record, Resource, properties
from fourfold.ontology.vocabulary import PATTERNS

_BOUNDS = ("above", "at_least", "below", "at_most")
_WORDING = ("text", "label", "about", "unit", "formula")


def parts(record: Resource) -> Iterator[Resource]:
    """The records that one refers to, apart from its data set."""
    for column in (x for x in properties(type(record)).values() if x.is_reference):
        value = getattr(record, column.field)
        yield from (
            x for x in (value if column.many else [value]) if x and not isinstance(x, DataSet)
        )


class Translator:
    """Rewrites one site's records. A finding keeps its IRI, and its pattern gets a new one."""

    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._events = alignment.reversible(alignment.events)
        self._done: dict[str, Any] = {}

    def __call__(self, record: Record) -> Record:
        if not self._alignment or isinstance(record, DataSet):
            return record
        if record.iri not in self._done:
            self._done[record.iri] = self._translate(record)
        translated: Record = self._done[record.iri]
        return translated

    def table(self, findings: FindingTable[Row]) -> FindingTable[Row]:
        """A table of findings in shared terms."""
        columns = [x for x in properties(findings.row_type).values() if x.is_reference]
        if not self._alignment:
            return findings
        return findings.with_values(
            **{x.field: map(self._value, findings.values(x.field)) for x in columns}
        )

    def _value(self, value: Any) -> Any:
        return tuple(map(self, value)) if isinstance(value, tuple) else value and self(value)

    def _translate(self, record: Any) -> Any:
        if isinstance(record, EventClass):
            name = self._events.get(label_key(record.name))
            return event_class(name) if name else record
        if isinstance(record, AttributeRecord):
            name = self._shared_name(record.name)
            formula = record.formula and self._shared_name(record.formula)
            return replace(record, iri=attribute_iri(name), name=name, formula=formula)
        changes = self._coefficient(record) if isinstance(record, LiteralCedent) else {}
        for name in (x.field for x in properties(type(record)).values() if x.is_reference):
            changes[name] = self._value(getattr(record, name))
        new = replace(record, **changes)
        if isinstance(new, Cedent):
            text = show(formula_of(new))
            return replace(new, iri=cedent_iri(text), text=text)
        if isinstance(new, Pattern) and new != record:
            text = _rewritten_text(record, new, self)
            return replace(new, iri=pattern_iri(text), text=text)
        if record.iri.startswith(PATTERNS) and new != record:  # A part of a pattern.
            return replace(
                new, iri=f"{record.iri}-{digest(' '.join(x.iri for x in parts(new)))[:8]}"
            )
        return new

    def _shared_name(self, name: str) -> str:
        """A derived attribute keeps its values, so its parts are converted back within it."""

        def in_shared_terms(reading: Reading) -> Expression:
            how = self._alignment.column(reading.column)
            found: Expression = replace(reading, column=how.to or reading.column)
            found = operation("-", found, how.offset) if how.offset else found
            return operation("/", found, how.factor) if how.factor != 1 else found

        if expression := derivation(name):
            return name_of_expression(rewritten(expression, in_shared_terms))
        return self._alignment.column(name).to or name

    def _coefficient(self, literal: LiteralCedent) -> dict[str, Any]:
        how = self._alignment.column(literal.attribute.name)
        labels = self._alignment.reversible(how.categories)
        changes: dict[str, Any] = {
            "categories": tuple(labels.get(label_key(x), x) for x in literal.categories)
        }
        for name in _BOUNDS if how.converts else ():
            if (bound := getattr(literal, name)) is not None:
                changes[name] = float(how.conversion(bound))
        if how.converts and literal.categories:
            values = how.conversion(np.array(literal.categories, np.float64))
            changes["categories"] = tuple(map(number_text, values))
        return changes


def _rewritten_text(old: Pattern, new: Pattern, translate: Translator) -> str:
    """A pattern's text, with that of each part replaced by what the part has become."""
    if isinstance(new, RulePattern):
        condition = formula_of(new.condition) if new.condition else None
        return show(f.Rule(formula_of(new.antecedent), formula_of(new.succedent), condition))

    if isinstance(new, RelatednessPattern | DismissalPattern):
        names = tuple(sorted((x.name for x in new.about), key=lambda x: (x.casefold(), x)))
        return show(
            f.Relatedness(names, new.related)
            if isinstance(new, RelatednessPattern)
            else f.Dismissal(names)
        )

    def spellings(part: Resource) -> list[str]:
        return (
            [show_name(part.name), part.name]
            if isinstance(part, AttributeRecord)
            else [getattr(part, "text", "")]
        )

    pairs = ((x, translate(x)) for x in parts(old))
    words = {
        x: y
        for one, other in pairs
        for x, y in zip(spellings(one), spellings(other), strict=True)
        if x
    }
    found = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])({found})(?![\w.])", lambda match: words[match[0]], old.text)


class Identities:
    """Numbers patterns so that those get one number which differ only in spelling and order."""

    def __init__(self) -> None:
        self._by_iri: dict[str, int] = {}
        self._by_form: dict[Hashable, int] = {}

    def of_findings(self, findings: FindingTable[Any]) -> list[tuple[int, ...]]:
        """The numbers of what each finding is evidence on."""
        return [tuple(map(self.of, x)) for x in findings.row_type.subjects(findings)]

    def lacking(self, wanted: FindingTable[Any], has: set[Hashable]) -> list[int]:
        """The rows that a site has not counted in their terms, given the keys that it ``has``."""
        rows = []
        for row, (subject, terms) in enumerate(self.keys(wanted)):
            if has.isdisjoint([(subject, terms), (subject, None)]):
                has.add((subject, terms))
                rows.append(row)
        return rows

    def keys(self, findings: FindingTable[Any]) -> list[tuple[Hashable, Hashable]]:
        """What each finding is evidence on, and the terms in which it was counted."""
        if not len(findings):
            return []
        return list(zip(self.of_findings(findings), findings.row_type.terms(findings), strict=True))

    def of(self, record: Resource) -> int:
        number = self._by_iri.get(record.iri)
        if number is None:
            form = self._form(record)
            number = self._by_iri[record.iri] = self._by_form.setdefault(form, len(self._by_form))
        return number

    def _form(self, record: Any) -> Hashable:
        kind: Any = type(record)
        if kind is RulePattern:  # Most are, and this is much quicker than the general way below.
            sides = record.antecedent, record.succedent, record.condition
            return kind, *[x and self.of(x) for x in sides]
        if isinstance(record, AttributeRecord):
            return kind, name_key(record.name)
        structured = isinstance(record, InfluencePattern) or not all(
            isinstance(x, AttributeRecord) for x in parts(record)
        )
        if isinstance(record, Pattern) and not structured:
            return kind, folded(record.text)
        fields = (x for x in properties(kind).values() if x.field not in _WORDING)
        return kind, *(self._value(getattr(record, x.field)) for x in fields)

    def _value(self, value: Hashable) -> Hashable:
        if isinstance(value, tuple):
            return frozenset(map(self._value, value))
        if isinstance(value, Resource):
            return self.of(value)
        return value.casefold() if isinstance(value, str) and len(value) > 2 else value
