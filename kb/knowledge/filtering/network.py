"""Items as links between attributes, and what chains of them predict."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from math import inf, prod
from typing import NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.formulas import Boolean, Bounds, Influence, Item, Literal
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.binning import Distribution, quantile_cuts
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.runtime.arrays import Codes, Floats, distinct_rows, grouped

_FINE_BINS = 20
_ROWS_PER_FINE_BIN = 100


class AttributeNode(NamedTuple):
    """An attribute along its order, or with a mask, some of its categories against the rest."""

    attribute: str
    mask: int = 0


class Edge(NamedTuple):
    """An item as a link between two nodes, with the sign of its influence."""

    start: AttributeNode
    end: AttributeNode
    sign: int
    item: Item

    def reverse(self) -> "Edge":
        return Edge(self.end, self.start, self.sign, self.item)


Path = tuple[Edge, ...]


def pole(attribute: Attribute, mask: int) -> tuple[AttributeNode, int]:
    """The node of some categories, and the end of it at which they lie: 1 or -1."""
    if direction := attribute.direction(mask):
        return AttributeNode(attribute.name), direction
    rest = attribute.everything ^ mask
    return AttributeNode(attribute.name, max(mask, rest)), 1 if mask > rest else -1


def node_of(entry: LiteralEntry) -> AttributeNode:
    """The node whose links bear on a literal. For an inner interval that is its attribute."""
    attribute = entry.attribute
    return AttributeNode(attribute.name) if attribute.graded else pole(attribute, entry.mask)[0]


def link_of(item: Item, schema: Schema) -> Edge | None:
    """The link that an item makes, if each of its sides is about one attribute."""

    def end(side: str | Boolean) -> tuple[AttributeNode, int] | None:
        if isinstance(side, str):
            return AttributeNode(side), 1
        if found := schema.as_categories(side):
            return pole(*found)
        if isinstance(side, Literal) and isinstance(bounds := side.coefficient, Bounds):
            sign = (bounds.upper == inf) - (bounds.lower == -inf)
            return (AttributeNode(side.attribute), sign) if sign else None
        return None

    if not isinstance(item.formula, Influence) or item.formula.condition:
        return None
    x, y = end(item.formula.cause), end(item.formula.effect)
    if not x or not y or any(node.attribute not in schema for node, _ in (x, y)):
        return None
    return Edge(x[0], y[0], item.formula.sign * x[1] * y[1], item)


class _CrossTables:
    """The two-way tables of some rows, which are the same whatever the items."""

    def __init__(self, table: Table) -> None:
        self.table, self._codes = table, cache(self._codes_of)
        self.two_way, self.conditional = cache(self._two_way), cache(self._conditional_table)

    def _codes_of(self, name: str, fine: bool) -> tuple[Codes, int]:
        """An attribute's codes and how many there are, with ``fine`` on finer bins.

        Those are for the middle of a chain, where coarse bins lose the signal.
        """
        table, attribute = self.table, self.table.schema[name]
        bins = min(_FINE_BINS, table.rows // _ROWS_PER_FINE_BIN)
        if not fine or attribute.scale is not Scale.BINNED or bins <= attribute.size:
            return table.codes[name], attribute.size
        cuts = quantile_cuts(Distribution.of(table.numbers[name], table.weights), bins)
        return bin_codes(table.numbers[name], cuts), len(cuts) + 1

    def _two_way(self, x: str, x_fine: bool, y: str, y_fine: bool) -> Floats:
        (rows, height), (columns, width) = self._codes(x, x_fine), self._codes(y, y_fine)
        cells = (rows.astype(np.int32) + 1) * (width + 1) + columns + 1
        counts = self.table.count(cells, (height + 1) * (width + 1))
        return counts.reshape(height + 1, width + 1)[1:, 1:].astype(np.float64)

    def _conditional_table(self, x: str, x_fine: bool, y: str, y_fine: bool) -> Floats:
        counts = self.two_way(x, x_fine, y, y_fine)
        shares: Floats = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
        return shares


_cross_tables = lru_cache(1)(_CrossTables)


class Network:
    """The graph of the items' links, with the conditional tables along its paths."""

    def __init__(self, table: Table, items: Iterable[Item] = ()) -> None:
        self.table = table
        self._links: dict[AttributeNode, list[Edge]] = defaultdict(list)
        tables = _cross_tables(table)
        self.two_way, self._conditional = tables.two_way, tables.conditional
        for item in items:
            if link := link_of(item, table.schema):
                self.add(link)

    def __len__(self) -> int:
        """How many links there are."""
        return sum(map(len, self._links.values())) // 2

    def add(self, link: Edge) -> None:
        self._links[link.start].append(link)
        self._links[link.end].append(link.reverse())

    def walks(self, start: AttributeNode, steps: int) -> list[Path]:
        """The paths from a node of at most so many links, shortest first. The first is empty."""
        found: list[Path] = [()]
        for path in found:
            if len(path) < steps:
                seen = {start.attribute, *(link.end.attribute for link in path)}
                links = self._links.get(path[-1].end if path else start, [])
                found += [(*path, link) for link in links if link.end.attribute not in seen]
        return found

    def paths(self, start: AttributeNode) -> dict[AttributeNode, list[Path]]:
        """The paths of one to three links from a node, by where they end."""
        by_end = defaultdict(list)
        for path in self.walks(start, 3)[1:]:
            by_end[path[-1].end].append(path)
        return by_end

    def transition(self, path: Path) -> Floats:
        """The product of a path's conditional tables: P(last | first) for a Markov chain."""
        names = [path[0].start.attribute, *(link.end.attribute for link in path)]
        stations = [(name, 0 < i < len(path)) for i, name in enumerate(names)]
        first, *others = (self._conditional(*x, *y) for x, y in pairwise(stations))
        for table in others:
            first = first @ table
        return first


def indicators(entries: Iterable[LiteralEntry], complement: bool = False) -> Floats:
    """An indicator matrix: a row for each literal of one attribute, with 1 for its categories."""
    rows = np.array([entry.indicator for entry in entries])
    return 1 - rows if complement else rows


class RuleBundle:
    """Rules of two literals that all lead from one node to one other."""

    def __init__(
        self,
        network: Network,
        rows: Codes,
        causes: list[LiteralEntry],
        effects: list[LiteralEntry],
        signs: Codes,
        negative: bool,
    ) -> None:
        self.rows, self._network = rows, network
        self.start = pole(causes[0].attribute, causes[0].mask)[0]
        self.end = pole(effects[0].attribute, effects[0].mask)[0]
        self._signs = signs * (-1 if negative else 1)
        counts = network.two_way(self.start.attribute, False, self.end.attribute, False)
        x, self._y = indicators(causes), indicators(effects, negative)
        covered = np.maximum(1, x @ counts.sum(axis=1))
        self._x = x * counts.sum(axis=1) / covered[:, None]
        confidence = (x @ counts * self._y).sum(axis=1) / covered
        self.least = confidence - least_gain(confidence / 2)
        """The confidence that a chain must predict to account for each rule."""

    def predict(self, path: Path) -> Floats:
        """Each rule's confidence according to a path, or -inf if its sign is the wrong one."""
        confidence = (self._x @ self._network.transition(path) * self._y).sum(axis=1)
        return np.where(self._signs == prod(link.sign for link in path), confidence, -inf)


def bundle_by_nodes(
    network: Network, literals: Literals, pairs: Codes, negative: bool
) -> Iterator[RuleBundle]:
    """Pairs of an antecedent and a succedent literal, bundled by their nodes."""
    numbers: dict[AttributeNode, int] = {}
    entries = literals.entries
    poles = [pole(x.attribute, x.mask) for x in entries]
    nodes = np.array([numbers.setdefault(node, len(numbers)) for node, _ in poles], np.int64)
    signs = np.array([sign for _, sign in poles], np.int64)[pairs].prod(axis=1)
    for rows in grouped(distinct_rows(nodes[pairs])[1]):
        causes, effects = ([entries[i] for i in side] for side in pairs[rows].T.tolist())
        yield RuleBundle(network, rows, causes, effects, signs[rows], negative)
