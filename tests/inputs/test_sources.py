"""Folders, globs, databases, and the files of statistical packages."""

import sqlite3
import sys
from contextlib import closing
from datetime import timedelta

import numpy as np
import polars as pl
import pyreadstat
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.logs.settings import LogSettings
from tests import postgres
from tests.inputs.forms import START, delimited, saved, unix
from tests.inputs.test_forms import table_of

HOURS = [START + timedelta(hours=i, seconds=i * i % 50) for i in range(120)]
"""Five days from 2 June."""


@pytest.fixture
def exports(tmp_path):
    """Three exports of two days or more. Each repeats the last half day of the one before."""
    for i, rows in enumerate([range(48), range(36, 96), range(84, 120)]):
        heat = [[n, HOURS[x], x + 0.5, "ab"[x % 2]] for n, x in enumerate(rows, 1)]
        saved(tmp_path, f"heat/day {i}.csv", delimited([["No", "time", "heat", "shift"], *heat]))
        alarms = [[HOURS[x], "abc"[x % 3]] for x in rows]
        saved(tmp_path, f"alarms/day {i}.csv", delimited([["time", "alarm"], *alarms]))
    saved(tmp_path, "heat/README.txt", "Simulated.")
    saved(tmp_path, "heat/day 3.csv", "")
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "/day*.csv"])
def test_files_that_overlap_count_once(pattern, exports):
    assert table_of(f"{exports}/heat{pattern}").numbers["heat"].tolist() == [
        x + 0.5 for x in range(120)
    ]
    study = fourfold.init(f"{exports}/alarms{pattern}", out=exports)
    assert f'log = "alarms{pattern}"' in study.read_text("utf-8")
    assert Study(study).sites()[0].log.times.tolist() == list(map(unix, HOURS))


def test_rows_without_a_time_may_be_alike_by_chance(tmp_path):
    for name in "ab":
        saved(tmp_path, f"{name}.csv", "k,x\n" + "p,1\nq,2\n" * 5)
    assert table_of(tmp_path).rows == 20


def test_a_window_of_dates(exports, command):
    keys = {
        "table": exports / "heat",
        "log": exports / "alarms",
        "dates": ["2024-06-03", "2024-06-04"],
    }
    (site,) = Study(keys).sites()
    assert site.table.numbers["heat"].tolist() == [x + 0.5 for x in range(24, 72)]
    assert site.log.times.tolist() == list(map(unix, HOURS[24:72]))
    local = LogSettings(dates=("2024-06-06", ""), timezone="Asia/Tokyo")
    assert len(read_log(exports / "alarms", local)) == 24
    for verb, folder in (("rules", "heat"), ("alarms", "alarms")):
        asked = command(verb, exports / folder, "--dates", "2025-01-01", "")
        assert "no row lies within the dates. The rows go from 2024-06-02 to" in asked.stderr
    assert "found no files" in command("rules", exports / "*.xlsx").stderr


ROWS = [(str(x), "abc"[i % 3], f"{101 + i % 12}", i + 0.25) for i, x in enumerate(HOURS)]
TABLE = "CREATE TABLE journal (time timestamp, alarm text, line text, heat numeric)"


@pytest.fixture(scope="module")
def postgresql():
    if not postgres.programs():
        pytest.skip("needs PostgreSQL's server")
    with postgres.server() as server:
        server.execute(f"{TABLE}; INSERT INTO journal VALUES {', '.join(map(str, ROWS))}")
        yield server.url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("PGPASSWORD", postgres.PASSWORD)
        return request.getfixturevalue("postgresql")
    with closing(sqlite3.connect(tmp_path / "plant.db")) as connection, connection:
        connection.execute(TABLE)
        connection.executemany("INSERT INTO journal VALUES (?, ?, ?, ?)", ROWS)
    return f"sqlite:///{tmp_path}/plant.db"


def test_a_query_gives_its_rows_with_their_types(url, tmp_path):
    table = table_of({"url": url, "query": "SELECT * FROM journal ORDER BY time;"})
    assert table.numbers["heat"].tolist() == [x[3] for x in ROWS]
    assert table.schema["line"].categories == tuple(map(str, range(101, 113)))
    assert table.times.tolist() == list(map(unix, HOURS))
    study = fourfold.init(url=url, query="SELECT time, alarm FROM journal", out=tmp_path / "sub")
    assert Study(study).sites()[0].log.counts.tolist() == [40, 40, 40]


def test_a_query_can_only_read(url, tmp_path):
    for query in (
        "DELETE FROM journal",
        "DELETE FROM journal RETURNING *",
        "WITH gone AS (DELETE FROM journal RETURNING *) SELECT * FROM gone",
        "COMMIT; DROP TABLE journal",
        f"VACUUM INTO '{tmp_path}/copy.db'",
    ):
        with pytest.raises(FourfoldError, match=r"(SQLite|PostgreSQL) says"):
            table_of({"url": url, "query": query})
    assert table_of({"url": url, "query": "SELECT alarm FROM journal"}).rows == 120
    assert not (tmp_path / "copy.db").exists()


def test_a_password_is_nowhere(postgresql, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PGPASSWORD", postgres.PASSWORD)
    query = "SELECT alarm, line FROM journal"
    fourfold.run(fourfold.init(url=postgresql, query=query, out=tmp_path), tmp_path / "site")
    written = b"".join(x.read_bytes() for x in tmp_path.rglob("*") if x.is_file())
    assert postgres.PASSWORD.encode() not in written + caplog.text.encode()
    monkeypatch.setenv("PGPASSWORD", "wr0ng")
    for url in (postgresql, postgresql.replace("@", ":wr0ng@"), f"{postgresql}&password=wr0ng"):
        with pytest.raises(FourfoldError, match="PGPASSWORD") as refused:
            Study({"table": {"url": url, "query": query}}).sites()
        assert "wr0ng" not in str(refused.value)


def test_which_table_of_a_file_is_meant_is_asked(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "plant.dat")) as connection, connection:
        connection.executescript(
            'CREATE TABLE a(x); CREATE TABLE "b""c"(x); INSERT INTO "b""c" VALUES (1), (\'Bad\'), (2)'
        )
    with pytest.raises(FourfoldError, match="--sheet 'a'"):
        table_of(path)
    assert table_of(path, sheet='b"c').frequencies("x").tolist() == [1, 1]


SURVEY = pl.DataFrame(
    {"grade": [2.0, 1, 3, 9] * 5, "age": [*np.arange(19) / 2, 98], "ward": ["01", "1"] * 10}
)


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_labels_and_codes_of_statistical_packages(suffix, tmp_path):
    path, words = tmp_path / f"survey.{suffix}", {"grade": {1: "calm", 2: "breezy", 3: "stormy"}}
    frame = SURVEY.with_columns(pl.col("grade").replace(9, None), pl.col("age").replace(98, None))
    labels = {"column_labels": ["Wind", "Age in years", ""]}
    if suffix == "sav":
        declared = {
            "missing_ranges": {"grade": [9], "age": [98]},
            "variable_measure": {"grade": "ordinal"},
        }
        pyreadstat.write_sav(SURVEY, path, variable_value_labels=words, **labels, **declared)
    elif suffix == "dta":
        pyreadstat.write_dta(frame, path, variable_value_labels=words, **labels)
    else:
        pyreadstat.write_xport(frame, path, **labels)
    table = table_of(path)
    grade, age, ward = table.schema
    assert (age.label, np.nanmax(table.numbers["age"]), ward.categories) == (
        "Age in years",
        9,
        ("01", "1"),
    )
    first = [grade.categories[x] if x >= 0 else None for x in table.codes["grade"][:4]]
    assert first == (
        ["2", "1", "3", None] if suffix == "xpt" else ["breezy", "calm", "stormy", None]
    )
    assert suffix != "sav" or (grade.ordered, grade.categories) == (
        True,
        ("calm", "breezy", "stormy"),
    )


def test_without_an_extra_the_message_names_it(tmp_path, monkeypatch):
    with pytest.raises(FourfoldError, match="cannot read this as a file of SAS"):
        table_of(saved(tmp_path, "t.sas7bdat", b"\0" * 50))
    for module in ("pyreadstat", "adbc_driver_postgresql"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FourfoldError, match=r"a file of Stata.*fourfold\[statistics\]"):
        table_of(saved(tmp_path, "t.dta", b""))
    with pytest.raises(FourfoldError, match=r"PostgreSQL needs.*fourfold\[databases\]"):
        table_of({"url": f"postgresql:///none?host={tmp_path}", "query": "SELECT 1"})
