"""The news among relations, and the layout of the graph of variables."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import LeadsTo
from fourfold.grammar.judgements import Status, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.kb.ranking import HANDFUL, MOST_CARDS, cards
from fourfold.ontology.kinds.chains import (
    ChainFinding,
    ObservedLink,
    RelationAnswer,
    SignatureAnswer,
)
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.kinds.logs import LogAnswer
from fourfold.ontology.records import DataSet, Report
from fourfold.reports import layout
from fourfold.reports.labels import distinct_labels
from fourfold.reports.relations.cascade import Cascades, cascades
from fourfold.reports.signatures.view import headlines, own

LATE = "later than expected"

_OUTCOMES = ("reversed", LATE, "confirmed", "missing")
_MOST_IN_COLUMN, _MOST_ARCS, _MOST_IN_MATRIX = 16, 20, 60
"""With more variables or arrows, arcs cross too often to follow. The matrix then fits a screen."""

_ROW, _TOP, _LEFT, _RIGHT, _BULGE = 40, 46, 150, 310, 130
"""The graph's geometry, in pixels."""


def items(question: RelationAnswer, verdict: str) -> list[ItemFinding]:
    """The experts' links that have some verdict."""
    return [x for x in question.verdicts if x.verdict.value == verdict]


def news(report: Report, question: RelationAnswer) -> list[ChainFinding]:
    """The best relations that no item accounts for, and that no signature on top shows."""
    shown = [y for x in report.answers if isinstance(x, SignatureAnswer) for y in headlines(x)]
    if shown and not question.verdicts:
        return []
    new = (x for x in own(question) if x.status is Status.NEW and x.is_useful)
    return cards(new, shown, MOST_CARDS - HANDFUL if shown else HANDFUL)


def drawn(question: RelationAnswer, data: DataSet) -> Cascades:
    found = [x for x in own(question) if not x.redundant and x.pattern.about[1:]]
    return cascades(found, [x.event_class.name for x in question.roots], data)


def leads(report: Report, question: RelationAnswer) -> bool:
    """Whether the report was asked for these relations, and so opens with their graph."""
    others = (x for x in report.answers if x is not question and not isinstance(x, LogAnswer))
    return bool(question.roots) and not question.verdicts and not any(others)


def sighting(question: RelationAnswer, item: ItemFinding) -> ObservedLink | None:
    """What the log shows of an item, either way round."""
    return next((x for x in question.observed if x.rank == item.rank), None)


def is_late(question: RelationAnswer, item: ItemFinding) -> bool:
    """Whether the log has an item's link, but not within the time that the item gives."""
    seen, link = sighting(question, item), _link(item)
    return bool(
        item.verdict is Verdict.NO_EVIDENCE and seen and link and seen.earlier.name == link.cause
    )


def by_verdict(question: RelationAnswer) -> dict[str, list[ItemFinding]]:
    """The experts' links by what became of them, the most surprising first."""
    found: dict[str, list[ItemFinding]] = {x: [] for x in _OUTCOMES}
    for x in question.verdicts:
        missing = LATE if is_late(question, x) else "missing"
        words = {Verdict.CONTRADICTED: "reversed", Verdict.NO_EVIDENCE: missing}
        found.setdefault(words.get(x.verdict, x.verdict.value), []).append(x)
    return {words: own for words, own in found.items() if own}


class Edge(NamedTuple):
    cause: str
    effect: str
    side: int
    """-1 for the experts', and 1 for the log's."""
    tone: str
    words: str


class Arc(NamedTuple):
    line: str
    head: str
    tone: str
    words: str


class RelationCell(NamedTuple):
    mark: str
    tone: str
    words: str


@dataclass(frozen=True)
class Graph:
    """A few variables stand in a column, with the experts' arrows on its left and the log's on its
    right. More are a matrix, with ``cells`` by cause and effect."""

    labels: dict[str, str]
    nodes: dict[str, int]
    arcs: list[Arc]
    cells: dict[tuple[str, str], RelationCell]
    left_out: int
    height: int


_ITEMS = {Verdict.CONFIRMED: "known", Verdict.CONTRADICTED: "conflict"}
_EDGES = {Status.CONFLICT: ("conflict", "reversed"), Status.NEW: ("new", "new")}
_MARKS = {"known": "✓", "conflict": "✗", "new": "●", "neutral": "○"}


def graph(question: RelationAnswer, data: DataSet) -> Graph:
    edges = _edges(question)
    degrees = Counter(name for x in edges for name in x[:2])
    names = [name for name, _ in degrees.most_common(_MOST_IN_MATRIX)]
    shown = [x for x in edges if x.cause in names and x.effect in names]
    order = _downhill([x for x in degrees if x in names], [x[:2] for x in shown if x.side > 0])
    labels = distinct_labels({x: layout.event(x, data) for x in order})
    nodes = {name: _TOP + i * _ROW for i, name in enumerate(order)}
    arcs, cells = [], {}
    is_dense = (
        len(names) > _MOST_IN_COLUMN
        or max(Counter(x.side for x in shown).values(), default=0) > _MOST_ARCS
    )
    for x in shown:
        words = f"{layout.event(x.cause, data)} → {layout.event(x.effect, data)}: {x.words}"
        if not is_dense:
            arcs.append(
                Arc(*_arc(nodes[x.cause], nodes[x.effect], x.side, len(nodes)), x.tone, words)
            )
        else:  # The log's edges come last, and take the place of the experts'.
            tone = x.tone if x.side > 0 else "neutral"
            cells[x.cause, x.effect] = RelationCell(_MARKS[tone], tone, words)
    left_out = len({x[:2] for x in edges}) - len({x[:2] for x in shown})
    return Graph(labels, nodes, arcs, cells, left_out, _TOP + len(nodes) * _ROW - 15)


def _edges(question: RelationAnswer) -> list[Edge]:
    """The experts' edges, then the log's, among which is whatever an item's verdict rests on."""
    found = {
        (x.earlier.name, x.later.name): _EDGES.get(x.status, ("known", "expected"))
        for x in question.edges
    }
    spelt, expected = {name.casefold(): name for pair in found for name in pair}, []

    def named(*names: str) -> tuple[str, str]:
        cause, effect = (spelt.setdefault(x.casefold(), x) for x in names)
        return cause, effect

    for item in question.verdicts:
        if not (link := _link(item)):
            continue
        words = LATE if is_late(question, item) else item.verdict.value
        tone = "known" if words == LATE else _ITEMS.get(item.verdict, "neutral")
        expected.append(Edge(*named(link.cause, link.effect), -1, tone, words))
        if tone != "neutral" and (seen := sighting(question, item)):
            words = "reversed" if tone == "conflict" else words
            words += "" if seen.direct else ", through others"
            found.setdefault(named(seen.earlier.name, seen.later.name), (tone, words))
    edges = [*expected, *(Edge(*pair, 1, *x) for pair, x in found.items())]
    return [x for x in edges if x.cause != x.effect]


def _link(item: ItemFinding) -> LeadsTo | None:
    try:
        formula = parse_item(item.pattern.text).formula
    except FourfoldError:
        return None
    return formula if isinstance(formula, LeadsTo) else None


def _downhill(names: list[str], edges: list[tuple[str, str]]) -> list[str]:
    """Causes just above their effects, as far as cycles allow."""
    order: list[str] = []
    seen: set[str] = set()

    def place(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for cause, effect in edges:
                if effect == name:
                    place(cause)
            order.append(name)

    for name in sorted(names, key=lambda name: any(cause == name for cause, _ in edges)):
        place(name)
    return order


def _arc(start: int, end: int, side: int, rows: int) -> tuple[str, str]:
    """Arrows leave a box below its middle and arrive above it, so a head is never on a tail."""
    x = _RIGHT if side > 0 else _LEFT
    far = x + side * round(22 + _BULGE * 1.1 * abs(end - start) / (_ROW * max(4, rows - 1)))
    start, end, neck = start + 6, end - 6, x + side * 8
    line = f"M{x} {start}C{far} {start} {far} {end} {neck} {end}"
    return line, f"M{x} {end}L{neck + side} {end - 4}v8z"
