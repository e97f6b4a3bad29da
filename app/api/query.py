"""SPARQL over published reports."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pyoxigraph import RdfFormat, parse, serialize

from fourfold.api.inputs import flattened
from fourfold.api.listing import Listing
from fourfold.api.options import Editions, FetchTimeout, MaxSize, takes
from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.text import read_text
from fourfold.inputs.settings import Option
from fourfold.ontology.file_names import CATALOG_FILE, EDITIONS_FILE, GLOBAL_FILE, REPORT_FILE
from fourfold.ontology.iris import segment
from fourfold.ontology.rdf_files import SYNTAXES, read_rdf
from fourfold.ontology.vocabulary import PREFIXES, term
from fourfold.runtime.progress import log
from fourfold.web import fetch
from fourfold.web.harvest.endpoint import CUT_OFF
from fourfold.web.harvest.reports import Location, harvest
from fourfold.web.harvest.sources import endpoint_at
from fourfold.web.media_types import TRIPLES
from fourfold.web.sparql.engine import QueryLimits, QueryResult, ask, check, forward
from fourfold.web.sparql.syntax import default_graphs, is_update

Timeout = Annotated[float, Option("SECONDS", "Stop a query after so long.", float)]
Memory = Annotated[float, Option("MB", "Stop a query that takes more memory.", float)]
Services = Annotated[
    str | Iterable[str], Option("URL", "An address that SERVICE may call.", list[str])
]

_OWN_FILES = REPORT_FILE, GLOBAL_FILE, CATALOG_FILE, EDITIONS_FILE
_PUBLISHED = {term(x) for x in ("ff:Report", "ff:GlobalReport", "ff:Finding", "dcat:Catalog")}
"""A file with a thing of one of these classes is no ontology, and must be a valid source."""
_NUMBERS = {"integer", "decimal", "double", "float"}


class Solutions(Listing):
    """The answer to a query. ASK gives one row, and CONSTRUCT a row for each triple."""

    def __init__(self, answer: QueryResult) -> None:
        self.is_graph = answer.media_type == TRIPLES
        self._is_boolean = False
        if self.is_graph:
            self._triples = sorted(
                {x.triple for x in parse(answer.content, RdfFormat.TURTLE)}, key=str
            )
            rows = [[getattr(x, "value", str(x)) for x in triple] for triple in self._triples]
            self._frame = pl.DataFrame(
                rows, dict.fromkeys(["subject", "predicate", "object"], pl.String), orient="row"
            )
        elif "boolean" in (result := json.loads(answer.content)):
            self._frame = pl.DataFrame({"answer": [result["boolean"]]})
            self._is_boolean = True
        else:
            bindings = result["results"]["bindings"]
            self._frame = pl.DataFrame(
                [_column(x, [row.get(x) for row in bindings]) for x in result["head"]["vars"]]
            )

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def __bool__(self) -> bool:
        """The answer to ASK, and otherwise whether there is any result."""
        return bool(self._frame.item()) if self._is_boolean else bool(len(self))

    def to_turtle(self) -> str:
        if not self.is_graph:
            raise FourfoldError("only CONSTRUCT and DESCRIBE give triples. Ask for CSV or JSON.")
        return (
            serialize(self._triples, format=RdfFormat.TURTLE, prefixes=PREFIXES) or b""
        ).decode()

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        short = {iri: f"{prefix}:" for prefix, iri in PREFIXES.items()}
        return frame.with_columns(pl.col(pl.String).str.replace_many(short))


def _column(name: str, terms: list[dict[str, Any] | None]) -> pl.Series:
    texts = pl.Series(name, [x and str(x["value"]) for x in terms], pl.String)
    kinds = {x.get("datatype", "").removeprefix(PREFIXES["xsd"]) for x in terms if x}
    if kinds == {"boolean"}:
        return texts.is_in(["true", "1"])
    if kinds and kinds <= _NUMBERS:
        numbers = texts.cast(pl.Int64 if kinds == {"integer"} else pl.Float64, strict=False)
        return numbers if numbers.null_count() == texts.null_count() else texts
    return texts


def with_ontologies(sources: Iterable[Location]) -> tuple[list[Location], dict[str, bytes]]:
    """The sources of reports, and by the name of its graph the Turtle of each other RDF file.

    Only a file on this machine can be one, so that no report on the web turns into anything else.
    """
    reports, ontologies = [], dict[str, bytes]()
    for source in sources:
        path = Path("" if fetch.is_url(source) else source)
        is_rdf = path.suffix.lower() in SYNTAXES and path.name not in _OWN_FILES and path.is_file()
        triples = read_rdf(path) if is_rdf else []
        if triples and _PUBLISHED.isdisjoint(
            x.object for x in triples if x.predicate == term("rdf:type")
        ):
            name = f"urn:fourfold:ontology:{segment(path.name)}"
            turtle = serialize(triples, format=RdfFormat.N_TRIPLES) or b""
            ontologies[name] = ontologies.get(name, b"") + turtle
        else:
            reports.append(source)
    if ontologies and not reports:
        raise FourfoldError("the sources hold no report. Name some beside the ontology.")
    return reports, ontologies


@takes()
def query(
    sparql: str | os.PathLike[str],
    *sources: Location | Iterable[Location],
    timeout: Timeout = 60,
    memory: Memory = 2000,
    allow_service: Services = (),
    editions: Editions = False,
    fetch_timeout: FetchTimeout = fetch.FetchLimits.seconds,
    max_size: MaxSize = fetch.FetchLimits.megabytes,
) -> Solutions:
    """Ask one SPARQL query, given as text or as a file, of reports in folders, files or on the web.

    The default graph holds all reports, and each is also a named graph. The usual prefixes, ``ff:``
    among them, need no declaration. An endpoint that is the only source answers the query itself.
    A source that cannot be used is an error, since the answer would be wrong without it.
    A file of other RDF among the sources, such as your own ontology, is loaded beside the reports.
    Of each site it sees the latest edition, and with ``editions`` the earlier ones too.

    ``timeout`` (seconds) and ``memory`` (MB) limit the query, and ``fetch_timeout`` and
    ``max_size`` each file. ``SERVICE`` may call only the addresses in ``allow_service``.
    """
    named, ontologies = with_ontologies(flattened(sources))
    text = os.fspath(sparql)
    is_text = isinstance(sparql, str) and re.search(r"[{<]|(?i:^\s*(select|ask|describe)\s)", text)
    is_refused = isinstance(sparql, str) and is_update(text) and not re.search(r"/|\.\w+$", text)
    text = text if is_text or is_refused else read_text(Path(text))
    allowed = QueryLimits(timeout, memory, tuple(flattened([allow_service])))
    limits = fetch.FetchLimits(fetch_timeout, max_size)
    media_type = check(text, allowed)
    with at(fetch.public(named[0]) if named else ""):
        is_alone = len(set(named)) == 1 and not ontologies
        endpoint = endpoint_at(named[0], limits) if is_alone else None
        is_merged = endpoint and endpoint.is_merged()
        # A store may repeat the triples that several FROM graphs share.
        if endpoint and is_merged and len(default_graphs(text)) < 2:
            answer = forward(text, media_type, endpoint, allowed)
            try:
                return Solutions(answer)
            except (ValueError, SyntaxError, KeyError, TypeError, AttributeError):
                raise FourfoldError(CUT_OFF) from None
    graphs = harvest(named, limits, comparisons=True, editions=editions).whole().graphs()
    if endpoint and not is_merged:
        log.warning(
            "The endpoint's default graph is not the merge of its reports, so they were "
            "downloaded and the query runs here."
        )
    return Solutions(ask(text, graphs | ontologies, allowed))
