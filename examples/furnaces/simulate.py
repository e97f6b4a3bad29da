"""Three simulated blast furnaces. ``python simulate.py`` writes their files beside itself.

Each log has the shape of the one in Le Goc and Benayadi (2008), which is not public: 7,682 alarms
of 45 classes in 358 days. The links follow that paper's graph. The delays and rates are invented.
"""

from datetime import datetime, timedelta
from math import cos, log, pi, sqrt
from pathlib import Path
from random import Random

EVENTS, DAYS, HOUR = 7682, 358, 3600
START = datetime(2001, 1, 8)

UNPROMPTED = {"SS fine": 150, "TGS high": 170, "TGS low": 130, "FT low": 140, "BD low": 120}
UNPROMPTED |= {"wall hot": 130, "omega rises": 60, "omega falls": 90, "FT high": 110}
BYSTANDERS = [f"A{number}" for number in range(101, 136)]

# Cause, effect, how often, and the least and greatest delay in hours. Causes come first.
INTO_BD = [("SS fine", "BD low", 0.8, 2, 5), ("wall hot", "BD low", 0.5, 0.3, 1)]
INTO_OMEGA = [
    ("BD low", "omega rises", 0.6, 1, 3),
    ("FT low", "omega rises", 0.55, 0.2, 0.7),
    ("TGS high", "omega rises", 0.75, 4, 7),
    ("TGS low", "omega falls", 0.7, 0.5, 2),
]
FURNACES = {
    "north": [("FT low", "BD low", 0.6, 0.5, 1.5), *INTO_BD, *INTO_OMEGA],
    "south": [("FT low", "BD low", 0.5, 0.5, 2), INTO_BD[0], *INTO_OMEGA],
    "east": [*INTO_BD, ("BD low", "FT low", 0.55, 0.5, 1.5), *INTO_OMEGA],
}


def alarms(name):
    """Only ``random()`` is used, as Python promises to keep its sequence for a seed."""
    draw = Random(name).random
    end = DAYS * 24 * HOUR

    def any_time():
        return int(draw() * (end - 24 * HOUR))

    events = {(any_time(), x) for x, count in UNPROMPTED.items() for _ in range(count)}
    for cause, effect, share, least, greatest in FURNACES[name]:
        for time in sorted(time for time, x in events if x == cause):
            if draw() < share:
                delay = least + (greatest - least) * (draw() + draw()) / 2
                events.add((time + int(delay * HOUR), effect))
    for start in [any_time() for _ in range(60)]:
        events |= {(start + 15 * i, "probe fault") for i in range(3 + int(draw() * 12))}
    while len(events) < EVENTS:
        events.add((any_time(), BYSTANDERS[int(draw() ** 1.5 * len(BYSTANDERS))]))
    rows = (f"{START + timedelta(seconds=time)},{x}\n" for time, x in sorted(events))
    return "time,alarm\n" + "".join(rows)


def process(name):
    """Daily means. Nobody told the experts that moist coke cools the flame."""
    draw = Random(f"{name} process").random

    def noise():
        return sqrt(-2 * log(1 - draw())) * cos(2 * pi * draw())

    rows = ["SS,moisture,FT,TGS,BD,omega\n"]
    for _ in range(DAYS):
        size, moisture, speed = noise(), noise(), noise()
        flame = -0.7 * moisture + 0.7 * noise()
        burden = 0.7 * size + 0.7 * noise()
        omega = 0.5 * (speed - flame - burden + noise())
        rows.append(
            f"{18 + 2 * size:.1f},{4 + moisture:.1f},{2150 + 40 * flame:.0f},"
            f"{1.2 + 0.1 * speed:.2f},{50 + 6 * burden:.0f},{2 + 0.05 * omega:.3f}\n"
        )
    return "".join(rows)


def files():
    kinds = {"alarms": alarms, "process": process}
    return {f"{name}-{kind}.csv": make(name) for name in FURNACES for kind, make in kinds.items()}


if __name__ == "__main__":
    for file, text in files().items():
        Path(__file__).with_name(file).write_bytes(text.encode())
