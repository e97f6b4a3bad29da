"""Items of knowledge as BKEF 1.0."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import count
from math import inf
from xml.etree.ElementTree import Element

from fourfold.grammar.errors import pluralize
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Bounds,
    Dismissal,
    Formula,
    Influence,
    Item,
    Literal,
    Or,
    Relatedness,
    Rule,
    attributes_of,
    sides,
)
from fourfold.grammar.printing import MISSING, show
from fourfold.grammar.quantifiers import DEPENDENCE, decimal_text
from fourfold.grammar.tokens import number_text
from fourfold.ontology.exchange.bkef import IN_FULL, read_lines
from fourfold.ontology.exchange.guha_pmml import CONNECTIVES
from fourfold.ontology.exchange.markup import add_child, as_written, tidy_text, to_xml
from fourfold.ontology.exchange.thresholds import name_of_kind
from fourfold.runtime.progress import log

_ORDER = ("BBA", "DBA", "AssociationRule")


def write_bkef(items: Sequence[Item], title: str, original: Element | None) -> bytes:
    """The items as BKEF. Of the document that they came from, only deleted items are left out."""
    root = _empty(title) if original is None else original
    read, wanted = read_lines(root), set(items)
    gone = {element for element, x in read.items() if x.item and x.item not in wanted}
    for parent in list(root.iter()):
        parent[:] = [x for x in parent if x not in gone]
    kept = {x.item for x in read.values()}
    added = [x for x in items if x not in kept]
    taken = {x.get("id") for x in root.iter()}
    ids = (x for x in map(str, count(1)) if x not in taken)
    inexact = sum(not _add_item(root, item, ids) for item in added)
    if inexact:
        log.warning(
            "BKEF cannot say all of %s. Other tools see such an item in full only as text.",
            pluralize(inexact, "item"),
        )
    for rules in root.iter("BackgroundAssociationRules") if added else ():
        rules[:] = sorted(rules, key=lambda x: _ORDER.index(x.tag) if x.tag in _ORDER else -1)
    _declare(root, [name for item in added for name in _names(item.formula)], ids)
    return to_xml(as_written(root))


def _empty(title: str) -> Element:
    root = Element("bkef:BKEF", {"xmlns:bkef": "http://keg.vse.cz/bkef", "version": "1.0"})
    header = add_child(root, "Header")
    add_child(header, "Application", name="fourfold", version=version("fourfold"))
    add_child(header, "Title", title)
    add_child(root, "MetaAttributes")
    add_child(add_child(root, "Patterns"), "AssociationRules")
    return root


def _add_item(root: Element, item: Item, ids: Iterator[str]) -> bool:
    """Add the nearest that BKEF has. If that reads back otherwise, the item's text goes too."""
    parts, formula = Element("parts"), item.formula
    if isinstance(formula, Rule):
        parent, element = "BackgroundAssociationRules", _add_rule(parts, formula, ids)
        place, text = 0, Element("Text")
    else:
        parent, element = "Influences", _add_influence(parts, item, next(ids))
        place, text = len(element) - 2, Element("InfluenceScope")
    if not (is_exact := read_lines(parts)[element].item == item):
        text.text = IN_FULL + show(item)
        element.insert(place, text)
    if (found := root.find(f".//{parent}")) is None:
        found = _child(_child(_child(root, "Patterns"), "AssociationRules"), parent)
    found.extend(parts)
    return is_exact


def _child(parent: Element, tag: str) -> Element:
    return add_child(parent, tag) if (found := parent.find(tag)) is None else found


def _add_influence(parent: Element, item: Item, name: str) -> Element:
    kind, ends = _influence_type(item.formula)
    element = add_child(parent, "Influence", type=kind, id=name, arity=2)
    if item.source or item.note:
        annotation = add_child(add_child(element, "Annotations"), "Annotation")
        add_child(annotation, "Text", item.note)
        add_child(annotation, "Author", item.source)
    for role, end in zip("AB", ends, strict=True):
        side = add_child(element, "MetaAttribute", role=role, name=attributes_of(end)[0])
        if isinstance(end, Literal):
            _add_values(add_child(add_child(side, "RestrictedTo"), "Format"), end)
    return element


def _influence_type(formula: Formula) -> tuple[str, Sequence[str | Literal]]:
    """The type of an influence and its two sides. What no type says is ``Not-set``."""
    match formula:
        case Influence(str(cause), str(effect), sign, condition=None):
            return f"{'Positive' if sign > 0 else 'Negative'}-growth", (cause, effect)
        case Influence(str(cause), Literal() as effect, sign, condition=None):
            return f"{'Positive' if sign > 0 else 'Negative'}-bool-growth", (cause, effect)
        case Influence(Literal() as cause, Literal() as effect, sign, condition=None):
            return "Double-bool-growth" if sign > 0 else "Negative-bool-growth", (cause, effect)
        case Relatedness((_, _) as names, related):
            return "Some-influence" if related else "None", names
        case Dismissal((_, _) as names):
            return "Uninteresting", names
    return "Not-set", (_names(formula) * 2)[:2]


def _names(formula: Formula) -> tuple[str, ...]:
    """BKEF knows no events, so one attribute stands for all of them."""
    return attributes_of(*sides(formula)) or ("events",)


def _add_values(parent: Element, literal: Literal) -> None:
    if not isinstance(bounds := literal.coefficient, Bounds):
        for label in bounds or [MISSING]:
            add_child(parent, "Value", label)
        return
    interval = add_child(add_child(parent, "Intervals"), "Interval")
    for tag, end, closed in (
        ("LeftBound", bounds.lower, bounds.lower_closed),
        ("RightBound", bounds.upper, bounds.upper_closed and bounds.upper < inf),
    ):
        value = number_text(end).replace("inf", "INF")
        add_child(interval, tag, type="closed" if closed else "open", value=value)


def _add_rule(parent: Element, rule: Rule, ids: Iterator[str]) -> Element:
    def reference(formula: Boolean) -> str:
        if isinstance(formula, Literal):
            element = add_child(parent, "BBA", id=next(ids))
            add_child(element, "FieldRef", formula.attribute)
            for label in _labels(formula):
                add_child(element, "CatRef", label)
        else:
            operands = formula.operands if isinstance(formula, And | Or) else [formula.operand]
            element = add_child(parent, "DBA", id=next(ids), connective=CONNECTIVES[type(formula)])
            for operand in operands:
                add_child(element, "BARef", reference(operand))
        return element.attrib["id"]

    element = add_child(
        parent,
        "AssociationRule",
        antecedent=reference(rule.antecedent),
        consequent=reference(rule.succedent),
        condition=rule.condition and reference(rule.condition),
        id=next(ids),
    )
    for term in (rule.quantifier or DEPENDENCE).terms:
        value = decimal_text(term.probability or term.threshold)
        add_child(element, "IMValue", value, name=name_of_kind(term.kind))
    return element


def _labels(literal: Literal) -> Sequence[str]:
    """The categories of a literal. Bounds are one, as LISp-Miner names it: ``(20;30>``."""
    if not isinstance(x := literal.coefficient, Bounds):
        return x or [MISSING]
    ends = f"{number_text(x.lower)};{number_text(x.upper)}"
    return [f"{'(<'[x.lower_closed]}{ends}{')>'[x.upper_closed]}"]


def _declare(root: Element, names: Sequence[str], ids: Iterator[str]) -> None:
    """BKEF 1.0 lists each attribute that an influence names. Version 1.1 asks more of one."""
    parent = root.find("MetaAttributes")
    if parent is not None and parent.find("MetaAttribute/Name") is None:
        listed = {tidy_text(x.get("name")) for x in parent}
        for name in dict.fromkeys(x for x in names if x not in listed):
            add_child(parent, "MetaAttribute", name=name, id=next(ids), level=0)
