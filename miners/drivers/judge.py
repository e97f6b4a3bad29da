"""The test of evidence for one term, given the other terms of a fit."""

from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from math import log
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.judgements import Verdict
from fourfold.inputs.tables.row_orders import CALENDAR
from fourfold.miners.drivers.candidates import Trial
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Clock, Source
from fourfold.miners.drivers.terms import Axis, Sample, Term, sources_of
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.miners.statistics.evidence import Evidence, Regression
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Flags

_CLEAR = log(1e-3)
"""Once a p-value is this far below its level, no further filter is tried to lower it."""


class Support(NamedTuple):
    """The verdict on a term, and the test behind it."""

    verdict: Verdict
    log_p: float
    """It allows for autocorrelation and clustering, but not yet for multiple testing."""
    evidence: Evidence
    """The test given all other terms."""

    @property
    def is_confirmed(self) -> bool:
        return self.verdict is Verdict.CONFIRMED

    @property
    def is_plain(self) -> bool:
        """Whether it passes at least the ordinary test, which takes the rows for independent."""
        return self.verdict is not Verdict.NO_EVIDENCE


class TermJudge:
    """Grades terms. To be confirmed, one must pass both with and without the unconfirmed ones.

    A spurious regressor takes the slow variation out of the residuals. They then look less
    autocorrelated than they are, and the next spurious regressor would be confirmed.
    """

    def __init__(self, sample: Sample, outcome: Sequence[str], clocks: Collection[Source]) -> None:
        """Every fit is tested on the rows of the ``sample``.

        The ``clocks`` only measure the passing of time, so they are never confirmed.
        """
        self._sample, self._outcome, self._clocks = sample, outcome, clocks
        is_rising = bool((np.diff(sample.rows) > 0).all())
        self._rising = slice(None) if is_rising else np.argsort(sample.rows)
        self._doubtful: set[frozenset[Source]] = set()
        self._fit = lru_cache(2)(lambda link, terms: Fit(sample, link, terms))
        """A step tests several terms beside one fit, and beside its firm terms."""

    def doubt(self, trial: Trial) -> None:
        """Take note of a term that joins a fit without being confirmed."""
        if not (trial.is_known or self._is_time(trial.term)):
            self._doubtful.add(sources_of(trial.term))

    def is_firm(self, term: Term) -> bool:
        return sources_of(term) not in self._doubtful

    def beside(self, trial: Trial, fit: Fit, is_final: bool = False) -> Support:
        """The score test of a term that a fit lacks. A final one seeks a lower p-value."""
        return self._graded(trial, fit, None, is_final)

    def within(self, trial: Trial, term: Term, fit: Fit) -> Support:
        """The better of Wald's test of a fit's term and the score test, which allows separation."""
        wald = self._graded(trial, fit, term, is_final=True)
        if wald.is_confirmed or fit.link is LinkFunction.IDENTITY:
            return wald
        score = self.beside(trial, fit.without(term), is_final=True)
        return max(wald, score, key=lambda x: (x.is_confirmed, x.is_plain, -x.log_p))

    def _graded(self, trial: Trial, fit: Fit, term: Term | None, is_final: bool) -> Support:
        fit = fit if fit.sample is self._sample else self._fit(fit.link, fit.terms)
        own, level = self._test(trial, fit, term), trial.family.log_level
        if own.plain_log_p > level:
            return Support(Verdict.NO_EVIDENCE, own.plain_log_p, own)
        enough = level + _CLEAR * is_final
        log_p = self._beyond_drift(trial, fit, term, own, enough)
        firm = tuple(x for x in fit.terms if x == term or self.is_firm(x))
        if log_p <= level and own.dependence and firm != fit.terms:
            alone = self._test(trial, smaller := self._fit(fit.link, firm), term)
            log_p = max(log_p, self._beyond_drift(trial, smaller, term, alone, enough))
        return Support(Verdict.CONFIRMED if log_p <= level else Verdict.CONSISTENT, log_p, own)

    def _beyond_drift(
        self, trial: Trial, fit: Fit, term: Term | None, own: Evidence, enough: float
    ) -> float:
        """The log p-value that allows for autocorrelation, on the rows without missing values.

        Whitening would take the edges of a gap for jumps. The other terms' gaps are left out only
        if most rows remain. A term with a level for missing values is also tried with those rows.
        """
        if self._is_time(trial.term):
            return 0.0
        others = self._gaps([y for x in fit.terms if x != term for y in x])
        others &= 2 * others.sum() < len(others)
        masks = [others | self._gaps(trial.term), *[others] * any(x.has_gap for x in trial.term)]
        tests = [
            self._test(trial, fit, term, x) if x.any() and own.dependence else own for x in masks
        ]
        best, tries = 0.0, Family(len(tests))
        for test in tests:
            if best > enough:
                found = test.log_p(enough=enough - log(tries.size))
                best = min(best, tries.adjusted_log(found))
        return max(own.plain_log_p, best)

    def _gaps(self, axes: Sequence[Axis]) -> Flags:
        missing = (np.isnan(self._sample.values(x.source)) for x in axes)
        return reduce(np.logical_or, missing, np.zeros(len(self._sample), np.bool_))

    def _is_time(self, term: Term) -> bool:
        return len(term) == 1 and term[0].source in self._clocks

    def _test(
        self, trial: Trial, fit: Fit, instead_of: Term | None, left_out: Flags | bool = False
    ) -> Evidence:
        """A fit's only doubtful term is tested beside all the columns of the others.

        Their fitted effects would favour it, since they were fitted together with it.
        """
        tested, doubtful = trial.term, [x for x in fit.terms if not self.is_firm(x)]
        outcome, *others = fit.regression(tested, instead_of, doubtful == [instead_of])
        outcome, columns, held = (
            x.T[self._rising] for x in (np.where(left_out, np.nan, outcome), *others)
        )
        about, rows = (self._names(tested), self._outcome), self._sample.rows[self._rising]
        regression = Regression(self._sample.table, outcome, held, about=about, rows=rows)
        return regression.evidence(columns)

    def _names(self, term: Term) -> tuple[str, ...]:
        cycles = (Clock.HOUR, Clock.WEEKDAY)
        return attributes_of(
            *(CALENDAR if x.source.clock in cycles else x.source.side for x in term)
        )
