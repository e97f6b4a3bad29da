"""SPARQL over reports. A query runs in a process of its own, since only that can be stopped."""

import json
import os
import pickle
import re
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from math import inf
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from threading import Event, Lock
from time import monotonic
from typing import BinaryIO, NamedTuple, Self

import psutil

from fourfold.grammar.errors import FourfoldError, at
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.web import fetch
from fourfold.web.harvest.endpoint import Endpoint
from fourfold.web.media_types import TRIPLES
from fourfold.web.sparql import query_worker
from fourfold.web.sparql.query_worker import QueryError, QueryRequest
from fourfold.web.sparql.store import load
from fourfold.web.sparql.syntax import unescape_letters

MAX_QUERY_LENGTH = 1_000_000
"""In characters. The server holds each request in memory, outside the limits of its worker."""
QUERY_TOO_LONG = f"the query has over {MAX_QUERY_LENGTH:,} characters."

_CAN_FORK = hasattr(os, "fork")


@dataclass(frozen=True)
class QueryLimits:
    """One query's time and memory, not counting the loading, and its allowed SERVICE addresses."""

    seconds: float
    megabytes: float
    services: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (0 < self.seconds < 1e9 and 0 < self.megabytes < inf):
            raise FourfoldError("the limits of time and memory must be numbers above 0.")
        for service in self.services:
            with at(f"the allowed service {fetch.public(service)}"):
                fetch.address(service)


class QueryResult(NamedTuple):
    media_type: str
    content: bytes


class Engine:
    """Loads reports once, and answers queries from any number of threads.

    Where the system cannot fork, the reports are loaded again for each query.
    """

    def __init__(self, graphs: Mapping[str, bytes], limits: QueryLimits, named: bool = True):
        self.limits = limits
        self._scratch = TemporaryDirectory(prefix="fourfold-", ignore_cleanup_errors=True)
        self._startup = (dict(graphs), named, limits.services, self._scratch.name, _CAN_FORK)
        self._fork_server: Popen[bytes] | None = None
        self._idle_worker: psutil.Process | None = None
        self._lock = Lock()

    def __enter__(self) -> Self:
        try:
            self._start_fork_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._fork_server:
            _terminate(self._fork_server)
        self._scratch.cleanup()

    def ask(self, request: QueryRequest, cancelled: Event | None = None) -> QueryResult:
        """The query's complete result. Setting ``cancelled`` stops it with a ``QueryError``."""
        media_type, file = self.open(request, cancelled)
        with file:
            return QueryResult(media_type, file.read())

    def open(self, request: QueryRequest, cancelled: Event | None = None) -> tuple[str, BinaryIO]:
        """The media type of the result, and an open file of it that vanishes when it is closed."""
        if len(request.query) > MAX_QUERY_LENGTH:
            raise QueryError(QUERY_TOO_LONG, HTTPStatus(413))
        file = Path(self._scratch.name, secrets.token_hex())
        with self._lock:
            server = self._fork_server
            if not server or server.poll() is not None:
                server = self._start_fork_server()
            self._fork_server = server if _CAN_FORK else None
            loaded = psutil.Process(server.pid).memory_info().rss
            idle, self._idle_worker = self._idle_worker, None
            pid = int(_send(server, (request, file, idle and idle.pid)))
        try:
            with suppress(psutil.NoSuchProcess):
                self._watch(psutil.Process(pid), loaded, file, cancelled or Event())
            return self._open_result(file)
        finally:
            if not _CAN_FORK:
                _terminate(server)
            for suffix in ("", ".part", ".json"):
                file.with_suffix(suffix).unlink(missing_ok=True)

    def _start_fork_server(self) -> Popen[bytes]:
        """A new fork server, once it has loaded the reports."""
        line = [sys.executable, "-P", "-c", f"import {query_worker.__name__} as x; x.main()"]
        # In a session of its own it is spared Ctrl-C, and is left to end its queries.
        self._fork_server = Popen(
            line, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )
        _send(self._fork_server, self._startup)
        return self._fork_server

    def _watch(self, worker: psutil.Process, loaded: int, file: Path, cancelled: Event) -> None:
        """Wait for the answer, and kill the worker as soon as it exceeds a limit."""
        start, is_reused = monotonic(), False
        try:
            while not file.with_suffix(".json").exists():
                if worker.status() == psutil.STATUS_ZOMBIE:
                    return
                written = file.stat().st_size if file.exists() else 0
                self._check_size(max(worker.memory_info().rss - loaded, 0) + written)
                spent = monotonic() - start
                if spent > self.limits.seconds or cancelled.wait(min(0.02, 0.001 + spent / 8)):
                    raise QueryError(
                        f"the query was stopped after {self.limits.seconds:g} s. "
                        "Narrow it, or allow more time with --timeout.",
                        HTTPStatus.GATEWAY_TIMEOUT,
                    )
            # Reading the store counts references, so a new worker must first copy each page that
            # it reads. One that has done so is three times as fast, and waits for the next query.
            is_small = worker.memory_info().rss - loaded < self.limits.megabytes * 1e6 / 4
            with self._lock:
                if is_reused := _CAN_FORK and is_small and not self._idle_worker:
                    self._idle_worker = worker
        finally:
            with suppress(psutil.Error):
                if not is_reused:
                    worker.kill()

    def _check_size(self, size: int) -> None:
        if size > self.limits.megabytes * 1e6:
            raise QueryError(
                f"the query was stopped at {self.limits.megabytes:g} MB. "
                "Narrow it, or allow more with --memory.",
                HTTPStatus.INTERNAL_SERVER_ERROR,
            )

    def _open_result(self, file: Path) -> tuple[str, BinaryIO]:
        try:
            status, text = json.loads(file.with_suffix(".json").read_bytes())
        except (OSError, ValueError):
            raise QueryError(
                "the query is nested too deeply, or ran out of memory. Simplify it."
            ) from None
        if status != HTTPStatus.OK:
            raise QueryError(text, status)
        self._check_size(file.stat().st_size)
        flags = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_TEMPORARY", 0)
        return text, os.fdopen(os.open(file, flags), "rb")


def _send(server: Popen[bytes], message: object) -> bytes:
    """The line with which the fork server replies to a message."""
    assert server.stdin
    assert server.stdout
    with suppress(OSError):
        pickle.dump(message, server.stdin)
        server.stdin.flush()
        if reply := server.stdout.readline():
            return reply
    raise QueryError(
        "the reports do not fit into memory. 'fourfold push' puts them into a triple store.",
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )


def _terminate(server: Popen[bytes]) -> None:
    """Kill the fork server and its workers."""
    with suppress(psutil.Error):
        for child in psutil.Process(server.pid).children() if server.poll() is None else ():
            with suppress(psutil.Error):
                child.kill()
    with suppress(OSError), server:
        server.kill()


def ask(query: str, graphs: Mapping[str, bytes], limits: QueryLimits) -> QueryResult:
    """The result of one query over the given reports.

    Named graphs double the work of loading, so only a query that mentions them gets them.
    """
    named = bool(re.search("(?i)graph|from", unescape_letters(query)))
    with Engine(graphs, limits, named) as engine:
        return engine.ask(QueryRequest(query))


def check(query: str, limits: QueryLimits) -> str:
    """The media type of a query's result. Raises for any query that ``ask`` would refuse."""
    with Engine({}, limits) as engine:
        return engine.ask(QueryRequest(query, only_check=True)).media_type


def forward(query: str, media_type: str, endpoint: Endpoint, limits: QueryLimits) -> QueryResult:
    """A remote endpoint's result for a query that has passed ``check``."""
    query_worker.require_known_terms(query, load({}), endpoint.has)
    declared = "".join(
        f"PREFIX {name}: <{iri}> "
        for name, iri in PREFIXES.items()
        if f"{name}:" in query
        and not re.search(rf"(?im)^(<[^>]*>|[^#\"'<\n])*prefix\s*{name}:", query)
    )
    limited = replace(endpoint, limits=fetch.FetchLimits(limits.seconds, limits.megabytes, 0))
    accept = f"{TRIPLES}, text/turtle" if media_type == TRIPLES else media_type
    return QueryResult(media_type, limited.send(declared + query, accept).content)
