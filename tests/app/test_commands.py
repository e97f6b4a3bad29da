import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fourfold
from tests.conftest import ROOT

HEART, PENGUINS = ROOT / "examples/heart/heart.csv", ROOT / "examples/penguins/penguins.csv"


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        (
            ["rules", HEART, "--target", "num"],
            "antecedent succedent condition a b c d status explained_by",
        ),
        (
            ["rules", HEART, "--target", "num", "--contrast", "dataset"],
            "antecedent succedent condition a b c d status explained_by",
        ),
        (["check", HEART, "age +- thalch", "sex(male) => num(> 0)"], "formula verdict a b c d"),
        (
            [
                "exceptions",
                PENGUINS,
                "bill_length_mm +- bill_depth_mm",
                "--within",
                "sex",
                "species",
            ],
            "condition rule a b c d",
        ),
        (["suggest", PENGUINS], "formula explains"),
    ],
    ids=lambda x: x[0],
)
def test_scripts_can_rely_on_the_csv_columns(command, arguments, columns):
    done = command(*arguments, "--format", "csv")
    header, *rows = csv.reader(io.StringIO(done.stdout))
    assert header[: len(columns.split())] == columns.split()
    assert rows
    assert {len(row) for row in rows} == {len(header)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rules", HEART, "--target", "nun"], "unknown column 'nun'. Did you mean 'num'?"),
        (["check", HEART, "age +- "], "formula 1: column 7: the formula ends"),
        (
            ["rules", HEART, "--knowledge", "k.txt"],
            "k.txt, line 2: unknown column 'thalach'. Did you mean 'thalch'?",
        ),
        (
            ["rules", HEART, "--target", "num", "--target=exang"],
            "--target is given 2 times, but takes one value.",
        ),
        (["rules", "empty.csv"], "empty.csv: the file is empty."),
        (
            ["run", ROOT / "examples/heart", "--out", "mine"],
            "mine holds files that fourfold did not write",
        ),
    ],
    ids=lambda x: x[0],
)
def test_bad_input_gives_exit_2_and_one_message(command, tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "k.txt").write_text("# Known\nage +- thalach\n")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/index.html").touch()
    done = command(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("fourfold: ")) == (2, "", 1)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_knowledge_files_add_up(command, tmp_path):
    items = {"a.txt": "age ↑↓ thalch", "b.txt": "age ↑↑ trestbps"}
    for name, item in items.items():
        (tmp_path / name).write_text(item, "utf-8")
    files = [f"--knowledge={x}" for x in items]
    done = command("rules", HEART, *files, "--format", "csv", cwd=tmp_path)
    assert {x["explained_by"] for x in csv.DictReader(io.StringIO(done.stdout))} >= {
        *items.values()
    }


@pytest.mark.parametrize("arguments", [["--version"], ["check", HEART, "age +- thalch"]])
def test_a_full_disk_under_standard_output_gives_one_message(arguments):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    with Path("/dev/full").open("w") as full:
        line = [sys.executable, "-m", "fourfold", *arguments]
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "fourfold: standard output: No space left on device.\n"


def test_findings_print_on_a_console_that_lacks_the_logical_signs():
    found, console = (
        fourfold.check(HEART, "sex(male) & !exang(true) => num(0)", "age +- thalch"),
        io.BytesIO(),
    )
    with redirect_stdout(stream := io.TextIOWrapper(console, "cp1252")):
        print(found, flush=True)
    assert stream.encoding == "cp1252"
    assert b"age +- thalch" in console.getvalue()
    assert b" & " in console.getvalue()
    assert "age ↑↓ thalch" in repr(found)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fourfold", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "pydantic", "lark", "rdflib"}


def test_ctrl_c_ends_a_search_that_would_take_hours(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 5, (20_000, 40)))
    frame.write_csv(tmp_path / "t.csv")
    offers = "\n".join(f'{name} = "intervals"' for name in frame.columns[1:])
    (tmp_path / "q.toml").write_text(
        f'quantifier = "lift >= 4 and base >= 50"\ntarget = "column_0"\n[antecedent]\nlength = [1, 4]\n[antecedent.attributes]\n{offers}'
    )
    line = [sys.executable, "-m", "fourfold", "rules", "t.csv", "--question", "q.toml"]
    # A test run in the background would hand down that Ctrl-C is ignored.
    options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, **options) as process:
        assert any("candidate rules" in x for x in iter(process.stderr.readline, ""))
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


def test_the_wheel_is_one_package_that_runs_outside_the_checkout(tmp_path, heart_site):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "build", "site", "*.egg-info"),
    )
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info/" not in name} == {
            "fourfold"
        }
        wheel.extractall(tmp_path / "installed")
    for folder in (tmp_path / "installed").rglob("*"):
        if folder.is_dir():  # A file in its place keeps even root from writing a cache.
            (folder / "__pycache__").touch()
    nowhere = {
        "PYTHONPATH": str(tmp_path / "installed"),
        "HOME": os.devnull,
        "XDG_CACHE_HOME": os.devnull,
    }
    script = "import fourfold, sys; print(fourfold.__file__); fourfold.run(*sys.argv[1:])"
    line = [sys.executable, "-c", script, ROOT / "examples/heart", "site"]
    done = subprocess.run(
        line, cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True, check=True
    )
    assert Path(done.stdout.strip()).is_relative_to(tmp_path / "installed")
    assert (tmp_path / "site/hungary/disease.csv").read_bytes() == (
        heart_site / "hungary/disease.csv"
    ).read_bytes()
