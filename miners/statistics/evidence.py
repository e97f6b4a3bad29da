"""The one test of evidence: does a term tell anything about an outcome, given some others?

Rows that are autocorrelated, or come in batches, are worth less than their number. The test asks
what the fit leaves: if its residuals are white noise, the rows are independent evidence, however
smooth the columns. Otherwise it is generalised least squares, as ``whitening`` does it. It is made
in each order in which both sides depend on their neighbours, and the worst counts.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache
from math import inf, log

import numpy as np

from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import centred
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.series import Series, series_in
from fourfold.miners.statistics.whitening import (
    Projection,
    Spectrum,
    Variance,
    Whitened,
    best_log_p,
    filtered_fits,
    sandwich,
)
from fourfold.runtime.arrays import Codes, Floats

About = tuple[Collection[str], Collection[str]]
"""The attributes behind a term, and those behind an outcome."""


class Trial:
    """A term and an outcome in one series of rows."""

    def __init__(self, series: Series, spectra: Floats, held: int, about: About) -> None:
        """``spectra`` has those of so many held columns, then the term's, and the outcome's."""
        self.series, self._spectra, self._held = series, spectra, held
        self._layout = series.layout([*about[0], *about[1]])

    def fits(self) -> list[Whitened]:
        trend = self.series.trend
        spectra = np.vstack([trend, self._spectra])
        return list(filtered_fits(spectra, len(trend) + self._held, self._layout))

    def design_effect(self) -> float:
        """Averaging leaves only a share of each side's variance."""
        plain = Whitened.of(
            np.vstack([self.series.trend[:1], self._spectra]), 1 + self._held, self._layout
        )
        if not plain.fit.columns:
            return 1.0
        shares = (self._spectra[self._held :] ** 2).mean(axis=1)
        effect = plain.robust_variance().value / max(1e-300, plain.fit.variance().value)
        return float(effect * self.series.rows_per_point * shares[:-1].max() * shares[-1])


class Dependence:
    """What the dependence between rows makes of the link between a term and an outcome."""

    def __init__(
        self, table: Table, about: About, trials: Callable[[RowOrder], Sequence[Trial]]
    ) -> None:
        """If either side is white noise in an order, the ordinary test is right there."""
        self._orders = [x for x in table.orders if all(map(x.is_drifting, about))]
        self._trials = trials

    def __bool__(self) -> bool:
        return bool(self._orders)

    def log_p(self, sign: int = 0, may_lag: bool = False) -> float:
        """Two-sided, or for a slope of one sign. It is -inf where the ordinary test is right."""

        def in_order(trials: Sequence[Trial]) -> float:
            each = (best_log_p(x.fits(), sign, may_lag) + log(len(trials)) for x in trials)
            return min([0.0, *each])

        return max((in_order(self._trials(x)) for x in self._orders), default=-inf)

    def design_effect(self) -> float:
        """By how many times the variance of the plain slope exceeds that of independent rows."""
        return max([1.0, *(y.design_effect() for x in self._orders for y in self._trials(x))])

    def fits(self) -> list[tuple[Series, list[Whitened]]]:
        """Those of all the rows, in each order."""
        return [(y.series, y.fits()) for x in self._orders for y in self._trials(x)[:1]]


class Evidence:
    """The test of a term. P-values are two-sided, and natural logarithms."""

    def __init__(self, plain_log_p: float, dependence: Dependence) -> None:
        self.plain_log_p = plain_log_p
        """By the ordinary test with robust errors, as if the rows were independent."""
        self.dependence = dependence

    @cached_property
    def log_p(self) -> float:
        """Beyond what drift and batches could do."""
        return max(self.plain_log_p, self.dependence.log_p())

    @cached_property
    def design_effect(self) -> float:
        return self.dependence.design_effect()


def term_evidence(
    table: Table,
    outcome: Floats,
    term: Floats,
    held: Floats | None = None,
    *,
    about: About,
    rows: Codes | None = None,
) -> Evidence:
    """The test of a term of one or several columns, given an intercept and the ``held`` columns.

    The arrays are on the table's rows, or on some rising ``rows``. A row in which the outcome or
    the term is missing is left out.
    """
    columns = np.vstack([*([] if held is None else [held.T]), term.T, outcome])
    count = 0 if held is None else np.atleast_2d(held.T).shape[0]
    own = np.arange(table.length) if rows is None else rows
    if not (is_known := ~np.isnan(columns[count:]).any(axis=0)).all():
        columns, own = columns[:, is_known], own[is_known]
    weights = None if table.weights is None else table.weights[own].astype(np.float64)

    def trials(order: RowOrder) -> list[Trial]:
        found = table.derived(_series_of_rows)(order, own.astype(np.int64).tobytes())
        return [Trial(x, x.spectra(columns[:, places]), count, about) for x, places in found]

    return Evidence(_plain_log_p(columns, count, weights), Dependence(table, about, trials))


def _series_of_rows(table: Table) -> Callable[[RowOrder, bytes], list[tuple[Series, Codes]]]:
    """Gives the series of some rows, each with the positions of its rows among those."""

    def find(order: RowOrder, key: bytes) -> list[tuple[Series, Codes]]:
        rows, places = np.frombuffer(key, np.int64), np.full(table.length, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return [(x, places[x.rows]) for x in series_in(order, places >= 0)]

    return lru_cache(2 * len(table.orders))(find)


def _plain_log_p(columns: Floats, held: int, weights: Floats | None) -> float:
    """By the F test, with White's variance where that is greater."""
    if not columns.shape[1]:
        return 0.0
    series = np.array([np.ones(columns.shape[1]), *map(centred, columns)])
    fit = Projection.of(series if weights is None else series * np.sqrt(weights), 1 + held)
    counts = 1.0 if weights is None else weights.clip(1)
    robust = sandwich(fit.direction * fit.residuals, fit.direction**2, counts)
    return fit.log_p(fit.variance(None if weights is None else weights.sum()).or_greater(robust))


def design_effect_of_mean(values: Floats, table: Table) -> float:
    """That of the mean of a number for each row: its long-run variance over its variance."""
    found = [1.0]
    for order in table.orders:
        for series in series_in(order, ~np.isnan(values))[:1]:
            spectrum = Spectrum.of(
                series.spectra(values[series.rows])[0], np.eye(1, len(series))[0]
            )
            level = Variance(spectrum.levels[0] * series.rows_per_point, spectrum.freedoms[0])
            found += [level.value] if Variance(1, len(series)).is_exceeded_by(level) else []
    return float(max(found))
