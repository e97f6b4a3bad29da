import csv
import io
import json
import re
import runpy
import subprocess
import sys

import polars as pl
import pytest

import fourfold
from fourfold.api.predict import follow
from fourfold.grammar.judgements import Outcome, Status
from fourfold.ontology.kinds.chains import ChainFinding
from fourfold.ontology.shacl import violations
from fourfold.reports.relations import view
from tests.conftest import ROOT
from tests.stored import answers_at

FURNACES = ROOT / "examples/furnaces"
NORTH, SOUTH = (FURNACES / f"{x}-alarms.csv" for x in ("north", "south"))


@pytest.fixture(scope="module")
def site(example_site):
    return example_site("furnaces")


def question(site, name, asked):
    return answers_at(site / name)[asked]


def test_the_example_is_what_its_generator_writes():
    files = runpy.run_path(FURNACES / "simulate.py")["files"]()
    assert files == {x.name: x.read_text() for x in FURNACES.glob("*.csv")}
    assert pl.read_csv(NORTH).select(pl.len(), pl.col("alarm").n_unique()).row(0) == (7682, 45)


def test_the_furnaces_recover_the_experts_graph_and_flag_the_reversed_link(site):
    common = {(x, "omega"): Status.ATOMIC for x in ("TGS", "FT", "BD")} | {
        ("SS", "BD"): Status.ATOMIC
    }
    wall, linked = {("wall hot", "BD"): Status.NEW}, {("FT", "BD"): Status.ATOMIC}
    for name, own, contradicted in [
        ("north", linked | wall, []),
        ("south", linked, []),
        ("east", {("BD", "FT"): Status.CONFLICT} | wall, ["FT ⇝ BD"]),
    ]:
        found = question(site, name, "relations")
        assert {(x.earlier.name, x.later.name): x.status for x in found.edges} == common | own
        assert [x.pattern.text for x in view.items(found, "contradicted")] == contradicted
        assert len(view.items(found, "confirmed")) == 5 - len(contradicted)
    assert "In the log it is the other way round" in (site / "east/index.html").read_text()


def test_a_relation_is_counted_at_the_sites_that_did_not_find_it(site):
    found = question(site, "south", "relations").findings
    (wall,) = (x for x in found if x.pattern.text == "wall hot -> BD low")
    assert (wall.outcome, wall.rank, wall.predictions) == (Outcome.FAILS, None, 130)


def test_a_report_has_no_time_of_an_event(site):
    for file in (site / "north").iterdir():
        assert not re.search(r"2001-\d\d-", file.read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"ff:hits ", b"ff:hits 9", "do not fit its counts"),
        (b"ff:maxDelay ", b"ff:x ", "lacks its window"),
        (b"ff:timedLink ", b"ff:point ", "lacks its links"),
    ],
)
def test_the_shapes_catch_a_fault(site, old, new, message):
    assert message in "".join(
        violations((site / "east/report.ttl").read_bytes().replace(old, new, 1))
    )


def test_predict_scores_a_new_log_beside_chance(site):
    found = fourfold.predict(site / "north", SOUTH, every=True)
    log = pl.read_csv(SOUTH, try_parse_dates=True)
    rises = log.filter(alarm="omega rises")["time"]
    own = found.to_polars().filter(chain="TGS high -> omega rises")
    assert own["time"].equals(log.filter(alarm="TGS high")["time"])
    for x in own.iter_rows(named=True):
        came = rises.is_between(x["window_start"], x["window_end"]).any()
        assert x["outcome"] == ("hit" if came else "miss")
    (score,) = found.scores().to_polars().filter(chain=own["chain"][0]).to_dicts()
    assert score["anticipation"] == (own["outcome"] == "hit").mean() > 3 * score["chance"]


def test_following_gives_what_the_file_gives(site):
    text = SOUTH.read_text()
    pieces = (text[i : i + 9973] for i in range(0, len(text), 9973))
    last = {(x["time"], x["chain"]): x for x in follow(site / "north/report.ttl", pieces)}
    assert last == {(x["time"], x["chain"]): x for x in fourfold.predict(site / "north", SOUTH)}


def test_a_stream_remembers_the_order_of_its_dates_and_skips_clear_rows(site):
    lines = ["time;alarm;status", "30/06/2002 23:00;TGS high;ON", "01/07/2002 01:00;TGS high;OFF"]
    lines += ["01/07/2002 04:30;omega rises;ON"]
    rows = follow(site / "north", (f"{x}\r\n" for x in lines))
    assert [(x["outcome"], x["delay"]) for x in rows] == [("open", None), ("hit", 19800)]


def test_a_stream_that_runs_backwards_is_refused(site):
    lines = ["time,alarm\n", *(f"{t},a\n" for t in range(30, 0, -1))]
    with pytest.raises(fourfold.FourfoldError, match="not in order of time"):
        list(follow(site / "north", lines))


def test_standard_input_warns_before_it_ends(site):
    line = [sys.executable, "-m", "fourfold", "predict", site / "north", "-", "--format", "json"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(line, text=True, **pipes) as process:
        print("time,alarm\n2002-01-01 10:00:00,TGS high", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["target"] == "omega rises"
        assert "1 still open" in process.communicate()[1]


def test_the_columns_that_scripts_rely_on(command):
    for name, columns in [
        ("relations", ["source", "target", "min_delay", "max_delay"]),
        ("signatures", ["chain", "anticipation", "cover", "chance"]),
    ]:
        done = command(name, NORTH, "--time", "time", "--target", "omega falls", "--format", "csv")
        header, first = csv.reader(io.StringIO(done.stdout))
        assert (header[:4], first[0][:7]) == (columns, "TGS low")
        assert "guessed --event 'alarm'" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "omega raises"}, "Did you mean 'omega rises'"),
        ({"method": "tom4"}, "Did you mean 'tom4l'"),
        ({"min_cover": 80}, "0.8 or 80%"),
        ({"noise": 5}, "tom4l"),
        ({"event": "alarms"}, "Did you mean 'alarm'"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(fourfold.FourfoldError, match=message):
        fourfold.signatures(NORTH, **options)


def test_predict_applies_the_classifier_of_a_report_on_a_table(tmp_path):
    table = pl.DataFrame({"x": ["a", "b"] * 40, "y": ["c", "d"] * 40})
    fourfold.patterns(table, target="y").report(tmp_path / "site")
    found = fourfold.predict(tmp_path / "site", pl.DataFrame({"x": ["b", "a"]})).to_polars()
    assert ["d", "c"] in [x.to_list() for x in found]


def test_predict_asks_which_report(site):
    with pytest.raises(fourfold.FourfoldError, match="holds 3 reports"):
        fourfold.predict(site, SOUTH)


@pytest.mark.parametrize("method", ["tested", "bjt", "tom4l"])
@pytest.mark.parametrize("text", ["", "time,alarm\n1,a\n"])
def test_a_log_of_no_or_one_event_says_why_it_gives_nothing(tmp_path, text, method):
    (tmp_path / "log.csv").write_text(text)
    for mine in (fourfold.relations, fourfold.signatures):
        found = mine(tmp_path / "log.csv", method=method)
        assert (len(found.to_polars()), "The log has" in found.summary()) == (0, True)


def test_sites_that_lack_the_log_or_the_target_and_names_that_are_markup(tmp_path):
    name = '<script>"=1'
    pl.read_csv(NORTH).with_columns(pl.col("alarm").replace("TGS low", name)).write_csv(
        tmp_path / "a.csv"
    )
    (tmp_path / "one.csv").write_text("time,alarm\n1,x\n")
    (tmp_path / "none.csv").write_text("")
    (tmp_path / "study.toml").write_text("""
        sites = {a.log = "a.csv", one.log = "one.csv", none.log = "none.csv"}
        questions.q = {target = "omega falls"}""")
    out = fourfold.run(tmp_path, tmp_path / "site").parent
    page = (out / "a/index.html").read_text()
    assert name not in page
    assert "&lt;script&gt;" in page
    (counted,) = (x for x in question(out, "none", "q").findings if isinstance(x, ChainFinding))
    assert counted.outcome is Outcome.NOT_TESTED
    assert not len(fourfold.predict(out / "none", SOUTH).to_polars())
