"""A SPARQL endpoint that holds reports, each as a named graph."""

from dataclasses import dataclass, replace
from urllib.parse import urlencode

import httpx
from pyoxigraph import (
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolution,
    QuerySolutions,
    RdfFormat,
    parse,
    parse_query_results,
    serialize,
)

from fourfold.grammar.errors import FourfoldError
from fourfold.ontology.vocabulary import PREFIXES, term
from fourfold.web.fetch import FetchLimits, Reply, StatusError, request
from fourfold.web.media_types import RESULTS, TRIPLES

CUT_OFF = "the endpoint's answer is cut off or malformed. It may have reached a limit of its own."


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    limits: FetchLimits

    def exists(self) -> bool:
        """Whether there is an endpoint at this address."""
        try:
            reply = replace(self, limits=replace(self.limits, retries=0)).send("ASK {}", RESULTS)
            result = parse_query_results(reply.content, QueryResultsFormat.JSON)
            return isinstance(result, QueryBoolean)
        except StatusError as error:
            if error.status in (401, 429, 500, 502, 503, 504):
                raise
        except SyntaxError:
            pass
        return False

    def send(self, query: str, accept: str) -> Reply:
        """The reply to a query, sent by GET or, if long, by POST. Raises if it is partial."""
        headers = {"Accept": accept, "Content-Type": "application/x-www-form-urlencoded"}
        form = urlencode({"query": query})
        if len(form) < 1500:
            url = self.url.copy_with(query=b"&".join(filter(None, [self.url.query, form.encode()])))
            reply = request("GET", url, self.limits, {"Accept": accept})
        else:
            reply = request("POST", self.url, self.limits, headers, form.encode())
        if reply.status != httpx.codes.OK:
            raise StatusError(reply)
        if {"x-sparql-maxrows", "x-sql-state"} & set(reply.headers):  # Virtuoso's partial answers.
            raise FourfoldError(CUT_OFF)
        return reply

    def select(self, query: str) -> list[QuerySolution]:
        try:
            found = parse_query_results(self.send(query, RESULTS).content, QueryResultsFormat.JSON)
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
        dated = f"?g a {term('ff:Report')} ; {term('dcterms:issued')} ?date"
        named, merged = (
            sorted(str(tuple(x)) for x in self.select(f"SELECT ?g ?date {{ {where} }}"))
            for where in (f"GRAPH ?g {{ {dated} }}", dated)
        )
        if not named or named != merged:
            return False
        attributes = [x[0] for x in self.select(f"SELECT ?x {{ ?x a {term('ff:Attribute')} }}")]
        labels = self.select(f"SELECT ?x {{ {term('ff:Holds')} {term('rdfs:label')} ?x }}")
        return len(attributes) == len(set(attributes)) and len(labels) == 1

    def turtle(self, graph: NamedNode) -> bytes:
        """A named graph as sorted Turtle. Its triples are counted, since stores cut answers."""
        where = f"WHERE {{ GRAPH {graph} {{ ?s ?p ?o }} }}"
        sizes = [
            getattr(x["n"], "value", "") for x in self.select(f"SELECT (COUNT(*) AS ?n) {where}")
        ]
        content = self.send(f"CONSTRUCT {{ ?s ?p ?o }} {where}", f"{TRIPLES}, text/turtle").content
        try:
            triples = sorted({x.triple for x in parse(content, RdfFormat.TURTLE)}, key=str)
        except SyntaxError:
            raise FourfoldError(CUT_OFF) from None
        if sizes != [str(len(triples))]:
            raise FourfoldError(CUT_OFF)
        return serialize(triples, format=RdfFormat.TURTLE, prefixes=PREFIXES) or b""
