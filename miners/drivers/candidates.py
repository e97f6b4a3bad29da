"""The candidates for a model's next term, each with the family of tests that it belongs to."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from fourfold.grammar.arithmetic import Reading, name_of_expression, operation
from fourfold.grammar.conventions import ROWS_PER_PARAMETER
from fourfold.miners.drivers.corners import best_corner
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Clock, Source
from fourfold.miners.drivers.screening import LONGEST_LAG, Screen
from fourfold.miners.drivers.terms import Term, sources_of
from fourfold.miners.statistics.family import Family

MOST_TERMS = 12
"""The most terms of a model, and of a shortlist. The time for Shapley values doubles with each."""
STRONGEST = 6
"""Pairs, rules and the link function are sought among so many leading columns: 15 pairs a step."""

_PIECES = (1, 3, 8)
"""A curve is tested as a line, with a bend or two, and as a free shape. Each try costs power."""
_FINER = (1, 2, 3, 5, 8, 14, 24)
"""The numbers of pieces that an accepted term may get: steps of about 1.6, up to one an hour."""
_MOST_TREND_PIECES = 3
"""The most pieces of a trend in time. More would absorb the drift, and slow causes with it."""
_FEWEST_CYCLE_PIECES = 4
"""The fewest pieces that can rise and fall in any phase."""
_WIDEST_PAIR = 48
"""The most columns of an interaction, which bounds a fit's time: 8 pieces for each of 7
weekdays."""
_PARTS_OF_ALPHA = (2, 4, 16)
"""Weighted Bonferroni: half of alpha for lines and levels, a quarter for curves, and a sixteenth
each for pairs, lags, arithmetic and rules. The likelier kinds of term so get more power."""


class Trial(NamedTuple):
    """A candidate term, with the family of tests that it is corrected for."""

    term: Term
    family: Family
    is_known: bool = False
    is_fitted: bool = False
    """Whether the data chose its lag or formula. Under drift some choice always fits by chance."""

    @property
    def may_be_set_aside(self) -> bool:
        """Whether it is listed even if it stays out of the model."""
        return not self.is_fitted and len(self.term) == 1

    def least_chi_squared(self, columns: int) -> float:
        """The critical value of χ² with so many degrees of freedom."""
        return float(scipy.special.chdtri(columns, self.family.level))


class CandidateTerms:
    """The terms that may be tried for one outcome."""

    def __init__(
        self,
        screen: Screen,
        known: Sequence[Collection[Source]],
        alike: Mapping[Source, Collection[Source]],
        clocks: Collection[Source],
        classes: int,
    ) -> None:
        """``known`` has sets whose every pair is known too. Of those ``alike``, one is enough."""
        self._screen, self._known, self._alike, self._clocks = screen, known, alike, clocks
        self._sample, self.count = screen.sample, len(screen.sources)
        self._lines, self._bends, self._others = (Family(classes * x) for x in _PARTS_OF_ALPHA)
        self.single = cache(self._single)

    def is_known(self, sources: Iterable[Source]) -> bool:
        return any(set(sources) <= set(x) for x in self._known)

    def is_open(self, term: Term, fit: Fit) -> bool:
        """Whether no near-copy of it is in a fit."""
        used = {x.source for own in fit.terms for x in own}
        return all(x.source in used or used.isdisjoint(self._alike.get(x.source, ())) for x in term)

    def known(self, fit: Fit) -> Iterator[Trial]:
        sources = dict.fromkeys(x for own in self._known for x in own)
        return (x for own in sources for x in self.single(own, 1) if self.is_open(x.term, fit))

    def main_terms(self, fit: Fit) -> Iterator[Trial]:
        """The main effects of the shortlisted columns, and interactions of the strongest terms."""
        singles = sorted((x for x in fit.terms if len(x) == 1), key=fit.wald, reverse=True)
        used = [x.source for (x,) in singles]
        best = self._screen.best(fit.residuals, MOST_TERMS + len(used))
        left = max(1, self.count - len(used))  # As in Holm's method.
        trials = [*self.known(fit), *(x for own in best for x in self.single(own, left))]
        paired = [x for x in used if x.clock is not Clock.TIME and isinstance(x.side, str)]
        trials += [x for own in combinations(paired[:STRONGEST], 2) for x in self.pair(*own)]
        return (x for x in dict.fromkeys(trials) if self.is_open(x.term, fit))

    def further_terms(self, fit: Fit) -> Iterator[Trial]:
        """An interaction that needs no main effect, and lagged columns."""
        if pair := self._screen.pair(fit.residuals):
            yield from (x for x in self.pair(*pair) if self.is_open(x.term, fit))
        table = self._sample.table
        if table.weights is None and not table.clues.independent:
            family = self._others.times(len(self._screen.numbers) * LONGEST_LAG)
            for source in self._screen.lags(fit.residuals, family.critical_z)[:MOST_TERMS]:
                yield from self._curves(source, family)

    def derived(self, fit: Fit) -> Iterator[tuple[frozenset[Source], list[Trial]]]:
        """Pairs of columns, each with the difference, product or ratios that might replace it."""
        numbers, sample = self._screen.numbers, self._sample
        pairs = {sources_of(x): "-*/" for x in fit.terms if len(x) == 2}
        for left in (fit.residuals, sample.outcome):
            if twins := self._screen.difference(left):
                pairs.setdefault(frozenset(twins), "-")
        family = self._others.times(2 * len(numbers) ** 2)
        for pair, signs in ((x, y) for x, y in pairs.items() if x <= set(numbers)):
            means = {str(x.side): np.nanmean(sample.values(x)) for x in pair}
            x, y = (Reading(x) for x in sorted(means, key=lambda x: (-means[x], x)))
            is_positive = {str(z.side): np.nanmin(sample.values(z)) > 0 for z in pair}
            found = [operation(z, x, y) for z in signs if z != "/" or is_positive[y.column]]
            found += [operation("/", y, x)] * ("/" in signs and bool(is_positive[x.column]))
            sources = (Source(name_of_expression(z)) for z in found)
            yield pair, [z for own in sources for z in self._curves(own, family)]

    def corner(self, fit: Fit) -> tuple[Trial, Fit] | None:
        """The best rule on the columns that matter most, and the fit without their curves."""
        table, ranked = self._sample.table, sorted(fit.terms, key=fit.wald, reverse=True)
        sources = [
            *(y.source for x in ranked for y in x),
            *(self._screen.difference(fit.residuals) or ()),
        ]
        names = [y for x in sources if not x.clock for y in sorted(x.columns(table))]
        if len(names := list(dict.fromkeys(names))[:STRONGEST]) < 2:
            return None
        if not (found := best_corner(fit, names)):
            return None
        trials = self._curves(found.source, self._others.times(found.choices))
        return (trials[0], found.rest) if trials else None

    def _single(self, source: Source, candidates: int) -> list[Trial]:
        """A line or levels first, and then curves with bends."""
        terms, is_known = self._with_pieces([source], _PIECES), self.is_known([source])
        count = 1 if is_known else candidates
        bends = self._bends.times(count * (len(terms) - 1))
        return [
            Trial(x, bends if i else self._lines.times(count), is_known)
            for i, x in enumerate(terms)
        ]

    def pair(self, one: Source, other: Source) -> list[Trial]:
        sources = sorted([one, other], key=repr)
        terms, is_known = self._with_pieces(sources, _FINER[:2]), self.is_known(sources)
        family = self._others.times(
            len(terms) * (1 if is_known else self.count * (self.count - 1) / 2)
        )
        return [Trial(x, family, is_known) for x in terms]

    def asked(self, sources: Sequence[Source]) -> list[Trial]:
        """The ways to test a term that was named beforehand."""
        terms = self._with_pieces(sources, _PIECES if len(sources) == 1 else _FINER[:2])
        return [Trial(x, Family(len(terms))) for x in terms]

    def _curves(self, source: Source, family: Family) -> list[Trial]:
        terms = self._with_pieces([source], _PIECES)
        return [Trial(x, family.times(len(terms)), is_fitted=True) for x in terms]

    def finer(self, term: Term, is_alone: bool) -> list[Term]:
        """The same term with more pieces. Elapsed time has no limit if it ``is_alone``."""
        own = self._with_pieces(
            [x.source for x in term], _FINER, is_alone and self.counts_time(term)
        )
        return [x for x in own if sum(y.width for y in x) > sum(y.width for y in term)]

    def counts_time(self, term: Term) -> bool:
        """Whether it is elapsed time, such as an age, as opposed to a date."""
        is_date = term[0].source.clock and self._sample.table.is_dated
        return len(term) == 1 and term[0].source in self._clocks and not is_date

    def _pieces(self, source: Source, wanted: int) -> int:
        if source.clock is Clock.HOUR:
            return max(wanted, _FEWEST_CYCLE_PIECES)
        return min(wanted, _MOST_TREND_PIECES) if source in self._clocks else wanted

    def _with_pieces(
        self, sources: Sequence[Source], choices: Sequence[int], is_free: bool = False
    ) -> list[Term]:
        """The distinct terms on some sources that the rows are enough for."""
        sample, found = self._sample, dict[tuple[int, ...], Term]()
        for pieces in choices:
            counts = (pieces if is_free else self._pieces(x, pieces) for x in sources)
            term = tuple(filter(None, map(sample.axis, sources, counts)))
            if len(term) < len(sources):
                break
            widths = tuple(x.width for x in term)
            width = int(np.prod(widths))
            has_room = width * ROWS_PER_PARAMETER <= sample.size
            if (0 < width <= _WIDEST_PAIR and has_room) if len(term) > 1 else has_room or not found:
                found.setdefault(widths, term)
        return list(found.values())
