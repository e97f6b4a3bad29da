"""Simulated tables with planted causes: a machine that fails, and a sum with surprises."""

import numpy as np
import polars as pl

import fourfold

CAUSES = [
    "[outlet - inlet](<= 8.6) & speed(<= 1380) => failed(yes)",
    "[flow * pressure](> 900) & line(B) => failed(yes)",
    "wear(> 248) => failed(yes)",
    "[torque * wear](> 12500) => failed(yes)",
]
THRESHOLDS = {
    "[outlet - inlet]": 8.6,
    "speed": 1380,
    "[flow * pressure]": 900,
    "wear": 248,
    "[torque * wear]": 12500,
}


def machine_runs(seed, rows=10_000, idle=4):
    """Each cause makes nine runs in ten fail, and one in five hundred fails anyway."""
    random = np.random.default_rng(seed)
    inlet = random.normal(300, 2, rows)
    frame = pl.DataFrame(
        {
            "inlet": inlet.round(2),
            "outlet": (inlet + random.normal(10, 1, rows)).round(2),
            "speed": random.normal(1500, 150, rows).round(),
            "flow": random.normal(30, 4, rows).round(2),
            "pressure": random.normal(22, 3.5, rows).round(2),
            "torque": random.normal(40, 10, rows).round(1),
            "wear": random.uniform(0, 250, rows).round(1),
            "line": random.choice(list("ABC"), rows),
            **{f"idle{i}": random.lognormal(i, 0.3, rows).round(3) for i in range(idle)},
        }
    )
    column = pl.col
    caused = frame.select(
        ((column("outlet") - column("inlet")).round(6) <= 8.6) & (column("speed") <= 1380)
        | (column("flow") * column("pressure") > 900) & (column("line") == "B")
        | (column("wear") > 248)
        | (column("torque") * column("wear") > 12500)
    ).to_series()
    failed = random.random(rows) < np.where(caused, 0.9, 0.002)
    return frame.with_columns(failed=np.where(failed, "yes", "no"))


def drifting_mill(seed, rows=10_000):
    """Like Matzka's AI4I 2020 table: a mill that fails if it sheds too little heat, or on power.

    The air's temperature is a random walk, and the process is 10 K warmer, plus a walk of its own.
    """
    random = np.random.default_rng(seed)
    air, excess = ((x - x.mean()) / x.std() for x in random.normal(size=(2, rows)).cumsum(axis=1))
    air = (300 + 2 * air).round(1)
    process = (air + 8.6 + excess - np.quantile(excess, 0.1)).round(1)
    torque = random.normal(40, 10, rows).clip(4).round(1)
    speed = (1540 - 13 * (torque - 40) + random.normal(0, 80, rows)).round()
    is_hot = ((process - air).round(1) <= 8.6) & (speed <= 1380)
    failed = is_hot | (torque * speed > 82_000) | (random.random(rows) < 0.002)
    columns = {"air": air, "process": process, "speed": speed, "torque": torque}
    return pl.DataFrame({**columns, "failed": np.where(failed, "yes", "no")})


TRENDS = ["a ++ y", "b ++ y", "c +- y"]
SURPRISES = {
    "dip": ("a", lambda x: -2.5 * (abs(x["a"] - 0.55) < 0.3)),
    "U shape": ("a", lambda x: x["a"] ** 2),
    "synergy": ("ab", lambda x: 3 * (x["a"] > 0.84) * (x["b"] > 0.84)),
    "XOR": ("de", lambda x: 1.5 * ((x["d"] > 0) ^ (x["e"] > 0))),
    "reversed subgroup": ("ad", lambda x: -2.5 * x["a"] * (x["d"] > 0.84)),
    "new cause": ("d", lambda x: 0.6 * x["d"]),
}
"""The columns of each, and what it adds to y."""


def sum_of_causes(seed, rows=5000, surprise=None):
    """y follows the ``TRENDS``. The proxy follows a and b, and d and e do nothing."""
    *values, own, noise = np.random.default_rng(seed).normal(size=(7, rows))
    x = dict(zip("abcde", values, strict=True))
    y = x["a"] + x["b"] - x["c"] + noise / 2 + (SURPRISES[surprise][1](x) if surprise else 0)
    return pl.DataFrame({**x, "proxy": x["a"] + x["b"] + own, "y": y})


def is_noticed(surprise, seed):
    """Whether a rule on a surprise's columns stays new, or in conflict."""
    rules = fourfold.rules(sum_of_causes(seed, surprise=surprise), target="y", knowledge=TRENDS)
    return len(rules.about(*SURPRISES[surprise][0]).filter(status=["new", "conflict"])) > 0
