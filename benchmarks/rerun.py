"""Whole runs of a study, beside the last release: the first, and those after small edits."""

import shutil
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.release import RELEASE, ROOT, python, versions
from benchmarks.timing import SHARED, header, row

YEARS = sorted((SHARED / "data/tables/gas-turbine").glob("gt_*.csv"))


def gas_turbine(folder, years):
    folder.mkdir(parents=True)
    sites = [f"sites.{x.stem}.table = '{x}'" for x in years]
    (folder / "study.toml").write_text(
        "\n".join(["title = 'A'", "knowledge = 'knowledge.txt'", *sites])
    )
    (folder / "knowledge.txt").write_text("TIT ++ TEY\nAT +- NOX\n")
    return folder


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
        paths = versions(room / "release")
        for version, path in paths.items():  # This compiles the rarer kernels.
            for title, (write, _) in list(studies.items())[:2]:
                run(write(room / version / "warm" / title), path)
        for title, (write, item) in studies.items():
            now, then = (write(room / version / title) for version in paths)
            for edit, _ in zip(edits(now, item), edits(then, item), strict=True):
                ours, theirs = run(now, paths["now"]), run(then, paths[RELEASE])
                row(title, edit, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main()
