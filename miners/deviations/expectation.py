"""What is expected of each attribute: an additive model on the few others that tell most of it."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import (
    FEWEST,
    MOSTLY,
    NEARLY_AS_GOOD,
    ROWS_PER_PARAMETER,
    SMALL_EFFECT,
)
from fourfold.inputs.tables.signals import centred, evenly
from fourfold.miners.deviations.batch_means import typical
from fourfold.miners.deviations.edges import MARGIN
from fourfold.miners.deviations.timeline import Timeline
from fourfold.miners.drivers.candidates import STRONGEST
from fourfold.miners.statistics.additive import RAMPS, Ramps, fit_free
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.samples import PILOT_ROWS, TAIL, fences
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.memo import remember
from fourfold.runtime.sizes import KEPT_BYTES

PERIODS = 16
"""A series is cut into so many. Each has a level of its own in a fit, so a step spoils only one."""

_CURVED = 2
"""So many of an attribute's strongest drivers may have a curve. Each costs a fit more time."""

_ROUNDS = 3
"""Of reweighting in a fit. More change its slopes by far less than their errors."""

_HUBER = 2.0
"""In standard deviations. A greater residual counts for less in a fit, as in Huber's estimate."""

_LEAST_LOAD = 0.5
"""A gap in percent says little where less than this share of the mean is expected."""

Column = tuple[str, int | None]
"""An attribute with numbers, or one of an attribute's labels."""


class Residuals(NamedTuple):
    """An attribute's gaps from what is expected of it, in each row of a timeline."""

    expected: Floats
    gaps: Floats
    is_relative: bool
    """Whether they are shares of what is expected, since they grow with that."""
    own: Floats
    """The same gaps, before those of the siblings are taken off."""
    drivers: tuple[str, ...]


class _Curve(NamedTuple):
    """A linear spline."""

    knots: Floats
    heights: Floats

    def at(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self.heights)

    def extended(self, values: Floats) -> Floats:
        """The same, but it goes straight on beyond its ends."""
        slopes = np.diff(self.heights) / np.diff(self.knots)
        below, above = (values - self.knots[0]).clip(max=0), (values - self.knots[-1]).clip(0)
        return np.asarray(self.at(values) + slopes[0] * below + slopes[-1] * above)


class _Fit(NamedTuple):
    """A slope for each column, and for the first few a curve too."""

    slopes: Floats
    curves: list[_Curve]
    error: float
    """The median absolute residual."""

    def on_curves(self, columns: Sequence[Floats]) -> Floats:
        return np.asarray(sum(x.at(y) for x, y in zip(self.curves, columns, strict=True)))


class Expectations:
    """The models of some attributes. Their drivers are chosen once, on the reference."""

    def __init__(
        self,
        timeline: Timeline,
        numbers: Sequence[str],
        labels: Sequence[Column],
        causes: Mapping[str, Collection[str]],
    ) -> None:
        """``causes`` are those that the knowledge names. An effect is no driver of its cause."""
        self._timeline, self._causes = timeline, causes
        self._numbers = numbers
        self._at_siblings = lru_cache(2 * STRONGEST)(lambda x: timeline.of_siblings(self.values(x)))
        kept = 2 * STRONGEST + KEPT_BYTES // (8 * max(1, len(timeline)))
        self._values = lru_cache(kept)(self._values_of)
        self._residuals = lru_cache(kept // 3)(self._residuals_of)
        self._columns: list[Column] = [*((x, None) for x in numbers), *labels]
        self._scope = tuple(timeline.firsts), frozenset(enumerate(self._columns)), len(numbers)
        self._drivers = cache(self._drivers_of)
        self._sample = sample = evenly(len(timeline), PILOT_ROWS * min(4, len(timeline.parts)))
        self._periods: Codes = np.zeros(len(sample), np.int64)
        self._places: Codes = np.zeros(len(sample), np.int64)
        self._is_early: Flags = np.zeros(len(sample), np.bool_)
        for i, (part, first) in enumerate(zip(timeline.parts, timeline.firsts, strict=True)):
            inside, size = (sample >= part.start) & (sample < part.stop), part.stop - part.start
            self._places[inside] = places = sample[inside] - part.start
            self._periods[inside] = i * PERIODS + places * PERIODS // size
            self._is_early[inside] = places < (size // 2 if first is None else first)

    def design(self, name: str, without: frozenset[str] | None = frozenset()) -> Hashable:
        """All that an attribute's residuals depend on, within one table."""
        drivers = None if without is None else self._drivers(name, without)
        known = sum(x in self._causes.get(name, ()) for x, _ in drivers or ())
        return self._scope, name, drivers, name in self._causes, known

    def values(self, name: str, code: int | None = None) -> Floats:
        """An attribute's numbers along the timeline, or 1 and 0 for one of its labels."""
        return self._values(name, code)

    def _values_of(self, name: str, code: int | None) -> Floats:
        values = self._timeline.table.values(name)[self._timeline.rows]
        return values if code is None else np.where(np.isnan(values), np.nan, values == code)

    @cached_property
    def _correlations(self) -> tuple[list[tuple[Floats, float]], Flags]:
        """Those of the changes over one row and over several, each with its effective sample size.

        Columns that merely drift alike do not change together. The flags mark those with few gaps.
        """
        length = len(self._timeline) / len(self._timeline.parts)
        lags, found = (1, round(length ** (1 / 3))), []
        rows = self._sample[self._is_early & (self._places >= lags[-1])]
        changes = np.zeros((2, len(self._columns), len(rows)), np.float32)
        is_complete = np.zeros(len(self._columns), np.bool_)
        for i, column in enumerate(self._columns if len(rows) > ROWS_PER_PARAMETER else ()):
            values = self.values(*column)
            for lag, each in zip(lags, changes, strict=True):
                own = centred(values[rows] - values[rows - lag])
                own = own.clip(*fences(own))
                each[i] = own / (np.linalg.norm(own) or 1)
            is_complete[i] = np.mean(~np.isnan(values[rows])) >= MOSTLY * self._known_share
        span = len(rows) * len(self._timeline) / max(1, len(self._sample))
        for lag, each in zip(lags, changes, strict=True):
            found.append(((each @ each.T).astype(np.float64), max(1, min(len(rows), span / lag))))
        return found, is_complete

    @cached_property
    def _known_share(self) -> float:
        skipped = self._timeline.table.skipped
        return 1.0 if skipped is None else float(np.mean(~skipped[self._timeline.rows]))

    def _drivers_of(self, name: str, without: frozenset[str]) -> tuple[Column, ...]:
        """The known causes, and then others by forward selection."""
        (correlations, is_complete), columns = self._correlations, self._columns
        is_open = is_complete & [
            x != name and x not in without and name not in self._causes.get(x, ())
            for x, _ in columns
        ]
        causes = self._causes.get(name, ())
        known = [i for i, (x, _) in enumerate(columns) if x in causes and is_open[i]]
        outcome, chosen = columns.index((name, None)), []
        needed = Family(len(columns) * len(correlations)).critical_z ** 2
        for matrix, size in correlations[::-1]:
            chosen += _forward(matrix, outcome, is_open, max(SMALL_EFFECT**2, needed / size))
        return tuple(columns[i] for i in dict.fromkeys([*known, *chosen]))

    def residuals(self, name: str, without: frozenset[str] | None = frozenset()) -> Residuals:
        """The gaps from its model ``without`` some drivers. With None, it has no drivers at all."""
        return self._residuals(name, without)

    def _residuals_of(self, name: str, without: frozenset[str] | None) -> Residuals:
        timeline, values = self._timeline, self.values(name)
        drivers, fitted = self._fitted(
            name, () if without is None else self._drivers(name, without)
        )
        own = values - fitted
        expected = fitted + timeline.of_siblings(own) if timeline.is_concurrent else fitted
        gaps, names = values - expected, tuple(dict.fromkeys(x for x, _ in drivers))
        if (
            names and name not in self._causes
        ):  # Drivers that hardly help would only lend their faults.
            plain, early = self.residuals(name, None), self._sample[self._is_early]
            sizes = (_scatter(x[early]) for x in (gaps, values - plain.expected))
            if next(sizes) > NEARLY_AS_GOOD * next(sizes):
                return plain
        if not self._is_proportional(values, expected):
            return Residuals(expected, gaps, False, own, names)
        scale = np.where(expected > _LEAST_LOAD * np.nanmean(values), expected, np.nan)
        if timeline.is_concurrent and without is not None:
            habits = self._habits(gaps / scale, [*names, *self._numbers])
            expected, scale = expected * (1 + habits), scale * (1 + habits)
        return Residuals(expected, (values - expected) / scale, True, own / scale, names)

    def _habits(self, gaps: Floats, names: Sequence[str]) -> Floats:
        """How each machine's relative gap varies with the conditions that its siblings see.

        A turbine may always do worse in one direction of the wind. That is no change. The curves
        are fitted on alternate periods, and must hold in the others.
        """
        found = np.zeros(len(gaps))
        names = [x for x in dict.fromkeys(names) if x in self._numbers][: STRONGEST + 1]
        conditions = [self._at_siblings(x) for x in names]
        is_known = ~np.isnan(sum(conditions, gaps))
        for part in self._timeline.parts:
            rows = part.start + np.flatnonzero(is_known[part])
            rows = rows[evenly(len(rows), 2 * PILOT_ROWS)]
            if len(rows) < ROWS_PER_PARAMETER**2 * (len(names) + 1):
                continue
            outcome, columns = (
                gaps[rows].clip(-_LEAST_LOAD, _LEAST_LOAD),
                [x[rows] for x in conditions],
            )
            periods = np.arange(len(rows)) * PERIODS // len(rows)
            halves = []
            for own in (periods % 2 == 0, periods % 2 == 1):
                some = [x[own] for x in columns]
                halves.append(_robust_fit([], some, RAMPS, outcome[own], periods[own], own[own]))
            odd, even = (x.on_curves(columns) for x in halves)
            crossed = np.where(periods % 2, odd - odd.mean(), even - even.mean())
            if _roughness(outcome - crossed) < _roughness(outcome):
                both = sum(x.on_curves([y[part] for y in conditions]) for x in halves)
                found[part] = np.nan_to_num(both - (odd + even).mean()).clip(-1, 1) / 2
        return found

    def spread(self, name: str) -> float:
        """An attribute's standard deviation in the early rows, without its outliers."""
        some = self.values(name)[self._sample[self._is_early]]
        some = some[~np.isnan(some)]
        return float(some.clip(*fences(some)).std()) if len(some) > FEWEST else 0.0

    def is_amount(self, name: str) -> bool:
        """Whether an attribute is counted from zero, so that a gap can be told in percent."""
        some = self.values(name)[self._sample]
        some = np.sort(some[~np.isnan(some)])
        return len(some) > 0 and bool(some[int(TAIL * len(some))] > -SMALL_EFFECT * some.mean())

    def _is_proportional(self, values: Floats, expected: Floats) -> bool:
        """Whether the gaps are twice as large where much is expected as where little is."""
        some = self._sample[~np.isnan((values + expected)[self._sample])]
        if len(some) < PERIODS * ROWS_PER_PARAMETER:
            return False
        levels = expected[some]
        some, levels = some[order := np.argsort(levels, kind="stable")], levels[order]
        if levels[int(TAIL * len(some))] < -_LEAST_LOAD / 2 * levels.mean():
            return False
        low, _, high = np.array_split(np.array([levels, np.abs(values[some] - levels)]), 3, axis=1)
        return bool((np.median(high, axis=1) > MARGIN * np.median(low, axis=1).clip(0)).all())

    def _fitted(self, name: str, drivers: tuple[Column, ...]) -> tuple[Sequence[Column], Floats]:
        """The drivers that are used, and what they lead one to expect.

        Each counts with its value and its last one. Machines are compared at as few conditions as
        will do, since a further one may be a symptom of what is wrong.
        """
        values = self.values(name)
        series = [y for x in drivers for y in (self.values(*x), self._lagged(self.values(*x)))]
        known = ~np.isnan(sum((x[self._sample] for x in series), values[self._sample]))
        rows, periods, is_early = self._sample[known], self._periods[known], self._is_early[known]
        room = int(is_early.sum()) // ROWS_PER_PARAMETER - PERIODS // 2 - len(series)
        if not series or room < 0:
            return (), np.full(len(values), np.median(values[rows]) if len(rows) else np.nan)
        causes = self._causes.get(name, ())
        known_causes = max(1, sum(x in causes for x, _ in drivers))
        fewest = known_causes if self._timeline.has_siblings else len(drivers)

        def fit() -> _Fit:
            outcome, *columns = (x[rows].clip(*fences(x[rows])) for x in (values, *series))
            pieces = min(2 * RAMPS, room // ROWS_PER_PARAMETER)
            return _leanest_fit(columns, fewest, pieces, outcome, periods, is_early)

        best = remember(self._timeline.table, ("fit", self._scope, name, drivers, fewest), fit)
        fitted = np.zeros(len(values))
        fitted += sum(x * y for x, y in zip(best.slopes, series, strict=False))
        fitted += sum(x.extended(y) for x, y in zip(best.curves, series[::2], strict=False))
        used = drivers[: len(best.slopes) // 2]
        return used, fitted + np.median((values[rows] - fitted[rows])[is_early])

    def _lagged(self, values: Floats) -> Floats:
        """Each row's last value, or its own where there is none."""
        found = np.roll(values, 1)
        found[[x.start for x in self._timeline.parts]] = np.nan
        return np.where(np.isnan(found), values, found)


def _scatter(gaps: Floats) -> float:
    return typical(np.abs(gaps - typical(gaps)))


def _roughness(gaps: Floats) -> float:
    """How much the typical gap changes from one stretch to the next."""
    return typical(np.abs(np.diff([typical(x) for x in np.array_split(gaps, 4 * PERIODS)])))


def _forward(matrix: Floats, outcome: int, is_open: Flags, least: float) -> list[int]:
    """The columns that each explain so great a share of what those before them leave."""
    shared, variances, left = matrix[outcome].copy(), np.where(is_open, matrix.diagonal(), 0), 1.0
    chosen, bases = list[int](), np.zeros((0, len(matrix)))
    while len(chosen) < STRONGEST:
        gains = np.where(variances > SMALL_EFFECT**4, shared**2 / variances.clip(1e-30), 0)
        if gains[best := int(gains.argmax())] <= least * max(left, SMALL_EFFECT**4):
            break
        basis = (matrix[best] - bases[:, best] @ bases) / np.sqrt(variances[best])
        shared, variances = shared - basis * basis[outcome], variances - basis**2
        chosen, bases, left = [*chosen, best], np.vstack([bases, basis]), left - gains[best]
    return chosen


def _leanest_fit(
    columns: Sequence[Floats],
    fewest: int,
    pieces: int,
    outcome: Floats,
    periods: Codes,
    is_early: Flags,
) -> _Fit:
    """That on as few of the first drivers as will do. Each driver has two columns."""

    def fit(count: int) -> _Fit:
        lines = columns[: 2 * count]
        straight = _robust_fit(lines, [], 0, outcome, periods, is_early)
        if pieces < 2:
            return straight
        bent = _robust_fit(lines, lines[: 2 * _CURVED : 2], pieces, outcome, periods, is_early)
        return bent if bent.error < NEARLY_AS_GOOD * straight.error else straight

    whole = fit(count := len(columns) // 2)
    leaner = map(fit, range(fewest, count))
    return next((x for x in leaner if MOSTLY * x.error <= whole.error), whole)


def _robust_fit(
    lines: Sequence[Floats],
    curved: Sequence[Floats],
    pieces: int,
    outcome: Floats,
    periods: Codes,
    is_early: Flags,
) -> _Fit:
    """Slopes and curves, fitted within periods.

    The fit starts from the early rows, and takes in the later periods that agree with it.
    """
    scales, knots = np.array([x.std() or 1.0 for x in lines]), [_knots(x, pieces) for x in curved]
    ramps = (Ramps(x, 0 * x[1:]).at(y).T for x, y in zip(knots, curved, strict=True))
    both = np.vstack([*(x / y for x, y in zip(lines, scales, strict=True)), *ramps, outcome])
    _, starts, periods, sizes = np.unique(periods, True, True, True)
    both -= np.repeat(np.add.reduceat(both, starts, axis=1) / sizes, sizes, axis=1)
    is_early = is_early if is_early.any() else ~is_early
    weights, least = is_early.astype(np.float64), ROUNDING * both[-1].var() + 1e-300
    for _ in range(_ROUNDS):
        intercept, slopes = fit_free(both[:-1].T, both[-1], weights)
        squares = (both[-1] - intercept - slopes @ both[:-1]) ** 2
        variances = (np.add.reduceat(squares, starts) / sizes)[periods]
        usual = float(np.median(variances[is_early])) + least
        weights = (variances <= MARGIN**2 * usual) / np.sqrt((squares / usual / _HUBER**2).clip(1))
    rises = slopes[len(lines) :].reshape(len(knots), pieces)
    curves = [_Curve(x, np.append(0, y).cumsum()) for x, y in zip(knots, rises, strict=True)]
    return _Fit(slopes[: len(lines)] / scales, curves, float(np.sqrt(np.median(squares[is_early]))))


def _knots(values: Floats, pieces: int) -> Floats:
    """Halfway between quantiles and equal steps, so that a long tail has some too."""
    ordered = np.sort(values)
    quantiles = ordered[np.linspace(0, len(values) - 1, pieces + 1).astype(np.int64)]
    return (
        quantiles + np.linspace(ordered[0], ordered[-1] + (ordered[0] == ordered[-1]), pieces + 1)
    ) / 2
