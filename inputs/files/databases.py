"""The answer of SQLite or PostgreSQL to a query. A connection can only read."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, NoRowsError, quoted_list, unknown
from fourfold.inputs.files.columns import Column, TextColumn, concatenate, from_polars, has_text
from fourfold.inputs.files.doubts import DoubtError, choices
from fourfold.inputs.files.records import Parsed, column_of
from fourfold.inputs.files.text import PIECE

SQLITE = "sqlite:///"
PASSWORD = "PGPASSWORD"
"""The variable from which PostgreSQL's own library takes the password."""

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
"""All that a query may do. A file that is open for reading could still attach and write others."""


class Query(NamedTuple):
    url: str
    query: str

    @classmethod
    def of(cls, keys: Mapping[str, object]) -> Self:
        """A user's query. No message repeats its address before that is known to hold no secret."""
        url, query = keys.get("url"), keys.get("query")
        if len(keys) != 2 or not (isinstance(url, str) and isinstance(query, str)):
            raise FourfoldError('a query is written { url = "sqlite:///plant.db", query = "…" }.')
        if url.startswith(SQLITE):
            return cls(url, query)
        if not re.match(r"postgres(ql)?://", url):
            raise FourfoldError(f"the url of a database starts with {SQLITE} or postgresql://.")
        try:
            options = parse_qs(urlsplit(url).query)
        except ValueError:
            raise FourfoldError("the url of the database is malformed.") from None
        if re.match(r"\w+://[^@]*:[^@]*@", url) or any("password" in x.lower() for x in options):
            raise FourfoldError(
                f"the url holds a password. Take it out, and set {PASSWORD} in the environment."
            )
        return cls(url, query)

    @property
    def file(self) -> Path | None:
        return Path(self.url.removeprefix(SQLITE)) if self.url.startswith(SQLITE) else None

    @property
    def origin(self) -> str:
        """The file or the name of the database. Its host and user stay out of all that is shown."""
        return str(self.file or unquote(urlsplit(self.url).path.strip("/")) or "the database")


def is_sqlite(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_query(query: Query, check: Callable[[int], None]) -> Parsed:
    """The rows of a query. ``check`` hears how many there are."""
    if query.file:
        with _sqlite(query.file) as connection:
            return _sqlite_rows(connection, query.query, check)
    frame = _postgresql_rows(query, check)
    return _parsed(frame.columns, [_typed(x) for x in frame])


def read_table(path: Path, name: str | None, check: Callable[[int], None]) -> Parsed:
    """The table or view of an SQLite file that is named, or its only table."""
    with _sqlite(path) as connection:
        listing = "SELECT name, type FROM sqlite_master WHERE name NOT LIKE 'sqlite^_%' ESCAPE '^'"
        kinds = {x: y for x, y in connection.execute(listing) if y in ("table", "view")}
        tables = [name] if name else [x for x in kinds if kinds[x] == "table"]
        if name and name not in kinds:
            raise unknown("table", name, kinds)
        if not tables:
            raise NoRowsError("the database has no table.")
        if tables[1:]:
            cause = (
                f"it has the tables {quoted_list(kinds)}. Name one, such as --sheet {tables[0]!r}."
            )
            raise DoubtError(cause, choices("sheet", kinds))
        return _sqlite_rows(
            connection, 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""')), check
        )


@contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_DENY * (action not in _READING)
            )
            yield connection
    except sqlite3.Error as error:
        cause = re.sub("not authorized|authorization denied", "a query may only read", str(error))
        raise FourfoldError(f"SQLite says: {cause}.") from None


def _sqlite_rows(
    connection: sqlite3.Connection, query: str, check: Callable[[int], None]
) -> Parsed:
    """In SQLite each cell has a type of its own, so a column may mix numbers and texts."""
    cursor, count = connection.execute(query), 0
    names = [x[0] for x in cursor.description or ()]
    parts: list[list[Column]] = []
    mixed = set[int]()
    while rows := cursor.fetchmany(PIECE // (8 * len(names) or 1) + 1):
        check(count := count + len(rows))
        parts.append(list(map(column_of, zip(*rows, strict=True))))
        mixed |= {
            i for i, x in enumerate(zip(*rows, strict=True)) if {int, float} & {*map(type, x)}
        }
    columns = enumerate(map(concatenate, zip(*parts, strict=True)))
    return _parsed(names, [x if i in mixed else _declared(x) for i, x in columns])


def _postgresql_rows(query: Query, check: Callable[[int], None]) -> pl.DataFrame:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise FourfoldError(
            "PostgreSQL needs an extra: pip install 'fourfold[databases]'."
        ) from None
    try:
        with dbapi.connect(query.url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(query.query)
            frame = pl.DataFrame(cursor.fetch_arrow())
    except (dbapi.Error, pl.exceptions.PolarsError) as error:
        cause = " ".join(re.split(r"\nLINE|\nQuery was|\. SQLSTATE", str(error))[0].split())
        cause = re.sub(r"^.*?\[libpq\] (Failed to [\w ]+: )?(ERROR: )?", "", cause).rstrip(".")
        cause = cause.replace(os.environ.get(PASSWORD) or "\0", "…")
        advice = f" The password is taken from {PASSWORD}." * ("password" in cause)
        raise FourfoldError(f"PostgreSQL says: {cause}.{advice}") from None
    check(len(frame))
    return frame


def _typed(series: pl.Series) -> Column:
    """The driver hands PostgreSQL's ``numeric`` over as text, under a type of its own."""
    if isinstance(series.dtype, pl.BaseExtension):
        series = series.ext.storage()
        if series.dtype == pl.String:
            return from_polars(series.cast(pl.Float64, strict=False))
    return _declared(from_polars(series)) if series.dtype == pl.String else from_polars(series)


def _declared(column: Column) -> Column:
    """Text is labels, even in figures. Only fractions show that numbers were stored as text."""
    if isinstance(column, TextColumn) and not has_text(column, r"^-?\d+\.\d+$"):
        return replace(column, declared=True)
    return column


def _parsed(names: list[str], columns: list[Column]) -> Parsed:
    if not columns or not len(columns[0]):
        raise NoRowsError("the query gives no rows.")
    return Parsed(names, columns, np.arange(1, len(columns[0]) + 1))
