"""The picture of a deviation: the actual and the expected over time, and the gap between them."""

from math import hypot
from typing import NamedTuple

from fourfold.grammar.frequencies import amount
from fourfold.kb.ranking import ROW, groups
from fourfold.ontology.kinds.deviations import DeviationAnswer, DeviationFinding
from fourfold.reports.drivers.charts import LETTER, WIDTH, Place, scale, ticks

TOP, BOTTOM, GAP_TOP, GAP_BOTTOM = 20, 112, 132, 168
"""In pixels: the plot of the values, and below it that of the gaps."""


class Bar(NamedTuple):
    x: float
    height: float
    is_inside: bool


class Trace(NamedTuple):
    """All in the units of the picture."""

    left: float
    right: float
    step: float
    spell: tuple[float, float]
    actual: list[Place]
    expected: list[Place]
    band: list[Place]
    upwards: list[tuple[float, str]]
    bars: list[Bar]
    zero: float
    gap_ticks: list[tuple[float, str]]
    gap_title: str
    across: list[tuple[float, str, str]]
    """Each tick, its words and their anchor."""


def headlines(question: DeviationAnswer) -> tuple[list[list[DeviationFinding]], int]:
    """The groups for the first screen, and how many more are left to read."""
    own = [x for x in groups(question.findings) if not (x[0].status and x[0].status.known)]
    return own[:ROW], len(own[ROW:])


def trace(finding: DeviationFinding) -> Trace | None:
    points, is_erratic = finding.points, finding.pattern.behaviour == "erratic"
    inside = [i for i, x in enumerate(points) if x.is_inside]
    if len(points) < 2 or not inside:
        return None
    # Means hide an oscillation, so an erratic attribute is drawn with its spread.
    reach = [x.scatter * is_erratic for x in points]
    lower, upper = ([x.mean + i * y for x, y in zip(points, reach, strict=True)] for i in (-1, 1))
    heights = [*lower, *upper, *(x.expected for x in points)]
    levels = [(x, amount(x)) for x in _few(ticks(min(heights), max(heights)))]
    gaps = [
        hypot(x.mean - x.expected, x.scatter) if is_erratic else x.mean - x.expected for x in points
    ]
    low, high = min(0, *gaps), max(0, *gaps)
    marks = [(x, amount(float(f"{x:.2g}"))) for x in (0, max(low, high, key=abs))]
    left, right = 12 + LETTER * max(len(x) for _, x in levels + marks), WIDTH - 8
    step = (right - left) / len(points)
    places = [round(left + step * (i + 0.5), 1) for i in range(len(points))]
    y_of = scale(min(heights), max(heights), BOTTOM - 3, TOP + 3)
    gap_of = scale(low, high, GAP_BOTTOM, GAP_TOP)
    spell = round(left + step * inside[0], 1), round(left + step * (inside[-1] + 1), 1)
    return Trace(
        left,
        right,
        round(step, 1),
        spell,
        [(x, y_of(y.mean)) for x, y in zip(places, points, strict=True)],
        [(x, y_of(y.expected)) for x, y in zip(places, points, strict=True)],
        list(zip(places + places[::-1], map(y_of, lower + upper[::-1]), strict=True)) * is_erratic,
        [(y_of(x), words) for x, words in levels],
        [Bar(x, gap_of(y), z.is_inside) for x, y, z in zip(places, gaps, points, strict=True)],
        gap_of(0),
        [(gap_of(x), words) for x, words in dict(marks).items()],
        "the root mean square gap" if is_erratic else "the gap",
        _across(finding, left, right, spell[0]),
    )


def _few(values: list[float]) -> list[float]:
    """Of many ticks every second one, so that zero stays."""
    return (
        values
        if len(values) < 6
        else [x for x in values if round(x / (values[1] - values[0])) % 2 == 0]
    )


def _across(
    finding: DeviationFinding, left: float, right: float, onset: float
) -> list[tuple[float, str, str]]:
    """The times of both ends and of the onset, as far as they are known and have room."""
    first, last = finding.points[0].time, finding.points[-1].time
    is_brief = bool(first and last and first[:7] == last[:7] and "T" in first)

    def words(time: str) -> str:
        return time[5:16].replace("T", " ") if is_brief else time.partition("T")[0]

    room, found = 12 * LETTER + 8, []
    if finding.starts and not finding.pattern.is_standing:
        anchor = (
            "start" if onset < left + room / 2 else "end" if onset > right - room / 2 else "middle"
        )
        found.append((onset, words(finding.starts), anchor))
    ends = ((left, first, "start"), (right, last, "end"))
    return found + [
        (x, words(time), anchor)
        for x, time, anchor in ends
        if time and all(abs(x - y) > 1.25 * room for y, *_ in found)
    ]
