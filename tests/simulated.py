"""Simulated tables whose truth is known."""

import numpy as np
import polars as pl


def noise(seed, rows=400):
    """Independent columns of every kind."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "x": rng.normal(size=rows),
            "y": rng.exponential(size=rows),
            "grade": rng.integers(1, 5, rows),
            "kind": rng.choice(["pump", "valve", "motor"], rows),
            "flag": rng.random(rows) < 0.4,
        }
    )


def shaped(effect, seed=0, rows=4000, spread=0.5):
    """B as a function of A and C, with noise in it and two columns of noise beside it."""
    rng = np.random.default_rng(seed)
    a, c, first, second, error = rng.normal(size=(5, rows))
    return pl.DataFrame(
        {"A": a, "C": c, "B": effect(a, c) + spread * error, "N1": first, "N2": second > 0}
    )


def graded(seed=0, rows=6000):
    """Categories 1 to 5: B follows A, C follows nothing, and Noise has the labels x and y."""
    rng = np.random.default_rng(seed)
    a, c = rng.integers(1, 6, (2, rows))
    b = np.clip(np.round(a + rng.normal(size=rows)), 1, 5).astype(int)
    frame = pl.DataFrame({"A": a, "B": b, "C": c})
    return pl.concat([frame.with_columns(Noise=pl.lit(label)) for label in "xy"])
