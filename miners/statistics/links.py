"""The test of evidence on the link between two attributes or formulas of one table."""

from functools import cache, cached_property, lru_cache
from hashlib import sha256
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not, Side, attributes_of, join
from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, centred, evenly, midranks
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table, indicator
from fourfold.miners.statistics.cycles import cycles_in, cycles_of
from fourfold.miners.statistics.evidence import Dependence, Regression, row_numbers, whole_series
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.selection import Selection
from fourfold.miners.statistics.series import Resolutions, Series, series_in
from fourfold.miners.statistics.whitening import Whitened
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.memo import Memo
from fourfold.runtime.sizes import KEPT_BYTES

_KEPT_SPECTRA, _KEPT_COLUMNS = Memo(2 * KEPT_BYTES), Memo(2 * KEPT_BYTES)
"""All tables share this room, however many sites a study has. The first holds the spectra of every
column of a wide table, and the second a few columns of a very long one."""
_KEPT_SERIES = 256
"""The selections of rows, by gaps or conditions, that are kept: all pairs of twenty columns."""
_HELD, _SAMPLED_ROWS = 2, 1000
"""So many confounders are chosen for each side, since each costs a transform. The sample that they
are chosen on shows a correlation of 0.1 at three standard errors."""
_INDICATOR = indicator(np.arange(TRUE + 1, dtype=np.int8))


class Link(NamedTuple):
    """Two sides within a condition, with some others held fixed."""

    x: Side
    y: Side
    where: Boolean | None = None
    held: tuple[Side, ...] = ()
    is_fitted: bool = False
    may_hide: bool = False
    """Whether it is also tested given likely confounders, which may mask it."""

    @property
    def canonical(self) -> "Link":
        """With nothing held fixed, a link is the same from either side."""
        x, y = sorted(self[:2], key=str)
        return self if self.held else self._replace(x=x, y=y)

    def within(self, condition: Boolean) -> "Link":
        return self._replace(where=join(And, filter(None, [self.where, condition])))


class Correlations(NamedTuple):
    values: Floats
    errors: Floats


class _Tested(NamedTuple):
    """A log p-value, with the limits at which its test would stop."""

    log_p: float
    enough: float
    hopeless: float

    def answers(self, enough: float, hopeless: float) -> bool:
        """Whether a test with other limits would stop at the same filter."""
        if self.log_p <= self.enough:
            return self.log_p <= enough <= self.enough
        is_exact = self.log_p <= self.hopeless
        return self.log_p > enough if is_exact else max(enough, hopeless) <= self.hopeless


def directions(side: Side, table: Table) -> list[tuple[Side, int]]:
    """What a side of a rule rises or falls with, and the sign. An inner interval has nothing."""
    if isinstance(side, str):
        return [(side, 1)] if not table.schema[side].is_time else []
    if isinstance(side, Not):
        return [(x, -sign) for x, sign in directions(side.operand, table)]
    if not isinstance(side, Literal):
        return [x for operand in side.operands for x in directions(operand, table)]
    attribute, coefficient = table.schema[side.attribute], side.coefficient
    if side.is_missing or (not attribute.graded and attribute.size > 2):
        return [(side, 1)]
    if isinstance(coefficient, Bounds):
        sign = int(np.isinf(coefficient.upper)) - int(np.isinf(coefficient.lower))
    else:
        sign = attribute.direction(attribute.mask(coefficient) or 0)
    return [(attribute.name, sign)] if sign and not attribute.is_time else []


class LinkTest:
    """Tests links in one table. Get it by ``table.derived``, so that its caches are shared."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._series = lru_cache(_KEPT_SERIES)(self._series_of)
        self.plain_log_p = cache(self._plain_log_p)
        self._gaps = cache(self._gaps_in)
        self._by_gaps: dict[bytes, Side] = {}
        self._confounders = cache(self._confounders_of)
        self._tested: dict[tuple[Link, int], list[_Tested]] = {}
        self._design_effect = cache(lambda link: self.dependence(link).design_effect())
        self._correlations = cache(self._correlations_of)

    def log_p(self, link: Link, sign: int, enough: float = -inf, hopeless: float = inf) -> float:
        """The one-sided log p-value that allows for dependent rows, or -inf if none is needed.

        One above ``hopeless`` is given as 0. No result depends on what was asked before.
        """
        earlier = self._tested.setdefault((link.canonical, sign), [])
        if not (own := next((x for x in earlier if x.answers(enough, hopeless)), None)):
            found = self.dependence(link.canonical).log_p(sign, True, enough, hopeless)
            earlier.append(own := _Tested(found, enough, hopeless))
        return own.log_p if own.log_p <= hopeless else 0.0

    def design_effect(self, link: Link) -> float:
        return self._design_effect(link.canonical)

    def dependence(self, link: Link) -> Dependence:
        # Among the rows that the data chose, a cycle that two sides share no longer looks like one.
        cyclic = link[:2] if link.where and link.is_fitted else ()

        def series(order: RowOrder) -> Resolutions:
            gaps = frozenset(filter(None, (self._gaps(x, order) for x in link[:2])))
            return self._series(order, link.where, gaps)

        def spectra(series: Series) -> Floats:
            own = [self._spectrum(x, series) for x in (*link.held, link.x, link.y)]
            return np.vstack([*(self._cycle_spectrum(x, series) for x in cyclic), *own])

        def shared_cycles(series: Series) -> Flags:
            found = self._peaks(link.y, series)
            return found & self._peaks(link.x, series) if found.any() else found

        def confounders(series: Series) -> Floats:
            names = {*self._confounders(link.x, link.y), *self._confounders(link.y, link.x)}
            return np.vstack(
                [np.empty((0, len(series))), *(self._spectrum(x, series) for x in sorted(names))]
            )

        about = attributes_of(link.x), attributes_of(link.y)
        held, hiding = len(link.held + cyclic), confounders if link.may_hide else None
        return Dependence(
            self._table, about, series, spectra, held, shared_cycles, link.is_fitted, hiding
        )

    def _confounders_of(self, cause: Side, effect: Side) -> list[str]:
        """The few attributes that forward selection adds to the fit of one side on the other."""
        names, scores = self._scores
        x, y = self._sampled(cause), self._sampled(effect)
        basis, chosen = x[None], list[str]()
        own_names = attributes_of(cause, effect)
        is_free = np.array([x not in own_names for x in names], np.bool_)
        for _ in range(_HELD):
            y = y - basis @ y @ basis
            unique = 1 - np.square(scores @ basis.T).sum(axis=1)
            gains = np.square(scores @ y) / unique.clip(1e-3) * is_free
            if gains.max(initial=0) <= 1 / len(y):
                break
            chosen.append(names[best := int(gains.argmax())])
            own = scores[best] - basis @ scores[best] @ basis
            basis, is_free[best] = np.vstack([basis, own / (np.linalg.norm(own) or 1)]), False
        return chosen

    @cached_property
    def _scores(self) -> tuple[list[str], Floats]:
        ordered = (x for x in self._table.schema if x.graded or x.size == 2)
        names = [x.name for x in ordered if not x.is_time and not x.formula]
        return names, np.array(list(map(self._sampled, names))).reshape(
            len(names), len(self._sample)
        )

    @cached_property
    def _sample(self) -> Codes:
        return evenly(self._table.length, _SAMPLED_ROWS)

    def _sampled(self, side: Side) -> Floats:
        """A side's midranks within the sample, with mean 0 and norm 1."""
        rows, is_name = self._sample, isinstance(side, str)
        own = self._table.values(side)[rows] if is_name else self._values(side, rows)
        found = centred(midranks(own))
        return found / (np.linalg.norm(found) or 1)

    def _plain_log_p(self, link: Link, sign: int) -> float:
        """The one-sided log p-value of two sides' ranks, as if the rows were independent."""
        rows = evenly(self._table.length, LONGEST_SAMPLE)
        rows = rows[self._truth(link.where)[rows] == TRUE] if link.where else rows
        x, y = (self._values(side, rows) for side in link[:2])
        found = Regression(self._table, y, about=((), ()), rows=rows).evidence(x).plain_log_p
        return found - log(2) if sign * centred(x) @ centred(y) > 0 else 0.0

    def difference_log_p(self, link: Link, groups: tuple[Boolean, Boolean], sign: int) -> float:
        """The one-sided log p-value that a link differs between two groups, by the best filter."""
        first, second = (self._correlations(link.within(x)) for x in groups)
        if first is None or second is None:
            return 0.0
        (values, variances, freedoms) = np.array([first, second]).transpose(1, 0, 2)
        t = sign * (values[0] - values[1]) / np.sqrt(total := variances.sum(axis=0) + 1e-300)
        welch = total**2 / ((variances**2 / freedoms).sum(axis=0) + 1e-300)
        return float(
            Family(len(t)).adjusted_log(log(max(1e-300, scipy.special.stdtr(welch, -t).min())))
        )

    def by_spell(self, link: Link, spells: Codes, count: int) -> Correlations | None:
        """The whitened series' correlation in each spell. ``spells`` has each row's, or -1."""
        if not (found := self._fits(link)):
            return None
        series, fits = found
        fit = min(fits, key=lambda x: x.fit.log_p(x.variance))
        x, residuals = fit.in_time()
        y, own = residuals + fit.fit.score * x, series.at_points(spells) + 1
        xx, yy, xy = (np.bincount(own, z, count + 1)[1:] for z in (x * x, y * y, x * y))
        squares = np.bincount(own, (x * y) ** 2, count + 1)[1:]
        excess = fit.variance.value / max(1e-300, fit.fit.variance().value)
        scale = np.sqrt(xx * yy).clip(1e-300)
        return Correlations(xy / scale, np.where(squares, np.sqrt(excess * squares) / scale, inf))

    def _correlations_of(self, link: Link) -> Floats | None:
        """The correlation, its variance and degrees of freedom: plain, half and fully whitened."""
        if not (found := self._fits(link)):
            return None
        fits = found[1] if len(found[1]) > 1 else 3 * found[1]
        return np.array(list(map(_correlation, fits))).T

    def _fits(self, link: Link) -> tuple[Series, list[Whitened]] | None:
        """The fits in that order of the rows in which the link is least significant."""
        dependence = self.dependence(link)
        each = ((x, dependence.fits(x)) for x in dependence.whole)
        found = [x for x in each if x[1][0].fit.columns]
        return max(found, key=lambda x: min(y.fit.log_p(y.variance) for y in x[1]), default=None)

    def _coded(self, side: Side) -> tuple[Codes, Floats]:
        """A code for each row, and the value of each code: a midrank, or a formula's 1 and 0."""
        if isinstance(side, str):
            ranks = self._table.rough_ranks(side)
            return ranks.codes, _KEPT_COLUMNS(self, side, ranks.midranks)
        return self._truth(side), _INDICATOR

    def _truth(self, formula: Boolean) -> Codes:
        return _KEPT_COLUMNS(self, formula, lambda: self._table.truth(formula))

    def _values(self, side: Side, rows: Codes) -> Floats:
        codes, levels = self._coded(side)
        return levels[codes[rows]]

    def _spectrum(self, side: Side, series: Series) -> Floats:
        return _KEPT_SPECTRA(self, (side, series), lambda: series.spectra(*self._coded(side)))

    def _cycle_spectrum(self, side: Side, series: Series) -> Floats:
        return series.spectra(self._table.derived(row_numbers), self._cycles(side, series.order))

    def _peaks(self, side: Side, series: Series) -> Flags:
        key = "peaks", side, series
        return _KEPT_SPECTRA(self, key, lambda: cycles_in(self._spectrum(side, series)))

    def _cycles(self, side: Side, order: RowOrder) -> Floats:
        """A side's periodic part, unless it is a clock."""

        def find() -> Floats:
            whole = Series(Selection(order, np.ones(len(order.rows), np.bool_)))
            waves = whole.spectra(*self._coded(side))[0]
            waves *= order.clocks.isdisjoint(attributes_of(side))
            return whole.at_rows(cycles_of(waves), self._table.length)

        return _KEPT_COLUMNS(self, (side, order), find)

    def _is_missing(self, side: Side) -> Flags:
        return (
            self._table.is_missing(side) if isinstance(side, str) else self._truth(side) == UNKNOWN
        )

    def _gaps_in(self, side: Side, order: RowOrder) -> Side | None:
        """The first side with the same rows missing, if any are. Such sides share their series."""
        if not ((missing := self._is_missing(side)).any() and missing[order.rows].any()):
            return None
        return self._by_gaps.setdefault(sha256(np.packbits(missing).data).digest(), side)

    def _series_of(
        self, order: RowOrder, where: Boolean | None, gapped: frozenset[Side]
    ) -> Resolutions:
        masks = [~self._is_missing(x) for x in gapped]
        masks += [self._truth(where) == TRUE] if where else []
        if not masks:
            return self._table.derived(whole_series, order)
        return series_in(order, np.all(masks, axis=0))


def _correlation(own: Whitened) -> tuple[float, float, float]:
    variance, fit = own.robust_variance(), own.fit
    squares = float(fit.score**2 + fit.residuals @ fit.residuals) or 1.0
    return fit.score / sqrt(squares), variance.value / squares, max(1.0, variance.freedom)
