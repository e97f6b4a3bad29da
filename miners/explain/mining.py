"""A list of rules that together account for an outcome. See ``docs/reference/explain.md``."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, attributes_of, join, negate
from fourfold.grammar.schema import canonical
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.explain.features import Features
from fourfold.miners.explain.held_out import CauseList, Outcome, assessed, held_out_weights
from fourfold.miners.explain.search import FEWEST_ROWS, Cases, Conjunction, RuleSearch
from fourfold.miners.explain.settings import ExplainSettings
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.default import usable_attributes
from fourfold.miners.rules.drift import DriftTest, Links
from fourfold.runtime import progress
from fourfold.runtime.arrays import Floats

_FITTED_ROWS = 200_000
_MOST_REFUSALS = 3
_OUTLIERS = 0.001


def explain(
    table: Table, settings: ExplainSettings, outcome: Outcome, threads: int | None = None
) -> CauseList:
    """The rules for one outcome, with their rates on the rows that they were not fitted on."""
    schema, about = table.schema, attributes_of(outcome.side)
    own = {y for x in about for y in schema.columns_behind(x)}
    offered = [
        x
        for x in usable_attributes(table, settings.columns)
        if not (x.is_time or x.name in outcome.ruled_out or own & schema.columns_behind(x.name))
    ]
    held_out = held_out_weights(table)
    weights = table.row_weights - held_out
    rows = np.flatnonzero((weights > 0) & ~np.isnan(outcome.observed) & ~outcome.covered)
    rows = rows[evenly(len(rows), _FITTED_ROWS)]
    if not offered or weights[rows].sum() < 2 * FEWEST_ROWS:
        return assessed([], table, outcome, held_out, 0)
    left = outcome.observed - outcome.expected
    if not outcome.is_label:
        left = left.clip(*np.quantile(left[rows], [_OUTLIERS, 1 - _OUTLIERS], method="nearest"))
    features = Features(table, offered, left, about, outcome.copies)
    if not features.all:
        return assessed([], table, outcome, held_out, 0)
    expected = outcome.expected[rows]
    observed = outcome.observed[rows] if outcome.is_label else expected + left[rows]
    cases = Cases(rows, weights[rows], observed, expected, outcome.is_label)
    builder = _ListBuilder(table, features, cases, outcome.side, left)
    rules = [builder.parts(x) for x in builder.build(settings.best)]
    return assessed([canonical(And, x) for x in rules], table, outcome, held_out, len(features.all))


class _ListBuilder:
    def __init__(
        self, table: Table, features: Features, cases: Cases, side: str | Boolean, left: Floats
    ) -> None:
        """``left`` is what the knowledge leaves of the outcome, in each row of the table."""
        self._features, self._cases, self._side = features, cases, side
        self._search, self._table = RuleSearch(features, cases), table
        if isinstance(side, str):
            numbers = {**table.numbers, side: left}
            self._table = replace(table, numbers=numbers, whole=lambda: table)

    def build(self, most: int) -> list[Conjunction]:
        """Rules one by one, each on the rows that are left. Then each again, given the others."""
        search, rules, refusals = self._search, list[Conjunction](), 0
        with progress.task("Looking for causes", most) as advance:
            while len(rules) < most and refusals < _MOST_REFUSALS:
                self._leave_out(rules)
                if search.worth(rule := search.best()) <= 0:
                    break
                if kept := self._beyond_drift(rule, rules):
                    rules.append(kept)
                    advance(1)
                else:
                    columns = {y for x in rule for y in self._features.all[x.feature].columns}
                    search.banned |= [not columns.isdisjoint(x.columns) for x in self._features.all]
                    refusals += 1
        for i in reversed(range(len(rules))) if len(rules) > 1 else ():
            others = rules[:i] + rules[i + 1 :]
            self._leave_out(others)
            better = search.improved(rules[i])
            is_needed = search.worth(better) > 0
            rules[i : i + 1] = [self._beyond_drift(better, others) or rules[i]] * is_needed
        return rules

    def parts(self, rule: Conjunction) -> list[Boolean]:
        """A formula for each feature of a rule. Two thresholds on one make an interval."""
        ends = {x.feature: [-inf, inf] for x in rule}
        for feature, above, threshold in rule:
            ends[feature][not above] = threshold
        return [self._features.formula(feature, *own) for feature, own in ends.items()]

    def _leave_out(self, rules: Sequence[Conjunction]) -> None:
        covered = [np.zeros(len(self._cases.rows), np.bool_), *map(self._search.covers, rules)]
        self._search.leave(~np.any(covered, axis=0))

    def _beyond_drift(self, rule: Conjunction, others: Sequence[Conjunction]) -> Conjunction:
        """The rule without the literals that drift could explain, which may be all."""
        while rule and self._table.orders:
            levels = [-self._features.costs[x.feature] for x in rule]
            margins = self._log_p(rule, others) - levels
            if margins.max() <= 0:
                break
            worst = int(margins.argmax())
            rule = self._search.refitted(rule[:worst] + rule[worst + 1 :], roundly=True)
        return rule if self._search.worth(rule) > 0 else ()

    def _log_p(self, rule: Conjunction, others: Sequence[Conjunction]) -> Floats:
        """That of each literal given the rest, on the rows that other rules leave."""
        rests = [negate(join(And, self.parts(x))) for x in others]
        formulas = [*(self.parts((x,))[0] for x in rule), *rests, self._succedent(rule)]
        x, rows = np.arange(len(rule), dtype=np.int32)[:, None], len(rule)
        outside = np.tile(np.arange(len(rests), dtype=np.int32) + rows, (rows, 1))
        given = np.where(x == x.T, np.int32(-1), x.T)
        links = Links.of(x, np.full_like(x, len(formulas) - 1), outside, given)
        counts = RuleCounter(self._table).tables(formulas, x, links.y, np.hstack([outside, given]))
        return DriftTest(self._table, formulas).one_sided(links, counts).log_p

    def _succedent(self, rule: Conjunction) -> Boolean:
        """For numbers: that what is left of them lies on the rule's side of the others."""
        if not isinstance(self._side, str):
            return self._side
        left, inside = self._cases.observed - self._cases.expected, self._search.covers(rule)
        own, usual = (float(np.median(left[x])) for x in (inside, ~inside))
        middle = (own + usual) / 2
        is_higher = left[inside].mean() > left[~inside].mean()
        return Literal(self._side, Bounds(lower=middle) if is_higher else Bounds(upper=middle))
