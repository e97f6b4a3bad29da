"""A triple store, filled through the Graph Store Protocol so that it answers as ``query`` does."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from urllib.parse import urlencode

import httpx
from pyoxigraph import NamedNode, RdfFormat, serialize

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.sites.validate import content, identify, read_graph, read_triples
from fourfold.ontology.vocabulary import ONTOLOGY, PREFIXES, SHARED, definition
from fourfold.runtime import progress
from fourfold.web.fetch import FetchLimits, Reply, StatusError, public, request
from fourfold.web.harvest.endpoint import Endpoint
from fourfold.web.harvest.reports import Harvested

_TURTLE = {"Content-Type": "text/turtle", "Accept": "*/*"}
_NO_STORE = (
    "this is no graph store that can be written to. Oxigraph has one at /store, and Virtuoso at "
    "/sparql-graph-crud-auth."
)
_REMOVE_FROM_DEFAULT_GRAPH = """DELETE {{ ?s ?p ?o }} WHERE {{ GRAPH {0} {{ ?s ?p ?o }}
    FILTER NOT EXISTS {{ GRAPH ?other {{ ?s ?p ?o }} FILTER (?other != {0}) }} }}"""
_SUPERSEDED = """{{ SELECT DISTINCT ?old WHERE {{ GRAPH ?old {{
    ?old a ff:GlobalReport ; dcterms:title ?title ; dcterms:issued ?then .
    ?old prov:wasDerivedFrom ?site }}
    GRAPH {0} {{ {0} dcterms:title ?own ; dcterms:issued ?now ; prov:wasDerivedFrom ?site }}
    FILTER (?old != {0} && ?then <= ?now && ?old NOT IN ({1}))
    FILTER (?title = ?own || NOT EXISTS {{ GRAPH ?old {{ ?old prov:wasDerivedFrom ?other }}
        FILTER NOT EXISTS {{ GRAPH {0} {{ {0} prov:wasDerivedFrom ?other }} }} }}) }} }}"""
"""The earlier global reports that share a site with one, and have its title or no further site."""
_REMOVE_SUPERSEDED_FROM_DEFAULT_GRAPH = """DELETE {{ ?s ?p ?o }} WHERE {{
    {0} GRAPH ?old {{ ?s ?p ?o }}
    FILTER NOT EXISTS {{ GRAPH ?other {{ ?s ?p ?o }} FILTER (?other != ?old) }} }}"""
_REMOVE_SUPERSEDED = (
    """DELETE {{ GRAPH ?old {{ ?s ?p ?o }} }} WHERE {{ {0} GRAPH ?old {{ ?s ?p ?o }} }}"""
)


class PushResult(StrEnum):
    ADDED = "added"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    OUTDATED = "not pushed: the store has a newer version"


class GraphStore:
    """Virtuoso, which is known by its address, differs in two ways from the usual store.

    Its default graph is the union of the others, and cannot be written to. And it cuts off and
    rounds a graph that is downloaded, so those are read through the endpoint beside it.
    """

    def __init__(self, url: httpx.URL, updates: httpx.URL | None, limits: FetchLimits) -> None:
        name = url.path.rstrip("/").rpartition("/")[2]
        self._is_virtuoso = name.startswith("sparql-graph-crud")
        beside = name.replace("-graph-crud", "") if self._is_virtuoso else "update"
        self._url, self._limits = url, limits
        self._updates = updates or url.join(
            "../" * (self._is_virtuoso and url.path[-1] == "/") + beside
        )

    def push(self, reports: Sequence[Harvested], replace: bool) -> dict[str, str]:
        """Upload the reports, and return what happened to each, by its IRI.

        Nothing is written before all is decided, and a push that broke off can be repeated.
        """
        self._check_is_graph_store()
        changes = {x.iri: self._plan_change(x, replace) for x in reports}
        with progress.task("Uploading reports", len(reports)) as advance:
            for report in sorted(reports, key=lambda x: changes[x.iri] is not PushResult.REPLACED):
                change = changes[report.iri]
                if change is PushResult.REPLACED and not self._is_virtuoso:
                    self._update(
                        _REMOVE_FROM_DEFAULT_GRAPH.format(NamedNode(report.iri)), report.iri
                    )
                if change in (PushResult.ADDED, PushResult.REPLACED):
                    self._send("PUT", report.iri, report.turtle)
                if change is not PushResult.OUTDATED and not self._is_virtuoso:
                    self._send("POST", None, report.turtle)
                advance(1)
        self._remove_superseded([x for x in reports if x.is_global], changes, replace)
        if self._is_virtuoso:
            self._send("PUT", SHARED.removesuffix("/"), _vocabulary())
        else:
            self._send("POST", None, _vocabulary())
        return {iri: change.value for iri, change in changes.items()}

    def _graph_url(self, graph: str | None) -> httpx.URL:
        selector = urlencode({"graph": graph}) if graph else "default"
        return self._url.copy_with(
            query=b"&".join(filter(None, [self._url.query, selector.encode()]))
        )

    def _send(self, method: str, graph: str | None, turtle: bytes) -> None:
        reply = request(method, self._graph_url(graph), self._limits, _TURTLE, turtle)
        if reply.status in (404, 405, 501):
            raise FourfoldError(_NO_STORE)
        if not httpx.codes.is_success(reply.status):
            raise StatusError(reply)

    def _get(self, graph: str) -> Reply:
        return request("GET", self._graph_url(graph), self._limits, {"Accept": "text/turtle"})

    def _check_is_graph_store(self) -> None:
        """Raise unless an unused graph name gives 404 or no triples, as in a graph store."""
        reply = self._get(f"{SHARED}nothing")
        if reply.status in (401, 403) or httpx.codes.is_server_error(reply.status):
            raise StatusError(reply)
        with suppress(FourfoldError):
            if reply.status == 404 or (reply.status == 200 and not read_triples(reply.content)):
                return
        raise FourfoldError(_NO_STORE)

    def _stored(self, graph: str) -> bytes:
        if self._is_virtuoso:
            return Endpoint(self._updates, self._limits).turtle(NamedNode(graph))
        if (reply := self._get(graph)).status not in (200, 404):
            raise StatusError(reply)
        return reply.content if reply.status == 200 else b""

    def _plan_change(self, report: Harvested, replace: bool) -> PushResult:
        if not (stored := read_graph(turtle := self._stored(report.iri))):
            return PushResult.ADDED
        if content(turtle) == content(report.turtle):
            return PushResult.UNCHANGED
        if replace:
            return PushResult.REPLACED
        try:
            issued = identify(stored).issued
        except FourfoldError:
            raise FourfoldError(
                f"what is stored as <{report.iri}> is no report. --replace overwrites it."
            ) from None
        if issued > report.issued:
            return PushResult.OUTDATED
        if not report.is_trusted:
            raise FourfoldError(
                f"the store has another version of <{report.iri}>, and nothing shows that "
                f"{report.source} is its publisher. If it is, add --replace."
            )
        return PushResult.REPLACED

    def _remove_superseded(
        self, comparisons: Sequence[Harvested], changes: Mapping[str, PushResult], replace: bool
    ) -> None:
        """A global report's IRI is a hash of its sources, so an earlier one has another."""
        pushed = ", ".join(str(NamedNode(x.iri)) for x in comparisons)
        is_renewed = PushResult.REPLACED in changes.values()
        has_known = (
            PushResult.UNCHANGED in changes.values() and PushResult.ADDED in changes.values()
        )
        for report in comparisons if PushResult.OUTDATED not in changes.values() else ():
            if is_renewed or (has_known and (report.is_trusted or replace)):
                found = _SUPERSEDED.format(NamedNode(report.iri), pushed)
                steps = [_REMOVE_SUPERSEDED_FROM_DEFAULT_GRAPH] * (not self._is_virtuoso)
                update = " ;\n".join(x.format(found) for x in (*steps, _REMOVE_SUPERSEDED))
                self._update(update, report.iri)

    def _update(self, update: str, iri: str) -> None:
        """Run some SPARQL Update that takes an earlier version of a report out of the store."""
        headers = {"Content-Type": "application/sparql-update", "Accept": "*/*"}
        prefixes = "".join(f"PREFIX {x}: <{PREFIXES[x]}>\n" for x in ("dcterms", "ff", "prov"))
        reply = request("POST", self._updates, self._limits, headers, (prefixes + update).encode())
        if not httpx.codes.is_success(reply.status):
            raise FourfoldError(
                f"replacing <{iri}> needs SPARQL Update. Name its address with --update. "
                f"At {public(self._updates)}, {StatusError(reply)}"
            )


def _vocabulary() -> bytes:
    """The ontology without its blank nodes, which each upload would add anew."""
    named = (x.triple for x in read_triples(definition(ONTOLOGY)))
    kept = (x for x in named if not any(str(part).startswith("_:") for part in x))
    return serialize(kept, format=RdfFormat.TURTLE) or b""
