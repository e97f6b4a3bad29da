"""The open rules that chains would explain if one more link were known."""

from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from fourfold.kb.knowledge.filtering.network import (
    AttributeNode,
    Edge,
    Network,
    Path,
    bundle_by_nodes,
)
from fourfold.miners.rules.ruleset import RuleSet


class CandidateChains:
    """Keeps, for each of some candidate links, the rules that chains through it would explain."""

    def __init__(self, network: Network, rules: RuleSet, candidates: Iterable[Edge]) -> None:
        """The rules have two literals each."""
        self._network, self._tried = network, dict[tuple[object, ...], list[int]]()
        pairs = np.column_stack([rules.cedents[0][:, 0], rules.cedents[1][:, 0]])
        found = bundle_by_nodes(network, rules.literals, pairs, rules.claim.negative)
        self._bundles = {(bundle.start, bundle.end): bundle for bundle in found}
        self.explained = {link: set[int]() for link in candidates}
        for link, own in self.explained.items():
            for way in (link, link.reverse()):
                for walk in network.walks(way.end, 2)[1:]:
                    own.update(self._around(way, walk))

    def accept(self, link: Edge) -> None:
        """Add a link to the network. Only chains that have it are new."""
        self._network.add(link)
        del self.explained[link]
        for candidate, own in self.explained.items():
            for way in (candidate, candidate.reverse()):
                for walk in self._walks_with(way.end, link):
                    own.update(self._around(way, walk))

    def _walks_with(self, start: AttributeNode, link: Edge) -> Iterator[Path]:
        for way in (link, link.reverse()):
            if way.start == start:
                yield from ((way, *rest) for rest in self._network.walks(way.end, 1))
            yield from ((first, way) for first in self._network.links(start, way.start))

    def _around(self, link: Edge, walk: Path) -> Iterator[int]:
        """The rules of the chain of a link and a walk, and of each with one link before those."""
        for before in self._network.walks(link.start, 2 - len(walk)):
            yield from self._explained_by((*_reversed(before), link, *walk))

    def _explained_by(self, path: Path) -> list[int]:
        ends = path[0].start, path[-1].end
        if ends not in self._bundles and ends[::-1] not in self._bundles:
            return []
        names = (ends[0].attribute, *(link.end.attribute for link in path))
        if len(set(names)) < len(names):
            return []
        if (key := (ends, names, prod(link.sign for link in path))) not in self._tried:
            rows = self._tried[key] = []
            for way in (path, _reversed(path)):
                if bundle := self._bundles.get((way[0].start, way[-1].end)):
                    rows += bundle.rows[bundle.predict([way])[0] >= bundle.least].tolist()
        return self._tried[key]


def _reversed(path: Path) -> Path:
    return tuple(link.reverse() for link in reversed(path))
