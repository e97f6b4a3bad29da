"""The map as a page shows it: a graph, and each link's curve and rules."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from fourfold.grammar.judgements import Status, Verdict
from fourfold.kb.ranking import grouped
from fourfold.ontology.kinds.copies import CopyFinding
from fourfold.ontology.kinds.drivers import Factor
from fourfold.ontology.kinds.links import LinkFinding, MapAnswer, mapped_rules
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.ontology.records import DataSet, Report
from fourfold.reports import layout
from fourfold.reports.drivers import charts
from fourfold.reports.labels import distinct_labels
from fourfold.reports.links.layout import Grid, laid_out
from fourfold.reports.summary import findings
from fourfold.reports.tally import TO_READ, standing


class Screen(NamedTuple):
    name: str
    width: int
    row: int
    gap: int
    """The least room between two labels. These three are in pixels."""
    letters: int
    """The most of a label."""
    most_nodes: int
    """More would not fit on one screen. There are at most one and a half lines for each."""


SCREENS = Screen("wide", 1140, 72, 50, 24, 60), Screen("narrow", 350, 64, 14, 12, 18)

_LETTER, _PADDING, _NARROWEST = 7.2, 18, 70
"""In pixels: a letter, the room in a label around its words, and the least that a label is
given."""


class Place(NamedTuple):
    """What a node stands for: an attribute with its near-copies, or an asset with its tags."""

    label: str
    members: tuple[str, ...]
    """The labels of those."""
    address: str
    is_asset: bool = False


class Node(NamedTuple):
    place: Place
    label: str
    x: float
    y: float
    width: float


class Edge(NamedTuple):
    link: LinkFinding
    """The first to read of those that it stands for."""
    address: str
    tone: str
    path: str
    x: float
    y: float
    mark: str
    thickness: float


class Graph(NamedTuple):
    screen: Screen
    height: int
    nodes: list[Node]
    edges: list[Edge]
    left_out: int


def links(question: MapAnswer) -> list[LinkFinding]:
    """The links in the order of reading: the contradicted, the new, and those that are set
    aside."""
    found = (x for x in question.findings.ranked if not x.is_definition)
    return sorted(
        found, key=lambda x: (standing(x) not in TO_READ, x.status is not Status.CONFLICT)
    )


def assets_of(data: DataSet, question: MapAnswer) -> dict[str, str]:
    """By name, the asset that each attribute is folded into. A map that fits a phone has none.

    Parts give way to what they are part of, until the assets are few enough.
    """
    names = {x.iri: x.name for link in links(question) for x in link.pattern.about}
    assets, owners = {x.iri: x for x in data.assets}, defaultdict[str, set[str]](set)
    for tag in data.tags:
        for iri in names.keys() & tag.read_as:
            owners[names[iri]].update(tag.assets)
    found, folded = (
        {x: min(own) for x, own in owners.items() if len(own) == 1 and own <= assets.keys()},
        dict[str, str](),
    )
    for _ in assets if len(names) > SCREENS[-1].most_nodes else ():
        if (count := len({found.get(x, x) for x in names.values()})) < 2:
            break
        folded = {x: assets[y].name for x, y in found.items()}
        if count <= SCREENS[-1].most_nodes:
            break
        found = {x: min(assets.keys() & assets[y].part_of, default=y) for x, y in found.items()}
    return folded


def graphs(report: Report, question: MapAnswer) -> list[Graph]:
    """The map for each width of screen, or none if there is no link."""
    found, assets = links(question), assets_of(report.data_set, question)
    groups: list[CopyFinding | LinkFinding] = [*findings(report, CopyFinding), *question.findings]
    copies = {x.representative: x.pattern.about for x in groups if x.representative}
    attributes, places = (
        dict.fromkeys(x for link in found for x in link.pattern.about),
        dict[str, Place](),
    )
    for own in grouped(attributes, lambda x: assets.get(x.name) or x):
        members = tuple(y.label for x in own for y in copies.get(x, (x,)))
        if asset := assets.get(own[0].name):
            place = Place(asset, members, f"#?q={quote(asset)}", True)
        else:
            place = Place(own[0].label, members, f"#?about={quote(own[0].name)}")
        places |= {x.name: place for x in own}
    bundles = grouped(found, lambda x: frozenset(places[name] for name in x.names))
    return [_graph(bundles, places, x) for x in SCREENS if found]


def _graph(
    bundles: Sequence[list[LinkFinding]], places: Mapping[str, Place], screen: Screen
) -> Graph:
    """A bundle has the links between two nodes, or those within one."""
    numbers, drawn, left_out = dict[Place, int](), dict[tuple[int, int], list[LinkFinding]](), 0
    for bundle in bundles:
        ends = [places[x.name] for x in bundle[0].pattern.about[:2]]
        if len(numbers.keys() | ends) > screen.most_nodes or len(drawn) >= 1.5 * screen.most_nodes:
            left_out += len(bundle)
            continue
        i, j = (numbers.setdefault(x, len(numbers)) for x in ends)
        drawn |= {(i, j): bundle} if i != j else {}
    labels = distinct_labels({x: x.label for x in numbers}, screen.letters)
    labels = {x: y + _count(x) for x, y in labels.items()}
    widths = {x: round(_PADDING + _LETTER * len(y)) for x, y in labels.items()}
    grid = Grid(screen.width, max(_NARROWEST, *widths.values()) + screen.gap, screen.row)
    laid = laid_out(len(numbers), tuple(drawn), grid)
    nodes = [
        Node(own, labels[own], x, y, widths[own])
        for own, (x, y) in zip(numbers, laid.nodes.tolist(), strict=True)
    ]
    lines = zip(drawn.items(), laid.middles.tolist(), strict=True)
    edges = [_edge(own, nodes[i], nodes[j], x, y) for ((i, j), own), (x, y) in lines]
    return Graph(screen, laid.height, nodes, edges[::-1], left_out)


def _count(place: Place) -> str:
    size = len(place.members)
    return f" ({size})" if place.is_asset else f" +{size - 1}" * (size > 1)


def _edge(bundle: Sequence[LinkFinding], start: Node, end: Node, x: float, y: float) -> Edge:
    link, control = bundle[0], (2 * x - (start.x + end.x) / 2, 2 * y - (start.y + end.y) / 2)
    path = "M{:g} {:g}Q{:g} {:g} {:g} {:g}".format(start.x, start.y, *control, end.x, end.y)
    tone = standing(link) if standing(link) in TO_READ else "aside"
    address, mark = (
        f"#{layout.anchor(link)}",
        {"rises": "+", "falls": "−"}.get(link.slope or "", ""),
    )
    if len(bundle) > 1:
        address, mark = f"#?q={quote(f'{start.place.label} {end.place.label}')}", str(len(bundle))
    doubt = " doubtful" * (link.evidence is Verdict.CONSISTENT)
    thickness = 1.2 if tone == "aside" else round(1.5 + 3.5 * (link.strength or 0), 1)
    return Edge(
        link, address, tone + doubt, path, x, y, "✗" if tone == "conflict" else mark, thickness
    )


def chart(link: LinkFinding) -> charts.Chart | None:
    """The means that its sentence is taken from."""
    if not (link.along and link.measured):
        return None
    marks = [charts.Mark(x.label or x.x, x.y, x.y, x.y) for x in link.points]
    return charts.drawn(
        Factor(link.along),
        link.measured,
        [charts.ChartSeries("", "main", marks)],
        marks * (not link.points[0].label) if marks else [],
    )


def rules_by_link(report: Report) -> Mapping[frozenset[str], list[list[RuleFinding]]]:
    """The groups of the rules on just two attributes, by those."""
    found = defaultdict[frozenset[str], list[list[RuleFinding]]](list)
    rules = own[1].findings.ranked if (own := mapped_rules(report)) else ()
    for group in grouped((x for x in rules if len(x.pattern.about) == 2), lambda x: x.group):
        found[frozenset(x.name for x in group[0].pattern.about)].append(group)
    return found
