"""The target of a question about an outcome."""

from fourfold.grammar.formulas import Influence, attributes_of
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.schema import Schema, name_key
from fourfold.kb.knowledge.model import Side
from fourfold.kb.procedures.site import Site


def read_target(text: str, schema: Schema) -> Side:
    """A column's name, or a formula."""
    is_column = any(name_key(text) == name_key(x.name) for x in schema)
    if is_column or not text.rstrip().endswith(")"):
        return schema[text].name
    return schema.bind_boolean(parse_boolean(text))


def known_effects(site: Site) -> list[str]:
    """The attributes that the knowledge has for effects."""
    effects = (x.formula.effect for x in site.known if isinstance(x.formula, Influence))
    return list(attributes_of(*effects))
