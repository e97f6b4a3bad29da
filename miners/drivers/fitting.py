"""A generalised linear model on some terms, with its Wald and score tests and held-out errors."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from fourfold.inputs.tables.binning import roundest
from fourfold.miners.drivers.terms import Sample, Term, sources_of
from fourfold.miners.statistics.additive import PRIOR_ROWS, LinkFunction, fit_free, fit_linked
from fourfold.runtime.arrays import Codes, Floats

_HELD_NUMBERS = 2**15
"""A design matrix of more cells is too slow to whiten whole in every test of a term."""


class Fit:
    """A fit by iteratively reweighted least squares, which may start from an ``earlier`` one."""

    def __init__(
        self,
        sample: Sample,
        link: LinkFunction,
        terms: Sequence[Term],
        earlier: "Fit | None" = None,
    ) -> None:
        self.sample, self.link, self.terms = sample, link, tuple(terms)
        blocks = [np.ones((1, len(sample))), *map(sample.columns, terms)]
        self.design: Floats = np.vstack(blocks)
        """A row for each column, of which the first is the intercept's."""
        ends = pairwise(np.cumsum([len(x) for x in blocks]).tolist())
        self.places = {x: slice(*own) for x, own in zip(terms, ends, strict=True)}
        is_near = earlier and earlier.sample is sample and len(earlier.terms) <= len(terms)
        start = earlier.totals if earlier and is_near else None
        intercept, slopes = fit_linked(
            self.design[1:].T, sample.outcome, sample.weights, link, fit_free, start
        )
        self._held_out: dict[int, Floats] = {}
        self.coefficients: Floats = np.append(intercept, slopes)
        self.totals: Floats = self.coefficients @ self.design
        """The linear predictor."""
        self.expected = link.mean(self.totals)
        self.variances = link.variance(self.expected)
        self.roots: Floats = np.sqrt(sample.weights * self.variances)
        self.residuals = (sample.outcome - self.expected) / self.variances * self.roots
        """Pearson's, weighted. With the ``scaled`` columns they make a least squares problem."""

    def with_terms(self, terms: Sequence[Term]) -> "Fit":
        return Fit(self.sample, self.link, terms, self)

    def on(self, sample: Sample) -> "Fit":
        """The same terms, fitted on some rows."""
        return self if sample is self.sample else Fit(sample, self.link, self.terms)

    def without(self, term: Term) -> "Fit":
        return self.with_terms([x for x in self.terms if x != term])

    def part(self, term: Term) -> Floats:
        """A term's contribution to each row's linear predictor."""
        own = self.places[term]
        return self.coefficients[own] @ self.design[own]

    @cached_property
    def scaled(self) -> Floats:
        return self.design * self.roots

    @cached_property
    def gram(self) -> Floats:
        """The cross-products of the scaled columns, with the ridge."""
        ridge = PRIOR_ROWS * float(self.roots @ self.roots) / len(self.sample)
        penalties = np.append(1e-6 * ridge, np.full(len(self.design) - 1, ridge))
        return self.scaled @ self.scaled.T + np.diag(penalties)

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.gram))

    @cached_property
    def deviance(self) -> float:
        y, mean = self.sample.outcome, self.expected
        if self.link is LinkFunction.IDENTITY:
            each = (y - mean) ** 2
        elif self.link is LinkFunction.LOG:
            each = 2 * (y * (np.log(np.where(y > 0, y, 1)) - self.totals) - y + mean)
        else:
            each = -2 * np.log(np.where(y > 0, mean, 1 - mean))
        return float(self.sample.weights @ each)

    @cached_property
    def dispersion(self) -> float:
        """The dispersion parameter: the residual variance, or 1 for a label."""
        spare = max(1, self.sample.size - len(self.design))
        return 1.0 if self.link is LinkFunction.LOGIT else max(1e-300, self.deviance / spare)

    def wald(self, term: Term) -> float:
        """Wald's χ² for one of the terms: about how much the deviance would rise without it."""
        own = self.places[term]
        slopes = self.coefficients[own]
        return float(slopes @ np.linalg.solve(self.inverse[own, own], slopes)) / self.dispersion

    def regression(
        self, tested: Term, instead_of: Term | None, is_exact: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The working response, a term's columns and the covariates, for the test of evidence.

        Unless it ``is_exact``, a large fit reduces each term on other sources to its fitted effect.
        An interaction is tested beside its main effects, also if the fit lacks them.
        """
        scale = np.sqrt(self.variances / self.variances.mean())
        outcome = (self.sample.outcome - self.expected) / self.variances
        outcome += self.part(instead_of) if instead_of else 0
        others = [x for x in self.terms if x != instead_of]
        is_large, own = not is_exact and self.design.size > _HELD_NUMBERS, sources_of(tested)
        present = set(map(sources_of, others))
        others += [(x,) for x in tested if len(tested) > 1 and sources_of((x,)) not in present]
        each = (
            self.part(x) if is_large and own.isdisjoint(sources_of(x)) else self.sample.columns(x)
            for x in others
        )
        constant = self.design[: int(self.link is not LinkFunction.IDENTITY)]
        held = np.vstack([constant, *each])
        return outcome * scale, self.sample.columns(tested) * scale, held * scale

    def held_out(self, folds: Codes) -> Floats:
        """Each row's cross-validated prediction, by coefficients fitted without its fold.

        They are one Newton step from those of all rows, which is exact for the identity link. A
        weighted row stands for equal rows in every fold, so it is not held out.
        """
        if self.sample.table.weights is not None:
            return self.expected
        if (key := hash(folds.tobytes())) not in self._held_out:
            totals = self.totals.copy()
            for fold in np.unique(folds):
                rows = np.flatnonzero(folds == fold)
                own = self.scaled.take(rows, axis=1)
                step = np.linalg.solve(self.gram - own @ own.T, own @ self.residuals[rows])
                totals[rows] -= step @ own / self.roots[rows]
            self._held_out[key] = self.link.mean(totals).clip(max=self.ceiling)
        return self._held_out[key]

    @cached_property
    def ceiling(self) -> float:
        """A bound on predictions with the log link, which overshoots for unseen combinations."""
        top = float(self.expected.max())
        return (
            roundest(1.1 * top, 1.2 * top, 1.4 * top) if self.link is LinkFunction.LOG else np.inf
        )

    def explained(self, folds: Codes) -> float:
        """R² in cross-validation, or 0."""
        return (
            max(0.0, 1 - self.error(self.held_out(folds)) / self.variation) if self.terms else 0.0
        )

    def error(self, expected: Floats) -> float:
        """The weighted sum of the squared errors of some predictions."""
        return float(self.sample.weights @ (self.sample.outcome - expected) ** 2)

    @cached_property
    def variation(self) -> float:
        """The total sum of squares: the ``error`` of the outcome's mean."""
        mean = np.average(self.sample.outcome, weights=self.sample.weights)
        return self.error(np.full(1, mean))


class ScoreTests:
    """Rao's score statistic of further terms, many at a time, on some of a fit's rows.

    Given an autocorrelation ``rho``, the rows are first quasi-differenced as in the method of
    Cochrane and Orcutt. A term that only drifts along with the outcome then scores low.
    """

    def __init__(self, fit: Fit, rows: Codes | slice, rho: float = 0.0) -> None:
        self._fit, self._rows, self._rho = fit, rows, np.float32(rho)
        self._roots = fit.roots[rows].astype(np.float32)
        self._scale = np.float32(np.sqrt(np.mean(fit.roots**2)))
        design = self._whitened(fit.design[:, rows]).astype(np.float64)
        root = np.linalg.cholesky(design @ design.T + PRIOR_ROWS * np.eye(len(design)))
        self._held = (np.linalg.inv(root) @ design).astype(np.float32)
        unit = np.sqrt(fit.dispersion)
        (left,) = self._whitened((fit.residuals / fit.roots * self._scale / unit)[None, rows])
        self._left = left - (self._held @ left) @ self._held
        spread = np.mean(self._left**2) / np.mean(fit.residuals[rows] ** 2) * fit.dispersion
        self._factor = len(fit.sample) / len(left) / (float(spread) if rho else 1.0)

    def _whitened(self, columns: Floats) -> Floats:
        own: Floats = np.multiply(columns, self._roots / self._scale, dtype=np.float32)
        return own[..., 1:] - self._rho * own[..., :-1] if self._rho else own

    def of(self, terms: Sequence[Term]) -> Floats:
        """The χ² of each term, as it would be on all rows of the fit."""
        blocks = [self._fit.sample.columns(x)[:, self._rows] for x in terms]
        widths, found = np.array([len(x) for x in blocks]), np.zeros(len(terms))
        for width in np.unique(widths).tolist():
            which = np.flatnonzero(widths == width)
            own = self._whitened(np.array([blocks[i] for i in which], np.float32))
            shared = (own.reshape(-1, own.shape[2]) @ self._held.T).reshape(len(own), width, -1)
            whole = own @ own.mT
            gram = (whole - shared @ shared.mT).astype(np.float64)
            noise = 1e-5 * np.trace(whole, axis1=1, axis2=2) + PRIOR_ROWS  # Of single precision.
            scores = (own @ self._left)[:, :, None].astype(np.float64)
            slopes = np.linalg.solve(gram + noise[:, None, None] * np.eye(width), scores)
            chi = (scores * slopes).sum(axis=(1, 2))
            found[which] = np.minimum(chi, width) + (chi - width).clip(0) * self._factor
        return found
