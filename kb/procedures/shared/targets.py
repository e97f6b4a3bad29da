"""The target of a question about an outcome."""

import numpy as np

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Influence, Side, attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema, name_key
from fourfold.inputs.baskets.table import BasketTable
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.shared.beside import is_coming_event
from fourfold.kb.procedures.site import Site

MAX_CLASSES = 10
"""Each class of a target gets a model of its own, and a page has no room for more."""


def read_target(text: str, schema: Schema) -> Side:
    """A column's name, or a formula."""
    is_column = any(name_key(text) == name_key(x.name) for x in schema)
    if not is_column and is_coming_event(text):
        raise FourfoldError("an event can be a target only in a study that has a log too.")
    if is_column or not text.rstrip().endswith(")"):
        return schema[text].name
    return schema.bind_boolean(parse_boolean(text))


def known_effects(site: Site) -> list[str]:
    """The attributes that the knowledge has for effects."""
    effects = (x.formula.effect for x in site.known if isinstance(x.formula, Influence))
    return list(attributes_of(*effects))


def can_explain(attribute: Attribute, table: Table) -> bool:
    """Whether an attribute has numbers, or classes few enough to explain one by one."""
    is_plain = not isinstance(table, BasketTable) and not attribute.is_time
    return is_plain and (attribute.numeric or attribute.size <= MAX_CLASSES)


def targets_of(site: Site, target: str | None) -> list[Side]:
    """The question's target, or else each effect that the knowledge names."""
    schema = site.table.schema
    if target:
        with at("target"):
            return [read_target(target, schema)]
    if not (found := [x for x in known_effects(site) if can_explain(schema[x], site.table)]):
        raise FourfoldError("say what to explain, with --target COLUMN or a formula.")
    return list(found)


def classes_of(target: Side, table: Table) -> list[Side]:
    """A formula or numbers as they are. Of labels, each but the commonest, the rarest first."""
    attribute = table.schema[target] if isinstance(target, str) else None
    if not attribute or (attribute.numeric and (attribute.size > 2 or attribute.formula)):
        return [target]
    if not can_explain(attribute, table):
        example = show(attribute.literal(1))
        raise FourfoldError(f"{attribute.name!r} has too many classes. Name one, as in {example}.")
    rows = table.frequencies(attribute.name)
    rarest_first = np.lexsort((-np.arange(len(rows)), rows))[:-1].tolist()
    return [attribute.literal(1 << i) for i in rarest_first if rows[i]]
