"""What systems export and a reader could get wrong in silence: each is read right, or asked
about."""

import random
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import fourfold
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.columns import from_strings
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.measurements import read_measurements
from tests.inputs.forms import START, delimited, saved, unix
from tests.inputs.test_forms import table_of

LEVELS = [f"{i * 37 % 101 / 10 + 1.3:.1f}" for i in range(60)]


@pytest.fixture
def read(tmp_path):
    def read(rows, **settings):
        text = rows if isinstance(rows, str) else delimited(rows)
        return read_log(saved(tmp_path, "log.csv", text), LogSettings.check(settings))

    return read


def timed(*times):
    return [["time", "alarm"], *([x, f"a{i}"] for i, x in enumerate(times))]


def every_minute(names, rows):
    return [
        ["time", *names],
        *([START + timedelta(seconds=i * 60 + i * i % 37), *x] for i, x in enumerate(rows)),
    ]


def cells(*values):
    return pl.DataFrame({"x": [*LEVELS, *values], "k": "a"})


def counts(frame, antecedent, **options):
    found = fourfold.check(frame, f"{antecedent} => k(a)", **options)[0]
    return found["a"], found["c"]


def test_an_encoding_is_stated_and_can_be_given(tmp_path, caplog):
    rows = [
        ["cost", "state"],
        *([f"€{100 + i * 7 % 90}", "arrêté" if i % 5 == 0 else "running"] for i in range(500)),
    ]
    table = table_of(saved(tmp_path, "t.csv", delimited(rows).encode("cp1252")))
    assert (table.schema["state"].categories[0], table.numbers["cost"][0]) == ("arrêté", 100)
    assert "t.csv: read as Windows-1252" in caplog.text
    path = saved(tmp_path, "t.csv", "k,x\nřez,1\nřez,2\n".encode("cp852"))
    assert table_of(path, encoding="cp852").schema["k"].categories == ("řez",)
    for encoding, message in (("utf-8", "line 2: this is not text in utf-8"), ("rot13", "unknown")):
        with pytest.raises(FourfoldError, match=message):
            table_of(path, encoding=encoding)


@pytest.mark.parametrize("mark", "/-.")
def test_a_year_of_two_digits_may_come_first(read, mark):
    times = timed(*(f"24{mark}06{mark}{day} 10:00" for day in (13, 14, 20)))
    with pytest.raises(FourfoldError, match="--date-order 'ymd' or 'dmy'"):
        read(times)
    assert read(times, date_order="ymd").duration == 7 * 86400
    assert read(timed(*(f"{day}{mark}06{mark}24 10:00" for day in (13, 20)))).duration == 7 * 86400


def test_a_spreadsheets_days(read):
    assert read(timed(45445, 45446.5), time_unit="d").times[0] == unix(START)
    assert read([["Date", "alarm"], [45445, "a"], [45447, "b"]]).duration == 2 * 86400
    assert not read(timed(45445, 45447)).in_seconds
    with pytest.raises(FourfoldError, match="--time-unit 'd'"):
        read(timed(45445.25, 45446.5))


def test_names_of_zones(read):
    def offset(name, **settings):
        return (unix(START) - read(timed(f"{START} {name}"), **settings).times[0]) / 3600

    assert (offset("CST"), offset("CST", timezone="Asia/Shanghai")) == (-6, 8)
    assert (offset("IST", timezone="Europe/Dublin"), offset("BST", timezone="Asia/Dhaka")) == (1, 6)
    assert (offset("MESZ"), offset("UTC", timezone="Asia/Shanghai")) == (2, 0)
    assert read(timed("27.10.2024 02:50 MESZ", "27.10.2024 02:10 MEZ")).duration == 1200
    night = timed("2024-11-03 01:50 CDT", "2024-11-03 01:10 CST")
    assert read(night, timezone="America/Chicago").duration == 1200
    with pytest.raises(FourfoldError, match="--timezone"):
        read(timed("2024-04-06 23:50 CLST", "2024-04-06 23:10 CLT"))


@pytest.mark.parametrize("direction", [1, -1])
def test_a_clock_that_is_put_back_asks_for_its_zone(read, direction):
    clocks = ("01:50", "02:10", "02:50", "02:10", "02:40", "03:10")[::direction]
    with pytest.raises(FourfoldError, match=r"line [45], .*step back.*--timezone"):
        read(timed(*(f"2021-10-31 {x}" for x in clocks)))
    assert len(read(timed(*(f"2021-10-31 {x}" for x in clocks)), timezone="UTC")) == 6
    assert len(read(timed(*(f"2021-06-15 {x}" for x in clocks)))) == 6


def test_a_format_covers_what_no_guess_does(read):
    assert read(timed("154/2024 0130", "155/2024 0131"), time_format="%j/%Y %H%M").duration == 86460
    rows = [["Date", "Time", "code"], ["081109", "203615", "a"], ["081110", "000001", "b"]]
    assert read(rows, time_format="%y%m%d %H%M%S").times[0] == unix(
        datetime(2008, 11, 9, 20, 36, 15)
    )
    with pytest.raises(FourfoldError, match=r"line 3, .*does not fit the format '%Y'"):
        read(timed("2024", "soon"), time_format="%Y")


def test_lines_without_a_year_or_a_time(read, caplog):
    text = "Dec 31 23:59:58 pc1 sshd: start\n  at line 3\nJan  1 00:00:01 pc1 cron: stop\n"
    log = read(text)
    assert (log.duration, log.classes) == (3, ("cron: stop", "sshd: start"))
    assert "such as line 2: 1" in caplog.text


def test_long_whole_numbers_stay_apart():
    cards = [str(8901260123456789010 + i % 4) for i in range(80)]
    for column in (pl.Series(cards), pl.Series(cards).cast(pl.Int64)):
        assert table_of(pl.DataFrame({"card": column})).schema["card"].categories == tuple(
            cards[:4]
        )


@pytest.mark.parametrize(
    "words",
    [
        ["-999"],
        ["-9999.0", "-999"],
        ["9999"],
        ["1e30"],
        ["I/O Timeout", "Arrêt", "[-11059] No Good Data"],
    ],
)
def test_codes_and_status_words_are_missing(words, caplog):
    table = table_of(cells(*words))
    assert np.isnan(table.numbers["x"]).tolist() == [False] * 60 + [True] * len(words)
    assert caplog.text.count("for missing in 'x'") == 1


def test_what_only_looks_like_a_code_is_a_value():
    assert table_of(cells("-999"), attributes={"x": {"missing": []}}).numbers["x"][-1] == -999
    for values in ([*range(5, 700, 7), 999], [100, 200, 999], [0, 999], [*range(-990, 0, 9), -999]):
        assert table_of(pl.DataFrame({"x": values * 2})).numbers["x"].tolist() == values * 2
    assert table_of(pl.DataFrame({"x": ["1", "2", "many"] * 9})).schema["x"].size == 3
    assert table_of(pl.DataFrame({"x": ["0", "1", "Bad Input"] * 9})).schema["x"].size == 2


def test_a_detection_limit_is_unknown_only_for_a_cut_beyond_it():
    frame = cells(*["<1.2", "< 1.2", "ND"] * 20, ">12", ">12")
    above = sum(float(x) > 3 for x in LEVELS)
    assert counts(frame, "x(> 3)") == (above + 2, 120 - above)
    assert counts(frame, "x(<= 1.2)") == (60, 62)
    assert counts(frame, "x(> 0.5)") == (62, 0)
    assert counts(frame, "x(> 20)") == (0, 120)
    table = table_of(frame)
    assert table.schema["x"].cuts[0] == 1.2
    assert table.codes["x"][60:].tolist() == [0] * 60 + [table.schema["x"].size - 1] * 2
    assert table_of(frame, attributes={"x": {"cuts": [0.5, 3]}}).codes["x"][60] == -1


def test_a_duration_with_a_unit_needs_times_with_one():
    frame = pl.DataFrame({"t": [1, 5, 9], "event": ["a", "b", "a"]})
    with pytest.raises(FourfoldError, match="no known unit, so 15 min"):
        fourfold.episodes(frame, 1, span="15min")
    assert len(fourfold.episodes(frame, 1, span="15min", time_unit="min")) == len(
        fourfold.episodes(frame, 1, span=15)
    )


DOUBTS = {
    "the column 'alarm' is empty": every_minute(
        ["device", "alarm"], [[f"P{i % 3}", ""] for i in range(40)]
    ),
    "looks like a table": every_minute(
        ["heat", "load", "shift"], [[x, x + "1", "ab"[i % 2]] for i, x in enumerate(LEVELS)]
    ),
    "75% of the rows name no event": every_minute(
        ["alarm"], [["ab"[i % 8 // 4] * (i % 4 == 0)] for i in range(40)]
    ),
    "90% of the rows clear": every_minute(
        ["alarm", "status"], [["abc"[i % 3], "cleared" if i % 10 else "active"] for i in range(40)]
    ),
    "which of 'A', 'R' raise": every_minute(
        ["alarm", "kind"], [["xy"[i // 2 % 2], "AR"[i % 2]] for i in range(40)]
    ),
    "would merge, though 'Hour'": [
        ["Date", "Hour", "alarm"],
        *([f"2024-06-0{1 + i // 10}", i % 10, "ab"[i % 2]] for i in range(40)),
    ],
    "would merge, though 'point'": [
        ["time", "alarm", "point"],
        *([START + timedelta(hours=i // 4), "ab"[i // 4 % 2], "wxyz"[i % 4]] for i in range(40)),
    ],
}


@pytest.mark.parametrize("message", DOUBTS)
def test_a_guess_that_would_lose_much_is_a_question_everywhere(message, tmp_path, command):
    path = saved(tmp_path, "log.csv", delimited(DOUBTS[message]))
    asked = command("signatures", path)
    assert (asked.returncode, message in asked.stderr) == (2, True), asked.stderr
    study = fourfold.init(path, out=tmp_path)
    if "table" in message:
        assert "\ntable = " in study.read_text("utf-8")
    else:
        assert "TO SETTLE FIRST" in study.read_text("utf-8")
        with pytest.raises(FourfoldError, match=message):
            fourfold.run(study, tmp_path / "site")


def test_a_tags_high_and_low_alarms_are_two_classes(read):
    rows = [[tag, x + end] for tag in "pq" for x in ("HI", "LO") for end in ("", " NR")]
    log = read(every_minute(["tag", "type"], rows * 5))
    assert (log.classes, len(log)) == (("p HI", "p LO", "q HI", "q LO"), 20)


def messages(count=300):
    own = random.Random(0)
    forms = [
        lambda: f"Motor {own.randint(1, 9)} overheated at {own.uniform(80, 99):.1f} C",
        lambda: f"Motor {own.randint(1, 9)} stopped",
        lambda: f"Motor {own.randint(1, 9)} started",
        lambda: (
            f"user {own.choice(['root', 'admin', 'guest', 'backup'])} logged in from 10.0.0.{own.randint(1, 99)}"
        ),
        lambda: f"TI{own.choice([101, 102])} high, value={own.randint(1, 500)}",
        lambda: f"cannot open /var/run/{own.choice('abcdef')}.lock, job 0x{own.getrandbits(24):x}",
    ]
    return [[own.choice(forms)()] for _ in range(count)]


def test_messages_become_classes_in_any_order(read):
    expected = (
        "cannot open # job #",
        "Motor # overheated at # C",
        "Motor # started",
        "Motor # stopped",
    )
    expected += ("TI101 high, value=#", "TI102 high, value=#", "user # logged in from #")
    for rows in (messages(), messages()[::-1]):
        assert read(every_minute(["message"], rows)).classes == expected
    assert len(read(every_minute(["message"], messages()), templates=False).classes) > 150


def test_alarms_that_recur_keep_their_numbers(read):
    rows = [[f"Sensor #{i % 30} module error"] for i in range(300)]
    assert len(read(every_minute(["alarm"], rows)).classes) == 30
    assert read(every_minute(["alarm"], rows), templates=True).classes == ("Sensor # module error",)


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("1", "11,e1 test,e2,test"),
        ("TEST", "1,11,e1 test,e2"),
        ("e1", "1,11,e2,test"),
        ("e1*", "1,11,e2,test"),
        (r"^\d+$|test", "e2"),
    ],
)
def test_exclude(read, pattern, left):
    rows = every_minute(["alarm"], [["1"], ["11"], ["e1 test"], ["e2"], ["test"]])
    assert ",".join(read(rows, exclude=pattern).classes) == left


def test_extract(read):
    rows = every_minute(
        ["text"], [["P1: code 7 came"], ["P2: code 8 came"], ["P1: code 7 went"], ["reboot"]]
    )
    assert read(rows, extract=r"code (\d+)").classes == ("7", "8", "reboot")
    log = read(rows, extract=r"(?P<by>P\d): code (?P<event>\d+) (?P<state>\w+)")
    assert (log.classes, log.sequences, len(log)) == (("7", "8"), ("P1", "P2"), 2)
    with pytest.raises(FourfoldError, match="extract: '\\(a' is not a regular expression"):
        read(rows, extract="(a")


def long_table(**series):
    rows = [[START + timedelta(seconds=t), tag, x] for tag, own in series.items() for t, x in own]
    return pl.DataFrame(rows, ["time", "tag", "value"], orient="row")


def test_a_slow_tag_is_never_held(caplog):
    own = random.Random(0)

    def series(step, offset):
        return [(t + offset + own.uniform(-2, 2), float(t)) for t in range(600, 72_600, step)]

    frame = long_table(
        fast=series(60, 0), a=series(600, 0), b=series(600, 290), lab=series(7200, 30)
    )
    table = table_of(frame.sample(fraction=1, shuffle=True, seed=0), long=["tag", "value"])
    assert "a grid of 10 min" in caplog.text
    a, b, fast, lab = (table.numbers[x][:120] for x in ("a", "b", "fast", "lab"))
    assert a.tolist() == b.tolist() == list(range(600, 72_600, 600))
    assert np.abs(fast - a).max() <= 300
    assert lab[~np.isnan(lab)].tolist() == list(range(600, 72_600, 7200))
    hourly = table_of(frame, long=["tag", "value"], grid="1h")
    assert hourly.length in (20, 21)


def test_a_long_table_of_several_machines_with_bad_readings(tmp_path):
    rows = [
        [
            f"0{1 + i // 10}/02/2024 0{i % 10}:00",
            machine,
            tag,
            x + i,
            "°C",
            "Bad" if i == 3 else "Good",
        ]
        for machine, x in (("A", 0.5), ("B", 100.5))
        for tag in ("heat", "load")
        for i in range(30)
    ]
    path = saved(
        tmp_path,
        "t.csv",
        delimited([["Time", "Machine", "TagName", "Value", "Unit", "Quality"], *rows]),
    )
    with pytest.raises(FourfoldError, match="--long 'TagName' 'Value'"):
        table_of(path)
    assert table_of(path, long=()).length == 120
    table = table_of(path, long=["TagName", "Value"], date_order="dmy")
    assert table.numbers["heat"].tolist() == [
        x + i for x in (0.5, 100.5) for i in range(30) if i != 3
    ]


def test_several_status_words_do_not_hide_the_unit_of_a_few_readings():
    words = ["Bad", "Comm Fail", "I/O Timeout", "Shutdown"]
    cells = pl.Series([f"{i}.5 mm" for i in range(12)] + words)
    found = read_measurements(from_strings(cells), [], None)
    np.testing.assert_array_equal(found.numbers, [i + 0.5 for i in range(12)] + [np.nan] * 4)
    assert sorted(found.unread) == words
