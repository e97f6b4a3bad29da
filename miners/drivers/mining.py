"""The drivers of one outcome in one table. See ``docs/reference/drivers.md``."""

from collections.abc import Iterator, Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.grammar.judgements import Verdict
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.copies.groups import copy_groups
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import DAY, WEEK, Clock, OutcomeModel, Source
from fourfold.miners.drivers.offer import Offer, Trial
from fourfold.miners.drivers.portraits import Portrait, portrait
from fourfold.miners.drivers.screening import Screen
from fourfold.miners.drivers.search import MOST_TERMS, Search
from fourfold.miners.drivers.shares import shares
from fourfold.miners.drivers.terms import FEWEST_ROWS, Sample, Term, sources_of, stretches
from fourfold.miners.statistics.additive import Link
from fourfold.miners.statistics.evidence import Evidence
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.folds import held_out_folds, sequence_of
from fourfold.runtime.arrays import Floats

FOLDS = 5

_SEARCHED_ROWS, _FITTED_ROWS = 2**14, 2**16
_RARE = 16
"""A label is rare in a sample if fewer than one in so many rows have it."""
_FEWEST_CYCLES = 3
_OUTLIERS = 0.01
_PILOT_TERMS, _PILOT_PIECES, _PILOT_ROWS = 8, 4, 2**12


class Brief(NamedTuple):
    """An outcome, and what may explain it."""

    side: str | Boolean
    """An attribute with numbers, or a formula."""
    columns: tuple[str, ...]
    known: tuple[tuple[Source, ...], ...] = ()
    """The causes that the experts name. Of those that one item names, the pairs are known too."""
    with_times: bool = True


class Driver(NamedTuple):
    sources: tuple[Source, ...]
    portrait: Portrait
    share: float
    """Of the outcome's variance. Those of a model's terms add up to what it explains."""
    verdict: Verdict
    log_p: float
    """Beyond drift and batches, and not yet corrected for the ``family``."""
    family: Family
    is_time: bool
    """Whether it only rises, or only falls, as time goes on."""
    is_used: bool
    """Whether the model has it. The share of one that it lacks is what it would add."""
    alike: tuple[Source, ...]


class Drivers(NamedTuple):
    side: str | Boolean
    rows: float
    fewest_rows: float
    """For a label, those of the rarer side."""
    mean: float
    deviation: float
    model: OutcomeModel | None = None
    """None if the outcome hardly varies, or too few rows have it."""
    drivers: tuple[Driver, ...] = ()
    explained: float = 0.0
    """R² on rows that are held out in turn."""
    explained_in_blocks: float = 0.0
    drift: float | None = None
    """The share of the outcome's variance that is left, and that neighbours in time share."""
    candidates: int = 0


def find_drivers(table: Table, brief: Brief, threads: int | None = None) -> Drivers:
    """The model of an outcome, with the evidence on each of its terms."""
    return OutcomeStudy(table, brief).result()


class OutcomeStudy:
    """The search for one outcome's drivers, which can then weigh any other term."""

    def __init__(self, table: Table, brief: Brief) -> None:
        self._table, self._brief = table, brief
        outcome, weights = Source(brief.side).values(table), table.row_weights
        sequence = sequence_of(table)
        rows = np.arange(table.length)
        if sequence is not None:  # Those without a time come last.
            is_left = np.ones(table.length, np.bool_)
            is_left[sequence] = False
            rows = np.concatenate([sequence, rows[is_left]])
        self._rows = rows = rows[(~np.isnan(outcome) & (weights > 0))[rows]]
        self._is_label, self._in_time = not isinstance(brief.side, str), sequence is not None
        size, own = float(weights[rows].sum()), outcome[rows]
        mean = float(weights[rows] @ own / max(1, size))
        deviation = float(np.sqrt(weights[rows] @ (own - mean) ** 2 / max(1, size)))
        fewest = round(size * min(mean, 1 - mean)) if self._is_label else size
        self._bare = Drivers(brief.side, size, fewest, mean, deviation)
        self._search: Search | None = None
        if size < 2 * FEWEST_ROWS or fewest < FEWEST_ROWS or not np.ptp(own):
            return
        self._outcome = outcome if self._is_label else outcome.clip(*_fences(own))
        sample = self._sample(_SEARCHED_ROWS, weighed=False)
        self._sources = [*map(Source, brief.columns), *(_clocks(sample) * brief.with_times)]
        self._clocks = [x for x in self._sources if _only_rises(x, sample)]
        groups = [[*map(Source, x.names)] for x in copy_groups(table)]
        self._alike = {
            x: [y for y in own if y != x and y in self._sources]
            for own in (*groups, self._clocks)
            for x in own
        }
        screen, names = Screen(sample, self._sources), attributes_of(brief.side)
        self._offer = Offer(screen, brief.known, self._alike, self._clocks * self._in_time, names)
        link = Link.LOGIT if self._is_label else _link(sample, screen)
        self._folds = held_out_folds(table, FOLDS)
        self._search = Search(self._offer, Fit(sample, link, ()), self._folds[sample.rows])
        self._search.run()
        self._graded = self._search.graded()
        whole = self._sample(_FITTED_ROWS, weighed=True)
        fit = self._search.fit
        self._fit = fit if len(self._rows) <= len(sample) else Fit(whole, link, fit.terms, fit)

    def _sample(self, size: int, weighed: bool) -> Sample:
        """A rare label gets more than its share, as in a case-control study."""
        rows, outcome = self._rows, self._outcome
        places = (stretches if self._in_time or not self._is_label else evenly)(len(rows), size)
        factors = np.ones(len(places))
        if len(rows) > size and self._is_label:
            is_rare = outcome[rows] == (self._bare.mean < 0.5)
            if is_rare[places].sum() * _RARE < size:
                rare, common = np.flatnonzero(is_rare), places[~is_rare[places]]
                kept = rare[evenly(len(rare), size // _RARE)]
                places = np.union1d(kept, common)
                ratio = (len(rows) - len(rare)) / len(common) * len(kept) / len(rare)
                factors = np.where(is_rare[places], 1, ratio if weighed else 1)
        weights = (
            np.ones(len(places))
            if self._table.weights is None
            else self._table.weights[rows[places]]
        )
        return Sample(self._table, rows[places], outcome[rows[places]], 1.0 * factors * weights)

    def result(self) -> Drivers:
        if not self._search:
            return self._bare
        fit, search, graded = self._fit, self._search, self._graded
        in_turn, in_blocks = np.arange(len(fit.sample)) % FOLDS, self._folds[fit.sample.rows]
        explained, carried = (
            max(0.0, 1 - fit.error(fit.held_out(x)) / fit.variation) if fit.terms else 0.0
            for x in (in_turn, in_blocks)
        )
        trials = {x: search.trials[x] for x in fit.terms}
        doubtful = [x for x, y in trials.items() if not (y.is_confirmed(graded[x]) or y.is_known)]
        parts = shares(fit, doubtful)
        used = [
            self._driver(fit, x, y, graded[x], explained * parts[x], True)
            for x, y in trials.items()
        ]
        used.sort(key=lambda x: -x.share)
        aside = [x for x in self._aside() if x.verdict is not Verdict.NO_EVIDENCE]
        aside.sort(key=lambda x: (not x.is_time, -x.share))
        model = OutcomeModel(
            fit.link, float(fit.coefficients[0]), tuple(x.portrait.effect for x in used)
        )
        return self._bare._replace(
            model=model,
            drivers=(*used, *aside[: MOST_TERMS - len(used)]),
            explained=explained,
            explained_in_blocks=carried,
            drift=(1 - explained) * self._drift() if self._in_time else None,
            candidates=len(self._sources),
        )

    def _aside(self) -> Iterator[Driver]:
        """Each beside the model, and so without the others that are set aside."""
        assert self._search
        fit = self._search.fit
        taken = {x[0].source for x in fit.terms if len(x) == 1}
        for trial in self._search.aside[: 2 * (MOST_TERMS - len(fit.terms))]:
            own = sources_of(trial.term)
            if self._offer.is_open(trial.term, fit) and taken.isdisjoint(own):
                taken.update(own)
                taken.update(y for x in own for y in self._alike.get(x, ()))
                yield self._beside(trial)

    def weigh(self, sources: Sequence[Source], result: Drivers) -> Driver | None:
        """A term that was named beforehand: as the ``result`` has it, or beside the model."""
        if own := [x for x in result.drivers if set(x.sources) == set(sources)]:
            return own[0]
        if not self._search or not (trials := self._offer.asked(sources)):
            return None
        search, rest = self._search, self._without_copies(trials[0].term)
        return self._beside(min(trials, key=lambda x: search.evidence(x, rest).log_p))

    def _without_copies(self, term: Term) -> Fit:
        assert self._search
        fit = self._search.fit
        copies = {y for x in term for y in self._alike.get(x.source, ())}
        kept = [x for x in fit.terms if copies.isdisjoint(sources_of(x))]
        return fit if len(kept) == len(fit.terms) else fit.with_terms(kept)

    def _beside(self, trial: Trial) -> Driver:
        assert self._search
        rest = self._without_copies(trial.term)
        larger = rest.with_terms([*rest.terms, trial.term])
        share = (rest.error(rest.expected) - larger.error(larger.expected)) / rest.variation
        evidence = self._search.evidence(trial, rest)
        if larger.sample is not self._fit.sample and self._is_label:
            larger = Fit(self._fit.sample, larger.link, larger.terms, larger)
        return self._driver(larger, trial.term, trial, evidence, max(0.0, share), False)

    def _is_time(self, term: Term) -> bool:
        return len(term) == 1 and term[0].source in self._clocks

    def _driver(
        self, fit: Fit, term: Term, trial: Trial, evidence: Evidence, share: float, is_used: bool
    ) -> Driver:
        is_confirmed, is_plain = trial.is_confirmed(evidence), trial.is_plain(evidence)
        return Driver(
            tuple(x.source for x in term),
            portrait(fit, term, evidence.design_effect),
            share,
            Verdict.CONFIRMED
            if is_confirmed
            else Verdict.CONSISTENT
            if is_plain
            else Verdict.NO_EVIDENCE,
            evidence.log_p if trial.may_be_confirmed else 0.0,
            trial.family,
            self._is_time(term) and not is_confirmed,
            is_used,
            tuple(self._alike.get(term[0].source, ())) if len(term) == 1 else (),
        )

    def _drift(self) -> float:
        """The intraclass correlation of the residuals, in √n stretches of √n rows."""
        left = (self._fit.sample.outcome - self._fit.expected)[:_FITTED_ROWS]
        size = int(np.sqrt(len(left)))
        blocks = left[: size * (len(left) // size)].reshape(-1, size)
        within = blocks.var(axis=1, ddof=1).mean()
        return float(np.clip(1 - within / max(1e-300, blocks.var(ddof=1)), 0, 1))


def _fences(outcome: Floats) -> tuple[float, float]:
    """Outliers are drawn in to as far beyond the outer percentiles as those lie apart."""
    some = np.sort(outcome[evenly(len(outcome))])
    spare = max(1, int(_OUTLIERS * len(some)))
    low, high = float(some[spare]), float(some[-1 - spare])
    return (2 * low - high, 2 * high - low) if low < high else (-np.inf, np.inf)


def _clocks(sample: Sample) -> list[Source]:
    """The table's times, and the cycles that they go through often enough."""
    table = sample.table
    if (
        not table.time_column
        or np.isnan(times := Source("", Clock.TIME).values(table, sample.rows)).all()
    ):
        return []
    span = float(np.nanmax(times) - np.nanmin(times)) * table.is_dated
    cycles = [
        x for x, y in ((Clock.HOUR, DAY), (Clock.WEEKDAY, WEEK)) if span >= _FEWEST_CYCLES * y
    ]
    own = [] if table.time_column in table.schema and not table.is_dated else [Clock.TIME]
    sources = [Source(table.time_column, x) for x in (*own, *cycles)]
    return [x for x in sources if sample.axis(x, 1)]


def _only_rises(source: Source, sample: Sample) -> bool:
    """Whether a column only rises or only falls along the rows, or a label changes just once."""
    values = sample.values(source)
    steps = np.diff(values[~np.isnan(values)])
    if source.labels(sample.table):
        return bool(np.count_nonzero(steps) == 1)
    return source.clock is Clock.TIME or bool((steps > 0).any() != (steps < 0).any())


def _link(sample: Sample, screen: Screen) -> Link:
    """The logarithm if a pilot fit on the likeliest columns has clearly smaller errors with it."""
    if sample.outcome.min() < 0:
        return Link.IDENTITY
    some = evenly(len(sample), _PILOT_ROWS)
    pilot = Sample(sample.table, sample.rows[some], sample.outcome[some], sample.weights[some])
    count = int(np.clip(pilot.size // (2 * FEWEST_ROWS), 1, _PILOT_TERMS))
    pieces = int(np.clip(pilot.size // (2 * FEWEST_ROWS * count), 1, _PILOT_PIECES))
    axes = (sample.axis(x, pieces) for x in screen.best(sample.outcome, count))
    terms = [(x,) for x in axes if x]
    if not terms or not np.ptp(pilot.outcome):
        return Link.IDENTITY
    plain, logged = (
        x.error(x.expected) for x in (Fit(pilot, y, terms) for y in (Link.IDENTITY, Link.LOG))
    )
    return Link.LOG if logged < plain * exp(-np.log(pilot.size) / pilot.size) else Link.IDENTITY
