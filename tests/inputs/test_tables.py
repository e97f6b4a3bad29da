import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import fourfold
from fourfold.api.inputs import read_attributes
from fourfold.grammar.attributes import Scale
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Bounds, Literal
from fourfold.inputs.files.columns import from_pandas
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.tables.pool import Pool
from fourfold.inputs.tables.table import TRUE, UNKNOWN

HEADER = ["line", "heat", "batch size", "ok"]
ROWS = [
    [
        ["Žilina / Košice", "Köln, Süd", 'a"b'][i % 3],
        None if i == 7 else (i * 37 % 101) / 4,
        i % 4,
        i % 5 > 1,
    ]
    for i in range(60)
]
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
CLEAN = FRAME.write_csv()


def table_of(*sources, **attributes):
    return Pool([read_sheet(source) for source in sources]).table(read_attributes(attributes))


def content(table):
    return [
        (x.name.lower(), x.scale, x.categories, table.codes[x.name].tolist()) for x in table.schema
    ]


def column(cells, **settings):
    table = table_of(pl.DataFrame({"x": cells}), x=settings)
    return table.schema["x"], table.codes["x"].tolist()


def saved(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


VARIANTS = {
    "clean": CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": FRAME.write_csv(separator="\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True),
    "all quoted": FRAME.write_csv(quote_style="always", null_value=""),
    "spaces": FRAME.write_csv(separator=";").replace(";", "; "),
    "title": "Line report\n\nExported:,yesterday\n" + CLEAN,
    "padded title": "Line report,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n", 5) + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.replace("line,heat", "LINE ,Heat").replace("true", "TRUE", 9),
    "missing codes": FRAME.write_csv(null_value="?"),
    "total": CLEAN + "Total,750,90,\n",
    "units": FRAME.with_columns(pl.format("{} °C", "heat").alias("heat")).write_csv(),
    "sep line": "sep=;\n" + FRAME.write_csv(separator=";"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_table(name, tmp_path):
    assert content(table_of(saved(tmp_path, VARIANTS[name]))) == content(table_of(FRAME))


def test_every_format_gives_the_same_table(tmp_path):
    FRAME.write_parquet(tmp_path / "t.parquet")
    with xlsxwriter.Workbook(tmp_path / "t.XLSX") as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("Data")
        for i, row in enumerate([[], ["Line report"], [], HEADER, *ROWS[:9], [], *ROWS[9:]]):
            sheet.write_row(i, 1, row)
    zipped = saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")
    frames = [
        pd.DataFrame(ROWS, columns=HEADER),
        pd.DataFrame(ROWS, columns=HEADER).convert_dtypes(),
        FRAME.lazy(),
    ]
    for source in [tmp_path / "t.parquet", tmp_path / "t.XLSX", zipped, *frames]:
        assert content(table_of(source)) == content(table_of(FRAME))


def test_a_file_without_a_header_loses_no_row(tmp_path):
    path = saved(tmp_path, FRAME.write_csv(include_header=False))
    assert list(read_sheet(path).columns) == ["column_1", "column_2", "column_3", "column_4"]
    assert content(Pool([read_sheet(path, names=HEADER)]).table({})) == content(table_of(FRAME))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "table.csv: the file is empty"),
        ("a,b\n", "a header, but no rows"),
        (CLEAN + "x,1\n", "line 62 has 2 cells"),
        (CLEAN + "x,1,2,true,9,9\n", "line 62 has 6 cells"),
        (CLEAN + '"x,1,2,true\n', "quote"),
        (CLEAN + "x,1O.5,2,true\n", "line 62, column 'heat': '1O.5' is not a number"),
        ("a,a\nx,1\ny,2\n", "2 columns are named 'a'"),
        ("a;b\nx;1,234\ny;2,500\n", "may mark decimals or thousands"),
        ("gene,b\nAA,1\nAa,2\naa,3\nAA,4\n", "may be one category or several"),
    ],
    ids=lambda x: x[-20:],
)
def test_a_broken_or_ambiguous_file_names_the_place(text, message, tmp_path):
    with pytest.raises(FourfoldError, match=re.escape(message)):
        table_of(saved(tmp_path, text))


@given(st.text(max_size=60) | st.text('ab1,.;"\n -?', max_size=60))
def test_any_text_gives_rules_or_our_own_error(tmp_path_factory, text):
    try:
        found = fourfold.rules(saved(tmp_path_factory.getbasetemp(), text), quantifier="base >= 1")
    except FourfoldError:
        return
    assert all(x["a"] >= 1 for x in found)


def test_sites_share_categories_however_they_spell_them(tmp_path):
    first = saved(tmp_path, "n,ok,kind\n1.0,TRUE, pump\n2.0,FALSE,valve \n1.0,TRUE,pump\n", "a.csv")
    second = saved(tmp_path, "Kind;OK;N\nPump;true;1\n", "b.csv")
    assert content(table_of(first, second)) == [
        ("n", Scale.DISCRETE, ("1", "2"), [0, 1, 0, 0]),
        ("ok", Scale.ORDINAL, ("false", "true"), [1, 0, 1, 1]),
        ("kind", Scale.NOMINAL, ("pump", "valve"), [0, 1, 0, 0]),
    ]


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("冻炬莲黎", "utf-8"), ("Rure 👩‍🔧 ✅", "utf-8"), ("Déviation de la température", "cp1252")],
)
def test_labels_survive_their_encoding(label, encoding, tmp_path):
    text = "kind,n\n" + f"{label},1\nplain,2\n" * 20
    assert label in table_of(saved(tmp_path, text.encode(encoding))).schema["kind"].categories


def test_labels_that_only_look_alike_stay_apart():
    assert column(["01", "1", "001"] * 2)[0].categories == ("001", "01", "1")
    assert column(["EU", "NA", "SA"] * 2)[0].categories == ("EU", "NA", "SA")
    assert column(["male", "NA", "female", "?"] * 2)[1][:4] == [1, -1, 0, -1]
    assert column(["AA", "Aa", "aa"] * 2, categories=["AA", "Aa", "aa"])[1] == [0, 1, 2] * 2
    assert list(Pool([read_sheet(pl.DataFrame({"case": ["NA", "B"]}))]).sites("case")) == [
        "B",
        "NA",
    ]


@pytest.mark.parametrize(
    "labels",
    [
        ("low", "medium", "high"),
        ("None", "Mild", "Severe"),
        ("<18", "18-30", "31+"),
        ("2_some", "10_many"),
        ("Mon", "Tue", "Fri"),
        ("(-inf, 5]", "(5, 10]", "(10, inf)"),
        ("stage 2", "stage 10"),
    ],
)
def test_labels_come_in_their_natural_order(labels):
    attribute, _ = column(sorted(labels) * 2)
    assert (attribute.categories, attribute.ordered) == (labels, True)


@pytest.mark.parametrize("labels", [["calm", "stormy", "breezy"], ["30 min", "2 h", "1 day"]])
def test_an_unknown_order_is_asked_for(labels):
    frame = pl.DataFrame({"wind": labels * 9, "y": [1, 2, 3] * 9})
    with pytest.raises(FourfoldError, match=r"no known order.*order = \["):
        fourfold.check(frame, "wind ++ y")
    assert fourfold.check(frame, "wind ++ y", attributes={"wind": {"order": labels}})[0]["tau"] == 1


def test_an_ordered_frame_keeps_its_order():
    order = ["calm", "breezy", "stormy"]
    for frame in (
        pl.DataFrame({"x": pl.Series(order * 2, dtype=pl.Enum(order))}),
        pd.DataFrame({"x": pd.Categorical(order * 2, order, ordered=True)}),
    ):
        assert table_of(frame).schema["x"].level("high") == 0b100
        assert list(table_of(frame).schema["x"].categories) == order


def test_identifiers_are_left_out_with_a_note_but_measurements_are_not(caplog):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "row": rng.permutation(200),
            "name": [f"person {i}" for i in range(200)],
            "patient_id": rng.integers(10**6, 10**7, 200),
            "reading": rng.random(200),
            "salary": rng.choice(10**5, 200, replace=False),
        }
    )
    assert [x.name for x in table_of(frame).schema] == ["reading", "salary"]
    assert caplog.text.count("looks like an identifier") == 3


@given(
    st.lists(
        st.none() | st.sampled_from([0.0, 1e-9, 5.0]) | st.floats(-1e12, 1e12),
        min_size=1,
        max_size=80,
    ),
    st.sampled_from(["quantiles", "width"]),
)
def test_bins_are_never_empty_and_hold_what_they_say(cells, binning):
    attribute, codes = column(pl.Series(cells, dtype=pl.Float64), binning=binning)
    edges = [-np.inf, *attribute.cuts, np.inf]
    assert set(codes) - {-1} in (set(range(attribute.size)), set())
    assert all(
        x is None if i < 0 else edges[i] < x <= edges[i + 1]
        for x, i in zip(cells, codes, strict=True)
    )


def test_ways_of_binning():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 5000)
    assert column(x)[0].cuts == (20, 40, 60, 80)
    assert column(x**2 / 100, binning="width", bins=4)[0].cuts == pytest.approx(
        (25, 50, 75), abs=0.1
    )
    assert column(x, cuts=[10, 500])[0].categories == ("<= 10", "> 10, <= 500", "> 500")
    assert column(np.where(x < 95, 0, x))[0].cuts == (0,)
    assert len(column(np.minimum(x, 5))[0].cuts) == 1
    frame = pl.DataFrame({"x": x, "fault": (x > 33) & (x <= 71), "coin": rng.random(5000) < 0.5})
    assert table_of(frame, x={"against": "fault"}).schema["x"].cuts == pytest.approx(
        (33, 71), abs=0.1
    )
    assert table_of(frame, x={"against": "coin"}).schema["x"].cuts == ()


def test_a_missing_succedent_is_unknown_and_not_false(tmp_path):
    path = saved(tmp_path, "x,y\n1,a\n1,?\n1,\n1,b\n0,b\n0,a\n")
    tables = [
        [found[0][cell] for cell in "abcd"]
        for how in ("delete", "secured", "optimistic")
        for found in [fourfold.check(path, "x(1) => y(a) where confidence >= 0.5", missing=how)]
    ]
    assert tables == [[1, 1, 1, 1], [1, 3, 1, 1], [3, 1, 1, 1]]


@pytest.mark.parametrize("weights", [[1, -1], [1, 0.5], [1, None], [2**30, 2**30]])
def test_weights_are_counts(weights):
    with pytest.raises(FourfoldError, match="weight"):
        fourfold.check(
            pl.DataFrame({"x": [1, 2], "n": pl.Series(weights, dtype=pl.Float64)}),
            "Fr>=0.5(x(1))",
            weight="n",
        )


@pytest.mark.parametrize("distinct", [5, 5000])
@pytest.mark.parametrize("kind", [object, "string[python]"])
def test_a_long_pandas_column_of_objects(kind, distinct):
    """Equal texts may be one object or several."""
    pool = [*(f"k{i % (distinct - 1)}" for i in range(distinct)), None]
    cells = [pool[i] for i in np.random.default_rng(0).integers(len(pool), size=9000)]
    found = from_pandas(pd.Series(cells, dtype=kind))
    assert np.array([*found.texts, None])[found.codes].tolist() == cells
    assert found.texts.is_unique().all()


def test_bounds_in_a_long_column_hold_by_its_numbers():
    x = np.random.default_rng(0).normal(50, 10, 100_000).round()
    x[::9] = np.nan
    table = table_of(pl.DataFrame({"x": x}))
    low, *_, high = table.schema["x"].cuts
    for lower, upper in ((low, high), (-np.inf, low), (high, np.inf), (low - 1, high)):
        expected = np.where(np.isnan(x), UNKNOWN, TRUE * ((x > lower) & (x <= upper)))
        assert (table.truth(Literal("x", Bounds(lower, upper))) == expected).all()
