"""The IRIs that all sites share. A pattern's is a hash of its text."""

from hashlib import sha256
from urllib.parse import quote

from fourfold.ontology.vocabulary import CEDENTS, PATTERNS, SHARED


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:24]


def pattern_iri(text: str) -> str:
    return PATTERNS + digest(text)


def cedent_iri(text: str) -> str:
    return CEDENTS + digest(text)


def attribute_iri(name: str) -> str:
    return f"{SHARED}attribute/{segment(name)}"


def segment(name: str) -> str:
    """A name as one step of an IRI's path, whatever it contains."""
    return quote(name, safe="") if name.strip(".") else "%2E" * len(name) + "_"
