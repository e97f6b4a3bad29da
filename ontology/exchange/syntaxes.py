"""Reports in the syntaxes of RDF. Nothing that a document refers to is fetched."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pyoxigraph import NamedNode, Quad, RdfFormat, Triple, parse, serialize

from fourfold.grammar.errors import FourfoldError
from fourfold.ontology.records import Report
from fourfold.ontology.turtle import to_triples
from fourfold.ontology.vocabulary import PREFIXES, term

SYNTAXES = {
    "turtle": RdfFormat.TURTLE,
    "ntriples": RdfFormat.N_TRIPLES,
    "nquads": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "jsonld": RdfFormat.JSON_LD,
}


@dataclass(frozen=True)
class ReportGraph:
    """A report's triples, all of them, whether or not a record has a field for each."""

    name: NamedNode
    triples: Sequence[Triple]

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(NamedNode(report.iri), list(to_triples(report)))

    @cached_property
    def turtle(self) -> bytes:
        return serialize(self.triples, format=RdfFormat.TURTLE, prefixes=PREFIXES) or b""

    def without_lists(self) -> Self:
        """For a site that lacks the CSV files to which the report links."""
        link = term("ff:wholeList")
        return type(self)(self.name, [x for x in self.triples if x.predicate != link])


def read_graphs(data: bytes, syntax: str) -> list[ReportGraph]:
    """The reports of a document, one in each of its graphs."""
    graphs = defaultdict(list)
    try:
        for quad in parse(data.removeprefix(b"\xef\xbb\xbf"), SYNTAXES[syntax]):
            graphs[quad.graph_name].append(quad.triple)
    except SyntaxError as error:
        cause = f"this is not valid {SYNTAXES[syntax].name}: {error.msg}"
        if "remote context" in error.msg:
            cause = "its @context is kept elsewhere, and fourfold fetches none. Put it in the file."
        raise FourfoldError(cause) from None
    found, kind = [], (term("rdf:type"), term("ff:Report"))
    for triples in graphs.values():
        names = [x.subject for x in triples if (x.predicate, x.object) == kind]
        if not names or not isinstance(names[0], NamedNode):
            raise FourfoldError("this is RDF, but not a fourfold report.")
        found.append(ReportGraph(names[0], triples))
    if not found:
        raise FourfoldError("this file holds no triples.")
    return found


def write_graphs(graphs: Sequence[ReportGraph], syntax: str) -> bytes:
    """Each report is a named graph. In JSON-LD a lone report is the default graph instead,
    which is where most readers of JSON-LD look."""
    chosen = SYNTAXES[syntax]
    if len(graphs) > 1 and not chosen.supports_datasets:
        raise FourfoldError(
            f"{chosen.name} holds one report, and there are {len(graphs)}. Name one report's "
            "folder, or write .nq, .trig or .jsonld."
        )
    named = len(graphs) > 1 or syntax in ("nquads", "trig")
    quads = (
        Quad(x.subject, x.predicate, x.object, graph.name if named else None)
        for graph in graphs
        for x in graph.triples
    )
    return (serialize(quads, format=chosen, prefixes=PREFIXES) or b"").rstrip() + b"\n"
