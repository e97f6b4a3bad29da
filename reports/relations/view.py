"""The news among relations, and the layout of the graph of variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import LeadsTo
from fourfold.grammar.judgements import Status, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.ontology.kinds.chains import (
    ChainFinding,
    RelationAnswer,
    SignatureAnswer,
    VariableEdge,
)
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Report
from fourfold.reports.signatures.view import headlines, own

_MOST_VARIABLES = 20
_ROW, _TOP, _LEFT, _RIGHT, _BULGE = 40, 46, 150, 310, 130


def items(question: RelationAnswer, verdict: str) -> list[ItemFinding]:
    """The experts' links that have some verdict."""
    return [x for x in question.verdicts if x.verdict.value == verdict]


def news(report: Report, question: RelationAnswer) -> list[ChainFinding]:
    """The best relations that no item accounts for, and that no signature on top shows."""
    asked = (x for x in report.answers if isinstance(x, SignatureAnswer))
    shown = {x.pattern.iri for other in asked for x in headlines(other)}
    if shown and not question.verdicts:
        return []
    new = (x for x in own(question) if x.status is Status.NEW and not x.redundant)
    return [x for x in new if x.pattern.iri not in shown][: 2 if shown else 5]


class Arc(NamedTuple):
    line: str
    head: str
    tone: str
    words: str


@dataclass(frozen=True)
class Graph:
    """Variables in a column. The experts' arrows are on its left, and the log's on its right."""

    nodes: dict[str, int]
    arcs: list[Arc]
    left_out: int
    height: int


_ITEMS = {Verdict.CONFIRMED: "known", Verdict.CONTRADICTED: "conflict"}
_EDGES = {Status.CONFLICT: ("conflict", "reversed"), Status.NEW: ("new", "new")}


def graph(question: RelationAnswer) -> Graph:
    edges = [
        (x.earlier.name, x.later.name, 1, *_EDGES.get(x.status, ("known", "expected")))
        for x in _backbone(question.edges)
    ]
    spelt = {name.casefold(): name for x in edges for name in x[:2]}
    expected = []
    for item in question.verdicts:
        if link := _link(item):
            cause, effect = (spelt.setdefault(x.casefold(), x) for x in (link.cause, link.effect))
            tone = _ITEMS.get(item.verdict, "neutral")
            expected.append((cause, effect, -1, tone, item.verdict.value))
    names: dict[str, None] = {}
    shown = []
    for edge in (*expected, *edges):
        if edge[0] != edge[1] and len(names.keys() | edge[:2]) <= _MOST_VARIABLES:
            names |= dict.fromkeys(edge[:2])
            shown.append(edge)
    order = _downhill(list(names), [x[:2] for x in shown])
    nodes = {name: _TOP + i * _ROW for i, name in enumerate(order)}
    arcs = [
        Arc(*_arc(nodes[x], nodes[y], side, len(nodes)), tone, f"{x} → {y}: {words}")
        for x, y, side, tone, words in shown
    ]
    return Graph(
        nodes, arcs, len(expected) + len(question.edges) - len(shown), _TOP + len(nodes) * _ROW - 15
    )


def _backbone(edges: Sequence[VariableEdge]) -> list[VariableEdge]:
    """Of too many edges to follow by eye, a new one is drawn if it is its effect's strongest."""
    strongest = {x.later.name: x for x in reversed(edges)}
    few = len(edges) <= _MOST_VARIABLES
    return [x for x in edges if few or x.status is not Status.NEW or strongest[x.later.name] is x]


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
