"""From a folder, file or address to the Turtle documents that it offers."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
from pyoxigraph import RdfFormat, Store, parse

from fourfold.grammar.errors import FourfoldError, at
from fourfold.kb.sites.validate import is_web_page, read_triples
from fourfold.ontology.vocabulary import CATALOG_FILE, GLOBAL_FILE, PREFIXES, REPORT_FILE, term
from fourfold.web import fetch
from fourfold.web.fetch import FetchLimits, StatusError
from fourfold.web.harvest.endpoint import Endpoint

MOST_REPORTS = 10_000
"""In one catalogue or endpoint."""

_LISTED = """SELECT ?file (MIN(?from) AS ?source) {
    ?report dcat:distribution ?distribution . ?distribution dcat:downloadURL ?file
    OPTIONAL { ?report dcterms:source ?from FILTER isIRI(?from) }
    MINUS { ?distribution dcat:mediaType ?type FILTER (!STRENDS(STR(?type), "text/turtle")) }
    FILTER isIRI(?file) } GROUP BY ?file ORDER BY ?file"""


@dataclass(frozen=True)
class Offer:
    """A document that a source has, not yet read."""

    read: Callable[[], bytes | None]
    """None if it was only looked for, and is not there."""
    part: str = ""
    """Its place within the source, for messages."""
    origin: str | None = None
    """The server that it is on, or None on this machine."""
    page: str | None = None
    copy_of: str | None = None
    """Where a catalogue says that it took its copy from."""
    file: Path | None = None


def offers(source: str | os.PathLike[str], limits: FetchLimits, comparisons: bool) -> list[Offer]:
    if not fetch.is_url(source):
        found = list(_local(local_path(source), limits))
    elif isinstance(there := _locate(fetch.address(str(source)), limits), Endpoint):
        found = list(_stored(there, comparisons))
    else:
        found = list(_published(there, limits))
    if len(found) > MOST_REPORTS:
        raise FourfoldError(f"it lists more than {MOST_REPORTS:,} reports.")
    return [x for x in found if comparisons or PurePosixPath(x.part).name != GLOBAL_FILE]


def local_path(source: str | os.PathLike[str]) -> Path:
    name = os.fspath(source)
    if name.startswith("file:///"):
        return Path(url2pathname(urlsplit(name).path))
    if not name or "\0" in name or re.match(r"\w{2,}://", name):
        raise FourfoldError("a source is a folder, a file, or an http or https address.")
    return Path(name)


def endpoint_at(source: object, limits: FetchLimits) -> Endpoint | None:
    """The endpoint that a source names, if it is one."""
    found = _locate(fetch.address(str(source)), limits) if fetch.is_url(source) else None
    return found if isinstance(found, Endpoint) else None


def _catalogue(turtle: bytes, base: str) -> dict[str, str | None] | None:
    """The files that a catalogue lists, each with where it was copied from. None for a report."""
    kinds = {term(x) for x in ("dcat:Catalog", "ff:Report", "ff:GlobalReport")}
    with suppress(SyntaxError, MemoryError, ValueError):
        triples = parse(turtle, RdfFormat.TURTLE, base_iri=base)
        if next((x.object for x in triples if x.object in kinds), None) != term("dcat:Catalog"):
            return None
    store = Store()
    store.extend(read_triples(turtle, base))
    rows = store.query(_LISTED, prefixes=PREFIXES)
    listed = {file.value: source and source.value for file, source in rows}  # type: ignore[union-attr]
    if not listed:
        raise FourfoldError("the catalogue lists no report.")
    return {file: x if fetch.is_url(x) else None for file, x in listed.items()}


def _read(path: Path, limits: FetchLimits) -> bytes:
    try:
        if not path.is_file():
            raise FourfoldError("this is no file." if path.exists() else "there is no such file.")
        limits.check_size(path.stat().st_size)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = bytearray()
            while chunk := file.read(2**20):
                content += chunk
                limits.check_size(len(content))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise FourfoldError(f"cannot read this file: {cause}.") from None
    return _unmarked(bytes(content))


def _unmarked(content: bytes) -> bytes:
    """Without the byte order mark that some editors add, and that Turtle does not allow."""
    return content.removeprefix(b"\xef\xbb\xbf")


def _refuse(reason: str) -> bytes:
    raise FourfoldError(reason)


def _local(path: Path, limits: FetchLimits) -> Iterator[Offer]:
    if not path.exists():
        raise FourfoldError("there is no such folder or file.")
    if path.name == "index.html":
        path = path.parent
    folder = Path(os.path.realpath(path if path.is_dir() else path.parent))

    def inside(file: Path, copy_of: str | None = None) -> Offer:
        if not Path(os.path.realpath(file)).is_relative_to(folder):
            return Offer(partial(_refuse, "it points outside its folder, which is not followed."))
        part = Path(os.path.relpath(file, folder)).as_posix()
        return Offer(partial(_read, file, limits), part, copy_of=copy_of, file=file)

    listed = None
    if not path.is_dir():
        content = _read(path, limits)
        if (listed := _catalogue(content, (folder / path.name).as_uri())) is None:
            yield Offer(lambda: content, file=path)
            return
    elif (catalog := folder / CATALOG_FILE).exists():
        with at(CATALOG_FILE):
            if (listed := _catalogue(inside(catalog).read() or b"", catalog.as_uri())) is None:
                raise FourfoldError("this is not a catalogue.")
    else:
        files = [*folder.glob(REPORT_FILE), *sorted(folder.glob(f"*/{REPORT_FILE}"))]
        if not files:
            raise FourfoldError(
                f"there is no {CATALOG_FILE} or {REPORT_FILE} here. 'fourfold run' writes them."
            )
        yield from map(inside, files)
    for link, copy_of in (listed or {}).items():
        if link.startswith("file:///") and "%00" not in link:
            yield inside(local_path(link), copy_of)
        else:
            reason = f"it points to {fetch.public(link)[:200]}, which is not followed."
            yield Offer(partial(_refuse, f"{reason} If you trust that address, name it yourself."))
    if (comparison := folder / GLOBAL_FILE).exists() and comparison.as_uri() not in (listed or {}):
        yield inside(comparison)


def _if_there(url: httpx.URL, limits: FetchLimits) -> fetch.Reply | None:
    """Static hosts say 'not found' in many ways: 404, 403, or their front page."""
    try:
        reply = fetch.download(url, limits)
    except StatusError as error:
        if error.status in (400, 403, 404, 405, 406, 410):
            return None
        raise
    return None if is_web_page(reply.content) else reply


def _locate(url: httpx.URL, limits: FetchLimits) -> Endpoint | fetch.Reply:
    """What is at an address: an endpoint, a catalogue or a report."""
    name, endpoint = url.path.rstrip("/").rpartition("/")[2].lower(), Endpoint(url, limits)
    if name.endswith(".ttl"):
        return fetch.download(url, limits)
    is_likely = name in ("sparql", "query")
    if is_likely and endpoint.answers():
        return endpoint
    path = url.raw_path.partition(b"?")[0]
    folder = url if name.endswith(".html") else url.copy_with(raw_path=path.rstrip(b"/") + b"/")
    for file in (CATALOG_FILE, REPORT_FILE):
        if reply := _if_there(folder.join(file), limits):
            return reply
    if not is_likely and endpoint.answers():
        return endpoint
    raise FourfoldError(
        f"there is no {CATALOG_FILE}, {REPORT_FILE} or SPARQL endpoint at this address, "
        "or the server does not let us read it."
    )


def _stored(endpoint: Endpoint, comparisons: bool) -> Iterator[Offer]:
    graphs = endpoint.graphs("ff:Report")
    if not graphs:
        raise FourfoldError("this endpoint holds no report. 'fourfold push' uploads them.")
    for graph in graphs + (endpoint.graphs("ff:GlobalReport") if comparisons else []):
        yield Offer(partial(endpoint.turtle, graph), str(graph), fetch.origin(endpoint.url))


def _published(reply: fetch.Reply, limits: FetchLimits) -> Iterator[Offer]:
    def page(file: httpx.URL) -> str:
        is_beside = file.path.endswith(f"/{REPORT_FILE}")
        return fetch.public(file.join("index.html") if is_beside else file.copy_with(query=None))

    def read(link: str) -> bytes:
        return _unmarked(fetch.download(fetch.follow(base, link), limits).content)

    def comparison() -> bytes | None:
        found = _if_there(base.join(GLOBAL_FILE), limits)
        return _unmarked(found.content) if found else None

    base, origin, content = reply.url, fetch.origin(reply.url), _unmarked(reply.content)
    if (listed := _catalogue(content, fetch.public(base))) is None:
        yield Offer(lambda: content, "", origin, page(base))
        return
    folder = fetch.public(base.join("."))
    for link, copy_of in listed.items():
        try:
            file = fetch.follow(base, link)
        except FourfoldError as error:
            yield Offer(partial(_refuse, str(error)))
        else:
            yield Offer(partial(read, link), link.removeprefix(folder), origin, page(file), copy_of)
    if folder + GLOBAL_FILE not in listed:
        yield Offer(comparison, GLOBAL_FILE, origin)
