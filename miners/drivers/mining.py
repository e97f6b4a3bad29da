"""The drivers of one outcome in one table. See ``docs/reference/drivers.md``."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import ROWS_PER_PARAMETER
from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.moments import DAY
from fourfold.inputs.tables.signals import LONGEST_SAMPLE, evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.copies.groups import copy_groups
from fourfold.miners.drivers.candidates import MOST_TERMS, STRONGEST, CandidateTerms, Trial
from fourfold.miners.drivers.cases import OutcomeRows
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.judge import Support, TermJudge
from fourfold.miners.drivers.model import WEEKDAYS, Clock, OutcomeModel, Source
from fourfold.miners.drivers.partial_dependence import PartialDependence, partial_dependence
from fourfold.miners.drivers.screening import Screen
from fourfold.miners.drivers.search import Search
from fourfold.miners.drivers.shares import shares
from fourfold.miners.drivers.terms import Sample, Term, sources_of
from fourfold.miners.statistics.additive import RAMPS, LinkFunction
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.folds import FOLDS, held_out_folds
from fourfold.miners.statistics.samples import PILOT_ROWS, SEARCHED_ROWS

_LEAST_ASIDE = 0.005
"""A term outside the model is listed if it would add this share, which rounds to 1%."""
_ONE_WAY = 0.9
"""A column is monotone if its net change is this share of the sum of its absolute changes. That
allows for a few corrections of a totaliser, and is far above what a random walk has."""
_FEWEST_CYCLES = 3
"""In fewer days or weeks, a cycle cannot be told from drift."""


class Brief(NamedTuple):
    """An outcome, and the columns and known causes that may explain it."""

    side: str | Boolean
    """An attribute with numbers, or a formula."""
    columns: tuple[str, ...]
    known: tuple[tuple[Source, ...], ...] = ()
    """The causes that the experts name. Of those that one item names, the pairs are known too."""
    with_times: bool = True
    classes: int = 1
    """How many classes of the same column are modelled. They share one level of significance."""


class Driver(NamedTuple):
    sources: tuple[Source, ...]
    plot: PartialDependence
    share: float
    """Of the outcome's variance. Those of a model's terms add up to what it explains."""
    verdict: Verdict
    log_p: float
    """It allows for autocorrelation and clustering, but is not yet corrected for the ``family``."""
    family: Family
    is_time: bool
    """Whether it is monotone along the rows, and so confounded with time."""
    is_used: bool
    """Whether the model has it. The share of one that it lacks is what it would add."""
    alike: tuple[Source, ...]
    """Its near-copies, any of which could take its place."""


class MinedDrivers(NamedTuple):
    side: str | Boolean
    fewest_rows: int
    """Those that have the outcome. For a label, those of its rarer side."""
    mean: float
    deviation: float
    model: OutcomeModel | None = None
    """None if the outcome does not vary, or too few rows have it."""
    drivers: tuple[Driver, ...] = ()
    explained: float = 0.0
    """The cross-validated R², with single rows dealt to the folds in turn."""
    explained_in_blocks: float = 0.0
    drift: float | None = None
    """The share of the outcome's variance that is unexplained and varies slowly over time."""
    candidates: int = 0


def find_drivers(table: Table, brief: Brief) -> MinedDrivers:
    """The model of an outcome, with the evidence on each of its terms."""
    cases = OutcomeRows(table, brief.side)
    if cases.can_be_fitted:
        return OutcomeStudy(cases, brief).result
    return MinedDrivers(brief.side, cases.fewest_rows, cases.mean, cases.deviation)


class OutcomeStudy:
    """The fitted model of one outcome, beside which any other term can then be tested."""

    def __init__(self, cases: OutcomeRows, brief: Brief) -> None:
        self._cases, self._side, table = cases, brief.side, cases.table
        sample = cases.sample(SEARCHED_ROWS, is_weighted=False)
        sources = [*map(Source, brief.columns), *(_of_times(sample) * brief.with_times)]
        self._clocks = [x for x in sources if _moves_one_way(x, sample)]
        copies = [[y for y in sources if y.side in x.names] for x in copy_groups(table)]
        groups = (*copies, self._clocks)
        self._alike = {x: tuple(y for y in own if y != x) for own in groups for x in own}
        screen, times = Screen(sample, sources), self._clocks * cases.in_time
        self._candidates = CandidateTerms(screen, brief.known, self._alike, times, brief.classes)
        is_whole = len(cases) == len(sample)
        # The search's sample joins separate stretches of rows, which lags need. All drifting
        # columns jump together at the joins, so the evidence comes from evenly spaced rows.
        has_joins = cases.in_time and not is_whole
        tested = cases.sample(SEARCHED_ROWS, False, evenly) if has_joins else sample
        self._judge = TermJudge(tested, attributes_of(brief.side), times)
        self._folds = held_out_folds(table)
        start = Fit(sample, LinkFunction.LOGIT if cases.is_label else _link(screen), ())
        blocks = self._folds[sample.rows]
        periods = np.arange(len(sample)) * FOLDS // len(sample) if cases.in_time else blocks
        self._search = Search(self._candidates, self._judge, start, blocks, periods)
        self._supports = self._search.run()
        self._whole = sample if is_whole else cases.sample(LONGEST_SAMPLE, is_weighted=True)

    @cached_property
    def result(self) -> MinedDrivers:
        fit, cases, trials = self._search.fit.on(self._whole), self._cases, self._search.trials
        places = np.arange(len(fit.sample))
        in_turn = (places + places // FOLDS) % FOLDS  # Each round starts one further on.
        explained, in_blocks = map(fit.explained, (in_turn, self._folds[fit.sample.rows]))
        supports = self._supports
        parts = shares(
            fit, [x for x in fit.terms if not (supports[x].is_confirmed or trials[x].is_known)]
        )
        used = [
            self._driver(fit, x, trials[x].family, supports[x], explained * parts[x], is_used=True)
            for x in fit.terms
        ]
        used.sort(key=lambda x: -x.share)
        aside = sorted(self._aside(), key=lambda x: -x.share)
        effects = tuple(x.plot.effect for x in used)
        return MinedDrivers(
            *(self._side, cases.fewest_rows, cases.mean, cases.deviation),
            model=OutcomeModel(fit.link, float(fit.coefficients[0]), effects, fit.ceiling),
            drivers=(*used, *aside)[:MOST_TERMS],
            explained=explained,
            explained_in_blocks=in_blocks,
            drift=(1 - explained) * _drift(fit) if cases.in_time else None,
            candidates=self._candidates.count,
        )

    def weigh(self, sources: Sequence[Source]) -> Driver | None:
        """The test of a term that was named beforehand, given the model less its near-copies."""
        if own := [x for x in self.result.drivers if set(x.sources) == set(sources)]:
            return own[0]
        fit, copies = self._search.fit, {y for x in sources for y in self._alike.get(x, ())}
        rest = fit.with_terms([x for x in fit.terms if copies.isdisjoint(sources_of(x))])
        each = (self._beside(x, rest) for x in self._candidates.asked(sources))
        return min(filter(None, each), key=lambda x: x.log_p, default=None)

    def _aside(self) -> Iterator[Driver]:
        """The terms outside the model that are worth listing, each tested beside the model
        alone."""
        fit = self._search.fit
        taken = {x[0].source for x in fit.terms if len(x) == 1}
        for trial in self._search.aside[:MOST_TERMS] if len(fit.terms) < MOST_TERMS else ():
            if (source := trial.term[0].source) not in taken and self._candidates.is_open(
                trial.term, fit
            ):
                taken |= {source, *self._alike.get(source, ())}
                found = self._beside(trial, fit, _LEAST_ASIDE)
                yield from [found] if found and found.verdict is not Verdict.NO_EVIDENCE else ()

    def _beside(self, trial: Trial, rest: Fit, least: float = -1.0) -> Driver | None:
        larger = rest.with_terms([*rest.terms, trial.term])
        if (
            share := (rest.error(rest.expected) - larger.error(larger.expected)) / rest.variation
        ) < least:
            return None
        support = self._judge.beside(trial, rest, is_final=True)
        larger = larger.on(self._whole)
        return self._driver(larger, trial.term, trial.family, support, max(0, share), is_used=False)

    def _driver(
        self, fit: Fit, term: Term, family: Family, support: Support, share: float, is_used: bool
    ) -> Driver:
        first, *others = sources = tuple(x.source for x in term)
        is_time = not others and first in self._clocks and not support.is_confirmed
        alike = () if others else self._alike.get(first, ())
        picture = partial_dependence(fit, term, support.evidence.design_effect)
        return Driver(
            sources, picture, share, support.verdict, support.log_p, family, is_time, is_used, alike
        )


def _drift(fit: Fit) -> float:
    """The intraclass correlation of the residuals, in √n stretches of √n rows."""
    left = fit.sample.outcome - fit.expected
    size = int(np.sqrt(len(left)))
    blocks = left[: size * (len(left) // size)].reshape(-1, size)
    within = blocks.var(axis=1, ddof=1).mean() if size > 1 else np.inf
    return float(np.clip(1 - within / max(1e-300, blocks.var(ddof=1)), 0, 1))


def _of_times(sample: Sample) -> list[Source]:
    """The table's time, and the hour and the weekday if it spans enough days or weeks."""
    if not (name := sample.table.time_column) or not sample.axis(
        time := Source(name, Clock.TIME), 1
    ):
        return []
    span = (np.nanmax(sample.values(time)) - np.nanmin(sample.values(time))) * sample.table.is_dated
    periods = {Clock.HOUR: DAY, Clock.WEEKDAY: len(WEEKDAYS) * DAY}
    cycles = (Source(name, x) for x, y in periods.items() if span >= _FEWEST_CYCLES * y)
    is_offered = name in sample.table.schema and not sample.table.is_dated
    return [*[time] * (not is_offered), *(x for x in cycles if sample.axis(x, 1))]


def _moves_one_way(source: Source, sample: Sample) -> bool:
    """Whether a column only rises or only falls along the rows, or a label changes just once."""
    values = sample.values(source)
    steps = np.diff(values[~np.isnan(values)])
    if source.labels(sample.table):
        return bool(np.count_nonzero(steps) == 1)
    return source.clock is Clock.TIME or bool(abs(steps.sum()) > _ONE_WAY * np.abs(steps).sum())


def _link(screen: Screen) -> LinkFunction:
    """The log link if a pilot fit on the best columns has clearly smaller errors with it."""
    sample, some = screen.sample, evenly(len(screen.sample), PILOT_ROWS)
    pilot = Sample(sample.table, sample.rows[some], sample.outcome[some], sample.weights[some])
    if sample.outcome.min() < 0 or not np.ptp(pilot.outcome):
        return LinkFunction.IDENTITY
    room = max(1, int(pilot.size // ROWS_PER_PARAMETER))
    count = min(room, STRONGEST)
    pieces = min(room // count, RAMPS)
    terms = [(y,) for x in screen.best(sample.outcome, count) if (y := sample.axis(x, pieces))]
    plain, logged = (Fit(pilot, x, terms) for x in (LinkFunction.IDENTITY, LinkFunction.LOG))
    margin = pilot.size ** (1 / pilot.size)  # BIC's penalty for one parameter.
    is_better = logged.error(logged.expected) * margin < plain.error(plain.expected)
    return LinkFunction.LOG if is_better else LinkFunction.IDENTITY
