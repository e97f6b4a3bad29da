"""Triples back to records and their tables of findings."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from enum import Enum
from typing import Any

from polars.exceptions import PolarsError
from pyoxigraph import Quad, RdfFormat, Triple, serialize

from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import INDIVIDUALS
from fourfold.ontology.resources import (
    Property,
    Record,
    Resource,
    in_order,
    per_class,
    properties,
    unchecked,
)
from fourfold.ontology.vocabulary import term

Graph = dict[str, dict[str, list[str]]]
"""Objects by subject and predicate, all as N-Triples spells them."""

MALFORMED = (LookupError, ValueError, TypeError, OverflowError, RecursionError, PolarsError)
"""What ``read_records`` may raise, if the graph is not as records are written."""

_IS_A = str(term("rdf:type"))


def graph_of(triples: Iterable[Quad] | Iterable[Triple]) -> Graph:
    """Some triples by subject and predicate, each once."""
    graph: Graph = defaultdict(lambda: defaultdict(list))
    # Splitting lines of N-Triples is much quicker than asking each triple for its terms.
    lines = (serialize(triples, format=RdfFormat.N_TRIPLES) or b"").decode().split(" .\n")
    for line in dict.fromkeys(lines[:-1]):
        subject, predicate, value = line.split(" ", 2)
        graph[subject][predicate].append(value)
    return graph


def read_records(
    kind: type[Record], graph: Graph, classes: Iterable[type[Resource]]
) -> list[Record]:
    """The records of one kind in a graph, whose nodes are all of some known classes."""
    reader, wanted = _Reader(graph, classes), str(term(kind.rdf_types[0]))
    nodes = [node for node, own in graph.items() if wanted in own.get(_IS_A, ())]
    return list(in_order(reader.record(node, (kind,)) for node in nodes))


def every_record(
    root: type[Record], graph: Graph, classes: Iterable[type[Resource]]
) -> tuple[Record, dict[str, Resource]]:
    """The one record of some kind in a graph, and by node all that it refers to but findings."""
    reader, wanted = _Reader(graph, classes), str(term(root.rdf_types[0]))
    node = next(node for node, own in graph.items() if wanted in own.get(_IS_A, ()))
    return reader.record(node, (root,)), reader.records


def states_only(record: Resource, statements: dict[str, list[str]]) -> bool:
    """Whether a node has no class and no property beyond those of its record."""
    classes, predicates = _terms_of(type(record))
    return predicates.issuperset(statements) and classes.issuperset(statements[_IS_A])


@per_class
def _terms_of(kind: Any) -> tuple[set[str], set[str]]:
    return {str(term(x)) for x in kind.rdf_types}, {_IS_A, *(x for _, x, _ in _columns(kind))}


class _Reader:
    def __init__(self, graph: Graph, classes: Iterable[type[Resource]]) -> None:
        deepest_last = sorted((x for x in classes if x.rdf_types), key=lambda x: len(x.__mro__))
        self._classes = {str(term(x.rdf_types[0])): (i, x) for i, x in enumerate(deepest_last)}
        self._graph, self.records = graph, dict[str, Any]()

    def record(self, node: str, allowed: tuple[type, ...]) -> Any:
        if node not in self.records:
            kind = self._class_of(node)
            self.records[node] = unchecked(kind, self._values(node, kind))
        if not isinstance(self.records[node], allowed):
            raise TypeError(f"{node} is of the wrong class")
        return self.records[node]

    def _class_of(self, node: str) -> type[Resource]:
        names = self._graph.get(node, {}).get(_IS_A, ())
        return max(self._classes[x] for x in names if x in self._classes)[1]

    def _values(self, node: str, kind: type[Resource]) -> dict[str, Any]:
        values: dict[str, Any] = {"iri": node[1:-1]}
        statements = self._graph[node]
        for column, predicate, read in _columns(kind):
            objects = statements.get(predicate, ())
            if read:
                found = list(map(read, objects))
            elif column.row_type:
                found = self._tables(objects, column, kind)
            else:
                found = [self.record(x, column.types) for x in objects]
            if column.many:
                values[column.field] = tuple(found) if column.row_type else in_order(found)
            else:
                values[column.field] = found[0] if found else None
        return values

    def _tables(self, nodes: Iterable[str], column: Property, owner: type) -> list[Any]:
        """A table for each class of the nodes that belongs in a field."""
        rows = defaultdict(list)
        alike = [x.row_type for x in properties(owner).values() if x.predicate == column.predicate]
        for node in nodes:
            if issubclass(kind := self._class_of(node), column.row_type):
                rows[kind].append(self._values(node, kind))
            elif not issubclass(kind, tuple(alike)):
                raise TypeError(f"{node} is of the wrong class")
        if len(rows) > 1 and not column.many:
            raise TypeError("one table holds findings of several classes")
        kinds = sorted(rows, key=lambda x: x.rdf_types) or [column.row_type] * (not column.many)
        return [FindingTable.of(x, rows[x]).sort("rank", "iri") for x in kinds]


@per_class
def _columns(kind: Any) -> list[tuple[Property, str, Callable[[str], Any] | None]]:
    """Each property with its predicate and, unless it holds records, the way to read a value."""
    return [
        (x, str(term(x.predicate)), None if x.is_reference or x.row_type else _parser(x.types[0]))
        for x in properties(kind).values()
    ]


def _parser(kind: Any) -> Callable[[str], Any]:
    """The function from a term in N-Triples to a value of some type."""
    if issubclass(kind, Enum):
        return {str(term(INDIVIDUALS[member])): member for member in kind}.__getitem__
    convert = {datetime: datetime.fromisoformat, bool: ("true", "1").__contains__}.get(kind, kind)

    def read(text: str) -> Any:
        if not text.startswith('"'):
            return convert(text[1:-1])
        quoted = text[: text.rindex('"') + 1]
        return convert(json.loads(quoted, strict=False) if "\\" in quoted else quoted[1:-1])

    return read
