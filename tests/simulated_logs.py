"""Seeded, simulated logs with known links, for the benchmark of signatures and for its tests."""

import numpy as np
import polars as pl

from fourfold.inputs.logs.log import Log

DAY = 86400


def as_log(times):
    """The log of a list of times for each class, to the second."""
    codes = np.repeat(np.arange(len(times)), [len(x) for x in times])
    return Log.of(np.round(np.concatenate(times)), codes)


def _noise(random, events, classes, days):
    shares = random.dirichlet(np.full(classes, 3))
    return [random.uniform(0, days * DAY, n) for n in random.multinomial(events, shares)]


def noise(seed, events=7682, classes=45, days=358):
    return as_log(_noise(np.random.default_rng(seed), events, classes, days))


def chatter(seed, events=7682, classes=45, days=358):
    """Every alarm repeats: half of the classes at a steady beat, the others at random."""
    random, times = np.random.default_rng(seed), []
    for i, starts in enumerate(_noise(random, events, classes, days)):
        sizes = random.geometric(1 / 12, len(starts))
        gaps = [np.full(n, 30) if i % 2 else random.exponential(20, n) for n in sizes]
        times.append(np.concatenate([x + np.cumsum(y) for x, y in zip(starts, gaps, strict=True)]))
    return as_log(times)


def daily(seed, events=30000, classes=45, days=358):
    """All classes share a working day, which starts sharply and fades."""
    random = np.random.default_rng(seed)
    return as_log(
        [
            x // DAY * DAY + 6 * 3600 + random.gamma(2, 2 * 3600, len(x))
            for x in _noise(random, events, classes, days)
        ]
    )


def floods(seed, events=7682, classes=45, days=358):
    """Now and then an upset sets off many classes within minutes, in no particular order."""
    random = np.random.default_rng(seed)
    upsets = random.uniform(0, days * DAY, 100)
    times = _noise(random, events // 2, classes, days)
    extra = [random.choice(upsets, len(x)) + random.exponential(300, len(x)) for x in times]
    return as_log(list(map(np.append, times, extra)))


def planted(seed, events=7682, classes=45, days=358, beside=None):
    """A log and its links: chains, forks and joins, with delays from 2 minutes to 4 hours."""
    random = np.random.default_rng(seed)
    times = _noise(random, events, classes, days)
    links = [(0, 1), (1, 2), (2, 3), (4, 5), (4, 6), (7, 9), (8, 9), (9, 10), (11, 12)]
    for source in (0, 4, 7, 8, 11):
        times[source] = random.uniform(0, days * DAY, events // classes)
    for source, target in links:
        causes = times[source][random.random(len(times[source])) < random.uniform(0.5, 0.9)]
        usual, size = np.exp(random.uniform(np.log(120), np.log(4 * 3600))), len(causes)
        shapes = random.uniform(0.5, 1.5, size), random.exponential(1, size)
        delays = usual * random.choice([*shapes, random.lognormal(0, 0.3, size)])
        times[target] = np.concatenate([times[target], causes + delays])
    if beside:
        times = [np.append(x, beside.times[beside.codes == i]) for i, x in enumerate(times)]
    return as_log(times), {(str(x), str(y)) for x, y in links}


def late(seed, events=700, classes=10, days=358):
    """Noise, in which class 0 brings class 1 half the time, after 6 to 24 hours."""
    random = np.random.default_rng(seed)
    times = list(random.uniform(0, days * DAY, (classes, events)))
    causes = times[0][random.random(events) < 0.5]
    times[1] = np.append(times[1], causes + random.uniform(DAY / 4, DAY, len(causes)))
    return as_log(times)


def cascades(seed, classes=20, devices=20, events=8000, delay=30, shape=1, days=20):
    """A Hawkes process on a ring of devices, with Weibull delays: a log, its links and neighbours.

    So many ``events`` come unprompted. A link acts on a device and on the two beside it.
    """
    random, rows = np.random.default_rng(seed), []
    links = np.argwhere(np.triu(random.random((classes, classes)) < 3 / classes, 1))
    for code in range(classes):
        size = events // classes
        own = [(random.uniform(0, days * DAY, size), random.integers(devices, size=size))]
        for source in links[links[:, 1] == code, 0]:
            times, places = rows[source]
            causes = np.repeat(
                np.arange(len(times)), random.poisson(random.uniform(0.1, 0.4), len(times))
            )
            delays, steps = (
                delay * random.weibull(shape, len(causes)),
                random.integers(-1, 2, len(causes)),
            )
            own.append((times[causes] + delays, (places[causes] + steps) % devices))
        rows.append(tuple(map(np.concatenate, zip(*own, strict=True))))
    times, places = map(np.concatenate, zip(*rows, strict=True))
    codes = np.repeat(np.arange(classes), [len(x) for x, _ in rows])
    ring = pl.DataFrame({"device": range(devices), "neighbour": np.roll(range(devices), 1)})
    return Log.of(times.round(), codes, places), {(str(x), str(y)) for x, y in links}, ring
