"""What all tests share. A test that lacks something skips with the reason; in CI that fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fourfold

ROOT = Path(__file__).parent.parent

os.environ["FOURFOLD_CACHE"] = str(ROOT / "build/cache")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
        pytest.skip("needs Java, for HermiT")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def heart_site(tmp_path_factory):
    """The folder of the heart example's site. Tests only read it."""
    return fourfold.run(ROOT / "examples/heart", tmp_path_factory.mktemp("heart") / "site").parent


@pytest.fixture(scope="session")
def command():
    """Runs the real command line, and returns the finished process."""

    def run(*arguments, **options):
        line = [sys.executable, "-m", "fourfold", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, encoding="utf-8", **options)

    return run
