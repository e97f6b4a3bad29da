"""``fourfold init``: from data files to a study that runs."""

import re
import tomllib

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.api.study import Study

ROWS = 600
TABLES = [
    "tables/adult.csv",
    "tables/gas-turbine/*.csv",
    "tables/heart/*.data",
    "tables/penguins.csv",
    "tables/ucb-admissions.csv",
    "tables/wine-quality/*.csv",
    "tables/wisconsin/*.data",
    "logs/telecom/*-edges.csv",
]
LOGS = {
    "logs/buildings/*.csv": ("column_1", "column_3", []),
    "logs/infrastructure.csv": ("SYSTEM_TS", "FAULT_CODE", "FAULT_MEMBER"),
    "logs/sepsis.csv": ("Complete Timestamp", "Activity", "Case ID"),
    "logs/telecom/microwave.csv": ("start_timestamp", "alarm_id", "device_id"),
    "logs/telecom/wireless.csv": ("start_timestamp", "alarm_id", "device_id"),
    "logs/turbines/*.csv": ("time_on", "code", "turbine_num"),
    "exports/sensor-alarms.csv": ("Date and time", "Alarm", []),
}
AMBIGUOUS = "exports/hmi-alarms.csv"


def started(folder, *files, **options):
    return tomllib.loads(fourfold.init(*files, out=folder, **options).read_text("utf-8"))


def written(folder, name="data.csv", **columns):
    pl.DataFrame(columns).write_csv(folder / name)
    return folder / name


def test_these_tests_cover_all_shared_data(shared):
    data = shared / "data"
    tested = {x for pattern in (*TABLES, *LOGS, AMBIGUOUS) for x in data.glob(pattern)}
    assert tested == {*data.rglob("*.csv"), *data.rglob("*.data")}


def run_on_first_rows(study, files, rows):
    """Run a study that was written for whole files on their first rows."""
    text = study.read_text("utf-8")
    for file in files:
        top = b"".join(file.read_bytes().splitlines(keepends=True)[:rows])
        (study.parent / file.name).write_bytes(top)
        text = re.sub(rf'"[^"\n]*/{re.escape(file.name)}"', f'"{file.name}"', text)
    study.write_text(text, encoding="utf-8")
    site = fourfold.run(study, study.parent / "site").parent
    assert len(list(site.glob("*/report.ttl"))) == len(files)


@pytest.mark.parametrize("pattern", TABLES)
def test_tables_go_to_a_report(pattern, shared, tmp_path):
    files = sorted((shared / "data").glob(pattern))
    study = started(tmp_path, *files)
    assert [list(x) for x in study["sites"].values()] == [["table"]] * len(files)
    run_on_first_rows(tmp_path / "study.toml", files, 50 // len(files) + 10)


@pytest.mark.parametrize("pattern", LOGS)
def test_logs_go_to_a_report(pattern, shared, tmp_path):
    files = sorted((shared / "data").glob(pattern))
    study = started(tmp_path, *files)
    assert [list(x) for x in study["sites"].values()] == [["log"]] * len(files)
    assert tuple(study["logs"][x] for x in ("time", "event", "by")) == LOGS[pattern]
    run_on_first_rows(tmp_path / "study.toml", files, ROWS // len(files))


def test_dates_that_decide_nothing_are_the_one_thing_to_add(shared, tmp_path, caplog):
    study = fourfold.init(shared / "data" / AMBIGUOUS, out=tmp_path)
    assert "needs one thing from you" in caplog.text
    with pytest.raises(FourfoldError, match=r"logs\.date_order = 'dmy'"):
        fourfold.run(study, tmp_path / "site")
    study.write_bytes(study.read_bytes().replace(b"\n# date_order", b"\ndate_order"))
    assert fourfold.run(study, tmp_path / "site").exists()
    answered = started(tmp_path / "other", shared / "data" / AMBIGUOUS, date_order="dmy")
    assert answered["logs"]["date_order"] == "dmy"


def test_what_the_shared_files_are_known_to_hold_is_stated(shared, tmp_path, caplog):
    def of(pattern):
        return started(tmp_path / str(len(list(tmp_path.iterdir()))), *sorted(shared.glob(pattern)))

    assert of("data/tables/ucb*")["weight"] == "Freq"
    biopsies = of("data/tables/wisconsin/*.data")["attributes"]
    assert biopsies["column_1"] == {"type": "ignore"}
    assert biopsies["column_7"] == {"type": "number", "missing": ["?"]}
    assert list(of("data/tables/heart/*.data")["sites"]) == [
        "cleveland",
        "hungarian",
        "switzerland",
        "va",
    ]
    assert "'column_5', 0 lies apart" in caplog.text
    assert of("data/tables/wine-quality/*.csv")["questions"]["target"] == {"target": "quality"}
    assert of("data/exports/sensor*")["logs"]["date_order"] == "dmy"


def test_codes_identifiers_and_times_in_a_table(tmp_path):
    heat = np.random.default_rng(0).normal(80, 5, 100).round(1).astype(str).tolist()
    file = written(
        tmp_path,
        time=[f"2024-01-01 10:{i // 2:02}:00" for i in range(100)],
        serial=[f"S{i}" for i in range(100)],
        heat=["-999", *heat[1:]],
        flow=["Bad", "n/a", *heat[2:]],
        speed=heat[::-1],
        region=["NA", "EU"] * 50,
        fault=["yes", "no", "no", "no"] * 25,
    )
    study = started(tmp_path, file)
    assert study["attributes"] == {
        "serial": {"type": "ignore"},
        "heat": {"type": "number", "missing": ["-999"]},
        "flow": {"type": "number", "missing": ["Bad", "n/a"]},
        "speed": {"type": "number"},
        "region": {"type": "label"},
        "fault": {"type": "label"},
    }
    assert (study["time"], study["questions"]["target"]) == ("time", {"target": "fault"})
    assert started(tmp_path / "log", file, kind="log", event="fault")["logs"]["event"] == "fault"


def test_a_slip_in_a_number_is_left_to_the_user(tmp_path):
    file = written(tmp_path, heat=[*map(str, range(40)), "1O2"], shift=["a", "b"] * 20 + ["a"])
    study = fourfold.init(file, out=tmp_path)
    assert "TO SETTLE FIRST" in study.read_text("utf-8")
    with pytest.raises(FourfoldError, match="line 42, column 'heat': '1O2' is not a number"):
        fourfold.run(study, tmp_path / "site")


def test_any_name_stays_text_and_the_commented_questions_are_valid(tmp_path):
    names = ['a"b', "x.y = 1", "Žilina / Košice", "# no\\n", "del\x7f"]
    columns = {x: ["]\n[u", "v"] * 5 for x in names}
    study = fourfold.init(written(tmp_path, 'my "plant" #1.csv', **columns), out=tmp_path / "sub")
    text = study.read_text("utf-8")
    top, _, questions = text.partition("# [questions.")
    study.write_text(top + "[questions." + re.sub(r"(?m)^# ", "", questions), encoding="utf-8")
    file = Study(study)
    assert list(file.questions) == ["target", "rules", "near-certain", "patterns"]
    (site,) = file.sites()
    assert (site.name, [x.name for x in site.table.schema]) == ('my "plant" #1', names)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    files = []
    for name in ("north", "south"):
        (tmp_path / name).mkdir()
        files.append(written(tmp_path / name, x=["a", "b"] * 5, y=["u", "v"] * 5))
    assert started(tmp_path, *files, files[0])["sites"] == {
        "north": {"table": "north/data.csv"},
        "south": {"table": "south/data.csv"},
    }


def test_a_study_is_never_replaced_and_each_has_its_own_publisher(tmp_path, command):
    file = written(tmp_path, x=["a", "b"] * 5, y=["u", "v"] * 5)
    assert command("init", file.name, cwd=tmp_path).returncode == 0
    first = (tmp_path / "study.toml").read_text("utf-8")
    again = command("init", file.name, cwd=tmp_path)
    assert (again.returncode, (tmp_path / "study.toml").read_text("utf-8")) == (2, first)
    assert "--out" in again.stderr
    assert started(tmp_path / "other", file)["publisher"] != tomllib.loads(first)["publisher"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("x,y\na,b\n", {"kind": "log"}, "--time COLUMN"),
        ("x,y\na,b\n", {"kind": "tabel"}, "Did you mean 'table'"),
        ("heat,y\na,b\n", {"target": "haet"}, "Did you mean 'heat'"),
        ("x,y\na,b\n", {"timezone": "UTC"}, "is for logs"),
    ],
)
def test_bad_input_writes_nothing(content, options, message, tmp_path):
    (tmp_path / "x.csv").write_text(content)
    with pytest.raises(FourfoldError, match=message):
        fourfold.init(tmp_path / "x.csv", out=tmp_path, **options)
    assert not (tmp_path / "study.toml").exists()
