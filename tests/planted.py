"""Simulated tables for pattern discovery: noise, and noise with a box of extra rows."""

from functools import lru_cache

import numpy as np
import polars as pl

import fourfold


def frame(values):
    return pl.DataFrame(values, [f"x{i}" for i in range(values.shape[1])], orient="row")


def noise(seed, rows=500, gaps=False):
    """Independent columns of four kinds. With gaps, three columns are missing together."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "normal": random.normal(size=rows),
            "skewed": random.lognormal(size=rows),
            "count": random.poisson(2, rows),
            "label": random.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1]),
            "flag": random.random(rows) < 0.3,
        }
    )
    known = pl.Series(random.random(rows) > 0.4 * gaps)
    return table.with_columns(pl.when(known).then(pl.col("normal", "count", "label")))


def boxed(seed, order, share, width=0.2, rows=1000, columns=6):
    """Uniform columns, with a share of the rows moved into a box on the first few."""
    random = np.random.default_rng(seed)
    values, moved = random.random((rows, columns)), int(share * rows)
    corner = random.uniform(0, 1 - width, order)
    values[:moved, :order] = corner + width * random.random((moved, order))
    return frame(values), moved


@lru_cache(100)
def boxed_patterns(seed, order, share, width):
    """The patterns of a table with a box, and how many rows were moved into it."""
    table, moved = boxed(seed, order, share, width)
    return fourfold.patterns(table, threads=1), moved


def finds_box(seed, order, share, width=0.2):
    """Whether an excess on just the box's columns holds at least half of the moved rows."""
    found, moved = boxed_patterns(seed, order, share, width)
    return any(
        x["residual"] > 0
        and x["order"] == order
        and all(f"x{j}(" in x["pattern"] for j in range(order))
        and np.count_nonzero(found.rows(i) < moved) >= moved / 2
        for i, x in enumerate(found)
    )


def _ring(random, rows):
    angles = random.uniform(0, 2 * np.pi, rows)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.1, (rows, 2))


SHAPES = {
    "normal, 1-D": lambda r, n: r.normal(size=(n, 1)),
    "normal, 2-D": lambda r, n: r.normal(size=(n, 2)),
    "normal, 4-D": lambda r, n: r.normal(size=(n, 4)),
    "correlated, 3-D": lambda r, n: r.normal(size=(n, 1)) + r.normal(0, 0.1, (n, 3)),
    "uniform": lambda r, n: r.random((n, 2)),
    "two clusters": lambda r, n: r.normal(size=(n, 2)) + 4 * r.integers(0, 2, (n, 1)),
    "lognormal": lambda r, n: r.lognormal(size=(n, 2)),
    "ring": _ring,
}
"""Distributions for density estimates, each a function of a generator and a number of rows."""


def labelled_sets(shared):
    """Wisconsin, iris and wine, as arrays with their classes."""
    from sklearn.datasets import load_iris, load_wine

    path = shared / "data/tables/wisconsin/breast-cancer-wisconsin.data"
    biopsies = np.genfromtxt(path, delimiter=",")
    return {
        "Wisconsin": (biopsies[:, 1:-1], biopsies[:, -1]),
        "iris": load_iris(return_X_y=True),
        "wine": load_wine(return_X_y=True),
    }
