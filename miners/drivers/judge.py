"""The test of evidence, put to one term beside the others of a fit."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.judgements import Verdict
from fourfold.inputs.tables.row_orders import CALENDAR
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Clock, Source
from fourfold.miners.drivers.offer import Trial
from fourfold.miners.drivers.terms import Sample, Term, sources_of
from fourfold.miners.statistics.additive import Link
from fourfold.miners.statistics.evidence import Evidence, term_evidence


class Support(NamedTuple):
    """What the rows say of a term."""

    verdict: Verdict
    log_p: float
    """Beyond drift and batches, and not yet corrected for the term's family."""
    evidence: Evidence
    """That given all other terms."""

    @property
    def is_confirmed(self) -> bool:
        return self.verdict is Verdict.CONFIRMED

    @property
    def is_plain(self) -> bool:
        return self.verdict is not Verdict.NO_EVIDENCE


class Judge:
    """Grades terms. To be confirmed, one must pass both with and without those in doubt.

    A term that merely drifts with the outcome takes the slow waves out of the residuals. Beside it,
    the next such term would seem to stand on many independent rows.
    """

    def __init__(self, sample: Sample, outcome: Sequence[str], clocks: Collection[Source]) -> None:
        """The ``clocks`` are the passing of time, which is never confirmed."""
        self._sample, self._outcome, self._clocks = sample, outcome, clocks
        is_rising = bool((np.diff(sample.rows) > 0).all())
        self._rising = slice(None) if is_rising else np.argsort(sample.rows)
        self._doubtful: set[frozenset[Source]] = set()
        self._fits: dict[tuple[Term, ...], Fit] = {}

    def doubt(self, trial: Trial) -> None:
        """Take note of a term that joins a fit without being confirmed."""
        if not (trial.is_known or self._is_time(trial.term)):
            self._doubtful.add(sources_of(trial.term))

    def is_firm(self, term: Term) -> bool:
        return sources_of(term) not in self._doubtful

    def beside(self, trial: Trial, fit: Fit) -> Support:
        """By Rao's score test, for a term that a fit lacks."""
        return self._graded(trial, self._test(trial.term, fit), fit, fit.terms)

    def within(self, trial: Trial, term: Term, fit: Fit) -> Support:
        """By Wald's test for one of a fit's terms, or the score test, which survives separation."""
        others = [x for x in fit.terms if x != term]
        wald = self._graded(trial, self._test(trial.term, fit, term), fit, others, term)
        if wald.is_confirmed or fit.link is Link.IDENTITY:
            return wald
        score = self.beside(trial, fit.with_terms(others))
        return max(wald, score, key=lambda x: (x.is_confirmed, x.is_plain, -x.log_p))

    def _graded(
        self,
        trial: Trial,
        own: Evidence,
        fit: Fit,
        others: Sequence[Term],
        term: Term | None = None,
    ) -> Support:
        level = trial.family.log_level
        if own.plain_log_p > level:
            return Support(Verdict.NO_EVIDENCE, own.plain_log_p, own)
        log_p = 0.0 if self._is_time(trial.term) else own.log_p
        if log_p <= level and own.dependence and not all(map(self.is_firm, others)):
            terms = tuple(x for x in fit.terms if x == term or self.is_firm(x))
            if terms not in self._fits:
                self._fits = {terms: fit.with_terms(terms)}
            log_p = max(log_p, self._test(trial.term, self._fits[terms], term).log_p)
        return Support(Verdict.CONFIRMED if log_p <= level else Verdict.CONSISTENT, log_p, own)

    def _is_time(self, term: Term) -> bool:
        return len(term) == 1 and term[0].source in self._clocks

    def _test(self, tested: Term, fit: Fit, instead_of: Term | None = None) -> Evidence:
        outcome, columns, held = (x.T[self._rising] for x in fit.regression(tested, instead_of))
        about, rows = (self._names(tested), self._outcome), self._sample.rows[self._rising]
        return term_evidence(self._sample.table, outcome, columns, held, about=about, rows=rows)

    def _names(self, term: Term) -> tuple[str, ...]:
        """A label in a table with times may name machines, which drift apart with the outcome."""
        cycles = (Clock.HOUR, Clock.WEEKDAY)
        own = (CALENDAR if x.source.clock in cycles else x.source.side for x in term)
        is_polled = self._sample.table.time_column and not all(x.is_curve for x in term)
        return attributes_of(*own, *(self._outcome if is_polled else ()))
