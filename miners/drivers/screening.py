"""Screening by correlation: which of all columns, pairs and lags are worth a proper test."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from fourfold.grammar.arithmetic import Reading, name_of_expression
from fourfold.inputs.tables.signals import centred, evenly
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.terms import Sample
from fourfold.miners.statistics.samples import PILOT_ROWS, fences
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.turns import in_turns

LONGEST_LAG = 500
"""In rows: a shift of readings by the minute. A longer range would cost power in the correction."""

Scores = NDArray[np.float32]


def autocorrelation(series: Floats | Scores, lag: int = 1) -> Floats:
    """The autocorrelation of centred series at a lag, or 0 if it is negative."""
    products = np.vecdot(series[..., lag:], series[..., :-lag])
    return np.asarray(products / np.vecdot(series, series).clip(1e-30)).clip(0)


def standardised(values: Floats | Scores) -> Scores:
    """A winsorised series with mean 0 and norm 1. A missing value gets the mean."""
    own = centred(np.asarray(values, np.float64))
    own = own.clip(*fences(own[evenly(len(own), PILOT_ROWS)]))
    own -= own.mean()
    return np.asarray(own / (np.linalg.norm(own) or 1), np.float32)


class Screen:
    """The correlations of residuals with sources, and their products, differences and lags."""

    def __init__(self, sample: Sample, sources: Sequence[Source]) -> None:
        self.sample, self.sources, table = sample, sources, sample.table
        self.numbers = [
            x
            for x in sources
            if isinstance(x.side, str) and not x.clock and _is_measured(x.side, sample)
        ]
        self._levels = self._stacked(self.numbers)
        self._plain = [x for x in sources if len(x.labels(table)) <= 2]

    def _stacked(self, sources: Sequence[Source]) -> Scores:
        found = np.empty((len(sources), len(self.sample)), np.float32)
        for row, source in zip(found, sources, strict=True):
            row[:] = standardised(self.sample.values(source))
        return found

    @cached_property
    def _features(self) -> tuple[Scores, list[Source]]:
        """Each number, its square and whether it is missing, and each level of a label."""
        found, owners = list[Scores](), list[Source]()
        for source in self.sources:
            values = self.sample.values(source)
            if source.labels(self.sample.table):
                axis = self.sample.axis(source, 1)
                own = [standardised(1.0 * (values == x)) for x in (axis.points if axis else ())]
            else:
                own = [level := standardised(values), standardised(level**2)]
            own += [standardised(1.0 * np.isnan(values))] if np.isnan(values).any() else []
            found, owners = found + own, owners + [source] * len(own)
        return np.array(found), owners

    @cached_property
    def _steps(self) -> Floats:
        return np.sqrt(2 - 2 * autocorrelation(self._features[0])).clip(1e-3)

    def best(self, residuals: Floats, count: int) -> list[Source]:
        """The sources whose values, or first differences, correlate most with some residuals."""
        if len(self.sources) <= count:
            return list(self.sources)
        (features, owners), left = self._features, standardised(residuals)
        changes = np.diff(left)
        bends = -np.diff(changes, prepend=0, append=0) / np.linalg.norm(changes).clip(1e-30)
        by_level, by_change = np.abs(features @ np.array([left, bends], np.float32).T).T
        orders = (np.argsort(-x, kind="stable") for x in (by_level, by_change / self._steps))
        return list(dict.fromkeys(owners[i] for i in in_turns(orders)))[:count]

    def pair(self, residuals: Floats) -> tuple[Source, Source] | None:
        """The two sources whose product correlates most with some residuals."""
        sources, levels = self._plain, self._plain_levels
        if len(sources) < 2:
            return None
        products = np.triu(np.abs((levels * standardised(residuals)) @ levels.T), 1)
        i, j = np.unravel_index(int(products.argmax()), products.shape)
        return (sources[i], sources[j]) if i < j else None

    @cached_property
    def _plain_levels(self) -> Scores:
        return self._stacked(self._plain)

    def difference(self, residuals: Floats) -> tuple[Source, Source] | None:
        """The two similar columns whose difference correlates most with some residuals."""
        (i, j), spreads, gaps = self._twins
        if not len(gaps):
            return None
        products = spreads * (self._levels @ standardised(residuals))
        best = int(np.argmax(np.abs(products[i] - products[j]) / gaps))
        return self.numbers[i[best]], self.numbers[j[best]]

    @cached_property
    def _twins(self) -> tuple[tuple[Codes, ...], Floats, Floats]:
        """The pairs whose difference varies less than either, with the standard deviations."""
        each = (self.sample.values(x) for x in self.numbers)
        spreads = np.array([centred(x).std() for x in each])
        squares = spreads**2 + spreads[:, None] ** 2
        gaps = squares - 2 * np.outer(spreads, spreads) * (self._levels @ self._levels.T)
        is_twin = (gaps < np.minimum.outer(spreads, spreads) ** 2) & (gaps > 1e-6 * squares)
        places = np.nonzero(np.triu(is_twin, 1))
        return places, spreads, np.sqrt(gaps[places])

    def lags(self, residuals: Floats, critical_z: float) -> list[Source]:
        """The lags at which the cross-correlation of prewhitened series peaks, the highest first.

        Each column is prewhitened twice: by its own autocorrelation (Haugh's method), which suits a
        drifting outcome, and by that of the residuals, which suits a noisy one. The correlation at
        the opposite lag is subtracted, since a table that is merely sorted has both.
        """
        left, step = standardised(residuals), self._rows_per_moment
        lags = step * np.arange(1, min(LONGEST_LAG, len(left) // step // 4) + 1)
        if not len(lags):
            return []
        size, rho = (
            scipy.fft.next_fast_len(len(left) + lags[-1], True),
            float(autocorrelation(left, step)),
        )
        aim, peaks = scipy.fft.rfft(standardised(left[step:] - rho * left[:-step]), size), {}
        for source, level in zip(self.numbers, self._levels, strict=True):
            shares = np.array([[autocorrelation(level, step)], [rho]], np.float32)
            own = level[step:] - shares * level[:-step]
            scales = np.sqrt(own.shape[1] / np.vecdot(own, own).clip(1e-20))
            for both, scale in zip(
                scipy.fft.irfft(scipy.fft.rfft(own, size).conj() * aim, size), scales, strict=True
            ):
                lag = int(lags[np.abs(both[lags]).argmax()])
                peak = scale * (abs(both[lag]) - max(0, np.sign(both[lag]) * both[-lag]))
                if peak > critical_z:
                    peaks[Source(name_of_expression(Reading(str(source.side), lag // step)))] = peak
        return sorted(peaks, key=lambda x: -peaks[x])

    @cached_property
    def _rows_per_moment(self) -> int:
        """The rows per time stamp: the number of machines, if each has a row for each time."""
        times, rows = self.sample.table.times, self.sample.rows
        return 1 if times is None else max(1, round(len(rows) / len(np.unique(times[rows]))))


def _is_measured(name: str, sample: Sample) -> bool:
    attribute = sample.table.schema[name]
    return attribute.numeric and not attribute.formula and not attribute.is_time
