import csv
import io
import re

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.kb.sites.validate import read_report
from tests import null_logs
from tests.simulated_console import console
from tests.stored import first_screen


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("alarms") / "console.csv"
    console(0).with_columns(pl.col("alarm").replace("echo", "<b>echo")).write_csv(path)
    return path


def test_the_columns_that_scripts_rely_on(command, file):
    def header(*options):
        return next(
            csv.reader(io.StringIO(command("alarms", file, "--format", "csv", *options).stdout))
        )

    assert header()[:6] == ["alarm", "count", "chattering", "fleeting", "stale", "duplicate_of"]
    assert header("--floods")[:4] == ["start", "end", "alarms", "first_out"]


def test_a_threshold_is_an_option(command, file):
    assert "0 floods" in command("alarms", file, "--floods", "--flood-above", "500").stderr
    assert "Lower flood_below" in command("alarms", file, "--flood-below", "50").stderr
    assert "Did you mean 'priority'" in command("alarms", file, "--priority", "priorty").stderr


def test_a_log_says_which_figures_it_cannot_give(tmp_path):
    bare = console(0).drop("end", "priority")
    found = fourfold.alarms(bare)
    assert found.to_polars()["fleeting"].count() == 0
    assert "fleeting and stale raises are unknown" in found.summary()
    assert set(found.changes()["change"]) == {"off-delay", "suppression"}
    page = found.report(tmp_path / "site").read_text()
    assert "needs the times of clearing" in page
    assert "needs a column of priorities" in page
    untimed = fourfold.alarms(bare.with_columns(pl.col("time") - pl.col("time").min()))
    assert "unit of time" in untimed.report(tmp_path / "site").read_text()
    with pytest.raises(fourfold.FourfoldError, match="--time-unit"):
        untimed.floods()


@pytest.mark.parametrize("text", ["", "time,alarm\n2024-01-01 10:00,a\n"])
def test_a_log_of_no_or_one_event(command, tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    for options in (["--floods"], ["--report", tmp_path / "site"]):
        assert command("alarms", tmp_path / "log.csv", *options).returncode == 0


@pytest.mark.parametrize("level", ["protected", "rounded", "open"])
def test_a_study_compares_sites_and_only_an_open_one_tells_times_and_devices(file, tmp_path, level):
    sites = {"one": {"log": file}, "two": {"log": console(1).drop("end")}}
    study = {"sites": sites, "disclosure": level, "questions": {"q": {"kind": "alarms"}}}
    whole = fourfold.run(study, tmp_path / "site")
    assert whole.read_text().count("per 10 min") == 4
    page, turtle = (tmp_path / "site/one" / x for x in ("index.html", "report.ttl"))
    assert read_report(turtle.read_bytes()).answers[0].remedies[0].event_class.name == "chatter"
    for text in (page.read_text(), turtle.read_text()):
        assert (bool(re.search(r"2023-1\d-", text)), "P1" in text) == (level == "open",) * 2
    assert "Silences &lt;b&gt;echo: suppress it while loud stands" in page.read_text()


def test_the_turbines_report_opens_with_warnings_of_faults(shared, tmp_path):
    study = fourfold.init(shared / "data/logs/turbines/event_data.csv", out=tmp_path)
    assert 'end = "time_off"' in study.read_text()
    (page,) = fourfold.run(study, tmp_path / "site").parent.glob("*/index.html")
    top = first_screen(page.read_text())
    assert top.index("Against ISA-18.2") < top.index("What announces any fault?")
    assert "Nothing warns of it 5 min ahead.</b> The nearest miss is alarm" in top
    assert "while alarm 207" not in top


def test_advice_that_silences_an_alarm_says_so_first():
    log = console(0).filter(alarm="fleeting")
    (line,) = (x for x in fourfold.alarms(log).overview().splitlines() if "on-delay" in x)
    assert line.startswith("Silences fleeting: give it an on-delay of 15 s")
    assert line.endswith("it is never heard again")


@pytest.mark.parametrize(("stands", "is_cause"), [(400, True), (40_000, False)])
def test_a_cause_that_nearly_always_stands_is_none(stands, is_cause):
    trips = 1_700_000_000 + np.random.default_rng(0).integers(41_000, 50_000, 100).cumsum()
    rows = [x for t in trips.tolist() for x in ((t, t + stands, "trip"), (t + 99, t + 199, "low"))]
    changes = fourfold.alarms(pl.DataFrame(rows, ["time", "end", "alarm"], orient="row")).changes()
    assert changes["cause"].to_list() == ["trip"] * is_cause


def test_an_alarm_that_is_raised_again_while_it_stands_is_one_stale_alarm():
    rows = [(1_700_000_000 + 3600 * i, 1_701_000_000, x) for i in range(30) for x in "ab"]
    figures = fourfold.alarms(pl.DataFrame(rows, ["time", "end", "alarm"], orient="row")).figures()
    assert (figures["stale"][0], figures["stale_peak"][0]) == (60, 2)


@pytest.mark.parametrize(
    ("shares", "verdict"),
    [
        ({"Low": 80, "Medium": 14, "High": 5, "Critical": 1}, "met"),
        ({"Low": 72, "Medium": 10, "High": 9, "Critical": 9}, "missed"),
        ({"1": 1, "2": 4, "3": 15, "4": 40, "5": 40}, "met"),
        ({"P1": 80, "P2": 20}, "met"),
        ({"1": 30, "2": 40, "3": 30}, "missed"),
    ],
)
def test_priorities_of_any_number_of_levels_are_judged(shares, verdict):
    levels = np.repeat(list(shares), list(shares.values()))
    log = pl.DataFrame({"time": 1_700_000_000 + 999 * np.arange(100), "alarm": "a", "p": levels})
    found = fourfold.alarms(log, event="alarm", priority="p").overview()
    assert next(x for x in found.splitlines() if x.startswith("Prio")).endswith(f" {verdict}")


def test_a_log_of_cases_opens_with_its_pathways_and_gets_no_advice(tmp_path):
    log = null_logs.cases(np.random.default_rng(0)).filter(pl.col("device") < 200)
    study = {"log": log, "logs": {"by": "device", "time_unit": "s"}}
    (page,) = fourfold.run(study, tmp_path / "site").parent.glob("*/index.html")
    text = page.read_text().split("<main")[1]
    assert "ISA-18.2" not in text
    steps = log.group_by("device").agg(pl.col("event").sort())["event"]
    assert f"<b>{steps.value_counts()['count'].max()} cases</b>" in first_screen(page.read_text())
    assert not len(fourfold.alarms(log, by="device", time_unit="s").changes())


def test_a_code_is_given_its_description(tmp_path):
    rows = [
        (1_700_000_000 + 999 * i, i % 3, ["low <oil>", "hot", "door"][i % 3]) for i in range(30)
    ]
    log = pl.DataFrame(rows, ["time", "code", "description"], orient="row")
    found = fourfold.alarms(log, event="code")
    assert "alarm 0 (low <oil>)" in found.overview()
    assert "alarm 0 (low &lt;oil&gt;)" in found.report(tmp_path / "site").read_text()
