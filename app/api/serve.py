"""A web server for reports: their pages, and a read-only SPARQL endpoint."""

import json
import os
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated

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
from fourfold.api.query import Memory, Services, Timeout
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.settings import Option
from fourfold.reports.folder import MANIFEST, content
from fourfold.runtime.progress import log
from fourfold.web import fetch
from fourfold.web.harvest.reports import Location, harvest
from fourfold.web.harvest.sources import local_path
from fourfold.web.sparql.engine import Engine, QueryLimits
from fourfold.web.sparql.protocol import SparqlProtocol
from fourfold.web.sparql.query_worker import NO_UPDATES

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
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

    The sources are read once, at the start. The limits are those of ``query``. ``allow_origin``
    names other web sites whose scripts may read the answers, and ``allow_host`` the names under
    which a proxy passes requests on.
    """
    named = flattened(sources)
    allowed = QueryLimits(timeout, memory, tuple(flattened([allow_service])))
    with bind(host, port) as listener:
        found = harvest(
            named, fetch.FetchLimits(fetch_timeout, max_size), comparisons=True, editions=editions
        ).whole()
        made = (written_files(named[0]) if len(named) == 1 else None) or harvested_website(
            found
        ).files
        files = {name: content(x) for name, x in made.items()}
        address, port = listener.getsockname()[:2]
        name, hosts = f"[{address}]" if ":" in address else address, tuple(flattened([allow_host]))
        # Any web page could otherwise read a server on loopback, by pointing its own name at it.
        is_private = ip_address(address).is_loopback
        hosts = ("localhost", name, host, *hosts) if is_private or hosts else ("*",)
        with Engine(found.graphs(), allowed) as engine:
            application = _application(engine, files, hosts, tuple(flattened([allow_origin])))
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


def _application(
    engine: Engine, files: Mapping[str, bytes], hosts: tuple[str, ...], origins: tuple[str, ...]
) -> Starlette:
    tags = {name: f'"{sha256(x).hexdigest()[:32]}"' for name, x in files.items()}

    async def page(request: Request) -> Response:
        name = request.path_params["name"]
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse(f"{NO_UPDATES}.\n", 405, {"Allow": "GET, HEAD"})
        if f"{name}/index.html" in files:
            return RedirectResponse(f"./{Path(name).name}/")
        name += "index.html" * (not name or name.endswith("/"))
        if name not in files:
            return PlainTextResponse("there is no such page. SPARQL is at /sparql.\n", 404)
        headers = {"ETag": tags[name], "Cache-Control": "no-cache"}
        if tags[name] in request.headers.get("if-none-match", ""):
            return Response(None, 304, headers)
        return Response(files[name], 200, headers, media_type(name))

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
