"""What docs/architecture.md says of the code, where the import check cannot see it."""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import fourfold
from fourfold.runtime.compiling import KERNEL_FOLDERS
from tests.conftest import ROOT

PACKAGE = Path(fourfold.__file__).parent


def modules_with(*words):
    found = (x for x in PACKAGE.rglob("*.py") if any(y in x.read_text("utf-8") for y in words))
    return {x.relative_to(PACKAGE).as_posix() for x in found}


@pytest.fixture
def copy(tmp_path):
    """A copy of the package, without its compiled kernels."""
    return shutil.copytree(PACKAGE, tmp_path / "fourfold", ignore=shutil.ignore_patterns("*.nb?"))


def python(folder, *arguments):
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder)}, "encoding": "utf-8"}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_new_procedure_is_its_own_files_and_one_line(copy, tmp_path):
    shutil.copytree(Path(__file__).parent / "kb/new_procedure", copy, dirs_exist_ok=True)
    catalog, start = copy / "kb/procedures/catalog.py", "PROCEDURES = (\n"
    line = '    Entry("modes", "ModeProcedure", "Find what is usual."),\n'
    catalog.write_text(catalog.read_text("utf-8").replace(start, start + line), "utf-8")
    rows = ["north,day"] * 80 + ["north,night"] * 20 + ["south,day"] * 45 + ["south,night"] * 55
    (tmp_path / "t.csv").write_text("\n".join(["plant,shift", *rows]))
    (tmp_path / "study.toml").write_text(
        'table = "t.csv"\nsplit = "plant"\nquestions.q.kind = "modes"'
    )
    script = """if True:
        import fourfold
        from fourfold.cli import main
        print(fourfold.modes("t.csv", share=0.6)[0]["having"])
        fourfold.run(".", "site", validate=True)
        main(["modes", "t.csv", "--share", "0.6", "--format", "csv"])"""
    said = python(tmp_path, "-c", script).splitlines()
    assert (said[0], len(said)) == ("125", 3)
    assert "125,75,holds,shift(day)" in said[2]
    assert "Usually shift is day: 80 against 20." in (tmp_path / "site/north/index.html").read_text(
        "utf-8"
    )
    assert "45 against 55" in (tmp_path / "site/index.html").read_text("utf-8")


def test_a_kernel_is_compiled_anew_when_what_it_calls_has_changed(copy, tmp_path):
    (copy / "miners/caller.py").write_text(
        "from fourfold.miners.callee import level\n"
        "from fourfold.runtime.jit import kernel\n"
        "@kernel\n"
        "def call(): return level()\n"
    )
    callee = "from fourfold.runtime.jit import inner\n@inner\ndef level(): return {}\n"
    script = "from fourfold.miners.caller import call; print(call(), len(call._dispatcher.stats.cache_hits))"

    def result_and_hits(level):
        (copy / "miners/callee.py").write_text(callee.format(level))
        return python(tmp_path, "-c", script).split()

    assert list(map(result_and_hits, [1, 1, 20])) == [["1", "0"], ["1", "1"], ["20", "0"]]


def test_a_kernel_runs_though_a_full_disk_keeps_it_from_being_saved(copy, tmp_path):
    (copy / "miners/lone.py").write_text(
        "from fourfold.runtime.jit import kernel\n@kernel\ndef call(): return 7\n"
    )
    script = """if True:
        import resource
        from fourfold.miners.lone import call
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        print(call())"""
    assert python(tmp_path, "-c", script).split() == ["7"]
    assert not list(copy.rglob("lone*.nbc"))


def test_every_kernel_lies_where_changes_are_noticed():
    assert {x.partition("/")[0] for x in modules_with("runtime.jit")} <= set(KERNEL_FOLDERS)
    assert modules_with("njit", "numba.jit", "import jit") == {"runtime/compiling.py"}


def test_the_smallest_group_is_set_in_one_place():
    assert modules_with("SMALLEST_GROUP = ") == {"grammar/conventions.py"}


def test_no_context_variable_carries_an_argument():
    assert not modules_with("contextvars", "threading.local", "iter_modules", "__subclasses__")


def test_the_benchmarks_import_only_what_the_project_has():
    """They do not run here, and some need peers that are not installed."""
    for file in (ROOT / "benchmarks").glob("[a-z]*.py"):
        try:
            import_module(f"benchmarks.{file.stem}")
        except ModuleNotFoundError as error:
            assert error.name.partition(".")[0] not in ("fourfold", "benchmarks", "tests")  # noqa: PT017
