"""Pattern discovery: time and memory, power on simulated boxes, accuracy, and densities."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

import fourfold
from benchmarks.timing import SHARED, alone, header, row
from tests.planted import SHAPES, boxed, finds_box, labelled_sets, noise

RUNS = 200


def simulated(rows, strength):
    """14 columns of numbers and 6 of labels, which all share one factor of this strength."""
    random = np.random.default_rng(0)
    values = strength * random.normal(size=(rows, 1)) + random.normal(size=(rows, 20))
    labels = np.array(["ash", "elm", "fir", "oak", "yew"])
    columns = {f"x{i}": x.round(4) for i, x in enumerate(values.T[:14])}
    kinds = {
        f"k{i}": labels[np.digitize(x, [-1, -0.3, 0.3, 1])] for i, x in enumerate(values.T[14:])
    }
    return pl.DataFrame(columns | kinds)


def _discover(path, options):
    start = perf_counter()
    found = fourfold.patterns(path, **options)
    found.to_csv()
    return perf_counter() - start, len(found)


def speed():
    header("Rows", "Columns depend", "Model", "Patterns", "Seconds", "MB", "Time against noise")
    fourfold.patterns(simulated(300, 1)).to_csv()  # Compiles the kernels.
    with tempfile.TemporaryDirectory() as folder:
        path, base = Path(folder, "table.csv"), None
        for rows, strength, model in (
            (100_000, 0, "dependency"),
            (100_000, 1, "dependency"),
            (400_000, 1, "dependency"),
            (100_000, 1, "concentration"),
        ):
            simulated(rows, strength).write_csv(path)
            (seconds, count), peak = alone(_discover, path, {"model": model})
            base = base or seconds
            figures = f"{count:,}", f"{seconds:.1f}", f"{peak:.0f}", f"{seconds / base:.1f}"
            row(f"{rows:,}", "all" if strength else "none", model, *figures)


def power():
    def share(test):
        return f"{np.mean([bool(test(seed)) for seed in range(RUNS)]):.1%}"

    def anything(table):
        return len(fourfold.patterns(table, threads=1))

    header("Simulated table", "Counted", f"Share of {RUNS} runs")
    row("Mixed noise", "any pattern", share(lambda i: anything(noise(i))))
    row("Columns missing together", "any pattern", share(lambda i: anything(noise(i, gaps=True))))
    row("Uniform noise", "any pattern", share(lambda i: anything(boxed(i, 2, 0)[0])))
    for order, part in ((2, 0.15), (3, 0.1), (3, 0.05), (2, 0.05)):
        for width in (0.2, 0.25, 0.3):
            found = share(lambda i, box=(order, part, width): finds_box(i, *box))
            row(f"{order}-D box, {part:.0%} of the rows, side {width}", "the box", found)


def accuracy():
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    header("Data", "Patterns", "Tree", "Forest")
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0)
    peers = DecisionTreeClassifier(random_state=0), RandomForestClassifier(random_state=0)
    for name, data in labelled_sets(SHARED).items():
        scores = (
            cross_val_score(x, *data, cv=folds) for x in (fourfold.PatternClassifier(), *peers)
        )
        row(name, *(f"{x.mean():.1%}" for x in scores))


def densities():
    from scipy.stats import gaussian_kde

    header("Data", "fourfold", "gaussian_kde", "Difference")
    random = np.random.default_rng(0)
    tables = {f"{name} (simulated)": draw(random, 2000) for name, draw in SHAPES.items()}
    turbine = pl.read_csv(SHARED / "data/tables/gas-turbine/gt_2011.csv").to_numpy()
    tables["gas turbine, 11-D"] = random.permutation(turbine)[:2000]
    for name, values in tables.items():
        learnt, held_out = np.split(values, 2)
        ours = fourfold.density(learnt).log_pdf(held_out).mean()
        theirs = gaussian_kde(learnt.T).logpdf(held_out.T).mean()
        row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours - theirs:+.3f}")


def main():
    for part in (speed, power, accuracy, densities):
        part()
        print()
