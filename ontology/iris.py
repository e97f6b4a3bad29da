"""The IRIs that all sites share. A pattern's is a hash of its text."""

import re
from hashlib import sha256
from urllib.parse import quote

from fourfold.ontology.vocabulary import CEDENTS, PATTERNS, SHARED, UNNAMED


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


def part_iri(report: str, path: str) -> str:
    """The IRI of a part of a report. As a fragment, it is fetched with the report's own."""
    return f"{report}{'/' if '#' in report else '#'}{path}"


def web_root(publisher: str | None) -> str | None:
    """Where a publisher's website is served, if its IRI is the address of a folder."""
    if not publisher or not re.fullmatch(r"(?i)https?://[^#?]*[^#?:]", publisher):
        return None
    return None if publisher.startswith(UNNAMED) else publisher.removesuffix("/") + "/"
