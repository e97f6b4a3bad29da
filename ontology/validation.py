"""Reports held against the SHACL shapes."""

from functools import cache
from typing import Any

import pyshacl
from pyoxigraph import RdfFormat, Store
from rdflib import SH, Graph

from fourfold.ontology.vocabulary import SHAPES, definition


@cache
def _shapes() -> Graph:
    return Graph().parse(data=definition(SHAPES), format="turtle")


def violations(turtle: bytes) -> list[str]:
    """What is wrong with a report, each with the node at fault."""
    store: Any = Store()  # pyshacl takes a store, though its annotations do not say so.
    store.bulk_load(turtle, RdfFormat.TURTLE)
    _, results, _ = pyshacl.validate(store, shacl_graph=_shapes(), inplace=True)
    return sorted(
        f"<{results.value(result, SH.focusNode)}>: {results.value(result, SH.resultMessage)}"
        for result in results.objects(None, SH.result)
    )
