"""Random tables, logs and baskets are written in every form and read back. Broken ones are
refused."""

import random
import resource
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import fourfold
from fourfold.api.inputs import read_site
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_item
from fourfold.inputs.files.sheets import read_sheet
from fourfold.inputs.logs.reader import read_log
from fourfold.kb.knowledge.items import Knowledge
from tests.inputs.forms import BASKET_FORMS, LOG_FORMS, START, TABLE_FORMS, saved, unix

SEEDS = range(2)
WORDS = ["flow", "trip", "low oil", "Störung", "o'ring", "seal 2", "belt", "fuse", "température"]


def random_table(seed):
    own = random.Random(seed)
    names = [*own.sample(["heat", "lead", "flow rate", "Größe"], own.randint(2, 4)), "kind"]
    labels = own.sample(WORDS, 3)
    return names, [
        [
            *(round(own.gauss(0, 30), 1) * (own.random() < 0.9) for _ in names[1:]),
            own.choice(labels),
        ]
        for _ in range(own.randint(30, 250))
    ]


def random_log(seed):
    own = random.Random(seed)
    classes = ["flow", "trip", *own.sample(WORDS[2:], own.randint(0, 5))]
    seconds = sorted(own.sample(range(0, 2_000_000, 13), own.randint(30, 250)))
    return [(START + timedelta(seconds=x), own.choice(classes)) for x in seconds]


def random_baskets(seed):
    own = random.Random(seed)
    items = [*WORDS, "nut, large"]
    return [own.sample(items, own.randint(1, 5)) for _ in range(own.randint(30, 250))]


def table_of(path, **options):
    return read_site(path, Knowledge(), **options).table


def through_init(path):
    """The site of the study that ``init`` writes, which must leave nothing to settle."""
    study = fourfold.init(path, out=path.with_name(f"{path.name}.toml"))
    assert "TO SETTLE" not in study.read_text("utf-8")
    return Study(study).sites()[0]


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_tables(form, tmp_path):
    for seed in SEEDS:
        names, rows = random_table(seed)
        path = saved(tmp_path, f"{seed} {form}", TABLE_FORMS[form](names, rows))
        options = {"long": ["tag", "value"]} if "long" in form else {}
        table = table_of(path, **options) if seed else through_init(path).table
        labels = np.array(table.schema["kind"].categories)[table.codes["kind"]]
        columns = [*(table.numbers[x] for x in names[:-1]), labels]
        assert [list(x) for x in zip(*(x.tolist() for x in columns), strict=True)] == rows


@pytest.mark.parametrize("form", LOG_FORMS)
def test_logs(form, tmp_path):
    for seed in SEEDS:
        events = random_log(seed)
        path = saved(tmp_path, f"{seed} {form}", LOG_FORMS[form](events))
        log = read_log(path) if seed else through_init(path).log
        found = zip(log.times.tolist(), (log.classes[i] for i in log.codes), strict=True)
        assert (log.dated, list(found)) == (True, [(unix(x), y) for x, y in events])


@pytest.mark.parametrize("form", BASKET_FORMS)
def test_baskets(form, tmp_path):
    for seed in SEEDS:
        baskets = random_baskets(seed)
        table = table_of(
            saved(tmp_path, f"{seed} {form}", BASKET_FORMS[form](baskets)), baskets=True
        )
        columns = dict(table.codes)
        found = [sorted(x for x in columns if columns[x][i]) for i in range(table.length)]
        assert sorted(found) == sorted(map(sorted, baskets))


@pytest.mark.parametrize(
    "form", ["ragged.csv", "padded.xlsx", "headed.csv", "pairs.csv", "crosses.csv"]
)
def test_baskets_are_recognised(form, tmp_path):
    path = saved(tmp_path, form, BASKET_FORMS[form](baskets := random_baskets(0)))
    with pytest.raises(FourfoldError, match="--baskets"):
        fourfold.rules(path)
    assert through_init(path).table.frequencies("fuse")[1] == sum("fuse" in x for x in baskets)


def test_padded_baskets_whose_items_hardly_recur(tmp_path):
    own = random.Random(0)
    baskets = [[f"sku{own.randrange(9000)}" for _ in range(own.randint(1, 4))] for _ in range(300)]
    path = saved(tmp_path, "b.csv", BASKET_FORMS["padded.csv"](baskets))
    assert through_init(path).table.length == 300


def rule_in(site, text):
    return site.table.schema.bind(parse_item(text).formula)


GROUPS = {
    "table": ("check", "heat(> 70) => lead(> 3)", ",44,6,16,54"),
    "baskets": ("check", "seal(yes) => oil(yes)", ",57,5,40,84"),
    "log": ("relations", "--method=tom4l", ",737.1,"),
}


@pytest.mark.parametrize("group", GROUPS)
def test_the_shared_exports(group, shared, command, tmp_path):
    verb, argument, expected = GROUPS[group]
    needs = {"table-long": ["--long", "tag", "value"], "log-short-year": ["--date-order", "ymd"]}
    for path in sorted(shared.glob(f"inputs/{group}*")):
        options = needs.get(path.stem, ["--baskets"] if path.stem.startswith("baskets-") else [])
        line = [verb, path, argument, "--format", "csv"]
        assert expected in command(*line, *options).stdout, path
        assert not options or options[0] in command(*line).stderr
        order = {"date_order": "ymd"} if "short" in path.name else {}
        study = fourfold.init(path, out=tmp_path / f"{path.name}.toml", **order)
        (site,) = Study(study).sites()
        assert len(site.log) == 120 if group == "log" else site.table.rows in (120, 128, 186)
        if group != "log":
            assert expected.endswith(
                ",".join(map(str, site.counter.four_fold(rule_in(site, argument))))
            )


def fuzz(folder, rounds):
    """Damage a file of each form in seeded ways. Anything but a result or our own error is
    raised."""
    own, marks = random.Random(0), [*b"\"'{}[]<>,;|@%&#\\ \t\n\0-:.9", 0xFF]
    files = [(x, y(*random_table(0)), table_of) for x, y in TABLE_FORMS.items()]
    files += [(x, y(random_log(0)[:25]), read_log) for x, y in LOG_FORMS.items()]
    files += [
        (x, y(random_baskets(0)[:25]), lambda x: table_of(x, baskets=True))
        for x, y in BASKET_FORMS.items()
    ]
    for name, content, read in (x for x in files * rounds if isinstance(x[1], str)):
        data = bytearray(content.encode()[: own.choice([40, 300, 3000, 10**6])])
        for _ in range(own.choice([1, 2, 10])):
            at = own.randint(0, len(data))
            data[at : at + own.choice([0, 1, 30])] = bytes(own.choices(marks, k=2)) * own.choice(
                [0, 1, 1, 500]
            )
        try:
            path = saved(folder, name, bytes(data))
            table_of(path, long=["tag", "value"]) if "long" in name else read(path)
        except FourfoldError as error:
            assert "\n" not in str(error), error  # noqa: PT017


def test_damaged_files_under_a_cap_on_memory_and_time(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    script = f"import pathlib, {__name__} as x; x.fuzz(pathlib.Path({str(tmp_path)!r}), 2)"
    line, root = [sys.executable, "-W", "error", "-c", script], Path(__file__).parents[2]
    done = subprocess.run(line, cwd=root, preexec_fn=cap, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.xes", '<!DOCTYPE log [<!ENTITY a "x">]><log>&a;</log>', "expands no entities"),
        ("l.xes", '<!DOCTYPE log SYSTEM "other.dtd"><log/>', "follows no document type"),
        ("l.xes", "<log><trace>", "not well-formed XML"),
        ("l.xes", "<log>" + "<list>" * 300, "nested more than 200"),
        ("l.xml", "<html/>", "only XES is read"),
        ("t.jsonl", '{"a": 1}\n{"a": }\n', "line 2: this is not JSON"),
        ("t.jsonl", '{"a": 1}\n[1]\n', "line 2: a row is an object"),
        ("t.json", '{"a":' * 10**5, "nested too deeply"),
        ("t.json", '{"a":' * 70 + "1" + "}" * 70, "nested more than 60 deep"),
        ("t.arff", "@relation r\n@attribute x real\n@data\n1\n1,2\n", "line 5: there are 2 values"),
        ("t.arff", "@relation r\n@attribute x real\n@data\nhot\n", "line 4: 'x' is numeric"),
        (
            "t.txt",
            "kind     x\n" + "a b      1\nc        2\n" * 150 + "far-too-wide 3\n",
            "line 302 is not in line",
        ),
    ],
    ids=range(12),
)
def test_a_broken_file_gets_one_message(name, content, message, tmp_path):
    with pytest.raises(FourfoldError, match=f"{name}: .*{message}"):
        read_sheet(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    "lines",
    [
        ["tumour stage", "stage 1", "stage 2", "stage 2"],
        ["length", "39.1 mm", "40.2 mm", "38.5 mm"],
        ["alarm", "low flow", "high heat", "low flow"],
        ["last alarm", "low flow", "high heat", "low flow"],
        ["time", "2024-01-01 10:00", "2024-01-01 11:00"],
    ],
)
def test_one_column_of_phrases_stays_one(lines, tmp_path):
    assert list(read_sheet(saved(tmp_path, "t.csv", "\n".join(lines))).columns) == lines[:1]
