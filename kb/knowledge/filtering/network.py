"""Items as links between attributes, and what chains of them predict."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice
from math import inf, prod
from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.formulas import Boolean, Bounds, Influence, Item, Literal
from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.binning import quantile_cuts
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.cubes import weights_of
from fourfold.miners.rules.default import least_gain
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.statistics.three_way import add_rows
from fourfold.runtime.arrays import Codes, Floats, distinct_rows, grouped

_FINE_BINS = 20
_ROWS_PER_FINE_BIN = 100
_MOST_PATHS = 32
"""Between two nodes, paths of three links are tried only up to so many paths in all."""
_KEPT_CUBES = 4096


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
    """The cross-tables of some rows, which are the same whatever the items."""

    def __init__(self, table: Table) -> None:
        self.table, self._codes = table, cache(self._codes_of)
        self.two_way, self._conditional = cache(self._two_way), cache(self._conditional_table)
        self.three_way = lru_cache(_KEPT_CUBES)(self._three_way)
        self.transition = lru_cache(16 * _KEPT_CUBES)(self._transition)
        self._mean = cache(lambda name: float(np.nanmean(table.numbers[name])))
        self._weights = weights_of(table)

    def _codes_of(self, name: str, fine: bool) -> tuple[Codes, int]:
        """An attribute's codes and how many there are, with ``fine`` on finer bins.

        Those are for the middle of a chain, where coarse bins lose the signal.
        """
        table, attribute = self.table, self.table.schema[name]
        bins = min(_FINE_BINS, table.rows // _ROWS_PER_FINE_BIN)
        if not fine or attribute.scale is not Scale.BINNED or bins <= attribute.size:
            return table.codes[name], attribute.size
        cuts = quantile_cuts(table.distribution(name), bins)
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

    def _transition(self, *names: str) -> Floats:
        """The product of the conditional tables along some attributes, as for a Markov chain."""
        found = self._conditional(names[0], False, names[1], len(names) > 2)
        for i in range(2, len(names)):
            found = found @ self._conditional(names[i - 1], True, names[i], i < len(names) - 1)
        return found

    def _three_way(self, *names: str) -> tuple[Floats, Floats]:
        """The counts, and by the first two the sums of the last's deviations and their squares."""
        table, last = self.table, names[-1]
        cube = np.zeros([table.schema[name].size for name in names])
        moments, is_binned = (
            np.zeros((*cube.shape[:2], 2)),
            table.schema[last].scale is Scale.BINNED,
        )
        numbers, mean = (table.numbers[last], self._mean(last)) if is_binned else (np.empty(0), 0.0)
        x, y, z = (table.codes[name] for name in names)
        add_rows(x, y, z, self._weights, numbers, mean, cube, moments)
        return cube, moments


_cross_tables = lru_cache(1)(_CrossTables)


class Network:
    """The graph of the items' links, with the conditional tables along its paths."""

    def __init__(self, table: Table, items: Iterable[Item] = ()) -> None:
        self.table = table
        self._links: dict[AttributeNode, list[Edge]] = defaultdict(list)
        self._between: dict[tuple[AttributeNode, AttributeNode], list[Edge]] = defaultdict(list)
        self._tables = _cross_tables(table)
        self.two_way, self.three_way = self._tables.two_way, self._tables.three_way
        for item in items:
            if link := link_of(item, table.schema):
                self.add(link)

    def __len__(self) -> int:
        """How many links there are."""
        return sum(map(len, self._links.values())) // 2

    def add(self, link: Edge) -> None:
        if link.start.attribute != link.end.attribute:
            for way in (link, link.reverse()):
                self._links[way.start].append(way)
                self._between[way[:2]].append(way)

    def neighbours(self, node: AttributeNode) -> list[AttributeNode]:
        return [link.end for link in self._links.get(node, [])]

    def walks(self, start: AttributeNode, steps: int) -> list[Path]:
        """The paths from a node of at most so many links, shortest first. The first is empty."""
        found: list[Path] = [()]
        for path in found:
            if len(path) < steps:
                seen = {start.attribute, *(link.end.attribute for link in path)}
                links = self._links.get(path[-1].end if path else start, [])
                found += [(*path, link) for link in links if link.end.attribute not in seen]
        return found

    def paths(self, start: AttributeNode, end: AttributeNode) -> Iterator[Path]:
        """The paths of one to three links between two nodes, shortest first."""
        if start.attribute == end.attribute or end not in self._links:
            return
        count = 0
        for link in self.links(start, end):
            yield (link,)
        firsts = [x for x in self._links.get(start, []) if x.end.attribute != end.attribute]
        for first in firsts:
            for last in self.links(first.end, end):
                count += 1
                yield first, last
        longest = (
            (first, middle, last)
            for first in firsts
            for middle in self._links[first.end]
            if middle.end.attribute not in (start.attribute, end.attribute)
            for last in self.links(middle.end, end)
        )
        yield from islice(longest, max(0, _MOST_PATHS - count))

    def links(self, start: AttributeNode, end: AttributeNode) -> list[Edge]:
        return self._between.get((start, end), [])

    def transition(self, path: Path) -> Floats:
        """P(last | first) along a path, if it is a Markov chain."""
        return self._tables.transition(path[0].start.attribute, *[x.end.attribute for x in path])


def indicators(entries: Iterable[LiteralEntry], complement: bool = False) -> Floats:
    """An indicator matrix: a row for each literal of one attribute, with 1 for its categories."""
    rows = np.array([entry.indicator for entry in entries])
    return 1 - rows if complement else rows


class LiteralPoles(NamedTuple):
    """Where each of some literals lies in the network."""

    nodes: list[AttributeNode]
    node: Codes
    """By literal, the position of its node."""
    sign: Codes

    @classmethod
    def of(cls, literals: Literals) -> Self:
        numbers: dict[AttributeNode, int] = {}
        poles = [pole(x.attribute, x.mask) for x in literals.entries]
        node = np.array([numbers.setdefault(node, len(numbers)) for node, _ in poles], np.int64)
        return cls(list(numbers), node, np.array([sign for _, sign in poles], np.int64))


@dataclass(frozen=True)
class RuleBundle:
    """Rules of two literals that all lead from one node to one other."""

    network: Network
    start: AttributeNode
    end: AttributeNode
    rows: Codes
    literals: Literals
    pairs: Codes
    signs: Codes
    negative: bool

    @cached_property
    def _sides(self) -> tuple[Floats, Floats, Floats]:
        """How each rule's rows lie in the start's categories, its succedent, and its confidence."""
        causes, effects = ([self.literals.entries[i] for i in x] for x in self.pairs.T.tolist())
        counts = self.network.two_way(self.start.attribute, False, self.end.attribute, False)
        x, y = indicators(causes), indicators(effects, self.negative)
        covered = np.maximum(1, x @ counts.sum(axis=1))
        return x * counts.sum(axis=1) / covered[:, None], y, (x @ counts * y).sum(axis=1) / covered

    @cached_property
    def least(self) -> Floats:
        """The confidence that a chain must predict to account for each rule."""
        confidence = self._sides[2]
        return confidence - least_gain(confidence / 2)

    def predict(self, paths: Sequence[Path]) -> Floats:
        """By path, each rule's confidence according to it, or -inf if its sign is the wrong one."""
        x, y, _ = self._sides
        confidence = (x @ np.array(list(map(self.network.transition, paths))) * y).sum(axis=2)
        signs = np.array([prod([link.sign for link in path]) for path in paths])
        return np.where(self.signs == signs[:, None], confidence, -inf)


def bundle_by_nodes(
    network: Network, literals: Literals, pairs: Codes, negative: bool
) -> Iterator[RuleBundle]:
    """Pairs of an antecedent and a succedent literal, bundled by their nodes."""
    poles = LiteralPoles.of(literals)
    signs = poles.sign[pairs].prod(axis=1) * (-1 if negative else 1)
    ends, which = distinct_rows(poles.node[pairs])
    for (start, end), rows in zip(ends.tolist(), grouped(which), strict=True):
        nodes = poles.nodes[start], poles.nodes[end]
        yield RuleBundle(network, *nodes, rows, literals, pairs[rows], signs[rows], negative)
