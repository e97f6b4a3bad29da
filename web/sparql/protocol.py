"""The query operation of the SPARQL 1.1 Protocol, as a Starlette endpoint."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus
from threading import Event
from typing import BinaryIO
from urllib.parse import parse_qsl

import anyio
from mimeparse import best_match  # type: ignore[import-untyped]
from pyoxigraph import NamedNode
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, RedirectResponse, Response, StreamingResponse

from fourfold.web.media_types import RESULTS, TRIPLES
from fourfold.web.sparql.engine import MAX_QUERY_LENGTH, QUERY_TOO_LONG, Engine
from fourfold.web.sparql.query_worker import NO_UPDATES, QueryError, QueryRequest

MAX_CONCURRENT_QUERIES = 8
"""Each query is a process with its own limit of memory, so this bounds their total."""
_QUEUE_SECONDS = 5
"""A further query waits so long for a slot: through a burst, but not through an overload."""

_XML = "application/sparql-results+xml"
# What a client may ask for, best first, and the format that it stands for.
_RESULT_FORMATS = {x: x for x in (RESULTS, _XML, "text/csv", "text/tab-separated-values")} | {
    "application/json": RESULTS,
    "application/xml": _XML,
}
_GRAPH_FORMATS = {
    x: x for x in ("text/turtle", TRIPLES, "application/rdf+xml", "application/ld+json")
} | {
    "application/n-quads": "application/n-quads",
    "text/n3": "text/turtle",
    "application/json": "application/ld+json",
    "application/xml": "application/rdf+xml",
}
_SERVICE_DESCRIPTION = """@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix format: <http://www.w3.org/ns/formats/> .

<> a sd:Service ; sd:endpoint <> ; sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat format:SPARQL_Results_JSON, format:SPARQL_Results_XML,
        format:SPARQL_Results_CSV, format:SPARQL_Results_TSV,
        format:Turtle, format:N-Triples, format:N-Quads, format:RDF_XML, format:JSON-LD .
"""


def negotiate(accept: str, offered: Sequence[str]) -> str | None:
    """The offered media type that an Accept header ranks highest, and of equals the first."""
    ranges = (accept.strip() or "*/*").lower().split(",")
    # mimeparse raises on a malformed range, and takes quadratic time on a long one.
    usable = (x for x in ranges if x.partition(";")[0].count("/") == 1 and len(x) < 1000)
    return best_match(offered[::-1], ",".join(usable)) or None


class SparqlProtocol:
    """Answers SPARQL requests over HTTP from an engine. ``respond`` is the route's handler."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._slots = engine, anyio.Semaphore(MAX_CONCURRENT_QUERIES)

    async def respond(self, http: HttpRequest) -> Response:
        accept, headers = ", ".join(http.headers.getlist("accept")), {"Vary": "Accept"}
        try:
            fields = await _parameters(http)
            if not fields and http.method != "POST":
                if negotiate(accept, ["text/turtle", "text/html"]) == "text/html":
                    return RedirectResponse("query.html", headers=headers)
                return Response(_SERVICE_DESCRIPTION, headers=headers, media_type="text/turtle")
            results, triples = (
                negotiate(accept, list(x)) or "" for x in (_RESULT_FORMATS, _GRAPH_FORMATS)
            )
            if len(fields["query"]) != 1:
                raise QueryError("send exactly one query, as the parameter 'query'.")
            request = QueryRequest(
                fields["query"][0],
                _RESULT_FORMATS.get(results),
                _GRAPH_FORMATS.get(triples),
                _graph_iris(fields["default-graph-uri"]),
                _graph_iris(fields["named-graph-uri"]),
            )
            answered_as, file = await self._run(request, http)
        except QueryError as error:
            headers |= {"Retry-After": str(_QUEUE_SECONDS)} if error.status == 503 else {}
            return PlainTextResponse(f"{error}\n", error.status, headers)
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        media_type = results if answered_as == request.results else triples
        headers["Content-Length"] = str(os.fstat(file.fileno()).st_size)
        return StreamingResponse(_chunks(file), headers=headers, media_type=media_type)

    async def _run(self, request: QueryRequest, http: HttpRequest) -> tuple[str, BinaryIO]:
        """The query's result, once a slot is free. It is cancelled if the client disconnects."""
        try:
            with anyio.fail_after(_QUEUE_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            raise QueryError("too many queries are running. Try again.", HTTPStatus(503)) from None
        cancelled = Event()

        async def watch_disconnect() -> None:
            try:
                while (await http.receive())["type"] != "http.disconnect":
                    pass
            finally:
                cancelled.set()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(watch_disconnect)
                try:
                    return await anyio.to_thread.run_sync(self._engine.open, request, cancelled)
                except QueryError as error:
                    refusal = error  # Raised within a task group, it would be wrapped.
                finally:
                    tasks.cancel_scope.cancel()
            raise refusal
        finally:
            self._slots.release()


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """A result in pieces, so that the server's memory does not grow with it."""
    with file:
        yield from iter(partial(file.read, 2**18), b"")


async def _parameters(http: HttpRequest) -> dict[str, list[str]]:
    """The request's parameters, from the query string and from the body."""
    kind = http.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/sparql-update" or http.method not in ("GET", "HEAD", "POST"):
        raise QueryError(f"{NO_UPDATES}.", HTTPStatus.FORBIDDEN)
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > 3 * MAX_QUERY_LENGTH:
            raise QueryError(QUERY_TOO_LONG, HTTPStatus(413))
    try:
        pairs = _parse_form(http.scope["query_string"])
        if http.method == "POST" and kind == "application/x-www-form-urlencoded":
            pairs += _parse_form(body)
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


def _parse_form(encoded: bytes | bytearray) -> list[tuple[str, str]]:
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")


def _graph_iris(names: list[str]) -> tuple[str, ...]:
    try:
        return tuple(NamedNode(name).value for name in dict.fromkeys(names) if name)
    except ValueError as error:
        raise QueryError(f"a graph's name is no IRI: {error}.") from None
