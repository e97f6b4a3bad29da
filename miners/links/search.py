"""The direct links among some pairs of attributes. ``docs/reference/map.md`` has the method.

Each attribute's drivers are selected as in Meinshausen and Bühlmann's neighbourhood selection. A
link then goes if some neighbours of its ends account for it, as in the PC algorithm of Spirtes and
Glymour. What is left takes the test of evidence.
"""

from collections.abc import Collection, Iterator
from functools import cache, partial
from itertools import pairwise, product, takewhile
from typing import NamedTuple

import numpy as np

from fourfold.grammar.conventions import ROWS_PER_PARAMETER, SMALL_EFFECT
from fourfold.grammar.judgements import Verdict
from fourfold.inputs.tables.table import Table
from fourfold.miners.copies.groups import CLOSE_IF_WIDE
from fourfold.miners.drivers.candidates import MOST_TERMS, STRONGEST
from fourfold.miners.links.bases import Basis, bases, sampled_rows
from fourfold.miners.links.definitions import Definition, fixed_pairs, formulas_among
from fourfold.miners.statistics.evidence import Regression
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.products import CrossProducts, Gain
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags, Floats

Pair = tuple[str, str]

_LEAST_SHARE = SMALL_EFFECT**2
"""The share of what the others leave that a link must account for."""

_LEAST_WHOLE_SHARE = _LEAST_SHARE / 10
"""The same of the whole variance. Where the others leave next to nothing, any curve's slight misfit
would else be a link. Two attributes that are almost alike leave as little, and are exempt."""

_LONGEST_DETOUR = 4
"""A neighbour is held fixed if it reaches the link's other end in so many steps. Along a longer
path, even correlations of 0.6 multiply to less than a small effect."""

_UNSHOWN = 100
"""A pair that no rule links gets a hundredth of the level of significance. The rules have had the
whole of it, and a map of unrelated columns is to be empty as often as their list is."""

_COMPLETE = 0.99
"""A pair that is known in fewer of the rows is fitted on its own rows, and not by the shared
products, in which a missing cell has the mean."""


class DirectLink(NamedTuple):
    """An association that the other attributes do not account for. Either end may be the cause."""

    names: Pair
    """If only a curve shows it, the first is the one that the other is a function of."""
    closeness: float
    """About the share of variance that the two have in common, whatever else varies."""
    strength: float
    """The partial correlation, or for a curve or labels the root of the partial R²."""
    sign: int
    """That of the partial correlation, or 0 for labels and for a curve that no line can stand
    for."""
    given: tuple[str, ...]
    """The neighbours that were held fixed."""
    verdict: Verdict
    log_p: float
    family: Family


class LinkMap(NamedTuple):
    links: tuple[DirectLink, ...] = ()
    """Those come first that are strong both by themselves and beside their neighbours."""
    definitions: tuple[Definition, ...] = ()


class LinkBrief(NamedTuple):
    names: tuple[str, ...]
    shown: tuple[Pair, ...] = ()
    """The pairs that a rule links, by a test that was corrected for all pairs."""
    effects: tuple[str, ...] = ()
    """If some attributes are known to be the outcomes, only their drivers are sought."""


def find_links(table: Table, brief: LinkBrief) -> LinkMap:
    return table.derived(_find_links, brief) if brief.names[1:] else LinkMap()


def _find_links(table: Table, brief: LinkBrief) -> LinkMap:
    rows, is_series = sampled_rows(table, brief.names)
    found = bases(table, brief.names, rows)
    return _Search(table, brief, rows, is_series, found).run() if len(found) > 1 else LinkMap()


class _Trial(NamedTuple):
    """A link's best showing, given some attributes."""

    gain: Gain
    names: Pair
    given: tuple[str, ...]
    held: Codes
    tested: Codes
    """The positions of their columns, and of those that the first attribute took."""
    rows: Flags


class _Search:
    def __init__(
        self, table: Table, brief: LinkBrief, rows: Codes, is_series: bool, found: dict[str, Basis]
    ) -> None:
        self._table, self._effects, self._bases = table, brief.effects, found
        self._rows, self._is_series, self._weights = rows, is_series, table.row_weights[rows]
        self._columns = np.vstack([x.columns for x in found.values()])
        self._products = CrossProducts.of(self._columns, self._weights, is_series)
        ends = np.cumsum([0, *(len(x.columns) for x in found.values())])
        self._starts, self._numbers = ends[:-1], {x: i for i, x in enumerate(found)}
        self._places = {x: np.arange(*y) for x, y in zip(found, pairwise(ends), strict=True)}
        self._shown = set(map(frozenset, brief.shown))
        self._all = Family(len(found) * (len(brief.effects) or (len(found) - 1) / 2))
        self._grams = list(self._correlations())
        squares = np.add.reduceat(sum(x**2 for x in self._grams), self._starts)
        self._squares = np.add.reduceat(squares, self._starts, 1) / len(self._grams)
        self._near: dict[str, set[str]] = {x: set() for x in found}
        self._fixed: set[Pair] = set()
        self._cut_by: dict[Pair, tuple[str, ...]] = {}

    def run(self) -> LinkMap:
        names = list(self._bases)
        close = [(names[i], names[j]) for i, j in np.argwhere(np.triu(self._squares > 1 / 4, 1))]
        fixed = fixed_pairs(self._table, close, self._rows)
        # A fine label, such as a batch's name, fixes much without being the cause of anything.
        self._fixed = {(x.by[0], x.name) for x in fixed if not self._bases[x.by[0]].is_ordered}
        self._connect({x.name for x in fixed if x.is_mutual} - set(self._effects))
        trials = self._pruned()
        formulas = formulas_among(self._table, self._near, self._rows, fixed)
        told = {
            frozenset([x.name, y]) for x in (*fixed, *formulas) for y in x.by if not self._effects
        }
        found = progress.each(
            "Testing links",
            self._tested,
            [y for x, y in trials.items() if frozenset(x) not in told],
        )
        links = sorted(
            filter(None, found),
            key=lambda x: (-round(x.strength**2 * min(1, x.closeness), 4), x.names),
        )
        return LinkMap(tuple(links), (*fixed, *formulas))

    def _correlations(self) -> Iterator[Floats]:
        """Those of all columns: as they are and, in a series, whitened."""
        products = self._products
        filters = [np.ones(len(products.freedom)), products.whitening(self._starts)]
        for weights in filters[: 1 + self._is_series]:
            gram = np.tensordot(weights.astype(np.float32), products.grams, 1)
            sizes = np.sqrt(gram.diagonal()).clip(1e-15)
            yield gram / sizes / sizes[:, None]

    def _closeness(self, one: str, other: str) -> float:
        """The sum of two attributes' squared canonical correlations, roughly."""
        return float(self._squares[self._numbers[one], self._numbers[other]])

    def _connect(self, twins: Collection[str]) -> None:
        """Link each attribute with its drivers. One that only repeats another is left out."""
        names = list(self._bases)
        is_usable = np.array([x not in twins for x in names])
        for name in (x for x in self._effects or names if x in self._bases and x not in twins):
            is_offered = is_usable.copy()
            is_offered[
                [self._numbers[name], *(self._numbers[x] for x, y in self._fixed if y == name)]
            ] = False
            for other in (
                names[i] for x in self._grams for i in self._drivers(name, x, is_offered)
            ):
                self._near[name].add(other)
                self._near[other].add(name)

    def _drivers(self, name: str, gram: Floats, is_offered: Flags) -> Iterator[int]:
        """Forward selection. An attribute's columns are taken to stay uncorrelated."""
        places, own, is_open = list(self._places.values()), self._places[name], is_offered.copy()
        outcomes = self._bases[name].outcomes
        products, left = gram[:, own] @ outcomes, np.ones(len(gram))
        unexplained, chosen = (outcomes * products[own]).sum(axis=0), np.empty((0, len(gram)))
        by_chance = np.array(list(map(len, places)))[:, None] / self._weights.sum()
        for _ in range(MOST_TERMS if name in self._effects else STRONGEST):
            gains = np.add.reduceat(products**2 / left.clip(1e-3)[:, None], self._starts)
            gains = (gains / unexplained.clip(_LEAST_WHOLE_SHARE) - by_chance).max(axis=1) * is_open
            if gains[best := int(gains.argmax())] < _LEAST_SHARE / 2:
                return
            yield best
            rows = gram[places[best]] - chosen[:, places[best]].T @ chosen
            sizes, vectors = np.linalg.eigh(rows[:, places[best]])
            turn = (vectors / np.sqrt(sizes.clip(1e-4))).T
            rows, scores = turn @ rows, turn @ products[places[best]]
            products, left = products - rows.T @ scores, left - (rows**2).sum(axis=0)
            unexplained, chosen = unexplained - (scores**2).sum(axis=0), np.vstack([chosen, rows])
            is_open[best] = False

    def _pruned(self) -> dict[Pair, _Trial]:
        """The links that stay, each with its showing beside the most neighbours.

        The loosest go first, since an indirect link is looser than those that it runs through. The
        second round frees common effects, beside which two unrelated causes seem linked.
        """
        pairs = sorted(
            {(x, y) for x, own in self._near.items() for y in own if x < y},
            key=lambda x: (self._closeness(*x), x),
        )
        found, trial = dict[Pair, _Trial](), cache(partial(self._trial, family=Family(len(pairs))))

        with progress.task("Looking for direct links", 2 * len(pairs)) as advance:
            for frees, pair in product((False, True), pairs):
                advance(1)
                if frees and pair not in found:
                    continue
                separators = self._separators(pair, frees)
                passed = list(takewhile(bool, (trial(pair, x) for x in separators)))
                if len(passed) == len(separators):
                    found[pair] = min(
                        filter(None, passed), key=lambda x: (-len(x.given), x.gain.share)
                    )
                    continue
                found.pop(pair, None)
                for x, y in (pair, pair[::-1]):
                    self._near[x].remove(y)
                    self._cut_by[x, y] = separators[len(passed)]
        return found

    def _separators(self, pair: Pair, frees: bool) -> list[tuple[str, ...]]:
        """The sets that may account for a link. If it ``frees`` them, also without common
        neighbours."""
        if effect := next((x for x in pair if x in self._effects), None):
            return [tuple(sorted(self._near[effect] - set(pair)))]
        sides = [self._between(*x) for x in (pair, pair[::-1])]
        common = [x for x in sides[0] if x in sides[1]]
        freed = [[], *([common, *([x] for x in common)] if frees else [])]
        found = [tuple(sorted(set(side) - set(own))) for own in freed for side in sides]
        return list(dict.fromkeys(found + [()] * frees))

    def _between(self, start: str, end: str) -> list[str]:
        """The closest neighbours of one end that lie on another path to the other end.

        One is left out if the start accounts for its link with the end. Two attributes that are
        much alike would else each remove the other's link.
        """
        reached = latest = {end}
        for _ in range(_LONGEST_DETOUR - 1):  # The last step is that from a neighbour of the start.
            latest = {y for x in latest for y in self._near[x]} - reached - {start}
            reached = reached | latest
        found = (x for x in self._near[start] - {end} if not reached.isdisjoint(self._near[x]))
        found = (x for x in found if not {(x, start), (x, end)} & self._fixed)
        found = (x for x in found if start not in self._cut_by.get((x, end), ()))
        merits = {x: self._closeness(start, x) * self._closeness(x, end) for x in sorted(found)}
        return sorted(merits, key=lambda x: -merits[x])[:STRONGEST]

    def _trial(self, pair: Pair, given: tuple[str, ...], family: Family) -> _Trial | None:
        """The first way in which a link passes: as a line, or as a curve in either direction."""
        rows = self._bases[pair[0]].known & self._bases[pair[1]].known
        for name in given:  # A gap in what is held fixed would let an indirect link through.
            if (
                np.count_nonzero(fewer := rows & self._bases[name].known)
                >= np.count_nonzero(rows) / 2
            ):
                rows = fewer
        if (size := self._weights @ rows) < ROWS_PER_PARAMETER:
            return None
        # In a small table, each number that is held fixed gets a straight line.
        is_small = size < ROWS_PER_PARAMETER * sum(len(self._places[x]) for x in given)
        held = [
            self._places[x][: 1 if is_small and self._bases[x].is_ordered else None] for x in given
        ]
        columns, count = (
            np.concatenate([*held, *(self._places[x] for x in pair)]),
            sum(map(len, held)),
        )
        if np.count_nonzero(rows) >= _COMPLETE * len(rows):
            products = self._products.take(columns)
        else:
            products = CrossProducts.of(
                self._columns[columns][:, rows], self._weights[rows], self._is_series
            )
        starts = {pair[0]: count, pair[1]: count + len(self._places[pair[0]])}
        ways = [(x, y) for x, y in (pair, pair[::-1]) if x not in self._effects]
        lines = [(x, y, 1) for x, y in ways if self._bases[x].is_ordered][:1]
        for x, y, width in dict.fromkeys(
            [*lines, *((x, y, len(self._places[x])) for x, y in ways)]
        ):
            own, tested = self._bases[y].outcomes, slice(starts[x], starts[x] + width)
            outcomes = np.zeros((len(columns), own.shape[1]))
            outcomes[starts[y] : starts[y] + len(own)] = own
            gain = products.gain(count, tested, outcomes, products.filters(starts[x], starts[y]))
            is_large = min(gain.share, gain.slow_share) >= _LEAST_SHARE
            is_large &= (
                gain.whole_share >= _LEAST_WHOLE_SHARE or self._closeness(x, y) > CLOSE_IF_WIDE
            )
            if is_large and gain.log_p <= family.log_level:
                return _Trial(gain, (x, y), given, columns[:count], columns[tested], rows)
        return None

    def _tested(self, trial: _Trial) -> DirectLink | None:
        """The link as the test of evidence grades it. Only one that a rule shows may be in
        doubt."""
        (x, y), gain, rising = trial.names, trial.gain, np.argsort(self._rows, kind="stable")
        rising, places = rising[trial.rows[rising]], (trial.tested, trial.held, self._places[y])
        term, held, own = (self._columns[z].take(rising, 1).astype(np.float64) for z in places)
        outcome = self._bases[y].outcomes[:, gain.outcome] @ own
        held = gain.fits.T @ held if gain.fits.shape[1] < len(held) else held
        about, rows = ((x,), (y,)), self._rows[rising]
        found = Regression(self._table, outcome, held.T, about=about, rows=rows).evidence(term.T)
        is_shown = frozenset(trial.names) in self._shown
        family = Family(len(self._shown)) if is_shown else self._all.times(_UNSHOWN)
        if not found.passes_plainly(family.log_level):
            return None
        log_p = found.log_p(may_lag=True, enough=family.log_level)
        if max(log_p, gain.log_p) > family.log_level and not is_shown:
            return None
        verdict = Verdict.CONFIRMED if log_p <= family.log_level else Verdict.CONSISTENT
        sign = gain.sign * (self._bases[x].is_ordered and self._bases[y].is_ordered)
        return DirectLink(
            (x, y),
            self._closeness(x, y),
            gain.share**0.5,
            sign,
            trial.given,
            verdict,
            log_p,
            family,
        )
