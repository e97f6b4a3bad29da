"""Nothing is lost, nothing gets in, and nothing private gets out."""

import codecs
import json
import re
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from html import unescape

import polars as pl
import pytest

from fourfold.api.inputs import read_knowledge
from fourfold.grammar.parser import parse_item
from fourfold.reports import layout
from fourfold.reports.tally import TO_READ
from fourfold.workbench.editing import edit
from tests.simulated_console import START, console
from tests.stored import contents, unpacked
from tests.studies import plant

BY_HAND = "# Ours, in our order.\n\nheat ++ wear  # as built\n"


@pytest.fixture
def folder(tmp_path):
    plant(0, rows=200)[0].write_csv(tmp_path / "t.csv")
    (tmp_path / "study.toml").write_text('# Mine.\ntable = "t.csv"  # here\nknowledge = "k.txt"\n')
    (tmp_path / "k.txt").write_text(BY_HAND)
    return tmp_path


def formulas(folder):
    return [x.formula for x in read_knowledge(folder / "k.txt").places]


def parsed(*texts):
    return [parse_item(x).formula for x in texts]


def undo(tab, done):
    action, lines = re.search(r'data-action="(\w+)" data-lines="(.*?)"', done).groups()
    return tab.ask(action, lines=json.loads(unescape(lines)), version=tab.version)


def test_two_tabs_and_an_editor_all_keep_their_lines(folder, open_tab):
    one = open_tab(folder)
    other = open_tab(folder, one.workbench)
    first = one.decide("wear ++ dust")
    with (folder / "k.txt").open("a") as file:
        file.write("related heat, dust")  # With no end of line.
    assert "changed elsewhere" in other.decide("dismiss line")
    undo(one, first)
    assert (folder / "k.txt").read_text().startswith(BY_HAND)
    assert formulas(folder) == parsed("heat ++ wear", "related heat, dust", "dismiss line")
    assert other.ask("version") != other.version


def test_an_edit_that_lands_during_a_write_is_kept(folder):
    def change(text):
        if "outside" not in text:
            (folder / "k.txt").write_text(BY_HAND + "# outside\n")
        return text + "# ours\n"

    edit(folder / "k.txt", change)
    assert (folder / "k.txt").read_text() == BY_HAND + "# outside\n# ours\n"


def test_a_kill_during_a_write_leaves_the_file_whole(folder):
    code = (
        "import os, pathlib; from fourfold.workbench.editing import edit\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "edit(pathlib.Path('k.txt'), lambda text: text + 'wear ++ dust')"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=folder).returncode == -9
    assert (folder / "k.txt").read_text() == BY_HAND


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_note_comes_back_as_it_was_typed(folder, open_tab, encoding):
    before = (BY_HAND + "# Türen\n").replace("\n", "\r\n")
    (folder / "k.txt").write_bytes(before.encode(encoding))
    tab, note = open_tab(folder), 'Said "so" \\ # <b>\r\nwear +- dust\u2028’ by "x'
    done = tab.decide("wear ++ dust", note, 'Lab "B"')
    item = read_knowledge(folder / "k.txt").items[-1]
    assert (item.source, item.note, len(formulas(folder))) == ('Lab "B"', note, 2)
    assert "# <b>" not in tab.ask("knowledge")
    undo(tab, done)
    mark = codecs.BOM_UTF8 * (encoding == "utf-8-sig")
    assert (folder / "k.txt").read_bytes() == mark + before.encode()


def test_a_line_by_hand_is_retracted_and_not_deleted(folder, open_tab):
    tab, keys = open_tab(folder), {"lines": BY_HAND.split("\n")[2:3], "version": ""}
    assert "Take back" not in tab.ask("knowledge")
    assert tab.post("remove", **keys).status_code == 422
    assert "say why" in tab.post("retract", **keys, name="me", note=" ").text
    done = tab.ask("retract", **keys, name="me", note="A new lining")
    assert not formulas(folder)
    assert (folder / "k.txt").read_text().startswith(BY_HAND + 'retract heat ↑↑ wear by "me" on 2')
    assert "retracted already" in tab.post("retract", **keys, name="you", note="Too").text
    undo(tab, done)
    assert (folder / "k.txt").read_text() == BY_HAND


def test_what_would_stop_the_study_is_not_written(folder, open_tab):
    tab, before = open_tab(folder), contents(folder)
    for text, words in (
        ("heat +- wear", "contradict"),
        ("heat ++", "should come"),
        ("a ++ b", "unknown column"),
    ):
        response = tab.post("decide", formulas=text, name="me", note="", version=tab.version)
        assert (response.status_code, words in response.text) == (422, True)
    assert tab.post("configure", before={}, after={"time": ["line"]}).status_code == 422
    assert contents(folder) == before
    (folder / "k.txt").write_text("heat ++ ++")
    assert "k.txt, line 1" in tab.client.get(tab.url, headers={"accept": "text/html"}).text


def test_settings_keep_the_rest_of_the_study(folder, open_tab):
    tab, study = open_tab(folder), folder / "study.toml"
    after = {"target": "wear", "columns": {"heat": {"label": 'the "heat"', "missing": ["-1"]}}}
    tab.ask("configure", before={}, after=after)
    assert study.read_text().startswith('# Mine.\ntable = "t.csv"  # here\n')
    assert tomllib.loads(study.read_text())["attributes"] == after["columns"]
    tab.load()
    assert "What stands out?" in tab.page
    assert "What stands out about wear?" in tab.page
    tab.ask("configure", before=after, after=after | {"target": ""})
    assert list(tomllib.loads(study.read_text())["questions"]) == ["rules"]


def test_knowledge_in_the_study_moves_to_a_new_file(folder, open_tab):
    (folder / "study.toml").write_text('table = "t.csv"\nknowledge = ["heat ++ wear"]\n')
    (folder / "knowledge.txt").write_text("someone else's")
    open_tab(folder).decide("wear ++ dust")
    assert (folder / "knowledge.txt").read_text() == "someone else's"
    assert len(read_knowledge(folder / "knowledge-2.txt").items) == 2
    assert tomllib.loads((folder / "study.toml").read_text())["knowledge"] == "knowledge-2.txt"


def test_only_its_own_pages_get_in(folder, open_tab):
    tab, before = open_tab(folder), contents(folder)
    keys = {"formulas": "wear ++ dust", "name": "me", "note": "", "version": ""}
    strangers = [
        (tab.url, {"origin": "https://other.example"}),
        (tab.url, {"origin": "null"}),
        (tab.url, {"origin": "http://127.0.0.1:2"}),
        (tab.url, {"host": "other.example:1", "origin": "http://other.example:1"}),
        (tab.url.replace("token", "guess"), {}),
    ]
    for url, headers in strangers:
        assert tab.client.post(f"{url}do/decide", json=keys, headers=headers).status_code == 403
        for path in ("", "rules.csv", "behind/rows.csv"):
            assert tab.client.get(url + path, headers=headers).status_code == 403
    assert tab.post("decide", **keys | {"note": "x" * 10**6}).status_code == 413
    assert tab.post("_now").status_code == 404
    assert tab.post("decide", formulas=1).status_code == 400
    assert tab.client.get("/token/website/%2e%2e/t.csv").status_code == 404
    del tab.client.headers["origin"]
    assert tab.post("decide", **keys).status_code == 403
    assert contents(folder) == before


def test_nothing_private_reaches_the_website(folder, open_tab):
    few = pl.DataFrame({"heat": 9.87654, "line": "secret", "wear": [-9.87654] * 3, "dust": 9.0})
    pl.concat([plant(0, rows=200)[0], few]).write_csv(folder / "t.csv")
    log = console(0, days=10, usual=200).with_columns(device="pump-" + pl.col("device"))
    log.with_columns(pl.from_epoch(pl.col("time", "end"))).write_csv(folder / "l.csv")
    (folder / "study.toml").write_text(
        'table = "t.csv"\nlog = "l.csv"\nknowledge = "k.txt"\n'
        'logs = { time = "time", end = "end", event = "alarm", by = "device" }\n'
        'questions.a = { quantifier = "confidence >= 0.6", target = "dust" }\n'
        'questions.b = { kind = "alarms" }\n'
    )
    tab = open_tab(folder)
    leaders = tab.workbench.reading("t").summary.tally.leaders(*TO_READ)
    anchor = layout.anchor(next(x for x in leaders if "secret" in x.pattern.text))
    private = ["secret", "9.87654", "pump-P", f"{datetime.fromtimestamp(START, UTC):%Y-%m}-"]
    seen = tab.page + tab.ask("evidence", alarm="trip")
    seen += tab.client.get(f"{tab.url}behind/rows.csv?finding={anchor}").text
    assert [x for x in private if x not in seen] == []
    offers = [x for x, *_ in tab.offers(anchor, "known")]
    for text in offers:
        tab.decide(text, "seen in the workbench")
    assert "secret" in (folder / "k.txt").read_text()
    assert "Withheld" in tab.ask("withheld")
    assert not (folder / "site").exists()
    tab.ask("publish")
    for name, content in contents(folder / "site").items():
        assert [x for x in private if x.encode() in unpacked(content)] == [], name
