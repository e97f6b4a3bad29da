"""BKEF, SEWEBAR's format for background knowledge, as the lines of a knowledge file.

BKEF also describes attributes, their units and bins, which no item does. So the file ends in the
whole document, as comments, and nothing is lost on the way back.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

from fourfold.grammar.errors import FourfoldError, at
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
    join,
    substitute,
)
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Kind, Quantifier, QuantifierTerm
from fourfold.ontology.exchange.fields import parse_interval_label
from fourfold.ontology.exchange.guha_pmml import CedentReader
from fourfold.ontology.exchange.markup import (
    as_written,
    find_texts,
    parse_number,
    parse_xml,
    tidy_text,
)
from fourfold.ontology.exchange.pmml import read_interval
from fourfold.ontology.exchange.thresholds import kind_named, term_of

IN_FULL = "fourfold: "
"""Starts a text that holds an item of which BKEF can say only a part."""

_KEPT = "#| "
_NEW_LINE = re.compile(r"(?=<(?:Influence|AssociationRule|MetaAttribute(?! role)) )")
_TRENDS = {"positive-growth": 1, "negative-growth": -1}
_TENDENCIES = {
    "positive-bool-growth": 1,
    "negative-bool-growth": -1,
    "double-bool-growth": 1,
    "negative boolean": -1,
}
_LINKS: dict[str, Callable[[tuple[str, ...]], Formula]] = {
    "some-influence": partial(Relatedness, related=True),
    "functional": partial(Relatedness, related=True),
    "none": partial(Relatedness, related=False),
    "uninteresting": Dismissal,
}
_NO_CLAIM = ("unknown", "not-set", "not set")


class KnowledgeLine(NamedTuple):
    """An influence or rule of the file: its item, or else why there is none."""

    item: Item | None
    comment: str = ""

    def __str__(self) -> str:
        comment = f"# {self.comment}" if self.comment else ""
        return f"{show(self.item)}  {comment}".rstrip() if self.item else comment


def read_lines(root: Element) -> dict[Element, KnowledgeLine]:
    """A line of knowledge for each influence and rule of a BKEF document."""
    cedents, lines = CedentReader(root), {}
    for element in (*root.iter("Influence"), *root.iter("AssociationRule")):
        try:
            lines[element] = _line(element, cedents)
        except FourfoldError as error:
            lines[element] = KnowledgeLine(None, tidy_text(f"{_subject(element)}: {error}"))
    return lines


def knowledge_text(root: Element, lines: list[KnowledgeLine]) -> str:
    """The text of a knowledge file: the items, and as comments all the rest."""
    if not lines:
        raise FourfoldError("this BKEF has no influences and no rules. Is it only the attributes?")
    title = tidy_text(root.findtext("Header/Title")) or "Background knowledge"
    document = tostring(as_written(root), encoding="unicode")
    document = re.sub(r"[\n\r\x85\u2028\u2029]", lambda x: f"&#{ord(x[0])};", document)
    pieces = _NEW_LINE.split(document)
    parts = [
        [f"# {title}", "# From BKEF. Change the names to those of your table's columns."],
        [str(x) for x in lines if x.item],
        [str(x) for x in lines if not x.item],
        ["# The document as it was, for the way back to BKEF:", *(_KEPT + x for x in pieces)],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def kept_document(text: str) -> Element | None:
    """The BKEF that a knowledge file came from, if any."""
    pieces = [x.removeprefix(_KEPT) for x in text.split("\n") if x.startswith(f"{_KEPT}<")]
    with at(f"the lines that start with {_KEPT.strip()!r}"):
        return parse_xml("".join(pieces).encode()) if pieces else None


def _subject(element: Element) -> str:
    if element.tag != "Influence":
        return f"The rule {element.get('id', '')}"
    names = " and ".join(tidy_text(x.get("name")) for x in element.iterfind("MetaAttribute"))
    return f"{names} ({_type(element)})"


def _type(influence: Element) -> str:
    return tidy_text(influence.get("type")) or "Not-set"


def _line(element: Element, cedents: CedentReader) -> KnowledgeLine:
    if tidy_text(element.findtext("KnowledgeValidity")).lower() == "rejected":
        raise FourfoldError("the experts rejected it.")
    text = (element.findtext("InfluenceScope") or element.findtext("Text") or "").strip()
    if text.startswith(IN_FULL):
        return KnowledgeLine(parse_item(text.removeprefix(IN_FULL)))
    if element.tag != "Influence":
        return _rule(element, cedents.rule(element))
    authors = dict.fromkeys(filter(None, find_texts(element, "Annotations/Annotation//Author")))
    note = tidy_text(" ".join([text, *find_texts(element, "Annotations/Annotation/Text")]))
    return KnowledgeLine(Item(_influence(element), ", ".join(authors) or None, note or None))


def _influence(element: Element) -> Formula:
    kind = _type(element).lower()
    sides = sorted(element.iterfind("MetaAttribute"), key=lambda x: x.get("role", ""))
    names = tuple(tidy_text(x.get("name")) for x in sides)
    if kind in _NO_CLAIM:
        raise FourfoldError("it claims nothing.")
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise FourfoldError("it does not name two attributes.")
    cause, effect = map(_side, sides)
    limits = [x for x in (cause, effect) if not isinstance(x, str)]
    if kind in _TRENDS:
        condition = join(And, limits) if limits else None
        return Influence(names[0], names[1], _TRENDS[kind], condition=condition)
    if kind in _TENDENCIES:
        if isinstance(effect, str):
            raise FourfoldError(f"it names no value of {effect}.")
        return Influence(cause, effect, _TENDENCIES[kind])
    if kind not in _LINKS:
        raise FourfoldError("BKEF has no such type.")
    if limits:
        raise FourfoldError("no item says this of only some values.")
    return _LINKS[kind](names)


def _side(element: Element) -> str | Boolean:
    name = tidy_text(element.get("name"))
    labels = tuple(filter(None, find_texts(element, ".//Value")))
    intervals = [x for x in map(_interval, element.iter("Interval")) if x != Bounds()]
    parts = [Literal(name, labels)] * bool(labels) + [Literal(name, x) for x in intervals]
    return join(Or, parts) if parts else name


def _interval(element: Element) -> Bounds:
    """The bounds of an interval, from BKEF 1.0's elements or BKEF 1.1's PMML attributes."""
    left, right = (element.find(f"{x}Bound[@type='closed']") is not None for x in ("Left", "Right"))
    given = {"closure": ("open", "closed")[left] + ("Open", "Closed")[right]}
    for tag, end in (("LeftBound", "leftMargin"), ("RightBound", "rightMargin")):
        for bound in element.iterfind(tag):
            given[end] = repr(parse_number(bound.get("value", ""), tag))
    return read_interval(Element("Interval", given | element.attrib))


def _rule(element: Element, rule: Rule) -> KnowledgeLine:
    """A threshold that no quantifier term expresses is left out, and named in the comment."""
    values = [(tidy_text(x.get("name")), tidy_text(x.text)) for x in element.iterfind("IMValue")]
    terms = {f"{name} {value}": _term(name, value) for name, value in values}
    said, unsaid = tuple(filter(None, terms.values())), [x for x in terms if not terms[x]]
    x, y = (substitute(side, _with_bounds) for side in (rule.antecedent, rule.succedent))
    z = rule.condition and substitute(rule.condition, _with_bounds)
    item = Item(Rule(x, y, z, Quantifier(said) if said else None))
    return KnowledgeLine(item, f"No term says: {', '.join(unsaid)}." if unsaid else "")


def _term(measure: str, value: str) -> QuantifierTerm | None:
    if (kind := kind_named(measure)) is Kind.ABOVE_AVERAGE and value.startswith("-"):
        kind, value = Kind.BELOW_AVERAGE, value[1:]
    return None if kind is None else term_of(kind, value, 0)


def _with_bounds(literal: Literal) -> Boolean:
    """Categories that are all named like ``(20;30>`` are those intervals."""
    assert isinstance(literal.coefficient, tuple)
    found = [parse_interval_label(x, points=False) for x in literal.coefficient]
    if not all(found) or [Bounds()] in found:
        return literal
    return join(Or, (replace(literal, coefficient=x) for (x,) in found))
