"""What all tests share. A test that lacks something skips with the reason; in CI that fails."""

import gc
import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import fourfold
from fourfold.cli import main
from fourfold.runtime import progress
from fourfold.runtime.memory import collect_cycles_rarely
from tests.browsers import chromium_path

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give each run an empty cache, which its workers and their child processes inherit."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="fourfold-tests-")
        config.add_cleanup(cache.cleanup)
        os.environ["FOURFOLD_CACHE"] = cache.name
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each core has a worker already.
    # So has polars here. Child processes keep its threads, and must give the same bytes.
    with patch.dict(os.environ, POLARS_MAX_THREADS="1"):
        import_module("polars").thread_pool_size()
    collect_cycles_rarely()
    import_module("fourfold.runtime.workers").WORTH_SECONDS = float("inf")  # No core is free.


def pytest_collection_finish():
    gc.freeze()  # Or each collection would go through all the modules and tests again.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the data and reference answers in ../shared")
    return folder


@pytest.fixture(scope="session")
def java():
    if not shutil.which("java"):
        pytest.skip("needs Java, for HermiT and the scoring engines")
    with patch.dict(os.environ, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"):
        yield  # Runs are too short to gain from Java's optimising compiler.


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := chromium_path()):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.requests, page.faults = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("dialog", lambda dialog: (page.faults.append(dialog), dialog.dismiss()))
    yield page
    page.close()
    assert page.faults == []


@pytest.fixture(scope="session")
def example_site(tmp_path_factory, worker_id):
    """Gives the folder of an example's website. It is built once for all workers, so only read
    it."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def site(name):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                fourfold.run(ROOT / "examples" / name, root / name)
        return root / name

    return site


@pytest.fixture(scope="session")
def heart_site(example_site):
    return example_site("heart")


@pytest.fixture(scope="session")
def command():
    """Runs the command line in this process, and returns what a finished process would hold."""

    def run(*arguments, cwd=".", input=""):
        line, level = list(map(str, arguments)), progress.log.level
        stdin = io.TextIOWrapper(io.BytesIO(input.encode()), "utf-8")
        with (
            chdir(cwd),
            patch.object(sys, "stdin", stdin),
            patch.multiple(progress.log, handlers=[], propagate=True),
            patch.object(progress, "report_to"),
            redirect_stdout(io.StringIO()) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
        ):
            try:
                with pytest.raises(SystemExit) as end:
                    main(line)
            finally:
                progress.log.setLevel(level)
        code = end.value.code or 0
        return subprocess.CompletedProcess(line, code, stdout.getvalue(), stderr.getvalue())

    return run


@pytest.fixture(scope="session")
def command_process():
    """Runs the command line in a process of its own, and returns that when it has finished."""

    def run(*arguments, **options):
        line = [sys.executable, "-m", "fourfold", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, encoding="utf-8", **options)

    return run
