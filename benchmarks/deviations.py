"""``deviations`` beside PCA with T² and Q, on data with nothing in it, and on a wide table."""

import logging
from datetime import datetime, timedelta
from time import process_time

import numpy as np
import polars as pl
from scipy.ndimage import uniform_filter1d
from sklearn.decomposition import PCA

import fourfold
from benchmarks.timing import SHARED, alone, header, row
from tests import nulls
from tests.known import tennessee_eastman, wind_farm
from tests.wide import historian

MARCH, ONSET, NORMAL_ROWS = datetime(2024, 3, 1), 1120, 960
TAGS = {
    1: {"XMEAS1", "XMV3", "XMEAS4", "XMV4"},
    4: {"XMV10", "XMEAS9"},
    5: {"XMV11", "XMEAS22"},
    10: {"XMEAS18"},
    14: {"XMV10", "XMEAS9", "XMEAS21"},
}
SEEDS = 10


def pca_statistics(values, reference, components=0.9):
    """T² and Q over their means in the reference, row by row and as means of the last ten."""
    scores = (values - values[:reference].mean(axis=0)) / values[:reference].std(axis=0)
    model = PCA(components).fit(scores[:reference])
    parts = model.transform(scores)
    left = scores - model.inverse_transform(parts)
    both = np.array([(parts**2 / model.explained_variance_).sum(axis=1), (left**2).sum(axis=1)])
    both /= both[:, :reference].mean(axis=1, keepdims=True)
    return np.vstack([both, uniform_filter1d(both, 10, origin=4)])


def flagged(frame, **options):
    """Whether each row lies in a deviation, and the attributes in their order."""
    found, flags = fourfold.deviations(frame, **options), np.zeros(len(frame), bool)
    for own in found:
        ends = (datetime.fromisoformat(own[x]) for x in ("start", "end"))
        flags |= frame["time"].is_between(*ends).to_numpy()
    return flags, [x["attribute"] for x in found]


def tennessee():
    """PCA's limits are the lowest that give no false alarm in any run, as ours give none."""
    frames = {x: tennessee_eastman(SHARED, x) for x in TAGS}
    charts = {x: pca_statistics(y.drop("time").to_numpy(), NORMAL_ROWS) for x, y in frames.items()}
    limits = np.max([x[:, :ONSET].max(axis=1) for x in charts.values()], axis=0)
    header(
        "Fault", "Start, rows late", "Without --since", "First three", "Faulty rows found", "PCA"
    )
    for fault, frame in frames.items():
        (flags, names), (searched, _) = flagged(frame, since=MARCH), flagged(frame)
        alarms = (charts[fault] > limits[:, None]).any(axis=0)
        first = ", ".join(f"**{x}**" if x in TAGS[fault] else x for x in names[:3])
        delays = (x.argmax() - ONSET for x in (flags, searched))
        peer = f"{alarms[ONSET:].mean():.0%}, from row {alarms.argmax() - ONSET}"
        row(fault, *delays, first, f"{flags[ONSET:].mean():.0%}", peer)
    normal = tennessee_eastman(SHARED)
    halves = (fourfold.deviations(normal, since=x) for x in (None, normal["time"][480]))
    print("\nIn the normal run:", sum(map(len, halves)), "deviations.\n")


def planted():
    """One of 30 tags shifts at row 1,500 of 2,000.

    PCA is given the true number of signals, and its limits let 5% of the clean runs alarm.
    """

    def run(seed, size):
        frame = historian(30, 2000, seed, size=3, noise=0.3).drop("reject")
        shift = size * pl.col("g4_1").std() * (pl.int_range(pl.len()) >= 1500)
        return frame.with_columns(pl.col("g4_1") + shift)

    def peaks(frame):
        return pca_statistics(frame.drop("time").to_numpy(), 1000, 10)[:, 1000:].max(axis=1)

    clean = np.array([peaks(run(x, 0)) for x in range(100, 200)])
    limits = np.quantile(clean, 1 - 0.05 / clean.shape[1], axis=0)
    header("Shift, in standard deviations", f"Found, of {2 * SEEDS}", "PCA")
    for size in (0, 0.35, 0.5, 0.7, 1):
        frames = [run(x, size) for x in range(2 * SEEDS)]
        ours = sum(len(fourfold.deviations(x, since=x["time"][1000])) > 0 for x in frames)
        row(size, ours, sum((peaks(x) > limits).any() for x in frames))


def nothing():
    fleets = {f"{x} like machines": x for x in (2, 4, 8)}
    header("Null", f"Runs with a deviation, of {SEEDS}")
    quiet = 0
    for name in [*nulls.LONG_NULLS, *fleets]:
        if name in fleets:
            frames = (
                nulls.fleet(np.random.default_rng(x), 3000, fleets[name]) for x in range(SEEDS)
            )
        else:
            frames = (nulls.null(name, x) for x in range(SEEDS))
        options = {"target": "power"} if name in fleets else {}
        if runs := sum(len(fourfold.deviations(x, **options)) > 0 for x in frames):
            row(name, runs)
        quiet += not runs
    row(f"{quiet} other kinds", 0)


def turbines():
    header("Loses 8%", "From", "Start, days off", "Size")
    for name in ("R80711", "R80721", "R80736", "R80790"):
        for since in (datetime(2014, 4, 10), datetime(2014, 8, 1)):
            frame = wind_farm(SHARED, name, since)
            found = fourfold.deviations(frame, machine="Wind_turbine_name", target="P_avg")
            own = next(iter(found.filter(formula=f"P_avg reads low at {name}")), None)
            days = own and (datetime.fromisoformat(own["start"]) - since) / timedelta(days=1)
            row(
                name,
                since.date(),
                *([f"{days:+.1f}", f"{own['relative_gap']:.1%}"] if own else "––"),
            )


def _wide():
    frame = historian(1000, 50_000).drop("reject")
    late = pl.int_range(pl.len()) >= 40_000
    frame = frame.with_columns(pl.col("g7_2") + pl.col("g7_2").std() / 2 * late)
    start = process_time()
    names = [x["attribute"] for x in fourfold.deviations(frame, threads=1)]
    return process_time() - start, names


def wide():
    (seconds, names), peak = alone(_wide)
    print(f"1,000 tags of 50,000 rows: {seconds:.0f} s of CPU, {peak:,.0f} MB. Found: {names}.")


def main():
    logging.disable(logging.WARNING)
    for part in (tennessee, planted, nothing, turbines, wide):
        part()
        print()
