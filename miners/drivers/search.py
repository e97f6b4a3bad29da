"""Stepwise selection of terms, forward and backward, with the test of evidence at each step."""

from collections.abc import Iterable, Iterator, Sequence
from math import log

import numpy as np

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.miners.drivers.candidates import MOST_TERMS, CandidateTerms, Trial
from fourfold.miners.drivers.cases import RARE_SHARE
from fourfold.miners.drivers.corners import is_rule
from fourfold.miners.drivers.fitting import Fit, ScoreTests
from fourfold.miners.drivers.judge import Support, TermJudge
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.screening import autocorrelation
from fourfold.miners.drivers.terms import Term, sources_of, stretches
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.miners.statistics.samples import FINALISTS, PILOT_ROWS
from fourfold.runtime.arrays import Codes
from fourfold.runtime.turns import in_turns

_LEAST_GAIN = 0.002
"""The share of the residual deviance that a term must remove. On many rows, anything is
significant."""
_LEAST_RULE_GAIN = 0.05
"""The same for a rule. It is higher, since some step always improves a smooth fit a little."""
_COLLINEAR_LOSS = 0.1
"""Collinear terms all stay if dropping one loses this share of what is explained: their difference
is then itself a driver."""
EXACT = 1e-4
"""With less of the variance left, the outcome is calculated from its terms. More would fit
rounding."""
_NEARLY = 0.7
"""A χ² is only approximate in a sample, so one with this share of its critical value is tested."""


class Search:
    """Selects a fit's terms. ``trials`` has the test by which each came in."""

    def __init__(
        self, candidates: CandidateTerms, judge: TermJudge, fit: Fit, blocks: Codes, periods: Codes
    ) -> None:
        """The last two are folds: of interleaved blocks, and of unbroken periods of time."""
        self._candidates, self._judge, self.fit, sample = candidates, judge, fit, fit.sample
        self._blocks, self._periods = blocks, periods
        self.trials: dict[Term, Trial] = {}
        self.aside: list[Trial] = []
        """Terms that pass only the ordinary test, and do not predict held-out rows."""
        self._refused: dict[frozenset[Source], Trial] = {}
        self._waiting: list[Trial] = []
        """Interactions that are only consistent. They may join once the search has ended."""
        self._gone: set[frozenset[Source]] = set()
        rate = max(1, int(np.count_nonzero(sample.outcome))) / len(sample)
        size = int(PILOT_ROWS * max(1, RARE_SHARE / rate))
        self._few = stretches(len(sample), size) if len(sample) > size else slice(None)
        self._cost = log(sample.size)
        """That of a column, by the Bayesian information criterion."""

    def run(self) -> dict[Term, Support]:
        """Grow the fit, and give the evidence on each of its terms."""
        candidates = self._candidates
        while self._step(candidates.known(self.fit)) or self._add_consistent():
            pass
        for _ in range(3 * MOST_TERMS):
            if self._step(candidates.main_terms(self.fit)) or self._add_consistent():
                continue
            if not (
                self._step(candidates.further_terms(self.fit))
                or self._add_arithmetic()
                or self._add_rule()
            ):
                break
        self._gone -= {sources_of(x.term) for x in self.aside}
        while self._step(x for x in self.aside if candidates.is_open(x.term, self.fit)):
            pass
        for term in self.fit.terms:
            self._refine(term, is_last=True)
        self._prune()
        while self._drop_collinear():
            self._prune()
        supports = self._graded()
        return supports | dict(self._add_waiting({x for x in supports if supports[x].is_confirmed}))

    def _add_waiting(self, confirmed: set[Term]) -> Iterator[tuple[Term, Support]]:
        """Add the consistent interactions of confirmed terms that predict held-out rows.

        They come last. A pair of drifting columns fits almost any drift, so during the search it
        would take the place of their main effects.
        """
        mains = {x[0].source for x in confirmed if len(x) == 1}
        for trial in self._ranked([x for x in self._waiting if sources_of(x.term) <= mains], False):
            fit, larger = self.fit, self.fit.with_terms([*self.fit.terms, trial.term])
            is_useful = len(fit.terms) < MOST_TERMS and self._generalises(trial.term, larger, fit)
            if is_useful and (own := self._judge.beside(trial, fit, is_final=True)).is_plain:
                self.fit, self.trials[trial.term] = larger, trial
                self._judge.doubt(trial)
                yield self._refine(trial.term), own

    def _drop_collinear(self) -> bool:
        """Drop one of some collinear terms whose effects cancel, if the fit can spare it.

        The sign of it is a term that varies more than the whole fit. Its partial dependence is an
        extrapolation, since the other terms never stay fixed while it moves. Its interactions go
        with it, or they would only take its place.
        """
        fit = self.fit
        inflated = [x for x in fit.terms if fit.part(x).var() > fit.totals.var()]
        rests = [
            fit.with_terms([y for y in fit.terms if not sources_of(x) <= sources_of(y)])
            for x in fit.terms
            if len(x) == 1 and not self.trials[x].is_known
            if any(np.corrcoef(fit.part(x), fit.part(y))[0, 1] ** 2 > 1 / 2 for y in inflated)
        ]
        if not rests:
            return False
        rest, error = min(rests, key=lambda x: x.error(x.expected)), fit.error(fit.expected)
        loss = rest.error(rest.expected) - error
        if is_spare := loss < _COLLINEAR_LOSS * (fit.variation - error):
            self.fit = rest
        return is_spare

    def _graded(self) -> dict[Term, Support]:
        """The evidence on each term, given all others. One that no longer passes is dropped."""
        found: dict[Term, Support] = {}
        while left := [x for x in self.fit.terms if x not in found]:
            trial = self.trials[term := min(left, key=self._merit)]
            found[term] = own = self._judge.within(trial, term, self.fit)
            is_firm = own.is_confirmed or trial.is_known
            if not (
                own.is_plain
                and (is_firm or self._generalises(term, self.fit, self.fit.without(term)))
            ):
                self._drop(term)
                self.aside += [trial] * (own.is_plain and trial.may_be_set_aside)
                found.clear()
        return found

    def _generalises(self, term: Term, larger: Fit, smaller: Fit) -> bool:
        """Whether a further term keeps half of its gain in cross-validation.

        Any smooth column interpolates between nearby blocks, so for a curve whole periods are held
        out.
        """
        is_smooth = all(x.is_curve for x in term) and not self._candidates.counts_time(term)
        folds = self._periods if is_smooth else self._blocks
        fitted = smaller.error(smaller.expected) - larger.error(larger.expected)
        before, after = (x.error(x.held_out(folds)) for x in (smaller, larger))
        return before - after > max(0, fitted / 2)

    def _step(self, candidates: Iterable[Trial]) -> bool:
        """Add the best confirmed term. A merely consistent one waits, unless it ranks first."""
        fit, closed = self.fit, {*map(sources_of, self.fit.terms), *self._gone, *self._refused}
        if self._is_exact:
            return False
        ranked = self._ranked([x for x in candidates if sources_of(x.term) not in closed])
        for trial in ranked:
            if (own := self._judge.beside(trial, fit)).is_confirmed:
                return self._add(trial, fit.with_terms([*fit.terms, trial.term]))
            if own.is_plain and not trial.is_fitted:
                # A weaker one that is confirmed may be only its proxy.
                if trial is ranked[0] and len(trial.term) == 1 and self._add_doubtful(trial):
                    return True
                self._refused[sources_of(trial.term)] = trial
        return False

    def _add_consistent(self) -> bool:
        """With nothing left to confirm, add the best consistent term, or set it aside."""
        fit, trials = self.fit, list(self._refused.values())
        self._refused.clear()
        for trial in self._ranked(
            [x for x in trials if self._candidates.is_open(x.term, fit)], False
        ):
            if self._add_doubtful(trial):
                return True
            self.aside += [trial] * trial.may_be_set_aside
            self._gone.add(sources_of(trial.term))
        return bool(trials) and len(self.aside) < MOST_TERMS

    def _add_doubtful(self, trial: Trial) -> bool:
        """Add an unconfirmed term if it is known, or predicts held-out rows. A pair waits."""
        if len(trial.term) > 1 and not trial.is_known:
            self._waiting.append(trial)
            return False
        larger = self.fit.with_terms([*self.fit.terms, trial.term])
        if not (trial.is_known or self._generalises(trial.term, larger, self.fit)):
            return False
        self._judge.doubt(trial)
        return self._add(trial, larger)

    def _ranked(self, trials: Sequence[Trial], by_changes: bool = True) -> list[Trial]:
        """The best few by the score statistic, each with the number of pieces that BIC prefers."""
        if not trials:
            return []
        fit, terms, found = self.fit, [x.term for x in trials], []
        widths = np.array([len(fit.sample.columns(x)) for x in terms])
        needed = np.array([x.least_chi_squared(y) for x, y in zip(trials, widths, strict=True)])
        rho = float(autocorrelation(fit.residuals)) if by_changes else 0
        for share in (0.0, rho)[: 1 + (rho > SMALL_EFFECT)]:
            gains = ScoreTests(fit, self._few, share).of(terms)
            usable = np.flatnonzero((gains > _NEARLY * needed) & (gains - widths > self._least))
            order = usable[np.argsort((self._cost * widths - gains)[usable], kind="stable")]
            best = {sources_of(terms[i]): trials[i] for i in order[::-1]}
            leaders = dict.fromkeys(sources_of(terms[i]) for i in order)
            found.append([best[x] for x in leaders][:FINALISTS])
        return list(dict.fromkeys(in_turns(found)))

    @property
    def _least(self) -> float:
        """The least gain in χ² that is of practical interest."""
        return _LEAST_GAIN * self.fit.deviance / self.fit.dispersion

    def _add(self, trial: Trial, larger: Fit) -> bool:
        self.fit, self.trials[trial.term] = larger, trial
        added = self._refine(trial.term)
        self._prune(added)
        if len(self.fit.terms) > MOST_TERMS:
            weakest = min(self.fit.terms, key=lambda x: (self._judge.is_firm(x), self._merit(x)))
            self._drop(weakest)
            return weakest != added
        return True

    def _merit(self, term: Term) -> float:
        return self.fit.wald(term) - self._cost * len(self.fit.sample.columns(term))

    def _drop(self, term: Term) -> None:
        self.fit = self.fit.without(term)
        self._gone.add(sources_of(term))

    def _prune(self, newest: Term | None = None) -> None:
        """Drop the terms that others have made needless, the weakest first."""
        for term in sorted(self.fit.terms, key=self._merit):
            trial, width = self.trials[term], len(self.fit.sample.columns(term))
            least = width + self._least / 2 * (not trial.is_known)
            enough = max(
                least, _NEARLY * trial.least_chi_squared(len(self.fit.sample.columns(trial.term)))
            )
            if term == newest or self.fit.wald(term) > enough:
                continue
            smaller = self.fit.without(term)  # Wald's statistic fails where a term separates.
            if (smaller.deviance - self.fit.deviance) / self.fit.dispersion < enough:
                self.fit = smaller
                self._gone.add(sources_of(term))

    def _refine(self, term: Term, is_last: bool = False) -> Term:
        """Give a term more pieces if they fit better, also in blocks that are held out."""
        fit, sample = self.fit, self.fit.sample
        if not (finer := self._candidates.finer(term, is_last and len(fit.terms) == 1)):
            return term
        # Halfway between Akaike's criterion, which is best for prediction, and the Bayesian one.
        extra = np.array([len(sample.columns(x)) for x in finer]) - len(sample.columns(term))
        costs = np.maximum((1 + self._cost / 2) * extra, self._least)
        merits = ScoreTests(fit, self._few).of(finer) - costs
        if merits[best := int(merits.argmax())] <= 0:
            return term
        other = fit.with_terms([finer[best] if x == term else x for x in fit.terms])
        before, after = (x.error(x.held_out(self._blocks)) for x in (fit, other))
        if (fit.deviance - other.deviance) / fit.dispersion < costs[best] / 2 or after >= before:
            return term
        self.fit, self.trials[finer[best]] = other, self.trials[term]
        return finer[best]

    def _add_rule(self) -> bool:
        """Add a rule that beats the curves, if an interaction or a steep curve suggests one."""
        fit = self.fit
        has_pair = any(len(x) > 1 or is_rule(x) for x in fit.terms)
        # On the odds, two steep steps add up to nearly a corner.
        is_steep = fit.link is LinkFunction.LOGIT and any(
            x[0].is_curve and x[0].width > 2 for x in fit.terms
        )
        if self._is_exact or not (has_pair or is_steep):
            return False
        if not (found := self._candidates.corner(fit)):
            return False
        trial, rest = found
        if sources_of(trial.term) in {*self._gone, *map(sources_of, fit.terms)}:
            return False
        larger = fit.with_terms([*fit.terms, trial.term])
        least = max(_LEAST_RULE_GAIN * fit.deviance, trial.least_chi_squared(1) * fit.dispersion)
        is_better = fit.deviance - larger.deviance > least
        return (
            is_better and self._judge.beside(trial, rest).is_confirmed and self._add(trial, larger)
        )

    @property
    def _is_exact(self) -> bool:
        return self.fit.error(self.fit.expected) < EXACT * self.fit.variation

    def _add_arithmetic(self) -> bool:
        """Replace the terms on two columns by one on their difference, product or ratio."""
        fit = self.fit
        for pair, offered in self._candidates.derived(fit):
            old = [x for x in fit.terms if pair & sources_of(x)]
            trials = [x for x in offered if sources_of(x.term) not in self._gone]
            if not trials or any(self.trials[x].is_known or sources_of(x) - pair for x in old):
                continue
            rest = fit.with_terms([x for x in fit.terms if x not in old])
            gains = ScoreTests(rest, self._few).of([x.term for x in trials])
            # Of near-equal columns, a ratio mimics the difference, which comes first.
            first = sources_of(trials[0].term)
            widths = [x.term[0].width + (sources_of(x.term) != first) for x in trials]
            merits = gains * rest.dispersion / fit.dispersion - self._cost * np.array(widths)
            trial = trials[int(merits.argmax())]
            other = rest.with_terms([*rest.terms, trial.term])
            loss = (other.deviance - fit.deviance) / fit.dispersion
            is_better = loss < self._cost * (len(fit.design) - len(other.design))
            if is_better and self._judge.beside(trial, rest).is_confirmed:
                self._gone |= {pair, *(frozenset([x]) for x in pair)}
                return self._add(trial, other)
        return False
