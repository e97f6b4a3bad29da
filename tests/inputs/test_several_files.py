"""Several files as one: kinds of event, signals, periods, runs, and tables of devices."""

import random
import tomllib
from datetime import timedelta

import polars as pl
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.logs.settings import LogSettings
from tests.inputs.forms import START, delimited, saved, unix
from tests.inputs.test_forms import table_of


def at(hours):
    return START + timedelta(seconds=round(3600 * hours))


@pytest.fixture
def plant(tmp_path):
    """Simulated machines, on which error2 comes about a day before most failures of the pump."""
    own, errors, failures = random.Random(0), [], []
    for machine in range(1, 11):
        errors += [
            [at(own.uniform(0, 8000)), machine, f"error{own.choice([1, 3])}"] for _ in range(30)
        ]
        for hours, part in ((own.uniform(50, 8000), x) for x in ["pump"] * 6 + ["belt"] * 3):
            failures.append([at(hours), machine, part])
            errors += [[at(hours - own.uniform(20, 26)), machine, "error2"]] * (part == "pump")
    files = {
        "errors": [["datetime", "machineID", "errorID"], *errors],
        "failures": [["datetime", "machineID", "failure"], *failures],
        "maint": [
            ["datetime", "machineID", "comp"],
            *([t + timedelta(hours=2), m, x] for t, m, x in failures),
        ],
        "machines": [["machineID", "model", "age"], *([i, "AB"[i % 2], i] for i in range(1, 11))],
        "telemetry": [
            ["datetime", "machineID", "volt", "speed"],
            *(
                [at(i), m, 170 + i % 20 + m / 10, own.random()]
                for m in range(1, 11)
                for i in range(40)
            ),
        ],
    }
    return {x: saved(tmp_path, f"PdM_{x}.csv", delimited(rows)) for x, rows in files.items()}


def started(folder, files, **options):
    study = fourfold.init(files, out=folder / f"{len(list(folder.iterdir()))}.toml", **options)
    assert "TO SETTLE" not in study.read_text("utf-8")
    return study, Study(study).sites()


def test_errors_and_failures_go_from_init_to_signatures(plant, tmp_path, command):
    files = [plant["errors"], plant["failures"]]
    study, (site,) = started(tmp_path, files)
    assert (site.name, len(site.log), len(site.log.sequences)) == ("PdM", 450, 10)
    fourfold.run(study, tmp_path / "site")
    chains = (tmp_path / "site/pdm/signatures.csv").read_text("utf-8")
    found = {x.partition(",")[0] for x in chains.splitlines()[1:]}
    assert found == {"error2 -> pump", "error2 -> file=PdM_failures"}
    assert "error2" in command("signatures", *files, "--target", "pump").stdout


def test_devices_show_that_files_are_parts_whatever_their_names(plant, tmp_path):
    files = [plant[x].rename(tmp_path / y) for x, y in (("errors", "a.csv"), ("failures", "b.csv"))]
    assert len(started(tmp_path, files)[1]) == 1
    assert len(started(tmp_path, files, each="site")[1]) == 2


def test_all_files_of_a_plant(plant, tmp_path):
    study, (site,) = started(tmp_path, plant.values())
    assert {"failure pump", "comp pump", "error2"} <= set(site.log.classes)
    assert site.table.frequencies("model").tolist() == [200, 200]
    keys = tomllib.loads(study.read_text("utf-8"))
    files = {x: [tmp_path / y for y in keys["sites"]["PdM"]["log"]] for x in ["log"]}
    by_model = Study(files | {"join": plant["machines"], "split": "model"}).sites()
    assert [(x.name, x.log.sequences[0], len(x.log)) for x in by_model] == [
        ("A", "2", 270),
        ("B", "1", 270),
    ]
    (site,) = started(tmp_path, plant.values(), thresholds={"volt": 185})[1]
    assert site.log.counts[site.log.code("volt above 185")] == 20
    assert len(site.log.sequences) == 10


def test_a_key_that_was_read_as_a_number_finds_its_spelling(tmp_path):
    frame = pl.DataFrame({"code": [1.1, 2.25, 1.1, 30.0], "x": [1, 2, 3, 4]})
    lookup = saved(tmp_path, "m.csv", "code,maker\n1.10,a\n2.250,b\n30.00,b\n3,c\n")
    assert table_of(frame, join=lookup, key="code").codes["maker"].tolist() == [0, 1, 0, 1]


def test_a_join_names_its_doubts(plant, tmp_path):
    renamed = saved(
        tmp_path, "m.csv", "id,maker\n" + "".join(f"{i}.0,{'xy'[i > 3]}\n" for i in range(1, 10))
    )
    assert table_of(plant["telemetry"], join=renamed).frequencies("maker").tolist() == [120, 240]
    with pytest.raises(FourfoldError, match="line 3 repeats the key '1'"):
        table_of(
            plant["telemetry"],
            join=saved(tmp_path, "m.csv", "id,x\n1,a\n1,b\n"),
            key=["machineID", "id"],
        )
    with pytest.raises(FourfoldError, match="Give --key"):
        table_of(plant["telemetry"], join=saved(tmp_path, "m.csv", "id,x\nP,a\nQ,b\n"))


@pytest.mark.parametrize(
    ("name", "apart", "sites", "sequences"),
    [
        ("run_{}", 0, 1, 3),
        ("2024-0{}", 100, 1, 1),
        ("wt{}", 0, 3, 1),
        ("plant {}", 100, 3, 1),
        ("p{}/alarms", 0, 3, 1),
    ],
)
def test_runs_periods_and_sites(name, apart, sites, sequences, tmp_path):
    rows = [[[at(i * apart + j * j / 10), "abc"[j % 3]] for j in range(30)] for i in range(3)]
    files = [
        saved(tmp_path, f"{name.format(i + 1)}.csv", delimited([["time", "alarm"], *x]))
        for i, x in enumerate(rows)
    ]
    found = started(tmp_path, files)[1]
    assert (len(found), len(found[0].log.sequences)) == (sites, sequences)
    assert sum(len(x.log) for x in found) == 90


def test_each_folder_is_a_site_with_its_parts(plant, tmp_path):
    files = [
        saved(tmp_path, f"{x}/{y}.csv", plant[y].read_bytes())
        for x in ("north", "south")
        for y in ("errors", "failures")
    ]
    assert [(x.name, len(x.log)) for x in started(tmp_path, files)[1]] == [
        ("north", 450),
        ("south", 450),
    ]


def test_parts_must_agree_on_time_and_devices(plant, tmp_path):
    def beside(text, **settings):
        return read_log(
            [plant["errors"], saved(tmp_path, "x.csv", text)], LogSettings.check(settings)
        )

    stamped = f"t,machineID,stop\n{unix(START)}.5,1,jam\n"
    for text, message in (
        ("t,machineID,stop\n5,1,jam\n", "count time differently"),
        (stamped, "only one states the zone"),
        (f"t,stop\n{START},jam\n", "which column is the 'machineID'"),
    ):
        with pytest.raises(FourfoldError, match=message):
            beside(text)
    assert beside(stamped, timezone="UTC").times[0] == unix(START) + 0.5


def test_a_value_that_a_case_has_once_holds_for_all_of_it(tmp_path):
    rows = [
        [c, at(c + i / 10), x, "yn"[c % 2] * (i == 0 and c > 0)]
        for c in range(9)
        for i, x in enumerate("abc")
    ]
    path = saved(tmp_path, "l.csv", delimited([["case", "time", "activity", "drip"], *rows]))
    sites = Study({"log": path, "split": "drip"}).sites()
    assert [(x.name, x.log.sequences, len(x.log)) for x in sites] == [
        ("n", tuple("1357"), 12),
        ("y", tuple("2468"), 12),
    ]


def test_sepsis_splits_by_infusion(shared):
    sites = Study({"log": shared / "data/logs/sepsis.csv", "split": "Infusion"}).sites()
    assert [x.name for x in sites] == ["false", "true"]
    assert sum(len(x.log.sequences) for x in sites) == 1050
