"""The test of evidence: is a term associated with an outcome, given some covariates?

Autocorrelation and clustering make the effective sample size smaller than the number of rows. What
counts is the residuals: if they are white noise, the ordinary test is valid, however smooth the
columns. Otherwise the test is by feasible generalised least squares, which ``whitening`` does. It
is made in each order of the rows in which both sides are autocorrelated, and the largest p-value
counts.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import inf

import numpy as np

from fourfold.inputs.tables.row_orders import FEWEST_ROWS, RowOrder
from fourfold.inputs.tables.signals import centred
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.cycles import cycles_in
from fourfold.miners.statistics.exact import ROUNDING
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.projection import Projection, Sandwich, Variance
from fourfold.miners.statistics.series import Resolutions, Series, series_in
from fourfold.miners.statistics.whitening import (
    STEP_ROWS,
    Layout,
    Spectrum,
    Whitened,
    denoised_fit,
    filtered_fits,
)
from fourfold.runtime.arrays import Codes, Flags, Floats

About = tuple[Collection[str], Collection[str]]
"""The attributes behind a term, and those behind an outcome."""

_RESERVES = Family(100)
"""The usual filters share the level of significance. A test for a special case gets 1% of it: where
that case holds it passes by far, and elsewhere it adds almost no false findings."""


@dataclass(frozen=True)
class Dependence:
    """The test of a term and an outcome that allows for autocorrelation and clustering."""

    table: Table
    about: About
    series: Callable[[RowOrder], Resolutions]
    spectra: Callable[[Series], Floats]
    """The cosine transforms of the ``held`` covariates, then the term's columns, then the
    outcome."""
    held: int
    shared_cycles: Callable[[Series], Flags]
    """The frequencies at which both the term and the outcome have a peak. They are left out."""
    is_fitted: bool = False
    """Whether the data chose thresholds in the term."""
    confounders: Callable[[Series], Floats] | None = None
    """The spectra of columns that may hide the link unless they are held fixed."""

    @cached_property
    def _orders(self) -> list[RowOrder]:
        """If either side is white noise in an order, the ordinary test is right there."""
        return [x for x in self.table.orders if all(map(x.is_drifting, self.about))]

    def __bool__(self) -> bool:
        return bool(self._orders)

    def log_p(
        self, sign: int = 0, may_lag: bool = False, enough: float = -inf, hopeless: float = inf
    ) -> float:
        """The log p-value, two-sided or for a slope of one sign.

        It is -inf where the ordinary test is valid. No further filter is tried once it is low
        ``enough``, and no further order once it is above ``hopeless``.
        """
        worst = -inf
        for order in self._orders:
            best, tries = 0.0, Family(len(every := self.series(order).tested))
            for found in (y for x in every for y in self._tries(x, sign, may_lag, hopeless)):
                if (best := min(best, float(tries.adjusted_log(found)))) <= enough:
                    break
            if (worst := max(worst, best)) > hopeless:
                return 0.0
        return worst

    def _tries(self, series: Series, sign: int, may_lag: bool, hopeless: float) -> Iterator[float]:
        """The log p-values by each filter, at a delay, and beside confounders, all corrected."""
        notch = self.shared_cycles(series) & (not self._has_clock(series))
        series = series.tapered if notch.any() else series
        spectra, held, layout = self._problem(series)
        spectra[:, notch] = 0
        *_, own = fits = filtered_fits(spectra, held, layout._replace(hopeless=hopeless))
        # Two filters may come to the same, and rounding errors must not choose between them.
        for fit in sorted(fits, key=lambda x: round(x.fit.log_p(x.variance, sign), 3)):
            is_special = len(series) < FEWEST_ROWS or (self.is_fitted and fit.layout.is_whitened)
            tries = _RESERVES if is_special else Family(len(fits))
            yield tries.adjusted_log(fit.log_p(sign))
        if not own.layout.is_whitened or self.is_fitted:
            return
        yield _RESERVES.adjusted_log(denoised_fit(spectra, held, own).log_p(sign))
        if may_lag and own.fit.columns == 1:
            yield _RESERVES.adjusted_log(own.delayed_log_p(sign))
        if self.confounders:
            # Held fixed before whitening, a column that merely drifts alike would lend its noise.
            others = self.confounders(series) * ~notch
            beside = Whitened.of(np.vstack([others, spectra]), len(others) + held, *own[-2:])
            yield _RESERVES.adjusted_log(beside.log_p(sign))

    def design_effect(self) -> float:
        """The variance of the ordinary slope, as a multiple of that for independent rows."""
        every = (y for x in self._orders for y in self.series(x).brief)
        return max([1.0, *(x for x in map(self._design_effect, every) if x > 1 + ROUNDING)])

    @property
    def whole(self) -> list[Series]:
        """The series of all the rows, in each order."""
        return [y for x in self._orders for y in self.series(x).brief[:1]]

    def fits(self, series: Series) -> list[Whitened]:
        return filtered_fits(*self._problem(series))

    def _has_clock(self, series: Series) -> bool:
        return not all(map(series.order.clocks.isdisjoint, self.about))

    def _layout(self, series: Series) -> Layout:
        spells = None if series.order.spells is None else series.at_points(series.order.spells)
        return Layout(series.freedom, spells, self._has_clock(series), STEP_ROWS * self.is_fitted)

    def _problem(self, series: Series) -> tuple[Floats, int, Layout]:
        spectra = np.vstack([series.trend, self.spectra(series)])
        return spectra, len(series.trend) + self.held, self._layout(series)

    def _design_effect(self, series: Series) -> float:
        """That in one series, scaled for the variance that averaging has taken from each side."""
        spectra, layout = self.spectra(series), self._layout(series)._replace(step_rows=0)
        plain = Whitened.of(np.vstack([series.trend[:1], spectra]), 1 + self.held, layout)
        if not plain.fit.columns:
            return 1.0
        shares = (spectra[self.held :] ** 2).mean(axis=1)
        effect = plain.robust_variance().value / max(1e-300, plain.fit.variance().value)
        return float(effect * series.rows_per_point * shares[:-1].max() * shares[-1])


class Evidence:
    """The test of a term. P-values are two-sided, and natural logarithms."""

    def __init__(self, plain_log_p: float, dependence: Dependence) -> None:
        self.plain_log_p = plain_log_p
        """By the ordinary test with robust errors, as if the rows were independent."""
        self.dependence = dependence

    def log_p(self, may_lag: bool = False, enough: float = -inf, hopeless: float = inf) -> float:
        """That which allows for autocorrelation and clustering, within ``Dependence``'s limits."""
        if self.plain_log_p > hopeless:
            return self.plain_log_p
        return max(self.plain_log_p, self.dependence.log_p(0, may_lag, enough, hopeless))

    def passes(self, log_level: float) -> bool:
        """Whether it is significant. No more is tried than it takes to know that."""
        return self.log_p(enough=log_level, hopeless=log_level) <= log_level

    def passes_plainly(self, log_level: float) -> bool:
        return self.plain_log_p <= log_level

    @cached_property
    def design_effect(self) -> float:
        return self.dependence.design_effect()


class Regression:
    """An outcome, an intercept and some ``held`` columns, beside which terms are tested.

    The arrays are on the table's rows, or on some rising ``rows``. Terms share the work on them.
    """

    def __init__(
        self,
        table: Table,
        outcome: Floats,
        held: Floats | None = None,
        *,
        about: About,
        rows: Codes | None = None,
    ) -> None:
        self._table, self._outcome, self._about = table, outcome, about
        self._held = np.empty((0, len(outcome))) if held is None else np.atleast_2d(held.T)
        self._rows = table.derived(row_numbers) if rows is None else rows
        self._orders: dict[RowOrder, Resolutions] = {}
        self._spectra: dict[Series, Floats] = {}

    def evidence(self, term: Floats, is_fitted: bool = False) -> Evidence:
        """The test of a term of one or several columns, in the rows that have it and the outcome.

        A term ``is_fitted`` if the data chose its thresholds or lag.
        """
        columns, table, count = np.atleast_2d(term.T), self._table, len(self._held)
        if (is_missing := np.isnan(columns).any(axis=0) | np.isnan(self._outcome)).any():
            outcome, held, term, rows = (
                x.compress(~is_missing, axis=-1).T
                for x in (self._outcome, self._held, columns, self._rows)
            )
            fewer = Regression(table, outcome, held, about=self._about, rows=rows)
            return fewer.evidence(term, is_fitted)
        own = list(map(centred, columns))

        @cache
        def spectra(series: Series) -> Floats:
            if series not in self._spectra:
                self._spectra[series] = series.spectra(self._places, *self._centred)
            *held, outcome = self._spectra[series]
            return np.array([*held, *series.spectra(self._places, *own), outcome])

        def shared_cycles(series: Series) -> Flags:
            found = cycles_in(spectra(series)[-1:])
            return found & cycles_in(spectra(series)[count:-1]) if found.any() else found

        return Evidence(
            self._plain_log_p(own),
            Dependence(table, self._about, self._series, spectra, count, shared_cycles, is_fitted),
        )

    @cached_property
    def _centred(self) -> list[Floats]:
        return [*map(centred, self._held), centred(self._outcome)]

    @cached_property
    def _places(self) -> Codes:
        """For each row of the table that is used, its place in the arrays."""
        found = np.zeros(self._table.length, np.int32)
        found[self._rows] = np.arange(len(self._rows))
        return found

    def _series(self, order: RowOrder) -> Resolutions:
        if order not in self._orders:
            rows = self._rows.astype(np.int32).tobytes()
            self._orders[order] = self._table.derived(_series_of_rows)(order, rows)
        return self._orders[order]

    def _plain_log_p(self, term: Sequence[Floats]) -> float:
        """By the F test, with White's variance where that is greater."""
        if not len(self._rows):
            return 0.0
        (*held, outcome), weights = self._centred, self._table.weights
        series, counts = np.array([np.ones(len(outcome)), *held, *term, outcome]), np.empty(0)
        if weights is not None:
            weights = weights[self._rows].astype(np.float64)
            series, counts = series * np.sqrt(weights), weights.clip(1)
        fit = Projection.of(series, 1 + len(held))
        robust = Sandwich.of(fit.direction * fit.residuals, fit.direction**2, 0.0, 1, counts)
        plain = fit.variance(None if weights is None else weights.sum())
        return fit.log_p(plain.or_greater(robust.variance))


def row_numbers(table: Table) -> Codes:
    """Get them by ``table.derived``."""
    return np.arange(table.length, dtype=np.int32)


def whole_series(table: Table, order: RowOrder) -> Resolutions:
    """The series of all rows. Get them by ``table.derived``, since most columns share them."""
    return series_in(order, None)


def _series_of_rows(table: Table) -> Callable[[RowOrder, bytes], Resolutions]:
    """Gives the series of some rows. A model's terms are all tested on the same ones."""

    def find(order: RowOrder, rows: bytes) -> Resolutions:
        inside = np.zeros(table.length, np.bool_)
        inside[np.frombuffer(rows, np.int32)] = True
        return series_in(order, inside)

    return lru_cache(2 * len(table.orders))(find)


def design_effect_of_mean(values: Floats, table: Table) -> float:
    """The design effect of a column's mean: its long-run variance over its variance."""
    found, is_known = [1.0], ~np.isnan(values)
    for order in table.orders:
        own = table.derived(whole_series, order) if is_known.all() else series_in(order, is_known)
        for series in own.brief[:1]:
            waves = series.spectra(table.derived(row_numbers), centred(values))[0, 1:]
            spectrum = Spectrum.of(waves, np.zeros(len(waves)))
            level = Variance(spectrum.levels[0] * series.rows_per_point, spectrum.freedoms[0])
            found += [level.value] if Variance(1, len(series)).is_exceeded_by(level) else []
    return float(max(found))
