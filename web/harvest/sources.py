"""The Turtle documents in a source: a folder, a file, a URL or a SPARQL endpoint."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
from pyoxigraph import RdfFormat, Store, parse

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.text import PIECE, byte_pieces
from fourfold.kb.sites.validate import is_web_page, read_triples
from fourfold.ontology.editions import archived_among
from fourfold.ontology.file_names import (
    ARCHIVE,
    CATALOG_FILE,
    EDITIONS_FILE,
    GLOBAL_FILE,
    REPORT_FILE,
    file_names,
)
from fourfold.ontology.vocabulary import PREFIXES, term
from fourfold.web import fetch
from fourfold.web.fetch import FetchLimits, StatusError
from fourfold.web.harvest.endpoint import Endpoint

MAX_REPORTS = 10_000
"""In one catalogue or endpoint. Each costs a request, and the list is untrusted."""

_GZIP = b"\x1f\x8b"
_ABSENT = 400, 403, 404, 405, 406, 410

_LISTED_FILES = """SELECT ?file (MIN(?from) AS ?source) (MIN(STR(?report)) AS ?iri) {
    ?report dcat:distribution ?distribution . ?distribution dcat:downloadURL ?file
    OPTIONAL { ?report dcterms:source ?from FILTER isIRI(?from) }
    MINUS { ?distribution dcat:mediaType ?type FILTER (!STRENDS(STR(?type), "text/turtle")) }
    FILTER isIRI(?file) } GROUP BY ?file ORDER BY ?file"""


@dataclass(frozen=True)
class Document:
    """A Turtle document in a source, not yet read."""

    read: Callable[[], bytes | None]
    """Returns the content, or None if the document is optional and missing."""
    part: str = ""
    """Its path or graph name within the source, for messages."""
    origin: str | None = None
    """The server that it is on, or None on this machine."""
    page: str | None = None
    """The URL of its HTML page."""
    copy_of: str | None = None
    """Where a catalogue says that it took its copy from."""
    file: Path | None = None
    iri: str | None = None
    """What a catalogue says that it holds."""


class _Entry(NamedTuple):
    """What a catalogue says of a file."""

    copy_of: str | None = None
    iri: str | None = None


def list_documents(
    source: str | os.PathLike[str], limits: FetchLimits, comparisons: bool, editions: bool
) -> list[Document]:
    """The documents in a source: with ``editions`` those too. An endpoint may skip comparisons."""
    if not fetch.is_url(source):
        found = list(_local_documents(path := local_path(source), limits))
        found += _local_editions(path if path.is_dir() else path.parent, limits) if editions else ()
    elif isinstance(there := _locate(fetch.address(str(source)), limits), Endpoint):
        found = list(_endpoint_documents(there, comparisons, editions))
    else:
        found = list(_remote_documents(there, limits))
        if editions and (reply := _download_if_exists(there.url.join(EDITIONS_FILE), limits)):
            found += _remote_documents(reply, limits)
    if len(found) > MAX_REPORTS:
        raise FourfoldError(f"it lists more than {MAX_REPORTS:,} reports.")
    return found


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


def _parse_catalogue(turtle: bytes, base: str) -> dict[str, _Entry] | None:
    """The files that a catalogue lists. It is None for a report."""
    kinds = {term(x) for x in ("dcat:Catalog", "ff:Report", "ff:GlobalReport")}
    with suppress(SyntaxError, MemoryError, ValueError):
        triples = parse(turtle, RdfFormat.TURTLE, base_iri=base)
        if next((x.object for x in triples if x.object in kinds), None) != term("dcat:Catalog"):
            return None
    store = Store()
    store.extend(read_triples(turtle, base))
    rows = store.query(_LISTED_FILES, prefixes=PREFIXES)
    listed = [[x and x.value for x in row] for row in rows]  # type: ignore[union-attr]
    if not listed:
        raise FourfoldError("the catalogue lists no report.")
    return {file: _Entry(x if fetch.is_url(x) else None, iri) for file, x, iri in listed}


def _read_file(path: Path, limits: FetchLimits) -> bytes:
    if not path.is_file():
        raise FourfoldError("this is no file." if path.exists() else "there is no such file.")
    content = bytearray()
    for piece in byte_pieces(path, PIECE):
        content += piece
        limits.check_size(len(content))
    return _strip_bom(bytes(content))


def _unpacked(content: bytes, limits: FetchLimits) -> bytes:
    """An earlier edition, which a website keeps compressed."""
    try:
        with gzip.open(io.BytesIO(content)) as file:
            limits.check_size(len(found := file.read(int(limits.megabytes * 1e6) + 1)))
    except (OSError, EOFError, zlib.error):
        raise FourfoldError("this compressed file is damaged.") from None
    return found


def _strip_bom(content: bytes) -> bytes:
    """The content without a byte order mark, which some editors add and Turtle does not allow."""
    return content.removeprefix(b"\xef\xbb\xbf")


def _refused(reason: str) -> Document:
    """A document that raises when it is read."""

    def read() -> bytes:
        raise FourfoldError(reason)

    return Document(read)


def _local_documents(path: Path, limits: FetchLimits) -> Iterator[Document]:
    if not path.exists():
        raise FourfoldError("there is no such folder or file.")
    if path.name == "index.html":
        path = path.parent
    folder = Path(os.path.realpath(path if path.is_dir() else path.parent))

    def in_folder(file: Path, entry: _Entry | None = None) -> Document:
        if not Path(os.path.realpath(file)).is_relative_to(folder):
            return _refused("it points outside its folder, which is not followed.")
        part = Path(os.path.relpath(file, folder)).as_posix()
        copy_of, iri = entry or _Entry()
        return Document(partial(_read_file, file, limits), part, None, None, copy_of, file, iri)

    listed = None
    if not path.is_dir():
        content = _read_file(path, limits)
        if (listed := _parse_catalogue(content, (folder / path.name).as_uri())) is None:
            yield Document(lambda: content, file=path)
            return
    elif (catalog := folder / CATALOG_FILE).exists():
        with at(CATALOG_FILE):
            listed = _parse_catalogue(in_folder(catalog).read() or b"", catalog.as_uri())
            if listed is None:
                raise FourfoldError("this is not a catalogue.")
    else:
        files = [*folder.glob(REPORT_FILE), *sorted(folder.glob(f"*/{REPORT_FILE}"))]
        if not files:
            raise FourfoldError(
                f"there is no {CATALOG_FILE} or {REPORT_FILE} here. 'fourfold run' writes them."
            )
        yield from map(in_folder, files)
    for link, entry in (listed or {}).items():
        if link.startswith("file:///") and "%00" not in link:
            yield in_folder(local_path(link), entry)
        else:
            reason = f"it points to {fetch.public(link)[:200]}, which is not followed."
            yield _refused(f"{reason} If you trust that address, name it yourself.")
    if (comparison := folder / GLOBAL_FILE).exists() and comparison.as_uri() not in (listed or {}):
        yield in_folder(comparison)


def _local_editions(folder: Path, limits: FetchLimits) -> Iterator[Document]:
    """The earlier editions in a website's folder, or in that of one site."""
    if (folder / EDITIONS_FILE).exists():
        yield from _local_documents(folder / EDITIONS_FILE, limits)
    for file in sorted(folder.glob(f"{ARCHIVE}/*/{REPORT_FILE}.gz")):
        yield from _local_documents(file, limits)


def _download_if_exists(url: httpx.URL, limits: FetchLimits) -> fetch.Reply | None:
    """The file, or None if it is missing. Static hosts say so by 404, 403 or their front page."""
    try:
        reply = fetch.download(url, limits)
    except StatusError as error:
        if error.status in _ABSENT:
            return None
        raise
    return None if is_web_page(reply.content) else reply


def _locate(url: httpx.URL, limits: FetchLimits) -> Endpoint | fetch.Reply:
    """The endpoint at a URL, or else the downloaded catalogue or report."""
    name, endpoint = url.path.rstrip("/").rpartition("/")[2].lower(), Endpoint(url, limits)
    if name.endswith(".ttl"):
        return fetch.download(url, limits)
    is_likely = name in ("sparql", "query")
    if is_likely and endpoint.exists():
        return endpoint
    path = url.raw_path.partition(b"?")[0]
    folder = url if name.endswith(".html") else url.copy_with(raw_path=path.rstrip(b"/") + b"/")
    for file in (CATALOG_FILE, REPORT_FILE):
        if reply := _download_if_exists(folder.join(file), limits):
            return reply
    if not is_likely and endpoint.exists():
        return endpoint
    if reply := _dereferenced(url, limits):
        return reply
    raise FourfoldError(
        f"there is no {CATALOG_FILE}, {REPORT_FILE} or SPARQL endpoint at this address, "
        "or the server does not let us read it."
    )


def _dereferenced(url: httpx.URL, limits: FetchLimits) -> fetch.Reply | None:
    """The triples of a report's IRI: the answer itself, or what the page there links to.

    A website of version 0.1.0 has no such page, but a folder that is named after the site.
    """
    try:
        reply = fetch.download(url, limits)
    except StatusError as error:
        if error.status not in _ABSENT:
            raise
        name = url.path.rpartition("/")[2]
        return _download_if_exists(url.join(f"{file_names([name])[name]}/{REPORT_FILE}"), limits)
    if not is_web_page(reply.content):
        return reply
    # A host may give its front page for any address, whose link to the catalogue is no answer.
    link = turtle_link(reply.content)
    if not link or link.endswith(CATALOG_FILE):
        return None
    return fetch.download(fetch.resolve_link(reply.url, link), limits)


def turtle_link(page: bytes) -> str | None:
    """Where one of our pages says that its triples are."""
    found = re.search(rb'<link rel="alternate" type="text/turtle" href="([!#-~]+)">', page)
    return found[1].decode() if found else None


def _endpoint_documents(
    endpoint: Endpoint, comparisons: bool, editions: bool
) -> Iterator[Document]:
    graphs = endpoint.graphs("ff:Report")
    if not graphs:
        raise FourfoldError("this endpoint holds no report. 'fourfold push' uploads them.")
    earlier = set() if editions else archived_among({x.value for x in graphs})
    graphs = [x for x in graphs if x.value not in earlier]
    for graph in graphs + (endpoint.graphs("ff:GlobalReport") if comparisons else []):
        yield Document(partial(endpoint.turtle, graph), str(graph), fetch.origin(endpoint.url))


def _remote_documents(reply: fetch.Reply, limits: FetchLimits) -> Iterator[Document]:
    def page(file: httpx.URL) -> str:
        is_beside = file.path.endswith(f"/{REPORT_FILE}")
        return fetch.public(file.join("index.html") if is_beside else file.copy_with(query=None))

    def read(link: str) -> bytes:
        return plain(fetch.download(fetch.resolve_link(base, link), limits).content)

    def plain(content: bytes) -> bytes:
        return _strip_bom(_unpacked(content, limits) if content.startswith(_GZIP) else content)

    def comparison() -> bytes | None:
        found = _download_if_exists(base.join(GLOBAL_FILE), limits)
        return _strip_bom(found.content) if found else None

    base, origin, content = reply.url, fetch.origin(reply.url), plain(reply.content)
    if (listed := _parse_catalogue(content, fetch.public(base))) is None:
        yield Document(lambda: content, "", origin, page(base))
        return
    folder = fetch.public(base.join("."))
    for link, (copy_of, iri) in listed.items():
        try:
            file = fetch.resolve_link(base, link)
        except FourfoldError as error:
            yield _refused(str(error))
        else:
            part = link.removeprefix(folder)
            yield Document(partial(read, link), part, origin, page(file), copy_of, iri=iri)
    if folder + GLOBAL_FILE not in listed:
        yield Document(comparison, GLOBAL_FILE, origin)
