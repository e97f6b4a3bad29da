"""A list of rules that together account for an outcome. See ``docs/reference/explain.md``."""

from collections.abc import Callable, Sequence
from itertools import chain
from math import ceil, inf, log

import numpy as np

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.miners.explain.baseline import (
    Baseline,
    Cases,
    Condition,
    Conjunction,
    OutcomeToExplain,
)
from fourfold.miners.explain.features import Features
from fourfold.miners.explain.figures import CauseList, Fitted, assessed, held_out_weights
from fourfold.miners.explain.search import RuleSearch
from fourfold.miners.explain.settings import ExplainSettings
from fourfold.miners.rules.default import usable_attributes
from fourfold.miners.statistics.evidence import Evidence, Regression
from fourfold.runtime import progress
from fourfold.runtime.arrays import Flags, Floats

_FITTED_ROWS = 200_000
"""This bounds the time, and still leaves 200 rows to a cause that is one in a thousand."""
_OUTLIERS = 0.001
"""The share of each tail of the residuals that is winsorised, so that one wild reading makes no
rule. More would flatten the rare causes that rules are meant to find."""

Grade = Callable[[Evidence, float], bool]
"""Whether a test passes a level, which is given as its logarithm."""
_PLAINLY, _BEYOND_DRIFT = Evidence.passes_plainly, Evidence.passes


def explain(table: Table, settings: ExplainSettings, outcome: OutcomeToExplain) -> CauseList:
    """The rules for what is not expected of one outcome, with their figures."""
    schema = table.schema
    own = {y for x in attributes_of(outcome.side) for y in schema.columns_behind(x)}
    offered = [
        x
        for x in usable_attributes(table, settings.columns)
        if not (x.is_time or x.name in outcome.ruled_out or own & schema.columns_behind(x.name))
    ]
    rows = np.flatnonzero((table.row_weights > 0) & ~np.isnan(outcome.observed))
    rows = rows[evenly(len(rows), _FITTED_ROWS)]
    weights = table.row_weights[rows] * ~outcome.covered[rows]
    if not offered or weights.sum() < 2 * FEWEST:
        return assessed([], table, outcome, rows, 0)
    left = outcome.observed - outcome.expected
    if not outcome.is_label:
        wild = ceil(_OUTLIERS * len(rows)) if table.weights is None else 0
        left = left.clip(*np.sort(left[rows])[[wild, -1 - wild]])
    features = Features(table, offered, left, outcome.copies)
    if not features.all:
        return assessed([], table, outcome, rows, 0)
    known = outcome.expected[rows]
    observed = outcome.observed[rows] if outcome.is_label else known + left[rows]
    cases = Cases(rows, weights, observed, known, outcome.is_label)
    rules = _ListBuilder(table, features, cases, attributes_of(outcome.side)).build(settings.best)
    return assessed(rules, table, outcome, rows, int(np.isfinite(features.costs).sum()))


class _ListBuilder:
    """Forward selection of rules, and then backward elimination.

    With a rule, a monotone curve on each of its features joins the baseline. The next rule is
    therefore about another cause, and not one more threshold on the same trend.
    """

    def __init__(
        self, table: Table, features: Features, cases: Cases, about: Sequence[str]
    ) -> None:
        self._table, self._features, self._cases, self._about = table, features, cases, about
        self._search, self._known = RuleSearch(features, cases), cases.fit(cases.weights, {})

    def build(self, most: int) -> list[Fitted]:
        """The list. It is empty unless some literal passes the full test of evidence."""
        found = self._revised(*self._selected(max(most, ExplainSettings().best)))
        sure = self._beyond_drift(list(found)) if self._table.orders else {x: x for x in found}
        folds, fitted = held_out_weights(self._table, self._cases.rows), []
        for rule, others in list(found.items())[:most] if sure else ():
            own = sure.get(rule) or rule
            covers = np.array([self._without(x, own, others) for x in folds])
            fitted.append(Fitted(self._features.rule(own), bool(sure.get(rule)), covers))
        return fitted

    def _selected(self, most: int) -> tuple[list[Conjunction], list[Baseline]]:
        """Rules one by one, and the baselines before each and after the last."""
        rules, baselines = list[Conjunction](), [self._known]
        with progress.task("Looking for causes", most) as advance:
            while len(rules) < most:
                self._search.start_from(last := baselines[-1])
                tested = (self._pruned(x, last, _PLAINLY) for x in self._search.candidates())
                if not (rule := next(filter(None, tested), ())):
                    break
                rules.append(rule)
                baselines.append(self._with(rule, last))
                advance(1)
        return rules, baselines

    def _revised(
        self, rules: list[Conjunction], baselines: list[Baseline]
    ) -> dict[Conjunction, Baseline]:
        """The rules that are still needed, each fitted again, with the baseline of the others."""
        search, cases, parts, found = self._search, self._cases, baselines[-1].parts, {}
        for i, rule in reversed(list(enumerate(rules))):
            own = self._columns(rule)
            later = {x: y for x, y in parts.items() if own.isdisjoint(self._columns(x))}
            weights = self._unsettled(rules[i + 1 :], baselines[i])
            search.start_from(others := cases.fit(weights, baselines[i].parts | later))
            # A better rule for a label may come to light once the others have settled their rows.
            better = search.improved(rule) if cases.is_label else ()
            forms = dict.fromkeys([better, search.refitted(rule, rounded=True)])
            rules[i] = max((self._pruned(x, others, _PLAINLY) for x in forms), key=search.worth)
            if rules[i]:
                found[rules[i]] = others
            else:
                parts = others.parts
        return dict(reversed(found.items()))

    def _beyond_drift(self, rules: list[Conjunction]) -> dict[Conjunction, Conjunction]:
        """For each rule with confirmed literals: those, or () if they have under half its gain.

        Only confirmed rules are covariates. Enough spurious regressors fit any drift, and would
        hide the residuals' autocorrelation.
        """
        search, baseline, found, failures = self._search, self._known, {}, 0
        while failures < len(rules):
            search.start_from(baseline)
            sure = self._pruned(rule := rules.pop(0), baseline, _BEYOND_DRIFT)
            # The data chose the rest of a rule too, so one literal must do without it.
            if len(sure) == 1 or any(self._passes(x, (x,), baseline, _BEYOND_DRIFT) for x in sure):
                found[rule] = sure if search.gain(sure) > search.gain(rule) / 2 else ()
            if found.get(rule):
                baseline, failures = self._with(sure, baseline), 0
            else:
                rules, failures = [*rules, rule], failures + 1
        return found

    def _with(self, rule: Conjunction, baseline: Baseline) -> Baseline:
        """A baseline with a rule, and with a monotone curve for each of its literals."""
        cases, inside = self._cases, self._search.covers(rule)
        excess = (baseline.weights * inside) @ (cases.observed - baseline.expected)
        sign, terms = 1.0 if cases.is_label or excess > 0 else -1.0, dict(baseline.parts)
        if not self._settles(rule):
            terms[rule] = np.where(inside, sign, 0)
        for x in rule:
            curve = self._features.curve(x.feature, cases.rows)
            terms[(x._replace(threshold=inf),)] = curve * (sign if x.above else -sign)
        return cases.fit(self._unsettled([rule], baseline), terms)

    def _unsettled(self, rules: Sequence[Conjunction], baseline: Baseline) -> Floats:
        settled = [self._search.covers(x) for x in rules if x and self._settles(x)]
        return np.asarray(baseline.weights * ~np.any(settled, axis=0))

    def _settles(self, rule: Conjunction) -> bool:
        """Whether it halves the chance of escaping a label. Its rows then need no further cause."""
        search = self._search
        return self._cases.is_label and 1 - search.rate(rule) < (1 - search.rate(())) / 2

    def _pruned(self, rule: Conjunction, baseline: Baseline, grade: Grade) -> Conjunction:
        """The rule without the literals that fail their test, which may be all."""
        search = self._search
        while rule:
            is_tested = search.worth(rule) > log(ALPHA)  # Its gain pays for its description.
            failed = [x for x in rule if not (is_tested and self._passes(x, rule, baseline, grade))]
            if not failed:
                break
            shorter = (search.refitted(_less(rule, x), rounded=True) for x in failed)
            rule = max(shorter, key=search.worth)
        return rule

    def _passes(
        self, literal: Condition, rule: Conjunction, baseline: Baseline, grade: Grade
    ) -> bool:
        """Whether the literal, or its feature as a whole, matters where the rest of the rule holds.

        A label is tested by its rate: on its log odds, a few rows that were not expected to fail
        would have all the leverage.
        """
        search, cases, feature = self._search, self._cases, self._features.all[literal.feature]
        rest, left = search.covers(_less(rule, literal)) * 1.0, baseline.weights > 0
        held, mean = list(baseline.parts.values()), baseline.expected
        if cases.is_label:
            if search.rate(rule) <= search.rate(_less(rule, literal)):
                return False  # The literal does not raise the crude rate.
            held = [mean, rest * mean, *(x * mean * (1 - mean) for x in held)]
        rows, fixed = cases.rows[left], np.array([x[left] for x in (rest, *held)])
        about = feature.columns, self._about
        regression = Regression(self._table, cases.observed[left], fixed.T, about=about, rows=rows)
        wholes = self._features.terms(literal.feature)
        threshold = search.covers((literal,))[left, None] * 1.0, feature.thresholds
        tests = chain([threshold], ((x(rows), 1) for x in wholes))
        return any(
            grade(
                regression.evidence((x.T * fixed[0]).T, is_fitted=choices * x.shape[1] > 1),
                feature.family.times((1 + len(wholes)) * choices).log_level,
            )
            for x, choices in tests
        )

    def _without(self, fold: Floats, rule: Conjunction, baseline: Baseline) -> Flags:
        """The cases that a rule covers if its thresholds are fitted without one fold."""
        weights = (baseline.weights - fold).clip(0)
        self._search.start_from(baseline._replace(weights=weights))
        return self._search.covers(self._search.refitted(rule, rounded=True))

    def _columns(self, rule: Conjunction) -> set[str]:
        return {y for x in rule for y in self._features.all[x.feature].columns}


def _less(rule: Conjunction, literal: Condition) -> Conjunction:
    return tuple(x for x in rule if x != literal)
