"""Namespaces, and the Turtle files that define ours."""

import re
from functools import cache
from importlib.resources import files

from pyoxigraph import NamedNode

from fourfold.grammar.errors import FourfoldError

PREFIXES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "ff": "https://w3id.org/fourfold#",
    "oa": "http://www.w3.org/ns/oa#",
    "prov": "http://www.w3.org/ns/prov#",
    "qudt": "http://qudt.org/schema/qudt/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
SHARED = "https://w3id.org/fourfold/"
"""Where the IRIs of patterns and attributes start. They are the same at every site."""

PATTERNS, CEDENTS = f"{SHARED}pattern/", f"{SHARED}cedent/"
UNNAMED = f"{SHARED}data/"
"""Where the IRIs of publishers start who name none. What lies there is theirs, and not shared."""
FORMAT_VERSION = 1
"""Of reports. Every earlier version can still be read."""

ONTOLOGY, SHAPES = "fourfold.ttl", "shapes.ttl"


@cache
def term(name: str) -> NamedNode:
    """The IRI of a prefixed name, such as ``ff:Rule``."""
    prefix, local = name.split(":")
    return NamedNode(PREFIXES[prefix] + local)


def is_shared(iri: str) -> bool:
    """Whether every site may describe it, as it may a pattern or an attribute."""
    return iri.startswith(SHARED) and not iri.startswith(UNNAMED)


def publisher_iri(text: str) -> str:
    try:
        return NamedNode(text).value
    except ValueError:
        raise FourfoldError(
            "this is an IRI of yours, such as https://example.org/plant/."
        ) from None


def licence_iri(text: str) -> str:
    """A licence's IRI, from that or from its identifier in the SPDX License List."""
    try:
        is_spdx = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.+-]*", text)
        return NamedNode(f"https://spdx.org/licenses/{text}" if is_spdx else text).value
    except ValueError:
        raise FourfoldError(
            "this is a licence's address, or its SPDX identifier, such as CC-BY-4.0. "
            "Terms in your own words go into 'credit'."
        ) from None


def definition(name: str) -> bytes:
    """The ``ONTOLOGY`` or the ``SHAPES``: the core, followed by each miner's part."""
    folder = files(__package__).joinpath({ONTOLOGY: "terms", SHAPES: "shapes"}[name])
    parts = sorted(folder.iterdir(), key=lambda part: (part.name != "core.ttl", part.name))
    return b"\n".join(part.read_bytes() for part in parts if part.name.endswith(".ttl"))
