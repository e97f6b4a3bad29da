"""Reports held against the SHACL shapes.

pyshacl and rdflib are slow to import, so they come on first use.
"""

from functools import cache
from typing import Any

from pyoxigraph import RdfFormat, Store

from fourfold.ontology.vocabulary import SHAPES, definition


@cache
def _shapes() -> Any:
    from rdflib import Graph

    return Graph().parse(data=definition(SHAPES), format="turtle")


def violations(turtle: bytes) -> list[str]:
    """What is wrong with a report, each with the node at fault."""
    import pyshacl
    from rdflib import SH

    store: Any = Store()  # pyshacl takes a store, though its annotations do not say so.
    store.bulk_load(turtle, RdfFormat.TURTLE)
    _, results, _ = pyshacl.validate(store, shacl_graph=_shapes(), inplace=True)
    return sorted(
        f"<{results.value(result, SH.focusNode)}>: {results.value(result, SH.resultMessage)}"
        for result in results.objects(None, SH.result)
    )
