import csv
import io

import polars as pl
import pytest

import fourfold
from fourfold.kb.sites.validate import read_report
from tests.simulated_console import console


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
        assert ("2023-1" in text, "P1" in text) == (level == "open",) * 2
    assert "Suppress &lt;b&gt;echo while loud stands" in page.read_text()


def test_the_turbines_report_opens_with_warnings_of_faults(shared, tmp_path):
    study = fourfold.init(shared / "data/logs/turbines/event_data.csv", out=tmp_path)
    assert 'end = "time_off"' in study.read_text()
    (page,) = fourfold.run(study, tmp_path / "site").parent.glob("*/index.html")
    top = page.read_text().split("<main")[1].split("<section id=")[0]
    assert top.index("Against ISA-18.2") < top.index("What announces any fault?")
    assert "alarm 9 (ok)" in top
    assert "Counts are from the last third" in top


def test_a_code_is_given_its_description(tmp_path):
    rows = [
        (1_700_000_000 + 999 * i, i % 3, ["low <oil>", "hot", "door"][i % 3]) for i in range(30)
    ]
    log = pl.DataFrame(rows, ["time", "code", "description"], orient="row")
    found = fourfold.alarms(log, event="code")
    assert "alarm 0 (low <oil>)" in found.overview()
    assert "alarm 0 (low &lt;oil&gt;)" in found.report(tmp_path / "site").read_text()
