"""Options are declared once, and a message names only those that its caller has."""

import ast
import re
import tomllib
from inspect import signature

import pytest
import typer

import fourfold
from fourfold.api.messages import as_options, reworded
from fourfold.api.study import Study
from fourfold.api.study_settings import LOG_KEYS
from fourfold.cli import _program
from tests.conftest import ROOT

OPTION = r"(?<![\w-])--[a-z][a-z-]*"
NAMES = list(typer.main.get_command(_program([])).commands)
FOR_PRINTING = {"output", "report", "page", "size", "floods", "events", "scores", "sql_table"}

DATES = [f"0{1 + i % 9}/0{1 + i % 5}/2024 {i % 24}:00,{'ab'[i % 2]}" for i in range(30)]
READINGS = [f"2024-03-01 {i // 2}:00,{'pq'[i % 2]},{i}.5" for i in range(40)]
BASKETS = ["oil,seal", "seal,belt,oil", "belt", "fuse,oil,seal,belt", "seal,fuse"] * 6
FILES = {
    "dates.csv": ["time,event", *DATES],
    "long.csv": ["time,tag,value", *READINGS],
    "baskets.csv": BASKETS,
    "days.csv": ["time,tag,value", *(f"{45000 + i / 4},{'pq'[i % 2]},{i}" for i in range(40))],
}


def options_of(name):
    command = typer.main.get_command(_program([name])).commands[name]
    return {y: x.name for x in command.params for y in (*x.opts, *x.secondary_opts) if "--" in y}


@pytest.fixture
def folder(tmp_path):
    for name, lines in FILES.items():
        (tmp_path / name).write_text("\n".join(lines))
    return tmp_path


@pytest.mark.parametrize("name", NAMES)
def test_each_option_is_a_keyword_of_the_function(name):
    keywords = {*signature(getattr(fourfold, name)).parameters}
    keywords |= {"timeout"} if name == "compare" else set()  # Its function takes all limits as one.
    assert set(options_of(name).values()) - FOR_PRINTING <= keywords


def test_the_source_names_only_options_that_exist():
    folders = ("app", "grammar", "inputs", "kb", "miners", "ontology", "runtime", "web")
    texts = (
        node.value
        for path in (y for x in folders for y in (ROOT / x).rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    named = {y for x in texts for y in re.findall(OPTION, x)}
    assert "--date-order" in named
    assert named - {y for x in NAMES for y in options_of(x)} == {"--help", "--version"}


@pytest.mark.parametrize("name", [x for x in NAMES if "--encoding" in options_of(x)])
def test_a_command_names_only_its_own_options(name, command, folder, heart_site):
    before = [heart_site / "hungary"] * (name == "recheck" or name == "predict")
    after = ["time ++ value"] * (name in ("check", "exceptions"))
    own = options_of(name)
    runs = [
        ["baskets.csv"],
        ["days.csv", "--long", "tag", "value"] if "--long" in own else ["dates.csv"],
    ]
    for i, (file, *options) in enumerate(runs):
        out = ["--out", f"{i}.toml"] * (name == "init")
        said = command(name, *before, file, *after, *options, *out, cwd=folder).stderr
        assert said
        assert set(re.findall(OPTION, re.sub(r"'[^']*'", "", said))) <= own.keys()


def test_advice_that_a_command_cannot_follow_is_left_out(command, folder):
    assert "give --baskets" in command("rules", "baskets.csv", cwd=folder).stderr
    said = command("alarms", "baskets.csv", cwd=folder).stderr
    assert said == "fourfold: baskets.csv: each line seems to list the items of a basket.\n"


@pytest.mark.parametrize(
    ("study", "advice"),
    [
        ("log = 'dates.csv'\nquestions.q.kind = 'alarms'", "logs.date_order = 'dmy'"),
        ("table = 'long.csv'", "long = ['tag', 'value']"),
        ("table = 'long.csv'", "wide = true"),
        ("table = 'baskets.csv'", "baskets = true"),
    ],
)
def test_a_study_is_told_the_line_that_mends_it(study, advice, command, folder):
    (folder / "study.toml").write_text(study)
    done = command("run", ".", cwd=folder)
    assert (done.returncode, re.findall(OPTION, done.stderr)) == (2, [])
    assert advice in done.stderr
    assert len(Study(folder, f"{study}\n{advice}").sites()) == 1


def test_a_question_of_a_study_is_told_its_key(command, folder):
    (folder / "study.toml").write_text(
        "log = 'dates.csv'\n[questions.q]\nkind = 'episodes'\nclosed = true"
    )
    assert "Give 'min_support'." in command("run", ".", cwd=folder).stderr


def test_guesses_become_toml_and_the_users_text_stays():
    said = reworded("guessed --time 'Date' --time 'Time' --event 'a --by b. C'.", LOG_KEYS)
    keys = tomllib.loads(f"x = {{ {said.removeprefix('guessed').removesuffix('.')} }}")
    assert keys["x"] == {"logs": {"time": ["Date", "Time"], "event": "a --by b. C"}}
    message = "old --copy.csv: 'Stop. Use --now' is no date.\n  x --y"
    assert reworded(message, as_options([])) == message


def test_an_unknown_keyword_is_answered_with_the_nearest():
    with pytest.raises(fourfold.FourfoldError, match=r"'dateorder'\. Did you mean 'date_order'"):
        fourfold.signatures("log.csv", dateorder="dmy")
