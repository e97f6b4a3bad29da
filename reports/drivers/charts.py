"""The picture of a driver: its curve or levels with their band, over the data, on real axes."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from math import ceil, floor, log10
from typing import NamedTuple

from fourfold.grammar.frequencies import amount
from fourfold.grammar.moments import DAY
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.kinds.drivers import DriverFinding, EffectPoint, Factor, Part

WIDTH, HEIGHT = 340, 178
"""In pixels: a card on a phone."""

COLOURS = 6
"""The series that the style sheet has colours for."""

_TICKS, _ROW, LETTER, _LONGEST_LABEL = 6, 17, 7, 18
"""The most ticks on an axis; the pixels of a line and of a letter; the letters of a label."""

_MOST_LINES = 4
"""The values of a pair's second factor that get a curve. More bands would hide each other."""

_DATES = 9.4e7, 7.3e9
"""Times from 1973 to 2200, in seconds, are drawn as dates. Others are the numbers of rows."""

Place = tuple[float, float]
Value = float | str


class Mark(NamedTuple):
    """An outcome at one value of a factor, with an interval around it."""

    at: Value
    height: float
    lower: float
    upper: float


class ChartSeries(NamedTuple):
    key: int | str
    """A site's position, or the words for a value of the other factor."""
    tone: str
    marks: Sequence[Mark]


class Line(NamedTuple):
    tone: str
    places: list[Place]
    band: list[Place]
    """Its outline. Levels have ``bars`` instead."""
    bars: list[tuple[Place, Place]]


class Chart(NamedTuple):
    """All in the units of the picture. Labels stand in rows, with the outcome across."""

    box: tuple[float, float, float, float]
    """The left, top, right and bottom of the plot."""
    across: list[tuple[float, str]]
    upwards: list[tuple[float, str]]
    titles: tuple[str, str]
    """Below and above it."""
    lines: list[Line]
    data: Line | None
    legend: list[tuple[int | str, str]]
    is_curve: bool


def chart(driver: DriverFinding) -> Chart | None:
    """A pair has a line along one factor for a few values of the other."""
    factors, seen = driver.pattern.factors, [x for x in driver.points if x.expected is not None]
    if len(factors) == 1:
        dots = [
            Mark(x.first, x.mean, x.mean - (x.scatter or 0), x.mean + (x.scatter or 0))
            for x in driver.dots
            if x.first is not None
        ]
        series = [ChartSeries("", "main", _marks(seen, lambda x: x.first))]
        return drawn(factors[0], driver.pattern.driven, series, dots)
    sides: list[Callable[[EffectPoint], Value | None]] = [lambda x: x.first, lambda x: x.second]
    values = [list(dict.fromkeys(y for y in map(x, seen) if y is not None)) for x in sides]
    across = max(
        (0, 1), key=lambda i: (all(isinstance(x, float) for x in values[i]), len(values[i]))
    )
    others, other = values[1 - across], factors[1 - across]
    if all(isinstance(x, float) for x in others):
        others = sorted(others, key=float)
        steps = min(len(others), _MOST_LINES)
        others = [others[round(i * (len(others) - 1) / max(1, steps - 1))] for i in range(steps)]
    series = [
        ChartSeries(
            f"{other.label}: {_value_words(y, other)}",
            f"series s{i}",
            _marks([x for x in seen if sides[1 - across](x) == y], sides[across]),
        )
        for i, y in enumerate(others[:COLOURS])
    ]
    return drawn(factors[across], driver.pattern.driven, series, [])


def chart_of_sites(drivers: Mapping[int, DriverFinding]) -> Chart | None:
    """One driver, with a line for each site. Many sites' lines have one colour, and no bands."""
    pattern, series = next(iter(drivers.values())).pattern, []
    for site, own in drivers.items():
        marks = _marks([x for x in own.points if x.expected is not None], lambda x: x.first)
        if max(drivers) < COLOURS:
            series.append(ChartSeries(site, f"series s{site}", marks))
        else:
            series.append(ChartSeries("", "faint", [Mark(x.at, *[x.height] * 3) for x in marks]))
    return drawn(pattern.factors[0], pattern.driven, series, [])


def _marks(
    points: Sequence[EffectPoint], side: Callable[[EffectPoint], Value | None]
) -> list[Mark]:
    return [
        Mark(at, x.expected or 0, x.lower or 0, x.upper or 0)
        for x in points
        if (at := side(x)) is not None
    ]


def drawn(
    factor: Factor, driven: Part, series: Sequence[ChartSeries], dots: Sequence[Mark]
) -> Chart | None:
    """None if there is nothing to draw, or if a stranger's report mixes numbers and labels."""
    fitted = [x for own in series for x in own.marks]
    marks, is_rate = [*fitted, *dots], isinstance(driven, Cedent)
    if len(fitted) < 2 or len({type(x.at) for x in marks}) > 1:
        return None
    heights = [x.height for x in marks]
    reach = max(heights) - min(heights)
    low = max(min(x.lower for x in marks), min(heights) - reach, *[0] * (min(heights) >= 0))
    high = min(max(x.upper for x in marks), max(heights) + reach)
    levels = [(x, f"{100 * x:.10g}%" if is_rate else amount(x)) for x in ticks(low, high)]
    outcome = f"chance that {driven.label}" if is_rate else _with_unit(driven.label, driven)
    cause = _with_unit(factor.label, factor.part) if factor.clock is None else factor.label
    if is_curve := not isinstance(marks[0].at, str):
        numbers = [float(x.at) for x in marks]
        left, bottom = 12 + LETTER * max((len(x) for _, x in levels), default=1), HEIGHT - 36
        x_of = scale(min(numbers), max(numbers), left + 6, WIDTH - 18)
        y_of = scale(low, high, bottom - 4, 24)
        across = [(x_of(x), words) for x, words in _steps(factor, numbers)]
        upwards, titles = [(y_of(x), words) for x, words in levels], (cause, outcome)

        def place(at: Value, height: float, shift: float) -> Place:
            return x_of(float(at)), y_of(height)
    else:
        labels = list(dict.fromkeys(str(x.at) for x in marks))
        short = [x if len(x) <= _LONGEST_LABEL else f"{x[: _LONGEST_LABEL - 1]}…" for x in labels]
        row = max(_ROW + 2 * len(series), (HEIGHT - 56) // max(3, len(labels)))
        left, bottom = 12 + LETTER * max(map(len, short)), 20 + row * len(labels)
        x_of = scale(low, high, left + 6, WIDTH - 18)
        across, titles = [(x_of(x), words) for x, words in levels], (outcome, cause)
        upwards = [(20 + row * (i + 0.5), x) for i, x in enumerate(short)]

        def place(at: Value, height: float, shift: float) -> Place:
            return x_of(height), round(20 + row * (labels.index(str(at)) + 0.5 + shift), 1)

    def line(tone: str, own: Sequence[Mark], shift: float, has_band: bool) -> Line:
        lower, upper = (
            [place(x.at, x.lower, shift) for x in own],
            [place(x.at, x.upper, shift) for x in own],
        )
        bars = [] if has_band else list(zip(lower, upper, strict=True))
        return Line(
            tone,
            [place(x.at, x.height, shift) for x in own],
            (lower + upper[::-1]) * has_band,
            bars,
        )

    shifts = [0.6 * ((i + 0.5) / len(series) - 0.5) for i in range(len(series))]
    lines = [line(x.tone, x.marks, y, is_curve) for x, y in zip(series, shifts, strict=True)]
    data = line("data", dots, 0, False) if dots else None
    legend = [(x.key, x.tone) for x in series if x.key != ""]
    return Chart(
        (left, 20, WIDTH - 8, bottom), across, upwards, titles, lines, data, legend, is_curve
    )


def scale(low: float, high: float, start: float, stop: float) -> Callable[[float], float]:
    """From values to the picture. What lies outside is drawn at the edge."""
    return lambda x: round(
        start + (stop - start) * min(1, max(0, (x - low) / (high - low or 1))), 1
    )


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers within a range."""
    if high - low <= 1e-12 * abs(high):
        return [low]
    unit = 10.0 ** floor(log10((high - low) / _TICKS))
    step = next(unit * x for x in (1, 2, 5, 10) if (high - low) / (unit * x) <= _TICKS + 0.5)
    return [i * step for i in range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)]


def _steps(factor: Factor, numbers: Sequence[float]) -> list[tuple[float, str]]:
    """The ticks along a factor."""
    low, high = min(numbers), max(numbers)
    if factor.clock == "hour":
        return [(x, f"{x}:00") for x in range(0, 24, 6) if low <= x <= high]
    if factor.clock and _DATES[0] < low < high < _DATES[1]:
        form = "%Y-%m-%d" if high - low > 3 * DAY else "%m-%d %H:%M"
        moments = (low + x * (high - low) for x in (0.08, 0.5, 0.92))
        return [(x, datetime.fromtimestamp(x, UTC).strftime(form)) for x in moments]
    own = sorted(set(numbers))
    is_few = len(own) == 2 or (len(own) <= _TICKS and all(x.is_integer() for x in own))
    return [(x, amount(x)) for x in (own if is_few else ticks(low, high))]


def _value_words(value: Value, factor: Factor) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}:00" if factor.clock else _with_unit(amount(value), factor.part, " {}")


def _with_unit(words: str, part: Part, form: str = " ({})") -> str:
    unit = None if isinstance(part, Cedent) else part.unit
    return words + form.format(unit) if unit else words
