"""The limits on data, and the page that states all limits."""

import gzip
import io
import re
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import polars as pl
import pytest
import xlsxwriter

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files import sheets
from fourfold.inputs.files import text as text_files
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.tables.pool import Pool
from tests.inputs.test_tables import CLEAN, FRAME, saved, table_of

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
STATED = {name: x for x, name in re.findall(r"\| ([\d,]+) \|.*\| `([\w.]+)` \|", PAGE)}
SOURCE = ("app", "grammar", "inputs", "kb", "miners", "ontology", "reports", "runtime", "web")
NO_LIMITS = {"miners.rules.cubes.MAX_CELLS"}  # It chooses between two ways to the same rules.


def test_the_page_states_each_limit_as_it_is():
    assert {name: f"{resolve_name(f'fourfold.{name}'):,}" for name in STATED} == STATED
    constants = {
        ".".join([*path.relative_to(ROOT).with_suffix("").parts, name]).removeprefix("app.")
        for folder in SOURCE
        for path in (ROOT / folder).rglob("*.py")
        for name in re.findall(r"^(MAX_\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert constants - STATED.keys() == NO_LIMITS, "add a row to docs/limits.md"


def test_a_file_that_is_too_large_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", len(CLEAN.encode()))
    assert len(read_sheet(saved(tmp_path, CLEAN))) == 60
    longer = (CLEAN + "\n").encode()
    for path in (saved(tmp_path, longer), saved(tmp_path, gzip.compress(longer), "t.gz")):
        with pytest.raises(FourfoldError, match=f"{path.name}: it holds more than the limit"):
            read_sheet(path)


def test_a_small_file_that_unpacks_to_gigabytes(tmp_path):
    path = saved(tmp_path, gzip.compress(b"0" * 10**7) * 40 + b"never reached", "t.csv.gz")
    with pytest.raises(FourfoldError, match="unpacks to more than 250 times"):
        read_sheet(path)


def test_a_workbook_that_would_not_fit_in_memory(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(FourfoldError, match="reaches to the cell XFD1048576"):
        read_sheet(tmp_path / "t.xlsx")
    monkeypatch.setattr(text_files, "_LARGE", 10**5)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    with pytest.raises(FourfoldError, match="unpacks to more than"):
        read_sheet(saved(tmp_path, data.getvalue(), "t.xlsx"))


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_LINES", 59)
    FRAME.write_parquet(tmp_path / "t.parquet")
    for source in (FRAME, saved(tmp_path, CLEAN), tmp_path / "t.parquet"):
        with pytest.raises(FourfoldError, match="60 rows, and the limit is 59"):
            read_sheet(source)


def test_too_many_columns(tmp_path):
    with pytest.raises(FourfoldError, match="20,001 columns, and the limit is 20,000"):
        read_sheet(saved(tmp_path, ("x," * 20_000 + "x\n") * 2))


def test_too_many_categories_sites_or_classes():
    frame = pl.DataFrame({"x": [f"p{i}" for i in range(1001)] * 3, "y": 1})
    assert table_of(frame).left_out == {"x": "it has 1,001 categories, and the limit is 1,000"}
    with pytest.raises(FourfoldError, match="'x' cannot be used: it has 1,001 categories"):
        fourfold.check(frame, "x(p1) => y(1)")
    with pytest.raises(FourfoldError, match="more than 1,000 sites"):
        Pool([read_sheet(frame)]).sites("x")
    log = pl.DataFrame({"time": range(20_001), "event": [f"e{i}" for i in range(20_001)]})
    with pytest.raises(FourfoldError, match="20,001 classes"):
        read_log(log)
