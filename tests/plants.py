"""Simulated plants whose direct links are known."""

import numpy as np
import polars as pl

import fourfold
from tests.nulls import hours, smooth

SHAPES = (
    lambda x: x,
    lambda x: x,
    lambda x: np.tanh(1.5 * x),
    lambda x: np.exp(x / 2),
    lambda x: np.maximum(x, -0.5),
    lambda x: x**2,
)
"""A third of the links are straight, and a sixth turn round."""


def plant(seed, tags=50, rows=5000, memory=0.9, noise=0.1, longest_lag=0):
    """Hourly tags in shuffled order, and the pairs of which one acts on the other.

    Each tag follows up to three earlier ones, and has a disturbance of its own with a ``memory``.
    It is read with white ``noise``, in standard deviations.
    """
    random = np.random.default_rng(seed)
    signals, links = smooth(random, rows, memory, tags).T.copy(), set()
    signals = (signals - signals.mean(axis=1, keepdims=True)) / signals.std(axis=1, keepdims=True)
    names = [f"t{i}" for i in random.permutation(tags)]
    for i in range(1, tags):
        count = min(i, random.choice(4, p=[0.15, 0.45, 0.3, 0.1]))
        for cause in random.choice(i, count, replace=False):
            effect = SHAPES[random.integers(len(SHAPES))](signals[cause].clip(-4, 4))
            effect = np.roll(effect, random.integers(longest_lag + 1))
            gain = random.choice([-1, 1]) * random.uniform(0.5, 1.5)
            signals[i] += gain * (effect - effect.mean()) / effect.std()
            links.add(frozenset([names[cause], names[i]]))
        signals[i] /= signals[i].std()
    readings = 50 + 10 * (signals + noise * random.normal(size=signals.shape))
    columns = dict(sorted(zip(names, readings.round(3), strict=True), key=lambda x: int(x[0][1:])))
    return pl.DataFrame({"time": hours(rows), **columns}), links


def scores(found, links):
    """Precision, recall and F1."""
    right = len(set(found) & links)
    return right / max(1, len(found)), right / len(links), 2 * right / (len(found) + len(links))


def linked_pairs(table):
    """The pairs that the map of a table links."""
    found = fourfold.rules(table).links().to_polars()
    return set(map(frozenset, found.select("first", "second").drop_nulls().rows()))
