"""A driver's shape, its sentence in the attributes' units, and the formula that names it."""

from collections.abc import Callable

import numpy as np

from fourfold.grammar.claims import Association
from fourfold.grammar.formulas import (
    Boolean,
    Bounds,
    Influence,
    Literal,
    Rule,
    Side,
    Subject,
    attributes_of,
)
from fourfold.grammar.frequencies import amount, to_digits
from fourfold.grammar.moments import DAY, moment_text
from fourfold.grammar.sentences import clause, label, value_words
from fourfold.inputs.tables.table import Table
from fourfold.miners.drivers.mining import Driver, MinedDrivers
from fourfold.miners.drivers.model import Clock, EffectGrid, Source
from fourfold.ontology.kinds.drivers import SIGNS
from fourfold.runtime.arrays import Floats

_RIPPLE = 0.2
"""A curve still counts as monotone if it turns back by less than this share of its range."""


def shape_of(driver: Driver) -> str:
    (source, *others), plot = driver.sources, driver.plot
    if others or not isinstance(source.side, str):
        return "interaction" if others else "rule"
    if source.clock in (Clock.HOUR, Clock.WEEKDAY):
        return "cycle"
    seen = ~np.isnan(plot.expected)
    heights, margins = plot.expected[seen], (plot.upper - plot.lower)[seen] / 2
    if isinstance(plot.effect.grids[0].points[0], str) or len(heights) < 2:
        return "levels"
    slack = np.clip(margins, _RIPPLE * np.ptp(heights), np.ptp(heights) / 3)

    def rises(some: slice, sign: int) -> bool:
        own = sign * heights[some]
        return bool((np.maximum.accumulate(own) - own <= slack[some]).all())

    for name, sign in SIGNS.items():
        if rises(slice(None), sign) and sign * (heights[-1] - heights[0]) > 0:
            return name
    for name, sign in (("peak", 1), ("valley", -1)):
        turn = int(np.argmax(sign * heights))
        if rises(slice(turn + 1), sign) and rises(slice(turn, None), -sign):
            return name
    return "wavy"


def subject_of(driver: Driver, outcome: Side) -> Subject | None:
    """The nearest formula of the language, which has none for the table's times."""
    if any(x.clock for x in driver.sources):
        return None
    first, *others = [x.side for x in driver.sources]
    heights, name = driver.plot.expected, attributes_of(outcome)[0]
    if not isinstance(first, str):
        sign = 1 if heights[-1] > heights[0] else -1
        if not isinstance(outcome, str):
            return Influence(first, outcome, sign)
        middle = to_digits(heights.mean(), float(np.ptp(heights)), 2)
        return Rule(
            first, Literal(name, Bounds(lower=middle) if sign > 0 else Bounds(upper=middle))
        )
    if sign := SIGNS.get(shape_of(driver), 0):
        return Influence(first, outcome, sign)
    if not others:
        return Association(first, name)
    points = driver.plot.effect.grids[1].points
    point = points[(len(points) - 1) // 2]
    where = (point,) if isinstance(point, str) else Bounds(lower=point)
    return Association(first, name, condition=Literal(str(others[0]), where))


class Sentences:
    """The sentences on one outcome's drivers. Each figure is a partial dependence."""

    def __init__(self, own: MinedDrivers, table: Table) -> None:
        outcome, self._used = own.side, [set(x.sources) for x in own.drivers if x.is_used]
        self._table, self._schema, self._is_rate = table, table.schema, not isinstance(outcome, str)
        if isinstance(outcome, str):
            self._name, self._unit = label(self._schema[outcome]), self._schema[outcome].unit
        else:
            self._name, self._unit = f"the chance that {clause(outcome, self._schema)}", ""

    def of(self, driver: Driver) -> str:
        plot, shape, name = driver.plot, shape_of(driver), self._name
        heights, grid = plot.expected, plot.effect.grids[0]
        seen = np.flatnonzero(~np.isnan(heights))
        every = np.append(heights.ravel()[seen], (plot.if_missing or ())[:1])
        level = self._levels(every)
        is_alone = all(x <= set(driver.sources) for x in self._used)
        as_, where = (
            ("As", "Where") if is_alone else ("All else equal, as", "All else equal, where")
        )
        if shape == "interaction":
            return self._of_pair(driver, level, as_)
        if shape in SIGNS and len(seen) > 1:
            first, last = seen[0], seen[-1]
            course = f"{shape} from {level(heights[first])} to {level(heights[last])}"
            words = f"{as_} {self._goes(grid, first, last)}, {name} {course}."
        else:
            # Of heights that differ only by rounding errors, the first is named.
            rounded = (heights / (np.ptp(heights[seen]) or 1)).round(6)
            top, bottom = int(np.nanargmax(rounded)), int(np.nanargmin(rounded))
            high, low = level(heights[top]), level(heights[bottom])
            words = f"{where} {self._is(grid, top)}, {name} is {high}."
            if len(seen) > 2:
                words = f"{where} {self._is(grid, top)}, {name} is highest, at {high}."
                words += f" It is lowest where {self._is(grid, bottom)}, at {low}."
            elif len(seen) == 2:
                other = "Otherwise" if shape == "rule" else f"Where {self._is(grid, bottom)},"
                words += f" {other} it is {low}."
        if plot.if_missing is not None:
            gap = level(plot.if_missing[0])
            words += f" Where {self._called(grid.source)} is missing, it is {gap}."
        return words

    def _of_pair(self, driver: Driver, level: Callable[[float], str], as_: str) -> str:
        """An interaction, told by the four points with the largest difference in differences."""
        grids, heights = driver.plot.effect.grids, driver.plot.expected
        effects = np.where(np.isnan(heights), np.nan, driver.plot.effect.values)
        spans = [np.nansum(np.abs(np.diff(heights, axis=i))) / heights.shape[1 - i] for i in (0, 1)]
        first, second = (
            (not isinstance(x.points[0], str), y) for x, y in zip(grids, spans, strict=True)
        )
        if second > first:
            grids, heights, effects = grids[::-1], heights.T, effects.T
        across, by = grids
        start = f"The effect of {self._called(across.source)} depends on {self._called(by.source)}."
        steps, rises = (x[None] - x[:, None] for x in (effects, heights))
        merits = np.abs(steps[..., None] - steps[:, :, None]) * np.abs(
            rises[..., None] - rises[:, :, None]
        )
        if not (merits := np.nan_to_num(merits)).any():
            return start
        found = list(map(int, np.unravel_index(merits.argmax(), merits.shape)))
        (i, j), ends = sorted(found[:2]), sorted(found[2:])
        one, other = (
            f"from {level(heights[i, x])} to {level(heights[j, x])} where {self._is(by, x)}"
            for x in ends
        )
        return f"{start} {as_} {self._goes(across, i, j)}, {self._name} goes {one}, but {other}."

    def _levels(self, heights: Floats) -> Callable[[float], str]:
        """Writes an outcome with the digits that tell some heights apart."""
        size = float(np.ptp(heights)) if len(heights) else 0.0

        def words(value: float) -> str:
            if not self._is_rate:
                return amount(
                    to_digits(value, min(float(np.abs(heights).max()), 10 * size), 3), self._unit
                )
            if min(value, 1 - value) < 0.001:
                return "under 0.1%" if value < 0.5 else "over 99.9%"
            is_fine = size < 0.05 or min(value, 1 - value) < 0.02
            return f"{value:.1%}" if is_fine else f"{value:.0%}"

        return words

    def _called(self, source: Source) -> str:
        if source.clock:
            return "time" if source.clock is Clock.TIME else f"the {source.clock.value}"
        if isinstance(source.side, str):
            return label(self._schema[source.side])
        return f"whether {clause(source.side, self._schema)}"

    def _value(self, grid: EffectGrid, place: int) -> str:
        source, point = grid.source, grid.points[place]
        if isinstance(point, str):
            is_named = isinstance(source.side, str) and not source.clock
            return value_words(self._schema[str(source.side)], (point,)) if is_named else point
        span = float(np.ptp(np.array(grid.points)))
        if source.clock is Clock.HOUR:
            return f"{point:.0f}:00"
        if source.clock and self._table.is_dated:
            step = DAY if span > 10 * DAY else 60
            return moment_text(point // step * step)
        attribute = None if source.clock else self._schema[str(source.side)]
        if attribute and attribute.words and attribute.knows(text := f"{point:g}"):
            return value_words(attribute, (text,))
        return amount(to_digits(point, span, 4), attribute.unit if attribute else "")

    def _goes(self, grid: EffectGrid, first: int, last: int) -> str:
        ends = f"from {self._value(grid, first)} to {self._value(grid, last)}"
        return f"{self._called(grid.source)} goes {ends}"

    def _is(self, grid: EffectGrid, place: int) -> str:
        side: str | Boolean = grid.source.side
        if isinstance(side, str):
            return f"{self._called(grid.source)} is {self._value(grid, place)}"
        return clause(side if place else self._schema.complement(side), self._schema)
