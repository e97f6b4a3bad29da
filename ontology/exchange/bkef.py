"""BKEF, SEWEBAR's format for background knowledge, as the lines of a knowledge file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Bounds, Influence, Item, Literal, Or, join
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Kind, Quantifier
from fourfold.ontology.exchange.guha_pmml import Cedents
from fourfold.ontology.exchange.markup import number, texts, tidy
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


class Line(NamedTuple):
    """An influence or rule of the file: its item, or else why there is none."""

    item: Item | None
    comment: str

    def __str__(self) -> str:
        comment = f"# {self.comment}" if self.comment else ""
        return f"{show(self.item)}  {comment}".rstrip() if self.item else comment


def read_bkef(root: Element) -> list[Line]:
    lines = [*map(_influence, root.iter("Influence")), *_rules(root)]
    if not lines:
        raise FourfoldError("this BKEF has no influences and no rules. Is it only the attributes?")
    return lines


def knowledge_text(root: Element, lines: list[Line]) -> str:
    """Items come first. All that the language cannot say follows as comments."""
    title = tidy(root.findtext("Header/Title")) or "Background knowledge"
    parts = [
        [f"# {title}", "# From BKEF. Change the names to those of your table's columns."],
        [str(x) for x in lines if x.item],
        [str(x) for x in lines if not x.item],
    ]
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _attempt(make: Callable[[], Item], subject: str, notes: str = "") -> Line:
    try:
        return Line(make(), notes)
    except FourfoldError as error:
        return Line(None, tidy(f"{subject}: {error} {notes}"))


def _influence(element: Element) -> Line:
    sides = sorted(element.iterfind("MetaAttribute"), key=lambda x: x.get("role", ""))
    kind = tidy(element.get("type")) or "Not-set"

    def item() -> Item:
        if kind.lower() not in _TYPES:
            raise FourfoldError("no item says this.")
        if tidy(element.findtext("KnowledgeValidity")).lower() == "rejected":
            raise FourfoldError("the experts rejected it.")
        if len(sides) != 2 or not all(tidy(x.get("name")) for x in sides):
            raise FourfoldError("it does not name two attributes.")
        (sign, boolean), (cause, effect) = _TYPES[kind.lower()], map(_side, sides)
        if boolean and isinstance(effect, str):
            raise FourfoldError(f"it names no value of {effect}.")
        if not boolean and not (isinstance(cause, str) and isinstance(effect, str)):
            raise FourfoldError("no item limits a trend to some values.")
        authors = dict.fromkeys(filter(None, texts(element, "Annotations/Annotation/Author")))
        return Item(Influence(cause, effect, sign), ", ".join(authors) or None)

    names = " and ".join(tidy(x.get("name")) for x in sides)
    notes = (*texts(element, "InfluenceScope"), *texts(element, "Annotations/Annotation/Text"))
    return _attempt(item, f"{names} ({kind})", tidy(" ".join(notes)))


def _side(element: Element) -> str | Boolean:
    name = tidy(element.get("name"))
    labels = tuple(filter(None, texts(element, ".//Value")))
    intervals = [x for x in map(_interval, element.iter("Interval")) if x != Bounds()]
    parts = [Literal(name, labels)] * bool(labels) + [Literal(name, x) for x in intervals]
    return join(Or, parts) if parts else name


def _interval(element: Element) -> Bounds:
    """BKEF 1.0 has an element for each bound. BKEF 1.1 has PMML's attributes."""
    for tag, end in (("LeftBound", "leftMargin"), ("RightBound", "rightMargin")):
        for bound in element.iterfind(tag):
            element.set(end, repr(number(bound.get("value", ""), tag)))
    left, right = (element.find(f"{x}Bound[@type='closed']") is not None for x in ("Left", "Right"))
    element.attrib.setdefault("closure", ("open", "closed")[left] + ("Open", "Closed")[right])
    return read_interval(element)


def _rules(root: Element) -> Iterator[Line]:
    cedents = Cedents(root)
    for element in root.iter("AssociationRule"):

        def item(element: Element = element) -> Item:
            rule, terms = cedents.rule(element), []
            for value in element.iterfind("IMValue"):
                kind = _MEASURES.get(tidy(value.get("name")).lower())
                term = None if kind is None else term_of(kind, tidy(value.text), 0)
                if term is None:
                    raise FourfoldError(f"no term says its {value.get('name')!r}.")
                terms.append(term)
            return Item(replace(rule, quantifier=Quantifier(tuple(terms)) if terms else None))

        yield _attempt(item, f"The rule {element.get('id', '')}")
