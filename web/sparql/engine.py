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
from typing import NamedTuple, Self

import psutil

from fourfold.grammar.errors import FourfoldError, at
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.web import fetch
from fourfold.web.harvest.endpoint import Endpoint
from fourfold.web.sparql import query_worker
from fourfold.web.sparql.query_worker import TRIPLES, QueryError, QueryRequest, unescaped

LONGEST_QUERY = 1_000_000
"""In characters."""

_FORKS = hasattr(os, "fork")


@dataclass(frozen=True)
class QueryLimits:
    """What one query may take, beyond the loading of the reports, and whom it may call."""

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

    def __init__(self, graphs: Mapping[str, bytes], allowance: QueryLimits, named: bool = True):
        self.allowance = allowance
        self._room = TemporaryDirectory(prefix="fourfold-", ignore_cleanup_errors=True)
        self._setting = (dict(graphs), named, allowance.services, self._room.name, _FORKS)
        self._keeper: Popen[bytes] | None = None
        self._idle: psutil.Process | None = None
        self._lock = Lock()

    def __enter__(self) -> Self:
        try:
            self._load()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._keeper:
            _end(self._keeper)
        self._room.cleanup()

    def ask(self, request: QueryRequest, abandoned: Event | None = None) -> QueryResult:
        """The whole answer, or an error. Setting ``abandoned`` stops the query."""
        if len(request.query) > LONGEST_QUERY:
            raise QueryError(f"the query has over {LONGEST_QUERY:,} characters.", HTTPStatus(413))
        file = Path(self._room.name, secrets.token_hex())
        with self._lock:
            keeper = self._keeper if self._keeper and self._keeper.poll() is None else self._load()
            self._keeper = keeper if _FORKS else None
            loaded = psutil.Process(keeper.pid).memory_info().rss
            idle, self._idle = self._idle, None
            pid = int(_order(keeper, (request, file, idle and idle.pid)))
        try:
            with suppress(psutil.NoSuchProcess):
                self._watch(psutil.Process(pid), loaded, file, abandoned or Event())
            return self._read(file)
        finally:
            if not _FORKS:
                _end(keeper)
            for suffix in ("", ".part", ".json"):
                file.with_suffix(suffix).unlink(missing_ok=True)

    def _load(self) -> Popen[bytes]:
        line = [sys.executable, "-P", "-c", f"import {query_worker.__name__} as x; x.main()"]
        # In a session of its own it is spared Ctrl-C, and is left to end its queries.
        self._keeper = Popen(line, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
        _order(self._keeper, self._setting)
        return self._keeper

    def _watch(self, worker: psutil.Process, loaded: int, file: Path, abandoned: Event) -> None:
        """Wait for the answer, and kill the worker as soon as it exceeds the allowance."""
        start, is_kept = monotonic(), False
        try:
            while not file.with_suffix(".json").exists():
                if worker.status() == psutil.STATUS_ZOMBIE:
                    return
                written = file.stat().st_size if file.exists() else 0
                self._check_size(max(worker.memory_info().rss - loaded, 0) + written)
                spent = monotonic() - start
                if spent > self.allowance.seconds or abandoned.wait(min(0.02, 0.001 + spent / 8)):
                    raise QueryError(
                        f"the query was stopped after {self.allowance.seconds:g} s. "
                        "Narrow it, or allow more time with --timeout.",
                        HTTPStatus.GATEWAY_TIMEOUT,
                    )
            # Reading the store counts references, so a new worker must first copy each page that
            # it reads. One that has done so is three times as fast, and waits for the next query.
            is_lean = worker.memory_info().rss - loaded < self.allowance.megabytes * 1e6 / 4
            with self._lock:
                if is_kept := _FORKS and is_lean and not self._idle:
                    self._idle = worker
        finally:
            with suppress(psutil.Error):
                if not is_kept:
                    worker.kill()

    def _check_size(self, size: int) -> None:
        if size > self.allowance.megabytes * 1e6:
            raise QueryError(
                f"the query was stopped at {self.allowance.megabytes:g} MB. "
                "Narrow it, or allow more with --memory.",
                HTTPStatus.INTERNAL_SERVER_ERROR,
            )

    def _read(self, file: Path) -> QueryResult:
        try:
            status, text = json.loads(file.with_suffix(".json").read_bytes())
        except (OSError, ValueError):
            raise QueryError(
                "the query is nested too deeply, or ran out of memory. Simplify it."
            ) from None
        if status != HTTPStatus.OK:
            raise QueryError(text, status)
        self._check_size(file.stat().st_size)
        return QueryResult(text, file.read_bytes())


def _order(keeper: Popen[bytes], order: object) -> bytes:
    assert keeper.stdin
    assert keeper.stdout
    with suppress(OSError):
        pickle.dump(order, keeper.stdin)
        keeper.stdin.flush()
        if reply := keeper.stdout.readline():
            return reply
    raise QueryError(
        "the reports do not fit into memory. 'fourfold push' puts them into a triple store.",
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )


def _end(keeper: Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(keeper.pid).children() if keeper.poll() is None else ():
            with suppress(psutil.Error):
                child.kill()
    with suppress(OSError), keeper:
        keeper.kill()


def ask(query: str, graphs: Mapping[str, bytes], allowance: QueryLimits) -> QueryResult:
    """One query. Named graphs double the work of loading, so only a query on them gets them."""
    named = bool(re.search("(?i)graph|from", unescaped(query)))
    with Engine(graphs, allowance, named) as engine:
        return engine.ask(QueryRequest(query))


def check(query: str, allowance: QueryLimits) -> str:
    """The media type of a query's answer. Refuses what ``ask`` would, without any report."""
    with Engine({}, allowance) as engine:
        return engine.ask(QueryRequest(query, only_check=True)).media_type


def forward(query: str, media_type: str, endpoint: Endpoint, allowance: QueryLimits) -> QueryResult:
    """Have an endpoint answer a query that has passed ``check``."""
    declared = "".join(
        f"PREFIX {name}: <{iri}> "
        for name, iri in PREFIXES.items()
        if f"{name}:" in query
        and not re.search(rf"(?im)^(<[^>]*>|[^#\"'<\n])*prefix\s*{name}:", query)
    )
    patient = replace(endpoint, limits=fetch.FetchLimits(allowance.seconds, allowance.megabytes, 0))
    accept = f"{TRIPLES}, text/turtle" if media_type == TRIPLES else media_type
    return QueryResult(media_type, patient.send(declared + query, accept).content)
