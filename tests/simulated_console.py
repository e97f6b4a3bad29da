"""Seeded, simulated alarm logs with known nuisances, and with known warnings."""

import numpy as np
import polars as pl

HOUR, DAY = 3600, 86_400
START = 1_700_000_123


def console(seed, days=40, usual=1500, classes=30):
    """A row for each raise, with its ``end``. Each of the named alarms is the nuisance of its name.

    ``echo`` comes within 2 s of ``loud``, and ``follower`` while ``trip`` stands.
    """
    random, parts = np.random.default_rng(seed), []

    def add(names, times, lengths, device=None):
        device = random.choice(["P1", "P2"], len(times)) if device is None else device
        rows = pl.DataFrame({"time": START + np.round(times).astype(np.int64)})
        end = pl.col("time") + pl.Series(np.broadcast_to(lengths, len(times))).round().cast(int)
        names, device = (pl.Series(np.broadcast_to(x, len(times))) for x in (names, device))
        parts.append(rows.with_columns(end=end, alarm=names, device=device))

    def anywhen(size):
        return random.uniform(0, days * DAY, size)

    names = np.array([f"a{x}" for x in range(classes)])
    add(random.choice(names, usual), anywhen(usual), random.uniform(70, 900, usual))
    add("chatter", (anywhen(60)[:, None] + np.arange(0, 250, 25)).ravel(), 20, "P1")
    add("fleeting", anywhen(400), random.uniform(0, 12, 400))
    add("stale", np.arange(2, days - 4, 4) * DAY, 2.5 * DAY)
    add("loud", loud := anywhen(200), 100, "P2")
    add("echo", loud + random.uniform(0, 2, 200), 100, "P2")
    add("trip", trips := anywhen(150), 600, "P1")
    add("follower", (trips[:, None] + [100, 400]).ravel(), 100, "P1")
    upsets = (anywhen(6)[:, None] + random.exponential(500, (6, 60))).ravel()
    add(random.choice(names[:12], len(upsets)), upsets, 80)
    rows = pl.concat(parts).sort("time", "alarm", "device")
    # An alarm cannot be raised while it stands.
    latest = pl.col("end").cum_max().shift().over("alarm", "device")
    rows = rows.filter(pl.col("time") > latest.fill_null(0))
    return rows.with_columns(
        priority=random.choice(["low", "medium", "high"], len(rows), p=[0.8, 0.15, 0.05])
    )


def with_clear_rows(log):
    """The same log as rows that raise, acknowledge and clear."""
    rows = [
        log.with_columns(state=pl.lit("ON")),
        log.with_columns(time=(pl.col("time") + pl.col("end")) // 2, state=pl.lit("ACK")),
        log.with_columns(time="end", state=pl.lit("OFF")),
    ]
    return pl.concat(rows).drop("end").sample(fraction=1, shuffle=True, seed=0)


def fleet(seed, machines=20):
    """Wear and heat together announce a failure, and a leak a trip in the model m1 only.

    The old machines' jams announce a stop.
    """
    random, rows = np.random.default_rng(seed), []
    for machine in range(machines):
        model, age = f"m{machine % 3}", machine // 2

        def anywhen(size):
            return random.uniform(0, 360 * DAY, size)

        both, leaks, jams = anywhen(8), anywhen(20), anywhen(20)
        times = {
            "wear": np.append(anywhen(25), both + random.uniform(0, HOUR, 8)),
            "heat": np.append(anywhen(25), both + random.uniform(0, HOUR, 8)),
            "failure": np.append(anywhen(1), both + random.uniform(20, 26, 8) * HOUR),
            "leak": leaks,
            "trip": np.append(anywhen(3), leaks[: 14 * (model == "m1")] + 2 * HOUR),
            "jam": jams,
            "stop": np.append(anywhen(3), jams[: 14 * (age > 5)] + HOUR),
            "door": anywhen(40),
        }
        rows += [(START + round(t), x, machine, model, age) for x in times for t in times[x]]
    return pl.DataFrame(rows, ["time", "event", "machine", "model", "age"], orient="row")
