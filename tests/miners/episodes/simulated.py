"""Simulated logs in seconds, in which no class has anything to do with another."""

from dataclasses import replace

import numpy as np

from fourfold.inputs.logs.log import Log

DAY = 86_400


def log_from(times_by_class, sequences=None):
    times = np.concatenate(list(times_by_class.values()))
    events = np.repeat(list(times_by_class), list(map(len, times_by_class.values())))
    return replace(Log.of(times.round(), events, sequences), in_seconds=True)


def poisson(random, classes=20, days=120):
    sizes = random.integers(20, 600, classes)
    return {f"c{i}": random.uniform(0, days * DAY, n) for i, n in enumerate(sizes)}


def noise(random):
    return log_from(poisson(random))


def chatter(random):
    def bursts(onsets):
        lengths = random.geometric(0.1, len(onsets))
        pauses = random.exponential(random.choice([5, 60, 900]), (len(onsets), lengths.max()))
        return (onsets[:, None] + pauses.cumsum(1))[np.arange(lengths.max()) < lengths[:, None]]

    return log_from({x: bursts(y[::4]) for x, y in poisson(random, days=30).items()})


def daily_cycle(random):
    noon = {x: random.normal(12 * 3600, 5400, len(y)) for x, y in poisson(random).items()}
    return log_from({x: random.integers(120, size=len(y)) * DAY + y for x, y in noon.items()})


def polled(random):
    """Nine times in ten lie on a grid of 15 minutes."""
    times = poisson(random, days=30)
    return log_from({x: y - y % 900 * (random.random(len(y)) < 0.9) for x, y in times.items()})


def short_cases(random):
    """Cases of two to eight events, which last from a minute to a day."""
    cases = np.repeat(np.arange(3000), random.integers(2, 9, 3000))
    times = random.random(len(cases)) * random.choice([60, 3600, DAY], 3000)[cases]
    return Log.of(times.round(), random.integers(5, size=len(cases)), cases)


def uneven_devices(random):
    devices = random.choice(30, 12_000, p=random.dirichlet(np.full(30, 0.3)))
    return Log.of(random.integers(10**6, size=12_000), random.integers(8, size=12_000), devices)


def ticking(random):
    """Up to three events at each tick."""
    return Log.of(np.repeat(np.arange(3000), 3), random.integers(12, size=9000))


NOISES = [noise, chatter, daily_cycle, polled, short_cases, uneven_devices, ticking]


def planted(random):
    """Noise, in which a leads to b after a minute, and b to c after five."""
    times = poisson(random, classes=8)
    a = random.uniform(0, 120 * DAY, 300)
    b = a[:240] + random.uniform(40, 80, 240)
    return times | {"a": a, "b": b, "c": b[:200] + random.uniform(200, 400, 200)}
