"""A web server for reports: their pages, and a read-only SPARQL endpoint."""

import json
import os
import socket
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address
from mimetypes import guess_type
from pathlib import Path
from posixpath import dirname, normpath
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from fourfold.api.compare import harvested_website
from fourfold.api.inputs import flattened
from fourfold.api.options import Editions, FetchTimeout, MaxSize, takes
from fourfold.api.query import Memory, Services, Timeout, with_ontologies
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.settings import Option
from fourfold.ontology.file_names import SIGNPOST_FILE
from fourfold.reports.folder import MANIFEST, content
from fourfold.reports.query_page import with_graphs
from fourfold.runtime.progress import log
from fourfold.web import fetch
from fourfold.web.harvest.reports import Location, harvest
from fourfold.web.harvest.sources import local_path, turtle_link
from fourfold.web.sparql.engine import Engine, QueryLimits
from fourfold.web.sparql.protocol import SparqlProtocol, negotiate
from fourfold.web.sparql.query_worker import NO_UPDATES

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_OFFERED = "text/html", "text/turtle"
_TYPES = {
    ".ttl": "text/turtle",
    ".js": "text/javascript",
    ".csv": "text/csv",
    ".gz": "application/gzip",
}


@takes()
def serve(
    *sources: Location | Iterable[Location],
    host: Annotated[str, Option("ADDRESS", "0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option("N", "0 picks a free one.", int)] = 8000,
    timeout: Timeout = 30,
    memory: Memory = 1000,
    allow_service: Services = (),
    allow_origin: Annotated[
        str | Iterable[str], Option("URL", "A site whose scripts may read answers.", list[str])
    ] = (),
    allow_host: Annotated[
        str | Iterable[str], Option("NAME", "A host name that a proxy uses.", list[str])
    ] = (),
    editions: Editions = False,
    fetch_timeout: FetchTimeout = fetch.FetchLimits.seconds,
    max_size: MaxSize = fetch.FetchLimits.megabytes,
) -> None:
    """Serve the sources' pages, and SPARQL at ``/sparql``, until interrupted.

    The sources are read once, at the start. They and the limits are as for ``query``.
    ``allow_origin`` names other web sites whose scripts may read the answers, and ``allow_host``
    the names under which a proxy passes requests on.
    """
    named, ontologies = with_ontologies(flattened(sources))
    allowed = QueryLimits(timeout, memory, tuple(flattened([allow_service])))
    with bind(host, port) as listener:
        found = harvest(
            named, fetch.FetchLimits(fetch_timeout, max_size), comparisons=True, editions=editions
        ).whole()
        made = (written_files(named[0]) if len(named) == 1 else None) or harvested_website(
            found
        ).files
        files = {name: content(x) for name, x in made.items()}
        files = with_graphs(files, ontologies)
        address, port = listener.getsockname()[:2]
        name, hosts = f"[{address}]" if ":" in address else address, tuple(flattened([allow_host]))
        # Any web page could otherwise read a server on loopback, by pointing its own name at it.
        is_private = ip_address(address).is_loopback
        hosts = ("localhost", name, host, *hosts) if is_private or hosts else ("*",)
        with Engine(found.graphs() | ontologies, allowed) as engine:
            paths = (urlsplit(x.iri).path.rpartition("/")[0] for x in found.reports)
            roots = {f"{unquote(x)[1:]}/" for x in paths}
            origins = tuple(flattened([allow_origin]))
            application = _application(engine, files, roots, hosts, origins)
            config = uvicorn.Config(
                application,
                headers=[("X-Content-Type-Options", "nosniff")],
                log_level="critical",
                lifespan="off",
                timeout_graceful_shutdown=1,
            )
            listener.listen()
            if not is_private:
                log.warning("Anyone who can reach this machine can read the reports.")
            root = f"http://{name}:{port}/"
            log.info("The pages are at %s and SPARQL at %ssparql. Ctrl-C stops.", root, root)
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])


def bind(host: str, port: int) -> socket.socket:
    try:
        if not 0 <= port < 2**16:
            raise FourfoldError(f"the port {port} is not between 0 and 65535.")
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FourfoldError(
            f"cannot listen on {host}, port {port}: {cause}. Try another --port."
        ) from None
    return listener


def written_files(source: Location) -> dict[str, bytes] | None:
    """The files that fourfold wrote into a site's folder. Others in it may be private."""
    if fetch.is_url(source):
        return None
    folder = local_path(source).resolve()
    try:
        names = json.loads((folder / MANIFEST).read_bytes())["files"]
        paths = {name: (folder / name).resolve() for name in names}
        return {x: path.read_bytes() for x, path in paths.items() if path.is_relative_to(folder)}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def media_type(name: str) -> str:
    return _TYPES.get(Path(name).suffix) or guess_type(name)[0] or "text/plain"


def _file_at(path: str, files: Collection[str]) -> str | None:
    """The file that a static host would give."""
    indexes = (f"{path.rstrip('/')}/{x}".lstrip("/") for x in ("index.html", SIGNPOST_FILE))
    return next((x for x in (path, *indexes) if x in files), None)


def _application(
    engine: Engine,
    files: Mapping[str, bytes],
    roots: Collection[str],
    hosts: tuple[str, ...],
    origins: tuple[str, ...],
) -> Starlette:
    """The files are at the top, and under the ``roots`` too: the paths of their publishers."""
    tags = {name: f'"{sha256(x).hexdigest()[:32]}"' for name, x in files.items()}

    async def page(request: Request) -> Response:
        name = request.path_params["name"]
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse(f"{NO_UPDATES}.\n", 405, {"Allow": "GET, HEAD"})
        paths = [name, *(f"{name}/".removeprefix(x)[:-1] for x in roots)]
        if not (found := next(filter(None, (_file_at(x, files) for x in paths)), None)):
            return PlainTextResponse("there is no such page. SPARQL is at /sparql.\n", 404)
        headers, is_folder = {"Cache-Control": "no-cache"}, found not in paths
        if is_folder and (link := turtle_link(files[found])):
            headers["Vary"] = "Accept"
            if negotiate(request.headers.get("accept", ""), _OFFERED) == _OFFERED[1]:
                found, is_folder = normpath(f"{dirname(found)}/{link}").lstrip("/"), False
                headers |= {"Content-Encoding": "gzip"} if found.endswith(".gz") else {}
        if is_folder and name and not name.endswith("/"):
            return RedirectResponse(f"./{quote(Path(name).name)}/", headers=headers)
        headers["ETag"] = tags[found]
        if tags[found] in request.headers.get("if-none-match", ""):
            return Response(None, 304, headers)
        name = found.removesuffix(".gz") if "Content-Encoding" in headers else found
        return Response(files[found], 200, headers, media_type(name))

    return Starlette(
        routes=[
            Route("/sparql", SparqlProtocol(engine).respond, methods=_METHODS),
            Route("/{name:path}", page, methods=_METHODS),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
            Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"]),
        ],
    )
