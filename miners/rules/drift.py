"""Tests of many rules that allow for autocorrelation, which is called drift here.

Each rule gets Fisher's exact test. Where both its sides drift, it must also pass the test of
evidence on prewhitened series. That is made once for each pair of attributes, and failing that for
the strongest rule on the same attributes.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Or, attributes_of, join
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.literals import Literals
from fourfold.miners.statistics.exact import log_fisher_one_sided, log_fisher_two_sided
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import Link, LinkTest, directions
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats, distinct_rows, grouped
from fourfold.runtime.threads import on_long_rows

_TESTING = "Testing for drift"


class Links(NamedTuple):
    """Four-fold tables to be tested: x against y, among the rows where the other two hold.

    Each is a matrix with a row of formulas' positions for each link. Those are joined by ∧, and -1
    stands for none.
    """

    x: Codes
    y: Codes
    condition: Codes
    given: Codes
    """What is held fixed in the test, such as the rest of an antecedent."""

    @classmethod
    def of(
        cls, x: Codes, y: Codes, condition: Codes | None = None, given: Codes | None = None
    ) -> Self:
        none = x[:, :0]
        return cls(x, y, none if condition is None else condition, none if given is None else given)

    def take(self, rows: Any) -> Self:
        return type(self)(*(x[rows] for x in self))


class RuleEvidence(NamedTuple):
    log_p: Floats
    design_effect: Floats
    log_p_adjusted: Floats


class Families(NamedTuple):
    """The two families for Bonferroni's correction: all rules, and all links between attributes."""

    rules: Family = Family()
    links: Family = Family()


class Part(NamedTuple):
    """The link between two of a rule's attributes, and its sign if the rule holds."""

    link: Link
    sign: int


class Parts(NamedTuple):
    """The distinct lists of some rules' parts, and for each rule the positions of its lists."""

    lists: list[list[Part]]
    which: Codes

    def take(self, rows: Codes) -> "Parts":
        return self._replace(which=self.which[rows])

    def reduced(
        self, value: Callable[[Part], float], combine: np.ufunc, start: float, rows: int = 0
    ) -> Floats:
        """For each rule, the values of its parts combined. Each part is valued only once.

        ``rows`` are those that it takes to value one.
        """
        used, which = np.unique(self.which, return_inverse=True)
        parts = list(dict.fromkeys(x for i in used.tolist() for x in self.lists[i]))
        values = dict(zip(parts, on_long_rows(_TESTING, value, parts, rows), strict=True))
        neutral = 0.0 if combine is np.add else start
        each = np.array(
            [
                combine.reduce([neutral, *map(values.__getitem__, self.lists[i])])
                for i in used.tolist()
            ]
        )
        return np.asarray(combine.reduce(each[which], axis=1, initial=start), np.float64)


class DriftTest:
    """Tests links between some formulas in one table."""

    def __init__(self, table: Table, formulas: Sequence[Boolean]) -> None:
        self.table, self.formulas = table, formulas
        self.links = table.derived(LinkTest)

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

    def one_sided(
        self, links: Links, counts: Counts, signs: Any = 1, families: Families | None = None
    ) -> RuleEvidence:
        """The evidence that each a is too great for chance, or for the sign -1 too small."""
        raw, adjusted = self.log_p(links, counts, signs, families)
        return RuleEvidence(raw, self.design_effects(links), adjusted)

    def log_p(
        self, links: Links, counts: Counts, signs: Any = 1, families: Families | None = None
    ) -> tuple[Floats, Floats]:
        """The raw and the adjusted log p-values.

        With ``families``, no more is tried than it takes to pass in those.
        """
        signs = np.broadcast_to(signs, len(counts))
        plain = log_fisher_one_sided(counts, signs)
        raw, adjusted = self.beyond_drift(links, plain, signs, families)
        corrected = (families or Families()).rules.adjusted_log(plain)
        return np.maximum(raw, plain), np.maximum(adjusted, corrected)

    def beyond_drift(
        self,
        links: Links,
        plain: Floats,
        signs: Any,
        families: Families | None,
        drops_failures: bool = False,
    ) -> tuple[Floats, Floats]:
        """``log_p`` by the test of evidence alone. It is -inf where the rows are independent.

        If the caller ``drops_failures``, their p-values may be given as 1.
        """
        raw, adjusted = np.full((2, len(plain)), -inf)
        of_rules, of_links = families or Families()
        rows = np.flatnonzero(self._drifts(links) & (plain <= Family().log_level))
        if not len(rows):
            return raw, adjusted
        links, signs, plain = links.take(rows), signs[rows], plain[rows]
        parts = self.parts(links, signs)
        tries = np.log(1 + parts.reduced(lambda _: 1.0, np.add, 0.0))
        log_most_tries = float(tries.max())

        def limits(family: Family) -> tuple[float, float]:
            enough = family.log_level - log_most_tries if families else -inf
            return enough, family.log_level if drops_failures else inf

        def tested(part: Part) -> float:
            link = part.link._replace(may_hide=True)
            found = self.links.log_p(link, part.sign, *limits(of_links))
            return found if found > -inf else self.links.plain_log_p(link, part.sign)

        own = np.minimum(0, parts.reduced(tested, np.minimum, 0.0, self.table.length) + tries)
        corrected = of_links.adjusted_log(own)
        is_open = (corrected > Family().log_level) | (not families)

        def by_leader(alike: Codes) -> None:
            leader, theme = self._as_term(links.take(alike[0])), Family(len(alike))
            family = max(of_rules, theme, key=lambda x: x.size)  # The leader is the best of these.
            found = self.links.log_p(leader, int(signs[alike[0]]), *limits(family)) + tries[alike]
            own[alike] = np.minimum(own[alike], theme.adjusted_log(found))
            corrected[alike] = np.minimum(corrected[alike], family.adjusted_log(found))

        themes = self._themes(links, plain, signs, is_open)
        on_long_rows(_TESTING, by_leader, themes, self.table.length)
        raw[rows], adjusted[rows] = own, corrected
        return raw, adjusted

    def design_effects(self, links: Links) -> Floats:
        """The design effect of each link's attributes, or of its formulas if they have no order."""
        effects, rows = np.ones(len(links.x)), np.flatnonzero(self._drifts(links))
        if not len(rows):
            return effects
        links, ones = links.take(rows), effects[rows]
        found = self.parts(links, ones).reduced(
            lambda x: self.links.design_effect(x.link), np.maximum, 0.0, self.table.length
        )
        for alike in self._themes(links, ones, ones, found == 0):
            found[alike] = self.links.design_effect(self._as_term(links.take(alike[0])))
        effects[rows] = found
        return effects

    def between_groups(
        self, rules: Links, first: Boolean, second: Boolean, counts: Counts
    ) -> tuple[Floats, Floats]:
        """The two-sided log p-values, and design effects, of rules' confidences in two groups.

        ``counts`` has a and b in each group. The succedent may go with the group where the
        antecedent holds, or the link between their attributes may differ.
        """
        log_p, effects = log_fisher_two_sided(*counts.T), np.ones(len(counts))
        a, b, c, d = counts.T.astype(np.float64)
        signs = np.where(a * d < b * c, -1, 1)
        if not len(counts) or not self.table.orders:
            return log_p, effects
        parts = self.parts(rules, signs)
        for rows in self._themes(rules, log_p, signs, np.ones(len(counts), np.bool_)):
            whole, sign = self._as_term(rules.take(rows[0])), int(signs[rows[0]])
            assert not isinstance(whole.x, str)
            by_group = Link(first, whole.y, _both(whole.x, whole.where, join(Or, [first, second])))
            if self.links.dependence(by_group):
                own = parts.take(rows)
                found = own.reduced(
                    lambda x: self.links.difference_log_p(x.link, (first, second), x.sign),
                    np.minimum,
                    self.links.log_p(by_group, sign),
                )
                tries = 2 * own.reduced(lambda _: 1.0, np.add, 1.0)
                log_p[rows] = np.maximum(log_p[rows], np.minimum(0, found + np.log(tries)))
                effects[rows] = self.links.design_effect(by_group)
        return log_p, effects

    def parts(self, links: Links, signs: Any) -> Parts:
        """The links between each rule's attributes, except those that are held fixed."""
        count, about = len(links.x), self._numbered(attributes_of)
        kinds = self._numbered(lambda x: tuple(directions(x, self.table)))
        examples = np.unique(kinds, return_index=True)[1]
        keys = [
            np.column_stack(
                [np.where(is_given, kinds[-1], kinds[x]), kinds[y], signs, links.condition]
            )
            for x, y in product(links.x.T, links.y.T)
            for is_given in [(about[x][:, None] == about[links.given]).any(axis=1)]
        ]
        distinct, which = distinct_rows(np.vstack(keys).astype(np.int32))
        sides = [
            directions(self.formulas[i], self.table) if i < len(self.formulas) else []
            for i in examples
        ]
        found = [
            [
                Part(Link(u, v, self._all(condition)), sign * i * j)
                for (u, i), (v, j) in product(sides[x], sides[y])
                if attributes_of(u) != attributes_of(v)
            ]
            for x, y, sign, *condition in distinct.tolist()
        ]
        return Parts(found, which.reshape(len(keys), count).T)

    def _drifts(self, links: Links) -> Flags:
        """Whether both sides of each link are autocorrelated. Otherwise Fisher's test is valid."""
        found = np.zeros(len(links.x), np.bool_)
        for order in self.table.orders:
            own = np.array([*(order.is_drifting(attributes_of(x)) for x in self.formulas), False])
            found |= own[links.x].any(axis=1) & own[links.y].any(axis=1)
        return found

    def _themes(self, links: Links, log_p: Floats, signs: Any, among: Flags) -> list[Codes]:
        """The rules on the same attributes, in the same roles, each led by the strongest."""
        rows, about = np.flatnonzero(among), self._numbered(attributes_of)
        rows = rows[np.argsort(log_p[rows], kind="stable")]
        keys = np.column_stack([*(np.sort(about[x[rows]]) for x in links), signs[rows]])
        return (
            [rows[x] for x in grouped(distinct_rows(keys.astype(np.int32))[1])] if len(rows) else []
        )

    def _numbered(self, key: Callable[[Boolean], tuple[object, ...]]) -> Codes:
        """A number that formulas with the same key share. The last stands for no formula."""
        numbers: dict[object, int] = {}
        return np.array(
            [numbers.setdefault(x, len(numbers)) for x in [*map(key, self.formulas), ()]]
        )

    def _as_term(self, link: Links) -> Link:
        """A rule's antecedent as a term of a regression, with what is held fixed as a covariate."""
        x, y, given = self._all([*link.x, *link.given]), self._all(link.y), self._all(link.given)
        assert x
        assert y
        return Link(x, y, self._all(link.condition), (given,) if given else (), is_fitted=True)

    def _all(self, row: Iterable[int]) -> Boolean | None:
        return _both(*(self.formulas[i] for i in row if i >= 0))


def _both(*formulas: Boolean | None) -> Boolean | None:
    return join(And, parts) if (parts := list(filter(None, formulas))) else None
