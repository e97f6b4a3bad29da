"""Whole runs of a study, beside the last release: the first, and those after small edits."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.timing import SHARED, header, row

ROOT = Path(__file__).parent.parent
RELEASE = "07459b5"
YEARS = sorted((SHARED / "data/tables/gas-turbine").glob("gt_*.csv"))


def released(folder):
    """A folder from which Python imports the released package."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "checkout", filter="data")
    package = (folder / "checkout/app").rename(folder / "fourfold")
    for name in ("grammar", "kb", "miners", "ontology", "reports"):
        (folder / "checkout" / name).rename(package / name)
    return folder


def gas_turbine(folder, years):
    folder.mkdir(parents=True)
    sites = [f"sites.{x.stem}.table = '{x}'" for x in years]
    (folder / "study.toml").write_text(
        "\n".join(["title = 'A'", "knowledge = 'knowledge.txt'", *sites])
    )
    (folder / "knowledge.txt").write_text("TIT ++ TEY\nAT +- NOX\n")
    return folder


def python(*arguments, path, cwd):
    """What a new Python prints, with a folder at the front of its path."""
    settings = os.environ | {"FOURFOLD_CACHE": str(Path(cwd, "cache")), "PYTHONPATH": str(path)}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)
    line = [sys.executable, *arguments]
    return subprocess.run(line, cwd=cwd, env=settings, capture_output=True, check=True).stdout


def run(study, path):
    """The seconds that ``fourfold run`` takes in a new process, from start to end."""
    start = perf_counter()
    python("-m", "fourfold", "run", ".", "--out", "site", path=path, cwd=study)
    return perf_counter() - start


def edits(study, item):
    """The name of each run, once the study has been edited for it."""
    yield "first"
    with (study / "knowledge.txt").open("a") as file:
        print(f"\n{item}", file=file)
    yield "one more item"
    text = (study / "study.toml").read_text()
    (study / "study.toml").write_text(
        text.replace("title = '", "title = 'A").replace('title = "', 'title = "A', 1)
    )
    yield "another title"


def main():
    studies = {
        "Furnaces": (lambda x: shutil.copytree(ROOT / "examples/furnaces", x), "moisture ++ TGS"),
        "Gas turbine, one year": (lambda x: gas_turbine(x, YEARS[:1]), "CDP ++ GTEP"),
        "Gas turbine, five years": (lambda x: gas_turbine(x, YEARS), "CDP ++ GTEP"),
    }
    header("Study", "Run", "Seconds", f"Seconds of {RELEASE}", "Ratio")
    with tempfile.TemporaryDirectory() as name:
        room = Path(name)
        versions = {"now": "", "released": released(room / "release")}
        for version, path in versions.items():  # This compiles the kernels.
            for title, (write, _) in list(studies.items())[:2]:
                run(write(room / version / "warm" / title), path)
        for title, (write, item) in studies.items():
            now, then = (write(room / version / title) for version in versions)
            for edit, _ in zip(edits(now, item), edits(then, item), strict=True):
                ours, theirs = run(now, ""), run(then, versions["released"])
                row(title, edit, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main()
