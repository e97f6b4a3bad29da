"""Formulas that an expert has typed with the labels and words that the page shows."""

import re
from dataclasses import fields, replace
from typing import Any

from fourfold.grammar.attributes import folded
from fourfold.grammar.formulas import (
    Boolean,
    Formula,
    Frequency,
    Influence,
    Literal,
    Rule,
    substitute,
)
from fourfold.grammar.printing import show_name
from fourfold.grammar.schema import Schema
from fourfold.inputs.logs.details import class_words
from fourfold.kb.procedures.site import Site


def shown_names(site: Site) -> dict[str, str]:
    """By the label that a page shows in its place, the name of an attribute or a class."""
    schema, log = site.table.schema, site.log
    labels = {x.label: x.name for x in schema if x.label and x.label not in schema}
    for name in log.classes:
        words = class_words(name), class_words(name, log.details.descriptions.get(name))
        labels |= {x: name for x in words if log.code(x) is None}
    return labels


def with_names(text: str, site: Site) -> str:
    """A formula's text with names for labels, whether or not those are in quotes."""
    labels, schema = shown_names(site), site.table.schema
    names = {folded(x.name): x.name for x in schema} | {folded(x): y for x, y in labels.items()}
    if not labels:
        return text
    either = "|".join(map(re.escape, sorted([*labels, *(x.name for x in schema)], key=len)[::-1]))
    pattern = rf'"({either})"|(?<![\w"])({either})(?![\w"])|"[^"]*"'

    def name(found: re.Match[str]) -> str:
        own = names.get(folded(found[1] or found[2] or ""))
        return show_name(own) if own else found[0]

    return re.sub(pattern, name, text, flags=re.IGNORECASE)


def with_categories(formula: Formula, schema: Schema) -> Formula:
    """A formula with categories for the words that stand for them."""

    def literal(own: Literal) -> Boolean:
        if own.attribute not in schema or not isinstance(own.coefficient, tuple):
            return own
        attribute = schema[own.attribute]
        codes = {folded(x): i for i, x in enumerate(attribute.words)}
        if not own.coefficient or not {*map(folded, own.coefficient)} <= codes.keys():
            return own
        return attribute.literal(sum({1 << codes[folded(x)] for x in own.coefficient}))

    if not isinstance(formula, Rule | Influence | Frequency):
        return formula
    parts = ((x.name, getattr(formula, x.name)) for x in fields(formula))
    changed: dict[str, Any] = {
        x: substitute(y, literal) for x, y in parts if isinstance(y, Boolean)
    }
    return replace(formula, **changed)
