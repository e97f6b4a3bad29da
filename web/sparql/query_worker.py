"""The fork server, a process that loads the store once and starts the workers that query it.

A worker can be killed without losing the store. ``engine.Engine`` starts the fork server, which
reads pickled requests from standard input and exits when that is closed.
"""

import json
import os
import pickle
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import psutil
from pyoxigraph import NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, Store

from fourfold.grammar.errors import FourfoldError, quoted_list, unknown
from fourfold.ontology.vocabulary import PREFIXES
from fourfold.web.media_types import RESULTS, TRIPLES
from fourfold.web.sparql.store import load
from fourfold.web.sparql.syntax import default_graphs, is_update, own_terms, unescape_letters

if sys.platform != "win32":
    import resource

NO_UPDATES = "reports cannot be updated"

_MERGED = NamedNode("urn:fourfold:merged")

_SERVICE_CALL = re.compile(r"(?i)service(\s*)(?:silent(\s*))?<([^<>\s]*)>")
# This only chooses the words of a refusal.
_ANY_SERVICE_CALL = re.compile(
    r"(?i)(?<![?$:/#\"'])service\s*(silent\s*)?(#|(<[^<>\s]*>|[?$\w:]+)\s*\{)"
)


class QueryError(FourfoldError):
    """A query that was refused or stopped, with the status that says so in HTTP."""

    def __init__(self, message: str, status: int = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class QueryRequest:
    query: str
    results: str | None = RESULTS
    """The media type for the answer to SELECT and ASK, or None if none will do."""
    triples: str | None = TRIPLES
    """The same for CONSTRUCT and DESCRIBE."""
    default_graphs: tuple[str, ...] = ()
    named_graphs: tuple[str, ...] = ()
    only_check: bool = False
    """Whether to give an empty answer of the right type, for a query that will run elsewhere."""


def check(query: str, services: Collection[str]) -> bool:
    """Whether the query gives triples. Refuses a SERVICE that is not allowed, and bad syntax.

    Oxigraph has no switch for SERVICE, and does not show its syntax tree. So its parser is given
    the query with the word misspelt: a name or text does not mind that, and a keyword does.
    """
    if not query.strip():
        raise QueryError("the query is empty.")
    noise = "".join(secrets.choice("bdfghjkmpqxz") for _ in range(24))

    def as_graph(call: re.Match[str]) -> str:
        return f"GRAPH  {call[1]}{call[2] or ''}<{call[3]}>" if call[3] in services else call[0]

    def parsed(text: str) -> object:
        return Store().query(text, prefixes=PREFIXES)

    plain = _SERVICE_CALL.sub(as_graph, unescape_letters(query))
    try:
        return isinstance(parsed(re.sub("(?i)servi(?=ce)", rf"\g<0>{noise}", plain)), QueryTriples)
    except SyntaxError as error:
        problem = str(error)
    found = re.search(r"at (\d+):(\d+)", problem)
    lines, status = query.split("\n"), HTTPStatus.FORBIDDEN
    line = min(int(found[1]), len(lines)) if found else 1
    place = f", line {line}, at or before column {found[2]}" if found else ""
    if _ANY_SERVICE_CALL.search(plain):
        allowed = f"Only {quoted_list(services)} may be called, written out in <>" * bool(services)
        cause = f"this SERVICE is not allowed. {allowed or 'The option --allow-service allows one'}"
        place = f", line {line}"
    elif "variable that is unbound" in problem:
        cause = (
            "SELECT has a variable that is neither in GROUP BY nor inside an aggregate such as "
            "COUNT. Add it to GROUP BY"
        )
        status = HTTPStatus.BAD_REQUEST
    elif is_update(query):
        cause, place = NO_UPDATES, ""
    else:
        cause, status = "this is not valid SPARQL, or a prefix is not declared", HTTPStatus(400)
    raise QueryError(f"the query{place}: {cause}.\n  {lines[line - 1].strip()[:200]}", status)


def _evaluate(store: Store, request: QueryRequest, services: Collection[str], out: BinaryIO) -> str:
    """Write the answer, and return its media type."""
    is_graph = check(request.query, services)
    media_type = request.triples if is_graph else request.results
    if not media_type:
        suitable = "text/turtle" if is_graph else RESULTS
        raise QueryError(f"no accepted type fits this query. Accept {suitable}.", HTTPStatus(406))
    if request.only_check:
        return media_type
    require_known_terms(request.query, store)
    with _dataset(store, request) as graphs:
        result = store.query(request.query, prefixes=PREFIXES, **graphs)
        if isinstance(result, QueryTriples):
            result.serialize(out, RdfFormat.from_media_type(media_type))
        else:
            result.serialize(out, QueryResultsFormat.from_media_type(media_type))
    return media_type


def require_known_terms(
    query: str, store: Store, elsewhere: Callable[[NamedNode], bool] = lambda term: False
) -> None:
    """A misspelt term would give an empty answer, which looks like "nothing found"."""
    for term in own_terms(query):
        places = ((term, None, None), (None, term, None), (None, None, term))
        if not any(next(store.quads_for_pattern(*x), None) for x in places) and not elsewhere(term):
            defined = store.quads_for_pattern(None, NamedNode(f"{PREFIXES['rdfs']}comment"), None)
            names = [str(x.subject)[1:-1].replace(PREFIXES["ff"], "ff:") for x in defined]
            name = term.value.replace(PREFIXES["ff"], "ff:")
            raise QueryError(f"the query: {unknown('term', name, sorted(set(names)))}")


@contextmanager
def _dataset(store: Store, request: QueryRequest) -> Iterator[dict[str, Any]]:
    """The options that choose a query's graphs.

    Oxigraph would repeat a triple for each default graph that has it, so several are merged first.
    """
    options: dict[str, Any] = {}
    if request.default_graphs or request.named_graphs:
        graphs = list(map(NamedNode, request.default_graphs))
        options = {
            "default_graph": graphs,
            "named_graphs": list(map(NamedNode, request.named_graphs)),
        }
    else:
        graphs = default_graphs(request.query)
    if len(graphs) < 2:
        yield options
        return
    try:
        for graph in graphs:
            store.update(f"ADD SILENT {graph} TO {_MERGED}")
        yield options | {"default_graph": _MERGED}
    finally:
        store.remove_graph(_MERGED)


@contextmanager
def _no_sockets() -> Iterator[None]:
    """Forbid new file descriptors, and so sockets, in case a SERVICE ever passes ``check``."""
    if sys.platform == "win32":
        yield
        return
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def _write_result(
    store: Store, request: QueryRequest, services: Collection[str], file: Path
) -> None:
    """Write the result to ``file``, then its status and type or error to a .json beside it."""
    with file.open("wb") as out, nullcontext() if services else _no_sockets():
        try:
            outcome = 200, _evaluate(store, request, services, out)
        except QueryError as error:
            outcome = error.status, str(error)
        except (OSError, RuntimeError, SyntaxError, ValueError) as error:
            status = 502 if isinstance(error, OSError) else 400
            outcome = status, f"the query failed: {str(error)[:300].rstrip('.')}."
    file.with_suffix(".part").write_text(json.dumps(outcome))
    file.with_suffix(".part").rename(file.with_suffix(".json"))


def _worker_loop(store: Store, services: Collection[str], pipe: int) -> NoReturn:
    try:
        with os.fdopen(pipe, "rb") as stream:
            while True:
                request, file = pickle.load(stream)
                _write_result(store, request, services, file)
    finally:
        os._exit(0)


def _dispatch_loop(store: Store, services: Collection[str]) -> None:
    """Pass each request to the worker that it names, or to a new one, and print that one's pid."""
    workers: dict[int, BinaryIO] = {}
    while True:
        request, file, pid = pickle.load(sys.stdin.buffer)
        for ended in [x for x in workers if os.waitpid(x, os.WNOHANG)[0]]:
            with suppress(OSError):
                workers.pop(ended).close()
        if pid not in workers:
            reading, writing = os.pipe()
            if not (pid := os.fork()):
                os.close(writing)
                _worker_loop(store, services, reading)
            os.close(reading)
            workers[pid] = os.fdopen(writing, "wb")
        with suppress(OSError):
            pickle.dump((request, file), workers[pid])
            workers[pid].flush()
        print(pid, flush=True)


def main() -> None:
    graphs, named, services, scratch, can_fork = pickle.load(sys.stdin.buffer)
    store = load(graphs, named)
    del graphs
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError, OSError):
        print(flush=True)
        if can_fork:
            _dispatch_loop(store, services)
        request, file, _ = pickle.load(sys.stdin.buffer)
        print(os.getpid(), flush=True)
        _write_result(store, request, services, file)
        os._exit(0)
    # The engine's process is gone.
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            child.kill()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # Freeing a large store takes seconds.
