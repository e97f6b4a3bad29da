"""Simulated tables as plants have them, in which no column has anything to do with another."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

import fourfold
from fourfold.grammar.arithmetic import columns_in

COLUMNS = 8


def frame(values, **further):
    return pl.DataFrame({**further, **{f"x{i}": x for i, x in enumerate(values.T)}})


def hours(rows):
    return [datetime(2024, 1, 1) + timedelta(hours=i) for i in range(rows)]


def smooth(random, rows, share, columns=COLUMNS):
    """Autoregressive series of variance 1. With the share 1, random walks."""
    steps = random.normal(size=(rows, columns))
    if share == 1:
        return steps.cumsum(axis=0)
    steps[1:] *= np.sqrt(1 - share**2)
    return lfilter([1], [1, -share], steps, axis=0)


def autoregressive(share):
    return lambda random, rows: frame(smooth(random, rows, share))


def noisy_walks(random, rows):
    return frame(smooth(random, rows, 1) / 10 + random.normal(size=(rows, COLUMNS)))


def shuffled_walks(random, rows):
    return frame(smooth(random, rows, 1), time=hours(rows))[random.permutation(rows)]


def trends(random, rows):
    slopes = np.linspace(0, 1, rows)[:, None] * random.normal(0, 3, COLUMNS)
    return frame(slopes + random.normal(size=(rows, COLUMNS)))


def counters(random, rows):
    """Trends, beside a serial with gaps and two totalisers."""
    serial, energy = random.integers(1, 9, rows).cumsum(), random.gamma(4, size=rows).cumsum()
    return trends(random, rows).with_columns(
        tag=serial, energy=energy, steam=random.random(rows).cumsum()
    )


def regimes(random, rows):
    """Each column jumps a few times, at rows of its own."""
    spells = (random.random((rows, COLUMNS)) < 8 / rows).cumsum(axis=0)
    levels = np.take_along_axis(random.normal(size=(spells.max() + 1, COLUMNS)), spells, axis=0)
    return frame(levels + random.normal(0, 0.5, (rows, COLUMNS)))


def states(random, rows):
    """Labels that stay as they are for long."""
    spells = (random.random((rows, COLUMNS)) < 0.01).cumsum(axis=0)
    labels = random.choice(["idle", "low", "full"], (spells.max() + 1, COLUMNS))
    return frame(np.take_along_axis(labels, spells, axis=0))


def cycles(random, rows):
    periods = random.choice([7, 12, 24, 24, 48, 168, 168, 720], COLUMNS)
    waves = np.sin(2 * np.pi * (np.arange(rows)[:, None] / periods + random.random(COLUMNS)))
    return frame(waves + random.normal(0, 0.3, (rows, COLUMNS)))


def volatility(random, rows):
    """Only the spread drifts."""
    return frame(np.exp(smooth(random, rows, 0.995)) * random.normal(size=(rows, COLUMNS)))


def _grouped(random, groups):
    return random.normal(size=(groups.max() + 1, COLUMNS))[groups] + random.normal(
        0, 0.6, (len(groups), COLUMNS)
    )


def batches(random, rows):
    return frame(_grouped(random, np.arange(rows) // 50))


def uneven_batches(random, rows):
    shares = random.lognormal(0, 1.2, 60)
    groups = np.sort(random.choice(60, rows, p=shares / shares.sum()))
    return frame(_grouped(random, groups), batch=[f"B{x}" for x in groups])


def nested_batches(random, rows):
    """Batches of 20 within a dozen lots, each with a level of its own, in shuffled order."""
    batch = random.permutation(rows) // 20
    lot = batch * 12 // (batch.max() + 1)
    values = 0.7 * _grouped(random, batch) + random.normal(size=(12, COLUMNS))[lot]
    return frame(values, lot=[f"L{x}" for x in lot], batch=[f"B{x}" for x in batch])


def visits(random, rows):
    """Patients who come several times, in shuffled order."""
    groups = random.integers(0, rows // 10, rows)
    return frame(_grouped(random, groups), who=[f"P{x:04}" for x in groups])


def numbered_visits(random, rows):
    groups = random.integers(0, 50, rows)
    return frame(_grouped(random, groups), which=groups + 1)


def polled_machines(random, rows):
    """Four machines, each with a row for every hour."""
    values = smooth(random, rows // 4, 0.98, 4 * COLUMNS).reshape(-1, COLUMNS)
    return frame(
        values, time=np.repeat(hours(rows // 4), 4).tolist(), machine=list("abcd") * (rows // 4)
    )


def copies(random, rows):
    return frame(random.normal(size=(rows // 10, COLUMNS))[random.integers(0, rows // 10, rows)])


def stuck_logger(random, rows):
    values = random.normal(size=(rows, COLUMNS))
    for start in random.integers(0, rows, 2):
        values[start : start + rows // 10] = values[start]
    return frame(values)


def stops(random, rows):
    """A plant that is off now and then."""
    return frame((10 + smooth(random, rows, 0.5)) * (smooth(random, rows, 0.9, 1) < 1))


def sparse_counts(random, rows):
    return frame(
        np.column_stack([random.poisson(0.05, (rows, 4)), random.integers(1, 6, (rows, 4))])
    )


def shifts(random, rows):
    """Drifting signals beside a label that comes round, as shifts do."""
    crew = np.array(["early", "late", "night"])[np.arange(rows) // (rows // 600) % 3]
    return frame(smooth(random, rows, max(0.9, 1 - 2000 / rows)), shift=crew)


def _rare_spells(random, rows, columns):
    """For each column, ten spells of 30 rows at most."""
    flags, length = np.zeros((rows, columns), bool), min(30, rows // 400)
    starts = random.integers(0, rows - length, (10, 1, columns))
    flags[starts + np.arange(length)[:, None], np.arange(columns)] = True
    return flags


def outages(random, rows):
    """Each sensor has a few short gaps."""
    values = smooth(random, rows, 0.99)
    return frame(np.where(_rare_spells(random, rows, COLUMNS), np.nan, values))


def trips(random, rows):
    """Half of the columns say whether something has tripped, which is rare and brief."""
    return frame(np.hstack([smooth(random, rows, 0.99, 4), _rare_spells(random, rows, 4)]))


def fleet(random, rows, machines=4):
    """Like turbines in one weather, with its seasons. Each has autocorrelated errors of its own."""
    season = np.sin(2 * np.pi * (np.arange(rows) / rows + random.random()))[:, None]
    wind = 7 + 1.5 * season + 2.5 * smooth(random, rows, 0.97, 1)
    wind = (wind + 0.4 * smooth(random, rows, 0.5, machines)).clip(0)
    air = 10 + 8 * season + 3 * smooth(random, rows, 0.95, 1)
    air = air + 0.3 * smooth(random, rows, 0.9, machines)
    power = 2000 / (1 + np.exp((9 - wind) / 1.4)) * (1.04 - 0.004 * air)
    power *= 1 + 0.03 * smooth(random, rows, 0.8, machines)
    power += random.normal(0, 8, power.shape)
    return pl.DataFrame(
        {
            "time": np.repeat(hours(rows), machines).tolist(),
            "name": [f"T{i + 1}" for i in range(machines)] * rows,
            "wind": wind.ravel(),
            "air": air.ravel(),
            "power": power.ravel(),
        }
    )


NULLS = {
    **{f"AR({x})": autoregressive(x) for x in (0.5, 0.8, 0.95, 0.99)},
    "walks": autoregressive(1),
    **{
        x.__name__.replace("_", " "): x
        for x in (
            noisy_walks, shuffled_walks, trends, counters, regimes, states, cycles, volatility, batches,
            uneven_batches, nested_batches, visits, numbered_visits, polled_machines, copies, stuck_logger, stops, sparse_counts,
        )
    },
}  # fmt: skip
LONG_NULLS = NULLS | {x.__name__: x for x in (shifts, outages, trips)}
"""With those that only a table too long to be looked at whole could get wrong."""


def null(name, seed, rows=5000):
    return LONG_NULLS[name](np.random.default_rng(seed), rows)


def linked_walks(seed, rows=5000):
    """x1 follows x0 but has a walk of its own too, and x2 follows nothing."""
    walks = smooth(np.random.default_rng(seed), rows, 1, 3)
    walks[:, 1] = walks[:, 0] + walks[:, 1] / 2
    return frame(walks)


def link_with_strength(strength, seed, share=0.0, rows=4000):
    """Hourly rows in which y follows x with a strength that is a function of the time from 0 to
    1."""
    x, own, other = smooth(np.random.default_rng(seed), rows, share, 3).T
    weight = strength(np.linspace(0, 1, rows)) * np.ones(rows)
    y = weight * x + np.sqrt(1 - weight**2) * own
    return pl.DataFrame({"time": hours(rows), "x": x, "y": y, "z": other})


def linked_batches(seed, rows=3000):
    """Batches of 50, in which x1 follows x0."""
    values = _grouped(np.random.default_rng(seed), np.arange(rows) // 50)[:, :3]
    return frame(values + values[:, :1] * [0, 1, 0])


def switched(seed, switches, share=0.9, effect=2.0, rows=4000):
    """A setting x is switched a few times, and raises y by so many deviations. z follows
    nothing."""
    random = np.random.default_rng(seed)
    edges = (np.arange(1, switches + 1) + random.uniform(-0.3, 0.3, switches)) / (switches + 1)
    x = np.searchsorted(edges, np.arange(rows) / rows) % 2
    own, other = smooth(random, rows, share, 2).T
    return pl.DataFrame({"time": hours(rows), "x": 60 + 10 * x, "y": effect * x + own, "z": other})


def lab_values(seed, is_held=False, rows=4320):
    """A month of readings every ten minutes. y is sampled every two hours, and has r = 0.6 with
    x."""
    x, own, other = smooth(np.random.default_rng(seed), rows, 0.99, 3).T
    y, steps = 0.6 * x + 0.8 * own, np.arange(rows)
    y = y[steps // 12 * 12] if is_held else np.where(steps % 12, np.nan, y)
    times = [datetime(2024, 1, 1) + timedelta(minutes=10 * i) for i in range(rows)]
    return pl.DataFrame({"time": times, "x": x, "y": y, "z": other}).fill_nan(None)


def delayed(seed, share=0.99, delay=36, rows=5000):
    """y follows what x was so many rows before."""
    x, own, other = smooth(np.random.default_rng(seed), rows + delay, share, 3).T
    y = x[:rows] + own[delay:] / 2
    return pl.DataFrame({"time": hours(rows), "x": x[delay:], "y": y, "z": other[delay:]})


def small_study(seed, odds_ratio=2.7, rows=100):
    """Each deviation of x multiplies the odds of y. Three further columns have no bearing."""
    random = np.random.default_rng(seed)
    x, *others = random.normal(size=(4, rows))
    y = random.random(rows) < 1 / (1 + odds_ratio**-x)
    return pl.DataFrame({"x": x, "y": y, **dict(zip("uvw", others, strict=True))})


PLANTED = {
    **{f"{x} switches": lambda seed, x=x: switched(seed, x) for x in (2, 3, 5)},
    "2 switches, in noise of AR(0.99)": lambda seed: switched(seed, 2, 0.99, 5),
    "a lab value every two hours": lab_values,
    "the same, held in between": lambda seed: lab_values(seed, True),
    "a delay of 36 rows": delayed,
    "the same between walks": lambda seed: delayed(seed, 1),
    "an odds ratio of 2.7 in 100 rows": small_study,
}
"""In each, x raises y."""


def finders(frame):
    """Whether `check`, `rules` and `drivers` each confirm that x raises y."""
    item = "x ->+ y(true)" if frame["y"].dtype == pl.Boolean else "x ++ y"
    terms = (x for x in fourfold.drivers(frame, "y") if x["evidence"] == "confirmed")
    return (
        fourfold.check(frame, item)[0]["verdict"] == "confirmed",
        len(fourfold.rules(frame, target="y").about("x")) > 0,
        any("x" in columns_in(x["attribute"]) for x in terms),
    )
