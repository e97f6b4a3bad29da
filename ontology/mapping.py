"""Records to triples and back, driven by the records' own annotations.

A record's class is its ``rdf:type``, and a field is the ``ff:`` property of that name in camel
case, unless ``Annotated`` gives another. A tuple is a property with several values.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from enum import Enum
from functools import cache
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

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, serialize

from fourfold.grammar.judgements import Step
from fourfold.ontology.vocabulary import PREFIXES, term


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
    kind: type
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


def record_types(base: type[Resource] = Resource) -> Iterator[Any]:
    """Every kind of record, each before those that it extends."""
    for kind in base.__subclasses__():
        yield from record_types(kind)
        if not kind.__name__.startswith("_"):
            yield kind


def to_triples(root: Resource) -> Iterator[Triple]:
    """The triples of a record and of all that it refers to, always in the same order."""
    waiting, seen = [root], {root.iri}
    for record in waiting:
        subject = NamedNode(record.iri)
        kind: Any = type(record)
        for name in classes(kind):
            yield Triple(subject, term("rdf:type"), name)
        for field, predicate, _, many in properties(kind):
            value = getattr(record, field)
            for x in value if many else () if value is None else (value,):
                if isinstance(x, Resource) and x.iri not in seen:
                    seen.add(x.iri)
                    waiting.append(x)
                yield Triple(subject, predicate, _node(x))


def _node(value: Any) -> NamedNode | Literal:
    if isinstance(value, Resource):
        return NamedNode(value.iri)
    if isinstance(value, Link):
        return NamedNode(value)
    if isinstance(value, Enum):
        return individual(value)
    if isinstance(value, datetime):
        return Literal(value.strftime("%Y-%m-%dT%H:%M:%SZ"), datatype=term("xsd:dateTime"))
    if isinstance(value, float):
        return Literal(repr(float(value)), datatype=term("xsd:double"))
    return Literal(value)


def to_turtle(root: Resource) -> bytes:
    turtle = serialize(to_triples(root), format=RdfFormat.TURTLE, prefixes=PREFIXES)
    assert turtle is not None
    return turtle


def from_triples(kind: type[Record], triples: Iterable[Quad | Triple]) -> list[Record]:
    """The records of one kind in a valid graph. Several values come by rank, or else by name."""
    graph: dict[Any, dict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for triple in triples:
        graph[triple.subject][triple.predicate].append(triple.object)
    kinds = {classes(x)[0]: x for x in record_types()}

    @cache
    def record_type(names: frozenset[NamedNode]) -> Any:
        return next(x for name, x in kinds.items() if name in names)

    @cache
    def record(node: NamedNode) -> Any:
        own, values = record_type(frozenset(graph[node][term("rdf:type")])), dict[str, Any]()
        for field, predicate, held, many in properties(own):
            found = [value(held, x) for x in graph[node].get(predicate, ())]
            values[field] = (
                tuple(sorted(found, key=_order)) if many else found[0] if found else None
            )
        return own(iri=node.value, **values)

    def value(held: Any, node: Any) -> object:
        if issubclass(held, Resource):
            return record(node)
        if issubclass(held, Enum):
            return next(member for member in held if individual(member) == node)
        if held is datetime:
            return datetime.fromisoformat(node.value)
        return node.value in ("true", "1") if held is bool else held(node.value)

    wanted = term(f"ff:{kind.__name__}")
    roots = [node for node, x in graph.items() if wanted in x[term("rdf:type")]]
    return sorted(map(record, roots), key=_order)


def _order(value: object) -> tuple[float, str]:
    rank = getattr(value, "rank", None)
    return float("inf") if rank is None else rank, getattr(value, "iri", None) or str(value)
