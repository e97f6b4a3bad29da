"""Simulated exports of a historian: many tags, of which some move together."""

import numpy as np
import polars as pl

from tests.nulls import hours, smooth

STATUS_WORDS = ["Bad", "I/O Timeout", "Comm Fail"]


def historian(tags, rows, seed=0, share=0.9, size=5, noise=0.15, load=0):
    """Hourly tags in groups that follow one signal, in units of their own.

    A tenth of the signals follow another loosely. ``reject`` is likely where two signals are high.
    A plant's ``load`` drives all signals, by about so many of their own deviations.
    """
    random = np.random.default_rng(seed)
    signals = smooth(random, rows, share, tags // size)
    followers = np.arange(9, signals.shape[1], 10)
    signals[:, followers] = 0.6 * signals[:, followers - 1] + 0.8 * signals[:, followers]
    if load:
        common = smooth(random, rows, 0.97, 1)
        signals += (
            load * common / common.std() * signals.std() * random.uniform(0.5, 1.5, tags // size)
        )
    scores = (signals - signals.mean(axis=0)) / signals.std(axis=0)
    columns = {"time": hours(rows)}
    for group, signal in enumerate(scores.T):
        for member in range(size):
            scale = random.uniform(1, 20) * (-1 if member == 3 else 1)
            reading = signal + noise * random.normal(size=rows)
            columns[f"g{group}_{member}"] = (100 + scale * reading).round(3)
    both = (scores[:, 2] > 0.8) & (scores[:, 5] > 0.8)
    return pl.DataFrame(columns | {"reject": random.random(rows) < np.where(both, 0.6, 0.02)})


def independent(columns, rows, seed=0):
    values = np.random.default_rng(seed).normal(size=(columns, rows))
    return pl.DataFrame({f"x{i}": x.round(4) for i, x in enumerate(values)})


def correlated(columns, rows, seed=0, factors=5):
    """Each column is a mix of a few factors, with as much noise of its own."""
    random = np.random.default_rng(seed)
    loadings = random.normal(size=(columns, factors))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    values = loadings @ random.normal(size=(factors, rows)) + random.normal(size=(columns, rows))
    return pl.DataFrame({f"x{i}": x.round(4) for i, x in enumerate(values)})


def with_status_words(frame, seed=0):
    """Each column of measurements as text, with a word in place of a reading in three short
    outages."""
    random, length = np.random.default_rng(seed), len(frame) // 1000 + 1

    def text(column):
        column = column.cast(pl.String)
        for word in STATUS_WORDS:
            column.scatter(random.integers(len(frame) - length) + np.arange(length), word)
        return column

    return pl.DataFrame([text(x) if x.dtype.is_float() else x for x in frame])
