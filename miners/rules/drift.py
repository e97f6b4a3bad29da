"""Fisher's test for rows that hang together. ``docs/reference/time.md`` has the method.

A link passes by its levels, on a table that is divided by its design effect, or by its changes
from one row, or block, to the next. Each of the two has half of the level.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import pairwise
from math import erfc, inf, log, sqrt
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Or, Rule, attributes_of, join
from fourfold.grammar.quantifiers import FourFold
from fourfold.inputs.tables.drift import Arrangement
from fourfold.inputs.tables.row_orders import RowOrder
from fourfold.inputs.tables.signals import Groups
from fourfold.inputs.tables.table import TRUE, UNKNOWN, Table
from fourfold.miners.rules.blocks import OrderedBits
from fourfold.miners.rules.literals import Literals
from fourfold.miners.statistics.changes import Changes, Correlations, Series, directions, name_of
from fourfold.miners.statistics.design_effect import across_periods
from fourfold.miners.statistics.exact import log_fisher_greater, log_fisher_two_sided
from fourfold.runtime.arrays import Codes, Counts, Floats, distinct_rows

SeriesPair = tuple[Series, Series, int]
"""A series of each side of a link, and the sign of their correlation if the link is positive."""


class Links(NamedTuple):
    """Four-fold tables to be tested: x against y, among the rows where the other two hold.

    Each is a matrix with a row of formulas' positions for each link. Those are joined by ∧, and -1
    stands for none.
    """

    x: Codes
    y: Codes
    condition: Codes
    given: Codes
    """What the link is to be more than, such as the rest of an antecedent."""

    @classmethod
    def of(
        cls, x: Codes, y: Codes, condition: Codes | None = None, given: Codes | None = None
    ) -> Self:
        none = x[:, :0]
        return cls(x, y, none if condition is None else condition, none if given is None else given)

    def take(self, rows: Any) -> Self:
        return type(self)(*(x[rows] for x in self))


class Evidence(NamedTuple):
    log_p: Floats
    design_effect: Floats


def discounted(counts: Counts, design_effects: Floats) -> Counts:
    """The tables of as many independent rows as some are worth."""
    return np.asarray(np.rint(counts / design_effects[:, None]), np.int64)


def log_normal_tail(z: float) -> float:
    return log(erfc(z / sqrt(2)) / 2) if z < 30 else -z * z / 2 - log(z * sqrt(2 * np.pi))


class DriftTest:
    """Tests links between some formulas in one table."""

    def __init__(self, table: Table, formulas: Sequence[Boolean]) -> None:
        self.table, self.formulas = table, formulas
        self._bits = cache(lambda order: OrderedBits(table, order, formulas))

    @classmethod
    def of_literals(
        cls, table: Table, literals: Literals, links: Links, extra: Sequence[Boolean] = ()
    ) -> tuple[Self, Links]:
        """The test of cedents of some literals, after which ``extra`` formulas are numbered."""
        if not literals.disjunctive.any():
            return cls(table, [*(x.formula for x in literals.entries), *extra]), links
        formulas, sides, count = list[Boolean](), [], len(literals)
        for side in links:
            distinct, which = (
                distinct_rows(side) if side.size else (side[:1], np.zeros(len(side), np.int64))
            )
            numbers = []
            for row in distinct.tolist():
                parts = [
                    literals.cedent(i for i in row if i < count),
                    *(extra[i - count] for i in row if i >= count),
                ]
                numbers.append(len(formulas) if any(parts) else -1)
                formulas += [join(And, filter(None, parts))] if any(parts) else []
            sides.append(np.array(numbers, np.int32)[which, None])
        return cls(table, formulas), Links(*sides)

    @classmethod
    def of_sides(
        cls, table: Table, rules: Iterable[Iterable[Boolean | None]]
    ) -> tuple[Self, Links]:
        """The test of some rules, each given as its antecedent, succedent and condition."""
        numbers: dict[Boolean, int] = {}
        places = [[numbers.setdefault(x, len(numbers)) if x else -1 for x in own] for own in rules]
        sides = np.array(places, np.int32).reshape(-1, 3).T[:, :, None]
        return cls(table, list(numbers)), Links.of(*map(np.ascontiguousarray, sides))

    @property
    def changes(self) -> Changes:
        return self.table.derived(Changes)

    def one_sided(
        self, links: Links, counts: Counts, signs: Any = 1, enough: float = -inf
    ) -> Evidence:
        """The evidence that each a is too great for chance, or for the sign -1 too small.

        The changes are not asked where the levels' log p-value is low ``enough``.
        """
        signs = np.broadcast_to(signs, len(counts))
        counts = np.where(signs[:, None] > 0, counts, counts[:, [1, 0, 3, 2]])
        log_p, effects = log_fisher_greater(*counts.T), self.design_effects(links)
        if len(rows := np.flatnonzero(effects > 1)):
            levels = log_fisher_greater(*discounted(counts[rows], effects[rows]).T)
            changes = np.zeros(len(rows))
            if (asked := levels + log(2) > enough).any():
                changes[asked] = self._by_changes(links.take(rows[asked]), signs[rows[asked]])
            log_p[rows] = _either(log_p[rows], levels, changes)
        return Evidence(log_p, effects)

    def between_groups(
        self, rules: Links, first: Boolean, second: Boolean, counts: Counts
    ) -> Evidence:
        """The two-sided evidence that some rules' confidences differ between two groups of rows.

        ``counts`` has a and b in each group.
        """
        count, same = len(self.formulas), np.ones((len(counts), 1), np.int32)
        wider = DriftTest(self.table, [*self.formulas, first, second, join(Or, [first, second])])
        within = np.hstack([rules.x, rules.condition, (count + 2) * same])
        log_p = log_fisher_two_sided(*counts.T)
        effects = wider.design_effects(Links.of(count * same, rules.y, within))
        if len(rows := np.flatnonzero(effects > 1)):
            levels = log_fisher_two_sided(*discounted(counts[rows], effects[rows]).T)
            a, b, c, d = counts[rows].T.astype(np.float64)
            changes = np.zeros(len(rows))
            for i, (row, sign) in enumerate(
                zip(rows.tolist(), np.sign(a * d - b * c), strict=True)
            ):
                places = [wider.where([*rules.condition[row], x]) for x in (count, count + 1)]
                found = [
                    sign * own * z
                    for x, y, own in self.pairs(rules.x[row], rules.y[row])
                    for z in difference_z(*(self.changes.correlations(x, y, (), z) for z in places))
                ]
                changes[i] = log(2) + best_of(found)
            log_p[rows] = _either(log_p[rows], levels, changes)
        return Evidence(log_p, effects)

    def design_effects(self, links: Links) -> Floats:
        """Each link's greatest design effect in any order. It is 1 unless both sides drift."""
        effects, within = np.ones(len(links.x)), np.hstack([links.condition, links.given])
        if not len(effects) or not self.table.orders:
            return effects
        width, (about, names) = links.x.shape[1], self._attributes
        distinct, which = distinct_rows(about[np.hstack([links.x, links.y])])
        sides = [
            [{x for i in side for x in names[i]} for side in (row[:width], row[width:])]
            for row in distinct.tolist()
        ]
        for order in self.table.orders:
            bounds = np.array([order.bound(*x) for x in sides], np.float64)[which]
            if len(rows := np.flatnonzero(bounds > 1)):
                cyclic = np.array([not order.cycles.isdisjoint(x | y) for x, y in sides])[
                    which[rows]
                ]
                found = self._bits(order).design_effects(
                    links.x[rows], links.y[rows], within[rows], cyclic
                )
                on_time = np.array([self._is_time(x) or self._is_time(y) for x, y in sides])[which]
                for row in rows[on_time[rows]].tolist() if order.by is Arrangement.TIME else ():
                    bounds[row] = min(bounds[row], self._across_periods(links.take(row), order))
                effects[rows] = np.maximum(effects[rows], np.minimum(found, bounds[rows]))
        return effects

    def pairs(self, x: Sequence[int] | Codes, y: Sequence[int] | Codes) -> list[SeriesPair]:
        """The pairs of series whose changes could show a link between two sides."""
        ones, others = ([z for i in side for z in self._directions[i]] for side in (x, y))
        return [(u, v, i * j) for u, i in ones for v, j in others if name_of(u) != name_of(v)]

    def where(self, row: Sequence[int] | Codes) -> Boolean | None:
        parts = [self.formulas[i] for i in row if i >= 0]
        return join(And, parts) if parts else None

    @cached_property
    def kinds(self) -> tuple[Codes, Codes]:
        """A number that formulas with the same directions share, and a formula for each number."""
        return _numbered([tuple(x) for x in self._directions])

    @cached_property
    def _directions(self) -> list[list[tuple[Series, int]]]:
        return [*(directions(x, self.table) for x in self.formulas), []]

    @cached_property
    def _attributes(self) -> tuple[Codes, list[tuple[str, ...]]]:
        """A number that formulas on the same attributes share, and each number's attributes."""
        names = [*(attributes_of(x) for x in self.formulas), ()]
        numbers, examples = _numbered(names)
        return numbers, [names[i] for i in examples]

    def _is_time(self, names: set[str]) -> bool:
        return names == {self.table.time_column}

    def _across_periods(self, link: Links, order: RowOrder) -> float:
        x, y, within = (
            self.where(link.x),
            self.where(link.y),
            self.where([*link.condition, *link.given]),
        )
        assert x
        assert y
        period, other = map(
            self.table.truth, (x, y) if self._is_time(set(attributes_of(x))) else (y, x)
        )
        inside = (other != UNKNOWN) & (self.table.truth(within) == TRUE if within else True)
        return across_periods(np.where(inside, other == TRUE, np.nan), Groups(period), order)

    def _by_changes(self, links: Links, signs: Any) -> Floats:
        """The log p-value of each link by changes. Links on the same series are tested once."""
        (kinds, examples), (about, names) = self.kinds, self._attributes
        parts = [kinds[links.x], kinds[links.y], about[links.given], links.condition]
        distinct, which = distinct_rows(np.hstack(parts).astype(np.int32))
        ends = np.cumsum([0, *(x.shape[1] for x in parts)]).tolist()
        pairs = cache(lambda x, y: self.pairs(examples[list(x)], examples[list(y)]))

        @cache
        def held(given: tuple[int, ...]) -> tuple[set[str], tuple[str, ...]]:
            own = {name for i in given for name in names[i]}
            return own, tuple(sorted(x for x in own if self.table.schema[x].graded))

        def both_ways(x: Any, y: Any, given: Any, condition: Any) -> tuple[float, float]:
            (fixed, others), where = held(given), self.where(condition)
            scores = [
                sign * z
                for u, v, sign in pairs(x, y)
                if name_of(u) not in fixed and name_of(v) not in fixed
                for z in self.changes.correlations(u, v, others, where).z.tolist()
            ]
            return best_of([-z for z in scores]), best_of(scores)

        rows = ([tuple(row[i:j]) for i, j in pairwise(ends)] for row in distinct.tolist())
        return np.asarray(np.array([both_ways(*x) for x in rows])[which, 1 * (signs > 0)])


def rule_evidence(
    rule: Rule, counts: FourFold, table: Table, negative: bool = False
) -> tuple[float, float]:
    """The one-sided log p-value of one rule's table, and its design effect."""
    test, links = DriftTest.of_sides(table, [(rule.antecedent, rule.succedent, rule.condition)])
    found = test.one_sided(links, np.array([counts]), -1 if negative else 1)
    return float(found.log_p[0]), float(found.design_effect[0])


def _numbered(keys: Sequence[Any]) -> tuple[Codes, Codes]:
    """A number that equal keys share, and the position of each number's first key."""
    numbers: dict[Any, int] = {}
    found = np.array([numbers.setdefault(x, len(numbers)) for x in keys], np.int32)
    return found, np.unique(found, return_index=True)[1]


def difference_z(one: Correlations, other: Correlations) -> list[float]:
    return list((one.values - other.values) / np.hypot(one.errors, other.errors))


def best_of(scores: Sequence[float]) -> float:
    """The log p-value of the greatest of some z, by Bonferroni."""
    return log(len(scores)) + log_normal_tail(max(0.0, *scores)) if scores else 0.0


def _either(independent: Floats, levels: Floats, changes: Floats) -> Floats:
    """The better of the two tests at half the level, but no better than for independent rows."""
    return np.asarray(np.clip(log(2) + np.minimum(levels, changes), independent, 0))
