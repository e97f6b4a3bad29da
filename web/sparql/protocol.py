"""The query operation of the SPARQL 1.1 Protocol, as a Starlette endpoint."""

import re
from collections import defaultdict
from collections.abc import Sequence
from http import HTTPStatus
from threading import Event
from urllib.parse import parse_qsl

import anyio
from pyoxigraph import NamedNode
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from fourfold.web.sparql.engine import LONGEST_QUERY, Engine, QueryResult
from fourfold.web.sparql.query_worker import NO_UPDATES, RESULTS, TRIPLES, QueryError, QueryRequest

AT_ONCE = 8
"""Queries that run at the same time. Another waits for up to ``_PATIENCE`` seconds."""
_PATIENCE = 5

_XML = "application/sparql-results+xml"
# What a client may ask for, best first, and the format that it stands for.
_RESULTS = {x: x for x in (RESULTS, _XML, "text/csv", "text/tab-separated-values")} | {
    "application/json": RESULTS,
    "application/xml": _XML,
}
_TRIPLES = {
    x: x for x in ("text/turtle", TRIPLES, "application/rdf+xml", "application/ld+json")
} | {
    "application/n-quads": "application/n-quads",
    "text/n3": "text/turtle",
    "application/json": "application/ld+json",
    "application/xml": "application/rdf+xml",
}
_DESCRIPTION = """@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix format: <http://www.w3.org/ns/formats/> .

<> a sd:Service ; sd:endpoint <> ; sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat format:SPARQL_Results_JSON, format:SPARQL_Results_XML,
        format:SPARQL_Results_CSV, format:SPARQL_Results_TSV,
        format:Turtle, format:N-Triples, format:N-Quads, format:RDF_XML, format:JSON-LD .
"""


def negotiate(accept: str, offered: Sequence[str]) -> str | None:
    """The offer that an Accept header likes best. The most specific range gives its quality."""
    qualities = {}
    for entry in (accept.strip() or "*/*").lower().split(","):
        weight = re.search(r";\s*q\s*=\s*([01]?\.\d+|[01])", entry)
        qualities[entry.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0

    def merit(offer: str) -> tuple[float, int]:
        ranges = (offer, f"{offer.partition('/')[0]}/*", "*/*")
        return next(((qualities[x], -i) for i, x in enumerate(ranges) if x in qualities), (0, 0))

    best = max(offered, key=merit)
    return best if merit(best)[0] else None


class Protocol:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._places = engine, anyio.Semaphore(AT_ONCE)

    async def respond(self, http: HttpRequest) -> Response:
        accept, headers = ", ".join(http.headers.getlist("accept")), {"Vary": "Accept"}
        try:
            fields = await _fields(http)
            if not fields and http.method != "POST":
                if negotiate(accept, ["text/turtle", "text/html"]) == "text/html":
                    return RedirectResponse("query.html", headers=headers)
                return Response(_DESCRIPTION, headers=headers, media_type="text/turtle")
            results, triples = (negotiate(accept, list(x)) or "" for x in (_RESULTS, _TRIPLES))
            if len(fields["query"]) != 1:
                raise QueryError("send exactly one query, as the parameter 'query'.")
            request = QueryRequest(
                fields["query"][0],
                _RESULTS.get(results),
                _TRIPLES.get(triples),
                _graphs(fields["default-graph-uri"]),
                _graphs(fields["named-graph-uri"]),
            )
            answer = await self._run(request, http)
        except QueryError as error:
            headers |= {"Retry-After": "5"} if error.status == 503 else {}
            return PlainTextResponse(f"{error}\n", error.status, headers)
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        media_type = results if answer.media_type == request.results else triples
        return Response(answer.content, headers=headers, media_type=media_type)

    async def _run(self, request: QueryRequest, http: HttpRequest) -> QueryResult:
        """The answer. The query is stopped when the client hangs up."""
        try:
            with anyio.fail_after(_PATIENCE):
                await self._places.acquire()
        except TimeoutError:
            raise QueryError("too many queries are running. Try again.", HTTPStatus(503)) from None
        abandoned = Event()

        async def listen() -> None:
            try:
                while (await http.receive())["type"] != "http.disconnect":
                    pass
            finally:
                abandoned.set()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(listen)
                try:
                    return await anyio.to_thread.run_sync(self._engine.ask, request, abandoned)
                except QueryError as error:
                    refusal = error  # Raised within a task group, it would be wrapped.
                finally:
                    tasks.cancel_scope.cancel()
            raise refusal
        finally:
            self._places.release()


async def _fields(http: HttpRequest) -> dict[str, list[str]]:
    """The parameters, from the address and from a form or a query in the body."""
    kind = http.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/sparql-update" or http.method not in ("GET", "HEAD", "POST"):
        raise QueryError(f"{NO_UPDATES}.", HTTPStatus.FORBIDDEN)
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > 3 * LONGEST_QUERY:
            raise QueryError(f"the query has over {LONGEST_QUERY:,} characters.", HTTPStatus(413))
    try:
        pairs = _form(http.scope["query_string"])
        if http.method == "POST" and kind == "application/x-www-form-urlencoded":
            pairs += _form(body)
        elif http.method == "POST" and kind == "application/sparql-query":
            pairs.append(("query", body.decode("utf-8-sig")))
        elif body:
            raise QueryError("POST a form, or application/sparql-query.", HTTPStatus(415))
    except UnicodeError:
        raise QueryError("the query is not in UTF-8.") from None
    fields = defaultdict(list)
    for name, value in pairs:
        fields[name].append(value)
    if "update" in fields:
        raise QueryError(f"{NO_UPDATES}.", HTTPStatus.FORBIDDEN)
    return fields


def _form(encoded: bytes | bytearray) -> list[tuple[str, str]]:
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")


def _graphs(names: list[str]) -> tuple[str, ...]:
    try:
        return tuple(NamedNode(name).value for name in dict.fromkeys(names) if name)
    except ValueError as error:
        raise QueryError(f"a graph's name is no IRI: {error}.") from None
