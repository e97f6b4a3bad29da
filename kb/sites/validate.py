"""Whether some Turtle is a valid report that speaks only for itself."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from pyoxigraph import Quad, RdfFormat, Store, parse

from fourfold.grammar.errors import FourfoldError
from fourfold.ontology import validation
from fourfold.ontology.mapping import (
    MALFORMED,
    Graph,
    from_graph,
    from_triples,
    graph_of,
    properties,
    record_types,
)
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import SHAPES, definition, is_shared, term
from fourfold.runtime import source_hash
from fourfold.runtime.cache import keep, recall


class Identity(NamedTuple):
    iri: str
    issued: datetime
    is_global: bool


def examine(turtle: bytes) -> Identity:
    """Which report or global report this is. The same bytes are validated only once."""
    return _recalled(turtle) or _examined(turtle)[0]


def read_report(turtle: bytes) -> Report:
    """The records of a report, which must be valid."""
    report = None if _recalled(turtle) else _examined(turtle)[1]
    return report or from_triples(Report, parse(turtle, RdfFormat.TURTLE))[0]


def _key(turtle: bytes) -> bytes:
    return _standard() + sha256(turtle).digest()


def _recalled(turtle: bytes) -> Identity | None:
    if known := recall("valid", _key(turtle)):
        iri, issued, is_global = json.loads(known)
        return Identity(iri, datetime.fromisoformat(issued), is_global)
    return None


def _examined(turtle: bytes) -> tuple[Identity, Report | None]:
    graph = read_graph(turtle)
    identity = identify(graph)
    if foreign := sorted(x for x in own_subjects(graph) if not is_within(x, identity.iri)):
        raise FourfoldError(f"it makes statements about <{foreign[0]}>, which is not its own.")
    report = None if identity.is_global else _validated(turtle, graph)
    keep("valid", _key(turtle), json.dumps(identity, default=datetime.isoformat).encode())
    return identity, report


def read_triples(turtle: bytes, base: str | None = None) -> list[Quad]:
    with _parsing(turtle):
        return list(parse(turtle, RdfFormat.TURTLE, base_iri=base))


def read_graph(turtle: bytes) -> Graph:
    with _parsing(turtle):
        return graph_of(parse(turtle, RdfFormat.TURTLE))


@contextmanager
def _parsing(turtle: bytes) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, MemoryError, ValueError) as error:
        if is_web_page(turtle):
            raise FourfoldError("this is a web page, not Turtle.") from None
        # The parser's own message quotes the file, which may be one that was named by mistake.
        line = getattr(error, "lineno", None)
        raise FourfoldError(f"this is not valid Turtle{f' at line {line}' * bool(line)}.") from None


def is_web_page(data: bytes) -> bool:
    return data.lstrip()[:9].lower().startswith((b"<!doctype", b"<html"))


def content(turtle: bytes) -> set[Quad]:
    """The triples, however they are spelt: a store writes numbers in its own way."""
    store = Store()
    store.load(turtle, RdfFormat.TURTLE)
    return set(store)


def is_within(iri: str, report: str) -> bool:
    return iri == report or iri.startswith((report.rstrip("/") + "/", f"{report}#"))


def own_subjects(graph: Graph) -> set[str]:
    """What a graph describes, apart from the patterns and attributes that all sites share."""
    names = (x[1:-1] if x.startswith("<") else x for x in graph)
    return {x for x in names if not is_shared(x)}


@cache
def _standard() -> bytes:
    """What a report was held to: the shapes, and the code that reads its records."""
    return sha256(source_hash.versions()["fourfold"].encode() + definition(SHAPES)).digest()


def identify(graph: Graph) -> Identity:
    kinds = {str(term("ff:Report")): False, str(term("ff:GlobalReport")): True}
    is_a = str(term("rdf:type"))
    found = [(x, kinds[y]) for x, own in graph.items() for y in own.get(is_a, ()) if y in kinds]
    if len(found) > 1:
        raise FourfoldError("it holds several reports. Each needs a file of its own.")
    node, is_global = found[0] if found else ("", False)
    if not node.startswith("<"):
        raise FourfoldError("this is not a fourfold report.")
    for date in graph[node].get(str(term("dcterms:issued")), ()):
        with suppress(ValueError, IndexError, OverflowError):
            issued = datetime.fromisoformat(date.split('"')[1])
            issued = issued.replace(tzinfo=issued.tzinfo or UTC).astimezone(UTC)
            return Identity(node[1:-1], issued, is_global)
    raise FourfoldError("the report has no valid date of issue.")


@cache
def _single_valued() -> set[str]:
    every = [x for kind in record_types() for x in properties(kind)]
    return {str(x.predicate) for x in every} - {str(x.predicate) for x in every if x.many}


def _validated(turtle: bytes, graph: Graph) -> Report:
    # The shapes join a node's values, so a file with many of each would keep them busy for hours.
    for subject, properties_of in graph.items():
        for predicate, values in properties_of.items():
            if len(values) > 1 and predicate in _single_valued():
                raise FourfoldError(f"the report is not valid. {subject} has two of {predicate}.")
    if found := validation.violations(turtle):
        more = f" There are {len(found) - 1:,} more faults." if len(found) > 1 else ""
        raise FourfoldError(f"the report is not valid. {found[0][:500]}{more}")
    try:
        return from_graph(Report, graph)[0]
    except MALFORMED:
        raise FourfoldError(
            "the report is not valid. A value is of the wrong kind, or a part contains itself."
        ) from None
