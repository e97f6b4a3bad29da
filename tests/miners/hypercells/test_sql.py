import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest

import fourfold

NAMES = ['a"b', "select", "x'); --", "Žilina / Košice", " two  spaces\n", "?", "%s", "[x]", "a.b"]
LABELS = ["<script>", "=1+1", 'a"b', "x'); --", "Žilina / Košice", "a\\", " two  spaces", "?;\n$1"]


def connections(table, name="data"):
    quote = lambda x: '"' + x.replace('"', '""') + '"'  # noqa: E731
    kinds = {pl.String: "TEXT", pl.Float64: "DOUBLE", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN"}
    columns = ", ".join(f"{quote(x)} {kinds[kind]}" for x, kind in table.schema.items())
    lite, duck = sqlite3.connect(":memory:"), duckdb.connect()
    for connection in (lite, duck):
        connection.execute(f"CREATE TABLE {quote(name)} ({columns})")
    lite.executemany(
        f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * table.width)})", table.rows()
    )
    lists = ", ".join(["unnest(?)"] * table.width)
    duck.execute(f"INSERT INTO {quote(name)} SELECT {lists}", [x.to_list() for x in table])
    return lite, duck


def assert_exact(table, name="data", **options):
    found = fourfold.patterns(table, **options)
    numbered = table.with_columns(position=np.arange(len(table)))
    assert len(found)
    for connection in connections(numbered, name):
        for i, (query, x) in enumerate(zip(found.queries(name), found, strict=True)):
            rows = sorted(row[-1] for row in connection.execute(query).fetchall())
            assert rows == found.rows(i).tolist(), query
            assert len(rows) == x["observed"]
        connection.close()


@pytest.mark.parametrize("model", ["dependency", "concentration"])
@pytest.mark.parametrize("start", [0, 3, 6])
def test_any_name_and_label(start, model):
    random = np.random.default_rng(start)
    kind = random.integers(0, len(LABELS), 600)
    columns = [[LABELS[i] for i in kind], kind / 3 + random.normal(0, 0.2, 600), kind > 3]
    assert_exact(
        pl.DataFrame(dict(zip(NAMES[start:], columns, strict=False))), NAMES[start], model=model
    )


def test_spellings_gaps_and_codes_for_missing():
    random = np.random.default_rng(0)
    high = random.random(600) < 0.5
    values = (random.normal(size=600) + 3 * high) * 1e-7
    values[:40], values[40:80], values[80:120] = -999, 999, np.nan
    table = pl.DataFrame(
        {
            "x": values,
            "state": np.where(high, random.choice(["Open", "open ", "OPEN"], 600), "shut"),
            "third": high / 3 + random.integers(0, 2, 600) / 7,
            "code": high + random.integers(0, 2, 600),
        }
    )
    settings = {"x": {"missing": [-999, 999]}, "code": {"type": "label"}}
    assert_exact(table, attributes=settings)


def test_a_query_without_the_target_finds_unlabelled_rows():
    table = pl.DataFrame({"x": [0, 1] * 50, "y": ["p", "q"] * 45 + [None] * 10})
    found = fourfold.patterns(table, target="y").filter(pattern="x(1) ∧ y(q)")
    assert found.to_sql("t") == """SELECT * FROM "t" WHERE "x" = 1 AND "y" = 'q';\n"""
    assert found.queries("t", with_target=False) == ['SELECT * FROM "t" WHERE "x" = 1;']
