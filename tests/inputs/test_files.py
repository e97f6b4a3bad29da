"""Files as people save them, and files that are no data at all."""

import gzip
import io
import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

import fourfold
from fourfold.api.inputs import read_knowledge
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files import dates, sheets
from fourfold.inputs.files import text as text_files
from fourfold.inputs.files.columns import as_texts, from_strings
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.files.times import read_times
from fourfold.inputs.logs.reader import read_log
from tests.inputs.test_tables import CLEAN, FRAME, HEADER, ROWS, content, saved, table_of


def cells(sheet):
    texts = {name: as_texts(column) for name, column in sheet.columns.items()}
    return {name: np.array([*x.texts, None])[x.codes].tolist() for name, x in texts.items()}


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
            if name == "hidden":
                sheet.hide()
    return file.getvalue()


def below_header(row):
    return CLEAN.replace("\n", f"\n{row}\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        below_header(",°C,pcs,"),
        below_header("[-],[K],[-],[-]"),
        below_header(",-,-,"),
        "Place,Readings,,\n" + CLEAN,
        "Place,Process,Batch,Result\n" + CLEAN,
        FRAME[:30].write_csv() + FRAME[30:].write_csv(),
        FRAME.with_row_index(offset=1).write_csv().removeprefix("index,"),
        CLEAN.replace('"a""b"', 'a"b'),
    ],
    ids=["units", "bracketed", "dashes", "groups", "two rows", "joined", "from R", "inches"],
)
def test_what_is_no_data_is_not_read_as_data(text, tmp_path):
    assert content(table_of(saved(tmp_path, text))) == content(table_of(FRAME))


@pytest.mark.parametrize("names", [["heat"], ["line"], ["line", "heat"], ["line", "ok"]])
@pytest.mark.parametrize("above", ["", "Report\n\n", "Report\nExported;today\n\n", "# Plant 4\n"])
def test_narrow_tables(names, above, tmp_path):
    frame = FRAME.select(names).drop_nulls()
    text = above + frame.write_csv(separator=";", decimal_comma=True)
    assert content(table_of(saved(tmp_path, text))) == content(table_of(frame))


@pytest.mark.parametrize("first", ["m,,", "f,unknown,unknown", "x,-,-", "other,NA,NA"])
def test_an_odd_first_row_is_still_data(first, tmp_path):
    rows = "".join(f"{'mf'[i % 2]},{i % 3},{i % 4}\n" for i in range(30))
    sheet = read_sheet(saved(tmp_path, f"sex,a,b\n{first}\n{rows}"))
    assert (list(sheet.columns), len(sheet)) == (["sex", "a", "b"], 31)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",In,,Out,\nk,t,p,t,p\n1,2,3,4,5\n", ["k", "In t", "In p", "Out t", "Out p"]),
        ("land,2019,2020\nx,1.5,2\ny,3.5,4\n", ["land", "2019", "2020"]),
        ("x,2019,1\ny,2020,2\n", ["column_1", "column_2", "column_3"]),
    ],
)
def test_headers(text, names, tmp_path):
    assert list(read_sheet(saved(tmp_path, text)).columns) == names


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        ("1.250 950 2,5", [1250, 950, 2.5]),
        ("1.250 1.250.000", [1250, 1250000]),
        ("1,250 1,250,000", [1250, 1250000]),
        ("1,250 1.250,75", [1.25, 1250.75]),
        ("1.250 0.125", [1.25, 0.125]),
        ("1 2 3 4 5 6 7 8 9 (1.5) 2.5-", [*range(1, 10), -1.5, -2.5]),
        ("1.250 950", "the point in '1.250' may mark decimals or thousands"),
        ("1.250 2.500", "the point in '1.250' may mark decimals or thousands"),
    ],
)
def test_thousands_are_known_or_asked_for(spelt, expected, tmp_path):
    path = saved(tmp_path, "k;x\n" + "".join(f"a;{x}\n" for x in spelt.split()))
    if isinstance(expected, str):
        with pytest.raises(FourfoldError, match=f"line 2, column 'x': {expected}"):
            table_of(path)
        assert table_of(path, x={"decimal": ","}).numbers["x"][0] == 1250
    else:
        assert table_of(path).numbers["x"].tolist() == expected


@pytest.mark.parametrize("form", ["%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%-d %b %Y"])
def test_dates_are_in_the_order_of_time_and_many_are_left_out(form):
    days = pl.date_range(pl.date(2023, 12, 25), pl.date(2024, 1, 20), eager=True)
    frame = pl.DataFrame({"day": pl.concat([days] * 4).dt.to_string(form)})
    assert table_of(frame).left_out == {"day": "it holds times"}
    attribute = table_of(frame, day={"type": "label"}).schema["day"]
    assert (attribute.ordered, attribute.categories) == (True, tuple(map(str, days)))


def test_dates_that_leave_the_order_open_are_given_none():
    assert (
        not table_of(pl.DataFrame({"day": ["01/02/2024", "02/01/2024"] * 3})).schema["day"].ordered
    )


def test_rows_in_another_order_give_the_same_rules(tmp_path):
    rng = np.random.default_rng(0)
    pay = rng.choice(10**5, 400, replace=False)
    frame = pl.DataFrame(
        {"no": rng.permutation(400) * 7, "site row": np.arange(400) % 250, "pay": pay}
    ).with_columns(rich=pay + rng.normal(0, 10**4, 400) > 60_000)
    found = [
        fourfold.rules(saved(tmp_path, x.write_csv())).to_csv()
        for x in (frame, frame.sort("pay"), frame.sort("no"), frame.reverse())
    ]
    assert "pay(" in found[0]
    assert len(set(found)) == 1


def test_blocks_do_not_show(tmp_path, monkeypatch):
    text = CLEAN.replace("Köln, Süd", "Köln,\nSüd")
    monkeypatch.setattr(sheets, "_PIECE", 90)
    whole = pl.read_csv(text.encode(), infer_schema=False).to_dict(as_series=False)
    assert cells(read_sheet(saved(tmp_path, text))) == whole
    with pytest.raises(FourfoldError, match="line 82 has 2 cells"):
        read_sheet(saved(tmp_path, text + "x,1\n"))


def test_a_stray_quote_in_one_block_of_several(tmp_path, monkeypatch):
    rows = [(f"k{i}", '5" pipe' if i == 45 else f"p{i % 3}", str(i % 5)) for i in range(80)]
    monkeypatch.setattr(sheets, "_PIECE", 300)
    sheet = read_sheet(saved(tmp_path, "\n".join(map(",".join, [("k", "part", "n"), *rows]))))
    assert list(zip(*cells(sheet).values(), strict=True)) == rows


def test_a_long_column_that_hardly_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_PIECE", 60_000)
    x = [None if i % 97 == 0 else f"k{i * 31 % 15_000}" for i in range(20_000)]
    sheet = read_sheet(saved(tmp_path, pl.DataFrame({"x": x, "k": "a"}).write_csv()))
    assert cells(sheet)["x"] == x
    assert len(sheet.columns["x"].texts) == len(set(x)) - 1


def test_texts_in_order():
    x = [None, None, *(f"k{i * 4 // 5:05}" for i in range(12_000))]
    found = from_strings(pl.Series(x))
    assert found.texts.to_list() == sorted(set(x[2:]))
    assert np.array([*found.texts, None])[found.codes].tolist() == x


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_piece_may_end_anywhere(tmp_path, encoding, end):
    lines = ["温度,x", "", "ポンプ,1", "弁,2"]
    path = saved(tmp_path, end.join(lines).encode(encoding))
    for size in range(1, 12):
        pieces = list(text_files.text_pieces(path, encoding.removesuffix("-sig"), size))
        assert "".join(pieces) == "\n".join(lines)
        assert all(x.endswith("\n") for x in pieces[:-1])


def test_letters_that_come_after_the_examined_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_EXAMINED", 100)
    monkeypatch.setattr(sheets, "_PIECE", 64)
    content = "k,x\n" + "a,1\n" * 200 + "Köln,2\n"
    assert cells(read_sheet(saved(tmp_path, content.encode())))["k"][-1] == "Köln"
    with pytest.raises(FourfoldError, match=r"table.csv: line 202: .* Give its --encoding"):
        read_sheet(saved(tmp_path, content.encode("cp1252")))


def test_texts_that_share_a_part_of_their_hash_stay_apart(monkeypatch):
    x = [None if i % 97 == 0 else f"k{i * 31 % 9000}" for i in range(12_000)]
    whole = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda series: whole(series) % 5000 * 2**20)
    found = from_strings(pl.Series(x))
    assert found.texts.to_list() == list(dict.fromkeys(filter(None, x)))
    assert np.array([*found.texts, None])[found.codes].tolist() == x


@pytest.mark.parametrize(
    ("form", "late"),
    [
        ("{:.4f}", ""),
        ("{:.4f}", "Bad"),
        ("{:.4f}", "<0.5"),
        ("{:.4f}", "inf"),
        ("{:.4f}", "nan"),
        ("{:.4f}", "12.5 mm"),
        ("{:.4f}", " 12.5 "),
        ("{:.4f}", '"12,5"'),
        ("{:.4f}", "1e30"),
        ("{:.0f}", "12.5"),
        ("{:.3f}", "950"),
        ("{:.0f}", "1.250"),
        ("{:.0f}", "007"),
        ("{:.0f}", "12345678901234567890"),
        ('"{:,.2f}"', ""),
    ],
)
def test_numbers_in_many_blocks_read_as_in_one(tmp_path, monkeypatch, form, late):
    numbers = np.random.default_rng(0).uniform(1, 999 if "3" in form else 90_000, 4000)
    rows = [f"{form.format(x)},{'1.250' if i % 2 else 950}" for i, x in enumerate(numbers)]
    path = saved(tmp_path, "\n".join(["x,y", *rows, f"{late},950"]))

    def read():
        try:
            return content(table_of(path))
        except FourfoldError as error:
            return str(error)

    whole = read()
    monkeypatch.setattr(sheets, "_PIECE", 20_000)
    assert read() == whole


@pytest.mark.parametrize(
    "form",
    ["%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S.%f %p", "%d-%b-%Y %H:%M:%S,%f +0200", "%FT%T.%fZ"],
)
def test_many_times_are_read_by_the_hour(monkeypatch, form):
    monkeypatch.setattr(dates, "MANY_ROWS", 10)
    ticks = np.random.default_rng(0).integers(0, 20 * 86400 * 10**6, 3000) + 17 * 10**14
    ticks -= 0 if "%f" in form else ticks % 10**6
    ticks[::7] -= ticks[::7] % 10**6
    moments = (datetime(1970, 1, 1) + timedelta(microseconds=int(x)) for x in ticks)
    texts = pl.Series([x.strftime(form).replace(".000000", "") for x in moments])
    found = read_times([from_strings(texts)])
    offset = 7200 * 10**6 * ("+" in form)
    assert (found.ticks * (10**6 // found.per_unit) == ticks - offset).all()


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([["Line report"], [], HEADER, [None, "°C", "pcs"], *ROWS]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(tmp_path / "t.xls")
    packed = saved(tmp_path, gzip.compress((tmp_path / "t.xls").read_bytes()), "t.xls.gz")
    for path in (tmp_path / "t.xls", packed):
        assert content(table_of(path)) == content(table_of(FRAME))


def test_a_word_in_a_sheet_does_not_round_the_numbers_around_it(tmp_path):
    numbers = [1.5e-12, 2.5e-10, 0.1234567890123, 7]
    data = workbook(Data=[["x", "code"], *([x, "01"] for x in numbers), ["n/a", "0"]])
    table = table_of(saved(tmp_path, data, "t.xlsx"))
    assert table.numbers["x"][:4].tolist() == numbers
    assert table.schema["code"].categories == ("0", "01")


def test_which_of_two_tables_is_meant_is_asked(tmp_path):
    path = saved(tmp_path, workbook(May=[HEADER, *ROWS[:12]], June=[HEADER, *ROWS]), "t.xlsx")
    with pytest.raises(FourfoldError, match="'May', 'June' each hold a table"):
        read_sheet(path)
    assert len(read_sheet(path, "May")) == 12
    data = workbook(Data=[HEADER, *ROWS], Key=[[x, "meaning"] for x in HEADER], hidden=ROWS * 2)
    assert len(read_sheet(saved(tmp_path, data, "t.xlsx"))) == 60


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.zip", b"PK", "unpack this first"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot read this file"),
        ("t.xls", b"<html><table>", "Save it again as .xlsx or .csv"),
        ("t.csv", b"a,b\nx,1,5\ny,2,5\n", "the header has 2 names, but the rows have 3 cells"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(name, data, message, tmp_path):
    with pytest.raises(FourfoldError, match=re.escape(message)):
        read_sheet(saved(tmp_path, data, name))


def pieces(*words):
    return st.lists(st.sampled_from(words), max_size=30).map(lambda x: "".join(x).encode())


def damaged(data):
    cuts = st.tuples(st.integers(0, len(data)), st.integers(0, 9), st.binary(max_size=9))
    return cuts.map(lambda x: data[: x[0]] + x[2] + data[x[0] + x[1] :])


def parquet():
    FRAME.write_parquet(file := io.BytesIO())
    return file.getvalue()


def table(path):
    table_of(path)


def study(path):
    saved(path.parent, CLEAN, "t.csv")
    Study(path).sites()


ANY = st.binary(max_size=80) | st.builds(
    str.encode, st.text(max_size=80), st.sampled_from(["utf-8", "utf-16"])
)
CSV = pieces(*',,,;\t\n\n\n"" .-#\0', "a", "b", "1", "1.250", "2019", "kg", "Total", "1e999", "²")
LOG = pieces(*",,\n\n -:.T", "a", "5", "1e30", "2024-02-29", "31/12/99", "23:59", "+25", "OFF")
KEYS = ["sheet", "header", "split", "weight", "knowledge", "log", "sites.a.table", "questions.q"]
KEYS += [f"attributes.heat.{x}" for x in ("cuts", "bins", "order", "missing", "low", "against")]
KEYS += [f"questions.q.{x}" for x in ("kind", "target", "quantifier", "antecedent", "best")]
VALUES = [
    "1",
    "nan",
    "-1e308",
    "[]",
    "[[1]]",
    "{}",
    "''",
    "'ok'",
    '"\\u0000"',
    "true",
    "2024-01-01",
]
STUDY = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=2).map(
    lambda x: "\n".join(["table = 't.csv'", *(f"{k} = {v}" for k, v in x.items())]).encode()
)
ITEMS = pieces(*'()"&|!#\n ,', "x", "++", "=>", "~>", "Fr>=", "1e999", "0", " by ", " where ", ">")
READERS = {
    "table.csv": (table, ANY | CSV | damaged(CLEAN[:400].encode())),
    "table.csv.gz": (table, damaged(gzip.compress(CLEAN.encode(), mtime=0))),
    "table.xlsx": (table, damaged(workbook(Data=[HEADER, *ROWS[:5]]))),
    "table.parquet": (table, damaged(parquet())),
    "log.csv": (read_log, ANY | CSV | LOG.map(b"time,event\n".__add__)),
    "study.toml": (study, ANY | STUDY),
    "knowledge.txt": (read_knowledge, ANY | ITEMS),
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=80)
@given(st.data())
def test_any_bytes_give_a_result_or_our_own_error(tmp_path_factory, name, data):
    read, contents = READERS[name]
    with suppress(FourfoldError):
        read(saved(tmp_path_factory.getbasetemp(), data.draw(contents), name))


def test_a_quoted_cell_of_many_lines_may_span_two_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_PIECE", 4000)
    rows = ["1,plain\n"] * 490 + ['2,"' + "x\n" * 1500 + '"\n'] + ["3,plain\n"] * 10
    (tmp_path / "t.csv").write_text("n,text\n" + "".join(rows))
    assert len(sheets.read_sheet(tmp_path / "t.csv")) == len(rows)
