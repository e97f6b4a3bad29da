"""``query.html``: SPARQL in the browser, over the reports beside it."""

import io
import json
import zlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files

from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import ONTOLOGY, PATTERNS, PREFIXES, definition
from fourfold.reports.pages import render
from fourfold.reports.ready_questions import EVIDENCE, ready

PAGE, ENGINE, DATA = "query.html", "query-engine.js", "query-data.js"


def query_files(reports: Mapping[str, Report], packed: Mapping[str, bytes]) -> dict[str, bytes]:
    """The page and its two scripts, from the reports by folder and the ``packed`` graphs by IRI.

    A page that is opened from a file cannot read the Turtle beside it, so a script holds a copy.
    """
    graphs = [(None, deflate(definition(ONTOLOGY))), *packed.items()]
    static = files(__package__).joinpath("static")
    scripts = {
        ENGINE: static.joinpath("oxigraph.js").read_bytes(),
        DATA: _script(b"globalThis.graphs = [", graphs, b"];\n"),
    }
    questions, blanks = ready(reports.values())
    settings = {
        "questions": list(map(asdict, questions)),
        "blanks": {name: asdict(blank) for name, blank in blanks.items()},
        "evidence": EVIDENCE,
        "prefixes": PREFIXES,
        "patterns": PATTERNS,
        "folders": {report.iri: folder for folder, report in reports.items()},
        "sites": {report.iri: report.data_set.label for report in reports.values()},
        "global": next(iter(packed.keys() - {x.iri for x in reports.values()}), None),
        "worker": static.joinpath("query-worker.js").read_text("utf-8"),
        # The checksum keeps a browser from pairing a new page with the data of an old one.
        "scripts": [f"{name}?{sha256(x).hexdigest()[:12]}" for name, x in scripts.items()],
    }
    code = static.joinpath("query.js").read_text("utf-8")
    page = render(
        PAGE,
        reports=list(reports.values()),
        settings=settings,
        code=code,
        code_hash=b64encode(sha256(code.encode()).digest()).decode(),
    )
    return {PAGE: page, **scripts}


def with_graphs(website: Mapping[str, bytes], graphs: Mapping[str, bytes]) -> dict[str, bytes]:
    """A website's files, with some further Turtle for its page to query, by the name of a graph."""
    packed = ((x, deflate(y)) for x, y in graphs.items())
    more = _script(b"globalThis.graphs.push(", packed, b");\n")
    return {name: x + more if graphs and name == DATA else x for name, x in website.items()}


def _script(start: bytes, graphs: Iterable[tuple[str | None, bytes]], end: bytes) -> bytes:
    """A list of graphs within some code. It may be so large that it must not be copied."""
    (script := io.BytesIO()).write(start)
    for i, (iri, x) in enumerate(graphs):
        script.write(b", " * bool(i) + b'[%b, "%b"]' % (json.dumps(iri).encode(), b64encode(x)))
    script.write(end)
    return script.getvalue()


def deflate(turtle: bytes) -> bytes:
    """A graph, packed for the page's script."""
    return zlib.compress(turtle, 5)
