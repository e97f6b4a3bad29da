"""BKEF, SEWEBAR's format for background knowledge, as the lines of a knowledge file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Bounds, Influence, Item, Literal, Or, join
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Kind, Quantifier
from fourfold.ontology.exchange.guha_pmml import CedentReader
from fourfold.ontology.exchange.markup import find_texts, parse_number, tidy_text
from fourfold.ontology.exchange.pmml import read_interval
from fourfold.ontology.exchange.thresholds import term_of

# By type, the sign, and whether the effect is a Boolean attribute.
_TYPES = {
    "positive-growth": (1, False),
    "negative-growth": (-1, False),
    "positive-bool-growth": (1, True),
    "negative-bool-growth": (-1, True),
    "double-bool-growth": (1, True),
    "negative boolean": (-1, True),
}
_MEASURES = {"confidence": Kind.CONFIDENCE, "support": Kind.SUPPORT, "base": Kind.BASE}


class KnowledgeLine(NamedTuple):
    """An influence or rule of the file: its item, or else why there is none."""

    item: Item | None
    comment: str

    def __str__(self) -> str:
        comment = f"# {self.comment}" if self.comment else ""
        return f"{show(self.item)}  {comment}".rstrip() if self.item else comment


def read_bkef(root: Element) -> list[KnowledgeLine]:
    """A line of knowledge for each influence and rule of a BKEF document."""
    lines = [*map(_influence, root.iter("Influence")), *_rules(root)]
    if not lines:
        raise FourfoldError("this BKEF has no influences and no rules. Is it only the attributes?")
    return lines


def knowledge_text(root: Element, lines: list[KnowledgeLine]) -> str:
    """The text of a knowledge file: the items, then as comments what the language cannot say."""
    title = tidy_text(root.findtext("Header/Title")) or "Background knowledge"
    parts = [
        [f"# {title}", "# From BKEF. Change the names to those of your table's columns."],
        [str(x) for x in lines if x.item],
        [str(x) for x in lines if not x.item],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _item_or_comment(make: Callable[[], Item], subject: str, notes: str = "") -> KnowledgeLine:
    try:
        return KnowledgeLine(make(), notes)
    except FourfoldError as error:
        return KnowledgeLine(None, tidy_text(f"{subject}: {error} {notes}"))


def _influence(element: Element) -> KnowledgeLine:
    sides = sorted(element.iterfind("MetaAttribute"), key=lambda x: x.get("role", ""))
    kind = tidy_text(element.get("type")) or "Not-set"

    def item() -> Item:
        if kind.lower() not in _TYPES:
            raise FourfoldError("no item says this.")
        if tidy_text(element.findtext("KnowledgeValidity")).lower() == "rejected":
            raise FourfoldError("the experts rejected it.")
        if len(sides) != 2 or not all(tidy_text(x.get("name")) for x in sides):
            raise FourfoldError("it does not name two attributes.")
        (sign, boolean), (cause, effect) = _TYPES[kind.lower()], map(_side, sides)
        if boolean and isinstance(effect, str):
            raise FourfoldError(f"it names no value of {effect}.")
        if not boolean and not (isinstance(cause, str) and isinstance(effect, str)):
            raise FourfoldError("no item limits a trend to some values.")
        authors = dict.fromkeys(filter(None, find_texts(element, "Annotations/Annotation/Author")))
        return Item(Influence(cause, effect, sign), ", ".join(authors) or None)

    names = " and ".join(tidy_text(x.get("name")) for x in sides)
    notes = (
        *find_texts(element, "InfluenceScope"),
        *find_texts(element, "Annotations/Annotation/Text"),
    )
    return _item_or_comment(item, f"{names} ({kind})", tidy_text(" ".join(notes)))


def _side(element: Element) -> str | Boolean:
    name = tidy_text(element.get("name"))
    labels = tuple(filter(None, find_texts(element, ".//Value")))
    intervals = [x for x in map(_interval, element.iter("Interval")) if x != Bounds()]
    parts = [Literal(name, labels)] * bool(labels) + [Literal(name, x) for x in intervals]
    return join(Or, parts) if parts else name


def _interval(element: Element) -> Bounds:
    """The bounds of an interval, from BKEF 1.0's elements or BKEF 1.1's PMML attributes."""
    for tag, end in (("LeftBound", "leftMargin"), ("RightBound", "rightMargin")):
        for bound in element.iterfind(tag):
            element.set(end, repr(parse_number(bound.get("value", ""), tag)))
    left, right = (element.find(f"{x}Bound[@type='closed']") is not None for x in ("Left", "Right"))
    element.attrib.setdefault("closure", ("open", "closed")[left] + ("Open", "Closed")[right])
    return read_interval(element)


def _rules(root: Element) -> Iterator[KnowledgeLine]:
    cedents = CedentReader(root)
    for element in root.iter("AssociationRule"):

        def item(element: Element = element) -> Item:
            rule, terms = cedents.rule(element), []
            for value in element.iterfind("IMValue"):
                kind = _MEASURES.get(tidy_text(value.get("name")).lower())
                term = None if kind is None else term_of(kind, tidy_text(value.text), 0)
                if term is None:
                    raise FourfoldError(f"no term says its {value.get('name')!r}.")
                terms.append(term)
            return Item(replace(rule, quantifier=Quantifier(tuple(terms)) if terms else None))

        yield _item_or_comment(item, f"The rule {element.get('id', '')}")
