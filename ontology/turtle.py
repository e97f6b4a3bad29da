"""Records and their tables of findings to Turtle. The same records give the same bytes.

The text is put together here, a column at a time, since a term object for each value would cost
ten times as much.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from enum import Enum
from functools import lru_cache
from math import isfinite
from typing import Any

import polars as pl
from pyoxigraph import Literal, RdfFormat, Triple, parse

from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import INDIVIDUALS
from fourfold.ontology.resources import Iri, Property, Resource, per_class, properties
from fourfold.ontology.vocabulary import CEDENTS, PATTERNS, PREFIXES, SHARED

_HEAD = "".join(
    f"@prefix {name}: <{iri}> .\n"
    for name, iri in (PREFIXES | {"pattern": PATTERNS, "cedent": CEDENTS}).items()
).encode()
_HASHED = re.compile(rf"^<{re.escape(SHARED)}(pattern|cedent)/([0-9a-f]+)>$")
_FEW_ROWS = 150
"""A shorter table is quicker to write a record at a time."""
_PLAIN = 1e-4, 1e15
"""The range in which polars and Python write a number with the same digits."""

_quoted = json.JSONEncoder(ensure_ascii=False).encode  # JSON's escapes are all Turtle's too.

Table = FindingTable[Any]


class TurtleWriter:
    """Writes several documents. A record that one shares with the last is not spelt out again."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Resource, bytes, dict[str, Resource], list[Table]]] = {}

    def write(self, root: Resource) -> bytes:
        """The Turtle of a record and of all that it refers to."""
        (out := io.BytesIO()).write(_HEAD)
        seen, waiting = set[str](), {root.iri: root}
        earlier, self._blocks = self._blocks, {}
        while waiting:
            seen.update(waiting)
            found: dict[str, Resource] = {}
            for record in waiting.values():
                block = earlier.get(id(record)) or (record, *_record_text(record))
                _, text, records, tables = self._blocks[id(record)] = block
                out.write(text)
                found |= records
                for table in tables:
                    _write_table(table, out)
                    found |= {iri: table.resources[iri] for iri in table.references()}
            waiting = {iri: x for iri, x in found.items() if iri not in seen}
        return out.getvalue()


def to_turtle(root: Resource) -> bytes:
    return TurtleWriter().write(root)


def to_triples(root: Resource) -> Iterator[Triple]:
    return (quad.triple for quad in parse(to_turtle(root), RdfFormat.TURTLE))


def _record_text(record: Resource) -> tuple[bytes, dict[str, Resource], list[Table]]:
    """A record's own statements, and the records and tables that it refers to."""
    lines = [f"{_name(record.iri)} a {', '.join(record.rdf_types)}"]
    records, tables = dict[str, Resource](), list[Table]()
    for field, predicate, many, spell, is_reference, is_table in _spellings(type(record)):
        if (value := getattr(record, field)) is not None:
            values = value if many else (value,)
            if is_reference:
                for x in values:
                    records[x.iri] = x
            elif is_table:
                tables += values
            if text := ", ".join(filter(None, map(spell, values))) if many else spell(value):
                lines.append(f"{predicate} {text}")
    return (" ;\n\t".join(lines) + " .\n").encode(), records, tables


@per_class
def _spellings(kind: Any) -> list[tuple[str, str, bool, Callable[[Any], str], bool, bool]]:
    return [
        (x.field, x.predicate, x.many, _speller(x), x.is_reference, bool(x.row_type))
        for x in properties(kind).values()
    ]


def _speller(column: Property) -> Callable[[Any], str]:
    """The function from a value of a property to its term."""
    kind = column.types[0]
    if column.row_type:
        return lambda table: ", ".join(map(_name, table.column("iri").to_list()))
    if column.is_reference:
        return lambda record: _often_named(record.iri)
    if issubclass(kind, Enum):
        return lambda member: INDIVIDUALS[kind(member)]
    spellers: dict[type, Callable[[Any], str]] = {
        bool: lambda x: "true" if x else "false",
        int: str,
        float: _double,
        datetime: '"{:%Y-%m-%dT%H:%M:%SZ}"^^xsd:dateTime'.format,
        Iri: _name,
        str: _quoted,
    }
    return spellers[kind]


def _write_table(table: Table, out: io.BytesIO) -> None:
    if len(table) < _FEW_ROWS:
        out.writelines(_record_text(table[i])[0] for i in range(len(table)))
        return
    lines = [_names(pl.col("iri")) + f" a {', '.join(table.row_type.rdf_types)}"]
    for column in properties(table.row_type).values():
        if (cells := table.column(column.field)).null_count() < len(table):
            lines.append(f"{column.predicate} " + _terms(cells, column))
    rows = pl.concat_str(lines, separator=" ;\n\t", ignore_nulls=True) + " ."
    table.frame.select(rows).write_csv(out, include_header=False, quote_style="never")


def _terms(cells: pl.Series, column: Property) -> pl.Expr:
    """The terms in each cell of a column, or null where it has none."""
    own, kind = pl.element() if column.many else pl.col(column.field), column.types[0]
    if column.is_reference or kind is Iri:
        terms = _names(own)
    elif kind in (int, bool):
        terms = own.cast(pl.String)
    else:
        distinct = (cells.explode() if column.many else cells).drop_nulls().unique()
        if kind is float:  # Where polars writes the digits that Python does, it is left to polars.
            distinct = distinct.filter(~distinct.abs().is_between(*_PLAIN))
        plain = own.cast(pl.String) + "e0" if kind is float else None
        spelt = pl.Series(list(map(_speller(column), distinct)), dtype=pl.String)
        terms = own.replace_strict(distinct, spelt, default=plain)
    if not column.many:
        return terms
    return pl.col(column.field).list.eval(terms).list.join(", ").replace("", None)


def _name(iri: str) -> str:
    found = _HASHED.match(name := f"<{iri}>")
    return f"{found[1]}:{found[2]}" if found else name


_often_named = lru_cache(2**12)(_name)


def _names(iris: pl.Expr) -> pl.Expr:
    return ("<" + iris + ">").str.replace(_HASHED.pattern, "$1:$2")


def _double(value: float) -> str:
    if not isfinite(value):
        return str(Literal(value))
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"
