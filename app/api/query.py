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
from fourfold.ontology.vocabulary import PREFIXES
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
            rows = [
                [getattr(term, "value", str(term)) for term in triple] for triple in self._triples
            ]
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
    texts = pl.Series(name, [term and str(term["value"]) for term in terms], pl.String)
    kinds = {term.get("datatype", "").removeprefix(PREFIXES["xsd"]) for term in terms if term}
    if kinds == {"boolean"}:
        return texts.is_in(["true", "1"])
    if kinds and kinds <= _NUMBERS:
        numbers = texts.cast(pl.Int64 if kinds == {"integer"} else pl.Float64, strict=False)
        return numbers if numbers.null_count() == texts.null_count() else texts
    return texts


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
    Of each site it sees the latest edition, and with ``editions`` the earlier ones too.

    ``timeout`` (seconds) and ``memory`` (MB) limit the query, and ``fetch_timeout`` and
    ``max_size`` each file. ``SERVICE`` may call only the addresses in ``allow_service``.
    """
    named = flattened(sources)
    text = os.fspath(sparql)
    is_text = isinstance(sparql, str) and re.search(r"[{<]|(?i:^\s*(select|ask|describe)\s)", text)
    is_refused = isinstance(sparql, str) and is_update(text) and not re.search(r"/|\.\w+$", text)
    text = text if is_text or is_refused else read_text(Path(text))
    allowed = QueryLimits(timeout, memory, tuple(flattened([allow_service])))
    limits = fetch.FetchLimits(fetch_timeout, max_size)
    media_type = check(text, allowed)
    with at(fetch.public(named[0]) if named else ""):
        endpoint = endpoint_at(named[0], limits) if len(set(named)) == 1 else None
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
    return Solutions(ask(text, graphs, allowed))
