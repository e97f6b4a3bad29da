"""The user's own RDF files, such as an ontology or a vocabulary, in any usual syntax."""

from pathlib import Path

from pyoxigraph import RdfFormat, Triple, parse

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.text import read_bytes

SYNTAXES = {
    **dict.fromkeys([".ttl", ".n3", ".owl"], RdfFormat.TURTLE),
    **dict.fromkeys([".rdf", ".xml"], RdfFormat.RDF_XML),
    ".nt": RdfFormat.N_TRIPLES,
    ".jsonld": RdfFormat.JSON_LD,
}
"""By extension. An .owl file is as often RDF/XML, which its first characters show."""


def read_rdf(path: Path) -> list[Triple]:
    """The triples of a file. Nothing that it imports is fetched."""
    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    is_xml = data.lstrip().startswith((b"<?xml", b"<!", b"<rdf:RDF"))
    form = RdfFormat.RDF_XML if is_xml else SYNTAXES.get(path.suffix.lower(), RdfFormat.TURTLE)
    with at(path):
        try:
            return [x.triple for x in parse(data, form, base_iri="https://site.invalid/terms")]
        except SyntaxError as error:
            raise FourfoldError(f"this is not valid {form.name}: {error.msg}") from None
