"""Exceptions: subgroups in which an item's trend is reversed (Rauch, 5.2; Simpson's paradox)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice, takewhile
from math import comb, erfc, exp, prod, sqrt

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Influence,
    Item,
    Or,
    Rule,
    attributes_of,
    join,
    sides,
)
from fourfold.grammar.judgements import Subgroup
from fourfold.grammar.quantifiers import ALPHA, FourFold, Missing, Quantifier
from fourfold.grammar.schema import Schema, canonical
from fourfold.inputs.tables.binning import Distribution, quantile_cuts
from fourfold.inputs.tables.discretize import bin_codes, binned_attribute
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge import trends, verdicts
from fourfold.kb.knowledge.adjusted import adjusted_trend
from fourfold.kb.knowledge.cons import CategoryRange, cons, consequence_families
from fourfold.kb.knowledge.overlaps import lies_within
from fourfold.kb.knowledge.stand_ins import stand_ins
from fourfold.kb.ranking import leader_keys
from fourfold.miners.conditions.default import LENIENCE
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.default import usable_attributes
from fourfold.miners.rules.verifying import encode, verify
from fourfold.miners.statistics.exact import log_fisher, log_fisher_two_sided
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.kendall import Concordance, Taus
from fourfold.miners.statistics.links import Link, LinkTest
from fourfold.miners.statistics.rank_grid import RankGrid
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Flags
from fourfold.runtime.sizes import MANY_ROWS
from fourfold.runtime.threads import in_threads

MIN_ROWS = 2 * FEWEST
"""The smallest group that is tried. A trend needs enough rows at both its ends."""
MAX_CONSEQUENCES = 10_000
"""Each takes a pass over the rows for every grouping, and their number doubles with each bin."""

ALL_PAIRS_UP_TO = 300
"""The most pairs of attributes that are all tried, those of 25. Time grows with their number."""
_PAIRED = 8
"""Of more, so many attributes are paired. Their 28 pairs cost about as much as 25 single ones."""
NOT_TRIED = (
    "The table is wide, so near-copies were skipped, and pairs were formed only of the "
    f"{_PAIRED} columns across which each item's trend varies most. The tests are corrected for "
    "all pairs."
)
_PROGRESS_LABEL = "Looking for exceptions"


@dataclass(frozen=True)
class Exceptions:
    """The exceptions to one item, strongest first, and how many conditions were tried."""

    found: list[Subgroup]
    tried: int
    is_screened: bool = False

    @property
    def family(self) -> Family:
        return Family(self.tried)


@dataclass(frozen=True)
class _Grouping:
    """A grouping of the rows by the categories of one or two attributes."""

    attributes: tuple[Attribute, ...]

    @property
    def count(self) -> int:
        return prod(attribute.size for attribute in self.attributes)

    def groups(self, table: Table) -> Codes:
        """Each row's group, or -1 if it lacks a value."""
        groups = np.zeros(table.length, np.int32)
        for attribute in self.attributes:
            codes = table.codes[attribute.name]
            groups = np.where((groups < 0) | (codes < 0), -1, groups * attribute.size + codes)
        return groups

    def literals(self, group: int) -> list[Boolean]:
        codes = np.unravel_index(group, [attribute.size for attribute in self.attributes])
        return [x.literal(1 << int(code)) for x, code in zip(self.attributes, codes, strict=True)]


def _offered(item: Influence, table: Table, within: Sequence[str]) -> list[Attribute]:
    own = attributes_of(*sides(item))
    attributes = usable_attributes(table, tuple(within))
    if (
        within
        and (shared := [x.name for x in attributes if x.name in own])
        and len(shared) == len(attributes)
    ):
        raise FourfoldError(f"{shared[0]!r} is part of the item, so it cannot mark an exception.")
    return [x for x in attributes if x.name not in own and _categories(table, x) > 1]


def _categories(table: Table, attribute: Attribute) -> int:
    return table.derived(Table.present, attribute.name).bit_count()


def _groupings(single: Sequence[Attribute], paired: Sequence[Attribute]) -> list[_Grouping]:
    return list(map(_Grouping, [*combinations(single, 1), *combinations(paired, 2)]))


def corrected_exceptions(
    item: Influence,
    table: Table,
    within: Sequence[str] = (),
    overruled: Sequence[Boolean] = (),
) -> Exceptions:
    """The subgroups in which an item's unbinned trend is significantly reversed.

    A subgroup is a category, or a pair that is more reversed than either. It is screened on a grid
    of ranks, and then gets the test behind the item's verdict, with Bonferroni's correction for all
    conditions. Rows in which the item is ``overruled`` are left out.
    """
    offered, own = _offered(item, table, within), [item.condition] if item.condition else []
    searched = _without(table, item, overruled) if overruled else table
    test, is_wide = _TrendTest(item, searched), comb(len(offered), 2) > ALL_PAIRS_UP_TO
    threads = None if table.length >= MANY_ROWS else 1
    if is_wide and not within:
        folded = stand_ins(table, attributes_of(*sides(item)), ())
        offered = [x for x in offered if x.name not in folded]
    splits = _groupings(offered, test.most_varying(offered) if is_wide else offered)
    estimates = list(in_threads(_PROGRESS_LABEL, lambda x, _: test.estimate(x), splits, threads))
    if is_wide:
        sizes = [_categories(table, x) for x in offered]
        tried = sum(sizes) + (sum(sizes) ** 2 - sum(x * x for x in sizes)) // 2
    else:
        tried = sum(int((taus.rows >= MIN_ROWS).sum()) for taus, _ in estimates)
    level, critical, found = Family(tried).level, Family(tried).critical_z, []
    suspects = {
        split: chosen
        for split, (taus, is_unreliable) in zip(splits, estimates, strict=True)
        for is_near in [-item.sign * taus.z >= LENIENCE * critical]
        if (chosen := (taus.rows >= MIN_ROWS) & (is_near | is_unreliable)).any()
    }
    results = in_threads(_PROGRESS_LABEL, lambda x, _: test.exact(*x), [*suspects.items()], threads)
    least_z = LENIENCE * critical if test.is_four_fold else critical
    reversed_alone: set[Boolean] = set()
    for split, result in zip(suspects, list(results), strict=True):
        for group in np.flatnonzero(-item.sign * result.z >= least_z).tolist():
            parts = split.literals(group)
            condition, tau = canonical(And, [*parts, *own]), float(result.tau[group])
            ways = [parts, parts[::-1]] if parts[1:] else []
            each = ((test.excess(x, y), level if x in reversed_alone else ALPHA) for x, y in ways)
            excesses = list(takewhile(lambda x: _are_significant([x], 1), each))
            if len(excesses) < len(ways):  # This spares most pairs the slower test.
                continue
            link = Link(item.cause, item.effect, condition, is_fitted=True)
            p_value, _ = trends.trend_p_values(item, searched, float(result.z[group]), link)
            if p_value > level:
                continue
            effect = searched.derived(LinkTest).design_effect(link)
            if not _are_significant(excesses, effect):
                continue
            if not ways:
                reversed_alone.add(parts[0])
            rule, counts = _example_rule(item, table, condition)
            found.append(
                Subgroup(condition, rule, counts, int(result.rows[group]), tau, p_value, effect)
            )
    found.sort(key=lambda x: (x.p_value, -x.rows))
    return Exceptions(list(_with_overlaps(found, table)), tried, is_wide)


def _are_significant(tests: Iterable[tuple[float, float]], design_effect: float) -> bool:
    """Whether each z passes at its one-sided level."""
    return all(erfc(z / sqrt(2 * design_effect)) / 2 <= level for z, level in tests)


def _without(table: Table, item: Influence, conditions: Sequence[Boolean]) -> Table:
    """The table with the item's effect unknown where any of some conditions holds."""
    gone, names = table.truth(join(Or, conditions)) == TRUE, attributes_of(item.effect)
    codes = {x: np.where(gone, np.int16(-1), table.codes[x]) for x in names}
    numbers = {x: np.where(gone, np.nan, table.numbers[x]) for x in names if x in table.numbers}
    return replace(
        table,
        codes={**table.codes, **codes},
        numbers={**table.numbers, **numbers},
        whole=lambda: table,
    )


def unaccounted_for(
    found: Exceptions, item: Influence, known: Sequence[Item], table: Table
) -> Exceptions:
    """The exceptions that remain after adjusting for the other known causes of the effect."""

    def remains(subgroup: Subgroup) -> bool:
        left = adjusted_trend(item, known, table, subgroup.condition)
        return not left or (left.keeps(subgroup.tau) and left.p_value <= ALPHA)

    kept = list(filter(remains, found.found))
    if len(kept) == len(found.found):
        return found
    return replace(found, found=list(_with_overlaps(kept, table)))


class _TrendTest:
    """Kendall's test of an item within groups of rows, as if the rows were independent."""

    def __init__(self, item: Influence, table: Table) -> None:
        self._item, self._sign, self._table = item, item.sign, table
        x, y = trends.ranked_sides(item, table, item.condition)
        self._grid = RankGrid(x, y, table.weights)
        self._estimates: dict[_Grouping, tuple[Taus, Flags]] = {}
        self.is_four_fold = all(np.count_nonzero(z.counts()) == 2 for z in (x, y))
        """Whether each side has two values. Then Fisher's test decides, and z is only a screen."""

    @cached_property
    def _concordance(self) -> Concordance:
        return trends.concordance(self._item, self._table)

    def estimate(self, split: _Grouping) -> tuple[Taus, Flags]:
        """Each group's tau on the grid of ranks, and whether that is unreliable."""
        if split not in self._estimates:
            columns = [self._table.codes[x.name] for x in split.attributes]
            self._estimates[split] = self._grid.taus(columns, [x.size for x in split.attributes])
        return self._estimates[split]

    def most_varying(self, attributes: Sequence[Attribute]) -> list[Attribute]:
        """Those with the category whose tau departs most clearly from the mean, against the
        item."""

        def departure(attribute: Attribute) -> float:
            taus, _ = self.estimate(_Grouping((attribute,)))
            mean = taus.rows @ taus.tau / max(1, taus.rows.sum())
            return float((self._sign * (mean - taus.tau) / taus.error).max())

        order = np.argsort([-departure(x) for x in attributes], kind="stable")
        return [attributes[i] for i in sorted(order[:_PAIRED].tolist())]

    def exact(self, split: _Grouping, chosen: Flags) -> Taus:
        """Tau of the unbinned values in the chosen groups. The others count as empty."""
        groups = split.groups(self._table)
        groups[~chosen[groups]] = -1
        return self._concordance.within(groups, split.count)

    def excess(self, whole: Boolean, part: Boolean) -> float:
        """The z of how much more reversed the trend is where a second literal holds than not."""
        inside = self._table.truth(whole) == TRUE
        groups = np.where(inside, self._table.truth(part) != TRUE, np.int16(-1))
        result = self._concordance.within(groups, 2)
        return float(self._sign * (result.tau[1] - result.tau[0]) / np.hypot(*result.error))


def _example_rule(item: Influence, table: Table, condition: Boolean) -> tuple[Rule, FourFold]:
    """The strongest consequence of the opposite item, on bins taken within the condition."""
    part = table.subset(table.truth(condition) == TRUE)
    attributes, codes = {x.name: x for x in part.schema}, dict(part.codes)
    for name in (side for side in sides(item) if isinstance(side, str)):
        if attributes[name].scale is Scale.BINNED:
            cuts = quantile_cuts(Distribution.of(part.numbers[name], part.weights))
            attributes[name] = binned_attribute(name, cuts)
            codes[name] = bin_codes(part.numbers[name], cuts)
    schema = Schema(attributes.values())
    counter = RuleCounter(replace(part, schema=schema, codes=codes))

    def cuts_within(side: CategoryRange | Boolean) -> list[Boolean]:
        if not isinstance(side, CategoryRange):
            return [side]
        attribute = schema[side.attribute]
        lefts = [(1 << size) - 1 for size in range(1, attribute.size)]
        masks = lefts if side.mask & 1 else [attribute.everything ^ mask for mask in lefts]
        # Within the condition, a level may be empty, unless its bins were made again.
        return [
            attribute.literal(mask)
            for mask in masks
            if mask & side.mask == mask or attribute.scale is not Scale.BINNED
        ]

    rules = [
        Rule(x, y)
        for antecedent, succedent, _ in consequence_families(
            replace(item, medium=False), schema, opposite=True
        )
        for x in cuts_within(antecedent)
        for y in cuts_within(succedent)
    ]
    tables = {rule: counter.four_fold(rule) for rule in rules}
    best = min(rules, key=lambda x: (_is_thin(tables[x]), round(log_fisher(*tables[x]), 6)))
    return replace(best, condition=condition), tables[best]


def _is_thin(counts: FourFold) -> bool:
    """Whether a table's antecedent, or its negation, has rows but too few to show a trend."""
    return any(0 < x < FEWEST for x in (counts.a + counts.b, counts.c + counts.d))


def _with_overlaps(found: list[Subgroup], table: Table) -> Iterator[Subgroup]:
    """The exceptions, each with ``within`` set to a stronger one that holds most of its rows."""
    counter, groups = RuleCounter(table), [x.condition for x in found]
    keys = leader_keys(
        [[None]] * len(found), lambda i, j: lies_within(groups[i], groups[j], counter)
    )
    for i, (subgroup, key) in enumerate(zip(found, keys, strict=True)):
        yield replace(subgroup, within=None if key == i else groups[key])


def paper_exceptions(
    item: Influence,
    table: Table,
    quantifier: Quantifier,
    within: Sequence[str] = (),
) -> Exceptions:
    """Every true τ ≈ σ / χ with τ ≈ σ in Cons of the opposite item but not of the item."""
    # Only the rule between medium levels is a consequence of both.
    opposite = replace(item, medium=False).opposite()
    rules = list(islice(cons(opposite, table.schema, quantifier), MAX_CONSEQUENCES + 1))
    if len(rules) > MAX_CONSEQUENCES:
        raise FourfoldError(
            f"the item has more than {MAX_CONSEQUENCES:,} atomic consequences. Use fewer bins."
        )
    offered, found = _offered(item, table, within), []
    splits, terms = _groupings(offered, offered), encode(quantifier, Missing.DELETE)
    with progress.task(_PROGRESS_LABEL, len(rules)) as advance:
        for rule in rules:
            cells = 3 * table.truth(rule.antecedent) + table.truth(rule.succedent)
            inside = table.truth(rule.condition) == TRUE if rule.condition else True
            for split in splits:
                tallies = table.count(
                    18 * (split.groups(table) + 1) * inside + cells, 18 * (split.count + 1)
                )
                true, counts = verify(terms, Missing.DELETE, tallies[18:].reshape(-1, 2, 3, 3))
                for group in np.flatnonzero(true).tolist():
                    condition, own = (
                        canonical(And, [*split.literals(group), *filter(None, [rule.condition])]),
                        FourFold(*counts[group].tolist()),
                    )
                    shown = Rule(rule.antecedent, rule.succedent, condition)
                    p_value = exp(log_fisher_two_sided(*own)[0])
                    found.append(
                        Subgroup(condition, shown, own, sum(own), verdicts.phi(own), p_value)
                    )
            advance(1)
    found.sort(key=lambda x: x.p_value)
    return Exceptions(found, sum(split.count for split in splits))
