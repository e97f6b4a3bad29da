"""A SPARQL endpoint that holds reports, each as a named graph."""

from dataclasses import dataclass, replace
from math import isfinite
from time import monotonic
from typing import Any
from urllib.parse import urlencode

import httpx
from pyoxigraph import (
    Literal,
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolution,
    QuerySolutions,
    RdfFormat,
    Triple,
    parse_query_results,
    serialize,
)

from fourfold.grammar.errors import FourfoldError
from fourfold.ontology.vocabulary import PREFIXES, term
from fourfold.web.fetch import FetchLimits, Reply, StatusError, request
from fourfold.web.media_types import RESULTS

CUT_OFF = "the endpoint's answer is cut off or malformed. It may have reached a limit of its own."


_TRIPLES = f"""SELECT ?s ?p ?o ?digits ?rest {{{{ {{}}
    BIND (IF(isLiteral(?o) && DATATYPE(?o) = {term("xsd:double")}, STR(?o), "") AS ?digits)
    BIND (IF(?digits = "", 0, ?o - {term("xsd:double")}(?digits)) AS ?rest) }}}}
    OFFSET {{}} LIMIT {{}}"""
"""Virtuoso writes a double with six digits, and its STR with 16. ``rest`` has what that lacks."""


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    limits: FetchLimits

    def exists(self) -> bool:
        """Whether there is an endpoint at this address."""
        try:
            reply = replace(self, limits=replace(self.limits, retries=0)).send("ASK {}", RESULTS)
            result = parse_query_results(reply.content, QueryResultsFormat.JSON)
            return isinstance(result, QueryBoolean | QuerySolutions)  # Virtuoso gives a table.
        except StatusError as error:
            if error.status in (401, 429, 500, 502, 503, 504):
                raise
        except SyntaxError:
            pass
        return False

    def send(self, query: str, accept: str, paged: bool = False) -> Reply:
        """The reply to a query, sent by GET or, if long, by POST. Raises if it is partial.

        An answer that is ``paged`` may end at the store's limit of rows.
        """
        headers = {"Accept": accept, "Content-Type": "application/x-www-form-urlencoded"}
        form = urlencode({"query": query})
        if len(form) < 1500:
            url = self.url.copy_with(query=b"&".join(filter(None, [self.url.query, form.encode()])))
            reply = request("GET", url, self.limits, {"Accept": accept})
        else:
            reply = request("POST", self.url, self.limits, headers, form.encode())
        if reply.status != httpx.codes.OK:
            raise StatusError(reply)
        # These headers mark Virtuoso's partial answers.
        if "x-sql-state" in reply.headers or ("x-sparql-maxrows" in reply.headers and not paged):
            raise FourfoldError(CUT_OFF)
        return reply

    def select(self, query: str, paged: bool = False) -> list[QuerySolution]:
        try:
            reply = self.send(query, RESULTS, paged)
            found = parse_query_results(reply.content, QueryResultsFormat.JSON)
            if isinstance(found, QuerySolutions):
                return list(found)
        except SyntaxError:
            pass
        raise FourfoldError(CUT_OFF)

    def graphs(self, kind: str) -> list[NamedNode]:
        """The names of the graphs that describe their own IRI as a ``kind``, such as ff:Report."""
        rows = self.select(f"SELECT DISTINCT ?g {{ GRAPH ?g {{ ?g a {term(kind)} }} }}")
        return sorted((x["g"] for x in rows if isinstance(x["g"], NamedNode)), key=str)

    def is_merged(self) -> bool:
        """Whether the default graph holds the ontology and all reports, and each triple once.

        Some stores have an empty default graph, and others repeat what several graphs share.
        """
        holds = f"{term('ff:Holds')} {term('rdfs:label')} ?x"
        labels = [self._count(x) for x in (holds, f"GRAPH ?g {{ {holds} }}")]
        if labels != [1, 0]:  # With the ontology in a named graph, the default one is a union.
            return False
        dated = f"?g a {term('ff:Report')} ; {term('dcterms:issued')} ?date"
        named, merged = (
            sorted(str(tuple(x)) for x in self.select(f"SELECT ?g ?date {{ {where} }}"))
            for where in (f"GRAPH ?g {{ {dated} }}", dated)
        )
        if not named or named != merged:
            return False
        attributes = [x[0] for x in self.select(f"SELECT ?x {{ ?x a {term('ff:Attribute')} }}")]
        return len(attributes) == len(set(attributes))

    def has(self, name: NamedNode) -> bool:
        """Whether any triple of the default graph has a term."""
        places = f"{{ {name} ?p ?o }} UNION {{ ?s {name} ?o }} UNION {{ ?s ?p {name} }}"
        return bool(self.select(f"SELECT * {{ {places} }} LIMIT 1"))

    def turtle(self, graph: NamedNode) -> bytes:
        """A named graph as sorted Turtle, read in as many pages as the store cuts it into.

        Stores refuse to sort so much, so pages have no order. The count shows that none is lost.
        """
        where, triples, size = f"GRAPH {graph} {{ ?s ?p ?o }}", dict[str, Triple](), 0
        total, deadline = self._count(where), monotonic() + self.limits.seconds
        while (offset := len(triples)) < total and monotonic() < deadline:
            rows = self.select(_TRIPLES.format(where, offset, total), paged=True)
            page = {str(x): x for x in map(_triple, rows)}
            self.limits.check_size(size := size + sum(map(len, page)))
            triples |= page
            if not rows or len(triples) < offset + len(rows):
                raise FourfoldError(CUT_OFF)
        if len(triples) != total:
            raise FourfoldError(CUT_OFF if len(triples) > total else self.limits.too_slow)
        ordered = (triples[x] for x in sorted(triples))
        return serialize(ordered, format=RdfFormat.TURTLE, prefixes=PREFIXES) or b""

    def _count(self, where: str) -> int:
        try:
            ((count,),) = self.select(f"SELECT (COUNT(*) AS ?n) {{ {where} }}")
            return int(count.value)
        except (AttributeError, ValueError) as error:
            raise error if isinstance(error, FourfoldError) else FourfoldError(CUT_OFF) from None


def _triple(row: Any) -> Triple:
    try:
        value, digits = row["o"], row["digits"]
        if digits and digits.value and isfinite(number := float(digits.value)):
            value = Literal(number + float(row["rest"].value))
        elif isinstance(value, Literal) and value.datatype == term("xsd:boolean"):
            value = Literal(value.value in ("1", "true"))
        return Triple(row["s"], row["p"], value)
    except (AttributeError, TypeError, ValueError):
        raise FourfoldError(CUT_OFF) from None
