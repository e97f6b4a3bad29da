"""What the pages on relations and signatures show, and where the lines of their pictures go."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import LeadsTo
from fourfold.grammar.judgements import Status, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.ontology.guha import ItemFinding
from fourfold.ontology.records import Question, Report
from fourfold.ontology.signatures import (
    ChainFinding,
    RelationQuestion,
    SignatureQuestion,
    VariableEdge,
)

_MOST_VARIABLES = 20
_ROW, _TOP, _LEFT, _RIGHT, _BULGE = 40, 46, 150, 310, 130


def own(question: Question) -> list[ChainFinding]:
    found = (x for x in question.findings if isinstance(x, ChainFinding))
    return [x for x in found if x.rank is not None and x.status and x.predictions]


def items(question: Question, *verdicts: str) -> list[ItemFinding]:
    found = (x for x in question.findings if isinstance(x, ItemFinding))
    return [x for x in found if not verdicts or x.verdict.value in verdicts]


def groups(question: Question) -> list[list[ChainFinding]]:
    """Each chain that is no better than its last link is folded under the best that ends so."""
    found: list[list[ChainFinding]] = []
    by_end: dict[tuple[str, str], list[ChainFinding]] = {}
    for x in own(question):
        end = x.links[-1].earlier.name, x.links[-1].later.name
        if x.redundant and end in by_end:
            by_end[end].append(x)
        else:
            found.append([x])
            by_end.setdefault(end, found[-1])
    return found


def headlines(question: Question, most: int = 5) -> list[ChainFinding]:
    """The best few, with no more than two for a target while others have none."""
    seen: dict[str, int] = defaultdict(int)
    turns = []
    for leader, *_ in groups(question):
        turns.append((seen[leader.links[-1].later.name] // 2, leader))
        seen[leader.links[-1].later.name] += 1
    return [x for _, x in sorted(turns, key=lambda x: x[0])[:most]]


def news(report: Report, question: Question) -> list[ChainFinding]:
    """The best relations that no item accounts for, and that no signature on top shows."""
    asked = (x for x in report.questions if isinstance(x, SignatureQuestion))
    shown = {x.pattern.iri for other in asked for x in headlines(other)}
    if shown and not items(question):
        return []
    new = (x for x in own(question) if x.status is Status.NEW and not x.redundant)
    return [x for x in new if x.pattern.iri not in shown][: 2 if shown else 5]


def bars(finding: ChainFinding) -> list[tuple[float, float, float]]:
    """Left, width and height, as shares. A bar's area is its number of delays."""
    low, high = finding.links[-1].min_delay, finding.links[-1].max_delay
    bins = [x for x in finding.delays if x.max_delay > x.min_delay and high > low]
    heights = [x.events / (x.max_delay - x.min_delay) for x in bins]
    span, tallest = high - low, max(heights, default=1)
    return [
        ((x.min_delay - low) / span, (x.max_delay - x.min_delay) / span, height / tallest)
        for x, height in zip(bins, heights, strict=True)
    ]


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


def graph(question: RelationQuestion) -> Graph:
    edges = [
        (x.earlier.name, x.later.name, 1, *_EDGES.get(x.status, ("known", "expected")))
        for x in _backbone(question.edges)
    ]
    spelt = {name.casefold(): name for x in edges for name in x[:2]}
    expected = []
    for item in items(question):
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
