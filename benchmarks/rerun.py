"""A study's second run, after an edit of its knowledge file, beside its first."""

import os
import shutil
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path
from time import process_time

from benchmarks.timing import SHARED, alone, header, row

FURNACES = Path(__file__).parent.parent / "examples/furnaces"

STAGES = {
    "Mining": ["api.running:ask_all", "api.reporting:ExceptionAsking.answer"],
    "Suggestions": ["api.reporting:suggest"],
    "Records": ["api.reporting:to_turtle", "kb.publishing:report", "kb.publishing:_completed"],
    "Validation": ["reports.site:read_report"],
    "Pages": ["reports.site:website"],
}
"""The functions of each stage. What one spends within another counts for the inner one."""


def staged_run(study, out):
    """Seconds of CPU: in all, and by stage."""
    spent, open_stages = Counter(), []

    def timed(stage, function):
        def call(*arguments, **options):
            open_stages.append(stage)
            start = process_time()
            result = function(*arguments, **options)
            spent[open_stages.pop()] += (seconds := process_time() - start)
            spent.subtract(dict.fromkeys(open_stages[-1:], seconds))
            return result

        return call

    for stage, names in STAGES.items():
        for module, _, path in (name.partition(":") for name in names):
            owner, (*classes, name) = import_module(f"fourfold.{module}"), path.split(".")
            owner = getattr(owner, classes[0]) if classes else owner
            setattr(owner, name, timed(stage, getattr(owner, name)))
    import_module("fourfold").run(study, out)
    return process_time(), [spent[stage] for stage in STAGES]


def gas_turbine(folder):
    folder.mkdir()
    files = sorted((SHARED / "data/tables/gas-turbine").glob("gt_*.csv"))
    sites = [f"sites.{x.stem}.table = '{x}'" for x in files]
    (folder / "study.toml").write_text("\n".join(["knowledge = 'knowledge.txt'", *sites]))
    (folder / "knowledge.txt").write_text("TIT ++ TEY\nAT +- NOX\n")
    return folder


def main():
    header("Study", "Run", "Seconds of CPU", *STAGES)
    with tempfile.TemporaryDirectory() as name:
        room = Path(name)
        os.environ["FOURFOLD_CACHE"] = str(room / "cache")
        studies = {
            "Furnaces": (shutil.copytree(FURNACES, room / "furnaces"), "moisture ++ TGS"),
            "Gas turbine": (gas_turbine(room / "turbine"), "CDP ++ GTEP"),
        }
        for title, (study, item) in studies.items():
            for run in ("first", "one more item"):
                (total, stages), _ = alone(staged_run, study, study / "site")
                row(title, run, *(f"{x:.1f}" for x in (total, *stages)))
                with (study / "knowledge.txt").open("a") as file:
                    print(f"\n{item}", file=file)


if __name__ == "__main__":
    main()
