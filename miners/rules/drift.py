"""Fisher's test of many rules, and the test of evidence on the links that they rest on.

Counts stay exact. Where both sides of a rule drift, it must also pass by the link between two of
its attributes, which is tested once for all rules, or else by the strongest rule on its attributes.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Or, Rule, attributes_of, join
from fourfold.grammar.quantifiers import FourFold
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.literals import Literals
from fourfold.miners.statistics.exact import log_fisher_greater, log_fisher_two_sided
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.links import Link, LinkTest, Side, directions
from fourfold.runtime.arrays import Codes, Counts, Floats, distinct_rows, grouped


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
    log_p_adjusted: Floats


class Families(NamedTuple):
    """All the rules that could have come up, and all the links between their attributes."""

    rules: Family = Family()
    links: Family = Family()


def discounted(counts: Counts, design_effects: Floats) -> Counts:
    """The tables of as many independent rows as some are worth."""
    return np.asarray(np.rint(counts / design_effects[:, None]), np.int64)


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
    ) -> Evidence:
        """The evidence that each a is too great for chance, or for the sign -1 too small."""
        raw, adjusted = self.log_p(links, counts, signs, families)
        return Evidence(raw, self.design_effects(links), adjusted)

    def log_p(
        self, links: Links, counts: Counts, signs: Any = 1, families: Families | None = None
    ) -> tuple[Floats, Floats]:
        """The raw and the adjusted log p-values.

        With ``families``, no more is tried than it takes to pass in those.
        """
        signs = np.broadcast_to(signs, len(counts))
        plain = log_fisher_greater(*np.where(signs[:, None] > 0, counts, counts[:, [1, 0, 3, 2]]).T)
        raw, adjusted = self.beyond_drift(links, plain, signs, families)
        corrected = (families or Families()).rules.adjusted_log(plain)
        return np.maximum(raw, plain), np.maximum(adjusted, corrected)

    def beyond_drift(
        self, links: Links, plain: Floats, signs: Any, families: Families | None
    ) -> tuple[Floats, Floats]:
        """The same by the test of evidence alone. They are -inf where Fisher's test is right."""
        (raw, adjusted), leaders = np.full((2, len(plain)), -inf), dict[object, Link]()
        of_rules, of_links = families or Families()
        for rows, whole, parts in self.groups(links, plain, signs):
            if plain[rows[0]] > Family().log_level or not self.links.dependence(whole):
                continue
            sign, own, corrected = int(signs[rows[0]]), 0.0, 0.0
            leader = leaders.setdefault(
                (self._theme(whole), sign), self._as_term(links.take(rows[0]))
            )
            tries = Family(len(parts) + 1)
            steps = [(x._replace(may_hide=True), way, of_links) for x, way in parts]
            for link, way, family in [*steps, (leader, 1, of_rules)]:
                enough = family.times(tries.size).log_level if families else -inf
                own = min(
                    own, found := tries.adjusted_log(self.links.log_p(link, sign * way, enough))
                )
                corrected = min(corrected, family.adjusted_log(found))
                if own == -inf or (families and corrected <= Family().log_level):
                    break
            raw[rows], adjusted[rows] = own, corrected
        return raw, adjusted

    def design_effects(self, links: Links) -> Floats:
        """That of each link's attributes, or of its formulas where they have no direction."""
        effects = np.ones(len(links.x))
        for rows, whole, parts in self.groups(links, effects, effects):
            effects[rows] = max(map(self.links.design_effect, [x for x, _ in parts] or [whole]))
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
        for rows, whole, parts in self.groups(rules, log_p, signs):
            assert not isinstance(whole.x, str)
            within = _both(whole.x, whole.where, join(Or, [first, second]))
            by_group, sign = Link(first, whole.y, within), int(signs[rows[0]])
            if self.links.dependence(by_group):
                found = [self.links.log_p(by_group, sign)] + [
                    self.links.difference_log_p(x, (first, second), sign * own) for x, own in parts
                ]
                log_p[rows] = log_p[rows].clip(Family(2 * len(found)).adjusted_log(min(found)))
                effects[rows] = self.links.design_effect(by_group)
        return log_p, effects

    def groups(
        self, links: Links, log_p: Floats, signs: Any
    ) -> Iterator[tuple[Codes, Link, list[tuple[Link, int]]]]:
        """Rules that rest on the same links, with the strongest first, in a group and of all.

        Then come that rule as a link, and the links between its attributes with their signs.
        """
        if not len(log_p) or not self.table.orders:
            return
        order = np.argsort(log_p, kind="stable")
        kinds = [self._kinds[x] for x in (links.x, links.y, links.given)]
        keys = np.column_stack([*kinds, links.condition, signs]).astype(np.int32)
        for places in sorted(grouped(distinct_rows(keys[order])[1]), key=lambda x: x[0]):
            own = links.take(order[places[0]])
            x, y, where = (
                self._all(own.x),
                self._all(own.y),
                self._all([*own.condition, *own.given]),
            )
            assert x
            assert y
            yield order[places], Link(x, y, where), self._parts(own)

    def _parts(self, link: Links) -> list[tuple[Link, int]]:
        """The links between one rule's attributes, and the sign of each if the rule holds."""
        names = {name for i in link.given if i >= 0 for name in attributes_of(self.formulas[i])}
        ones, others = (
            [x for i in side for x in self._directions[i] if names.isdisjoint(attributes_of(x[0]))]
            for side in (link.x, link.y)
        )
        return [
            (Link(u, v, self._all(link.condition)), i * j)
            for (u, i), (v, j) in product(ones, others)
            if attributes_of(u) != attributes_of(v)
        ]

    def _as_term(self, link: Links) -> Link:
        """A rule's antecedent as a term, beside what it is to be more than."""
        x, y, given = self._all([*link.x, *link.given]), self._all(link.y), self._all(link.given)
        assert x
        assert y
        return Link(x, y, self._all(link.condition), (given,) if given else (), is_fitted=True)

    def _all(self, row: Iterable[int]) -> Boolean | None:
        return _both(*(self.formulas[i] for i in row if i >= 0))

    def _theme(self, link: Link) -> tuple[frozenset[str], ...]:
        return tuple(frozenset(attributes_of(x) if x else ()) for x in link[:3])

    @cached_property
    def _directions(self) -> list[list[tuple[Side, int]]]:
        return [*(directions(x, self.table) for x in self.formulas), []]

    @cached_property
    def _kinds(self) -> Codes:
        """A number that formulas on the same attributes and in the same directions share."""
        numbers: dict[object, int] = {}
        keys = zip(
            [*map(attributes_of, self.formulas), ()], map(tuple, self._directions), strict=True
        )
        return np.array([numbers.setdefault(x, len(numbers)) for x in keys], np.int32)


def _both(*formulas: Boolean | None) -> Boolean | None:
    return join(And, parts) if (parts := list(filter(None, formulas))) else None


def rule_evidence(
    rule: Rule, counts: FourFold, table: Table, negative: bool = False
) -> tuple[float, float]:
    """The one-sided log p-value of one rule's table, and its design effect."""
    test, links = DriftTest.of_sides(table, [(rule.antecedent, rule.succedent, rule.condition)])
    found = test.one_sided(links, np.array([counts]), -1 if negative else 1)
    return float(found.log_p[0]), float(found.design_effect[0])
