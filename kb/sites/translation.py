"""Published findings in shared terms, and what makes two sites' patterns the same."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import isclose, isfinite
from typing import Any

from fourfold.grammar import formulas as f
from fourfold.grammar.arithmetic import (
    Reading,
    derivation,
    name_of_expression,
    readings,
)
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_boolean, parse_item
from fourfold.grammar.printing import show, show_name
from fourfold.grammar.rescaling import on_other_columns, times
from fourfold.grammar.schema import name_key
from fourfold.grammar.tokens import number_text
from fourfold.grammar.units import Conversion
from fourfold.kb.sites.alignment import Alignment, label_key
from fourfold.ontology.finding_table import FindingTable, Row
from fourfold.ontology.formulas import (
    Cedent,
    DismissalPattern,
    InfluencePattern,
    LawPattern,
    LiteralCedent,
    RelatednessPattern,
    RulePattern,
    attributes_in,
    formula_of,
)
from fourfold.ontology.iris import attribute_iri, cedent_iri, digest, pattern_iri
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import AttributeRecord, DataSet, Level, Pattern, Report
from fourfold.ontology.resources import Record, Resource, properties
from fourfold.ontology.vocabulary import PATTERNS

_BOUNDS = ("above", "at_least", "below", "at_most")
_QUARTILES = ("lower_quartile", "median", "upper_quartile")
_SPREADS = ("deviation", "error", "error_given_causes")
_WORDING = ("text", "label", "about", "unit", "formula")


def parts(record: Resource) -> Iterator[Resource]:
    """The records that one refers to, apart from its data set."""
    for column in (x for x in properties(type(record)).values() if x.is_reference):
        value = getattr(record, column.field)
        yield from (
            x for x in (value if column.many else [value]) if x and not isinstance(x, DataSet)
        )


def texts_in(report: Report) -> Iterator[str]:
    """The names and labels of a report that an alignment could apply to."""
    for profile in report.data_set.profiles:
        yield from (profile.attribute.name, *(x.label for x in profile.bins))
    tables = (table for x in report.answers for table in x.tables)
    records = [x for table in tables for x in table.resources.values()]
    records += (x.event_class for own in report.answers for x in getattr(own, "tallies", ()))
    seen = set(records)
    for record in records:
        yield from (getattr(record, "name", ""), *getattr(record, "categories", ()))
        records += (new := set(parts(record)) - seen)
        seen |= new


class Translator:
    """Rewrites one site's records. A finding keeps its IRI, and its pattern gets a new one."""

    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._events = alignment.reversible(alignment.events)
        self._column = cache(alignment.column)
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

    def level(self, level: Level) -> Level:
        """A site's mean or share in shared terms, with its strata."""
        if not self._alignment:
            return level
        attribute, how = self._attribute(level.attribute)
        how, known = (
            Conversion() if level.is_share else how,
            {level.attribute.name: level.attribute},
        )

        def text(formula: str) -> str:
            try:
                return show(f.substitute(parse_boolean(formula), literal))
            except FourfoldError:
                return formula

        def literal(x: f.Literal) -> f.Literal:
            bare = AttributeRecord(iri="", name=x.attribute, label="")
            return self._literal(x, known.get(x.attribute, bare))

        def moved(x: Any) -> Any:
            """A level or stratum with its means converted."""
            known.update({y.attribute.name: y.attribute for y in x.cause_means})
            causes = ((y, *self._attribute(y.attribute)) for y in x.cause_means)
            means = (replace(y, attribute=z, mean=float(own(y.mean))) for y, z, own in causes)
            return replace(x, mean=float(how(x.mean)), cause_means=tuple(means))

        changes: dict[str, Any] = {
            name: None if (x := getattr(level, name)) is None else float(own(x))
            for names, own in ((_QUARTILES, how), (_SPREADS, Conversion(how.factor)))
            for name in names
        }
        strata = (
            replace(moved(x), conditions=tuple(map(text, x.conditions))) for x in level.strata
        )
        changes |= {"attribute": attribute, "strata": tuple(strata)}
        shown = text(level.text) if level.is_share else show_name(attribute.name)
        return replace(level, **(vars(moved(level)) | changes | {"text": shown}))

    def _value(self, value: Any) -> Any:
        return tuple(map(self, value)) if isinstance(value, tuple) else value and self(value)

    def _translate(self, record: Any) -> Any:
        if isinstance(record, EventClass):
            name = self._events.get(label_key(record.name))
            return event_class(name) if name else record
        if isinstance(record, AttributeRecord):
            return self._attribute(record)[0]
        if isinstance(record, LawPattern):
            return self._law(record)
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

    def _measured(self, name: str) -> tuple[str, Conversion]:
        how = self._column(name)
        return how.to or name, how.conversion

    def _attribute(self, record: AttributeRecord) -> tuple[AttributeRecord, Conversion]:
        """An attribute in shared terms, and the conversion of its values."""
        (name, how), formula = self._measured(record.name), None
        unit = self._column(record.name).to_unit
        unit = record.unit if unit is None and not how.changes else unit
        if expression := derivation(record.formula or record.name):
            found, how = on_other_columns(expression, self._measured)
            formula = name_of_expression(found)
            name = formula if derivation(record.name) else name
            if how.changes:
                first = self._column(next(readings(expression)).column)
                unit = first.to_unit if unit and isclose(first.factor, how.factor) else None
        formula = None if formula == name and not derivation(name) else formula or record.formula
        new = replace(
            record, iri=attribute_iri(name), name=name, unit=unit or None, formula=formula
        )
        return new, how

    def _law(self, record: LawPattern) -> LawPattern:
        """Its right side and an absolute tolerance follow its left side into the new unit.

        What states a unit of its own stays as it is.
        """
        law, cause = parse_item(record.text).formula, None
        assert isinstance(law, f.Law)
        effect, how = self._attribute(record.effect)
        how = Conversion() if law.unit or law.tolerance_unit not in ("", "%") else how
        if record.cause:
            cause, own = self._attribute(record.cause)
            stated = derivation(cause.name) or Reading(cause.name)
            side = stated if record.cause.unit else times(stated, own.inverse.then(how))
            if side != stated:
                name = name_of_expression(side)
                formula = name if derivation(name) else None
                cause = AttributeRecord(
                    iri=attribute_iri(name), name=name, label=name, formula=formula
                )
        condition = record.condition and self(record.condition)
        law = replace(
            law,
            left=effect.name,
            right=cause.name if cause else how.of_bound(float(law.right)),
            tolerance=Conversion(1 if law.is_relative else how.factor).of_bound(law.tolerance),
            condition=formula_of(condition) if condition else None,
        )
        about = effect, *filter(None, [cause]), *(attributes_in(condition) if condition else ())
        parts: dict[str, Any] = {"effect": effect, "cause": cause, "condition": condition}
        return replace(record, iri=pattern_iri(show(law)), text=show(law), about=about, **parts)

    def _literal(self, literal: f.Literal, record: AttributeRecord) -> f.Literal:
        (attribute, how), own = self._attribute(record), literal.coefficient
        if isinstance(own, f.Bounds):
            how = Conversion() if own.unit else how
            lower, upper = (
                how.of_bound(x) if how.changes and isfinite(x) else x
                for x in (own.lower, own.upper)
            )
            return f.Literal(attribute.name, replace(own, lower=lower, upper=upper))
        labels = self._alignment.reversible(self._column(record.name).categories)
        own = tuple(labels.get(label_key(x), x) for x in own)
        with suppress(ValueError):  # Labels have no unit, whatever the study says.
            own = tuple(number_text(how.of_bound(float(x))) for x in own) if how.changes else own
        return f.Literal(attribute.name, own)

    def _coefficient(self, literal: LiteralCedent) -> dict[str, Any]:
        how = self._attribute(literal.attribute)[1]
        labels = self._literal(f.Literal("", literal.categories), literal.attribute).coefficient
        bounds = (
            (x, getattr(literal, x)) for x in _BOUNDS if how.changes and not literal.bounds_unit
        )
        return {"categories": labels, **{x: how.of_bound(y) for x, y in bounds if y is not None}}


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
        if isinstance(record, LawPattern) or (isinstance(record, Pattern) and not structured):
            return kind, folded(record.text)
        fields = (x for x in properties(kind).values() if x.field not in _WORDING)
        return kind, *(self._value(getattr(record, x.field)) for x in fields)

    def _value(self, value: Hashable) -> Hashable:
        if isinstance(value, tuple):
            return frozenset(map(self._value, value))
        if isinstance(value, Resource):
            return self.of(value)
        if isinstance(value, float) and not value.is_integer():
            return float(f"{value:.8g}")  # A bound loses digits on its way through other units.
        return value.casefold() if isinstance(value, str) and len(value) > 2 else value
