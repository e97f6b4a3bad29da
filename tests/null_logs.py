"""Seeded, simulated logs as plants have them, in which no class has anything to do with another.

Each function gives a frame of ``time`` in seconds, ``event`` and ``device``.
"""

import numpy as np
import polars as pl

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
YEAR, CLASSES = 52 * WEEK, 15
LINKS = {("a", "b"), ("b", "c"), ("d", "e")}
"""Those that ``with_links`` plants."""


def frame(times, device=0):
    """The log of a list of times for each class."""
    names = np.repeat([f"c{i}" for i in range(len(times))], [len(x) for x in times])
    columns = {"time": np.concatenate(times).round().astype(np.int64), "event": names}
    return pl.DataFrame(columns).with_columns(device=pl.lit(device))


def _sizes(random):
    return random.integers(80, 700, CLASSES)


def _at_rate(random, rate, step):
    """Classes whose rates are all proportional to one, which is given for each step of time."""
    steps = (random.choice(len(rate), n, p=rate / rate.sum()) for n in _sizes(random))
    return [(x + random.random(len(x))) * step for x in steps]


def _running(random, hours=YEAR // HOUR):
    """By hour, whether the plant runs. It runs for days, and stands for days."""
    spells = random.exponential(np.tile([120, 90], 200)).astype(int) + 6
    return np.repeat(np.arange(len(spells)) % 2 == 0, spells)[:hours]


def _timer(random, period, jitter=0.0, fires=1.0):
    ticks = np.arange(random.uniform(0, period), YEAR / 2, period)
    return (ticks + random.normal(0, jitter, len(ticks)))[random.random(len(ticks)) < fires]


def _chattering(random, onsets):
    lengths = random.geometric(0.2, len(onsets))
    pauses = random.exponential(random.choice([5, 30, 200]), (len(onsets), lengths.max()))
    return (onsets[:, None] + pauses.cumsum(1))[np.arange(lengths.max()) < lengths[:, None]]


def noise(random):
    return frame(_at_rate(random, np.ones(1), YEAR))


def timers(random):
    """Timers of seven hours, each with its own phase."""
    return frame([_timer(random, 7 * HOUR) for _ in range(CLASSES)])


def jittering_timers(random):
    """Timers of one period that are early or late, skip beats, and have stray events."""
    period, times = random.uniform(3, 11) * HOUR, []
    for _ in range(CLASSES):
        own = _timer(random, period, random.choice([2, 60, 900]), random.uniform(0.3, 1))
        times.append(np.append(own, random.uniform(0, YEAR / 2, random.choice([0, 200]))))
    return frame(times)


def unlike_timers(random):
    periods = random.choice([2, 3.5, 5, 7, 7.01, 10, 14, 21, 35], CLASSES) * HOUR
    return frame([_timer(random, x, 20, 0.9) for x in periods])


def wandering_timers(random):
    """Each beat counts from the last, so the errors add up. Some of them chatter."""
    gaps = random.normal(7 * HOUR, random.choice([5, 100], (CLASSES, 1)), (CLASSES, 500))
    times = gaps.cumsum(1) + random.uniform(0, 7 * HOUR, (CLASSES, 1))
    return frame([x if i % 3 else _chattering(random, x) for i, x in enumerate(times)])


def batch_cycle(random):
    """Each class is likelier in its own part of a cycle of 17 hours."""
    phases = (random.normal(random.random(), 0.08, n) for n in _sizes(random))
    return frame([(random.integers(300, size=len(x)) + x) * 17 * HOUR for x in phases])


def shutdowns(random):
    return frame(_at_rate(random, _running(random), HOUR))


def shutdowns_of_three(random):
    return frame(_at_rate(random, _running(random), HOUR)[:3])


def timers_with_shutdowns(random):
    running = _running(random)
    times = (_timer(random, 7 * HOUR, 30) for _ in range(CLASSES))
    return frame([x[running[(x // HOUR).astype(int)]] for x in times])


def floods(random):
    """Upsets of unlike size and length, in which each class has its own share of its events."""
    starts, lengths = random.uniform(0, YEAR, 120), random.uniform(200, 1800, 120)
    weights, times = random.lognormal(0, 0.7, 120), []
    for n in _sizes(random):
        own = random.choice(120, round(n * random.uniform(0.2, 0.8)), p=weights / weights.sum())
        flooded = starts[own] + random.exponential(lengths[own] / 2)
        times.append(np.append(flooded, random.uniform(0, YEAR, n - len(own))))
    return frame(times)


def chattering_floods(random):
    """Each class joins three in ten of the upsets, and then chatters at its own pace."""
    upsets, times = random.uniform(0, YEAR, 150), []
    for n in _sizes(random):
        own = upsets[random.random(150) < 0.3]
        flooded = _chattering(random, own + random.uniform(0, 600, len(own)))
        times.append(np.append(random.uniform(0, YEAR, n // 2), flooded))
    return frame(times)


def daily_and_weekly(random):
    """Nights and weekends are quiet, and each class has its own hour."""
    times = []
    for n in _sizes(random):
        days = 7 * random.integers(52, size=n) + random.choice(7, n, p=[0.19] * 5 + [0.025] * 2)
        times.append(days * DAY + random.normal(random.uniform(8, 16), 1.5, n) * HOUR)
    return frame(times)


def weekly_jobs(random):
    """Each class has its time on Monday morning, in most weeks."""
    weeks = (np.flatnonzero(random.random(150) < 0.7) for _ in range(CLASSES))
    hours = (random.normal(random.uniform(6, 12), 0.1, 150) * HOUR for _ in range(CLASSES))
    return frame([x * WEEK + y[x] for x, y in zip(weeks, hours, strict=True)])


def shared_drift(random):
    """One rate for all, which wanders over hours and over months."""
    noises = random.normal(size=(2, YEAR // HOUR))
    fast, slow = np.convolve(noises[0], np.ones(12), "same"), noises[1].cumsum()
    return frame(_at_rate(random, np.exp(0.8 * fast / fast.std() + slow / slow.std()), HOUR))


def own_drift(random):
    walks = random.normal(size=(CLASSES, 364)).cumsum(1)
    return frame([_at_rate(random, np.exp(1.5 * x / x.std()), DAY)[0] for x in walks])


def own_lives(random):
    """Each class occurs for some weeks only."""
    lives = random.uniform(5 * DAY, 100 * DAY, CLASSES)
    sizes = zip(lives, _sizes(random), strict=True)
    return frame([random.uniform(0, YEAR) + random.uniform(0, x, n) for x, n in sizes])


def devices(random):
    """Each has its own life span, rate and mix of classes."""
    parts = []
    for device in range(40):
        start, life = random.uniform(0, YEAR), random.lognormal(np.log(20 * DAY), 1)
        sizes = random.poisson(random.lognormal(2, 1) * random.gamma(2, 0.5, CLASSES))
        parts.append(frame([start + random.uniform(0, life, n) for n in sizes], device))
    return pl.concat(parts)


def ageing_fleet(random):
    """Some classes grow rarer over the year on all devices, and others more common."""
    shapes = random.uniform(0.6, 6, (CLASSES, 2))
    lives = ([random.beta(*x, random.poisson(2)) * YEAR for x in shapes] for _ in range(150))
    return pl.concat(frame(x, device) for device, x in enumerate(lives))


def chatter(random):
    return frame([_chattering(random, x[::3]) for x in _at_rate(random, np.ones(1), YEAR)])


def cases(random):
    """Each case opens, and then each class may come, at an age of its own."""
    ages, shares = random.lognormal(np.log(2 * HOUR), 1, 8), random.uniform(0.2, 0.7, 8)
    ages[0], shares[0] = 0, 1
    case, code = np.nonzero(random.random((800, 8)) < shares)
    times = random.uniform(0, YEAR, 800)[case] + ages[code] * random.lognormal(0, 0.3, len(code))
    columns = {"time": times.round().astype(np.int64), "event": [f"c{x}" for x in code]}
    return pl.DataFrame(columns).with_columns(device=pl.Series(case, dtype=pl.Int32))


NULLS = [
    noise,
    timers,
    jittering_timers,
    unlike_timers,
    wandering_timers,
    batch_cycle,
    shutdowns,
    shutdowns_of_three,
    timers_with_shutdowns,
    floods,
    chattering_floods,
    daily_and_weekly,
    weekly_jobs,
    shared_drift,
    own_drift,
    own_lives,
    devices,
    ageing_fleet,
    chatter,
    cases,
]


def sepsis(shared):
    """The public log of a hospital's cases, which has real links."""
    rows = pl.read_csv(shared / "data/logs/sepsis.csv", separator=";", infer_schema=False)
    time = pl.col("Complete Timestamp").str.to_datetime("%Y/%m/%d %H:%M:%S%.f").dt.epoch("s")
    return rows.select(time=time, event="Activity", device="Case ID")


def with_an_ending(random, log):
    """The log with the event ``added`` soon after the end of a random 30% of its cases."""
    ends = log.group_by("device", maintain_order=True).agg(pl.col("time").max())
    ends = ends.filter(random.random(len(ends)) < 0.3)
    delays = random.choice([1, 60, HOUR]) * random.integers(1, random.choice([2, 9]), len(ends))
    added = ends.select(time=pl.col("time") + delays, event=pl.lit("added"), device="device")
    return pl.concat([log, added])


def with_links(random, log):
    """The log with ``LINKS`` planted in it. Their causes come within an hour of other events."""

    def somewhere(name, size):
        rows = log[random.integers(len(log), size=size)]
        later = pl.col("time") + random.integers(HOUR, size=size)
        return rows.with_columns(time=later, event=pl.lit(name))

    found = {x: somewhere(x, 120 if x in "ad" else 60) for x in "abcde"}
    for source, target in sorted(LINKS):
        causes = found[source].filter(random.random(len(found[source])) < random.uniform(0.5, 0.9))
        delays = np.exp(random.uniform(np.log(60), np.log(HOUR))) * random.uniform(
            0.5, 1.5, len(causes)
        )
        effects = causes.with_columns(
            time=pl.col("time") + delays.astype(np.int64), event=pl.lit(target)
        )
        found[target] = pl.concat([found[target], effects])
    return pl.concat([log, *found.values()])
