"""Whether some Turtle is a valid report that speaks only for itself."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from pyoxigraph import Literal, Quad, RdfFormat, Store, parse

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.procedures.catalog import procedures
from fourfold.kb.sites.genuine import is_genuine
from fourfold.ontology import shacl
from fourfold.ontology.assets import ASSET_RECORDS
from fourfold.ontology.comparisons import CountRequest, GlobalReport, RequestedAnswer
from fourfold.ontology.formulas import FORMULA_CLASSES
from fourfold.ontology.kinds.follow_ups import MarkedPattern
from fourfold.ontology.kinds.rules import CitedAnswer
from fourfold.ontology.reader import (
    MALFORMED,
    Graph,
    every_record,
    graph_of,
    read_records,
    states_only,
)
from fourfold.ontology.records import Report
from fourfold.ontology.resources import Resource, per_class, properties, record_classes, unchecked
from fourfold.ontology.vocabulary import SHAPES, SHARED, UNNAMED, definition, is_shared, term
from fourfold.runtime import source_hash
from fourfold.runtime.cache import Cache

_VALID = Cache("valid")


class Identity(NamedTuple):
    iri: str
    issued: datetime
    is_global: bool


def validate(turtle: bytes) -> Identity:
    """The identity of a valid report or global report. The same bytes are validated only once."""
    return _remembered(turtle) or _checked(turtle)[0]


def read_report(turtle: bytes) -> Report:
    """The records of a report, which must be valid."""
    report = None if _remembered(turtle) else _checked(turtle)[1]
    return report or records_of(turtle)


def records_of(turtle: bytes) -> Report:
    """The records of a report that is known to be valid."""
    return read_records(Report, read_graph(turtle), known_classes())[0]


@cache
def known_classes() -> list[type[Resource]]:
    """Every class of record that a report or a request may hold."""
    answers = (x.answer_type for x in procedures())
    return record_classes(
        Report,
        CountRequest,
        RequestedAnswer,
        CitedAnswer,
        MarkedPattern,
        *FORMULA_CLASSES,
        *answers,
    )


def _key(turtle: bytes) -> bytes:
    return _validator_hash() + sha256(turtle).digest()


def _remembered(turtle: bytes) -> Identity | None:
    if known := _VALID.get(_key(turtle)):
        iri, issued, is_global = json.loads(known)
        return Identity(iri, datetime.fromisoformat(issued), is_global)
    return None


def _checked(turtle: bytes) -> tuple[Identity, Report | None]:
    graph = read_graph(turtle)
    identity = identify(graph)
    outside = (x for x in own_subjects(graph) if not is_within(x, identity.iri))
    if foreign := sorted(x for x in outside if not _is_of_the_assets(x, graph)):
        raise FourfoldError(f"it makes statements about <{foreign[0]}>, which is not its own.")
    found = _validated(turtle, graph, GlobalReport if identity.is_global else Report)
    report = found if isinstance(found, Report) else None
    _VALID.put(_key(turtle), json.dumps(identity, default=datetime.isoformat).encode())
    return identity, report


def _is_of_the_assets(iri: str, graph: Graph) -> bool:
    """Whether it is a tag, asset or class under the user's own IRI, of which no more is said."""
    statements = graph.get(f"<{iri}>", {})
    is_ours = iri.startswith((SHARED[:-1], UNNAMED)) or str(term("rdf:type")) not in statements
    return not is_ours and any(states_only(unchecked(x, {}), statements) for x in ASSET_RECORDS)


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
    signed = set(store.quads_for_pattern(None, None, Literal(-0.0)))
    return set(store) - signed | {Quad(x.subject, x.predicate, Literal(0.0)) for x in signed}


def is_within(iri: str, report: str) -> bool:
    return iri == report or iri.startswith((report.rstrip("/") + "/", f"{report}#"))


def own_subjects(graph: Graph) -> set[str]:
    """What a graph describes, apart from the patterns and attributes that all sites share."""
    names = (x[1:-1] if x.startswith("<") else x for x in graph)
    return {x for x in names if not is_shared(x)}


@cache
def _validator_hash() -> bytes:
    """A hash of what a report is held to: the shapes, and the code that reads its records."""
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


def _classes_in(root: type[Resource]) -> list[type[Resource]]:
    return known_classes() if root is Report else record_classes(root)


@per_class
def _single_valued(root: type[Resource]) -> set[str]:
    """The properties that no record has several values of."""
    every = [x for kind in _classes_in(root) for x in properties(kind).values()]
    several = {x.predicate for x in every if x.many or x.row_type}
    return {str(term(x.predicate)) for x in every if x.predicate not in several}


def _validated(turtle: bytes, graph: Graph, root: type[Resource]) -> Resource:
    # The shapes join a node's values, so a file with many of each would keep them busy for hours.
    for subject, properties_of in graph.items():
        for predicate, values in properties_of.items():
            if len(values) > 1 and predicate in _single_valued(root):
                raise FourfoldError(f"the report is not valid. {subject} has two of {predicate}.")
    if found := shacl.violations(turtle):
        more = f" There are {len(found) - 1:,} more faults." if len(found) > 1 else ""
        raise FourfoldError(f"the report is not valid. {found[0][:500]}{more}")
    try:
        report, records = every_record(root, graph, _classes_in(root))
    except MALFORMED:
        raise FourfoldError(
            "the report is not valid. A value is of the wrong kind, or a part contains itself."
        ) from None
    _require_genuine(graph, records)
    return report


def _require_genuine(graph: Graph, records: Mapping[str, Resource]) -> None:
    """Of what all sites share, a graph may say only what the IRI implies, and how it words that."""
    for node in (x for x in graph if is_shared(x[1:-1])):
        record = records.get(node)
        if not (record and states_only(record, graph[node]) and is_genuine(record)):
            raise FourfoldError(
                f"the report is not valid. What it says of {node} does not match that hash."
            )
