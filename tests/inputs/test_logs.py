from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.logs.plan import LogPlan
from fourfold.inputs.logs.reader import read_log
from fourfold.inputs.logs.settings import LogSettings


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return read_log(tmp_path / "log.csv", LogSettings.check(settings))

    return read


def events(log):
    names = (log.classes[i] for i in log.codes)
    return list(zip((log.times - log.times.min()).tolist(), names, strict=True))


def column(*times):
    return "time;alarm\n" + "".join(f"{x};a{i}\n" for i, x in enumerate(times))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M:%S+00:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M:%S,000",
        "%d.%m.%y %H.%M.%S",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a %b %d %H:%M:%S UTC %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
    ],
)
def test_dates_in_any_spelling(read, spelling):
    moments = [datetime(2019, 3, 5, 0, 30), datetime(2019, 6, 27, 12, 5), datetime(2020, 1, 2, 23)]
    log = read(column(*(x.strftime(spelling) for x in moments)))
    assert log.times.tolist() == [(x - datetime(1970, 1, 1)).total_seconds() for x in moments]
    assert log.dated


def test_dates_that_leave_the_order_open_ask_for_it(read):
    text = column("05/03/2019 10:00", "06/03/2019 10:00")
    with pytest.raises(FourfoldError, match=r"line 2, column 'time'.*--date-order"):
        read(text)
    assert read(text, date_order="dmy").duration == 86400
    assert read(text, date_order="mdy").duration == 31 * 86400


@pytest.mark.parametrize("wrong", ["2019-02-30 10:00", "soon", "2019-02-03 25:00", "10:00"])
def test_a_wrong_time_names_its_line(read, wrong):
    with pytest.raises(FourfoldError, match="line 4, column 'time'"):
        read(column("2019-02-01 10:00", "2019-02-02 10:00", wrong, "2019-02-04 10:00"))


def test_numbers_for_time(read):
    assert read(column(1551776327000, 1551776328500)).duration == 1.5
    assert read(column(1551776327000000001, 1551776328500000001)).duration == 1.5
    assert read(column(-2, "0,25")).times.tolist() == [-2, 0.25]
    assert read(column(1, 3), time_unit="min").duration == 120
    log = read(column(0.1, 0.4))
    assert np.diff(log.ticks) == log.to_ticks(0.3)


def test_a_clock_change(read):
    assert read(column("2021-03-28T01:59+01:00", "2021-03-28T03:01+02:00")).duration == 120
    night = [f"2021-10-31 {x}" for x in ("01:50", "02:10", "02:50", "02:10", "02:40", "03:10")]
    for rows in (night, night[::-1]):
        log = read(column(*rows), timezone="Europe/Paris")
        assert (np.diff(log.times) / 60).tolist() == [20, 40, 20, 30, 30]
    with pytest.raises(FourfoldError, match="skipped this time"):
        read(column("2021-03-28 02:30"), timezone="Europe/Paris")
    with pytest.raises(FourfoldError, match="unknown time zone"):
        read(column(*night), timezone="Paris")


def test_separate_date_and_time(read):
    expected = [(0, "a"), (120, "b")]
    assert events(read("Time,Date,Tag\n23:59,2020-01-01,a\n00:01,2020-01-02,b\n")) == expected
    days, clocks = [date(2020, 1, 1), date(2020, 1, 2)], [time(23, 59), time(0, 1)]
    frame = pl.DataFrame({"day": days, "clock": clocks, "what": ["a", "b"]})
    assert events(read_log(frame)) == expected


def test_the_order_and_repetition_of_rows_do_not_matter(read):
    rows = ["1,b", "1,a", "2,a", "5,c"]
    for own in (rows, rows[::-1], rows + rows[:2]):
        assert events(read("t,event\n" + "\n".join(own))) == [
            (0, "a"),
            (0, "b"),
            (1, "a"),
            (4, "c"),
        ]


def test_a_clear_row_is_no_occurrence(read):
    text = "time,alarm,status\n1,a,ON\n2,a,ACK\n3,a,off\n4,b,On\n"
    assert events(read(text)) == [(0, "a"), (3, "b")]
    assert len(read(text, state="none")) == 4
    assert events(read(text, raised="ack")) == [(0, "a")]


def test_sequences_names_and_variables(read):
    text = "case,time,code\nNA,1,7.0\nNA,2,08\nB,1,7\nB,3,9\n"
    log = read(
        text, by="case", rename={"7": "hot", "9": "cold"}, variables={"heat": ["h*", "cold"]}
    )
    assert (log.sequences, log.starts.tolist()) == (("B", "NA"), [0, 2, 4])
    assert (log.classes, log.variables) == (("08", "cold", "hot"), ("08", "heat", "heat"))
    assert log.named("HEAT") == [1, 2]
    assert len(read(text, by="none").sequences) == 1


def test_devices_with_classes_of_their_own_stay_in_one_sequence(read):
    assert len(read("device,time,alarm\np,1,a\np,2,a\nq,3,b\nq,4,b\n").sequences) == 1


def test_threshold_crossings(read):
    log = read("t,x\n0,1\n1,6\n2,\n3,7\n4,11\n5,2\n", thresholds={"x": [5, 10]})
    assert events(log) == [(0, "x above 5"), (3, "x above 10"), (4, "x below 5"), (4, "x below 10")]
    assert set(log.variables) == {"x"}


@pytest.mark.parametrize("text", ["", "time,alarm\n"])
def test_an_empty_file(read, text):
    with pytest.raises(NoRowsError):
        read(text)


@pytest.mark.parametrize(
    ("file", "columns"),
    [
        ("logs/telecom/wireless.csv", ["start_timestamp", "alarm_id", "device_id"]),
        ("logs/turbines/event_data.csv", ["time_on", "code", "turbine_num"]),
        ("logs/infrastructure.csv", ["SYSTEM_TS", "FAULT_CODE", "FAULT_MEMBER", "ACTIVE"]),
        ("logs/sepsis.csv", ["Complete Timestamp", "Activity", "Case ID"]),
        ("logs/buildings/site2c.csv", ["column_1", "column_3"]),
        ("logs/buildings/site38c.csv", ["column_1", "column_3"]),
        ("logs/buildings/site50c.csv", ["column_1", "column_3"]),
        ("exports/hmi-alarms.csv", ["TimeString", "MsgText", "StateAfter"]),
        ("exports/sensor-alarms.csv", ["Date and time", "Alarm", "Status"]),
    ],
)
def test_real_logs_are_guessed(shared, file, columns):
    found = LogPlan(read_sheet(shared / "data" / file), LogSettings()).settings
    assert [*found.time, *found.event, *found.by, *found.state] == columns
    assert len(read_log(shared / "data" / file, LogSettings(date_order="dmy")))
