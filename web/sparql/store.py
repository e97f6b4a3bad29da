"""Published reports in a store. The store is a cache: the Turtle files are the truth."""

from collections.abc import Mapping

from pyoxigraph import NamedNode, RdfFormat, Store

from fourfold.ontology.vocabulary import ONTOLOGY, definition


def load(graphs: Mapping[str, bytes], named: bool = True) -> Store:
    """A store with all reports and the ontology in its default graph, and a graph for each report.

    A pattern occurs in many reports, and must still count as one in the default graph. Oxigraph's
    union of graphs would repeat it.
    """
    store = Store()
    store.load(definition(ONTOLOGY), RdfFormat.TURTLE)
    for iri, turtle in graphs.items():
        store.load(turtle, RdfFormat.TURTLE)
        if named:
            store.load(turtle, RdfFormat.TURTLE, to_graph=NamedNode(iri))
    return store
