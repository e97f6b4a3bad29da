"""The table of findings, of which the terminal, CSV, pages and triples are all views."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, Generic, Self, TypeVar

import numpy as np
import polars as pl

from fourfold.ontology.resources import (
    Property,
    Resource,
    in_order,
    per_class,
    properties,
    rounded,
    unchecked,
)
from fourfold.runtime.arrays import Codes, Flags

Row = TypeVar("Row", bound=Resource, covariant=True)

_SCALARS = {bool: pl.Boolean(), int: pl.Int64(), float: pl.Float64()}
_PLAIN = frozenset([type(None), str, *_SCALARS])


@per_class
def column_types(row_type: Any) -> dict[str, pl.DataType]:
    """The polars type of each column that a class of findings declares."""
    declared = properties(row_type).items()
    return {"iri": pl.String(), **{name: _dtype(x) for name, x in declared}}


def _dtype(column: Property) -> pl.DataType:
    kind = column.types[0]
    dtype = pl.Enum([x.value for x in kind]) if issubclass(kind, Enum) else _SCALARS.get(kind)
    return pl.List(dtype or pl.String) if column.many else dtype or pl.String()


@per_class
def _nulls(row_type: Any, name: str) -> pl.Series:
    return pl.Series(name, [None], column_types(row_type).get(name, pl.Null()))


@lru_cache(256)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """One copy of some names for all the tables that have them."""
    return names


@per_class
def _enum_members(kind: Any) -> dict[object, Enum] | None:
    """An enumeration's members by their values, or None for any other type."""
    return {x.value: x for x in kind} if issubclass(kind, Enum) else None


def _converter(column: Property, resources: Mapping[str, Resource]) -> Callable[[Any], Any] | None:
    lookup: Mapping[Any, Any] | None
    lookup = resources if column.is_reference else _enum_members(column.types[0])
    if column.many:
        return lambda cell: tuple(cell if lookup is None else map(lookup.get, cell)) if cell else ()
    return None if lookup is None else lookup.get


class FindingTable(Generic[Row]):
    """A polars frame with a row for each finding. No method changes it: each gives a new one.

    ``row_type`` declares the columns, each with its type and RDF property. A column of records,
    such as the pattern, holds their IRIs, and ``resources`` has the records. A declared column that
    the frame lacks is empty. Any further column is the site's own, and reaches no report.

    Most tables are short and wide, and a query costs polars time for each column. So rows are
    chosen on the few columns that decide it, and the others are touched only if they must change.
    """

    def __init__(
        self,
        row_type: type[Row],
        frame: pl.DataFrame | None = None,
        resources: Mapping[str, Resource] | None = None,
    ) -> None:
        types = column_types(row_type)
        frame = pl.DataFrame(schema=types) if frame is None else frame
        found = zip(frame.columns, frame.dtypes, strict=True)
        wrong = {x: types[x] for x, y in found if types.get(x, y) != y}
        self.row_type, self.resources = row_type, resources or {}
        self.frame = frame.cast(pl.Schema(wrong)) if wrong else frame

    @classmethod
    def of(cls, row_type: type[Row], rows: Iterable[Mapping[str, Any]]) -> Self:
        """The table of some rows, each given as its values by column."""
        rows = list(rows)
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [row.get(name) for row in rows] for name in names}
        blank = pl.DataFrame({"iri": [None] * len(rows)}, {"iri": pl.String})
        return cls(row_type, blank if rows else None).with_values(**columns)

    @classmethod
    def concat(cls, tables: Sequence[Self]) -> Self:
        """The rows of some tables of one kind, one table after the other."""
        frame = pl.concat([x.frame for x in tables], how="diagonal_relaxed")
        resources = {iri: x for table in reversed(tables) for iri, x in table.resources.items()}
        return cls(tables[0].row_type, frame, resources)

    def __len__(self) -> int:
        return self.frame.height

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, row: int) -> Row:
        """One finding as a record, without making those of the others."""
        values = dict.fromkeys(column_types(self.row_type)) | self.frame.row(row, named=True)
        for name, convert in self._converters.items():
            values[name] = convert(values[name])
        return unchecked(self.row_type, values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FindingTable):
            return NotImplemented
        return self.rows == other.rows

    def __repr__(self) -> str:
        return f"{self.row_type.__name__}: {self.frame}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.row_type, self.frame, self.resources)

    @cached_property
    def rows(self) -> list[Row]:
        """Each finding as a record."""
        names = list(column_types(self.row_type))
        rows = zip(*map(self.values, names), strict=True)
        return [unchecked(self.row_type, dict(zip(names, x, strict=False))) for x in rows]

    @cached_property
    def _names(self) -> frozenset[str]:
        return _shared(frozenset(self.frame.columns))

    def drop_cached_views(self) -> None:
        """Let go of the records and views that it keeps. They take more memory than its frame."""
        for name in ("rows", "ranked", "_converters"):
            vars(self).pop(name, None)

    @cached_property
    def _converters(self) -> dict[str, Callable[[Any], Any]]:
        """From a cell to its Python value, for each column in which the two differ."""
        found = {
            name: _converter(x, self.resources) for name, x in properties(self.row_type).items()
        }
        return {name: x for name, x in found.items() if x}

    def column(self, name: str) -> pl.Series:
        """A column of the frame. One that the frame lacks is all null."""
        if name in self._names:
            return self.frame.get_column(name)
        return _nulls(self.row_type, name).new_from_index(0, len(self))

    def values(self, name: str) -> list[Any]:
        """A column as Python values: records in place of IRIs, and members of enumerations."""
        cells, convert = self.column(name).to_list(), self._converters.get(name)
        return list(map(convert, cells)) if convert else cells

    def with_values(self, **columns: Iterable[Any]) -> Self:
        """The table with some columns set, which are given as ``values`` returns them."""
        resources, types, series = dict(self.resources), column_types(self.row_type), []

        def cell(value: Any) -> Any:
            if isinstance(value, Resource):
                resources[value.iri] = value
                return value.iri
            if isinstance(value, Enum):
                return value.value
            return list(map(cell, in_order(value))) if type(value) is tuple else value

        for name, values in columns.items():
            cells = [x if type(x) in _PLAIN else cell(x) for x in values]
            series.append(pl.Series(name, cells, types.get(name)))
        return self._with(self.frame.with_columns(series), resources)

    def with_columns(self, *expressions: pl.Expr | pl.Series, **named: Any) -> Self:
        return type(self)(
            self.row_type, self.frame.with_columns(*expressions, **named), self.resources
        )

    def filter(self, *conditions: pl.Expr | pl.Series | Flags, **values: Any) -> Self:
        """The rows in which all conditions are true, and the named columns have these values."""
        flags = np.ones(len(self), np.bool_)
        for own in (*conditions, *(pl.col(x) == y for x, y in values.items())):
            own = self.frame.select(own).to_series() if isinstance(own, pl.Expr) else own
            flags &= own if isinstance(own, np.ndarray) else own.cast(pl.Int8).to_numpy() == 1
        return self.take(np.flatnonzero(flags))

    def take(self, rows: Codes | Sequence[int] | slice) -> Self:
        """The rows at some positions, in that order."""
        if isinstance(rows, slice):
            return self._with(self.frame[rows])
        if np.array_equal(rows := np.asarray(rows, np.int64), np.arange(len(self))):
            return self
        return self._with(self.frame[rows] if len(rows) else self.frame.clear())

    def sort(self, *by: str | pl.Expr) -> Self:
        """The rows by rising values, with nulls last. Ties keep their order."""
        if len(self) < 2:
            return self
        return self._with(self.frame.sort(by, nulls_last=True, maintain_order=True))

    @cached_property
    def ranked(self) -> Self:
        """The site's own findings, without those that it only counted for other sites."""
        return self.filter(~self._is_unranked)

    @property
    def unranked(self) -> Self:
        """The findings that the site only counted, or of which it withholds all but the pattern."""
        return self.filter(self._is_unranked)

    @property
    def _is_unranked(self) -> Flags:
        return np.asarray(np.isnan(self.column("rank").to_numpy()))

    def references(self) -> list[str]:
        """The IRI of each record that a cell holds, once."""
        found: list[str] = []
        for column in (x for x in properties(self.row_type).values() if x.is_reference):
            cells = self.column(column.field).to_list()
            found += (x for cell in cells for x in cell or ()) if column.many else cells
        return list(filter(None, dict.fromkeys(found)))

    def published(self) -> Self:
        """The table as a report holds it: just the declared columns, rounded, by rank and IRI."""
        columns = {name: self.column(name) for name in column_types(self.row_type)}
        for name in (x.field for x in properties(self.row_type).values() if x.rounded):
            columns[name] = pl.Series(list(map(rounded, columns[name].to_list())), dtype=pl.Float64)
        for name in (x.field for x in properties(self.row_type).values() if x.many):
            if columns[name].has_nulls():
                columns[name] = columns[name].fill_null([])
        resources = {iri: self.resources[iri] for iri in self.references()}
        return self._with(pl.DataFrame(columns), resources).sort("rank", "iri")

    def _with(self, frame: pl.DataFrame, resources: Mapping[str, Resource] | None = None) -> Self:
        """The table of a frame whose types are right already. To check them is slow."""
        found = object.__new__(type(self))
        found.row_type, found.frame = self.row_type, frame
        found.resources = self.resources if resources is None else resources
        return found
