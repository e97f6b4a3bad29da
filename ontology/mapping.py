"""Records to triples and back, driven by the records' own annotations.

A record's class is its ``rdf:type``, and a field is the ``ff:`` property of that name in camel
case, unless ``Annotated`` gives another. A tuple is a property with several values.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from enum import Enum
from functools import cache
from importlib import import_module
from math import isfinite
from pkgutil import iter_modules
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, parse, serialize

from fourfold import ontology
from fourfold.grammar.judgements import Step
from fourfold.ontology.vocabulary import CEDENTS, PATTERNS, PREFIXES, SHARED, term

Graph = dict[str, dict[str, list[str]]]
"""Objects by subject and predicate, all as N-Triples spells them."""

MALFORMED = (LookupError, ValueError, TypeError, AttributeError, StopIteration, RuntimeError)
"""What reading records may raise, if the graph is not as they are written."""
_HASHED = re.compile(rf"{re.escape(SHARED)}(pattern|cedent)/([0-9a-f]+)")


@dataclass(frozen=True, kw_only=True)
class Resource:
    iri: str

    also: ClassVar[tuple[str, ...]] = ()
    """Classes of other vocabularies that every such resource belongs to."""


class Link(str):
    """The IRI of something that another graph describes."""


Record = TypeVar("Record", bound=Resource)


class _Property(NamedTuple):
    field: str
    predicate: NamedNode
    kind: Any
    many: bool


def _camel(name: str) -> str:
    first, *others = name.lower().split("_")
    return first + "".join(word.title() for word in others)


@cache
def individual(member: Enum) -> NamedNode:
    """The IRI of a status, step, verdict or outcome."""
    name = member.name.title().replace("_", "")
    return term(f"ff:{name}Step" if isinstance(member, Step) else f"ff:{name}")


@cache
def properties(record: Any) -> list[_Property]:
    hints, found = get_type_hints(record, include_extras=True), []
    for field in fields(record)[1:]:
        hint, name = hints[field.name], f"ff:{_camel(field.name)}"
        if get_origin(hint) is Annotated:
            hint, name = get_args(hint)
        kind = get_args(hint)[0] if get_args(hint) else hint
        found.append(_Property(field.name, term(name), kind, get_origin(hint) is tuple))
    return found


@cache
def classes(record: Any) -> list[NamedNode]:
    """All of a record's classes, so that queries need no reasoner. Its own comes first."""
    own = [x for x in record.__mro__ if issubclass(x, Resource) and not x.__name__.startswith("_")]
    return [term(name) for name in (*(f"ff:{x.__name__}" for x in own[:-1]), *record.also)]


@cache
def record_types() -> list[Any]:
    """Every kind of record in this folder, each before those that it extends."""
    for module in iter_modules(ontology.__path__):
        import_module(f"{ontology.__name__}.{module.name}")

    def below(base: Any) -> Iterator[Any]:
        for kind in base.__subclasses__():
            yield from below(kind)
            yield kind

    return [kind for kind in below(Resource) if not kind.__name__.startswith("_")]


def to_turtle(root: Resource) -> bytes:
    """A record and all that it refers to, always in the same order.

    The text is written here, since a term object for each value costs four times as much.
    """
    prefixes = PREFIXES | {"pattern": PATTERNS, "cedent": CEDENTS}
    blocks = ["".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items())]
    waiting, names = [root], {root.iri: _name(root.iri)}

    def text(value: Any) -> str:
        if not isinstance(value, Resource):
            return _value_text(value)
        if value.iri not in names:
            names[value.iri] = _name(value.iri)
            waiting.append(value)
        return names[value.iri]

    for record in waiting:
        kind: Any = type(record)
        types, predicates = _spelling(kind)
        lines = [f"{names[record.iri]} a {types}"]
        for field, predicate, many in predicates:
            value = getattr(record, field)
            if value is not None and value != ():
                lines.append(f"{predicate} {', '.join(map(text, value)) if many else text(value)}")
        blocks.append(" ;\n\t".join(lines) + " .\n")
    return "".join(blocks).encode()


def to_triples(root: Resource) -> Iterator[Triple]:
    return (quad.triple for quad in parse(to_turtle(root), RdfFormat.TURTLE))


def _prefixed(node: NamedNode) -> str:
    prefix = next(name for name, iri in PREFIXES.items() if node.value.startswith(iri))
    return f"{prefix}:{node.value.removeprefix(PREFIXES[prefix])}"


@cache
def _spelling(kind: Any) -> tuple[str, list[tuple[str, str, bool]]]:
    predicates = [(x.field, _prefixed(x.predicate), x.many) for x in properties(kind)]
    return ", ".join(map(_prefixed, classes(kind))), predicates


def _name(iri: str) -> str:
    found = _HASHED.fullmatch(iri)
    return f"{found[1]}:{found[2]}" if found else str(NamedNode(iri))


def _value_text(value: Any) -> str:
    if isinstance(value, Enum):
        return _individual_text(value)
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float) and isfinite(value):
        digits = repr(float(value))
        return digits if "e" in digits else f"{digits}e0"
    if isinstance(value, Link):
        return _name(value)
    if isinstance(value, datetime):
        return f'"{value:%Y-%m-%dT%H:%M:%SZ}"^^xsd:dateTime'
    return str(Literal(value))


@cache
def _individual_text(member: Enum) -> str:
    return _prefixed(individual(member))


def graph_of(triples: Iterable[Quad] | Iterable[Triple]) -> Graph:
    """Splitting lines of N-Triples is much quicker than asking each triple for its terms."""
    graph: Graph = defaultdict(lambda: defaultdict(list))
    lines = (serialize(triples, format=RdfFormat.N_TRIPLES) or b"").decode().split(" .\n")
    for line in dict.fromkeys(lines[:-1]):
        subject, predicate, value = line.split(" ", 2)
        graph[subject][predicate].append(value)
    return graph


def from_triples(kind: type[Record], triples: Iterable[Quad] | Iterable[Triple]) -> list[Record]:
    return from_graph(kind, graph_of(triples))


def from_graph(kind: type[Record], graph: Graph) -> list[Record]:
    """The records of one kind in a valid graph. Several values come by rank, or else by name."""
    kinds, is_a = {str(classes(x)[0]): x for x in record_types()}, str(term("rdf:type"))
    records: dict[str, Any] = {}

    @cache
    def plan(names: tuple[str, ...]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """A node's kind of record, the values of what is absent, and how to read the rest."""
        own = next(x for name, x in kinds.items() if name in names)
        absent = {x.field: () if x.many else None for x in properties(own)}
        readers = {
            str(x.predicate): (
                x.field,
                record if Resource in x.kind.__mro__ else _reader(x.kind),
                x.many,
            )
            for x in properties(own)
        }
        return own, absent, readers

    def record(node: str) -> Any:
        if node not in records:
            own, absent, readers = plan(tuple(graph.get(node, {}).get(is_a, ())))
            values = {"iri": node[1:-1], **absent}
            for predicate, objects in graph[node].items():
                if predicate in readers:
                    field, read, many = readers[predicate]
                    values[field] = (
                        tuple(sorted(map(read, objects), key=_order)) if many else read(objects[0])
                    )
            records[node] = object.__new__(own)  # A frozen dataclass sets its fields slowly.
            vars(records[node]).update(values)
        return records[node]

    wanted = str(term(f"ff:{kind.__name__}"))
    found = sorted((record(x) for x, y in graph.items() if wanted in y.get(is_a, ())), key=_order)
    records.clear()  # The two functions refer to each other, and would keep all this alive.
    graph = {}
    return found


@cache
def _reader(kind: Any) -> Callable[[str], Any]:
    """From a term in N-Triples to a value of a field."""
    if issubclass(kind, Enum):
        return {str(individual(member)): member for member in kind}.__getitem__
    convert = {datetime: datetime.fromisoformat, bool: ("true", "1").__contains__}.get(kind, kind)

    def read(text: str) -> Any:
        if not text.startswith('"'):
            return convert(text[1:-1])
        quoted = text[: text.rindex('"') + 1]
        return convert(json.loads(quoted, strict=False) if "\\" in quoted else quoted[1:-1])

    return read


def _order(value: object) -> tuple[float, str]:
    rank = getattr(value, "rank", None)
    return float("inf") if rank is None else rank, getattr(value, "iri", None) or str(value)
