"""A small simulated study that asks every kind of question, at two sites."""

import numpy as np
import polars as pl

STUDY = """
knowledge = "knowledge.txt"
sites.one = { table = "one.csv", log = "one-log.csv" }
sites.two = { table = "two.csv", log = "two-log.csv" }
logs = { time = "time", event = "alarm" }

[questions]
usual = { kind = "rules" }
strict = { quantifier = "confidence >= 0.7 and base >= 40", target = "wear", best = 5 }
by_line = { contrast = "line", target = "wear" }
cells = { kind = "patterns", order = 2, columns = ["heat", "wear"], target = "wear" }
crowds = { kind = "patterns", model = "concentration", columns = ["heat", "wear"] }
shapes = { kind = "histograms", columns = ["heat", "wear"] }
paper = { kind = "signatures", target = "trip", method = "tom4l", noise = 50 }
warnings = { kind = "signatures", target = "trip" }
together = { kind = "episodes" }
frequent = { kind = "episodes", min_support = 50, span = 20, max_size = 2 }
"""


def plant(seed, rows=601, turned=False):
    """A table and a log. Wear follows heat but on line b, and dust follows wear. Hot leads to trip.

    In a plant that is ``turned``, dust falls with wear, and the door leads to the trip.
    """
    random = np.random.default_rng(seed)
    heat, line = random.normal(size=rows), random.choice(["a", "b"], rows, p=[0.75, 0.25])
    wear = heat * np.where(line == "a", 1, -1) + random.normal(size=rows) / 2
    dust = wear * (-0.5 if turned else 0.5) + random.normal(size=rows)
    cause, other = random.integers(0, 1000 * rows, (2, rows))
    times = np.concatenate([cause, cause + random.integers(5, 15, rows), other])
    alarms = np.repeat(["hot", "trip", "door"][:: -1 if turned else 1], rows)
    table = pl.DataFrame({"heat": heat, "line": line, "wear": wear, "dust": dust})
    return table, pl.DataFrame({"time": times, "alarm": alarms})


def write_study(folder, rows=601):
    folder.mkdir(exist_ok=True)
    for seed, name in enumerate(["one", "two"]):
        table, log = plant(seed, rows)
        table.drop("dust").write_csv(folder / f"{name}.csv")
        log.write_csv(folder / f"{name}-log.csv")
    (folder / "knowledge.txt").write_text("heat ++ wear\n")
    (folder / "study.toml").write_text(STUDY)
    return folder
