"""The size and the picture of each deviation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.miners.deviations.batch_means import typical
from fourfold.miners.deviations.expectation import Expectations
from fourfold.miners.deviations.spells import Behaviour, Spell
from fourfold.miners.deviations.suspects import Suspect, before
from fourfold.miners.deviations.timeline import Timeline
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.runtime.arrays import Floats

_POINTS = 48
"""The points of a picture: about one for six pixels of a card."""


class Point(NamedTuple):
    """The means of some successive rows, and the standard deviation of their gaps."""

    time: float
    actual: float
    expected: float
    scatter: float
    rows: int
    is_inside: bool


class Deviation(NamedTuple):
    name: str
    machine: str | None
    behaviour: Behaviour
    is_standing: bool
    """Whether the machine has differed from its siblings all along."""
    first: int
    last: int
    """The table's rows with which it begins and ends."""
    is_ongoing: bool
    rows: int
    expected: float
    gap: float
    """The typical distance from what was expected, which includes a machine's usual offset."""
    relative_gap: float | None
    spread: float
    """The gaps' root mean square, as a multiple of the usual."""
    duration: float
    """The time that its rows stand for."""
    drivers: tuple[str, ...]
    rival: str | None
    points: tuple[Point, ...]
    distance: float
    """The typical absolute gap, in the attribute's standard deviations."""
    resolution: float
    """The length in time of the window in which it showed."""
    has_siblings: bool
    is_proportional: bool
    """Whether its gaps grow with what is expected, as those of an output do."""

    @property
    def rows_at(self) -> tuple[int, int]:
        return self.first, self.last


class Measures:
    def __init__(self, timeline: Timeline, models: Expectations) -> None:
        self._timeline, self._models = timeline, models

    def of_spell(self, own: Suspect) -> Deviation:
        part = self._timeline.parts[own.machine]
        gaps = self._models.residuals(own.name, own.without).gaps[part]
        usual = np.nan_to_num(typical(before(gaps, own.spell)))
        gap = np.nan_to_num(typical(gaps[own.spell.start : own.spell.stop]) - usual)
        return self._deviation(own, usual, gap, spread_in(gaps, own.spell))

    def of_machine(self, name: str, machine: int, gap: float) -> Deviation:
        part, behaviour = (
            self._timeline.parts[machine],
            Behaviour.HIGH if gap > 0 else Behaviour.LOW,
        )
        own = Suspect(name, machine, Spell(0, part.stop - part.start, behaviour, 1), frozenset())
        level = typical(self._models.residuals(name).gaps[part])
        usual = 0.0 if self._timeline.is_concurrent else level - gap
        return self._deviation(own, usual, gap, 1.0)._replace(is_standing=True)

    def _deviation(self, own: Suspect, usual: float, gap: float, spread: float) -> Deviation:
        timeline, (start, stop, behaviour, *_) = self._timeline, own.spell
        part, model = timeline.parts[own.machine], self._models.residuals(own.name, own.without)
        values, expected = self._models.values(own.name)[part], model.expected[part]
        expected = expected * (1 + usual) if model.is_relative else expected + usual
        if np.isnan(expected[start:stop]).all():  # Its drivers or siblings are missing meanwhile.
            expected = np.full(len(values), typical(before(values, own.spell)))
            gap = typical(values[start:stop]) - expected[0]
        level, rows = float(np.nanmean(expected[start:stop])), timeline.rows[part]
        if model.is_relative:
            gap *= level / (1 + usual)
        has_share = level > ROUNDING * abs(gap) and self._models.is_amount(own.name)
        count = int(np.count_nonzero(~np.isnan(values[start:stop])))
        size = (
            abs(gap)
            if behaviour in (Behaviour.HIGH, Behaviour.LOW)
            else typical(np.abs(values - expected)[start:stop])
        )
        return Deviation(
            own.name,
            timeline.names[own.machine],
            behaviour,
            False,
            int(rows[start]),
            int(rows[stop - 1]),
            bool(np.isnan(model.gaps[part][stop:]).all()),
            count * timeline.stride,
            level,
            float(gap),
            float(gap / level) if has_share else None,
            spread,
            count * timeline.stride * timeline.step,
            model.drivers,
            own.rival,
            tuple(_points(timeline.times[part], values, expected, own.spell)),
            float(size / (self._models.spread(own.name) or np.nanstd(values) or 1)),
            own.spell.width * timeline.stride * timeline.step,
            timeline.is_concurrent or start == 0,
            model.is_relative,
        )


def _points(times: Floats, values: Floats, expected: Floats, spell: Spell) -> Iterator[Point]:
    """A spell between stretches of about its own length. No point has rows of two of the three."""
    reach = max(spell.stop - spell.start, _POINTS)
    ends = [
        max(0, spell.start - reach),
        spell.start,
        spell.stop,
        min(len(times), spell.stop + reach),
    ]
    size = max(FEWEST, (ends[-1] - ends[0]) // _POINTS)
    for start, stop in pairwise(ends):
        rows = start + np.flatnonzero(~np.isnan(values[start:stop] + expected[start:stop]))
        for own in np.array_split(rows, max(1, len(rows) // size)) if len(rows) >= FEWEST else ():
            time, actual, usual = (float(x[own].mean()) for x in (times, values, expected))
            scatter, is_inside = np.std(values[own] - expected[own]), (start, stop) == spell[:2]
            yield Point(time, actual, usual, float(scatter), len(own), is_inside)


def spread_in(series: Floats, spell: Spell) -> float:
    """The root mean square distance from the earlier level, in the earlier standard deviations."""
    inside, earlier = series[spell.start : spell.stop], series[: spell.start]
    if np.isnan(inside).all() or np.isnan(earlier).all():
        return 0.0
    squares = (inside - typical(before(series, spell))) ** 2
    return float(np.sqrt(np.nanmean(squares) / (np.nanvar(earlier) + 1e-200)))
