"""Knowledge in layers: what is included, what wins, and what is retracted."""

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api import layers
from fourfold.api.inputs import read_knowledge, read_site
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Item
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from tests.publishers import Host, closed_port

TABLE = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), ["a", "b", "c"])


def written(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text, "utf-8")
    return [folder / f"{x}.txt" for x in files]


def in_force(knowledge):
    return list(map(show, read_site(TABLE, read_knowledge(knowledge)).items))


def test_an_item_has_a_source_a_date_and_a_note_in_any_order():
    expected = Item(parse_item("a ~> b within 2").formula, "x", "y", "2024-03-01")
    assert parse_item('a ~> b within 2 on 2024-03-01 note "y" by "x"') == expected
    assert parse_item("histogram on on 2024-03-01").date == "2024-03-01"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a ++ b\nb ++ c", "b +- a"], ["b ↑↑ c", "b ↑↓ a"]),
        (["a ++ b", "a +- b", "b ++ a"], ["a ↑↑ b", "b ↑↑ a"]),
        (["a ++ b", "unrelated a, b, c"], ["unrelated a, b, c"]),
        (["a ++ b", "a +- b / c(> 0)"], ["a ↑↑ b", "a ↑↓ b / c(> 0)"]),
        (["Fr>=0.9(a(> 0))", "Fr>=0.4(a(> 0))"], ["Fr≥0.4(a(> 0))"]),
        (["a(> 0) => b(> 0)", "a(> 0) ->- b(> 0)"], ["a(> 0) →− b(> 0)"]),
        (["a ~> b within 1h", "a ~> b within 2h"], ["a ⇝ b within 2h"]),
        (['a ++ b by "x"\na +- b by "y"', "b ++ c"], ['a ↑↑ b by "x"', 'a ↑↓ b by "y"', "b ↑↑ c"]),
        (["a ++ b", 'retract A ++ B note "no"'], []),
        (['a ++ b\nretract a ++ b note "no"\na ++ b'], ["a ↑↑ b"]),
        (['a ++ b by "x"\na ++ b by "y"\nretract a ++ b by "x" note "no"'], ['a ↑↑ b by "y"']),
        (["a ++ b", 'a +- b\nretract a +- b note "no"'], ["a ↑↑ b"]),
    ],
)
def test_the_narrower_layer_wins(tmp_path, texts, expected):
    files = written(tmp_path, **{f"layer{i}": x for i, x in enumerate(texts)})
    assert in_force(files) == in_force(list(map(str, files))) == expected


def test_an_included_file_is_wider_and_is_read_once(tmp_path, caplog):
    *_, site = written(
        tmp_path,
        company="a ++ b\nb ++ c\n[a / speed] ++ c\na(red) => b(> 0)",
        pumps='include "company.txt"\nb +- c',
        fans='include "./company.txt"',
        site='a +- b\ninclude "pumps.txt"\ninclude "fans.txt"\nretract a ++ d note "no"',
    )
    assert in_force(site) == ["b ↑↓ c", "a ↑↓ b"]
    assert [x.partition(",")[0].rpartition("/")[2] for x in caplog.messages] == [
        "site.txt",
        *["company.txt"] * 2,
    ]
    assert "line 4 retracts nothing" in caplog.messages[0]
    assert "line 3 is not used" in caplog.messages[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a": 'include "b.txt"', "b": '\ninclude "a.txt"'},
            "b.txt, line 2: a.txt includes b.txt includes a.txt",
        ),
        ({"a": 'include "a.txt"'}, "a.txt, line 1: a.txt includes a.txt"),
        ({"a": 'include "no.txt"'}, "a.txt, line 1: .*no.txt: cannot read"),
        ({"a": 'include "."'}, "a.txt, line 1: .*no catalog.ttl or report.ttl"),
        ({"a": 'include ""'}, "a.txt, line 1: name a knowledge file"),
        ({"a": 'include "b.txt"', "b": "a ++"}, "^[^,]*b.txt, line 1: column 5"),
        (
            {x: f'include "{y}.txt"' for x, y in zip("abcd", "bcde", strict=True)},
            "c.txt, line 1: .* more than 2",
        ),
        ({"a": "a ++ b\nretract a ++ b"}, "line 2: .*say why"),
        ({"a": "a ++ b on 2024-02-30"}, "is no date"),
        ({"a": 'a ++ b by "x" by "y"'}, "once"),
        ({"a": "a ++ b\na +- b"}, "contradict each other"),
        ({"a": "a ++ speed"}, "a.txt, line 1: unknown column"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(layers, "MAX_INCLUDED", 2)
    with pytest.raises(FourfoldError, match=message):
        in_force(written(tmp_path, **files)[0])


def test_a_list_tells_files_from_lines():
    assert in_force(["# mine", "", "dismiss a", "a ++ b  # see notes.txt"]) == [
        "dismiss a",
        "a ↑↑ b",
    ]
    for entry, message in (("compnay.txt", "cannot read"), ("a ++ b.txt c", "should come")):
        with pytest.raises(FourfoldError, match=message):
            in_force([entry])


def test_what_comes_from_an_address_stays_on_its_host(tmp_path):
    (served := tmp_path / "served").mkdir()
    (local,) = written(tmp_path, local="b ++ c")
    with Host(served) as host, closed_port() as elsewhere:
        files = {
            "company": "a ++ b",
            "pumps": 'include "company.txt"',
            "on": f'include "{elsewhere}/x.txt"',
        }
        written(served, **files, file=f'include "{local.as_uri()}"', path=f'include "{local}"')
        assert (
            in_force([f'include "{host.url}/pumps.txt"'])
            == in_force(f"{host.url}/pumps.txt")
            == ["a ↑↑ b"]
        )
        for name, message in (("on", "another host"), ("file", "another host"), ("path", "404")):
            with pytest.raises(FourfoldError, match=f"{name}.txt, line 1: .*{message}"):
                in_force(f"{host.url}/{name}.txt")


def test_each_site_has_the_layers_of_all_and_its_own(tmp_path):
    company, north = written(
        tmp_path, company="a ++ b\nb ++ c", north='include "company.txt"\na +- b'
    )
    sites = {"NORTH": {"knowledge": north}, "south": {"knowledge": ['retract b ++ c note "no"']}}
    table = TABLE.with_columns(site=pl.Series(["north", "south", "west"] * 20))
    study = Study({"table": table, "split": "site", "knowledge": [company], "sites": sites})
    assert {x.name: list(map(show, x.items)) for x in study.sites()} == {
        "north": ["b ↑↑ c", "a ↑↓ b"],
        "south": ["a ↑↑ b"],
        "west": ["a ↑↑ b", "b ↑↑ c"],
    }


def test_bkef_does_not_lose_an_include_in_silence(tmp_path):
    (file,) = written(tmp_path, site='a ++ b\ninclude "company.txt"')
    with pytest.raises(FourfoldError, match="line 2: 'include' is not followed"):
        fourfold.convert(file, tmp_path / "out.xml")
