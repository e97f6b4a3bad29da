"""A plan is right, or it asks. The answers are those of ``../shared/pitfalls.md``, or are
planted."""

import random
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.doubts import DoubtError
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.logs.settings import LogSettings
from tests.inputs.forms import START, delimited, saved, unix
from tests.inputs.test_forms import rule_in, table_of


@pytest.fixture
def misread(shared, tmp_path):
    """Gives a file's path, and its site by way of ``init``, which must leave nothing to settle."""

    def read(name):
        study = fourfold.init(path := shared / "inputs/misread" / name, out=tmp_path)
        assert "TO SETTLE" not in study.read_text("utf-8")
        return path, Study(study).sites()[0]

    return read


THREE = (
    "spanish_acks",
    "spanish_states",
    "ignition_states",
    "ignition_eventtype",
    "cimplicity",
    "duration_log",
)
LOGS = {f"{x}.csv": (62, 3, 1, 25) for x in THREE} | {
    "shelved.csv": (300, 30, 1, 0),
    "clock_reset.csv": (500, 3, 1, None),
    "bedside_ja.csv": (150, 3, 4, None),
    "partial.xes": (180, 3, 60, None),
    "own_lifecycle.xes": (360, 6, 60, None),
    "classifier.xes": (240, 4, 60, None),
    "dates.arff": (40, 2, 1, None),
}
"""The events, classes, sequences and fleeting raises."""


@pytest.mark.parametrize("name", LOGS)
def test_logs(name, misread):
    path, site = misread(name)
    for log in (site.log, read_log(path)):
        lengths = log.details.durations
        fleeting = None if lengths is None else np.count_nonzero(lengths <= 10)
        assert (len(log), len(log.classes), len(log.sequences), fleeting) == LOGS[name]
        assert lengths is None or np.isfinite(lengths).all()
        assert name != "dates.arff" or log.duration > 200 * 86400  # The month is first.


TABLES = {
    "minus200.csv": (200, {"co": 166, "nox": 166, "temp": 200}),
    "merged_down.xlsx": (200, dict.fromkeys(["line", "heat", "flow", "grade"], 200)),
    "summary_rows.xlsx": (60, dict.fromkeys(["heat", "flow", "yield"], 60)),
    "name_error.xlsx": (60, {"heat": 59, "flow": 60}),
    "durations.xlsx": (39, {"k": 39, "x": 39}),
    "redcap_repeat.csv": (400, {"smoker": 400, "sbp": 300}),
    "redcap_small.csv": (18, {"age": 18, "sbp": 18}),
    "time_value_pairs.csv": (230, {"heat": 200, "power": 200}),
    "niagara_trend.csv": (200, {"Supply Temp": 200, "Valve": 200, "Fan": 200}),
    "wincc_tags.csv": (100, {"heat": 100, "power": 100}),
    "resaved_wincc.csv": (100, {"heat": 100, "power": 100}),
    "three_header_rows.csv": (200, {"Station 1, Sun": 200, "Meter, Power": 200}),
    "quoted_rows.csv": (200, {"line": 200, "grade": 200}),
    "nominal.arff": (150, {"region": 150, "s": 150}),
    "weights.arff": (70, {"a": 70, "n": 70, "c": 70}),
    "plant.sqlite": (200, {"line": 200, "heat": 200}),
}
"""The rows, and how many of them have a value in some columns."""


@pytest.mark.parametrize("name", TABLES)
def test_tables(name, misread):
    (path, site), (rows, known) = misread(name), TABLES[name]
    for table in (
        site.table,
        table_of(path, long=["VarName", "VarValue"] if "wincc" in name else None),
    ):
        assert (table.rows, {x: table.frequencies(x).sum() for x in known}) == (rows, known)
        assert "first_name" not in table.schema
    numbers = site.table.numbers
    if "power" in known:
        ratios = numbers["power"] / numbers["heat"]
        assert np.count_nonzero(np.abs(ratios - 2) < 0.1) == (170 if "pairs" in name else 100)
    if name == "merged_down.xlsx":
        assert tuple(site.counter.four_fold(rule_in(site, "line(south) => grade(reject)"))) == (
            90,
            10,
            0,
            100,
        )
    if name == "redcap_repeat.csv":
        smokers, others = (np.nanmean(numbers["sbp"][numbers["smoker"] == x]) for x in (1, 0))
        assert smokers - others == pytest.approx(30, abs=3)
    assert name != "niagara_trend.csv" or numbers["Supply Temp"][0] == 80.3
    assert name != "nominal.arff" or [x.size for x in site.table.schema] == [15, 3]


@pytest.mark.parametrize(
    "name", ["returns.csv", "nan_padded.csv", "r_quoted.csv", "spmf_sequences.txt"]
)
def test_baskets(name, misread):
    (path, site), rule = (
        misread(name),
        '"8"(yes) => "9"(yes)' if "spmf" in name else "seal(yes) => oil(yes)",
    )
    assert (len(site.table.schema), *site.counter.four_fold(rule_in(site, rule))) == (
        9,
        50,
        0,
        10,
        90,
    )
    with pytest.raises(FourfoldError, match="--baskets"):
        table_of(path)


def test_lost_hours_and_priorities(shared, command):
    assert (
        "lost its date and hour"
        in command("alarms", shared / "inputs/misread/excel_mmss.csv").stderr
    )
    shown = command("alarms", shared / "inputs/misread/priorities.csv").stdout
    assert re.search(r"Low: 74%, High: 24%, Highest: 2.*missed", shown)


@pytest.mark.parametrize("logs", [{}, {"state": "none"}])
def test_who_acknowledged_reaches_no_report(logs, shared, tmp_path):
    keys = {"log": shared / "inputs/misread/spanish_acks.csv", "logs": logs, "disclosure": "open"}
    fourfold.run(keys | {"questions": {"alarms": {"kind": "alarms"}}}, tmp_path)
    texts = [x.read_text("utf-8") for x in (tmp_path / "spanish-acks").iterdir()]
    assert any("low flow" in x for x in texts)
    assert not any(re.search(r"por op\d", x) for x in texts)


def test_an_agent_is_blanked_and_a_cause_is_not():
    texts = [
        "trip",
        "trip by overspeed",
        "low oil",
        "low oil acknowledged by Ann",
        "seal",
        "seal (by Bo)",
    ]
    frame = pl.DataFrame({"time": range(6), "alarm": texts, "Operator name": "Cy"})
    log = read_log(frame)
    assert log.classes == ("low oil", "seal", "seal (by #", "trip", "trip by overspeed")
    assert not log.details.descriptions


def journal(own):
    """A simulated journal with made-up words in columns of any order, and its raises."""

    def word():
        return "".join(own.choice("bdgkmpvz") + own.choice("aeiou") for _ in range(3)).title()

    raising, cleared = [word() for _ in range(own.choice([1, 1, 1, 2]))], word()
    steps = [
        (word(), own.choice([1, 1, 0.3]), own.random() < 0.3) for _ in range(own.randint(0, 2))
    ]
    rows, raises, levels = [], [], [word() for _ in range(3)]
    for alarm in (f"{word()} {word()}" for _ in range(own.randint(2, 25))):
        time, level = own.uniform(0, 9000), own.choice(levels)
        for _ in range(own.randint(4, 12)):
            lasts = own.uniform(20, 600)
            cycle = [(0, own.choice(raising)), (lasts, cleared)]
            cycle += [
                (lasts * own.uniform(0.1, 0.9) + lasts * late, x)
                for x, share, late in steps
                if own.random() < share
            ]
            rows += [
                [START + timedelta(seconds=round(time + x)), alarm, y, level, own.choice("PQR")]
                for x, y in cycle
            ]
            raises.append((unix(START) + round(time), alarm))
            time += 2 * lasts + own.expovariate(1 / 20_000)
    names = own.choice([["time", "alarm", "state", "priority", "crew"], [word() for _ in range(5)]])
    order, rows = own.sample(range(5), 5), sorted(rows, reverse=own.random() < 0.3)
    return [[x[i] for i in order] for x in (names, *rows)], sorted(raises)


def outcome(seed, folder):
    rows, raises = journal(random.Random(seed))
    try:
        log = read_log(saved(folder, "journal.csv", delimited(rows)))
    except DoubtError:
        return "asked"
    found = sorted(zip(log.times.tolist(), (log.classes[x] for x in log.codes), strict=True))
    return "right" if found == raises else f"wrong at seed {seed}"


def test_made_up_states_give_the_right_raises_or_a_question(tmp_path):
    found = [outcome(x, tmp_path) for x in range(30)]
    assert set(found) == {"right", "asked"}
    assert found.count("right") >= 12


def cycles(*states, apart=(0, 5, 10)):
    rows = [
        (START + timedelta(hours=i, seconds=i * i % 59 + x), f"tag {i * i % 7}", y)
        for i in range(40)
        for x, y in zip(apart, states, strict=False)
    ]
    return pl.DataFrame(rows, ["time", "tag", "state"], orient="row")


def test_a_new_state_stops_a_written_plan(tmp_path):
    (frame := cycles("ALARM", "RTN")).write_csv(path := tmp_path / "log.csv")
    study = fourfold.init(path, out=tmp_path)
    pl.concat([frame, cycles("SHELVED", "PARKED", apart=(1, 2))[:4]]).write_csv(path)
    with pytest.raises(DoubtError, match=r"which of 'PARKED' raise.*'logs\.ignored'"):
        Study(study).sites()
    assert len(read_log(path, LogSettings(raised=("alarm",)))) == 40


def test_words_that_contradict_the_rows_are_a_question():
    with pytest.raises(DoubtError, match="which of 'OFF', 'ON' raise"):
        read_log(cycles("OFF", "ON"))


def test_a_state_may_need_the_flag_of_acknowledgement():
    frame = (
        cycles("1 0", "1 1", "0 1")
        .with_columns(pl.col("state").str.split(" ").list.to_struct(fields=["Active", "Acked"]))
        .unnest("state")
    )
    assert read_log(frame).details.durations.tolist() == [10] * 40


def test_a_log_may_begin_in_the_middle_of_a_cycle():
    frame = cycles("Zed", "Yew", "Wax").filter(pl.col("tag") != "tag 4")
    assert len(read_log(frame[1:])) == len(frame) // 3 - 1


def test_a_return_within_a_message_is_not_blanked():
    frame = cycles("ALM", "Ack", "Recover")
    texts = pl.format(
        "Tank {} level is {} high {}", pl.col("tag").str.tail(1), pl.int_range(120) / 8, "state"
    )
    assert read_log(frame.select("time", message=texts)).details.durations.tolist() == [10] * 40


def test_clears_that_name_no_alarm_give_no_durations():
    frame = cycles("ON", "OFF").with_columns(
        tag=pl.col("state").replace({"ON": "link down", "OFF": "all is well"})
    )
    log = read_log(frame, LogSettings(state=("state",)))
    assert (len(log), log.details.durations) == (40, None)


def test_no_events_and_a_class_for_each_are_questions():
    with pytest.raises(DoubtError, match="there are no events: all rows clear"):
        read_log(cycles("RTN"), LogSettings(state=("state",)))
    frame = cycles("x").select("time", event=pl.format("e{}", pl.int_range(40)))
    with pytest.raises(DoubtError, match="the 40 events are of 40 classes"):
        read_log(frame)


def test_a_few_far_times_in_a_table_are_unknown(caplog):
    times = [START.replace(year=1999), *(START + timedelta(hours=i) for i in range(59))]
    table = table_of(pl.DataFrame({"time": times, "x": np.arange(60) % 7}))
    assert (table.rows, np.flatnonzero(np.isnan(table.times)).tolist()) == (60, [0])
    assert "far from all others: 1" in caplog.text


def test_a_spike_in_one_column_or_at_zero_is_a_value():
    x, y = np.random.default_rng(0).normal(50, 5, (2, 100))
    for first, second in ((-200, 50), (0, 0)):
        x[:10], y[:10] = first, second
        assert table_of(pl.DataFrame({"x": x, "y": y})).numbers["x"][0] == first


def test_what_would_be_lost_is_asked_about():
    odd = pl.DataFrame({x: [f"{x}={i} ok?" for i in range(30)] for x in "pq"} | {"k": [1, 2] * 15})
    with pytest.raises(DoubtError, match="most columns would be lost: 'p', 'q'"):
        table_of(odd)
    mostly_words = pl.DataFrame({"y": [*map(str, range(20)), *["Fail"] * 40], "k": [1, 2] * 30})
    with pytest.raises(DoubtError, match="column 'y': 67% of its values would be lost"):
        fourfold.rules(mostly_words, target="y")
    with pytest.raises(FourfoldError, match="the target 'y' has no values"):
        fourfold.rules(mostly_words.with_columns(y=np.nan), target="y")


def test_columns_that_never_share_a_row():
    rows = [
        (START + timedelta(minutes=i, seconds=x), *y)
        for i in range(30)
        for x, y in ((0, (i + 0.5, None)), (3, (None, 2 * i + 1.0)))
    ]
    frame = pl.DataFrame(rows, ["time", "heat", "power"], orient="row")
    with pytest.raises(DoubtError, match=r"never share a row, such as 'heat', 'power'.*--grid"):
        table_of(frame)
    numbers = table_of(frame, grid="1min", attributes={"power": {"type": "number"}}).numbers
    assert (numbers["power"] / numbers["heat"]).tolist() == [2] * 30
    assert table_of(frame, wide=True).rows == 60
