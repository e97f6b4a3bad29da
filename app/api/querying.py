"""SPARQL over published reports."""

import json
import os
import re
from pathlib import Path
from typing import Any

import polars as pl
from pyoxigraph import RdfFormat, parse, serialize

from fourfold.api.listing import Listing
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.sparql import ask
from fourfold.kb.store import report_files
from fourfold.miners.data.files import read_text
from fourfold.ontology.vocabulary import PREFIXES

_NUMBERS = {"integer", "decimal", "double", "float"}


class Solutions(Listing):
    """The answer to a query. ASK gives one row, and CONSTRUCT a row for each triple."""

    def __init__(self, answer: bytes) -> None:
        self.is_graph = not answer.startswith(b"{")
        if self.is_graph:
            self._triples = sorted((x.triple for x in parse(answer, RdfFormat.N_TRIPLES)), key=str)
            rows = [
                [getattr(term, "value", str(term)) for term in triple] for triple in self._triples
            ]
            self._frame = pl.DataFrame(
                rows, dict.fromkeys(["subject", "predicate", "object"], pl.String), orient="row"
            )
        elif "boolean" in (result := json.loads(answer)):
            self._frame = pl.DataFrame({"answer": [result["boolean"]]})
        else:
            bindings = result["results"]["bindings"]
            self._frame = pl.DataFrame(
                [_column(x, [row.get(x) for row in bindings]) for x in result["head"]["vars"]]
            )

    def to_polars(self) -> pl.DataFrame:
        return self._frame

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
        return texts == "true"
    if kinds and kinds <= _NUMBERS:
        numbers = texts.cast(pl.Int64 if kinds == {"integer"} else pl.Float64, strict=False)
        return numbers if numbers.null_count() == texts.null_count() else texts
    return texts


def query(
    sparql: str | os.PathLike[str], *sources: str | os.PathLike[str], timeout: float | None = None
) -> Solutions:
    """Ask one SPARQL query, given as text or as a file, of the reports in folders or files.

    The default graph holds all reports, and each is also a named graph. The usual prefixes, ``ff:``
    among them, need no declaration. ``timeout`` is in seconds.
    """
    text = os.fspath(sparql)
    is_text = isinstance(sparql, str) and re.search(r"[{<]|(?i:^\s*(select|ask|describe)\s)", text)
    return Solutions(
        ask(text if is_text else read_text(Path(text)), report_files(sources), timeout)
    )
